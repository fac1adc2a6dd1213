//! A rule in a frame.

use prost::Message;

use super::need::Need;
use super::reasons::{ReasonNumbers, Reasons};
use super::value::{Value, live_terms, stored_terms};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::Error;
use crate::rules::{self, RuleState, SideState, Tracking};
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
        live.instances = instances;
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
        let (value, unknown) = match &live.value {
            Ok(value) => (Some(Value::new(value, reasons)), 0),
            Err(unknown) => (None, reasons.unknown(unknown)),
        };
        let [add, reduce] = &live.sides;
        let of_sides = live.partial.as_ref().filter(|_| value.as_ref().is_some_and(|value| value.partial.is_none()));
        Instance {
            value,
            unknown,
            add: Side::new(add, reasons, spent.add.terms),
            reduce: Side::new(reduce, reasons, spent.reduce.terms),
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
        let of_value = live.value.as_ref().ok().and_then(|value| value.from.partial.clone());
        live.partial = of_value.or(reasons.optional_partial(self.partial)?);
        live.sides = [self.add.into_live(reasons)?, self.reduce.into_live(reasons)?];
        live.newest = Time::from_micros(self.newest);
        live.fresh = self.fresh;
        live.tracking = self.need.map(|need| need.into_live()).transpose()?.map(|need| Tracking::of(need).into());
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
    fn new(live: &SideState, reasons: &mut ReasonNumbers, mut terms: Vec<f64>) -> Side {
        let (outcome, detail) = Outcome::new(&live.outcome, reasons);
        terms.clear();
        terms.extend(stored_terms(&live.terms));
        Side {
            outcome: outcome.into(),
            detail,
            threshold: live.threshold,
            terms,
            streak: live.streak,
            counted: live.counted,
            requests: live.requests,
            working: match &live.outcome {
                rules::Outcome::Met { working: Some(working), .. } => {
                    Some(Working { unrounded: working.unrounded, terms: stored_terms(&working.terms).collect() })
                }
                _ => None,
            },
        }
    }

    fn into_live(self, reasons: &Reasons) -> Result<SideState, Error> {
        Ok(SideState {
            outcome: Outcome::try_from(self.outcome)?.into_live(self.detail, self.working, reasons)?,
            threshold: self.threshold,
            terms: live_terms(&self.terms),
            streak: self.streak,
            counted: self.counted,
            requests: self.requests,
        })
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
    /// With its detail.
    fn new(live: &rules::Outcome, reasons: &mut ReasonNumbers) -> (Outcome, u32) {
        match live {
            rules::Outcome::Absent => (Outcome::Absent, 0),
            rules::Outcome::Pending => (Outcome::Pending, 0),
            rules::Outcome::Blind => (Outcome::Blind, 0),
            rules::Outcome::Unknown(unknown) => (Outcome::Unknown, reasons.unknown(unknown)),
            rules::Outcome::Missed => (Outcome::Missed, 0),
            rules::Outcome::Gated => (Outcome::Gated, 0),
            rules::Outcome::Partial => (Outcome::Partial, 0),
            rules::Outcome::Conflict => (Outcome::Conflict, 0),
            rules::Outcome::Met { step, .. } => (Outcome::Met, *step),
        }
    }

    fn into_live(self, detail: u32, working: Option<Working>, reasons: &Reasons) -> Result<rules::Outcome, Error> {
        Ok(match self {
            Outcome::Absent => rules::Outcome::Absent,
            Outcome::Pending => rules::Outcome::Pending,
            Outcome::Blind => rules::Outcome::Blind,
            Outcome::Unknown => rules::Outcome::Unknown(reasons.unknown(detail)?.into()),
            Outcome::Missed => rules::Outcome::Missed,
            Outcome::Gated => rules::Outcome::Gated,
            Outcome::Partial => rules::Outcome::Partial,
            Outcome::Conflict => rules::Outcome::Conflict,
            Outcome::Met => {
                let working =
                    working.map(|Working { unrounded, terms }| rules::Working { unrounded, terms: live_terms(&terms) });
                rules::Outcome::Met { step: detail, working: working.map(Box::new) }
            }
        })
    }
}
