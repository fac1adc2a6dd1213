//! Feeds a recording to the engine, with every tick in its place between the records.

use std::sync::Arc;

use super::Recording;
use crate::engine::{Budgets, Engine, Setting, Snapshot};
use crate::policy::PolicySet;
use crate::rules::Effects;
use crate::time::{Duration, Time};

/// More would take hours, and is nearly always a time that was mistyped.
const MOST_TICKS: u64 = 100_000_000;

/// The stretch in which ticks fall. Earlier records still fill the windows.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub from: Time,
    pub to: Time,
}

pub struct Replay<'a> {
    engine: Engine,
    recording: &'a Recording,
    pub range: Range,
}

impl<'a> Replay<'a> {
    pub fn new(
        policies: Arc<PolicySet>,
        budgets: Budgets,
        recording: &'a Recording,
        from: Option<Time>,
        to: Option<Time>,
    ) -> Result<Self, String> {
        let (first, last) = recording.extent().ok_or("the data holds no records")?;
        let (from, to) = (from.unwrap_or(first), to.unwrap_or(last));
        if from > to || to < first {
            return Err(format!(
                "there is nothing to replay from {from} to {to}: the data runs from {first} to {last}"
            ));
        }
        let shortest = policies.shortest_interval().unwrap_or(Duration::minutes(1));
        if (to - from).count(shortest) > MOST_TICKS {
            return Err(format!(
                "from {from} to {to} is more than {MOST_TICKS} ticks; check those times, or give --from and --to"
            ));
        }
        // Windows may read metrics that have windows of their own.
        let longest = policies.readings.iter().map(|reading| reading.window).max().unwrap_or_default();
        let start = first.max(from - longest.times(4.0));
        let engine = Engine::new(start, policies, Setting::Replay { from, recorded: recording.metrics() }, budgets);
        Ok(Replay { engine, recording, range: Range { from, to } })
    }

    /// Runs to the end, and shows each tick to `observe`.
    pub fn run<E>(
        &mut self,
        mut observe: impl FnMut(Time, &Snapshot, Effects) -> Result<(), E>,
    ) -> Result<Snapshot, E> {
        let (mut samples, mut events) = (self.recording.samples().peekable(), self.recording.events.iter().peekable());
        loop {
            let tick = self.engine.next_tick();
            let until = tick.min(self.range.to);
            // Samples and events do not affect each other before the tick.
            while let Some(sample) = samples.next_if(|sample| sample.time <= until) {
                self.engine.sample(sample.time, &sample);
            }
            while let Some(event) = events.next_if(|event| event.time <= until) {
                self.engine.event(event.time, event);
            }
            if tick > self.range.to || tick == Time::MAX {
                return Ok(self.engine.snapshot());
            }
            let effects = self.engine.tick(tick);
            if tick >= self.range.from {
                observe(tick, &self.engine.snapshot(), effects)?;
            }
        }
    }
}
