//! The `metrics` section, and the metrics that need no definition.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::yaml::{Entry, Node};
use super::{Builtin, Formula, Reading, ReadingId, Section, reading};
use crate::diagnostic::{Diagnostic, Span};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::time::Duration;

pub const KEYS: &[&str] = &["description", "expr", "source", "query", "kind", "default", "every", "healthy"];

/// A position in [`PolicySet::metrics`](super::PolicySet::metrics).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetricId(pub usize);

#[derive(Debug)]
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
    /// Its definition, or else where it is first named.
    pub span: Span,
}

#[derive(Debug)]
pub enum MetricKind {
    /// Pushed or scraped.
    Samples,
    Events,
    Builtin(Builtin),
    Query {
        source: Name,
        query: String,
    },
    Reading(ReadingId),
    Expression(Formula),
    /// Another metric's `healthy`. It has a value wherever that is true.
    Health(Formula),
}

#[derive(strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Declared {
    Gauge,
    Counter,
    Event,
}

impl Metric {
    fn plain(name: &str, kind: MetricKind, span: &Span) -> Metric {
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
            span: span.clone(),
        }
    }

    /// Whether an empty answer to it can mean idle as well as broken.
    pub fn is_unguarded_query(&self) -> bool {
        matches!(self.kind, MetricKind::Query { .. }) && self.healthy.is_none()
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.kind, MetricKind::Reading(_) | MetricKind::Expression(_) | MetricKind::Health(_))
    }

    /// Whether it arrives as samples, as a query's stand-in does in a replay.
    pub fn is_recorded(&self) -> bool {
        matches!(self.kind, MetricKind::Samples | MetricKind::Events | MetricKind::Query { .. })
    }

    pub fn is_events(&self) -> bool {
        matches!(self.kind, MetricKind::Events)
    }
}

impl<'a> Compiler<'a> {
    /// The metric of this name. One that nothing defines is taken as pushed.
    pub fn metric(&mut self, name: &str, mention: &Span) -> Option<MetricId> {
        if let Some(&known) = self.metric_ids.get(name) {
            return known;
        }
        let plain = Metric::plain(name, name.parse().map_or(MetricKind::Samples, MetricKind::Builtin), mention);
        let metric = match self.sections.get(Section::Metrics, name) {
            Some(entry) => self.descend(Section::Metrics, entry, mention, |compiler| compiler.define(entry, plain)),
            None => Some(plain),
        };
        let id = metric.map(|metric| self.add_metric(metric));
        self.metric_ids.insert(name.into(), id);
        id
    }

    fn add_metric(&mut self, mut metric: Metric) -> MetricId {
        let id = MetricId(self.metrics.len());
        let meaning = match &metric.kind {
            MetricKind::Samples | MetricKind::Builtin(_) => String::new(),
            MetricKind::Events => "events".into(),
            MetricKind::Query { source, query } => format!("{source} {query}"),
            MetricKind::Reading(reading) => self.readings[reading.0].meaning(&self.metrics),
            MetricKind::Expression(formula) | MetricKind::Health(formula) => formula.meaning(),
        };
        let default = metric.default.map(|default| default.to_string()).unwrap_or_default();
        let healthy = metric.healthy.map(|health| self.metrics[health.0].fingerprint.to_string());
        metric.fingerprint = Fingerprint::of([metric.name.to_string(), meaning, default].into_iter().chain(healthy));
        self.meanings.insert((Section::Metrics, metric.name.clone()), metric.fingerprint);
        metric.bare = self.add_reading(Reading::bare(id, &metric));
        self.metrics.push(metric);
        id
    }

    fn define(&mut self, entry: &Entry, plain: Metric) -> Option<Metric> {
        if matches!(plain.kind, MetricKind::Builtin(_)) {
            self.report.add(Diagnostic::error(&entry.key_span, format!("`{}` is built in", entry.key)));
            return None;
        }
        if let Ok(text) = entry.value.text() {
            self.report.add(entry.value.error("a metric is a map of keys").help(format!("write `{{expr: {text:?}}}`")));
            return None;
        }
        let fields = Fields::of(entry, "a metric", &[KEYS, reading::KEYS], self.report)?;
        fields.optional("description", Node::text);
        let (default, every) = (fields.optional("default", Node::number), fields.optional("every", Node::interval));
        let healthy = fields.optional("healthy", |node| {
            let condition = MetricKind::Health(self.condition(node, Place::Metric)?);
            Ok(self.add_metric(Metric::plain(&format!("`healthy` of {}", entry.key), condition, &node.span)))
        });
        let form = fields.at_most_one_of(&["metric", "expr", "query", "kind"]);
        let mut max_age = None;
        if form != Some("metric") {
            let why = "belongs to a reading: it goes with `metric`, or into the rule";
            fields.refuse(&["provider", "function", "window", "aggregate", "by"], why);
            max_age = fields.optional("max_age", Node::period);
        }
        if form != Some("query") {
            fields.refuse(&["source"], "goes with `query`");
        }
        let kind = match form {
            Some("metric") => MetricKind::Reading(self.reading(&fields)?),
            Some("expr") => MetricKind::Expression(fields.required("expr", |node| self.numeric(node, Place::Metric))?),
            Some("query") => {
                let source = fields.required("source", |node| self.prometheus(node));
                MetricKind::Query { query: fields.required("query", Node::string)?, source: source? }
            }
            _ => {
                fields
                    .any_of(&["metric", "expr", "query", "kind", "default", "max_age", "healthy", "description"])
                    .then_some(())?;
                fields.refuse(&["every"], "is for a metric that is computed or queried");
                match fields.optional("kind", Node::choice) {
                    Some(Declared::Event) => MetricKind::Events,
                    Some(Declared::Gauge | Declared::Counter) | None => MetricKind::Samples,
                }
            }
        };
        Some(Metric { kind, default, max_age, every, healthy, is_defined: true, span: entry.key_span.clone(), ..plain })
    }

    fn prometheus(&self, node: &Node) -> Parsed<Name> {
        let source = self.sections.referred_to(Section::Sources, node)?;
        match source.value.entries().is_ok_and(|keys| keys.iter().any(|entry| &*entry.key == "prometheus")) {
            true => Ok(Name::from(&*source.key)),
            false => {
                Err(node.error(format!("source `{}` takes no queries: it is not a `prometheus`", source.key)).into())
            }
        }
    }
}
