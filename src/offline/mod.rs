//! Running policies over history instead of the present.

mod comparison;
mod evaluation;
mod excerpt;
mod files;
mod measure;
mod model;
mod playback;
mod recording;
mod repeats;
mod replay;
mod report;
mod service_report;
mod spool;
mod summary;
mod tally;
pub mod testing;
mod track;
pub mod tuning;
mod unanswered;
mod vocabulary;
mod waits;

pub use comparison::{Comparison, Conduct, Difference};
pub use evaluation::{NoResult, evaluate};
pub use files::{DataError, DataFile, DataOptions, Decimal, read_files};
pub use measure::Measure;
pub use model::{Basis, Load, Meter, Meters, Queueing, Service, Step};
pub use recording::Recording;
pub use replay::{Range, Replay};
pub use report::HtmlReport;
pub use summary::Summary;
