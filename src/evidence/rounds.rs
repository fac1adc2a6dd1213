//! Whether all senders of a pushed metric have had their turn. Nothing lists them, so the sign is that one of them
//! has had two.

use crate::time::{Duration, Time};

#[derive(Clone, Copy, Debug)]
pub struct Rounds {
    /// The time of the first sample.
    pub first_began: Option<Time>,
    pub is_past_first: bool,
    /// The time of the newest sample.
    pub heard: Time,
    /// The longest silence of all series that none has reported twice after: its start and its end.
    pub lull: Option<(Time, Time)>,
    /// A sample up to this time is from before a restart, and so no turn of its sender.
    pub counted_after: Time,
}

impl Default for Rounds {
    fn default() -> Rounds {
        Rounds::after(Time::MIN)
    }
}

impl Rounds {
    /// Begins with the first sample after `time`.
    pub fn after(time: Time) -> Rounds {
        Rounds { first_began: None, is_past_first: false, heard: Time::MIN, lull: None, counted_after: time }
    }

    /// Notes a sample, with the time of the `previous` one of its series. Returns whether it ends the first round.
    #[inline]
    pub fn hear(&mut self, time: Time, previous: Option<Time>) -> bool {
        let previous = previous.filter(|&previous| self.counted_after < previous && previous < time);
        if self.lull.is_some_and(|(_, end)| previous >= Some(end)) {
            self.lull = None;
        }
        let is_longest = self.lull.is_none_or(|(start, end)| time - self.heard > end - start);
        if self.first_began.is_some() && time > self.heard && is_longest {
            self.lull = Some((self.heard, time));
        }
        self.heard = self.heard.max(time);
        self.first_began.get_or_insert(time);
        let ends_first = !self.is_past_first && previous.is_some();
        self.is_past_first |= ends_first;
        ends_first
    }

    /// When the first round began, while it lasts.
    pub fn first_since(&self) -> Option<Time> {
        self.first_began.filter(|_| !self.is_past_first)
    }

    /// The time by which series are forgotten. When the first returns after all were forgotten, the others are
    /// expected too, so the clock goes back to where they fell silent.
    pub fn forgetting_clock(&self, now: Time, forget_after: Duration) -> Time {
        match self.lull {
            Some((start, end)) if end - start >= forget_after && now - self.heard < forget_after => start,
            _ => now,
        }
    }
}
