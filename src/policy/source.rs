//! The `sources` section.

use url::Url;

use super::fields::{Fields, Parsed};
use super::yaml::{Entry, Node};
use super::{Connection, connection};
use crate::diagnostic::Report;
use crate::metrics::Name;
use crate::time::Duration;

pub const KEYS: &[&str] = &["description", "prometheus", "scrape", "system", "every", "timeout"];
const DEFAULT_EVERY: Duration = Duration::seconds(15);
const DEFAULT_TIMEOUT: Duration = Duration::seconds(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub name: Name,
    pub kind: SourceKind,
    /// How often it is read. Queries follow their metrics instead.
    pub every: Duration,
    pub timeout: Duration,
    pub connection: Connection,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceKind {
    Prometheus(Url),
    Scrape(Vec<Url>),
    System,
}

pub fn compile(entry: &Entry, report: &Report) -> Option<Source> {
    let fields = Fields::of(entry, "a source", &[KEYS, connection::KEYS], report)?;
    fields.optional("description", Node::text);
    let every = fields.optional("every", Node::interval).unwrap_or(DEFAULT_EVERY);
    let timeout = fields.optional("timeout", Node::period).unwrap_or(DEFAULT_TIMEOUT);
    let connection = Connection::read(&fields);
    if connection.headers.iter().any(|(_, value)| value.labels().next().is_some()) {
        fields.refuse(&["headers"], "of a source cannot use labels; for a secret, use `header_files`");
    }
    let kind = match fields.one_of(&["prometheus", "scrape", "system"])? {
        "prometheus" => {
            fields.refuse(&["every"], "goes on the metric: each query has its own");
            SourceKind::Prometheus(fields.required("prometheus", Node::url)?)
        }
        "scrape" => SourceKind::Scrape(fields.list("scrape", Node::url)?),
        _ => fields.nested("system", "`system`", &[]).map(|_| SourceKind::System)?,
    };
    Some(Source { name: Name::from(&*entry.key), kind, every, timeout, connection })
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
