//! The jobs, sessions and instances of each provider, from which the built-in metrics are read.

mod builtins;
mod job;
mod ledger;
mod memory;
mod records;
mod session;

pub use self::job::{Credit, Job};
pub use self::ledger::Entry;
use self::ledger::{Ledger, Subject};
pub use self::memory::Memory;
pub use self::records::{Class, Key, Record};
pub use self::session::Session;
use super::{Change, Event};
use crate::metrics::{Labels, OrderedMap};
use crate::policy::Share;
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
    fn ended_at(&self) -> Option<Time> {
        self.since.filter(|_| !self.up)
    }
}

impl Provider {
    /// When it last reported or something of it expired, if it has no job, session or instance left.
    fn empty_since(&self) -> Option<Time> {
        let Provider { jobs, sessions, instances, .. } = self;
        let is_empty = jobs.entries.is_empty() && sessions.entries.is_empty() && instances.entries.is_empty();
        let expiries = [jobs.dropped, sessions.dropped, instances.dropped].into_iter().flatten();
        is_empty.then_some(expiries.fold(self.heard, Time::max))
    }
}

impl Activity {
    pub fn remember(&mut self, memory: Memory) {
        self.memory = memory;
    }

    /// Returns what this event changes about the work of finished jobs. What an earlier event gave wrongly, because
    /// this one was still to come, is taken back as negative work.
    pub fn apply(&mut self, event: &Event) -> Vec<Credit> {
        let time = event.time;
        let memory = self.memory.window.max(HOUR);
        let expired = &mut self.expired;
        let provider = self.providers.entry(event.provider.clone()).or_default();
        provider.heard = provider.heard.max(time);
        match event.change {
            Change::Job { state, ref labels, work } => {
                let job = provider.jobs.touch(event, memory, expired);
                let before = job.credit();
                job.record(time, state, labels.get(Share::LABEL), work);
                let after = job.credit();
                if before != after {
                    let taken_back = before.map(|credit| Credit { work: -credit.work, ..credit });
                    return [taken_back, after].into_iter().flatten().collect();
                }
            }
            Change::Ticket(state) => {
                let job = provider.jobs.touch(event, memory, expired);
                job.is_ticket = true;
                job.record(time, state, None, None);
            }
            Change::Present => {}
            Change::SessionOpened(kind) => provider.sessions.touch(event, HOUR, expired).record(time, Some(kind)),
            Change::SessionClosed => provider.sessions.touch(event, HOUR, expired).record(time, None),
            Change::Instance { up } => {
                let instance = provider.instances.touch(event, HOUR, expired);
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
                !job.is_ticket || job.ended_at().is_none_or(|done| now - done < self.memory.window)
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
                changes.push((Key(labels.clone(), None), Some(provider.to_record())));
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

    pub fn has(&self, provider: &Labels) -> bool {
        self.providers.contains_key(provider)
    }

    pub fn heard(&self, provider: &Labels) -> Time {
        self.providers.get(provider).map_or(Time::MIN, |provider| provider.heard)
    }

    pub fn providers(&self) -> impl Iterator<Item = &Labels> {
        self.providers.keys()
    }
}
