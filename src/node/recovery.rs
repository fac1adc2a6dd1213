//! From what is on disk to the state that a node starts with.

use std::sync::Arc;

use super::commit::Change;
use super::format;
use super::format::records::clock::ClockRecord;
use super::format::records::{self, Record, Space, decode_name};
use super::logbook::Logbook;
use super::message::Message;
use super::reload::Before;
use crate::admission;
use crate::decision::Effects;
use crate::diagnostic::Report;
use crate::engine::{Carried, States};
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet, Texts};
use crate::readings::{WindowKey, WindowPiece};
use crate::rules::{AlertState, is_brief_outage};
use crate::time::{Jump, Time};

/// What a driver reads from the disk, in the current format.
#[derive(Default)]
pub struct Stored {
    pub records: Vec<Record>,
    /// The last frame of each lane that has a sound one.
    pub framed: States,
    /// The last good set, if it was edited while the host was down.
    pub replaced: Option<Arc<PolicySet>>,
    pub in_force: Option<InForce>,
}

/// The policies of the last frame.
pub struct InForce {
    pub hash: String,
    /// Without their secrets.
    pub texts: Texts,
}

#[derive(Default)]
pub struct Recovered {
    pub carried: Carried,
    pub(super) records: Vec<Record>,
    pub(super) desk: Vec<(admission::Key, admission::Record)>,
    pub(super) messages: Vec<Message>,
    pub(super) clock: ClockRecord,
    pub(super) logbook: Logbook,
    /// From the time of the state to the present, if the clock is now far behind that.
    pub(super) jump: Option<Jump>,
    /// The ends of troubles whose policies were deleted while the host was down.
    pub(super) endings: Effects,
    /// The set that ran last, if it was another.
    pub(super) before: Option<Before>,
    /// For the records that no longer have an owner.
    pub(super) deletions: Vec<Change>,
}

impl Recovered {
    /// The state as it resumes at `now` under these policies.
    pub fn new(stored: Stored, now: Time, policies: &PolicySet) -> Result<Recovered, format::Error> {
        let mut recovered = Recovered::default();
        let streams = policies.streams();
        let mut pieces = Vec::new();
        for record in stored.records {
            let is_needed = match record.space {
                Space::Watchdog => policies.find(Kind::Watchdog, &decode_name(&record.key)?).is_some(),
                Space::Alert => policies.find(Kind::Alert, &decode_name(&record.key)?).is_some(),
                Space::Stream | Space::Roster => streams.contains(&decode_name(&record.key)?),
                Space::Window => {
                    records::window::decode_key(&record.key).is_ok_and(|(name, _)| streams.contains(&name))
                }
                Space::Forecast => {
                    records::forecast::decode_key(&record.key).is_ok_and(|(name, _)| streams.contains(&name))
                }
                Space::Target | Space::Desk | Space::Message | Space::Clock | Space::Forgettings | Space::Revision => {
                    true
                }
            };
            let is_sound = recovered.take(&record, now, &mut pieces)?;
            if !is_needed || !is_sound {
                recovered.deletions.push(Change::delete(record.space, record.key));
            } else if record.space != Space::Window {
                recovered.records.push(record);
            }
        }
        recovered.carried.windows = pieces.into_iter().collect();
        if !recovered.records.iter().any(|record| record.space == Space::Clock) {
            recovered.clock.aged = recovered.carried.ticked.map_or(now, |ticked| ticked.min(now));
            recovered.clock.written = recovered.clock.aged;
        }
        recovered.check_clock(now);
        if recovered.jump.is_none() {
            resume_streaks(&mut recovered.carried.states, stored.framed, now, policies);
        }
        recovered.set_removed_aside(now, policies);
        recovered.carried.states.end_deleted(now, policies, &mut recovered.endings);
        recovered.before = recovered.find_before(policies, stored.replaced, stored.in_force);
        Ok(recovered)
    }

    /// False for a damaged forecast or piece of a window, which is no reason not to start. A sound piece goes to `pieces`.
    fn take(
        &mut self,
        Record { space, key, value }: &Record,
        now: Time,
        pieces: &mut Vec<(Name, WindowKey, WindowPiece)>,
    ) -> Result<bool, format::Error> {
        let carried = &mut self.carried;
        match space {
            Space::Target => {
                carried.states.targets.insert(decode_name(key)?, records::target::decode(value, now)?.into());
            }
            Space::Watchdog => {
                carried.states.watchdogs.insert(decode_name(key)?, records::watchdog::decode(value, now)?.into());
            }
            Space::Alert => {
                carried.states.alerts.insert(decode_name(key)?, records::alert::decode(value, now)?.into());
            }
            Space::Stream => carried.ticked = carried.ticked.max(records::stream::decode(value)?),
            Space::Roster => carried.rosters.add(records::roster::decode(value)?),
            Space::Window => match (records::window::decode_key(key), records::window::decode(value)) {
                (Ok((stream, key)), Ok(piece)) => pieces.push((stream, key, piece)),
                (Err(error), _) | (_, Err(error)) => {
                    tracing::warn!("a piece of a stored window is damaged, so that window has to fill again: {error}");
                    return Ok(false);
                }
            },
            Space::Forecast => match (records::forecast::decode_key(key), records::forecast::decode(value)) {
                (Ok((stream, key)), Ok(forecast)) => {
                    carried.forecasts.offer(key.clone(), &forecast);
                    carried.stored_forecasts.entry(stream).or_default().push(key);
                }
                (Err(error), _) | (_, Err(error)) => {
                    tracing::warn!("a stored forecast is damaged, so its rule has to learn again: {error}");
                    return Ok(false);
                }
            },
            Space::Desk => self.desk.push((records::desk::decode_key(key)?, records::desk::decode(value)?)),
            Space::Message => self.messages.push(records::message::decode(value)?),
            Space::Clock => self.clock = records::clock::decode(value)?,
            Space::Forgettings => self.logbook.forgettings = records::control::decode_forgettings(value)?,
            Space::Revision => {
                self.logbook
                    .revisions
                    .insert(records::revision::decode_key(key)?, records::revision::decode(value)?.into());
            }
        }
        Ok(true)
    }

    fn check_clock(&mut self, now: Time) {
        let last = self.clock.written.max(self.carried.ticked.unwrap_or(Time::MIN));
        let jump = Jump { from: last.max(now), to: now };
        if !jump.is_large() {
            if let Some(ticked) = self.carried.ticked.filter(|&ticked| ticked > now) {
                tracing::warn!("the clock is behind the last stored tick; ticks resume after {ticked}");
            }
            // A crash in the middle of a jump can leave a stream's state with the old times.
            let latest = now + Jump::LONGEST_WAIT;
            for state in self.carried.states.targets.values_mut() {
                Arc::make_mut(state).jump(Jump { from: latest, to: latest });
            }
            return;
        }
        tracing::error!("the clock has jumped back: it is {now}, and the state is of {last}; ticks go on from now");
        self.carried.states.jump(jump);
        self.carried.ticked = None;
        self.jump = Some(jump);
    }

    /// A target that is back is among them too, since another may have had its place meanwhile.
    fn set_removed_aside(&mut self, now: Time, policies: &PolicySet) {
        let Carried { states, removed, .. } = &mut self.carried;
        let gone = states
            .targets
            .extract_if(.., |name, state| state.removed.is_some() || policies.find(Kind::Target, name).is_none());
        // A clock that was behind when it stamped a removal must not make that seem long ago.
        let correction = self.clock.aged.min(now) - self.clock.written;
        for (name, mut state) in gone {
            Arc::make_mut(&mut state).removed = state.removed.map(|time| time + correction);
            removed.add(now, name, state);
        }
        removed.add_ruleless(now, policies, states);
    }

    /// The last good set is out of date if it could not be written, which the history then shows. The set of the history
    /// is compiled only if someone may have to be told of a trouble, since that takes as long as a load.
    fn find_before(
        &self,
        policies: &PolicySet,
        replaced: Option<Arc<PolicySet>>,
        in_force: Option<InForce>,
    ) -> Option<Before> {
        let is_edited = in_force.as_ref().is_none_or(|last| last.hash != policies.fingerprint().to_string());
        if let Some(replaced) = replaced.filter(|_| is_edited) {
            return Some(Before::Whole(replaced));
        }
        let has_news = !self.endings.decisions.is_empty() || (is_edited && self.has_troubles());
        let [files, scripts] = in_force.filter(|_| has_news)?.texts;
        Some(Before::Redacted(PolicySet::compile(&files, &scripts, Report::of_the_past()).ok()?.into()))
    }

    fn has_troubles(&self) -> bool {
        let States { alerts, watchdogs, .. } = &self.carried.states;
        alerts.values().flat_map(|alert| alert.signals.values()).any(|signal| signal.firing.is_some())
            || watchdogs.values().flat_map(|watchdog| watchdog.queues.values()).any(|queue| queue.tripped.is_some())
    }
}

/// Adds the streaks of the last frames to the states that the records gave.
fn resume_streaks(states: &mut States, mut framed: States, now: Time, policies: &PolicySet) {
    // The last frame of a lane that has since ended can be from before the clock was set back.
    let latest = Some(now + Jump::LONGEST_WAIT);
    framed.rules.retain(|_, state| state.ticked <= latest);
    framed.alerts.retain(|_, state| state.ticked <= latest);
    for (name, mut state) in framed.rules {
        if let Some(rule) = policies.find(Kind::Rule, &name) {
            Arc::make_mut(&mut state).resume(now, rule.common.every);
            states.rules.insert(name, state);
        }
    }
    for (name, state) in &mut states.alerts {
        if let Some((alert, framed)) = policies.find(Kind::Alert, name).zip(framed.alerts.get(name))
            && is_brief_outage(framed.ticked, now, alert.common.every)
        {
            resume_alert(Arc::make_mut(state), framed);
        }
    }
}

fn resume_alert(state: &mut AlertState, framed: &AlertState) {
    state.fingerprint = framed.fingerprint;
    for (labels, signal) in &mut state.signals {
        if let Some(earlier) = framed.signals.get(labels) {
            signal.streak = earlier.streak;
            signal.newest = earlier.newest;
        }
    }
}

/// What would be left of these states at `now` after a restart, but for their streaks.
pub(super) fn as_restarted(mut states: States, now: Time) -> States {
    fn pass<T>(state: &mut Arc<T>, through_record: impl Fn(&T) -> Result<T, format::Error>) {
        if let Ok(restarted) = through_record(state) {
            *state = restarted.into();
        }
    }
    for state in states.watchdogs.values_mut() {
        pass(state, |state| records::watchdog::decode(&records::watchdog::encode(state), now));
    }
    for state in states.alerts.values_mut() {
        pass(state, |state| records::alert::decode(&records::alert::encode(state), now));
    }
    states
}
