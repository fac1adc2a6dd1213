//! Keeps one task running for each request that is made again and again, so that none waits for another and no tick for any.

mod access;
mod answer;
mod backfill;
mod command;
mod fetcher;
mod job;
mod json;
mod limits;
mod poll;
mod query;
pub mod range;
mod redis;
mod scrape;
mod system;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinError, JoinSet};

use self::access::Access;
pub use self::fetcher::Error;
use self::job::{FeedJob, Part, jobs};
use self::poll::Poll;
use super::shared::Host;
use crate::metrics::Name;
use crate::policy::{Feed, PolicySet, Query, SourceKind};
use crate::readings::{Ages, wanted_past};

/// Follows the policies. It returns if one of its tasks panics, since that feed would otherwise go unread for good.
pub(super) async fn supervise(host: Host) {
    let mut reloads = host.streams.loaded.subscribe();
    let mut supervisor = Supervisor::new(host);
    loop {
        let policies = reloads.borrow_and_update().policies.clone();
        supervisor.load(policies);
        tokio::select! {
            changed = reloads.changed() => {
                if changed.is_err() {
                    return;
                }
            }
            panic = first_panic(&mut supervisor.tasks) => {
                tracing::error!("a source has stopped: {panic}");
                return;
            }
        }
    }
}

/// Waits through the tasks that finish or are aborted.
async fn first_panic(tasks: &mut JoinSet<()>) -> JoinError {
    while let Some(result) = tasks.join_next().await {
        if let Err(error) = result
            && error.is_panic()
        {
            return error;
        }
    }
    std::future::pending().await
}

struct Supervisor {
    host: Host,
    policies: Option<Arc<PolicySet>>,
    tasks: JoinSet<()>,
    /// By the first feed of each.
    polls: BTreeMap<Feed, Polling>,
    backfills: BTreeMap<Feed, (Ages, AbortHandle)>,
    /// By source and team.
    accesses: BTreeMap<(Name, Option<Name>), Access>,
}

struct Polling {
    job: FeedJob,
    task: AbortHandle,
    /// How many samples its last fetch gave, if it succeeded.
    answered: watch::Receiver<Option<usize>>,
}

impl Supervisor {
    fn new(host: Host) -> Supervisor {
        Supervisor {
            host,
            policies: None,
            tasks: JoinSet::new(),
            polls: BTreeMap::new(),
            backfills: BTreeMap::new(),
            accesses: BTreeMap::new(),
        }
    }

    fn load(&mut self, policies: Arc<PolicySet>) {
        let jobs = jobs(&policies);
        let in_use: BTreeMap<_, _> = jobs.values().map(|job| ((&job.source.name, &job.team), &job.source)).collect();
        self.accesses.retain(|(source, team), access| in_use.get(&(source, team)) == Some(&&access.source));
        // First, since a backfill that waits also finishes when its poll is aborted.
        for (_, (_, task)) in
            self.backfills.extract_if(.., |feed, (_, task)| task.is_finished() || !jobs.contains_key(feed))
        {
            task.abort();
        }
        for (_, Polling { job, task, .. }) in self.polls.extract_if(.., |feed, old| jobs.get(feed) != Some(&old.job)) {
            task.abort();
            for Part { label, .. } in &job.parts {
                let _ = self.host.telemetry.source_up.remove_label_values(&[&*job.source.name, label]);
            }
        }
        let mut wanted = wanted_past(self.policies.as_deref(), &policies);
        for (feed, job) in jobs {
            let is_new = !self.polls.contains_key(&feed);
            if is_new && let Some(polling) = self.start_polling(job) {
                self.polls.insert(feed.clone(), polling);
            }
            // One that still waits may have been waiting for a wrong address.
            let unfinished = self.backfills.get(&feed).filter(|_| is_new).map(|&(ages, _)| ages);
            if let Some(ages) = wanted.remove(&feed).or(unfinished) {
                self.start_backfill(feed, ages);
            }
        }
        self.policies = Some(policies);
    }

    /// None if the job does not fit its source, which no set that has loaded leads to.
    fn start_polling(&mut self, job: FeedJob) -> Option<Polling> {
        let Access { client, fetch_turns: turns, .. } = self.access_of(&job);
        let (sender, answered) = watch::channel(None);
        let poll = Poll { job: job.clone(), turns, host: self.host.clone(), answered: sender };
        let (tasks, Part { feed, label, query }) = (&mut self.tasks, job.parts.first()?);
        let task = match &job.source.kind {
            SourceKind::System => tasks.spawn(poll.run(system::System::default())),
            SourceKind::Scrape(_) => {
                let Feed::Page(url) = feed else { return None };
                tasks.spawn(poll.run(scrape::Scraper::new(client, url.clone(), label.to_string())))
            }
            SourceKind::Prometheus(server) => {
                let Some(Query::PromQl(text)) = query.clone() else { return None };
                tasks.spawn(poll.run(query::PromQl { client, server: server.clone(), metric: label.clone(), text }))
            }
            SourceKind::Redis(url) => tasks.spawn(poll.run(redis::Redis::new(url.clone(), &job))),
            SourceKind::Json(url) => tasks.spawn(poll.run(json::Json::new(client, url.clone(), &job))),
            SourceKind::Command { program, arguments } => {
                tasks.spawn(poll.run(command::Command::new(&program.name, arguments, &job)))
            }
        };
        Some(Polling { job, task, answered })
    }

    /// It takes the place of one that is still under way.
    fn start_backfill(&mut self, feed: Feed, mut ages: Ages) {
        if let Some((earlier, task)) = self.backfills.remove(&feed) {
            task.abort();
            ages = ages.and(earlier);
        }
        let Some(Polling { job, answered, .. }) = self.polls.get(&feed) else { return };
        let (job, answered) = (job.clone(), answered.clone());
        let turns = self.access_of(&job).backfill_turns;
        let task = backfill::backfill(job, ages, answered, turns, self.host.clone());
        self.backfills.insert(feed, (ages, self.tasks.spawn(task)));
    }

    fn access_of(&mut self, job: &FeedJob) -> Access {
        let key = (job.source.name.clone(), job.team.clone());
        self.accesses.entry(key).or_insert_with(|| Access::new(&job.source)).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_panic_ends_the_wait() {
        let mut tasks = JoinSet::new();
        tasks.spawn(async {});
        tasks.spawn(std::future::pending()).abort();
        tasks.spawn(async {
            tokio::task::yield_now().await;
            panic!("on purpose");
        });
        assert!(first_panic(&mut tasks).await.is_panic());
    }
}
