//! What depends on what: which readings a policy needs, and how often and how long each metric is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{
    Alert, Common, Condition, Formula, Kind, LEARNING_TIME, Metric, MetricId, MetricKind, POOL_METRICS, Policy,
    PolicySet, ReadingId, Rule, Section, team,
};
use crate::metrics::{BUCKET_LABEL, Name, Wanted};
use crate::time::Duration;

/// `healthy` is judged at least this often, so that a window knows of a fault between two ticks.
const HEALTH_EVERY: Duration = Duration::seconds(15);

/// All that matters of a policy for what it reads. A defined metric is computed for each kind of reader on its own, so
/// that no policy changes what another sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reader {
    pub every: Duration,
    pub forget_after: Option<Duration>,
}

impl From<&Common> for Reader {
    fn from(common: &Common) -> Reader {
        Reader { every: common.every, forget_after: common.forget_after }
    }
}

impl Reader {
    /// What a metric's own inputs are read as, when it is computed or queried for this reader.
    pub fn of(self, metric: &Metric) -> Reader {
        let is_health = matches!(metric.kind, MetricKind::Health(_));
        let every = if is_health { self.every.min(HEALTH_EVERY) } else { metric.every.unwrap_or(self.every) };
        Reader { every, ..self }
    }
}

impl PolicySet {
    pub(super) fn bare_readings<'a>(
        &self,
        formulas: impl IntoIterator<Item = &'a Formula>,
    ) -> impl Iterator<Item = ReadingId> {
        formulas.into_iter().flat_map(Formula::metrics).map(|&(_, id)| self[id].bare)
    }

    /// What a reading uses itself.
    pub fn read_by_reading(&self, id: ReadingId) -> impl Iterator<Item = ReadingId> {
        let reading = &self[id];
        let metrics =
            reading.operands().chain(self[reading.metric].healthy).chain(reading.offset.map(|offset| offset.archive));
        let parts = reading.summands.iter().map(|&(summand, _)| summand);
        metrics.map(|metric| self[metric].bare).chain(parts).chain(reading.quantile.map(|quantile| quantile.buckets))
    }

    pub fn read_by_metric(&self, metric: &Metric) -> Vec<ReadingId> {
        match &metric.kind {
            MetricKind::Reading(reading) => vec![*reading],
            MetricKind::Archive(archive) => vec![archive.present],
            MetricKind::Expression(formula) | MetricKind::Health(formula) => self.bare_readings([formula]).collect(),
            MetricKind::Samples | MetricKind::Events | MetricKind::Builtin(_) | MetricKind::Query { .. } => Vec::new(),
        }
    }

    /// These readings and all that they depend on.
    pub fn closure(&self, readings: impl IntoIterator<Item = ReadingId>) -> BTreeSet<ReadingId> {
        let mut pending: Vec<ReadingId> = readings.into_iter().collect();
        let mut found = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self.read_by_reading(id));
                pending.extend(self.read_by_metric(&self[self[id].metric]));
            }
        }
        found
    }

    pub fn reader(&self, policy: Policy) -> Reader {
        match policy.kind {
            Kind::Alert => self.alerts[policy.index].reader(),
            Kind::Rule | Kind::Target | Kind::Watchdog | Kind::Pool | Kind::Share => policy.common.into(),
        }
    }

    /// Whether the pools supply it.
    pub(super) fn is_of_pools(&self, metric: &Metric) -> bool {
        !self.pools.is_empty() && POOL_METRICS.contains(&&*metric.name)
    }

    /// Whether it has a value only when it is asked for one.
    pub(super) fn is_polled(&self, metric: &Metric) -> bool {
        matches!(metric.kind, MetricKind::Query { .. }) || self.is_of_pools(metric)
    }

    /// Every reading that these policies depend on, once for each reader that it has.
    pub fn needs<'a>(&self, policies: impl IntoIterator<Item = Policy<'a>>) -> BTreeSet<(ReadingId, Reader)> {
        let mut pending = Vec::new();
        for policy in policies {
            pending.extend(self.read_by(policy).into_iter().map(|id| (id, self.reader(policy))));
        }
        self.needs_of(pending)
    }

    /// These needs, and all that they lead to.
    pub fn needs_of(&self, mut pending: Vec<(ReadingId, Reader)>) -> BTreeSet<(ReadingId, Reader)> {
        let mut found = BTreeSet::new();
        while let Some((id, reader)) = pending.pop() {
            if found.insert((id, reader)) {
                let metric = &self[self[id].metric];
                pending.extend(self.read_by_reading(id).map(|used| (used, reader)));
                pending.extend(self.read_by_metric(metric).into_iter().map(|input| (input, reader.of(metric))));
            }
        }
        found
    }

    /// The readings that a target and its rules use themselves.
    pub fn read_for_target(&self, index: usize) -> Vec<ReadingId> {
        let target = &self.targets[index];
        let rules =
            target.rules.iter().map(|&index| Policy { kind: Kind::Rule, index, common: &self.rules[index].common });
        let policies = rules.chain([Policy { kind: Kind::Target, index, common: &target.common }]);
        policies.flat_map(|policy| self.read_by(policy)).collect()
    }

    /// Every reading that some policy depends on.
    pub fn needed_readings(&self) -> BTreeSet<ReadingId> {
        self.closure(self.all().flat_map(|policy| self.read_by(policy)))
    }

    /// The metrics that these readings come down to: all but the computed ones.
    pub fn inputs(&self, readings: impl IntoIterator<Item = ReadingId>) -> Vec<&Metric> {
        let ids: BTreeSet<MetricId> = self.closure(readings).into_iter().map(|reading| self[reading].metric).collect();
        ids.into_iter().map(|id| &self[id]).filter(|metric| !metric.is_computed()).collect()
    }

    /// The names under which a replay takes samples.
    pub fn wanted(&self) -> Wanted {
        let recorded = self.inputs(self.replayed_readings()).into_iter().filter(|metric| metric.is_recorded());
        recorded.map(|metric| metric.name.clone()).collect::<Wanted>().with_parameters(self.parameter_names())
    }

    /// Those of a team both with and without its prefix.
    pub fn parameter_names(&self) -> Vec<Name> {
        let mut names = Vec::new();
        for name in self.names(Section::Parameters) {
            let team = self.team_of(name);
            names.extend([name.clone(), team::local(team, name).into()]);
        }
        names
    }

    /// The labels that policies select by, group by or read in scripts.
    pub fn label_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for reading in self.readings.iter() {
            names.extend(reading.selector.matchers.iter().map(|matcher| matcher.label().to_string()));
            if let Some(aggregate) = &reading.aggregate {
                names.extend(aggregate.by.iter().cloned());
            }
            names.extend(reading.quantile.map(|_| BUCKET_LABEL.into()));
        }
        for target in &self.targets {
            names.extend(target.by.iter().cloned());
        }
        for alert in &self.alerts {
            if let Condition::Sequence { by, .. } = &alert.condition {
                names.extend(by.iter().cloned());
            }
        }
        for pool in &self.pools {
            names.extend(pool.label_names().map(String::from));
        }
        names.extend(self.formulas().flat_map(Formula::label_names).map(String::from));
        names
    }

    /// All that are evaluated for instances.
    fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let of_metrics = self.metrics.iter().filter_map(Metric::formula);
        (of_metrics.chain(self.readings.iter().filter_map(|reading| reading.function.formula())))
            .chain(self.rules.iter().flat_map(Rule::formulas))
            .chain(self.targets.iter().flat_map(|target| [&target.min, &target.max]))
            .chain(self.models().filter_map(|(_, model)| model.each(self)))
            .chain(self.watchdogs.iter().map(|watchdog| &watchdog.capacity))
            .chain(self.alerts.iter().flat_map(Alert::formulas))
    }

    /// Whether a metric carries results forward, so that no warm-up is long enough.
    fn uses_previous(&self) -> bool {
        self.replayed_readings().into_iter().any(|id| self[self[id].metric].uses_previous())
    }

    /// The longest window over a built-in metric.
    pub fn activity_window(&self) -> Duration {
        let readings = self.replayed_readings().into_iter().map(|id| &self[id]);
        let on_activity = readings.filter(|reading| matches!(self[reading.metric].kind, MetricKind::Builtin(_)));
        on_activity.map(|reading| reading.window).max().unwrap_or_default()
    }

    /// The [warm-up](PolicySet::warm_up), or none if a replay must begin with its data.
    pub fn enough_warm_up(&self) -> Option<Duration> {
        *self.enough_warm_up.get_or_init(|| (!self.uses_previous()).then(|| self.warm_up()))
    }

    /// How long before its first tick a replay begins. Windows may read metrics that have windows of their own.
    pub fn warm_up(&self) -> Duration {
        self.span_of_windows() + self.look_back(self.replayed_readings()) + self.learning_time()
    }

    fn learning_time(&self) -> Duration {
        if self.rules.iter().any(|rule| rule.serve().is_some()) { LEARNING_TIME } else { Duration::ZERO }
    }

    fn span_of_windows(&self) -> Duration {
        self.readings.iter().map(|reading| reading.window).max().unwrap_or_default().times(4.0)
    }

    /// How far the offsets of these readings reach, with those of the metrics that they read.
    pub fn look_back(&self, readings: impl IntoIterator<Item = ReadingId>) -> Duration {
        let mut by_reading = BTreeMap::<ReadingId, Duration>::new();
        // A reading comes after all that it depends on.
        for id in self.closure(readings) {
            let inputs = self.read_by_reading(id).chain(self.read_by_metric(&self[self[id].metric]));
            let behind = inputs.filter_map(|input| by_reading.get(&input).copied()).max().unwrap_or_default();
            by_reading.insert(id, behind + self[id].offset.map_or(Duration::ZERO, |offset| offset.length));
        }
        by_reading.into_values().max().unwrap_or_default()
    }

    /// How long a sample can bear on decisions, if only by keeping its series from being forgotten.
    pub fn memory(&self) -> Duration {
        let silences = self.needs(self.all()).into_iter().map(|(reading, reader)| self[reading].silence(reader));
        silences.fold(self.span_of_windows(), Duration::max)
            + self.look_back(self.replayed_readings())
            + self.learning_time()
    }
}

/// Tells each metric that is asked for how often that is, and each archive and reading which targets depend on it.
pub fn propagate(set: &mut PolicySet) {
    for (reading, reader) in set.needs(set.all()) {
        let id = set[reading].metric;
        if set.is_polled(&set[id]) {
            let metric = &mut Arc::make_mut(&mut set.metrics)[id.0];
            let every = reader.of(metric).every;
            metric.polled_every = Some(metric.polled_every.map_or(every, |other| other.min(every)));
        }
    }
    for rule in &set.rules {
        if let Some((offset, target)) = set.readings[rule.reading.0].offset.zip(rule.target)
            && let MetricKind::Archive(archive) = &mut Arc::make_mut(&mut set.metrics)[offset.archive.0].kind
        {
            archive.vote = set.targets.get(target).map(|target| target.by.clone());
        }
    }
    for index in 0..set.targets.len() {
        for reading in set.closure(set.read_for_target(index)) {
            Arc::make_mut(&mut set.readings)[reading.0].targets.insert(set.targets[index].common.name.clone());
        }
    }
}
