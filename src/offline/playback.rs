//! A recording's samples in batches, as a host would take them in.

use std::io;
use std::iter::Peekable;

use super::Recording;
use super::spool::Merge;
use crate::formats::senders::Replicas;
use crate::metrics::{Name, OrderedSet, Sample};
use crate::policy::{PolicySet, ReadingId};
use crate::time::Time;

const BATCH: usize = 1024;

pub struct Playback<'a> {
    recording: &'a Recording,
    entries: Peekable<Merge<'a>>,
    /// By track.
    is_played: Vec<bool>,
    /// If any series is of one.
    replicas: Option<Replicas>,
    /// The last one, which the next is written over.
    batch: Vec<Sample>,
}

impl<'a> Playback<'a> {
    pub fn new(recording: &'a Recording) -> Playback<'a> {
        let has_replicas = recording.tracks.iter().any(|track| recording.is_of_replica(track));
        Playback {
            recording,
            entries: recording.entries().peekable(),
            is_played: vec![true; recording.tracks.len()],
            replicas: has_replicas.then(|| Replicas::new(&recording.replica_labels)),
            batch: Vec::new(),
        }
    }

    /// Passes over the samples of all metrics but those that these readings come down to.
    pub fn narrow_to(&mut self, policies: &PolicySet, readings: impl IntoIterator<Item = ReadingId>) {
        let metrics: OrderedSet<&Name> = policies.inputs(readings).into_iter().map(|metric| &metric.name).collect();
        self.is_played = self.recording.tracks.iter().map(|track| metrics.contains(&track.metric)).collect();
    }

    pub fn next_time(&mut self) -> Option<Time> {
        self.entries.peek().map(|&(time, ..)| time)
    }

    /// Hands over all that have not been played, up to a time.
    pub fn play(&mut self, until: Time, mut take: impl FnMut(&mut Vec<Sample>)) -> io::Result<()> {
        let Playback { recording, entries, is_played, replicas, batch } = self;
        loop {
            let mut count = 0;
            while count < BATCH
                && let Some(entry @ (_, track, _)) = entries.next_if(|&(time, ..)| time <= until)
            {
                if is_played[track as usize] {
                    recording.put_sample(entry, batch, count);
                    count += 1;
                }
            }
            if count == 0 {
                break;
            }
            batch.truncate(count);
            if let Some(replicas) = replicas {
                replicas.merge(batch[count - 1].time, batch, |metric| recording.vocabulary.merged.contains(metric));
            }
            take(batch);
        }
        if entries.peek().is_none() && entries.len() > 0 {
            return Err(io::Error::other("cannot read the samples back from their temporary file"));
        }
        Ok(())
    }
}
