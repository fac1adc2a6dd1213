//! Messages that wait to be delivered, in a mailbox for each address: their order, their retries, and what they must
//! wait for. Every time here is an uptime.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::commit::Change;
use super::format::records::{self, Space};
use super::journal::Journal;
use super::message::{Address, Content, Message, Resize};
use super::retry::{DeliveryError, Failures, LONGEST_RETRY, Rest};
use super::turns::{Head, Moment, Turns};
use crate::metrics::Name;
use crate::time::Duration;

/// For each address. Beyond it a message of whoever has the most is dropped and counted.
const MOST_MESSAGES: usize = 100_000;
/// Alertmanager resolves an alert that is not sent again.
const RESEND: Duration = Duration::minutes(1);
/// How long the messages of an address that an edit removed wait for its return.
const FAREWELL: Duration = Duration::minutes(1);

/// The stamps up to which messages may leave.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Gates {
    /// Every message is on disk first.
    pub stored: u64,
    /// A capacity also reaches the Lease first, so that the next leader knows of it.
    pub published: u64,
}

impl Gates {
    fn admit(self, message: &Message) -> bool {
        message.number <= self.stored && (message.number <= self.published || message.capacity().is_none())
    }
}

pub enum NextDelivery {
    Send(Arc<Message>),
    /// For so long, unless there is news.
    Wait(Duration),
    /// The policies have no such address.
    Closed,
}

/// For all addresses with one label.
#[derive(Clone, Debug, Default)]
pub struct DeliveryCounts {
    /// None once the address is gone.
    pub backlog: Option<usize>,
    pub failures: u64,
    pub abandoned: u64,
    /// Why the last attempt that failed did so.
    pub last_failure: Option<String>,
    /// When a message was last given up, and why.
    pub last_loss: Option<(Duration, String)>,
}

struct Queued {
    message: Arc<Message>,
    /// Its number, or that of the message whose place in line it has taken.
    place: u64,
    due: Duration,
    failures: Failures,
    /// Why the last attempt failed. It is kept only for a resize, since a receiver's messages mostly fail alike.
    error: Option<String>,
    /// It has been delivered, and stays only to be sent again.
    is_repeating: bool,
    /// What it says is no longer so, or may change without a further message.
    is_outdated: bool,
}

#[derive(Default)]
struct Mailbox {
    queues: BTreeMap<Name, VecDeque<Queued>>,
    turns: Turns,
    backlog: usize,
    rest: Rest,
    gone_since: Option<Duration>,
}

impl Mailbox {
    /// Changes the queue of a subject, and keeps the rest in step.
    fn edit<T>(&mut self, subject: &Name, change: impl FnOnce(&mut VecDeque<Queued>) -> T) -> T {
        let head =
            |first: &Queued, count| Head { message: first.message.clone(), place: first.place, due: first.due, count };
        let mut queue = self.queues.remove(subject).unwrap_or_default();
        if let Some(first) = queue.front() {
            self.turns.remove(&head(first, queue.len()));
            self.backlog -= queue.len() - usize::from(first.is_repeating);
        }
        let result = change(&mut queue);
        if let Some(first) = queue.front() {
            self.turns.insert(head(first, queue.len()));
            self.backlog += queue.len() - usize::from(first.is_repeating);
            self.queues.insert(subject.clone(), queue);
        }
        result
    }

    fn messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.queues.values().flatten().map(|queued| &queued.message)
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    boxes: BTreeMap<Address, Mailbox>,
    /// Those of the policies in force.
    addresses: BTreeSet<Address>,
    counts: BTreeMap<String, DeliveryCounts>,
    /// The addresses with messages that have yet to pass the gates or that a withdrawal has let through, each with the
    /// number of its last.
    gated: BTreeMap<Address, u64>,
    /// As of the last call of [`Outbox::take_news`].
    gates: Gates,
    /// The number of the last message that was added.
    pub newest: u64,
    /// How often a withdrawal has cleared the way for another message.
    pub clearings: u64,
    /// The last call of [`Outbox::tidy`], which is about a second ago at most.
    tidied: Duration,
}

impl Outbox {
    pub fn new(mut stored: Vec<Message>) -> Outbox {
        stored.sort_by_key(|message| message.number);
        let mut outbox = Outbox::default();
        for message in stored {
            outbox.file(message);
        }
        outbox
    }

    fn file(&mut self, message: Message) {
        self.newest = message.number;
        self.gated.insert(message.address.clone(), message.number);
        let (mailbox, subject) = (self.boxes.entry(message.address.clone()).or_default(), message.subject.clone());
        let queued = Queued {
            place: message.number,
            message: message.into(),
            due: Duration::ZERO,
            failures: Failures::default(),
            error: None,
            is_repeating: false,
            is_outdated: false,
        };
        mailbox.edit(&subject, |queue| queue.push_back(queued));
    }

    fn counts_of(&mut self, address: &Address) -> &mut DeliveryCounts {
        self.counts.entry(address.label()).or_default()
    }

    pub fn add(&mut self, journal: &mut Journal, address: &Address, subject: &Name, content: Content) {
        let crowded = self.boxes.get(address).filter(|mailbox| mailbox.turns.count() >= MOST_MESSAGES);
        if let Some(dropped) = crowded.and_then(|mailbox| mailbox.turns.first_of_largest().cloned()) {
            self.remove_first(journal, address, &dropped.subject, dropped.number);
            self.count_abandoned(self.tidied, address, 1, format!("more than {MOST_MESSAGES} were waiting"));
        }
        let message =
            Message { number: journal.stamp() + 1, address: address.clone(), subject: subject.clone(), content };
        let key = records::message::encode_key(message.number);
        journal.stage(Change::create(Space::Message, key, records::message::encode(&message)));
        self.file(message);
    }

    /// Makes one message of all that wait on a subject. It takes the place of an untried one, or else the last
    /// subjects would never get to the front while all are replaced faster than they can be delivered.
    pub fn supersede(
        &mut self,
        journal: &mut Journal,
        address: &Address,
        subject: &Name,
        merge: impl FnOnce(Vec<Arc<Message>>) -> Content,
    ) {
        let place = self.first(address, subject).filter(|first| first.failures.count == 0).map(|first| first.place);
        let replaced = self.withdraw(journal, address, subject, |_| true);
        self.add(journal, address, subject, merge(replaced));
        if let Some((place, mailbox)) = place.zip(self.boxes.get_mut(address)) {
            mailbox.edit(subject, |queue| {
                if let Some(first) = queue.front_mut() {
                    first.place = place;
                }
            });
        }
    }

    fn remove_first(&mut self, journal: &mut Journal, address: &Address, subject: &Name, number: u64) {
        let Some(mailbox) = self.boxes.get_mut(address) else { return };
        if mailbox.edit(subject, |queue| queue.pop_front_if(|first| first.message.number == number)).is_some() {
            journal.stage(deletion(number));
        }
    }

    /// Takes messages on a subject back.
    pub fn withdraw(
        &mut self,
        journal: &mut Journal,
        address: &Address,
        subject: &Name,
        is_meant: impl Fn(&Message) -> bool,
    ) -> Vec<Arc<Message>> {
        let Some(mailbox) = self.boxes.get_mut(address) else { return Vec::new() };
        let taken = mailbox.edit(subject, |queue| {
            let (taken, kept): (VecDeque<_>, _) = queue.drain(..).partition(|queued| is_meant(&queued.message));
            *queue = kept;
            taken
        });
        if !taken.is_empty() && mailbox.queues.contains_key(subject) {
            self.gated.insert(address.clone(), self.newest);
            self.clearings += 1;
        }
        for queued in &taken {
            journal.stage(deletion(queued.message.number));
        }
        taken.into_iter().map(|queued| queued.message).collect()
    }

    pub fn withdraw_all(&mut self, journal: &mut Journal, is_meant: impl Fn(&Message) -> bool) -> Vec<Arc<Message>> {
        let meant = self.messages().filter(|message| is_meant(message));
        let subjects: BTreeSet<_> = meant.map(|message| (message.address.clone(), message.subject.clone())).collect();
        subjects.iter().flat_map(|(address, subject)| self.withdraw(journal, address, subject, &is_meant)).collect()
    }

    /// Those that wait on a subject still go, but are not tried for long against a refusal.
    pub fn outdate(&mut self, address: &Address, subject: &Name) {
        let queue = self.boxes.get_mut(address).and_then(|mailbox| mailbox.queues.get_mut(subject));
        for queued in queue.into_iter().flatten() {
            queued.is_outdated = true;
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.boxes.values().flat_map(Mailbox::messages)
    }

    pub fn messages_to_alertmanagers(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.boxes.iter().filter(|(address, _)| address.is_alertmanager()).flat_map(|(_, mailbox)| mailbox.messages())
    }

    pub fn has(&self, address: &Address, subject: &Name) -> bool {
        self.boxes.get(address).is_some_and(|mailbox| mailbox.queues.contains_key(subject))
    }

    /// The next on a message's subject, which is that message unless it was replaced or withdrawn.
    pub fn successor(&self, message: &Message, gates: Gates) -> Option<Arc<Message>> {
        let first = self.first(&message.address, &message.subject)?;
        gates.admit(&first.message).then(|| first.message.clone())
    }

    fn first(&self, address: &Address, subject: &Name) -> Option<&Queued> {
        self.boxes.get(address)?.queues.get(subject)?.front()
    }

    pub fn set_addresses(&mut self, uptime: Duration, addresses: BTreeSet<Address>) {
        for address in &addresses {
            self.counts_of(address);
            // A mailbox keeps it open after its removal, for the farewells that the streams have yet to write.
            if let Address::Receiver(_) = address {
                self.boxes.entry(address.clone()).or_default();
            }
        }
        self.addresses = addresses;
        self.note_gone(uptime);
    }

    /// For an address whose settings have changed, so that its failures so far say nothing.
    pub fn start_afresh(&mut self, address: &Address) {
        let Some(mailbox) = self.boxes.get_mut(address) else { return };
        mailbox.rest = Rest::default();
        let failing =
            mailbox.queues.iter().filter(|(_, queue)| queue.front().is_some_and(|first| first.failures.count > 0));
        for subject in failing.map(|(subject, _)| subject.clone()).collect::<Vec<_>>() {
            mailbox.edit(&subject, |queue| {
                if let Some(first) = queue.front_mut() {
                    (first.due, first.failures) = (Duration::ZERO, Failures::default());
                }
            });
        }
    }

    fn note_gone(&mut self, uptime: Duration) {
        for (address, mailbox) in &mut self.boxes {
            mailbox.gone_since =
                if self.addresses.contains(address) { None } else { mailbox.gone_since.or(Some(uptime)) };
        }
    }

    /// Drops the messages of addresses that have been gone for long.
    pub fn tidy(&mut self, journal: &mut Journal, uptime: Duration) {
        self.tidied = uptime;
        self.note_gone(uptime);
        for mailbox in self.boxes.values_mut() {
            mailbox.turns.forget_idle();
        }
        self.clear_the_way_for_farewells(journal);
        let is_over = |mailbox: &Mailbox| mailbox.gone_since.is_some_and(|since| uptime - since >= FAREWELL);
        let closed: Vec<_> = self.boxes.extract_if(.., |_, mailbox| is_over(mailbox)).collect();
        for (address, mailbox) in closed.into_iter().filter(|(_, mailbox)| mailbox.turns.count() > 0) {
            for message in mailbox.messages() {
                journal.stage(deletion(message.number));
            }
            let (receiver, count) = (address.label(), mailbox.turns.count());
            tracing::warn!(receiver, "{receiver} no longer exists; {count} messages to it are dropped");
            self.count_abandoned(uptime, &address, count, "it no longer exists");
        }
    }

    /// Nothing else leaves for an address that is gone, so what stands before a farewell would hold it up for good.
    fn clear_the_way_for_farewells(&mut self, journal: &mut Journal) {
        let mut blocked = Vec::new();
        for mailbox in self.boxes.values().filter(|mailbox| mailbox.gone_since.is_some()) {
            for queue in
                mailbox.queues.values().filter(|queue| queue.front().is_some_and(|own| !own.message.is_a_farewell()))
            {
                blocked.extend(queue.iter().map(|own| &own.message).find(|message| message.is_a_farewell()).cloned());
            }
        }
        for farewell in blocked {
            let Message { address, subject, number, .. } = &*farewell;
            let count = self.withdraw(journal, address, subject, |earlier| earlier.number < *number).len();
            let receiver = address.label();
            tracing::warn!(receiver, "{receiver} no longer exists; {count} messages to it on {subject} are dropped");
            self.count_abandoned(self.tidied, address, count, "it no longer exists");
        }
    }

    pub fn next(&self, uptime: Duration, address: &Address, gates: Gates, under_way: &BTreeSet<Name>) -> NextDelivery {
        let mailbox = self.boxes.get(address);
        let is_gone = !self.addresses.contains(address);
        if is_gone && (mailbox.is_none() || matches!(address, Address::Workload(_))) {
            return NextDelivery::Closed;
        }
        let Some(mailbox) = mailbox else { return NextDelivery::Wait(LONGEST_RETRY) };
        let may_leave = |message: &Message| {
            gates.admit(message) && !under_way.contains(&message.subject) && (!is_gone || message.is_a_farewell())
        };
        let Rest { for_all, for_retries } = mailbox.rest;
        match mailbox.turns.pick(Moment { uptime, retries_from: for_retries }, &may_leave) {
            Ok(message) if for_all <= uptime => NextDelivery::Send(message.clone()),
            Ok(_) => NextDelivery::Wait(for_all - uptime),
            Err(Some(due)) => NextDelivery::Wait(due.max(for_all) - uptime),
            Err(None) => NextDelivery::Wait(LONGEST_RETRY),
        }
    }

    /// The addresses at which the gates may have let something through since the last call.
    pub fn take_news(&mut self, gates: Gates) -> Vec<Address> {
        let before = std::mem::replace(&mut self.gates, gates);
        if gates.stored < before.stored || gates.published < before.published {
            self.gated.extend(self.boxes.keys().map(|address| (address.clone(), self.newest)));
        }
        let news = self.gated.keys().cloned().collect();
        self.gated.retain(|_, last| *last > gates.stored.min(gates.published));
        news
    }

    /// Accounts for an attempt. The message may have been withdrawn meanwhile.
    pub fn settle(
        &mut self,
        journal: &mut Journal,
        uptime: Duration,
        message: &Message,
        outcome: Result<(), DeliveryError>,
    ) {
        let Message { address, subject, number, .. } = message;
        match outcome {
            Ok(()) if message.is_lasting() => {
                self.reschedule(message, |queued| {
                    queued.due = uptime + RESEND;
                    queued.failures = Failures::default();
                    queued.is_repeating = true;
                });
            }
            Ok(()) => self.remove_first(journal, address, subject, *number),
            Err(error) => self.fail(journal, uptime, message, &error),
        }
        if let Some(mailbox) = self.boxes.get_mut(address) {
            mailbox.turns.end_turn(uptime, message);
        }
    }

    fn fail(&mut self, journal: &mut Journal, uptime: Duration, message: &Message, error: &DeliveryError) {
        let (address, receiver) = (&message.address, message.address.label());
        let counts = self.counts_of(address);
        counts.failures += 1;
        counts.last_failure = Some(error.to_string());
        if let Some(mailbox) = self.boxes.get_mut(address) {
            mailbox.rest.after(uptime, error);
        }
        let is_last_word = self.is_last_word(message);
        let mut gives_up = false;
        self.reschedule(message, |queued| {
            let next = queued.failures.add(uptime, error, is_last_word && !queued.is_outdated);
            // What still fires is due again in a minute, however the last attempt went.
            let Some(due) = next.or(message.is_lasting().then_some(uptime + RESEND)) else {
                gives_up = true;
                return;
            };
            queued.due = due;
            queued.is_repeating = false;
            if let Content::Resize(_) = message.content {
                queued.error = Some(error.to_string());
            }
            if queued.failures.count.is_power_of_two() {
                tracing::warn!(receiver, "cannot deliver to {receiver}, and will try again: {error}");
            }
        });
        if gives_up {
            tracing::error!(receiver, "cannot deliver to {receiver}, and gives up: {error}");
            self.count_abandoned(uptime, address, 1, error);
            self.remove_first(journal, address, &message.subject, message.number);
        }
    }

    /// Whether a message says how its subject stands, and none that waits behind it does.
    fn is_last_word(&self, message: &Message) -> bool {
        let queue = self.boxes.get(&message.address).and_then(|mailbox| mailbox.queues.get(&message.subject));
        let is_later_word = |queued: &Queued| queued.message.number > message.number && queued.message.tells_a_state();
        message.tells_a_state() && !queue.into_iter().flatten().any(is_later_word)
    }

    fn count_abandoned(&mut self, uptime: Duration, address: &Address, count: usize, why: impl ToString) {
        let counts = self.counts_of(address);
        counts.abandoned += count as u64;
        counts.last_loss = Some((uptime, why.to_string()));
    }

    fn reschedule(&mut self, message: &Message, change: impl FnOnce(&mut Queued)) {
        let Some(mailbox) = self.boxes.get_mut(&message.address) else { return };
        mailbox.edit(&message.subject, |queue| {
            if let Some(first) = queue.front_mut().filter(|first| first.message.number == message.number) {
                change(first);
            }
        });
    }

    pub fn failing_resizes(&self, target: &Name) -> impl Iterator<Item = (&Resize, &str)> {
        let mailbox = self.boxes.get(&Address::Workload(target.clone()));
        mailbox.into_iter().flat_map(|mailbox| mailbox.queues.values().flatten()).filter_map(|queued| {
            let Content::Resize(resize) = &queued.message.content else { return None };
            Some((resize, queued.error.as_deref()?))
        })
    }

    /// By the label of each address that there has been.
    pub fn counts(&self) -> BTreeMap<String, DeliveryCounts> {
        let mut counts = self.counts.clone();
        for address in &self.addresses {
            let backlog = counts.entry(address.label()).or_default().backlog.get_or_insert(0);
            *backlog += self.boxes.get(address).map_or(0, |mailbox| mailbox.backlog);
        }
        counts
    }
}

fn deletion(number: u64) -> Change {
    Change::delete(Space::Message, records::message::encode_key(number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::message::Expected;

    #[test]
    fn only_an_address_whose_messages_were_gated_has_news() {
        let (mut outbox, mut journal) = (Outbox::default(), Journal::default());
        let [first, second] = ["a", "b"].map(|name| Address::Workload(name.into()));
        let (labels, reason) = Default::default();
        let resize = Content::Resize(Resize { workload: None, labels, to: 1, expected: Expected::ANY, reason });
        let gates = |stored, published| Gates { stored, published };
        outbox.add(&mut journal, &first, &"s".into(), resize.clone());
        assert_eq!(outbox.take_news(gates(1, 1)), std::slice::from_ref(&first));
        outbox.add(&mut journal, &second, &"s".into(), resize);
        for published in [1, 2] {
            assert_eq!(outbox.take_news(gates(2, published)), std::slice::from_ref(&second));
        }
        assert_eq!(outbox.take_news(gates(2, 2)), []);
        // A term ends, and another begins.
        outbox.take_news(Gates::default());
        assert_eq!(outbox.take_news(gates(2, 2)), [first, second]);
    }

    #[test]
    fn resizes_that_are_replaced_faster_than_they_leave_all_have_their_turn() {
        let (mut outbox, mut journal, address) = (Outbox::default(), Journal::default(), Address::Workload("t".into()));
        outbox.set_addresses(Duration::ZERO, [address.clone()].into());
        let open = Gates { stored: u64::MAX, published: u64::MAX };
        let mut delivered = Vec::new();
        for to in 0..4 {
            let resize = Content::Resize(Resize {
                workload: None,
                labels: Default::default(),
                to,
                expected: Expected::ANY,
                reason: "".into(),
            });
            for subject in ["a", "b", "c"] {
                outbox.supersede(&mut journal, &address, &subject.into(), |_| resize.clone());
            }
            let NextDelivery::Send(message) = outbox.next(Duration::ZERO, &address, open, &BTreeSet::new()) else {
                panic!("three are waiting");
            };
            outbox.settle(&mut journal, Duration::ZERO, &message, Ok(()));
            delivered.push(message.subject.to_string());
        }
        assert_eq!(delivered, ["a", "b", "c", "a"]);
    }
}
