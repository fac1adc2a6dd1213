//! The last week of demand, and the daily and weekly pattern that is read from it.

use crate::time::{Duration, Time};

/// Fine enough for a job that starts on the hour, and coarse enough for a week to fit in 4 KB.
pub(super) const SLOT: Duration = Duration::minutes(5);
const SLOTS_A_DAY: i64 = 288;
const DAYS: usize = 7;
/// One more than a week, so that the slot being filled does not replace the same slot of last week.
pub(crate) const SLOTS: usize = DAYS * SLOTS_A_DAY as usize + 1;
const UNKNOWN: u16 = 0;
/// The weekly pattern rests on a single day, so it counts only beyond two standard deviations.
const WEEKLY_DOUBT: f64 = 4.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct History {
    /// Mean demand, packed, at the slot's number since the epoch modulo the length.
    pub(crate) slots: [u16; SLOTS],
    /// The mean and the number of the ticks in the slot being filled.
    pub(crate) mean: f64,
    pub(crate) ticks: f64,
}

/// How demand changed on earlier days between this time of day and a later one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Change {
    pub(super) daily: f64,
    /// How far the same day of last week differed from that.
    pub(super) weekly: f64,
}

/// One value for each earlier day that has it.
#[derive(Default)]
struct Days {
    values: [f64; DAYS],
    count: usize,
}

impl Default for History {
    fn default() -> History {
        History { slots: [UNKNOWN; SLOTS], mean: 0.0, ticks: 0.0 }
    }
}

impl History {
    /// Adds a tick. `previous` is the time of the one before it.
    pub(super) fn record(&mut self, previous: Time, now: Time, demand: f64, every: Duration) {
        let (first, last) = (slot(previous), slot(now));
        if first != last {
            // Slots without a tick hold the last value if ticks are that slow, and are unknown if ticks were lost.
            let passed = if now - previous < every + SLOT { pack(self.mean) } else { UNKNOWN };
            for slot in (first + 1..last).take(SLOTS) {
                self.slots[index(slot)] = passed;
            }
            (self.mean, self.ticks) = (0.0, 0.0);
        }
        self.ticks += 1.0;
        self.mean += (demand - self.mean) / self.ticks;
        self.slots[index(last)] = pack(self.mean);
    }

    /// The usual change between two times. One that does not stand out from `noise`, or from the differences between
    /// the days, is shrunk towards nothing.
    pub(super) fn change(&self, now: Time, later: Time, noise: f64) -> Change {
        let (from, to) = (slot(now), slot(later));
        if from == to || to - from >= SLOTS_A_DAY {
            return Change::default();
        }
        let on = |ago| Some(self.get(to, ago)? - self.get(from, ago)?);
        let mut days = Days::default();
        (1..=DAYS).filter_map(on).for_each(|change| days.push(change));
        let Some(typical) = days.typical() else { return Change::default() };

        days.values.iter_mut().for_each(|change| *change = (*change - typical).abs());
        let scatter = days.typical().unwrap_or(0.0);
        let variance = scatter * scatter + noise * noise;
        let weekly = on(DAYS).map_or(0.0, |change| change - typical);
        Change { daily: shrunk(typical, variance / days.count as f64), weekly: shrunk(weekly, WEEKLY_DOUBT * variance) }
    }

    /// The demand at this time on earlier days.
    pub(super) fn usual(&self, now: Time) -> Option<f64> {
        let mut days = Days::default();
        (1..=DAYS).filter_map(|ago| self.get(slot(now), ago)).for_each(|demand| days.push(demand));
        days.typical()
    }

    fn get(&self, slot: i64, days_ago: usize) -> Option<f64> {
        unpack(self.slots[index(slot - days_ago as i64 * SLOTS_A_DAY)])
    }
}

impl Days {
    fn push(&mut self, value: f64) {
        self.values[self.count] = value;
        self.count += 1;
    }

    /// The mean without the highest and the lowest, so that one odd day makes no pattern. Of two days, it is what both
    /// agree on.
    fn typical(&self) -> Option<f64> {
        let values = &self.values[..self.count];
        let lowest = values.iter().copied().fold(f64::INFINITY, f64::min);
        let highest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        match self.count {
            0 | 1 => None,
            2 => Some(lowest.max(0.0).min(highest)),
            count => Some((values.iter().sum::<f64>() - lowest - highest) / (count - 2) as f64),
        }
    }
}

/// Breiman's garrote: 0 for an estimate whose square is within `doubt`, and nearly all of one far beyond it.
fn shrunk(estimate: f64, doubt: f64) -> f64 {
    if estimate * estimate > doubt { estimate - doubt / estimate } else { 0.0 }
}

fn slot(time: Time) -> i64 {
    time.micros().div_euclid(SLOT.micros())
}

fn index(slot: i64) -> usize {
    slot.rem_euclid(SLOTS as i64) as usize
}

/// The bits that are dropped from an `f32`, which is never negative here. The rest keep its range, to within 0.2%.
const DROPPED_BITS: u32 = 15;

fn pack(demand: f64) -> u16 {
    let rounded = (demand as f32).abs().to_bits() + (1 << (DROPPED_BITS - 1));
    ((rounded >> DROPPED_BITS) as u16).saturating_add(1)
}

fn unpack(packed: u16) -> Option<f64> {
    let demand = f32::from_bits(u32::from(packed.checked_sub(1)?) << DROPPED_BITS);
    demand.is_finite().then_some(demand.into())
}
