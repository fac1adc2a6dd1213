//! Writes the frames of one lane.

use prost::Message;
use prost::encoding::encode_varint;

use super::alert::{Alert, Signal};
use super::columnar::{self, Columnar};
use super::delta::{Delta, GRIDS, GridId, ListId};
use super::grid::{GridWriter, Summary, Written};
use super::list::ListWriter;
use super::notes::Notes;
use super::reasons::{Reason, ReasonNumbers};
use super::rule::{Instance, Rule};
use super::target::{Capacity, Target};
use super::watchdog::{Queue, Watchdog};
use crate::metrics::{Labels, Name};
use crate::node::format::compression::Compressor;
use crate::node::format::labels;
use crate::rules::{AlertState, RuleState, TargetState, WatchdogState};

/// A policy of a lane, by its name.
#[derive(Clone, Copy)]
pub enum Member<'a> {
    Rule(&'a Name, &'a RuleState),
    Target(&'a Name, &'a TargetState),
    Watchdog(&'a Name, &'a WatchdogState),
    Alert(&'a Name, &'a AlertState),
}

pub struct EncodedFrame {
    pub data: Vec<u8>,
    /// Whether nothing has changed but what moves along with the ticks.
    pub is_idle: bool,
}

/// Remembers the last frame.
#[derive(Default)]
pub struct Encoder {
    grids: [Written; GRIDS],
    names: ListWriter<Name>,
    labels: ListWriter<Labels>,
    reasons: ListWriter<Reason>,
    rests: ListWriter<Vec<u8>>,
}

impl Encoder {
    /// `position` is 0 for a key, and else one more than the last. The members come in the order of their variants.
    pub fn encode<'a>(&mut self, position: u32, members: impl Iterator<Item = Member<'a>>) -> EncodedFrame {
        let mut members = members.peekable();
        let mut pass = Pass {
            encoder: self,
            is_key: position == 0,
            notes: Notes::default(),
            out: Compressor::new(),
            rows: Vec::with_capacity(GRIDS),
            is_idle: true,
        };
        macro_rules! next {
            ($kind:ident) => {
                std::iter::from_fn(|| {
                    let Member::$kind(name, state) = *members.peek()? else { return None };
                    members.next().and(Some((name, state)))
                })
            };
        }
        pass.rules(next!(Rule));
        pass.policies(
            [GridId::Targets, GridId::Capacities],
            next!(Target),
            |name, state, _| (Target::new(name, state), state.capacities.iter()),
            Capacity::new,
        );
        pass.policies(
            [GridId::Watchdogs, GridId::Queues],
            next!(Watchdog),
            |name, state, reasons| (Watchdog::new(name, state, reasons), state.queues.iter()),
            Queue::new,
        );
        pass.policies(
            [GridId::Alerts, GridId::Signals],
            next!(Alert),
            |name, state, reasons| (Alert::new(name, state, reasons), state.signals.iter()),
            Signal::new,
        );
        pass.finish(position)
    }
}

/// The writing of one frame.
struct Pass<'a> {
    encoder: &'a mut Encoder,
    is_key: bool,
    notes: Notes,
    out: Compressor,
    rows: Vec<u64>,
    is_idle: bool,
}

impl Pass<'_> {
    fn rules<'a>(&mut self, rules: impl Iterator<Item = (&'a Name, &'a RuleState)>) {
        let Encoder { grids: [of_rules, of_instances, ..], names, labels, .. } = &mut *self.encoder;
        let mut heads = GridWriter::new(GridId::Rules, of_rules, self.is_key);
        let mut instances = GridWriter::new(GridId::Instances, of_instances, self.is_key);
        for (name, state) in rules {
            names.push(name);
            heads.push(Rule::row(state, &mut self.notes.reasons), &mut self.out);
            for (own, instance) in state.instances.iter() {
                labels.push(own);
                instances.push(Instance::row(instance, &mut self.notes), &mut self.out);
            }
        }
        let [heads, instances] = [heads.finish(&mut self.out), instances.finish(&mut self.out)];
        self.end_grid(heads, Rule::MOVING);
        self.end_grid(instances, Instance::MOVING);
    }

    /// Those of any other kind. `policy` gives the message of one, and its instances.
    fn policies<'a, State: 'a, Live: 'a, Head: Columnar, Row: Columnar, Own>(
        &mut self,
        [head_grid, row_grid]: [GridId; 2],
        policies: impl Iterator<Item = (&'a Name, &'a State)>,
        policy: impl Fn(&str, &'a State, &mut ReasonNumbers) -> (Head, Own),
        mut instance: impl FnMut(&Live, &mut ReasonNumbers) -> Row,
    ) where
        Own: Iterator<Item = (&'a Labels, &'a Live)>,
    {
        let (earlier, later) = self.encoder.grids.split_at_mut(row_grid as usize);
        let mut heads = GridWriter::new(head_grid, &mut earlier[head_grid as usize], self.is_key);
        let mut rows = GridWriter::new(row_grid, &mut later[0], self.is_key);
        for (name, state) in policies {
            let (head, own) = policy(name, state, &mut self.notes.reasons);
            heads.push(head.into_row(&mut self.notes), &mut self.out);
            for (labels, live) in own {
                self.encoder.labels.push(labels);
                rows.push(instance(live, &mut self.notes.reasons).into_row(&mut self.notes), &mut self.out);
            }
        }
        for summary in [heads.finish(&mut self.out), rows.finish(&mut self.out)] {
            self.end_grid(summary, columnar::MOVING);
        }
    }

    fn end_grid(&mut self, summary: Summary, moving: usize) {
        self.rows.push(summary.rows as u64);
        self.is_idle &= summary.has_only_moved(moving);
    }

    fn finish(self, position: u32) -> EncodedFrame {
        let Pass { encoder, is_key, notes, mut out, rows, mut is_idle } = self;
        let reasons = notes.reasons.into_reasons();
        // The words of a reason may have a time in them, as when a source fails on each tick.
        let grades = |reasons: &[Reason]| reasons.iter().map(|reason| reason.grade).collect::<Vec<_>>();
        is_idle &= grades(&reasons) == grades(encoder.reasons.written());
        for reason in &reasons {
            encoder.reasons.push(reason);
        }
        for rest in &notes.rests {
            encoder.rests.push(rest);
        }
        encoder.reasons.finish(ListId::Reasons, is_key, |own, bytes| append(&own.encode_to_vec(), bytes), &mut out);
        let changes = [
            encoder.names.finish(ListId::Names, is_key, |name, bytes| append(name.as_bytes(), bytes), &mut out),
            encoder.labels.finish(ListId::Labels, is_key, labels::append_delimited, &mut out),
            encoder.rests.finish(ListId::Rests, is_key, |rest, bytes| append(rest, bytes), &mut out),
        ];
        is_idle &= !changes.contains(&true);
        out.write(&Delta { position, is_idle, rows, ..Delta::default() }.encode_to_vec());
        EncodedFrame { data: out.finish(), is_idle }
    }
}

fn append(item: &[u8], bytes: &mut Vec<u8>) {
    encode_varint(item.len() as u64, bytes);
    bytes.extend_from_slice(item);
}
