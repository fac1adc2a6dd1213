//! Runs the models of a replay beside its engine.

use std::borrow::Cow;
use std::io;

use super::closed_loop::ClosedLoop;
use super::{DemandReader, DemandStep, ModelSource, ServedInterval};
use crate::metrics::Sample;
use crate::node::Engine;
use crate::policy::PolicySet;
use crate::time::Time;

pub struct Simulation<'a> {
    /// By target.
    loops: Vec<Option<ClosedLoop<'a>>>,
    feeds: Vec<DemandFeed<'a>>,
    samples: Vec<Sample>,
    /// Of the last step.
    pub served: Vec<ServedInterval>,
}

/// The demand of some of the targets, in order of time.
pub struct DemandFeed<'a> {
    next: Option<Cow<'a, DemandStep>>,
    later: Box<dyn Iterator<Item = io::Result<Cow<'a, DemandStep>>> + 'a>,
}

impl<'a> DemandFeed<'a> {
    pub fn reading(reader: DemandReader<'a>) -> io::Result<DemandFeed<'a>> {
        DemandFeed::new(reader.map(|step| step.map(Cow::Owned)))
    }

    /// Of steps that were read before.
    pub fn repeating(steps: &'a [DemandStep]) -> io::Result<DemandFeed<'a>> {
        DemandFeed::new(steps.iter().map(|step| Ok(Cow::Borrowed(step))))
    }

    fn new(mut steps: impl Iterator<Item = io::Result<Cow<'a, DemandStep>>> + 'a) -> io::Result<DemandFeed<'a>> {
        Ok(DemandFeed { next: steps.next().transpose()?, later: Box::new(steps) })
    }
}

impl<'a> Simulation<'a> {
    /// `models` are by target.
    pub fn new(policies: &'a PolicySet, models: &'a [ModelSource], feeds: Vec<DemandFeed<'a>>) -> Simulation<'a> {
        let closed_loop = |(index, model): (usize, &'a ModelSource)| ClosedLoop::new(policies, index, model.binding()?);
        let loops = models.iter().enumerate().map(closed_loop).collect();
        Simulation { loops, feeds, samples: Vec::new(), served: Vec::new() }
    }

    /// None if there is no model.
    pub fn next_step(&self) -> Option<Time> {
        self.feeds.iter().filter_map(|feed| Some(feed.next.as_ref()?.time)).min()
    }

    /// Serves the demand up to now, and gives the engine the modelled samples. Call it at each
    /// [`Simulation::next_step`], before the engine's own tick of that time.
    pub fn step(&mut self, now: Time, engine: &mut Engine) -> io::Result<()> {
        self.served.clear();
        for feed in &mut self.feeds {
            while let Some(demand) = feed.next.as_ref().filter(|demand| demand.time <= now) {
                if let Some(Some(own)) = self.loops.get_mut(demand.target) {
                    own.step(demand, &mut self.samples, &mut self.served);
                }
                feed.next = feed.later.next().transpose()?;
            }
        }
        engine.samples(&self.samples);
        self.samples.clear();
        Ok(())
    }

    /// Call it after each tick of the engine.
    pub fn follow(&mut self, now: Time, engine: &Engine) {
        for (index, own) in self.loops.iter_mut().enumerate() {
            if let Some(own) = own
                && let Some(state) = engine.target(index).filter(|state| state.ticked == Some(now))
            {
                own.follow(now, state);
            }
        }
    }
}
