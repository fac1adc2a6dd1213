//! Which feeds a set of policies needs read, and how.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::metrics::Name;
use crate::policy::{Feed, Metric, Origin, PolicySet, Query, Source, SourceKind};
use crate::time::Duration;

/// All that the task of one request depends on. It is restarted when this changes.
#[derive(Clone, PartialEq)]
pub struct FeedJob {
    /// Without its list of pages, so that an edit to that leaves the other pages alone.
    pub source: Arc<Source>,
    /// Whose turns it takes: those of the team that defines its queries, or else the administrator's.
    pub team: Option<Name>,
    pub every: Duration,
    /// What one answer supplies. There is at least one.
    pub parts: Vec<Part>,
}

#[derive(Clone, PartialEq)]
pub struct Part {
    pub feed: Feed,
    /// The page's `instance`, or the query's metric.
    pub label: Name,
    pub query: Option<Query>,
}

/// Feeds with the same one are read by one request.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Sharing {
    Alone(Feed),
    /// By source, team and interval.
    Answer(Name, Option<Name>, Duration),
    /// A command runs once for all, since its run may be dear.
    Run(Name),
}

/// Each under its first feed.
pub fn jobs(policies: &PolicySet) -> BTreeMap<Feed, FeedJob> {
    let metrics = policies.inputs(policies.needed_readings());
    // To others, the name of a team's query is that of a pushed metric.
    let queries = metrics.iter().filter(|metric| metric.query().is_some());
    let queries: BTreeMap<Feed, &Metric> = queries.map(|&metric| (Feed::of_query(metric), metric)).collect();
    let sources: BTreeMap<&Name, Arc<Source>> =
        policies.sources.iter().map(|source| (&source.name, Arc::new(without_pages(source)))).collect();

    let mut paces = BTreeMap::new();
    let mut jobs = BTreeMap::<Sharing, FeedJob>::new();
    let mut feeds = policies.feeds_besides_pages(metrics.iter().copied());
    feeds.extend(policies.pages().all().iter().map(|page| (page.feed.clone(), page.origin.clone())));
    for (feed, Origin { source: name, label }) in feeds {
        let Some(source) = sources.get(&name) else { continue };
        let metric = queries.get(&feed);
        let team = metric.and_then(|metric| metric.span.team().cloned());
        let every = metric.and_then(|metric| metric.polled_every).unwrap_or(source.every());
        let (sharing, team, every) = match source.kind {
            SourceKind::Prometheus(_) | SourceKind::Scrape(_) | SourceKind::System => {
                (Sharing::Alone(feed.clone()), team, every)
            }
            SourceKind::Redis(_) | SourceKind::Json(_) => (Sharing::Answer(name, team.clone(), every), team, every),
            SourceKind::Command { .. } => {
                let pace = *paces.entry(name.clone()).or_insert_with(|| pace_of_command(source, &queries));
                (Sharing::Run(name), None, pace)
            }
        };
        let job = jobs.entry(sharing).or_insert(FeedJob { source: source.clone(), team, every, parts: Vec::new() });
        job.parts.push(Part { feed, label, query: metric.and_then(|metric| metric.query().cloned()) });
    }
    jobs.into_values().filter_map(|job| Some((job.parts.first()?.feed.clone(), job))).collect()
}

fn without_pages(source: &Source) -> Source {
    let mut source = source.clone();
    if let SourceKind::Scrape(pages) = &mut source.kind {
        *pages = Vec::new();
    }
    source
}

/// Only the administrator has a say, since the pace bears on the timeout and the load of what all teams read.
fn pace_of_command(source: &Source, queries: &BTreeMap<Feed, &Metric>) -> Duration {
    let own = queries.values().filter(|metric| metric.span.team().is_none() && metric.asks(source));
    own.filter_map(|metric| metric.polled_every).min().unwrap_or(source.every())
}

impl FeedJob {
    /// The metrics among its parts, each with what it asks.
    pub fn queries(&self) -> impl Iterator<Item = (&Name, &Query)> {
        self.parts.iter().filter_map(|part| Some((&part.label, part.query.as_ref()?)))
    }

    /// While a fetch hangs, the last answer still counts, so it must not hang for long.
    pub fn timeout(&self) -> Duration {
        self.source.timeout.min(self.every.max(Duration::seconds(1)))
    }
}
