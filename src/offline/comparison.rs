//! Two policy sets over the same history, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::waits::Waits;
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Policy, PolicySet};
use crate::rules::Capacity;
use crate::time::{Duration, Time};
use crate::views::kinds::{RuleView, TargetView};

/// How many moments of difference are listed.
const LISTED: usize = 5;

/// What one set did, noted tick by tick.
pub struct Conduct {
    policies: Arc<PolicySet>,
    pub decisions: Vec<Decision>,
    /// By rule: 1 while it meets `add`.
    rules_meeting_add: Vec<Integral>,
    /// By target: 1 while one of its rules does.
    targets_meeting_add: Vec<Integral>,
    /// By target: the total of its capacities.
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
pub enum Measure {
    Amount(f64),
    Time(Duration),
}

#[derive(Serialize)]
pub struct Comparison {
    pub figures: Vec<Pairing>,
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
    pub fn new(policies: Arc<PolicySet>) -> Conduct {
        Conduct {
            decisions: Vec::new(),
            rules_meeting_add: vec![Integral::default(); policies.rules.len()],
            targets_meeting_add: vec![Integral::default(); policies.targets.len()],
            capacities: vec![Integral::default(); policies.targets.len()],
            policies,
        }
    }

    pub fn note(&mut self, now: Time, ticked: Option<&Snapshot>, decisions: &[Decision]) {
        self.decisions.extend_from_slice(decisions);
        let Some(snapshot) = ticked else { return };
        for (index, meeting_add) in self.rules_meeting_add.iter_mut().enumerate() {
            let rule = RuleView::at(snapshot, index);
            if rule.state.ticked == Some(now) {
                meeting_add.set(now, rule.meets_add().into());
            }
        }
        for (index, target) in self.policies.targets.iter().enumerate() {
            let meets_add = target.rules.iter().any(|&rule| self.rules_meeting_add[rule].level > 0.0);
            self.targets_meeting_add[index].set(now, meets_add.into());
            let total = TargetView::at(snapshot, index).total(Capacity::acting);
            self.capacities[index].set(now, total.unwrap_or(0.0));
        }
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
        let time_meeting_add = |integral: &Integral| {
            ("time meeting add".to_string(), Measure::Time(Duration::seconds(1).times(integral.seconds_until(end))))
        };
        let index = policy.index;
        match policy.kind {
            Kind::Rule => {
                let meeting_add = time_meeting_add(&self.rules_meeting_add[index]);
                match self.policies.rules[index].target {
                    Some(_) => vec![meeting_add],
                    None => vec![events(EventKind::Add), events(EventKind::Reduce), meeting_add],
                }
            }
            Kind::Target => vec![
                count("changes", decisions.len()),
                count("reversals", reversals(decisions)),
                ("capacity-hours".into(), Measure::Amount(self.capacities[index].seconds_until(end) / 3600.0)),
                time_meeting_add(&self.targets_meeting_add[index]),
            ],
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

        let mut comparison = Comparison { figures: rows.collect(), differing: 0, first_differences: Vec::new() };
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

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Measure::Amount(amount) => crate::number::Short(*amount).fmt(f),
            Measure::Time(time) => time.fmt(f),
        }
    }
}

/// Times are seconds.
impl Serialize for Measure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(match self {
            Measure::Amount(amount) => *amount + 0.0,
            Measure::Time(time) => time.as_seconds(),
        })
    }
}
