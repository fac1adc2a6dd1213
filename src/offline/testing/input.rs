//! What a test feeds the engine: series, single samples, events and jobs.

use std::convert::Infallible;

use super::TestParser;
use crate::admission::Denied;
use crate::diagnostic::{Diagnostic, Span};
use crate::formats::notation;
use crate::formats::records::{self, Record};
use crate::formats::timestamp::TimeReader;
use crate::metrics::{Labels, Name, Sample, Selector, SelectorError, Wanted};
use crate::policy::fields::{Fields, Parsed};
use crate::policy::yaml::{Entry, Node};
use crate::time::{Duration, Time};

pub const KEYS: &[&str] = &["start", "interval"];
pub const RECORDS: &[&str] = &["series", "samples", "events", "jobs"];
/// 2026-01-05T00:00:00Z, a Monday.
const DEFAULT_START: f64 = 1_767_571_200.0;

/// `jobs{queue="a"}` as the name and labels of one series.
pub fn series_name(text: &str) -> Result<(Name, Labels), String> {
    let selector: Selector = text.parse().map_err(|error: SelectorError| error.message)?;
    if selector.equalities().count() < selector.matchers.len() {
        return Err("a series gives each label one value, with `=`".into());
    }
    Ok((selector.metric.clone(), Labels::new(selector.equalities()).map_err(|error| error.to_string())?))
}

impl TestParser<'_> {
    /// The name under which a metric takes samples: for a team's query, `TEAM.NAME`. A misspelt one would make a test
    /// pass for lack of data.
    fn read_metric(&self, wanted: &Wanted, metric: &str, span: &Span) -> Parsed<Name> {
        wanted.get(self.own_name(metric).as_str()).or(wanted.get(metric)).cloned().ok_or_else(|| {
            let error = Diagnostic::error(span, format!("no policy takes samples of `{metric}`"));
            if wanted.parameters().contains(metric) {
                return error.help("that is the name of a parameter, which expressions use instead").into();
            }
            error.suggest(metric, wanted.iter().map(|name| &**name)).into()
        })
    }

    pub(super) fn start(&self, fields: &Fields) -> Time {
        let read =
            |node: &Node| TimeReader::default().read(node.text()?).map_err(|why| node.error(why.to_string()).into());
        fields.optional("start", read).unwrap_or(Time::from_seconds(DEFAULT_START))
    }

    pub(super) fn input(&mut self, fields: &Fields, start: Time) -> Vec<Record> {
        let interval = fields.optional("interval", Node::period).unwrap_or(Duration::minutes(1));
        let wanted = &self.vocabulary.wanted;
        let mut records = Vec::new();
        for entry in fields.optional("series", Node::entries).unwrap_or_default() {
            let samples = self.series(entry, wanted, start, interval);
            records.extend(self.report.parsed(samples).into_iter().flatten().map(Record::Sample));
        }
        for key in ["samples", "events", "jobs"] {
            records.extend(fields.list(key, |node| self.record(node, key, wanted, start)).unwrap_or_default());
        }
        records
    }

    fn series(&mut self, entry: &Entry, wanted: &Wanted, start: Time, interval: Duration) -> Parsed<Vec<Sample>> {
        let (metric, labels) = series_name(&entry.key).map_err(|why| Diagnostic::error(&entry.key_span, why))?;
        let metric = self.read_metric(wanted, &metric, &entry.key_span)?;
        let steps = notation::read(entry.value.text()?, self.room).map_err(|why| entry.value.error(why.to_string()))?;
        self.room -= steps.len();
        let sample = |(position, value)| {
            let time = start + interval.times(position as f64);
            Sample { metric: metric.clone(), labels: labels.clone(), time, value }
        };
        Ok(steps.into_iter().map(sample).collect())
    }

    /// A record as in a data file, with `at` for its time.
    fn record(&self, node: &Node, list: &str, wanted: &Wanted, start: Time) -> Parsed<Record> {
        let mut time = start;
        let mut object = serde_json::Map::new();
        for Entry { key, key_span, value } in node.entries()? {
            match &*key.to_lowercase() {
                "at" => time = start + value.duration()?,
                "time" | "timestamp" => {
                    return Err(Diagnostic::error(key_span, "a test gives times as `at`, from its start").into());
                }
                _ => {
                    object.insert(key.to_string(), value.json(|text| text.into()));
                }
            }
        }
        let mut found = None;
        let text = serde_json::Value::Object(object).to_string();
        records::read(&text, &TimeReader::default(), Some(time), |record| {
            found = Some(record);
            Ok::<(), Infallible>(())
        })
        .map_err(|error| node.error(error.message))?;
        match (&mut found, list) {
            (Some(Record::Sample(sample)), "samples") => {
                sample.metric = self.read_metric(wanted, &sample.metric, &node.span)?
            }
            (Some(Record::Job(job)), "jobs") => {
                job.pool = self.own_name(&job.pool).into();
                Denied::check(self.policies, &job.pool, &job.labels).map_err(|why| node.error(why.to_string()))?;
            }
            (Some(Record::Event(_)), "events") => {}
            _ => {
                let help = "`samples` have a `metric` and a `value`, `events` a `provider`, and `jobs` a `pool`";
                return Err(node.error(format!("this does not belong under `{list}`")).help(help).into());
            }
        }
        found.ok_or(None)
    }
}
