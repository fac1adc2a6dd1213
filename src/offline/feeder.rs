//! Gives the records of a recording to the engine, without the series that models stand in for.

use std::io;

use super::Replay;
use super::model::{ModelBinding, ModelSource};
use super::playback::Playback;
use crate::admission::{Event, LoggedJob};
use crate::metrics::{Name, OrderedMap, Sample, Selector};
use crate::node::Engine;
use crate::time::Time;

pub struct Feeder<'a> {
    playback: Playback<'a>,
    /// Those that have not been given yet.
    events: &'a [Event],
    jobs: &'a [LoggedJob],
    /// The selectors of the modelled series, by metric.
    modelled: OrderedMap<&'a Name, Vec<&'a Selector>>,
}

impl<'a> Feeder<'a> {
    pub fn new(replay: &'a Replay) -> Feeder<'a> {
        let Replay { recording, policies, models, baseline, .. } = replay;
        let mut modelled = OrderedMap::<_, Vec<_>>::default();
        for series in models.iter().filter_map(ModelSource::binding).flat_map(ModelBinding::series) {
            modelled.entry(&series.selector.metric).or_default().push(&series.selector);
        }
        let mut playback = Playback::new(recording);
        if let Some(baseline) = baseline {
            playback.narrow_to(policies, baseline.targets.iter().flat_map(|&target| policies.read_for_target(target)));
        }
        Feeder { playback, events: &recording.events, jobs: &recording.jobs, modelled }
    }

    /// The time of the next record of any kind.
    pub fn next_record(&mut self) -> Time {
        let times = [self.playback.next_time(), self.events.first().map(|event| event.time)];
        times.into_iter().flatten().fold(self.next_job(), Time::min)
    }

    pub fn next_job(&self) -> Time {
        self.jobs.first().map_or(Time::MAX, |job| job.time)
    }

    pub fn take_job(&mut self, until: Time) -> Option<&'a LoggedJob> {
        let (job, later) = self.jobs.split_first().filter(|(job, _)| job.time <= until)?;
        self.jobs = later;
        Some(job)
    }

    /// Gives the samples and events up to a time. An event may bring the engine's next tick forward, and the later
    /// ones then wait for that.
    pub fn feed(&mut self, engine: &mut Engine, until: Time) -> io::Result<()> {
        let is_modelled = |sample: &Sample| {
            self.modelled.get(&sample.metric).into_iter().flatten().any(|selector| selector.matches(&sample.labels))
        };
        // Samples and events do not affect each other before a tick.
        self.playback.play(until, |batch| {
            if !self.modelled.is_empty() {
                batch.retain(|sample| !is_modelled(sample));
            }
            engine.samples(batch);
        })?;
        while let Some((event, later)) = self.events.split_first()
            && event.time <= until.min(engine.next_tick())
        {
            engine.event(event.time, event);
            self.events = later;
        }
        Ok(())
    }
}
