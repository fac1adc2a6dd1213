//! Decides the capacity for `track: {each, serve}`: a forecast of demand `startup` ahead, plus the least headroom that
//! would have met the goal.
//!
//! The forecast is a [regression] on moving averages and on the pattern in last week's [history]. Each forecast is kept
//! [pending] until its time comes. Its error then teaches the regression, the choice of [headroom] and the [budget].
//! The [order] follows forecast and headroom up at once, and down with patience.
//!
//! The forecaster judges itself by its own orders and never sees the real capacity. So it learns from recorded demand
//! as it does from live demand, and a `max` or a pause does not wind it up.

pub(crate) mod budget;
pub(crate) mod headroom;
pub(crate) mod history;
pub(crate) mod order;
pub(crate) mod pending;
pub(crate) mod regression;
#[cfg(test)]
mod tests;

use crate::time::{Duration, Time};
use budget::Budget;
use headroom::Headroom;
use history::{Change, History, SLOT};
use order::{Order, Want};
use pending::{Entry, Pending};
use regression::{INPUTS, Regression};

const MINUTE: Duration = Duration::minutes(1);
const DAY: Duration = Duration::hours(24);

/// The time constants of the moving averages of demand.
const LEVEL: Duration = Duration::minutes(3);
const SLOW: Duration = Duration::minutes(25);
const MEAN: Duration = Duration::hours(48);
/// The time constants of the noise, and of the recent error.
const NOISE: Duration = Duration::hours(2);
const RECENT: Duration = Duration::minutes(40);
/// A rise of more than this many times the noise is a surge.
const SURGE: f64 = 3.0;
/// One short tick is believed if it is this many usual errors above the last minute, which noise hardly ever is.
const LEAP: f64 = 6.0;
/// The level strays by up to this many times the noise without any lasting change.
const STRAY: f64 = 5.0;
/// The weights of the usual and the recent error in the spread, where a surge counts in full.
const USUAL_PART: f64 = 0.5;
const RECENT_PART: f64 = 0.25;

/// The weights and the choice of headroom change slowly, and cost more than the rest of a tick.
const REFIT_EVERY: Duration = Duration::minutes(10);
const REGRESSION_MEMORY: Duration = Duration::hours(5 * 24);
/// Long, because rare surges decide the reserve.
const HEADROOM_MEMORY: Duration = Duration::hours(30 * 24);
/// After an edit of `startup` or `every`, the errors so far count as this much evidence, and so are soon outweighed.
const EVIDENCE_AFTER_EDIT: Duration = Duration::hours(6);

/// The least headroom at the first tick, as a part of the forecast. It falls to nothing over `CAUTIOUS_FOR`.
const CAUTION: f64 = 0.2;
const CAUTIOUS_FOR: Duration = Duration::hours(3);
/// With no demand for this long, plus twice the longest recent lull (of a day at most), nothing is kept in reserve.
const DORMANT_AFTER: Duration = Duration::hours(1);

/// Demand and `each` are kept within these, so that no sum overflows an `f32`.
const SMALLEST: f64 = 1e-18;
const LARGEST: f64 = 1e18;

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
    /// The mean absolute error of the forecast, over `MEAN` and over `RECENT`.
    pub(crate) usual_error: f64,
    pub(crate) recent_error: f64,
    /// For how long there has been no demand, and the fading maximum of earlier such lulls.
    pub(crate) lull: Duration,
    pub(crate) longest_lull: Duration,
    pub(crate) history: History,
    pub(crate) regression: Regression,
    pub(crate) headroom: Headroom,
    pub(crate) budget: Budget,
    pub(crate) pending: Pending,
    pub(crate) order: Order,
}

/// Moving averages of demand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Averages {
    /// The last tick, or about the last minute if ticks are shorter.
    pub(crate) latest: f64,
    pub(crate) level: f64,
    pub(crate) slow: f64,
    pub(crate) mean: f64,
    /// The mean distance of `latest` from `level`.
    pub(crate) noise: f64,
    /// How much further `latest` rose than the noise explains.
    pub(crate) surge: f64,
}

/// What is expected at one tick.
struct Outlook {
    inputs: [f64; INPUTS],
    forecast: f64,
    /// The size of error to expect.
    spread: f64,
    headroom: f64,
    want: Want,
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
        let previous = self.learnt_until().unwrap_or(now - goal.every);
        let tick = (now - previous).min(goal.every);
        self.learnt = self.learnt + tick;

        let edited = self.adopt(goal);
        self.budget.advance(previous, now, self.learnt);
        self.judge(now, demand, tick, goal);
        self.averages = self.averages_with(demand, now - previous, goal);
        self.history.record(previous, now, demand, goal.every);
        self.note_lull(demand, tick);
        if edited || now.floor(REFIT_EVERY) != previous.floor(REFIT_EVERY) {
            self.refit(goal);
        }
        self.place_order(now, demand, tick, goal);
        self.until = now;
    }

    /// The plan for a tick, after [`learn`](Forecaster::learn). Without that, `demand` is taken for a lower bound: it
    /// can raise the last order, but not lower it.
    pub fn plan(&self, now: Time, demand: f64, goal: &Goal) -> Plan {
        let (demand, goal) = (bounded(demand), &goal.bounded());
        if !self.is_sound() {
            return Forecaster::default().plan(now, demand, goal);
        }
        let is_learnt = self.learnt_until() == Some(now);
        let averages = if is_learnt {
            self.averages
        } else {
            self.averages_with(demand.max(self.averages.latest), goal.every, goal)
        };
        let served = self.budget.served();
        if self.is_dormant() && demand == 0.0 {
            return Plan { units: 0, forecast: 0.0, headroom: 0.0, stage: Stage::Dormant, served };
        }
        let outlook = self.outlook(now, &averages, goal);
        let units = if is_learnt { self.order.units(goal.each) } else { self.order.raised(&outlook.want, goal.each) };
        let stage = if averages.surge > self.headroom.usual().max(goal.each / 2.0) {
            Stage::Surge
        } else if self.learnt < CAUTIOUS_FOR {
            Stage::Cautious
        } else {
            Stage::Steady
        };
        let units = (units as u32).max(u32::from(demand > 0.0));
        Plan { units, forecast: outlook.forecast, headroom: outlook.headroom, stage, served }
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
    fn judge(&mut self, now: Time, demand: f64, tick: Duration, goal: &Goal) {
        let Some((entry, serving)) = self.pending.due(now, goal.startup, goal.every) else { return };
        let (inputs, spread) = (entry.inputs.map(f64::from), f64::from(entry.spread));
        self.regression.add(&inputs, demand - f64::from(entry.level), spread, minutes(tick));

        let whole_error = demand - f64::from(entry.forecast);
        let one_off = self.budget.one_off(whole_error, self.averages.mean, self.learnt);
        let error = whole_error - one_off;
        let evidence = MINUTE.times(self.headroom.minutes);
        smooth(&mut self.usual_error, error.abs(), tick, MEAN.min(evidence));
        smooth(&mut self.recent_error, error.abs(), tick, RECENT.min(evidence));
        self.headroom.add(demand, error, spread, minutes(tick), goal.each);
        self.budget.note_error(error, tick, goal.lead());
        self.budget.spend(demand, (demand - serving).max(0.0), one_off, tick);
    }

    /// The averages after one more tick, `elapsed` since the last.
    fn averages_with(&self, demand: f64, elapsed: Duration, goal: &Goal) -> Averages {
        let mut next = self.averages;
        let is_first = next.mean == 0.0 && self.learnt <= goal.every;
        if is_first {
            return Averages { latest: demand, level: demand, slow: demand, mean: demand, ..next };
        }
        // Short ticks are averaged over a minute, unless demand leaps.
        let leaps = demand - next.latest > LEAP * self.usual_error;
        smooth(&mut next.latest, demand, elapsed, if leaps { Duration::ZERO } else { MINUTE - goal.every });
        // After lost ticks, only this tick's share of the rise counts.
        let tick = elapsed.min(goal.every);
        let rise = (next.latest - next.level) * minutes(tick) / minutes(elapsed);
        next.surge = (rise - SURGE * next.noise).max(0.0);

        // A surge must not pass for noise, or it would hide its own later rise.
        let limit = (SURGE + 1.0) * next.noise + least_spread(next.level, goal);
        let distance = (next.latest - next.level).abs().min(limit);
        smooth(&mut next.noise, distance, tick, NOISE.min(self.learnt));
        smooth(&mut next.mean, demand, tick, MEAN.min(self.learnt));
        smooth(&mut next.level, demand, elapsed, LEVEL);
        smooth(&mut next.slow, demand, elapsed, SLOW);
        next
    }

    fn note_lull(&mut self, demand: f64, tick: Duration) {
        if demand > 0.0 {
            let faded = self.longest_lull.times(kept(tick, HEADROOM_MEMORY));
            self.longest_lull = faded.max(std::mem::take(&mut self.lull)).min(DAY);
        } else {
            self.lull = self.lull + tick;
        }
    }

    fn is_dormant(&self) -> bool {
        self.lull > DORMANT_AFTER + self.longest_lull.times(2.0)
    }

    fn refit(&mut self, goal: &Goal) {
        let elapsed = REFIT_EVERY.max(goal.every);
        self.regression.fade(kept(elapsed, REGRESSION_MEMORY));
        self.regression.fit();
        self.headroom.fade(kept(elapsed, HEADROOM_MEMORY));
        self.headroom.choose(goal.each, self.budget.aim(1.0 - goal.serve, self.averages.mean, goal.lead()));
    }

    fn place_order(&mut self, now: Time, demand: f64, tick: Duration, goal: &Goal) {
        let outlook = self.outlook(now, &self.averages, goal);
        self.order.follow(&outlook.want, self.headroom.usual(), tick, goal.each);
        if self.is_dormant() {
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

    fn outlook(&self, now: Time, averages: &Averages, goal: &Goal) -> Outlook {
        let inputs_at = |later| inputs(averages, self.history.change(now, later, averages.noise));
        let due = now + goal.lead();
        let inputs = inputs_at(due);

        // What is ordered now must also last until then, so a peak of the pattern on the way counts too.
        let (first, last) = ((now + goal.every.min(MINUTE)).floor(SLOT), now + (goal.startup + goal.every).min(DAY));
        let rise = (0..=(last - first).count(SLOT))
            .map(|slots| first + SLOT.times(slots as f64))
            .filter(|&later| later != due.floor(SLOT))
            .map(|later| self.regression.predict(&inputs_at(later)))
            .fold(self.regression.predict(&inputs), f64::max);
        let forecast = bounded(averages.level + rise);

        // Noise grows with the root of demand, as counts do. Rough hours and surges widen the spread further.
        let busyness = (forecast / averages.mean.max(SMALLEST)).sqrt();
        let spread = USUAL_PART * self.usual_error * busyness + RECENT_PART * self.recent_error + averages.surge;
        let spread = bounded(spread) + least_spread(forecast, goal);

        let caution = CAUTION * (1.0 - minutes(self.learnt) / minutes(CAUTIOUS_FOR));
        let mut headroom = self.headroom.at(spread).max(caution * forecast);
        if averages.surge > 0.0 || averages.latest - averages.slow > STRAY * averages.noise {
            // Whatever past surges have taught, this one may last, so demand that is already here is covered.
            headroom = headroom.max(averages.latest - forecast);
        }
        let headroom = bounded(headroom);
        let want = if self.budget.is_nearly_spent(1.0 - goal.serve) {
            Want::strict(forecast + headroom)
        } else {
            // A surge widens the spread, but must not widen the deadband.
            let calm_spread = spread.min(2.0 * self.usual_error);
            Want::lenient(forecast, headroom, calm_spread, self.order.step(goal.each) * goal.each)
        };
        Outlook { inputs, forecast, spread, headroom, want }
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
}

/// What the regression explains the change from the level by.
fn inputs(averages: &Averages, change: Change) -> [f64; INPUTS] {
    let Averages { latest, level, slow, noise, surge, .. } = *averages;
    // Demand that strays within its noise tends to come back. What it moves beyond that is taken for a new level.
    let stray = (level - slow).min(STRAY * noise).max(-STRAY * noise);
    [latest - level, surge, stray, change.daily, change.weekly]
}

/// Errors below this are of no consequence, and must not make a later error look infinitely large.
fn least_spread(demand: f64, goal: &Goal) -> f64 {
    0.02 * goal.each + 0.001 * demand
}

/// Moves an exponential moving average with this time constant.
fn smooth(average: &mut f64, value: f64, elapsed: Duration, memory: Duration) {
    let next = value + (*average - value) * kept(elapsed, memory);
    // Arithmetic on subnormal numbers is slow.
    *average = if next.abs() < SMALLEST * SMALLEST { 0.0 } else { next };
}

/// The part of a fading sum that is left after `elapsed`.
fn kept(elapsed: Duration, memory: Duration) -> f64 {
    memory.micros() as f64 / (memory + elapsed).micros().max(1) as f64
}

fn minutes(duration: Duration) -> f64 {
    duration.as_seconds() / 60.0
}

/// What is negative or not a number counts as 0.
fn bounded(number: f64) -> f64 {
    if number > 0.0 { number.min(LARGEST) } else { 0.0 }
}
