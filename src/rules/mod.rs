//! The state machines that turn readings into decisions.

mod alert;
mod ballot;
mod capacity;
mod edits;
mod explain;
mod farewell;
mod instance;
mod observation;
mod overrides;
mod recent;
mod rule;
mod silences;
mod succession;
mod target;
mod tracking;
mod trouble;
mod verdict;
mod watchdog;

pub use alert::{AlertState, Calm, Evidence, Signal};
pub use ballot::{Ballot, Objection, Voter};
pub use capacity::{Capacity, Course, Limit};
pub use explain::{explain_capacity, explain_instance, what_holds_it, what_is_amiss, why_it_moves_or_waits};
pub use farewell::Farewell;
pub use instance::{Instance, Outcome, SideState, Working};
pub use observation::{Drift, ObservedSize};
pub use overrides::{Overrides, Pin};
pub use recent::{Change, RecentChanges};
pub use rule::{RuleState, is_brief_outage};
pub use silences::{PolicyAt, Silences, SilencesOfLeader, Trouble};
pub use succession::{Audience, Former};
pub use target::{Observe, TargetState};
pub use tracking::{Basis, HeldNeed, Need, Tracking};
pub use trouble::Awaited;
pub use verdict::{Cause, Hold, Verdict};
pub use watchdog::{Check, Finding, Queue, WatchdogState};
