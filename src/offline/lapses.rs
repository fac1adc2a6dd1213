//! The gaps in a demand. A rule may go by the last sample for a while, but a model that did would invent work.

use std::collections::BTreeMap;

use super::Recording;
use super::spacing::{Spacings, median, whole_seconds};
use crate::metrics::{Name, Observation, OrderedSet};
use crate::policy::{Model, PolicySet, Reading};
use crate::time::{Duration, Time};

/// A sample that comes within so many usual intervals is only late.
const LATEST: f64 = 1.5;

/// The moment at which a sample has stood for the usual interval of its series, and no other follows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lapse {
    pub time: Time,
    pub track: u32,
}

/// The readings behind a demand that repeat the newest sample of a recorded metric, each with for how long at most.
pub fn repeating<'a>(
    policies: &'a PolicySet,
    model: &Model,
) -> impl Iterator<Item = (&'a Reading, Duration)> + use<'a> {
    policies.closure([model.demand]).into_iter().filter_map(|id| {
        let (reading, metric) = (&policies[id], &policies[policies[id].metric]);
        let repeats = reading.function.is_last() && metric.is_recorded() && !metric.is_events();
        Some((reading, reading.max_age.filter(|_| repeats)?))
    })
}

/// Of the demand of all models, in order of time.
pub fn find(recording: &Recording) -> Vec<Lapse> {
    let policies = &*recording.policies;
    let mut max_ages = BTreeMap::<&Name, Duration>::new();
    for (reading, max_age) in policies.models().flat_map(|(_, model)| repeating(policies, model)) {
        let longest = max_ages.entry(&policies[reading.metric].name).or_default();
        *longest = max_age.max(*longest);
    }
    // A series may come from several files. The gap of one server of a pair is filled by the other.
    let (mut all, mut series_of_track) = (OrderedSet::default(), Vec::new());
    for track in &recording.tracks {
        let counts = max_ages.contains_key(&track.metric) && !recording.is_of_replica(track);
        series_of_track.push(counts.then(|| all.insert_full((&track.metric, &track.labels)).0));
    }
    if all.is_empty() {
        return Vec::new();
    }
    let entries = || {
        recording
            .entries()
            .filter_map(|(time, track, value)| Some((series_of_track[track as usize]?, time, track, value)))
    };

    let (mut latest, mut spacings) = (vec![None; all.len()], vec![Spacings::new(); all.len()]);
    for (series, time, ..) in entries() {
        if let Some(before) = latest[series].replace(time).filter(|&before| before < time) {
            *spacings[series].entry(whole_seconds(time - before)).or_default() += 1;
        }
    }
    // A sample that is stale by then needs no lapse.
    let intervals: Vec<Option<Duration>> = (all.iter().zip(&spacings))
        .map(|((metric, _), spacings)| median(spacings).filter(|usual| max_ages.get(metric) > Some(usual)))
        .collect();

    let (mut lapses, mut pending) = (Vec::new(), vec![None::<Lapse>; all.len()]);
    for (series, time, track, value) in entries() {
        let Some(usual) = intervals[series] else { continue };
        lapses.extend(pending[series].filter(|lapse| time > lapse.time + usual.times(LATEST - 1.0)));
        let is_number = matches!(value, Observation::Number(number) if number.is_finite());
        pending[series] = is_number.then_some(Lapse { time: time + usual, track });
    }
    lapses.extend(pending.into_iter().flatten());
    lapses.sort();
    lapses
}
