//! Samples and activity events as JSON: one object, an array, or one a line.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::value::RawValue;
use strum::VariantNames;

use super::timestamp::TimeReader;
use super::{LineError, quoted};
use crate::admission::{Change, Claim, Event, LoggedJob};
use crate::diagnostic::closest;
use crate::metrics::{Labels, Name, Observation, Sample};
use crate::policy::ActivityKind;
use crate::time::{Duration, Time};

const LONGEST_NAME: usize = 1024;
const SAMPLE_KEYS: &[&str] = &["time", "metric", "labels", "value"];
const JOB_KEYS: &[&str] = &["time", "pool", "job", "labels", "duration", "work"];
const EVENT_KEYS: &[&str] =
    &["time", "provider", "job", "session", "instance", "state", "activity", "labels", "work", "ttl"];

/// A string, or what Python writes for a number that JSON cannot hold.
static BARE_NON_FINITE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).ok());

#[derive(Debug, PartialEq)]
pub enum Record {
    Sample(Sample),
    Event(Event),
    Job(LoggedJob),
}

#[derive(strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum SessionState {
    Open,
    Closed,
}

#[derive(PartialEq, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum InstanceState {
    Up,
    Down,
}

pub fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    // Prometheus text may begin with a name in braces, but never has a colon after it.
    let after_key = text.strip_prefix('{').map(|rest| crate::metrics::unquote(rest.trim_start()));
    text.starts_with('[') || after_key.is_some_and(|key| key.is_none_or(|(_, rest)| rest.trim_start().starts_with(':')))
}

/// Hands each record to `take`. One without a time gets `now`, or else is a fault.
pub fn read(
    text: &str,
    times: &TimeReader,
    now: Option<Time>,
    mut take: impl FnMut(Record) -> Result<(), String>,
) -> Result<(), LineError> {
    let quote =
        |found: &Captures| found.get(1).map_or_else(|| found[0].to_string(), |bare| format!("\"{}\"", bare.as_str()));
    let needed = BARE_NON_FINITE.as_ref().filter(|_| text.contains("NaN") || text.contains("Infinity"));
    let text = &*needed.map_or(text.into(), |bare| bare.replace_all(text, quote));
    let offset = |part: &RawValue| part.get().as_ptr().addr() - text.as_ptr().addr();
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(document) = documents.next() {
        let document = document.map_err(|error| {
            // A line that is cut short is noticed only on the next.
            let start = text.len() - text[documents.byte_offset()..].trim_start().len();
            let first_line = text[start..].lines().next().unwrap_or_default();
            match first_line.starts_with('{') && first_line.contains(':') {
                true => LineError::at(text, start, format!("not valid JSON: {}", quoted(first_line))),
                false => LineError { line: error.line(), message: format!("not valid JSON: {error}") },
            }
        })?;
        let items = if document.get().starts_with('[') {
            serde_json::from_str(document.get()).unwrap_or_default()
        } else {
            vec![document]
        };
        for item in items {
            let taken = Object::new(item)
                .and_then(|object| object.record(times, now))
                .and_then(|record| record.map_or(Ok(()), &mut take));
            taken.map_err(|message| LineError::at(text, offset(item), message))?;
        }
    }
    Ok(())
}

/// A value as text in a file or cell: a number, or `stale` for the end of the series.
pub fn observation(text: &str) -> Result<Observation, String> {
    match text.trim().parse() {
        Ok(number) => Ok(Observation::Number(number)),
        Err(_) if text.eq_ignore_ascii_case("stale") => Ok(Observation::Ended),
        Err(_) => Err(format!("{} is not a number", quoted(text))),
    }
}

/// The members of a JSON object, under their lower-case names and without those that are null.
struct Object<'a>(BTreeMap<String, &'a RawValue>);

fn members(raw: &RawValue) -> Result<BTreeMap<String, &RawValue>, String> {
    serde_json::from_str(raw.get()).map_err(|_| format!("expected a JSON object, found {}", quoted(raw.get())))
}

/// A string's text, or a number or boolean as it is written. Null is empty.
fn scalar<'a>(key: &str, raw: &'a RawValue) -> Result<Cow<'a, str>, String> {
    match raw.get() {
        "null" => Ok("".into()),
        text if text.starts_with(['{', '[']) => {
            Err(format!("{} must be text or a number, not {}", quoted(key), quoted(text)))
        }
        text if text.starts_with('"') => {
            serde_json::from_str(text).map_err(|_| format!("{} is not valid text", quoted(text)))
        }
        text => Ok(text.into()),
    }
}

impl<'a> Object<'a> {
    fn new(raw: &'a RawValue) -> Result<Object<'a>, String> {
        let usual = |key: String| match key.to_ascii_lowercase() {
            key if key == "metricname" => "metric".into(),
            key if key == "timestamp" => "time".into(),
            key => key,
        };
        Ok(Object(members(raw)?.into_iter().map(|(key, value)| (usual(key), value)).collect()))
    }

    fn record(&self, times: &TimeReader, now: Option<Time>) -> Result<Option<Record>, String> {
        let is_sample = self.0.contains_key("metric") || self.0.contains_key("value");
        let is_job = !is_sample && self.0.contains_key("pool");
        if !is_sample && !is_job && !self.0.contains_key("provider") {
            return Err("a record needs `metric` (a sample), `provider` (an event) or `pool` (a job)".into());
        }
        self.only(if is_sample {
            SAMPLE_KEYS
        } else if is_job {
            JOB_KEYS
        } else {
            EVENT_KEYS
        })?;
        let time = self.text("time")?.map(|text| times.read(&text)).transpose()?.or(now).ok_or("`time` is missing")?;
        if is_job {
            let duration = seconds(&self.required("duration")?).map_err(|why| format!("`duration`: {why}"))?;
            let (pool, name, labels, work) = (self.name("pool")?, self.name("job")?, self.labels()?, self.work()?);
            return Ok(Some(Record::Job(LoggedJob { time, pool, name, labels, duration, work })));
        } else if !is_sample {
            return self.event(time).map(|event| Some(Record::Event(event)));
        }
        let (metric, labels) = (self.name("metric")?, self.labels()?);
        self.0.get("value").ok_or("`value` is missing")?;
        let value = self.text("value")?.map(|text| observation(&text)).transpose()?;
        Ok(value.map(|value| Record::Sample(Sample { metric, labels, time, value })))
    }

    fn only(&self, known: &[&str]) -> Result<(), String> {
        let Some(key) = self.0.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
        let hint = closest(key, known.iter().copied())
            .map_or("a label goes under `labels`".into(), |near| format!("did you mean `{near}`?"));
        Err(format!("unknown key {}; {hint}", quoted(key)))
    }

    fn event(&self, time: Time) -> Result<Event, String> {
        let provider = Labels::new([("provider", &*self.name("provider")?)]).map_err(|error| error.to_string())?;
        let subjects: Vec<&str> = ["job", "session", "instance"]
            .into_iter()
            .filter(|key| matches!(self.text(key), Ok(Some(_)) | Err(_)))
            .collect();
        // A job or session may also say which instance it is on.
        let change = match subjects[..] {
            ["job"] | ["job", "instance"] => {
                Change::Job { state: self.choice("state")?, labels: self.labels()?, work: self.work()? }
            }
            ["session"] | ["session", "instance"] => match self.choice("state")? {
                SessionState::Closed => Change::SessionClosed,
                SessionState::Open => match self.choice("activity")? {
                    ActivityKind::Background => {
                        return Err("the `activity` of a session is interactive or stateful".into());
                    }
                    kind => Change::SessionOpened(kind),
                },
            },
            ["instance"] => Change::Instance { up: self.choice::<InstanceState>("state")? == InstanceState::Up },
            _ => return Err("an event needs one of `job`, `session` and `instance`".into()),
        };
        let ttl = self
            .text("ttl")?
            .map(|text| text.parse::<Duration>().map_err(|why| format!("`ttl`: {why}")))
            .transpose()?;
        Ok(Event { provider, id: self.name(subjects[0])?, time, change, ttl })
    }

    /// None if it is absent, null or empty.
    fn text(&self, key: &str) -> Result<Option<Cow<'a, str>>, String> {
        Ok(self.0.get(key).map(|raw| scalar(key, raw)).transpose()?.filter(|text| !text.is_empty()))
    }

    fn required(&self, key: &str) -> Result<Cow<'a, str>, String> {
        self.text(key)?.ok_or_else(|| format!("`{key}` is missing"))
    }

    fn name(&self, key: &str) -> Result<Name, String> {
        let text = self.required(key)?;
        if text.len() > LONGEST_NAME {
            Err(format!("`{key}` is longer than {LONGEST_NAME} bytes"))
        } else {
            Ok(text.into())
        }
    }

    fn choice<T: FromStr + VariantNames>(&self, key: &str) -> Result<T, String> {
        let word = self.required(key)?;
        word.parse().map_err(|_| format!("`{key}` is {}, not one of {}", quoted(&word), T::VARIANTS.join(", ")))
    }

    fn work(&self) -> Result<Option<f64>, String> {
        self.text("work")?.map(|text| work(&text)).transpose()
    }

    fn labels(&self) -> Result<Labels, String> {
        let Some(raw) = self.0.get("labels").filter(|raw| raw.get() != "null") else { return Ok(Labels::default()) };
        let members = members(raw)?;
        let pairs = members
            .iter()
            .map(|(name, value)| Ok((&**name, scalar(name, value)?)))
            .collect::<Result<Vec<_>, String>>()?;
        Labels::new(pairs.iter().map(|(name, value)| (*name, &**value))).map_err(|error| error.to_string())
    }
}

/// The job and the labels in a request for a ticket.
pub fn ticket_request(text: &str) -> Result<(Name, Labels), String> {
    let object = Object::new(serde_json::from_str(text).map_err(|error| format!("not valid JSON: {error}"))?)?;
    object.work()?;
    object.only(&["job", "labels"])?;
    match object.name("job")? {
        // No URL could name it again.
        job if matches!(&*job, "." | "..") => Err(format!("`{job}` cannot name a job")),
        job => Ok((job, object.labels()?)),
    }
}

/// What the body of a renewal says of the job's slot, if it can be read.
pub fn ticket_claim(text: &str) -> Option<Claim> {
    let object = Object::new(serde_json::from_str(text).ok()?).ok()?;
    Some(Claim { labels: object.labels().ok()?, slot: object.choice("slot").ok() })
}

/// A duration, or a plain number of seconds.
pub fn seconds(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(seconds @ 0.0..=3e8) => Ok(Time::from_seconds(seconds) - Time::default()),
        _ => text.trim().parse(),
    }
}

pub fn work(text: &str) -> Result<f64, String> {
    let work = text.parse().ok().filter(|work: &f64| work.is_finite() && *work >= 0.0);
    work.ok_or_else(|| format!("`work` must be a finite number that is not negative, not {}", quoted(text)))
}
