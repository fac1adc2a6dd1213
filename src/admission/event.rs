//! What a provider reports.

use crate::metrics::{Labels, Name};
use crate::policy::ActivityKind;
use crate::time::{Duration, Time};

pub const DEFAULT_TTL: Duration = Duration::hours(24);

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The label `provider`, and no other.
    pub provider: Labels,
    /// Of the job, session or instance.
    pub id: Name,
    pub time: Time,
    pub change: Change,
    /// How long the subject counts without another event; none to leave that as it is.
    pub ttl: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Job {
        state: JobState,
        labels: Labels,
        work: Option<f64>,
    },
    SessionOpened(ActivityKind),
    SessionClosed,
    Instance {
        up: bool,
    },
    /// From the desk: a pool exists, and one of its tickets has come to a new state.
    Present,
    Ticket(JobState),
}

/// Of events with one time, the earlier state counts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum JobState {
    Waiting,
    Running,
    Done,
}

/// A line of a job log, for a replay.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedJob {
    pub time: Time,
    pub pool: Name,
    pub name: Name,
    pub labels: Labels,
    pub duration: Duration,
    pub work: Option<f64>,
}
