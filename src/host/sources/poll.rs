//! The task of one job.

use tokio::sync::watch;

use super::access::FetchTurns;
use super::fetcher::{Answer, Fetcher};
use super::job::{FeedJob, Part};
use crate::host::clock::{before_next, now};
use crate::host::shared::Host;
use crate::metrics::Name;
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

/// How the last fetch went for one part.
#[derive(Clone, PartialEq)]
enum Earlier {
    Unasked,
    Failed,
    /// With the metrics that it had.
    Answered(Vec<Name>),
}

impl Poll {
    /// Fetches at once, and then a little before each multiple of `every`, so that a tick finds a new answer waiting.
    pub async fn run(self, mut fetcher: impl Fetcher) {
        let mut time = now();
        let mut earlier = vec![Earlier::Unasked; self.job.parts.len()];
        loop {
            let results = self.fetch(&mut fetcher, time).await;
            self.answered.send_replace(results.iter().map(|result| Some(result.as_ref().ok()?.samples.len())).sum());
            for ((part, earlier), result) in self.job.parts.iter().zip(&mut earlier).zip(results) {
                *earlier = self.pass_on(part, time, result, earlier);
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

    fn pass_on(&self, part: &Part, time: Time, result: Result<Answer, String>, earlier: &Earlier) -> Earlier {
        let (host, source, Part { feed, label, .. }) = (&self.host, &self.job.source.name, part);
        let was_up = *earlier != Earlier::Failed;
        host.telemetry.source_up.with_label_values(&[&**source, label]).set(result.is_ok().into());
        let result = result.map(|batch| host.left_out.note(batch)).map_err(|why| format!("{label}: {why}"));
        match &result {
            Err(reason) if was_up => tracing::warn!(%source, "source failed: {reason}"),
            Ok(_) if !was_up => tracing::info!(%source, "source recovered: {label}"),
            Ok(_) | Err(_) => {}
        }
        let outcome = match &result {
            Ok(columns) => Earlier::Answered(columns.0.iter().map(|column| column.metric.clone()).collect()),
            Err(_) => Earlier::Failed,
        };
        let fetched = Fetched { feed: feed.clone(), time, past: None, result };
        match earlier {
            Earlier::Answered(metrics) if feed.is_page() && outcome != Earlier::Failed => {
                host.streams.page_answered_again(fetched, metrics);
            }
            Earlier::Answered(_) | Earlier::Unasked | Earlier::Failed => host.streams.fetched(fetched),
        }
        outcome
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
