//! Jobs: what providers report about them, and whose goes next.

pub mod activity;
mod desk;
mod event;
mod line;
mod pool;
mod share;
mod view;

pub use activity::Activity;
pub use desk::{Denied, Desk, Key, Outcome, Record};
pub use event::{Change, DEFAULT_TTL, Event, Job, JobState};
pub use pool::{Sizes, Ticket, TicketState};
pub use share::{GroupView, Rank};
pub use view::{DeskView, LineView};
