//! Letters that wait to be delivered, in a mailbox for each address. They are stored before they can be taken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::alertmanager::Notification;
use crate::decision::Decision;
use crate::fingerprint::Fingerprint;
use crate::host::store::{Change, Commit};
use crate::host::telemetry::Telemetry;
use crate::metrics::{Labels, Name};
use crate::node::format::records::{self, Space};
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};

/// For each address. Beyond it the oldest letter is dropped and counted.
const MOST_LETTERS: usize = 100_000;
const FIRST_RETRY: Duration = Duration::millis(500);
const LONGEST_RETRY: Duration = Duration::minutes(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Receiver(Name),
    /// One member of a cluster, by the hash of its URL.
    Alertmanager(Name, Fingerprint),
    /// The workloads of a target.
    Workload(Name),
}

#[derive(Clone, Debug)]
pub struct Letter {
    pub number: u64,
    pub address: Address,
    /// Letters on one subject go in order. Those on others do not wait for them.
    pub subject: Name,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Decision(Decision),
    Notification(Notification),
    /// To be applied only while the workload's size is within `expected`; otherwise someone else has changed it.
    Resize {
        labels: Labels,
        to: u32,
        expected: (u32, u32),
    },
}

/// The stored letters, as far as a replica that takes over needs to know of them.
pub struct Undelivered {
    pub capacities: Vec<Arc<Letter>>,
    /// When the oldest of the others was decided.
    pub oldest_other: Time,
    /// The number of the last that is stored.
    pub covered: u64,
}

impl Letter {
    fn storing(&self) -> Change {
        Change::set(Space::Letter, records::letter::encode_key(self.number), records::letter::encode(self))
    }

    fn deleting(&self) -> Change {
        Change::delete(Space::Letter, records::letter::encode_key(self.number))
    }

    fn is_capacity(&self) -> bool {
        matches!(&self.content, Content::Resize { .. } | Content::Decision(Decision { kind: Kind::Target, .. }))
    }

    /// None for a state that lasts.
    fn decided(&self) -> Option<Time> {
        match &self.content {
            Content::Decision(decision) => Some(decision.time),
            Content::Notification(notification) => notification.decided(),
            Content::Resize { .. } => None,
        }
    }
}

impl Address {
    /// How it is known in logs and metrics.
    pub fn label(&self) -> String {
        match self {
            Address::Receiver(name) | Address::Alertmanager(name, _) => name.to_string(),
            Address::Workload(name) => format!("target/{name}"),
        }
    }
}

struct Slot {
    letter: Arc<Letter>,
    due: Time,
    failures: u32,
    /// It has been delivered, and stays only to be sent again.
    is_repeating: bool,
}

#[derive(Default)]
struct Mailbox {
    queues: BTreeMap<Name, VecDeque<Slot>>,
    /// The first letter of each subject, by when it is due.
    firsts: BTreeSet<(Time, u64, Name)>,
    count: usize,
    backlog: usize,
}

impl Mailbox {
    /// Changes the queue of a subject, and keeps the rest in step.
    fn edit<T>(&mut self, subject: &Name, change: impl FnOnce(&mut VecDeque<Slot>) -> T) -> T {
        let mut queue = self.queues.remove(subject).unwrap_or_default();
        let first = |queue: &VecDeque<Slot>| queue.front().map(|slot| (slot.due, slot.letter.number, subject.clone()));
        let backlog =
            |queue: &VecDeque<Slot>| queue.len() - usize::from(queue.front().is_some_and(|slot| slot.is_repeating));
        first(&queue).map(|first| self.firsts.remove(&first));
        let before = (queue.len(), backlog(&queue));
        let result = change(&mut queue);
        (self.count, self.backlog) = (self.count + queue.len() - before.0, self.backlog + backlog(&queue) - before.1);
        if let Some(first) = first(&queue) {
            self.firsts.insert(first);
            self.queues.insert(subject.clone(), queue);
        }
        result
    }
}

/// The mailboxes, and the changes to them that have yet to be handed to the store.
#[derive(Default)]
pub(super) struct Mail {
    boxes: BTreeMap<Address, Mailbox>,
    last_number: u64,
    /// Letters up to this number are on disk.
    released: u64,
    /// And up to this, a replica that took over would know of them.
    published: u64,
    changes: Vec<Change>,
    overflow: Vec<Address>,
    /// For each target with a workload, the time up to which its decisions have been posted.
    pub posted: BTreeMap<Name, Time>,
}

impl Mail {
    fn file(&mut self, letter: Letter) {
        let mailbox = self.boxes.entry(letter.address.clone()).or_default();
        mailbox.edit(&letter.subject.clone(), |queue| {
            queue.push_back(Slot { letter: letter.into(), due: Time::MIN, failures: 0, is_repeating: false })
        });
    }

    pub fn add(&mut self, address: &Address, subject: &Name, content: Content) {
        let crowded = self.boxes.get(address).filter(|mailbox| mailbox.count >= MOST_LETTERS);
        if let Some((_, number, subject)) = crowded.and_then(|mailbox| mailbox.firsts.first().cloned()) {
            self.withdraw(address, &subject, |letter| letter.number == number);
            self.overflow.push(address.clone());
        }
        self.last_number += 1;
        let letter = Letter { number: self.last_number, address: address.clone(), subject: subject.clone(), content };
        self.changes.push(letter.storing());
        self.file(letter);
    }

    /// Takes letters on a subject back.
    pub fn withdraw(
        &mut self,
        address: &Address,
        subject: &Name,
        is_meant: impl Fn(&Letter) -> bool,
    ) -> Vec<Arc<Letter>> {
        let mut taken = Vec::new();
        if let Some(mailbox) = self.boxes.get_mut(address) {
            mailbox.edit(subject, |queue| {
                queue.retain(|slot| is_meant(&slot.letter).then(|| taken.push(slot.letter.clone())).is_none())
            });
        }
        self.changes.extend(taken.iter().map(|letter| letter.deleting()));
        taken
    }

    pub fn letters(&self, is_meant: impl Fn(&Address) -> bool) -> Vec<Arc<Letter>> {
        let boxes = self.boxes.iter().filter(|(address, _)| is_meant(address));
        boxes.flat_map(|(_, mailbox)| mailbox.queues.values().flatten()).map(|slot| slot.letter.clone()).collect()
    }

    /// Uses up a number, so that a change with no letter is news all the same.
    pub fn note_change(&mut self) {
        self.last_number += 1;
    }

    fn withdraw_all(&mut self, is_meant: impl Fn(&Letter) -> bool) {
        for letter in self.letters(|_| true).iter().filter(|letter| is_meant(letter)) {
            self.withdraw(&letter.address, &letter.subject, |other| other.number == letter.number);
        }
    }
}

pub struct Outbox {
    mail: Mutex<Mail>,
    /// Changes when there are new letters to take.
    pub news: watch::Sender<()>,
    telemetry: Arc<Telemetry>,
}

impl Outbox {
    pub fn new(mut stored: Vec<Letter>, telemetry: Arc<Telemetry>) -> Outbox {
        stored.sort_by_key(|letter| letter.number);
        let last_number = stored.last().map_or(0, |letter| letter.number);
        let mut mail = Mail { last_number, released: last_number, ..Mail::default() };
        stored.into_iter().for_each(|letter| mail.file(letter));
        Outbox { mail: Mutex::new(mail), news: watch::Sender::new(()), telemetry }
    }

    fn mail(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the letters that a commit calls for, and returns what the store must do for them.
    pub fn post(&self, commit: &Commit, troubles_changed: bool) -> Vec<Change> {
        self.write(|mail| super::post::letters(mail, commit, troubles_changed))
    }

    /// The same for decisions of the desk.
    pub fn post_decisions(&self, policies: &PolicySet, decisions: &[Decision]) -> Vec<Change> {
        self.write(|mail| {
            decisions.iter().for_each(|decision| super::post::to_receivers(mail, policies, policies, decision))
        })
    }

    fn write(&self, write: impl FnOnce(&mut Mail)) -> Vec<Change> {
        let mut mail = self.mail();
        write(&mut mail);
        mail.overflow
            .drain(..)
            .for_each(|address| self.telemetry.undelivered.with_label_values(&[address.label()]).inc());
        std::mem::take(&mut mail.changes)
    }

    /// All that has been posted is on disk.
    pub fn release(&self) {
        let mail = &mut *self.mail();
        if std::mem::replace(&mut mail.released, mail.last_number) != mail.last_number {
            self.news.send_replace(());
        }
    }

    /// Letters up to this number may go.
    pub fn publish(&self, number: u64) {
        if std::mem::replace(&mut self.mail().published, number) != number {
            self.news.send_replace(());
        }
    }

    pub fn undelivered(&self) -> Undelivered {
        let mail = self.mail();
        let (capacities, others): (Vec<_>, Vec<_>) =
            mail.letters(|_| true).into_iter().partition(|letter| letter.is_capacity());
        Undelivered {
            capacities,
            oldest_other: others.iter().filter_map(|letter| letter.decided()).min().unwrap_or(Time::MAX),
            covered: mail.released,
        }
    }

    /// As a standby: drops what the leader has delivered, and all capacities, which are the leader's to decide.
    pub fn defer(&self, delivered: Time) -> Vec<Change> {
        self.write(|mail| {
            mail.withdraw_all(|letter| letter.is_capacity() || letter.decided().is_some_and(|time| time < delivered))
        })
    }

    /// Takes over the capacities that a leader left undelivered.
    pub fn adopt(&self, letters: Vec<Letter>) -> Vec<Change> {
        self.write(|mail| {
            letters
                .into_iter()
                .for_each(|Letter { address, subject, content, .. }| mail.add(&address, &subject, content))
        })
    }

    /// The stored letter that is due first, and when.
    pub fn next(&self, address: &Address) -> Option<(Time, Arc<Letter>)> {
        let mail = self.mail();
        let mailbox = mail.boxes.get(address)?;
        let (due, _, subject) =
            mailbox.firsts.iter().find(|(_, number, _)| *number <= mail.released.min(mail.published))?;
        Some((*due, mailbox.queues.get(subject)?.front()?.letter.clone()))
    }

    pub fn remove(&self, letter: &Letter) -> Vec<Change> {
        let mut mail = self.mail();
        mail.withdraw(&letter.address, &letter.subject, |other| other.number == letter.number);
        std::mem::take(&mut mail.changes)
    }

    /// Keeps a letter for another attempt: after `repeat` if it was delivered, and else after a growing pause.
    /// Returns how often it has failed in a row.
    pub fn keep(&self, now: Time, letter: &Letter, repeat: Option<Duration>) -> u32 {
        let change = |queue: &mut VecDeque<Slot>| {
            let slot = queue.front_mut().filter(|slot| slot.letter.number == letter.number)?;
            slot.due =
                now + repeat.unwrap_or(FIRST_RETRY.times(2_f64.powi(slot.failures.min(20) as i32)).min(LONGEST_RETRY));
            (slot.failures, slot.is_repeating) = if repeat.is_some() { (0, true) } else { (slot.failures + 1, false) };
            Some(slot.failures)
        };
        self.mail()
            .boxes
            .get_mut(&letter.address)
            .and_then(|mailbox| mailbox.edit(&letter.subject, change))
            .unwrap_or(0)
    }

    /// Drops the letters of an address that no longer exists.
    pub fn close(&self, address: &Address) -> Vec<Change> {
        let slots =
            self.mail().boxes.remove(address).into_iter().flat_map(|mailbox| mailbox.queues.into_values().flatten());
        slots.map(|slot| slot.letter.deleting()).collect()
    }

    /// The time up to which every change to a workload has been applied or given up.
    pub fn settled(&self, target: &Name, subject: &Name) -> Time {
        let mail = self.mail();
        let is_waiting = mail
            .boxes
            .get(&Address::Workload(target.clone()))
            .is_some_and(|mailbox| mailbox.queues.contains_key(subject));
        mail.posted.get(target).copied().filter(|_| !is_waiting).unwrap_or(Time::MIN)
    }

    /// How many letters wait at each address.
    pub fn backlog(&self) -> BTreeMap<Address, usize> {
        self.mail().boxes.iter().map(|(address, mailbox)| (address.clone(), mailbox.backlog)).collect()
    }
}
