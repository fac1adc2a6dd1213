//! Two policy sets over the same history, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::model::{Basis, Meters, Service, Step};
use super::waits::Waits;
use super::{Measure, Replay};
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Policy, PolicySet, Target};
use crate::rules::Capacity;
use crate::time::Time;
use crate::views::kinds::TargetView;

/// How many moments of difference are listed.
const LISTED: usize = 5;

/// What one set did, noted tick by tick.
pub struct Conduct {
    policies: Arc<PolicySet>,
    pub decisions: Vec<Decision>,
    /// By target: the total of its capacities.
    capacities: Vec<Integral>,
    bases: Vec<Basis>,
    meters: Meters,
}

/// The area under a level that holds until it is next set.
#[derive(Clone, Copy, Default)]
struct Integral {
    since: Time,
    level: f64,
    area: f64,
}

impl Integral {
    fn set(&mut self, now: Time, level: f64) {
        *self = Integral { since: now, level, area: self.seconds_until(now) };
    }

    fn seconds_until(&self, end: Time) -> f64 {
        self.area + self.level * (end - self.since).as_seconds()
    }
}

#[derive(Serialize)]
pub struct Comparison {
    pub figures: Vec<Pairing>,
    /// Of targets that have a model in only one of the sets.
    pub notes: Vec<String>,
    /// At how many moments the decisions differ, and the first of them.
    pub differing: usize,
    pub first_differences: Vec<Difference>,
}

/// One measure of one policy, under both sets.
#[derive(Serialize)]
pub struct Pairing {
    pub kind: Kind,
    pub name: Name,
    pub figure: String,
    /// None where that set has no such thing.
    pub old: Option<Measure>,
    pub new: Option<Measure>,
}

/// The decisions of a moment that only one set made.
#[derive(Serialize)]
pub struct Difference {
    pub time: Time,
    pub old: Vec<Decision>,
    pub new: Vec<Decision>,
}

/// A policy, and what is measured of it.
type RowKey = (Kind, Name, String);

impl Conduct {
    pub fn new(replay: &Replay) -> Conduct {
        Conduct {
            policies: replay.policies.clone(),
            decisions: Vec::new(),
            capacities: vec![Integral::default(); replay.policies.targets.len()],
            bases: replay.bases.clone(),
            meters: Meters::of_all(replay),
        }
    }

    pub fn note(&mut self, now: Time, ticked: Option<&Snapshot>, steps: &[Step], decisions: &[Decision]) {
        self.decisions.extend_from_slice(decisions);
        self.meters.note(steps, decisions);
        let Some(snapshot) = ticked else { return };
        for (index, capacity) in self.capacities.iter_mut().enumerate() {
            capacity.set(now, TargetView::at(snapshot, index).total(Capacity::acting).unwrap_or(0.0));
        }
    }

    /// What became of the models of the `other` side, for the targets that have none on its `own`.
    fn notes(&self, own: &str, other: &str) -> Vec<String> {
        let note = |(target, basis): (&Target, &Basis)| {
            let name = &target.common.name;
            match basis {
                Basis::Borrowed(_) => Some(format!(
                    "The {own} target {name} has no model, so it ran under that of the {other} one, and its units started as fast."
                )),
                Basis::Unfit(why) => Some(format!(
                    "The {own} target {name} has no model, and that of the {other} one does not fit it: {why}."
                )),
                Basis::NoModel | Basis::NoDemand | Basis::Own(_) => None,
            }
        };
        self.policies.targets.iter().zip(&self.bases).filter_map(note).collect()
    }

    fn figures(&self, end: Time) -> Vec<(RowKey, Measure)> {
        let mut waits = Waits::default();
        let mut by_policy = BTreeMap::<_, Vec<&Decision>>::new();
        for decision in &self.decisions {
            waits.note(decision);
            by_policy.entry((decision.kind, &decision.name)).or_default().push(decision);
        }
        let mut figures = Vec::new();
        for policy in self.policies.all() {
            let own = by_policy.remove(&(policy.kind, &policy.common.name)).unwrap_or_default();
            for (what, figure) in self.figures_of(policy, &own, &waits, end) {
                figures.push(((policy.kind, policy.common.name.clone(), what), figure));
            }
        }
        figures
    }

    fn figures_of(&self, policy: Policy, decisions: &[&Decision], waits: &Waits, end: Time) -> Vec<(String, Measure)> {
        let count = |what: &str, count: usize| (what.to_string(), Measure::Amount(count as f64));
        let events = |event: EventKind| {
            count(&event.to_string(), decisions.iter().filter(|decision| decision.event == event).count())
        };
        let index = policy.index;
        match policy.kind {
            Kind::Rule if self.policies.rules[index].target.is_some() => Vec::new(),
            Kind::Rule => vec![events(EventKind::Add), events(EventKind::Reduce)],
            Kind::Target => {
                let mut figures = vec![
                    count("changes", decisions.len()),
                    count("reversals", reversals(decisions)),
                    ("capacity-hours".into(), Measure::Amount(self.capacities[index].seconds_until(end) / 3600.0)),
                ];
                let service = self.meters.service(index);
                figures.extend(service.iter().flat_map(Service::figures).map(|(name, figure)| (name.into(), figure)));
                figures
            }
            Kind::Watchdog => vec![events(EventKind::Trip)],
            Kind::Alert => vec![events(EventKind::Fire)],
            Kind::Pool => {
                let mut figures = vec![events(EventKind::Grant), events(EventKind::Reject), events(EventKind::Timeout)];
                for (priority, waits) in waits.of(&policy.common.name) {
                    for (what, wait) in [("mean", waits.mean), ("p95", waits.p95), ("longest", waits.longest)] {
                        figures.push((format!("{what} wait, {priority}"), Measure::Time(wait)));
                    }
                }
                figures
            }
            Kind::Share => vec![count("changes", decisions.len())],
        }
    }
}

/// How many changes went the other way than the last of the same capacity.
fn reversals(decisions: &[&Decision]) -> usize {
    let mut last_rose = BTreeMap::<&Labels, bool>::new();
    let mut count = 0;
    for decision in decisions {
        let Detail::Change { from, to, .. } = decision.detail else { continue };
        let rose_before = last_rose.insert(&decision.labels, to > from);
        let falls = to < from;
        if rose_before == Some(falls) {
            count += 1;
        }
    }
    count
}

impl Comparison {
    pub fn new(old: &Conduct, new: &Conduct, end: Time) -> Comparison {
        // Each pair has the old set's part first.
        let mut figures = OrderedMap::<RowKey, [Option<Measure>; 2]>::default();
        let mut moments = BTreeMap::<Time, [Vec<&Decision>; 2]>::new();
        for (side, conduct) in [old, new].into_iter().enumerate() {
            for (key, figure) in conduct.figures(end) {
                figures.entry(key).or_default()[side] = Some(figure);
            }
            for decision in &conduct.decisions {
                moments.entry(decision.time).or_default()[side].push(decision);
            }
        }
        // By policy alone, so that the figures of each keep their order.
        figures
            .sort_by(|(kind, name, _), _, (other_kind, other_name, _), _| (kind, name).cmp(&(other_kind, other_name)));
        let rows =
            figures.into_iter().map(|((kind, name, figure), [old, new])| Pairing { kind, name, figure, old, new });

        let notes = [old.notes("old", "new"), new.notes("new", "old")].concat();
        let mut comparison = Comparison { figures: rows.collect(), notes, differing: 0, first_differences: Vec::new() };
        for (time, [old, new]) in moments {
            let difference = Difference { time, old: only_in(&old, &new), new: only_in(&new, &old) };
            if difference.old.is_empty() && difference.new.is_empty() {
                continue;
            }
            comparison.differing += 1;
            if comparison.first_differences.len() < LISTED {
                comparison.first_differences.push(difference);
            }
        }
        comparison
    }
}

/// The decisions that `other` lacks. They are compared as printed: by their outcome, not by the numbers that led to it.
fn only_in(own: &[&Decision], other: &[&Decision]) -> Vec<Decision> {
    let other: BTreeSet<String> = other.iter().map(ToString::to_string).collect();
    own.iter().filter(|decision| !other.contains(&decision.to_string())).map(|&decision| decision.clone()).collect()
}
