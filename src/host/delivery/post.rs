//! Which letters a commit calls for, and which earlier ones they replace.

use std::collections::BTreeMap;

use super::alertmanager::Notification;
use super::outbox::{Address, Content, Letter, Mail};
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::fingerprint::Fingerprint;
use crate::host::store::Commit;
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind, Policy, PolicySet, Receiver, ReceiverKind};
use crate::time::Time;

pub fn subject(kind: Kind, name: &str, labels: &Labels) -> Name {
    format!("{kind}/{name}{labels}").into()
}

pub fn addresses(receiver: &Receiver) -> Vec<Address> {
    let name = || receiver.name.clone();
    match &receiver.kind {
        ReceiverKind::Alertmanager(urls) => {
            urls.iter().map(|url| Address::Alertmanager(name(), Fingerprint::of([url.as_str()]))).collect()
        }
        _ => vec![Address::Receiver(name())],
    }
}

pub(super) fn letters(mail: &mut Mail, commit: &Commit, troubles_changed: bool) {
    let policies = &commit.snapshot.policies;
    for decision in
        commit.decisions.iter().filter(|decision| !matches!(decision.detail, Detail::Change { shadow: true, .. }))
    {
        to_receivers(mail, policies, commit.before.as_ref().unwrap_or(policies), decision);
        if let (&Detail::Change { from, to, .. }, Some(policy)) =
            (&decision.detail, policies.find(decision.kind, &decision.name))
        {
            mail.note_change();
            // A workload is already at the size that was adopted from it.
            if decision.event != EventKind::Adopt {
                to_workload(mail, &commit.snapshot, policy, &decision.labels, from, to);
            }
        }
    }
    for target in
        policies.targets.iter().filter(|target| target.workload.is_some() && target.common.stream == commit.stream)
    {
        mail.posted
            .insert(target.common.name.clone(), commit.time.max(commit.snapshot.counters.ticked.unwrap_or(Time::MIN)));
    }
    if troubles_changed {
        reconcile_alertmanagers(mail, commit);
    }
}

/// The last decision of a deleted policy goes where its others went `before`.
pub(super) fn to_receivers(mail: &mut Mail, policies: &PolicySet, before: &PolicySet, decision: &Decision) {
    let Some(policy) = [policies, before].into_iter().find_map(|set| set.find(decision.kind, &decision.name)) else {
        return;
    };
    for receiver in policy.common.notify.iter().filter_map(|name| policies.receiver(name)) {
        to_receiver(mail, receiver, policy, decision);
    }
}

fn to_receiver(mail: &mut Mail, receiver: &Receiver, policy: Policy, decision: &Decision) {
    let (event, subject) = (decision.event, || subject(decision.kind, &decision.name, &decision.labels));
    for address in addresses(receiver) {
        match receiver.kind {
            // A restart for a stall that is over would only do harm.
            ReceiverKind::Command { .. } if event.ends_trouble() => {
                mail.withdraw(
                    &address,
                    &subject(),
                    |letter| matches!(&letter.content, Content::Decision(old) if old.event.begins_trouble()),
                );
            }
            // Troubles reach Alertmanager as states, not as decisions.
            ReceiverKind::Alertmanager(_) if event.begins_trouble() || event.ends_trouble() => continue,
            _ => {}
        }
        if !receiver.takes(event) {
            continue;
        }
        if let ReceiverKind::Alertmanager(_) = receiver.kind {
            let notification = Notification::of_event(policy, decision);
            replace(mail, &address, &notification.subject(), Content::Notification(notification));
        } else if decision.kind == Kind::Target {
            replace(mail, &address, &subject(), Content::Decision(decision.clone()));
        } else {
            mail.add(&address, &subject(), Content::Decision(decision.clone()));
        }
    }
}

fn replace(mail: &mut Mail, address: &Address, subject: &Name, content: Content) {
    mail.withdraw(address, subject, |_| true);
    mail.add(address, subject, content);
}

fn to_workload(mail: &mut Mail, snapshot: &Snapshot, policy: Policy, labels: &Labels, from: u32, to: u32) {
    if snapshot.policies.targets.get(policy.index).is_none_or(|target| target.workload.is_none()) {
        return;
    }
    let (address, subject) =
        (Address::Workload(policy.common.name.clone()), subject(Kind::Target, &policy.common.name, labels));
    // The workload may be at any size that the letters which this replaces started from.
    let expected = mail.withdraw(&address, &subject, |_| true).iter().fold((from, from), |(low, high), letter| {
        match letter.content {
            Content::Resize { expected, .. } => (low.min(expected.0), high.max(expected.1)),
            _ => (low, high),
        }
    });
    mail.add(&address, &subject, Content::Resize { labels: labels.clone(), to, expected });
}

/// A trouble's letter stays in the outbox to be sent again. So whatever ends it, or changes its labels or receivers,
/// shows as a difference between the troubles and the letters.
fn reconcile_alertmanagers(mail: &mut Mail, Commit { time, stream, snapshot, .. }: &Commit) {
    let policies = &snapshot.policies;
    let mut wanted = BTreeMap::new();
    for policy in policies.in_stream(stream).filter(|policy| !policy.common.notify.is_empty()) {
        let (event, troubles) = troubles(snapshot, policy);
        let receivers = policy
            .common
            .notify
            .iter()
            .filter_map(|name| policies.receiver(name))
            .filter(|receiver| receiver.takes(event));
        for address in receivers.flat_map(addresses).filter(|address| matches!(address, Address::Alertmanager(..))) {
            wanted.extend(troubles.iter().map(|trouble| ((address.clone(), trouble.subject()), trouble.clone())));
        }
    }
    for letter in mail.letters(|address| matches!(address, Address::Alertmanager(..))) {
        let Letter { address, subject, content: Content::Notification(sent), .. } = &*letter else { continue };
        let is_elsewhere = policies.find(sent.kind, &sent.name).is_some_and(|policy| policy.common.stream != *stream);
        let key = (address.clone(), subject.clone());
        match wanted.get(&key) {
            _ if is_elsewhere || !sent.is_lasting() => {}
            Some(trouble) if trouble.says_the_same_as(sent) => drop(wanted.remove(&key)),
            Some(_) => {}
            None => replace(mail, address, subject, Content::Notification(sent.ended_at(*time))),
        }
    }
    wanted
        .into_iter()
        .for_each(|((address, subject), trouble)| replace(mail, &address, &subject, Content::Notification(trouble)));
}

/// The instances of a policy that are tripped or firing, and the event that began that.
fn troubles(snapshot: &Snapshot, policy: Policy) -> (EventKind, Vec<Notification>) {
    let (policies, index) = (&snapshot.policies, policy.index);
    match policy.kind {
        Kind::Watchdog => {
            let queues = snapshot.watchdogs[index].queues.iter().filter_map(|(labels, queue)| {
                Some(Notification::of_trouble(
                    policy,
                    labels,
                    queue.tripped?,
                    queue.explain(&policies.watchdogs[index]).join(" "),
                ))
            });
            (EventKind::Trip, queues.collect())
        }
        Kind::Alert => {
            let signals = snapshot.alerts[index].signals.iter().filter_map(|(labels, signal)| {
                Some(Notification::of_trouble(
                    policy,
                    labels,
                    signal.firing?,
                    signal.why(policies, &policies.alerts[index]),
                ))
            });
            (EventKind::Fire, signals.collect())
        }
        _ => (EventKind::Fire, Vec::new()),
    }
}
