//! The `rules` section.

use std::cmp::Ordering;

use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::Fields;
use super::formula::Place;
use super::yaml::{Entry, Node};
use super::{ActivityKind, Common, Constraint, Formula, Margin, ReadingId, Section, Target, common, reading, zone};
use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;

use crate::number::{self, Short};

pub const KEYS: &[&str] = &["activity", "add", "reduce", "target"];
pub const SIDE_KEYS: &[&str] = &["margin", "frequency", "step", "when"];

#[derive(Debug)]
pub struct Rule {
    pub common: Common,
    pub activity: Option<ActivityKind>,
    pub reading: ReadingId,
    pub add: Option<Side>,
    pub reduce: Option<Side>,
    /// A position in [`PolicySet::targets`](super::PolicySet::targets).
    pub target: Option<usize>,
    /// Changes when what the rule computes does, which resets its streaks.
    pub fingerprint: Fingerprint,
}

#[derive(Debug)]
pub struct Side {
    pub margin: Option<Margin>,
    pub operator: Operator,
    pub threshold: Formula,
    pub when: Option<Formula>,
    pub step: Formula,
    pub frequency: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Add,
    Reduce,
}

impl Direction {
    pub const BOTH: [Direction; 2] = [Direction::Add, Direction::Reduce];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Operator {
    Above,
    Below,
    AtLeast,
    AtMost,
    Equals,
    NotEquals,
}

impl Operator {
    pub fn holds(self, value: f64, threshold: f64) -> bool {
        let order = number::compare(value, threshold);
        match self {
            Operator::Above => order == Ordering::Greater,
            Operator::Below => order == Ordering::Less,
            Operator::AtLeast => order != Ordering::Less,
            Operator::AtMost => order != Ordering::Greater,
            Operator::Equals => order == Ordering::Equal,
            Operator::NotEquals => order != Ordering::Equal,
        }
    }

    /// The symbol of this comparison if it `holds`, and else of its opposite.
    pub fn symbol(self, holds: bool) -> &'static str {
        let symbols = match self {
            Operator::Above => ["≤", ">"],
            Operator::Below => ["≥", "<"],
            Operator::AtLeast => ["<", "≥"],
            Operator::AtMost => [">", "≤"],
            Operator::Equals => ["≠", "="],
            Operator::NotEquals => ["=", "≠"],
        };
        symbols[usize::from(holds)]
    }
}

impl Side {
    pub fn with_margin(&self, value: f64) -> f64 {
        self.margin.map_or(value, |margin| margin.apply(value))
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        [&self.threshold, &self.step].into_iter().chain(&self.when)
    }

    pub(super) fn meaning(&self) -> String {
        let formulas: Vec<String> = self.formulas().map(Formula::meaning).collect();
        let margin = self.margin.map(|margin| margin.to_string()).unwrap_or_default();
        format!("{margin} {} {} {}", self.operator, self.frequency, formulas.join(" "))
    }
}

impl Rule {
    pub fn side(&self, direction: Direction) -> Option<&Side> {
        match direction {
            Direction::Add => self.add.as_ref(),
            Direction::Reduce => self.reduce.as_ref(),
        }
    }

    pub fn sides(&self) -> impl Iterator<Item = (Direction, &Side)> {
        Direction::BOTH.into_iter().filter_map(|direction| Some((direction, self.side(direction)?)))
    }

    /// Whether its add threshold uses `capacity`, and so already counts what is on its way.
    pub fn adds_against_capacity(&self) -> bool {
        self.add.as_ref().is_some_and(|side| side.threshold.uses("capacity"))
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.sides().flat_map(|(_, side)| side.formulas())
    }
}

impl Compiler<'_> {
    pub fn rule(&mut self, entry: &Entry, targets: &[Target], constraints: &[Constraint]) -> Option<Rule> {
        let fields = Fields::of(entry, "a rule", &[reading::KEYS, KEYS, common::KEYS], self.report)?;
        let common = self.common(entry, &fields, common::DEFAULT_EVERY);
        let activity = fields.optional("activity", Node::choice);
        let reading = self.reading(&fields);
        let target_name = fields
            .optional("target", |node| self.sections.referred_to(Section::Targets, node))
            .map(|target| &*target.key);
        let target =
            target_name.and_then(|name| targets.binary_search_by(|target| (*target.common.name).cmp(name)).ok());
        let place = Place::Rule { has_target: fields.node("target").is_some() };
        fields.any_of(&["add", "reduce"]);
        let [add, reduce] = ["add", "reduce"].map(|key| fields.entry(key).map(|side| self.side(side, place)));
        // A side with a fault would only make the checks below misleading.
        let [add, reduce] = [add, reduce].map(|side| side.map_or(Some(None), |sound| sound.map(Some)));
        let (reading, add, reduce) = (reading?, add?, reduce?);

        self.readings[reading.0].forget_after = common.forget_after;
        let sides = [&add, &reduce].map(|side| side.as_ref().map(Side::meaning).unwrap_or_default());
        let rest = [
            self.readings[reading.0].meaning(&self.metrics),
            common.every.to_string(),
            target_name.unwrap_or("").into(),
        ];
        let fingerprint = Fingerprint::of(sides.into_iter().chain(rest));
        self.meanings.insert((Section::Rules, common.name.clone()), fingerprint);
        let rule = Rule { common, activity, reading, add, reduce, target, fingerprint };
        if let Some(value) = zone::overlap(&rule) {
            let message = format!("the value {} meets both sides of rule `{}`", Short(value), entry.key);
            let error =
                Diagnostic::error(fields.place("reduce"), message).related(fields.place("add"), "it meets this too");
            self.report.add(error.help("move the thresholds apart; the margins count"));
        }
        self.constrain(&rule, &fields, constraints);
        Some(rule)
    }

    fn side(&mut self, entry: &Entry, place: Place) -> Option<Side> {
        let what = format!("`{}`", entry.key);
        let fields = Fields::of(entry, &what, &[Operator::VARIANTS, SIDE_KEYS], self.report)?;
        let margin =
            fields.optional("margin", |node| node.text()?.parse().map_err(|why: String| node.error(why).into()));
        let frequency = fields.optional("frequency", Node::positive_count).unwrap_or(1);
        let when = fields.optional("when", |node| self.condition(node, place));
        let step = fields.optional("step", |node| self.numeric(node, place)).unwrap_or(Formula::number(1.0));
        let key = fields.one_of(Operator::VARIANTS)?;
        let threshold = fields.optional(key, |node| self.numeric(node, place))?;
        let complete =
            margin.is_some() == fields.node("margin").is_some() && when.is_some() == fields.node("when").is_some();
        Some(Side { margin, operator: key.parse().ok()?, threshold, when, step, frequency }).filter(|_| complete)
    }
}
