//! The state machines that turn readings into decisions.

mod ballot;
mod capacity;
mod decision;
mod explain;
mod rule;
mod target;

pub use capacity::{Capacity, Hold, Verdict};
pub use decision::{Decision, Detail, Effects, EventKind, Kind, Notice};
pub use explain::{explain_capacity, explain_instance};
pub use rule::{Instance, Outcome, RuleState, SideState};
pub use target::{Observe, TargetState};
