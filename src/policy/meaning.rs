//! The fingerprints of rules, watchdogs, alerts and metrics, which say whether stored state still fits a definition.
//!
//! Fingerprints are stored, so that of an unchanged definition must never change. Each therefore has two parts:
//!
//! - The keys of release 0.1 are spelt out here, exactly as that release did it. This spelling and the lists of
//!   `…_KEYS` are frozen.
//! - Any other key whose row [resets state](super::keys::Key::resets_state) is added to that, unless it has its default.
//!   So a new key needs nothing in this file, and leaves alone the definitions that do not use it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::compiler::Compiler;
use super::fields::Fields;
use super::keys::{Key, Shape, Table};
use super::yaml::{Content, Entry, Node};
use super::{Alert, Condition, Formula, Function, Metric, MetricKind, Reading, ReadingId, Rule, Side, Watchdog};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Name, Synthesis};
use crate::time::Duration;

const READING_KEYS: &[&str] = &["metric", "provider", "function", "window", "max_age", "aggregate", "by"];
const RULE_KEYS: &[&str] = &["add", "reduce", "target", "every"];
const SIDE_KEYS: &[&str] =
    &["above", "below", "at_least", "at_most", "equals", "not_equals", "margin", "when", "frequency", "step"];
const WATCHDOG_KEYS: &[&str] = &["depth", "processed", "capacity", "arm_above", "trip_below", "frequency", "every"];
const ALERT_KEYS: &[&str] = &["when", "absent", "sequence", "metric", "within", "by", "frequency", "every"];
const METRIC_KEYS: &[&str] =
    &["expr", "source", "query", "length", "lag", "pending", "group", "read", "kind", "default", "healthy"];

impl Compiler<'_> {
    pub fn rule_fingerprint(&self, rule: &Rule, fields: &Fields) -> Fingerprint {
        let target = fields.node("target").and_then(|node| node.text().ok());
        let mut parts = vec![
            rule.add.as_deref().map(Side::meaning).unwrap_or_default(),
            rule.reduce.as_deref().map(Side::meaning).unwrap_or_default(),
            self.reading_meaning(rule.reading),
            rule.common.every.to_string(),
            target.unwrap_or_default().into(),
        ];
        parts.extend(self.resolved.later_keys(fields, &[READING_KEYS, RULE_KEYS, SIDE_KEYS]));
        Fingerprint::of(parts)
    }

    /// Without what changes only how smooth or how timely the value is, so that a forecast outlasts an edit to that.
    /// With the team, so that none starts from what the goals of another have taught.
    pub fn demand_fingerprint(&self, id: ReadingId, team: Option<&Name>) -> Fingerprint {
        let reading = &self.readings[id.0];
        let grows_with_window = reading.function.builtin().is_none_or(Synthesis::accumulates);
        let window = if grows_with_window { reading.window } else { Duration::ZERO };
        Fingerprint::of([
            self.meaning_of(&Reading { window, max_age: None, ..reading.clone() }),
            reading.quantile.map(|quantile| quantile.fraction.to_string()).unwrap_or_default(),
            team.map(Name::to_string).unwrap_or_default(),
        ])
    }

    pub fn watchdog_fingerprint(&self, watchdog: &Watchdog, fields: &Fields) -> Fingerprint {
        let Watchdog { common, depth, processed, capacity, arm_above, trip_below, frequency, .. } = watchdog;
        let mut parts = vec![
            self.reading_meaning(*depth),
            self.reading_meaning(*processed),
            format!("{} {arm_above} {trip_below} {frequency} {}", capacity.meaning(), common.every),
        ];
        parts.extend(self.resolved.later_keys(fields, &[WATCHDOG_KEYS]));
        Fingerprint::of(parts)
    }

    pub fn alert_fingerprint(&self, alert: &Alert, fields: &Fields) -> Fingerprint {
        let mut condition = match &alert.condition {
            Condition::When(_) => String::new(),
            Condition::Absent { within, .. } => format!("{within} "),
            Condition::Sequence { within, by, .. } => format!("{within} {}", by.join(",")),
        };
        condition.extend(alert.condition.formulas().into_iter().map(Formula::meaning));
        condition.extend(alert.condition.readings().into_iter().map(|reading| self.reading_meaning(reading)));
        let mut parts = vec![condition, format!("{} {}", alert.frequency, alert.common.every)];
        parts.extend(self.resolved.later_keys(fields, &[ALERT_KEYS]));
        Fingerprint::of(parts)
    }

    /// There are no `fields` for a metric that has no definition.
    pub fn metric_fingerprint(&self, metric: &Metric, fields: Option<&Fields>) -> Fingerprint {
        let kind = match &metric.kind {
            MetricKind::Samples | MetricKind::Builtin(_) => String::new(),
            MetricKind::Events => "events".into(),
            MetricKind::Query { source, query } => format!("{source} {}", query.meaning()),
            MetricKind::Archive(archive) => return self.archive_fingerprint(archive.present),
            MetricKind::Reading(reading) => self.reading_meaning(*reading),
            MetricKind::Expression(formula) | MetricKind::Health(formula) => formula.meaning(),
        };
        let default = metric.default.map(|default| default.to_string()).unwrap_or_default();
        let mut parts = vec![metric.name.to_string(), kind, default];
        if let Some(health) = metric.healthy {
            parts.push(self.metrics[health.0].fingerprint.to_string());
        }
        if let Some(fields) = fields {
            parts.extend(self.resolved.later_keys(fields, &[READING_KEYS, METRIC_KEYS]));
        }
        Fingerprint::of(parts)
    }

    /// Without the offset, so that an edit to that keeps what there is.
    fn archive_fingerprint(&self, id: ReadingId) -> Fingerprint {
        let quantile = self.readings[id.0].quantile.map(|quantile| quantile.fraction.to_string());
        Fingerprint::of(["archive".into(), self.reading_meaning(id), quantile.unwrap_or_default()])
    }

    fn reading_meaning(&self, id: ReadingId) -> String {
        self.meaning_of(&self.readings[id.0])
    }

    fn meaning_of(&self, reading: &Reading) -> String {
        let Reading { metric, selector, function, window, max_age, aggregate, .. } = reading;
        let across = match aggregate {
            None => String::new(),
            Some(all) if all.by.is_empty() => format!("{} across series of ", <&str>::from(all.aggregation)),
            Some(some) => format!("{} by ({}) of ", <&str>::from(some.aggregation), some.by.join(", ")),
        };
        let over = if function.is_last() {
            selector.to_string()
        } else {
            format!("{} of {selector} over {window}", function.name())
        };
        let script = match function {
            Function::Custom(_, formula) => formula.meaning(),
            Function::Builtin(_) => String::new(),
        };
        let max_age = max_age.unwrap_or_default();
        format!("{across}{over} {script} {window} {max_age} {}", self.metrics[metric.0].fingerprint)
    }
}

impl Side {
    /// What it computes from the value: its margin, operator, frequency and formulas.
    pub fn meaning(&self) -> String {
        let formulas: Vec<String> = self.formulas().map(Formula::meaning).collect();
        let margin = self.margin.map(|margin| margin.to_string()).unwrap_or_default();
        format!("{margin} {} {} {}", self.operator, self.frequency, formulas.join(" "))
    }
}

/// What expressions and selectors have turned out to mean. Their text does not tell: it stays the same through an edit
/// to a parameter, a metric or a function that they name.
#[derive(Default)]
pub struct Resolved(BTreeMap<(usize, usize), String>);

impl Resolved {
    /// The address of its file, and its offset there.
    fn place(node: &Node) -> (usize, usize) {
        (Arc::as_ptr(&node.span.file).addr(), node.span.range.start)
    }

    pub fn note(&mut self, node: &Node, meaning: String) {
        self.0.insert(Resolved::place(node), meaning);
    }

    /// The parts of a fingerprint for those keys that reset state and are not among the `spelt` ones.
    fn later_keys(&self, fields: &Fields, spelt: &[&[&str]]) -> Vec<String> {
        self.of_entries(fields.table, fields.entries, spelt)
    }

    fn of_entries(&self, table: &Table, entries: &[Entry], spelt: &[&[&str]]) -> Vec<String> {
        let mut parts = Vec::new();
        for Entry { key, value, .. } in entries {
            let Some(key) = table.key(key) else { continue };
            let is_spelt = spelt.iter().any(|names| names.contains(&key.name));
            if key.resets_state && !is_spelt && !is_default(key, value) {
                parts.push(format!("{}={}", key.name, self.of_value(key.shape, value)));
            } else if let Some(inner) = key.shape.table() {
                for (place, map) in key.shape.maps_in(value) {
                    let nested = self.of_entries(inner, map.entries().unwrap_or_default(), spelt);
                    parts.extend(nested.into_iter().map(|part| format!("{}{place}.{part}", key.name)));
                }
            }
        }
        // The order in which keys are written does not count.
        parts.sort();
        parts
    }

    fn of_value(&self, shape: Shape, node: &Node) -> String {
        let item_shape = match shape {
            Shape::List(item) | Shape::Map(item) => *item,
            single => single,
        };
        match &node.content {
            Content::Null | Content::Broken => String::new(),
            Content::Text(text) => match self.0.get(&Resolved::place(node)) {
                Some(meaning) => meaning.clone(),
                None => normal_form(item_shape, text),
            },
            Content::List(items) => {
                items.iter().map(|item| self.of_value(item_shape, item)).collect::<Vec<_>>().join("\n")
            }
            Content::Map(entries) => {
                if let Shape::Keys(table) = shape {
                    format!("{:?}", self.of_entries(table, entries, &[]))
                } else {
                    let values = entries.iter().map(|entry| (&entry.key, self.of_value(item_shape, &entry.value)));
                    format!("{:?}", values.collect::<BTreeMap<_, _>>())
                }
            }
        }
    }
}

fn is_default(key: &Key, value: &Node) -> bool {
    match (key.default_text(), value.text()) {
        (Some(default), Ok(written)) => normal_form(key.shape, &default) == normal_form(key.shape, written),
        _ => false,
    }
}

/// The same for two ways to write one value, such as `60s` and `1m`.
fn normal_form(shape: Shape, text: &str) -> String {
    let text = text.trim();
    let normal = match shape {
        Shape::Duration => text.parse().ok().map(|duration: Duration| duration.to_string()),
        Shape::Number | Shape::Expression => text.parse().ok().map(|number: f64| number.to_string()),
        Shape::Choice(_) | Shape::Truth => Some(text.to_lowercase()),
        _ => None,
    };
    normal.unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Report, SourceFile};
    use crate::policy::yaml;

    const INNER: Table =
        Table { what: "a part", keys: &[Key::new("new", Shape::Number, "").resets_state()], includes: &[] };
    const TABLE: Table = Table {
        what: "a thing",
        keys: &[
            Key::new("old", Shape::Keys(&INNER), "").resets_state(),
            Key::new("steps", Shape::List(&Shape::Keys(&INNER)), ""),
            Key::new("note", Shape::Prose, ""),
            Key::new("offset", Shape::Duration, "").default("1m").resets_state(),
            Key::new("until", Shape::Expression, "").resets_state(),
        ],
        includes: &[],
    };

    fn map(text: &str) -> Node {
        let file = SourceFile::new("p.yaml", text);
        yaml::parse(&file, &Report::default()).unwrap().remove(0)
    }

    fn parts(resolved: &Resolved, map: &Node) -> Vec<String> {
        resolved.of_entries(&TABLE, map.entries().unwrap(), &[&["old"]])
    }

    #[test]
    fn a_new_key_counts_only_where_it_differs_from_its_default() {
        let of = |text| parts(&Resolved::default(), &map(text));
        assert_eq!(of("{old: {}, note: a, offset: 60s}"), [""; 0]);
        assert_eq!(of("{offset: 120s, old: {new: 1.0}}"), ["offset=2m", "old.new=1"]);
        assert_eq!(of("{old: {new: 1}, offset: 2m}"), ["offset=2m", "old.new=1"]);
        assert_eq!(of("{steps: [{}, {new: 3}]}"), ["steps.1.new=3"]);
    }

    #[test]
    fn a_new_expression_counts_by_what_its_names_stand_for() {
        let (mut resolved, map) = (Resolved::default(), map("until: Limit"));
        resolved.note(&map.entries().unwrap()[0].value, "10".into());
        assert_eq!(parts(&resolved, &map), ["until=10"]);
    }
}
