//! Policies: from YAML and Rhai text to a checked set in which every name is resolved.

mod alert;
mod annotations;
mod body;
mod builtin;
mod checks;
mod common;
mod compiler;
mod connection;
mod constraint;
mod counters;
mod definitions;
mod excerpt;
mod feed;
pub mod fields;
mod formula;
mod influence;
pub mod keys;
mod kind;
mod kubernetes;
mod lint;
mod margin;
mod max_step;
mod meaning;
mod metric;
mod model;
mod modelled;
mod needs;
mod offset;
mod permits;
mod pool;
mod program;
mod quantile;
mod query;
mod reading;
mod receiver;
mod rule;
mod sandboxes;
mod schema;
mod sections;
mod shard;
mod share;
mod source;
mod target;
pub mod team;
mod template;
mod track;
mod values;
mod watchdog;
pub mod yaml;
mod zone;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::{Arc, OnceLock};

pub use alert::{Alert, Condition, Step};
pub use body::Body;
pub use builtin::{ActivityKind, Builtin};
pub use common::{Common, DEFAULT_STREAM, Gauges, Notes};
pub use connection::{Connection, OAuth2, Tls};
pub use constraint::{Constraint, Subject};
pub use feed::{Feed, Origin, Pages};
pub use formula::{Arithmetic, Formula, Inputs, Operand, Question};
pub use influence::Influences;
pub use kind::{EventKind, Kind, Policy};
pub use kubernetes::{CustomResource, KubernetesWorkload, Resource};
pub use margin::Margin;
pub use max_step::{MaxStep, StepSize};
pub use metric::{Metric, MetricId, MetricKind};
pub use model::Model;
pub use modelled::ModelledSeries;
pub use needs::Reader;
pub use offset::{Archive, Offset};
pub use pool::{POOL_METRICS, Pool, Priority, QueueOrder, Standing};
pub use program::Program;
pub use quantile::Quantile;
pub use query::{ConsumerGroup, Query, RedisQuery};
pub use reading::{Aggregate, Function, Reading, ReadingId};
pub use receiver::{Receiver, ReceiverKind, Webhook, WebhookUrl};
pub use rule::{Direction, Operator, Rule, Side};
pub use sandboxes::Sandboxes;
pub use schema::schema;
pub use sections::{FILE, Section};
pub use share::Share;
pub use source::{SYSTEM_METRICS, SYSTEM_RATIOS, Source, SourceKind, redis_database};
pub use target::{Fallback, Mode, Target, Workload};
pub use template::Template;
pub use track::{Damping, LEARNING_TIME, Method, Track, parse_part, parse_service_goal};
pub use watchdog::Watchdog;
pub use zone::zone;

use crate::diagnostic::{Diagnostic, Diagnostics, Report, SourceFile, Span};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::time::Duration;

const NEEDS_A_POLICY: &str = "a set needs at least one rule, target, watchdog, alert, pool or share";

/// What is behind an `Arc` is shared with its [excerpts](PolicySet::excerpt).
#[derive(Debug)]
pub struct PolicySet {
    pub sandboxes: Arc<Sandboxes>,
    /// Every metric that is defined or read, each after those that it is computed from.
    pub metrics: Arc<Vec<Metric>>,
    /// Those that are defined, by the names that they have outside their teams.
    metric_ids: Arc<BTreeMap<Name, MetricId>>,
    pub readings: Arc<Vec<Reading>>,
    /// Like the lists below, in order of name.
    pub rules: Vec<Rule>,
    pub targets: Vec<Target>,
    pub watchdogs: Vec<Watchdog>,
    pub alerts: Vec<Alert>,
    pub pools: Vec<Pool>,
    pub shares: Vec<Share>,
    pub receivers: Vec<Receiver>,
    pub sources: Arc<[Source]>,
    pub constraints: Vec<Constraint>,
    /// A digest of every definition, together with the scripts that it calls.
    pub inventory: BTreeMap<(Section, Name), Fingerprint>,
    /// Those that have files.
    pub teams: Arc<BTreeSet<Name>>,
    /// The policies of each stream. Like the next three, it is worked out when it is first asked for.
    by_stream: OnceLock<BTreeMap<Name, Vec<(Kind, usize)>>>,
    fingerprint: OnceLock<Fingerprint>,
    pages: OnceLock<Arc<Pages>>,
    enough_warm_up: OnceLock<Option<Duration>>,
    pub warnings: Diagnostics,
    /// What it was compiled from.
    pub files: Texts,
}

/// Policy files, and then scripts.
pub type Texts = [Vec<Arc<SourceFile>>; 2];

impl PolicySet {
    /// Compiles the files as a whole, or gives every fault in them, along with those already in `report`.
    pub fn compile(
        policies: &[Arc<SourceFile>],
        scripts: &[Arc<SourceFile>],
        report: Report,
    ) -> Result<Self, Diagnostics> {
        let set = PolicySet::compile_definitions(policies, scripts, report)?;
        if set.all().next().is_none() {
            return Err(Diagnostic::unplaced("there is no policy in these files").help(NEEDS_A_POLICY).into());
        }
        set.with_a_policy_for_each_team()
    }

    /// The same for a host of teams, whose administrator needs no policy.
    pub fn compile_for_teams(
        policies: &[Arc<SourceFile>],
        scripts: &[Arc<SourceFile>],
        report: Report,
    ) -> Result<Self, Diagnostics> {
        PolicySet::compile_definitions(policies, scripts, report)?.with_a_policy_for_each_team()
    }

    /// The same where nobody needs a policy.
    pub fn compile_definitions(
        policies: &[Arc<SourceFile>],
        scripts: &[Arc<SourceFile>],
        report: Report,
    ) -> Result<Self, Diagnostics> {
        let set = compiler::compile(policies, scripts, &report);
        let diagnostics = report.finish();
        if diagnostics.errors() > 0 { Err(diagnostics) } else { Ok(PolicySet { warnings: diagnostics, ..set }) }
    }

    /// Files without a policy have most likely been cut short.
    fn with_a_policy_for_each_team(self) -> Result<Self, Diagnostics> {
        let mut seen: BTreeSet<&Name> = self.all().filter_map(|policy| policy.common.team()).collect();
        let mut errors = Vec::new();
        for file in self.files.iter().flatten() {
            if let Some(team) = file.team.as_ref().filter(|team| seen.insert(team)) {
                let message = format!("there is no policy in the files of team `{team}`");
                errors.push(Diagnostic::error(&Span::new(file, 0..0), message).help(NEEDS_A_POLICY));
            }
        }
        if errors.is_empty() { Ok(self) } else { Err(Diagnostics(errors)) }
    }

    pub fn defined_metric(&self, name: &str) -> Option<&Metric> {
        self.metric_ids.get(name).map(|&id| &self[id])
    }

    /// The team that the name of a definition begins with.
    pub fn team_of(&self, name: &str) -> Option<&Name> {
        self.teams.get(name.split_once('.')?.0)
    }

    pub fn names(&self, section: Section) -> impl Iterator<Item = &Name> {
        let from_first = self.inventory.range((section, Name::default())..);
        from_first.map_while(move |((own, name), _)| (*own == section).then_some(name))
    }

    /// The same for sets that differ only in comments, layout and file names.
    pub fn fingerprint(&self) -> Fingerprint {
        let parts = self.inventory.iter().map(|(key, digest)| format!("{}/{digest}", spell(key)));
        *self.fingerprint.get_or_init(|| Fingerprint::of(parts))
    }

    /// The same for the definitions of each team.
    pub fn team_fingerprints(&self) -> BTreeMap<&Name, Fingerprint> {
        let mut parts = BTreeMap::<&Name, Vec<String>>::new();
        for (key, digest) in &self.inventory {
            if let Some(team) = self.team_of(&key.1) {
                parts.entry(team).or_default().push(format!("{}/{digest}", spell(key)));
            }
        }
        parts.into_iter().map(|(team, parts)| (team, Fingerprint::of(parts))).collect()
    }

    /// What differs from an earlier set, each as `section/name`.
    pub fn changes_since(&self, earlier: &PolicySet) -> Changes {
        let mut changes = Changes::default();
        for (key, digest) in &self.inventory {
            match earlier.inventory.get(key) {
                None => changes.added.push(spell(key)),
                Some(before) if before != digest => changes.changed.push(spell(key)),
                Some(_) => {}
            }
        }
        changes.removed = earlier.inventory.keys().filter(|key| !self.inventory.contains_key(key)).map(spell).collect();
        changes
    }
}

fn spell((section, name): &(Section, Name)) -> String {
    format!("{section}/{name}")
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Changes {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl std::fmt::Display for Changes {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let lists = [("added", &self.added), ("changed", &self.changed), ("removed", &self.removed)];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let parts: Vec<String> = lists.map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect();
        if parts.is_empty() { f.write_str("no definition changed") } else { f.write_str(&parts.join("; ")) }
    }
}

impl Index<MetricId> for PolicySet {
    type Output = Metric;
    fn index(&self, id: MetricId) -> &Metric {
        &self.metrics[id.0]
    }
}

impl Index<ReadingId> for PolicySet {
    type Output = Reading;
    fn index(&self, id: ReadingId) -> &Reading {
        &self.readings[id.0]
    }
}
