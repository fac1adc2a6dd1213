//! Durable state, in SQLite. One thread writes the node's transactions; nothing that evaluates waits for it.
//!
//! | table | holds |
//! |---|---|
//! | `kept` | what must survive: one checksummed record for each target, watchdog, alert, job, ticket and message |
//! | `decisions` | the history |
//! | `frames`, `policies` | how each tick left the policies, for streaks and for explaining the past; each row has its own format |
//!
//! The bytes in them are those of [`crate::node::format`].

mod error;
mod file;
mod frames;
mod history;
pub mod last_good;
mod losses;
mod migration;
mod open;
mod pruning;
mod records;
mod room;
mod writer;

pub use self::error::{OpenError, ReadError};
pub use self::history::{DecisionQuery, History};
pub use self::open::open;
pub use self::writer::Writer;
