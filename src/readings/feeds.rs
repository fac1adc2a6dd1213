//! The health of whatever is scraped or queried. It tells a series that is absent from one that cannot be seen.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use url::Url;

use super::{Roster, Rosters};
use crate::evidence::{Lack, Unknown, Unseen};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Columns, Labels, Name, OrderedSet};
use crate::policy::{Metric, MetricKind, PolicySet, SYSTEM_METRICS, SourceKind};
use crate::time::Time;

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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub source: Name,
    /// A page's `instance`, a query's metric, or `system`.
    pub label: String,
}

#[derive(Debug, Default)]
pub(super) struct Feeds {
    states: BTreeMap<Feed, FeedState>,
    /// The pages by the `instance` label of their series.
    by_instance: BTreeMap<String, Feed>,
    /// The metrics that are taken from pages, and since when.
    wanted: Arc<BTreeSet<Name>>,
    wanted_since: Time,
}

/// The series of one metric in an answer.
#[derive(Debug)]
struct Listed {
    metric: Name,
    labels: Arc<[Labels]>,
}

impl Listed {
    fn is_same(&self, other: &Listed) -> bool {
        self.metric == other.metric && (Arc::ptr_eq(&self.labels, &other.labels) || self.labels == other.labels)
    }
}

fn each_of(listing: &[Listed]) -> impl Iterator<Item = (&Name, &Labels)> {
    listing.iter().flat_map(|own| own.labels.iter().map(|labels| (&own.metric, labels)))
}

fn owned((metric, labels): (&Name, &Labels)) -> (Name, Labels) {
    (metric.clone(), labels.clone())
}

#[derive(Debug, Default)]
struct FeedState {
    origin: Origin,
    /// The series of its last answer.
    series: Vec<Listed>,
    /// Every metric that it has supplied, and those that were looked for.
    supplied: Arc<BTreeSet<Name>>,
    searched: Arc<BTreeSet<Name>>,
    added: Time,
    answered: Option<Time>,
    /// Since when it fails, and why.
    failure: Option<(Time, Unknown)>,
}

/// A page that gives no answer. A tick finds these once, so that its metrics need not each look at every page.
pub(super) struct PageOutage {
    unseen: Unseen,
    supplied: Arc<BTreeSet<Name>>,
    searched: Arc<BTreeSet<Name>>,
}

/// What an answer says besides its samples.
pub(super) struct Answer {
    /// The series of the last answer that it lacks.
    pub ended: Vec<(Name, Labels)>,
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

impl Feed {
    pub fn of_query(metric: &Metric) -> Feed {
        Feed::Query(metric.name.clone(), metric.fingerprint)
    }

    /// How the roster knows a page.
    fn page_key(&self) -> Option<Fingerprint> {
        match self {
            Feed::Page(url) => Some(url_key(url)),
            Feed::Output(source) => Some(Fingerprint::of(["command", source])),
            Feed::System | Feed::Query(..) => None,
        }
    }

    fn is_page(&self) -> bool {
        matches!(self, Feed::Page(_) | Feed::Output(_))
    }

    /// The feeds that a set needs for these metrics.
    pub fn all<'a>(policies: &PolicySet, metrics: impl Iterator<Item = &'a Metric>) -> BTreeMap<Feed, Origin> {
        let mut feeds = BTreeMap::new();
        let mut pages = BTreeMap::new();
        for source in policies.sources.iter() {
            match &source.kind {
                SourceKind::System => {
                    feeds.insert(Feed::System, Origin { source: source.name.clone(), label: "system".into() });
                }
                SourceKind::Scrape(urls) => pages.extend(urls.iter().map(|url| (url, &source.name))),
                SourceKind::Command { .. } if !policies.is_asked(source) => {
                    let origin = Origin { source: source.name.clone(), label: source.name.to_string() };
                    feeds.insert(Feed::Output(source.name.clone()), origin);
                }
                SourceKind::Prometheus(_) | SourceKind::Redis(_) | SourceKind::Json(_) | SourceKind::Command { .. } => {
                }
            }
        }
        for ((url, source), label) in pages.iter().zip(instances(pages.keys().copied())) {
            feeds.insert(Feed::Page((*url).clone()), Origin { source: (*source).clone(), label });
        }
        for metric in metrics {
            if let MetricKind::Query { source, .. } = &metric.kind {
                feeds.insert(Feed::of_query(metric), Origin { source: source.clone(), label: metric.name.to_string() });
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

impl FeedState {
    /// Why it may have series of a metric, wanted `since` then, that cannot be seen.
    fn trouble(&self, since: Time) -> Option<Unknown> {
        if let Some((_, failure)) = &self.failure {
            return Some(failure.clone());
        }
        // An answer from before the metric was wanted left it out.
        (self.answered < Some(since)).then(|| {
            let (Origin { source, label }, since) = (&self.origin, since.max(self.added));
            Unknown::Source(format!("source {source} has not answered yet: {label} is asked for since {since}").into())
        })
    }
}

impl Feeds {
    /// Keeps the state of the feeds that stay, and returns the series of those that go.
    pub fn replace(&mut self, now: Time, feeds: BTreeMap<Feed, Origin>, wanted: BTreeSet<Name>) -> Vec<(Name, Labels)> {
        if *self.wanted != wanted {
            self.wanted = wanted.into();
            self.wanted_since = now;
        }
        let pages = feeds.iter().filter(|(feed, _)| feed.is_page());
        self.by_instance = pages.map(|(feed, origin)| (origin.label.clone(), feed.clone())).collect();
        let mut old = std::mem::take(&mut self.states);
        for (feed, origin) in feeds {
            let state = old.remove(&feed).unwrap_or(FeedState { added: now, ..FeedState::default() });
            self.states.insert(feed, FeedState { origin, ..state });
        }
        old.values().flat_map(|state| each_of(&state.series)).map(owned).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    pub fn has(&self, feed: &Feed) -> bool {
        self.states.contains_key(feed)
    }

    /// Whether its last fetch succeeded.
    pub fn is_answering(&self, feed: &Feed) -> bool {
        self.states.get(feed).is_some_and(|state| state.answered.is_some() && state.failure.is_none())
    }

    /// None if there is no such feed any more.
    pub fn answer(&mut self, feed: &Feed, time: Time, columns: &Columns) -> Option<Answer> {
        let state = self.states.get_mut(feed)?;
        let previous = state.answered.replace(time);
        if time >= self.wanted_since {
            state.searched = self.wanted.clone();
        }
        let failed_since = state.failure.take().map(|(since, _)| since);
        let listing =
            columns.0.iter().map(|own| Listed { metric: own.metric.clone(), labels: own.labels.clone() }).collect();
        let before = std::mem::replace(&mut state.series, listing);
        let is_as_before =
            before.len() == state.series.len() && before.iter().zip(&state.series).all(|(old, new)| old.is_same(new));
        if is_as_before && previous.is_some() {
            return Some(Answer { ended: Vec::new(), failed_since, previous });
        }
        Arc::make_mut(&mut state.supplied).extend(columns.0.iter().map(|column| column.metric.clone()));
        let mut gone: OrderedSet<_> = each_of(&before).collect();
        if !gone.is_empty() {
            for series in each_of(&state.series) {
                gone.swap_remove(&series);
            }
        }
        let ended = gone.into_iter().map(owned).collect();
        Some(Answer { ended, failed_since, previous })
    }

    /// Gives the failure as a reason, with the series that it hides.
    pub fn fail(
        &mut self,
        feed: &Feed,
        time: Time,
        reason: &str,
    ) -> Option<(Unknown, impl Iterator<Item = (&Name, &Labels)> + use<'_>)> {
        let state = self.states.get_mut(feed)?;
        let since = state.failure.as_ref().map_or(time, |&(since, _)| since);
        let why = Unknown::Source(format!("source {} failed at {since}: {reason}", state.origin.source).into());
        state.failure = Some((since, why.clone()));
        Some((why, each_of(&state.series)))
    }

    /// Counts a series from before a restart to the last answer of its feed, so that the next one ends or continues it.
    /// Returns false if it has no feed.
    pub fn expect(&mut self, metric: &Metric, labels: &Labels, is_pushed: bool) -> bool {
        let Some(state) = self.feed_of(metric, labels).and_then(|feed| self.states.get_mut(&feed)) else {
            return false;
        };
        if is_pushed && !state.supplied.contains(&metric.name) {
            return false;
        }
        state.series.push(Listed { metric: metric.name.clone(), labels: [labels.clone()].into() });
        true
    }

    fn feed_of(&self, metric: &Metric, labels: &Labels) -> Option<Feed> {
        if matches!(metric.kind, MetricKind::Query { .. }) {
            return Some(Feed::of_query(metric));
        }
        match labels.get("instance") {
            Some(instance) => self.by_instance.get(instance).cloned(),
            None => SYSTEM_METRICS.contains(&&*metric.name).then_some(Feed::System),
        }
    }

    /// Why the one feed of a metric, which is wanted `since` then, gives no answer.
    pub fn outage(&self, metric: &Metric, since: Time) -> Option<Unknown> {
        self.only_feed_of(metric)?.trouble(since)
    }

    /// The pages that give no answer for the metrics that are wanted `since` then.
    pub fn page_outages(&self, since: Time) -> Vec<PageOutage> {
        let outages = self.pages().filter_map(|(_, state)| {
            let lack = Lack::Outage(state.trouble(since)?);
            let labels = Labels::new([("instance", &*state.origin.label)]).unwrap_or_default();
            let (supplied, searched) = (state.supplied.clone(), state.searched.clone());
            Some(PageOutage { unseen: Unseen { labels, lack }, supplied, searched })
        });
        outages.collect()
    }

    /// The series that feeds may be hiding of a metric, which is wanted `since` then.
    /// `of_pages` gives the [outages](Feeds::page_outages), and is called only if pages can have the metric.
    pub fn unseen(
        &self,
        metric: &Metric,
        since: Time,
        is_pushed: bool,
        of_pages: impl FnOnce() -> Rc<Vec<PageOutage>>,
    ) -> Vec<Unseen> {
        if let Some(only) = self.only_feed_of(metric) {
            let hidden = |why| Unseen { labels: Labels::default(), lack: Lack::Outage(why) };
            return only.trouble(since).map(hidden).into_iter().collect();
        }
        // A page that has never been searched for the metric may have it.
        let may_have = |page: &&PageOutage| {
            page.supplied.contains(&metric.name) || !(is_pushed || page.searched.contains(&metric.name))
        };
        of_pages().iter().filter(may_have).map(|page| page.unseen.clone()).collect()
    }

    /// Whether answers list all series of the metric, so that one which is not there has ended.
    pub fn lists(&self, metric: &Metric) -> bool {
        self.only_feed_of(metric).is_some() || self.pages().any(|(_, state)| state.supplied.contains(&metric.name))
    }

    fn only_feed_of(&self, metric: &Metric) -> Option<&FeedState> {
        if matches!(metric.kind, MetricKind::Query { .. }) {
            return self.states.get(&Feed::of_query(metric));
        }
        self.states.get(&Feed::System).filter(|_| SYSTEM_METRICS.contains(&&*metric.name))
    }

    fn pages(&self) -> impl Iterator<Item = (&Feed, &FeedState)> {
        let feeds = self.states.iter().skip_while(|(feed, _)| **feed == Feed::System);
        feeds.take_while(|(feed, _)| feed.is_page())
    }

    /// Writes down which of the wanted metrics each page has.
    pub fn list_pages(&self, roster: &mut Roster) {
        let searched = self.pages().filter(|(_, state)| self.wanted.is_subset(&state.searched));
        roster.pages =
            searched.filter_map(|(feed, state)| Some((feed.page_key()?, BTreeSet::clone(&state.supplied)))).collect();
        if !roster.pages.is_empty() {
            roster.searched = self.wanted.clone();
        }
    }

    /// Takes up what was known of the pages before a restart, as far as it concerns the wanted metrics.
    pub fn recall_pages(&mut self, rosters: &Rosters) {
        let mut states: BTreeMap<Fingerprint, &mut FeedState> =
            self.states.iter_mut().filter_map(|(feed, state)| Some((feed.page_key()?, state))).collect();
        for metric in self.wanted.iter() {
            for page in rosters.suppliers.get(metric).into_iter().flatten() {
                if let Some(state) = states.get_mut(page) {
                    Arc::make_mut(&mut state.supplied).insert(metric.clone());
                }
            }
        }
        for (pages, metrics) in &rosters.searches {
            let searched: Arc<BTreeSet<Name>> = Arc::new(self.wanted.intersection(metrics).cloned().collect());
            if searched.is_empty() {
                continue;
            }
            for page in pages {
                let Some(state) = states.get_mut(page) else { continue };
                if state.searched.is_empty() {
                    state.searched = searched.clone();
                } else {
                    Arc::make_mut(&mut state.searched).extend(searched.iter().cloned());
                }
            }
        }
    }
}
