//! A target in a frame.

use prost::Message;

use super::columnar::{Cells, Columnar};
use super::reasons::{ReasonNumbers, Reasons};
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::records::control::Overrides;
use crate::node::format::records::target::{Course, Direction, Drift};
use crate::node::format::{Error, labels, stored_enum};
use crate::rules::{self, TargetState};
use crate::time::Time;

stored_enum!(Cause for rules::Cause { Votes = 0, Limit = 1, Fallback = 2, Schedule = 3, Pin = 4 });
stored_enum!(Objection for rules::Objection { NotDue = 0, Partial = 1, MeetsAdd = 2, Unknown = 3 });

#[derive(Message)]
pub struct Target {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint64, tag = 2)]
    pub capacities: u64,
    #[prost(bool, tag = 3)]
    pub paused: bool,
    #[prost(sfixed64, optional, tag = 4)]
    pub ticked: Option<i64>,
    #[prost(message, optional, tag = 5)]
    pub overrides: Option<Overrides>,
}

impl Target {
    pub fn new(name: &str, live: &TargetState) -> Target {
        Target {
            name: name.into(),
            capacities: live.capacities.len() as u64,
            paused: live.overrides.pause.is_some(),
            overrides: Overrides::new(&live.overrides),
            ticked: live.ticked.map(Time::micros),
        }
    }

    pub fn into_live(self, capacities: OrderedMap<Labels, rules::Capacity>) -> Result<TargetState, Error> {
        Ok(TargetState {
            capacities,
            overrides: Overrides::live(self.overrides, self.paused)?,
            ticked: self.ticked.map(Time::from_micros),
            ..TargetState::default()
        })
    }
}

#[derive(Message)]
pub struct Capacity {
    #[prost(message, optional, tag = 1)]
    pub real: Option<Course>,
    #[prost(message, optional, tag = 2)]
    pub shadow: Option<Course>,
    #[prost(message, required, tag = 3)]
    pub min: Limit,
    #[prost(message, required, tag = 4)]
    pub max: Limit,
    #[prost(uint32, optional, tag = 5)]
    pub observed: Option<u32>,
    /// A reason.
    #[prost(uint32, optional, tag = 6)]
    pub unobserved: Option<u32>,
    #[prost(sfixed64, optional, tag = 7)]
    pub ordered: Option<i64>,
    #[prost(bool, tag = 8)]
    pub switched_off: bool,
    #[prost(sfixed64, optional, tag = 9)]
    pub blind_since: Option<i64>,
    #[prost(sfixed64, tag = 10)]
    pub heard: i64,
    #[prost(bool, tag = 11)]
    pub is_abandoned: bool,
    #[prost(message, required, tag = 12)]
    pub ballot: Ballot,
    #[prost(message, required, tag = 13)]
    pub verdict: Verdict,
    #[prost(bool, tag = 14)]
    pub is_guess: bool,
    #[prost(bool, tag = 15)]
    pub follows_min: bool,
    #[prost(message, optional, tag = 16)]
    pub drift: Option<Drift>,
}

impl Capacity {
    pub fn new(live: &rules::Capacity, reasons: &mut ReasonNumbers) -> Capacity {
        Capacity {
            real: live.real.as_ref().map(Course::new),
            shadow: live.shadow.as_ref().map(Course::new),
            min: Limit::new(&live.min, reasons),
            max: Limit::new(&live.max, reasons),
            observed: live.observed,
            unobserved: live.unobserved.as_ref().map(|unknown| reasons.unknown(unknown)),
            ordered: live.ordered.map(Time::micros),
            switched_off: live.switched_off,
            blind_since: live.blind_since.map(Time::micros),
            heard: live.heard.micros(),
            is_abandoned: live.is_abandoned,
            is_guess: live.is_guess,
            follows_min: live.follows_min,
            drift: live.drift.map(Drift::new),
            ballot: Ballot::new(&live.ballot),
            verdict: Verdict::new(&live.verdict),
        }
    }

    pub fn into_live(self, reasons: &Reasons) -> Result<rules::Capacity, Error> {
        Ok(rules::Capacity {
            is_order_in_doubt: false,
            stated_slots: None,
            ready: None,
            recent: rules::RecentChanges::default(),
            real: self.real.map(Course::into_live).transpose()?,
            shadow: self.shadow.map(Course::into_live).transpose()?,
            min: self.min.into_live(reasons)?,
            max: self.max.into_live(reasons)?,
            observed: self.observed,
            unobserved: reasons.optional_unknown(self.unobserved)?,
            partly_observed: 0,
            observed_size: None,
            ordered: self.ordered.map(Time::from_micros),
            switched_off: self.switched_off,
            blind_since: self.blind_since.map(Time::from_micros),
            heard: Time::from_micros(self.heard),
            is_abandoned: self.is_abandoned,
            is_guess: self.is_guess,
            follows_min: self.follows_min,
            drift: self.drift.map(Drift::into_live),
            ballot: self.ballot.into_live()?,
            verdict: self.verdict.into_live()?,
        })
    }
}

#[derive(Message)]
pub struct Limit {
    #[prost(uint32, optional, tag = 1)]
    pub value: Option<u32>,
    /// A reason.
    #[prost(uint32, optional, tag = 2)]
    pub unknown: Option<u32>,
    #[prost(bool, tag = 3)]
    pub partial: bool,
}

impl Limit {
    fn new(live: &rules::Limit, reasons: &mut ReasonNumbers) -> Limit {
        let unknown = live.unknown.as_ref().map(|unknown| reasons.unknown(unknown));
        Limit { value: live.value, unknown, partial: live.partial }
    }

    fn into_live(self, reasons: &Reasons) -> Result<rules::Limit, Error> {
        Ok(rules::Limit { value: self.value, unknown: reasons.optional_unknown(self.unknown)?, partial: self.partial })
    }
}

#[derive(Message)]
pub struct Ballot {
    #[prost(message, optional, tag = 1)]
    pub adder: Option<Voter>,
    #[prost(uint32, tag = 2)]
    pub add_step: u32,
    #[prost(message, optional, tag = 3)]
    pub reducer: Option<Voter>,
    #[prost(uint32, tag = 4)]
    pub reduce_step: u32,
    #[prost(message, optional, tag = 5)]
    pub objector: Option<Voter>,
    #[prost(enumeration = "Objection", tag = 6)]
    pub objection: i32,
    #[prost(bool, tag = 7)]
    pub any_known: bool,
}

impl Ballot {
    fn new(live: &rules::Ballot) -> Ballot {
        let mut ballot = Ballot { any_known: live.any_known, ..Ballot::default() };
        if let Some((step, voter)) = &live.add {
            ballot.adder = Some(Voter::new(voter));
            ballot.add_step = *step;
        }
        if let Some((step, voter)) = &live.reduce {
            ballot.reducer = Some(Voter::new(voter));
            ballot.reduce_step = *step;
        }
        if let Some((objection, voter)) = &live.objection {
            ballot.objector = Some(Voter::new(voter));
            ballot.objection = Objection::number(*objection);
        }
        ballot
    }

    fn into_live(self) -> Result<rules::Ballot, Error> {
        let mut live = rules::Ballot { any_known: self.any_known, ..rules::Ballot::default() };
        if let Some(voter) = self.adder {
            live.add = Some((self.add_step, voter.into_live()?));
        }
        if let Some(voter) = self.reducer {
            live.reduce = Some((self.reduce_step, voter.into_live()?));
        }
        if let Some(voter) = self.objector {
            live.objection = Some((Objection::live(self.objection)?, voter.into_live()?));
        }
        Ok(live)
    }
}

#[derive(Message)]
pub struct Voter {
    #[prost(string, tag = 1)]
    pub rule: String,
    #[prost(bytes, optional, tag = 2)]
    pub labels: Option<Vec<u8>>,
}

impl Voter {
    fn new(live: &rules::Voter) -> Voter {
        Voter { rule: live.rule.to_string(), labels: live.labels.as_ref().map(labels::encode) }
    }

    fn into_live(self) -> Result<rules::Voter, Error> {
        Ok(rules::Voter { rule: self.rule.into(), labels: self.labels.as_deref().map(labels::decode).transpose()? })
    }
}

#[derive(Message)]
pub struct Verdict {
    #[prost(enumeration = "VerdictKind", tag = 1)]
    pub kind: i32,
    // Of `Held`.
    #[prost(enumeration = "Direction", tag = 2)]
    pub direction: i32,
    #[prost(enumeration = "Hold", tag = 3)]
    pub hold: i32,
    #[prost(sfixed64, tag = 4)]
    pub until: i64,
    // Of `Moved`.
    #[prost(uint32, tag = 5)]
    pub from: u32,
    #[prost(uint32, tag = 6)]
    pub to: u32,
    #[prost(enumeration = "Cause", tag = 7)]
    pub cause: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum VerdictKind {
    Unstarted = 0,
    Steady = 1,
    Held = 2,
    Moved = 3,
}

impl Verdict {
    pub fn of_kind(kind: VerdictKind) -> Verdict {
        Verdict { kind: kind.into(), ..Verdict::default() }
    }

    fn new(live: &rules::Verdict) -> Verdict {
        match live {
            rules::Verdict::Unstarted => Verdict::of_kind(VerdictKind::Unstarted),
            rules::Verdict::Steady => Verdict::of_kind(VerdictKind::Steady),
            rules::Verdict::Held(direction, hold) => {
                let (hold, until) = Hold::new(hold);
                let direction = Direction::number(*direction);
                Verdict { direction, hold: hold.into(), until, ..Verdict::of_kind(VerdictKind::Held) }
            }
            rules::Verdict::Moved { from, to, cause } => {
                Verdict { from: *from, to: *to, cause: Cause::number(*cause), ..Verdict::of_kind(VerdictKind::Moved) }
            }
        }
    }

    fn into_live(self) -> Result<rules::Verdict, Error> {
        Ok(match VerdictKind::try_from(self.kind)? {
            VerdictKind::Unstarted => rules::Verdict::Unstarted,
            VerdictKind::Steady => rules::Verdict::Steady,
            VerdictKind::Held => {
                let hold = Hold::try_from(self.hold)?.into_live(Time::from_micros(self.until));
                rules::Verdict::Held(Direction::live(self.direction)?, hold)
            }
            VerdictKind::Moved => {
                rules::Verdict::Moved { from: self.from, to: self.to, cause: Cause::live(self.cause)? }
            }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Hold {
    Paused = 0,
    SwitchedOff = 1,
    AtLimit = 2,
    UnknownLimit = 3,
    PartialLimit = 4,
    Unobserved = 5,
    Cooldown = 6,
    Settling = 7,
    Standby = 8,
    Surplus = 9,
    BeyondMax = 10,
    Pinned = 11,
    MaxStep = 12,
}

impl Hold {
    /// With the time at which it ends, or 0.
    fn new(live: &rules::Hold) -> (Hold, i64) {
        match live {
            rules::Hold::Paused => (Hold::Paused, 0),
            rules::Hold::Pinned => (Hold::Pinned, 0),
            rules::Hold::SwitchedOff => (Hold::SwitchedOff, 0),
            rules::Hold::AtLimit => (Hold::AtLimit, 0),
            rules::Hold::UnknownLimit => (Hold::UnknownLimit, 0),
            rules::Hold::PartialLimit => (Hold::PartialLimit, 0),
            rules::Hold::Unobserved => (Hold::Unobserved, 0),
            rules::Hold::Cooldown { until } => (Hold::Cooldown, until.micros()),
            rules::Hold::Settling { until } => (Hold::Settling, until.micros()),
            rules::Hold::Standby => (Hold::Standby, 0),
            rules::Hold::Surplus { until } => (Hold::Surplus, until.micros()),
            rules::Hold::BeyondMax => (Hold::BeyondMax, 0),
            rules::Hold::MaxStep => (Hold::MaxStep, 0),
        }
    }

    fn into_live(self, until: Time) -> rules::Hold {
        match self {
            Hold::Paused => rules::Hold::Paused,
            Hold::Pinned => rules::Hold::Pinned,
            Hold::SwitchedOff => rules::Hold::SwitchedOff,
            Hold::AtLimit => rules::Hold::AtLimit,
            Hold::UnknownLimit => rules::Hold::UnknownLimit,
            Hold::PartialLimit => rules::Hold::PartialLimit,
            Hold::Unobserved => rules::Hold::Unobserved,
            Hold::Cooldown => rules::Hold::Cooldown { until },
            Hold::Settling => rules::Hold::Settling { until },
            Hold::Standby => rules::Hold::Standby,
            Hold::Surplus => rules::Hold::Surplus { until },
            Hold::BeyondMax => rules::Hold::BeyondMax,
            Hold::MaxStep => rules::Hold::MaxStep,
        }
    }
}

impl Columnar for Target {
    fn cells(&mut self, cells: &mut impl Cells) {
        cells.optional_time(&mut self.ticked);
    }
}

impl Columnar for Capacity {
    fn cells(&mut self, cells: &mut impl Cells) {
        cells.time(&mut self.heard);
    }
}
