//! The silences of an alert or a watchdog. It goes on deciding, and its decisions are marked so that none is sent.

use std::collections::BTreeSet;

use crate::control::{Because, Terms};
use crate::decision::{Decision, Detail, Subject};
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Silences {
    pub list: Vec<Terms>,
    /// The instances whose trouble began under a silence, so that nobody has heard of it.
    pub untold: BTreeSet<Labels>,
}

/// An instance that fires or is tripped.
pub struct Trouble {
    pub labels: Labels,
    pub since: Time,
    /// The one that it began with.
    pub value: Option<f64>,
    pub reason: String,
}

/// The policy that some silences belong to, at a moment.
#[derive(Clone, Copy)]
pub struct Silenced<'a> {
    pub now: Time,
    pub kind: Kind,
    pub name: &'a Name,
}

impl<'a> Silenced<'a> {
    fn subject(self, labels: &'a Labels) -> Subject<'a> {
        Subject { time: self.now, kind: self.kind, name: self.name, labels }
    }
}

impl Silences {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && self.untold.is_empty()
    }

    /// Of those that cover an instance, the one that lasts longest.
    pub fn of(&self, instance: &Labels) -> Option<&Terms> {
        self.list.iter().filter(|terms| terms.covers(instance)).max_by_key(|terms| terms.until)
    }

    /// It replaces one with the same labels.
    pub fn begin(&mut self, policy: Silenced, terms: &Terms) -> Decision {
        self.list.retain(|earlier| earlier.labels != terms.labels);
        self.list.push(terms.clone());
        let reason = format!("it was silenced by hand{terms}");
        policy.subject(&terms.labels).decides(EventKind::Silence, Detail::begins(terms, None), reason)
    }

    /// Marks the policy's new decisions that are not to be sent. The end of a trouble goes wherever its start went, so
    /// that no incident stays open for good.
    pub fn hold_back(&mut self, decisions: &mut [Decision]) {
        for decision @ &mut Decision { time, event, .. } in decisions {
            let labels = &decision.labels;
            let is_covered = self.of(labels).is_some_and(|terms| !terms.is_over(time));
            decision.silenced = if event.ends_trouble() { self.untold.remove(labels) } else { is_covered };
            if event.begins_trouble() && !is_covered {
                self.untold.remove(labels);
            } else if event.begins_trouble() && !matches!(decision.detail, Detail::Lasting { .. }) {
                self.untold.insert(labels.clone());
            }
        }
    }

    /// Takes out those that `ends` picks.
    pub fn take(&mut self, ends: impl Fn(&Terms) -> bool) -> Vec<Terms> {
        self.list.extract_if(.., |terms| ends(terms)).collect()
    }

    /// Tells of the end of silences, which someone may have asked for `by_hand`, and of the troubles that they hid.
    pub fn announce_end(
        &mut self,
        policy: Silenced,
        ended: &[Terms],
        by_hand: Option<&Terms>,
        troubles: Vec<Trouble>,
    ) -> Vec<Decision> {
        let how = by_hand.map_or("has ended".into(), |terms| format!("was ended by hand{}", Because(&terms.reason)));
        let mut decisions = Vec::new();
        for Terms { labels, .. } in ended {
            let detail = Detail::Control { manual: by_hand.is_some(), until: None, size: None };
            decisions.push(policy.subject(labels).decides(EventKind::Unsilence, detail, format!("its silence {how}")));
        }
        for Trouble { labels, since, value, reason } in troubles {
            if ended.iter().any(|terms| terms.covers(&labels)) && self.of(&labels).is_none() {
                self.untold.remove(&labels);
                let (event, detail) = (EventKind::of_trouble(policy.kind), Detail::Lasting { since, value });
                decisions.push(policy.subject(&labels).decides(
                    event,
                    detail,
                    format!("its silence is over: {reason}"),
                ));
            }
        }
        decisions
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        for terms in &mut self.list {
            terms.jump(jump);
        }
    }
}
