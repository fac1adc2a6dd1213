//! Running policies over history instead of the present.

mod baseline;
mod comparison;
mod evaluation;
mod excerpt;
mod feeder;
mod files;
mod lapses;
mod measure;
mod model;
mod playback;
mod recording;
mod repeats;
mod replay;
mod report;
mod service_report;
mod spacing;
mod spool;
mod summary;
mod tally;
pub mod testing;
mod track;
pub mod tuning;
mod unanswered;
mod vocabulary;
mod waits;

pub use comparison::{Comparison, Difference, Run};
pub use evaluation::{NoResult, evaluate};
pub use files::{DataError, DataFile, DataOptions, Decimal, read_files};
pub use measure::Measure;
pub use model::{Load, Meter, Meters, Queueing, ServedInterval, Service};
pub use recording::Recording;
pub use replay::{Range, Replay, ReplayOptions, Tick};
pub use report::HtmlReport;
pub use summary::Summary;
