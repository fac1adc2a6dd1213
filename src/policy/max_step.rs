//! A target's `max_step`: how far its rules may move a capacity within a while.

use std::fmt;

use super::Direction;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use crate::number::{self, Short};
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "`max_step`",
    keys: &[
        Key::new(
            "add",
            Shape::List(&Shape::Text),
            "The most to add within `per`: a number of units, or a percentage of the lowest capacity in that time. A \
             percentage is rounded up, and allows at least 1 unless it is 0%. In a list, such as `[100%, 4]`, the one \
             that allows most applies.",
        ),
        Key::new(
            "reduce",
            Shape::List(&Shape::Text),
            "The most to take away within `per`, written like `add`. A percentage is of the highest capacity in that \
             time.",
        ),
        Key::new("per", Shape::Duration, "The span of time that `add` and `reduce` apply to.").default("1m"),
    ],
    includes: &[],
};

#[derive(Clone, Debug, PartialEq)]
pub struct MaxStep {
    /// By [`Direction`]. A direction without any is not limited.
    sizes: [Vec<StepSize>; 2],
    pub per: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepSize {
    Units(u32),
    /// Of the capacity.
    Part(f64),
}

impl StepSize {
    fn of(self, capacity: u32) -> u32 {
        match self {
            StepSize::Units(units) => units,
            StepSize::Part(0.0) => 0,
            // Or else nothing could rise from zero.
            StepSize::Part(part) => (number::round_up(part * f64::from(capacity)) as u32).max(1),
        }
    }
}

impl fmt::Display for StepSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            StepSize::Units(units) => write!(f, "{units}"),
            StepSize::Part(part) => write!(f, "{}%", Short(part * 100.0)),
        }
    }
}

impl MaxStep {
    pub(super) fn read(fields: &Fields) -> MaxStep {
        fields.any_of(&["add", "reduce"]);
        let sizes = Direction::BOTH.map(|direction| {
            let key = direction.into();
            if fields.node(key).is_some_and(|node| node.items().is_ok_and(|items| items.is_empty())) {
                fields.refuse(&[key], "is an empty list; write 0 to allow no step, or leave it out to allow any");
            }
            fields.list(key, step_size).unwrap_or_default()
        });
        MaxStep { sizes, per: fields.value("per", Node::period) }
    }

    /// How far a capacity may go that has stood at `start` within `per`. None if there is no limit.
    pub fn reach(&self, direction: Direction, start: u32) -> Option<u32> {
        let step = self.sizes[direction as usize].iter().map(|size| size.of(start)).max()?;
        Some(match direction {
            Direction::Add => start.saturating_add(step),
            Direction::Reduce => start.saturating_sub(step),
        })
    }

    /// Such as `100% or 4 in 1m`.
    pub fn in_words(&self, direction: Direction) -> String {
        let sizes: Vec<String> = self.sizes[direction as usize].iter().map(StepSize::to_string).collect();
        format!("{} in {}", sizes.join(" or "), self.per)
    }
}

fn step_size(node: &Node) -> Parsed<StepSize> {
    if node.text()?.trim_end().ends_with('%') {
        return node.part().map(StepSize::Part);
    }
    let error = || node.error("expected a whole number of units, or a percentage such as `10%`").into();
    node.count().map(StepSize::Units).map_err(|_| error())
}
