//! How far apart the samples of each metric of a recording usually are.

use std::collections::BTreeMap;

use super::spool::Spool;
use super::track::Track;
use crate::metrics::Name;
use crate::time::{Duration, Time};

/// The median time between two samples of a series, by metric. It is in whole seconds, since scrapes are a little early
/// or late.
pub fn usual_intervals(tracks: &[Track], samples: &Spool) -> BTreeMap<Name, Duration> {
    let mut latest: Vec<Option<Time>> = vec![None; tracks.len()];
    let mut gaps = BTreeMap::<&Name, BTreeMap<i64, u64>>::new();
    for (time, track, _) in samples.iter() {
        let track = track as usize;
        if let Some(before) = latest[track].replace(time).filter(|&before| before < time) {
            let seconds = ((time - before).as_seconds().round() as i64).max(1);
            *gaps.entry(&tracks[track].metric).or_default().entry(seconds).or_default() += 1;
        }
    }
    gaps.into_iter()
        .filter_map(|(metric, counts)| Some((metric.clone(), Duration::seconds(median(&counts)?))))
        .collect()
}

fn median(counts: &BTreeMap<i64, u64>) -> Option<i64> {
    let (all, mut so_far) = (counts.values().sum::<u64>(), 0);
    for (&value, count) in counts {
        so_far += count;
        if 2 * so_far >= all {
            return Some(value);
        }
    }
    None
}
