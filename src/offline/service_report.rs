//! The part of a report on a target with a model: its figures, and plots of what it had to serve.

use maud::{Markup, html};

use super::Range;
use super::model::{Load, ServedInterval, Service};
use crate::evidence::Grade;
use crate::html::{self, Chart};
use crate::time::{Duration, Time};
use crate::views::Column;
use crate::views::kinds::{LINES, Legend};

const DEMAND: Legend = Legend {
    lines: &[("demand", "main"), ("serving capacity", "down"), ("with the units that are starting", "grey")],
    trouble: "short",
    levels: &[],
};
const BACKLOG: Legend = Legend { lines: &[("backlog", "main")], trouble: "", levels: &[] };

/// The plots show the sums over the capacities whose demand is known.
pub struct ServiceReport {
    demand: Chart,
    backlog: Chart,
}

impl ServiceReport {
    pub fn new(Range { from, to }: Range) -> ServiceReport {
        ServiceReport {
            demand: Chart::new("Demand, and what could be served", DEMAND, (from, to)),
            backlog: Chart::new("Work that waits", BACKLOG, (from, to)),
        }
    }

    /// The target's intervals that end at the same time.
    pub fn note(&mut self, intervals: &[ServedInterval]) {
        let started = || intervals.iter().filter(|own| own.length > Duration::ZERO);
        let Some((now, length)) = started().map(|own| (own.time, own.length)).max() else { return };
        let known = || started().filter_map(|own| Some((own, own.load.as_ref()?)));
        let sum = |of: fn(&ServedInterval, &Load) -> f64| known().map(|(own, load)| of(own, load)).reduce(|a, b| a + b);
        let grade = match known().count() {
            0 => Grade::Unknown,
            count if count < started().count() || known().any(|(_, load)| load.is_partial) => Grade::Partial,
            _ => Grade::Whole,
        };
        let column = |values: &[Option<f64>]| {
            let lines: [Option<f64>; LINES] = std::array::from_fn(|line| values.get(line).copied().flatten());
            Column { grade, ..Column::of(lines) }
        };
        let demand = column(&[
            sum(|_, load| load.demand),
            sum(|own, load| f64::from(own.serving) * load.each),
            sum(|own, load| f64::from(own.ordered) * load.each),
        ]);
        self.demand.note(now - length, length, Column { trouble: known().any(|(_, load)| load.is_short), ..demand });
        self.backlog.note(now - length, length, column(&[sum(|_, load| load.backlog.unwrap_or(0.0))]));
    }

    pub fn render(self, to: Time, service: &Service) -> Markup {
        let figures = service.all_figures();
        let heads: Vec<&str> = figures.iter().map(|&(name, _)| name).collect();
        html! {
            (self.demand.render(to))
            @if service.queueing.is_some() { (self.backlog.render(to)) }
            (html::table(&heads, html! { tr { @for (_, figure) in &figures { td { (figure) } } } }))
        }
    }
}
