//! The thread that writes. All that is waiting goes into one transaction, and only then are its letters sent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Weak, mpsc};

use rusqlite::{Connection, params};
use tokio::sync::watch;

use super::history::{Log, ROW_OVERHEAD, Retention};
use super::kept::{self, Written};
use super::{Ack, Change, Commit};
use crate::admission::{Key, Record};
use crate::decision::Decision;
use crate::host::delivery::Outbox;
use crate::host::now;
use crate::host::telemetry::Telemetry;
use crate::metrics::Name;
use crate::node::format::records::{self, Space, desk, encode_name};
use crate::node::format::{FORMAT, frame, policy_texts};
use crate::policy::{EventKind, Kind, Policy, PolicySet};
use crate::readings::Roster;
use crate::time::{Duration, Time};

const RETRY: std::time::Duration = std::time::Duration::from_secs(1);
/// Decisions that wait in memory while the disk is full.
const MOST_UNSTORED: usize = 100_000;
/// The log has a line for so many decisions of a commit.
const MOST_LOGGED: usize = 20;

pub enum Job {
    Commit(Box<Commit>),
    Put(Vec<Change>),
    Desk(Arc<PolicySet>, Vec<(Key, Option<Record>)>, Vec<Decision>),
}

struct Frame {
    time: Time,
    lane: (Name, Duration),
    policies: String,
    data: Vec<u8>,
}

/// What the next transaction writes. It stays if that fails.
#[derive(Default)]
struct Pending {
    changes: BTreeMap<(Space, Vec<u8>), Option<Vec<u8>>>,
    decisions: VecDeque<Decision>,
    frames: Vec<Frame>,
    policies: BTreeMap<String, Vec<u8>>,
}

pub struct Writer {
    connection: Connection,
    pending: Pending,
    written: Written,
    /// The tick that each lane's last frame was of.
    lanes: BTreeMap<(Name, Duration), Option<Time>>,
    /// The set that the last commit had, and its hash.
    known: (Weak<PolicySet>, String),
    /// The roster that each stream's last commit had.
    rosters: BTreeMap<Name, Arc<Roster>>,
    /// Of decisions and of frames.
    logs: [Log; 2],
    outbox: Arc<Outbox>,
    retention: Retention,
    failure: watch::Sender<Option<String>>,
    telemetry: Arc<Telemetry>,
}

impl Writer {
    pub fn new(
        connection: Connection,
        written: Written,
        logs: [Log; 2],
        outbox: Arc<Outbox>,
        retention: Retention,
        failure: watch::Sender<Option<String>>,
        telemetry: Arc<Telemetry>,
    ) -> Writer {
        telemetry.store_ok.set(1);
        let (pending, lanes, known, rosters) = Default::default();
        Writer { connection, pending, written, lanes, known, rosters, logs, outbox, retention, failure, telemetry }
    }

    pub fn run(mut self, inbox: &mpsc::Receiver<(Job, Option<Ack>)>) {
        loop {
            let first = match inbox.recv_timeout(RETRY) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Err(mpsc::RecvTimeoutError::Timeout) if self.failure.borrow().is_none() => continue,
                first => first.ok(),
            };
            let (mut jobs, acks): (Vec<Job>, Vec<Option<Ack>>) =
                first.into_iter().chain(inbox.try_iter().take(10_000)).unzip();
            // A disk slower than the ticks loses explanations, and never falls further behind for their sake.
            let commits = jobs.iter().filter(|job| matches!(job, Job::Commit(_))).count();
            let mut latest = BTreeSet::new();
            let framed: Vec<bool> = jobs.iter().rev().map(|job| matches!(job, Job::Commit(commit) if latest.insert(commit.stream.clone()) || commit.before.is_some())).collect();
            for (job, is_latest) in jobs.drain(..).zip(framed.into_iter().rev()) {
                match job {
                    Job::Commit(commit) => self.prepare(*commit, is_latest || commits <= 4 * latest.len()),
                    Job::Put(changes) => self.stage(changes),
                    Job::Desk(policies, records, decisions) => {
                        let change = |(key, record): &(Key, Option<Record>)| Change {
                            space: Space::Desk,
                            key: desk::encode_key(key),
                            value: record.as_ref().map(desk::encode),
                        };
                        self.stage(records.iter().map(change).chain(self.outbox.post_decisions(&policies, &decisions)));
                        self.stage_decisions(decisions);
                    }
                }
            }
            let outcome = self.flush();
            acks.into_iter().flatten().for_each(|ack| drop(ack.send(outcome.clone())));
        }
    }

    fn stage(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.pending.changes.extend(changes.into_iter().map(|Change { space, key, value }| ((space, key), value)));
    }

    /// Stages a record unless it is already as on disk.
    fn stage_if_changed(&mut self, change: Change) -> bool {
        let sum = kept::checksum(&change.key, change.value.as_deref().unwrap_or_default());
        let changed = self.written.insert((change.space, change.key.clone()), sum) != Some(sum);
        changed.then(|| self.stage([change])).is_some()
    }

    fn prepare(&mut self, commit: Commit, with_state: bool) {
        let troubles_changed = with_state && self.stage_state(&commit);
        let letters = self.outbox.post(&commit, troubles_changed);
        self.stage(letters);
        self.stage_decisions(commit.decisions);
    }

    fn stage_decisions(&mut self, decisions: Vec<Decision>) {
        // Grants are the ordinary course of things, and may come by the thousand.
        let mut notable = decisions.iter().filter(|decision| decision.event != EventKind::Grant);
        for decision in notable.by_ref().take(MOST_LOGGED) {
            tracing::info!(kind = %decision.kind, name = %decision.name, event = %decision.event, id = decision.id, "{decision}, as {}", decision.reason);
        }
        if let more @ 1.. = notable.count() {
            tracing::info!("{more} more decisions are in the history");
        }
        self.pending.decisions.extend(decisions);
    }

    /// Returns whether a watchdog or an alert may have changed.
    fn stage_state(&mut self, Commit { time, stream, snapshot, before, roster, .. }: &Commit) -> bool {
        let policies = &snapshot.policies;
        if !std::ptr::eq(self.known.0.as_ptr(), Arc::as_ptr(policies)) {
            self.known = (Arc::downgrade(policies), policies.fingerprint().to_string());
            self.pending.policies.insert(self.known.1.clone(), policy_texts::encode(&policies.files));
        }
        let mut troubles_changed = before.is_some();
        let mut lanes = BTreeMap::<Duration, Vec<Policy>>::new();
        policies.in_stream(stream).for_each(|policy| lanes.entry(policy.common.every).or_default().push(policy));
        for (every, members) in lanes {
            let (lane, ticked) =
                ((stream.clone(), every), members.iter().filter_map(|&policy| snapshot.ticked(policy)).max());
            if self.lanes.insert(lane.clone(), ticked) == Some(ticked) && before.is_none() {
                continue;
            }
            for (kind, record) in
                members.iter().filter_map(|&policy| Some((policy.kind, kept::record(snapshot, policy)?)))
            {
                troubles_changed |= self.stage_if_changed(record) && kind != Kind::Target;
            }
            let (time, data) =
                (ticked.filter(|_| before.is_none()).unwrap_or(*time), frame::encode(&snapshot.states(members)));
            self.pending.frames.push(Frame { time, lane, policies: self.known.1.clone(), data });
        }
        if let Some(ticked) = snapshot.counters.ticked {
            self.stage_if_changed(Change::set(Space::Stream, encode_name(stream), records::stream::encode(ticked)));
            self.stage_roster(stream, roster);
        }
        if before.is_some() {
            self.forget_deleted(policies);
        }
        troubles_changed
    }

    /// A roster can be large, so it is encoded only when the stream has drawn up a new one.
    fn stage_roster(&mut self, stream: &Name, roster: &Arc<Roster>) {
        let last = self.rosters.insert(stream.clone(), roster.clone());
        if last.is_none_or(|last| !Arc::ptr_eq(&last, roster)) {
            self.stage_if_changed(Change::set(Space::Roster, encode_name(stream), records::roster::encode(roster)));
        }
    }

    fn forget_deleted(&mut self, policies: &PolicySet) {
        let of_policies =
            policies.all().filter_map(|policy| Some((kept::space_of(policy.kind)?, encode_name(&policy.common.name))));
        let streams = policies.streams();
        let of_streams =
            streams.iter().flat_map(|stream| [Space::Stream, Space::Roster].map(|space| (space, encode_name(stream))));
        let present: BTreeSet<_> = of_policies.chain(of_streams).collect();
        self.rosters.retain(|stream, _| streams.contains(stream));
        self.pending
            .changes
            .extend(self.written.extract_if(.., |key, _| !present.contains(key)).map(|(key, _)| (key, None)));
    }

    fn flush(&mut self) -> Result<(), String> {
        let outcome = self.write().map_err(|error| format!("cannot write the state: {error}"));
        match (&outcome, self.failure.send_replace(outcome.clone().err())) {
            (Err(reason), None) => tracing::error!("{reason}; nothing is sent until it can be stored"),
            (Ok(()), Some(_)) => tracing::info!("the state can be written again"),
            _ => {}
        }
        self.telemetry.store_ok.set(outcome.is_ok().into());
        if outcome.is_ok() {
            self.pending = Pending::default();
            self.outbox.release();
        } else {
            let (Pending { frames, decisions, .. }, mut seen) = (&mut self.pending, BTreeSet::new());
            frames.reverse();
            frames.retain(|frame| seen.insert(frame.lane.clone()));
            let lost = decisions.drain(..decisions.len().saturating_sub(MOST_UNSTORED)).count();
            self.telemetry.refused.with_label_values(&["unstored_decisions"]).inc_by(lost as u64);
            // The log of the database may be what has no room; emptied, it can be written over.
            let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        }
        outcome
    }

    fn write(&mut self) -> rusqlite::Result<()> {
        let Pending { changes, decisions, frames, policies } = &self.pending;
        let [mut of_decisions, mut of_frames] = self.logs;
        let transaction = self.connection.transaction()?;
        let execute = |sql: &str, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(sql)?.execute(values);
        for ((space, key), value) in changes {
            match value {
                Some(value) => kept::write(&transaction, *space, key, value)?,
                None => {
                    execute("DELETE FROM kept WHERE space = ? AND key = ?", params![*space as u8, key])?;
                }
            }
        }
        for decision in decisions {
            let data = serde_json::to_string(decision).unwrap_or_default();
            execute(
                "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?)",
                params![decision.time.micros(), <&str>::from(decision.kind), &*decision.name, data],
            )?;
            of_decisions.bytes += data.len() as u64 + ROW_OVERHEAD;
        }
        for (hash, data) in policies {
            execute("REPLACE INTO policies VALUES (?, NULL, ?, ?)", params![hash, data, FORMAT])?;
        }
        let mut first_new = None;
        for Frame { time, lane: (stream, every), policies, data } in frames {
            execute(
                "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                params![time.micros(), &**stream, every.to_string(), policies, data, FORMAT],
            )?;
            first_new = first_new.or(Some(transaction.last_insert_rowid()));
            of_frames.bytes += data.len() as u64 + ROW_OVERHEAD;
        }
        let (horizon, size) = (now() - self.retention.age, self.retention.size.as_u64());
        of_decisions.prune(&transaction, horizon, size / 4, i64::MAX)?;
        if let Some(first_new) = first_new {
            // A set that is no longer in force goes with its last frame.
            execute(
                "UPDATE policies SET last_frame = (SELECT max(seq) FROM frames) WHERE last_frame IS NULL AND hash != ?",
                params![self.known.1],
            )?;
            let texts: i64 =
                transaction
                    .query_row("SELECT coalesce(sum(octet_length(data)), 0) FROM policies", [], |row| row.get(0))?;
            of_frames.prune(
                &transaction,
                horizon,
                size.saturating_sub(of_decisions.bytes + texts.unsigned_abs()),
                first_new,
            )?;
            execute("DELETE FROM policies WHERE last_frame < (SELECT min(seq) FROM frames)", &[])?;
        }
        transaction.commit()?;
        self.logs = [of_decisions, of_frames];
        Ok(())
    }
}
