//! One target under its model: its capacities serve their demand up to each step, and take its decisions after each
//! tick.

use super::capacity::ModelledCapacity;
use super::{DemandStep, ModelBinding, ServedInterval};
use crate::metrics::{Labels, OrderedMap, Sample};
use crate::number;
use crate::policy::{Model, PolicySet, Target, Workload};
use crate::rules::TargetState;
use crate::time::{Duration, Time};

pub struct ClosedLoop<'a> {
    index: usize,
    binding: &'a ModelBinding,
    model: &'a Model,
    /// That of the target that has the model, since it is a fact about the units.
    startup: Duration,
    first_size: Option<u32>,
    capacities: OrderedMap<Labels, ModelledCapacity>,
    stepped: Option<Time>,
}

impl<'a> ClosedLoop<'a> {
    pub fn new(policies: &PolicySet, index: usize, binding: &'a ModelBinding) -> Option<Self> {
        Some(ClosedLoop {
            index,
            binding,
            model: binding.owner().model.as_ref()?,
            startup: binding.owner().startup,
            first_size: certain_start(&policies.targets[index]),
            capacities: OrderedMap::default(),
            stepped: None,
        })
    }

    fn capacity(&mut self, labels: &Labels) -> &mut ModelledCapacity {
        let position = self.capacities.get_index_of(labels).unwrap_or_else(|| {
            let new = ModelledCapacity::new(self.binding, labels, self.first_size);
            self.capacities.insert_full(labels.clone(), new).0
        });
        &mut self.capacities[position]
    }

    /// Serves the demand up to its time. Gives the modelled samples of that time, and what was done.
    pub fn step(&mut self, demand: &DemandStep, samples: &mut Vec<Sample>, served: &mut Vec<ServedInterval>) {
        self.divide(demand);
        let now = demand.time;
        let mut since = self.stepped.replace(now).unwrap_or(now);
        // The supply changes when units start, which may be between two steps.
        while let Some(start) = self.next_start(since).filter(|&start| start < now) {
            self.serve(since, start, served);
            since = start;
        }
        self.serve(since, now, served);
        for capacity in self.capacities.values_mut() {
            capacity.send(now, self.model.full, samples);
        }
        self.capacities.retain(|_, capacity| capacity.has_started || capacity.has_series);
    }

    fn divide(&mut self, demand: &DemandStep) {
        for capacity in self.capacities.values_mut() {
            capacity.take_no_series(demand.others.as_ref());
        }
        for (labels, inflow) in &demand.capacities {
            self.capacity(labels).take(inflow);
        }
    }

    fn next_start(&self, after: Time) -> Option<Time> {
        self.capacities.values().filter_map(|capacity| capacity.next_start(after, self.startup)).min()
    }

    fn serve(&mut self, since: Time, time: Time, served: &mut Vec<ServedInterval>) {
        for (labels, capacity) in &mut self.capacities {
            let length = if capacity.has_started { time - since } else { Duration::ZERO };
            capacity.serve(time, length, self.startup, self.model);
            if let Some((ordered, serving)) = capacity.ordered.zip(capacity.serving) {
                let (target, labels, load) = (self.index, labels.clone(), capacity.load);
                served.push(ServedInterval { target, labels, time, length, ordered, serving, load });
            }
        }
    }

    /// Takes the decisions of the target's tick.
    pub fn follow(&mut self, now: Time, state: &TargetState) {
        let (present, startup) = (&state.capacities, self.startup);
        for (labels, capacity) in present {
            self.capacity(labels).follow(now, startup, capacity);
        }
        if self.capacities.len() > present.len() {
            for (_, lacking) in self.capacities.iter_mut().filter(|(labels, _)| !present.contains_key(*labels)) {
                lacking.stand_at_start(self.first_size);
            }
        }
    }
}

/// Where the definition alone says that a capacity starts. Otherwise, the model learns it from the first tick.
fn certain_start(target: &Target) -> Option<u32> {
    let is_observed = target.current.is_some() || matches!(target.workload, Some(Workload::Pool(_)));
    let min = target.min.constant.filter(|_| !is_observed);
    target.initial.or(min.map(|min| number::round_up(min) as u32))
}
