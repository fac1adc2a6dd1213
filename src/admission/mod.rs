//! Jobs: what providers report about them, and whose goes next.

pub mod activity;
mod desk;
mod event;
mod fairness;
mod partition;
mod pool;
mod roll;
mod share;
mod unlisted;
mod view;

pub use activity::Activity;
pub use desk::{Claim, Denied, Desk, DeskEffects, Key, Record};
pub use event::{Change, DEFAULT_TTL, Event, JobState, LoggedJob};
pub use pool::{PoolSize, Ticket, TicketState};
pub use roll::{ListedJob, Roll};
pub use share::{GroupView, Rank};
pub use unlisted::UnlistedGroup;
pub use view::{DeskView, PartitionView};
