//! The plots of one policy: what its states and decisions put into them.

use maud::{Markup, html};

use super::plot::{Column, Extent, LINES, Plot};
use super::svg::{self, Look};
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{Direction, EventKind, Kind, Policy, PolicySet, Rule, Side};
use crate::rules::Instance;
use crate::time::{Duration, Time};

const RANKS: [EventKind; 5] = [
    EventKind::VeryUnderserved,
    EventKind::Underserved,
    EventKind::Compliant,
    EventKind::Overserved,
    EventKind::VeryOverserved,
];

pub struct Figure {
    pub kind: Kind,
    /// The policy's position among those of its kind.
    pub index: usize,
    /// Whose decisions it shows: the policy's own, or for a rule those of its target.
    pub decider: (Kind, Name),
    /// Only instances that agree with these labels count.
    filter: Labels,
    /// How many instances get a plot of their own.
    most: usize,
    /// None for an instance that has a place, but has not been seen yet.
    plots: OrderedMap<Labels, Option<Plot>>,
    /// All the other instances together.
    rest: Option<Plot>,
    /// The times at which there was no instance. Every plot starts from it.
    vacant: Plot,
}

impl Figure {
    pub fn new(policies: &PolicySet, policy: Policy, (from, to): (Time, Time), most: usize) -> Figure {
        let Policy { kind, index, common } = policy;
        let target = policies.rules.get(index).filter(|_| kind == Kind::Rule).and_then(|rule| rule.target);
        let decider = match target {
            Some(target) => (Kind::Target, policies.targets[target].common.name.clone()),
            None => (kind, common.name.clone()),
        };
        // A share has only the groups that it lists, and their ranks do not add up to one plot.
        let most = if kind == Kind::Share { usize::MAX } else { most };
        let (filter, plots) = Default::default();
        Figure { kind, index, decider, filter, most, plots, rest: None, vacant: Plot::new(from, to) }
    }

    /// Leaves out the instances that disagree with `filter`, and gives the `first` their plots before any other.
    pub fn focus(self, filter: &Labels, first: impl Iterator<Item = Labels>) -> Figure {
        Figure { filter: filter.clone(), plots: first.take(self.most).map(|labels| (labels, None)).collect(), ..self }
    }

    /// Takes the state of a tick, which holds for as long as it `lasts`.
    pub fn note(&mut self, time: Time, lasts: Duration, snapshot: &Snapshot) {
        let (index, policies) = (self.index, &snapshot.policies);
        match self.kind {
            Kind::Rule => {
                let (rule, state) = (&policies.rules[index], &snapshot.rules[index]);
                // The thresholds of an earlier definition do not go with the margins of this one.
                let rule = Some(rule).filter(|rule| state.is_of(rule));
                self.note_all(time, lasts, state.instances.iter(), |instance| of_instance(rule, instance));
            }
            Kind::Target => self.note_all(time, lasts, snapshot.targets[index].capacities.iter(), |capacity| {
                let lines = [capacity.acting(), capacity.ceiling(), capacity.min.value, capacity.observed];
                Column {
                    grade: capacity.grade(),
                    trouble: capacity.is_in_trouble() || snapshot.targets[index].paused,
                    ..Column::of(lines.map(|number| number.map(f64::from)))
                }
            }),
            Kind::Watchdog => {
                let (watchdog, state) = (&policies.watchdogs[index], &snapshot.watchdogs[index]);
                self.note_all(time, lasts, state.queues.iter(), |queue| {
                    let (depth, capacity) = queue.fill().filter(|_| queue.grade() != Grade::Unknown).unzip();
                    let capacity = capacity.filter(|_| state.fingerprint == watchdog.fingerprint);
                    let lines = [depth, capacity.map(|capacity| capacity * watchdog.arm_above), None, None];
                    Column { grade: queue.grade(), trouble: queue.tripped.is_some(), ..Column::of(lines) }
                });
            }
            Kind::Alert => self.note_all(time, lasts, snapshot.alerts[index].signals.iter(), |signal| {
                let trouble = signal.firing.is_some();
                Column { grade: signal.grade(), trouble, ..line(0, u8::from(trouble).into()) }
            }),
            Kind::Pool | Kind::Share => {}
        }
    }

    fn note_all<'a, T: 'a>(
        &mut self,
        time: Time,
        lasts: Duration,
        instances: impl Iterator<Item = (&'a Labels, &'a T)>,
        moment: impl Fn(&T) -> Column,
    ) {
        let (mut rest, mut is_vacant) = (None::<Column>, true);
        for (labels, instance) in instances {
            if labels.agrees_with(&self.filter) {
                is_vacant = false;
                match self.own_plot(labels) {
                    Some(plot) => plot.note(time, lasts, moment(instance)),
                    None => rest.get_or_insert_default().add(&moment(instance)),
                }
            }
        }
        if let Some(rest) = rest {
            self.rest().note(time, lasts, Column { zone: None, ..rest });
        }
        if is_vacant {
            let plots = self.plots.values_mut().flatten().chain(&mut self.rest).chain([&mut self.vacant]);
            plots.for_each(|plot| plot.note(time, lasts, Column { grade: Grade::Unknown, ..Column::default() }));
        } else {
            self.vacant.close(time);
        }
    }

    fn own_plot(&mut self, labels: &Labels) -> Option<&mut Plot> {
        if self.plots.len() < self.most {
            self.plots.entry(labels.clone()).or_default();
        }
        Some(self.plots.get_mut(labels)?.get_or_insert_with(|| self.vacant.clone()))
    }

    fn rest(&mut self) -> &mut Plot {
        self.rest.get_or_insert_with(|| self.vacant.clone())
    }

    /// Takes the decisions of its [`decider`](Figure::decider), in order of time.
    pub fn decide(&mut self, Decision { time, labels, event, detail, .. }: &Decision) {
        if !labels.agrees_with(&self.filter) {
            return;
        }
        let rank = RANKS.iter().position(|rank| rank == event);
        let moment = match *detail {
            Detail::Ticket { priority, waited, .. } if *event == EventKind::Grant => {
                Some((Duration::ZERO, line(priority as usize, waited)))
            }
            _ => rank.map(|rank| (Time::MAX - *time, line(0, rank as f64))),
        };
        let draw = |plot: &mut Plot| match moment {
            Some((lasts, moment)) => plot.note(*time, lasts, moment),
            None if *time >= plot.from => plot.mark(*time, *event),
            None => {}
        };
        if self.kind != self.decider.0 {
            // Several instances of a rule may vote on one capacity.
            let mut voters = self.plots.iter_mut().filter(|(own, _)| own.agrees_with(labels)).peekable();
            if voters.peek().is_none() {
                self.rest.iter_mut().for_each(draw);
            }
            voters.filter_map(|(_, plot)| plot.as_mut()).for_each(draw);
        } else if let Some(plot) = self.own_plot(labels) {
            draw(plot);
        } else {
            draw(self.rest());
        }
    }

    /// The plots, up to the time `to`.
    pub fn render(self, to: Time) -> Markup {
        let look = look(self.kind);
        let own = self.plots.into_iter().filter_map(|(labels, plot)| Some((labels.to_string(), plot?)));
        let rest = self.rest.map(|plot| ("All other instances, lowest to highest".into(), plot));
        let mut plots: Vec<(String, Plot)> = own.chain(rest).collect();
        if plots.is_empty() {
            plots.push((String::new(), self.vacant));
        }
        html! { @for (caption, plot) in plots { (svg::render(plot, to, &caption, &look)) } }
    }
}

fn look(kind: Kind) -> Look {
    let (lines, trouble, levels): (&[_], _, &[_]) = match kind {
        Kind::Rule => {
            (&[("value", "main"), ("add threshold", "up limit"), ("reduce threshold", "down limit")], "conflict", &[])
        }
        Kind::Target => (
            &[("capacity", "main"), ("max", "grey limit"), ("min", "grey limit"), ("observed", "down")],
            "paused, off or short",
            &[],
        ),
        Kind::Watchdog => (&[("depth", "main"), ("arms above", "up limit")], "tripped", &[]),
        Kind::Alert => (&[("state", "main")], "firing", &["quiet", "firing"]),
        Kind::Pool => (
            &[
                ("low: seconds waited", "main spots"),
                ("medium: seconds waited", "down spots"),
                ("high: seconds waited", "up spots"),
            ],
            "",
            &[],
        ),
        Kind::Share => (&[("served", "main")], "", &["far under", "under", "fair", "over", "far over"]),
    };
    Look { lines, trouble, levels }
}

fn line(position: usize, value: f64) -> Column {
    let mut values = [None; LINES];
    values[position] = Some(value);
    Column::of(values)
}

fn of_instance(rule: Option<&Rule>, instance: &Instance) -> Column {
    let threshold = |direction| rule?.side(direction).zip(instance.side(direction).threshold);
    let [add, reduce] = Direction::BOTH.map(|direction| threshold(direction).and_then(|(side, at)| edge(side, at)));
    let zone = rule.and_then(|rule| {
        rule.sides().try_fold((f64::NEG_INFINITY, f64::INFINITY), |zone, (direction, side)| {
            let (low, high) = missed(side, instance.side(direction).threshold?)?;
            Some((low.max(zone.0), high.min(zone.1))).filter(|(low, high)| low < high)
        })
    });
    let value = instance.value.as_ref().ok().map(|value| value.number);
    let (grade, trouble) = (instance.grade(), instance.is_in_conflict());
    Column { zone, grade, trouble, ..Column::of([value, add, reduce, None]) }
}

/// The value that meets a threshold exactly, once the margin is applied.
fn edge(side: &Side, threshold: f64) -> Option<f64> {
    side.margin.map_or(Some(threshold), |margin| margin.undo(threshold))
}

/// The values that miss a threshold, but for single points.
fn missed(side: &Side, threshold: f64) -> Option<Extent> {
    let edge = edge(side, threshold).unwrap_or_default();
    let misses =
        |sign: f64| !side.operator.holds(side.with_margin(edge + sign * (edge.abs() / 2.0).max(1.0)), threshold);
    match (misses(-1.0), misses(1.0)) {
        (false, false) => None,
        (below, above) => {
            Some((if below { f64::NEG_INFINITY } else { edge }, if above { f64::INFINITY } else { edge }))
        }
    }
}
