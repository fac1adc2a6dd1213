//! Rebuilds a past moment, so that the code which explains the present can explain it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rusqlite::{OptionalExtension, params};

use super::error::ReadError;
use super::frames::{Cursor, Versioned};
use super::history::{History, compile};
use super::ledger::time_in;
use crate::engine::{Snapshot, States};
use crate::policy::{Policy, PolicySet};
use crate::time::{Duration, Time};
use crate::views;

/// A tick may be so late, and on its way to the disk, without being missed.
const SLACK: Duration = Duration::seconds(1);

pub struct Moment {
    /// It has the state of one policy, and of those that it works with.
    pub snapshot: Snapshot,
    /// What is not of the time that was asked for, and why.
    pub caveats: Vec<String>,
}

/// A row of `frames`.
struct Found {
    seq: i64,
    time: Time,
    /// The hash of its policies.
    set: String,
}

impl History {
    /// How a policy stood at a time. It need not be among the `running` any more.
    pub fn moment(&self, time: Time, name: &str, running: &Arc<PolicySet>) -> Result<Moment, ReadError> {
        let stream = views::resolve(running, name).ok().map(|today| &*today.common.stream);
        let running_set = running.fingerprint().to_string();
        let policies_of = |set: &str| if set == running_set { Ok(running.clone()) } else { self.policies(set, time) };
        let Some((mut until, mut set)) = at_or_within(time, |until| Ok(self.set_at(until)?.map(|set| (until, set))))?
        else {
            return Err(self.too_early(time, stream));
        };
        let mut policies = policies_of(&set)?;
        // It may have been added within the second that is asked for.
        if let Some(end) = end_of_second(time).filter(|_| views::resolve(&policies, name).is_err())
            && let Some(later) = self.set_at(end)?
        {
            (until, policies) = (end, policies_of(&later)?);
            set = later;
        }
        let is_thinned = stream.is_some_and(|stream| self.reaches.of(stream).thinned_until >= Some(time));
        let policy = views::resolve(&policies, name)
            .map_err(|error| if is_thinned { ReadError::ThinnedOut(time) } else { error.into() })?;
        if !policy.kind.ticks() {
            return Ok(Moment { snapshot: Snapshot::empty(policies), caveats: Vec::new() });
        }
        let (stream, every) = (policy.common.stream.clone(), policy.common.every);
        let Some(shown) = at_or_within(until, |until| self.last_frame(&stream, every, until))? else {
            return Err(self.too_early(time, Some(&stream)));
        };
        // A tick is explained by the policies of its own time.
        if shown.set != set {
            policies = policies_of(&shown.set)?;
        }
        let is_there = |policy: &Policy| policy.common.stream == stream && policy.common.every == every;
        let policy = views::resolve(&policies, name).ok().filter(is_there).ok_or(ReadError::ThinnedOut(time))?;
        let (states, caveats) = self.states(&policies, policy, &shown, (time, until))?;
        Ok(Moment { snapshot: Snapshot::of(policies, &states), caveats })
    }

    fn states(
        &self,
        policies: &PolicySet,
        policy: Policy,
        shown: &Found,
        (time, until): (Time, Time),
    ) -> Result<(States, Vec<String>), ReadError> {
        let decider = views::decider(policies, policy);
        let wanted: Vec<Policy> = [policy, decider].into_iter().chain(views::rules_of(policies, decider)).collect();
        let names: BTreeSet<_> = wanted.iter().map(|own| (own.kind, &*own.common.name)).collect();
        let decode = |seq| {
            let mut cursor = Cursor::default();
            let tick = cursor.seek(&self.connection(), seq)?;
            let states = tick.and_then(|_| cursor.replay.states(|kind, name| names.contains(&(kind, name))));
            states.map_err(|error| ReadError::DamagedFrame(time, error))
        };
        let (stream, every) = (&policy.common.stream, policy.common.every);
        let (mut states, mut caveats) = (States::default(), Vec::new());
        let why_not = self.why_missed(stream, every, shown.time, time)?;
        if let Some(why) = &why_not {
            caveats
                .push(format!("This is the tick of {}, the last that is kept from before {time}: {why}.", shown.time));
        }
        // Its partners are shown as its own tick saw them.
        let until = if why_not.is_some() { shown.time } else { until };
        for other in wanted.iter().map(|own| own.common.every).filter(|&own| own != every).collect::<BTreeSet<_>>() {
            let partners = format!("The policies that it works with and that tick every {other}");
            let Some(found) = at_or_within(until, |until| self.last_frame(stream, other, until))? else {
                caveats.push(format!("{partners} have no tick of that time in the history any more."));
                continue;
            };
            if let Some(why) = self.why_missed(stream, other, found.time, until)? {
                caveats.push(format!("{partners} are shown as they were at {}: {why}.", found.time));
            }
            states.add(decode(found.seq)?);
        }
        states.add(decode(shown.seq)?);
        Ok((states, caveats))
    }

    /// Why there is no later tick than the one that is shown, if one was due.
    fn why_missed(&self, stream: &str, every: Duration, shown: Time, asked: Time) -> Result<Option<String>, ReadError> {
        let due = shown.next(every);
        if due > asked {
            return Ok(None);
        }
        if let Some(until) = self.reaches.of(stream).thinned_until.filter(|&until| until >= due) {
            return Ok(Some(format!("to save room, the ticks up to {until} were thinned out")));
        }
        let has_later = self.last_frame(stream, every, Time::MAX)?.is_some_and(|last| last.time > due);
        let is_lost = has_later || due + every.max(SLACK) <= asked;
        Ok(is_lost.then(|| "after it the host was down, or stored no tick".into()))
    }

    fn too_early(&self, time: Time, stream: Option<&str>) -> ReadError {
        let own = stream.map(|stream| self.reaches.of(stream)).filter(|reach| reach.ticks_since.is_some());
        match own {
            Some(reach) => ReadError::TooEarly { time, first: reach.ticks_since, stream: reach.stream },
            None => {
                let first = self.reaches.all().iter().filter_map(|reach| reach.ticks_since).min();
                ReadError::TooEarly { time, first, stream: None }
            }
        }
    }

    /// The hash of the policies that were in force.
    fn set_at(&self, time: Time) -> Result<Option<String>, ReadError> {
        let last_key = "SELECT policies FROM frames WHERE seq = \
                        (SELECT max(seq) FROM frames INDEXED BY frames_by_policies WHERE base IS NULL AND time <= ?)";
        self.row(last_key, time.micros(), |row| Ok(row.get(0).unwrap_or_default()))
    }

    fn policies(&self, hash: &str, time: Time) -> Result<Arc<PolicySet>, ReadError> {
        let stored = self.row("SELECT format, data FROM policies WHERE hash = ?", hash, Versioned::from_row)?;
        compile(&stored.unwrap_or_default(), time).map(Arc::new)
    }

    fn last_frame(&self, stream: &str, every: Duration, until: Time) -> Result<Option<Found>, ReadError> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(
            "SELECT seq, time, policies FROM frames WHERE stream = ? AND every = ? AND time <= ? \
             ORDER BY time DESC, seq DESC LIMIT 1",
        )?;
        let read = |row: &rusqlite::Row| {
            Ok(Found { seq: row.get(0)?, time: time_in(row, 1), set: row.get(2).unwrap_or_default() })
        };
        Ok(statement.query_row(params![stream, every.to_string(), until.micros()], read).optional()?)
    }
}

/// The last moment that is printed as this time, if it is a whole second.
pub fn end_of_second(time: Time) -> Option<Time> {
    let second = Duration::seconds(1);
    time.is_multiple_of(second).then(|| time + second - Duration::MICROSECOND)
}

/// Times are printed to the second, so where nothing is known up to a whole one, what came within it is meant.
fn at_or_within<T>(time: Time, find: impl Fn(Time) -> Result<Option<T>, ReadError>) -> Result<Option<T>, ReadError> {
    match (find(time)?, end_of_second(time)) {
        (None, Some(end)) => find(end),
        (found, _) => Ok(found),
    }
}
