//! History from the `prometheus` sources, page by page, for a replay.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use url::Url;

use super::query::{self, Data};
use crate::formats::records::observation;
use crate::host::client::{Client, Redirects, below};
use crate::metrics::{Labels, Observation, Sample, Selector};
use crate::policy::{Metric, MetricKind, POOL_METRICS, PolicySet, Source, SourceKind};
use crate::time::{Duration, Time};

/// Prometheus refuses a range query of more points a series.
const MOST_POINTS: f64 = 11_000.0;
/// It does not limit raw samples, so these pages only keep an answer small.
const RAW_PAGE: Duration = Duration::hours(12);
const SHORTEST_TIMEOUT: Duration = Duration::minutes(2);
const MOST_SAMPLES: usize = 100_000_000;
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
enum Question<'a> {
    /// The answers to a query at each multiple of a step.
    Stepped(&'a str, Duration),
    Raw(&'a str),
}

struct Server<'a> {
    source: &'a Source,
    url: &'a Url,
    client: Client,
}

/// The samples that the policies need in order to tick from `from` to `to`. `progress` is told the metric at hand, and
/// how much of all is done, from 0 to 1.
pub fn fetch(policies: &PolicySet, from: Time, to: Time, progress: impl Fn(&str, f64)) -> Result<Vec<Sample>, String> {
    let servers: Vec<Server> = policies.sources.iter().filter_map(Server::of).collect();
    if servers.is_empty() {
        return Err("there is no `prometheus` source to read history from; add one, or give --data".into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|why| why.to_string())?;
    let is_own = |metric: &Metric| !policies.pools.is_empty() && POOL_METRICS.contains(&&*metric.name);
    let mut metrics = policies.inputs(policies.needed_readings());
    metrics.retain(|metric| metric.is_recorded() && !is_own(metric));
    let (range, mut samples) = ((from - policies.memory(), to), Vec::new());
    for (done, metric) in metrics.iter().enumerate() {
        let advance = |part: f64| progress(&metric.name, (done as f64 + part) / metrics.len() as f64);
        let (before, every) = (samples.len(), metric.polled_every.or(policies.shortest_interval()).unwrap_or(RAW_PAGE));
        for server in &servers {
            let mut job = Job { server, metric, range, every, advance: &advance, samples: &mut samples };
            let fetched = match &metric.kind {
                MetricKind::Query { source, query } if *source == server.source.name => {
                    runtime.block_on(job.query(query))
                }
                MetricKind::Query { .. } => continue,
                _ => runtime.block_on(job.select(&selectors(policies, metric))),
            };
            fetched.map_err(|why| format!("source {} failed: {}: {why}", server.source.name, metric.name))?;
            // A second server with the same series would count each event twice.
            if samples.len() > before {
                break;
            }
        }
    }
    Ok(samples)
}

/// The selectors by which a metric is read, each once.
fn selectors<'a>(policies: &'a PolicySet, metric: &Metric) -> Vec<&'a Selector> {
    let all = policies.needed_readings().into_iter().map(|reading| &policies[reading].selector);
    let own: BTreeMap<String, &Selector> = all
        .filter(|selector| selector.metric == metric.name)
        .map(|selector| (selector.to_string(), selector))
        .collect();
    match own.values().find(|selector| selector.matchers.is_empty()) {
        Some(whole) => vec![whole],
        None => own.into_values().collect(),
    }
}

/// With the name as a matcher, since it may hold dots.
fn promql(selector: &Selector) -> String {
    let matchers = Selector { metric: "".into(), matchers: selector.matchers.clone() }.to_string();
    let rest = matchers.strip_prefix('{').map_or("}".into(), |rest| format!(",{rest}"));
    format!("{{__name__={:?}{rest}", selector.metric)
}

/// The fetching of one metric from one server.
struct Job<'a> {
    server: &'a Server<'a>,
    metric: &'a Metric,
    range: (Time, Time),
    every: Duration,
    advance: &'a dyn Fn(f64),
    samples: &'a mut Vec<Sample>,
}

impl Job<'_> {
    fn add(&mut self, labels: Labels, time: Time, value: Observation) -> Result<(), String> {
        self.samples.push(Sample { metric: self.metric.name.clone(), labels, time, value });
        match self.samples.len() > MOST_SAMPLES {
            true => Err(format!("the history has more than {MOST_SAMPLES} samples; narrow --from and --to")),
            false => Ok(()),
        }
    }

    /// As in a live run, a series that an answer lacks has ended.
    async fn query(&mut self, query: &str) -> Result<(), String> {
        let (mut pages, mut present) = (self.pages(self.every.times(MOST_POINTS)), BTreeSet::new());
        while let Some(((after, until), points)) = self.next(&mut pages, Question::Stepped(query, self.every)).await? {
            let mut answers = BTreeMap::<Time, BTreeMap<Labels, Observation>>::new();
            for (labels, time, value) in points {
                if answers.entry(time).or_default().insert(labels.clone(), value).is_some() {
                    return Err(format!("the query gives two series with the same labels {labels}"));
                }
            }
            let mut time = after.next(self.every);
            while time <= until {
                let answer = answers.remove(&time).unwrap_or_default();
                let before = std::mem::replace(&mut present, answer.keys().cloned().collect());
                before.difference(&present).try_for_each(|gone| self.add(gone.clone(), time, Observation::Ended))?;
                answer.into_iter().try_for_each(|(labels, value)| self.add(labels, time, value))?;
                time = time + self.every;
            }
        }
        Ok(())
    }

    async fn select(&mut self, selectors: &[&Selector]) -> Result<(), String> {
        for (index, selector) in selectors.iter().enumerate() {
            let text = promql(selector);
            // The API hides stale markers. They show where a series has a recent sample and yet no value, and as with
            // remote write they end it only if its scrape did not fail.
            let ended = format!("count_over_time({text}[299s]) unless {text} unless on (job, instance) up == 0");
            let step = self.every.max(Duration::seconds(15)).min(Duration::minutes(1));
            let before = self.samples.len();
            for question in [Question::Raw(&text), Question::Stepped(&ended, step)] {
                let is_raw = matches!(question, Question::Raw(_));
                if !is_raw && (self.samples.len() == before || self.metric.is_events()) {
                    break;
                }
                let mut pages = self.pages(if is_raw { RAW_PAGE } else { step.times(MOST_POINTS) });
                while let Some((_, mut points)) = self.next(&mut pages, question).await? {
                    points.retain(|(labels, ..)| !selectors[..index].iter().any(|earlier| earlier.matches(labels)));
                    for (labels, time, value) in points {
                        self.add(labels, time, if is_raw { value } else { Observation::Ended })?;
                    }
                }
            }
        }
        Ok(())
    }

    fn pages(&self, length: Duration) -> Pages {
        Pages { after: self.range.0.floor(MILLISECOND) - MILLISECOND, length }
    }

    /// The next page, with the time after which it begins and that at which it ends. Pages shrink until they fit.
    async fn next(&self, pages: &mut Pages, question: Question<'_>) -> Result<Option<((Time, Time), Points)>, String> {
        let (first, last) = (self.range.0, self.range.1.floor(MILLISECOND));
        while pages.after < last {
            (self.advance)((pages.after - first).as_seconds() / (last - first).as_seconds().max(1.0));
            let page = (pages.after, last.min((pages.after + pages.length).floor(MILLISECOND)));
            match self.server.ask(question, page).await {
                Err(why) if is_too_much(&why) && pages.length > Duration::minutes(1) => {
                    pages.length = pages.length.times(0.25);
                }
                points => {
                    pages.after = page.1;
                    return Ok(Some((page, points?)));
                }
            }
        }
        Ok(None)
    }
}

struct Pages {
    after: Time,
    length: Duration,
}

type Points = Vec<(Labels, Time, Observation)>;

fn is_too_much(error: &str) -> bool {
    ["too many samples", "reply is larger"].iter().any(|words| error.contains(words))
}

impl Server<'_> {
    fn of(source: &Source) -> Option<Server<'_>> {
        let SourceKind::Prometheus(url) = &source.kind else { return None };
        Some(Server { source, url, client: Client::new(source.connection.clone(), Redirects::SameServer) })
    }

    /// The points in (`after`, `until`].
    async fn ask(&self, question: Question<'_>, (after, until): (Time, Time)) -> Result<Points, String> {
        let millis = |length: Duration| format!("{}ms", length.count(MILLISECOND));
        let (path, form) = match question {
            Question::Stepped(_, step) if after.next(step) > until => return Ok(Vec::new()),
            Question::Stepped(query, step) => {
                let (start, end) = (after.next(step).to_string(), until.to_string());
                (
                    "api/v1/query_range",
                    vec![("query", query.into()), ("start", start), ("end", end), ("step", millis(step))],
                )
            }
            Question::Raw(selector) => {
                let query = format!("{selector}[{}]", millis(until - after));
                ("api/v1/query", vec![("query", query), ("time", until.to_string())])
            }
        };
        let timeout = self.source.timeout.max(SHORTEST_TIMEOUT);
        let reply =
            self.client.fetch(|client| client.post(below(self.url, path)).form(&form).timeout(timeout.into())).await?;
        let Data { result_type, result } = query::data(&reply)?;
        let elements: Vec<Element> = serde_json::from_str(result.get())
            .ok()
            .filter(|_| result_type == "matrix")
            .ok_or("the answer is not a range of series")?;
        let mut points = Vec::new();
        for Element { metric, values } in elements {
            let labels = query::labels(&metric)?;
            for (seconds, value) in values {
                let time = Time::from_micros(((seconds * 1e3).round() * 1e3) as i64);
                // Before version 3, a range includes its start.
                if time > after && time <= until {
                    points.push((labels.clone(), time, observation(&value)?));
                }
            }
        }
        Ok(points)
    }
}
