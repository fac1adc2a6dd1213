//! The definitions as a constraint's check sees them: maps of their keys as written, with the defaults filled in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::keys::{Key, Shape, Table};
use super::sections::Sections;
use super::yaml::{Content, Entry, Node};
use super::{
    Common, FILE, Formula, Kind, Method, Metric, MetricKind, PolicySet, Reading, ReadingId, Resource, Rule, Section,
    Subject, Target, Track, team,
};
use crate::metrics::Name;
use crate::number::{round_down, round_up};
use crate::time::Duration;

/// What a check throws is shown to many, so it gets this in place of a secret.
const HIDDEN: &str = "(secret)";

/// The administrator sees all. A team sees only its own, under the names that it gave them.
pub(super) struct Definitions<'a> {
    set: &'a PolicySet,
    sections: &'a Sections,
    viewer: Option<&'a Name>,
    /// Each section is worked out when it is first asked for.
    maps: BTreeMap<Section, Vec<(&'a Entry, Value)>>,
}

impl<'a> Definitions<'a> {
    pub fn new(set: &'a PolicySet, sections: &'a Sections, viewer: Option<&'a Name>) -> Definitions<'a> {
        Definitions { set, sections, viewer, maps: BTreeMap::new() }
    }

    /// The variable `policies`.
    pub fn all(&mut self) -> Value {
        let viewer = self.viewer;
        let of_section = |section: Section| {
            let named = self.of(section).iter().map(|(entry, map)| (team::local(viewer, &entry.key), map.clone()));
            (section.to_string(), named.collect::<Value>())
        };
        Subject::VARIANTS.iter().filter_map(|subject| subject.section()).map(of_section).collect()
    }

    /// Without those that have a fault.
    pub fn of(&mut self, section: Section) -> &[(&'a Entry, Value)] {
        if !self.maps.contains_key(&section) {
            let entries: Vec<&Entry> = match self.viewer {
                None => self.sections.all(section).collect(),
                team => self.sections.of_owner(section, team).collect(),
            };
            let maps = entries.into_iter().filter_map(|entry| Some((entry, self.map(section, entry)?))).collect();
            self.maps.insert(section, maps);
        }
        &self.maps[&section]
    }

    fn map(&self, section: Section, entry: &Entry) -> Option<Value> {
        let table = FILE.key(&section.to_string())?.shape.table()?;
        let mut map = of_keys(table, entry.value.entries().ok()?);
        map["name"] = self.name(&entry.key);
        map["file"] = entry.key_span.file.name.as_str().into();
        map["team"] = json!(entry.key_span.team());
        self.add_what_follows(section, entry, &mut map)?;
        Some(map)
    }

    fn name(&self, name: &str) -> Value {
        team::local(self.viewer, name).into()
    }

    /// Puts in what the compiler has worked out: names as `policies` has them, and defaults that depend on other keys.
    fn add_what_follows(&self, section: Section, entry: &Entry, map: &mut Value) -> Option<()> {
        let (set, name) = (self.set, &*entry.key);
        match section {
            Section::Sources => map["hosts"] = set.sources.iter().find(|own| *own.name == *name)?.hosts().into(),
            Section::Receivers => {
                let receiver = set.receiver(name)?;
                map["hosts"] = receiver.hosts().into();
                map["timeout"] = seconds(receiver.timeout);
            }
            Section::Metrics => self.add_of_metric(set.defined_metric(name)?, map),
            _ => {
                let policy = set.find(section.noun().parse().ok()?, name)?;
                self.add_of_policy(policy.common, map);
                map["reads"] = self.metrics_behind(set.read_by(policy));
                match policy.kind {
                    Kind::Rule => self.add_of_rule(&set.rules[policy.index], map),
                    Kind::Target => self.add_of_target(&set.targets[policy.index], map),
                    Kind::Watchdog => {
                        let watchdog = &set.watchdogs[policy.index];
                        map["arm_above"] = number(watchdog.arm_above);
                        map["trip_below"] = number(watchdog.trip_below);
                        add_constant(&watchdog.capacity, std::convert::identity, &mut map["capacity"]);
                    }
                    Kind::Alert => map["forget_after"] = seconds(set.alerts[policy.index].forget_after),
                    Kind::Pool => {
                        let share = set.pools[policy.index].share.map(|share| &set.shares[share]);
                        map["share"] = share.map(|share| self.name(&share.common.name)).into();
                    }
                    Kind::Share => {}
                }
            }
        }
        Some(())
    }

    fn add_of_policy(&self, common: &Common, map: &mut Value) {
        map["stream"] = (*common.stream).into();
        if !common.notify.is_empty() {
            map["notify"] = common.notify.iter().map(|receiver| self.name(receiver)).collect();
        }
    }

    fn add_of_rule(&self, rule: &Rule, map: &mut Value) {
        let reading = &self.set[rule.reading];
        self.add_of_reading(reading, map);
        map["forget_after"] = seconds(reading.silence((&rule.common).into()));
        map["target"] = rule.target.map(|target| self.name(&self.set.targets[target].common.name)).into();
        for (direction, side) in rule.sides() {
            map[<&str>::from(direction)]["margin"] = side.margin.map(|margin| margin.to_string()).into();
        }
        if let Some(track) = &rule.track {
            add_of_track(track, &mut map["track"]);
        }
    }

    fn add_of_target(&self, target: &Target, map: &mut Value) {
        add_constant(&target.min, round_up, &mut map["min"]);
        add_constant(&target.max, round_down, &mut map["max"]);
        map["startup"] = seconds(target.startup);
        map["rules"] = target.rules.iter().map(|&rule| self.name(&self.set.rules[rule].common.name)).collect();
        if let Some(pool) = target.pool(self.set, &Default::default()) {
            map["pool"] = self.name(&pool.common.name);
        }
        if let Some(workload) = target.kubernetes() {
            add_spellings(&workload.resource, &mut map["kubernetes"]);
        }
    }

    /// The names of all that these readings come from, through parameters and defined metrics too.
    fn metrics_behind(&self, readings: Vec<ReadingId>) -> Value {
        let metrics = self.set.closure(readings).into_iter().map(|reading| &self.set[self.set[reading].metric]);
        // The compiler adds computed metrics of its own, which nobody could name.
        let named = metrics.filter(|metric| metric.is_defined || !metric.is_computed());
        let names: BTreeSet<&str> = named.map(|metric| team::local(self.viewer, &metric.name)).collect();
        names.into_iter().collect()
    }

    fn add_of_metric(&self, metric: &Metric, map: &mut Value) {
        map["reads"] = self.metrics_behind(self.set.read_by_metric(metric));
        if let MetricKind::Reading(reading) = metric.kind {
            self.add_of_reading(&self.set[reading], map);
        } else {
            map["function"] = Value::Null;
            map["window"] = Value::Null;
        }
    }

    fn add_of_reading(&self, reading: &Reading, map: &mut Value) {
        map["function"] = self.name(reading.function.name());
        map["window"] = seconds(reading.window);
        map["max_age"] = reading.max_age.map(seconds).into();
    }
}

/// A check finds a workload under `resource` and `name`, and under a key such as `deployment`, whichever was written.
fn add_spellings(resource: &Resource, map: &mut Value) {
    map["resource"] = resource.to_string().into();
    if let Some(key) = resource.own_key() {
        let (written, other) = if map[key].is_null() { ("name", key) } else { (key, "name") };
        map[other] = map[written].clone();
    }
}

/// A check sees percentages, whichever way they were written.
fn add_of_track(track: &Track, map: &mut Value) {
    let percent = |part: f64| number((part * 1e8).round() / 1e6);
    add_constant(&track.amount, std::convert::identity, &mut map[track.key()]);
    match track.method {
        Method::Average(damping) | Method::Each(damping) => map["tolerance"] = percent(damping.tolerance),
        Method::Serve(part) => {
            map["serve"] = percent(part);
            map["tolerance"] = Value::Null;
            map["hold"] = Value::Null;
        }
    }
}

fn add_constant(formula: &Formula, round: fn(f64) -> f64, value: &mut Value) {
    if let Some(constant) = formula.constant {
        *value = number(round(constant));
    }
}

fn of_keys(table: &Table, entries: &[Entry]) -> Value {
    let value = |key: &Key| match entries.iter().find(|entry| *entry.key == *key.name) {
        Some(entry) => of_value(key.shape, &entry.value),
        None => of_default(key),
    };
    Value::Object(table.all().into_iter().map(|key| (key.name.into(), value(key))).collect::<Map<_, _>>())
}

fn of_default(key: &Key) -> Value {
    match (key.shape, key.default_text()) {
        (shape, Some(default)) => of_text(shape, &default),
        // Such as `cooldown`, whose defaults hold also when it is left out.
        (Shape::Keys(table), None) if table.is_all_defaults() => of_keys(table, &[]),
        (_, None) => Value::Null,
    }
}

fn of_value(shape: Shape, node: &Node) -> Value {
    let items = || node.items().unwrap_or_default().iter();
    match (shape, &node.content) {
        (Shape::Keys(table), _) => of_keys(table, node.entries().unwrap_or_default()),
        (Shape::List(item), _) => items().map(|node| of_value(*item, node)).collect(),
        (Shape::Command, _) => {
            let program = items().take(1).map(|node| of_value(Shape::Text, node));
            program.chain(items().skip(1).map(|_| HIDDEN.into())).collect()
        }
        (Shape::Map(value), Content::Map(entries)) => {
            entries.iter().map(|entry| (&*entry.key, of_value(*value, &entry.value))).collect()
        }
        (_, Content::Text(text)) => of_text(shape, text),
        (_, Content::Null | Content::Broken | Content::List(_) | Content::Map(_)) => Value::Null,
    }
}

fn of_text(shape: Shape, written: &str) -> Value {
    let text = written.trim();
    match shape {
        Shape::Number => text.trim_end_matches('%').trim().parse().map_or(Value::Null, number),
        Shape::Expression => text.parse().map_or_else(|_| text.into(), number),
        Shape::Duration => text.parse().map_or(Value::Null, seconds),
        Shape::Truth => text.eq_ignore_ascii_case("true").into(),
        Shape::Choice(_) => text.to_lowercase().into(),
        Shape::Secret => HIDDEN.into(),
        Shape::Url | Shape::SecretUrl => text.into(),
        _ => written.into(),
    }
}

fn seconds(duration: Duration) -> Value {
    number(duration.as_seconds())
}

/// Whole numbers are integers, so that a message prints `300` rather than `300.0`.
fn number(x: f64) -> Value {
    if x.fract() == 0.0 && x.abs() < 1e15 { (x as i64).into() } else { x.into() }
}
