//! How long the work of a backlog waits, first in, first out.

use std::collections::{BTreeMap, VecDeque};

use super::Load;
use crate::number;
use crate::time::Duration;

/// Of one capacity. Its clock stands still with the backlog while the demand is unknown: real units would go on
/// with the oldest work, so that would not wait any longer.
pub struct Queue {
    clock: Duration,
    /// When each amount came, oldest first.
    waiting: VecDeque<(Duration, f64)>,
}

/// How much work waited how long. Work that is served in the step that it came in has not waited.
#[derive(Clone, Default)]
pub struct WaitTimes(BTreeMap<Duration, f64>);

impl Queue {
    /// A recorded backlog is taken to have just come.
    pub fn starting_with(backlog: f64) -> Queue {
        Queue { clock: Duration::ZERO, waiting: VecDeque::from([(Duration::ZERO, backlog)]) }
    }

    /// Tells `served` of each amount that leaves, with its wait.
    pub fn step(&mut self, length: Duration, load: &Load, mut served: impl FnMut(Duration, f64)) {
        self.clock = self.clock + length;
        self.waiting.push_back((self.clock, load.arrived));
        // An empty backlog leaves no rounding error behind to grow old.
        let mut room = if load.is_short { load.served } else { f64::INFINITY };
        while let Some((came, amount)) = self.waiting.front_mut() {
            let fits = number::compare(*amount, room).is_le();
            let part = if fits { *amount } else { room };
            served(self.clock - *came, part);
            if !fits {
                *amount -= part;
                break;
            }
            room = if number::compare(part, room).is_eq() { 0.0 } else { room - part };
            self.waiting.pop_front();
        }
    }

    /// Each amount that still waits, with its wait so far.
    pub fn waiting(&self) -> impl Iterator<Item = (Duration, f64)> {
        self.waiting.iter().map(|&(came, amount)| (self.clock - came, amount))
    }
}

impl WaitTimes {
    pub fn add(&mut self, wait: Duration, amount: f64) {
        if amount > 0.0 {
            *self.0.entry(wait).or_default() += amount;
        }
    }

    /// Those that some work had, from the shortest.
    pub fn lengths(&self) -> impl Iterator<Item = Duration> {
        self.0.keys().copied()
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    pub fn within(&self, wait: Duration) -> f64 {
        self.0.range(..=wait).fold(0.0, |sum, (_, amount)| sum + amount)
    }

    pub fn mean(&self) -> Duration {
        let seconds: f64 = self.0.iter().map(|(wait, amount)| wait.as_seconds() * amount).sum();
        Duration::millis(1).times((1e3 * seconds / self.total()).round())
    }

    /// The shortest wait that this part of the work stayed within.
    pub fn quantile(&self, part: f64) -> Duration {
        let (wanted, mut sum) = (part * self.total(), 0.0);
        for (&wait, amount) in &self.0 {
            sum += amount;
            if number::compare(sum, wanted).is_ge() {
                return wait;
            }
        }
        self.longest()
    }

    pub fn longest(&self) -> Duration {
        self.0.keys().next_back().copied().unwrap_or_default()
    }
}
