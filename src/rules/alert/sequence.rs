//! Finds the steps of a pattern among all samples of a window.
//!
//! Nothing is kept between ticks, so a late sample takes its place, and what never arrives costs nothing.

use super::{Evidence, Findings};
use crate::evidence::{Table, Unknown, Value};
use crate::metrics::{Labels, Marker, OrderedMap, Point};
use crate::policy::Step;
use crate::readings::{Bindings, Series, TickView};
use crate::time::{Duration, Time};

/// For each step, the times at which it was met.
type Hits = Vec<Vec<Time>>;

/// The series that share the `by` labels.
struct Group {
    hits: Hits,
    /// Why a series cannot be judged now.
    unknown_now: Option<Unknown>,
    /// Why one could not be judged at some time that a match still counts for.
    unknown_earlier: Option<Unknown>,
}

/// Gives a finding for each group of series, and the reason to show if there is none.
pub(super) fn find(
    view: &TickView,
    steps: &[Step],
    within: Duration,
    by: &[String],
    every: Duration,
    is_firing: impl Fn(&Labels) -> bool,
) -> (Findings, Option<Unknown>) {
    let mut groups = OrderedMap::<Labels, Group>::default();
    for (index, step) in steps.iter().enumerate() {
        let outages = view.outages(step.reading);
        for (labels, series) in view.series(step.reading) {
            let new = || Group { hits: vec![Vec::new(); steps.len()], unknown_now: None, unknown_earlier: None };
            let group = groups.entry(labels.keep(by)).or_insert_with(new);
            let outage = || outages.why_hidden(labels);
            let fault = series.fault(view.now).filter(|why| !why.is_idle()).cloned();
            group.unknown_now = group.unknown_now.take().or(fault).or_else(outage);
            group.add_hits(view, (index, step), within, labels, series);
        }
    }
    // What a series showed before it ended still counts, while others go on.
    for (index, step) in steps.iter().enumerate() {
        for (labels, series) in view.ended_series(step.reading) {
            if let Some(group) = groups.get_mut(&labels.keep(by)) {
                group.add_hits(view, (index, step), within, labels, series);
            }
        }
    }
    // A match that comes and goes between two ticks is still seen by the second.
    let counts = |&(_, last): &(Time, Time)| view.now - last < within.max(every);
    let why_hidden = outages(view, steps);
    // A match may have come while nothing could be seen. That only matters to an alert that would otherwise resolve.
    let why_unseen = |labels: &Labels| {
        let uncollected = || steps.iter().find_map(|step| view.lack_of_collection(step.reading, labels, within));
        why_hidden(labels).or_else(|| uncollected().map(Unknown::Partial))
    };
    let findings = groups.into_iter().map(|(labels, group)| {
        let mut unknown = group.unknown_now;
        if unknown.is_none() && is_firing(&labels) {
            unknown = group.unknown_earlier.or_else(|| why_unseen(&labels));
        }
        match (latest_match(group.hits, within).filter(counts), unknown) {
            (None, Some(unknown)) => (labels, Err(unknown)),
            (matched, _) => (labels, Ok(Evidence::Sequence(matched))),
        }
    });
    let why_empty = steps.first().map(|step| Unknown::NoSeries(view.policies[step.reading].selector.metric.clone()));
    (findings.collect(), why_empty)
}

/// Tells why an instance may have series that cannot be seen.
pub(super) fn outages(view: &TickView, steps: &[Step]) -> impl Fn(&Labels) -> Option<Unknown> + use<> {
    let tables: Vec<Table> = steps.iter().map(|step| view.outages(step.reading)).collect();
    move |labels| tables.iter().find_map(|table| table.why_hidden(labels))
}

impl Group {
    /// Notes the samples of a series that meet a step.
    fn add_hits(
        &mut self,
        view: &TickView,
        (index, step): (usize, &Step),
        within: Duration,
        labels: &Labels,
        series: &Series,
    ) {
        let reading = &view.policies[step.reading];
        let start = view.now - within;
        if let Some(entry) = series.entries(start, view.now, 1).find(|entry| is_blank(entry, start)) {
            self.unknown_earlier = Some(Unknown::Unreadable(reading.selector.metric.clone(), entry.time));
        }
        // Neighbouring samples are often equal.
        let mut last: Option<(f64, bool)> = None;
        for point in series.window(view.now - reading.window, view.now) {
            let value = Ok(Value::new_at(point.time, point.value));
            let meets = match (&step.when, last) {
                (None, _) => true,
                (_, Some((number, meets))) if number == point.value => meets,
                (Some(when), _) => match view.truth(when, Bindings::in_rule(labels, &value, None)) {
                    Ok(truth) => truth.holds,
                    Err(unknown) => {
                        self.unknown_now = Some(unknown);
                        false
                    }
                },
            };
            last = Some((point.value, meets));
            if meets {
                self.hits[index].push(point.time);
            }
        }
    }
}

/// Whether an entry hides something after `start`. A failure lasts until the next entry.
fn is_blank(entry: &Point, start: Time) -> bool {
    match entry.marker() {
        Some(marker) => marker == Marker::Failed,
        None => entry.time > start && !entry.value.is_finite(),
    }
}

/// The first and last time of the match that ends latest.
fn latest_match(mut hits: Hits, within: Duration) -> Option<(Time, Time)> {
    for times in &mut hits {
        times.sort_unstable();
    }
    let (last_step, earlier) = hits.split_last()?;
    last_step.iter().rev().find_map(|&last| {
        // The latest hit before each step leaves the most room for the rest.
        let before = |time: Time, times: &Vec<Time>| {
            let count_before = times.partition_point(|&hit| hit < time);
            times[..count_before].last().copied()
        };
        let first = earlier.iter().rev().try_fold(last, before)?;
        (last - first <= within).then_some((first, last))
    })
}
