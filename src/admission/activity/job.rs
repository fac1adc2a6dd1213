//! A job. All that is known of it follows from its events and their times, whatever order they came in.

use super::ledger::{Subject, Timeline};
use crate::admission::JobState;
use crate::metrics::Name;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub events: Timeline<JobState>,
    /// From the latest event that named one.
    pub group: Option<(Time, Name)>,
    /// From the first `done` that stated it.
    pub work: Option<(Time, f64)>,
    /// A ticket's events come once, so it need not be remembered beyond the window.
    pub is_ticket: bool,
}

/// The times of a job's latest attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attempt {
    pub queued: Option<Time>,
    pub started: Option<Time>,
    pub done: Option<Time>,
}

/// What a finished job counts for in a share.
#[derive(Clone, Debug, PartialEq)]
pub struct Credit {
    pub finished: Time,
    pub group: Option<Name>,
    pub work: f64,
}

impl Subject for Job {
    fn ended_at(&self) -> Option<Time> {
        self.attempt().done
    }
}

impl Job {
    pub fn record(&mut self, time: Time, state: JobState, group: Option<&str>, work: Option<f64>) {
        self.events.insert(time, state);
        // A job that is requeued again and again needs only its last attempts.
        self.events.keep_last(64);
        self.group = self.group.take().max(group.map(|group| (time, group.into())));
        if state == JobState::Done
            && let Some(work) = work
            && self.work.is_none_or(|(stated, _)| time < stated)
        {
            self.work = Some((time, work));
        }
    }

    /// A `waiting` after `running` puts it back in the queue. Nothing counts after `done`.
    pub fn attempt(&self) -> Attempt {
        let mut attempt = Attempt::default();
        for &(time, state) in self.events.iter() {
            match state {
                JobState::Waiting if attempt.queued.is_some() && attempt.started.is_none() => {}
                JobState::Waiting => attempt = Attempt { queued: Some(time), ..Attempt::default() },
                JobState::Running => attempt.started = attempt.started.or(Some(time)),
                JobState::Done => return Attempt { done: Some(time), ..attempt },
            }
        }
        attempt
    }

    pub fn credit(&self) -> Option<Credit> {
        let Attempt { started, done, .. } = self.attempt();
        let finished = done?;
        let work = self.work.map(|(_, work)| work).or(started.map(|started| (finished - started).as_seconds()))?;
        Some(Credit { finished, group: self.group.as_ref().map(|(_, group)| group.clone()), work })
    }
}

impl Attempt {
    pub fn waiting_since(self) -> Option<Time> {
        self.queued.filter(|_| self.started.is_none() && self.done.is_none())
    }
}
