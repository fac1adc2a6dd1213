//! The `targets` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::rule::{DEFAULT_EVERY, DEFAULT_STREAM};
use super::yaml::{Entry, Node};
use super::{Direction, Formula, ReadingId, Rule, Section, reading};
use crate::diagnostic::{Diagnostic, Span};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::time::Duration;

pub const KEYS: &[&str] =
    &["description", "by", "min", "max", "initial", "current", "cooldown", "fallback", "settle", "mode"];
const DEFAULT_SETTLE: Duration = Duration::minutes(10);

#[derive(Debug)]
pub struct Target {
    pub name: Name,
    pub span: Span,
    pub description: Option<String>,
    pub by: Vec<String>,
    pub min: Formula,
    pub max: Formula,
    pub initial: Option<u32>,
    pub current: Option<ReadingId>,
    cooldowns: [Duration; 2],
    pub fallback: Option<Fallback>,
    pub settle: Duration,
    pub mode: Mode,
    /// Positions in [`PolicySet::rules`](super::PolicySet::rules). The fields below follow from these.
    pub rules: Vec<usize>,
    /// The intervals on which it decides, shortest first.
    pub ticks: Vec<Duration>,
    pub stream: Name,
    pub forget_after: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Fallback {
    pub after: Duration,
    pub capacity: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    #[default]
    Active,
    Shadow,
}

impl Target {
    pub fn cooldown(&self, direction: Direction) -> Duration {
        self.cooldowns[direction as usize]
    }
}

impl Compiler<'_> {
    pub fn target(&mut self, entry: &Entry) -> Option<Target> {
        let fields = Fields::of(entry, "a target", &[KEYS], self.report)?;
        let [min, max] = ["min", "max"].map(|key| fields.required(key, |node| self.limit(node)));
        let current = fields.optional("current", |node| self.selected(node)).map(|reading| self.add_reading(reading));
        let cooldown = fields.nested("cooldown", "`cooldown`", &["add", "reduce"]);
        let fallback = fields.nested("fallback", "`fallback`", &["after", "capacity"]).and_then(|fallback| {
            let (after, capacity) =
                (fallback.required("after", Node::duration), fallback.required("capacity", Node::count));
            Some(Fallback { after: after?, capacity: capacity? })
        });
        let target = Target {
            name: Name::from(&*entry.key),
            span: entry.key_span.clone(),
            description: fields.optional("description", Node::string),
            by: fields.optional("by", Node::label_names).unwrap_or_default(),
            initial: fields.optional("initial", Node::count),
            current,
            cooldowns: ["add", "reduce"]
                .map(|key| cooldown.as_ref().and_then(|c| c.optional(key, Node::duration)).unwrap_or_default()),
            fallback,
            settle: fields.optional("settle", Node::duration).unwrap_or(DEFAULT_SETTLE),
            mode: fields.optional("mode", Node::choice).unwrap_or_default(),
            rules: Vec::new(),
            ticks: vec![DEFAULT_EVERY],
            stream: DEFAULT_STREAM.into(),
            forget_after: reading::DEFAULT_FORGET_AFTER,
            min: min?,
            max: max?,
        };
        self.meanings.insert(
            (Section::Targets, target.name.clone()),
            Fingerprint::of([target.min.meaning(), target.max.meaning()]),
        );
        Some(target)
    }

    fn limit(&mut self, node: &Node) -> Parsed<Formula> {
        match self.numeric(node, Place::Limit)? {
            Formula { constant: Some(..0.0), .. } => Err(node.error("a capacity cannot be negative").into()),
            limit => Ok(limit),
        }
    }

    /// Tells each target its rules.
    pub fn enlist(&self, rules: &[Rule], targets: &mut [Target]) {
        for (index, rule) in rules.iter().enumerate() {
            let Some(target) = rule.target.map(|target| &mut targets[target]) else { continue };
            let (common, reading) = (&rule.common, &self.readings[rule.reading.0]);
            match target.rules.first().map(|&first| &rules[first].common) {
                None => {
                    (target.ticks, target.stream, target.forget_after) =
                        (Vec::new(), common.stream.clone(), Duration::ZERO)
                }
                Some(first) if first.stream != common.stream => {
                    let error = Diagnostic::error(
                        &common.span,
                        format!("the rules of target `{}` must share a stream", target.name),
                    );
                    self.report.add(error.related(&first.span, format!("this one is in `{}`", first.stream)));
                }
                Some(_) => {}
            }
            if let Err(position) = target.ticks.binary_search(&common.every) {
                target.ticks.insert(position, common.every);
            }
            target.forget_after = target.forget_after.max(reading.silence());
            target.rules.push(index);
        }
    }
}
