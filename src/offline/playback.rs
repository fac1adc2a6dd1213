//! A recording's samples in batches, as a host would take them in.

use std::io;
use std::iter::Peekable;

use super::Recording;
use crate::formats::senders::Replicas;
use crate::metrics::{Name, OrderedSet, Sample};
use crate::policy::PolicySet;
use crate::time::Time;

const BATCH: usize = 1024;

pub struct Playback<'a> {
    samples: Peekable<Box<dyn ExactSizeIterator<Item = Sample> + 'a>>,
    replicas: Replicas,
    /// The metrics of which a host would merge the samples of a pair of servers.
    merged: OrderedSet<Name>,
    batch: Vec<Sample>,
}

impl<'a> Playback<'a> {
    pub fn new(recording: &'a Recording, policies: &PolicySet) -> Playback<'a> {
        let samples: Box<dyn ExactSizeIterator<Item = Sample>> = Box::new(recording.samples());
        Playback {
            samples: samples.peekable(),
            replicas: Replicas::new(&recording.replica_labels),
            merged: merged_metrics(policies),
            batch: Vec::new(),
        }
    }

    pub fn next_time(&mut self) -> Option<Time> {
        self.samples.peek().map(|sample| sample.time)
    }

    /// Hands over all that have not been played, up to a time.
    pub fn play(&mut self, until: Time, mut take: impl FnMut(&mut Vec<Sample>)) -> io::Result<()> {
        let Playback { samples, replicas, merged, batch } = self;
        while samples.peek().is_some_and(|sample| sample.time <= until) {
            batch.extend(std::iter::from_fn(|| samples.next_if(|sample| sample.time <= until)).take(BATCH));
            let now = batch.last().map_or(until, |sample| sample.time);
            replicas.merge(now, batch, |metric| merged.contains(metric));
            take(batch);
            batch.clear();
        }
        if samples.peek().is_none() && samples.len() > 0 {
            return Err(io::Error::other("cannot read the samples back from their temporary file"));
        }
        Ok(())
    }
}

/// Those that can be pushed. One whose selector names a replica must come from a page, which is not merged.
fn merged_metrics(policies: &PolicySet) -> OrderedSet<Name> {
    let pushed = policies.metrics.iter().filter(|metric| metric.kind.is_pushed());
    let mut merged: OrderedSet<Name> = pushed.map(|metric| metric.name.clone()).collect();
    for reading in policies.readings.iter().filter(|reading| reading.selector.replica_label().is_some()) {
        merged.swap_remove(&reading.selector.metric);
    }
    merged
}
