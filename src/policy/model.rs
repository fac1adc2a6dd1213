//! A target's `model`: what a replay needs in order to tell how its capacity would have served the demand.

use std::collections::BTreeSet;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use super::{Formula, MetricKind, PolicySet, ReadingId};
use crate::diagnostic::Span;
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "`model`",
    keys: &[
        Key::new(
            "demand",
            Shape::Text,
            "A metric or selector of the work that comes in, whatever the capacity. Its series are summed for each \
             capacity.",
        )
        .required(),
        Key::new(
            "each",
            Shape::Expression,
            "How much of the demand one unit can serve: a number, a parameter or an expression.",
        )
        .required(),
        Key::new(
            "utilization",
            Shape::Text,
            "The metric of how busy the serving units are. A selector says which of its series that is.",
        ),
        Key::new("full", Shape::Number, "The `utilization` of units that are fully busy: `100` for a percentage.")
            .default("1"),
        Key::new(
            "backlog",
            Shape::Text,
            "The metric or selector of the work that waits. With it, unserved work queues. Without, it is lost.",
        ),
        Key::new("per", Shape::Duration, "With `backlog`: the time that `demand` and `each` are amounts for.")
            .default_duration(DEFAULT_PER),
    ],
    includes: &[],
};

const DEFAULT_PER: Duration = Duration::seconds(1);

#[derive(Debug)]
pub struct Model {
    pub demand: ReadingId,
    each: Each,
    /// These two select the series that are worked out.
    pub utilization: Option<ReadingId>,
    pub backlog: Option<ReadingId>,
    pub full: f64,
    pub per: Duration,
    pub span: Span,
}

#[derive(Debug)]
enum Each {
    Stated(Formula),
    /// That of the rule at this position, which implies the model.
    OfRule(usize),
}

impl Model {
    pub fn each<'a>(&'a self, policies: &'a PolicySet) -> Option<&'a Formula> {
        match &self.each {
            Each::Stated(each) => Some(each),
            Each::OfRule(rule) => policies.rules[*rule].track.as_ref().map(|track| &track.amount),
        }
    }

    /// What it takes as given: the demand, and the metrics in `each`.
    pub fn inputs(&self, policies: &PolicySet) -> Vec<ReadingId> {
        policies.bare_readings(self.each(policies)).chain([self.demand]).collect()
    }

    pub fn outputs(&self) -> impl Iterator<Item = ReadingId> + use<> {
        self.utilization.into_iter().chain(self.backlog)
    }

    /// The model of a rule that has `serve`.
    pub(super) fn implied_by(policies: &PolicySet, index: usize) -> Option<Model> {
        let rule = &policies.rules[index];
        rule.serve()?;
        Some(Model {
            demand: rule.reading,
            each: Each::OfRule(index),
            utilization: None,
            backlog: None,
            full: 1.0,
            per: DEFAULT_PER,
            span: rule.common.span.clone(),
        })
    }
}

impl PolicySet {
    /// Each with the position of its target.
    pub fn models(&self) -> impl Iterator<Item = (usize, &Model)> {
        self.targets.iter().enumerate().filter_map(|(index, target)| Some((index, target.model.as_ref()?)))
    }

    /// Every reading that a replay depends on: those of a live run, and those of the models.
    pub fn replayed_readings(&self) -> BTreeSet<ReadingId> {
        let of_models = self.models().flat_map(|(_, model)| model.inputs(self).into_iter().chain(model.outputs()));
        self.closure(self.needed_readings().into_iter().chain(of_models))
    }
}

impl Compiler<'_> {
    pub fn model(&mut self, fields: &Fields) -> Option<Model> {
        let demand = fields.optional("demand", |node| self.selected(node)).map(|reading| self.add_reading(reading));
        let each = fields.optional("each", |node| self.amount(node));
        let [utilization, backlog] =
            ["utilization", "backlog"].map(|key| fields.optional(key, |node| self.modelled(node)));
        if !fields.has("utilization") {
            fields.refuse(&["full"], "goes with `utilization`");
        }
        if !fields.has("backlog") {
            fields.refuse(&["per"], "goes with `backlog`");
        }
        let (full, per) = (fields.value("full", full), fields.value("per", Node::period));
        let span = fields.owner.clone();
        Some(Model { demand: demand?, each: Each::Stated(each?), utilization, backlog, full, per, span })
    }

    /// A model gives samples, so the metric must be one that takes them.
    fn modelled(&mut self, node: &Node) -> Parsed<ReadingId> {
        let reading = self.selected(node)?;
        let metric = &self.metrics[reading.metric.0];
        let (what, help) = match metric.kind {
            MetricKind::Samples | MetricKind::Query { .. } => return Ok(self.add_reading(reading)),
            MetricKind::Events => ("is made of events", "name a gauge or a query"),
            MetricKind::Builtin(_) => ("is built in", "name a gauge or a query"),
            MetricKind::Reading(_) | MetricKind::Expression(_) | MetricKind::Health(_) | MetricKind::Archive(_) => {
                ("is computed from other metrics", "name the one among those that depends on the capacity")
            }
        };
        Err(node.error(format!("a model cannot stand in for `{}`, which {what}", metric.name)).help(help).into())
    }
}

fn full(node: &Node) -> Parsed<f64> {
    match node.number()? {
        ..=0.0 => Err(node.error("this must be above 0").into()),
        full => Ok(full),
    }
}
