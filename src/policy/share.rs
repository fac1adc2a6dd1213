//! The `shares` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::yaml::{Entry, Node};
use super::{Common, common};
use crate::metrics::{Labels, Name};
use crate::time::Duration;

pub const KEYS: &[&str] = &["groups", "horizon", "provider"];
const OTHER: &str = "other";

#[derive(Debug)]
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

#[derive(Debug)]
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

    pub fn is_listed(&self, group: usize) -> bool {
        self.lists_other || group != self.other
    }
}

impl Compiler<'_> {
    pub fn share(&mut self, entry: &Entry) -> Option<Share> {
        let fields = Fields::of(entry, "a share", &[KEYS, common::KEYS_WITHOUT_TICKS], self.report)?;
        let horizon = fields.optional("horizon", |node| match node.duration()? {
            horizon if horizon < Duration::seconds(1) => Err(node.error("a horizon is at least 1s").into()),
            horizon => Ok(horizon),
        });
        let horizon = horizon.unwrap_or(Duration::hours(1));
        let provider = fields.optional("provider", |node| {
            Labels::new([("provider", node.text()?)]).map_err(|error| node.error(error.to_string()).into())
        });
        let mut groups: Vec<Group> =
            fields.required("groups", Node::entries)?.iter().filter_map(|group| self.group(group)).collect();
        let lists_other = groups.iter().any(|group| &*group.name == OTHER);
        groups.extend((!lists_other).then(|| Group { name: OTHER.into(), min: 1.0, max: 100.0 }));
        groups.sort_by(|a, b| a.name.cmp(&b.name));
        let other = groups.iter().position(|group| &*group.name == OTHER)?;
        Some(Share {
            common: self.common(entry, &fields, horizon.times(1.0 / 60.0)),
            horizon,
            groups,
            other,
            lists_other,
            provider,
        })
    }

    fn group(&self, entry: &Entry) -> Option<Group> {
        let fields = Fields::of(entry, "a group", &[&["min", "max"]], self.report)?;
        let (min, max) = (fields.required("min", percentage), fields.optional("max", percentage).unwrap_or(100.0));
        if min > Some(max) {
            fields.refuse(&["min"], "is above `max`");
        }
        Some(Group { name: Name::from(&*entry.key), min: min?, max })
    }
}

fn percentage(node: &Node) -> Parsed<f64> {
    let number =
        node.text()?.trim().trim_end_matches('%').trim().parse().ok().filter(|&number| number > 0.0 && number <= 100.0);
    number.ok_or_else(|| node.error("expected a percentage above 0 and at most 100").into())
}
