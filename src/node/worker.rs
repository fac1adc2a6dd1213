//! A stream in a running host. It takes commands, ticks by the node's time, and answers with commits.

use std::sync::Arc;

use super::addressing;
use super::command::{Command, Intake, Order};
use super::commit::{Commit, Ticks};
use super::recorder::{Occasion, Recorder};
use super::recovery;
use super::site::Load;
use crate::decision::Effects;
use crate::engine::{Budgets, Carried, Input, RemovedTargets, Setting, Stream};
use crate::metrics::Name;
use crate::time::{Duration, Jump, Time};

pub struct Worker {
    stream: Stream,
    recorder: Recorder,
    budgets: Budgets,
    /// The node's time at an uptime of zero. It changes by an order, so that no tick runs between the clock's jump and
    /// the state's.
    origin: Time,
    /// Released, and not yet reported.
    removed: RemovedTargets,
    /// The uptime at which the roster or a piece of a window may next be due.
    next_save: Duration,
    is_stopped: bool,
}

impl Worker {
    /// Streams save at multiples of this, so that one thread wakes once for them all.
    const SAVE_EVERY: Duration = Duration::seconds(1);
    pub const LONGEST_REST: Duration = Duration::minutes(1);

    /// It blocks until the load [is ready](super::Reload::is_ready_for) for it.
    pub fn start(uptime: Duration, name: Name, load: &Load) -> (Worker, Commit) {
        let carried = load.reload.carried_to(&name);
        let (now, policies) = (load.origin + uptime, &load.reload.next.policies);
        let mut worker = Worker {
            recorder: Recorder::new(name.clone(), policies, carried),
            stream: Stream::new(now, name, policies.clone(), Setting::Live, load.budgets, carried),
            budgets: load.budgets,
            origin: load.origin,
            removed: RemovedTargets::default(),
            next_save: uptime,
            is_stopped: false,
        };
        let effects = load.reload.introduce(now, &worker.stream);
        let before = load.reload.before.as_ref().map(|before| before.policies().clone());
        let commit = Commit { before, ..worker.commit(now, Occasion::Order(load.order), effects) };
        (worker, commit)
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Tell it before each tick and reload, since a term can end at any moment.
    pub fn set_standby(&mut self, is_standby: bool) {
        self.stream.is_standby = is_standby;
    }

    /// For input. All that is waiting goes in before a tick that is due.
    fn before_tick(&self, uptime: Duration) -> Time {
        (self.origin + uptime).min(self.stream.next_tick())
    }

    /// How long until it next has to tick or save.
    pub fn rest(&self, uptime: Duration) -> Duration {
        if self.is_stopped {
            Worker::LONGEST_REST
        } else {
            ((self.stream.next_tick() - self.origin).min(self.next_save) - uptime).max(Duration::ZERO)
        }
    }

    /// For how long a tick has been due, if one is.
    pub fn lateness(&self, uptime: Duration) -> Option<Duration> {
        let (now, due) = (self.origin + uptime, self.stream.next_tick());
        (due <= now && !self.is_stopped).then(|| now - due)
    }

    /// A tick from before a fetch would see which series the answer ended, and not which it brought.
    pub fn must_tick_before(&self, command: &Command) -> bool {
        matches!(command, Command::Take(Intake::Fetched(fetched)) if fetched.time > self.stream.next_tick())
    }

    /// Notes that the process took in nothing from one uptime to another.
    pub fn stood_still(&mut self, from: Duration, to: Duration) {
        self.stream.handle(self.before_tick(to), &Input::StoodStill(self.origin + from, self.origin + to));
    }

    /// Runs the tick that is due, if any.
    pub fn tick(&mut self, uptime: Duration) -> Option<Commit> {
        self.lateness(uptime)?;
        let (now, due) = (self.origin + uptime, self.stream.next_tick());
        let effects = self.stream.handle(now, &Input::Tick);
        Some(self.commit(now, Occasion::Tick { due }, effects))
    }

    /// Saves what is due of the roster and the windows, which may be far shorter than the time between ticks.
    pub fn save(&mut self, uptime: Duration) -> Option<Commit> {
        if uptime < self.next_save {
            return None;
        }
        let now = self.origin + uptime;
        self.record_samples(now);
        (!self.recorder.changes.is_empty()).then(|| self.commit(now, Occasion::Save, Effects::default()))
    }

    /// The pieces of a stop stay as they are.
    fn record_samples(&mut self, now: Time) {
        if self.is_stopped {
            return;
        }
        self.recorder.record_windows(self.stream.save_windows(now, false));
        self.stream.renew_roster_if_due(now);
        self.recorder.record_roster(self.stream.roster());
        self.next_save = self.save_moment(now + Worker::LONGEST_REST);
        self.plan_save(now, self.stream.samples().next_save());
        self.plan_save(now, self.stream.samples().roster_due());
    }

    /// Brings the next save forward for something that is `due`.
    fn plan_save(&mut self, now: Time, due: Option<Time>) {
        if let Some(due) = due {
            self.next_save = self.next_save.min(self.save_moment(due.max(now + Worker::SAVE_EVERY)));
        }
    }

    /// The last uptime at which streams save, up to a time.
    fn save_moment(&self, time: Time) -> Duration {
        Worker::SAVE_EVERY.times((time - self.origin).count(Worker::SAVE_EVERY) as f64)
    }

    pub fn handle(&mut self, uptime: Duration, command: Command) -> Option<Commit> {
        match command {
            Command::Take(intake) => {
                intake.feed(self.origin + uptime, &mut self.stream);
                self.plan_save(self.origin + uptime, self.stream.samples().roster_due());
                None
            }
            Command::Obey(id, order) => {
                let effects = self.obey(uptime, order);
                Some(self.commit(self.origin + uptime, Occasion::Order(id), effects))
            }
        }
    }

    fn obey(&mut self, uptime: Duration, order: Order) -> Effects {
        let now = self.before_tick(uptime);
        match order {
            Order::Report => Effects::default(),
            Order::Control(control) => self.stream.handle(now, &Input::Control(&control)),
            Order::Forget(order) => self.stream.handle(now, &Input::Forget(&order)),
            Order::Follow(lead) => self.stream.handle(now, &Input::Follow(&lead)),
            Order::SetClock(origin) => {
                let jump = Jump { from: self.origin + uptime, to: origin + uptime };
                self.origin = origin;
                if jump.is_large() {
                    self.start_afresh(jump);
                    return Effects::default();
                }
                self.stream.handle(now, &Input::Jump(jump))
            }
            Order::Stop => {
                self.is_stopped = true;
                self.recorder.record_windows(self.stream.save_windows(self.origin + uptime, true));
                self.recorder.record_forecasts(self.stream.forecasts(), true);
                Effects::default()
            }
        }
    }

    /// As after a crash: from what it stores, and without samples.
    fn start_afresh(&mut self, jump: Jump) {
        let (name, snapshot) = (self.stream.name.clone(), self.stream.snapshot());
        let mut states = recovery::as_restarted(snapshot.states(snapshot.policies.in_stream(&name)), jump.to);
        states.jump(jump);
        let rosters = Arc::unwrap_or_clone(self.stream.roster().clone()).into();
        let mut forecasts = self.stream.forecasts().clone();
        forecasts.jump(jump);
        let carried = Carried { states, rosters, forecasts, ..Carried::default() };
        self.stream = Stream::new(jump.to, name, snapshot.policies.clone(), Setting::Live, self.budgets, &carried);
        self.recorder.delete_windows();
    }

    /// The first step of a reload.
    pub fn release(&mut self, load: &Load) {
        self.removed = load.reload.release(&mut self.stream);
    }

    /// The second step, which blocks until the load [is ready](super::Reload::is_ready_for) for it. If the new set lacks
    /// the stream, this is its last commit.
    pub fn reload(&mut self, uptime: Duration, load: &Load) -> Commit {
        let carried = load.reload.carried_to(&self.stream.name);
        let (before, next) = (self.stream.snapshot().policies.clone(), &load.reload.next);
        let effects = self.stream.handle(self.before_tick(uptime), &Input::Reload(next.policies.clone(), carried));
        self.recorder.reload(&before, &next.policies);
        let mut commit = self.commit(self.origin + uptime, Occasion::Order(load.order), effects);
        if !next.has_stream(&self.stream.name) {
            self.is_stopped = true;
            self.recorder.delete_stream();
            commit.changes.append(&mut self.recorder.changes);
        }
        Commit { before: Some(before), removed: std::mem::take(&mut self.removed), ..commit }
    }

    fn commit(&mut self, now: Time, occasion: Occasion, effects: Effects) -> Commit {
        self.record_samples(now);
        let order = if let Occasion::Order(order) = occasion { Some(order) } else { None };
        let troubles_changed = self.recorder.record(now, &self.stream, occasion, &effects.decisions) || order.is_some();
        let snapshot = self.stream.snapshot();
        Commit {
            time: now,
            stream: self.stream.name.clone(),
            order,
            policies: snapshot.policies.clone(),
            before: None,
            ticks: Ticks { last: snapshot.counters.ticked, next: self.stream.next_tick() },
            can_wait: self.recorder.can_wait(now, occasion, &effects.decisions),
            effects,
            changes: std::mem::take(&mut self.recorder.changes),
            frames: std::mem::take(&mut self.recorder.frames),
            troubles: troubles_changed.then(|| addressing::troubles(snapshot, &self.stream.name)),
            pool_sizes: self.stream.pool_sizes(),
            removed: RemovedTargets::default(),
        }
    }
}
