//! Who is missing: takes the series of a reading one by one, and gives its instances.

use std::collections::BTreeMap;

use super::aggregate::Accumulator;
use super::{Absence, Leeway, Partial, Row, Rows, Table, Unknown, Unseen, Value};
use crate::metrics::{Aggregation, Labels, Name, OrderedMap, OrderedSet};
use crate::time::{Duration, Time};

/// A series at one tick.
pub struct Member<'a> {
    pub labels: &'a Labels,
    /// Its position among the groups of an aggregate.
    pub group: usize,
    /// When it first reported, if that was after the first round.
    pub joined: Option<Time>,
    pub presence: Presence,
}

#[derive(Debug, PartialEq)]
pub enum Presence {
    /// It reports, or its source says why it does not.
    Heard(Result<Value, Unknown>),
    /// It has one sample so far, and so has not risen yet.
    New(Unknown),
    /// It has one sample so far, and so has no rate yet.
    Unmeasured(Unknown),
    /// It should have reported again. If something accounts for that, it has ended and only its `remains` count.
    Silent { since: Time, result: Result<Value, Unknown>, remains: Option<Value> },
    /// It has been silent for too long to count as missing.
    Forgotten { since: Time, absence: Absence },
    /// Its `remains` are what it counted within the window.
    Ended { since: Time, remains: Option<Value> },
}

/// Which series are siblings, of which one can be missed and another can take its place.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    /// With its `by` labels, and the labels of each group.
    pub aggregate: Option<(Aggregation, &'a [String], &'a OrderedSet<Labels>)>,
    /// The labels under which the instances go into one decision, such as a target's `by`.
    pub vote: Option<&'a [String]>,
    pub max_age: Duration,
    pub forget_after: Duration,
    /// Whether series also end when their source is broken. A group that has no others is then not known to be calm.
    pub distrusts_ends: bool,
}

pub struct RollCall<'a, R> {
    grouping: Grouping<'a>,
    /// It gets no rows, since these go to `rows`.
    table: Table,
    rows: &'a mut R,
    has_rows: bool,
    groups: Vec<Group>,
    /// The series that do not report, and when each of the newcomers joined.
    absentees: Vec<Member<'a>>,
    newcomers: Vec<Newcomer<'a>>,
}

#[derive(Clone)]
struct Group {
    accumulator: Accumulator,
    /// When its first series joined; none if that was in the first round.
    founded: Option<Time>,
    is_heard: bool,
    /// Whether a series has labels beyond the group's, so that there can be more like it.
    has_parts: bool,
}

struct Newcomer<'a> {
    labels: &'a Labels,
    group: usize,
    joined: Time,
    has_replaced: bool,
}

impl<'a, R: Rows> RollCall<'a, R> {
    /// `unseen` are the series that may exist besides the so many that will be called.
    #[inline]
    pub fn new(metric: &Name, grouping: Grouping<'a>, series: usize, unseen: Vec<Unseen>, rows: &'a mut R) -> Self {
        let groups = grouping.aggregate.map_or(Vec::new(), |(aggregation, _, groups)| {
            let accumulator = Accumulator::new(aggregation);
            vec![Group { accumulator, founded: Some(Time::MAX), is_heard: false, has_parts: false }; groups.len()]
        });
        rows.expect(if grouping.aggregate.is_some() { groups.len() } else { series });
        let table = Table::new(metric.clone(), Vec::new(), unseen, Vec::new());
        RollCall { grouping, table, rows, has_rows: false, groups, absentees: Vec::new(), newcomers: Vec::new() }
    }

    pub fn call(&mut self, member: Member<'a>) {
        let Member { labels, group, joined, .. } = member;
        let is_heard = matches!(member.presence, Presence::Heard(_) | Presence::New(_) | Presence::Unmeasured(_));
        self.enrol(labels, group, joined, is_heard);
        match (member.presence, self.groups.get_mut(group)) {
            (Presence::New(why), Some(known)) => known.accumulator.pass_over(why),
            (Presence::Unmeasured(why), Some(known)) => known.accumulator.await_newcomer(labels, why),
            (Presence::New(why) | Presence::Unmeasured(why), None) => self.count(labels, group, Err(why), None),
            (Presence::Heard(result), _) => self.count(labels, group, result, None),
            (presence, _) => self.absentees.push(Member { presence, ..member }),
        }
    }

    /// [`RollCall::call`] for a series that is [heard](Presence::Heard).
    #[inline(always)]
    pub fn hear(&mut self, labels: &'a Labels, group: usize, joined: Option<Time>, result: Result<Value, Unknown>) {
        self.enrol(labels, group, joined, true);
        self.count(labels, group, result, None);
    }

    #[inline(always)]
    fn enrol(&mut self, labels: &'a Labels, group: usize, joined: Option<Time>, is_heard: bool) {
        // Without siblings, no series can take the place of another.
        if let Some(joined) = joined.filter(|_| self.grouping.aggregate.is_some() || self.grouping.vote.is_some()) {
            self.newcomers.push(Newcomer { labels, group, joined, has_replaced: false });
        }
        if let Some((.., groups)) = self.grouping.aggregate {
            let known = &mut self.groups[group];
            known.founded = known.founded.min(joined);
            known.is_heard |= is_heard;
            known.has_parts = known.has_parts || *labels != groups[group];
        }
    }

    #[inline(always)]
    fn count(&mut self, labels: &Labels, group: usize, result: Result<Value, Unknown>, forgotten_at: Option<Time>) {
        match self.groups.get_mut(group) {
            Some(group) => group.accumulator.add(labels, result, forgotten_at),
            None => self.add_row(labels, result),
        }
    }

    #[inline(always)]
    fn add_row(&mut self, labels: &Labels, result: Result<Value, Unknown>) {
        self.has_rows = true;
        match self.grouping.vote.filter(|_| !self.table.unseen.is_empty()) {
            Some(by) => self.add_vote(labels, result, by),
            None => self.rows.add(labels, result),
        }
    }

    /// A vote is partial while others on its capacity may be unseen.
    fn add_vote(&mut self, labels: &Labels, result: Result<Value, Unknown>, by: &[String]) {
        let capacity = labels.keep(by);
        let unseen = self.table.unseen_among(&capacity).filter(|_| capacity != *labels);
        self.rows.add(labels, without(result, unseen, Leeway::AS_SEEN));
    }

    /// Gives a table without the rows, and whether there were any.
    #[inline]
    pub fn finish(mut self) -> (Table, bool) {
        if !self.absentees.is_empty() {
            self.account_for_silence();
            self.table.absent = self.settle_absentees();
        }
        if let Some((aggregation, by, labels)) = self.grouping.aggregate {
            let rows = self.aggregates(aggregation, labels);
            self.table.group_unseen(by);
            for (labels, result) in rows {
                self.add_row(&labels, result);
            }
        }
        (self.table, self.has_rows)
    }

    fn aggregates(&mut self, aggregation: Aggregation, labels: &OrderedSet<Labels>) -> Vec<Row> {
        let mut rows = Vec::with_capacity(labels.len());
        for (labels, group) in labels.iter().zip(self.groups.drain(..)) {
            let is_vacant = self.grouping.distrusts_ends && !group.is_heard;
            let Some(result) = group.accumulator.finish(&self.table.metric).filter(|_| !is_vacant) else { continue };
            let unseen = self.table.unseen_among(labels).filter(|_| group.has_parts);
            rows.push((labels.clone(), without(result, unseen, Leeway::of_aggregation(aggregation))));
        }
        rows
    }

    /// Ends each silent series that a newcomer has replaced: in its group, or else with its whole group in the vote.
    fn account_for_silence(&mut self) {
        if self.newcomers.is_empty() {
            return;
        }
        let Grouping { aggregate, vote, max_age, .. } = self.grouping;
        // A series that said that it ended has the first claim to a successor.
        self.absentees.sort_by_key(|member| (!matches!(member.presence, Presence::Ended { .. }), member.gone_since()));
        if let Some((_, by, _)) = aggregate {
            replace(self.absentees.iter_mut(), self.newcomers.iter_mut(), by, max_age);
        }
        if let Some(by) = vote {
            let groups = &self.groups;
            let is_alone = |member: &&mut Member| groups.get(member.group).is_none_or(|group| !group.is_heard);
            let is_founder =
                |new: &&mut Newcomer| groups.get(new.group).is_none_or(|group| group.founded == Some(new.joined));
            let (silent, founders) = (self.absentees.iter_mut(), self.newcomers.iter_mut());
            replace(silent.filter(is_alone), founders.filter(is_founder), by, max_age);
        }
    }

    /// Counts what is left of the series that do not report. Returns the instances that were forgotten.
    fn settle_absentees(&mut self) -> Vec<(Labels, Absence)> {
        let Grouping { aggregate, forget_after, .. } = self.grouping;
        let mut forgotten = OrderedMap::<&Labels, (Time, Absence)>::default();
        let mut last_life = vec![Time::MIN; self.groups.len()];
        for Member { labels, group, presence, .. } in std::mem::take(&mut self.absentees) {
            match presence {
                Presence::Silent { since, result, .. } => {
                    self.count(labels, group, result, Some(since + forget_after));
                    if let Some(known) = self.groups.get_mut(group) {
                        known.is_heard = true;
                    }
                }
                Presence::Ended { since, remains } => {
                    if let Some(last) = last_life.get_mut(group) {
                        *last = since.max(*last);
                    }
                    if let Some(remains) = remains {
                        self.count(labels, group, Ok(remains), None);
                    }
                }
                Presence::Forgotten { .. } if self.groups.get(group).is_some_and(|group| group.is_heard) => {}
                Presence::Forgotten { since, absence } => {
                    let instance = aggregate.map_or(labels, |(.., groups)| &groups[group]);
                    if forgotten.get(instance).is_none_or(|(newest, _)| since > *newest) {
                        forgotten.insert(instance, (since, absence));
                    }
                }
                Presence::Heard(_) | Presence::New(_) | Presence::Unmeasured(_) => {}
            }
        }
        // A group that went on after it had forgotten a series owes nothing to that series' silence.
        let went_on = |instance: &Labels, since: Time| {
            let group = aggregate.and_then(|(.., groups)| groups.get_index_of(instance));
            group.is_some_and(|group| self.groups[group].is_heard || last_life[group] - since >= forget_after)
        };
        let absent = forgotten.into_iter().filter(|(instance, (since, _))| !went_on(instance, *since));
        absent.map(|(instance, (_, absence))| (instance.clone(), absence)).collect()
    }
}

impl Member<'_> {
    fn gone_since(&self) -> Option<Time> {
        match self.presence {
            Presence::Silent { since, .. }
            | Presence::Ended { since, .. }
            | Presence::Forgotten { since, absence: Absence::Silent(_) } => Some(since),
            Presence::Forgotten { absence: Absence::Idle(_) | Absence::Unanswered { .. }, .. }
            | Presence::Heard(_)
            | Presence::New(_)
            | Presence::Unmeasured(_) => None,
        }
    }
}

/// A value that should have had the `unseen` series in it. With those, what looks idle may not be.
pub(super) fn without(
    result: Result<Value, Unknown>,
    unseen: Option<&Unseen>,
    leeway: Leeway,
) -> Result<Value, Unknown> {
    let Some(partial) = unseen.map(|unseen| Partial::new(unseen.lack.clone(), leeway)) else { return result };
    match result {
        Ok(value) => Ok(value.lacking(Some(&partial))),
        Err(why) if why.is_idle() => Err(Unknown::Partial(partial)),
        Err(why) => Err(why),
    }
}

/// Pairs series that are gone, in their order, with newcomers that have the same `by` labels, one for one.
fn replace<'a, 'b: 'a>(
    silent: impl Iterator<Item = &'a mut Member<'b>>,
    newcomers: impl Iterator<Item = &'a mut Newcomer<'b>>,
    by: &[String],
    max_age: Duration,
) {
    let mut spare = OrderedMap::<Labels, BTreeMap<(Time, usize), &mut Newcomer>>::default();
    for (position, newcomer) in newcomers.filter(|newcomer| !newcomer.has_replaced).enumerate() {
        spare.entry(newcomer.labels.keep(by)).or_default().insert((newcomer.joined, position), newcomer);
    }
    for member in silent {
        let Some(since) = member.gone_since() else { continue };
        let Some(candidates) = spare.get_mut(&member.labels.keep(by)) else { continue };
        // A series that came and went at once cannot stand for itself, nor two such for each other.
        let earliest = (since - max_age).max(member.joined.map_or(Time::MIN, |own| own + Duration::MICROSECOND));
        let in_time = candidates.range((earliest, 0)..).next().filter(|((joined, _), _)| *joined <= since + max_age);
        let Some(newcomer) = in_time.map(|(&key, _)| key).and_then(|key| candidates.remove(&key)) else { continue };
        newcomer.has_replaced = true;
        let remains = match &mut member.presence {
            Presence::Silent { remains, .. } | Presence::Ended { remains, .. } => remains.take(),
            Presence::Forgotten { .. } | Presence::Heard(_) | Presence::New(_) | Presence::Unmeasured(_) => None,
        };
        member.presence = Presence::Ended { since, remains };
    }
}
