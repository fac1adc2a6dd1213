//! A plot of numbers that are not the state of a policy.

use maud::{Markup, html};

use super::plot::Plot;
use super::svg;
use crate::time::{Duration, Time};
use crate::views::Column;
use crate::views::kinds::Legend;

pub struct Chart {
    caption: &'static str,
    legend: Legend,
    plot: Plot,
}

impl Chart {
    pub fn new(caption: &'static str, legend: Legend, (from, to): (Time, Time)) -> Chart {
        Chart { caption, legend, plot: Plot::new(from, to) }
    }

    /// Takes moments in order of time.
    pub fn note(&mut self, time: Time, lasts: Duration, moment: Column) {
        self.plot.note(time, lasts, moment);
    }

    pub fn render(self, to: Time) -> Markup {
        svg::render(self.plot, to, &html! { b { (self.caption) } }, &self.legend)
    }
}
