//! What can be wrong with a record.

use crate::formats::quoted;
use crate::formats::timestamp::TimeError;
use crate::metrics::{LabelError, Name};

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("expected a JSON object, found {}", quoted(.0))]
    NotAnObject(String),
    #[error("{} must be text or a number, not {}", quoted(.key), quoted(.found))]
    NotAScalar { key: String, found: String },
    #[error("{} is not valid text", quoted(.0))]
    NotText(String),
    #[error("{} is not a number", quoted(.0))]
    NotANumber(String),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("unknown key {}; a label goes under `labels`", quoted(.0))]
    UnknownKey(String),
    #[error("unknown key {}; did you mean `{near}`?", quoted(.key))]
    MisspeltKey { key: String, near: String },
    #[error("`{key}` is longer than {longest} bytes")]
    TooLong { key: &'static str, longest: usize },
    #[error("`{key}` is {}, not one of {}", quoted(.found), .choices.join(", "))]
    NotAChoice { key: &'static str, found: String, choices: &'static [&'static str] },
    #[error("`{key}`: {why}")]
    Duration { key: &'static str, why: String },
    #[error("`work` must be a finite number that is not negative, not {}", quoted(.0))]
    Work(String),
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error(transparent)]
    Labels(#[from] LabelError),
    #[error("a record needs `metric` (a sample), `provider` (an event) or `pool` (a job)")]
    NoKind,
    #[error("an event needs one of `job`, `session` and `instance`")]
    NoSubject,
    #[error("the `activity` of a session is interactive or stateful")]
    BackgroundSession,
    #[error("`{0}` cannot name a job")]
    JobName(Name),
}
