//! A share: what each group is allowed, and what it has had over the horizon.

use std::collections::BTreeMap;

use serde::Serialize;

use super::unlisted::Unlisted;
use crate::metrics::Name;
use crate::number;
use crate::policy::{EventKind, Kind, PolicySet, Share};
use crate::time::{Duration, Time};

/// How long after its newest work a removed share is remembered.
const REMOVED_KEPT: Duration = Duration::hours(7 * 24);

#[derive(Debug, Default)]
pub struct ShareState {
    /// Finished work, by the sixtieth of the horizon in which it finished and by group.
    pub buckets: BTreeMap<(Time, Name), f64>,
    /// In the order of the share's groups.
    pub tallies: Vec<Tally>,
    /// The last that was announced of each group; compliant if none was.
    pub ranks: BTreeMap<Name, Rank>,
    /// All work since this process began.
    pub lifetime: BTreeMap<Name, f64>,
    /// The start of the bucket in which the window last moved.
    pub moved: Option<Time>,
    /// No work is deleted before this, since the edit that removed the share or shortened its horizon may be undone.
    pub spared_until: Option<Time>,
    pub unlisted: Unlisted,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    work: f64,
    pub waiting: u32,
    pub running: u32,
    /// The sum of the times at which the running jobs started, in microseconds.
    starts: i128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rank {
    VeryUnderserved,
    Underserved,
    Compliant,
    Overserved,
    VeryOverserved,
}

#[derive(Clone, Debug, Serialize)]
pub struct GroupView {
    pub group: Name,
    pub rank: Rank,
    /// Fractions of 1.
    pub allowed: f64,
    pub actual: f64,
    pub work: f64,
    pub waiting: u32,
    pub running: u32,
    #[serde(skip)]
    pub lifetime_work: f64,
}

impl Rank {
    fn of(actual_by_allowed: f64) -> Rank {
        let against = |bound| number::compare(actual_by_allowed, bound);
        if against(0.5).is_lt() {
            Rank::VeryUnderserved
        } else if against(0.9).is_lt() {
            Rank::Underserved
        } else if against(1.1).is_le() {
            Rank::Compliant
        } else if against(1.5).is_le() {
            Rank::Overserved
        } else {
            Rank::VeryOverserved
        }
    }

    pub fn event(self) -> EventKind {
        match self {
            Rank::VeryUnderserved => EventKind::VeryUnderserved,
            Rank::Underserved => EventKind::Underserved,
            Rank::Compliant => EventKind::Compliant,
            Rank::Overserved => EventKind::Overserved,
            Rank::VeryOverserved => EventKind::VeryOverserved,
        }
    }
}

impl Tally {
    /// Counts a job that started at `since` in with a `change` of 1, and out with -1.
    pub fn run(&mut self, since: Time, change: i32) {
        self.running = self.running.saturating_add_signed(change);
        self.starts += i128::from(since.micros()) * i128::from(change);
    }

    fn is_active(&self) -> bool {
        self.waiting > 0 || self.running > 0
    }

    /// With the seconds of the running jobs, or a group with long jobs would look starved while it holds every slot.
    pub fn charged(&self, now: Time) -> f64 {
        let running_micros = i128::from(now.micros()) * i128::from(self.running) - self.starts;
        self.work + running_micros.max(0) as f64 / 1e6
    }
}

pub fn find_share<'a>(policies: &'a PolicySet, name: &str) -> Option<&'a Share> {
    policies.find(Kind::Share, name).map(|policy| &policies.shares[policy.index])
}

/// Divides 1 among the active groups in proportion to `min`. What exceeds a `max` goes to the others in the same way.
pub fn allowed(share: &Share, is_active: impl Fn(usize) -> bool) -> Vec<f64> {
    let mut order: Vec<usize> = (0..share.groups.len()).filter(|&group| is_active(group)).collect();
    // Those that reach their max first come first.
    let headroom = |group: usize| share.groups[group].max / share.groups[group].min;
    order.sort_by(|&a, &b| headroom(a).total_cmp(&headroom(b)));
    let mut left = 1.0;
    let mut weight: f64 = order.iter().map(|&group| share.groups[group].min).sum();
    let mut allowed = vec![0.0; share.groups.len()];
    for position in order {
        let group = &share.groups[position];
        allowed[position] = (left * group.min / weight).min(group.max / 100.0);
        left -= allowed[position];
        weight -= group.min;
    }
    allowed
}

impl ShareState {
    /// Whether moving the window would change nothing.
    pub fn is_blank(&self) -> bool {
        self.buckets.is_empty() && self.ranks.values().all(|&rank| rank == Rank::Compliant)
    }

    fn is_spared(&self, now: Time) -> bool {
        self.spared_until.is_some_and(|until| now < until)
    }

    /// Of a share that the policies lack: whether it would still be of use if the share came back.
    pub fn is_worth_keeping(&self, now: Time) -> bool {
        let newest_work = self.buckets.last_key_value().map(|((bucket, _), _)| *bucket);
        self.is_spared(now) || newest_work.is_some_and(|newest| now - newest < REMOVED_KEPT)
    }

    pub fn allowed(&self, share: &Share) -> Vec<f64> {
        allowed(share, |group| self.tallies[group].is_active())
    }

    /// Adds finished work, unless it is beyond the horizon. Returns its bucket.
    pub fn add(&mut self, share: &Share, now: Time, finished: Time, group: usize, work: f64) -> Option<(Time, Name)> {
        if self.is_blank() {
            // A blank share has no ticks, so its window has stood still.
            self.moved = Some((now - Duration::MICROSECOND).floor(share.common.every));
        }
        let bucket = finished.floor(share.common.every);
        if bucket < oldest_bucket(share, now) {
            return None;
        }
        // The upper bound keeps the sum over all groups finite too.
        let add_to = |total: &mut f64| *total = (*total + work).clamp(0.0, 1e300);
        let name = &share.groups[group].name;
        add_to(self.buckets.entry((bucket, name.clone())).or_default());
        add_to(self.lifetime.entry(name.clone()).or_default());
        add_to(&mut self.tallies[group].work);
        Some((bucket, name.clone()))
    }

    /// Moves the window, and returns the buckets that this has deleted.
    pub fn slide(&mut self, share: &Share, now: Time) -> Vec<(Time, Name)> {
        let window_start = (oldest_bucket(share, now), Name::default());
        self.moved = Some(now.floor(share.common.every));
        self.tallies.resize(share.groups.len(), Tally::default());
        for tally in &mut self.tallies {
            tally.work = 0.0;
        }
        for ((_, group), work) in self.buckets.range(&window_start..) {
            self.tallies[share.group(Some(group))].work += work;
        }
        if self.is_spared(now) {
            return Vec::new();
        }
        let in_window = self.buckets.split_off(&window_start);
        std::mem::replace(&mut self.buckets, in_window).into_keys().collect()
    }

    /// The groups, most underserved first. `jobs` says how many each has waiting and running.
    pub fn ranking(&self, share: &Share, jobs: &[(u32, u32)]) -> Vec<GroupView> {
        let is_active = |group: usize| jobs[group] != (0, 0);
        let total: f64 = self.tallies.iter().map(|tally| tally.work).sum();
        let allowed_to_active = allowed(share, is_active);
        let mut views = Vec::new();
        for (group, name) in share.groups.iter().map(|group| &group.name).enumerate() {
            let work = self.tallies[group].work;
            let lifetime_work = self.lifetime.get(name).copied().unwrap_or(0.0);
            let is_shown = share.is_listed(group) || is_active(group) || work + lifetime_work > 0.0;
            if !is_shown {
                continue;
            }
            // An idle group shows what it would get if it became active.
            let allowed = if is_active(group) {
                allowed_to_active[group]
            } else {
                allowed(share, |other| other == group || is_active(other))[group]
            };
            let actual = if total > 0.0 { work / total } else { 0.0 };
            let rank = if total > 0.0 { Rank::of(actual / allowed) } else { Rank::Compliant };
            let (waiting, running) = jobs[group];
            views.push(GroupView { group: name.clone(), rank, allowed, actual, work, waiting, running, lifetime_work });
        }
        views.sort_by(|a, b| (a.actual / a.allowed).total_cmp(&(b.actual / b.allowed)));
        views
    }
}

fn oldest_bucket(share: &Share, now: Time) -> Time {
    now.floor(share.common.every) - share.horizon
}

impl std::fmt::Display for GroupView {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "it has had {:.1}% of the work, and is allowed {:.1}%", self.actual * 100.0, self.allowed * 100.0)
    }
}
