//! All that outlives a process, as bytes. These are Protocol Buffers messages with types of their own, so that a live
//! type can change without changing what is stored. Each message has its conversions beside it: `new` from the live
//! type, and `into_live` back.
//!
//! | module | holds |
//! |---|---|
//! | `records` | what must survive a restart |
//! | `frame` | the state of the policies after a tick, as a change from the tick before |
//! | `requests` | the requests that rules made on one tick |
//! | `rollup` | the lowest and highest values of many ticks |
//! | `policy_texts` | the files that were in force |
//! | `undo` | the files before the last change, and the rollbacks |
//! | `handover` | what a leader leaves in the Lease |
//! | `ladder` | the steps from each earlier format to the next |
//! | `v1` | format 1, frozen |
//!
//! Times and durations are in microseconds. A tag or an enum's number never gets another meaning.

mod cells;
mod compression;
mod enums;
mod error;
pub mod frame;
pub mod handover;
mod labels;
pub mod ladder;
pub mod policy_texts;
pub mod records;
pub mod requests;
pub mod rollup;
mod state_file;
#[cfg(test)]
mod tests;
pub mod undo;
mod v1;
mod version;

use self::enums::stored_enum;
pub use self::error::Error;
pub use self::version::FORMAT;
