//! Runs a stream's worker against the clock, in turns on the threads of the crew.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::clock::uptime;
use super::crew::{Crew, Duty};
use super::pulse::Pulse;
use super::shared::Host;
use super::streams::{Appetite, Inbox, Request};
use crate::metrics::Name;
use crate::node::{Commit, Load, Loaded, Worker};
use crate::time::Duration;

/// How often a stream that waits for the state of another looks whether that has come.
const LOOK_AGAIN: Duration = Duration::millis(10);

/// Makes the drivers of new streams.
pub struct Starter {
    host: Host,
    crew: Crew,
    pulse: Arc<Pulse>,
}

impl Starter {
    pub fn new(host: &Host) -> std::io::Result<Starter> {
        Ok(Starter { host: host.clone(), crew: Crew::start(&host.supervisor)?, pulse: Pulse::start()? })
    }

    /// Call it before the node hears of a set.
    pub fn prepare_for(&self, next: &Loaded) {
        self.host.streams.reserve(next, |name| self.start(name));
    }

    /// The driver does nothing before its first load, and ends if it gets none.
    fn start(&self, name: &Name) -> Inbox {
        let ((sender, requests), appetite) = (mpsc::channel(), Arc::<Appetite>::default());
        let driver = Driver {
            name: name.clone(),
            host: self.host.clone(),
            pulse: self.pulse.clone(),
            requests,
            appetite: appetite.clone(),
            worker: None,
            load: None,
            awake_since: Duration::ZERO,
        };
        Inbox { requests: sender, appetite, bell: self.crew.add(Box::new(driver)) }
    }
}

struct Driver {
    name: Name,
    host: Host,
    pulse: Arc<Pulse>,
    requests: mpsc::Receiver<(Instant, Request)>,
    appetite: Arc<Appetite>,
    /// From its first load on.
    worker: Option<Worker>,
    /// One that waits for state from another stream. All that was sent after it waits too.
    load: Option<Arc<Load>>,
    /// The end of the last standstill that the worker knows of.
    awake_since: Duration,
}

impl Duty for Driver {
    fn take_turn(&mut self) -> Option<std::time::Duration> {
        // All that waited goes in before the next tick, so that slow ticks starve no input, nor a flood any tick.
        let woken = Instant::now();
        self.take_up_load();
        while self.load.is_none() {
            let (sent, request) = match self.requests.try_recv() {
                Ok(next) => next,
                Err(mpsc::TryRecvError::Empty) => break,
                Err(mpsc::TryRecvError::Disconnected) => return None,
            };
            self.appetite.queued.fetch_sub(request.weight(), Ordering::Relaxed);
            self.serve(request);
            if sent > woken {
                break;
            }
        }
        if self.load.is_some() {
            return Some(LOOK_AGAIN.into());
        }
        self.tick();
        self.save();
        self.await_pages(self.worker.as_ref().is_none_or(|worker| worker.stream().samples().awaits_pages()));
        Some(self.worker.as_ref().map_or(Worker::LONGEST_REST, |worker| worker.rest(uptime())).into())
    }
}

impl Driver {
    fn serve(&mut self, request: Request) {
        match request {
            Request::Command(command) => {
                if self.worker.as_ref().is_some_and(|worker| worker.must_tick_before(&command)) {
                    self.tick();
                }
                let Some(worker) = &mut self.worker else { return };
                let commit = worker.handle(uptime(), command);
                let counters = worker.stream().snapshot().counters;
                self.commit(commit);
                self.host.streams.board.count(&self.name, counters);
            }
            Request::Load(load) => {
                self.await_pages(true);
                if let Some(worker) = &mut self.worker {
                    worker.release(&load);
                }
                self.load = Some(load);
                self.take_up_load();
            }
            Request::Look(look) => {
                if let Some(worker) = &self.worker {
                    look(worker.stream());
                }
            }
        }
    }

    fn await_pages(&self, awaits: bool) {
        self.appetite.awaits_pages.store(awaits, Ordering::Relaxed);
    }

    fn take_up_load(&mut self) {
        let Some(load) = self.load.take_if(|load| load.reload.is_ready_for(&self.name)) else { return };
        let commit = if let Some(worker) = &mut self.worker {
            worker.set_standby(self.host.with_node(|node| !node.may_act()));
            worker.reload(uptime(), &load)
        } else {
            let (worker, commit) = Worker::start(uptime(), self.name.clone(), &load);
            (self.worker, self.awake_since) = (Some(worker), uptime());
            commit
        };
        self.commit(Some(commit));
    }

    /// Runs the tick that is due, if any, after telling of the times in which the host stood still.
    fn tick(&mut self) {
        let Some(worker) = &mut self.worker else { return };
        for (from, to) in self.pulse.standstills_after(self.awake_since) {
            worker.stood_still(from, to);
            self.awake_since = to;
        }
        let Some(lateness) = worker.lateness(uptime()) else { return };
        worker.set_standby(self.host.with_node(|node| !node.may_act()));
        let started = Instant::now();
        let commit = worker.tick(uptime());
        self.host.telemetry.ticked(&self.name, lateness, started.elapsed());
        self.commit(commit);
    }

    fn save(&mut self) {
        if let Some(commit) = self.worker.as_mut().and_then(|worker| worker.save(uptime())) {
            self.host.with_node(|node| node.commit(commit));
        }
    }

    /// The state is posted in the same step, so that whoever hears of a decision or an acknowledgement finds it shown.
    fn commit(&self, commit: Option<Commit>) {
        let Some((commit, worker)) = commit.zip(self.worker.as_ref()) else { return };
        let snapshot = worker.stream().snapshot().clone();
        let _outdated = self.host.with_node(|node| {
            node.commit(commit);
            self.host.streams.board.post(&self.host.loaded(), &self.name, snapshot)
        });
    }
}
