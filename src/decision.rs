//! What comes out of the engine.

use serde::{Deserialize, Serialize};

use crate::control::Terms;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind, Priority};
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
    /// Follows from what was decided, so that two replicas give the same.
    pub id: String,
    /// The receivers that it goes to, where those are not all of its policy's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_to: Vec<Name>,
    /// Whether a silence kept it from being sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub silenced: bool,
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
        /// Whether `to` was set by hand.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        manual: bool,
    },
    /// A control begins or ends. It is `manual` unless its time has run out.
    Control {
        manual: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        until: Option<Time>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        size: Option<u32>,
    },
    Ticket {
        job: Name,
        /// The job's label `group`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        group: Option<Name>,
        priority: Priority,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        slot: Option<Priority>,
        /// Seconds.
        waited: f64,
    },
    /// A `resolve` or `recover` that is no good news.
    Gone {
        cause: Departure,
    },
    /// A `fire` or `trip` that tells again of a trouble which began earlier.
    Lasting {
        since: Time,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        value: Option<f64>,
    },
    /// Of an alert or a watchdog: the number that it went by.
    Measured {
        value: f64,
    },
    Plain {},
}

impl Detail {
    pub fn begins(terms: &Terms, size: Option<u32>) -> Detail {
        Detail::Control { manual: true, until: terms.until, size }
    }

    pub fn of_value(value: Option<f64>) -> Detail {
        value.map_or(Detail::Plain {}, |value| Detail::Measured { value })
    }
}

/// Why an instance is gone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Departure {
    Ended,
    Forgotten,
    /// By `forget`.
    Retired,
    Edited,
    Deleted,
}

/// An instance of a policy at a moment.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub time: Time,
    pub kind: Kind,
    pub name: &'a Name,
    pub labels: &'a Labels,
}

impl Subject<'_> {
    pub fn decides(self, event: EventKind, detail: Detail, reason: String) -> Decision {
        let id = self.id_of(event, &detail);
        Decision { reason, id, ..self.decides_without_reason(event, detail) }
    }

    fn id_of(self, event: EventKind, detail: &Detail) -> String {
        let Subject { time, kind, name, labels } = self;
        // Not the value or the reason, which replicas that scrape a moment apart would differ in.
        let outcome = match detail {
            Detail::Request { step, .. } => step.to_string(),
            Detail::Change { from, to, shadow, .. } => format!("{from} {to} {shadow}"),
            Detail::Control { size, .. } => size.map(|size| size.to_string()).unwrap_or_default(),
            Detail::Ticket { job, waited, .. } => format!("{job} {waited}"),
            Detail::Gone { .. } | Detail::Lasting { .. } | Detail::Measured { .. } | Detail::Plain {} => String::new(),
        };
        let head = format!("{} {kind} {event} {outcome}", time.micros());
        Fingerprint::long([&*head, name].into_iter().chain(labels.iter().flat_map(|(label, value)| [label, value])))
    }

    /// Without a reason or an id, for a decision that is only counted.
    pub fn decides_without_reason(self, event: EventKind, detail: Detail) -> Decision {
        let Subject { time, kind, name, labels } = self;
        Decision {
            time,
            kind,
            name: name.clone(),
            labels: labels.clone(),
            event,
            detail,
            reason: String::new(),
            id: String::new(),
            only_to: Vec::new(),
            silenced: false,
        }
    }

    pub fn notes(self, text: String) -> Notice {
        Notice { kind: self.kind, name: self.name.clone(), labels: self.labels.clone(), text }
    }
}

impl Decision {
    /// Whether it tells a target's size, so that a later one replaces it.
    pub fn is_capacity(&self) -> bool {
        matches!(self.detail, Detail::Change { .. })
    }

    /// Whether it holds until the next: a capacity, or the beginning or end of a trouble.
    pub fn tells_a_state(&self) -> bool {
        self.is_capacity() || self.event.begins_trouble() || self.event.ends_trouble()
    }

    /// What `${value}` stands for.
    pub fn value(&self) -> Option<f64> {
        match self.detail {
            Detail::Request { value, .. } | Detail::Measured { value } => Some(value),
            Detail::Lasting { value, .. } => value,
            Detail::Change { to, .. } => Some(to.into()),
            Detail::Control { .. } | Detail::Ticket { .. } | Detail::Gone { .. } | Detail::Plain {} => None,
        }
    }

    /// A ticket's name counts as its label `job`.
    pub fn has_labels(&self, labels: &Labels) -> bool {
        let is_job = |value: &str| matches!(&self.detail, Detail::Ticket { job, .. } if **job == *value);
        labels.iter().all(|(name, value)| self.labels.get(name) == Some(value) || (name == "job" && is_job(value)))
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}{}: {}{}", self.kind, self.name, self.labels, self.event, self.detail)?;
        if self.silenced { f.write_str(" (silenced)") } else { Ok(()) }
    }
}

/// To follow the event.
impl std::fmt::Display for Detail {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Detail::Request { step, .. } => write!(f, " {step}"),
            Detail::Change { from, to, shadow, .. } => {
                write!(f, " {from} → {to}{}", if *shadow { " (shadow)" } else { "" })
            }
            Detail::Ticket { job, slot, .. } => {
                write!(f, " {job}{}", slot.map(|slot| format!(" ({slot} slot)")).unwrap_or_default())
            }
            Detail::Gone { cause } => write!(f, " ({cause})"),
            Detail::Lasting { .. } => write!(f, " again"),
            Detail::Control { .. } | Detail::Measured { .. } | Detail::Plain {} => Ok(()),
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
    /// For the log, each with its file and line.
    pub script_failures: Vec<std::sync::Arc<str>>,
    /// Whether the moves of targets are only counted. To put one into words costs as much as the rest of its tick.
    pub omits_reasons: bool,
}

impl Effects {
    pub fn append(&mut self, mut other: Effects) {
        self.decisions.append(&mut other.decisions);
        self.notices.append(&mut other.notices);
        self.script_failures.append(&mut other.script_failures);
    }
}
