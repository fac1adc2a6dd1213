//! What a set has scraped and queried.

use std::collections::BTreeMap;
use std::sync::Arc;

use url::Url;

use super::{Metric, MetricKind, PolicySet, SourceKind};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;

/// Something that is asked for all its series at once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    System,
    Page(Url),
    /// What the command of this source prints. Where no metric asks for it, that counts as a page.
    Output(Name),
    /// With the metric's fingerprint, so that a late answer to a query since edited is ignored.
    Query(Name, Fingerprint),
}

/// Where a feed belongs.
#[derive(Clone, Debug)]
pub struct Origin {
    pub source: Name,
    /// A page's `instance`, a query's metric, or `system`.
    pub label: Name,
}

/// The feeds that may have any metric. All streams share them, and know each by its position.
#[derive(Debug, Default)]
pub struct Pages {
    /// In the order of their feeds.
    all: Vec<Page>,
    by_instance: BTreeMap<Name, usize>,
    by_key: BTreeMap<Fingerprint, usize>,
}

#[derive(Debug)]
pub struct Page {
    pub feed: Feed,
    pub origin: Origin,
    /// How a roster knows it, since a URL may hold a secret.
    pub key: Fingerprint,
}

impl Feed {
    pub fn of_query(metric: &Metric) -> Feed {
        Feed::Query(metric.name.clone(), metric.fingerprint)
    }
}

impl Pages {
    fn of(policies: &PolicySet) -> Pages {
        let (mut all, mut urls) = (Vec::new(), BTreeMap::new());
        for source in policies.sources.iter() {
            match &source.kind {
                SourceKind::Scrape(own) => urls.extend(own.iter().map(|url| (url, &source.name))),
                SourceKind::Command { .. } if !policies.is_asked(source) => all.push(Page {
                    feed: Feed::Output(source.name.clone()),
                    origin: Origin { source: source.name.clone(), label: source.name.clone() },
                    key: Fingerprint::of(["command", &source.name]),
                }),
                SourceKind::System
                | SourceKind::Prometheus(_)
                | SourceKind::Redis(_)
                | SourceKind::Json(_)
                | SourceKind::Command { .. } => {}
            }
        }
        for ((&url, &source), label) in urls.iter().zip(instances(urls.keys().copied())) {
            let origin = Origin { source: source.clone(), label: label.into() };
            all.push(Page { feed: Feed::Page(url.clone()), origin, key: url_key(url) });
        }
        all.sort_by(|one, other| one.feed.cmp(&other.feed));
        let by_instance = all.iter().map(|page| page.origin.label.clone()).zip(0..).collect();
        let by_key = all.iter().map(|page| page.key).zip(0..).collect();
        Pages { all, by_instance, by_key }
    }

    pub fn all(&self) -> &[Page] {
        &self.all
    }

    pub fn position(&self, feed: &Feed) -> Option<usize> {
        self.all.binary_search_by(|page| page.feed.cmp(feed)).ok()
    }

    /// By the `instance` label of its series.
    pub fn position_of_instance(&self, instance: &str) -> Option<usize> {
        self.by_instance.get(instance).copied()
    }

    pub fn position_of_key(&self, key: &Fingerprint) -> Option<usize> {
        self.by_key.get(key).copied()
    }
}

impl PolicySet {
    pub fn pages(&self) -> &Arc<Pages> {
        self.pages.get_or_init(|| Pages::of(self).into())
    }

    /// The feeds other than pages that are needed for these metrics.
    pub fn feeds_besides_pages<'a>(&self, metrics: impl Iterator<Item = &'a Metric>) -> BTreeMap<Feed, Origin> {
        let mut feeds = BTreeMap::new();
        for source in self.sources.iter().filter(|source| matches!(source.kind, SourceKind::System)) {
            feeds.insert(Feed::System, Origin { source: source.name.clone(), label: "system".into() });
        }
        for metric in metrics {
            if let MetricKind::Query { source, .. } = &metric.kind {
                feeds.insert(Feed::of_query(metric), Origin { source: source.clone(), label: metric.name.clone() });
            }
        }
        feeds
    }
}

/// For each page `host:port`, and as much more as it takes to tell it from the others.
fn instances<'a>(pages: impl Iterator<Item = &'a Url> + Clone) -> impl Iterator<Item = String> {
    let names = |url: &Url| {
        let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
        [format!("{address}{}", url.path()), address]
    };
    let mut claims = BTreeMap::<String, usize>::new();
    for name in pages.clone().flat_map(names) {
        *claims.entry(name).or_default() += 1;
    }
    pages.map(move |url| match names(url) {
        [_, address] if claims[&address] == 1 => address,
        [path, _] if claims[&path] == 1 => path,
        // The query may hold a secret.
        [path, _] => format!("{path}#{}", url_key(url)),
    })
}

fn url_key(url: &Url) -> Fingerprint {
    Fingerprint::of([url.as_str()])
}
