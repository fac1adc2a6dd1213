//! Which messages a decision calls for, and which earlier ones they replace.

use super::commit::Troubles;
use super::journal::Journal;
use super::message::{Address, Content, Expected, Message, Notification};
use super::outbox::Outbox;
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::metrics::Name;
use crate::policy::{EventKind, Kind, Policy, PolicySet, Receiver, ReceiverKind, Workload};
use crate::time::Time;

/// Writes messages into the outbox, and so into the journal.
pub(super) struct Post<'a> {
    pub outbox: &'a mut Outbox,
    pub journal: &'a mut Journal,
}

impl Post<'_> {
    /// The last decision of a deleted policy goes where its others went `before`.
    pub fn decision(&mut self, policies: &PolicySet, before: Option<&PolicySet>, decision: &Decision) {
        if let Detail::Change { shadow: true, .. } = decision.detail {
            return;
        }
        let current = policies.find(decision.kind, &decision.name);
        let Some(policy) = current.or_else(|| before?.find(decision.kind, &decision.name)) else { return };
        let names = if decision.only_to.is_empty() { &policy.common.notify } else { &decision.only_to };
        for receiver in names.iter().filter_map(|name| policies.receiver(name)) {
            for address in Address::of_receiver(receiver) {
                self.tell(receiver, &address, policy, decision);
            }
        }
        if let (Some(target), &Detail::Change { from, to, .. }) = (current, &decision.detail)
            && let Some(Workload::Kubernetes { .. }) = policies.targets[target.index].workload
            // A workload is already at the size that was adopted from it, and at one that only a receiver is told.
            && decision.event != EventKind::Adopt
            && decision.only_to.is_empty()
        {
            self.resize(decision, from, to);
        }
    }

    fn tell(&mut self, receiver: &Receiver, address: &Address, policy: Policy, decision: &Decision) {
        let (event, subject) = (decision.event, || subject(decision));
        // A restart for a stall that is over would only do harm.
        if matches!(receiver.kind, ReceiverKind::Command { .. }) && event.ends_trouble() {
            let begins = |old: &Message| matches!(&old.content, Content::Decision(old) if old.event.begins_trouble());
            self.outbox.withdraw(self.journal, address, &subject(), begins);
        }
        if !receiver.takes(event) {
            return;
        }
        if address.is_alertmanager() {
            // Troubles reach it as states, not as decisions.
            if !event.begins_trouble() && !event.ends_trouble() {
                let notification = Notification::of_event(policy, decision);
                self.replace(address, &notification.subject(), Content::Notification(notification));
            }
        } else if decision.kind == Kind::Target {
            self.replace(address, &subject(), Content::Decision(decision.clone()));
        } else {
            self.outbox.add(self.journal, address, &subject(), Content::Decision(decision.clone()));
        }
    }

    fn replace(&mut self, address: &Address, subject: &Name, content: Content) {
        self.outbox.withdraw(self.journal, address, subject, |_| true);
        self.outbox.add(self.journal, address, subject, content);
    }

    fn resize(&mut self, decision: &Decision, from: u32, to: u32) {
        let (address, subject) = (Address::Workload(decision.name.clone()), subject(decision));
        // The workload may be at any size that the messages which this replaces started from.
        let mut expected = Expected { least: from, most: from };
        for replaced in self.outbox.withdraw(self.journal, &address, &subject, |_| true) {
            if let Content::Resize { expected: earlier, .. } = replaced.content {
                expected = Expected { least: expected.least.min(earlier.least), most: expected.most.max(earlier.most) };
            }
        }
        self.outbox.add(
            self.journal,
            &address,
            &subject,
            Content::Resize { labels: decision.labels.clone(), to, expected },
        );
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
    Message::subject_of(decision.kind, &decision.name, &decision.labels)
}

/// What Alertmanagers should know of a stream.
pub(super) fn troubles(snapshot: &Snapshot, stream: &str) -> Troubles {
    let policies = &snapshot.policies;
    let mut troubles = Troubles::new();
    for policy in policies.in_stream(stream) {
        let event = if policy.kind == Kind::Watchdog { EventKind::Trip } else { EventKind::Fire };
        let receivers = policy.common.notify.iter().filter_map(|name| policies.receiver(name));
        let addresses = receivers.filter(|receiver| receiver.takes(event)).flat_map(Address::of_receiver);
        for address in addresses.filter(Address::is_alertmanager) {
            for trouble in troubles_of(snapshot, policy) {
                troubles.insert((address.clone(), trouble.subject()), trouble);
            }
        }
    }
    troubles
}

/// The instances of a policy that are tripped or firing.
fn troubles_of(snapshot: &Snapshot, policy: Policy) -> Vec<Notification> {
    let (policies, index) = (&snapshot.policies, policy.index);
    match policy.kind {
        Kind::Watchdog => {
            let tripped = snapshot.watchdogs[index].queues.iter().filter_map(|(labels, queue)| {
                let since = queue.tripped?;
                Some(Notification::of_trouble(
                    policy,
                    labels,
                    since,
                    queue.told.map(|(_, depth)| depth),
                    queue.explain(&policies.watchdogs[index]).join(" "),
                ))
            });
            tripped.collect()
        }
        Kind::Alert => {
            let firing = snapshot.alerts[index].signals.iter().filter_map(|(labels, signal)| {
                let since = signal.firing?;
                Some(Notification::of_trouble(
                    policy,
                    labels,
                    since,
                    signal.fired_on,
                    signal.why(policies, &policies.alerts[index]),
                ))
            });
            firing.collect()
        }
        Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => Vec::new(),
    }
}
