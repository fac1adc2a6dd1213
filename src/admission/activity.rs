//! The jobs, sessions and instances of each provider, from which the built-in metrics are read.

use serde::{Deserialize, Serialize};

use super::{Change, DEFAULT_TTL, Event, JobState};
use crate::metrics::{Labels, Name, OrderedMap, Point};
use crate::policy::{ActivityKind, Builtin};
use crate::time::{Duration, Time};

const HOUR: Duration = Duration::hours(1);

#[derive(Debug, Default)]
pub struct Activity {
    providers: OrderedMap<Labels, Provider>,
    /// The longest window over finished jobs.
    window: Duration,
    /// How many subjects were dropped because nothing was heard of them.
    pub expired: u64,
}

#[derive(Debug, Default)]
struct Provider {
    jobs: Ledger<Job>,
    sessions: Ledger<Session>,
    instances: Ledger<Instance>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Job {
    queued: Option<Time>,
    started: Option<Time>,
    done: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Session {
    open: Option<(ActivityKind, Time)>,
    closed: Option<Time>,
    /// When it was open as an interactive session before, in the last hour.
    spells: Vec<(Time, Time)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Instance {
    up: bool,
    since: Option<Time>,
}

trait Subject: Default {
    /// When it was over, if it is.
    fn over(&self) -> Option<Time>;
}

impl Subject for Job {
    fn over(&self) -> Option<Time> {
        self.done
    }
}

impl Subject for Session {
    fn over(&self) -> Option<Time> {
        self.closed.filter(|_| self.open.is_none())
    }
}

impl Subject for Instance {
    fn over(&self) -> Option<Time> {
        self.since.filter(|_| !self.up)
    }
}

impl Job {
    /// A job only moves forward. A step that it is past counts only if it is dated before the next, as a late event is.
    fn advance(&mut self, state: JobState, time: Time) {
        let (step, next) = match state {
            JobState::Waiting => (&mut self.queued, self.started.or(self.done)),
            JobState::Running => (&mut self.started, self.done),
            JobState::Done => (&mut self.done, None),
        };
        if next.is_none_or(|next| time <= next) {
            step.get_or_insert(time);
        }
    }

    fn waiting_since(&self) -> Option<Time> {
        self.queued.filter(|_| self.started.is_none() && self.done.is_none())
    }
}

impl Session {
    fn open(&mut self, kind: ActivityKind, time: Time) {
        if self.closed.is_none_or(|closed| time >= closed) {
            self.open.get_or_insert((kind, time));
        }
    }

    fn close(&mut self, time: Time) {
        match self.open.take_if(|(_, opened)| *opened <= time) {
            Some((kind, opened)) => {
                self.spells.retain(|&(_, end)| end > time - HOUR);
                self.spells.extend((kind == ActivityKind::Interactive).then_some((opened, time)));
                self.closed = Some(time);
            }
            None => drop(self.closed.get_or_insert(time)),
        }
    }

    fn open_since(&self, wanted: ActivityKind) -> Option<Time> {
        self.open.filter(|&(kind, _)| kind == wanted).map(|(_, opened)| opened)
    }

    /// When its interactive use in the last hour began, and how long that was.
    fn last_hour(&self, now: Time) -> Option<(Time, Duration)> {
        let spells =
            self.spells.iter().copied().chain(self.open_since(ActivityKind::Interactive).map(|opened| (opened, now)));
        let parts =
            spells.filter(|&(_, end)| end > now - HOUR).map(|(start, end)| (start, end - start.max(now - HOUR)));
        parts.reduce(|(start, total), (_, part)| (start, total + part))
    }
}

/// Subjects by id. One that is over stays a while, so that a repeated event does not bring it back.
#[derive(Debug, Default)]
struct Ledger<T>(OrderedMap<Name, Entry<T>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry<T> {
    subject: T,
    heard: Time,
    ttl: Duration,
}

impl<T: Subject> Entry<T> {
    fn is_expired(&self, now: Time) -> bool {
        self.subject.over().is_none() && now - self.heard >= self.ttl
    }

    fn is_gone(&self, now: Time, memory: Duration) -> bool {
        self.is_expired(now) || self.subject.over().is_some_and(|over| now - over >= memory)
    }
}

impl<T: Subject> Ledger<T> {
    fn hear(&mut self, event: &Event, memory: Duration, expired: &mut u64) -> &mut T {
        let new = || Entry { subject: T::default(), heard: event.time, ttl: DEFAULT_TTL };
        let entry = self.0.entry(event.id.clone()).or_insert_with(new);
        if entry.is_gone(event.time, memory) {
            *expired += u64::from(entry.is_expired(event.time));
            *entry = new();
        }
        entry.heard = entry.heard.max(event.time);
        entry.ttl = event.ttl.unwrap_or(entry.ttl);
        &mut entry.subject
    }

    fn live(&self, now: Time) -> impl Iterator<Item = &T> {
        self.0.values().filter(move |entry| !entry.is_expired(now)).map(|entry| &entry.subject)
    }

    /// Returns how many expired.
    fn sweep(&mut self, now: Time, memory: Duration) -> u64 {
        let expired = self.0.values().filter(|entry| entry.is_expired(now)).count();
        self.0.retain(|_, entry| !entry.is_gone(now, memory));
        self.0.shrink_to(self.0.len() * 2);
        expired as u64
    }
}

impl Activity {
    pub fn keep_for(&mut self, window: Duration) {
        self.window = window;
    }

    pub fn apply(&mut self, event: &Event) {
        let (memory, time, expired) = (self.window.max(HOUR), event.time, &mut self.expired);
        let provider = self.providers.entry(event.provider.clone()).or_default();
        match event.change {
            Change::Job { state, .. } => provider.jobs.hear(event, memory, expired).advance(state, time),
            Change::SessionOpened(kind) => provider.sessions.hear(event, HOUR, expired).open(kind, time),
            Change::SessionClosed => provider.sessions.hear(event, HOUR, expired).close(time),
            Change::Instance { up } => {
                let instance = provider.instances.hear(event, HOUR, expired);
                if instance.since <= Some(time) {
                    *instance = Instance { up, since: Some(time) };
                }
            }
        }
    }

    pub fn sweep(&mut self, now: Time) {
        for Provider { jobs, sessions, instances } in self.providers.values_mut() {
            self.expired +=
                jobs.sweep(now, self.window.max(HOUR)) + sessions.sweep(now, HOUR) + instances.sweep(now, HOUR);
        }
    }

    pub fn providers(&self) -> impl Iterator<Item = &Labels> {
        self.providers.keys()
    }

    /// What a built-in metric hands its function: milliseconds for each job or session, oldest first.
    pub fn points(&self, provider: &Labels, metric: Builtin, now: Time, window: Duration) -> Vec<Point> {
        let Some(Provider { jobs, sessions, instances }) = self.providers.get(provider) else { return Vec::new() };
        let in_window = |time: &Time| *time > now - window;
        let until_now = |since: Time| (since, now - since);
        let up = || instances.live(now).filter(|instance| instance.up).count() as f64;
        let spans: Vec<(Time, Duration)> = match metric {
            Builtin::ActiveInstances => return vec![Point { time: now, value: up() }],
            Builtin::AvailableDurationPerHour => return vec![Point { time: now, value: up() * HOUR.as_millis() }],
            Builtin::ExecutionTime => {
                let run = |job: &Job| {
                    job.done.filter(in_window).zip(job.started).map(|(done, started)| (done, done - started))
                };
                jobs.live(now).filter_map(run).collect()
            }
            Builtin::WaitingTime => {
                let waited = |job: &Job| {
                    let started = job.started.filter(in_window)?;
                    Some((job.queued.unwrap_or(started), started - job.queued.unwrap_or(started)))
                };
                jobs.live(now).filter_map(|job| waited(job).or(job.waiting_since().map(until_now))).collect()
            }
            Builtin::WaitingJobs => jobs.live(now).filter_map(Job::waiting_since).map(until_now).collect(),
            Builtin::InteractiveSessionDurationLastHour => {
                sessions.live(now).filter_map(|session| session.last_hour(now)).collect()
            }
            Builtin::ActiveSessions => sessions
                .live(now)
                .filter_map(|session| session.open_since(ActivityKind::Stateful))
                .map(until_now)
                .collect(),
        };
        let mut points: Vec<Point> =
            spans.into_iter().map(|(time, length)| Point { time, value: length.as_millis() }).collect();
        points.sort_by_key(|point| point.time);
        points
    }
}
