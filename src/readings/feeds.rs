//! The health of whatever is scraped or queried. It tells a series that is absent from one that cannot be seen.
//!
//! Any page may come to have a stream's metrics, but most never do. So a tick looks only at those that are in doubt, and
//! an answer with nothing for the stream need not reach it unless it [awaits](Feeds::awaits_pages) one.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::feed_state::{Answer, FeedState, Metrics, owned};
use super::roster::Suppliers;
use super::{Roster, Rosters};
use crate::evidence::{Lack, Unknown, Unseen};
use crate::metrics::{Columns, Labels, Name};
use crate::policy::{Feed, Metric, MetricKind, Origin, Pages, SYSTEM_METRICS};
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub(super) struct Feeds {
    pages: Arc<Pages>,
    /// One for each of the pages.
    of_pages: Vec<FeedState>,
    others: BTreeMap<Feed, (Origin, FeedState)>,
    /// The metrics that are taken from pages.
    wanted: Metrics,
    /// When the policies were last loaded.
    loaded: Time,
    /// The pages that fail, or have not answered since that load.
    in_doubt: BTreeSet<usize>,
    /// What the roster says of the pages, unless that has changed since it was last asked for.
    listed: Option<Arc<Suppliers>>,
}

/// A page that gives no answer. A tick finds these once, so that its metrics need not each look at every page.
pub(super) struct PageOutage {
    unseen: Unseen,
    supplied: Metrics,
    searched: Metrics,
}

impl Feeds {
    /// Keeps the state of the feeds that stay, and returns the series of those that go.
    pub fn replace(&mut self, now: Time, pages: Arc<Pages>, others: BTreeMap<Feed, Origin>) -> Vec<(Name, Labels)> {
        let new = FeedState::new(now);
        let old_pages = std::mem::replace(&mut self.pages, pages);
        let old_states = std::mem::replace(&mut self.of_pages, vec![new.clone(); self.pages.all().len()]);
        let mut gone = Vec::new();
        for (page, state) in old_pages.all().iter().zip(old_states) {
            match self.pages.position_of_key(&page.key) {
                Some(position) => self.of_pages[position] = state,
                None => gone.push(state),
            }
        }
        let mut old = std::mem::take(&mut self.others);
        for (feed, origin) in others {
            let state = old.remove(&feed).map_or_else(|| new.clone(), |(_, state)| state);
            self.others.insert(feed, (origin, state));
        }
        gone.extend(old.into_values().map(|(_, state)| state));
        gone.iter().flat_map(FeedState::series).map(owned).collect()
    }

    /// Must follow [`Feeds::replace`]. Each metric comes with the time since which its samples are kept.
    ///
    /// It awaits all pages even if it wants the same metrics. One that another stream begins to read now may move here
    /// later, and then each page must be known to have answered since.
    pub fn look_for(&mut self, now: Time, metrics: impl Iterator<Item = (Name, Time)>) {
        let (wanted, times): (BTreeSet<Name>, Vec<Time>) = metrics.unzip();
        if *self.wanted != wanted {
            self.wanted = wanted.into();
        }
        self.loaded = times.into_iter().fold(now, Time::max);
        for page in &mut self.of_pages {
            page.date_before(now);
        }
        self.in_doubt = (0..self.of_pages.len()).collect();
        self.listed = None;
    }

    /// Takes up what another stream knew of some metrics, and returns their series in the feeds that it lacks itself.
    pub fn take_over(&mut self, theirs: &Feeds, metrics: &BTreeSet<Name>) -> Vec<(Name, Labels)> {
        let mut orphans = Vec::new();
        let mut take = |own: Option<&mut FeedState>, theirs: &FeedState| match own {
            Some(own) => own.take_over(theirs, metrics),
            None => orphans.extend(theirs.series().filter(|(metric, _)| metrics.contains(*metric)).map(owned)),
        };
        for (page, state) in theirs.pages.all().iter().zip(&theirs.of_pages) {
            take(self.pages.position_of_key(&page.key).map(|position| &mut self.of_pages[position]), state);
        }
        for (feed, (_, state)) in &theirs.others {
            take(self.others.get_mut(feed).map(|(_, own)| own), state);
        }
        self.listed = None;
        orphans
    }

    pub fn is_empty(&self) -> bool {
        self.of_pages.is_empty() && self.others.is_empty()
    }

    /// Whether some page has neither answered nor failed since the last load.
    pub fn awaits_pages(&self) -> bool {
        self.in_doubt.iter().any(|&position| !self.of_pages[position].is_failing())
    }

    pub fn has_query(&self, query: &Feed) -> bool {
        self.others.contains_key(query)
    }

    /// Whether its last fetch succeeded.
    pub fn is_answering(&self, query: &Feed) -> bool {
        self.others.get(query).is_some_and(|(_, state)| state.has_answered_since(Time::MIN))
    }

    /// None if there is no such feed any more.
    pub fn answer(&mut self, feed: &Feed, time: Time, columns: &Columns) -> Option<Answer> {
        let Some(position) = self.pages.position(feed) else {
            return Some(self.others.get_mut(feed)?.1.answer(time, columns));
        };
        let state = &mut self.of_pages[position];
        let supplied = state.supplied.len();
        let answer = state.answer(time, columns);
        if state.supplied.len() > supplied {
            self.listed = None;
        }
        if time < self.loaded {
            self.in_doubt.insert(position);
        } else {
            self.in_doubt.remove(&position);
            if !Arc::ptr_eq(&state.searched, &self.wanted) {
                state.searched = self.wanted.clone();
                self.listed = None;
            }
        }
        Some(answer)
    }

    /// Gives the failure as a reason, with the series that it hides.
    pub fn fail(
        &mut self,
        feed: &Feed,
        time: Time,
        reason: &str,
    ) -> Option<(Unknown, impl Iterator<Item = (&Name, &Labels)> + use<'_>)> {
        let (origin, state) = match self.pages.position(feed) {
            Some(position) => {
                self.in_doubt.insert(position);
                (&self.pages.all()[position].origin, &mut self.of_pages[position])
            }
            None => self.others.get_mut(feed).map(|(origin, state)| (&*origin, state))?,
        };
        Some((state.fail(&origin.source, time, reason), state.series()))
    }

    /// Counts a series from before a restart to the last answer of its feed, so that the next one ends or continues it.
    /// Returns false if it has no feed.
    pub fn expect(&mut self, metric: &Metric, labels: &Labels, is_pushed: bool) -> bool {
        let state = self.state_of(metric, labels).filter(|state| !is_pushed || state.supplied.contains(&metric.name));
        let Some(state) = state else { return false };
        state.expect(&metric.name, labels);
        true
    }

    /// Of the feed that a series comes from.
    fn state_of(&mut self, metric: &Metric, labels: &Labels) -> Option<&mut FeedState> {
        match labels.get("instance").filter(|_| !matches!(metric.kind, MetricKind::Query { .. })) {
            Some(instance) => self.of_pages.get_mut(self.pages.position_of_instance(instance)?),
            None => self.others.get_mut(&own_feed(metric)?).map(|(_, state)| state),
        }
    }

    /// Why the one feed of a metric, which is wanted `since` then, gives no answer.
    pub fn outage(&self, metric: &Metric, since: Time) -> Option<Unknown> {
        let (origin, state) = self.only_feed_of(metric)?;
        state.trouble(origin, since)
    }

    /// The pages that give no answer for the metrics that are wanted `since` then.
    pub fn page_outages(&self, since: Time) -> Vec<PageOutage> {
        let outages = self.in_doubt.iter().filter_map(|&position| {
            let (origin, state) = (&self.pages.all()[position].origin, &self.of_pages[position]);
            let lack = Lack::Outage(state.trouble(origin, since)?);
            let labels = Labels::new([("instance", &*origin.label)]).unwrap_or_default();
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
        if let Some((origin, only)) = self.only_feed_of(metric) {
            let hidden = |why| Unseen { labels: Labels::default(), lack: Lack::Outage(why) };
            return only.trouble(origin, since).map(hidden).into_iter().collect();
        }
        // A page that has never been searched for the metric may have it.
        let may_have = |page: &&PageOutage| {
            page.supplied.contains(&metric.name) || !(is_pushed || page.searched.contains(&metric.name))
        };
        of_pages().iter().filter(may_have).map(|page| page.unseen.clone()).collect()
    }

    /// Whether answers list all series of the metric, so that one which is not there has ended.
    pub fn lists(&self, metric: &Metric) -> bool {
        self.only_feed_of(metric).is_some() || self.of_pages.iter().any(|page| page.supplied.contains(&metric.name))
    }

    fn only_feed_of(&self, metric: &Metric) -> Option<&(Origin, FeedState)> {
        self.others.get(&own_feed(metric)?)
    }

    pub fn has_news_for_roster(&self) -> bool {
        self.listed.is_none()
    }

    /// Writes down which of the wanted metrics each page has.
    pub fn list_pages(&mut self, roster: &mut Roster) {
        let is_searched = |state: &FeedState| self.wanted.is_subset(&state.searched);
        let list = || {
            let pages = self.pages.all().iter().zip(&self.of_pages);
            let known = pages.filter(|(_, state)| is_searched(state) || !state.supplied.is_empty());
            Arc::new(known.map(|(page, state)| (page.key, state.supplied.clone())).collect())
        };
        roster.pages = self.listed.get_or_insert_with(list).clone();
        let unsearched = self.in_doubt.iter().filter(|&&position| !is_searched(&self.of_pages[position]));
        let keys = unsearched.map(|&position| self.pages.all()[position].key);
        roster.unsearched = keys.filter(|key| roster.pages.contains_key(key)).collect();
        if !roster.pages.is_empty() {
            roster.searched = self.wanted.clone();
        }
    }

    /// Takes up what was known of the pages before a restart, as far as it concerns the wanted metrics.
    pub fn recall_pages(&mut self, rosters: &Rosters) {
        self.listed = None;
        let position = |key| self.pages.position_of_key(key);
        for metric in self.wanted.iter() {
            for page in rosters.suppliers.get(metric).into_iter().flatten().filter_map(position) {
                self.of_pages[page].note_supplied(metric);
            }
        }
        for (pages, metrics) in &rosters.searches {
            let searched: Metrics = Arc::new(self.wanted.intersection(metrics).cloned().collect());
            if searched.is_empty() {
                continue;
            }
            for page in pages.iter().filter_map(position) {
                let known = &mut self.of_pages[page].searched;
                if known.is_empty() {
                    *known = searched.clone();
                } else {
                    Arc::make_mut(known).extend(searched.iter().cloned());
                }
            }
        }
    }
}

/// The feed that is there for a metric, where that is no page.
fn own_feed(metric: &Metric) -> Option<Feed> {
    if matches!(metric.kind, MetricKind::Query { .. }) {
        return Some(Feed::of_query(metric));
    }
    SYSTEM_METRICS.contains(&&*metric.name).then_some(Feed::System)
}
