//! A *lane* is the policies of one stream and interval. Each of its ticks gives a frame, and many of them a roll-up.

use std::collections::BTreeSet;

use super::commit::{Chain, Frame};
use super::format::frame::{Encoder, Member};
use super::format::rollup;
use crate::engine::Snapshot;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::time::{Duration, Time};
use crate::views::Rollup;

/// A chain ends at any of these. They bound what it costs to read a frame, and what one that is damaged takes with it.
const MOST_FRAMES: u32 = 512;
const LONGEST_CHAIN: Duration = Duration::hours(6);
/// The bytes of a chain, in keys.
const MOST_KEYS_WORTH: usize = 9;
/// A smaller key counts as this large, or a chain would end before it has saved anything.
const SMALLEST_KEY: usize = 2 << 10;

pub(super) struct Lane {
    stream: Name,
    every: Duration,
    /// By their positions in the set, so that no tick has to sort them out.
    members: Vec<(Kind, usize)>,
    encoder: Encoder,
    /// The store keeps the last frames of a lane for as long as this holds their chain.
    open: Option<OpenChain>,
    rollup: Rollup,
}

struct OpenChain {
    chain: Chain,
    began: Time,
    frames: u32,
    /// In bytes.
    room: usize,
}

impl Lane {
    pub fn new(stream: Name, every: Duration) -> Lane {
        Lane { stream, every, members: Vec::new(), encoder: Encoder::default(), open: None, rollup: Rollup::default() }
    }

    /// All frames of a chain are of the same policies.
    pub fn set_members(&mut self, members: Vec<(Kind, usize)>) {
        self.members = members;
        self.open = None;
    }

    pub fn members<'a>(&self, policies: &'a PolicySet) -> impl Iterator<Item = Policy<'a>> {
        self.members.iter().filter_map(|&(kind, index)| policies.at(kind, index))
    }

    /// When any of its policies last ticked.
    pub fn ticked(&self, snapshot: &Snapshot) -> Option<Time> {
        self.members(&snapshot.policies).filter_map(|policy| snapshot.ticked(policy)).max()
    }

    pub fn record(&mut self, time: Time, snapshot: &Snapshot, fingerprint: Fingerprint, is_tick: bool) -> Frame {
        let goes_on = |open: &OpenChain| {
            !open.chain.has_ended() && open.frames < MOST_FRAMES && open.room > 0 && time - open.began < LONGEST_CHAIN
        };
        let open = self.open.take().filter(goes_on);
        let position = open.as_ref().map_or(0, |open| open.frames);
        let members = self.members.iter().filter_map(|&(kind, index)| member(snapshot, kind, index));
        let encoded = self.encoder.encode(position, members);
        let mut open = open.unwrap_or_else(|| {
            let room = MOST_KEYS_WORTH * encoded.data.len().max(SMALLEST_KEY);
            OpenChain { chain: Chain::default(), began: time, frames: 0, room }
        });
        open.frames += 1;
        open.room = open.room.saturating_sub(encoded.data.len());
        let chain = open.chain.clone();
        // Keys are what is left of old history, and that of a start or a reload shows no tick.
        if !is_tick && position == 0 {
            chain.end();
        }
        self.open = Some(open);
        Frame {
            time,
            stream: self.stream.clone(),
            every: self.every,
            policies: snapshot.policies.clone(),
            fingerprint,
            chain,
            position,
            is_tick,
            decisive_lanes: BTreeSet::new(),
            can_wait: is_tick && encoded.is_idle && !self.has_streak(snapshot),
            rollup: self.roll_up(time, snapshot, encoded.is_idle),
            data: encoded.data,
        }
    }

    /// Whether one is under way that a restart would take up.
    fn has_streak(&self, Snapshot { policies, rules, targets, alerts, .. }: &Snapshot) -> bool {
        self.members.iter().any(|&(kind, index)| match kind {
            Kind::Rule => rules[index].has_streak(policies.rules[index].target.map(|target| &*targets[target])),
            Kind::Alert => alerts[index].signals.values().any(|signal| signal.streak > 0 && signal.firing.is_none()),
            Kind::Target | Kind::Watchdog | Kind::Pool | Kind::Share => false,
        })
    }

    /// Adds a tick to the roll-up, and gives the one before if that is now complete.
    fn roll_up(&mut self, time: Time, snapshot: &Snapshot, is_idle: bool) -> Option<rollup::Encoded> {
        let closed = self.rollup.is_over(time, self.every, is_idle).then(|| rollup::encode(&self.rollup));
        if closed.is_some() {
            self.rollup.clear();
        }
        if is_idle && !self.rollup.is_empty() {
            self.rollup.prolong(time, self.every);
        } else {
            let members = self.members.iter().filter_map(|&(kind, index)| snapshot.policies.at(kind, index));
            self.rollup.note(time, self.every, snapshot, members);
        }
        closed
    }
}

fn member(snapshot: &Snapshot, kind: Kind, index: usize) -> Option<Member<'_>> {
    let name = &snapshot.policies.at(kind, index)?.common.name;
    match kind {
        Kind::Rule => Some(Member::Rule(name, &snapshot.rules[index])),
        Kind::Target => Some(Member::Target(name, &snapshot.targets[index])),
        Kind::Watchdog => Some(Member::Watchdog(name, &snapshot.watchdogs[index])),
        Kind::Alert => Some(Member::Alert(name, &snapshot.alerts[index])),
        Kind::Pool | Kind::Share => None,
    }
}
