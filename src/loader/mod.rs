//! From paths to the files' text, and from that to a policy set. The administrator and each team have a part of the
//! files, which loads or fails on its own.

mod choice;
mod files;
mod paths;
mod reach;
mod refusals;
mod walk;

pub use choice::{Choice, choose, choose_afresh, choose_at_start};
pub use files::{Files, Owner};
pub use paths::Paths;
pub use refusals::Refusals;
pub use walk::{FileKind, LARGEST_FILE};
