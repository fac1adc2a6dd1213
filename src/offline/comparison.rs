//! Two policy sets over the same history, side by side.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::model::{ModelSource, Service, is_change};
use super::{Measure, Summary};
use crate::decision::{Decision, Detail};
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Policy};
use crate::time::Time;

/// How many moments of difference are listed.
const LISTED: usize = 5;

/// What the replay of one set came to.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub summary: &'a Summary,
    pub decisions: &'a [Decision],
}

#[derive(Serialize)]
pub struct Comparison {
    pub figures: Vec<Pairing>,
    /// What bears on whether the service of two targets can be compared.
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

impl Run<'_> {
    /// What became of the models of the `other` side for the targets that have none on its `own`, and which rules its
    /// models do not feed.
    fn notes(&self, own: &str, other: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for (index, (target, model)) in self.summary.policies.targets.iter().zip(&self.summary.models).enumerate() {
            let lacks = format!("The {own} target {} has no model", target.common.name);
            match model {
                ModelSource::Borrowed(_) => {
                    notes.push(format!(
                        "{lacks}, so it ran under that of the {other} one, and its units started as fast."
                    ));
                }
                ModelSource::Unfit(why) => {
                    notes.push(format!("{lacks}, and that of the {other} one does not fit it: {why}."));
                }
                ModelSource::NoModel | ModelSource::Unusable(_) | ModelSource::Own(_) => {}
            }
            notes.extend(self.summary.open_loops(index).iter().map(|warning| format!("The {own} {warning}.")));
        }
        notes
    }

    fn figures(&self, end: Time) -> Vec<(RowKey, Measure)> {
        let mut by_policy = BTreeMap::<_, Vec<&Decision>>::new();
        for decision in self.decisions {
            by_policy.entry((decision.kind, &decision.name)).or_default().push(decision);
        }
        let mut figures = Vec::new();
        for policy in self.summary.policies.all() {
            let own = by_policy.remove(&(policy.kind, &policy.common.name)).unwrap_or_default();
            for (what, figure) in self.figures_of(policy, &own, end) {
                figures.push(((policy.kind, policy.common.name.clone(), what), figure));
            }
        }
        figures
    }

    fn figures_of(&self, policy: Policy, decisions: &[&Decision], end: Time) -> Vec<(String, Measure)> {
        let count = |what: &str, count: usize| (what.to_string(), Measure::Amount(count as f64));
        let events = |event: EventKind| {
            count(&event.to_string(), decisions.iter().filter(|decision| decision.event == event).count())
        };
        let index = policy.index;
        match policy.kind {
            Kind::Rule if self.summary.policies.rules[index].target.is_some() => Vec::new(),
            Kind::Rule => vec![events(EventKind::Add), events(EventKind::Reduce)],
            Kind::Target => {
                let mut figures = vec![
                    count("changes", decisions.iter().filter(|decision| is_change(decision)).count()),
                    count("reversals", reversals(decisions)),
                    ("capacity-hours".into(), Measure::Amount(self.summary.capacity_hours(index, end))),
                ];
                let service = self.summary.service(index);
                figures.extend(service.iter().flat_map(Service::figures).map(|(name, figure)| (name.into(), figure)));
                figures
            }
            Kind::Watchdog => vec![events(EventKind::Trip)],
            Kind::Alert => vec![events(EventKind::Fire)],
            Kind::Pool => {
                let mut figures = vec![events(EventKind::Grant), events(EventKind::Reject), events(EventKind::Timeout)];
                for (priority, waits) in self.summary.waits.of(&policy.common.name) {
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

/// A note for each target that the two sets measure differently, so that one could win by its own claims.
fn unlike_models(old: &Summary, new: &Summary) -> Vec<String> {
    let note = |target: Policy| {
        let name = &target.common.name;
        let theirs = old.models[old.policies.find(Kind::Target, name)?.index].binding()?;
        let ours = new.models[target.index].binding()?;
        if let Some(what) = ours.owners.model_difference(ours.owner, &theirs.owners, theirs.owner) {
            return Some(format!(
                "The two models of target {name} differ in {what}, so their service cannot be compared."
            ));
        }
        (ours.resolution != theirs.resolution).then(|| {
            format!(
                "The demand of target {name} has a value every {} for the old set and every {} for the new, so their \
                 service cannot be compared. Give its query the same `every` in both.",
                theirs.resolution, ours.resolution
            )
        })
    };
    new.policies.of_kind(Kind::Target).filter_map(note).collect()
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
    pub fn new(old: Run, new: Run, end: Time) -> Comparison {
        // Each pair has the old set's part first.
        let mut figures = OrderedMap::<RowKey, [Option<Measure>; 2]>::default();
        let mut moments = BTreeMap::<Time, [Vec<&Decision>; 2]>::new();
        for (side, run) in [old, new].into_iter().enumerate() {
            for (key, figure) in run.figures(end) {
                figures.entry(key).or_default()[side] = Some(figure);
            }
            for decision in run.decisions {
                moments.entry(decision.time).or_default()[side].push(decision);
            }
        }
        // By policy alone, so that the figures of each keep their order.
        figures
            .sort_by(|(kind, name, _), _, (other_kind, other_name, _), _| (kind, name).cmp(&(other_kind, other_name)));
        let rows =
            figures.into_iter().map(|((kind, name, figure), [old, new])| Pairing { kind, name, figure, old, new });

        let notes =
            [old.notes("old", "new"), new.notes("new", "old"), unlike_models(old.summary, new.summary)].concat();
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
