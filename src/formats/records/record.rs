//! What an object stands for: a sample, an event or a job.

use strum::VariantNames;

use super::error::RecordError;
use super::object::Object;
use super::values::{observation, seconds};
use crate::admission::{Change, Event, LoggedJob};
use crate::formats::timestamp::TimeReader;
use crate::metrics::{Labels, Sample};
use crate::policy::ActivityKind;
use crate::time::Time;

const SAMPLE_KEYS: &[&str] = &["time", "metric", "labels", "value"];
const JOB_KEYS: &[&str] = &["time", "pool", "job", "labels", "duration", "work"];
const EVENT_KEYS: &[&str] =
    &["time", "provider", "job", "session", "instance", "state", "activity", "labels", "work", "ttl"];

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

impl Record {
    /// None for a sample whose value is null or empty.
    pub(super) fn of(object: &Object, times: &TimeReader, now: Option<Time>) -> Result<Option<Record>, RecordError> {
        let time = || match object.text("time")? {
            Some(text) => Ok(times.read(&text)?),
            None => now.ok_or(RecordError::Missing("time")),
        };
        if object.has("metric") || object.has("value") {
            object.only(SAMPLE_KEYS)?;
            Ok(sample(object, time()?)?.map(Record::Sample))
        } else if object.has("pool") {
            object.only(JOB_KEYS)?;
            Ok(Some(Record::Job(job(object, time()?)?)))
        } else if object.has("provider") {
            object.only(EVENT_KEYS)?;
            Ok(Some(Record::Event(event(object, time()?)?)))
        } else {
            Err(RecordError::NoKind)
        }
    }
}

fn sample(object: &Object, time: Time) -> Result<Option<Sample>, RecordError> {
    let metric = object.name("metric")?;
    let labels = object.labels()?;
    if !object.has("value") {
        return Err(RecordError::Missing("value"));
    }
    let Some(value) = object.text("value")? else { return Ok(None) };
    Ok(Some(Sample { metric, labels, time, value: observation(&value)? }))
}

fn job(object: &Object, time: Time) -> Result<LoggedJob, RecordError> {
    let duration = seconds(&object.required("duration")?);
    Ok(LoggedJob {
        time,
        duration: duration.map_err(|why| RecordError::Duration { key: "duration", why })?,
        pool: object.name("pool")?,
        name: object.name("job")?,
        labels: object.labels()?,
        work: object.work()?,
    })
}

fn event(object: &Object, time: Time) -> Result<Event, RecordError> {
    let provider = Labels::new([("provider", &*object.name("provider")?)])?;
    // One that is malformed counts as given, so that its own fault is reported.
    let is_given = |key: &&str| !matches!(object.text(key), Ok(None));
    let subjects: Vec<&str> = ["job", "session", "instance"].into_iter().filter(is_given).collect();
    // A job or session may also say which instance it is on.
    let change = match subjects[..] {
        ["job"] | ["job", "instance"] => {
            Change::Job { state: object.choice("state")?, labels: object.labels()?, work: object.work()? }
        }
        ["session"] | ["session", "instance"] => session_change(object)?,
        ["instance"] => Change::Instance { up: object.choice::<InstanceState>("state")? == InstanceState::Up },
        _ => return Err(RecordError::NoSubject),
    };
    let ttl = match object.text("ttl")? {
        Some(text) => Some(text.parse().map_err(|why| RecordError::Duration { key: "ttl", why })?),
        None => None,
    };
    Ok(Event { provider, id: object.name(subjects[0])?, time, change, ttl })
}

fn session_change(object: &Object) -> Result<Change, RecordError> {
    match object.choice("state")? {
        SessionState::Closed => Ok(Change::SessionClosed),
        SessionState::Open => match object.choice("activity")? {
            ActivityKind::Background => Err(RecordError::BackgroundSession),
            kind @ (ActivityKind::Interactive | ActivityKind::Stateful) => Ok(Change::SessionOpened(kind)),
        },
    }
}
