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
    let Some(inside) = text.strip_prefix('{') else { return text.starts_with('[') };
    // Prometheus text may begin with a quoted name in braces too, but never has a colon after it.
    match crate::metrics::unquote(inside.trim_start()) {
        Some((_, after_key)) => after_key.trim_start().starts_with(':'),
        None => true,
    }
}

/// Hands each record to `take`. One without a time gets `now`, or else is a fault.
pub fn read(
    text: &str,
    times: &TimeReader,
    now: Option<Time>,
    mut take: impl FnMut(Record) -> Result<(), String>,
) -> Result<(), LineError> {
    let text = &*quote_non_finite(text);
    let offset = |part: &RawValue| part.get().as_ptr().addr() - text.as_ptr().addr();
    let mut read_one = |item| match Object::new(item)?.record(times, now)? {
        Some(record) => take(record),
        None => Ok(()),
    };
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(document) = documents.next() {
        let document = document.map_err(|error| syntax_error(text, documents.byte_offset(), &error))?;
        let items = if document.get().starts_with('[') {
            serde_json::from_str(document.get()).unwrap_or_default()
        } else {
            vec![document]
        };
        for item in items {
            read_one(item).map_err(|message| LineError::at(text, offset(item), message))?;
        }
    }
    Ok(())
}

/// Puts a bare `NaN` or `Infinity` in quotes, which makes it valid JSON.
fn quote_non_finite(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let Some(pattern) = &*BARE_NON_FINITE else { return text.into() };
    pattern.replace_all(text, |found: &Captures| match found.get(1) {
        Some(bare) => format!("\"{}\"", bare.as_str()),
        None => found[0].to_string(),
    })
}

/// A fault in the document that begins after `offset`.
fn syntax_error(text: &str, offset: usize, error: &serde_json::Error) -> LineError {
    let start = text.len() - text[offset..].trim_start().len();
    let first_line = text[start..].lines().next().unwrap_or_default();
    // With one record a line, the parser notices only on the next line that this one was cut short.
    if first_line.starts_with('{') && first_line.contains(':') {
        LineError::at(text, start, format!("not valid JSON: {}", quoted(first_line)))
    } else {
        LineError { line: error.line(), message: format!("not valid JSON: {error}") }
    }
}

/// A value as text in a file or cell: a number, or `stale` for the end of the series.
pub fn observation(text: &str) -> Result<Observation, String> {
    match text.trim().parse() {
        Ok(number) => Ok(Observation::Number(number)),
        Err(_) if text.eq_ignore_ascii_case("stale") => Ok(Observation::Ended),
        Err(_) => Err(format!("{} is not a number", quoted(text))),
    }
}

/// The members of a JSON object, under their lower-case names.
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

    /// None for a sample whose value is null or empty.
    fn record(&self, times: &TimeReader, now: Option<Time>) -> Result<Option<Record>, String> {
        if self.0.contains_key("metric") || self.0.contains_key("value") {
            self.only(SAMPLE_KEYS)?;
            Ok(self.sample(self.time(times, now)?)?.map(Record::Sample))
        } else if self.0.contains_key("pool") {
            self.only(JOB_KEYS)?;
            Ok(Some(Record::Job(self.job(self.time(times, now)?)?)))
        } else if self.0.contains_key("provider") {
            self.only(EVENT_KEYS)?;
            Ok(Some(Record::Event(self.event(self.time(times, now)?)?)))
        } else {
            Err("a record needs `metric` (a sample), `provider` (an event) or `pool` (a job)".into())
        }
    }

    fn time(&self, times: &TimeReader, now: Option<Time>) -> Result<Time, String> {
        match self.text("time")? {
            Some(text) => Ok(times.read(&text)?),
            None => now.ok_or_else(|| "`time` is missing".into()),
        }
    }

    fn sample(&self, time: Time) -> Result<Option<Sample>, String> {
        let metric = self.name("metric")?;
        let labels = self.labels()?;
        if !self.0.contains_key("value") {
            return Err("`value` is missing".into());
        }
        let Some(value) = self.text("value")? else { return Ok(None) };
        Ok(Some(Sample { metric, labels, time, value: observation(&value)? }))
    }

    fn job(&self, time: Time) -> Result<LoggedJob, String> {
        Ok(LoggedJob {
            time,
            duration: seconds(&self.required("duration")?).map_err(|why| format!("`duration`: {why}"))?,
            pool: self.name("pool")?,
            name: self.name("job")?,
            labels: self.labels()?,
            work: self.work()?,
        })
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
            ["session"] | ["session", "instance"] => self.session_change()?,
            ["instance"] => Change::Instance { up: self.choice::<InstanceState>("state")? == InstanceState::Up },
            _ => return Err("an event needs one of `job`, `session` and `instance`".into()),
        };
        let ttl = self
            .text("ttl")?
            .map(|text| text.parse::<Duration>().map_err(|why| format!("`ttl`: {why}")))
            .transpose()?;
        Ok(Event { provider, id: self.name(subjects[0])?, time, change, ttl })
    }

    fn session_change(&self) -> Result<Change, String> {
        if let SessionState::Closed = self.choice("state")? {
            return Ok(Change::SessionClosed);
        }
        match self.choice("activity")? {
            ActivityKind::Background => Err("the `activity` of a session is interactive or stateful".into()),
            kind => Ok(Change::SessionOpened(kind)),
        }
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
    // A `work` that is no amount is named as that, before it is named as a key that does not belong here.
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
