//! The parameters in a query. They are taken as pairs, since a name may be repeated or be any label's.

use std::str::FromStr;

use axum::extract::Query;

use super::refusal::Refusal;
use crate::formats::timestamp::TimeReader;
use crate::host::now;
use crate::host::store::DecisionQuery;
use crate::metrics::Labels;
use crate::time::Time;

pub type Parameters = Query<Vec<(String, String)>>;

/// For a path on which every parameter is a label.
pub fn as_labels(parameters: &Parameters) -> Result<Labels, Refusal> {
    Labels::new(parameters.iter().map(|(name, value)| (&**name, &**value))).map_err(Refusal::bad)
}

/// The parameters of a request, of which `label=NAME=VALUE` may be repeated.
pub struct Options<'a>(&'a [(String, String)]);

impl<'a> Options<'a> {
    pub fn new(parameters: &'a Parameters, known: &[&str]) -> Result<Options<'a>, Refusal> {
        match parameters.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => Err(Refusal::bad(format!("unknown parameter `{name}`; there are {}", known.join(", ")))),
            None => Ok(Options(parameters)),
        }
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn all(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let Some(text) = self.text(name) else { return Ok(None) };
        text.parse().map(Some).map_err(|_| Refusal::bad(format!("`{text}` is no valid `{name}`")))
    }

    pub fn time(&self, name: &str) -> Result<Option<Time>, Refusal> {
        let Some(text) = self.text(name) else { return Ok(None) };
        TimeReader::default().read_relative(text, now()).map(Some).map_err(Refusal::bad)
    }

    pub fn labels(&self) -> Result<Labels, Refusal> {
        let mut pairs = Vec::new();
        for pair in self.all("label") {
            pairs.push(pair.split_once('=').ok_or_else(|| Refusal::bad("a `label` is NAME=VALUE"))?);
        }
        Labels::new(pairs).map_err(Refusal::bad)
    }

    /// The options that pick decisions.
    pub fn decision_filter(&self) -> Result<DecisionQuery, Refusal> {
        Ok(DecisionQuery {
            kind: self.get("kind")?,
            name: self.get("name")?,
            team: self.get("team")?,
            event: self.get("event")?,
            labels: self.labels()?,
            from: self.time("from")?,
            to: self.time("to")?,
            after: self.get("after")?,
            ..DecisionQuery::default()
        })
    }
}
