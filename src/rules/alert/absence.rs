//! An `absent` alert: it holds for a series that has fallen silent, and without labels where there is none at all.

use super::{AlertState, Evidence, Findings, Signal};
use crate::decision::Effects;
use crate::evidence::{Unknown, Whereabouts};
use crate::metrics::{Labels, OrderedMap};
use crate::policy::{Alert, ReadingId};
use crate::readings::{LastSample, TickView};
use crate::rules::Awaited;
use crate::time::{Duration, Time};

pub(super) fn tick(
    state: &mut AlertState,
    view: &TickView,
    alert: &Alert,
    reading: ReadingId,
    within: Duration,
    effects: &mut Effects,
) {
    let now = view.now;
    let fired = |state: &AlertState, labels: &Labels| state.signals.get(labels)?.firing;
    // What fired before a restart has been silent for longer than the host can tell.
    let silent_since = |heard: Time, fired: Option<Time>| {
        let heard = fired.map_or(heard, |fired| heard.min(fired - within));
        Ok(Evidence::Absent { holds: now - heard >= within, heard })
    };
    let mut findings = Findings::default();
    let mut forgotten = OrderedMap::default();
    let mut newest = None;
    for LastSample { labels, time, is_awaited, is_forgotten } in view.heard(reading) {
        let fired = fired(state, &labels);
        if is_forgotten && (fired.is_none() || alert.common.forget_after.is_some()) {
            forgotten.insert(labels, time);
            continue;
        }
        if !is_awaited {
            newest = newest.max(Some(time));
        }
        findings.insert(labels, silent_since(time, fired.filter(|_| is_awaited)));
    }
    let heard = newest.max(state.heard).unwrap_or(view.collected_since(reading));
    state.heard = Some(heard);

    // The instance without labels lasts until it has heard of a series.
    let unlabelled = Labels::default();
    let is_awaited = |(labels, signal): (&Labels, &Signal)| {
        !labels.is_empty() && matches!(signal.awaited, Some(Awaited::Restart(_)))
    };
    let fired_unlabelled = fired(state, &unlabelled);
    if (findings.is_empty() && !state.signals.iter().any(is_awaited)) || fired_unlabelled.is_some() {
        findings
            .entry(unlabelled)
            .or_insert_with(|| silent_since(heard, fired_unlabelled.filter(|_| newest.is_none())));
    }

    let outages = view.outages(reading);
    let whereabouts = |labels: &Labels| {
        if labels.is_empty() {
            return Whereabouts::Ended;
        }
        if let Some(why) = outages.why_hidden(labels) {
            return Whereabouts::Hidden(why);
        }
        match forgotten.get(labels) {
            Some(&since) => Whereabouts::Forgotten(Unknown::Stale(outages.metric.clone(), since)),
            None => Whereabouts::Ended,
        }
    };
    state.drop_departed(view, alert, &findings, whereabouts, effects);
    for (labels, signal) in &mut state.signals {
        if let Some(Awaited::Restart(since)) = signal.awaited
            && !findings.contains_key(labels)
        {
            signal.take(view, alert, labels, silent_since(since, signal.firing), effects);
        }
    }
    for (labels, evidence) in findings {
        let signal = state.signal(&labels);
        signal.awaited = None;
        signal.take(view, alert, &labels, evidence, effects);
    }
    state.vacancy = None;
    state.ticked = Some(now);
}
