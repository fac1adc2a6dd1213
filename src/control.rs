//! What someone who is on call can tell a running host, without an edit.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::metrics::{Labels, Name};
use crate::policy::Kind;
use crate::time::{Jump, Time};

/// An order to one policy.
#[derive(Clone, Debug)]
pub struct Control {
    pub kind: Kind,
    pub name: Name,
    pub verb: Verb,
    pub terms: Terms,
}

/// As a fact, once it has been carried out.
impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Control { kind, name, verb, terms: Terms { labels, until, .. } } = self;
        write!(f, "{kind} {name}{labels} is ")?;
        match verb {
            Verb::Pause => write!(f, "paused")?,
            Verb::Set(size) => write!(f, "set to {size}")?,
            Verb::Resume(None) => write!(f, "resumed")?,
            Verb::Resume(Some(Override::Pause)) => write!(f, "no longer paused")?,
            Verb::Resume(Some(Override::Set)) => write!(f, "no longer set")?,
            Verb::Silence => write!(f, "silenced")?,
            Verb::Unsilence => write!(f, "unsilenced")?,
        }
        Terms { until: *until, ..Terms::default() }.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Pause,
    Set(u32),
    /// Ends what the other two began, or only what one of them did.
    Resume(Option<Override>),
    Silence,
    Unsilence,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Override {
    Pause,
    Set,
}

/// To which instances a control applies, for how long, and why.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// It covers the instances that have all of these.
    pub labels: Labels,
    /// None for a pause from a state of format 1.
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub reason: Option<Name>,
}

impl Terms {
    pub fn covers(&self, instance: &Labels) -> bool {
        self.labels.is_subset_of(instance)
    }

    pub fn is_over(&self, now: Time) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub fn jump(&mut self, jump: Jump) {
        self.since = self.since.map(|time| jump.past(time));
        self.until = self.until.map(|time| jump.if_coming(time).unwrap_or(jump.past(time)));
    }
}

/// To follow a word such as "paused".
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.until, self.since) {
            (Some(until), _) => write!(f, " until {until}")?,
            (None, Some(since)) => write!(f, " since {since}")?,
            (None, None) => {}
        }
        Because(&self.reason).fmt(f)
    }
}

/// A pause, a size or a silence that has not ended.
pub struct InForce<'a> {
    /// The one that began it.
    pub verb: Verb,
    pub terms: &'a Terms,
    /// Such as "paused until …".
    pub words: String,
}

/// The reason that someone gave, if they gave one, to end a clause.
pub struct Because<'a>(pub &'a Option<Name>);

impl fmt::Display for Because<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(reason) => write!(f, " (“{reason}”)"),
            None => Ok(()),
        }
    }
}

/// Someone's word that the series with some labels will not return.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forgetting {
    pub time: Time,
    /// Of the policy that reads them. With none, `name` is their metric.
    pub kind: Option<Kind>,
    pub name: Name,
    pub labels: Labels,
    pub reason: Option<Name>,
}

impl Forgetting {
    /// Without labels it is for the series that has none, and never for all.
    pub fn covers(&self, labels: &Labels) -> bool {
        self.labels.is_subset_of(labels) && self.labels.is_empty() == labels.is_empty()
    }
}

impl fmt::Display for Forgetting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Forgetting { time, kind, name, labels, reason } = self;
        let kind = kind.map_or("metric", <&str>::from);
        write!(f, "The silent series of {kind} {name}{labels} were forgotten by hand at {time}{}", Because(reason))
    }
}
