//! What a metric asks of its source.

use std::fmt;
use std::sync::Arc;

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use super::{Formula, PolicySet, Section, Source, SourceKind};
use crate::diagnostic::{Diagnostic, Report};
use crate::metrics::Name;

pub const KEYS: Table = Table {
    what: "a query",
    keys: &[
        Key::new(
            "source",
            Shape::Text,
            "The [source](sources.md) to ask. If that is a `command`, the metric needs none of the other keys here.",
        )
        .resets_state(),
        Key::new("query", Shape::Text, "For `prometheus`: PromQL that gives an instant vector or a scalar.")
            .resets_state(),
        Key::new(
            "length",
            Shape::List(&Shape::Text),
            "For [`redis`](sources.md#redis): the key to count the items of, or a list of keys.",
        )
        .resets_state(),
        Key::new(
            "lag",
            Shape::Text,
            "For `redis`: the name of a stream. Counts the entries that have not been delivered to `group`.",
        )
        .resets_state(),
        Key::new(
            "pending",
            Shape::Text,
            "For `redis`: the name of a stream. Counts the entries that were delivered to `group` and not \
             acknowledged.",
        )
        .resets_state(),
        Key::new("group", Shape::Text, "The consumer group of `lag` or `pending`.").resets_state(),
        Key::new(
            "read",
            Shape::Expression,
            "For [`json`](sources.md#json): an expression over `body` that gives a number, or a list of series.",
        )
        .resets_state(),
    ],
    includes: &[],
};

/// The keys that ask something, each with the kind of source that answers it.
const ASKING: [(&str, &str); 6] = [
    ("query", "prometheus"),
    ("length", "redis"),
    ("lag", "redis"),
    ("pending", "redis"),
    ("group", "redis"),
    ("read", "json"),
];

#[derive(Clone, Debug)]
pub enum Query {
    PromQl(String),
    Redis(RedisQuery),
    Read(Arc<Formula>),
    /// The number that a command prints, or its series of this name.
    Printed(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RedisQuery {
    Length(String),
    /// Each is a series, with the label `key`.
    Lengths(Vec<String>),
    Lag(ConsumerGroup),
    Pending(ConsumerGroup),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConsumerGroup {
    pub stream: String,
    pub name: String,
}

impl Query {
    /// Whether its source can be asked what it would have answered earlier.
    pub fn has_past(&self) -> bool {
        matches!(self, Query::PromQl(_))
    }

    pub fn can_be_empty(&self) -> bool {
        !matches!(self, Query::Redis(_))
    }

    /// Changes when what it asks for does. It goes into stored fingerprints.
    pub fn meaning(&self) -> String {
        match self {
            Query::PromQl(text) => text.clone(),
            Query::Read(formula) => formula.meaning(),
            Query::Redis(RedisQuery::Length(key)) => format!("length {key}"),
            Query::Redis(RedisQuery::Lengths(keys)) => format!("lengths {}", keys.join("\n")),
            Query::Redis(RedisQuery::Lag(group)) => format!("lag {}\n{}", group.stream, group.name),
            Query::Redis(RedisQuery::Pending(group)) => format!("pending {}\n{}", group.stream, group.name),
            Query::Printed(name) => format!("printed {name}"),
        }
    }
}

impl PartialEq for Query {
    fn eq(&self, other: &Query) -> bool {
        self.meaning() == other.meaning()
    }
}

/// What the source does for it, to follow the source's name in a sentence.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Query::PromQl(text) => write!(f, "answers the query {}", text.trim()),
            Query::Redis(RedisQuery::Length(key)) => write!(f, "gives the length of {key:?}"),
            Query::Redis(RedisQuery::Lengths(keys)) => write!(f, "gives the length of each of {} keys", keys.len()),
            Query::Redis(RedisQuery::Lag(group)) => write!(f, "gives the lag of {group}"),
            Query::Redis(RedisQuery::Pending(group)) => write!(f, "gives the pending entries of {group}"),
            Query::Read(formula) => write!(f, "is read by {formula}"),
            Query::Printed(name) => write!(f, "prints it, as a number or as series named {name}"),
        }
    }
}

impl fmt::Display for ConsumerGroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "group {:?} of {:?}", self.name, self.stream)
    }
}

impl PolicySet {
    /// Whether a metric of the administrator's names it.
    pub fn is_asked(&self, source: &Source) -> bool {
        self.metrics.iter().any(|metric| metric.span.team().is_none() && metric.asks(source))
    }
}

impl<'a> Compiler<'a> {
    /// The source of the metric of this name, and what is asked of it.
    pub(super) fn query(&mut self, metric: &str, fields: &Fields) -> Option<(&'a Source, Query)> {
        let source = fields.required("source", |node| self.source_to_ask(node))?;
        let kind = source.kind.key();
        let mut fits = true;
        for (key, answering) in ASKING.into_iter().filter(|&(key, answering)| answering != kind && fields.has(key)) {
            fields.refuse(&[key], &format!("is for a `{answering}` source, and `{}` is a `{kind}`", source.name));
            fits = false;
        }
        let query = match source.kind {
            _ if !fits => return None,
            SourceKind::Prometheus(_) => Query::PromQl(fields.required("query", Node::string)?),
            SourceKind::Redis(_) => Query::Redis(redis_query(fields, self.report)?),
            SourceKind::Json(_) => {
                let help = "it sees `body`, the time and constant parameters";
                Query::Read(fields.required("read", |node| self.without_metrics(node, Place::Read, help))?.into())
            }
            SourceKind::Command { .. } => Query::Printed(metric.into()),
            SourceKind::Scrape(_) | SourceKind::System => return None,
        };
        Some((source, query))
    }

    fn source_to_ask(&self, node: &Node) -> Parsed<&'a Source> {
        let entry = self.sections.referred_to(Section::Sources, node)?;
        // It is missing if it has a fault, which is reported.
        let source =
            &self.sources[self.sources.binary_search_by(|source| (*source.name).cmp(&entry.key)).map_err(|_| None)?];
        if matches!(source.kind, SourceKind::Scrape(_) | SourceKind::System) {
            let error =
                node.error(format!("source `{}` takes no queries: it is a `{}`", source.name, source.kind.key()));
            return Err(error.help("its metrics need no definition").into());
        }
        Ok(source)
    }
}

fn redis_query(fields: &Fields, report: &Report) -> Option<RedisQuery> {
    let key = fields.one_of(&["length", "lag", "pending"])?;
    if key == "length" {
        fields.refuse(&["group"], "goes with `lag` or `pending`");
        for item in fields.node(key).and_then(|node| node.items().ok()).unwrap_or_default() {
            if item.text().is_ok_and(|key| key.contains('*')) {
                let warning = Diagnostic::warning(&item.span, "this is the name of one key, not a pattern");
                report.add(warning.help("a key that does not exist counts as 0; list the keys"));
            }
        }
        return fields.required(key, lengths);
    }
    let (stream, name) = fields.required(key, Node::string).zip(fields.required("group", Node::string))?;
    let group = ConsumerGroup { stream, name };
    Some(if key == "lag" { RedisQuery::Lag(group) } else { RedisQuery::Pending(group) })
}

fn lengths(node: &Node) -> Parsed<RedisQuery> {
    if let Ok(key) = node.string() {
        return Ok(RedisQuery::Length(key));
    }
    let mut keys: Vec<String> = node.items()?.iter().map(Node::string).collect::<Parsed<_>>()?;
    keys.sort();
    keys.dedup();
    if keys.is_empty() { Err(node.error("expected at least one key").into()) } else { Ok(RedisQuery::Lengths(keys)) }
}
