//! Fills what windows and forecasts lack from the past answers of queries.
//!
//! The answers are replayed into a scratch store, which treats empty answers, `healthy` and defined metrics as a live
//! one does. Each slot then takes from its twin only the stretches that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::past::Lineage;
use super::slot::Slot;
use super::{Copies, Forecasts, Memo, Past, SampleStore, Series};
use crate::evidence::{Gap, GapCause, Unknown};
use crate::metrics::{Columns, Interner, Marker, Name, Sample};
use crate::policy::{Feed, MetricId, PolicySet, Reader};
use crate::time::{Duration, Time};

/// How long the past of one query waits for those of the others that a metric is computed from.
const PAST_KEPT: Duration = Duration::minutes(10);
/// A replay holds up the stream. So one window may take about so many looks at a sample, and all scripts so long.
const MOST_WORK: f64 = 2e8;
const SCRIPT_TIME: Duration = Duration::seconds(5);
/// A tick of a slot costs about as much as so many looks at a sample.
const WORK_OF_A_TICK: f64 = 500.0;
/// And what one forecast learns from a tick, so many.
const WORK_OF_A_LESSON: f64 = 200.0;

/// The past of one query.
pub(super) struct PastAnswers {
    past: Past,
    /// In order of time.
    samples: Vec<Sample>,
    arrived: Time,
    is_used: bool,
}

impl PastAnswers {
    pub fn new(now: Time, past: Past, columns: &Columns) -> PastAnswers {
        let mut samples = columns.to_samples();
        samples.sort_by_key(|sample| sample.time);
        PastAnswers { past, samples, arrived: now, is_used: false }
    }
}

/// The slots that one replay fills, the rules that learn in it, and the queries that it needs.
#[derive(Default)]
struct Plan {
    positions: Vec<usize>,
    rules: Vec<usize>,
    queries: BTreeSet<Name>,
}

impl SampleStore {
    /// Uses the past answers that have come. They wait for a live answer, which says which series are still there.
    pub(super) fn backfill(&mut self, now: Time, policies: &PolicySet) {
        self.pasts.retain(|feed, answers| self.feeds.has_query(feed) && now - answers.arrived < PAST_KEPT);
        if !self.pasts.iter().any(|(feed, answers)| !answers.is_used && self.feeds.is_answering(feed)) {
            return;
        }
        for (span, plan) in self.plans(now, policies) {
            let scratch = self.replay(policies, span, &plan);
            self.take_forecasts(policies, &scratch.forecasts);
            for &position in &plan.positions {
                let slot = &mut self.slots[position];
                let is_twin = |twin: &&Slot| twin.metric == slot.metric && twin.reader == slot.reader;
                let Some(twin) = scratch.slots.iter().find(is_twin) else { continue };
                let newcomers = twin.history.all().filter(|(labels, _)| slot.history.get(labels).is_none()).count();
                if slot.reader.is_none() && self.series + newcomers > self.budget {
                    continue;
                }
                let polled_every = policies[slot.metric].polled_every.unwrap_or_default();
                let every = slot.reader.map_or(polled_every, |reader| reader.every);
                slot.fill(now, twin, span, every, &mut self.interner);
                self.count_series();
            }
        }
        for (feed, answers) in &mut self.pasts {
            answers.is_used |= self.feeds.is_answering(feed);
        }
    }

    /// By the time that the pasts of all their queries cover.
    fn plans(&self, now: Time, policies: &PolicySet) -> BTreeMap<(Time, Time), Plan> {
        let mut plans = BTreeMap::<(Time, Time), Plan>::new();
        for (position, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.lacks_time(now)) {
            let Some(lineage) = Lineage::of(policies, slot.metric, slot.reader) else { continue };
            let least = slot.history.retention().window + lineage.depth;
            let Some(span) = self.span_to_replay(slot.reader, &lineage, 0.0, least) else { continue };
            let plan = plans.entry(span).or_default();
            plan.positions.push(position);
            plan.queries.extend(lineage.queries.iter().map(|query| query.name.clone()));
        }
        for &index in &self.forecasting {
            let Some(lineage) = Lineage::of_rule(policies, index) else { continue };
            let rule = &policies.rules[index];
            let span = self.span_to_replay(Some((&rule.common).into()), &lineage, WORK_OF_A_LESSON, lineage.depth);
            let Some(span) = span.filter(|&span| !self.has_learnt(rule, span)) else { continue };
            let plan = plans.entry(span).or_default();
            plan.rules.push(index);
            plan.queries.extend(lineage.queries.iter().map(|query| query.name.clone()));
        }
        plans
    }

    /// All that the pasts cover, or as much of its end as there is time for, if that is the `least` that is of use.
    /// None also if a past is missing, or if all have been used.
    fn span_to_replay(
        &self,
        reader: Option<Reader>,
        lineage: &Lineage,
        work_of_a_series: f64,
        least: Duration,
    ) -> Option<(Time, Time)> {
        let mut pasts = Vec::new();
        for feed in lineage.queries.iter().map(|query| Feed::of_query(query)) {
            pasts.push(self.pasts.get(&feed).filter(|_| self.feeds.is_answering(&feed))?);
        }
        let after = pasts.iter().map(|answers| answers.past.after).max()?;
        let until = pasts.iter().map(|answers| answers.past.until).min()?;
        if after >= until || pasts.iter().all(|answers| answers.is_used) {
            return None;
        }
        let shortest_step = pasts.iter().map(|answers| answers.past.step).min()?;
        let samples = pasts.iter().map(|answers| answers.samples.len()).sum::<usize>() as f64;
        let part_of = |length: Duration| (length.as_seconds() / (until - after).as_seconds()).min(1.0);
        let work_of_a_tick =
            WORK_OF_A_TICK + samples * (part_of(lineage.depth) + part_of(shortest_step) * work_of_a_series);
        let longest = reader.map_or(shortest_step, |reader| reader.every).times((MOST_WORK / work_of_a_tick).floor());
        (longest >= least.min(until - after)).then_some((after.max(until - longest), until))
    }

    /// A store that has seen the past answers in (`after`, `until`], and has computed what follows from them.
    fn replay(&self, policies: &PolicySet, (after, until): (Time, Time), plan: &Plan) -> SampleStore {
        let of_slots = plan.positions.iter().map(|&at| policies[self.slots[at].metric].bare);
        let readings =
            policies.closure(of_slots.chain(plan.rules.iter().flat_map(|&rule| policies.read_by_rule(rule))));
        let metrics: BTreeSet<MetricId> = readings.into_iter().map(|reading| policies[reading].metric).collect();
        let needs = self.needs.iter().filter(|(reading, _)| metrics.contains(&policies[*reading].metric));
        let mut scratch = SampleStore::new(self.budget, false);
        scratch.configure(after, policies, &needs.copied().collect(), &Copies::new());
        scratch.forecast_for(policies, plan.rules.iter().copied(), &Forecasts::default());
        // The window of a `healthy` is that of the metric which it guards, and that need not be part of the replay.
        for slot in plan.positions.iter().map(|&position| &self.slots[position]) {
            for twin in scratch.slots_of_mut(slot.metric) {
                twin.history.set_retention(after, slot.history.retention());
            }
        }

        let all = self.pasts.values().flat_map(|answers| &answers.samples);
        let is_wanted = |sample: &&Sample| after < sample.time && sample.time <= until;
        let mut samples: Vec<Sample> =
            all.filter(|sample| plan.queries.contains(&sample.metric)).filter(is_wanted).cloned().collect();
        samples.sort_by_key(|sample| sample.time);
        let mut answers = samples.chunk_by(|a, b| a.time == b.time).peekable();

        let of_rules = plan.rules.iter().map(|&rule| policies.rules[rule].common.every);
        let intervals: BTreeSet<Duration> = scratch.intervals().chain(of_rules).collect();
        let (mut now, mut memo) = (after, Memo::new(SCRIPT_TIME));
        while now < until {
            now = intervals.iter().map(|&every| now.next(every)).fold(until, Time::min);
            while let Some(answer) = answers.next_if(|answer| answer[0].time <= now) {
                scratch.push(answer[0].time, answer);
            }
            scratch.compute(now, policies, &memo);
            memo = memo.for_next_tick();
        }
        scratch
    }
}

impl Slot {
    fn lacks_time(&self, now: Time) -> bool {
        let start = now - self.history.retention().window;
        start < now && (self.history.kept_since() > start || self.gaps.after(start).next().is_some())
    }

    /// Takes what it lacks from a `twin` that has seen (`after`, `until`]. It gets a sample `every` so often.
    fn fill(&mut self, now: Time, twin: &Slot, (after, until): (Time, Time), every: Duration, interner: &mut Interner) {
        let kept_since = self.history.kept_since();
        let mut gaps: Vec<Gap> = self.gaps.after(Time::MIN).collect();
        if after < kept_since {
            gaps.push(Gap { from: after, to: kept_since, cause: GapCause::Failed });
            self.history.extend_back(after);
        }
        let twins_gaps = twin.gaps_until(after, until);
        let mut left = Vec::new();
        for gap in gaps {
            let Some(Gap { from, to, .. }) = gap.within(after, until) else {
                left.push(gap);
                continue;
            };
            left.extend(gap.within(Time::MIN, from));
            left.extend(gap.within(to, Time::MAX));
            left.extend(twins_gaps.iter().filter_map(|gap| gap.within(from, to)));
            for (labels, past) in twin.history.all().filter(|(_, past)| past.entries(from, to, 0).next().is_some()) {
                let series = self.history.entry(labels, None, interner);
                let is_accounted_for = series.fill(past, (from, to), every);
                if self.reader.is_some() && series.computed().is_none() {
                    series.resume_computing(to.min(now - Duration::MICROSECOND), None);
                }
                if !is_accounted_for {
                    close(series, now, to, every, self.reader.map(|_| &self.name));
                }
            }
        }
        self.gaps = left.into_iter().collect();
    }
}

/// Says what became of a series at the `end` of its past, where it had no entry of its own by then.
fn close(series: &mut Series, now: Time, end: Time, every: Duration, defined_metric: Option<&Name>) {
    let next = series.entries(end, Time::MAX, 0).next().map(|entry| entry.time);
    let is_soon = |time: Time| time - end <= every.times(2.0);
    if series.has_ended(end) || next.is_some_and(is_soon) {
        return;
    }
    match defined_metric {
        // The live answer does not have it.
        None => series.mark(end, Marker::Ended, None),
        // The next computation continues or ends it.
        Some(_) if next.is_none() && is_soon(now) => {}
        Some(metric) => series.mark(end, Marker::Failed, Some(&Unknown::Pending(metric.clone()))),
    }
}
