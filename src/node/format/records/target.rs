//! A target's record: what was ordered by hand, and each capacity with the times that its cooldowns run from.

use prost::Message;

use super::control::Overrides;
use crate::evidence::Unknown;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::node::format::{Error, labels, stored_enum};
use crate::rules::{self, Former, Limit, RecentChanges, TargetState};
use crate::time::Time;

stored_enum!(Direction for crate::policy::Direction { Add = 0, Reduce = 1 });

#[derive(Message)]
pub struct Target {
    #[prost(bool, tag = 1)]
    pub paused: bool,
    #[prost(message, repeated, tag = 2)]
    pub capacities: Vec<Capacity>,
    #[prost(message, repeated, tag = 3)]
    pub former: Vec<Capacity>,
    #[prost(sfixed64, tag = 4)]
    pub former_since: i64,
    #[prost(message, optional, tag = 5)]
    pub audience: Option<Audience>,
    #[prost(string, repeated, tag = 6)]
    pub rules: Vec<String>,
    #[prost(sfixed64, optional, tag = 7)]
    pub removed: Option<i64>,
    #[prost(bool, tag = 8)]
    pub is_excerpt: bool,
    #[prost(bool, tag = 9)]
    pub is_former_outdated: bool,
    #[prost(bool, tag = 10)]
    pub is_superseded: bool,
    #[prost(message, optional, tag = 11)]
    pub overrides: Option<Overrides>,
    #[prost(fixed64, optional, tag = 12)]
    pub workload: Option<u64>,
}

pub fn encode(state: &TargetState) -> Vec<u8> {
    let stored = |capacities: &OrderedMap<Labels, rules::Capacity>| {
        capacities.iter().map(|(labels, capacity)| Capacity::new(labels, capacity)).collect()
    };
    let target = Target {
        paused: state.overrides.pause.is_some(),
        overrides: Overrides::new(&state.overrides),
        capacities: stored(&state.capacities),
        former: stored(&state.former.capacities),
        former_since: state.former.since.micros(),
        is_former_outdated: state.former.is_outdated,
        audience: state.audience.as_ref().map(Audience::new),
        rules: state.rules.iter().map(ToString::to_string).collect(),
        removed: state.removed.map(Time::micros),
        is_excerpt: state.is_excerpt,
        is_superseded: state.is_superseded,
        workload: state.workload.map(|workload| workload.0),
    };
    target.encode_to_vec()
}

/// The target as it resumes at `now`.
pub fn decode(value: &[u8], now: Time) -> Result<TargetState, Error> {
    let target = Target::decode(value)?;
    let live = |stored: Vec<Capacity>| stored.into_iter().map(|one| one.into_live(now)).collect::<Result<_, _>>();
    Ok(TargetState {
        capacities: live(target.capacities)?,
        overrides: Overrides::live(target.overrides, target.paused)?,
        ticked: None,
        former: Former {
            capacities: live(target.former)?,
            since: Time::from_micros(target.former_since),
            is_outdated: target.is_former_outdated,
        },
        audience: target.audience.map(Audience::into_live),
        rules: target.rules.into_iter().map(Name::from).collect(),
        removed: target.removed.map(Time::from_micros),
        is_excerpt: target.is_excerpt,
        is_superseded: target.is_superseded,
        workload: target.workload.map(Fingerprint),
    })
}

#[derive(Message)]
pub struct Audience {
    #[prost(message, repeated, tag = 1)]
    pub receivers: Vec<Receiver>,
}

#[derive(Message)]
pub struct Receiver {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(sfixed64, optional, tag = 2)]
    pub left: Option<i64>,
}

impl Audience {
    fn new(live: &rules::Audience) -> Audience {
        let receivers =
            live.0.iter().map(|(name, left)| Receiver { name: name.to_string(), left: left.map(Time::micros) });
        Audience { receivers: receivers.collect() }
    }

    fn into_live(self) -> rules::Audience {
        let receivers = self.receivers.into_iter();
        rules::Audience(receivers.map(|Receiver { name, left }| (name.into(), left.map(Time::from_micros))).collect())
    }
}

#[derive(Message)]
pub struct Capacity {
    #[prost(bytes, tag = 1)]
    pub labels: Vec<u8>,
    #[prost(message, optional, tag = 2)]
    pub real: Option<Course>,
    #[prost(message, optional, tag = 3)]
    pub shadow: Option<Course>,
    #[prost(uint32, optional, tag = 4)]
    pub min: Option<u32>,
    #[prost(uint32, optional, tag = 5)]
    pub max: Option<u32>,
    #[prost(uint32, optional, tag = 6)]
    pub observed: Option<u32>,
    #[prost(sfixed64, optional, tag = 7)]
    pub ordered: Option<i64>,
    #[prost(bool, tag = 8)]
    pub switched_off: bool,
    #[prost(bool, tag = 9)]
    pub is_abandoned: bool,
    #[prost(bool, tag = 10)]
    pub is_guess: bool,
    #[prost(bool, tag = 11)]
    pub follows_min: bool,
    #[prost(message, optional, tag = 12)]
    pub drift: Option<Drift>,
    #[prost(uint32, optional, tag = 13)]
    pub stated_slots: Option<u32>,
    #[prost(bool, tag = 14)]
    pub is_order_in_doubt: bool,
    #[prost(message, repeated, tag = 15)]
    pub recent: Vec<Change>,
}

#[derive(Message)]
pub struct Change {
    #[prost(sfixed64, tag = 1)]
    pub time: i64,
    #[prost(uint32, tag = 2)]
    pub from: u32,
    #[prost(bool, tag = 3)]
    pub is_proposal: bool,
}

impl Change {
    fn new(live: &rules::RecentChange) -> Change {
        Change { time: live.time.micros(), from: live.from, is_proposal: live.is_proposal }
    }

    fn into_live(self) -> rules::RecentChange {
        rules::RecentChange { time: Time::from_micros(self.time), from: self.from, is_proposal: self.is_proposal }
    }
}

impl Capacity {
    fn new(labels: &Labels, live: &rules::Capacity) -> Capacity {
        Capacity {
            labels: labels::encode(labels),
            real: live.real.as_ref().map(Course::new),
            shadow: live.shadow.as_ref().map(Course::new),
            min: live.min.value,
            max: live.max.value,
            observed: live.observed,
            ordered: live.ordered.map(Time::micros),
            switched_off: live.switched_off,
            is_abandoned: live.is_abandoned,
            is_guess: live.is_guess,
            follows_min: live.follows_min,
            drift: live.drift.map(Drift::new),
            stated_slots: live.stated_slots,
            is_order_in_doubt: live.is_order_in_doubt,
            recent: live.recent.0.iter().map(Change::new).collect(),
        }
    }

    fn into_live(self, now: Time) -> Result<(Labels, rules::Capacity), Error> {
        let capacity = rules::Capacity {
            real: self.real.map(Course::into_live).transpose()?,
            shadow: self.shadow.map(Course::into_live).transpose()?,
            min: Limit { value: self.min, ..Limit::default() },
            max: Limit { value: self.max, ..Limit::default() },
            observed: self.observed,
            unobserved: self.observed.map(|_| Unknown::Restarted),
            ordered: self.ordered.map(Time::from_micros),
            switched_off: self.switched_off,
            heard: now,
            is_abandoned: self.is_abandoned,
            is_guess: self.is_guess,
            follows_min: self.follows_min,
            drift: self.drift.map(Drift::into_live),
            stated_slots: self.stated_slots,
            is_order_in_doubt: self.is_order_in_doubt,
            recent: RecentChanges(self.recent.into_iter().map(Change::into_live).collect()),
            ..rules::Capacity::default()
        };
        Ok((labels::decode(&self.labels)?, capacity))
    }
}

/// Frames hold it too.
#[derive(Message)]
pub struct Course {
    #[prost(uint32, tag = 1)]
    pub capacity: u32,
    #[prost(sfixed64, optional, tag = 2)]
    pub last_increase: Option<i64>,
    #[prost(sfixed64, optional, tag = 3)]
    pub last_change: Option<i64>,
    /// Of the last change, if there was one.
    #[prost(enumeration = "Direction", tag = 4)]
    pub direction: i32,
    #[prost(sfixed64, optional, tag = 5)]
    pub first_seen: Option<i64>,
}

impl Course {
    pub fn new(live: &rules::Course) -> Course {
        Course {
            capacity: live.capacity,
            last_increase: live.last_increase.map(Time::micros),
            last_change: live.last_change.map(|(time, _)| time.micros()),
            direction: live.last_change.map_or(0, |(_, direction)| Direction::number(direction)),
            first_seen: live.first_seen.map(Time::micros),
        }
    }

    pub fn into_live(self) -> Result<rules::Course, Error> {
        let direction = Direction::live(self.direction)?;
        Ok(rules::Course {
            capacity: self.capacity,
            last_increase: self.last_increase.map(Time::from_micros),
            last_change: self.last_change.map(|time| (Time::from_micros(time), direction)),
            first_seen: self.first_seen.map(Time::from_micros),
        })
    }
}

/// Frames hold it too.
#[derive(Message)]
pub struct Drift {
    #[prost(sfixed64, tag = 1)]
    pub since: i64,
    /// What a shortfall falls short of. None for a surplus.
    #[prost(uint32, optional, tag = 2)]
    pub wanted: Option<u32>,
    #[prost(bool, tag = 3)]
    pub is_overdue: bool,
}

impl Drift {
    pub fn new(live: rules::Drift) -> Drift {
        match live {
            rules::Drift::Shortfall { since, wanted, is_overdue } => {
                Drift { since: since.micros(), wanted: Some(wanted), is_overdue }
            }
            rules::Drift::Surplus { since } => Drift { since: since.micros(), wanted: None, is_overdue: false },
        }
    }

    pub fn into_live(self) -> rules::Drift {
        let since = Time::from_micros(self.since);
        match self.wanted {
            Some(wanted) => rules::Drift::Shortfall { since, wanted, is_overdue: self.is_overdue },
            None => rules::Drift::Surplus { since },
        }
    }
}
