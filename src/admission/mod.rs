//! Jobs: what providers report about them.

mod activity;
mod event;

pub use activity::Activity;
pub use event::{Change, DEFAULT_TTL, Event, JobState};
