//! The jobs, sessions and instances of each provider, from which the built-in metrics are read.

mod job;
mod ledger;
mod memory;
mod session;

pub use self::job::{Credit, Job};
pub use self::ledger::Entry;
use self::ledger::{Ledger, Subject};
pub use self::memory::Memory;
pub use self::session::Session;
use super::{Change, Event};
use crate::evidence::{Lack, Unknown};
use crate::metrics::{Labels, Name, OrderedMap, Point};
use crate::policy::{ActivityKind, Builtin, Share};
use crate::time::{Duration, Time};

const HOUR: Duration = Duration::hours(1);

#[derive(Clone, Debug, Default)]
pub struct Activity {
    providers: OrderedMap<Labels, Provider>,
    memory: Memory,
    /// How many subjects were dropped because nothing was heard of them.
    pub expired: u64,
    swept: Option<Time>,
    /// Before this, providers may have subjects that only another host heard of.
    pub complete_from: Option<Time>,
}

#[derive(Clone, Debug, Default)]
struct Provider {
    heard: Time,
    /// When an instance last said that it went down.
    last_down: Option<Time>,
    jobs: Ledger<Job>,
    sessions: Ledger<Session>,
    instances: Ledger<Instance>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub up: bool,
    pub since: Option<Time>,
}

impl Subject for Instance {
    fn over(&self) -> Option<Time> {
        self.since.filter(|_| !self.up)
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
#[derive(Clone, Debug)]
pub enum Record {
    /// With the latest expiry of each [`Class`].
    Provider {
        heard: Time,
        last_down: Option<Time>,
        expiries: [Option<Time>; 3],
    },
    Job(Entry<Job>),
    Session(Entry<Session>),
    Instance(Entry<Instance>),
}

impl Provider {
    fn record(&self) -> Record {
        let expiries = [self.jobs.dropped, self.sessions.dropped, self.instances.dropped];
        Record::Provider { heard: self.heard, last_down: self.last_down, expiries }
    }

    /// When it last reported or something of it expired, if it has no job, session or instance left.
    fn empty_since(&self) -> Option<Time> {
        let Provider { jobs, sessions, instances, .. } = self;
        let is_empty = jobs.entries.is_empty() && sessions.entries.is_empty() && instances.entries.is_empty();
        let expiries = [jobs.dropped, sessions.dropped, instances.dropped].into_iter().flatten();
        is_empty.then_some(expiries.fold(self.heard, Time::max))
    }

    /// Without an instance that is up, it is 0 only if the last one said so.
    fn instances_up(&self, now: Time) -> Result<f64, Unknown> {
        let up = self.instances.live(now).filter(|instance| instance.up).count();
        match (self.instances.last_expiry(now), self.last_down) {
            _ if up > 0 => Ok(up as f64),
            (None, None) => Err(Unknown::NoInstance),
            (Some(expired), down) if Some(expired) > down => Err(Unknown::InstanceExpired(expired)),
            _ => Ok(0.0),
        }
    }
}

impl Activity {
    pub fn remember(&mut self, memory: Memory) {
        self.memory = memory;
    }

    /// Returns what this event changes about the work of finished jobs. What an earlier event gave wrongly, because
    /// this one was still to come, is taken back as negative work.
    pub fn apply(&mut self, event: &Event) -> Vec<Credit> {
        let (memory, time, expired) = (self.memory.window.max(HOUR), event.time, &mut self.expired);
        let provider = self.providers.entry(event.provider.clone()).or_default();
        provider.heard = provider.heard.max(time);
        match event.change {
            Change::Job { state, ref labels, work } => {
                let job = provider.jobs.hear(event, memory, expired);
                let before = job.credit();
                job.note(time, state, labels.get(Share::LABEL), work);
                let after = job.credit();
                if before != after {
                    let taken_back = before.map(|credit| Credit { work: -credit.work, ..credit });
                    return [taken_back, after].into_iter().flatten().collect();
                }
            }
            Change::Ticket(state) => {
                let job = provider.jobs.hear(event, memory, expired);
                job.is_ticket = true;
                job.note(time, state, None, None);
            }
            Change::Present => {}
            Change::SessionOpened(kind) => provider.sessions.hear(event, HOUR, expired).note(time, Some(kind)),
            Change::SessionClosed => provider.sessions.hear(event, HOUR, expired).note(time, None),
            Change::Instance { up } => {
                let instance = provider.instances.hear(event, HOUR, expired);
                if instance.since <= Some(time) {
                    *instance = Instance { up, since: Some(time) };
                }
                if !up {
                    provider.last_down = provider.last_down.max(Some(time));
                }
            }
        }
        Vec::new()
    }

    /// Frees what is over, at most once a minute. Returns the records that this changes; none where one is gone.
    pub fn sweep(&mut self, now: Time) -> Option<Vec<(Key, Option<Record>)>> {
        if self.swept.is_some_and(|swept| swept <= now && now - swept < Duration::minutes(1)) {
            return None;
        }
        self.swept = Some(now);
        let mut changes = Vec::new();
        for (labels, provider) in &mut self.providers {
            let expired_before = self.expired;
            provider.jobs.entries.retain(|_, Entry { subject: job, .. }| {
                !job.is_ticket || job.over().is_none_or(|done| now - done < self.memory.window)
            });
            let gone = [
                (Class::Job, provider.jobs.sweep(now, self.memory.window.max(HOUR), &mut self.expired)),
                (Class::Session, provider.sessions.sweep(now, HOUR, &mut self.expired)),
                (Class::Instance, provider.instances.sweep(now, HOUR, &mut self.expired)),
            ];
            for (class, ids) in gone {
                changes.extend(ids.into_iter().map(|id| (Key(labels.clone(), Some((class, id))), None)));
            }
            if self.expired > expired_before {
                changes.push((Key(labels.clone(), None), Some(provider.record())));
            }
        }
        let is_forgotten = |labels: &Labels, provider: &mut Provider| {
            provider.empty_since().is_some_and(|since| self.memory.forgets(labels, now - since))
        };
        changes.extend(self.providers.extract_if(.., is_forgotten).map(|(labels, _)| (Key(labels, None), None)));
        self.providers.shrink_to(self.providers.len() * 2);
        Some(changes)
    }

    /// The group of each job that waits or runs, and whether it runs.
    pub fn open_jobs(&self, provider: &Labels, now: Time) -> impl Iterator<Item = (Option<&str>, bool)> {
        let jobs = self.providers.get(provider).into_iter().flat_map(move |provider| provider.jobs.live(now));
        let open = jobs.map(|job| (job, job.attempt())).filter(|(_, attempt)| attempt.done.is_none());
        open.map(|(job, attempt)| (job.group.as_ref().map(|(_, group)| &**group), attempt.started.is_some()))
    }

    /// How many providers and subjects it holds.
    pub fn tracked(&self) -> usize {
        let count = |Provider { jobs, sessions, instances, .. }: &Provider| {
            1 + jobs.entries.len() + sessions.entries.len() + instances.entries.len()
        };
        self.providers.values().map(count).sum()
    }

    fn subject_of(&self, Event { provider, id, change, .. }: &Event) -> Option<(Class, Record)> {
        let provider = self.providers.get(provider)?;
        Some(match change {
            Change::Present | Change::Ticket(_) => return None,
            Change::Job { .. } => (Class::Job, Record::Job(provider.jobs.entries.get(id)?.clone())),
            Change::SessionOpened(_) | Change::SessionClosed => {
                (Class::Session, Record::Session(provider.sessions.entries.get(id)?.clone()))
            }
            Change::Instance { .. } => (Class::Instance, Record::Instance(provider.instances.entries.get(id)?.clone())),
        })
    }

    pub fn knows(&self, event: &Event) -> bool {
        self.subject_of(event).is_some()
    }

    /// The records that an event has touched.
    pub fn records_of(&self, event: &Event) -> Vec<(Key, Record)> {
        let key = |subject| Key(event.provider.clone(), subject);
        let subject = self.subject_of(event).map(|(class, record)| (key(Some((class, event.id.clone()))), record));
        let provider = self.providers.get(&event.provider).map(|provider| (key(None), provider.record()));
        subject.into_iter().chain(provider).collect()
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.providers.iter().flat_map(|(labels, Provider { jobs, sessions, instances, .. })| {
            let of = |class| move |id: &Name| Some((class, id.clone()));
            let subjects = (jobs.entries.keys().map(of(Class::Job)))
                .chain(sessions.entries.keys().map(of(Class::Session)))
                .chain(instances.entries.keys().map(of(Class::Instance)));
            subjects.chain([None]).map(|subject| Key(labels.clone(), subject))
        })
    }

    pub fn restore(&mut self, Key(provider, subject): Key, record: Record) {
        let provider = self.providers.entry(provider).or_default();
        let id = subject.map(|(_, id)| id).unwrap_or_default();
        match record {
            Record::Provider { heard, last_down, expiries } => {
                provider.heard = heard;
                provider.last_down = provider.last_down.max(last_down);
                [provider.jobs.dropped, provider.sessions.dropped, provider.instances.dropped] = expiries;
            }
            Record::Job(entry) => {
                provider.jobs.entries.insert(id, entry);
            }
            Record::Session(entry) => {
                provider.sessions.entries.insert(id, entry);
            }
            Record::Instance(entry) => {
                provider.last_down = provider.last_down.max(entry.subject.over());
                provider.instances.entries.insert(id, entry);
            }
        }
    }

    pub fn has(&self, provider: &Labels) -> bool {
        self.providers.contains_key(provider)
    }

    pub fn heard(&self, provider: &Labels) -> Time {
        self.providers.get(provider).map_or(Time::MIN, |provider| provider.heard)
    }

    pub fn providers(&self) -> impl Iterator<Item = &Labels> {
        self.providers.keys()
    }

    /// Why a built-in metric may lack some of a provider's jobs, sessions or instances.
    pub fn lack(&self, provider: &Labels, metric: Builtin, now: Time) -> Option<Lack> {
        if let Some(until) = self.complete_from.filter(|&until| now < until) {
            return Some(Lack::Takeover { until: Some(until).filter(|&until| until < Time::MAX) });
        }
        let provider = self.providers.get(provider)?;
        let (what, expiry) = match metric.activity() {
            Some(ActivityKind::Background) => ("a job", provider.jobs.last_expiry(now)),
            Some(ActivityKind::Interactive | ActivityKind::Stateful) => {
                ("a session", provider.sessions.last_expiry(now))
            }
            None => ("an instance", provider.instances.last_expiry(now)),
        };
        expiry.filter(|&at| now - at < HOUR).map(|at| Lack::Expired { what, at, until: at + HOUR })
    }

    /// What a built-in metric hands its function: milliseconds for each job or session, oldest first.
    pub fn points(
        &self,
        provider: &Labels,
        metric: Builtin,
        now: Time,
        window: Duration,
    ) -> Result<Vec<Point>, Unknown> {
        let Some(provider) = self.providers.get(provider) else { return Ok(Vec::new()) };
        let (attempts, sessions) = (provider.jobs.live(now).map(Job::attempt), provider.sessions.live(now));
        let in_window = |time: &Time| *time > now - window;
        let until_now = |since: Time| (since, now - since);
        let per_instance = |each: f64| Ok(vec![Point { time: now, value: provider.instances_up(now)? * each }]);
        let spans: Vec<(Time, Duration)> = match metric {
            Builtin::ActiveInstances => return per_instance(1.0),
            Builtin::AvailableDurationPerHour => return per_instance(HOUR.as_millis()),
            Builtin::ExecutionTime => attempts
                .filter_map(|attempt| match (attempt.started?, attempt.done) {
                    (started, Some(done)) => in_window(&done).then_some((done, done - started)),
                    // A job that hangs would otherwise never count.
                    (started, None) => (now - started > window).then_some((now, now - started)),
                })
                .collect(),
            Builtin::WaitingTime => attempts
                .filter_map(|attempt| match attempt.started {
                    Some(started) => {
                        let queued = attempt.queued.unwrap_or(started);
                        in_window(&started).then_some((queued, started - queued))
                    }
                    None => attempt.waiting_since().map(until_now),
                })
                .collect(),
            Builtin::WaitingJobs => attempts.filter_map(|attempt| attempt.waiting_since()).map(until_now).collect(),
            Builtin::InteractiveSessionDurationLastHour => sessions.filter_map(|own| own.last_hour(now)).collect(),
            Builtin::ActiveSessions => {
                sessions.filter_map(|session| session.open_since(ActivityKind::Stateful)).map(until_now).collect()
            }
        };
        let mut points: Vec<Point> =
            spans.into_iter().map(|(time, length)| Point { time, value: length.as_millis() }).collect();
        points.sort_by_key(|point| point.time);
        Ok(points)
    }
}
