//! The `rules` section.

use std::cmp::Ordering;
use std::sync::Arc;

use strum::VariantNames;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::permits::Permits;
use super::yaml::{Entry, Node};
use super::{
    ActivityKind, Builtin, Common, Formula, Margin, ReadingId, Section, Target, Track, common, reading, track, zone,
};
use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;
use crate::metrics::Synthesis;
use crate::number::{self, Short};

pub const KEYS: Table = Table {
    what: "a rule",
    keys: &[
        Key::new(
            "metric",
            Shape::TextSuchAs(Builtin::VARIANTS),
            "What it [reads](policies.md#readings): a name, or a Prometheus selector.",
        )
        .required()
        .resets_state(),
        Key::new(
            "add",
            Shape::Keys(&SIDE),
            "When to ask for more capacity. `add` and `reduce` are the rule's *sides*. It has one or both of them, or \
             else `track`.",
        )
        .resets_state(),
        Key::new("reduce", Shape::Keys(&SIDE), "When to ask for less capacity.").resets_state(),
        Key::new(
            "track",
            Shape::Keys(&track::KEYS),
            "A [goal](tracking.md) from which it works out the capacity of its `target`, in place of `add` and \
             `reduce`.",
        )
        .resets_state(),
        Key::new(
            "target",
            Shape::Text,
            "The target that it votes on. Without one, the rule itself decides `add` or `reduce` whenever a side is \
             due, and then counts its `frequency` anew.",
        )
        .resets_state(),
        Key::new(
            "activity",
            Shape::Choice(ActivityKind::VARIANTS),
            "The kind of work that it scales: `background`, `interactive` or `stateful`. Only \
             [constraints](constraints.md) use it.",
        ),
    ],
    includes: &[&reading::KEYS, &common::TICKING],
};

const SIDE: Table = Table {
    what: "a side",
    keys: &[
        Key::new(
            "above",
            Shape::Expression,
            "Met by a value above this threshold, a number or an expression. A side has exactly one threshold.",
        )
        .resets_state(),
        Key::new("below", Shape::Expression, "Met by a value below this threshold.").resets_state(),
        Key::new("at_least", Shape::Expression, "Met by a value on or above this threshold.").resets_state(),
        Key::new("at_most", Shape::Expression, "Met by a value on or below this threshold.").resets_state(),
        Key::new("equals", Shape::Expression, "Met by this value.").resets_state(),
        Key::new("not_equals", Shape::Expression, "Met by any other value.").resets_state(),
        Key::new(
            "margin",
            Shape::Text,
            "Applied to the value first: `+2`, `-2`, `\"*2\"` or `/2`, or the same with `%` as on a calculator: \
             200 `+10%` is 220, `-10%` 180, `\"*10%\"` 20, `/10%` 2000.",
        )
        .resets_state(),
        Key::new("when", Shape::Expression, "A condition that must also be true for the side to be met.")
            .resets_state(),
        Key::new("frequency", Shape::Number, "The side is *due* once it has been met on this many ticks in a row.")
            .default("1")
            .resets_state(),
        Key::new(
            "step",
            Shape::Expression,
            "How much to ask for: a number or an expression, rounded up. 0 or less asks for nothing.",
        )
        .default("1")
        .resets_state(),
    ],
    includes: &[],
};

#[derive(Clone, Debug)]
pub struct Rule {
    pub common: Common,
    pub activity: Option<ActivityKind>,
    pub reading: ReadingId,
    pub add: Option<Arc<Side>>,
    pub reduce: Option<Arc<Side>>,
    /// A rule that tracks has a target, and no sides.
    pub track: Option<Box<Track>>,
    /// A position in [`PolicySet::targets`](super::PolicySet::targets).
    pub target: Option<usize>,
    /// Changes when what the rule computes does, which resets its streaks.
    pub fingerprint: Fingerprint,
    /// The same for what it reads alone, which is what a forecast is of. Zero without `serve`.
    pub demand: Fingerprint,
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
    #[inline]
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
        let (symbol, opposite) = match self {
            Operator::Above => (">", "≤"),
            Operator::Below => ("<", "≥"),
            Operator::AtLeast => ("≥", "<"),
            Operator::AtMost => ("≤", ">"),
            Operator::Equals => ("=", "≠"),
            Operator::NotEquals => ("≠", "="),
        };
        if holds { symbol } else { opposite }
    }
}

impl Side {
    #[inline]
    pub fn with_margin(&self, value: f64) -> f64 {
        self.margin.map_or(value, |margin| margin.apply(value))
    }

    /// Whether the value, with the margin applied, meets a threshold. `when` is not asked.
    #[inline]
    pub fn meets(&self, value: f64, threshold: f64) -> bool {
        self.operator.holds(self.with_margin(value), threshold)
    }

    /// The value that the margin turns into this threshold; none if it turns all values into the same.
    pub fn edge(&self, threshold: f64) -> Option<f64> {
        self.margin.map_or(Some(threshold), |margin| margin.undo(threshold))
    }

    /// In words, such as `value +2 > 20`: the comparison that `holds` when it is met, or else its opposite.
    pub fn comparison(&self, holds: bool) -> String {
        let margin = self.margin.map(|margin| format!(" {margin}")).unwrap_or_default();
        format!("value{margin} {} {}", self.operator.symbol(holds), self.threshold)
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        [&self.threshold, &self.step].into_iter().chain(&self.when)
    }
}

impl Rule {
    pub fn side(&self, direction: Direction) -> Option<&Side> {
        match direction {
            Direction::Add => self.add.as_deref(),
            Direction::Reduce => self.reduce.as_deref(),
        }
    }

    pub fn sides(&self) -> impl Iterator<Item = (Direction, &Side)> {
        Direction::BOTH.into_iter().filter_map(|direction| Some((direction, self.side(direction)?)))
    }

    /// On how many ticks in a row it must want a change before it asks. None if it never asks for this one.
    pub fn frequency(&self, direction: Direction) -> Option<u32> {
        if self.track.is_some() { Some(1) } else { self.side(direction).map(|side| side.frequency) }
    }

    /// The part of the demand to serve, if it forecasts.
    pub fn serve(&self) -> Option<f64> {
        self.track.as_ref()?.serve()
    }

    pub fn can_reduce(&self) -> bool {
        self.frequency(Direction::Reduce).is_some()
    }

    /// Whether it tracks or its add threshold uses `capacity`, and so already counts what is on its way.
    pub fn adds_against_capacity(&self) -> bool {
        self.track.is_some() || self.add.as_ref().is_some_and(|side| side.threshold.uses("capacity"))
    }

    /// Whether it holds a total against the capacity, and so comes to rest even if its value stays the same.
    pub fn weighs_against_capacity(&self) -> bool {
        let mut conditions = self.sides().flat_map(|(_, side)| [&side.threshold].into_iter().chain(&side.when));
        let tracks_a_total = self.track.as_ref().is_some_and(|track| !track.is_of_average());
        tracks_a_total || conditions.any(|formula| formula.uses("capacity"))
    }

    pub fn tracks_an_average(&self) -> bool {
        self.track.as_deref().is_some_and(Track::is_of_average)
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.sides().flat_map(|(_, side)| side.formulas()).chain(self.track.iter().map(|track| &track.amount))
    }
}

impl Compiler<'_> {
    pub fn rule(&mut self, entry: &Entry, targets: &[Target], permits: &Permits) -> Option<Rule> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let common = self.ticking(entry, &fields);
        let activity = fields.optional("activity", Node::choice);
        let target = fields.optional("target", |node| self.target_position(node, targets));
        let track = fields.nested("track").and_then(|fields| self.track(&fields)).map(Box::new);
        let tracking = track.as_ref().zip(target.map(|target| &targets[target]));
        let implied = tracking.and_then(|(track, target)| track.implied_aggregate(target));
        let reading = self.reading_or_aggregate(&fields, implied);
        if let Some(((_, target), reading)) = tracking.zip(reading) {
            self.check_tracked_labels(reading, target, &fields);
        }
        let place = Place::Rule { has_target: fields.has("target") };
        fields.any_of(&["add", "reduce", "track"]);
        if fields.has("track") {
            fields.refuse(&["add", "reduce"], "does not go with `track`; put it in another rule of the same target");
            if !fields.has("target") {
                fields.refuse(&["track"], "needs a `target`, whose capacity it works out");
            }
        }
        let add = fields.entry("add").map(|side| self.side(side, place)).transpose();
        let reduce = fields.entry("reduce").map(|side| self.side(side, place)).transpose();
        // A side with a fault would only make the checks below misleading.
        let (Some(reading), Ok(add), Ok(reduce)) = (reading, add, reduce) else { return None };

        let own = &mut self.readings[reading.0];
        own.forget_after = common.forget_after;
        own.is_never_negative = track.is_some() && own.function.builtin() != Some(Synthesis::Slope);
        let (fingerprint, demand) = Default::default();
        let mut rule = Rule { common, activity, reading, add, reduce, track, target, fingerprint, demand };
        rule.fingerprint = self.rule_fingerprint(&rule, &fields);
        if rule.serve().is_some() {
            rule.demand = self.demand_fingerprint(reading, fields.owner.team());
        }
        self.meanings.insert((Section::Rules, rule.common.name.clone()), rule.fingerprint);
        if let Some(value) = zone::overlap(&rule) {
            let message = format!("the value {} meets both sides of rule `{}`", Short(value), entry.key);
            let error =
                Diagnostic::error(fields.place("reduce"), message).related(fields.place("add"), "it meets this too");
            self.report.add(error.help("move the thresholds apart; the margins count"));
        }
        permits.check(&rule, &self.readings[reading.0], &fields, self.report);
        Some(rule)
    }

    fn target_position(&self, node: &Node, targets: &[Target]) -> Parsed<usize> {
        let name = &*self.sections.referred_to(Section::Targets, node)?.key;
        // One that is defined and not among these has a fault of its own.
        targets.binary_search_by(|target| (*target.common.name).cmp(name)).map_err(|_| None)
    }

    /// Reports every fault itself, so that its error is always empty.
    fn side(&mut self, entry: &Entry, place: Place) -> Parsed<Arc<Side>> {
        let what = format!("`{}`", entry.key);
        let fields = Fields::by_table(&entry.value, &entry.key_span, &what, &SIDE, self.report).ok_or(None)?;
        let margin = fields.optional("margin", margin);
        let frequency = fields.value("frequency", Node::positive_count);
        let when = fields.optional("when", |node| self.condition(node, place));
        let step = fields.or_default("step", |node| self.numeric(node, place)).ok_or(None)?;
        let key = fields.one_of(Operator::VARIANTS).ok_or(None)?;
        let operator = key.parse().map_err(|_| None)?;
        let threshold = fields.optional(key, |node| self.numeric(node, place)).ok_or(None)?;
        if (fields.has("margin") && margin.is_none()) || (fields.has("when") && when.is_none()) {
            return Err(None);
        }
        Ok(self.share_side(Side { margin, operator, threshold, when, step, frequency }))
    }

    /// Rules that come by the thousand mostly have the same sides. A script is not shared, since it knows its place.
    fn share_side(&mut self, side: Side) -> Arc<Side> {
        if side.formulas().any(|formula| formula.text().is_some()) {
            return side.into();
        }
        self.plain_sides.entry(side.meaning()).or_insert_with(|| side.into()).clone()
    }
}

fn margin(node: &Node) -> Parsed<Margin> {
    node.text()?.parse().map_err(|why: String| node.error(why).into())
}
