//! Finds the steps of a pattern among all samples of a window.
//!
//! Nothing is kept between ticks, so a late sample takes its place, and what never arrives costs nothing.

use super::alert::{Evidence, Findings};
use crate::evidence::{Unknown, Unseen, Value};
use crate::metrics::{Labels, OrderedMap};
use crate::policy::Step;
use crate::readings::{Bindings, TickView};
use crate::time::{Duration, Time};

/// For each step, the times at which it was met.
type Hits = Vec<Vec<Time>>;

pub(super) fn find(
    view: &TickView,
    steps: &[Step],
    within: Duration,
    by: &[String],
    every: Duration,
) -> (Findings, Option<Unknown>) {
    let mut groups = OrderedMap::<Labels, (Hits, Option<Unknown>)>::default();
    for (index, step) in steps.iter().enumerate() {
        let outages = view.outages(step.reading);
        for (labels, series) in view.series(step.reading) {
            let (hits, doubt) = groups.entry(labels.keep(by)).or_insert_with(|| (vec![Vec::new(); steps.len()], None));
            let outage = || outages.iter().find(|unseen| unseen.labels.agrees_with(labels)).map(Unseen::why);
            *doubt = doubt.take().or(series.fault(view.now).filter(|why| !why.is_idle()).cloned()).or_else(outage);
            // Neighbouring samples are often equal.
            let mut last: Option<(f64, bool)> = None;
            for point in series.window(view.now - view.policies[step.reading].window, view.now) {
                let value = Ok(Value::new_at(point.time, point.value));
                let meets = match (&step.when, last) {
                    (None, _) => true,
                    (_, Some((number, meets))) if number == point.value => meets,
                    (Some(when), _) => view
                        .truth(when, Bindings::in_rule(labels, &value, None))
                        .map_err(|unknown| *doubt = Some(unknown))
                        .is_ok_and(|truth| truth.holds),
                };
                last = Some((point.value, meets));
                hits[index].extend(meets.then_some(point.time));
            }
        }
    }
    // A match that comes and goes between two ticks is still seen by the second.
    let counts = |&(_, last): &(Time, Time)| view.now - last < within.max(every);
    let findings =
        groups.into_iter().map(|(labels, (hits, doubt))| match (latest_match(hits, within).filter(counts), doubt) {
            (None, Some(unknown)) => (labels, Err(unknown)),
            (matched, _) => (labels, Ok(Evidence::Sequence(matched))),
        });
    (
        findings.collect(),
        steps.first().map(|step| Unknown::NoSeries(view.policies[step.reading].selector.metric.clone())),
    )
}

/// The first and last time of the match that ends latest.
fn latest_match(mut hits: Hits, within: Duration) -> Option<(Time, Time)> {
    hits.iter_mut().for_each(|times| times.sort_unstable());
    let (last_step, earlier) = hits.split_last()?;
    last_step.iter().rev().find_map(|&last| {
        // The latest hit before each step leaves the most room for the rest.
        let before = |time: Time, times: &Vec<Time>| {
            times.get(times.partition_point(|&hit| hit < time).checked_sub(1)?).copied()
        };
        earlier.iter().rev().try_fold(last, before).filter(|&first| last - first <= within).map(|first| (first, last))
    })
}
