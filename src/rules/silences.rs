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

/// What a standby hears of a policy's silences. It cannot tell by itself what has been sent, since it may have started
/// later than a trouble did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SilencesOfLeader {
    pub list: Vec<Terms>,
    /// None if there was no room for it.
    pub untold: Option<BTreeSet<Labels>>,
}

/// An instance that fires or is tripped.
pub struct Trouble {
    pub labels: Labels,
    pub since: Time,
    /// The one that it began with.
    pub value: Option<f64>,
    pub reason: String,
}

impl Trouble {
    pub fn tell_again(self, policy: PolicyAt, occasion: &str) -> Decision {
        let Trouble { labels, since, value, reason } = self;
        let reason = format!("{occasion}, and it is not over: {reason}");
        policy.subject(&labels).decides(EventKind::of_trouble(policy.kind), Detail::Lasting { since, value }, reason)
    }
}

/// An alert or a watchdog at a moment.
#[derive(Clone, Copy)]
pub struct PolicyAt<'a> {
    pub now: Time,
    pub kind: Kind,
    pub name: &'a Name,
}

impl<'a> PolicyAt<'a> {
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
    pub fn begin(&mut self, policy: PolicyAt, terms: &Terms) -> Decision {
        self.list.retain(|earlier| earlier.labels != terms.labels);
        self.list.push(terms.clone());
        let reason = format!("it was silenced by hand{terms}");
        policy.subject(&terms.labels).decides(EventKind::Silence, Detail::begins(terms, None), reason)
    }

    /// Marks the policy's new decisions that are not to be sent. The end of a trouble goes wherever its start went, so
    /// that no incident stays open for good.
    pub fn hold_back(&mut self, decisions: &mut [Decision]) {
        for decision in decisions {
            let labels = &decision.labels;
            let is_covered = self.of(labels).is_some_and(|terms| !terms.is_over(decision.time));
            if decision.event.ends_trouble() {
                decision.silenced = self.untold.remove(labels);
            } else if is_covered {
                decision.silenced = true;
                let is_repeat = matches!(decision.detail, Detail::Lasting { .. });
                if decision.event.begins_trouble() && !is_repeat {
                    self.untold.insert(labels.clone());
                }
            } else if decision.event.begins_trouble() {
                self.untold.remove(labels);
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
        policy: PolicyAt,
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
        for trouble in troubles {
            if ended.iter().any(|terms| terms.covers(&trouble.labels)) && self.of(&trouble.labels).is_none() {
                self.untold.remove(&trouble.labels);
                decisions.push(trouble.tell_again(policy, "its silence has ended"));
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
