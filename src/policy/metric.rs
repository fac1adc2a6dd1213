//! The `metrics` section, and the metrics that need no definition.

use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::Fields;
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Archive, Builtin, Formula, Query, Reading, ReadingId, Section, Source, common, query, reading};
use crate::diagnostic::{Diagnostic, Span};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a metric",
    keys: &[
        Key::new("expr", Shape::Expression, "A Rhai [expression](scripting.md) over other metrics.").resets_state(),
        Key::new(
            "every",
            Shape::Duration,
            "How often it is computed or queried. Without this, each policy that reads it gets a value on each of its \
             own ticks. A metric that nothing reads does not run.",
        ),
        Key::new(
            "default",
            Shape::Number,
            "The value to use where there is no series, because there never was one or it has \
             [ended](incomplete-data.md#pods-come-and-go). It is used if the metric has no series at all, or none \
             with the labels that an expression or a target's capacity needs. It is not used for a series that fell \
             silent, for a NaN, or while the source fails or has yet to answer.",
        )
        .resets_state(),
        Key::new(
            "healthy",
            Shape::Expression,
            "A condition on other metrics that says [when this one can be \
             trusted](incomplete-data.md#a-querys-answer-is-empty). It is judged at least every 15 s.",
        )
        .resets_state(),
        Key::new(
            "max_age",
            Shape::Duration,
            "With `metric`, how old a sample of that metric may be. Otherwise, how old a sample of this metric may be \
             for the policies that state no `max_age`. If it is over 5m, it is their default `window` too. Set it for \
             a metric that reports seldom.",
        )
        .resets_state(),
        Key::new(
            "kind",
            Shape::Choice(Declared::VARIANTS),
            "`gauge`, `counter` or `event`. Use `event` if each sample is one occurrence, such as a failed job. Then \
             samples with the same time all count, and silence means that nothing happened: `count` and `sum` are 0, \
             and other functions are idle. A quiet series gives that 0 for 7 days, or for a rule's `forget_after`. It \
             turns unknown only if you state `max_age`.",
        )
        .resets_state(),
        common::DESCRIPTION,
    ],
    includes: &[&query::KEYS, &reading::KEYS],
};

/// A position in [`PolicySet::metrics`](super::PolicySet::metrics).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetricId(pub usize);

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: Name,
    pub kind: MetricKind,
    pub default: Option<f64>,
    /// The default for its readers.
    pub max_age: Option<Duration>,
    /// As stated. Without it, each reader has it computed or queried on its own ticks.
    pub every: Option<Duration>,
    /// For a query or a pool's metric that has readers: how often it is asked for, to serve them all.
    pub polled_every: Option<Duration>,
    /// The [condition](MetricKind::Health) under which its values are whole.
    pub healthy: Option<MetricId>,
    /// What the bare name means in an expression.
    pub bare: ReadingId,
    /// Changes when its past values no longer fit its definition.
    pub fingerprint: Fingerprint,
    pub is_defined: bool,
    /// Whether it says `kind: counter`.
    pub is_counter: bool,
    /// Its definition, or else where it is first named.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum MetricKind {
    /// Pushed or scraped.
    Samples,
    Events,
    Builtin(Builtin),
    Query {
        source: Name,
        query: Query,
    },
    Reading(ReadingId),
    Expression(Formula),
    /// Another metric's `healthy`. It has a value wherever that is true.
    Health(Formula),
    /// The past tables of a reading, for one with an offset.
    Archive(Archive),
}

impl MetricKind {
    /// Whether its samples come from outside under its name, by a push or a scrape.
    pub fn is_pushed(&self) -> bool {
        matches!(self, MetricKind::Samples | MetricKind::Events)
    }
}

#[derive(strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Declared {
    Gauge,
    Counter,
    Event,
}

impl Metric {
    pub(super) fn plain(name: &str, kind: MetricKind, span: &Span) -> Metric {
        Metric {
            name: name.into(),
            kind,
            default: None,
            max_age: None,
            every: None,
            polled_every: None,
            healthy: None,
            bare: ReadingId(0),
            fingerprint: Fingerprint::default(),
            is_defined: false,
            is_counter: false,
            span: span.clone(),
        }
    }

    /// Whether an empty answer to it can mean idle as well as broken.
    pub fn is_unguarded_query(&self) -> bool {
        self.query().is_some_and(Query::can_be_empty) && self.healthy.is_none()
    }

    pub fn asks(&self, source: &Source) -> bool {
        matches!(&self.kind, MetricKind::Query { source: name, .. } if *name == source.name)
    }

    pub fn query(&self) -> Option<&Query> {
        let MetricKind::Query { query, .. } = &self.kind else { return None };
        Some(query)
    }

    pub fn is_computed(&self) -> bool {
        matches!(
            self.kind,
            MetricKind::Reading(_) | MetricKind::Expression(_) | MetricKind::Health(_) | MetricKind::Archive(_)
        )
    }

    pub fn archive(&self) -> Option<&Archive> {
        let MetricKind::Archive(archive) = &self.kind else { return None };
        Some(archive)
    }

    /// Whether it arrives as samples, as a query's stand-in does in a replay.
    pub fn is_recorded(&self) -> bool {
        matches!(self.kind, MetricKind::Samples | MetricKind::Events | MetricKind::Query { .. })
    }

    pub(super) fn formula(&self) -> Option<&Formula> {
        let (MetricKind::Expression(formula) | MetricKind::Health(formula)) = &self.kind else { return None };
        Some(formula)
    }

    /// Whether each of its results rests on the one before.
    pub fn uses_previous(&self) -> bool {
        self.formula().is_some_and(|formula| formula.uses("previous"))
    }

    pub fn is_events(&self) -> bool {
        matches!(self.kind, MetricKind::Events)
    }
}

impl<'a> Compiler<'a> {
    /// The metric of this name. One that nothing defines is taken as pushed.
    pub fn metric(&mut self, name: &str, mention: &Span) -> Option<MetricId> {
        let entry = self.sections.visible(Section::Metrics, name, mention);
        let name = entry.map_or(name, Entry::local_name);
        let key = (entry.and_then(|entry| entry.key_span.team().cloned()), name.to_string());
        if let Some(&known) = self.metric_ids.get(&key) {
            return known;
        }
        let plain = Metric::plain(name, name.parse().map_or(MetricKind::Samples, MetricKind::Builtin), mention);
        let id = match entry {
            Some(entry) => self.descend(Section::Metrics, entry, mention, |compiler| compiler.define(entry, plain)),
            None => Some(self.add_metric(plain, None)),
        };
        self.metric_ids.insert(key, id);
        id
    }

    pub(super) fn add_metric(&mut self, mut metric: Metric, fields: Option<&Fields>) -> MetricId {
        let id = MetricId(self.metrics.len());
        metric.fingerprint = self.metric_fingerprint(&metric, fields);
        metric.bare = self.add_reading(Reading::bare(id, &metric));
        self.metrics.push(metric);
        id
    }

    fn define(&mut self, entry: &Entry, plain: Metric) -> Option<MetricId> {
        if matches!(plain.kind, MetricKind::Builtin(_)) {
            self.report.add(Diagnostic::error(&entry.key_span, format!("`{}` is built in", entry.key)));
            return None;
        }
        let team = entry.key_span.team();
        if let Some(other) = self.sections.owned(Section::Metrics, team, &entry.key).filter(|_| team.is_some()) {
            let error = Diagnostic::error(&entry.key_span, format!("outside its team, this is `{}`", entry.key));
            self.report.add(error.related(&other.key_span, "so is this").help("rename it"));
        }
        if let Ok(text) = entry.value.text() {
            self.report.add(entry.value.error("a metric is a map of keys").help(format!("write `{{expr: {text:?}}}`")));
            return None;
        }
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        fields.optional("description", Node::text);
        let default = fields.optional("default", Node::number);
        let mut every = fields.optional("every", Node::interval);
        let healthy = fields.optional("healthy", |node| {
            let condition = MetricKind::Health(self.condition(node, Place::Condition)?);
            Ok(self.add_metric(Metric::plain(&format!("`healthy` of {}", entry.key), condition, &node.span), None))
        });
        let asking = query::KEYS.names().into_iter().find(|key| fields.has(key));
        let form = fields.at_most_one_of(&["metric", "expr", asking.unwrap_or("source"), "kind"]);
        let mut max_age = None;
        if form != Some("metric") {
            let why = "belongs to a reading: it goes with `metric`, or into the rule";
            let mut of_readings = reading::KEYS.names();
            of_readings.retain(|&key| key != "max_age");
            fields.refuse(&of_readings, why);
            max_age = fields.optional("max_age", Node::period);
        }
        let declared = fields.optional("kind", Node::choice);
        let is_counter = matches!(declared, Some(Declared::Counter));
        let kind = match form {
            Some("metric") => MetricKind::Reading(self.reading(&fields)?),
            Some("expr") => MetricKind::Expression(fields.required("expr", |node| self.numeric(node, Place::Metric))?),
            Some("kind") | None => pushed(&fields, declared)?,
            Some(_) => {
                let (source, query) = self.query(entry.local_name(), &fields)?;
                every = every.or(source.stated_every);
                MetricKind::Query { source: source.name.clone(), query }
            }
        };
        let span = entry.key_span.clone();
        // Samples arrive under the same name for every team.
        let name = if kind.is_pushed() { plain.name.clone() } else { Name::from(&*entry.key) };
        let metric =
            Metric { name, kind, default, max_age, every, healthy, is_defined: true, is_counter, span, ..plain };
        let id = self.add_metric(metric, Some(&fields));
        self.meanings.insert((Section::Metrics, Name::from(&*entry.key)), self.metrics[id.0].fingerprint);
        Some(id)
    }
}

/// The kind of a metric whose definition only says something about samples that are pushed or scraped.
fn pushed(fields: &Fields, declared: Option<Declared>) -> Option<MetricKind> {
    if !fields.any_of(&["metric", "expr", "source", "kind", "default", "max_age", "healthy", "description"]) {
        return None;
    }
    fields.refuse(&["every"], "is for a metric that is computed or queried");
    Some(match declared {
        Some(Declared::Event) => MetricKind::Events,
        Some(Declared::Gauge | Declared::Counter) | None => MetricKind::Samples,
    })
}
