//! The recent needs of a tracking rule's instance, which hold a reduce back.

use std::collections::VecDeque;

use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeldNeed {
    pub units: u32,
    pub until: Time,
    pub cause: HoldCause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldCause {
    Needed,
    /// The need was not known, so the whole capacity is taken for it.
    Unknown,
    /// Another rule or a person asked for these units.
    Added,
    /// Only a new sample can let these units go.
    NoNewSample,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Holds {
    /// Those that no later one has reached, so the highest is first.
    needs: VecDeque<HeldNeed>,
    /// The last tick, with the higher of its capacity and its need.
    last: Option<(Time, u32)>,
    /// The capacity that it voted for when it last had a new sample, or that another has added up to since.
    confirmed: Option<u32>,
}

impl Holds {
    /// Whether it has the needs up to this tick. One tick may be skipped.
    pub fn is_unbroken(&self, now: Time, every: Duration) -> bool {
        self.last.is_some_and(|(time, _)| now - time <= every.times(2.0))
    }

    /// Whether the capacity has risen since the last tick, and by more than this rule asked for.
    pub fn is_added_to(&self, capacity: u32) -> bool {
        self.last.is_some_and(|(_, foreseen)| capacity > foreseen)
    }

    pub fn hold(&mut self, now: Time, need: HeldNeed) {
        self.needs.retain(|held| held.until > now && held.units > need.units);
        self.needs.push_back(need);
    }

    pub fn end_tick(&mut self, now: Time, foreseen: u32) {
        self.last = Some((now, foreseen));
    }

    pub fn confirm(&mut self, wish: u32) {
        self.confirmed = Some(wish);
    }

    /// What keeps a wish that has fallen since the last new sample. Otherwise a hold would run out on one low sample
    /// before an outage.
    pub fn until_new_sample(&self, now: Time, wish: u32, capacity: u32) -> Option<HeldNeed> {
        let units = self.confirmed.map_or(capacity, |confirmed| confirmed.min(capacity));
        (wish < units).then_some(HeldNeed { units, until: now, cause: HoldCause::NoNewSample })
    }

    /// The highest that still holds, if it keeps a capacity above these units.
    pub fn above(&self, now: Time, units: u32, capacity: u32) -> Option<HeldNeed> {
        let highest = self.needs.iter().find(|held| held.until > now)?;
        // Of those that hold the whole capacity, the last tells how long that lasts.
        let latest = self.needs.iter().rev().find(|held| held.until > now && held.units >= capacity);
        Some(*latest.unwrap_or(highest)).filter(|held| held.units > units && capacity > units)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_that_were_lost_break_it() {
        let (mut holds, start, every) = (Holds::default(), Time::default(), Duration::minutes(1));
        assert!(!holds.is_unbroken(start, every));
        holds.end_tick(start, 1);
        assert_eq!(
            [1.0, 2.0, 3.0].map(|ticks| holds.is_unbroken(start + every.times(ticks), every)),
            [true, true, false]
        );
    }
}
