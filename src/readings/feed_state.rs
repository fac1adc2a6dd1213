//! How one feed has answered a stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::evidence::Unknown;
use crate::metrics::{Columns, Labels, Name, OrderedSet};
use crate::policy::Origin;
use crate::time::{Duration, Time};

pub(super) type Metrics = Arc<BTreeSet<Name>>;

/// Each stream has one for each page, so it is kept small.
#[derive(Clone, Debug)]
pub(super) struct FeedState {
    /// The series of its last answer.
    series: Vec<Listed>,
    /// Every metric that it has supplied, and those that were looked for.
    pub supplied: Metrics,
    pub searched: Metrics,
    added: Time,
    /// Of the last answer that the stream has heard.
    answered: Option<Time>,
    /// Since when it fails, and why.
    failure: Option<Box<(Time, Unknown)>>,
}

/// The series of one metric in an answer.
#[derive(Clone, Debug)]
struct Listed {
    metric: Name,
    labels: Arc<[Labels]>,
}

/// What an answer says besides its samples.
pub(super) struct Answer {
    /// The series of the last answer that it lacks.
    pub ended: Vec<(Name, Labels)>,
    /// Whether it has just the series of the last one.
    pub is_as_before: bool,
    /// Since when the fetches before it failed.
    pub failed_since: Option<Time>,
    /// When the answer before it was asked for.
    previous: Option<Time>,
}

impl Answer {
    /// Whether it is the outcome of the very first fetch.
    pub fn is_first_of_all(&self) -> bool {
        self.previous.is_none() && self.failed_since.is_none()
    }

    /// Whether the feed was answering already, and this is its first answer after that time.
    pub fn is_first_since(&self, time: Time) -> bool {
        self.previous.is_some_and(|previous| previous < time)
    }
}

impl FeedState {
    pub fn new(added: Time) -> FeedState {
        let (series, supplied, searched) = Default::default();
        FeedState { series, supplied, searched, added, answered: None, failure: None }
    }

    pub fn is_failing(&self) -> bool {
        self.failure.is_some()
    }

    /// Whether its last fetch succeeded, and was not made before that time.
    pub fn has_answered_since(&self, time: Time) -> bool {
        !self.is_failing() && self.answered >= Some(time)
    }

    /// An answer from before the clock was set back must not pass for one that comes after `now`.
    pub fn date_before(&mut self, now: Time) {
        if self.answered > Some(now) {
            self.answered = Some(now - Duration::MICROSECOND);
        }
    }

    /// Why it may have series of a metric, wanted `since` then, that cannot be seen.
    pub fn trouble(&self, Origin { source, label }: &Origin, since: Time) -> Option<Unknown> {
        if let Some((_, failure)) = self.failure.as_deref() {
            return Some(failure.clone());
        }
        // An answer from before the metric was wanted left it out.
        (!self.has_answered_since(since)).then(|| {
            let since = since.max(self.added);
            Unknown::Source(format!("source {source} has not answered yet: {label} is asked for since {since}").into())
        })
    }

    /// Those of its last answer.
    pub fn series(&self) -> impl Iterator<Item = (&Name, &Labels)> {
        each_of(&self.series)
    }

    pub fn answer(&mut self, time: Time, columns: &Columns) -> Answer {
        let previous = self.answered.replace(time);
        let failed_since = self.failure.take().map(|failure| failure.0);
        let listing =
            columns.0.iter().map(|own| Listed { metric: own.metric.clone(), labels: own.labels.clone() }).collect();
        let before = std::mem::replace(&mut self.series, listing);
        let is_as_before =
            before.len() == self.series.len() && before.iter().zip(&self.series).all(|(old, new)| old.is_same(new));
        if is_as_before && previous.is_some() {
            return Answer { ended: Vec::new(), is_as_before, failed_since, previous };
        }
        for column in &columns.0 {
            self.note_supplied(&column.metric);
        }
        let mut gone: OrderedSet<_> = each_of(&before).collect();
        if !gone.is_empty() {
            for series in self.series() {
                gone.swap_remove(&series);
            }
        }
        Answer { ended: gone.into_iter().map(owned).collect(), is_as_before, failed_since, previous }
    }

    pub fn note_supplied(&mut self, metric: &Name) {
        if !self.supplied.contains(metric) {
            Arc::make_mut(&mut self.supplied).insert(metric.clone());
        }
    }

    /// Gives the failure as a reason.
    pub fn fail(&mut self, source: &Name, time: Time, reason: &str) -> Unknown {
        let since = self.failure.as_ref().map_or(time, |failure| failure.0);
        let why = Unknown::Source(format!("source {source} failed at {since}: {reason}").into());
        self.failure = Some(Box::new((since, why.clone())));
        why
    }

    /// Adds what another stream has heard of the feed, as far as it concerns these metrics.
    pub fn take_over(&mut self, theirs: &FeedState, metrics: &BTreeSet<Name>) {
        if theirs.answered > self.answered {
            self.answered = theirs.answered;
            self.failure.clone_from(&theirs.failure);
        }
        self.series.retain(|listed| !metrics.contains(&listed.metric));
        self.series.extend(theirs.series.iter().filter(|listed| metrics.contains(&listed.metric)).cloned());
        for metric in theirs.supplied.intersection(metrics) {
            self.note_supplied(metric);
        }
        Arc::make_mut(&mut self.searched).extend(theirs.searched.intersection(metrics).cloned());
    }

    /// Counts a series to its last answer, so that the next one ends or continues it.
    pub fn expect(&mut self, metric: &Name, labels: &Labels) {
        self.series.push(Listed { metric: metric.clone(), labels: [labels.clone()].into() });
    }
}

impl Listed {
    fn is_same(&self, other: &Listed) -> bool {
        self.metric == other.metric && (Arc::ptr_eq(&self.labels, &other.labels) || self.labels == other.labels)
    }
}

fn each_of(listing: &[Listed]) -> impl Iterator<Item = (&Name, &Labels)> {
    listing.iter().flat_map(|own| own.labels.iter().map(|labels| (&own.metric, labels)))
}

pub(super) fn owned((metric, labels): (&Name, &Labels)) -> (Name, Labels) {
    (metric.clone(), labels.clone())
}
