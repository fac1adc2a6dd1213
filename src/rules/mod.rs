//! The state machines that turn readings into decisions.

mod alert;
mod ballot;
mod capacity;

mod explain;
mod rule;
mod sequence;
mod target;
mod watchdog;

pub use alert::{AlertState, Evidence, Signal};
pub use ballot::{Ballot, Objection, Voter};
pub use capacity::{Capacity, Cause, Course, Hold, Limit, Sighting, Verdict};

pub use explain::{explain_capacity, explain_instance};
pub use rule::{Instance, Outcome, RuleState, SideState, is_brief_outage};
pub use target::{Observe, TargetState};
pub use watchdog::{Check, Finding, Queue, WatchdogState};
