//! Forecasts demand, and learns how much headroom a service goal takes.

use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Goal {
    pub each: f64,
    pub serve: f64,
    pub startup: Duration,
    pub every: Duration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecaster {
    pub(crate) until: Option<Time>,
    pub(crate) learnt: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Cautious,
    Steady,
    Surge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub units: u32,
    pub forecast: f64,
    pub headroom: f64,
    pub stage: Stage,
    pub served: Option<f64>,
}

impl Forecaster {
    pub fn learn(&mut self, now: Time, _: f64, goal: &Goal) {
        self.until = Some(now);
        self.learnt = self.learnt + goal.every;
    }
    pub fn plan(&self, _: Time, demand: f64, goal: &Goal) -> Plan {
        Plan {
            units: (demand * 1.5 / goal.each).ceil() as u32,
            forecast: demand,
            headroom: demand / 2.0,
            stage: Stage::Cautious,
            served: None,
        }
    }
    pub fn learnt_until(&self) -> Option<Time> {
        self.until
    }
    pub fn learnt_for(&self) -> Duration {
        self.learnt
    }
}
