//! The route table, metric → policy → stream, and the multiplexer that follows it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::metrics::{Columns, Name, OrderedMap, Sample, Wanted};
use crate::policy::{Feed, Kind, MetricKind, PolicySet};
use crate::readings::Fetched;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Route {
    pub metric: Name,
    pub kind: Kind,
    pub policy: Name,
    pub stream: Name,
}

#[derive(Debug)]
pub struct Routes {
    /// In order of name. Streams are known by their position here.
    pub streams: Vec<Name>,
    /// The metrics that take samples.
    pub wanted: Wanted,
    /// For each of them, its streams.
    readers: Vec<Vec<usize>>,
    /// By stream: whether it reads a built-in metric.
    pub hears_activity: Vec<bool>,
}

/// How the fetch of a feed before the present one went.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LastFetch {
    #[default]
    Unknown,
    Failed,
    /// With the metrics that it had.
    Answered(Vec<Name>),
}

impl From<&Fetched> for LastFetch {
    fn from(fetched: &Fetched) -> LastFetch {
        match &fetched.result {
            Ok(columns) => LastFetch::Answered(columns.0.iter().map(|column| column.metric.clone()).collect()),
            Err(_) => LastFetch::Failed,
        }
    }
}

impl Routes {
    pub fn new(policies: &PolicySet) -> Routes {
        let streams: Vec<Name> = policies.streams().into_iter().collect();
        let mut readers = OrderedMap::<Name, Vec<usize>>::default();
        let mut hears_activity = vec![false; streams.len()];
        for (position, stream) in streams.iter().enumerate() {
            for metric in policies.inputs(policies.in_stream(stream).flat_map(|policy| policies.read_by(policy))) {
                match metric.kind {
                    MetricKind::Builtin(_) => hears_activity[position] = true,
                    _ => readers.entry(metric.name.clone()).or_default().push(position),
                }
            }
        }
        Routes {
            streams,
            wanted: readers.keys().cloned().collect::<Wanted>().with_parameters(policies.parameter_names()),
            readers: readers.into_values().collect(),
            hears_activity,
        }
    }

    /// The table as people read it. A defined metric is listed as its inputs.
    pub fn table(policies: &PolicySet) -> BTreeSet<Route> {
        let routes = policies.all().flat_map(|policy| {
            let (kind, common) = (policy.kind, policy.common);
            let route = move |metric: &crate::policy::Metric| Route {
                metric: metric.name.clone(),
                kind,
                policy: common.name.clone(),
                stream: common.stream.clone(),
            };
            policies.inputs(policies.read_by(policy)).into_iter().map(route)
        });
        routes.collect()
    }

    /// The streams that read a metric, each once.
    pub fn readers(&self, metric: &str) -> &[usize] {
        self.wanted.get_index_of(metric).map_or(&[], |index| &self.readers[index])
    }

    /// Each stream's share of a batch.
    pub fn split(&self, samples: Vec<Sample>) -> Vec<Vec<Sample>> {
        if self.streams.len() == 1 {
            return vec![samples];
        }
        let mut shares = vec![Vec::new(); self.streams.len()];
        for run in Sample::runs(&samples) {
            for &stream in self.readers(&run[0].metric) {
                shares[stream].extend_from_slice(run);
            }
        }
        shares
    }

    /// Each stream's share of a fetch. Even a page with nothing for a stream tells it that its series have ended, or
    /// that a failure is over. Where it can say neither, only a stream that `awaits_pages` hears of it.
    pub fn split_fetched(
        &self,
        Fetched { feed, time, past, result }: Fetched,
        last: &LastFetch,
        awaits_pages: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Fetched)> {
        let (all, nothing) = (0..self.streams.len(), |stream| (stream, Columns::default()));
        let mut shares: BTreeMap<usize, Columns> = match (&feed, last) {
            (Feed::Query(metric, _), _) => self.readers(metric).iter().copied().map(nothing).collect(),
            (Feed::Page(_) | Feed::Output(_), LastFetch::Answered(metrics)) if result.is_ok() => {
                let last_readers = metrics.iter().flat_map(|metric| self.readers(metric)).copied();
                last_readers.chain(all.filter(|&stream| awaits_pages(stream))).map(nothing).collect()
            }
            (Feed::System | Feed::Page(_) | Feed::Output(_), _) => all.map(nothing).collect(),
        };
        let outcome = result.map(|columns| self.deal(columns, &mut shares));
        let fetched = |share| Fetched { feed: feed.clone(), time, past, result: outcome.clone().map(|()| share) };
        shares.into_iter().map(|(stream, share)| (stream, fetched(share))).collect()
    }

    fn deal(&self, columns: Columns, shares: &mut BTreeMap<usize, Columns>) {
        for column in columns.0 {
            let Some((&last, others)) = self.readers(&column.metric).split_last() else { continue };
            for &stream in others {
                shares.entry(stream).or_default().0.push(column.clone());
            }
            shares.entry(last).or_default().0.push(column);
        }
    }
}
