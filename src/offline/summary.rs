//! What a replay came to: decisions, time spent unknown and why, and capacity-hours.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::waits::{Waits, write_shares};
use super::{Range, Recording};
use crate::admission::DeskView;
use crate::decision::Decision;
use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::metrics::Name;
use crate::number::Short;
use crate::policy::{EventKind, Kind, MetricKind, POOL_METRICS, Policy, PolicySet, Rule, zone};
use crate::rules::{Instance, RuleState, TargetState};
use crate::time::{Duration, Time};

/// How many decisions are listed from each end.
const LISTED: usize = 15;

pub struct Summary {
    policies: Arc<PolicySet>,
    range: Range,
    samples: usize,
    events: usize,
    jobs: usize,
    waits: Waits,
    desk: DeskView,
    metrics: BTreeSet<Name>,
    providers: BTreeSet<String>,
    ticks: u64,
    decisions: usize,
    first: Vec<Decision>,
    last: VecDeque<Decision>,
    counts: BTreeMap<(Kind, Name), BTreeMap<EventKind, u64>>,
    rules: Vec<RuleTally>,
    targets: Vec<TargetTally>,
}

#[derive(Clone, Default)]
struct RuleTally {
    ticks: u64,
    last: Option<Time>,
    had_instance: bool,
    values: Option<(f64, f64)>,
    /// Ticks on which some instance was unknown, by the first reason.
    unknown: BTreeMap<String, u64>,
    partial: u64,
    idle: u64,
    conflicts: u64,
}

#[derive(Clone, Default)]
struct TargetTally {
    /// The total of its capacities, and since when.
    present: Option<(Time, f64)>,
    extremes: Option<(f64, f64)>,
    capacity_hours: f64,
}

fn widen(extremes: &mut Option<(f64, f64)>, value: f64) {
    let (low, high) = extremes.unwrap_or((value, value));
    *extremes = Some((low.min(value), high.max(value)));
}

impl RuleTally {
    /// Idle ticks that the engine passed over count as this one does.
    fn note(&mut self, now: Time, every: Duration, state: &RuleState) {
        let instances = || state.instances.values();
        let ticks = self.last.replace(now).map_or(1, |last| (now - last).count(every));
        self.ticks += ticks;
        self.had_instance |= !state.instances.is_empty();
        instances()
            .filter_map(|instance| instance.value.as_ref().ok())
            .for_each(|value| widen(&mut self.values, value.number));
        self.partial += u64::from(instances().any(|instance| instance.grade() == Grade::Partial));
        self.conflicts += u64::from(instances().any(Instance::is_in_conflict));
        let reasons = || state.vacancy.iter().chain(instances().filter_map(Instance::why_unjudged));
        match reasons().find(|why| why.grade() == Grade::Unknown) {
            Some(reason) => *self.unknown.entry(reason.in_general()).or_default() += ticks,
            None if reasons().any(Unknown::is_idle) => self.idle += ticks,
            None => {}
        }
    }
}

impl TargetTally {
    fn note(&mut self, now: Time, state: &TargetState) {
        self.capacity_hours = self.hours_until(now);
        let total =
            state.capacities.values().filter_map(|capacity| capacity.acting()).map(f64::from).reduce(|a, b| a + b);
        self.present = total.map(|total| (now, total));
        total.into_iter().for_each(|total| widen(&mut self.extremes, total));
    }

    fn hours_until(&self, end: Time) -> f64 {
        self.capacity_hours + self.present.map_or(0.0, |(since, total)| total * (end - since).as_seconds() / 3600.0)
    }
}

impl Summary {
    pub fn new(policies: Arc<PolicySet>, recording: &Recording, range: Range) -> Summary {
        Summary {
            range,
            samples: recording.samples().len(),
            events: recording.events.len(),
            jobs: recording.jobs.len(),
            waits: Waits::default(),
            desk: DeskView::default(),
            metrics: recording.metrics(),
            providers: recording
                .events
                .iter()
                .filter_map(|event| event.provider.get("provider"))
                .map(String::from)
                .collect(),
            ticks: 0,
            decisions: 0,
            first: Vec::new(),
            last: VecDeque::new(),
            counts: BTreeMap::new(),
            rules: vec![RuleTally::default(); policies.rules.len()],
            targets: vec![TargetTally::default(); policies.targets.len()],
            policies,
        }
    }

    pub fn finish(&mut self, range: Range, end: &Snapshot) {
        (self.range, self.desk) = (range, end.desk.clone());
    }

    pub fn note(&mut self, now: Time, ticked: Option<&Snapshot>, decisions: Vec<Decision>) {
        if let Some(snapshot) = ticked {
            self.ticks += 1;
            for ((tally, state), rule) in self.rules.iter_mut().zip(&snapshot.rules).zip(&self.policies.rules) {
                (state.ticked == Some(now)).then(|| tally.note(now, rule.common.every, state));
            }
            self.targets.iter_mut().zip(&snapshot.targets).for_each(|(tally, state)| tally.note(now, state));
        }
        for decision in decisions {
            self.waits.note(&decision);
            self.decisions += 1;
            *self
                .counts
                .entry((decision.kind, decision.name.clone()))
                .or_default()
                .entry(decision.event)
                .or_default() += 1;
            if self.first.len() < LISTED {
                self.first.push(decision);
            } else {
                self.last.drain(..(self.last.len() + 1).saturating_sub(LISTED));
                self.last.push_back(decision);
            }
        }
    }

    /// The signs that policies and data do not fit each other.
    pub fn warnings(&self) -> Vec<String> {
        if self.ticks == 0 && self.policies.ticking().next().is_some() {
            return vec![format!(
                "no tick falls between {} and {}; --to runs on past the data",
                self.range.from, self.range.to
            )];
        }
        let mut warnings: Vec<String> = self.policies.all().filter_map(|policy| self.unseen(policy)).collect();
        if !warnings.is_empty() {
            let some = |names: Vec<&str>| match names.len() {
                0 => "none".into(),
                1..=50 => names.join(", "),
                count => format!("{} and {} more", names[..50].join(", "), count - 50),
            };
            let providers = (!self.providers.is_empty())
                .then(|| format!("; providers: {}", some(self.providers.iter().map(|name| &**name).collect())));
            warnings.push(format!(
                "the metrics in the data: {}{}",
                some(self.metrics.iter().map(|name| &**name).collect()),
                providers.unwrap_or_default()
            ));
        }
        let unstarted = self.policies.targets.iter().zip(&self.targets).filter(|(_, tally)| tally.extremes.is_none());
        warnings.extend(unstarted.map(|(target, _)| match &target.by[..] {
            [] => {
                format!("target {} never had a capacity: its `min` or `current` was always unknown", target.common.name)
            }
            by => format!(
                "target {} never had a capacity: no known series has the labels [{}]",
                target.common.name,
                by.join(", ")
            ),
        }));
        warnings
    }

    fn unseen(&self, policy: Policy) -> Option<String> {
        let inputs = self.policies.inputs(self.policies.read_by(policy));
        let absent = inputs.iter().filter(|metric| match metric.kind {
            MetricKind::Builtin(_) => self.providers.is_empty() && self.policies.pools.is_empty(),
            _ if POOL_METRICS.contains(&&*metric.name) => self.policies.pools.is_empty(),
            _ => !self.metrics.contains(&metric.name),
        });
        let mut absent: Vec<String> = absent.map(|metric| metric.name.to_string()).collect();
        let tally = self.rules.get(policy.index).filter(|_| policy.kind == Kind::Rule);
        if absent.is_empty() && tally.is_some_and(|tally| !tally.had_instance && tally.ticks > 0) {
            absent.push(self.policies[self.policies.rules[policy.index].reading].selector.to_string());
        }
        (!absent.is_empty())
            .then(|| format!("{} {} never saw {}", policy.kind, policy.common.name, absent.join(" or ")))
    }

    fn counted(&self, kind: Kind, name: &Name) -> String {
        let Some(counts) = self.counts.get(&(kind, name.clone())) else { return "none".into() };
        counts.iter().map(|(event, count)| format!("{count} {event}")).collect::<Vec<_>>().join(", ")
    }

    fn write_rule(&self, f: &mut fmt::Formatter, rule: &Rule, tally: &RuleTally) -> fmt::Result {
        let time = |ticks: u64| {
            format!("{} ({:.1}%)", rule.common.every.times(ticks as f64), 100.0 * ticks as f64 / tally.ticks as f64)
        };
        writeln!(f, "\nrule {}", rule.common.name)?;
        if rule.target.is_none() {
            writeln!(f, "  decisions       {}", self.counted(Kind::Rule, &rule.common.name))?;
        }
        if let Some((low, high)) = tally.values {
            writeln!(f, "  value           {} to {}; equilibrium: {}", Short(low), Short(high), zone(rule))?;
        }
        if tally.unknown.is_empty() {
            writeln!(f, "  unknown         never")?;
        }
        for (reason, &ticks) in &tally.unknown {
            writeln!(f, "  unknown         {}: {reason}", time(ticks))?;
        }
        for (what, ticks, effect) in [
            ("partial ", tally.partial, "it could add but not reduce"),
            ("idle    ", tally.idle, "there was nothing to measure"),
            ("conflict", tally.conflicts, "both sides were met"),
        ] {
            if ticks > 0 {
                writeln!(f, "  {what}        {}: {effect}", time(ticks))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Range { from, to } = self.range;
        let counts = [(self.samples, "samples"), (self.events, "events"), (self.jobs, "jobs")];
        let records: Vec<String> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        writeln!(f, "Replayed {} from {from} to {to}.", records.join(" and "))?;
        writeln!(f, "It gave {} decisions{}", self.decisions, if self.decisions == 0 { "." } else { ":" })?;
        let unlisted = self.decisions - self.first.len() - self.last.len();
        for (index, decision) in self.first.iter().chain(&self.last).enumerate() {
            if index == self.first.len() && unlisted > 0 {
                writeln!(f, "  … {unlisted} more; --format json lists them all")?;
            }
            writeln!(f, "  {}  {decision}, as {}", decision.time, decision.reason)?;
        }
        self.policies.rules.iter().zip(&self.rules).try_for_each(|(rule, tally)| self.write_rule(f, rule, tally))?;
        for (target, tally) in self.policies.targets.iter().zip(&self.targets) {
            writeln!(
                f,
                "\ntarget {}\n  decisions       {}",
                target.common.name,
                self.counted(Kind::Target, &target.common.name)
            )?;
            if let Some((low, high)) = tally.extremes {
                writeln!(
                    f,
                    "  capacity        {low} to {high}, {} at the end",
                    tally.present.map_or(0.0, |(_, total)| total)
                )?;
                writeln!(f, "  capacity-hours  {}", Short(tally.hours_until(to)))?;
            }
        }
        for Policy { kind, common, .. } in self.policies.all().filter(|policy| policy.kind > Kind::Target) {
            writeln!(f, "\n{kind} {}\n  decisions       {}", common.name, self.counted(kind, &common.name))?;
            match kind {
                Kind::Pool => self
                    .waits
                    .of(&common.name)
                    .try_for_each(|(priority, waits)| writeln!(f, "  {:<15} {waits}", format!("{priority} waits")))?,
                Kind::Share => write_shares(f, &self.desk, &common.name)?,
                _ => {}
            }
        }
        Ok(())
    }
}
