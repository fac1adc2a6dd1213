//! Asks Prometheus once for the past of a query, for the windows and forecasts that lack it.

use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use super::fetcher::Error;
use super::job::{FeedJob, Part};
use super::range::{Answers, Archive};
use crate::engine::LastFetch;
use crate::host::clock::now;
use crate::host::shared::Host;
use crate::metrics::Sample;
use crate::policy::{Query, SourceKind};
use crate::readings::{Ages, Fetched, Past};
use crate::time::Duration;

/// Of a longer past, only the newest steps are asked for.
const MOST_STEPS: usize = 100_000;
/// By the series of the live answer. The past may have had a few more.
const SAMPLES_ASKED_FOR: usize = 900_000;
const MOST_SAMPLES: usize = 1_000_000;
/// A server may refuse a long past, or have a fault somewhere in it. So that the weeks that a forecast wants do not cost
/// a window its hours, a past that is longer than this is asked for again, `SHORTER`.
const LONG_PAST: Duration = Duration::hours(6);
const SHORTER: f64 = 0.125;
const TIMEOUT: Duration = Duration::minutes(5);

/// It waits for a live answer, since the server may start after the host. `turns` keep a start with many queries from
/// asking for all their pasts at once.
pub async fn backfill(
    job: FeedJob,
    ages: Ages,
    mut answered: watch::Receiver<Option<usize>>,
    turns: Arc<Semaphore>,
    host: Host,
) {
    let [part] = &*job.parts else { return };
    let Ok(Some(series)) = answered.wait_for(Option::is_some).await.map(|series| *series) else { return };
    let now = now();
    let (after, until) = (now - ages.oldest, now - ages.newest);
    let _turn = turns.acquire().await;
    let steps = (SAMPLES_ASKED_FOR / series.max(1)).clamp(1, MOST_STEPS);
    let mut past = Past { after: after.max(until - job.every.times(steps as f64)), until, step: job.every };
    let name = &job.source.name;
    loop {
        let fetching = tokio::time::timeout(TIMEOUT.into(), fetch(&job, part, past));
        let length = until - past.after;
        match fetching.await.unwrap_or(Err(Error::Timeout(TIMEOUT))) {
            Ok(samples) => {
                let (feed, result) = (part.feed.clone(), Ok(samples.into()));
                return host
                    .streams
                    .fetched(Fetched { feed, time: until, past: Some(past), result }, &LastFetch::Unknown);
            }
            Err(why) if length > LONG_PAST => {
                tracing::warn!(source = %name, "{} starts with less than {length} of its past: {why}", part.label);
                past.after = until - length.times(SHORTER).max(LONG_PAST);
            }
            Err(why) => {
                return tracing::warn!(source = %name, "the windows of {} start without its past: {why}", part.label);
            }
        }
    }
}

async fn fetch(job: &FeedJob, Part { label: metric, query, .. }: &Part, past: Past) -> Result<Vec<Sample>, Error> {
    let (SourceKind::Prometheus(server), Some(Query::PromQl(text))) = (&job.source.kind, query) else {
        return Err(Error::NotARange);
    };
    // With a client of its own, it takes no connection from the live queries.
    let archive = Archive::new(&job.source, server);
    let mut answers = Answers::new(&archive, metric, text, past);
    let mut samples = Vec::new();
    while let Some(page) = answers.next_page().await? {
        samples.extend(page);
        if samples.len() > MOST_SAMPLES {
            return Err(Error::TooManySamples(MOST_SAMPLES));
        }
    }
    Ok(samples)
}
