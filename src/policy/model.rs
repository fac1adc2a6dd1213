//! A target's `model`: what a replay needs in order to tell how its capacity would have served the demand.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use super::{Formula, Function, Metric, MetricKind, PolicySet, Reading, ReadingId};
use crate::diagnostic::{Diagnostic, Span};
use crate::metrics::{Aggregation, Name, Synthesis};
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "`model`",
    keys: &[
        Key::new(
            "demand",
            Shape::Text,
            "A metric or selector of the rate at which work comes in, whatever the capacity. Its series are summed \
             for each capacity.",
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
            "The metric of how busy the serving units are, which the model then works out. Use a selector if that is \
             only some of its series.",
        ),
        Key::new("full", Shape::Number, "The `utilization` of units that are fully busy: `100` for a percentage.")
            .default("1"),
        Key::new(
            "backlog",
            Shape::Text,
            "The metric or selector of the work that waits. With it, unserved work queues. Without, it is lost.",
        ),
        Key::new(
            "per",
            Shape::Duration,
            "With `backlog`: the unit of time of `demand` and `each`, such as `1m` for jobs a minute.",
        )
        .default_duration(DEFAULT_PER),
    ],
    includes: &[],
};

const DEFAULT_PER: Duration = Duration::seconds(1);

#[derive(Clone, Debug)]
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

#[derive(Clone, Debug)]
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

    /// The position of the rule that implies it.
    pub fn rule(&self) -> Option<usize> {
        match self.each {
            Each::Stated(_) => None,
            Each::OfRule(rule) => Some(rule),
        }
    }

    pub(super) fn rule_mut(&mut self) -> Option<&mut usize> {
        match &mut self.each {
            Each::Stated(_) => None,
            Each::OfRule(rule) => Some(rule),
        }
    }

    /// A metric of its demand or `each`, if data with only the `recorded` ones has nothing to go on for that.
    pub fn missing_input(&self, policies: &PolicySet, recorded: &BTreeSet<Name>) -> Option<Name> {
        let is_there =
            |metric: &&Metric| !metric.is_recorded() || metric.default.is_some() || recorded.contains(&metric.name);
        let of_demand = policies.inputs([self.demand]);
        let of_each = policies.inputs(policies.bare_readings(self.each(policies)));
        let mut lacking = [of_demand, of_each].into_iter().filter(|inputs| !inputs.iter().any(is_there));
        lacking.find_map(|inputs| Some(inputs.first()?.name.clone()))
    }

    /// The model of a rule that has `serve`, with the rule's own reading as its demand.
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

    /// A reading of the demand as it came, for a rule that may smooth it or look back. A function such as `rate`, which
    /// makes the demand out of something else, stays.
    pub(super) fn unsmoothed(&mut self, id: ReadingId) -> ReadingId {
        let present = self[id].offset.and_then(|offset| self[offset.archive].archive()).map_or(id, |own| own.present);
        let reading = &self[present];
        let is_gauge = !matches!(self[reading.metric].kind, MetricKind::Events | MetricKind::Builtin(_));
        if !is_gauge || reading.quantile.is_some() || !reading.function.builtin().is_some_and(smooths) {
            return present;
        }
        let unsmoothed = Reading { function: Function::Builtin(Synthesis::Last), ..reading.clone() };
        Arc::make_mut(&mut self.readings).push(unsmoothed);
        ReadingId(self.readings.len() - 1)
    }

    /// The first thing in which the model of a target and that of one in another set would measure differently.
    pub fn model_difference(&self, target: usize, other: &PolicySet, theirs: usize) -> Option<&'static str> {
        let mut pairs = self.assumptions(target)?.into_iter().zip(other.assumptions(theirs)?);
        pairs.find(|(own, other)| own != other).map(|((key, _), _)| key)
    }

    /// What the model of a target takes as given, by key.
    fn assumptions(&self, target: usize) -> Option<[(&'static str, String); 4]> {
        let (target, model) = (&self.targets[target], self.targets[target].model.as_ref()?);
        let mut demand = self[model.demand].clone();
        // The model sums the series in any case.
        demand.aggregate.take_if(|aggregate| aggregate.aggregation == Aggregation::Sum);
        Some([
            ("`each`", model.each(self)?.meaning()),
            ("`startup`", target.startup.to_string()),
            ("`demand`", format!("{demand} {}", self[demand.metric].fingerprint)),
            ("`backlog` or `per`", model.backlog.map_or(String::new(), |_| model.per.to_string())),
        ])
    }

    /// Every reading that a replay depends on: those of a live run, and those of the models.
    pub fn replayed_readings(&self) -> BTreeSet<ReadingId> {
        let of_models = self.models().flat_map(|(_, model)| model.inputs(self).into_iter().chain(model.outputs()));
        self.closure(self.needed_readings().into_iter().chain(of_models))
    }
}

/// Whether it gives a value like those that it is given.
pub(super) fn smooths(function: Synthesis) -> bool {
    use Synthesis::*;
    match function {
        Average | Min | Max | P50 | P90 | P95 | P99 | Ewma => true,
        Last | Sum | Count | Increase | Rate | Slope => false,
    }
}

impl Compiler<'_> {
    pub fn model(&mut self, fields: &Fields) -> Option<Model> {
        let demand = fields.optional("demand", |node| self.demand(node));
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

    fn demand(&mut self, node: &Node) -> Parsed<ReadingId> {
        let reading = self.selected(node)?;
        let Metric { name, is_counter, is_defined, .. } = &self.metrics[reading.metric.0];
        let help = format!("define its rate under `metrics`, as `{{metric: {name}, function: rate}}`, and name that");
        if *is_counter {
            return Err(node.error(format!("`demand` is a rate, and `{name}` is a counter")).help(help).into());
        }
        if !is_defined && name.ends_with("_total") {
            let message = format!("`demand` is a rate, and `{name}` is named like a counter");
            self.report.add(Diagnostic::warning(&node.span, message).help(help + "; or say `kind: gauge`"));
        }
        Ok(self.add_reading(reading))
    }

    /// A model gives samples, so the metric must be one that takes them.
    fn modelled(&mut self, node: &Node) -> Parsed<ReadingId> {
        let reading = self.selected(node)?;
        let metric = &self.metrics[reading.metric.0];
        let (what, help) = match metric.kind {
            MetricKind::Samples if metric.is_counter => ("is a counter", "name a gauge or a query"),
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
