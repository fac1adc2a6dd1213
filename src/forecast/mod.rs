//! Decides the capacity for `track: {each, serve}`: a forecast of demand `startup` ahead, plus the least headroom that
//! would have met the goal.
//!
//! The [outlook] is a [regression] on moving [averages] and on the pattern in last week's [history]. Each forecast is
//! kept [pending] until its time comes. Its error then teaches the regression, the choice of [headroom] and the
//! [budget]. The [order] follows forecast and headroom up at once, and down with patience. A [lull] in demand is first
//! waited out as an outage, and in the end believed. Demand far beyond all that has been seen is ordered for at once,
//! but earns [belief] only as it lasts.
//!
//! The forecaster judges itself by its own orders and never sees the real capacity. So it learns from recorded demand
//! as it does from live demand, and a `max` or a pause does not wind it up.

mod averages;
mod belief;
pub(crate) mod budget;
pub(crate) mod headroom;
pub(crate) mod history;
mod lull;
mod numbers;
pub(crate) mod order;
mod outlook;
pub(crate) mod pending;
pub(crate) mod regression;
#[cfg(test)]
mod tests;

use crate::time::{Duration, Time};
pub(crate) use averages::Averages;
use belief::Sample;
use budget::Budget;
use headroom::Headroom;
use history::History;
use numbers::{LARGEST, MINUTE, SMALLEST, bounded, kept, minutes, smooth};
use order::Order;
use pending::{Entry, Pending};
use regression::Regression;

/// The time constants of the usual and of the recent error.
const USUAL: Duration = Duration::hours(48);
const RECENT: Duration = Duration::minutes(40);

/// The weights and the choice of headroom change slowly, and cost more than the rest of a tick.
const REFIT_EVERY: Duration = Duration::minutes(10);
const REGRESSION_MEMORY: Duration = Duration::hours(5 * 24);
/// Long, because rare surges decide the reserve.
const HEADROOM_MEMORY: Duration = Duration::hours(30 * 24);
/// After an edit of `startup` or `every`, the errors so far count as this much evidence, and so are soon outweighed.
const EVIDENCE_AFTER_EDIT: Duration = Duration::hours(6);

/// After this many leads without a tick, the last order and the last demand say nothing of the present.
const STALE_AFTER_LEADS: f64 = 3.0;
/// But a restart is no such gap, though a crash loses the last ten minutes.
const SHORTEST_GAP: Duration = Duration::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Goal {
    /// The demand that one unit can serve.
    pub each: f64,
    /// The part of demand to serve, such as 0.995.
    pub serve: f64,
    pub startup: Duration,
    /// The time between ticks.
    pub every: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    /// The capacity to order now.
    pub units: u32,
    /// The demand expected `startup` ahead, or sooner if the pattern is higher then.
    pub forecast: f64,
    /// In the metric's units, before rounding.
    pub headroom: f64,
    pub stage: Stage,
    /// The part of demand that its own orders would have served, today (in UTC) and on the six days before.
    pub served: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has learnt for less than three hours, and adds headroom for that.
    Cautious,
    Steady,
    /// Demand has just risen by more than its noise and the usual headroom together.
    Surge,
    /// There has been no demand for unusually long, so it orders nothing.
    Dormant,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecaster {
    /// The last tick, and the time that all ticks cover. Nothing has been learnt while that is zero.
    pub(crate) until: Time,
    pub(crate) learnt: Duration,
    /// The `each` and `serve` of the last tick, and how far ahead it looked, to notice edits.
    pub(crate) each: f64,
    pub(crate) serve: f64,
    pub(crate) lead: Duration,
    pub(crate) averages: Averages,
    /// The mean absolute error of the forecast, over `USUAL` and over `RECENT`.
    pub(crate) usual_error: f64,
    pub(crate) recent_error: f64,
    /// For how long there has been next to no demand, and the fading maximum of earlier such lulls.
    pub(crate) lull: Duration,
    pub(crate) longest_lull: Duration,
    pub(crate) history: History,
    pub(crate) regression: Regression,
    pub(crate) headroom: Headroom,
    pub(crate) budget: Budget,
    pub(crate) pending: Pending,
    pub(crate) order: Order,
}

impl Forecaster {
    /// Learns from whole data. Ticks may be missing, and a time that is not after the last is ignored.
    pub fn learn(&mut self, now: Time, demand: f64, goal: &Goal) {
        if self.learnt_until().is_some_and(|until| now <= until) {
            return;
        }
        let (demand, goal) = (bounded(demand), &goal.bounded());
        if !self.is_sound() {
            // Only a damaged record comes here. Any slots can be read, so the pattern is kept.
            let history = History { slots: self.history.slots, ..History::default() };
            *self = Forecaster { history, ..Forecaster::default() };
        }
        self.refute_start(demand, goal);
        let sample = self.weigh(now, demand, goal);
        let previous = self.learnt_until().unwrap_or(now - goal.every);
        let tick = (now - previous).min(goal.every);
        self.learnt = self.learnt + tick;

        let edited = self.adopt(goal);
        self.budget.advance(previous, now, self.learnt);
        if self.is_stale(now, goal) {
            self.resume(sample.believed);
        }
        if sample.is_absurd {
            self.widen_belief(now, tick, goal);
        } else {
            self.narrow_belief(sample, goal);
            let awaited = self.note_lull(now, sample.believed, tick, goal);
            self.judge(now, sample, awaited.is_some(), tick, goal);
            self.averages = self.averages_with(awaited.unwrap_or(sample.believed), now - previous, goal);
        }
        self.history.record(previous, now, sample.believed, goal.every);
        if edited || now.floor(REFIT_EVERY) != previous.floor(REFIT_EVERY) {
            self.refit(goal);
        }
        self.place_order(now, sample, tick, goal);
        self.until = now;
    }

    /// The plan for a tick, after [`learn`](Forecaster::learn). Without that, `demand` is taken for a lower bound: it
    /// can raise the last order, but not lower it. After a long gap, there is no last order.
    pub fn plan(&self, now: Time, demand: f64, goal: &Goal) -> Plan {
        let (demand, goal) = (bounded(demand), &goal.bounded());
        if !self.is_sound() {
            return Forecaster::default().plan(now, demand, goal);
        }
        let sample = self.weigh(now, demand, goal);
        if self.is_stale(now, goal) {
            let mut resumed = self.clone();
            resumed.resume(sample.believed);
            return resumed.plan_from_last_tick(now, sample, goal);
        }
        self.plan_from_last_tick(now, sample, goal)
    }

    /// Lets it learn again at once after the clock has been set back to `now`.
    pub fn rewind(&mut self, now: Time) {
        if now < self.until {
            self.until = now;
            self.budget.period_ends = now;
            self.pending = Pending::default();
        }
    }

    pub fn learnt_until(&self) -> Option<Time> {
        (self.learnt > Duration::ZERO).then_some(self.until)
    }

    /// The time that its ticks cover, without the gaps.
    pub fn learnt_for(&self) -> Duration {
        self.learnt
    }

    fn plan_from_last_tick(&self, now: Time, sample: Sample, goal: &Goal) -> Plan {
        let demand = sample.demand;
        let is_learnt = self.learnt_until() == Some(now);
        let averages = if is_learnt {
            self.averages
        } else {
            self.averages_with(sample.believed.max(self.averages.latest), goal.every, goal)
        };
        let served = self.budget.served();
        if self.is_dormant(goal) && demand == 0.0 {
            return Plan { units: 0, forecast: 0.0, headroom: 0.0, stage: Stage::Dormant, served };
        }
        let outlook = self.outlook(now, &averages, sample, goal);
        let units = if is_learnt { self.order.units(goal.each) } else { self.order.raised(&outlook.want, goal.each) };
        let stage = if sample.is_doubted() || averages.surge > self.headroom.usual().max(goal.each / 2.0) {
            Stage::Surge
        } else if self.caution() > 0.0 {
            Stage::Cautious
        } else {
            Stage::Steady
        };
        let units = (units as u32).max(u32::from(demand > 0.0));
        Plan { units, forecast: outlook.forecast, headroom: outlook.headroom, stage, served }
    }

    fn is_stale(&self, now: Time, goal: &Goal) -> bool {
        self.learnt_until().is_some_and(|until| now - until > goal.lead().times(STALE_AFTER_LEADS).max(SHORTEST_GAP))
    }

    /// Forgets how things stood before a gap, and keeps what was learnt.
    fn resume(&mut self, demand: f64) {
        self.averages = self.averages.restarted(demand);
        self.recent_error = self.recent_error.min(self.usual_error);
        self.order = Order::default();
    }

    /// Keeps what an edit of the goal leaves valid, and says whether there was one.
    fn adopt(&mut self, goal: &Goal) -> bool {
        let edited = (self.each, self.serve, self.lead) != (goal.each, goal.serve, goal.lead());
        if self.each != goal.each && self.each > 0.0 {
            self.headroom.resize_units(goal.each / self.each);
        }
        if self.lead != goal.lead() {
            // A small edit leaves the errors much as they were: 10% keeps two thirds of their weight.
            let (old, new) = (minutes(self.lead), minutes(goal.lead()));
            let kept = (old.min(new) / old.max(new)).powi(4).max(minutes(EVIDENCE_AFTER_EDIT) / self.headroom.minutes);
            self.headroom.fade(kept.min(1.0));
            self.regression.fade(kept.min(1.0));
        }
        (self.each, self.serve, self.lead) = (goal.each, goal.serve, goal.lead());
        edited
    }

    /// Learns from the forecast and the order that were made for this tick.
    fn judge(&mut self, now: Time, sample: Sample, is_outage: bool, tick: Duration, goal: &Goal) {
        let Some((entry, serving)) = self.pending.due(now, goal.startup, goal.every) else { return };
        let Sample { demand, believed, .. } = sample;
        let unserved = (demand - serving).max(0.0);
        if is_outage {
            // It says nothing of how well demand can be forecast.
            return self.budget.spend(demand, unserved, 0.0, tick);
        }
        let (inputs, spread) = (entry.inputs.map(f64::from), f64::from(entry.spread));
        self.regression.add(&inputs, believed - f64::from(entry.level), spread, minutes(tick));

        let whole_error = believed - f64::from(entry.forecast);
        let one_off = self.budget.one_off(whole_error, self.averages.mean, self.learnt);
        let error = whole_error - one_off;
        let evidence = MINUTE.times(self.headroom.minutes);
        smooth(&mut self.usual_error, error.abs(), tick, USUAL.min(evidence));
        smooth(&mut self.recent_error, error.abs(), tick, RECENT.min(evidence));
        self.headroom.add(believed, error, spread, minutes(tick), goal.each);
        self.budget.note_error(error, tick, goal.lead());
        self.budget.spend(demand, unserved, one_off.max(0.0) + (demand - believed), tick);
    }

    fn refit(&mut self, goal: &Goal) {
        let elapsed = REFIT_EVERY.max(goal.every);
        self.regression.fade(kept(elapsed, REGRESSION_MEMORY));
        self.regression.fit();
        self.headroom.fade(kept(elapsed, HEADROOM_MEMORY));
        self.headroom.choose(goal.each, self.budget.aim(goal.allowed(), self.averages.mean, goal.lead()));
    }

    fn place_order(&mut self, now: Time, sample: Sample, tick: Duration, goal: &Goal) {
        let demand = sample.demand;
        let outlook = self.outlook(now, &self.averages, sample, goal);
        self.order.follow(&outlook.want, self.headroom.usual(), tick, goal.each);
        if self.is_dormant(goal) && demand == 0.0 {
            self.order.set(0.0);
        } else if demand > 0.0 && self.order.capacity == 0.0 {
            self.order.set(goal.each);
        }
        let entry = Entry {
            made: now,
            level: self.averages.level as f32,
            inputs: outlook.inputs.map(|input| input as f32),
            forecast: outlook.forecast as f32,
            spread: outlook.spread as f32,
            capacity: self.order.capacity as f32,
        };
        self.pending.push(entry, goal.startup);
    }

    /// Whether the state is fit to use. Damage to any other number either spreads to these or does no lasting harm.
    fn is_sound(&self) -> bool {
        let Averages { latest, level, slow, mean, noise, surge } = self.averages;
        let Headroom { demand, spread, minutes, multiple, reserve, .. } = self.headroom;
        let unserved = self.headroom.unserved[0][0].into();
        let others =
            [self.usual_error, self.recent_error, self.order.capacity, self.history.mean, self.history.ticks, unserved];
        [latest, level, slow, mean, noise, surge, demand, spread, minutes, multiple, reserve]
            .iter()
            .chain(&others)
            .all(|number| (0.0..LARGEST * LARGEST).contains(number))
    }
}

impl Goal {
    fn bounded(&self) -> Goal {
        Goal { each: bounded(self.each).max(SMALLEST), every: self.every.max(Duration::millis(1)), ..*self }
    }

    /// The time from an order to the first tick at which it serves.
    fn lead(&self) -> Duration {
        self.every.times(self.startup.count(self.every) as f64 + 1.0)
    }

    /// The part of demand that may go unserved.
    fn allowed(&self) -> f64 {
        1.0 - self.serve
    }

    /// Errors below this are of no consequence, and must not make a later error look infinitely large.
    fn least_spread(&self, demand: f64) -> f64 {
        0.02 * self.each + 0.001 * demand
    }
}
