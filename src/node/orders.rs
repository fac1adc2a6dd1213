//! The orders that streams have yet to answer, and what came of those that someone waits for.

use std::collections::BTreeMap;

use super::command::OrderId;
use crate::control::Forgetting;
use crate::decision::Decision;

/// A client that has hung up never comes for its outcome.
const MOST_OUTCOMES: usize = 256;

#[derive(Default)]
pub(super) struct Orders {
    last: OrderId,
    /// How many streams have yet to answer each.
    unanswered: BTreeMap<OrderId, usize>,
    /// How many all their streams have answered.
    pub obeyed: u64,
    outcomes: BTreeMap<OrderId, Outcome>,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub decisions: Vec<Decision>,
    /// If that is what was ordered. It goes into the logbook only if it leads to something.
    pub forgetting: Option<Forgetting>,
}

impl Orders {
    /// A new one, for so many streams.
    pub fn open(&mut self, streams: usize) -> OrderId {
        self.last.0 += 1;
        if streams > 0 {
            self.unanswered.insert(self.last, streams);
        }
        self.last
    }

    pub fn is_obeyed(&self, order: OrderId) -> bool {
        !self.unanswered.contains_key(&order)
    }

    /// Returns whether it was the last that was missing.
    pub fn count_answer(&mut self, order: OrderId) -> bool {
        let Some(left) = self.unanswered.get_mut(&order) else { return false };
        *left -= 1;
        if *left > 0 {
            return false;
        }
        self.unanswered.remove(&order);
        self.obeyed += 1;
        true
    }

    pub fn await_outcome(&mut self, order: OrderId, forgetting: Option<Forgetting>) {
        self.outcomes.insert(order, Outcome { decisions: Vec::new(), forgetting });
        if self.outcomes.len() > MOST_OUTCOMES {
            self.outcomes.pop_first();
        }
    }

    pub fn outcome(&mut self, order: OrderId) -> Option<&mut Outcome> {
        self.outcomes.get_mut(&order)
    }

    pub fn take_decisions(&mut self, order: OrderId) -> Vec<Decision> {
        self.outcomes.remove(&order).unwrap_or_default().decisions
    }
}
