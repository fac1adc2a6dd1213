//! What one series comes to under a reading: its value, or why it has none.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::health::Health;
use super::slot::Slot;
use super::{Bindings, Series, TickView};
use crate::evidence::{Absence, Cadence, Lack, Leeway, Partial, Presence, Provenance, Unknown, Value, Window};
use crate::metrics::{Aggregation, Counter, Labels, Marker, Name, Point, Sampling, Synthesis};
use crate::policy::{Function, Metric, MetricKind, Query, Reading};
use crate::time::{Duration, Time};

/// Holds what the series of one reading have in common at a tick.
pub(super) struct Inspector<'a> {
    pub view: &'a TickView<'a>,
    pub reading: &'a Reading,
    pub metric: &'a Metric,
    function: Option<Synthesis>,
    start: Time,
    /// None for `last`, which needs no more than one sample.
    window: Option<Window>,
    /// Where the metric may be asked for more often, for the sake of others: how often this reader would have asked.
    own_interval: Option<Duration>,
    health: Option<Rc<Health>>,
    /// Its function and its `max_age`, if there is no more to its values than these.
    plainly: Option<(Synthesis, Duration)>,
    /// A series that has been silent since this time, or longer, is forgotten.
    pub forgotten_until: Time,
    /// Whether a series that is overdue counts as silent even while its value is whole, so that it can be replaced.
    minds_overdue: bool,
}

impl<'a> Inspector<'a> {
    pub fn new(view: &'a TickView<'a>, reading: &'a Reading, slot: &Slot, minds_overdue: bool) -> Inspector<'a> {
        let (now, metric, function) = (view.now, &view.policies[reading.metric], reading.function.builtin());
        let (start, health) = (now - reading.window, view.health(reading));
        let has_window = !reading.function.is_last() && !matches!(metric.kind, MetricKind::Builtin(_));
        let window = has_window.then(|| {
            let is_sampled_by_us = metric.is_computed() || metric.polled_every.is_some();
            let our_interval = if is_sampled_by_us { view.reader.of(metric).every } else { Duration::ZERO };
            let cadence = Cadence {
                max_age: reading.max_age.map(|max_age| max_age.max(our_interval)),
                are_events: metric.is_events(),
                delay: slot.lateness.expected(now, reading.window),
                function,
            };
            let since = slot.history.kept_since().max(health.as_ref().map_or(Time::MIN, |health| health.kept_since));
            Window::new(&metric.name, (start, now), since, cadence, view.gaps_of_collection(slot, start))
        });
        let silence = reading.silence(view.reader);
        let forgotten_until = slot.history.rounds().forgetting_clock(now, silence) - silence;
        let shares_its_runs = matches!(metric.query(), Some(Query::Printed(_)));
        let is_shared = metric.polled_every.is_some() && (metric.every.is_none() || shares_its_runs);
        let own_interval = (is_shared && has_window).then(|| view.reader.of(metric).every);
        let counts_its_own = metric.is_computed() && function.is_some_and(Synthesis::reads_a_counter);
        let is_builtin = matches!(metric.kind, MetricKind::Builtin(_));
        let is_plain = health.is_none() && !(minds_overdue || counts_its_own || is_builtin);
        let plainly = function.zip(reading.max_age).filter(|_| is_plain);
        Inspector {
            view,
            reading,
            metric,
            function,
            start,
            window,
            own_interval,
            health,
            forgotten_until,
            minds_overdue,
            plainly,
        }
    }

    pub fn health(&self) -> Option<&Health> {
        self.health.as_deref()
    }

    pub fn name(&self) -> Name {
        self.metric.name.clone()
    }

    fn reads_a_counter(&self) -> bool {
        self.function.is_some_and(Synthesis::reads_a_counter)
    }

    /// The value of a series that reports evenly and on time, and of which nothing else is known. Most are such, and
    /// this is a shortcut to their [presence](Inspector::presence).
    #[inline(always)]
    pub fn plain_value(&self, series: &Series) -> Option<Value> {
        let (function, max_age) = self.plainly.filter(|_| series.is_plain(self.start))?;
        let (now, points) = (self.view.now, series.points());
        let Range { start, end } = series.range(self.start, now, 0);
        let newest = points.get(start..end)?.last()?;
        let is_heard = now - newest.time < max_age && newest.time > self.forgotten_until;
        if !(is_heard && newest.value >= 0.0 && newest.value.is_finite()) {
            return None;
        }
        let number = match &self.window {
            Some(window)
                if window.is_whole(&points[start.saturating_sub(self.entries_before())..end], self.own_interval) =>
            {
                function.apply(points[start..end].iter().copied(), self.reading.window).filter(|own| own.is_finite())?
            }
            Some(_) => return None,
            None => newest.value,
        };
        Some(Value::new_at(self.time_of_value(series, newest.time), number))
    }

    /// None for a series that has nothing to show at this tick yet.
    pub fn presence(&self, labels: &Labels, series: &Series) -> Option<Presence> {
        if let MetricKind::Builtin(builtin) = self.metric.kind {
            return Some(self.presence_of_provider(builtin, labels, series));
        }
        let newest = self.newest(series)?;
        let (now, since) = (self.view.now, newest.time);
        Some(match (newest.marker(), series.fault(now)) {
            (Some(Marker::Ended), _) => Presence::Ended { since, remains: self.remains(labels, series, since) },
            (Some(Marker::Idle), Some(idle)) if self.window.is_none() || self.is_empty(series) => {
                Presence::Heard(self.idle(labels, series, idle.clone()))
            }
            (Some(Marker::Idle), _) => Presence::Heard(self.value(labels, series, since, now)),
            // Whatever a defined metric is computed from does its own forgetting.
            (Some(Marker::Failed), Some(why)) => match why.silent_since() {
                Some(since) => Presence::Silent { since, result: Err(why.clone()), remains: None },
                None => Presence::Heard(Err(why.clone())),
            },
            (None | Some(Marker::Awaited | Marker::Failed), _) => match self.reading.max_age {
                Some(_) => self.presence_of_samples(labels, series, newest),
                None => self.presence_of_events(labels, series, newest),
            },
        })
    }

    fn newest(&self, series: &Series) -> Option<Point> {
        let newest = series.newest(self.view.now)?;
        if !self.reads_a_counter() || newest.value.is_nan() || Counter::takes(newest.value) {
            return Some(newest);
        }
        let mut entries = series.entries(self.start, self.view.now, 1);
        entries.rfind(|entry| entry.value.is_nan() || Counter::takes(entry.value)).or(Some(newest))
    }

    /// Silence is no fault here.
    fn presence_of_events(&self, labels: &Labels, series: &Series, newest: Point) -> Presence {
        let since = newest.time;
        if since > self.forgotten_until {
            // The last event of before a restart may not have been the last that was sent.
            if self.window.is_none() && newest.marker() == Some(Marker::Awaited) {
                return Presence::Heard(self.idle(labels, series, Unknown::Idle(self.name(), since)));
            }
            return Presence::Heard(self.latest_value(labels, series, newest));
        }
        let absence = match self.idle(labels, series, Unknown::Idle(self.name(), since)) {
            Err(why) if !why.is_idle() => Absence::Silent(why),
            Ok(_) | Err(_) => Absence::Idle(Unknown::Idle(self.name(), since)),
        };
        Presence::Forgotten { since, absence }
    }

    fn presence_of_samples(&self, labels: &Labels, series: &Series, newest: Point) -> Presence {
        let (now, since) = (self.view.now, newest.time);
        let is_stale = newest.marker().is_some() || self.reading.max_age.is_some_and(|max_age| now - since >= max_age);
        let is_forgotten = since <= self.forgotten_until;
        let result = if is_stale || is_forgotten {
            Err(Unknown::Stale(self.name(), since))
        } else {
            self.latest_value(labels, series, newest)
        };
        let is_silent = match &result {
            Ok(value) if value.from.partial.is_none() && !self.minds_overdue => return Presence::Heard(result),
            Err(why) if why.silent_since().is_some() => true,
            Ok(_) | Err(_) => !self.metric.is_events() && Cadence::is_overdue(self.entries(series, now), now),
        };
        if !is_silent {
            return match result {
                Err(why @ Unknown::OneSample(_)) if self.has_just_begun(labels, series) => {
                    if self.function == Some(Synthesis::Increase) {
                        Presence::New(why)
                    } else {
                        Presence::Unmeasured(why)
                    }
                }
                result => Presence::Heard(result),
            };
        }
        if series.removed_by().iter().any(|target| self.reading.targets.contains(target)) {
            Presence::Ended { since, remains: self.remains(labels, series, since) }
        } else if is_forgotten {
            Presence::Forgotten { since, absence: Absence::Silent(Unknown::Stale(self.name(), since)) }
        } else {
            Presence::Silent { since, result, remains: self.remains(labels, series, since) }
        }
    }

    /// Whether its one sample is its first.
    fn has_just_begun(&self, labels: &Labels, series: &Series) -> bool {
        let samples = self.entries(series, self.view.now).filter(|entry| entry.marker() != Some(Marker::Ended));
        samples.count() == 1 && self.lack(labels, series, self.view.now).is_none()
    }

    /// Of a row that was added up from the readings of a sum's counters.
    pub fn presence_of_sum(&self, labels: &Labels, result: Result<Value, Unknown>) -> Presence {
        let lack = self.unhealthy(labels).or_else(|| {
            let gaps = self.health()?.gaps(labels);
            self.window.as_ref()?.judge(labels, &[], self.view.now, gaps, |_| None)
        });
        Presence::Heard(result.map(|value| value.lacking(lack.as_ref())))
    }

    /// What an ended series counted within the window, where that is a part of the aggregate.
    fn remains(&self, labels: &Labels, series: &Series, end: Time) -> Option<Value> {
        let counts = match (self.function?, self.reading.aggregate.as_ref()?.aggregation) {
            (Synthesis::Max, Aggregation::Max) | (Synthesis::Min, Aggregation::Min) => true,
            (function, aggregation) => function.accumulates() && aggregation != Aggregation::Count,
        };
        if !counts || self.is_empty(series) {
            return None;
        }
        self.value(labels, series, series.heard(end).unwrap_or(end), end).ok()
    }

    fn latest_value(&self, labels: &Labels, series: &Series, newest: Point) -> Result<Value, Unknown> {
        let is_bad = !newest.value.is_finite() && newest.marker().is_none();
        if is_bad && (newest.time > self.start || !self.metric.is_events()) {
            return Err(Unknown::NotFinite(self.name(), newest.time));
        } else if (self.reads_a_counter() || self.reading.is_never_negative) && newest.value < 0.0 {
            return Err(Unknown::Negative(self.name(), newest.time));
        }
        self.value(labels, series, newest.time, self.view.now)
    }

    /// The function over the window, for a series that was last `heard` then and should have reported until `end`.
    fn value(&self, labels: &Labels, series: &Series, heard: Time, end: Time) -> Result<Value, Unknown> {
        let now = self.view.now;
        let newest_input = series.computed().filter(|_| self.metric.is_computed()).and_then(|own| own.newest_input);
        // A defined metric repeats its value between inputs, which is no sign that a counter stands still.
        let until = newest_input.filter(|_| self.reads_a_counter()).map_or(now, |(_, renewed)| renewed);
        let mut value = match self.over_window(labels, series, until)? {
            Some(value) => value,
            None if !self.metric.is_events() => return Err(Unknown::EmptyWindow(self.name(), heard)),
            None if matches!(self.function, Some(Synthesis::Count | Synthesis::Sum)) => Value::new_at(now, 0.0),
            None => return self.idle(labels, series, Unknown::Idle(self.name(), heard)),
        };
        value.from.newest = self.time_of_value(series, heard);
        value.from.lack(self.lack(labels, series, end).as_ref());
        let used_after = if self.window.is_some() { self.start } else { heard - Duration::MICROSECOND };
        for partial in series.partials_after(used_after) {
            value.from.lack(Some(&partial.with_leeway(partial.leeway.through(self.function))));
        }
        Ok(value)
    }

    /// When the value of a series that was last `heard` then has last been new.
    #[inline]
    fn time_of_value(&self, series: &Series, heard: Time) -> Time {
        let now = self.view.now;
        match self.metric.kind {
            MetricKind::Events => now,
            MetricKind::Query { .. } => self.metric.every.map_or(now, |every| now.floor(every)),
            MetricKind::Samples | MetricKind::Builtin(_) => heard,
            MetricKind::Reading(_) | MetricKind::Expression(_) | MetricKind::Health(_) | MetricKind::Archive(_) => {
                series.computed().and_then(|computed| computed.newest_input).map_or(heard, |(newest, _)| newest)
            }
        }
    }

    /// The function over the samples of the window up to a time. None if there are none.
    fn over_window(&self, labels: &Labels, series: &Series, until: Time) -> Result<Option<Value>, Unknown> {
        let range = series.range(self.start, until, 0);
        let sampling = Sampling { reads_a_counter: self.reads_a_counter(), every: self.own_interval };
        let slid = |function| series.slid_result((self.reading.window, function, sampling), range.clone());
        if let Some(number) = self.function.and_then(slid) {
            return self.finite(number);
        }
        match self.own_interval {
            Some(_) => self.synthesize(labels, series.samples(range, Sampling { reads_a_counter: false, ..sampling })),
            None => self.synthesize(labels, series.points()[range].iter().copied().filter(|own| own.value.is_finite())),
        }
    }

    fn finite(&self, number: f64) -> Result<Option<Value>, Unknown> {
        if number.is_finite() {
            Ok(Some(Value { number, from: Provenance::NONE }))
        } else {
            Err(Unknown::NotFinite(self.name(), self.view.now))
        }
    }

    /// An empty window is idle only if nothing can be missing from it.
    fn idle(&self, labels: &Labels, series: &Series, idle: Unknown) -> Result<Value, Unknown> {
        Err(self.lack(labels, series, self.view.now).map_or(idle, Unknown::Partial))
    }

    fn is_empty(&self, series: &Series) -> bool {
        series.window(self.start, self.view.now).next().is_none()
    }

    fn entries(&self, series: &Series, end: Time) -> impl DoubleEndedIterator<Item = Point> + Clone {
        series.points()[self.range(series, end)].iter().copied()
    }

    /// The positions of the entries that show how a series has reported.
    fn range(&self, series: &Series, end: Time) -> Range<usize> {
        let start = if self.window.is_some() { self.start } else { end };
        series.range(start, end, self.entries_before())
    }

    #[inline]
    fn entries_before(&self) -> usize {
        // It takes two samples to tell that a third is overdue.
        Cadence::entries_before(self.function).max(if self.minds_overdue { 2 } else { 0 })
    }

    fn lack(&self, labels: &Labels, series: &Series, end: Time) -> Option<Arc<Partial>> {
        if let Some(unhealthy) = self.unhealthy(labels) {
            return Some(unhealthy);
        }
        let window = self.window.as_ref()?;
        if let Some(at) = series.overflowed().filter(|&at| at > self.start) {
            let lack = Lack::Overflow { metric: self.name(), labels: labels.clone(), at };
            return Some(Partial::new(lack, Leeway::of_function(self.function)));
        }
        let gaps = self.health().map_or(Vec::new(), |health| health.gaps(labels));
        let range = self.range(series, end);
        let slide = |cadence| series.slid_spacing(self.reading.window, cadence, range.clone());
        window.judge(labels, &series.points()[range.clone()], end, gaps, slide)
    }

    fn unhealthy(&self, labels: &Labels) -> Option<Arc<Partial>> {
        Some(Partial::new(self.health()?.lack(labels)?, Leeway::of_function(self.function)))
    }

    /// The metric's default, read like a series with one sample, which does not rise.
    pub fn default(&self) -> Option<Value> {
        let (now, default) = (self.view.now, self.metric.default?);
        let number = if self.reads_a_counter() || matches!(self.function, Some(Synthesis::Count | Synthesis::Slope)) {
            0.0
        } else {
            self.synthesize(&Labels::default(), std::iter::once(Point::sample(now, default))).ok()??.number
        };
        let gaps = || self.health().map_or(Vec::new(), |health| health.gaps(&Labels::default()));
        let lack = self.window.as_ref().and_then(|window| window.judge_vacancy(gaps()));
        Some(Value::new_at(now, number).lacking(lack.as_ref()))
    }

    /// None if there are no points.
    pub fn synthesize(
        &self,
        labels: &Labels,
        mut points: impl DoubleEndedIterator<Item = Point> + Clone,
    ) -> Result<Option<Value>, Unknown> {
        match &self.reading.function {
            Function::Builtin(synthesis) => match synthesis.apply(points.clone(), self.reading.window) {
                Some(number) => self.finite(number),
                None if points.next().is_none() => Ok(None),
                None => Err(Unknown::OneSample(self.name())),
            },
            Function::Custom(_, formula) => match &points.collect::<Vec<_>>()[..] {
                [] => Ok(None),
                points => self.view.number(formula, Bindings::of_window(labels, points, self.reading.window)).map(Some),
            },
        }
    }
}
