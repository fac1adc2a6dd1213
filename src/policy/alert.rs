//! The `alerts` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::yaml::{Entry, Node};
use super::{Common, Formula, Function, MetricKind, Reader, Reading, ReadingId, Section, common};
use crate::fingerprint::Fingerprint;
use crate::metrics::Synthesis;
use crate::time::Duration;

pub const KEYS: &[&str] = &["when", "absent", "sequence", "within", "by", "frequency"];

#[derive(Debug)]
pub struct Alert {
    pub common: Common,
    pub condition: Condition,
    pub frequency: u32,
    /// How long an instance without data is kept.
    pub forget_after: Duration,
    pub fingerprint: Fingerprint,
}

#[derive(Debug)]
pub enum Condition {
    When(Formula),
    Absent { reading: ReadingId, within: Duration },
    Sequence { steps: Vec<Step>, within: Duration, by: Vec<String> },
}

#[derive(Debug)]
pub struct Step {
    pub reading: ReadingId,
    /// Without one, any sample meets the step.
    pub when: Option<Formula>,
}

impl Alert {
    pub fn reader(&self) -> Reader {
        match self.condition {
            // The series behind a defined metric must outlast `within` too.
            Condition::Absent { .. } => Reader { forget_after: Some(self.forget_after), ..(&self.common).into() },
            Condition::When(_) | Condition::Sequence { .. } => (&self.common).into(),
        }
    }
}

impl Condition {
    pub fn formulas(&self) -> Vec<&Formula> {
        match self {
            Condition::When(formula) => vec![formula],
            Condition::Absent { .. } => Vec::new(),
            Condition::Sequence { steps, .. } => steps.iter().filter_map(|step| step.when.as_ref()).collect(),
        }
    }

    pub fn readings(&self) -> Vec<ReadingId> {
        match self {
            Condition::When(_) => Vec::new(),
            Condition::Absent { reading, .. } => vec![*reading],
            Condition::Sequence { steps, .. } => steps.iter().map(|step| step.reading).collect(),
        }
    }
}

impl Compiler<'_> {
    pub fn alert(&mut self, entry: &Entry) -> Option<Alert> {
        let fields = Fields::of(entry, "an alert", &[KEYS, common::KEYS], self.report)?;
        let common = self.common(entry, &fields, common::DEFAULT_EVERY);
        let frequency = fields.optional("frequency", Node::positive_count).unwrap_or(1);
        let form = fields.one_of(&["when", "absent", "sequence"])?;
        if form != "sequence" {
            fields.refuse(&["by"], "goes with `sequence`");
        }
        let mut forget_after = common.forget_after.unwrap_or(super::reading::DEFAULT_FORGET_AFTER);
        let (condition, mut meaning) = if form == "when" {
            fields.refuse(&["within"], "goes with `absent` or `sequence`");
            (Condition::When(fields.required(form, |node| self.condition(node, Place::Metric))?), String::new())
        } else {
            let within = fields.required("within", Node::period);
            let by = fields.optional("by", Node::label_names).unwrap_or_default();
            let meaning = format!("{} {}", within.unwrap_or_default(), by.join(","));
            let condition = if form == "absent" {
                let reading = fields.required(form, |node| self.sampled(node));
                let within = within?;
                // A series must outlast `within`, or its absence would never be told.
                let day = Duration::hours(24);
                forget_after = common.forget_after.unwrap_or(if within < day { day } else { within + day });
                if forget_after <= within {
                    fields.refuse(&["forget_after"], "must be longer than `within`");
                }
                Condition::Absent {
                    reading: self.add_reading(Reading { forget_after: Some(forget_after), ..reading? }),
                    within,
                }
            } else {
                // The last step of a match counts for `within`, or until the next tick, and its first is that much older.
                let window = within.map_or(common.every, |within| within + within.max(common.every));
                forget_after = forget_after.max(window);
                let steps = fields.list(form, |node| self.step(node, window, forget_after))?;
                if fields.node(form).and_then(|node| node.items().ok()).is_some_and(|items| items.len() < 2) {
                    fields.refuse(&[form], "needs at least two steps");
                }
                Condition::Sequence { steps, within: within?, by }
            };
            (condition, meaning)
        };
        meaning.extend(condition.formulas().into_iter().map(Formula::meaning));
        meaning.extend(condition.readings().into_iter().map(|reading| self.readings[reading.0].meaning(&self.metrics)));
        let fingerprint = Fingerprint::of([meaning, format!("{frequency} {}", common.every)]);
        self.meanings.insert((Section::Alerts, common.name.clone()), fingerprint);
        Some(Alert { common, condition, frequency, forget_after, fingerprint })
    }

    fn step(&mut self, node: &Node, window: Duration, forget_after: Duration) -> Parsed<Step> {
        let fields = Fields::new(node, &node.span, "a step", &[&["metric", "when"]], self.report).ok_or(None)?;
        let when = fields.optional("when", |node| self.condition(node, Place::Rule { has_target: false }));
        let reading = fields.required("metric", |node| self.sampled(node)).ok_or(None)?;
        // Any function but `last` makes the store keep the whole window.
        let reading = Reading {
            function: Function::Builtin(Synthesis::Count),
            window,
            forget_after: Some(forget_after),
            ..reading
        };
        Ok(Step { reading: self.add_reading(reading), when })
    }

    /// A selector on a metric that has samples.
    fn sampled(&mut self, node: &Node) -> Parsed<Reading> {
        let reading = self.selected(node)?;
        match self.metrics[reading.metric.0].kind {
            MetricKind::Builtin(builtin) => Err(node
                .error(format!("{builtin} has no samples"))
                .help("use `when`, or define a metric from it")
                .into()),
            _ => Ok(reading),
        }
    }
}
