//! Forecasts and orders that wait for their time to come, to be judged by the demand then.

use super::regression::INPUTS;
use crate::time::{Duration, Time};

/// At most this many are kept for each `startup`, which bounds the state however short the ticks are.
const EACH_STARTUP: usize = 15;
pub(crate) const KEPT: usize = EACH_STARTUP + 2;

/// The newest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pending {
    pub(crate) entries: [Entry; KEPT],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub(crate) made: Time,
    pub(crate) level: f32,
    pub(crate) inputs: [f32; INPUTS],
    pub(crate) forecast: f32,
    /// Above 0, unless the entry is empty.
    pub(crate) spread: f32,
    /// The least on order from `made` until the next entry, in the metric's units.
    pub(crate) capacity: f32,
}

impl Pending {
    pub(super) fn push(&mut self, entry: Entry, startup: Duration) {
        let newest = &mut self.entries[0];
        if newest.spread > 0.0 && entry.made - newest.made < startup.times(1.0 / EACH_STARTUP as f64) {
            newest.capacity = newest.capacity.min(entry.capacity);
        } else {
            self.entries.rotate_right(1);
            self.entries[0] = entry;
        }
    }

    /// The forecast that was made for `now`, and the capacity that serves now: units take `startup` to come, but go at
    /// once. There is none if ticks were lost at that time.
    pub(super) fn due(&self, now: Time, startup: Duration, every: Duration) -> Option<(Entry, f64)> {
        let position = self.entries.iter().position(|entry| now - entry.made > startup)?;
        let entry = self.entries[position];
        let oldest = startup.times(1.0 + 1.0 / EACH_STARTUP as f64) + every.times(2.0);
        let serving = self.entries[..=position].iter().map(|entry| entry.capacity).fold(f32::INFINITY, f32::min);
        (entry.spread > 0.0 && now - entry.made <= oldest).then_some((entry, serving.into()))
    }
}
