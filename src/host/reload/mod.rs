//! Hot reload. File events, a slow poll, SIGHUP, HTTP and rollbacks all lead to one task, which loads each owner's files
//! whole or not at all.

mod aside;
mod edits;
mod reloader;
mod retries;
mod trigger;
mod watch;

pub use self::edits::Request;
pub use self::reloader::{FirstLoad, Reloader};
pub use self::trigger::{Call, ReloadError, Trigger};
