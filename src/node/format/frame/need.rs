//! The need of a tracking rule's instance in a frame.

use prost::Message;

use super::value::{live_terms, stored_terms};
use crate::forecast;
use crate::node::format::{Error, stored_enum};
use crate::rules::{self, Basis, HeldNeed};
use crate::time::{Duration, Time};

stored_enum!(Stage for crate::forecast::Stage { Cautious = 0, Steady = 1, Surge = 2, Dormant = 3 });
stored_enum!(HoldCause for crate::rules::HoldCause { Needed = 0, Unknown = 1, Added = 2, NoNewSample = 3 });

/// Without `serving`, `is_outdated` or a plan, its basis is `each`.
#[derive(Message)]
pub struct Need {
    #[prost(uint32, tag = 1)]
    pub units: u32,
    #[prost(double, tag = 2)]
    pub amount: f64,
    #[prost(double, repeated, tag = 3)]
    pub terms: Vec<f64>,
    #[prost(uint32, tag = 4)]
    pub capacity: u32,
    #[prost(uint32, tag = 5)]
    pub held_units: u32,
    #[prost(sfixed64, optional, tag = 6)]
    pub held_until: Option<i64>,
    #[prost(uint32, optional, tag = 7)]
    pub serving: Option<u32>,
    #[prost(bool, tag = 8)]
    pub is_outdated: bool,
    #[prost(message, optional, tag = 9)]
    pub plan: Option<Plan>,
    #[prost(enumeration = "HoldCause", tag = 10)]
    pub held_cause: i32,
}

impl Need {
    pub fn new(live: &rules::Need) -> Need {
        let need = Need {
            units: live.units,
            amount: live.amount,
            terms: stored_terms(&live.terms).collect(),
            capacity: live.capacity,
            held_units: live.held.map_or(0, |held| held.units),
            held_until: live.held.map(|held| held.until.micros()),
            held_cause: live.held.map_or(0, |held| HoldCause::number(held.cause)),
            ..Need::default()
        };
        match live.basis {
            Basis::Each => need,
            Basis::Average { serving } => Need { serving: Some(serving), ..need },
            Basis::Outdated => Need { is_outdated: true, ..need },
            Basis::Forecast { plan, learnt_for } => Need { plan: Some(Plan::new(plan, learnt_for)), ..need },
        }
    }

    pub fn into_live(self) -> Result<rules::Need, Error> {
        let basis = match (self.plan, self.serving) {
            (Some(plan), _) => plan.into_live(self.units)?,
            (None, Some(serving)) => Basis::Average { serving },
            (None, None) if self.is_outdated => Basis::Outdated,
            (None, None) => Basis::Each,
        };
        let cause = HoldCause::live(self.held_cause)?;
        Ok(rules::Need {
            units: self.units,
            basis,
            amount: self.amount,
            terms: live_terms(&self.terms),
            capacity: self.capacity,
            held: self.held_until.map(|until| HeldNeed {
                units: self.held_units,
                until: Time::from_micros(until),
                cause,
            }),
        })
    }
}

#[derive(Message)]
pub struct Plan {
    #[prost(double, tag = 1)]
    pub forecast: f64,
    #[prost(double, tag = 2)]
    pub headroom: f64,
    #[prost(enumeration = "Stage", tag = 3)]
    pub stage: i32,
    #[prost(double, optional, tag = 4)]
    pub served: Option<f64>,
    #[prost(int64, tag = 5)]
    pub learnt_for: i64,
}

impl Plan {
    fn new(live: forecast::Plan, learnt_for: Duration) -> Plan {
        let forecast::Plan { units: _, forecast, headroom, stage, served } = live;
        Plan { forecast, headroom, stage: Stage::number(stage), served, learnt_for: learnt_for.micros() }
    }

    fn into_live(self, units: u32) -> Result<Basis, Error> {
        let Plan { forecast, headroom, stage, served, learnt_for } = self;
        let plan = forecast::Plan { units, forecast, headroom, stage: Stage::live(stage)?, served };
        Ok(Basis::Forecast { plan, learnt_for: Duration::from_micros(learnt_for) })
    }
}
