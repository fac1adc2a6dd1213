//! Readings: how samples become one number for each instance.

use std::collections::BTreeSet;
use std::sync::Arc;

use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use super::{
    Builtin, Formula, Metric, MetricId, MetricKind, Offset, POOL_METRICS, Quantile, Reader, Section, SourceKind,
};
use crate::diagnostic::{Diagnostic, Span};
use crate::metrics::{Aggregation, Matcher, Name, Selector, SelectorError, Synthesis};
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a reading",
    keys: &[
        Key::new(
            "metric",
            Shape::TextSuchAs(Builtin::VARIANTS),
            r#"A name, or a Prometheus selector: `jobs{env="prod",queue=~"gpu.*"}`, `{"a name with spaces"}`."#,
        )
        .resets_state(),
        Key::new("provider", Shape::Text, r#"Short for the matcher `provider="…"`."#).resets_state(),
        Key::new(
            "function",
            Shape::TextSuchAs(Synthesis::VARIANTS),
            "Turns the samples in the window into one number: `last`, `average`, `sum`, `count`, `min`, `max`, `p50`, \
             `p90`, `p95`, `p99`, `increase`, `rate`, [`slope`, `ewma`](policies.md#trends), or one from `functions`, \
             in any letter case.",
        )
        .default("last")
        .resets_state(),
        Key::new(
            "window",
            Shape::Duration,
            "How far back the function looks. It sees a sample stamped at the tick, and not one that is exactly this \
             old.",
        )
        .default_duration(DEFAULT_WINDOW)
        .resets_state(),
        Key::new(
            "max_age",
            Shape::Duration,
            "A series is unknown once its newest sample is this old, whatever the window.",
        )
        .default_duration(DEFAULT_MAX_AGE)
        .resets_state(),
        Key::new(
            "aggregate",
            Shape::Choice(Aggregation::VARIANTS),
            "`sum`, `average`, `min`, `max` or `count` across series.",
        )
        .resets_state(),
        Key::new("by", Shape::List(&Shape::Text), "The labels that the aggregate keeps.").resets_state(),
        Key::new(
            "quantile",
            Shape::Number,
            "A number from 0 to 1, such as 0.95. It gives that quantile of a [histogram](policies.md#histograms)'s \
             buckets, without their label `le`.",
        )
        .resets_state(),
        Key::new("offset", Shape::Duration, "Gives the reading [as it was](#looking-back) this long ago.")
            .default_duration(Duration::ZERO)
            .resets_state(),
    ],
    includes: &[],
};

const DEFAULT_WINDOW: Duration = Duration::minutes(5);
const DEFAULT_MAX_AGE: Duration = Duration::minutes(5);
pub const DEFAULT_FORGET_AFTER: Duration = Duration::hours(1);
/// Silence is a value for a count or sum of events, so they are remembered over a weekend and more.
const QUIET_EVENTS_KEPT: Duration = Duration::hours(7 * 24);

/// A position in [`PolicySet::readings`](super::PolicySet::readings).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadingId(pub usize);

#[derive(Clone, Debug)]
pub struct Reading {
    pub metric: MetricId,
    pub selector: Selector,
    pub function: Function,
    pub window: Duration,
    /// None where silence is no fault, as for events.
    pub max_age: Option<Duration>,
    pub aggregate: Option<Aggregate>,
    pub quantile: Option<Quantile>,
    pub offset: Option<Offset>,
    /// As stated by the policy that it belongs to.
    pub forget_after: Option<Duration>,
    /// Whether it is an amount of work, so that a series below 0 is a fault and must not lower an aggregate.
    pub is_never_negative: bool,
    /// If it follows a counter, and its metric sums counters: the readings of those, each with its factor.
    pub summands: Vec<(ReadingId, f64)>,
    /// The targets that depend on it. Their reduces account for series that fall silent.
    pub targets: BTreeSet<Name>,
}

#[derive(Clone, Debug)]
pub enum Function {
    Builtin(Synthesis),
    Custom(Name, Arc<Formula>),
}

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub aggregation: Aggregation,
    pub by: Vec<String>,
}

impl Aggregate {
    /// The first of these labels that it does not keep.
    pub(super) fn drops<'a>(&self, labels: &'a [String]) -> Option<&'a String> {
        labels.iter().find(|label| !self.by.contains(label))
    }
}

impl Function {
    pub fn name(&self) -> &str {
        match self {
            Function::Builtin(synthesis) => <&str>::from(synthesis),
            Function::Custom(name, _) => name,
        }
    }

    /// None for one written in Rhai.
    pub fn builtin(&self) -> Option<Synthesis> {
        match self {
            Function::Builtin(synthesis) => Some(*synthesis),
            Function::Custom(..) => None,
        }
    }

    /// None for one that is built in.
    pub fn formula(&self) -> Option<&Formula> {
        match self {
            Function::Builtin(_) => None,
            Function::Custom(_, formula) => Some(formula),
        }
    }

    pub fn is_last(&self) -> bool {
        matches!(self, Function::Builtin(Synthesis::Last))
    }
}

impl Reading {
    /// A metric's reading with all the defaults.
    pub(super) fn bare(id: MetricId, metric: &Metric) -> Reading {
        let (function, max_age, window) = match metric.kind {
            MetricKind::Builtin(builtin) => (builtin.function(), None, DEFAULT_WINDOW),
            MetricKind::Events => (Synthesis::Last, metric.max_age, DEFAULT_WINDOW),
            MetricKind::Samples
            | MetricKind::Query { .. }
            | MetricKind::Reading(_)
            | MetricKind::Expression(_)
            | MetricKind::Health(_)
            | MetricKind::Archive(_) => {
                let max_age = metric.max_age.unwrap_or(DEFAULT_MAX_AGE);
                (Synthesis::Last, Some(max_age), max_age.max(DEFAULT_WINDOW))
            }
        };
        Reading {
            metric: id,
            selector: Selector::all_of(&metric.name),
            function: Function::Builtin(function),
            window,
            max_age,
            aggregate: None,
            quantile: None,
            offset: None,
            forget_after: None,
            is_never_negative: false,
            summands: Vec::new(),
            targets: BTreeSet::new(),
        }
    }

    /// How long a series may be silent before it no longer counts. By default it is always unknown for a while first.
    pub fn silence(&self, reader: Reader) -> Duration {
        // A reader's short memory must not cut off a slow metric that is still fresh.
        let inherited = reader.forget_after.map(|stated| stated.max(self.max_age.unwrap_or_default()));
        self.forget_after.or(inherited).unwrap_or(match self.max_age {
            None if matches!(self.function, Function::Builtin(Synthesis::Count | Synthesis::Sum)) => {
                QUIET_EVENTS_KEPT.max(self.window)
            }
            None => DEFAULT_FORGET_AFTER.max(self.window),
            Some(max_age) if max_age < DEFAULT_FORGET_AFTER => DEFAULT_FORGET_AFTER,
            Some(max_age) => max_age + DEFAULT_FORGET_AFTER,
        })
    }

    /// The metrics that its custom function reads.
    pub fn operands(&self) -> impl Iterator<Item = MetricId> {
        self.function.formula().into_iter().flat_map(Formula::metrics).map(|&(_, id)| id)
    }
}

/// In words, such as `sum by (queue) of average of jobs{env="prod"} over 5m`.
impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some(Quantile { fraction, .. }) = self.quantile {
            write!(f, "quantile {fraction} of ")?;
        }
        if let Some(Aggregate { aggregation, by }) = &self.aggregate {
            let by = if by.is_empty() { "across series".into() } else { format!("by ({})", by.join(", ")) };
            write!(f, "{} {by} of ", <&str>::from(aggregation))?;
        }
        match &self.function {
            function if function.is_last() => write!(f, "{}", self.selector),
            function => write!(f, "{} of {} over {}", function.name(), self.selector, self.window),
        }?;
        self.offset.map_or(Ok(()), |offset| write!(f, " as of {} ago", offset.length))
    }
}

impl Compiler<'_> {
    /// Such a selector would find nothing, and a `default` would then stand in for a load that is there.
    fn check_replica_labels(&self, metric: MetricId, selector: &Selector, node: &Node) {
        let Some(label) = selector.replica_label().filter(|_| self.metrics[metric.0].kind.is_pushed()) else { return };
        // A page can have it, as that of a federation does.
        if !self.sources.iter().any(|source| matches!(source.kind, SourceKind::Scrape(_))) {
            let error = node.error(format!("pushed series do not keep the label `{label}`"));
            self.report.forbid(error.help("leave it out: each series of a pair of servers counts once without it"));
        }
    }

    pub fn add_reading(&mut self, reading: Reading) -> ReadingId {
        self.readings.push(reading);
        ReadingId(self.readings.len() - 1)
    }

    /// The reading that a definition's keys describe.
    pub fn reading(&mut self, fields: &Fields) -> Option<ReadingId> {
        self.reading_or_aggregate(fields, None)
    }

    /// The same, with the aggregate to use where the keys state neither one nor a quantile.
    pub fn reading_or_aggregate(&mut self, fields: &Fields, implied: Option<Aggregate>) -> Option<ReadingId> {
        let selected = fields.required("metric", |node| self.selected(node));
        let provider = fields.optional("provider", Node::text);
        let function = fields.optional("function", |node| self.function(node));
        let window = fields.optional("window", Node::period);
        let max_age = fields.optional("max_age", Node::period);
        let by = fields.optional("by", Node::label_names).unwrap_or_default();
        let aggregate = fields.optional("aggregate", Node::choice).map(|aggregation| Aggregate { aggregation, by });
        let fraction = fields.optional("quantile", Quantile::fraction);
        let offset = fields.optional("offset", Node::duration).filter(|&offset| offset > Duration::ZERO);
        if !fields.has("aggregate") {
            fields.refuse(&["by"], "needs `aggregate`");
        }
        if fields.has("function") && function.is_none() {
            return None;
        }
        // What is not stated stays as the metric has it.
        let mut reading = selected?;
        if let Some(provider) = provider {
            reading.selector.narrow([Matcher::equal("provider", provider)]);
            self.qualify_pools(&mut reading.selector, fields.owner);
        }
        let reading = Reading {
            function: function.unwrap_or(reading.function),
            window: window.unwrap_or(reading.window),
            max_age: max_age.or(reading.max_age),
            aggregate: aggregate.or(implied.filter(|_| fraction.is_none())),
            ..reading
        };
        let present = match fraction {
            Some(fraction) => self.add_quantile_reading(reading, fraction, fields),
            None => self.add_with_counters(reading),
        };
        Some(offset.map_or(present, |offset| self.add_offset_reading(present, offset, fields.owner)))
    }

    /// The default reading of the series that a selector picks.
    pub fn selected(&mut self, node: &Node) -> Parsed<Reading> {
        let text = node.text()?;
        let mut selector: Selector = text.parse().map_err(|SelectorError { offset, message }| {
            let help = if text.contains(['+', '*', '/', '(']) && !text.contains('{') {
                "to compute a value, define it under `metrics` with `expr` or `query`"
            } else {
                "a selector looks like jobs{env=\"prod\",queue=~\"gpu.*\"}, or {\"a name with spaces\"}"
            };
            Diagnostic::error(&node.span.within(text, offset..offset + 1), message).help(help)
        })?;
        if self.sections.visible(Section::Parameters, &selector.metric, &node.span).is_some() {
            let error = node.error(format!("`{}` is a parameter, not a metric", selector.metric));
            return Err(error.help("define it under `metrics` with `expr`").into());
        }
        let id = self.metric(&selector.metric, &node.span).ok_or(None)?;
        selector.metric = self.metrics[id.0].name.clone();
        self.qualify_pools(&mut selector, &node.span);
        self.check_replica_labels(id, &selector, node);
        self.resolved.note(node, format!("{selector} {}", self.metrics[id.0].fingerprint));
        Ok(Reading { selector, ..Reading::bare(id, &self.metrics[id.0]) })
    }

    /// A team names its pools without the prefix that they have in the labels of their metrics.
    fn qualify_pools(&self, selector: &mut Selector, at: &Span) {
        let label = match &*selector.metric {
            metric if metric.parse::<Builtin>().is_ok() => "provider",
            metric if POOL_METRICS.contains(&metric) => "pool",
            _ => return,
        };
        for value in selector.values_mut(label) {
            if let Some(pool) = self.sections.visible(Section::Pools, value, at) {
                *value = Box::from(&*pool.key);
            }
        }
    }

    pub fn function(&mut self, node: &Node) -> Parsed<Function> {
        let name = node.text()?;
        let sections = self.sections;
        match sections.function(node.span.team(), name).or_else(|| sections.function(None, name)) {
            Some(entry) => {
                let formula = self.named_formula(Section::Functions, entry, &node.span).ok_or(None)?;
                self.resolved.note(node, formula.meaning());
                Ok(Function::Custom(Name::from(&*entry.key), formula))
            }
            None => name
                .parse()
                .map(Function::Builtin)
                .map_err(|_| sections.undefined(Section::Functions, node, name, Synthesis::VARIANTS)),
        }
    }
}
