//! How far apart the samples of each metric of a recording usually are.

use std::collections::BTreeMap;

use super::spool::Spool;
use super::track::Track;
use crate::metrics::Name;
use crate::time::{Duration, Time};

/// How often each time between two samples came up.
pub type Spacings = BTreeMap<Duration, u64>;

/// The median time between two samples of a series, by metric.
pub fn usual_intervals(tracks: &[Track], samples: &Spool) -> BTreeMap<Name, Duration> {
    let mut latest: Vec<Option<Time>> = vec![None; tracks.len()];
    let mut gaps = BTreeMap::<&Name, Spacings>::new();
    for (time, track, _) in samples.iter() {
        let track = track as usize;
        if let Some(before) = latest[track].replace(time).filter(|&before| before < time) {
            *gaps.entry(&tracks[track].metric).or_default().entry(whole_seconds(time - before)).or_default() += 1;
        }
    }
    gaps.into_iter().filter_map(|(metric, counts)| Some((metric.clone(), median(&counts)?))).collect()
}

/// Scrapes are a little early or late.
pub fn whole_seconds(spacing: Duration) -> Duration {
    Duration::seconds((spacing.as_seconds().round() as i64).max(1))
}

pub fn median(counts: &Spacings) -> Option<Duration> {
    let (all, mut so_far) = (counts.values().sum::<u64>(), 0);
    for (&value, count) in counts {
        so_far += count;
        if 2 * so_far >= all {
            return Some(value);
        }
    }
    None
}
