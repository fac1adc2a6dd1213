//! Draws a plot. The data stretches with the page, while text and marks keep their size, so it needs no script.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::axes::{HEIGHT, Scale, times};
use super::plot::{Column, Extent, Plot};
use crate::evidence::Grade;
use crate::policy::EventKind;
use crate::time::Time;
use crate::views::kinds::Legend;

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

pub fn render(mut plot: Plot, to: Time, caption: &str, legend: &Legend) -> Markup {
    plot.close(to);
    let columns = &plot.columns[..];
    let width = ((to - plot.from).count(plot.step) + 1) as f64;
    let scale = Scale::of(columns, legend.levels);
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
        (name, class, line(columns, |column| column.lines[index].map(|extent| scale.extent(extent))))
    });
    let lines: Vec<_> = lines.filter(|(.., path)| !path.is_empty()).collect();
    // By stretch of columns and event: the first column, and how many decisions there were.
    let mut marks = BTreeMap::<_, (usize, u64)>::new();
    for (&(column, event), count) in &plot.marks {
        marks.entry((column / MARK_WIDTH, event)).or_insert((column, 0)).1 += count;
    }
    let events: BTreeSet<EventKind> = marks.keys().map(|&(_, event)| event).collect();
    html! {
        figure {
            figcaption {
                @if !caption.is_empty() { b { (caption) } }
                @for (name, class, _) in &lines { span { i class={ "key stroke " (class) } {} (name) } }
                @for (name, class, _) in &areas { span { i class={ "key " (class) } {} (name) } }
                @for &event in &events { span { i class={ "key dot " (tone(event)) } {} (event) } }
                @if lines.is_empty() && areas.is_empty() && events.is_empty() { span { "Nothing in this time." } }
            }
            svg.plot role="img" aria-label={ "Plot " (caption) " from " (plot.from) " to " (to) } {
                @for (value, label) in &scale.ticks {
                    @let y = format!("{:.2}%", 100.0 * scale.y(*value) / HEIGHT);
                    line.grid x2="100%" y1=(y) y2=(y) {}
                    text.y x="-8" y=(y) { (label) }
                }
                @for (time, label) in times(plot.from, to) {
                    @let x = across((time - plot.from).as_seconds() / plot.step.as_seconds());
                    line.grid x1=(x) x2=(x) y2="100%" {}
                    text.x x=(x) y="100%" dy="16" { (label) }
                }
                svg viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none" {
                    @for (_, class, path) in &areas { path class=(class) d=(path) {} }
                    @for (_, class, path) in lines.iter().rev() { path class={ "stroke " (class) } d=(path) {} }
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

/// A path that steps from value to value, with a box where a column holds several values.
fn line(columns: &[Column], pick: impl Fn(&Column) -> Option<Extent>) -> String {
    let mut path = String::new();
    let mut end = None;
    for (x, length, (bottom, top)) in runs(columns, pick) {
        let start = if end == Some(x) { format!("V{bottom}") } else { format!("M{x} {bottom}") };
        let shape = if bottom == top {
            format!("h{length}")
        } else if length == 1 {
            format!("V{top}h1")
        } else {
            format!("V{top}h{length}V{bottom}H{x}h{length}")
        };
        path.extend([start, shape]);
        end = Some(x + length);
    }
    path
}
