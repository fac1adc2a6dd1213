//! Format 1's records of the desk.

use prost::Message;
use serde::Deserialize;

use super::common::{Duration, Labels, Map, Time, frozen_enum};
use crate::node::format::Error;
use crate::node::format::records::activity::JobState;
use crate::node::format::records::{activity, desk};

frozen_enum!(Class => activity::Class { Job, Session, Instance });
frozen_enum!(SessionKind => activity::SessionKind { Background, Interactive, Stateful });
frozen_enum!(Priority => desk::Priority { Low, Medium, High });
frozen_enum!(Rank => desk::Rank { VeryUnderserved, Underserved, Compliant, Overserved, VeryOverserved });

#[derive(Deserialize)]
enum Key {
    Activity(Labels, Option<(Class, String)>),
    Ticket(String, String),
    Sizes(#[expect(dead_code)] String),
    Work(String, Time, String),
    Ranks(String),
}

/// None for a pool's sizes, which follow from the records of its targets.
pub fn key(key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    let key = match postcard::from_bytes(key)? {
        Key::Activity(provider, subject) => desk::Key::Activity(activity::ActivityKey {
            provider: provider.0,
            subject: subject.map(|(class, id)| activity::SubjectKey { class: class.number(), id }),
        }),
        Key::Ticket(pool, job) => desk::Key::Ticket(desk::TicketKey { pool, job }),
        Key::Sizes(_) => return Ok(None),
        Key::Work(share, bucket, group) => desk::Key::Work(desk::WorkKey { share, bucket, group }),
        Key::Ranks(share) => desk::Key::Ranks(share),
    };
    Ok(Some(desk::DeskKey { key: Some(key) }.encode_to_vec()))
}

#[derive(Deserialize)]
enum Value {
    Activity(Activity),
    Ticket(Ticket),
    Sizes(#[expect(dead_code)] (u32, Map<Labels, u32>)),
    Work(f64),
    Ranks(Map<String, Rank>),
}

pub fn value(value: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    let value = match postcard::from_bytes(value)? {
        Value::Activity(activity) => desk::Value::Activity(activity.upgrade()),
        Value::Ticket(ticket) => desk::Value::Ticket(ticket.upgrade()),
        Value::Sizes(_) => return Ok(None),
        Value::Work(work) => desk::Value::Work(work),
        Value::Ranks(ranks) => {
            let by_group = ranks.into_iter().map(|(group, rank)| (group, rank.number()));
            desk::Value::Ranks(desk::Ranks { by_group: by_group.collect() })
        }
    };
    Ok(Some(desk::DeskValue { value: Some(value) }.encode_to_vec()))
}

#[derive(Deserialize)]
struct Ticket {
    job: String,
    number: u64,
    labels: Labels,
    arrived: Time,
    priority: Priority,
    borrows: bool,
    deciding_entry: Option<u64>,
    failed_entry: Option<u64>,
    state: TicketState,
    lease: Duration,
}

#[derive(Deserialize)]
enum TicketState {
    Waiting,
    Running { since: Time, slot: Priority },
}

impl Ticket {
    fn upgrade(self) -> desk::Ticket {
        let grant = match self.state {
            TicketState::Waiting => None,
            TicketState::Running { since, slot } => Some(desk::Grant { since, slot: slot.number() }),
        };
        desk::Ticket {
            job: self.job,
            number: self.number,
            labels: self.labels.0,
            arrived: self.arrived,
            priority: self.priority.number(),
            borrows: self.borrows,
            deciding_entry: self.deciding_entry,
            failed_entry: self.failed_entry,
            grant,
            lease: self.lease,
            holder: None,
        }
    }
}

#[derive(Deserialize)]
enum Activity {
    Provider { heard: Time },
    Job { job: Job, heard: Time, ttl: Duration },
    Session { session: Session, heard: Time, ttl: Duration },
    Instance { up: bool, since: Option<Time>, heard: Time, ttl: Duration },
}

impl Activity {
    fn upgrade(self) -> activity::Activity {
        let (heard, ttl, subject) = match self {
            Activity::Provider { heard } => (heard, 0, None),
            Activity::Job { job, heard, ttl } => (heard, ttl, Some(activity::Subject::Job(job.upgrade()))),
            Activity::Session { session, heard, ttl } => {
                (heard, ttl, Some(activity::Subject::Session(session.upgrade())))
            }
            Activity::Instance { up, since, heard, ttl } => {
                (heard, ttl, Some(activity::Subject::Instance(activity::Instance { up, since })))
            }
        };
        activity::Activity { heard, ttl, subject, ..activity::Activity::default() }
    }
}

#[derive(Deserialize)]
struct Job {
    queued: Option<Time>,
    started: Option<Time>,
    done: Option<Time>,
    group: Option<String>,
    is_ticket: bool,
}

impl Job {
    fn upgrade(self) -> activity::Job {
        let Job { queued, started, done, group, is_ticket } = self;
        // Format 1 never put a job back in the queue, so no step may come after the next one.
        let no_later = |step: Option<Time>, next: Option<Time>| step.map(|step| step.min(next.unwrap_or(step)));
        let started = no_later(started, done);
        let queued = no_later(queued, started.or(done));
        let steps = [(queued, JobState::Waiting), (started, JobState::Running), (done, JobState::Done)];
        let events: Vec<_> = steps
            .into_iter()
            .filter_map(|(time, state)| Some(activity::JobEvent { time: time?, state: state.into() }))
            .collect();
        let group_stated = events.first().map_or(0, |first| first.time);
        activity::Job { events, group, group_stated, work: None, work_stated: 0, is_ticket }
    }
}

#[derive(Deserialize)]
struct Session {
    open: Option<(SessionKind, Time)>,
    closed: Option<Time>,
    spells: Vec<(Time, Time)>,
}

impl Session {
    fn upgrade(self) -> activity::Session {
        let opening = |kind: SessionKind, time| activity::SessionEvent { time, opened_as: Some(kind.number()) };
        let closing = |time| activity::SessionEvent { time, opened_as: None };
        let mut events = Vec::new();
        for (start, end) in self.spells {
            events.extend([opening(SessionKind::Interactive, start), closing(end)]);
        }
        let is_listed = events.last().map(|last| last.time) == self.closed;
        events.extend(self.closed.filter(|_| !is_listed).map(closing));
        events.extend(self.open.map(|(kind, time)| opening(kind, time)));
        activity::Session { events }
    }
}
