//! The metrics and parameters that come from providers' activity events.

use serde::{Deserialize, Serialize};

use crate::metrics::Synthesis;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ActivityKind {
    Background,
    Interactive,
    Stateful,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames,
)]
pub enum Builtin {
    ExecutionTime,
    WaitingTime,
    WaitingJobs,
    InteractiveSessionDurationLastHour,
    ActiveSessions,
    ActiveInstances,
    AvailableDurationPerHour,
}

impl Builtin {
    pub const PARAMETERS: [&str; 2] = ["ActiveInstances", "AvailableDurationPerHour"];

    /// The activity that a metric measures; none for a parameter.
    pub fn activity(self) -> Option<ActivityKind> {
        match self {
            Builtin::ExecutionTime | Builtin::WaitingTime | Builtin::WaitingJobs => Some(ActivityKind::Background),
            Builtin::InteractiveSessionDurationLastHour => Some(ActivityKind::Interactive),
            Builtin::ActiveSessions => Some(ActivityKind::Stateful),
            Builtin::ActiveInstances | Builtin::AvailableDurationPerHour => None,
        }
    }

    pub fn function(self) -> Synthesis {
        match self {
            Builtin::ExecutionTime | Builtin::WaitingTime => Synthesis::Average,
            Builtin::WaitingJobs | Builtin::ActiveSessions => Synthesis::Count,
            Builtin::InteractiveSessionDurationLastHour => Synthesis::Sum,
            Builtin::ActiveInstances | Builtin::AvailableDurationPerHour => Synthesis::Last,
        }
    }

    /// The parameter that a metric's thresholds are meant to use.
    pub fn parameter(self) -> Option<Builtin> {
        match self {
            Builtin::InteractiveSessionDurationLastHour => Some(Builtin::AvailableDurationPerHour),
            Builtin::ActiveSessions => Some(Builtin::ActiveInstances),
            Builtin::ExecutionTime
            | Builtin::WaitingTime
            | Builtin::WaitingJobs
            | Builtin::ActiveInstances
            | Builtin::AvailableDurationPerHour => None,
        }
    }
}
