//! What the answer to a POST means for its message.

use reqwest::{Response, StatusCode, header};

use crate::node::DeliveryError;
use crate::time::{Duration, Time};

/// For a 429 that does not say how long.
const USUAL_WAIT: Duration = Duration::seconds(1);
/// These refuse the message itself, which a later attempt would only send again.
const BAD_CONTENT: [u16; 5] = [400, 413, 414, 415, 422];

/// Only 2xx is success. The body is not read, since it may repeat a secret. Where instances have URLs of their own,
/// one that asks for a pause does not speak for the others.
pub fn judge(response: &Response, now: Time, is_only_url: bool) -> Result<(), DeliveryError> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let reason = format!("HTTP {status}");
    let wait = retry_after(response, now).or((status == StatusCode::TOO_MANY_REQUESTS).then_some(USUAL_WAIT));
    Err(match (status, wait) {
        (StatusCode::GONE, _) => DeliveryError::Hopeless(reason),
        (StatusCode::REQUEST_TIMEOUT, None) => DeliveryError::Failed(reason),
        (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS, Some(wait)) => {
            DeliveryError::Busy { reason, wait, is_for_all: is_only_url }
        }
        _ if BAD_CONTENT.contains(&status.as_u16()) => DeliveryError::Invalid(reason),
        _ if status.is_client_error() => DeliveryError::Refused(reason),
        (_, Some(wait)) => DeliveryError::Busy { reason, wait, is_for_all: is_only_url },
        (_, None) => DeliveryError::Failed(reason),
    })
}

/// The header holds seconds, or a date.
fn retry_after(response: &Response, now: Time) -> Option<Duration> {
    let text = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse::<u64>() {
        Ok(seconds) => Some(Duration::seconds(1).times(seconds as f64)),
        Err(_) => Some(Time::from(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()) - now),
    }
}
