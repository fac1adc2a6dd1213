//! A fleet under steady load, and what goes wrong in collecting its data. Times are in seconds.

use fastrand::Rng;

use super::{MINUTE, pick};

/// Every pod reports this often.
pub const INTERVAL: i64 = 15;
/// When the load really falls. All damage is over by then.
pub const FALL: i64 = 75 * MINUTE;
/// One pod carries most of the load, so that its loss shows.
const SHARES: [f64; 3] = [80.0, 12.0, 8.0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Push,
    /// A page for each pod.
    Scrape,
    Query,
}

#[derive(Clone, Debug)]
pub struct World {
    pub source: Source,
    pub groups: usize,
    /// Whether its pods tell of each request as an event, besides their gauge and counter.
    pub has_events: bool,
    /// Whether the gauge has a short peak in each minute.
    pub has_peaks: bool,
    /// Whether the gauge is of spare room, so that it rises when the load falls.
    pub is_inverse: bool,
    pub damage: Vec<Damage>,
}

#[derive(Clone, Copy, Debug)]
pub struct Damage {
    pub harm: Harm,
    pub from: i64,
    pub to: i64,
    /// The pod of each group that it hits, or else all.
    pub seat: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    /// Pushes are lost, or fetches fail.
    Gap,
    /// A query succeeds with no series.
    EmptyAnswer,
    NotANumber,
    Late {
        by: i64,
    },
    /// A pod is replaced by one with another name.
    Rollout {
        says_goodbye: bool,
    },
    CounterRestart,
    HostDown {
        exit: Exit,
    },
    HostFrozen,
    Edit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Clean,
    Crash,
    /// After a clean stop, the stored windows cannot be read.
    WindowsLost,
}

/// One sample. Without a value, its series ends.
pub struct Report {
    pub metric: &'static str,
    pub group: String,
    pub pod: Option<String>,
    pub value: Option<f64>,
}

impl World {
    pub fn random(rng: &mut Rng) -> World {
        let source = pick(rng, &[Source::Push, Source::Push, Source::Scrape, Source::Query]);
        let has_events = source == Source::Push && rng.u8(..4) == 0;
        let is_inverse = !has_events && rng.u8(..4) == 0;
        let mut world = World {
            source,
            groups: rng.usize(1..=2),
            has_events,
            has_peaks: !is_inverse && rng.bool(),
            is_inverse,
            damage: Vec::new(),
        };
        world.damage = (0..rng.usize(1..=3)).map(|_| world.random_damage(rng)).collect();
        // Among events, a pod whose goodbye is lost looks like one with nothing to do.
        if has_events && world.has(|harm| matches!(harm, Harm::HostDown { .. } | Harm::HostFrozen)) {
            world.damage.retain(|damage| !matches!(damage.harm, Harm::Rollout { .. }));
        }
        // A pod that falls silent just as another leaves without a word looks like the one that was replaced.
        let silences = world.damage.clone();
        for Damage { harm, from, .. } in &mut world.damage {
            let is_near = |other: &Damage| (other.from - *from).abs() <= 6 * MINUTE;
            let hides = |other: &Damage| matches!(other.harm, Harm::Gap | Harm::Late { .. }) && is_near(other);
            if let Harm::Rollout { says_goodbye } = harm {
                *says_goodbye |= silences.iter().any(hides);
            }
        }
        world
    }

    fn random_damage(&self, rng: &mut Rng) -> Damage {
        // A pod that leaves without a word counts beside its successor for a while, which is too much data.
        // Among events, it is a pod with nothing to do.
        let may_be_silent = self.source == Source::Push && !self.is_inverse && !self.has_events;
        let rollout = Harm::Rollout { says_goodbye: !may_be_silent || rng.bool() };
        let late = Harm::Late { by: rng.i64(2..=16) * INTERVAL };
        let down = Harm::HostDown {
            exit: pick(rng, &[Exit::Clean, Exit::Clean, Exit::Crash, Exit::Crash, Exit::WindowsLost]),
        };
        let mut harms = vec![rollout, Harm::CounterRestart, down, down, Harm::HostFrozen, Harm::Edit];
        harms.extend(match self.source {
            // Nothing can tell lost events from a quiet time.
            Source::Push if self.has_events => vec![late],
            Source::Push => vec![Harm::Gap, Harm::Gap, Harm::NotANumber, late],
            Source::Scrape => vec![Harm::Gap, Harm::Gap, Harm::NotANumber],
            Source::Query => vec![Harm::Gap, Harm::NotANumber, Harm::EmptyAnswer],
        });
        let (harm, from) = (pick(rng, &harms), rng.i64(25 * MINUTE..50 * MINUTE));
        let (to, seat) = (from + rng.i64(MINUTE..15 * MINUTE), pick(rng, &[None, Some(0), Some(0), Some(2)]));
        match harm {
            // Nor from events that begin to be late, until the first of them has come.
            Harm::Late { .. } if self.has_events => Damage { harm, from: INTERVAL, to, seat: None },
            // A restart is mostly so brief that the windows stay whole.
            Harm::HostDown { .. } if rng.bool() => Damage { harm, from, to: from + rng.i64(1..=3) * INTERVAL, seat },
            _ => Damage { harm, from, to, seat },
        }
    }

    /// The same fleet with all its data, and with its new pods and counters if those are to count as a change of load.
    pub fn undamaged(&self, has_changes: bool) -> World {
        let change = |&damage: &Damage| match damage.harm {
            Harm::Rollout { .. } => Some(Damage { harm: Harm::Rollout { says_goodbye: true }, ..damage }),
            Harm::CounterRestart => Some(damage),
            _ => None,
        };
        World { damage: self.damage.iter().filter(|_| has_changes).filter_map(change).collect(), ..self.clone() }
    }

    pub fn has(&self, is_wanted: impl Fn(Harm) -> bool) -> bool {
        self.damage.iter().any(|damage| is_wanted(damage.harm))
    }

    /// The harms that are being done to a seat, or with none to the host.
    pub fn harms(&self, time: i64, seat: Option<usize>) -> impl Iterator<Item = Harm> {
        let hits = move |damage: &&Damage| seat.is_none() || damage.seat.is_none() || damage.seat == seat;
        self.damage
            .iter()
            .filter(hits)
            .filter(move |damage| (damage.from..damage.to).contains(&time))
            .map(|damage| damage.harm)
    }

    /// When a push arrives. Late samples are overtaken by later ones, while late events catch up all at once.
    pub fn arrival(&self, time: i64, seat: usize) -> i64 {
        let arrivals = self.past(time, seat).filter(|damage| time < damage.to).map(|damage| match damage.harm {
            Harm::Late { by } if self.has_events => (time + by).min(damage.to / INTERVAL * INTERVAL + INTERVAL),
            Harm::Late { by } => time + by,
            _ => time,
        });
        arrivals.fold(time, i64::max)
    }

    /// Whether a pod can have left with nothing to account for it, so that only `forget_after` ends the wait.
    pub fn may_leave_a_pod_missing(&self) -> bool {
        let hides = |harm| matches!(harm, Harm::Gap | Harm::HostDown { .. } | Harm::HostFrozen | Harm::Late { .. });
        self.source == Source::Push && self.has(|harm| matches!(harm, Harm::Rollout { .. })) && self.has(hides)
    }

    pub fn seats() -> impl Iterator<Item = usize> {
        0..SHARES.len()
    }

    fn past(&self, time: i64, seat: usize) -> impl Iterator<Item = &Damage> {
        self.damage.iter().filter(move |damage| damage.from <= time && damage.seat.is_none_or(|own| own == seat))
    }

    fn rollouts(&self, time: i64, seat: usize) -> impl Iterator<Item = &Damage> {
        self.past(time, seat).filter(|damage| matches!(damage.harm, Harm::Rollout { .. }))
    }

    fn pod(&self, time: i64, seat: usize) -> String {
        format!("{seat}-{}", self.rollouts(time, seat).count())
    }

    pub fn counter_restarts(&self, until: i64) -> usize {
        let restarts =
            self.damage.iter().filter(|damage| matches!(damage.harm, Harm::Rollout { .. } | Harm::CounterRestart));
        restarts.filter(|damage| damage.from <= until).count()
    }

    pub fn has_retired(&self, pod: &str, time: i64) -> bool {
        World::seats().all(|seat| self.pod(time, seat) != pod)
    }

    /// All that the pods in one seat report at a multiple of [`INTERVAL`].
    pub fn reports(&self, time: i64, seat: usize) -> Vec<Report> {
        let (pod, predecessor) = (self.pod(time, seat), self.pod(time - INTERVAL, seat));
        let says_goodbye = self
            .rollouts(time, seat)
            .any(|rollout| rollout.from > time - INTERVAL && rollout.harm == Harm::Rollout { says_goodbye: true });
        let mut reports = Vec::new();
        for group in (0..self.groups).map(|group| group.to_string()) {
            for (metric, value) in self.values(time, seat) {
                reports.push(Report { metric, group: group.clone(), pod: Some(pod.clone()), value: Some(value) });
                if says_goodbye && self.source == Source::Push {
                    reports.push(Report { metric, group: group.clone(), pod: Some(predecessor.clone()), value: None });
                }
            }
            // One machine dies early on, and is mended when the load falls.
            if seat == 0 && !(3 * MINUTE..FALL).contains(&time) {
                reports.push(Report { metric: "beat", group, pod: None, value: Some(1.0) });
            }
        }
        reports
    }

    fn values(&self, time: i64, seat: usize) -> Vec<(&'static str, f64)> {
        let (share, has_fallen) = (SHARES[seat], time >= FALL);
        let after_the_fall = if self.is_inverse { 20.0 } else { 0.05 };
        let restarts =
            self.past(time, seat).filter(|damage| matches!(damage.harm, Harm::Rollout { .. } | Harm::CounterRestart));
        let started = restarts.map(|damage| damage.from).max().unwrap_or(-100_000);
        let [before, after] = [time.min(FALL) - started, (time - FALL).max(0)].map(|seconds| seconds as f64);
        let peak = if self.has_peaks && time % MINUTE == INTERVAL { 1.5 } else { 1.0 };
        let mut values = vec![
            ("load", share * peak * if has_fallen { after_the_fall } else { 1.0 }),
            ("work", share * (before + after * after_the_fall)),
            ("depth", if has_fallen { 0.0 } else { share }),
            ("done", share * (before / 1000.0 + after)),
        ];
        if self.has_events && (!has_fallen || time % (4 * MINUTE) == 0) {
            values.push(("requests", values[0].1));
        }
        values
    }
}
