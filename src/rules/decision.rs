//! What comes out of the engine.

use serde::{Deserialize, Serialize};

use crate::metrics::{Labels, Name};
use crate::policy::Direction;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub time: Time,
    pub kind: Kind,
    pub name: Name,
    pub labels: Labels,
    pub event: EventKind,
    #[serde(flatten)]
    pub detail: Detail,
    /// Why, in words and numbers.
    pub reason: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Rule,
    Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    Add,
    Reduce,
    Fallback,
}

impl From<Direction> for EventKind {
    fn from(direction: Direction) -> EventKind {
        match direction {
            Direction::Add => EventKind::Add,
            Direction::Reduce => EventKind::Reduce,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Detail {
    Request {
        value: f64,
        step: u32,
    },
    Change {
        from: u32,
        to: u32,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        shadow: bool,
    },
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}{}: {}", self.kind, self.name, self.labels, self.event)?;
        match self.detail {
            Detail::Request { step, .. } => write!(f, " {step}"),
            Detail::Change { from, to, shadow } => write!(f, " {from} → {to}{}", if shadow { " (shadow)" } else { "" }),
        }
    }
}

/// Something that is no decision, but that whoever runs the host should hear of. It is given when it begins.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub kind: Kind,
    pub name: Name,
    pub labels: Labels,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Effects {
    /// In order of time.
    pub decisions: Vec<Decision>,
    pub notices: Vec<Notice>,
}
