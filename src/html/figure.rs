//! The plots of one policy: what its states and decisions put into them.

use maud::{Markup, html};

use super::plot::Plot;
use super::svg;
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::number::Short;
use crate::policy::{EventKind, Kind, Policy, PolicySet};
use crate::time::{Duration, Time};
use crate::views::kinds::{LINES, PolicyView, with_view};
use crate::views::{self, Column, Rollup};

/// In the order of the levels of a share's plot.
const RANKS: [EventKind; 5] = [
    EventKind::VeryUnderserved,
    EventKind::Underserved,
    EventKind::Compliant,
    EventKind::Overserved,
    EventKind::VeryOverserved,
];

pub struct Figure {
    kind: Kind,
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
    /// The highest value among them, and whose it was if that is known.
    peak: Option<(f64, Option<Labels>)>,
    /// The times at which there was no instance. Every plot starts from it.
    vacant: Plot,
}

impl Figure {
    pub fn new(policies: &PolicySet, policy: Policy, (from, to): (Time, Time), most: usize) -> Figure {
        let decider = views::decider(policies, policy);
        Figure {
            kind: policy.kind,
            decider: (decider.kind, decider.common.name.clone()),
            filter: Labels::default(),
            // A share has only the groups that it lists, and their ranks do not add up to one plot.
            most: if policy.kind == Kind::Share { usize::MAX } else { most },
            plots: OrderedMap::default(),
            rest: None,
            peak: None,
            vacant: Plot::new(from, to),
        }
    }

    /// Leaves out the instances that disagree with `filter`, and gives the `first` their plots before any other.
    pub fn focus(self, filter: &Labels, first: impl Iterator<Item = Labels>) -> Figure {
        Figure { filter: filter.clone(), plots: first.take(self.most).map(|labels| (labels, None)).collect(), ..self }
    }

    /// Takes the state in which a tick left its policy, which holds for as long as it `lasts`.
    pub fn note(&mut self, time: Time, lasts: Duration, snapshot: &Snapshot, policy: Policy) {
        with_view!(policy.kind, V => {
            let view = V::of(snapshot, policy);
            let columns = view.instances().map(|(labels, instance)| (labels, view.point(labels, instance).into()));
            self.note_columns(time, lasts, columns, None, Grade::Whole);
        });
    }

    /// Takes many ticks at once, which were `every` apart.
    pub fn note_rollup(&mut self, rollup: &Rollup, every: Duration, policy: Policy) {
        let Some((extremes, columns)) = rollup.of(policy) else { return };
        let at_best = if extremes.has_gap { Grade::Unknown } else { Grade::Whole };
        let lasts = (extremes.last - extremes.first) + every + every;
        let mut rest = None;
        if let Some(unnamed) = extremes.unnamed.as_deref().copied() {
            self.note_unnamed(rollup, policy, (extremes.first, lasts));
            // Whether they agree with a filter is not known.
            let unnamed = if self.filter.is_empty() { unnamed } else { unknown() };
            self.note_peak(None, &unnamed);
            rest = Some(unnamed);
        }
        self.note_columns(extremes.first, lasts, columns, rest, at_best);
    }

    fn note_columns<'a>(
        &mut self,
        time: Time,
        lasts: Duration,
        columns: impl Iterator<Item = (&'a Labels, Column)>,
        mut rest: Option<Column>,
        at_best: Grade,
    ) {
        let mut is_vacant = rest.is_none();
        for (labels, column) in columns {
            if !self.filter.agrees_with(labels) {
                continue;
            }
            is_vacant = false;
            let column = Column { grade: column.grade.max(at_best), ..column };
            if let Some(plot) = self.own_plot(labels) {
                plot.note(time, lasts, column);
            } else {
                rest.get_or_insert_default().add(&column);
                self.note_peak(Some(labels), &column);
            }
        }
        if let Some(rest) = rest {
            // Each instance may have a zone of its own, so together they have none.
            self.rest().note(time, lasts, Column { zone: None, grade: rest.grade.max(at_best), ..rest });
        }
        if is_vacant {
            for plot in self.all_plots() {
                plot.note(time, lasts, unknown());
            }
        } else {
            self.vacant.close(time);
        }
    }

    /// The instances that have a plot but no place in a roll-up may be among its unnamed ones.
    fn note_unnamed(&mut self, rollup: &Rollup, policy: Policy, (time, lasts): (Time, Duration)) {
        let has_place = |labels| rollup.of(policy).is_some_and(|(_, mut own)| own.any(|(own, _)| own == labels));
        for (_, plot) in self.plots.iter_mut().filter(|(labels, _)| !has_place(*labels)) {
            plot.get_or_insert_with(|| self.vacant.clone()).note(time, lasts, unknown());
        }
    }

    fn note_peak(&mut self, labels: Option<&Labels>, column: &Column) {
        if let Some((_, high)) = column.lines[0]
            && self.peak.as_ref().is_none_or(|(peak, _)| high > *peak)
        {
            self.peak = Some((high, labels.cloned()));
        }
    }

    /// Ends a run of ticks. The next may begin earlier.
    pub fn close(&mut self, now: Time) {
        for plot in self.all_plots() {
            plot.close(now);
        }
    }

    fn all_plots(&mut self) -> impl Iterator<Item = &mut Plot> {
        self.plots.values_mut().flatten().chain(&mut self.rest).chain([&mut self.vacant])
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
    pub fn decide(&mut self, decision: &Decision) {
        if !decision.labels.agrees_with(&self.filter) {
            return;
        }
        if self.kind != self.decider.0 || decision.event.is_control() {
            self.draw_for_all_concerned(decision);
        } else if let Some(plot) = self.own_plot(&decision.labels) {
            draw(plot, decision);
        } else {
            draw(self.rest(), decision);
        }
    }

    /// For a decision whose labels are not those of one instance: a control, or a target's in the figure of its rule.
    fn draw_for_all_concerned(&mut self, decision: &Decision) {
        let mut concerns_one = false;
        for (labels, plot) in &mut self.plots {
            if labels.agrees_with(&decision.labels) {
                concerns_one = true;
                if let Some(plot) = plot {
                    draw(plot, decision);
                }
            }
        }
        if !concerns_one && let Some(rest) = &mut self.rest {
            draw(rest, decision);
        }
    }

    /// The plots, up to the time `to`. `instance` says how an instance that has no plot of its own is named.
    pub fn render(self, to: Time, instance: impl Fn(&Labels) -> Markup) -> Markup {
        let legend = with_view!(self.kind, V => V::LEGEND);
        let caption = |labels: &Labels| html! { @if !labels.is_empty() { b { (labels) } } };
        let own = self.plots.into_iter().filter_map(|(labels, plot)| Some((caption(&labels), plot?)));
        let others = html! {
            b { "All other instances, lowest to highest" }
            @if let Some((peak, labels)) = self.peak.filter(|_| legend.levels.is_empty()) {
                span.peak { "The highest was " (Short(peak)) @if let Some(labels) = labels { ", of " (instance(&labels)) } }
            }
        };
        let mut plots: Vec<(Markup, Plot)> = own.chain(self.rest.map(|plot| (others, plot))).collect();
        if plots.is_empty() {
            plots.push((html! {}, self.vacant));
        }
        html! { @for (caption, plot) in plots { (svg::render(plot, to, &caption, &legend)) } }
    }
}

/// A grant is a spot at the time that it waited, a group's rank a level until the next, and all else a mark.
fn draw(plot: &mut Plot, &Decision { time, event, ref detail, .. }: &Decision) {
    if let (EventKind::Grant, &Detail::Ticket { priority, waited, .. }) = (event, detail) {
        plot.note(time, Duration::ZERO, line(priority as usize, waited));
    } else if let Some(rank) = RANKS.iter().position(|&rank| rank == event) {
        plot.note(time, Time::MAX - time, line(0, rank as f64));
    } else if time >= plot.from {
        plot.mark(time, event);
    }
}

fn unknown() -> Column {
    Column { grade: Grade::Unknown, ..Column::default() }
}

fn line(position: usize, value: f64) -> Column {
    let mut values = [None; LINES];
    values[position] = Some(value);
    Column::of(values)
}
