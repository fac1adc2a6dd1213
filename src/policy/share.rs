//! The `shares` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Common, common};
use crate::metrics::{Labels, Name};
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a share",
    keys: &[
        Key::new(
            "groups",
            Shape::Map(&Shape::Keys(&GROUP)),
            "The groups that divide the work. A job belongs to the one that its label `group` names.",
        )
        .required(),
        Key::new("horizon", Shape::Duration, "How far back work counts.").default("60m"),
        Key::new("provider", Shape::Text, "Follows this provider's [events](activity.md) instead of a pool."),
    ],
    includes: &[&common::STREAMED],
};

const GROUP: Table = Table {
    what: "a group",
    keys: &[
        Key::new(
            "min",
            Shape::Number,
            "The percentage of the work that it gets when all groups are busy. What idle groups leave is divided in \
             the same proportions.",
        )
        .required(),
        Key::new(
            "max",
            Shape::Number,
            "The highest percentage of the work and of a pool's slots that it gets, even when other groups are idle.",
        )
        .default("100"),
    ],
    includes: &[],
};

const OTHER: &str = "other";

#[derive(Clone, Debug)]
pub struct Share {
    /// Its interval is a sixtieth of the horizon.
    pub common: Common,
    pub horizon: Duration,
    /// In order of name, and always with `other`.
    pub groups: Vec<Group>,
    other: usize,
    pub lists_other: bool,
    /// The label `provider`, if it follows one instead of pools.
    pub provider: Option<Labels>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: Name,
    /// Percentages.
    pub min: f64,
    pub max: f64,
}

impl Share {
    /// The label that chooses a job's group.
    pub const LABEL: &str = "group";

    /// The position of the group that a job with this value of the label belongs to.
    pub fn group(&self, name: Option<&str>) -> usize {
        name.and_then(|name| self.groups.binary_search_by(|group| (*group.name).cmp(name)).ok()).unwrap_or(self.other)
    }

    /// Whether a group has this name, as `other` always does.
    pub fn has_group(&self, name: &str) -> bool {
        *self.groups[self.group(Some(name))].name == *name
    }

    pub fn is_listed(&self, group: usize) -> bool {
        self.lists_other || group != self.other
    }
}

impl Compiler<'_> {
    pub fn share(&mut self, entry: &Entry) -> Option<Share> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let horizon = fields.value("horizon", horizon);
        let provider = fields.optional("provider", |node| {
            Labels::new([("provider", node.text()?)]).map_err(|error| node.error(error.to_string()).into())
        });
        let mut groups: Vec<Group> =
            fields.optional("groups", Node::entries)?.iter().filter_map(|group| self.group(group)).collect();
        let lists_other = groups.iter().any(|group| &*group.name == OTHER);
        if !lists_other {
            groups.push(Group { name: OTHER.into(), min: 1.0, max: 100.0 });
        }
        groups.sort_by(|a, b| a.name.cmp(&b.name));
        let other = groups.iter().position(|group| &*group.name == OTHER)?;
        let common = Common { every: horizon.times(1.0 / 60.0), ..self.streamed(entry, &fields) };
        Some(Share { common, horizon, groups, other, lists_other, provider })
    }

    fn group(&self, entry: &Entry) -> Option<Group> {
        let fields = Fields::of_entry(entry, &GROUP, self.report)?;
        let max = fields.value("max", percentage);
        let min = fields.optional("min", percentage)?;
        if min > max {
            fields.refuse(&["min"], "is above `max`");
        }
        Some(Group { name: Name::from(&*entry.key), min, max })
    }
}

fn horizon(node: &Node) -> Parsed<Duration> {
    let horizon = node.duration()?;
    if horizon < Duration::seconds(1) { Err(node.error("a horizon is at least 1s").into()) } else { Ok(horizon) }
}

fn percentage(node: &Node) -> Parsed<f64> {
    match node.text()?.trim().trim_end_matches('%').trim().parse() {
        Ok(number) if number > 0.0 && number <= 100.0 => Ok(number),
        _ => Err(node.error("expected a percentage above 0 and at most 100").into()),
    }
}
