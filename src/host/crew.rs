//! The threads on which the streams take turns. There are as few as keep up with them, and one more for each that a
//! slow stream holds. If the system gives no more, all streams still run.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::supervisor::Supervisor;

/// How long a duty waits behind others before there is a further thread.
const PATIENCE: Duration = Duration::from_millis(10);
/// A thread ends once it has had nothing to do for so long.
const LINGER: Duration = Duration::from_secs(600);
/// In the queue, a duty counts as having come later by this many times its last turn, so that brief ones go first.
const HANDICAP: u32 = 100;
/// So that a slow one still has its turn while the queue is never empty.
const LONGEST_HANDICAP: Duration = Duration::from_millis(500);

pub trait Duty: Send {
    /// Does what there is to do, and says how long it can rest unless its bell rings. None if it is over.
    fn take_turn(&mut self) -> Option<Duration>;
}

#[derive(Clone)]
pub struct Crew(Arc<Shared>);

/// Gets a duty another turn, and a last one when it is dropped.
pub struct Bell(Crew, DutyId);

type DutyId = u64;

struct Shared {
    rota: Mutex<Rota>,
    /// For the foreman, who ends rests and starts threads.
    alarm: Condvar,
    supervisor: Supervisor,
    cores: usize,
}

struct Rota {
    places: BTreeMap<DutyId, Place>,
    last_id: DutyId,
    /// By when their rest ends.
    resting: BTreeSet<(Instant, DutyId)>,
    queue: BTreeMap<(Instant, DutyId), Box<dyn Duty>>,
    /// When the queue was last empty, or got a further thread.
    queueing_since: Instant,
    last_turn_began: Instant,
    threads: usize,
    at_work: usize,
    /// The last is the first to be woken, so that spare ones can end.
    idle: Vec<Thread>,
    /// When the foreman will wake by itself.
    alarm_at: Instant,
}

enum Place {
    Resting { duty: Box<dyn Duty>, until: Instant, last_turn: Duration },
    Queued,
    AtWork { has_rung: bool },
}

impl Crew {
    pub fn start(supervisor: &Supervisor) -> io::Result<Crew> {
        let (now, (places, resting, queue, idle)) = (Instant::now(), Default::default());
        let rota = Rota {
            places,
            last_id: 0,
            resting,
            queue,
            queueing_since: now,
            last_turn_began: now,
            threads: 0,
            at_work: 0,
            idle,
            alarm_at: now,
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let crew =
            Crew(Arc::new(Shared { rota: rota.into(), alarm: Condvar::new(), supervisor: supervisor.clone(), cores }));
        crew.hire(&mut crew.rota())?;
        let foreman = crew.clone();
        supervisor.light_thread("foreman", move || foreman.oversee())?;
        Ok(crew)
    }

    /// Its first turn comes when its bell rings.
    pub fn add(&self, duty: Box<dyn Duty>) -> Bell {
        let mut rota = self.rota();
        rota.last_id += 1;
        let id = rota.last_id;
        rota.places.insert(id, Place::Resting { duty, until: Instant::now(), last_turn: Duration::ZERO });
        Bell(self.clone(), id)
    }

    fn rota(&self) -> MutexGuard<'_, Rota> {
        self.0.rota.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hire(&self, rota: &mut Rota) -> io::Result<()> {
        rota.queueing_since = Instant::now();
        let crew = self.clone();
        self.0.supervisor.thread("stream", move || crew.work())?;
        rota.threads += 1;
        Ok(())
    }

    fn set_alarm(&self, rota: &mut Rota, time: Instant) {
        if time < rota.alarm_at {
            rota.alarm_at = time;
            self.0.alarm.notify_one();
        }
    }

    fn wake(&self, rota: &mut Rota, id: DutyId) {
        if !rota.end_rest(id) {
            return;
        }
        match rota.idle.pop() {
            Some(thread) => thread.unpark(),
            None => self.set_alarm(rota, Instant::now() + PATIENCE),
        }
    }

    fn oversee(&self) {
        let (mut rota, mut is_short_handed) = (self.rota(), false);
        loop {
            let now = Instant::now();
            while let Some(&(_, id)) = rota.resting.first().filter(|&&(until, _)| until <= now) {
                self.wake(&mut rota, id);
            }
            if rota.held_up_since(self.0.cores).is_some_and(|since| now >= since + PATIENCE) {
                let outcome = self.hire(&mut rota);
                if let Some(error) = outcome.as_ref().err().filter(|_| !is_short_handed) {
                    tracing::warn!("cannot start a further thread, so streams may wait for each other: {error}");
                }
                is_short_handed = outcome.is_err();
            }
            let next_look = now + if rota.queue.is_empty() { LINGER } else { PATIENCE };
            rota.alarm_at = rota.resting.first().map_or(next_look, |&(until, _)| until.min(next_look));
            let rest = rota.alarm_at - now;
            (rota, _) = self.0.alarm.wait_timeout(rota, rest).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn work(&self) {
        let mut rota = self.rota();
        while let Some((id, mut duty)) = self.next_duty(rota) {
            let began = Instant::now();
            // One that is over is freed here, outside the lock.
            let resting = duty.take_turn().map(|rest| (duty, Instant::now() + rest));
            rota = self.rota();
            rota.at_work -= 1;
            let has_rung = matches!(rota.places.remove(&id), Some(Place::AtWork { has_rung: true }));
            let Some((duty, until)) = resting else { continue };
            rota.places.insert(id, Place::Resting { duty, until, last_turn: began.elapsed() });
            if has_rung {
                rota.end_rest(id);
            } else {
                rota.resting.insert((until, id));
                self.set_alarm(&mut rota, until);
            }
        }
    }

    /// Waits for one. None if this thread is to end.
    fn next_duty<'a>(&'a self, mut rota: MutexGuard<'a, Rota>) -> Option<(DutyId, Box<dyn Duty>)> {
        let (idle_since, own) = (Instant::now(), thread::current());
        loop {
            if let Some(((_, id), duty)) = rota.queue.pop_first() {
                rota.places.insert(id, Place::AtWork { has_rung: false });
                rota.at_work += 1;
                rota.last_turn_began = Instant::now();
                return Some((id, duty));
            }
            if rota.threads > 1 && idle_since.elapsed() >= LINGER {
                rota.threads -= 1;
                return None;
            }
            rota.idle.push(own.clone());
            drop(rota);
            thread::park_timeout(LINGER);
            rota = self.rota();
            rota.idle.retain(|thread| thread.id() != own.id());
        }
    }
}

impl Rota {
    /// Returns whether the duty has joined the queue. One that is at work joins it after its turn.
    fn end_rest(&mut self, id: DutyId) -> bool {
        let Some(place) = self.places.get_mut(&id) else { return false };
        match std::mem::replace(place, Place::Queued) {
            Place::Resting { duty, until, last_turn } => {
                let now = Instant::now();
                if self.queue.is_empty() {
                    self.queueing_since = now;
                }
                self.resting.remove(&(until, id));
                self.queue.insert((now + (last_turn * HANDICAP).min(LONGEST_HANDICAP), id), duty);
                true
            }
            Place::AtWork { .. } => {
                *place = Place::AtWork { has_rung: true };
                false
            }
            Place::Queued => false,
        }
    }

    /// Since when a further thread would have helped. With one for each core, that is only while the queue stands still.
    fn held_up_since(&self, cores: usize) -> Option<Instant> {
        let since =
            if self.threads < cores { self.queueing_since } else { self.queueing_since.max(self.last_turn_began) };
        (!self.queue.is_empty() && self.at_work == self.threads).then_some(since)
    }
}

impl Bell {
    pub fn ring(&self) {
        let Bell(crew, id) = self;
        crew.wake(&mut crew.rota(), *id);
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        self.ring();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    impl<F: FnMut() -> Option<Duration> + Send> Duty for F {
        fn take_turn(&mut self) -> Option<Duration> {
            self()
        }
    }

    fn crew() -> Crew {
        Crew::start(&Supervisor::default()).unwrap()
    }

    #[test]
    fn no_duty_waits_for_the_turn_of_another_to_end() {
        let crew = crew();
        let count = crew.0.cores + 5;
        let all_at_work = Arc::new(Barrier::new(count + 1));
        for _ in 0..count {
            let all_at_work = all_at_work.clone();
            let hold = move || {
                all_at_work.wait();
                None
            };
            crew.add(Box::new(hold)).ring();
        }
        all_at_work.wait();
        assert_eq!(crew.rota().threads, count);
    }

    #[test]
    fn a_ring_during_a_turn_brings_another_and_so_does_the_end_of_a_rest() {
        let (crew, (began, turns), (rests, rest)) = (crew(), mpsc::channel(), mpsc::channel());
        let bell = crew.add(Box::new(move || {
            began.send(()).unwrap();
            rest.recv().unwrap()
        }));
        bell.ring();
        turns.recv().unwrap();
        bell.ring();
        for rest in [Some(Duration::from_secs(86_400)), Some(Duration::from_millis(1)), None] {
            rests.send(rest).unwrap();
        }
        assert_eq!(turns.iter().count(), 2);
        assert_eq!(crew.rota().threads, 1);
    }
}
