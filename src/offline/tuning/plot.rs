//! Draws service against cost, with a dot for each setting.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::choice::Choice;
use super::grid::Candidate;
use super::tables;
use super::trial::{Scores, Trial};
use crate::number::Short;
use crate::offline::Measure;

const SERVICE_TICKS: [f64; 9] = [0.0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999, 1.0];
/// So much is added to what is unserved, so that 100% has a place among the nines.
const FLOOR: f64 = 3e-5;
/// The room around the dots, as a part of their extent.
const MARGIN: f64 = 0.05;

struct Dot<'a> {
    trial: &'a Trial,
    cost: f64,
    served: f64,
}

/// From values to percentages of a side of the plot.
struct Axis {
    low: f64,
    high: f64,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64> + Clone) -> Axis {
        let (low, high) = (values.clone().fold(f64::INFINITY, f64::min), values.fold(0.0, f64::max));
        let margin = MARGIN * (high - low).max(high / 10.0).max(1e-3);
        Axis { low: low - margin, high: high + margin }
    }

    fn place(&self, value: f64) -> f64 {
        (1e3 * (value - self.low) / (self.high - self.low)).round() / 10.0
    }

    fn round_values(&self) -> impl Iterator<Item = f64> {
        let size = self.high - self.low;
        let power = 10_f64.powf((size / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|n| n * power).into_iter().find(|step| size / step <= 6.0);
        let step = step.unwrap_or(10.0 * power);
        let values = (0..7).map(move |count| ((self.low / step).ceil() + f64::from(count)) * step);
        values.filter(|&value| value <= self.high)
    }
}

/// Each further nine costs about as much as the last, so each gets the same height.
fn nines(served: f64) -> f64 {
    -(1.0 - served + FLOOR).log10()
}

/// The line joins the settings of the earlier part's frontier, in either part.
pub(super) fn plot(choice: &Choice, caption: &str, part: fn(&Trial) -> &Scores) -> Markup {
    let dot = |trial| Some(Dot { trial, cost: part(trial).cost(), served: part(trial).served()? });
    let dots: Vec<Dot> = choice.trials.all.iter().filter_map(dot).collect();
    if dots.is_empty() {
        return html! { figure { figcaption { b { (caption) } span { "The demand is unknown." } } } };
    }
    let goal = choice.trials.goals.iter().map(|goal| goal.part).fold(1.0, f64::min);
    let across = Axis::around(dots.iter().map(|dot| dot.cost));
    let up = Axis::around(dots.iter().map(|dot| dot.served).chain([goal]).map(nines));
    let x = |cost: f64| format!("{:.1}%", across.place(cost));
    let y = |served: f64| format!("{:.1}%", 100.0 - up.place(nines(served)));
    let frontier: Vec<Dot> = choice.frontier.iter().copied().filter_map(dot).collect();
    let corner = |dot: &Dot| format!("{:.1},{:.1} ", across.place(dot.cost), 100.0 - up.place(nines(dot.served)));
    let line = format!("M{}", frontier.iter().map(corner).collect::<String>());
    let mut marked = vec![(choice.trials.present(), "present", "up")];
    if choice.best.setting != Candidate::Present {
        marked.push((choice.best, tables::title_of_best(choice), "down"));
    }
    let circle = |dot: &Dot, class: &str, radius: f64| {
        let (setting, served) = (choice.search.grid.describe(dot.trial.setting), Measure::Part(dot.served));
        html! { circle class=(class) cx=(x(dot.cost)) cy=(y(dot.served)) r=(radius) {
            title { (setting) ": " (Short(dot.cost)) " capacity-hours, " (served) " served" }
        } }
    };
    let mut taken = BTreeSet::new();
    html! {
        figure.trade-off {
            figcaption {
                b { (caption) }
                span { i.key.dot.grey {} "a setting" }
                span { i.key.stroke.main {} "frontier of the earlier part" }
                @for (_, name, class) in &marked { span { i class={ "key dot " (class) } {} (name) } }
                span { i.key.break {} "goal" }
            }
            svg.plot role="img" aria-label="Demand served against capacity-hours" {
                @for served in SERVICE_TICKS.into_iter().filter(|&own| (up.low..=up.high).contains(&nines(own))) {
                    line.grid x2="100%" y1=(y(served)) y2=(y(served)) {}
                    text.y x="-8" y=(y(served)) { (Measure::Part(served)) }
                }
                @for cost in across.round_values() {
                    line.grid x1=(x(cost)) x2=(x(cost)) y2="100%" {}
                    text.x x=(x(cost)) y="100%" dy="16" { (Short(cost)) }
                }
                text.x x="50%" y="100%" dy="34" { "capacity-hours" }
                line.break x2="100%" y1=(y(goal)) y2=(y(goal)) {}
                @for dot in dots.iter().filter(|dot| taken.insert(corner(dot))) { (circle(dot, "grey", 2.0)) }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" { path.stroke.main d=(line) {} }
                @for dot in &frontier { (circle(dot, "main", 3.0)) }
                @for &(trial, _, class) in &marked {
                    @if let Some(dot) = dot(trial) { (circle(&dot, class, 6.5)) }
                }
            }
        }
    }
}
