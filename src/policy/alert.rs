//! The `alerts` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Common, Formula, Function, MetricKind, Reader, Reading, ReadingId, Section, common, reading};
use crate::fingerprint::Fingerprint;
use crate::metrics::Synthesis;
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "an alert",
    keys: &[
        Key::new(
            "when",
            Shape::Expression,
            "A condition over metrics. An alert has one of `when`, `absent` and `sequence`.",
        )
        .resets_state(),
        Key::new("absent", Shape::Text, "A metric or selector that must not fall silent.").resets_state(),
        Key::new("sequence", Shape::List(&Shape::Keys(&STEP)), "Two or more steps that must be met one after another.")
            .resets_state(),
        Key::new(
            "within",
            Shape::Duration,
            "For `absent`, the longest silence. For `sequence`, the longest time from the first step to the last.",
        )
        .resets_state(),
        Key::new("by", Shape::List(&Shape::Text), "The labels that the steps of a `sequence` must share.")
            .resets_state(),
        Key::new("frequency", Shape::Number, "On how many ticks in a row the condition must hold before it fires.").default("1").resets_state(),
        Key::new(
            "resolve_when",
            Shape::Expression,
            "With `when`: a further condition that must hold [before it resolves](watchdogs-and-alerts.md#against-flapping).",
        )
        .resets_state(),
        Key::new("resolve_after", Shape::Duration, "How long the condition must have been false, and `resolve_when` true, before it resolves.").default("0s"),
    ],
    includes: &[&common::TICKING],
};

const STEP: Table = Table {
    what: "a step",
    keys: &[
        Key::new("metric", Shape::Text, "A name or a selector.").required().resets_state(),
        Key::new("when", Shape::Expression, "A condition on `value`.").resets_state(),
    ],
    includes: &[],
};

#[derive(Clone, Debug)]
pub struct Alert {
    pub common: Common,
    pub condition: Condition,
    pub frequency: u32,
    pub resolve_when: Option<Formula>,
    pub resolve_after: Duration,
    /// How long an instance without data is kept.
    pub forget_after: Duration,
    pub fingerprint: Fingerprint,
}

#[derive(Clone, Debug)]
pub enum Condition {
    When(Formula),
    Absent { reading: ReadingId, within: Duration },
    Sequence { steps: Vec<Step>, within: Duration, by: Vec<String> },
}

#[derive(Clone, Debug)]
pub struct Step {
    pub reading: ReadingId,
    /// Without one, any sample meets the step.
    pub when: Option<Formula>,
}

impl Alert {
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.condition.formulas().into_iter().chain(&self.resolve_when)
    }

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
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let common = self.ticking(entry, &fields);
        let frequency = fields.value("frequency", Node::positive_count);
        let resolve_when = fields.optional("resolve_when", |node| self.condition(node, Place::Condition));
        let resolve_after = fields.value("resolve_after", Node::duration);
        let form = fields.one_of(&["when", "absent", "sequence"])?;
        if form != "when" {
            fields.refuse(&["resolve_when"], "goes with `when`");
        }
        if form != "sequence" {
            fields.refuse(&["by"], "goes with `sequence`");
        }
        let (condition, forget_after) = match form {
            "when" => self.when(&fields, &common)?,
            "absent" => self.absent(&fields, &common)?,
            _ => self.sequence(&fields, &common)?,
        };
        let mut alert = Alert {
            common,
            condition,
            frequency,
            resolve_when,
            resolve_after,
            forget_after,
            fingerprint: Fingerprint::default(),
        };
        alert.fingerprint = self.alert_fingerprint(&alert, &fields);
        self.meanings.insert((Section::Alerts, alert.common.name.clone()), alert.fingerprint);
        Some(alert)
    }

    /// Like the other two forms, it gives the condition and how long an instance without data is kept.
    fn when(&mut self, fields: &Fields, common: &Common) -> Option<(Condition, Duration)> {
        fields.refuse(&["within"], "goes with `absent` or `sequence`");
        let formula = fields.optional("when", |node| self.condition(node, Place::Condition))?;
        Some((Condition::When(formula), common.forget_after.unwrap_or(reading::DEFAULT_FORGET_AFTER)))
    }

    fn absent(&mut self, fields: &Fields, common: &Common) -> Option<(Condition, Duration)> {
        let reading = fields.optional("absent", |node| self.sampled(node));
        let within = fields.required("within", Node::period)?;
        // A series must outlast `within`, or its absence would never be told.
        let day = Duration::hours(24);
        let forget_after = common.forget_after.unwrap_or(if within < day { day } else { within + day });
        if forget_after <= within {
            fields.refuse(&["forget_after"], "must be longer than `within`");
        }
        let reading = self.add_reading(Reading { forget_after: Some(forget_after), ..reading? });
        Some((Condition::Absent { reading, within }, forget_after))
    }

    fn sequence(&mut self, fields: &Fields, common: &Common) -> Option<(Condition, Duration)> {
        let within = fields.required("within", Node::period);
        let by = fields.optional("by", Node::label_names).unwrap_or_default();
        // The last step of a match counts for `within`, or until the next tick, and its first is that much older.
        let window = within.map_or(common.every, |within| within + within.max(common.every));
        let forget_after = common.forget_after.unwrap_or(reading::DEFAULT_FORGET_AFTER).max(window);
        let steps = fields.list("sequence", |node| self.step(node, window, forget_after))?;
        // Steps with a fault are missing from `steps`, so it is the written ones that are counted.
        if fields.optional("sequence", Node::items)?.len() < 2 {
            fields.refuse(&["sequence"], "needs at least two steps");
        }
        Some((Condition::Sequence { steps, within: within?, by }, forget_after))
    }

    fn step(&mut self, node: &Node, window: Duration, forget_after: Duration) -> Parsed<Step> {
        let fields = Fields::of_item(node, &STEP, self.report).ok_or(None)?;
        let when = fields.optional("when", |node| self.condition(node, Place::Rule { has_target: false }));
        let reading = fields.optional("metric", |node| self.sampled(node)).ok_or(None)?;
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
        if let MetricKind::Builtin(builtin) = self.metrics[reading.metric.0].kind {
            let error = node.error(format!("{builtin} has no samples"));
            return Err(error.help("use `when`, or define a metric from it").into());
        }
        Ok(reading)
    }
}
