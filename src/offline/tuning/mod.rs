//! Searches for the cheapest setting that meets a service goal. A [`Search`] settles what to try and runs it, and a
//! [`Choice`] is the outcome, which [`words`], [`tables`], [`json()`] and [`report()`] tell.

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
mod ranking;
mod report;
mod search;
pub mod tables;
mod trial;
mod values;
pub mod words;

pub use choice::{Choice, Verdict};
pub use error::TuningError;
pub use json::json;
pub use report::report;
pub use search::Search;
pub use trial::TrialInput;
pub use values::Vary;

/// More would take long, and a coarse search followed by a fine one finds as much.
const MOST_SETTINGS: usize = 10_000;
