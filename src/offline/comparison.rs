//! Two policy sets over the same history, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::waits::{WaitFigures, Waits};
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{Direction, EventKind, Kind, Policy, PolicySet};
use crate::time::{Duration, Time};

/// How many moments of difference are listed.
const LISTED: usize = 5;

/// What one set did, noted tick by tick.
pub struct Course {
    policies: Arc<PolicySet>,
    pub decisions: Vec<Decision>,
    /// By rule, and by target: the time during which `add` was met.
    wanting: [Vec<Integral>; 2],
    capacities: Vec<Integral>,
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

#[derive(Clone, Copy)]
pub enum Figure {
    Amount(f64),
    Time(Duration),
}

#[derive(Serialize)]
pub struct Comparison {
    pub figures: Vec<Row>,
    /// At how many moments the decisions differ, and the first of them.
    pub differing: usize,
    pub first_differences: Vec<Difference>,
}

#[derive(Serialize)]
pub struct Row {
    pub kind: Kind,
    pub name: Name,
    pub figure: String,
    /// None where that set has no such thing.
    pub old: Option<Figure>,
    pub new: Option<Figure>,
}

/// The decisions of a moment that only one set made.
#[derive(Serialize)]
pub struct Difference {
    pub time: Time,
    pub old: Vec<Decision>,
    pub new: Vec<Decision>,
}

impl Course {
    pub fn new(policies: Arc<PolicySet>) -> Course {
        let [rules, targets] = [policies.rules.len(), policies.targets.len()].map(|n| vec![Integral::default(); n]);
        Course { policies, decisions: Vec::new(), capacities: targets.clone(), wanting: [rules, targets] }
    }

    pub fn note(&mut self, now: Time, ticked: Option<&Snapshot>, decisions: &[Decision]) {
        self.decisions.extend_from_slice(decisions);
        let (Some(snapshot), [rules, targets]) = (ticked, &mut self.wanting) else { return };
        for (wanting, state) in rules.iter_mut().zip(&snapshot.rules).filter(|(_, state)| state.ticked == Some(now)) {
            wanting.set(now, state.instances.values().any(|instance| instance.side(Direction::Add).is_met()).into());
        }
        for (index, (target, state)) in self.policies.targets.iter().zip(&snapshot.targets).enumerate() {
            targets[index].set(now, target.rules.iter().any(|&rule| rules[rule].level > 0.0).into());
            let capacities = state.capacities.values().filter_map(|capacity| capacity.acting());
            self.capacities[index].set(now, capacities.map(f64::from).sum());
        }
    }

    fn figures(&self, end: Time) -> Vec<((Kind, Name, String), Figure)> {
        let (mut waits, mut by_policy) = (Waits::default(), BTreeMap::<_, Vec<&Decision>>::new());
        for decision in &self.decisions {
            waits.note(decision);
            by_policy.entry((decision.kind, &decision.name)).or_default().push(decision);
        }
        let mut figures = Vec::new();
        for Policy { kind, index, common } in self.policies.all() {
            let own = by_policy.remove(&(kind, &common.name)).unwrap_or_default();
            let mut add = |figure: &str, value| figures.push(((kind, common.name.clone(), figure.into()), value));
            let count = |count: usize| Figure::Amount(count as f64);
            let events: &[EventKind] = match kind {
                Kind::Rule if self.policies.rules[index].target.is_none() => &[EventKind::Add, EventKind::Reduce],
                Kind::Watchdog => &[EventKind::Trip],
                Kind::Alert => &[EventKind::Fire],
                Kind::Pool => &[EventKind::Grant, EventKind::Reject, EventKind::Timeout],
                Kind::Rule | Kind::Target | Kind::Share => &[],
            };
            for event in events {
                add(&event.to_string(), count(own.iter().filter(|decision| decision.event == *event).count()));
            }
            if matches!(kind, Kind::Target | Kind::Share) {
                add("changes", count(own.len()));
            }
            if kind == Kind::Target {
                add("reversals", count(reversals(&own)));
                add("capacity-hours", Figure::Amount(self.capacities[index].seconds_until(end) / 3600.0));
            }
            if let Some(wanting) = self.wanting.get(kind as usize) {
                add("time meeting add", Figure::Time(Duration::seconds(1).times(wanting[index].seconds_until(end))));
            }
            for (priority, WaitFigures(_, waits)) in waits.of(&common.name).filter(|_| kind == Kind::Pool) {
                for (what, wait) in ["mean", "p95", "longest"].into_iter().zip(waits) {
                    add(&format!("{what} wait, {priority}"), Figure::Time(wait));
                }
            }
        }
        figures
    }
}

/// The changes that went the other way than the last of the same capacity.
fn reversals(changes: &[&Decision]) -> usize {
    let mut rose = BTreeMap::<&Labels, bool>::new();
    let turns = changes.iter().filter(|change| match change.detail {
        Detail::Change { from, to, .. } => rose.insert(&change.labels, to > from) == Some(to < from),
        _ => false,
    });
    turns.count()
}

impl Comparison {
    pub fn new(old: &Course, new: &Course, end: Time) -> Comparison {
        let mut figures = OrderedMap::<_, [Option<Figure>; 2]>::default();
        let mut moments = BTreeMap::<Time, [Vec<&Decision>; 2]>::new();
        for (side, course) in [old, new].into_iter().enumerate() {
            course
                .figures(end)
                .into_iter()
                .for_each(|(key, value)| figures.entry(key).or_default()[side] = Some(value));
            course.decisions.iter().for_each(|made| moments.entry(made.time).or_default()[side].push(made));
        }
        figures.sort_by(|a, _, b, _| (a.0, &a.1).cmp(&(b.0, &b.1)));
        // As printed, a decision has its outcome but not the numbers that led to it.
        let only = |own: &[&Decision], other: &[&Decision]| -> Vec<Decision> {
            let other: BTreeSet<String> = other.iter().map(ToString::to_string).collect();
            own.iter().filter(|made| !other.contains(&made.to_string())).map(|&made| made.clone()).collect()
        };
        let mut differences = moments
            .into_iter()
            .map(|(time, [old, new])| Difference { time, old: only(&old, &new), new: only(&new, &old) })
            .filter(|difference| !(difference.old.is_empty() && difference.new.is_empty()));
        let first_differences: Vec<_> = differences.by_ref().take(LISTED).collect();
        let row = |((kind, name, figure), [old, new]): (_, [_; 2])| Row { kind, name, figure, old, new };
        Comparison {
            figures: figures.into_iter().map(row).collect(),
            differing: first_differences.len() + differences.count(),
            first_differences,
        }
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Figure::Amount(amount) => crate::number::Short(*amount).fmt(f),
            Figure::Time(time) => time.fmt(f),
        }
    }
}

/// Times are seconds.
impl Serialize for Figure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(match self {
            Figure::Amount(amount) => *amount + 0.0,
            Figure::Time(time) => time.as_seconds(),
        })
    }
}
