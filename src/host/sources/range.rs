//! The past from a `prometheus` source, page by page.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use url::Url;

use super::answer::{self, Data};
use super::fetcher::Error;
use crate::formats::records::observation;
use crate::host::client::{Client, Redirects, Reply, below};
use crate::metrics::{Labels, Name, Observation, Sample};
use crate::policy::Source;
use crate::readings::Past;
use crate::time::{Duration, Time};

/// Prometheus refuses a range query of more points a series.
const MOST_POINTS: f64 = 11_000.0;
/// It does not limit raw samples, so these pages only keep an answer small.
const RAW_PAGE: Duration = Duration::hours(12);
const SHORTEST_PAGE: Duration = Duration::minutes(1);
const SHORTEST_TIMEOUT: Duration = Duration::minutes(2);
const MILLISECOND: Duration = Duration::millis(1);

#[derive(Deserialize)]
struct Element {
    metric: BTreeMap<String, String>,
    /// A native histogram has none.
    #[serde(default)]
    values: Vec<(f64, String)>,
}

/// What is asked for, over each page in turn.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    /// The answers to a query at each multiple of a step.
    Stepped(&'a str, Duration),
    /// The samples that a selector picks.
    Raw(&'a str),
}

pub type Points = Vec<(Labels, Time, Observation)>;

/// A server that is asked for the past.
pub struct Archive {
    url: Url,
    client: Client,
    timeout: Duration,
}

impl Archive {
    pub fn new(source: &Source, url: &Url) -> Archive {
        let client = Client::new(source.connection.clone(), Redirects::SameServer);
        Archive { url: url.clone(), client, timeout: source.timeout.max(SHORTEST_TIMEOUT) }
    }

    /// The points in (`after`, `until`].
    async fn ask(&self, question: Question<'_>, after: Time, until: Time) -> Result<Points, Error> {
        let millis = |length: Duration| format!("{}ms", length.count(MILLISECOND));
        let (path, form) = match question {
            Question::Stepped(_, step) if after.next(step) > until => return Ok(Vec::new()),
            Question::Stepped(query, step) => {
                let (start, end) = (after.next(step).timestamp().to_string(), until.timestamp().to_string());
                let form = vec![("query", query.into()), ("start", start), ("end", end), ("step", millis(step))];
                ("api/v1/query_range", form)
            }
            Question::Raw(selector) => {
                let query = format!("{selector}[{}]", millis(until - after));
                ("api/v1/query", vec![("query", query), ("time", until.timestamp().to_string())])
            }
        };
        let request =
            |client: &reqwest::Client| client.post(below(&self.url, path)).form(&form).timeout(self.timeout.into());
        let reply = self.client.fetch(request).await.map_err(Error::request)?;
        // A large answer must not hold up the other tasks of the thread.
        let parsed = tokio::task::spawn_blocking(move || points(&reply, after, until));
        parsed.await.map_err(Error::malformed)?
    }
}

fn points(reply: &Reply, after: Time, until: Time) -> Result<Points, Error> {
    let Data { result_type, result } = answer::data(reply)?;
    if result_type != "matrix" {
        return Err(Error::NotARange);
    }
    let elements: Vec<Element> = serde_json::from_str(result.get()).map_err(|_| Error::NotARange)?;
    let mut points = Vec::new();
    for Element { metric, values } in elements {
        let labels = answer::labels(&metric)?;
        for (seconds, value) in values {
            let time = Time::from_micros(((seconds * 1e3).round() * 1e3) as i64);
            // Before version 3, a range includes its start.
            if time > after && time <= until {
                points.push((labels.clone(), time, observation(&value).map_err(Error::malformed)?));
            }
        }
    }
    Ok(points)
}

/// One question over a stretch of time.
pub struct Pages<'a> {
    archive: &'a Archive,
    question: Question<'a>,
    after: Time,
    until: Time,
    length: Duration,
}

impl<'a> Pages<'a> {
    /// Of the time (`after`, `until`].
    pub fn new(archive: &'a Archive, question: Question<'a>, after: Time, until: Time) -> Pages<'a> {
        let length = match question {
            Question::Stepped(_, step) => step.times(MOST_POINTS).max(MILLISECOND),
            Question::Raw(_) => RAW_PAGE,
        };
        Pages { archive, question, after: after.floor(MILLISECOND), until: until.floor(MILLISECOND), length }
    }

    /// Where the pages so far end.
    pub fn reached(&self) -> Time {
        self.after
    }

    /// Pages shrink until they fit.
    pub async fn next_page(&mut self) -> Result<Option<Points>, Error> {
        while self.after < self.until {
            let end = self.until.min((self.after + self.length).floor(MILLISECOND));
            match self.archive.ask(self.question, self.after, end).await {
                Err(why) if is_too_much(&why) && self.length > SHORTEST_PAGE => self.length = self.length.times(0.25),
                points => {
                    self.after = end;
                    return points.map(Some);
                }
            }
        }
        Ok(None)
    }
}

fn is_too_much(error: &Error) -> bool {
    let text = error.to_string();
    ["too many samples", "reply is larger"].iter().any(|words| text.contains(words))
}

/// The past answers to the query of a metric. As in a live run, a series that an answer lacks has ended.
pub struct Answers<'a> {
    pages: Pages<'a>,
    metric: &'a Name,
    step: Duration,
    /// The series of the last answer.
    present: BTreeSet<Labels>,
}

impl<'a> Answers<'a> {
    pub fn new(archive: &'a Archive, metric: &'a Name, query: &'a str, past: Past) -> Answers<'a> {
        let pages = Pages::new(archive, Question::Stepped(query, past.step), past.after, past.until);
        Answers { pages, metric, step: past.step, present: BTreeSet::new() }
    }

    pub fn reached(&self) -> Time {
        self.pages.reached()
    }

    /// In order of time.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Sample>>, Error> {
        let mut time = self.reached().next(self.step);
        let Some(points) = self.pages.next_page().await? else { return Ok(None) };
        let mut answers = BTreeMap::<Time, BTreeMap<Labels, Observation>>::new();
        for (labels, time, value) in points {
            if answers.entry(time).or_default().insert(labels.clone(), value).is_some() {
                return Err(Error::Twins(labels));
            }
        }
        let mut samples = Vec::new();
        while time <= self.reached() {
            let sample = |labels, value| Sample { metric: self.metric.clone(), labels, time, value };
            let answer = answers.remove(&time).unwrap_or_default();
            let before = std::mem::replace(&mut self.present, answer.keys().cloned().collect());
            samples.extend(before.difference(&self.present).map(|gone| sample(gone.clone(), Observation::Ended)));
            samples.extend(answer.into_iter().map(|(labels, value)| sample(labels, value)));
            time = time + self.step;
        }
        Ok(Some(samples))
    }
}
