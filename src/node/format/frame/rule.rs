//! A rule in a frame.

use prost::Message;

use super::need::Need;
use super::reasons::{ReasonNumbers, Reasons};
use super::value::{Value, live_terms, stored_terms};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::Error;
use crate::policy::Direction;
use crate::rules::{self, Remarks, RuleState, Tracking};
use crate::time::Time;

#[derive(Message)]
pub struct Rule {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint64, tag = 2)]
    pub instances: u64,
    /// A reason.
    #[prost(uint32, optional, tag = 3)]
    pub vacancy: Option<u32>,
    #[prost(sfixed64, optional, tag = 4)]
    pub ticked: Option<i64>,
    #[prost(fixed64, tag = 5)]
    pub fingerprint: u64,
}

impl Rule {
    pub fn new(name: &str, live: &RuleState, reasons: &mut ReasonNumbers) -> Rule {
        Rule {
            name: name.into(),
            instances: live.instances.len() as u64,
            vacancy: live.vacancy.as_ref().map(|unknown| reasons.unknown(unknown)),
            ticked: live.ticked.map(Time::micros),
            fingerprint: live.fingerprint.0,
        }
    }

    pub fn into_live(
        self,
        instances: OrderedMap<Labels, rules::Instance>,
        reasons: &Reasons,
    ) -> Result<RuleState, Error> {
        let mut live = RuleState::default();
        live.instances = instances.into_iter().collect();
        live.vacancy = reasons.optional_unknown(self.vacancy)?;
        live.ticked = self.ticked.map(Time::from_micros);
        live.fingerprint = Fingerprint(self.fingerprint);
        Ok(live)
    }
}

#[derive(Message)]
pub struct Instance {
    #[prost(message, optional, tag = 1)]
    pub value: Option<Value>,
    /// The reason, if it has no value.
    #[prost(uint32, tag = 2)]
    pub unknown: u32,
    #[prost(message, required, tag = 3)]
    pub add: Side,
    #[prost(message, required, tag = 4)]
    pub reduce: Side,
    #[prost(sfixed64, tag = 5)]
    pub newest: i64,
    #[prost(bool, tag = 6)]
    pub fresh: bool,
    /// A reason, where a side lacks something and the value does not.
    #[prost(uint32, optional, tag = 7)]
    pub partial: Option<u32>,
    #[prost(message, optional, boxed, tag = 8)]
    pub need: Option<Box<Need>>,
}

impl Instance {
    /// It takes over the buffers of `spent`, so that an instance costs no allocation.
    pub fn new(live: &rules::Instance, reasons: &mut ReasonNumbers, spent: Instance) -> Instance {
        let (value, unknown) = match &live.value() {
            Ok(value) => (Some(Value::new(value, reasons)), 0),
            Err(unknown) => (None, reasons.unknown(unknown)),
        };
        let of_sides = live.partial().filter(|_| value.as_ref().is_some_and(|value| value.partial.is_none()));
        Instance {
            value,
            unknown,
            add: Side::new(live, Direction::Add, reasons, spent.add.terms),
            reduce: Side::new(live, Direction::Reduce, reasons, spent.reduce.terms),
            newest: live.newest.micros(),
            fresh: live.fresh,
            partial: of_sides.map(|partial| reasons.partial(partial)),
            need: live.need().map(|need| Need::new(need).into()),
        }
    }

    pub fn into_live(self, reasons: &Reasons) -> Result<rules::Instance, Error> {
        let mut live = rules::Instance::new(match self.value {
            Some(value) => Ok(value.into_live(reasons)?),
            None => Err(reasons.unknown(self.unknown)?),
        });
        let partial = live.lack_of_value().cloned().or(reasons.optional_partial(self.partial)?);
        let mut remarks = Remarks { partial, ..Remarks::default() };
        self.add.restore(&mut live, Direction::Add, &mut remarks, reasons)?;
        self.reduce.restore(&mut live, Direction::Reduce, &mut remarks, reasons)?;
        live.set_remarks(remarks);
        live.newest = Time::from_micros(self.newest);
        live.fresh = self.fresh;
        if let Some(need) = self.need {
            *live.tracking_mut() = Tracking::of(need.into_live()?);
        }
        Ok(live)
    }
}

#[derive(Message)]
pub struct Side {
    #[prost(enumeration = "Outcome", tag = 1)]
    pub outcome: i32,
    /// The step of `Met`, or the reason of `Unknown`.
    #[prost(uint32, tag = 2)]
    pub detail: u32,
    #[prost(double, optional, tag = 3)]
    pub threshold: Option<f64>,
    #[prost(double, repeated, tag = 4)]
    pub terms: Vec<f64>,
    #[prost(uint32, tag = 5)]
    pub streak: u32,
    #[prost(uint32, tag = 6)]
    pub counted: u32,
    #[prost(uint32, tag = 7)]
    pub requests: u32,
    #[prost(message, optional, tag = 8)]
    pub working: Option<Working>,
}

#[derive(Message)]
pub struct Working {
    #[prost(double, tag = 1)]
    pub unrounded: f64,
    #[prost(double, repeated, tag = 2)]
    pub terms: Vec<f64>,
}

impl Side {
    fn new(instance: &rules::Instance, direction: Direction, reasons: &mut ReasonNumbers, mut terms: Vec<f64>) -> Side {
        let live = instance.side(direction);
        terms.clear();
        terms.extend(stored_terms(instance.terms(direction)));
        let step = if live.is_met() { instance.step } else { 0 };
        Side {
            outcome: Outcome::new(live.outcome).into(),
            detail: instance.why_unknown(direction).map_or(step, |why| reasons.unknown(why)),
            threshold: live.threshold(),
            terms,
            streak: live.streak,
            counted: live.counted,
            requests: live.requests,
            working: instance
                .working(direction)
                .map(|working| Working { unrounded: working.unrounded, terms: stored_terms(&working.terms).collect() }),
        }
    }

    fn restore(
        self,
        instance: &mut rules::Instance,
        direction: Direction,
        remarks: &mut Remarks,
        reasons: &Reasons,
    ) -> Result<(), Error> {
        let live = &mut instance.sides[direction as usize];
        live.outcome = Outcome::try_from(self.outcome)?.into_live();
        live.set_threshold(self.threshold);
        (live.streak, live.counted, live.requests) = (self.streak, self.counted, self.requests);
        remarks.terms[direction as usize] = Some(live_terms(&self.terms)).filter(|terms| !terms.is_empty());
        if live.outcome == rules::Outcome::Unknown {
            remarks.whys[direction as usize] = Some(reasons.unknown(self.detail)?.into());
        } else if live.is_met() {
            instance.step = self.detail;
            remarks.working = self
                .working
                .map(|Working { unrounded, terms }| rules::Working { unrounded, terms: live_terms(&terms) }.into());
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Outcome {
    Absent = 0,
    Pending = 1,
    Blind = 2,
    Unknown = 3,
    Missed = 4,
    Gated = 5,
    Partial = 6,
    Conflict = 7,
    Met = 8,
}

impl Outcome {
    fn new(live: rules::Outcome) -> Outcome {
        match live {
            rules::Outcome::Absent => Outcome::Absent,
            rules::Outcome::Pending => Outcome::Pending,
            rules::Outcome::Blind => Outcome::Blind,
            rules::Outcome::Unknown => Outcome::Unknown,
            rules::Outcome::Missed => Outcome::Missed,
            rules::Outcome::Gated => Outcome::Gated,
            rules::Outcome::Partial => Outcome::Partial,
            rules::Outcome::Conflict => Outcome::Conflict,
            rules::Outcome::Met => Outcome::Met,
        }
    }

    fn into_live(self) -> rules::Outcome {
        match self {
            Outcome::Absent => rules::Outcome::Absent,
            Outcome::Pending => rules::Outcome::Pending,
            Outcome::Blind => rules::Outcome::Blind,
            Outcome::Unknown => rules::Outcome::Unknown,
            Outcome::Missed => rules::Outcome::Missed,
            Outcome::Gated => rules::Outcome::Gated,
            Outcome::Partial => rules::Outcome::Partial,
            Outcome::Conflict => rules::Outcome::Conflict,
            Outcome::Met => rules::Outcome::Met,
        }
    }
}
