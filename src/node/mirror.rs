//! What a leader hands over. It is taken from a copy of what the disk holds, so it never runs ahead of that, and it is
//! cut to the room that a Lease has.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::format::handover::{self, Handover, RawRecord};
use super::format::records::{self, Space, decode_name};
use super::message::{Content, Message};
use crate::control::Terms;
use crate::metrics::{Labels, Name};
use crate::policy::Kind;
use crate::rules::{Audience, Silences, SilencesOfLeader, TargetState};
use crate::time::{Duration, Time};

/// Kubernetes allows 256 KiB for all annotations.
pub(super) const LARGEST: usize = 250_000;
/// With more than so many, none travels, and holders reclaim their slots.
const MOST_TICKETS: usize = 2_000;
/// Of messages that are no capacities, the oldest so many travel. A standby has its own for the rest.
const MOST_EVENTS: usize = 500;
/// Every handover has all the silences, so they get only a part of its room, and the instances under them another.
const ROOM_FOR_SILENCES: usize = 50_000;
const ROOM_FOR_UNTOLD: usize = 30_000;
/// A standby learns for itself, and needs forecasts only when it is new. So they take little room, in turns.
const ROOM_FOR_FORECASTS: usize = 60_000;
const TURN_OF_FORECASTS: Duration = Duration::seconds(10);

#[derive(Default)]
pub(super) struct Mirror {
    targets: BTreeMap<Vec<u8>, Vec<u8>>,
    tickets: BTreeMap<Vec<u8>, Vec<u8>>,
    shares: BTreeMap<Vec<u8>, Vec<u8>>,
    forecasts: BTreeMap<Vec<u8>, Vec<u8>>,
    messages: BTreeMap<Vec<u8>, Message>,
    silences: BTreeMap<(Kind, Name), Silences>,
    /// How many capacities have had their turn in handovers that could not hold all.
    turn: usize,
    /// That of the clock record on disk.
    pub revision: u64,
}

/// A handover that fits.
pub(super) struct Packed {
    pub text: String,
    /// The first change of capacity that has never been in one.
    pub first_unpublished: Option<u64>,
    pub is_whole: bool,
}

impl Mirror {
    /// Takes a record that has been written or deleted.
    pub fn note(&mut self, space: Space, key: &[u8], value: Option<&[u8]>) {
        fn put<T>(records: &mut BTreeMap<Vec<u8>, T>, key: &[u8], value: Option<T>) {
            match value {
                Some(value) => records.insert(key.into(), value),
                None => records.remove(key),
            };
        }
        match space {
            Space::Target => put(&mut self.targets, key, value.map(Vec::from)),
            Space::Desk if records::desk::is_of_activity(key) => {}
            Space::Desk if records::desk::is_of_ticket(key) => put(&mut self.tickets, key, value.map(Vec::from)),
            Space::Desk => put(&mut self.shares, key, value.map(Vec::from)),
            Space::Forecast => put(&mut self.forecasts, key, value.map(Vec::from)),
            Space::Message => {
                let message = value.and_then(|value| records::message::decode(value).ok());
                put(&mut self.messages, key, message.map(shortened));
            }
            Space::Clock => {
                let record = value.and_then(|value| records::clock::decode(value).ok());
                self.revision = record.unwrap_or_default().revision;
            }
            Space::Watchdog => self.note_silences(Kind::Watchdog, key, value),
            Space::Alert => self.note_silences(Kind::Alert, key, value),
            Space::Stream | Space::Roster | Space::Window | Space::Forgettings | Space::Revision => {}
        }
    }

    fn note_silences(&mut self, kind: Kind, key: &[u8], record: Option<&[u8]>) {
        let Ok(name) = decode_name(key) else { return };
        match record
            .and_then(|record| records::control::silences_in(record).ok())
            .filter(|silences| !silences.is_empty())
        {
            Some(silences) => self.silences.insert((kind, name), silences),
            None => self.silences.remove(&(kind, name)),
        };
    }

    pub fn has_room_for(&self, silence: &Terms) -> bool {
        let all = self.silences.values().flat_map(|silences| &silences.list).chain([silence]);
        all.map(|terms| 100 + format!("{}{terms}", terms.labels).len()).sum::<usize>() <= ROOM_FOR_SILENCES
    }

    pub fn silences(&self) -> BTreeMap<(Kind, Name), SilencesOfLeader> {
        let (mut all, mut room) = (BTreeMap::new(), ROOM_FOR_UNTOLD);
        for (policy, Silences { list, untold }) in &self.silences {
            let left = untold.iter().try_fold(room, |left, labels| left.checked_sub(labels.to_string().len()));
            room = left.unwrap_or(room);
            all.insert(policy.clone(), SilencesOfLeader { list: list.clone(), untold: left.map(|_| untold.clone()) });
        }
        all
    }

    /// Those whose turn it is at this time.
    fn forecasts(&self, now: Time) -> Vec<RawRecord> {
        let largest = self.forecasts.iter().map(|(key, value)| key.len() + value.len()).max();
        let at_once = (ROOM_FOR_FORECASTS / largest.unwrap_or(1).max(1)).max(1);
        let turns = self.forecasts.len().div_ceil(at_once).max(1);
        let turn = ((now - Time::default()).count(TURN_OF_FORECASTS) % turns as u64) as usize;
        self.forecasts
            .iter()
            .skip(turn * at_once)
            .take(at_once)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// Fills a handover in. Where not all fits, forecasts go first, then events and tickets, then the history of
    /// shares, and then capacities take turns. `delivered` says until when all events but the ones that it is given
    /// have been delivered.
    pub fn pack(&mut self, head: &Handover, published: u64, delivered: impl Fn(&[Message]) -> Time) -> Packed {
        let mut stored: Vec<&Message> = self.messages.values().collect();
        stored.sort_by_key(|message| message.number);
        let capacities: Vec<&Message> = stored.iter().copied().filter(|message| message.capacity().is_some()).collect();
        let is_event =
            |message: &&Message| matches!(message.content, Content::Decision(_)) && message.capacity().is_none();
        let events: Vec<Message> = stored.into_iter().filter(is_event).take(MOST_EVENTS).cloned().collect();
        let tickets = if self.tickets.len() <= MOST_TICKETS { raw(&self.tickets) } else { Vec::new() };

        let mut size = 0;
        let (forecasts, desk) =
            (self.forecasts(head.written.unwrap_or_default()), [tickets, raw(&self.shares)].concat());
        let with_forecasts = (!forecasts.is_empty()).then(|| (events.clone(), desk.clone(), forecasts));
        let without = [(events, desk, Vec::new()), (Vec::new(), raw(&self.shares), Vec::new()), Default::default()];
        for (events, desk, forecasts) in with_forecasts.into_iter().chain(without) {
            let (targets, delivered) = (raw(&self.targets), delivered(&events));
            let messages = capacities.iter().copied().cloned().chain(events).collect();
            let text = handover::encode(&Handover { targets, messages, desk, forecasts, delivered, ..head.clone() });
            if text.len() <= LARGEST {
                return Packed { text, first_unpublished: None, is_whole: true };
            }
            size = text.len();
        }

        let head = Handover { delivered: delivered(&[]), ..head.clone() };
        let excerpts = Excerpts::new(&self.targets, &capacities, published);
        let mut count = excerpts.ranked.len();
        loop {
            count = (count as f64 * 0.9 * LARGEST as f64 / size as f64) as usize;
            let (packed, rotated) = excerpts.pack(&head, count, self.turn);
            if packed.text.len() <= LARGEST || count == 0 {
                self.turn = self.turn.wrapping_add(rotated);
                return packed;
            }
            size = packed.text.len();
        }
    }
}

/// The reason of a resize only adorns an Event, and would take room from the changes that wait for a handover.
fn shortened(mut message: Message) -> Message {
    if let Content::Resize(resize) = &mut message.content {
        resize.reason = String::new();
    }
    message
}

fn raw(records: &BTreeMap<Vec<u8>, Vec<u8>>) -> Vec<RawRecord> {
    records.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The targets taken apart, so that a handover can hold some of their capacities. A standby keeps what it has had of
/// the others.
struct Excerpts<'a> {
    targets: Vec<(&'a Vec<u8>, TargetState)>,
    /// Most urgent first.
    ranked: Vec<Excerpt<'a>>,
}

struct Excerpt<'a> {
    urgency: Urgency,
    /// Positions among the targets, and among the capacities of that one.
    target: usize,
    capacity: usize,
    messages: Vec<&'a Message>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// The message with this number waits for it.
    Unpublished(u64),
    /// By when it was last sent.
    Live(Reverse<Option<Time>>),
    /// Its series are gone, or its target is.
    Dormant,
}

impl<'a> Excerpts<'a> {
    fn new(records: &'a BTreeMap<Vec<u8>, Vec<u8>>, messages: &[&'a Message], published: u64) -> Excerpts<'a> {
        let mut by_capacity = BTreeMap::<(Name, Labels), Vec<&Message>>::new();
        for &message in messages {
            if let Some((target, labels)) = message.capacity() {
                by_capacity.entry((target.clone(), labels.clone())).or_default().push(message);
            }
        }
        let (mut targets, mut ranked) = (Vec::new(), Vec::new());
        for (key, value) in records {
            let (Ok(name), Ok(state)) = (decode_name(key), records::target::decode(value, Time::MIN)) else { continue };
            for (position, (labels, capacity)) in state.capacities.iter().enumerate() {
                let messages = by_capacity.remove(&(name.clone(), labels.clone())).unwrap_or_default();
                let urgency = match messages.iter().find(|message| message.number > published) {
                    Some(waiting) => Urgency::Unpublished(waiting.number),
                    None if capacity.is_abandoned || state.removed.is_some() => Urgency::Dormant,
                    None => Urgency::Live(Reverse(capacity.ordered)),
                };
                ranked.push(Excerpt { urgency, target: targets.len(), capacity: position, messages });
            }
            targets.push((key, state));
        }
        ranked.sort_by_key(|excerpt| excerpt.urgency);
        Excerpts { targets, ranked }
    }

    /// A handover with so many capacities: the most urgent, and from `turn` on some of the others. Also gives how many
    /// those were.
    fn pack(&self, head: &Handover, count: usize, turn: usize) -> (Packed, usize) {
        let live = self.ranked.partition_point(|excerpt| excerpt.urgency != Urgency::Dormant);
        let unpublished = self.ranked.partition_point(|excerpt| matches!(excerpt.urgency, Urgency::Unpublished(_)));
        let urgent = if live <= count { live } else { unpublished.clamp(count / 2, count) };
        let (first, rest) = self.ranked.split_at(urgent);
        let (had_turn, waiting) = rest.split_at(turn % rest.len().max(1));
        let mut in_order = first.iter().chain(waiting).chain(had_turn);

        let empty = |(_, state): &(_, TargetState)| TargetState {
            overrides: state.overrides.clone(),
            audience: state.audience.clone(),
            workload: state.workload,
            rules: state.rules.clone(),
            removed: state.removed,
            is_superseded: state.is_superseded,
            is_excerpt: true,
            ..TargetState::default()
        };
        let mut states: Vec<TargetState> = self.targets.iter().map(empty).collect();
        let mut messages = Vec::new();
        for excerpt in in_order.by_ref().take(count) {
            let capacity = self.targets[excerpt.target].1.capacities.get_index(excerpt.capacity);
            states[excerpt.target]
                .capacities
                .extend(capacity.map(|(labels, capacity)| (labels.clone(), capacity.clone())));
            messages.extend(excerpt.messages.iter().copied().cloned());
        }
        // In place of a message that has no room, the next leader tells every receiver all that the target has.
        for excerpt in in_order.filter(|excerpt| !excerpt.messages.is_empty()) {
            states[excerpt.target].audience = Some(Audience::default());
        }
        // A target without capacities here still says whether it is paused or held.
        let is_needed = |state: &TargetState| !state.capacities.is_empty() || (state.removed.is_none() && count > 0);
        let targets = self.targets.iter().zip(&states).filter(|(_, state)| is_needed(state));
        let targets = targets.map(|((key, _), state)| (key.to_vec(), records::target::encode(state))).collect();

        // If nothing at all fits, waiting would not help.
        let first_unpublished = match rest.first().map(|excerpt| excerpt.urgency) {
            Some(Urgency::Unpublished(number)) if count > 0 => Some(number),
            Some(Urgency::Unpublished(_) | Urgency::Live(_) | Urgency::Dormant) | None => None,
        };
        let text = handover::encode(&Handover { targets, messages, ..head.clone() });
        (Packed { text, first_unpublished, is_whole: live <= count }, count - urgent)
    }
}
