//! What someone has told a target to do, whatever its rules say: to pause, or to hold a size.

use super::verdict::Cause;
use super::{Capacity, Verdict};
use crate::control::{Because, Terms};
use crate::decision::{Decision, Detail, Subject};
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    pub pause: Option<Terms>,
    /// Oldest first. Of several that cover a capacity, the newest holds.
    pub pins: Vec<Pin>,
}

/// A size that was set by hand.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub size: u32,
    pub terms: Terms,
}

impl Pin {
    pub fn in_words(&self) -> String {
        format!("set to {} by hand{}", self.size, self.terms)
    }
}

impl Overrides {
    pub fn pin_of(&self, capacity: &Labels) -> Option<&Pin> {
        self.pins.iter().rfind(|pin| pin.terms.covers(capacity))
    }

    /// The terms of the one that a capacity goes by.
    pub fn in_force(&self, capacity: &Labels) -> Option<&Terms> {
        self.pin_of(capacity).map(|pin| &pin.terms).or(self.pause.as_ref())
    }

    /// Each with its terms, newest pin first.
    pub fn in_words(&self) -> Vec<(&Terms, String)> {
        let pins = self.pins.iter().rev().map(|pin| (&pin.terms, pin.in_words()));
        self.pause.iter().map(|pause| (pause, format!("paused{pause}"))).chain(pins).collect()
    }

    pub(super) fn pause(&mut self, now: Time, name: &Name, terms: &Terms) -> Decision {
        self.pause = Some(terms.clone());
        let reason = format!("it was paused by hand{}", Terms { since: None, ..terms.clone() });
        subject(now, name, terms).decides(EventKind::Pause, Detail::begins(terms, None), reason)
    }

    /// It replaces the pins that it covers, so that none of them comes back when it ends.
    pub(super) fn pin(&mut self, now: Time, name: &Name, pin: Pin) -> Decision {
        let (detail, reason) = (Detail::begins(&pin.terms, Some(pin.size)), format!("it was {}", pin.in_words()));
        let decision = subject(now, name, &pin.terms).decides(EventKind::Set, detail, reason);
        self.pins.retain(|earlier| !pin.terms.covers(&earlier.terms.labels));
        self.pins.push(pin);
        decision
    }

    pub(super) fn resume(&mut self, now: Time, name: &Name, terms: &Terms) -> Vec<Decision> {
        let how = format!("was ended by hand{}", Because(&terms.reason));
        self.end(now, name, |own| terms.covers(&own.labels), true, &how)
    }

    pub(super) fn expire(&mut self, now: Time, name: &Name) -> Vec<Decision> {
        self.end(now, name, |own| own.is_over(now), false, "has run out")
    }

    fn end(&mut self, now: Time, name: &Name, ends: impl Fn(&Terms) -> bool, manual: bool, how: &str) -> Vec<Decision> {
        let pause = self.pause.take_if(|pause| ends(pause)).map(|terms| (terms, None));
        let pins = self.pins.extract_if(.., |pin| ends(&pin.terms)).map(|pin| (pin.terms, Some(pin.size)));
        let decide = |(terms, size): (Terms, Option<u32>)| {
            let what = size.map_or("its pause".into(), |size| format!("its hold at {size}"));
            let detail = Detail::Control { manual, until: None, size };
            subject(now, name, &terms).decides(EventKind::Resume, detail, format!("{what} {how}"))
        };
        pause.into_iter().chain(pins).map(decide).collect()
    }

    /// Adds those of a target whose place it takes.
    pub fn absorb(&mut self, other: &Overrides) {
        self.pause = self.pause.take().or(other.pause.clone());
        let new: Vec<Pin> = other.pins.iter().filter(|pin| !self.pins.contains(pin)).cloned().collect();
        self.pins.extend(new);
        self.pins.sort_by_key(|pin| pin.terms.since);
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        for terms in self.pause.iter_mut().chain(self.pins.iter_mut().map(|pin| &mut pin.terms)) {
            terms.jump(jump);
        }
    }
}

fn subject<'a>(time: Time, name: &'a Name, terms: &'a Terms) -> Subject<'a> {
    Subject { time, kind: Kind::Target, name, labels: &terms.labels }
}

impl Capacity {
    /// The move to a size that was set by hand, unless it is there. Where its own size is not known, nor is the way.
    pub(super) fn move_to_pin(&self, size: u32) -> Option<Verdict> {
        let from = self.acting().filter(|_| !self.is_guess);
        (from != Some(size) && !self.switched_off).then(|| Verdict::Moved {
            from: from.unwrap_or(size),
            to: size,
            cause: Cause::Pin,
        })
    }
}
