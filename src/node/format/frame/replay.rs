//! Reads a chain of frames.

use prost::Message;
use prost::bytes::Bytes;

use super::alert::Alert;
use super::columnar::Columnar;
use super::delta::{Delta, GRIDS, GridId, LISTS, ListId};
use super::grid::Grid;
use super::list;
use super::reasons::Reason;
use super::rule::{Instance, Rule};
use super::stored::Frame;
use super::target::Target;
use super::watchdog::Watchdog;
use crate::engine::States;
use crate::node::format::compression::decompress;
use crate::node::format::{Error, ladder};
use crate::policy::Kind;

/// How a lane stood after the frames that it has taken. To take one is cheap; the cost is in [`Replay::states`].
#[derive(Default)]
pub struct Replay {
    /// Of the last frame. None at first, and after one that was damaged.
    position: Option<u32>,
    is_idle: bool,
    grids: [Grid; GRIDS],
    lists: [Vec<Bytes>; LISTS],
    whole: Option<Vec<u8>>,
}

impl Replay {
    /// Takes a key, or the frame after the last.
    pub fn take(&mut self, format: u32, compressed: &[u8]) -> Result<(), Error> {
        let last = self.position.take();
        let delta = Delta::decode(&*ladder::frame(format, decompress(compressed)?)?)?;
        match delta.position.checked_sub(1) {
            None => *self = Replay { whole: delta.whole, ..Replay::default() },
            Some(before) if last == Some(before) && self.whole.is_none() => {}
            Some(_) => return Err(Error::Missing("the tick before it")),
        }
        if self.whole.is_none() && delta.rows.len() != GRIDS {
            return Err(Error::Length);
        }
        for (number, (grid, &rows)) in (0..).zip(self.grids.iter_mut().zip(&delta.rows)) {
            for block in delta.blocks.iter().filter(|block| block.grid == number) {
                grid.add(block, rows as usize)?;
            }
            grid.truncate(rows as usize);
        }
        for (number, items) in (0..).zip(&mut self.lists) {
            let mut next = None;
            for splice in delta.splices.iter().filter(|splice| splice.list == number) {
                list::splice(items, splice, next.get_or_insert_default())?;
            }
            if let Some(next) = next {
                *items = next;
            }
        }
        self.position = Some(delta.position);
        self.is_idle = delta.is_idle;
        Ok(())
    }

    /// Whether the last frame differs from the one before it only in what moves along with the ticks.
    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    /// Of at least the policies that are wanted.
    pub fn states(&self, is_wanted: impl Fn(Kind, &str) -> bool) -> Result<States, Error> {
        self.position.ok_or(Error::Missing("a sound tick"))?;
        if let Some(whole) = &self.whole {
            return Frame::decode(&**whole)?.into_live();
        }
        let (names, rests) = (self.list(ListId::Names), self.list(ListId::Rests));
        let mut gathering = Gathering { replay: self, is_wanted, labels: self.list(ListId::Labels), kept: Vec::new() };
        let name = |row: usize| names.get(row).and_then(|name| str::from_utf8(name).ok()).ok_or(Error::Length);
        let (rules, instances) = gathering.kind(
            (Kind::Rule, [GridId::Rules, GridId::Instances]),
            |grid, row| Ok(Rule::of_row(name(row)?, grid.row(row)?)),
            |rule| (&rule.name, rule.instances),
            |grid, row| Instance::of_row(grid.row(row)?, rests),
        )?;
        let (targets, capacities) = gathering.kind(
            (Kind::Target, [GridId::Targets, GridId::Capacities]),
            columnar(rests),
            |target: &Target| (&target.name, target.capacities),
            columnar(rests),
        )?;
        let (watchdogs, queues) = gathering.kind(
            (Kind::Watchdog, [GridId::Watchdogs, GridId::Queues]),
            columnar(rests),
            |watchdog: &Watchdog| (&watchdog.name, watchdog.queues),
            columnar(rests),
        )?;
        let (alerts, signals) = gathering.kind(
            (Kind::Alert, [GridId::Alerts, GridId::Signals]),
            columnar(rests),
            |alert: &Alert| (&alert.name, alert.signals),
            columnar(rests),
        )?;
        let reasons = self.list(ListId::Reasons).iter().map(|own| Reason::decode(&**own)).collect::<Result<_, _>>()?;
        let labels = gathering.kept;
        Frame { labels, reasons, rules, instances, targets, capacities, watchdogs, queues, alerts, signals }.into_live()
    }

    fn list(&self, list: ListId) -> &[Bytes] {
        &self.lists[list as usize]
    }
}

fn columnar<M: Columnar>(rests: &[Bytes]) -> impl Fn(&Grid, usize) -> Result<M, Error> {
    |grid, row| M::of_row(grid.row(row)?, rests)
}

/// Turns rows into messages, a kind at a time.
struct Gathering<'a, W> {
    replay: &'a Replay,
    is_wanted: W,
    /// Those of the instances that are yet to come, and of those that were wanted.
    labels: &'a [Bytes],
    kept: Vec<Vec<u8>>,
}

impl<W: Fn(Kind, &str) -> bool> Gathering<'_, W> {
    /// `describe` gives the name of a policy, and how many instances it has.
    fn kind<Head, Row>(
        &mut self,
        (kind, grids): (Kind, [GridId; 2]),
        head: impl Fn(&Grid, usize) -> Result<Head, Error>,
        describe: impl Fn(&Head) -> (&String, u64),
        instance: impl Fn(&Grid, usize) -> Result<Row, Error>,
    ) -> Result<(Vec<Head>, Vec<Row>), Error> {
        let [of_heads, of_instances] = grids.map(|grid| &self.replay.grids[grid as usize]);
        let (mut heads, mut instances, mut first) = (Vec::new(), Vec::new(), 0);
        for row in 0..of_heads.rows() {
            let head = head(of_heads, row)?;
            let (name, count) = describe(&head);
            let own = self.labels.split_off(..count as usize).ok_or(Error::Missing("an instance"))?;
            if (self.is_wanted)(kind, name) {
                for (row, labels) in (first..).zip(own) {
                    instances.push(instance(of_instances, row)?);
                    self.kept.push(labels.to_vec());
                }
                heads.push(head);
            }
            first += own.len();
        }
        Ok((heads, instances))
    }
}
