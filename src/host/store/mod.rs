//! Durable state, in SQLite. One thread writes the node's transactions; nothing that evaluates waits for it.
//!
//! | table | holds |
//! |---|---|
//! | `kept` | what must survive: one checksummed record for each target, watchdog, alert, job, ticket and message |
//! | `decisions` | the history |
//! | `frames`, `policies` | how each tick left the policies, for streaks and for explaining the past; each row has its own format |
//! | `thinned` | for each stream, the time up to which only some ticks are kept |
//! | `rollups`, `lanes` | for plots: the lowest and highest values of many ticks, and where to look for a policy |
//!
//! The bytes in them are those of [`crate::node::format`].

mod chains;
mod decisions;
mod error;
mod file;
mod frames;
mod history;
pub mod last_good;
mod ledger;
mod losses;
mod migration;
mod moments;
mod open;
mod plots;
mod pruning;
mod records;
mod roller;
mod rollups;
mod room;
#[cfg(test)]
mod tests;
mod writer;

pub use self::decisions::DecisionQuery;
pub use self::error::{OpenError, ReadError};
pub use self::file::replace;
pub use self::frames::restore;
pub use self::history::History;
pub use self::moments::{Moment, end_of_second};
pub use self::open::open;
pub use self::plots::Stretch;
pub use self::rollups::LaneId;
pub use self::writer::Writer;
