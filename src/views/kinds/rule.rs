//! What there is to show of a rule.

use std::cell::Cell;

use serde_json::json;

use super::{Fact, Gauge, Legend, Point, PolicyView, Reasoning, State, TargetView, with_reason};
use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::forecast::Plan;
use crate::metrics::Labels;
use crate::number::Short;
use crate::policy::{Direction, Kind, Policy, Rule, Side};
use crate::rules::{Instance, Need, Outcome, RuleState, SideState, explain_instance};
use crate::views::{Health, MOST_SHOWN};

pub struct RuleView<'a> {
    snapshot: &'a Snapshot,
    pub rule: &'a Rule,
    pub state: &'a RuleState,
    /// Those of the last instance that was plotted, since the next mostly has the same.
    bounds: Cell<Option<Bounds>>,
}

/// Where some thresholds lie in a plot.
#[derive(Clone, Copy)]
struct Bounds {
    thresholds: [Option<f64>; 2],
    edges: [Option<f64>; 2],
    zone: Option<(f64, f64)>,
}

impl<'a> PolicyView<'a> for RuleView<'a> {
    type Instance = Instance;

    const KIND: Kind = Kind::Rule;

    const STATES: &'static [State<Instance>] = &[
        ("add", |instance| instance.side(Direction::Add).is_met()),
        ("unknown", Instance::is_unknown),
        ("reduce", |instance| instance.side(Direction::Reduce).is_met()),
        ("partial", |instance| instance.grade() == Grade::Partial),
        ("idle", |instance| instance.grade() == Grade::Idle),
        ("equilibrium", |_| true),
    ];

    const FACTS: &'static [Fact<Instance>] = &[
        ("value", |instance| json!(instance.number())),
        ("meets", |instance| json!(side_met(instance))),
        ("evidence", |instance| json!(instance.grade().to_string())),
        ("add_streak", |instance| json!(instance.side(Direction::Add).counted)),
        ("reduce_streak", |instance| json!(instance.side(Direction::Reduce).counted)),
        ("add_threshold", |instance| json!(instance.side(Direction::Add).threshold())),
        ("reduce_threshold", |instance| json!(instance.side(Direction::Reduce).threshold())),
        ("needs", |instance| json!(instance.need().map(|need| need.units))),
        ("forecast", |instance| json!(forecast(instance))),
    ];

    const LEGEND: Legend = Legend {
        lines: &[
            ("value", "main"),
            ("add threshold", "up limit"),
            ("reduce threshold", "down limit"),
            ("forecast", "up"),
        ],
        trouble: "conflict",
        levels: &[],
    };

    fn gauges() -> Vec<Gauge<Self, Instance>> {
        vec![
            Gauge::number("rule_value", "The rule's reading.", Instance::number),
            Gauge::number(
                "rule_state",
                "1 if the value meets add, -1 if it meets reduce, 0 in equilibrium.",
                |instance: &Instance| {
                    let [add, reduce] = Direction::BOTH.map(|direction| instance.side(direction).is_met());
                    (add || instance.is_judged()).then_some(f64::from(add) - f64::from(reduce))
                },
            ),
            // A rule whose idle series are all forgotten has no instance, and is not unknown for that.
            Gauge::flag("rule_unknown", "1 if the value or a side is unknown.", Instance::is_unknown)
                .also_when_vacant(|view: &Self| !view.vacancy().is_some_and(Unknown::is_idle)),
            Gauge::present_while(
                "rule_partial",
                "1, and present only, while the value is partial.",
                |instance: &Instance| instance.partial().is_some() || instance.grade() == Grade::Partial,
            ),
            Gauge::present_while(
                "rule_idle",
                "1, and present only, while there is nothing to measure.",
                |instance: &Instance| instance.grade() == Grade::Idle,
            ),
            Gauge::present_while(
                "rule_conflict",
                "1, and present only, while both sides are met.",
                Instance::is_in_conflict,
            ),
            side_gauge("rule_streak", "Consecutive ticks on which the side was met.", |side| Some(side.streak.into())),
            side_gauge("rule_threshold", "The side's threshold.", SideState::threshold),
            side_gauge("rule_requests_total", "Requests that the side made, or that its target acted on.", |side| {
                Some(side.requests.into())
            }),
            Gauge::number(
                "rule_needed",
                "The capacity that a tracking rule's value calls for.",
                |instance: &Instance| Some(instance.need()?.units.into()),
            ),
            Gauge::number("rule_forecast", "The demand that a rule with `serve` expects after `startup`.", forecast),
            Gauge::number("rule_headroom", "What it adds to the forecast to meet its goal.", |instance: &Instance| {
                Some(plan(instance)?.headroom)
            }),
            Gauge::number(
                "rule_served_ratio",
                "The part of the last week's demand that what it asked for has served.",
                |instance: &Instance| plan(instance)?.served,
            ),
        ]
    }

    fn of(snapshot: &'a Snapshot, policy: Policy<'a>) -> Self {
        RuleView::at(snapshot, policy.index)
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &Instance)> {
        self.state.instances.iter()
    }

    fn vacancy(&self) -> Option<&Unknown> {
        self.state.vacancy.as_ref()
    }

    fn health(&self, _: &Labels, instance: &Instance) -> Health {
        let is_met = instance.sides.iter().any(SideState::is_met);
        Health::of(instance.grade()).busy_if(is_met).trouble_if(instance.is_in_conflict())
    }

    #[inline]
    fn point(&self, _: &Labels, instance: &Instance) -> Point {
        let mut point = Point {
            lines: [instance.number(), None, None, forecast(instance)],
            zone: None,
            grade: instance.grade(),
            is_in_trouble: instance.is_in_conflict(),
        };
        // A stored state may come from an earlier definition, whose thresholds do not go with the margins of this one.
        if self.state.is_of(self.rule) {
            let Bounds { edges, zone, .. } = self.bounds(instance);
            [point.lines[1], point.lines[2]] = edges;
            point.zone = zone;
        }
        point
    }

    fn describe(&self, instance: &Instance) -> String {
        let value = match (instance.why_unjudged(), &instance.value()) {
            (Some(why), _) | (None, Err(why)) => {
                return if why.is_idle() { format!("idle: {why}") } else { why.to_string() };
            }
            (None, Ok(value)) => Short(value.number),
        };
        if instance.is_in_conflict() {
            return "meets both sides".into();
        }
        let lack = instance.partial().map(|partial| &partial.lack);
        let met = self.rule.sides().find_map(|(direction, side)| describe_met(direction, side, instance));
        let met = met.or_else(|| instance.need().map(describe_need));
        match (met, lack) {
            (Some(met), lack) => with_reason(format!("{value} {met}"), lack),
            (None, Some(lack)) => format!("{value} is partial: {lack}"),
            (None, None) => format!("{value} in equilibrium"),
        }
    }

    fn explain(&self, labels: &Labels, instance: &Instance) -> Reasoning {
        let mut details = vec![format!("It reads {}.", self.snapshot.policies[self.rule.reading])];
        if let Some(target) = self.rule.target {
            details.extend(TargetView::at(self.snapshot, target).verdicts(labels).take(MOST_SHOWN));
        }
        Reasoning { outcome: self.outcome(instance), why: explain_instance(self.rule, instance).join(" "), details }
    }
}

impl<'a> RuleView<'a> {
    /// By the rule's position among the rules.
    pub fn at(snapshot: &'a Snapshot, index: usize) -> Self {
        RuleView {
            snapshot,
            rule: &snapshot.policies.rules[index],
            state: &snapshot.rules[index],
            bounds: Cell::new(None),
        }
    }

    /// How the instances stand that vote on the capacity with these labels.
    pub(super) fn votes<'l>(&self, capacity: &'l Labels) -> impl Iterator<Item = String> + use<'a, 'l> {
        let (rule, state) = (self.rule, self.state);
        let name = &rule.common.name;
        let voters = state.instances.iter().filter(|(labels, _)| labels.agrees_with(capacity));
        let votes = voters.map(move |(labels, instance)| {
            format!("rule {name}{labels}: {}", explain_instance(rule, instance).join(" "))
        });
        votes.chain(state.vacancy.iter().map(move |why| format!("rule {name} is {}: {why}.", why.grade())))
    }

    fn outcome(&self, instance: &Instance) -> String {
        let Some(direction) = Direction::BOTH.into_iter().find(|&direction| instance.side(direction).is_met()) else {
            return if instance.grade() == Grade::Whole { "no request".into() } else { instance.grade().to_string() };
        };
        let state = instance.side(direction);
        // A request starts the streak again, while `counted` keeps what the tick had reached.
        let has_asked = self.rule.target.is_none() && state.streak < state.counted;
        if has_asked {
            format!("asked to {direction}")
        } else if Some(state.counted) >= self.rule.frequency(direction) {
            format!("due to {direction}")
        } else {
            format!("no {direction} yet")
        }
    }

    #[inline]
    fn bounds(&self, instance: &Instance) -> Bounds {
        let thresholds = Direction::BOTH.map(|direction| instance.side(direction).threshold());
        self.bounds.get().filter(|last| last.thresholds == thresholds).unwrap_or_else(|| {
            let edges = Direction::BOTH.map(|direction| self.edge(instance, direction));
            let bounds = Bounds { thresholds, edges, zone: self.zone(instance) };
            self.bounds.set(Some(bounds));
            bounds
        })
    }

    fn edge(&self, instance: &Instance, direction: Direction) -> Option<f64> {
        let threshold = instance.side(direction).threshold()?;
        self.rule.side(direction).map_or(Some(threshold), |side| edge(side, threshold))
    }

    /// The values that would meet no side.
    fn zone(&self, instance: &Instance) -> Option<(f64, f64)> {
        if self.rule.track.is_some() {
            return self.edge(instance, Direction::Reduce).zip(self.edge(instance, Direction::Add));
        }
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        for (direction, side) in self.rule.sides() {
            let (from, to) = values_that_miss(side, instance.side(direction).threshold()?)?;
            low = low.max(from);
            high = high.min(to);
        }
        (low < high).then_some((low, high))
    }
}

fn plan(instance: &Instance) -> Option<Plan> {
    instance.need()?.plan()
}

fn forecast(instance: &Instance) -> Option<f64> {
    Some(plan(instance)?.forecast)
}

fn describe_need(need: &Need) -> String {
    match need.held {
        Some(_) => format!("needs {}, and holds {}", need.units, need.wish()),
        None => format!("needs {}", need.units),
    }
}

/// `add`, `reduce` or `neither`, if that is known.
fn side_met(instance: &Instance) -> Option<&'static str> {
    match Direction::BOTH.into_iter().find(|&direction| instance.side(direction).is_met()) {
        Some(direction) => Some(direction.into()),
        None => instance.is_judged().then_some("neither"),
    }
}

/// A gauge with a sample for each side that the rule has.
fn side_gauge<V>(
    name: &'static str,
    help: &'static str,
    read: impl Fn(&SideState) -> Option<f64> + Copy + 'static,
) -> Gauge<V, Instance> {
    Gauge::by_label(name, help, ("side", &Direction::BOTH), move |instance: &Instance, direction| {
        let side = instance.side(direction);
        if matches!(side.outcome, Outcome::Absent) { None } else { read(side) }
    })
}

/// Words for a side that is met, or that only its `when` holds back.
fn describe_met(direction: Direction, side: &Side, instance: &Instance) -> Option<String> {
    let state = instance.side(direction);
    if state.is_met() {
        return Some(format!("meets {direction}, {} of {}", state.counted.min(side.frequency), side.frequency));
    }
    if state.outcome == Outcome::Gated {
        return Some(format!("would meet {direction}, but `{}` is false", side.when.as_ref()?));
    }
    None
}

/// The value that meets a threshold exactly, once the margin is applied.
fn edge(side: &Side, threshold: f64) -> Option<f64> {
    side.margin.map_or(Some(threshold), |margin| margin.undo(threshold))
}

/// The range of values that miss a threshold, but for single points.
fn values_that_miss(side: &Side, threshold: f64) -> Option<(f64, f64)> {
    let edge = edge(side, threshold).unwrap_or_default();
    // The result can change only at the edge, so one value well to each side of it tells for that whole side.
    let distance = (edge.abs() / 2.0).max(1.0);
    let misses = |value: f64| !side.operator.holds(side.with_margin(value), threshold);
    match (misses(edge - distance), misses(edge + distance)) {
        (true, true) => Some((f64::NEG_INFINITY, f64::INFINITY)),
        (true, false) => Some((f64::NEG_INFINITY, edge)),
        (false, true) => Some((edge, f64::INFINITY)),
        (false, false) => None,
    }
}
