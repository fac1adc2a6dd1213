//! What a replay came to: decisions, time spent unknown and why, and capacity-hours.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::excerpt::Excerpt;
use super::model::{Meters, ModelBinding, ModelSource, Service};
use super::tally::{RuleTally, TargetTally};
use super::unanswered::Unanswered;
use super::waits::{Waits, unlisted_groups, write_shares};
use super::{Range, Replay, Tick};
use crate::admission::DeskView;
use crate::decision::Decision;
use crate::engine::Snapshot;
use crate::evidence::Unknown;
use crate::metrics::{Name, OrderedMap};
use crate::number::Short;
use crate::policy::{EventKind, Kind, Metric, MetricKind, POOL_METRICS, Policy, PolicySet, Rule, Target, zone};
use crate::time::{Duration, Time};
use crate::views;
use crate::views::kinds::{RuleView, TargetView};

/// How many decisions are listed from each end.
const LISTED: usize = 15;
/// How many metrics, providers or failures the warnings name.
const MOST_NAMED: usize = 50;

/// Such a replay would look like a quiet one.
#[derive(Debug, thiserror::Error)]
#[error("no policy read anything from {} to {}", .0.from, .0.to)]
pub struct NothingRead(Range);

pub struct Summary {
    pub(super) policies: Arc<PolicySet>,
    range: Range,
    samples: usize,
    /// The time of one that a policy selects: in the range if there is any, or else the last before it.
    selected: Option<Time>,
    events: usize,
    jobs: usize,
    pub(super) waits: Waits,
    desk: DeskView,
    metrics: BTreeSet<Name>,
    providers: BTreeSet<String>,
    ticks: u64,
    decisions: Excerpt,
    counts: BTreeMap<(Kind, Name), BTreeMap<EventKind, u64>>,
    rules: Vec<RuleTally>,
    targets: Vec<TargetTally>,
    /// By target.
    pub(super) models: Vec<ModelSource>,
    faults_of_demand: Vec<Option<String>>,
    meters: Meters,
    unanswered: Unanswered,
    /// Why scripts failed, and when each reason first came.
    failures: OrderedMap<Arc<str>, Time>,
}

impl Summary {
    pub fn new(replay: &Replay) -> Summary {
        let (policies, recording, range) = (replay.policies.clone(), replay.recording, replay.range);
        let fault_of_demand = |model: &ModelSource| match model {
            ModelSource::Own(binding) => binding.fault_of_demand(recording, range),
            ModelSource::Borrowed(_) | ModelSource::NoModel | ModelSource::Unusable(_) | ModelSource::Unfit(_) => None,
        };
        Summary {
            range,
            samples: recording.count_until(range.to),
            selected: recording.selected_near(range),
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
            decisions: Excerpt::new(LISTED),
            counts: BTreeMap::new(),
            rules: vec![RuleTally::default(); policies.rules.len()],
            targets: vec![TargetTally::default(); policies.targets.len()],
            models: replay.models.clone(),
            faults_of_demand: replay.models.iter().map(fault_of_demand).collect(),
            meters: Meters::of_all(replay),
            unanswered: Unanswered::new(replay),
            failures: OrderedMap::default(),
            policies,
        }
    }

    pub fn finish(&mut self, range: Range, end: &Snapshot) {
        self.range = range;
        self.desk = end.desk.clone();
    }

    pub fn note(&mut self, tick: Tick) {
        let now = tick.now;
        self.meters.note(&tick);
        if let Some(snapshot) = tick.snapshot() {
            self.unanswered.note(now, snapshot);
            self.ticks += 1;
            for (index, tally) in self.rules.iter_mut().enumerate() {
                tally.note(now, &RuleView::at(snapshot, index));
            }
            for (index, tally) in self.targets.iter_mut().enumerate() {
                tally.note(now, &TargetView::at(snapshot, index));
            }
        }
        for decision in tick.effects.decisions {
            self.waits.note(&decision);
            let counts = self.counts.entry((decision.kind, decision.name.clone())).or_default();
            *counts.entry(decision.event).or_default() += 1;
            self.decisions.push(decision);
        }
        for failure in tick.effects.script_failures.into_iter().take(MOST_NAMED - self.failures.len()) {
            self.failures.entry(failure).or_insert(now);
        }
    }

    pub(super) fn capacity_hours(&self, target: usize, until: Time) -> f64 {
        self.targets[target].hours_until(until)
    }

    /// By the target's position. None if it ran without a model.
    pub fn service(&self, target: usize) -> Option<Service> {
        // The last capacity also costs from the last tick to the end.
        let capacity_hours = self.capacity_hours(target, self.range.to);
        Some(Service { capacity_hours, ..self.meters.service(target)? })
    }

    /// Fails if the policies need data, and none of them got any.
    pub fn check_read(&self) -> Result<(), NothingRead> {
        let inputs = self.policies.inputs(self.policies.needed_readings());
        let has_desk = !self.policies.pools.is_empty() || !self.policies.shares.is_empty();
        let reads_events = has_desk || inputs.iter().any(|metric| matches!(metric.kind, MetricKind::Builtin(_)));
        // Earlier samples count only if something came of them.
        let is_blind = |tally: &RuleTally| tally.values.is_none() && tally.idle == 0;
        let is_all_unknown = !self.rules.is_empty() && self.rules.iter().all(is_blind) && self.decisions.count == 0;
        let since = if is_all_unknown { self.range.from } else { self.range.from - self.policies.memory() };
        let got_samples = self.selected.is_some_and(|time| time >= since) && self.ticks > 0;
        let got_demand =
            (0..self.targets.len()).any(|target| self.service(target).is_some_and(|own| own.served.is_some()));
        let got_data = got_samples || got_demand || self.jobs > 0 || (reads_events && self.events > 0);
        if got_data || (inputs.is_empty() && !has_desk) { Ok(()) } else { Err(NothingRead(self.range)) }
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
        if let Some(last) = warnings.last_mut() {
            last.push_str(&format!("; the metrics in the data: {}", list(&self.metrics)));
            if !self.providers.is_empty() {
                last.push_str(&format!("; providers: {}", list(&self.providers)));
            }
        }
        warnings.extend((0..self.rules.len()).filter_map(|rule| self.stuck_at_zero(rule)));
        for (target, tally) in self.policies.targets.iter().zip(&self.targets) {
            if tally.extremes.is_none() {
                let why = match &target.by[..] {
                    [] => "its `min` or `current` was always unknown".into(),
                    by => format!("no known series has the labels [{}]", by.join(", ")),
                };
                warnings.push(format!("target {} never had a capacity: {why}", target.common.name));
            }
        }
        warnings.extend((0..self.targets.len()).filter_map(|target| self.fault_of_model(target)));
        warnings.extend((0..self.targets.len()).flat_map(|target| self.open_loops(target)));
        warnings.extend(self.unanswered.warnings());
        warnings.extend(unlisted_groups(&self.desk));
        warnings.extend(self.failures.iter().map(|(failure, time)| format!("{failure}; first at {time}")));
        warnings
    }

    /// A warning if a target has a model, and yet no figures come of it, or the data leaves holes in them.
    fn fault_of_model(&self, index: usize) -> Option<String> {
        let Target { common, by, model, .. } = &self.policies.targets[index];
        let (name, model) = (&common.name, model.as_ref()?);
        if let ModelSource::Unusable(why) = &self.models[index] {
            return Some(format!("target {name} ran without its model, since {why}"));
        }
        let service = self.service(index)?;
        if service.time_unknown == Duration::ZERO {
            return None;
        }
        if let Some(fault) = &self.faults_of_demand[index] {
            return Some(format!("the model of target {name} lacks its demand at times: {fault}"));
        }
        if service.served.is_some() {
            return None;
        }
        let demand = &self.policies[model.demand].selector;
        let labelled = if by.is_empty() { String::new() } else { format!(" with the labels [{}]", by.join(", ")) };
        let may_lack_each = model.each(&self.policies).is_some_and(|each| each.constant.is_none());
        let with_each = if may_lack_each { " together with an `each` above 0" } else { "" };
        Some(format!("the model of target {name} never had a whole value of {demand}{labelled}{with_each}"))
    }

    /// A warning for each rule of a target with a model that reads a metric of which the model says nothing.
    pub(super) fn open_loops(&self, target: usize) -> Vec<String> {
        let Some(binding) = self.models[target].binding() else { return Vec::new() };
        let warning = |rule: &Rule| {
            format!(
                "rule {} reads {}, which stays as it was recorded. If it depends on capacity, the service of target {} \
                 means little. A `model` can work it out only if it is a `backlog` or a `utilization`",
                rule.common.name,
                self.policies[rule.reading].selector.metric,
                self.policies.targets[target].common.name
            )
        };
        binding.unmodelled_rules(&self.policies, target).into_iter().map(warning).collect()
    }

    /// A warning if a rule waits for a modelled utilization that no unit was there to have.
    fn stuck_at_zero(&self, index: usize) -> Option<String> {
        let rule = &self.policies.rules[index];
        let (target, reading) = (rule.target?, rule.reading);
        let (binding, service) = (self.models[target].binding()?, self.service(target)?);
        let had_no_unit = service.served.is_some() && service.capacity_hours == 0.0;
        let is_stuck = had_no_unit && self.rules[index].was_always_vacant();
        (is_stuck && binding.gives_utilization_to(&self.policies, reading)).then(|| {
            format!(
                "rule {} never saw {}, since no unit of target {} served. A utilization cannot scale from zero: set \
                 `min: 1`, or add a rule on the demand",
                rule.common.name, self.policies[reading].selector, self.policies.targets[target].common.name
            )
        })
    }

    /// The demand for lack of which a rule was unknown, if the reason is the NaN that its model then gives.
    fn demand_behind(&self, rule: &Rule, reason: &str) -> Option<String> {
        let binding = self.models[rule.target?].binding()?;
        let demand = binding.owner().model.as_ref()?.demand;
        let mut of_model = binding.series().map(|own| Unknown::NotFinite(own.selector.metric.clone(), Time::MIN));
        let was_unknown = self.service(rule.target?)?.time_unknown > Duration::ZERO;
        (was_unknown && of_model.any(|why| why.in_general() == reason))
            .then(|| binding.owners[demand].selector.to_string())
    }

    /// A warning if the data never had what a policy reads.
    fn unseen(&self, policy: Policy) -> Option<String> {
        if policy.kind == Kind::Rule && self.stuck_at_zero(policy.index).is_some() {
            return None;
        }
        let inputs = self.policies.inputs(self.policies.read_by(policy));
        let absent = inputs.iter().filter(|metric| !self.has_data_for(metric));
        let mut absent: Vec<String> = absent.map(|metric| metric.name.to_string()).collect();
        // The metric was there, so it is the selector that matched no series, or an offset that reached none.
        if absent.is_empty() && policy.kind == Kind::Rule && self.rules[policy.index].was_always_vacant() {
            let reading = self.policies.rules[policy.index].reading;
            let selector = &self.policies[reading].selector;
            absent.push(match self.policies.look_back([reading]) {
                Duration::ZERO => selector.to_string(),
                offset => format!("{selector}, which takes data from {offset} before a tick"),
            });
        }
        if absent.is_empty() {
            return None;
        }
        Some(format!("{} {} never saw {}", policy.kind, policy.common.name, absent.join(" or ")))
    }

    fn has_data_for(&self, metric: &Metric) -> bool {
        let has_pools = !self.policies.pools.is_empty();
        if matches!(metric.kind, MetricKind::Builtin(_)) {
            has_pools || !self.providers.is_empty()
        } else if POOL_METRICS.contains(&&*metric.name) {
            has_pools
        } else {
            let mut modelled = self.models.iter().filter_map(ModelSource::binding).flat_map(ModelBinding::series);
            self.metrics.contains(&metric.name) || modelled.any(|series| series.selector.metric == metric.name)
        }
    }

    fn write_counts(&self, f: &mut fmt::Formatter, kind: Kind, name: &Name) -> fmt::Result {
        let Some(counts) = self.counts.get(&(kind, name.clone())) else { return writeln!(f, "  decisions       none") };
        let counts: Vec<String> = counts.iter().map(|(event, count)| format!("{count} {event}")).collect();
        writeln!(f, "  decisions       {}", counts.join(", "))
    }

    fn write_decisions(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Excerpt { first, last, count, .. } = &self.decisions;
        let write = |f: &mut fmt::Formatter, decision: &Decision| {
            writeln!(f, "  {}  {decision}, as {}", decision.time.timestamp(), decision.reason)
        };
        match count {
            0 => writeln!(f, "It gave 0 decisions.")?,
            1 => writeln!(f, "It gave 1 decision:")?,
            _ => writeln!(f, "It gave {count} decisions:")?,
        }
        for decision in first {
            write(f, decision)?;
        }
        if self.decisions.left_out() > 0 {
            writeln!(f, "  … {} more; --format json lists them all", self.decisions.left_out())?;
        }
        for decision in last {
            write(f, decision)?;
        }
        Ok(())
    }

    fn write_policy(&self, f: &mut fmt::Formatter, policy: Policy) -> fmt::Result {
        let Policy { kind, index, common } = policy;
        writeln!(f, "\n{kind} {}", common.name)?;
        // A rule with a target decides nothing itself.
        if views::target_of(&self.policies, policy).is_none() {
            self.write_counts(f, kind, &common.name)?;
        }
        match kind {
            Kind::Rule => self.write_rule(f, &self.policies.rules[index], &self.rules[index]),
            Kind::Target => self.write_target(f, index),
            Kind::Watchdog | Kind::Alert => Ok(()),
            Kind::Pool => self.waits.write(f, &common.name),
            Kind::Share => write_shares(f, &self.desk, &common.name),
        }
    }

    fn write_target(&self, f: &mut fmt::Formatter, index: usize) -> fmt::Result {
        let tally = &self.targets[index];
        if let Some((low, high)) = tally.extremes {
            writeln!(f, "  capacity        {low} to {high}, {} at the end", tally.latest())?;
            writeln!(f, "  capacity-hours  {}", Short(tally.hours_until(self.range.to)))?;
        }
        // Demand also goes unserved where the target never came to have a capacity.
        let service = self.service(index).filter(|service| tally.extremes.is_some() || service.served.is_some());
        service.map_or(Ok(()), |service| write!(f, "{service}"))
    }

    fn write_rule(&self, f: &mut fmt::Formatter, rule: &Rule, tally: &RuleTally) -> fmt::Result {
        let time = |ticks: u64| {
            format!("{} ({:.1}%)", rule.common.every.times(ticks as f64), 100.0 * ticks as f64 / tally.ticks as f64)
        };
        if let Some((low, high)) = tally.values {
            let name = if rule.track.is_some() { "goal" } else { "equilibrium" };
            writeln!(f, "  value           {} to {}; {name}: {}", Short(low), Short(high), zone(rule))?;
        }
        if tally.unknown.is_empty() {
            writeln!(f, "  unknown         never")?;
        }
        for (reason, &ticks) in &tally.unknown {
            let of_model =
                self.demand_behind(rule, reason).map(|demand| format!("the model lacked its demand, {demand}"));
            writeln!(f, "  unknown         {}: {}", time(ticks), of_model.as_ref().unwrap_or(reason))?;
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
        self.write_decisions(f)?;
        for policy in self.policies.all() {
            self.write_policy(f, policy)?;
        }
        Ok(())
    }
}

fn list(names: &BTreeSet<impl AsRef<str>>) -> String {
    let named = names.iter().take(MOST_NAMED).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".into(),
        1..=MOST_NAMED => named,
        count => format!("{named} and {} more", count - MOST_NAMED),
    }
}
