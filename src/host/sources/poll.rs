//! The task of one job.

use tokio::sync::watch;

use super::access::FetchTurns;
use super::fetcher::{Answer, Fetcher};
use super::job::{FeedJob, Part};
use crate::engine::LastFetch;
use crate::host::clock::{before_next, now};
use crate::host::shared::Host;
use crate::readings::Fetched;
use crate::time::{Duration, Time};

/// A timer is off by less than this, unless the clock was set or the host stood still.
const TIMER_ERROR: Duration = Duration::seconds(1);

pub struct Poll {
    pub job: FeedJob,
    pub turns: FetchTurns,
    pub host: Host,
    /// How many samples the last fetch gave, if it succeeded for all parts.
    pub answered: watch::Sender<Option<usize>>,
}

impl Poll {
    /// Fetches at once, and then a little before each multiple of `every`, so that a tick finds a new answer waiting.
    pub async fn run(self, mut fetcher: impl Fetcher) {
        let mut time = now();
        let mut lasts = vec![LastFetch::Unknown; self.job.parts.len()];
        loop {
            let results = self.fetch(&mut fetcher, time).await;
            // An abort during a long parse takes effect here, so that no old task speaks after its successor.
            tokio::task::yield_now().await;
            self.answered.send_replace(results.iter().map(|result| Some(result.as_ref().ok()?.samples.len())).sum());
            for ((part, last), result) in self.job.parts.iter().zip(&mut lasts).zip(results) {
                self.pass_on(part, time, result, last);
            }
            let present = now();
            let planned = plan(time, present, self.job.every);
            tokio::time::sleep((planned - present).into()).await;
            time = stamp(planned, now());
        }
    }

    /// One result for each part.
    async fn fetch(&self, fetcher: &mut impl Fetcher, time: Time) -> Vec<Result<Answer, String>> {
        let loaded = self.host.loaded();
        match self.turns.within(self.job.timeout(), fetcher.fetch(time, &loaded.routes.wanted)).await {
            Ok(outcomes) => outcomes.into_iter().map(|outcome| outcome.map_err(|why| why.to_string())).collect(),
            Err(why) => self.job.parts.iter().map(|_| Err(why.to_string())).collect(),
        }
    }

    fn pass_on(&self, part: &Part, time: Time, result: Result<Answer, String>, last: &mut LastFetch) {
        let (host, source, Part { feed, label, .. }) = (&self.host, &self.job.source.name, part);
        let was_up = *last != LastFetch::Failed;
        host.telemetry.source_up.with_label_values(&[&**source, label]).set(result.is_ok().into());
        let result = result.map(|batch| host.left_out.note(batch)).map_err(|why| format!("{label}: {why}"));
        match &result {
            Err(reason) if was_up => tracing::warn!(%source, "source failed: {reason}"),
            Ok(_) if !was_up => tracing::info!(%source, "source recovered: {label}"),
            Ok(_) | Err(_) => {}
        }
        let fetched = Fetched { feed: feed.clone(), time, past: None, result };
        let last = std::mem::replace(last, LastFetch::from(&fetched));
        host.streams.fetched(fetched, &last);
    }
}

/// When to fetch next. A timer may fire a little before the clock gets there, which must not bring a second fetch.
fn plan(last: Time, now: Time, every: Duration) -> Time {
    let was_set_back = last - now > TIMER_ERROR;
    before_next(if was_set_back { now } else { now.max(last) }, every)
}

/// The time of a fetch: as planned, so that samples are evenly spaced, unless the clock says something else.
fn stamp(planned: Time, now: Time) -> Time {
    if planned - now > TIMER_ERROR || now - planned > TIMER_ERROR { now } else { planned }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_follows_a_clock_that_was_set_and_not_a_timer_that_is_early() {
        let (every, year) = (Duration::minutes(1), Duration::hours(24 * 365));
        let last = before_next(Time::from_seconds(2e9), every);
        let early = last - Duration::millis(2);
        assert_eq!((stamp(last, early), plan(last, early, every)), (last, last + every));
        for now in [last - year, last - Duration::seconds(30), last + year] {
            assert_eq!(stamp(last, now), now);
            let next = plan(last, now, every);
            assert!(now < next && next <= now + every, "{next} after {now}");
        }
    }
}
