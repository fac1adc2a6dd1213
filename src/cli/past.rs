//! History from the `prometheus` sources, for a replay.

use std::collections::{BTreeMap, BTreeSet};

use crate::formats::selectors::{matcher, with_name_label};
use crate::host::SourceError;
use crate::host::range::{Answers, Archive, Pages, Question};
use crate::metrics::{Name, Observation, Sample, Selector};
use crate::policy::{Metric, MetricKind, POOL_METRICS, PolicySet, Query, ReadingId, SourceKind};
use crate::readings::Past;
use crate::time::{Duration, Time};

const MOST_SAMPLES: usize = 100_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no `prometheus` source to read history from; add one, or give --data")]
    NoSource,
    #[error("`{0}` comes from a source that has no history; give its values with --data")]
    NoHistory(Name),
    #[error("the sources hold no {metric}, which the model of target {target} needs")]
    NoModelInput { target: Name, metric: Name },
    #[error(transparent)]
    Runtime(#[from] std::io::Error),
    #[error("source {name} failed: {metric}: {why}{}", advice(why))]
    Source { name: Name, metric: Name, why: SourceError },
}

fn advice(why: &SourceError) -> &'static str {
    if matches!(why, SourceError::TooManySamples(_)) { "; narrow --from and --to" } else { "" }
}

pub struct Fetched {
    pub samples: Vec<Sample>,
    /// The metrics whose sources have no history. They stay unknown.
    pub unrecorded: Vec<Name>,
}

/// The samples that the policies need in order to tick from `from` to `to`. `progress` is told the metric at hand, and
/// how much of all is done, from 0 to 1.
pub fn fetch(policies: &PolicySet, from: Time, to: Time, progress: impl Fn(&str, f64)) -> Result<Fetched, Error> {
    let mut archives = Vec::new();
    for source in policies.sources.iter() {
        if let SourceKind::Prometheus(url) = &source.kind {
            archives.push((&source.name, Archive::new(source, url)));
        }
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let is_own = |metric: &Metric| !policies.pools.is_empty() && POOL_METRICS.contains(&&*metric.name);
    let readings = unmodelled_readings(policies);
    let mut metrics = policies.inputs(policies.replayed_readings());
    metrics
        .retain(|metric| metric.is_recorded() && !is_own(metric) && !selectors(policies, &readings, metric).is_empty());
    let unrecorded: Vec<_> =
        metrics.iter().filter(|metric| lacks_history(metric)).map(|own| own.name.clone()).collect();
    metrics.retain(|metric| !lacks_history(metric));
    if let Some(name) = unrecorded.first().filter(|_| metrics.is_empty()) {
        return Err(Error::NoHistory(name.clone()));
    }
    if archives.is_empty() {
        return Err(Error::NoSource);
    }
    let after = from - policies.memory() - Duration::millis(1);
    let mut samples = Vec::new();
    for (done, metric) in metrics.iter().enumerate() {
        let advance = |part: f64| progress(&metric.name, (done as f64 + part) / metrics.len() as f64);
        let step =
            metric.polled_every.or(metric.every).or(policies.shortest_interval()).unwrap_or(Duration::minutes(1));
        let (past, before) = (Past { after, until: to, step }, samples.len());
        for &(name, ref archive) in &archives {
            let mut download = Download { archive, metric, past, advance: &advance, samples: &mut samples };
            let result = if let MetricKind::Query { source, query: Query::PromQl(query) } = &metric.kind {
                if source != name {
                    continue;
                }
                runtime.block_on(download.query(query))
            } else {
                runtime.block_on(download.select(&selectors(policies, &readings, metric)))
            };
            result.map_err(|why| Error::Source { name: name.clone(), metric: metric.name.clone(), why })?;
            // A second server with the same series would count each event twice.
            if samples.len() > before {
                break;
            }
        }
    }
    check_models(policies, &samples)?;
    Ok(Fetched { samples, unrecorded })
}

fn lacks_history(metric: &Metric) -> bool {
    metric.query().is_some_and(|query| !query.has_past())
}

/// What a model works out is not fetched, so its target cannot fall back on the recorded metrics.
fn check_models(policies: &PolicySet, samples: &[Sample]) -> Result<(), Error> {
    let runs = samples.chunk_by(|a, b| a.metric == b.metric);
    let fetched: BTreeSet<Name> = runs.map(|run| run[0].metric.clone()).collect();
    for (target, model) in policies.models().filter(|(_, model)| model.outputs().next().is_some()) {
        if let Some(metric) = model.missing_input(policies, &fetched) {
            return Err(Error::NoModelInput { target: policies.targets[target].common.name.clone(), metric });
        }
    }
    Ok(())
}

/// Those of a replay, without what its models work out.
fn unmodelled_readings(policies: &PolicySet) -> BTreeSet<ReadingId> {
    let (mut readings, modelled) = (policies.replayed_readings(), policies.all_modelled_series());
    for output in policies.models().flat_map(|(_, model)| model.outputs()) {
        readings.remove(&output);
    }
    readings.retain(|&reading| !modelled.iter().any(|(_, series)| series.covers(&policies[reading].selector)));
    readings
}

/// The selectors by which these readings read a metric, each once.
fn selectors<'a>(policies: &'a PolicySet, readings: &BTreeSet<ReadingId>, metric: &Metric) -> Vec<&'a Selector> {
    let all = readings.iter().map(|&reading| &policies[reading].selector);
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
    let matchers = selector.matchers.iter().map(|own| matcher(own.label(), own.operator(), own.value()));
    with_name_label(&selector.metric, &matchers.collect::<Vec<_>>().join(","))
}

/// The fetching of one metric from one server.
struct Download<'a> {
    archive: &'a Archive,
    metric: &'a Metric,
    past: Past,
    advance: &'a dyn Fn(f64),
    samples: &'a mut Vec<Sample>,
}

impl Download<'_> {
    async fn query(&mut self, query: &str) -> Result<(), SourceError> {
        let mut answers = Answers::new(self.archive, &self.metric.name, query, self.past);
        (self.advance)(0.0);
        while let Some(page) = answers.next_page().await? {
            self.add(page, answers.reached())?;
        }
        Ok(())
    }

    async fn select(&mut self, selectors: &[&Selector]) -> Result<(), SourceError> {
        for (index, selector) in selectors.iter().enumerate() {
            let (text, before) = (promql(selector), self.samples.len());
            self.ask(Question::Raw(&text), &selectors[..index]).await?;
            if self.samples.len() == before || self.metric.is_events() {
                continue;
            }
            // The API hides stale markers. They show where a series has a recent sample and yet no value, and as with
            // remote write they end it only if its scrape did not fail.
            let ended = format!("count_over_time({text}[299s]) unless {text} unless on (job, instance) up == 0");
            let step = self.past.step.clamp(Duration::seconds(15), Duration::minutes(1));
            self.ask(Question::Stepped(&ended, step), &selectors[..index]).await?;
        }
        Ok(())
    }

    /// Adds samples, or for a stepped question the ends of series. Those of the `earlier` selectors are there already.
    async fn ask(&mut self, question: Question<'_>, earlier: &[&Selector]) -> Result<(), SourceError> {
        let mut pages = Pages::new(self.archive, question, self.past.after, self.past.until);
        (self.advance)(0.0);
        while let Some(mut points) = pages.next_page().await? {
            points.retain(|(labels, ..)| !earlier.iter().any(|selector| selector.matches(labels)));
            let metric = self.metric;
            let samples = points.into_iter().map(|(labels, time, value)| {
                let value = match question {
                    Question::Raw(_) => value,
                    Question::Stepped(..) => Observation::Ended,
                };
                Sample { metric: metric.name.clone(), labels, time, value }
            });
            self.add(samples, pages.reached())?;
        }
        Ok(())
    }

    fn add(&mut self, page: impl IntoIterator<Item = Sample>, reached: Time) -> Result<(), SourceError> {
        self.samples.extend(page);
        let Past { after, until, .. } = self.past;
        (self.advance)((reached - after).as_seconds() / (until - after).as_seconds().max(1.0));
        if self.samples.len() > MOST_SAMPLES { Err(SourceError::TooManySamples(MOST_SAMPLES)) } else { Ok(()) }
    }
}
