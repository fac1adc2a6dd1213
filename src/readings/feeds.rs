//! The health of whatever is scraped or queried. It tells a series that is absent from one that cannot be seen.

use std::collections::{BTreeMap, BTreeSet};

use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, Sample, Unknown};
use crate::policy::{Metric, MetricKind, PolicySet, SourceKind};
use crate::time::Time;

/// Something that is asked for all its series at once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    System,
    Page(url::Url),
    /// With the metric's fingerprint, so that a late answer to a query since edited is ignored.
    Query(Name, Fingerprint),
}

#[derive(Clone, Debug)]
pub struct Fetched {
    pub feed: Feed,
    /// When it was asked.
    pub time: Time,
    pub result: Result<Vec<Sample>, String>,
}

#[derive(Debug, Default)]
pub struct Feeds(BTreeMap<Feed, FeedState>);

#[derive(Debug, Default)]
pub struct FeedState {
    pub source: Name,
    /// The series of its last answer.
    pub series: Vec<(Name, Labels)>,
    /// Every metric that it has supplied.
    metrics: BTreeSet<Name>,
    added: Time,
    answered: Option<Time>,
    failure: Option<Unknown>,
}

/// How the feeds of one metric are doing.
#[derive(Clone, Debug, Default)]
pub struct Supply {
    /// Why series may be missing.
    pub outage: Option<Unknown>,
    /// Since when a page of its source has been wanted and never seen.
    pub unheard_since: Option<Time>,
}

impl Feed {
    pub fn of_query(metric: &Metric) -> Feed {
        Feed::Query(metric.name.clone(), metric.fingerprint)
    }

    /// The feeds that a set needs for these metrics, each with the name of its source.
    pub fn all<'a>(policies: &PolicySet, metrics: impl Iterator<Item = &'a Metric>) -> BTreeMap<Feed, Name> {
        let mut feeds = BTreeMap::new();
        for source in &policies.sources {
            match &source.kind {
                SourceKind::System => drop(feeds.insert(Feed::System, source.name.clone())),
                SourceKind::Scrape(pages) => {
                    feeds.extend(pages.iter().map(|page| (Feed::Page(page.clone()), source.name.clone())))
                }
                SourceKind::Prometheus(_) => {}
            }
        }
        for metric in metrics {
            if let MetricKind::Query { source, .. } = &metric.kind {
                feeds.insert(Feed::of_query(metric), source.clone());
            }
        }
        feeds
    }
}

impl FeedState {
    /// Notes an answer, and returns the series of the last one that it lacks.
    pub fn answer(&mut self, time: Time, samples: &[Sample]) -> Vec<(Name, Labels)> {
        (self.answered, self.failure) = (Some(time), None);
        let keys = || samples.iter().map(|sample| (&sample.metric, &sample.labels));
        if samples.len() == self.series.len() && keys().zip(&self.series).all(|(new, old)| new == (&old.0, &old.1)) {
            return Vec::new();
        }
        self.metrics.extend(samples.chunk_by(|a, b| a.metric == b.metric).map(|run| run[0].metric.clone()));
        let present: foldhash::HashSet<_> = keys().collect();
        let mut ended = std::mem::replace(
            &mut self.series,
            keys().map(|(metric, labels)| (metric.clone(), labels.clone())).collect(),
        );
        ended.retain(|(metric, labels)| !present.contains(&(metric, labels)));
        ended
    }

    pub fn fail(&mut self, reason: &str) -> Unknown {
        self.failure.insert(Unknown::Source(format!("source {} failed: {reason}", self.source).into())).clone()
    }

    fn trouble(&self) -> Unknown {
        self.failure
            .clone()
            .unwrap_or_else(|| Unknown::Source(format!("source {} has not answered yet", self.source).into()))
    }
}

impl Feeds {
    /// Keeps the state of the feeds that stay, and returns the series of those that go.
    pub fn replace(&mut self, now: Time, wanted: BTreeMap<Feed, Name>) -> Vec<(Name, Labels)> {
        let mut old = std::mem::take(&mut self.0);
        for (feed, source) in wanted {
            let state = old.remove(&feed).unwrap_or(FeedState { added: now, ..FeedState::default() });
            self.0.insert(feed, FeedState { source, ..state });
        }
        old.into_values().flat_map(|state| state.series).collect()
    }

    pub fn get_mut(&mut self, feed: &Feed) -> Option<&mut FeedState> {
        self.0.get_mut(feed)
    }

    /// The supply of a metric that has been wanted since `since`, and whether anything has pushed it.
    pub fn supply(&self, metric: &Metric, since: Time, pushed: bool) -> Supply {
        // An answer from before the metric was wanted left it out.
        let unheard = |state: &&FeedState| state.answered < Some(since);
        let troubled = |state: &&FeedState| unheard(state) || state.failure.is_some();
        if matches!(metric.kind, MetricKind::Query { .. }) {
            let outage = self.0.get(&Feed::of_query(metric)).filter(troubled).map(FeedState::trouble);
            return Supply { outage, unheard_since: None };
        }
        let pages = || self.0.iter().take_while(|(feed, _)| !matches!(feed, Feed::Query(..))).map(|(_, state)| state);
        let sources: BTreeSet<&Name> =
            pages().filter(|state| state.metrics.contains(&metric.name)).map(|state| &state.source).collect();
        if sources.is_empty() && !pushed {
            // It could come from anywhere.
            return Supply { outage: pages().find(unheard).map(FeedState::trouble), unheard_since: None };
        }
        let suppliers = || pages().filter(|state| sources.contains(&state.source));
        Supply {
            outage: suppliers().find(troubled).map(FeedState::trouble),
            unheard_since: suppliers().filter(unheard).map(|state| state.added.max(since)).max(),
        }
    }
}
