//! What someone has told a target to do, whatever its rules say: to pause, or to hold a size.

use super::verdict::Cause;
use super::{Capacity, Verdict};
use crate::control::{Because, InForce, Override, Terms, Verb};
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

    /// The pause, and then the newest pin first.
    pub fn all(&self) -> Vec<InForce<'_>> {
        let pause =
            self.pause.iter().map(|terms| InForce { verb: Verb::Pause, terms, words: format!("paused{terms}") });
        let pins = self.pins.iter().rev();
        pause
            .chain(pins.map(|pin| InForce { verb: Verb::Set(pin.size), terms: &pin.terms, words: pin.in_words() }))
            .collect()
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

    pub(super) fn resume(&mut self, now: Time, name: &Name, terms: &Terms, only: Option<Override>) -> Vec<Decision> {
        let how = format!("was ended by hand{}", Because(&terms.reason));
        self.end(now, name, |kind, own| only.is_none_or(|only| only == kind) && terms.covers(&own.labels), true, &how)
    }

    pub(super) fn expire(&mut self, now: Time, name: &Name) -> Vec<Decision> {
        self.end(now, name, |_, own| own.is_over(now), false, "has run out")
    }

    fn end(
        &mut self,
        now: Time,
        name: &Name,
        ends: impl Fn(Override, &Terms) -> bool,
        manual: bool,
        how: &str,
    ) -> Vec<Decision> {
        let pause = self.pause.take_if(|pause| ends(Override::Pause, pause)).map(|terms| (terms, None));
        let pins =
            self.pins.extract_if(.., |pin| ends(Override::Set, &pin.terms)).map(|pin| (pin.terms, Some(pin.size)));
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
    pub(super) fn has_left_pin(&self, size: u32) -> bool {
        (self.acting() != Some(size) || self.is_guess) && !self.switched_off
    }

    /// Where its own size is not known, nor is the direction.
    pub(super) fn move_to_pin(&self, size: u32) -> Verdict {
        Verdict::Moved { from: self.acting().filter(|_| !self.is_guess).unwrap_or(size), to: size, cause: Cause::Pin }
    }
}
