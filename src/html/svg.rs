//! Draws a plot. The data stretches with the page, while text and marks keep their size, so it needs no script.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::plot::{Column, Extent, Plot, span};
use crate::evidence::Grade;
use crate::number::Short;
use crate::policy::EventKind;
use crate::time::{Duration, Time};
use crate::views::kinds::Legend;

const HEIGHT: f64 = 400.0;
/// Decisions within this many columns share a mark.
const MARK_WIDTH: usize = 5;

/// The class that gives an event its colour.
pub fn tone(event: EventKind) -> &'static str {
    use EventKind::*;
    match event {
        Add | Adopt | Arm | Underserved | Overserved => "up",
        Reduce | Disarm | Recover | Resolve | Grant | Compliant => "down",
        Fallback | Resend | Trip | Fire | Reject | Timeout | Expire | VeryUnderserved | VeryOverserved => "bad",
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
    let (picked, mut next) = (columns.iter().map(pick).collect::<Vec<_>>(), 0);
    let runs = picked.chunk_by(|a, b| a == b).filter_map(|run| {
        next += run.len();
        Some((next - run.len(), run.len(), run[0]?))
    });
    runs.collect()
}

fn area(columns: &[Column], pick: impl Fn(&Column) -> Option<Extent>) -> String {
    let rectangle = |(x, length, (bottom, top))| format!("M{x} {top}h{length}V{bottom}H{x}z");
    runs(columns, pick).into_iter().map(rectangle).collect()
}

fn line(columns: &[Column], pick: impl Fn(&Column) -> Option<Extent>) -> String {
    let (mut path, mut end) = (String::new(), None);
    for (x, length, (bottom, top)) in runs(columns, pick) {
        path += &*if end == Some(x) { format!("V{bottom}") } else { format!("M{x} {bottom}") };
        path += &*match length {
            _ if bottom == top => format!("h{length}"),
            1 => format!("V{top}h1"),
            _ => format!("V{top}h{length}V{bottom}H{x}h{length}"),
        };
        end = Some(x + length);
    }
    path
}

/// The upright axis.
struct Scale {
    range: Extent,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    fn of(columns: &[Column], levels: &[&str]) -> Scale {
        if !levels.is_empty() {
            let ticks = levels.iter().enumerate().map(|(level, name)| (level as f64, name.to_string()));
            return Scale { range: (-0.3, levels.len() as f64 - 0.7), ticks: ticks.collect() };
        }
        let extents = || columns.iter().flat_map(|column| column.lines).flatten();
        // Bounded, so that no difference overflows.
        let (low, high) = extents().reduce(span).unwrap_or((0.0, 1.0));
        let (low, high) = (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300));
        let is_whole = extents().all(|(low, high)| low.fract() == 0.0 && high.fract() == 0.0);
        // From zero, unless that would flatten the lines.
        let low = if low > 0.0 && (low < high / 2.0 || low == high) { 0.0 } else { low };
        let size = (high - low).max(high.abs() * 1e-3).max(if is_whole { 3.0 } else { 1e-300 });
        let power = 10_f64.powf((size / 5.0).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|step| size / step <= 5.0).unwrap_or(power * 10.0);
        let range = (low - size * 0.06, low + size * 1.08);
        let ticks = (0..7).map(|count| ((range.0 / step).ceil() + f64::from(count)) * step);
        Scale { range, ticks: ticks.filter(|&tick| tick <= range.1).map(|tick| (tick, compact(tick))).collect() }
    }

    fn y(&self, value: f64) -> f64 {
        let (low, high) = self.range;
        (HEIGHT * (high - value.clamp(low, high)) / (high - low)).round()
    }

    fn extent(&self, (low, high): Extent) -> Extent {
        (self.y(low), self.y(high))
    }
}

fn compact(number: f64) -> String {
    match [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(unit, _)| number.abs() >= *unit) {
        _ if number != 0.0 && !(1e-4..1e15).contains(&number.abs()) => format!("{number:.1e}"),
        Some((unit, suffix)) => format!("{}{suffix}", Short(number / unit)),
        None => Short(number).to_string(),
    }
}

/// A few round times, in UTC.
fn times(from: Time, to: Time) -> impl Iterator<Item = (Time, String)> {
    const DAY: i64 = 86_400;
    let length = (to - from).as_seconds();
    let round = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200, DAY];
    let step = round.into_iter().find(|&step| length / step as f64 <= 5.0);
    let step = Duration::seconds(step.unwrap_or((length / 5.0 / DAY as f64).ceil() as i64 * DAY));
    let ticks = std::iter::successors(Some((from - Duration::MICROSECOND).next(step)), move |&time| Some(time + step));
    ticks.take(6).take_while(move |&time| time <= to).map(move |time| {
        let format = match step {
            _ if step > Duration::seconds(70 * DAY) => "%b %Y",
            _ if time.is_multiple_of(Duration::seconds(DAY)) => "%b %-d",
            _ if step < Duration::minutes(1) => "%T",
            _ => "%R",
        };
        (time, time.timestamp().strftime(format).to_string())
    })
}

#[cfg(test)]
mod tests {
    use proptest::array::uniform2;
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};

    use super::*;

    proptest::proptest! {
        #[test]
        fn any_numbers_stay_on_the_plot(values in uniform2(POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO)) {
            for [a, b] in [values, [values[0]; 2]] {
                let scale = Scale::of(&[Column::of([Some(a), Some(b), None, None])], &[]);
                assert!([a, b].iter().all(|&value| (0.0..=HEIGHT).contains(&scale.y(value))));
                assert!(!scale.ticks.is_empty());
            }
        }
    }
}
