//! Running policies over history instead of the present.

mod cells;
mod recording;
mod replay;
mod summary;
mod table;
mod waits;

pub use cells::Decimal;
pub use recording::{DataFile, DataOptions, Recording};
pub use replay::{Range, Replay};
pub use summary::Summary;
