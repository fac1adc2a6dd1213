//! Activity as records for the store, and back.

use super::{Activity, Entry, Instance, Job, Provider, Session, Subject};
use crate::admission::{Change, Event};
use crate::metrics::{Labels, Name};
use crate::time::Time;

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
    pub(super) fn to_record(&self) -> Record {
        let expiries = [self.jobs.dropped, self.sessions.dropped, self.instances.dropped];
        Record::Provider { heard: self.heard, last_down: self.last_down, expiries }
    }
}

impl Activity {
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
        let provider = self.providers.get(&event.provider).map(|provider| (key(None), provider.to_record()));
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
                provider.last_down = provider.last_down.max(entry.subject.ended_at());
                provider.instances.entries.insert(id, entry);
            }
        }
    }
}
