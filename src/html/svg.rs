//! Draws a plot. The data stretches with the page, while text and marks keep their size, so it needs no script.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::axes::{HEIGHT, Scale, is_limit, times};
use super::plot::Plot;
use crate::evidence::Grade;
use crate::policy::EventKind;
use crate::time::Time;
use crate::views::kinds::Legend;
use crate::views::{Column, Extent};

/// Decisions within this many columns share a mark.
const MARK_WIDTH: usize = 5;

/// The class that gives an event its colour.
pub fn tone(event: EventKind) -> &'static str {
    use EventKind::*;
    match event {
        Add | Adopt | Arm | Underserved | Overserved => "up",
        Reduce | Disarm | Recover | Resolve | Grant | Compliant => "down",
        Fallback | Resend | Trip | Fire | Reject | Timeout | Expire | VeryUnderserved | VeryOverserved => "bad",
        Pause | Set | Resume | Silence | Unsilence | Forget => "grey",
    }
}

struct Line {
    name: &'static str,
    class: &'static str,
    path: String,
    /// Fills the columns that hold several values.
    range: String,
}

pub fn render(mut plot: Plot, to: Time, caption: &Markup, legend: &Legend) -> Markup {
    plot.close(to);
    let columns = &plot.columns[..];
    let width = ((to - plot.from).count(plot.step) + 1) as f64;
    let scale = Scale::of(columns, legend);
    let across = |column: f64| format!("{:.2}%", 100.0 * column / width);
    let whole = |is: fn(&Column) -> bool| area(columns, |column| is(column).then_some((HEIGHT, 0.0)));
    // A partial value is in no equilibrium, and two shades on top of each other would look like a third.
    let zone = |column: &Column| column.zone.filter(|_| column.grade != Grade::Partial).map(|zone| scale.extent(zone));
    let areas = [
        ("equilibrium zone", "zone", area(columns, zone)),
        ("idle", "idle", whole(|column| column.grade == Grade::Idle)),
        ("partial", "lack", whole(|column| column.grade == Grade::Partial)),
        ("unknown", "gap", whole(|column| column.grade == Grade::Unknown)),
        (legend.trouble, "alarm", whole(|column| column.trouble)),
    ];
    let areas: Vec<_> = areas.into_iter().filter(|(.., path)| !path.is_empty()).collect();
    let lines = legend.lines.iter().enumerate().map(|(index, &(name, class))| {
        let extent = |column: &Column| column.lines[index].map(|extent| scale.extent(extent));
        let range = area(columns, |column| extent(column).filter(|(bottom, top)| bottom != top));
        Line { name, class, path: line(columns, extent), range }
    });
    let lines: Vec<_> = lines.filter(|line| !line.path.is_empty()).collect();
    // A capacity often rests on its grey limits, and must not vanish under them.
    let is_threshold = |line: &&Line| is_limit(line.class) && !line.class.starts_with("grey");
    let (thresholds, values): (Vec<_>, Vec<_>) = lines.iter().partition(is_threshold);
    // By stretch of columns and event: the first column, and how many decisions there were.
    let mut marks = BTreeMap::<_, (usize, u64)>::new();
    for (&(column, event), count) in &plot.marks {
        marks.entry((column / MARK_WIDTH, event)).or_insert((column, 0)).1 += count;
    }
    let events: BTreeSet<EventKind> = marks.keys().map(|&(_, event)| event).collect();
    html! {
        figure {
            figcaption {
                (caption)
                @for Line { name, class, .. } in &lines { span { i class={ "key stroke " (class) } {} (name) } }
                @for (name, class, _) in &areas { span { i class={ "key " (class) } {} (name) } }
                @for &event in &events { span { i class={ "key dot " (tone(event)) } {} (event) } }
                @if !scale.breaks.is_empty() { span { i.key.break {} "squeezed beyond" } }
                @if lines.is_empty() && areas.is_empty() && events.is_empty() { span { "Nothing in this time." } }
            }
            svg.plot role="img" aria-label={ "Plot from " (plot.from) " to " (to) } {
                @for (value, label) in &scale.ticks {
                    @let y = format!("{:.2}%", 100.0 * scale.y(*value) / HEIGHT);
                    line.grid x2="100%" y1=(y) y2=(y) {}
                    text.y x="-8" y=(y) { (label) }
                }
                @for &edge in &scale.breaks {
                    @let y = format!("{:.2}%", 100.0 * scale.y(edge) / HEIGHT);
                    line.break x2="100%" y1=(y) y2=(y) {}
                }
                @for (time, label) in times(plot.from, to) {
                    @let x = across((time - plot.from).as_seconds() / plot.step.as_seconds());
                    line.grid x1=(x) x2=(x) y2="100%" {}
                    text.x x=(x) y="100%" dy="16" { (label) }
                }
                svg viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none" {
                    @for (_, class, path) in &areas { path class=(class) d=(path) {} }
                    @for Line { class, path, range, .. } in values.iter().rev() {
                        path class={ "stroke " (class) } d=(path) {}
                        @if !range.is_empty() { path class={ "range " (class) } d=(range) {} }
                    }
                    // On top, where no noise can hide them.
                    @for Line { class, path, .. } in &thresholds {
                        path.stroke.halo d=(path) {}
                        path class={ "stroke " (class) } d=(path) {}
                    }
                }
                @for (&(_, event), &(column, count)) in &marks {
                    @let near = plot.from + plot.step.times(column as f64);
                    @let row = if tone(event) == "down" { "-5" } else { "-13" };
                    circle class=(tone(event)) cx=(across(column as f64 + 0.5)) cy=(row) r="3.5" {
                        title { (count) " × " (event) " near " (near.timestamp().strftime("%F %T")) }
                    }
                }
            }
        }
    }
}

/// The stretches of columns that have the same extent, each with its first column and its length.
fn runs(columns: &[Column], pick: impl Fn(&Column) -> Option<Extent>) -> Vec<(usize, usize, Extent)> {
    let picked: Vec<_> = columns.iter().map(pick).collect();
    let mut runs = Vec::new();
    let mut first = 0;
    for run in picked.chunk_by(|a, b| a == b) {
        if let Some(extent) = run[0] {
            runs.push((first, run.len(), extent));
        }
        first += run.len();
    }
    runs
}

/// A path that fills each column between the ends of its extent.
fn area(columns: &[Column], pick: impl Fn(&Column) -> Option<Extent>) -> String {
    let rectangle = |(x, length, (bottom, top))| format!("M{x} {top}h{length}V{bottom}H{x}z");
    runs(columns, pick).into_iter().map(rectangle).collect()
}

/// A path along the lowest values, and along the highest if they differ.
fn line(columns: &[Column], pick: impl Fn(&Column) -> Option<Extent>) -> String {
    let lowest = steps(columns, |column| pick(column).map(|(bottom, _)| bottom));
    let highest = steps(columns, |column| pick(column).map(|(_, top)| top));
    if lowest == highest { lowest } else { lowest + highest.as_str() }
}

/// A path that steps from value to value.
fn steps(columns: &[Column], pick: impl Fn(&Column) -> Option<f64>) -> String {
    let mut path = String::new();
    let mut end = None;
    for (x, length, (y, _)) in runs(columns, |column| pick(column).map(|y| (y, y))) {
        path += &if end == Some(x) { format!("V{y}h{length}") } else { format!("M{x} {y}h{length}") };
        end = Some(x + length);
    }
    path
}
