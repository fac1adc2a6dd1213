//! One capacity as its model sees it: which units serve, what waits, and what its metrics therefore say.

use super::demand::{Demand, Inflow};
use super::series::Sender;
use super::{Load, ModelBinding};
use crate::metrics::{Labels, Sample};
use crate::policy::Model;
use crate::rules::{Capacity, RecentChange, RecentChanges};
use crate::time::{Duration, Time};

pub struct ModelledCapacity {
    demand: Demand,
    each: Option<f64>,
    /// Whether the demand has a series or a default for it now, and whether it ever had a series.
    pub has_series: bool,
    had_series: bool,
    /// Whether its time counts. Until then, it stands where it will start, if that is known.
    pub has_started: bool,
    pub ordered: Option<u32>,
    recent: RecentChanges,
    waiting: f64,
    /// These two are of the last interval.
    pub serving: Option<u32>,
    pub load: Option<Load>,
    utilization: Option<Sender>,
    backlog: Option<Sender>,
}

impl ModelledCapacity {
    pub fn new(binding: &ModelBinding, labels: &Labels, first_size: Option<u32>) -> ModelledCapacity {
        let ModelBinding { utilization, backlog, .. } = binding;
        ModelledCapacity {
            demand: Demand::Unknown,
            each: None,
            has_series: false,
            had_series: false,
            has_started: false,
            ordered: first_size,
            recent: RecentChanges::default(),
            waiting: 0.0,
            serving: None,
            load: None,
            utilization: utilization.as_ref().and_then(|series| Sender::new(series, labels, series.is_added_up)),
            backlog: backlog.as_ref().and_then(|series| Sender::new(series, labels, false)),
        }
    }

    pub fn take(&mut self, inflow: &Inflow) {
        self.demand = inflow.demand;
        self.each = inflow.each;
        self.has_series = true;
        self.had_series = true;
        if !self.has_started {
            self.waiting = inflow.recorded_backlog;
        }
    }

    /// Once its series have ended no more work comes, and the units do what waits as fast as they last did.
    pub fn take_no_series(&mut self, default: Option<&Inflow>) {
        self.has_series = default.is_some();
        self.demand = match default {
            Some(default) => default.demand,
            None if self.had_series => Demand::Whole(0.0),
            None => Demand::Unknown,
        };
        self.each = default.and_then(|default| default.each).or(self.each);
    }

    /// The first moment after this one at which some of its units may begin to serve.
    pub fn next_start(&self, after: Time, startup: Duration) -> Option<Time> {
        self.recent.0.iter().map(|change| change.time + startup).find(|&start| start > after)
    }

    /// For an interval that ends at `time`, and in which no unit starts.
    pub fn serve(&mut self, time: Time, length: Duration, startup: Duration, model: &Model) {
        self.serving = self.ordered.map(|ordered| self.recent.serving(time, startup, ordered));
        self.load = self.load_of(length, model);
        if let Some(backlog) = self.load.and_then(|load| load.backlog) {
            self.waiting = backlog;
        }
    }

    fn load_of(&self, length: Duration, model: &Model) -> Option<Load> {
        let periods = length.as_seconds() / model.per.as_seconds();
        let load = Load::new(self.demand, self.each?, self.serving?, periods, model.backlog.map(|_| self.waiting))?;
        // A part of the demand that was easily served says nothing of the rest.
        (!load.is_partial || load.is_short || self.waiting > 0.0).then_some(load)
    }

    /// Takes what the target's tick has made of it.
    pub fn follow(&mut self, now: Time, startup: Duration, capacity: &Capacity) {
        let Some(present) = capacity.acting() else { return };
        let before = if self.has_started { self.ordered } else { capacity.verdict.event().map(|(_, from, _)| from) };
        if let Some(from) = before.filter(|&from| from != present) {
            self.recent.note(RecentChange { time: now, from, is_proposal: false }, startup);
        }
        self.has_started = true;
        self.ordered = Some(present);
    }

    /// For one that the target does not have. With no units it may have no series for the target to find it by, and
    /// yet its demand goes unserved.
    pub fn stand_at_start(&mut self, first_size: Option<u32>) {
        self.has_started = first_size == Some(0) && self.has_series;
        self.ordered = first_size;
    }

    /// `full` is the scale of its utilization.
    pub fn send(&mut self, now: Time, full: f64, samples: &mut Vec<Sample>) {
        let has_ended = !self.has_series && self.waiting == 0.0;
        let load = self.load.filter(|load| !load.is_partial || load.is_short);
        if let Some(sender) = &mut self.utilization {
            // Where no unit runs, none reports.
            let units = if has_ended { 0 } else { self.serving.unwrap_or(1) };
            sender.send(now, load.and_then(|load| load.utilization).map(|part| part * full), units, samples);
        }
        if let Some(sender) = &mut self.backlog {
            let queues = if has_ended { 0 } else { 1 };
            sender.send(now, load.and_then(|load| load.backlog), queues, samples);
        }
    }
}
