//! The data of a replay, from all its files, in order of time.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, OnceLock};

use super::Range;
use super::lapses::{self, Lapse};
use super::repeats::{self, Repeated};
use super::spacing;
use super::spool::{Entry, Merge, Spool};
use super::track::Track;
use super::vocabulary::Vocabulary;
use crate::admission::{Denied, Event, LoggedJob};
use crate::formats::records::Record;
use crate::metrics::{
    Labels, Name, Observation, OrderedMap, OrderedSet, REPLICA_LABELS, Sample, Selector, SelectorIndex,
};
use crate::policy::{Metric, PolicySet};
use crate::time::{Duration, Time};

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("cannot write a temporary file: {0}")]
    Spool(#[from] io::Error),
    #[error(transparent)]
    Repeated(#[from] Box<Repeated>),
}

pub struct Recording {
    pub(super) policies: Arc<PolicySet>,
    pub(super) vocabulary: Arc<Vocabulary>,
    pub(super) tracks: Vec<Track>,
    /// The tracks of samples that came as records, by their series.
    recorded: OrderedMap<(Name, Labels), usize>,
    samples: Spool,
    pub events: Vec<Event>,
    pub jobs: Vec<LoggedJob>,
    /// Besides the usual ones.
    pub replica_labels: Vec<String>,
    /// What the user should know of how the data was read.
    pub(super) notes: OrderedSet<String>,
    /// A stretch that it covers even where it has no record.
    covers: Option<(Time, Time)>,
    usual_intervals: OnceLock<BTreeMap<Name, Duration>>,
    lapses: OnceLock<Vec<Lapse>>,
}

impl Recording {
    pub(super) fn empty(policies: &Arc<PolicySet>) -> Recording {
        Recording::with_vocabulary(policies, Vocabulary::of(policies).into())
    }

    pub(super) fn with_vocabulary(policies: &Arc<PolicySet>, vocabulary: Arc<Vocabulary>) -> Recording {
        Recording {
            policies: policies.clone(),
            vocabulary,
            tracks: Vec::new(),
            recorded: OrderedMap::default(),
            samples: Spool::default(),
            events: Vec::new(),
            jobs: Vec::new(),
            replica_labels: Vec::new(),
            notes: OrderedSet::default(),
            covers: None,
            usual_intervals: OnceLock::new(),
            lapses: OnceLock::new(),
        }
    }

    /// Of records that come from no file.
    pub fn of(
        records: impl IntoIterator<Item = Record>,
        covers: Option<(Time, Time)>,
        policies: &Arc<PolicySet>,
    ) -> Result<Recording, RecordingError> {
        Recording::empty(policies).filled(records, covers)
    }

    pub(super) fn filled(
        mut self,
        records: impl IntoIterator<Item = Record>,
        covers: Option<(Time, Time)>,
    ) -> Result<Recording, RecordingError> {
        self.covers = covers;
        for record in records {
            match record {
                Record::Sample(sample) => self.add_sample(sample),
                Record::Event(event) => self.events.push(event),
                Record::Job(job) => self.jobs.push(job),
            }
        }
        self.respell();
        self.in_order()
    }

    pub(super) fn add_sample(&mut self, Sample { metric, labels, time, value }: Sample) {
        let track = *self.recorded.entry((metric, labels)).or_insert_with_key(|(metric, labels)| {
            self.tracks.push(Track { metric: metric.clone(), labels: labels.clone(), ..Track::default() });
            self.tracks.len() - 1
        });
        self.add(time, track, value);
    }

    #[inline]
    pub(super) fn add(&mut self, time: Time, track: usize, value: Observation) {
        self.tracks[track].note(time, value);
        self.samples.push((time, track as u32, value));
    }

    pub(super) fn add_job(&mut self, job: LoggedJob) -> Result<(), Denied> {
        let labels = self.vocabulary.labels(&job.labels);
        Denied::check(&self.policies, &job.pool, &labels)?;
        self.jobs.push(LoggedJob { labels, ..job });
        Ok(())
    }

    /// Spells metrics and labels as the policies do.
    pub(super) fn respell(&mut self) {
        let metrics = self.metrics();
        for track in &mut self.tracks {
            track.metric = self.vocabulary.metric(&track.metric, &metrics);
            track.labels = self.vocabulary.labels(&track.labels);
        }
    }

    pub(super) fn in_order(mut self) -> Result<Recording, RecordingError> {
        // The sorts are stable: of two records with one time, the later in the files comes later.
        self.samples.finish()?;
        self.events.sort_by_key(|event| event.time);
        self.jobs.sort_by_key(|job| job.time);
        self.notes.extend(repeats::check(&self.tracks, &self.samples, &self.vocabulary)?);
        Ok(self)
    }

    /// What was left out of the data and may have been meant to count, or was read in one of several ways.
    pub fn warnings(&self) -> Vec<String> {
        self.vocabulary.near_misses(&self.metrics()).into_iter().chain(self.notes.iter().cloned()).collect()
    }

    pub fn samples(&self) -> impl ExactSizeIterator<Item = Sample> {
        self.entries().map(|entry| self.sample(entry))
    }

    /// How many samples there are up to a time.
    pub(super) fn count_until(&self, end: Time) -> usize {
        if self.samples.extent.is_none_or(|(_, last)| last <= end) {
            return self.samples.count();
        }
        self.entries().take_while(|&(time, ..)| time <= end).count()
    }

    pub(super) fn entries(&self) -> Merge<'_> {
        self.samples.iter()
    }

    pub(super) fn sample(&self, (time, track, value): Entry) -> Sample {
        let track = &self.tracks[track as usize];
        Sample { metric: track.metric.clone(), labels: track.labels.clone(), time, value: track.scaled(value) }
    }

    /// Puts the sample of an entry at a position of a list, or at its end. One of the same series mostly stands there
    /// already, and then keeps its names.
    #[inline]
    pub(super) fn put_sample(&self, entry @ (time, track, value): Entry, list: &mut Vec<Sample>, position: usize) {
        let track = &self.tracks[track as usize];
        match list.get_mut(position) {
            Some(sample) if Name::ptr_eq(&sample.metric, &track.metric) && sample.labels == track.labels => {
                (sample.time, sample.value) = (time, track.scaled(value));
            }
            Some(sample) => *sample = self.sample(entry),
            None => list.push(self.sample(entry)),
        }
    }

    pub fn metrics(&self) -> BTreeSet<Name> {
        self.tracks.iter().map(|track| track.metric.clone()).collect()
    }

    /// The usual time between two samples of one of a metric's series. Events have none.
    pub(super) fn usual_interval(&self, metric: &Metric) -> Option<Duration> {
        let all = self.usual_intervals.get_or_init(|| spacing::usual_intervals(&self.tracks, &self.samples));
        all.get(&metric.name).copied().filter(|_| !metric.is_events())
    }

    /// Where the gaps in the demand of its models begin, in order of time.
    pub(super) fn lapses(&self) -> &[Lapse] {
        self.lapses.get_or_init(|| lapses::find(self))
    }

    pub(super) fn is_of_replica(&self, track: &Track) -> bool {
        let mut names = REPLICA_LABELS.iter().copied().chain(self.replica_labels.iter().map(String::as_str));
        names.any(|name| track.labels.get(name).is_some())
    }

    /// The time of a sample that some policy selects: the first in the range, or else the last before it.
    pub(super) fn selected_near(&self, range: Range) -> Option<Time> {
        let mut selectors = BTreeMap::<&str, Vec<&Selector>>::new();
        for reading in self.policies.replayed_readings() {
            let reading = &self.policies[reading];
            selectors.entry(&self.policies[reading.metric].name).or_default().push(&reading.selector);
        }
        let indexed: BTreeMap<_, _> =
            selectors.iter().map(|(&metric, all)| (metric, (all, SelectorIndex::of(all.iter().copied())))).collect();
        let is_selected = |track: &Track| {
            let Some((all, index)) = indexed.get(&*track.metric) else { return false };
            index.candidates(&track.labels).any(|position| all[position].matches(&track.labels))
        };
        let selected: Vec<bool> = self.tracks.iter().map(is_selected).collect();
        let mut nearest = None;
        for (time, track, _) in self.samples.iter().take_while(|&(time, ..)| time <= range.to) {
            if selected[track as usize] {
                nearest = Some(time);
                if time >= range.from {
                    break;
                }
            }
        }
        nearest
    }

    /// The times of the first and the last record.
    pub fn extent(&self) -> Option<(Time, Time)> {
        let events = self.events.first().zip(self.events.last()).map(|(first, last)| (first.time, last.time));
        let jobs = self.jobs.first().zip(self.jobs.last()).map(|(first, last)| (first.time, last.time));
        let extents = [self.samples.extent, events, jobs, self.covers].into_iter().flatten();
        let ends = extents.flat_map(|(first, last)| [first, last]);
        ends.clone().min().zip(ends.max())
    }
}
