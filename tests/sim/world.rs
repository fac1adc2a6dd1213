//! One run: a time of faults, and then a calm in which all must settle.

use fastrand::Rng;
use trimtab::node::format::records::Space;
use trimtab::time::Duration;

use crate::checks::Checks;
use crate::clients::{Client, Operator, REGIONS};
use crate::faults::Fault;
use crate::outcome::{Breach, Invariant, Tally};
use crate::outside::Outside;
use crate::policies::{File, SLOTS};
use crate::process::{Replica, Step};

const STEP: Duration = Duration::millis(250);
const FAULTS_END: Duration = Duration::minutes(6);
/// In the calm, once all has recovered, the load is high for a while. Every target has to answer that.
const SURGE: [Duration; 2] = [Duration::seconds(480), Duration::seconds(520)];
const END: Duration = Duration::seconds(580);

/// A driver that does not keep its side of the bargain, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    None,
    DiskForgetsTargets,
    DiskForgetsTickets,
    CourierDropsMessages,
    /// The monotonic clock jumps forward with the wall clock.
    ClocksAreOne,
}

pub struct World {
    now: Duration,
    random: Rng,
    sabotage: Sabotage,
    replicas: Vec<Replica>,
    outside: Outside,
    clients: Vec<Client>,
    operator: Operator,
    checks: Checks,
    /// As it is meant to be, and a bad edit with the time when it is undone.
    file: File,
    bad_edit: Option<(File, Duration)>,
    /// When each replica's clock is set right.
    clocks_mended: [Duration; 2],
    /// How many steps there are to a fault.
    fault_odds: u32,
}

impl World {
    /// One seed in four has a lone host.
    pub fn new(seed: u64, sabotage: Sabotage) -> World {
        let (mut random, count) = (Rng::with_seed(seed), if seed.is_multiple_of(4) { 1 } else { 2 });
        World {
            now: Duration::ZERO,
            fault_odds: if random.u8(..4) == 0 { random.u32(120..400) } else { random.u32(20..120) },
            random,
            sabotage,
            replicas: (0..count).map(|id| Replica { id, ..Replica::default() }).collect(),
            outside: Outside::new(),
            clients: (0..8).map(Client::new).collect(),
            operator: Operator::default(),
            checks: Checks::new(count > 1),
            file: File::default(),
            bad_edit: None,
            clocks_mended: Default::default(),
        }
    }

    pub fn run(mut self) -> Result<(Tally, Vec<String>), Breach> {
        while self.now < END && !self.checks.has_failed() {
            self.now = self.now + STEP;
            self.checks.now = self.now;
            if self.now < FAULTS_END && self.random.u32(..self.fault_odds) == 0 {
                let (fault, replica) =
                    (Fault::random(&mut self.random, self.file), self.random.usize(..self.replicas.len()));
                self.checks.tell(format!("{fault:?} at replica {replica}"));
                self.checks.note_fault(fault);
                self.strike(fault, replica);
            }
            if self.now == FAULTS_END {
                self.end_faults();
            }
            self.set_loads();
            self.tend_replicas();
            self.step();
        }
        self.checks.require_settled(&self.replicas, &self.outside, self.clients.iter().all(Client::is_idle), SURGE[0]);
        self.checks.finish()
    }

    fn strike(&mut self, fault: Fault, id: usize) {
        let (now, replica) = (self.now, &mut self.replicas[id]);
        match fault {
            Fault::Kill(time) => {
                replica.process = None;
                replica.down_until = now + time;
                replica.frozen_until = now;
            }
            Fault::Stop(time) => {
                if let Some(process) = replica.reach(now) {
                    process.stop();
                    replica.down_until = now + time;
                }
            }
            Fault::Freeze(time) => replica.frozen_until = replica.frozen_until.max(now + time),
            Fault::Sleep(time) => {
                replica.frozen_until = replica.frozen_until.max(now + time);
                replica.has_slept = replica.process.is_some();
                replica.asleep_until = replica.asleep_until.max(now + time);
                self.checks.note_clock_change();
            }
            Fault::CutOff(time) => replica.cut_off_until = now + time,
            Fault::FullDisk(time) => replica.disk.full_until = now + time,
            Fault::HungDisk(time) => replica.disk.hung_until = now + time,
            Fault::SlowStream(time) => {
                let threads = replica.process.iter_mut().flat_map(|process| process.streams.threads.values_mut());
                if let Some(thread) = self.random.choice(threads.collect::<Vec<_>>()) {
                    thread.stalled_until = now + time;
                }
            }
            Fault::WrongClock(seconds, time) => {
                self.clocks_mended[id] = now + time;
                self.set_clock(id, seconds * 1_000_000);
            }
            Fault::ClusterDown(time) => self.outside.cluster_down_until = now + time,
            Fault::ReceiversDown(time) => self.outside.receivers_down_until = now + time,
            Fault::Edit(file) => {
                self.file = file;
                self.announce_edit();
            }
            Fault::BadEdit(file, time) => {
                self.bad_edit = Some((file, now + time));
                self.announce_edit();
            }
            Fault::Pause(paused) => self.operator.wants_pause = paused,
        }
    }

    fn set_clock(&mut self, id: usize, error: i64) {
        let replica = &mut self.replicas[id];
        // A step that just makes up for a sleep would hide both, and nothing could tell.
        if replica.has_slept {
            return;
        }
        let step = error - std::mem::replace(&mut replica.clock_error, error);
        if let Some(process) = replica.process.as_mut().filter(|_| self.sabotage == Sabotage::ClocksAreOne) {
            process.uptime = process.uptime + Duration::from_micros(step);
        } else if step != 0 {
            self.checks.note_clock_change();
        }
    }

    /// The replicas do not see it at the same moment.
    fn announce_edit(&mut self) {
        for replica in &mut self.replicas {
            replica.sees_edit_at = self.now + Duration::millis(self.random.i64(0..3_000));
        }
    }

    fn end_faults(&mut self) {
        self.checks.tell("the faults end".into());
        for replica in &mut self.replicas {
            let Replica { down_until, frozen_until, asleep_until, cut_off_until, disk, .. } = replica;
            for until in
                [down_until, frozen_until, asleep_until, cut_off_until, &mut disk.full_until, &mut disk.hung_until]
            {
                *until = Duration::ZERO;
            }
        }
        self.outside.cluster_down_until = Duration::ZERO;
        self.outside.receivers_down_until = Duration::ZERO;
        self.clocks_mended = Default::default();
        self.bad_edit = None;
        self.operator.wants_pause = false;
    }

    fn set_loads(&mut self) {
        if self.now >= FAULTS_END {
            self.outside.loads = [if (SURGE[0]..SURGE[1]).contains(&self.now) { 90.0 } else { 50.0 }; 3];
        } else if self.random.u32(..60) == 0 {
            self.outside.loads[self.random.usize(..3)] = [10.0, 50.0, 90.0][self.random.usize(..3)];
        }
    }

    /// Ends the faults whose time is over, and lets the monotonic clocks run.
    fn tend_replicas(&mut self) {
        let (now, has_peers) = (self.now, self.replicas.len() > 1);
        if self.bad_edit.take_if(|(_, until)| now >= *until).is_some() {
            self.announce_edit();
        }
        for id in 0..self.replicas.len() {
            if now >= self.clocks_mended[id] {
                self.set_clock(id, 0);
            }
            let replica = &mut self.replicas[id];
            if now >= replica.sees_edit_at {
                replica.file = self.bad_edit.map_or(self.file, |(file, _)| file);
            }
            match &mut replica.process {
                Some(process) if now >= replica.asleep_until => process.uptime = process.uptime + STEP,
                None if now >= replica.down_until.max(replica.frozen_until) => {
                    match self.sabotage {
                        Sabotage::DiskForgetsTargets => replica.disk.forget(Space::Target),
                        Sabotage::DiskForgetsTickets => replica.disk.forget(Space::Desk),
                        Sabotage::None | Sabotage::CourierDropsMessages | Sabotage::ClocksAreOne => {}
                    }
                    replica.asleep_until = now;
                    replica.start(now, has_peers);
                    self.checks.note_start(id, replica.wall(now));
                }
                Some(_) | None => {}
            }
        }
    }

    fn step(&mut self) {
        let World { now, random, outside, checks, replicas, .. } = self;
        let mut step = Step {
            now: *now,
            random,
            outside,
            checks,
            drops_messages: self.sabotage == Sabotage::CourierDropsMessages,
        };
        for replica in replicas.iter_mut() {
            replica.step(&mut step);
            if let Some(process) = replica.reach(step.now).filter(|_| step.now.micros() % 2_000_000 == 0) {
                process.push(step.outside);
            }
        }
        for client in &mut self.clients {
            client.step(replicas, step.now < FAULTS_END, &mut step);
        }
        self.operator.step(replicas, &mut step);

        for region in REGIONS {
            let running = self.clients.iter().filter(|client| client.is_running() && client.region() == region).count();
            step.checks
                .require(Invariant::NoSlotIsHeldTwice, running <= SLOTS, || format!("{running} run in {region}"));
        }
        let awake = replicas
            .iter()
            .filter(|replica| step.now >= replica.frozen_until)
            .filter_map(|replica| replica.process.as_ref());
        let leaders = awake.filter(|process| process.node.may_act()).count();
        step.checks.require(Invariant::OneLeader, leaders <= 1, || "both replicas lead".into());
    }
}
