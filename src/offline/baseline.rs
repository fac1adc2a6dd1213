//! What the replays of many variants of one set have in common, worked out once.

use std::collections::BTreeSet;
use std::io;

use super::model::{DemandReader, DemandStep};
use super::{Range, Recording, Replay};
use crate::engine::Budgets;
use crate::time::{Duration, Time};

/// The most values of demand that are held, at about 200 bytes each. Beyond it, each variant reads its own.
const MOST_HELD: usize = 2_000_000;

pub struct Baseline<'a> {
    pub recording: &'a Recording,
    pub range: Range,
    pub budgets: Budgets,
    /// The only targets that run.
    pub targets: BTreeSet<usize>,
    /// Those of them that run under a model.
    pub modelled: BTreeSet<usize>,
    demand: Option<Vec<DemandStep>>,
}

impl<'a> Baseline<'a> {
    /// `warm_up` is the longest that a variant takes.
    pub fn new(original: &Replay<'a>, targets: BTreeSet<usize>, warm_up: Duration) -> io::Result<Baseline<'a>> {
        let &Replay { recording, range, budgets, start, .. } = original;
        let bindings = || targets.iter().filter_map(|&target| Some((target, original.models[target].binding()?)));
        let first = recording.extent().map_or(start, |(first, _)| first);
        let reader = DemandReader::new(recording, bindings(), budgets, start.min(first.max(range.from - warm_up)));
        let (demand, modelled) = (read_all(reader, range.to)?, bindings().map(|(target, _)| target).collect());
        Ok(Baseline { recording, range, budgets, targets, modelled, demand })
    }

    /// None if it is too much to hold.
    pub fn demand_from(&self, start: Time) -> Option<&[DemandStep]> {
        let all = self.demand.as_ref()?;
        Some(&all[all.partition_point(|step| step.time < start)..])
    }
}

fn read_all(reader: DemandReader, until: Time) -> io::Result<Option<Vec<DemandStep>>> {
    let (mut steps, mut held) = (Vec::new(), 0);
    for step in reader {
        let step = step?;
        if step.time > until {
            break;
        }
        held += step.size();
        if held > MOST_HELD {
            return Ok(None);
        }
        steps.push(step);
    }
    Ok(Some(steps))
}
