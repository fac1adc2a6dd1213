//! How policies and their instances are shown. `kinds` says what each kind of policy has to show, and the rest is what
//! `status` and `explain` make of that.

mod admission;
mod catalog;
mod column;
mod evaluation;
mod explanation;
mod health;
pub mod kinds;
mod listing;
mod lookup;
mod reach;
mod rollup;
mod search;
mod status;
mod steering;
mod trace;

pub use admission::{explain_decisions, explain_desk};
pub use catalog::{Entry, FoundIn, decision_text};
pub use column::{Column, Extent, span};
pub use evaluation::Evaluation;
use evaluation::Plain;
pub use explanation::{Account, Explanation, explain};
pub use health::Health;
pub use listing::{Instances, Jobs, Page, Pick, controls, list_instances, list_jobs, standing};
pub use lookup::{
    LookupError, Subject, decider, nearest_metric, pools_of, resolve, resolve_subject, rules_of, share_of, target_of,
};
pub use reach::Reach;
pub use rollup::{Extremes, Rollup};
pub use search::Search;
pub use status::{Loss, RolledBack, Row, Status, Team, status, teams};
pub use steering::{SteeringError, steered, vet};
pub use trace::{Trace, trace_inputs, trace_metric};

/// Of instances in an explanation, and of the votes on a capacity.
const MOST_SHOWN: usize = 20;
