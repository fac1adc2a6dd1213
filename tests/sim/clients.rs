//! Jobs that take tickets, as the manual tells them to, and an operator who pauses a target.

use std::task::Poll;

use trimtab::admission::Claim;
use trimtab::control::{Control, Terms, Verb};
use trimtab::metrics::Labels;
use trimtab::node::{Receipt, Rejection, TicketCall, TicketName};
use trimtab::policy::{Kind, Priority};
use trimtab::time::Duration;

use crate::outcome::Invariant;
use crate::policies::{LEASE, POOL};
use crate::process::{Process, Replica, Step};

pub const REGIONS: [&str; 2] = ["east", "west"];

pub struct Client {
    id: usize,
    /// How many jobs it has had.
    jobs: u32,
    state: State,
    next_call: Duration,
    /// The replica that it asks.
    server: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Asking,
    /// It renews its place, as a holder renews its slot.
    Waiting {
        renewed: Duration,
    },
    Running {
        slot: Priority,
        renewed: Duration,
        ends: Duration,
    },
    Releasing,
}

impl Client {
    pub fn new(id: usize) -> Client {
        Client { id, jobs: 0, state: State::Idle, next_call: Duration::ZERO, server: 0 }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    /// The others send renewals without a body.
    fn states_its_slot(&self) -> bool {
        !self.id.is_multiple_of(3)
    }

    pub fn region(&self) -> &'static str {
        REGIONS[usize::from(self.id >= 5)]
    }

    fn labels(&self) -> Labels {
        Labels::new([("group", ["a", "b"][self.id % 2]), ("region", self.region())]).unwrap()
    }

    pub fn step(&mut self, replicas: &mut [Replica], takes_jobs: bool, step: &mut Step) {
        let now = step.now;
        if let State::Running { renewed, ends, .. } = &mut self.state {
            // A lone host that is down gives no slot away.
            if let [Replica { process: None, .. }] = replicas {
                *renewed = now;
            }
            let has_run_out = now - *renewed >= LEASE.times(0.8);
            let holds = !has_run_out || !step.checks.was_one_always_there(*renewed);
            step.checks.require(Invariant::NoJobIsStopped, holds, || format!("job {}-{} ran out", self.id, self.jobs));
            if now >= *ends || has_run_out {
                self.state = State::Releasing;
            }
        }
        if matches!(self.state, State::Waiting { renewed } if now - renewed >= LEASE.times(0.8)) {
            self.state = State::Asking;
        }
        if now >= self.next_call {
            self.call(replicas, takes_jobs, step);
        }
    }

    fn call(&mut self, replicas: &mut [Replica], takes_jobs: bool, step: &mut Step) {
        if self.state == State::Idle && takes_jobs {
            self.jobs += 1;
            self.state = State::Asking;
        }
        let Some(process) = replicas[self.server].reach(step.now).filter(|process| process.node.may_act()) else {
            self.server = (self.server + 1) % replicas.len();
            return;
        };
        let name = TicketName { pool: POOL.into(), job: format!("{}-{}", self.id, self.jobs).into() };
        let call = match self.state {
            State::Idle => return,
            State::Releasing => {
                let _ = process.with_node(|node| node.release(&name, None));
                self.state = State::Idle;
                self.next_call = step.now + Duration::seconds(step.random.i64(0..20));
                return;
            }
            State::Asking => TicketCall::Request(self.labels()),
            State::Running { slot, .. } if self.states_its_slot() => {
                TicketCall::Renew(Some(Claim { labels: self.labels(), slot: Some(slot) }))
            }
            State::Waiting { .. } | State::Running { .. } => TicketCall::Renew(Some(Claim::default())),
        };
        let answer = process.with_node(|node| {
            let (view, mut receipt) = node.attend(&name, &call)?;
            Ok((node.redeem(&mut receipt)? == Poll::Ready(())).then_some(view.slot))
        });
        let has_pool = process.streams.loaded.policies.find(Kind::Pool, POOL).is_some();
        match answer {
            Ok(Some(slot)) => self.hear(slot.ok_or(State::Waiting { renewed: step.now }), has_pool, step),
            Err(Rejection::TicketGone { .. }) => self.hear(Err(State::Asking), has_pool, step),
            Ok(None) | Err(_) => {}
        }
    }

    /// Takes its slot, or what it is left to do without one.
    fn hear(&mut self, answer: Result<Priority, State>, has_pool: bool, step: &mut Step) {
        self.next_call = step.now + Duration::seconds(step.random.i64(1..5));
        self.state = match (answer, self.state) {
            (Ok(slot), State::Running { ends, .. }) => State::Running { slot, renewed: step.now, ends },
            (Ok(slot), _) => {
                step.checks.tell(format!("job {}-{} gets a slot in {}", self.id, self.jobs, self.region()));
                step.checks.tally.jobs += 1;
                State::Running { slot, renewed: step.now, ends: step.now + Duration::seconds(step.random.i64(1..45)) }
            }
            (Err(_), State::Running { .. }) => {
                let holds = !self.states_its_slot() || !has_pool;
                step.checks.require(Invariant::NoJobIsStopped, holds, || {
                    format!("job {}-{} lost its slot", self.id, self.jobs)
                });
                State::Releasing
            }
            (Err(next), _) => next,
        };
    }
}

/// Pauses and resumes the workload's target.
#[derive(Default)]
pub struct Operator {
    pub wants_pause: bool,
    /// What it was last told is so, unless it has asked for the opposite since.
    confirmed: Option<bool>,
    /// With the replica, and the uptime of its process, which a restart sets back.
    request: Option<(usize, Duration, bool, Receipt)>,
}

impl Operator {
    pub fn step(&mut self, replicas: &mut [Replica], step: &mut Step) {
        if let Some((server, uptime, paused, mut receipt)) = self.request.take() {
            let Some(process) = replicas[server].reach(step.now).filter(|process| process.uptime > uptime) else {
                return;
            };
            match process.node.redeem(&mut receipt) {
                Poll::Pending => self.request = Some((server, process.uptime, paused, receipt)),
                Poll::Ready(outcome) => self.confirmed = outcome.ok().map(|()| paused),
            }
        } else if self.confirmed != Some(self.wants_pause) {
            self.confirmed = None;
            let server = step.random.usize(..replicas.len());
            // Until its rule is there, a new name is another target.
            let has_rule =
                |process: &&mut Process| process.streams.loaded.policies.find(Kind::Rule, "requests").is_some();
            if let Some(process) = replicas[server].reach(step.now).filter(has_rule) {
                let target = process.workload_target();
                let verb = if self.wants_pause { Verb::Pause } else { Verb::Resume(None) };
                let control = Control { kind: Kind::Target, name: target.into(), verb, terms: Terms::default() };
                let receipt = process.with_node(|node| node.control(control));
                self.request = receipt.ok().map(|receipt| (server, process.uptime, self.wants_pause, receipt));
            }
        }
        step.checks.confirmed_pause = self.confirmed;
    }
}
