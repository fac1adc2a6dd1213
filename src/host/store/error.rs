//! What can be wrong with the state.

use std::path::PathBuf;

use crate::diagnostic::Diagnostics;
use crate::metrics::Name;
use crate::node::format::{self, FORMAT};
use crate::time::Time;
use crate::views::LookupError;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot use the state directory {}: {}", .0.display(), .1)]
    Unusable(PathBuf, Fault),
    #[error("the state in {} is in use by another process; give each its own --state", .0.display())]
    InUse(PathBuf),
    #[error("the state in {} is damaged: {}. It was left as it is; restore it, or move it away to start afresh", .0.display(), .1)]
    Damaged(PathBuf, Fault),
    #[error(
        "the state in {} has format {}, from a newer Trimtab; this one reads format {FORMAT}. It was left as it is",
        .0.display(), .1
    )]
    Newer(PathBuf, u32),
    #[error("cannot migrate the state in {} to format {FORMAT}: {cause}. It still has format {from}", directory.display())]
    Migration { directory: PathBuf, from: u32, cause: Fault },
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the database is missing or empty")]
    Missing,
    #[error("it is not a Trimtab database")]
    Foreign,
    /// The verdict of SQLite's own check.
    #[error("{0}")]
    Unsound(String),
    #[error("a record is of no known kind")]
    UnknownSpace,
    #[error("a record does not match its checksum")]
    Checksum,
    #[error(transparent)]
    Format(#[from] format::Error),
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    System(#[from] std::io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("nothing is known of {time}{}", beginning(*first, stream.as_deref()))]
    TooEarly { time: Time, first: Option<Time>, stream: Option<Name> },
    #[error("cannot explain {0}: the ticks of that time were thinned out, and the last that is kept lacks this policy")]
    ThinnedOut(Time),
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("cannot explain {0}: the stored policies of that time are damaged: {1}")]
    DamagedPolicies(Time, format::Error),
    #[error("cannot explain {0}: the stored tick of that time is damaged: {1}")]
    DamagedFrame(Time, format::Error),
    #[error("the policies of that time no longer load:\n{0}")]
    OutdatedPolicies(Diagnostics),
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
}

fn beginning(first: Option<Time>, stream: Option<&str>) -> String {
    let whose = stream.map(|stream| format!(" for stream {stream}")).unwrap_or_default();
    first.map(|first| format!("; the history begins at {first}{whose}")).unwrap_or_default()
}
