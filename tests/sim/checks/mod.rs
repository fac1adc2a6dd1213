//! What must hold, judged from outside the nodes: by their disks, the Lease, and what receivers, the workload and
//! clients get.
//!
//! A decision is *binding* once a lone host has stored it, or a leader has written it to the Lease.

mod settled;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use trimtab::decision::{Decision, Detail};
use trimtab::metrics::Labels;
use trimtab::node::format::handover;
use trimtab::node::format::records::{self, decode_name};
use trimtab::node::{Content, Notification, Transaction};
use trimtab::policy::{EventKind, Kind};
use trimtab::time::{Duration, Time};

use crate::disk::Disk;
use crate::faults::{Fault, Outage};
use crate::outcome::{Breach, Invariant, Tally};
use crate::policies::{ADD_COOLDOWN, REDUCE_COOLDOWN, lineage};

/// Replicas whose clocks differ by less than this take them for equal.
const UNSEEN_SKEW: Duration = Duration::seconds(4);

/// A target's lineage, and the labels.
type CapacityName = (String, Labels);

/// The binding history of one capacity.
#[derive(Default)]
struct Chain {
    capacity: u32,
    /// Each with the real time of its tick.
    steps: Vec<(Decision, Duration)>,
}

#[derive(Default)]
struct Witness {
    /// The decisions on its disk, each with the real time of its tick, and how many of them have been judged.
    stored: Vec<(Decision, Duration)>,
    judged: usize,
    /// Whenever a stream ticked: its own time from when that was due until then, and the real time.
    ticks: Vec<(RangeInclusive<Time>, Duration)>,
    /// At each transaction, its own time and the real one.
    writes: Vec<(Time, Duration)>,
    /// Each with by how much the clock was then ahead of the one that its state was written by.
    starts: Vec<(Duration, Duration)>,
}

#[derive(Default)]
pub struct Checks {
    pub now: Duration,
    pub tally: Tally,
    pub confirmed_pause: Option<bool>,
    has_peers: bool,
    witnesses: [Witness; 2],
    has_clock_changed: bool,
    /// The faults that can hold up renewals, each with its end.
    outages: Vec<(Outage, Duration)>,
    /// When Alertmanager last heard that the alert fires, and whether it has heard of its end since.
    paged: Option<(Duration, bool)>,
    last_writer: Option<usize>,
    chains: BTreeMap<CapacityName, Chain>,
    /// The alerts' decisions that are binding.
    owed: BTreeMap<String, Decision>,
    received: BTreeSet<String>,
    /// A name that has given its rules away is a target of its own, and tells a new receiver what it has.
    greetings_of_old_names: BTreeSet<String>,
    /// By receiver and capacity: the last decision that it got, and how many steps the capacity had then.
    told: BTreeMap<(String, CapacityName), (Decision, usize)>,
    last_alert: Option<EventKind>,
    /// How many steps of `api` its workload has followed.
    resized: usize,
    story: Vec<String>,
    breach: Option<(Invariant, String)>,
}

/// There is one zone, so a capacity is the same with and without that label.
fn capacity_name(target: &str, labels: &Labels) -> CapacityName {
    (lineage(target).into(), labels.keep(&["queue".to_string()]))
}

fn name_of(decision: &Decision) -> CapacityName {
    capacity_name(&decision.name, &decision.labels)
}

fn change_of(decision: &Decision) -> Option<(u32, u32)> {
    if let Detail::Change { from, to, .. } = decision.detail { Some((from, to)) } else { None }
}

impl Checks {
    pub fn new(has_peers: bool) -> Checks {
        Checks { has_peers, ..Checks::default() }
    }

    pub fn tell(&mut self, line: String) {
        self.story.push(format!("{:>7.2}  {line}", self.now.as_seconds()));
    }

    pub fn require(&mut self, invariant: Invariant, holds: bool, what: impl FnOnce() -> String) {
        if !holds && self.breach.is_none() {
            let what = what();
            self.tell(format!("{invariant:?}: {what}"));
            self.breach = Some((invariant, what));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.breach.is_some()
    }

    /// Also gives the story.
    pub fn finish(self) -> Result<(Tally, Vec<String>), Breach> {
        match self.breach {
            Some((invariant, what)) => Err(Breach { invariant, what, story: self.story.join("\n") }),
            None => Ok((self.tally, self.story)),
        }
    }

    pub fn note_fault(&mut self, fault: Fault) {
        if fault.outage() != Outage::None {
            self.outages.push((fault.outage(), self.now + fault.length()));
        }
    }

    /// Whether, since a little before this time, all has been well but for one fault of one of two replicas.
    pub fn was_one_always_there(&self, since: Duration) -> bool {
        // A replica follows a clock that is set right only after a probation.
        let recent: Vec<_> = self.outages.iter().filter(|(.., end)| *end + Duration::seconds(40) >= since).collect();
        self.has_peers && matches!(recent[..], [] | [(Outage::One, ..)])
    }

    pub fn note_start(&mut self, id: usize, wall: Time) {
        self.tell(format!("replica {id} starts"));
        self.tally.starts += 1;
        let witness = &mut self.witnesses[id];
        // Its last transactions may have failed.
        let last = witness.writes.last().map_or(Duration::ZERO, |&(_, real)| real);
        let recent = witness.writes.iter().filter(|&&(_, real)| last - real <= Duration::minutes(2));
        let ahead = recent.map(|&(own, real)| wall - (own + (self.now - real))).max();
        witness.starts.push((self.now, ahead.unwrap_or_default()));
    }

    pub fn note_clock_change(&mut self) {
        self.has_clock_changed = true;
    }

    pub fn note_tick(&mut self, id: usize, covered: RangeInclusive<Time>) {
        self.witnesses[id].ticks.push((covered, self.now));
    }

    pub fn note_write(&mut self, id: usize, own: Time) {
        self.witnesses[id].writes.push((own, self.now));
    }

    pub fn stored_count(&self, id: usize) -> usize {
        self.witnesses[id].stored.len()
    }

    pub fn note_stored(&mut self, id: usize, transaction: &Transaction, disk: &Disk) {
        let witness = &mut self.witnesses[id];
        for (_, decision) in &transaction.decisions {
            let ran = witness.ticks.iter().rfind(|(covered, _)| covered.contains(&decision.time));
            let time = ran.map_or(self.now, |(covered, real)| *real - (*covered.end() - decision.time));
            witness.stored.push((decision.clone(), time));
        }
        if !self.has_peers {
            let alerts =
                transaction.decisions.iter().map(|(_, own)| own).filter(|decision| decision.kind == Kind::Alert);
            self.owed.extend(alerts.map(|decision| (decision.id.clone(), decision.clone())));
            self.bind(id, self.stored_count(id), &disk.targets());
        }
    }

    /// It covers so many of the writer's stored decisions.
    pub fn note_handover(&mut self, id: usize, text: &str, covered: usize) {
        if self.last_writer.replace(id) != Some(id) {
            self.tell(format!("replica {id} has the Lease"));
            self.tally.takeovers += 1;
            // What it decided and never published before it was replaced is void.
            self.witnesses[id].judged = covered;
        }
        let handover = handover::decode(text).unwrap();
        self.bind(id, covered, &handover.targets);
        for message in handover.messages {
            let Content::Decision(decision) = message.content else { continue };
            if decision.kind == Kind::Alert {
                self.owed.insert(decision.id.clone(), decision);
            } else if !self.greetings_of_old_names.contains(&decision.id) {
                self.require_binding(&decision);
            }
        }
    }

    /// The state of the targets must be what the binding decisions lead to.
    fn bind(&mut self, id: usize, covered: usize, targets: &[(Vec<u8>, Vec<u8>)]) {
        let witness = &mut self.witnesses[id];
        let new = witness.stored[std::mem::replace(&mut witness.judged, covered)..covered].to_vec();
        for (decision, time) in new {
            let record = targets.iter().find(|(key, _)| decode_name(key).unwrap() == decision.name);
            let is_superseded =
                record.is_some_and(|(_, value)| records::target::decode(value, Time::MIN).unwrap().is_superseded);
            let is_stale = self
                .chains
                .get(&name_of(&decision))
                .zip(change_of(&decision))
                .is_some_and(|(chain, (_, to))| chain.capacity != to);
            if is_superseded && is_stale && !decision.only_to.is_empty() {
                self.greetings_of_old_names.insert(decision.id);
            } else {
                self.take_step(decision, time);
            }
        }
        // Under two names, a target counts by the one that has its rules and is not removed, or was removed last.
        let mut states = BTreeMap::<CapacityName, Vec<_>>::new();
        let mut pauses = Vec::new();
        for (key, value) in targets {
            let (name, state) = (decode_name(key).unwrap(), records::target::decode(value, Time::MIN).unwrap());
            let rank = (!state.rules.is_empty(), state.removed.unwrap_or(Time::MAX));
            let former = state.former.capacities.iter().map(|former| (former, false));
            for ((labels, capacity), is_present) in former.chain(state.capacities.iter().map(|present| (present, true)))
            {
                let found = capacity.desired().map(|size| ((rank, is_present), size));
                states.entry(capacity_name(&name, labels)).or_default().extend(found);
            }
            if lineage(&name) == "api" {
                pauses.push((rank, state.overrides.pause.is_some()));
            }
        }
        if let Some((paused, &(_, is_paused))) = self.confirmed_pause.zip(pauses.iter().max()) {
            self.require(Invariant::NoPauseIsLost, is_paused == paused, || format!("paused is not {paused}"));
        }
        for (name, mut found) in states {
            let Some(&(latest, first)) = found.iter().max() else { continue };
            found.retain(|&(rank, _)| rank == latest);
            let capacity =
                self.chains.entry(name.clone()).or_insert(Chain { capacity: first, steps: Vec::new() }).capacity;
            let holds = found.iter().any(|&(_, size)| size == capacity);
            self.require(Invariant::NoChangeWithoutADecision, holds, || {
                format!("{name:?} went from {capacity} to {first}")
            });
        }
    }

    fn take_step(&mut self, decision: Decision, time: Duration) {
        let Some((from, to)) = change_of(&decision) else { return };
        self.tell(format!("binding: {decision}, decided at {time}"));
        let mut chain = self.chains.remove(&name_of(&decision)).unwrap_or(Chain { capacity: from, steps: Vec::new() });
        // A resend starts from what the workload has.
        let expected = if decision.event == EventKind::Resend { to } else { from };
        self.require(Invariant::NoStepIsAppliedTwice, expected == chain.capacity, || {
            format!("{decision}, but it was at {}", chain.capacity)
        });
        let changes = chain.steps.iter().filter(|(step, _)| step.event != EventKind::Resend);
        // Nobody else touches the workload, so an adoption undoes a change that never reached it. Only where an edit
        // came between a change and one the other way can the node not tell that from somebody's order.
        let last_two: Vec<_> = changes.clone().rev().take(2).map(|(step, _)| step.event).collect();
        let has_turned = matches!(last_two[..], [last, before] if last != before && chain.steps.last().is_some_and(|(step, _)| step.name != decision.name));
        let holds = decision.event != EventKind::Adopt || has_turned;
        self.require(Invariant::NoDecisionIsLost, holds, || decision.to_string());
        let (last, cooldown) = match decision.event {
            EventKind::Add => (changes.clone().rfind(|(step, _)| step.event == EventKind::Add), ADD_COOLDOWN),
            EventKind::Reduce => (changes.clone().next_back(), REDUCE_COOLDOWN),
            _ => (None, Duration::ZERO),
        };
        if let Some(&(_, last)) = last {
            let holds = time - last + self.excuse(last) >= cooldown;
            self.require(Invariant::NoCooldownIsBroken, holds, || {
                format!("{decision} came {} after the last", time - last)
            });
        }
        self.tally.changes += usize::from(from != to);
        chain.capacity = to;
        chain.steps.push((decision.clone(), time));
        self.chains.insert(name_of(&decision), chain);
    }

    /// By how much a cooldown that began then may fall short. A host that starts has only the wall clock to tell how
    /// long it was down, so it takes a step forward for downtime.
    fn excuse(&self, since: Duration) -> Duration {
        let starts = self.witnesses.iter().flat_map(|witness| &witness.starts).filter(|(start, _)| *start >= since);
        let skew = if self.has_peers && self.has_clock_changed { UNSEEN_SKEW } else { Duration::ZERO };
        starts.fold(skew, |excuse, &(_, ahead)| excuse + ahead)
    }

    /// Gives how many steps its capacity had with it.
    fn require_binding(&mut self, decision: &Decision) -> usize {
        let steps = self.chains.get(&name_of(decision)).map_or(&[][..], |chain| &chain.steps);
        let position = steps.iter().rposition(|(step, _)| step == decision);
        self.require(Invariant::NothingLeavesBeforeItIsBinding, position.is_some(), || decision.to_string());
        position.map_or(0, |position| position + 1)
    }

    pub fn note_received(&mut self, receiver: &str, decision: &Decision) {
        self.tell(format!("{receiver} gets {decision}"));
        self.tally.deliveries += 1;
        let is_new = self.received.insert(decision.id.clone());
        if decision.kind == Kind::Alert {
            let is_stored =
                self.witnesses.iter().flat_map(|witness| &witness.stored).any(|(stored, _)| stored.id == decision.id);
            self.require(Invariant::NothingLeavesBeforeItIsBinding, is_stored, || decision.to_string());
            // Replicas have alerts of their own, and may fire at different ticks.
            if is_new && !self.has_peers {
                let is_repeated = self.last_alert.replace(decision.event) == Some(decision.event);
                self.require(Invariant::NoDecisionHasTwoIds, !is_repeated, || decision.to_string());
            }
            return;
        }
        if self.greetings_of_old_names.contains(&decision.id) {
            return;
        }
        let steps = self.require_binding(decision);
        let key = (receiver.to_string(), name_of(decision));
        // Under its old name or labels, a capacity is another to the receiver.
        if let Some((earlier, earlier_steps)) = self.told.get(&key).cloned().filter(|(_, earlier)| *earlier > steps) {
            let holds = (&earlier.name, &earlier.labels) != (&decision.name, &decision.labels);
            self.require(Invariant::NoStepIsAppliedTwice, holds, || {
                format!("{decision} came after {earlier}, step {earlier_steps}")
            });
        } else {
            self.told.insert(key, (decision.clone(), steps));
        }
    }

    pub fn note_paged(&mut self, notification: &Notification) {
        self.tell(format!("Alertmanager gets {} as {:?}", notification.name, notification.life));
        if notification.is_lasting() {
            self.paged = Some((self.now, false));
        } else if let Some((_, has_ended)) = &mut self.paged {
            *has_ended = true;
        }
    }

    /// The workload only ever goes to a binding step that is later than the last one that it took.
    pub fn note_resized(&mut self, from: u32, to: u32) {
        if from == to {
            return;
        }
        self.tell(format!("the workload goes from {from} to {to}"));
        self.tally.resizes += 1;
        let steps = self.chains.get(&("api".into(), Labels::default())).map_or(&[][..], |chain| &chain.steps);
        let later =
            steps[self.resized..].iter().position(|(step, _)| change_of(step).is_some_and(|(_, size)| size == to));
        self.resized += later.map_or(0, |position| position + 1);
        self.require(Invariant::NoStepIsAppliedTwice, later.is_some(), || format!("no new decision says {to}"));
    }
}
