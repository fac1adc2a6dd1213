//! All that waits to be stored. It goes to the disk a transaction at a time, and stays bounded however long one takes.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::commit::{Change, Frame};
use super::format::records::Space;
use super::format::rollup;
use super::undo::Undo;
use crate::decision::Decision;
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};

const RETRY: Duration = Duration::millis(250);
/// A write that takes longer counts as failed until it ends.
const HUNG: Duration = Duration::seconds(10);
/// Beyond so many that wait, the oldest decisions leave the history, and first the requests of rules.
const MOST_DECISIONS: usize = 100_000;
/// Of each lane. They outlast the frames that brought them, so that long plots keep the ticks that a slow disk loses.
const MOST_ROLLUPS: usize = 16;

/// To be written whole or not at all.
#[derive(Default)]
pub struct Transaction {
    changes: BTreeMap<(Space, Vec<u8>), Edit>,
    /// Each with its stream.
    pub decisions: Vec<(Name, Decision)>,
    /// By stream and interval, each with its stamp.
    frames: BTreeMap<(Name, Duration), VecDeque<(u64, Frame)>>,
    rollups: BTreeMap<(Name, Duration), VecDeque<rollup::Encoded>>,
    /// A set that has loaded, for a later start that finds a fault in the files.
    pub last_good: Option<Arc<PolicySet>>,
    /// What a rollback works from, if that has changed.
    pub undo: Option<Arc<Undo>>,
    /// When its write began.
    pub time: Time,
    /// History from before this time is to be dropped.
    pub horizon: Time,
    /// It holds all up to this stamp.
    stamp: u64,
}

struct Edit {
    value: Option<Vec<u8>>,
    /// The disk has no such record, so deleting it leaves nothing to do.
    is_new: bool,
}

impl Transaction {
    /// The records to write, and without a value those to delete.
    pub fn records(&self) -> impl Iterator<Item = (Space, &[u8], Option<&[u8]>)> {
        self.changes.iter().map(|((space, key), edit)| (*space, &**key, edit.value.as_deref()))
    }

    /// Oldest first.
    pub fn frames(&self) -> Vec<&Frame> {
        let mut frames: Vec<_> = self.frames.values().flatten().collect();
        frames.sort_by_key(|(stamp, _)| *stamp);
        frames.into_iter().map(|(_, frame)| frame).collect()
    }

    /// Those of a stream and interval, oldest first. There is a frame of each lane that has any.
    pub fn rollups(&self, lane: &(Name, Duration)) -> impl Iterator<Item = &rollup::Encoded> {
        self.rollups.get(lane).into_iter().flatten()
    }

    fn edit(&mut self, key: (Space, Vec<u8>), edit: Edit) {
        match self.changes.entry(key) {
            Entry::Occupied(earlier) if earlier.get().is_new && edit.value.is_none() => {
                earlier.remove();
            }
            Entry::Occupied(mut earlier) => earlier.get_mut().value = edit.value,
            Entry::Vacant(place) => {
                place.insert(edit);
            }
        }
    }

    fn add_frame(&mut self, stamp: u64, mut frame: Frame) {
        if let Some(rollup) = frame.rollup.take() {
            self.add_rollups((frame.stream.clone(), frame.every), [rollup]);
        }
        let lane = self.frames.entry((frame.stream.clone(), frame.every)).or_default();
        // Three chains may wait, as a reload alone begins two. So a disk that is slower than the ticks loses
        // explanations, and never falls further behind.
        if frame.position == 0 {
            let mut keys = (0..lane.len()).rev().filter(|&place| lane[place].1.position == 0);
            let second_last = keys.nth(1).unwrap_or(0);
            lane.drain(..second_last);
        }
        lane.push_back((stamp, frame));
    }

    fn add_rollups(&mut self, lane: (Name, Duration), rollups: impl IntoIterator<Item = rollup::Encoded>) {
        let waiting = self.rollups.entry(lane).or_default();
        waiting.extend(rollups);
        waiting.drain(..waiting.len().saturating_sub(MOST_ROLLUPS));
    }

    /// Returns how many had to go.
    fn add_decisions(&mut self, decisions: impl IntoIterator<Item = (Name, Decision)>) -> u64 {
        self.decisions.extend(decisions);
        let excess = self.decisions.len().saturating_sub(MOST_DECISIONS);
        if excess > 0 {
            self.decisions.extract_if(.., |(_, decision)| decision.kind == Kind::Rule).take(excess).for_each(drop);
            self.decisions.drain(..self.decisions.len().saturating_sub(MOST_DECISIONS));
        }
        excess as u64
    }
}

/// Why nothing can be stored at present.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unstored {
    #[error("cannot write the state: {0}")]
    Failed(String),
    #[error("cannot write the state: the disk has not answered for {HUNG}")]
    Hung,
}

#[derive(Default)]
pub(super) struct Journal {
    pending: Transaction,
    /// Counts all that was ever staged. All up to `stored` is on disk.
    stamp: u64,
    stored: u64,
    /// Like all times here, an uptime.
    writing_since: Option<Duration>,
    rests_until: Duration,
    failure: Option<Unstored>,
    pub lost_decisions: u64,
}

impl Journal {
    /// Stamps go on from one that is on disk.
    pub fn after(stamp: u64) -> Journal {
        Journal { stamp, stored: stamp, ..Journal::default() }
    }

    pub fn stamp(&self) -> u64 {
        self.stamp
    }

    pub fn stored(&self) -> u64 {
        self.stored
    }

    pub fn stage(&mut self, Change { space, key, value, is_new }: Change) {
        self.stamp += 1;
        self.pending.edit((space, key), Edit { value, is_new });
    }

    /// What can wait gets no stamp, and so goes with the next transaction that has another cause.
    pub fn stage_tick(&mut self, changes: Vec<Change>, frames: Vec<Frame>, can_wait: bool) {
        let step = u64::from(!can_wait);
        for Change { space, key, value, is_new } in changes {
            self.stamp += step;
            self.pending.edit((space, key), Edit { value, is_new });
        }
        for frame in frames {
            self.stamp += step;
            self.pending.add_frame(self.stamp, frame);
        }
    }

    /// Gives the frames that wait a stamp.
    pub fn hurry(&mut self) {
        self.stamp += u64::from(!self.pending.frames.is_empty());
    }

    pub fn stage_decisions(&mut self, stream: &Name, decisions: Vec<Decision>) {
        self.stamp += decisions.len() as u64;
        self.lost_decisions += self.pending.add_decisions(decisions.into_iter().map(|own| (stream.clone(), own)));
    }

    pub fn stage_last_good(&mut self, policies: Arc<PolicySet>) {
        self.stamp += 1;
        self.pending.last_good = Some(policies);
    }

    pub fn stage_undo(&mut self, undo: Arc<Undo>) {
        self.stamp += 1;
        self.pending.undo = Some(undo);
    }

    pub fn health(&self) -> Result<(), Unstored> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Notices a write that hangs.
    pub fn advance(&mut self, uptime: Duration) {
        if self.failure.is_none() && self.writing_since.is_some_and(|since| uptime - since >= HUNG) {
            self.fail(Unstored::Hung);
        }
    }

    fn fail(&mut self, failure: Unstored) {
        if self.failure.is_none() {
            tracing::error!("{failure}; nothing is sent until it can be stored");
        }
        self.failure = Some(failure);
    }

    pub fn is_due(&self, uptime: Duration) -> bool {
        self.stamp > self.stored && self.writing_since.is_none() && uptime >= self.rests_until
    }

    /// Begins a write, which [`Journal::finish`] ends.
    pub fn take(&mut self, uptime: Duration, time: Time, horizon: Time) -> Transaction {
        self.writing_since = Some(uptime);
        Transaction { stamp: self.stamp, time, horizon, ..std::mem::take(&mut self.pending) }
    }

    pub fn finish(&mut self, uptime: Duration, transaction: Transaction, outcome: Result<(), String>) {
        self.writing_since = None;
        if let Err(reason) = outcome {
            self.fail(Unstored::Failed(reason));
            self.rests_until = uptime + RETRY;
            return self.put_back(transaction);
        }
        self.stored = transaction.stamp;
        if self.failure.take().is_some() {
            tracing::info!("the state can be written again");
        }
    }

    /// What has been staged meanwhile comes after it.
    fn put_back(&mut self, failed: Transaction) {
        let later = std::mem::replace(&mut self.pending, failed);
        for (key, edit) in later.changes {
            self.pending.edit(key, edit);
        }
        for (lane, rollups) in later.rollups {
            self.pending.add_rollups(lane, rollups);
        }
        for (stamp, frame) in later.frames.into_values().flatten() {
            self.pending.add_frame(stamp, frame);
        }
        self.lost_decisions += self.pending.add_decisions(later.decisions);
        self.pending.last_good = later.last_good.or(self.pending.last_good.take());
        self.pending.undo = later.undo.or(self.pending.undo.take());
    }
}
