//! The `sources` section.

use url::Url;

use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Connection, Program, common, connection};
use crate::diagnostic::Report;
use crate::metrics::Name;
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a source",
    keys: &[
        Key::new("prometheus", Shape::Url, "The URL of a Prometheus API, for queries and replays."),
        Key::new("scrape", Shape::List(&Shape::Url), "The URLs of pages to scrape."),
        Key::new("redis", Shape::Url, "The URL of a [Redis](sources.md#redis) or Valkey server."),
        Key::new("json", Shape::Url, "A URL that answers with [JSON](sources.md#json)."),
        Key::new(
            "command",
            Shape::Command,
            "A [program](sources.md#commands) and its arguments. The host needs `--allow-command`.",
        )
        .not_for_teams("runs a program on the host"),
        Key::new("system", Shape::Keys(&SYSTEM), "`{}`, for this machine's CPU, memory and load."),
        Key::new("every", Shape::Duration, "[How often](sources.md#when-sources-are-read) it is read.")
            .derived_default("`15s`, or as its metrics need"),
        Key::new(
            "timeout",
            Shape::Duration,
            "How long to wait for an answer. It is cut to `every`, but not to less than a second.",
        )
        .default("10s"),
        common::DESCRIPTION,
    ],
    includes: &[&connection::KEYS],
};

const EVERY: Duration = Duration::seconds(15);

const SYSTEM: Table = Table { what: "`system`", keys: &[], includes: &[] };

/// What a `system` source gives, and those of them that lie between 0 and 1.
pub const SYSTEM_METRICS: [&str; 3] = ["system_cpu_ratio", "system_memory_ratio", "system_load1"];
pub const SYSTEM_RATIOS: [&str; 2] = [SYSTEM_METRICS[0], SYSTEM_METRICS[1]];

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub name: Name,
    pub kind: SourceKind,
    pub stated_every: Option<Duration>,
    pub timeout: Duration,
    pub connection: Connection,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceKind {
    Prometheus(Url),
    Scrape(Vec<Url>),
    Redis(Url),
    Json(Url),
    Command { program: Program, arguments: Vec<String> },
    System,
}

impl Source {
    /// How often it is read where no metric has a say.
    pub fn every(&self) -> Duration {
        self.stated_every.unwrap_or(EVERY)
    }

    /// The names of the hosts that it reads from.
    pub fn hosts(&self) -> Vec<String> {
        self.connection.hosts(match &self.kind {
            SourceKind::Prometheus(url) | SourceKind::Redis(url) | SourceKind::Json(url) => std::slice::from_ref(url),
            SourceKind::Scrape(urls) => urls,
            SourceKind::Command { .. } | SourceKind::System => &[],
        })
    }
}

impl SourceKind {
    /// The key that makes a source one of this kind.
    pub fn key(&self) -> &'static str {
        match self {
            SourceKind::Prometheus(_) => "prometheus",
            SourceKind::Scrape(_) => "scrape",
            SourceKind::Redis(_) => "redis",
            SourceKind::Json(_) => "json",
            SourceKind::Command { .. } => "command",
            SourceKind::System => "system",
        }
    }
}

pub fn compile(entry: &Entry, report: &Report) -> Option<Source> {
    let fields = Fields::of_entry(entry, &KEYS, report)?;
    fields.optional("description", Node::text);
    let stated_every = fields.optional("every", Node::interval);
    let timeout = fields.value("timeout", Node::period);
    let connection = Connection::read(&fields);
    if connection.headers.iter().any(|(_, value)| value.labels().next().is_some()) {
        fields.refuse(&["headers"], "of a source cannot use labels; for a secret, use `header_files`");
    }
    let kind = match fields.one_of(&["prometheus", "scrape", "redis", "json", "command", "system"])? {
        "prometheus" => {
            fields.refuse(&["every"], "goes on the metric: each query has its own");
            SourceKind::Prometheus(fields.required("prometheus", Node::url)?)
        }
        "scrape" => SourceKind::Scrape(fields.list("scrape", Node::url)?),
        "redis" => SourceKind::Redis(redis(&fields)?),
        "json" => SourceKind::Json(fields.required("json", Node::url)?),
        "command" => {
            fields.refuse(&connection::KEYS.names(), "does not go with `command`");
            fields.required("command", command)?
        }
        _ => {
            fields.nested("system")?;
            SourceKind::System
        }
    };
    Some(Source { name: Name::from(&*entry.key), kind, stated_every, timeout, connection })
}

fn redis(fields: &Fields) -> Option<Url> {
    let of_http = ["headers", "header_files", "bearer_token_file", "oauth2"];
    fields.refuse(&of_http, "is for HTTP; `redis` takes a user and a password from `basic_auth`");
    let url = fields.required("redis", redis_url)?;
    if url.scheme() == "redis" {
        fields.refuse(&["tls"], "needs a URL that starts with rediss://");
    }
    Some(url)
}

fn redis_url(node: &Node) -> Parsed<Url> {
    let url = Url::parse(node.text()?.trim()).ok();
    let Some(url) = url.filter(|url| matches!(url.scheme(), "redis" | "rediss") && url.has_host()) else {
        let error = node.error("expected a URL that starts with redis:// or, for TLS, rediss://");
        return Err(error.help("a password with `/`, `#` or `?` in it is best given in `basic_auth`").into());
    };
    if redis_database(&url).is_none() || url.query().is_some() {
        let error = node.error("after the host and port, a Redis URL has only the number of a database");
        return Err(error.help("a password goes into `basic_auth`, and TLS settings into `tls`").into());
    }
    Ok(url)
}

/// The number that is the path of a Redis URL.
pub fn redis_database(url: &Url) -> Option<u32> {
    match url.path().trim_matches('/') {
        "" => Some(0),
        number => number.parse().ok(),
    }
}

fn command(node: &Node) -> Parsed<SourceKind> {
    let (program, arguments) = node.command()?;
    Ok(SourceKind::Command { program, arguments: arguments.iter().map(Node::string).collect::<Parsed<_>>()? })
}

impl Node {
    pub fn url(&self) -> Parsed<Url> {
        self.url_from(self.text()?)
    }

    pub fn url_from(&self, text: &str) -> Parsed<Url> {
        match Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err(self.error("expected a URL that starts with http:// or https://").into()),
        }
    }
}
