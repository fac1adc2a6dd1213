//! The kinds of policy and the events that they give, and one view of a policy of any kind.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Alert, Common, Direction, PolicySet, ReadingId};
use crate::metrics::Name;
use crate::time::Duration;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Rule,
    Target,
    Watchdog,
    Alert,
    Pool,
    Share,
}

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    Add,
    Reduce,
    Fallback,
    Adopt,
    Resend,
    Arm,
    Disarm,
    Trip,
    Recover,
    Fire,
    Resolve,
    Grant,
    Reject,
    Timeout,
    Expire,
    VeryUnderserved,
    Underserved,
    Compliant,
    Overserved,
    VeryOverserved,
    Pause,
    Set,
    Resume,
    Silence,
    Unsilence,
    Forget,
}

impl Kind {
    pub const ALL: [Kind; 6] = [Kind::Rule, Kind::Target, Kind::Watchdog, Kind::Alert, Kind::Pool, Kind::Share];

    /// Whether it is evaluated on ticks in a stream, rather than at the desk.
    pub fn ticks(self) -> bool {
        match self {
            Kind::Rule | Kind::Target | Kind::Watchdog | Kind::Alert => true,
            Kind::Pool | Kind::Share => false,
        }
    }
}

impl EventKind {
    /// The one with which an alert or a watchdog begins a trouble.
    pub fn of_trouble(kind: Kind) -> EventKind {
        if kind == Kind::Watchdog { EventKind::Trip } else { EventKind::Fire }
    }

    pub fn of_trouble_ending(kind: Kind) -> EventKind {
        if kind == Kind::Watchdog { EventKind::Recover } else { EventKind::Resolve }
    }

    /// Whether it tells of something that was ordered by hand, or of the end of that.
    pub fn is_control(self) -> bool {
        use EventKind::{Forget, Pause, Resume, Set, Silence, Unsilence};
        matches!(self, Pause | Set | Resume | Silence | Unsilence | Forget)
    }

    /// Whether it begins a trouble that lasts until [its end](EventKind::ends_trouble).
    pub fn begins_trouble(self) -> bool {
        matches!(self, EventKind::Trip | EventKind::Fire)
    }

    pub fn ends_trouble(self) -> bool {
        matches!(self, EventKind::Recover | EventKind::Resolve)
    }
}

impl From<Direction> for EventKind {
    fn from(direction: Direction) -> EventKind {
        match direction {
            Direction::Add => EventKind::Add,
            Direction::Reduce => EventKind::Reduce,
        }
    }
}

/// A policy of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Policy<'a> {
    pub kind: Kind,
    /// Its position among those of its kind.
    pub index: usize,
    pub common: &'a Common,
}

impl PolicySet {
    fn common(&self, kind: Kind, index: usize) -> Option<&Common> {
        match kind {
            Kind::Rule => self.rules.get(index).map(|rule| &rule.common),
            Kind::Target => self.targets.get(index).map(|target| &target.common),
            Kind::Watchdog => self.watchdogs.get(index).map(|watchdog| &watchdog.common),
            Kind::Alert => self.alerts.get(index).map(|alert| &alert.common),
            Kind::Pool => self.pools.get(index).map(|pool| &pool.common),
            Kind::Share => self.shares.get(index).map(|share| &share.common),
        }
    }

    pub fn policy(&self, (kind, index): (Kind, usize)) -> Option<Policy<'_>> {
        Some(Policy { kind, index, common: self.common(kind, index)? })
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = Policy<'_>> {
        (0..).map_while(move |index| self.policy((kind, index)))
    }

    pub fn all(&self) -> impl Iterator<Item = Policy<'_>> {
        Kind::ALL.into_iter().flat_map(|kind| self.of_kind(kind))
    }

    pub fn ticking(&self) -> impl Iterator<Item = Policy<'_>> {
        Kind::ALL.into_iter().filter(|kind| kind.ticks()).flat_map(|kind| self.of_kind(kind))
    }

    /// By its position among those of its kind.
    pub fn at(&self, kind: Kind, index: usize) -> Option<Policy<'_>> {
        Some(Policy { kind, index, common: self.common(kind, index)? })
    }

    pub fn in_stream<'a>(&'a self, stream: &'a str) -> impl Iterator<Item = Policy<'a>> {
        let own = self.by_stream().get(stream).into_iter().flatten();
        own.filter_map(|&position| self.policy(position))
    }

    fn by_stream(&self) -> &BTreeMap<Name, Vec<(Kind, usize)>> {
        self.by_stream.get_or_init(|| {
            let mut all = BTreeMap::<_, Vec<_>>::new();
            for Policy { kind, index, common } in self.ticking() {
                all.entry(common.stream.clone()).or_default().push((kind, index));
            }
            all
        })
    }

    pub fn streams(&self) -> BTreeSet<Name> {
        self.by_stream().keys().cloned().collect()
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<Policy<'_>> {
        let index = match kind {
            Kind::Rule => self.rules.binary_search_by(|rule| (*rule.common.name).cmp(name)),
            Kind::Target => self.targets.binary_search_by(|target| (*target.common.name).cmp(name)),
            Kind::Watchdog => self.watchdogs.binary_search_by(|watchdog| (*watchdog.common.name).cmp(name)),
            Kind::Alert => self.alerts.binary_search_by(|alert| (*alert.common.name).cmp(name)),
            Kind::Pool => self.pools.binary_search_by(|pool| (*pool.common.name).cmp(name)),
            Kind::Share => self.shares.binary_search_by(|share| (*share.common.name).cmp(name)),
        };
        index.ok().and_then(|index| self.policy((kind, index)))
    }

    /// The readings that a policy uses itself.
    pub fn read_by(&self, Policy { kind, index, .. }: Policy) -> Vec<ReadingId> {
        match kind {
            Kind::Rule => self.read_by_rule(index),
            Kind::Target => {
                let target = &self.targets[index];
                self.bare_readings([&target.min, &target.max]).chain(target.current).collect()
            }
            Kind::Watchdog => {
                let watchdog = &self.watchdogs[index];
                self.bare_readings([&watchdog.capacity]).chain([watchdog.depth, watchdog.processed]).collect()
            }
            Kind::Alert => self.read_by_alert(&self.alerts[index]),
            Kind::Pool | Kind::Share => Vec::new(),
        }
    }

    pub fn read_by_rule(&self, index: usize) -> Vec<ReadingId> {
        self.bare_readings(self.rules[index].formulas()).chain([self.rules[index].reading]).collect()
    }

    pub fn read_by_alert(&self, alert: &Alert) -> Vec<ReadingId> {
        self.bare_readings(alert.formulas()).chain(alert.condition.readings()).collect()
    }

    pub fn longest_interval(&self) -> Duration {
        self.ticking().map(|policy| policy.common.every).max().unwrap_or_default()
    }

    /// Of any pool's tickets.
    pub fn longest_lease(&self) -> Duration {
        self.pools.iter().map(|pool| pool.lease).max().unwrap_or_default()
    }

    pub fn shortest_interval(&self) -> Option<Duration> {
        self.ticking().map(|policy| policy.common.every).min()
    }
}
