//! The bodies of requests about tickets.

use super::error::RecordError;
use super::object::Object;
use crate::admission::Claim;
use crate::metrics::{Labels, Name};

/// The job and the labels in a request for a ticket.
pub fn ticket_request(text: &str) -> Result<(Name, Labels), RecordError> {
    let object = Object::new(serde_json::from_str(text).map_err(RecordError::NotJson)?)?;
    // A `work` that is no amount is named as that, before it is named as a key that does not belong here.
    object.work()?;
    object.only(&["job", "labels"])?;
    let job = object.name("job")?;
    // No URL could name it again.
    if matches!(&*job, "." | "..") {
        return Err(RecordError::JobName(job));
    }
    Ok((job, object.labels()?))
}

/// What the body of a renewal says of the job's slot, if it can be read.
pub fn ticket_claim(text: &str) -> Option<Claim> {
    let object = Object::new(serde_json::from_str(text).ok()?).ok()?;
    Some(Claim { labels: object.labels().ok()?, slot: object.choice("slot").ok() })
}
