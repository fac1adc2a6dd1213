//! The records of providers, and of their jobs, sessions and instances.

use prost::{Message, Oneof};

use crate::admission::activity::{self as live, Entry, Record};
use crate::host::format::{Error, labels, stored_enum};
use crate::time::{Duration, Time};

stored_enum!(Class for live::Class { Job = 0, Session = 1, Instance = 2 });
stored_enum!(SessionKind for crate::policy::ActivityKind { Background = 0, Interactive = 1, Stateful = 2 });

#[derive(Message)]
pub struct ActivityKey {
    #[prost(bytes, tag = 1)]
    pub provider: Vec<u8>,
    /// None for the provider itself.
    #[prost(message, optional, tag = 2)]
    pub subject: Option<SubjectKey>,
}

#[derive(Message)]
pub struct SubjectKey {
    #[prost(enumeration = "Class", tag = 1)]
    pub class: i32,
    #[prost(string, tag = 2)]
    pub id: String,
}

impl ActivityKey {
    pub fn new(live::Key(provider, subject): &live::Key) -> ActivityKey {
        ActivityKey {
            provider: labels::encode(provider),
            subject: subject
                .as_ref()
                .map(|(class, id)| SubjectKey { class: Class::number(*class), id: id.to_string() }),
        }
    }

    pub fn into_live(self) -> Result<live::Key, Error> {
        let subject = match self.subject {
            Some(SubjectKey { class, id }) => Some((Class::live(class)?, id.into())),
            None => None,
        };
        Ok(live::Key(labels::decode(&self.provider)?, subject))
    }
}

#[derive(Message)]
pub struct Activity {
    #[prost(sfixed64, tag = 1)]
    pub heard: i64,
    /// Of a subject.
    #[prost(int64, tag = 2)]
    pub ttl: i64,
    /// None for the provider itself.
    #[prost(oneof = "Subject", tags = "3, 4, 5")]
    pub subject: Option<Subject>,
}

#[derive(Oneof)]
pub enum Subject {
    #[prost(message, tag = 3)]
    Job(Job),
    #[prost(message, tag = 4)]
    Session(Session),
    #[prost(message, tag = 5)]
    Instance(Instance),
}

impl Activity {
    pub fn new(record: &Record) -> Activity {
        match record {
            Record::Provider(heard) => Activity { heard: heard.micros(), ttl: 0, subject: None },
            Record::Job(entry) => Activity::of(entry, Subject::Job(Job::new(&entry.subject))),
            Record::Session(entry) => Activity::of(entry, Subject::Session(Session::new(&entry.subject))),
            Record::Instance(entry) => Activity::of(entry, Subject::Instance(Instance::new(&entry.subject))),
        }
    }

    fn of<T>(entry: &Entry<T>, subject: Subject) -> Activity {
        Activity { heard: entry.heard.micros(), ttl: entry.ttl.micros(), subject: Some(subject) }
    }

    pub fn into_live(self) -> Result<Record, Error> {
        let (heard, ttl) = (Time::from_micros(self.heard), Duration::from_micros(self.ttl));
        Ok(match self.subject {
            None => Record::Provider(heard),
            Some(Subject::Job(job)) => Record::Job(Entry { subject: job.into_live(), heard, ttl }),
            Some(Subject::Session(session)) => Record::Session(Entry { subject: session.into_live()?, heard, ttl }),
            Some(Subject::Instance(instance)) => Record::Instance(Entry { subject: instance.into_live(), heard, ttl }),
        })
    }
}

#[derive(Message)]
pub struct Job {
    #[prost(sfixed64, optional, tag = 1)]
    pub queued: Option<i64>,
    #[prost(sfixed64, optional, tag = 2)]
    pub started: Option<i64>,
    #[prost(sfixed64, optional, tag = 3)]
    pub done: Option<i64>,
    #[prost(string, optional, tag = 4)]
    pub group: Option<String>,
    #[prost(bool, tag = 5)]
    pub is_ticket: bool,
}

impl Job {
    fn new(live: &live::Job) -> Job {
        Job {
            queued: live.queued.map(Time::micros),
            started: live.started.map(Time::micros),
            done: live.done.map(Time::micros),
            group: live.group.as_deref().map(String::from),
            is_ticket: live.is_ticket,
        }
    }

    fn into_live(self) -> live::Job {
        live::Job {
            queued: self.queued.map(Time::from_micros),
            started: self.started.map(Time::from_micros),
            done: self.done.map(Time::from_micros),
            group: self.group.map(Into::into),
            is_ticket: self.is_ticket,
        }
    }
}

#[derive(Message)]
pub struct Session {
    /// None unless it is open.
    #[prost(sfixed64, optional, tag = 1)]
    pub opened: Option<i64>,
    /// Of a session that is open.
    #[prost(enumeration = "SessionKind", tag = 2)]
    pub kind: i32,
    #[prost(sfixed64, optional, tag = 3)]
    pub closed: Option<i64>,
    #[prost(message, repeated, tag = 4)]
    pub spells: Vec<Spell>,
}

#[derive(Message)]
pub struct Spell {
    #[prost(sfixed64, tag = 1)]
    pub start: i64,
    #[prost(sfixed64, tag = 2)]
    pub end: i64,
}

impl Session {
    fn new(live: &live::Session) -> Session {
        Session {
            opened: live.open.map(|(_, opened)| opened.micros()),
            kind: live.open.map_or(0, |(kind, _)| SessionKind::number(kind)),
            closed: live.closed.map(Time::micros),
            spells: live.spells.iter().map(|(start, end)| Spell { start: start.micros(), end: end.micros() }).collect(),
        }
    }

    fn into_live(self) -> Result<live::Session, Error> {
        let kind = SessionKind::live(self.kind)?;
        let spell = |Spell { start, end }| (Time::from_micros(start), Time::from_micros(end));
        Ok(live::Session {
            open: self.opened.map(|opened| (kind, Time::from_micros(opened))),
            closed: self.closed.map(Time::from_micros),
            spells: self.spells.into_iter().map(spell).collect(),
        })
    }
}

#[derive(Message)]
pub struct Instance {
    #[prost(bool, tag = 1)]
    pub up: bool,
    #[prost(sfixed64, optional, tag = 2)]
    pub since: Option<i64>,
}

impl Instance {
    fn new(live: &live::Instance) -> Instance {
        Instance { up: live.up, since: live.since.map(Time::micros) }
    }

    fn into_live(self) -> live::Instance {
        live::Instance { up: self.up, since: self.since.map(Time::from_micros) }
    }
}
