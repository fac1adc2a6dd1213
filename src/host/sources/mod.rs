//! Keeps one task running for each page, query and the system, so that none waits for another and no tick for any.

pub mod past;
mod query;
mod scrape;
mod system;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use tokio::task::JoinHandle;

use super::client::{Client, Redirects};
use super::{Host, before_next, now};
use crate::formats::exposition::Batch;
use crate::policy::{MetricKind, PolicySet, Source, SourceKind};
use crate::readings::{Feed, Fetched, Origin};
use crate::time::{Duration, Time};

const SHORTEST_TIMEOUT: Duration = Duration::seconds(1);

/// All that a task depends on. It is restarted when this changes.
#[derive(Clone, PartialEq)]
struct Job {
    feed: Feed,
    source: Source,
    every: Duration,
    /// The page's `instance`, or the query's metric.
    label: String,
    query: Option<String>,
}

fn jobs(policies: &PolicySet) -> impl Iterator<Item = Job> {
    let metrics = policies.inputs(policies.needed_readings());
    Feed::all(policies, metrics.iter().copied()).into_iter().filter_map(move |(feed, Origin { source, label })| {
        let source = policies.sources.iter().find(|other| other.name == source)?.clone();
        let (every, query) = match &feed {
            Feed::System | Feed::Page(_) => (source.every, None),
            Feed::Query(name, _) => {
                let metric = metrics.iter().find(|metric| metric.name == *name)?;
                let MetricKind::Query { query, .. } = &metric.kind else { return None };
                (metric.polled_every?, Some(query.clone()))
            }
        };
        Some(Job { feed, source, every, label, query })
    })
}

pub(super) async fn supervise(host: Host) {
    let mut reloads = host.streams.loaded.subscribe();
    let mut running = BTreeMap::<Feed, (Job, JoinHandle<()>)>::new();
    let mut clients = BTreeMap::<crate::metrics::Name, (Source, Client)>::new();
    loop {
        let policies = reloads.borrow_and_update().policies.clone();
        clients.retain(|_, (source, _)| policies.sources.contains(source));
        let mut wanted: BTreeMap<Feed, Job> = jobs(&policies).map(|job| (job.feed.clone(), job)).collect();
        for (_, (job, task)) in running.extract_if(.., |feed, (job, _)| wanted.get(feed) != Some(job)) {
            task.abort();
            let _ = host.telemetry.source_up.remove_label_values(&[&*job.source.name, &job.label]);
        }
        wanted.retain(|feed, _| !running.contains_key(feed));
        for (feed, job) in wanted {
            let (_, client) = clients.entry(job.source.name.clone()).or_insert_with(|| {
                (job.source.clone(), Client::new(job.source.connection.clone(), Redirects::SameServer))
            });
            running.insert(feed, (job.clone(), tokio::spawn(poll(job, client.clone(), host.clone()))));
        }
        drop(policies);
        if reloads.changed().await.is_err() {
            return;
        }
    }
}

/// What a task keeps from one fetch to the next.
struct Fetcher {
    client: Client,
    scraper: scrape::Scraper,
    system: system::System,
}

impl Fetcher {
    async fn fetch(&mut self, job: &Job, host: &Host, time: Time) -> Result<Batch, String> {
        match (&job.feed, &job.source.kind, &job.query) {
            (Feed::Page(url), ..) => self.scraper.fetch(&self.client, url, host, time).await,
            (Feed::Query(metric, _), SourceKind::Prometheus(url), Some(text)) => {
                query::fetch(&self.client, url, text, metric, time).await
            }
            _ => self.system.sample(time, &host.loaded().routes.wanted).map_err(|error| error.to_string()),
        }
    }
}

/// Fetches at once, and then a little before each multiple of `every`, so that a tick finds a new answer waiting.
async fn poll(job: Job, client: Client, host: Host) {
    let mut fetcher =
        Fetcher { client, scraper: scrape::Scraper::new(job.label.clone()), system: system::System::default() };

    // While a fetch hangs, the last answer still counts.
    let timeout = job.source.timeout.min(job.every.max(SHORTEST_TIMEOUT));
    let (mut time, mut was_up) = (now(), true);
    loop {
        let result = tokio::time::timeout(timeout.into(), fetcher.fetch(&job, &host, time)).await;
        let result = result
            .unwrap_or_else(|_| Err(format!("no answer within {timeout}")))
            .map_err(|why| format!("{}: {why}", job.label));
        host.telemetry.source_up.with_label_values(&[&*job.source.name, &job.label]).set(result.is_ok().into());
        match &result {
            Err(reason) if was_up => tracing::warn!(source = %job.source.name, "source failed: {reason}"),
            Ok(_) if !was_up => tracing::info!(source = %job.source.name, "source recovered: {}", job.label),
            _ => {}
        }
        was_up = result.is_ok();
        let result = result.map(|Batch { samples, unread }| {
            host.telemetry.unread.fetch_add(unread, Ordering::Relaxed);
            samples
        });
        host.streams.fetched(Fetched { feed: job.feed.clone(), time, result }).await;
        // A timer may fire a little before the clock gets there, but a clock set back by more is followed.
        let present = if time - now() < job.every { now().max(time) } else { now() };
        time = before_next(present, job.every);
        tokio::time::sleep((time - now()).into()).await;
    }
}
