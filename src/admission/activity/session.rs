//! A session, which can open and close again and again.

use super::HOUR;
use super::ledger::{Subject, Timeline};
use crate::policy::ActivityKind;
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Session {
    /// What it was opened as, or none where it was closed.
    pub events: Timeline<Option<ActivityKind>>,
}

/// A time for which a session was open, or still is.
#[derive(Clone, Copy)]
struct Spell {
    kind: ActivityKind,
    opened: Time,
    closed: Option<Time>,
}

impl Subject for Session {
    fn over(&self) -> Option<Time> {
        match self.spells().last() {
            Some(spell) => spell.closed,
            None => self.events.iter().next().map(|&(closed, _)| closed),
        }
    }
}

impl Session {
    pub fn note(&mut self, time: Time, opened_as: Option<ActivityKind>) {
        self.events.insert(time, opened_as);
        let spells = self.spells();
        let Some(last_old) = spells.iter().rposition(|spell| spell.closed.is_some_and(|closed| closed < time - HOUR))
        else {
            return;
        };
        // Its close is dropped too if another spell follows, which may have been opened at the same time.
        match (spells.get(last_old + 1), spells[last_old].closed) {
            (Some(next), closed) => self
                .events
                .retain(|&(time, opened_as)| time >= next.opened && (opened_as.is_some() || Some(time) != closed)),
            (None, closed) => self.events.retain(|&(time, _)| Some(time) >= closed),
        }
    }

    fn spells(&self) -> Vec<Spell> {
        let mut spells: Vec<Spell> = Vec::new();
        for moment in self.events.as_slice().chunk_by(|a, b| a.0 == b.0) {
            let time = moment[0].0;
            let (opens, closes) =
                (moment.iter().find_map(|event| event.1), moment.iter().any(|event| event.1.is_none()));
            // With both at one time, an open session opens again, and a closed one was open for no time.
            match spells.last_mut().filter(|last| last.closed.is_none()) {
                Some(open) if closes => {
                    open.closed = Some(time);
                    spells.extend(opens.map(|kind| Spell { kind, opened: time, closed: None }));
                }
                Some(_) => {}
                None => spells.extend(opens.map(|kind| Spell { kind, opened: time, closed: closes.then_some(time) })),
            }
        }
        spells
    }

    pub fn open_since(&self, wanted: ActivityKind) -> Option<Time> {
        self.spells().last().filter(|spell| spell.kind == wanted && spell.closed.is_none()).map(|spell| spell.opened)
    }

    /// When its interactive use in the last hour began, and how long that was.
    pub fn last_hour(&self, now: Time) -> Option<(Time, Duration)> {
        let interactive = self.spells().into_iter().filter(|spell| spell.kind == ActivityKind::Interactive);
        let spans = interactive.map(|spell| (spell.opened, spell.closed.unwrap_or(now)));
        let parts = spans.filter(|&(_, end)| end > now - HOUR).map(|(start, end)| (start, end - start.max(now - HOUR)));
        parts.reduce(|(start, total), (_, part)| (start, total + part))
    }
}
