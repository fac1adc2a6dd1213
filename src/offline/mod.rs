//! Running policies over history instead of the present.

mod cells;
mod comparison;
mod excerpt;
mod recording;
mod replay;
mod report;
mod spool;
mod summary;
mod table;
mod tally;
pub mod testing;
mod text;
mod waits;

pub use cells::Decimal;
pub use comparison::{Comparison, Conduct, Difference, Measure};
pub use recording::{DataFile, DataOptions, Recording};
pub use replay::{Range, Replay};
pub use report::Report;
pub use summary::Summary;
