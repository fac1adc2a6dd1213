//! The plots of one policy: what its states and decisions put into them.

use maud::{Markup, html};

use super::plot::{Column, Plot};
use super::svg;
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Policy, PolicySet};
use crate::time::{Duration, Time};
use crate::views;
use crate::views::kinds::{LINES, PolicyView, with_view};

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
            vacant: Plot::new(from, to),
        }
    }

    /// Leaves out the instances that disagree with `filter`, and gives the `first` their plots before any other.
    pub fn focus(self, filter: &Labels, first: impl Iterator<Item = Labels>) -> Figure {
        Figure { filter: filter.clone(), plots: first.take(self.most).map(|labels| (labels, None)).collect(), ..self }
    }

    /// Takes the state in which a tick left its policy, which holds for as long as it `lasts`.
    pub fn note(&mut self, time: Time, lasts: Duration, snapshot: &Snapshot, policy: Policy) {
        with_view!(policy.kind, V => self.note_instances(time, lasts, &V::of(snapshot, policy)));
    }

    fn note_instances<'a>(&mut self, time: Time, lasts: Duration, view: &impl PolicyView<'a>) {
        let mut rest: Option<Column> = None;
        let mut is_vacant = true;
        for (labels, instance) in view.instances() {
            if !labels.agrees_with(&self.filter) {
                continue;
            }
            is_vacant = false;
            let column = Column::from(view.point(instance));
            match self.own_plot(labels) {
                Some(plot) => plot.note(time, lasts, column),
                None => rest.get_or_insert_default().add(&column),
            }
        }
        if let Some(rest) = rest {
            // Each instance may have a zone of its own, so together they have none.
            self.rest().note(time, lasts, Column { zone: None, ..rest });
        }
        if is_vacant {
            let unknown = Column { grade: Grade::Unknown, ..Column::default() };
            for plot in self.plots.values_mut().flatten().chain(&mut self.rest).chain([&mut self.vacant]) {
                plot.note(time, lasts, unknown);
            }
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
    pub fn decide(&mut self, decision: &Decision) {
        if !decision.labels.agrees_with(&self.filter) {
            return;
        }
        if self.kind != self.decider.0 {
            self.draw_for_voters(decision);
        } else if let Some(plot) = self.own_plot(&decision.labels) {
            draw(plot, decision);
        } else {
            draw(self.rest(), decision);
        }
    }

    /// Draws a target's decision for all the instances of a rule that vote on that capacity.
    fn draw_for_voters(&mut self, decision: &Decision) {
        let mut has_voter = false;
        for (labels, plot) in &mut self.plots {
            if labels.agrees_with(&decision.labels) {
                has_voter = true;
                if let Some(plot) = plot {
                    draw(plot, decision);
                }
            }
        }
        if !has_voter && let Some(rest) = &mut self.rest {
            draw(rest, decision);
        }
    }

    /// The plots, up to the time `to`.
    pub fn render(self, to: Time) -> Markup {
        let legend = with_view!(self.kind, V => V::LEGEND);
        let own = self.plots.into_iter().filter_map(|(labels, plot)| Some((labels.to_string(), plot?)));
        let rest = self.rest.map(|plot| ("All other instances, lowest to highest".into(), plot));
        let mut plots: Vec<(String, Plot)> = own.chain(rest).collect();
        if plots.is_empty() {
            plots.push((String::new(), self.vacant));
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

fn line(position: usize, value: f64) -> Column {
    let mut values = [None; LINES];
    values[position] = Some(value);
    Column::of(values)
}
