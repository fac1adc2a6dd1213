//! Which pieces of the windows are due to be written, and which to be deleted.

use std::collections::VecDeque;
use std::ops::Range;

use super::pieces::{LONG_WINDOW, SAVES_PER_WINDOW, SavedSeries, SavedSlot, WindowKey, WindowPiece};
use super::slot::Slot;
use super::{SampleStore, Series};
use crate::evidence::Gaps;
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};

/// An urgent save waits for this part of the usual interval, which bounds what alerts that flap can cost.
const URGENT_AFTER: f64 = 0.1;
const SHORTEST_INTERVAL: Duration = Duration::seconds(1);
/// For a window that is not long, while its series only repeat themselves.
const INTERVAL_WHILE_STILL: Duration = Duration::minutes(5);
/// Between two saves, so that the number of pieces stays small.
const MOST_INTERIMS: f64 = 24.0;
/// A window that is not long is saved while it has at most so many series, and all such windows of a stream at most so many.
const NARROW: usize = 1_000;
const NARROW_IN_ALL: usize = 10_000;
/// A piece costs about as much to write as so many series in it.
const COST_OF_A_PIECE: usize = 20;
/// A save is split into pieces of about so many entries, so that no record grows with the number of series.
const POINTS_IN_A_PIECE: usize = 250_000;

/// A piece to write, or with none the key of one to delete.
type PieceChange = (WindowKey, Option<WindowPiece>);

/// What is stored of one slot.
#[derive(Clone, Debug)]
pub(super) struct Chain {
    id: u64,
    /// The numbers of the pieces of each save and its interims, the oldest first.
    saves: VecDeque<Range<u64>>,
    saved: Time,
    /// When its last piece was written.
    written: Time,
    /// The tick of the last results that it has, for a defined metric.
    computed: Option<Time>,
    /// Whether an alert has fired on samples that it may not have yet.
    is_urgent: bool,
}

/// What a store knows of its pieces besides the chains of its slots.
#[derive(Default)]
pub(super) struct StoredPieces {
    next_chain: u64,
    /// Those that belong to no slot any more.
    obsolete: Vec<WindowKey>,
}

impl StoredPieces {
    /// Has a piece from before a restart deleted by the next save, which writes anew what was taken from it.
    pub fn supersede(&mut self, key: WindowKey) {
        self.next_chain = self.next_chain.max(key.chain.saturating_add(1));
        self.obsolete.push(key);
    }

    pub fn discard(&mut self, slot: &mut Slot) {
        if let Some(Chain { id, saves, .. }) = slot.chain.take() {
            self.obsolete.extend(saves.into_iter().flatten().map(|number| WindowKey { chain: id, number }));
        }
    }

    fn begin_chain(&mut self, now: Time) -> Chain {
        let id = self.next_chain;
        self.next_chain = id.wrapping_add(1);
        Chain { id, saves: VecDeque::new(), saved: now, written: now, computed: None, is_urgent: false }
    }
}

impl SampleStore {
    /// Has the windows of an alert that fires saved early. If a crash took the peak that it fires on, the rest of the
    /// window would pass for whole and resolve it.
    pub fn note_fire(&mut self, policies: &PolicySet, alert: &Name) {
        let Some(alert) = policies.find(Kind::Alert, alert) else { return };
        for reading in policies.closure(policies.read_by(alert)) {
            for chain in self.slots_of_mut(policies[reading].metric).iter_mut().filter_map(|slot| slot.chain.as_mut()) {
                chain.is_urgent = true;
            }
        }
    }

    /// The changes that bring the stored windows up to date, as far as that is due. A stop makes everything due.
    pub fn save_windows(&mut self, now: Time, is_stopping: bool) -> Vec<PieceChange> {
        let mut changes = Vec::new();
        let mut room = NARROW_IN_ALL;
        for slot in self.slots.iter_mut().filter(|slot| !slot.is_builtin) {
            if !is_stopping && !slot.is_worth_saving(&mut room) {
                self.stored.discard(slot);
            } else if is_stopping || slot.is_due(now) {
                let mut chain = slot.chain.take().unwrap_or_else(|| self.stored.begin_chain(now));
                let series = slot.history.save(now, chain.saves.is_empty());
                changes.extend(chain.begin_save(now));
                chain.computed = slot.computed;
                changes.extend(chain.append(slot.describe(now, is_stopping, &self.frozen), series));
                slot.chain = Some(chain);
            } else if slot.is_interim_due(now)
                && let Some(mut chain) = slot.chain.take()
            {
                let series = slot.history.save_changes();
                changes.extend(chain.append(slot.describe(now, false, &self.frozen), series));
                slot.chain = Some(chain);
            }
        }
        changes.extend(self.stored.obsolete.drain(..).map(|key| (key, None)));
        changes
    }

    /// No piece is due before this time, as long as there is no tick and no order.
    pub fn next_save(&self) -> Option<Time> {
        let of_slot = |slot: &Slot| {
            let chain = slot.chain.as_ref()?;
            Some(slot.next_save(chain).min(slot.next_interim(chain).unwrap_or(Time::MAX)))
        };
        self.slots.iter().filter_map(of_slot).min()
    }
}

impl Slot {
    /// Whether it is saved while the host runs. A short window takes its cost out of the `room` for those.
    fn is_worth_saving(&self, room: &mut usize) -> bool {
        let (window, series) = (self.history.retention().window, self.history.all().len());
        if window >= LONG_WINDOW || self.previous.is_some() {
            return true;
        }
        let cost = series + COST_OF_A_PIECE;
        if window == Duration::ZERO || series > NARROW || cost > *room {
            return false;
        }
        *room -= cost;
        true
    }

    fn is_due(&self, now: Time) -> bool {
        let Some(chain) = &self.chain else { return true };
        // Each result is stored with the decisions of its tick, so that a crash loses none and repeats none.
        if self.previous.is_some() {
            return self.computed != chain.computed;
        }
        let was_clock_set_back = chain.saved - now > SHORTEST_INTERVAL;
        let can_wait = || !chain.is_urgent && now - chain.saved < INTERVAL_WHILE_STILL && self.is_short_and_still();
        (now >= self.next_save(chain) && !can_wait()) || was_clock_set_back
    }

    fn next_save(&self, chain: &Chain) -> Time {
        let usual = self.history.retention().window.times(1.0 / f64::from(SAVES_PER_WINDOW));
        chain.saved + if chain.is_urgent { usual.times(URGENT_AFTER) } else { usual }.max(SHORTEST_INTERVAL)
    }

    /// Each sample of events is news, whatever its value.
    fn is_short_and_still(&self) -> bool {
        let is_still = |series: &Series| series.is_saved() || (self.max_age.is_some() && series.only_repeats());
        self.history.retention().window < LONG_WINDOW && self.history.all().all(|(_, series)| is_still(series))
    }

    fn is_interim_due(&self, now: Time) -> bool {
        self.chain.as_ref().and_then(|chain| self.next_interim(chain)).is_some_and(|due| due <= now)
    }

    fn next_interim(&self, chain: &Chain) -> Option<Time> {
        let retention = self.history.retention();
        let window = retention.shortest_long?.max(retention.window.times(1.0 / MOST_INTERIMS));
        Some(chain.written + window.times(1.0 / f64::from(SAVES_PER_WINDOW)))
    }

    fn describe(&self, now: Time, is_final: bool, frozen: &Gaps) -> SavedSlot {
        let start = now - self.history.retention().window;
        SavedSlot {
            metric: self.name.clone(),
            identity: self.identity,
            reader: self.reader,
            first: 0,
            last: 0,
            saved: now,
            is_final,
            kept_since: self.history.kept_since().max(start),
            gaps: frozen.after(start).chain(self.gaps_until(start, now)).collect(),
            lateness: self.lateness.clone(),
            rounds: *self.history.rounds(),
            is_pushed: self.is_pushed,
            refused: self.refused,
            previous: self.previous.clone().unwrap_or_default(),
        }
    }
}

impl Chain {
    /// Deletes the pieces of the save that a new one makes needless.
    fn begin_save(&mut self, now: Time) -> Vec<PieceChange> {
        let start = self.saves.back().map_or(0, |numbers| numbers.end);
        self.saves.push_back(start..start);
        self.saved = now;
        self.is_urgent = false;
        let needless = if self.saves.len() > SAVES_PER_WINDOW.into() { self.saves.pop_front() } else { None };
        needless.into_iter().flatten().map(|number| (WindowKey { chain: self.id, number }, None)).collect()
    }

    /// Adds pieces to the latest save.
    fn append(&mut self, slot: SavedSlot, series: Vec<SavedSeries>) -> Vec<PieceChange> {
        let (parts, first) = (split(series), self.saves.front().map_or(0, |numbers| numbers.start));
        let Some(latest) = self.saves.back_mut() else { return Vec::new() };
        let numbers = latest.end..latest.end + parts.len() as u64;
        latest.end = numbers.end;
        self.written = slot.saved;
        let slot = SavedSlot { first, last: numbers.end - 1, ..slot };
        let pieces = parts.into_iter().map(|series| Some(WindowPiece { slot: slot.clone(), series }));
        numbers.map(|number| WindowKey { chain: self.id, number }).zip(pieces).collect()
    }
}

/// Gives at least one part, since a time without samples is worth knowing of too.
fn split(all: Vec<SavedSeries>) -> Vec<Vec<SavedSeries>> {
    let (mut parts, mut part, mut points) = (Vec::new(), Vec::new(), 0);
    for series in all {
        if points >= POINTS_IN_A_PIECE {
            parts.push(std::mem::take(&mut part));
            points = 0;
        }
        points += series.points.len();
        part.push(series);
    }
    parts.push(part);
    parts
}
