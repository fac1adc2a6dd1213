//! One target under its model: the demand is divided among its capacities before each tick, and their decisions are
//! followed after it.

use super::capacity::{Demand, ModelledCapacity};
use super::{Load, Plan, Step};
use crate::engine::Snapshot;
use crate::evidence::{Table, Whereabouts};
use crate::metrics::{Labels, OrderedMap, Sample};
use crate::number;
use crate::policy::{Model, PolicySet, Target, Workload};
use crate::readings::{Bindings, TickView};
use crate::time::{Duration, Time};

pub struct ClosedLoop<'a> {
    index: usize,
    pub target: &'a Target,
    /// The target that has the model: the same, unless that is borrowed.
    pub owner: &'a Target,
    pub model: &'a Model,
    plan: &'a Plan,
    capacities: OrderedMap<Labels, ModelledCapacity>,
    stepped: Option<Time>,
}

impl<'a> ClosedLoop<'a> {
    pub fn new(policies: &'a PolicySet, index: usize, owners: &'a PolicySet, plan: &'a Plan) -> Option<Self> {
        let (target, owner) = (&policies.targets[index], &owners.targets[plan.owner]);
        let model = owner.model.as_ref()?;
        let mut new =
            ClosedLoop { index, target, owner, model, plan, capacities: OrderedMap::default(), stepped: None };
        if target.by.is_empty() {
            new.capacity(&Labels::default());
        }
        Some(new)
    }

    fn capacity(&mut self, labels: &Labels) -> &mut ModelledCapacity {
        let position = self.capacities.get_index_of(labels).unwrap_or_else(|| {
            let new = ModelledCapacity::new(self.plan, labels, certain_start(self.target));
            self.capacities.insert_full(labels.clone(), new).0
        });
        &mut self.capacities[position]
    }

    /// Serves the demand up to the time of the view. Gives the samples for the target's tick, and what was done.
    pub fn step(&mut self, view: &TickView, samples: &mut Vec<Sample>, steps: &mut Vec<Step>) {
        let (time, model) = (view.now, self.model);
        let elapsed = self.stepped.replace(time).map_or(Duration::ZERO, |last| time - last);
        self.divide(&view.read_for_vote(model.demand, &self.target.by));
        self.take_recorded_backlogs(view);
        for (labels, capacity) in &mut self.capacities {
            let length = if capacity.has_started { elapsed } else { Duration::ZERO };
            let serving = capacity.serving(time, self.owner.startup);
            let load = match (capacity.demand, serving, each(view, model, labels)) {
                (Demand::Known(demand), Some(serving), Some(each)) => {
                    let periods = length.as_seconds() / model.per.as_seconds();
                    Some(Load::new(demand, each, serving, periods, model.backlog.map(|_| capacity.waiting)))
                }
                (Demand::NoSeries | Demand::Known(_) | Demand::Unknown, ..) => None,
            };
            capacity.waiting = load.and_then(|load| load.backlog).unwrap_or(capacity.waiting);
            if capacity.demand == Demand::NoSeries {
                capacity.end_series(time, samples);
            } else {
                capacity.send(time, load.as_ref(), serving.unwrap_or(0), model.full, samples);
            }
            if let Some((ordered, serving)) = capacity.ordered.zip(serving) {
                steps.push(Step { target: self.index, labels: labels.clone(), time, length, ordered, serving, load });
            }
        }
        self.capacities.retain(|_, capacity| capacity.has_started || capacity.demand != Demand::NoSeries);
    }

    /// Afterwards, only a capacity of `by` whose series have ended has none.
    fn divide(&mut self, table: &Table) {
        let by = &self.target.by;
        for capacity in self.capacities.values_mut() {
            capacity.demand = Demand::NoSeries;
        }
        for (labels, value) in table.rows.iter().filter(|(labels, _)| labels.has_all(by)) {
            self.capacity(&labels.keep(by)).demand.add(value);
        }
        for (labels, capacity) in self.capacities.iter_mut().filter(|(_, own)| own.demand == Demand::NoSeries) {
            if let Some(default) = table.default_for(labels) {
                capacity.demand.add(&Ok(default));
            } else if by.is_empty() || table.whereabouts(labels) != Whereabouts::Ended {
                capacity.demand = Demand::Unknown;
            }
        }
    }

    /// Until a capacity starts, its backlog is the recorded one.
    fn take_recorded_backlogs(&mut self, view: &TickView) {
        let Some((reading, series)) = self.model.backlog.zip(self.plan.backlog.as_ref()) else { return };
        if self.capacities.values().all(|capacity| capacity.has_started) {
            return;
        }
        for capacity in self.capacities.values_mut().filter(|capacity| !capacity.has_started) {
            capacity.waiting = 0.0;
        }
        for (labels, value) in view.read(reading).rows {
            if let Some(capacity) = self.capacities.get_mut(&labels.keep(&self.target.by))
                && let Ok(value) = value
                && !capacity.has_started
                && series.selector.matches(&labels)
            {
                capacity.waiting += value.number.max(0.0);
            }
        }
    }

    /// Takes the decisions of the tick that its last step was for.
    pub fn follow(&mut self, now: Time, snapshot: &Snapshot) {
        if self.stepped != Some(now) {
            return;
        }
        let (present, startup) = (&snapshot.targets[self.index].capacities, self.owner.startup);
        for (labels, capacity) in present {
            self.capacity(labels).follow(now, startup, capacity);
        }
        if self.capacities.len() > present.len() {
            for (_, dropped) in self.capacities.iter_mut().filter(|(labels, _)| !present.contains_key(*labels)) {
                dropped.has_started = false;
                dropped.ordered = certain_start(self.target);
            }
        }
    }
}

fn each(view: &TickView, model: &Model, labels: &Labels) -> Option<f64> {
    let value = view.number(model.each(view.policies)?, Bindings::of(labels)).ok()?.whole().ok()?;
    Some(value.number).filter(|&each| each > 0.0)
}

/// Where the definition alone says that a capacity starts. Otherwise, the model learns it from the first tick.
fn certain_start(target: &Target) -> Option<u32> {
    let is_observed = target.current.is_some() || matches!(target.workload, Some(Workload::Pool(_)));
    let min = target.min.constant.filter(|_| !is_observed);
    target.initial.or(min.map(|min| number::round_up(min) as u32))
}
