//! Searches for the cheapest setting that meets a service goal. A [`Search`] settles what to try and runs it, and a
//! [`Choice`] tells the outcome.

mod choice;
pub mod diff;
mod differences;
mod edit;
mod error;
mod goal;
mod grid;
mod json;
mod key;
mod parallel;
mod plot;
mod report;
mod search;
mod tables;
mod trial;
mod values;
mod words;

pub use choice::{Choice, Verdict};
pub use error::TuningError;
pub use search::Search;
pub use trial::TrialInput;
pub use values::Vary;

/// More would take long, and a coarse search followed by a fine one finds as much.
const MOST_SETTINGS: usize = 10_000;
