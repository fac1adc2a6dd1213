//! The jobs, sessions and instances of each provider, from which the built-in metrics are read.

use super::{Change, DEFAULT_TTL, Event, JobState};
use crate::metrics::{Labels, Name, OrderedMap, Point};
use crate::policy::{ActivityKind, Builtin, Share};
use crate::time::{Duration, Time};

const HOUR: Duration = Duration::hours(1);

#[derive(Clone, Debug, Default)]
pub struct Activity {
    providers: OrderedMap<Labels, Provider>,
    /// The longest window over finished jobs.
    window: Duration,
    /// How many subjects were dropped because nothing was heard of them.
    pub expired: u64,
    swept: Option<Time>,
    /// Before this, providers may have subjects that only another host heard of.
    pub complete_from: Option<Time>,
}

#[derive(Clone, Debug, Default)]
struct Provider {
    heard: Time,
    jobs: Ledger<Job>,
    sessions: Ledger<Session>,
    instances: Ledger<Instance>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub queued: Option<Time>,
    pub started: Option<Time>,
    pub done: Option<Time>,
    pub group: Option<Name>,
    /// A ticket's events come once, so it need not be remembered beyond the window.
    pub is_ticket: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Session {
    pub open: Option<(ActivityKind, Time)>,
    pub closed: Option<Time>,
    /// When it was open as an interactive session before, in the last hour.
    pub spells: Vec<(Time, Time)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub up: bool,
    pub since: Option<Time>,
}

pub trait Subject: Default {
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

/// What a [`Record`] is of: a provider, and one of its subjects unless it is the provider itself.
#[derive(Clone, Debug)]
pub struct Key(pub Labels, pub Option<(Class, Name)>);

#[derive(Clone, Copy, Debug)]
pub enum Class {
    Job,
    Session,
    Instance,
}

/// The state of one provider or subject, for storing.
#[derive(Debug)]
pub enum Record {
    Provider(Time),
    Job(Entry<Job>),
    Session(Entry<Session>),
    Instance(Entry<Instance>),
}

/// Subjects by id. One that is over stays a while, so that a repeated event does not bring it back.
#[derive(Clone, Debug, Default)]
struct Ledger<T>(OrderedMap<Name, Entry<T>>);

#[derive(Clone, Debug)]
pub struct Entry<T> {
    pub subject: T,
    pub heard: Time,
    pub ttl: Duration,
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

    /// Returns the ids that went.
    fn sweep(&mut self, now: Time, memory: Duration, expired: &mut u64) -> Vec<Name> {
        let gone = self.0.extract_if(.., |_, entry| entry.is_gone(now, memory));
        let gone = gone.inspect(|(_, entry)| *expired += u64::from(entry.is_expired(now))).map(|(id, _)| id).collect();
        self.0.shrink_to(self.0.len() * 2);
        gone
    }
}

impl Activity {
    pub fn keep_for(&mut self, window: Duration) {
        self.window = window;
    }

    /// Returns the group and the work of a job that this event finishes.
    pub fn apply(&mut self, event: &Event) -> Option<(Option<Name>, f64)> {
        let (memory, time, expired) = (self.window.max(HOUR), event.time, &mut self.expired);
        let provider = self.providers.entry(event.provider.clone()).or_default();
        provider.heard = provider.heard.max(time);
        match event.change {
            Change::Job { state, ref labels, work } => {
                let job = provider.jobs.hear(event, memory, expired);
                let was_open = job.done.is_none();
                job.group = labels.get(Share::LABEL).map(Name::from).or(job.group.take());
                job.advance(state, time);
                let work = work.or(job.started.map(|started| (time - started).as_seconds()));
                return work.filter(|_| was_open && job.done.is_some()).map(|work| (job.group.clone(), work));
            }
            Change::Ticket(state) => {
                let job = provider.jobs.hear(event, memory, expired);
                job.is_ticket = true;
                job.advance(state, time);
            }
            Change::Present => {}
            Change::SessionOpened(kind) => provider.sessions.hear(event, HOUR, expired).open(kind, time),
            Change::SessionClosed => provider.sessions.hear(event, HOUR, expired).close(time),
            Change::Instance { up } => {
                let instance = provider.instances.hear(event, HOUR, expired);
                if instance.since <= Some(time) {
                    *instance = Instance { up, since: Some(time) };
                }
            }
        }
        None
    }

    /// Frees what is over, at most once a minute, and says what that was.
    pub fn sweep(&mut self, now: Time) -> Option<Vec<Key>> {
        if self.swept.is_some_and(|swept| now - swept < Duration::minutes(1)) {
            return None;
        }
        self.swept = Some(now);
        let mut gone = Vec::new();
        for (labels, Provider { jobs, sessions, instances, .. }) in &mut self.providers {
            let mut note =
                |class, ids: Vec<Name>| gone.extend(ids.into_iter().map(|id| Key(labels.clone(), Some((class, id)))));
            jobs.0.retain(|_, Entry { subject: job, .. }| {
                !job.is_ticket || job.done.is_none_or(|done| now - done < self.window)
            });
            note(Class::Job, jobs.sweep(now, self.window.max(HOUR), &mut self.expired));
            note(Class::Session, sessions.sweep(now, HOUR, &mut self.expired));
            note(Class::Instance, instances.sweep(now, HOUR, &mut self.expired));
        }
        Some(gone)
    }

    /// The group of each job that waits or runs, and whether it runs.
    pub fn open_jobs(&self, provider: &Labels, now: Time) -> impl Iterator<Item = (Option<&str>, bool)> {
        let jobs = self.providers.get(provider).into_iter().flat_map(move |provider| provider.jobs.live(now));
        jobs.filter(|job| job.done.is_none()).map(|job| (job.group.as_deref(), job.started.is_some()))
    }

    /// How many providers and subjects it holds.
    pub fn tracked(&self) -> usize {
        self.providers
            .values()
            .map(|provider| 1 + provider.jobs.0.len() + provider.sessions.0.len() + provider.instances.0.len())
            .sum()
    }

    fn subject_of(&self, Event { provider, id, change, .. }: &Event) -> Option<(Class, Record)> {
        let provider = self.providers.get(provider)?;
        Some(match change {
            Change::Present | Change::Ticket(_) => return None,
            Change::Job { .. } => (Class::Job, Record::Job(provider.jobs.0.get(id)?.clone())),
            Change::SessionOpened(_) | Change::SessionClosed => {
                (Class::Session, Record::Session(provider.sessions.0.get(id)?.clone()))
            }
            Change::Instance { .. } => (Class::Instance, Record::Instance(provider.instances.0.get(id)?.clone())),
        })
    }

    pub fn knows(&self, event: &Event) -> bool {
        self.subject_of(event).is_some()
    }

    /// The records that an event has touched.
    pub fn records_of(&self, event: &Event) -> Vec<(Key, Record)> {
        let key = |subject| Key(event.provider.clone(), subject);
        let subject = self.subject_of(event).map(|(class, record)| (key(Some((class, event.id.clone()))), record));
        subject.into_iter().chain([(key(None), Record::Provider(self.heard(&event.provider)))]).collect()
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.providers.iter().flat_map(|(labels, Provider { jobs, sessions, instances, .. })| {
            let of = |class| move |id: &Name| Some((class, id.clone()));
            let subjects = jobs
                .0
                .keys()
                .map(of(Class::Job))
                .chain(sessions.0.keys().map(of(Class::Session)))
                .chain(instances.0.keys().map(of(Class::Instance)));
            subjects.chain([None]).map(|subject| Key(labels.clone(), subject))
        })
    }

    pub fn restore(&mut self, Key(provider, subject): Key, record: Record) {
        let (provider, id) =
            (self.providers.entry(provider).or_default(), subject.map(|(_, id)| id).unwrap_or_default());
        match record {
            Record::Provider(heard) => provider.heard = heard,
            Record::Job(entry) => drop(provider.jobs.0.insert(id, entry)),
            Record::Session(entry) => drop(provider.sessions.0.insert(id, entry)),
            Record::Instance(entry) => drop(provider.instances.0.insert(id, entry)),
        }
    }

    pub fn heard(&self, provider: &Labels) -> Time {
        self.providers.get(provider).map_or(Time::MIN, |provider| provider.heard)
    }

    pub fn providers(&self) -> impl Iterator<Item = &Labels> {
        self.providers.keys()
    }

    /// What a built-in metric hands its function: milliseconds for each job or session, oldest first.
    pub fn points(&self, provider: &Labels, metric: Builtin, now: Time, window: Duration) -> Vec<Point> {
        let Some(Provider { jobs, sessions, instances, .. }) = self.providers.get(provider) else { return Vec::new() };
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
