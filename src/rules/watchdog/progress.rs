//! How far the counters of one queue have come since its last check.

use super::pace;
use crate::evidence::Unknown;
use crate::metrics::{Counter, Labels, Name};
use crate::readings::Counters;
use crate::time::{Duration, Time};

/// A counter as a check left it.
#[derive(Clone, Debug)]
pub struct Baseline {
    series: (Name, Labels),
    counter: Counter,
    sampled: Time,
}

pub(super) struct Progress {
    pub done: f64,
    /// As much of that as a check of the usual length would have seen; 0 if no such length is given.
    pub done_at_usual_pace: f64,
    /// The longest time that the rise of a counter covers. Each has its own, since one may have been late or silent.
    pub longest_span: Option<Duration>,
    /// Whether a counter fell back to zero, or another took its place.
    pub restarted: bool,
    /// Whether some counters, and whether all, have a newer sample.
    pub any_newer: bool,
    pub all_newer: bool,
    /// Whether a counter came or went, so that some of the work cannot be counted.
    pub has_changed: bool,
    /// Why more may have been done.
    pub missing: Option<Unknown>,
    /// The time of the newest sample.
    pub sampled: Time,
    pub baselines: Vec<Baseline>,
    /// Those of the baselines that are of new counters.
    pub newcomers: Vec<Baseline>,
}

impl Progress {
    /// Of the counters that go with a queue. It is unknown if none of them has a value.
    pub fn since(
        baselines: &[Baseline],
        counters: &Counters,
        queue: &Labels,
        usual_span: Option<Duration>,
    ) -> Result<Progress, Unknown> {
        let rows = counters.table.partners(queue, usize::MAX);
        let mut progress = Progress {
            done: 0.0,
            done_at_usual_pace: 0.0,
            longest_span: None,
            restarted: false,
            any_newer: false,
            all_newer: true,
            has_changed: false,
            missing: counters.table.why_hidden(queue),
            sampled: Time::MIN,
            baselines: Vec::with_capacity(rows.len()),
            newcomers: Vec::new(),
        };
        let mut by_series = None;
        let mut found = 0;
        for (position, &row) in rows.iter().enumerate() {
            let (series, factor) = &counters.origins[row];
            // Counters mostly come in the order of the last check.
            let baseline = baselines.get(position).filter(|baseline| baseline.series == *series).or_else(|| {
                let index = || baselines.iter().map(|own| (&own.series, own)).collect::<foldhash::HashMap<_, _>>();
                by_series.get_or_insert_with(index).get(series).copied()
            });
            found += usize::from(baseline.is_some());
            match &counters.table.rows[row].1 {
                Ok(value) if Counter::takes(value.number) => {
                    progress.advance(series, baseline, (value.from.newest, value.number), *factor, usual_span);
                }
                Ok(value) => progress.miss(baseline, Unknown::Negative(series.0.clone(), value.from.newest)),
                Err(why) => progress.miss(baseline, why.clone()),
            }
        }
        if progress.sampled == Time::MIN {
            return Err(progress.missing.unwrap_or_else(|| counters.table.why_none(queue)));
        }
        let any_new = !progress.newcomers.is_empty();
        let any_gone = found < baselines.len();
        progress.has_changed = any_new || any_gone;
        progress.restarted |= any_new && any_gone;
        Ok(progress)
    }

    fn advance(
        &mut self,
        series: &(Name, Labels),
        baseline: Option<&Baseline>,
        (sampled, value): (Time, f64),
        factor: f64,
        usual_span: Option<Duration>,
    ) {
        let mut counter = baseline.map_or(Counter::at(value), |baseline| baseline.counter);
        let is_newer = baseline.is_none_or(|baseline| sampled > baseline.sampled);
        let rise = counter.advance(value);
        self.done += rise.amount * factor;
        if let Some(baseline) = baseline {
            let span = sampled - baseline.sampled;
            self.longest_span = self.longest_span.max(Some(span));
            if let Some(usual_span) = usual_span {
                self.done_at_usual_pace += rise.amount * factor * pace::usual_part(span, usual_span);
            }
        }
        self.restarted |= rise.restarted;
        self.any_newer |= is_newer;
        self.all_newer &= is_newer;
        self.sampled = self.sampled.max(sampled);
        let next = Baseline { series: series.clone(), counter, sampled };
        if baseline.is_none() {
            self.newcomers.push(next.clone());
        }
        self.baselines.push(next);
    }

    fn miss(&mut self, baseline: Option<&Baseline>, why: Unknown) {
        self.baselines.extend(baseline.cloned());
        self.missing.get_or_insert(why);
    }
}
