//! Which messages a decision calls for, and which earlier ones they replace.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::commit::Troubles;
use super::journal::Journal;
use super::message::{Address, Content, Expected, Message, Notification, Resize};
use super::outbox::Outbox;
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{EventKind, Kind, Policy, PolicySet, Receiver, ReceiverKind};
use crate::rules::Trouble;
use crate::time::Time;

/// Writes messages into the outbox, and so into the journal.
pub(super) struct Post<'a> {
    pub outbox: &'a mut Outbox,
    pub journal: &'a mut Journal,
}

impl Post<'_> {
    /// The end of a trouble goes where its beginning went `before`, even if the policy or the receiver is deleted.
    pub fn decision(&mut self, policies: &PolicySet, before: Option<&PolicySet>, decision: &Decision) {
        if decision.silenced || matches!(decision.detail, Detail::Change { shadow: true, .. }) {
            return;
        }
        match (decision.event, &decision.detail) {
            (EventKind::Silence, _) => self.withdraw_pages(decision),
            // The capacity is dropped. Its workload may never have existed, and a resize is not given up.
            (EventKind::Forget, Detail::Control { size: Some(_), .. }) => {
                let subject = Message::subject_of(decision.kind, &decision.name, &decision.labels);
                self.outbox.withdraw(self.journal, &Address::Workload(decision.name.clone()), &subject, |_| true);
            }
            _ => {}
        }
        let current = policies.find(decision.kind, &decision.name);
        let Some(policy) = current.or_else(|| before?.find(decision.kind, &decision.name)) else { return };
        let names = if decision.only_to.is_empty() { &policy.common.notify } else { &decision.only_to };
        let removed = |name: &Name| before.filter(|_| decision.event.ends_trouble())?.receiver(name);
        for receiver in names.iter().filter_map(|name| policies.receiver(name).or_else(|| removed(name))) {
            for address in Address::of_receiver(receiver) {
                self.tell(receiver, &address, policy, decision);
            }
        }
        if let (Some(target), &Detail::Change { from, to, manual, .. }) = (current, &decision.detail)
            && let Some(workload) = policies.targets[target.index].kubernetes()
            // A workload is already at the size that was adopted from it, and at one that only a receiver is told.
            && decision.event != EventKind::Adopt
            && decision.only_to.is_empty()
        {
            // Whoever sets a size by hand means it, whatever the workload has.
            let expected = if manual { Expected::ANY } else { Expected { least: from, most: from } };
            self.resize(decision, workload.fingerprint(), expected, (from, to));
        }
    }

    /// Moves what waits for a receiver to the one that has taken its place under another name. In two mailboxes, an old
    /// `resolve` could arrive after a new `fire`.
    pub fn follow_renamings(&mut self, before: &PolicySet, next: &PolicySet) {
        let heir = |message: &Message| {
            let (Address::Receiver(name), Content::Decision(decision)) = (&message.address, &message.content) else {
                return None;
            };
            let [old, new] = [before, next].map(|set| Some(&set.find(decision.kind, &decision.name)?.common.notify));
            let (old, new, former) = (old?, new.filter(|new| !new.contains(name))?, before.receiver(name)?);
            let mut added = new.iter().filter(|name| !old.contains(name)).filter_map(|name| next.receiver(name));
            let heir = added.find(|added| added.has_same_destination(former) && added.takes(decision.event))?;
            Some(Address::Receiver(heir.name.clone()))
        };
        for message in self.outbox.withdraw_all(self.journal, |message| heir(message).is_some()) {
            if let Some(address) = heir(&message) {
                self.outbox.add(self.journal, &address, &message.subject, message.content.clone());
            }
        }
    }

    /// For a new set. A receiver that a policy no longer notifies will not hear how things go on.
    pub fn outdate_orphans(&mut self, policies: &PolicySet) {
        let is_orphan = |message: &&Arc<Message>| {
            let (Address::Receiver(name), Content::Decision(decision)) = (&message.address, &message.content) else {
                return false;
            };
            let policy = policies.find(decision.kind, &decision.name);
            !message.is_a_farewell() && policy.is_none_or(|policy| !policy.common.notify.contains(name))
        };
        let orphans = self.outbox.messages().filter(is_orphan);
        let subjects: BTreeSet<_> = orphans.map(|message| (message.address.clone(), message.subject.clone())).collect();
        for (address, subject) in subjects {
            self.outbox.outdate(&address, &subject);
        }
    }

    /// Takes back those that a new silence covers. What still fires is sent at its end.
    fn withdraw_pages(&mut self, silence: &Decision) {
        let is_covered = |message: &Message| {
            let Content::Decision(page) = &message.content else { return false };
            let is_same_policy = (page.kind, &page.name) == (silence.kind, &silence.name);
            is_same_policy && page.event.begins_trouble() && silence.labels.is_subset_of(&page.labels)
        };
        self.outbox.withdraw_all(self.journal, is_covered);
    }

    fn tell(&mut self, receiver: &Receiver, address: &Address, policy: Policy, decision: &Decision) {
        let (event, subject) = (decision.event, || subject(decision));
        // A restart for a stall that is over would only do harm.
        if matches!(receiver.kind, ReceiverKind::Command { .. }) && event.ends_trouble() {
            let begins = |old: &Message| matches!(&old.content, Content::Decision(old) if old.event.begins_trouble());
            self.outbox.withdraw(self.journal, address, &subject(), begins);
        }
        if !receiver.takes(event) {
            if decision.tells_a_state() {
                self.outbox.outdate(address, &subject());
            }
            return;
        }
        if address.is_alertmanager() {
            // Troubles reach it as states, not as decisions.
            if !event.begins_trouble() && !event.ends_trouble() {
                let notification = Notification::of_event(policy, decision);
                self.replace(address, &notification.subject(), Content::Notification(notification));
            }
        } else if decision.is_capacity() {
            self.replace(address, &subject(), Content::Decision(decision.clone()));
        } else {
            self.outbox.add(self.journal, address, &subject(), Content::Decision(decision.clone()));
        }
    }

    fn replace(&mut self, address: &Address, subject: &Name, content: Content) {
        self.outbox.withdraw(self.journal, address, subject, |_| true);
        self.outbox.add(self.journal, address, subject, content);
    }

    fn resize(&mut self, decision: &Decision, workload: Fingerprint, mut expected: Expected, (from, to): (u32, u32)) {
        let (address, subject) = (Address::Workload(decision.name.clone()), subject(decision));
        self.outbox.supersede(self.journal, &address, &subject, |replaced| {
            let mut reason = decision.reason.clone();
            for message in replaced {
                if let Content::Resize(earlier) = &message.content
                    && earlier.workload.is_none_or(|earlier| earlier == workload)
                {
                    // The workload may be at any size that this one started from, so even a reduce may raise it.
                    expected = expected.joined(earlier.expected);
                    reason = format!(
                        "its capacity went from {from} to {to} while an earlier change was waiting, as {}",
                        decision.reason
                    );
                }
            }
            Content::Resize(Resize { workload: Some(workload), labels: decision.labels.clone(), to, expected, reason })
        });
    }

    /// A trouble's message stays in the outbox to be sent again. So whatever ends it, or changes its labels or
    /// receivers, shows as a difference between a stream's troubles and the messages.
    pub fn troubles(&mut self, now: Time, policies: &PolicySet, stream: Option<&Name>, mut troubles: Troubles) {
        for message in self.outbox.messages_to_alertmanagers().cloned().collect::<Vec<_>>() {
            let Message { address, subject, content: Content::Notification(sent), .. } = &*message else { continue };
            let owner = policies.find(sent.kind, &sent.name).map(|policy| &policy.common.stream);
            if !sent.is_lasting() || (owner.is_some() && owner != stream) {
                continue;
            }
            let key = (address.clone(), subject.clone());
            match troubles.get(&key) {
                None => self.replace(address, subject, Content::Notification(sent.ended_at(now))),
                Some(trouble) if trouble.says_the_same_as(sent) => {
                    troubles.remove(&key);
                }
                Some(_) => {}
            }
        }
        for ((address, subject), trouble) in troubles {
            self.replace(&address, &subject, Content::Notification(trouble));
        }
    }
}

fn subject(decision: &Decision) -> Name {
    let subject = Message::subject_of(decision.kind, &decision.name, &decision.labels);
    // A capacity replaces all that waits on its subject.
    if decision.kind == Kind::Target && !decision.is_capacity() { format!("control/{subject}").into() } else { subject }
}

/// What Alertmanagers should know of a stream.
pub(super) fn troubles(snapshot: &Snapshot, stream: &str) -> Troubles {
    let policies = &snapshot.policies;
    let mut troubles = Troubles::new();
    for policy in policies.in_stream(stream) {
        let event = EventKind::of_trouble(policy.kind);
        let receivers = policy.common.notify.iter().filter_map(|name| policies.receiver(name));
        let addresses = receivers.filter(|receiver| receiver.takes(event)).flat_map(Address::of_receiver);
        for address in addresses.filter(Address::is_alertmanager) {
            for Trouble { labels, since, value, reason } in snapshot.troubles(policy) {
                // One that it has heard of stays under a silence too, or it would announce that as resolved.
                if snapshot.silences(policy).is_none_or(|silences| !silences.untold.contains(&labels)) {
                    let notification = Notification::of_trouble(policy, &labels, since, value, reason);
                    troubles.insert((address.clone(), notification.subject()), notification);
                }
            }
        }
    }
    troubles
}
