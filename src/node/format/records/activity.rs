//! The records of providers, and of their jobs, sessions and instances.

use prost::{Message, Oneof};

use crate::admission::activity::{self as live, Entry, Record};
use crate::node::format::{Error, labels, stored_enum};
use crate::time::{Duration, Time};

stored_enum!(Class for live::Class { Job = 0, Session = 1, Instance = 2 });
stored_enum!(JobState for crate::admission::JobState { Waiting = 0, Running = 1, Done = 2 });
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
    // Of the provider.
    #[prost(sfixed64, optional, tag = 6)]
    pub last_down: Option<i64>,
    #[prost(sfixed64, optional, tag = 7)]
    pub job_expired: Option<i64>,
    #[prost(sfixed64, optional, tag = 8)]
    pub session_expired: Option<i64>,
    #[prost(sfixed64, optional, tag = 9)]
    pub instance_expired: Option<i64>,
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
            Record::Provider { heard, last_down, expiries } => {
                let [job_expired, session_expired, instance_expired] = expiries.map(|expiry| expiry.map(Time::micros));
                let (heard, last_down) = (heard.micros(), last_down.map(Time::micros));
                Activity { heard, ttl: 0, subject: None, last_down, job_expired, session_expired, instance_expired }
            }
            Record::Job(entry) => Activity::of(entry, Subject::Job(Job::new(&entry.subject))),
            Record::Session(entry) => Activity::of(entry, Subject::Session(Session::new(&entry.subject))),
            Record::Instance(entry) => Activity::of(entry, Subject::Instance(Instance::new(&entry.subject))),
        }
    }

    fn of<T>(entry: &Entry<T>, subject: Subject) -> Activity {
        Activity { heard: entry.heard.micros(), ttl: entry.ttl.micros(), subject: Some(subject), ..Activity::default() }
    }

    pub fn into_live(self) -> Result<Record, Error> {
        let (heard, ttl) = (Time::from_micros(self.heard), Duration::from_micros(self.ttl));
        Ok(match self.subject {
            None => Record::Provider {
                heard,
                last_down: self.last_down.map(Time::from_micros),
                expiries: [self.job_expired, self.session_expired, self.instance_expired]
                    .map(|at| at.map(Time::from_micros)),
            },
            Some(Subject::Job(job)) => Record::Job(Entry { subject: job.into_live()?, heard, ttl }),
            Some(Subject::Session(session)) => Record::Session(Entry { subject: session.into_live()?, heard, ttl }),
            Some(Subject::Instance(instance)) => Record::Instance(Entry { subject: instance.into_live(), heard, ttl }),
        })
    }
}

#[derive(Message)]
pub struct Job {
    #[prost(message, repeated, tag = 1)]
    pub events: Vec<JobEvent>,
    /// Each with the time of the event that gave it.
    #[prost(string, optional, tag = 2)]
    pub group: Option<String>,
    #[prost(sfixed64, tag = 3)]
    pub group_stated: i64,
    #[prost(double, optional, tag = 4)]
    pub work: Option<f64>,
    #[prost(sfixed64, tag = 5)]
    pub work_stated: i64,
    #[prost(bool, tag = 6)]
    pub is_ticket: bool,
}

#[derive(Message)]
pub struct JobEvent {
    #[prost(sfixed64, tag = 1)]
    pub time: i64,
    #[prost(enumeration = "JobState", tag = 2)]
    pub state: i32,
}

impl Job {
    fn new(live: &live::Job) -> Job {
        let event = |&(time, state): &(Time, _)| JobEvent { time: time.micros(), state: JobState::number(state) };
        Job {
            events: live.events.iter().map(event).collect(),
            group: live.group.as_ref().map(|(_, group)| group.to_string()),
            group_stated: live.group.as_ref().map_or(0, |(time, _)| time.micros()),
            work: live.work.map(|(_, work)| work),
            work_stated: live.work.map_or(0, |(time, _)| time.micros()),
            is_ticket: live.is_ticket,
        }
    }

    fn into_live(self) -> Result<live::Job, Error> {
        let event = |JobEvent { time, state }| Ok((Time::from_micros(time), JobState::live(state)?));
        Ok(live::Job {
            events: self.events.into_iter().map(event).collect::<Result<_, Error>>()?,
            group: self.group.map(|group| (Time::from_micros(self.group_stated), group.into())),
            work: self.work.map(|work| (Time::from_micros(self.work_stated), work)),
            is_ticket: self.is_ticket,
        })
    }
}

#[derive(Message)]
pub struct Session {
    #[prost(message, repeated, tag = 1)]
    pub events: Vec<SessionEvent>,
}

#[derive(Message)]
pub struct SessionEvent {
    #[prost(sfixed64, tag = 1)]
    pub time: i64,
    /// None where it was closed.
    #[prost(enumeration = "SessionKind", optional, tag = 2)]
    pub opened_as: Option<i32>,
}

impl Session {
    fn new(live: &live::Session) -> Session {
        let event = |&(time, kind): &(Time, Option<_>)| SessionEvent {
            time: time.micros(),
            opened_as: kind.map(SessionKind::number),
        };
        Session { events: live.events.iter().map(event).collect() }
    }

    fn into_live(self) -> Result<live::Session, Error> {
        let event = |SessionEvent { time, opened_as }| {
            Ok((Time::from_micros(time), opened_as.map(SessionKind::live).transpose()?))
        };
        Ok(live::Session { events: self.events.into_iter().map(event).collect::<Result<_, Error>>()? })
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
