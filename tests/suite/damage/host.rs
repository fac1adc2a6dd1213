//! One stream, fed and restarted as a host would, in simulated time.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::decision::Decision;
use trimtab::engine::{Budgets, Carried, Input, Setting, Stream};
use trimtab::metrics::{Labels, Observation, Sample};
use trimtab::node::format::records;
use trimtab::policy::{Feed, MetricKind, PolicySet};
use trimtab::readings::{Fetched, Past, wanted_past};
use trimtab::time::{Duration, Time};
use trimtab::views;

use super::world::{Exit, Harm, INTERVAL, Report, Source, World};
use crate::engine::compile;
use crate::windows::Disk;

const START: f64 = 1_767_571_200.0;

fn time_of(second: i64) -> Time {
    Time::from_seconds(START) + Duration::seconds(second)
}

pub fn second_of(time: Time) -> i64 {
    (time.seconds() - START) as i64
}

pub struct Host<'a> {
    world: &'a World,
    texts: [String; 2],
    pub version: usize,
    policies: Arc<PolicySet>,
    stream: Stream,
    disk: Disk,
    second: i64,
    /// Since when it has taken in nothing, and whether it lost its memory.
    stopped: Option<(i64, bool)>,
    /// Pushes by when they arrive.
    on_their_way: BTreeMap<i64, Vec<Sample>>,
}

fn new_stream(second: i64, policies: &Arc<PolicySet>, carried: &Carried) -> Stream {
    let now = time_of(second) - Duration::seconds(1);
    Stream::new(now, "default".into(), policies.clone(), Setting::Live, Budgets::default(), carried)
}

impl<'a> Host<'a> {
    pub fn start(world: &'a World, texts: [String; 2]) -> Host<'a> {
        let policies = compile(&texts[0]);
        let stream = new_stream(0, &policies, &Carried::default());
        Host {
            world,
            texts,
            version: 0,
            policies,
            stream,
            disk: Disk::default(),
            second: 0,
            stopped: None,
            on_their_way: BTreeMap::new(),
        }
    }

    pub fn run_until(&mut self, end: i64) -> Vec<Decision> {
        let mut decisions = Vec::new();
        while self.second <= end {
            decisions.extend(self.step());
            self.second += INTERVAL;
        }
        decisions
    }

    fn step(&mut self) -> Vec<Decision> {
        let (second, now) = (self.second, time_of(self.second));
        let harms: Vec<Harm> = self.world.harms(second, None).collect();
        let exit = harms.iter().find_map(|harm| if let Harm::HostDown { exit } = harm { Some(*exit) } else { None });
        if exit.is_some() || harms.contains(&Harm::HostFrozen) {
            self.stop(exit);
            self.on_their_way.remove(&second);
            return Vec::new();
        }
        let mut decisions = Vec::new();
        match self.stopped.take() {
            Some((_, true)) => {
                self.stream = new_stream(second, &self.policies, &self.stored());
                self.backfill(None);
            }
            Some((since, false)) => decisions.extend(self.tell(&Input::StoodStill(time_of(since), now))),
            None => {}
        }
        let edits = self.world.damage.iter().filter(|damage| damage.harm == Harm::Edit && damage.from <= second);
        if self.version != edits.clone().count() % 2 {
            self.version = 1 - self.version;
            let old = std::mem::replace(&mut self.policies, compile(&self.texts[self.version]));
            decisions.extend(self.tell(&Input::Reload(self.policies.clone(), &Carried::default())));
            self.backfill(Some(&old));
        }
        if self.world.source != Source::Push {
            decisions.extend(self.stream.handle(now - Duration::MICROSECOND, &Input::Tick).decisions);
        }
        match self.world.source {
            Source::Push => self.push(),
            Source::Scrape => self.scrape(),
            Source::Query => self.query(&harms),
        }
        decisions.extend(self.stream.handle(now, &Input::Tick).decisions);
        self.disk.save(&mut self.stream, now, false);
        decisions
    }

    /// Without an exit it is only frozen.
    fn stop(&mut self, exit: Option<Exit>) {
        let (since, is_down) = self.stopped.get_or_insert((self.second - INTERVAL, false));
        let Some(exit) = exit.filter(|_| !*is_down) else { return };
        *is_down = true;
        match exit {
            Exit::Clean => self.disk.save(&mut self.stream, time_of(*since), true),
            Exit::Crash => {}
            Exit::WindowsLost => self.disk = Disk::default(),
        }
    }

    /// As in the host, all that waited goes in before the next tick.
    fn tell(&mut self, input: &Input) -> Vec<Decision> {
        self.stream.handle(time_of(self.second).min(self.stream.next_tick()), input).decisions
    }

    /// What a restart keeps, by way of its bytes.
    fn stored(&self) -> Carried {
        let (snapshot, now) = (self.stream.snapshot(), time_of(self.second));
        let mut states = snapshot.states(self.policies.all());
        states.rules.clear();
        for state in states.targets.values_mut() {
            *state = Arc::new(records::target::decode(&records::target::encode(state), now).unwrap());
        }
        for state in states.watchdogs.values_mut() {
            *state = Arc::new(records::watchdog::decode(&records::watchdog::encode(state), now).unwrap());
        }
        for state in states.alerts.values_mut() {
            *state = Arc::new(records::alert::decode(&records::alert::encode(state), now).unwrap());
        }
        let roster = records::roster::decode(&records::roster::encode(self.stream.roster())).unwrap();
        Carried {
            states,
            rosters: roster.into(),
            windows: self.disk.pieces(),
            ticked: snapshot.counters.ticked,
            ..Carried::default()
        }
    }

    fn is_harmed(&self, seat: usize, harm: Harm) -> bool {
        self.world.harms(self.second, Some(seat)).any(|own| own == harm)
    }

    fn samples(&self, second: i64, seat: usize) -> Vec<Sample> {
        let is_garbled = self.world.harms(second, Some(seat)).any(|harm| harm == Harm::NotANumber);
        let instance = format!("{seat}.test:80");
        let sample = |Report { metric, group, pod, value }| {
            let instance = Some(("instance", &*instance)).filter(|_| self.world.source == Source::Scrape);
            let labels = [Some(("group", &*group)), pod.as_deref().map(|pod| ("pod", pod)), instance];
            let value = value
                .map_or(Observation::Ended, |value| Observation::Number(if is_garbled { f64::NAN } else { value }));
            let labels = Labels::new(labels.into_iter().flatten()).unwrap();
            Sample { metric: metric.into(), labels, time: time_of(second), value }
        };
        self.world.reports(second, seat).into_iter().map(sample).collect()
    }

    fn push(&mut self) {
        for seat in World::seats() {
            if self.is_harmed(seat, Harm::Gap) {
                continue;
            }
            let samples = self.samples(self.second, seat);
            self.on_their_way.entry(self.world.arrival(self.second, seat)).or_default().extend(samples);
        }
        let samples = self.on_their_way.remove(&self.second).unwrap_or_default();
        self.tell(&Input::Samples(&samples));
    }

    fn fetch(&mut self, feed: Feed, fails: bool, samples: Vec<Sample>) {
        let result = if fails { Err("connection refused".into()) } else { Ok(samples) };
        self.tell(&Input::Fetched(&Fetched {
            feed,
            time: time_of(self.second),
            past: None,
            result: result.map(Into::into),
        }));
    }

    fn scrape(&mut self) {
        for seat in World::seats() {
            let feed = Feed::Page(format!("http://{seat}.test/").parse().unwrap());
            self.fetch(feed, self.is_harmed(seat, Harm::Gap), self.samples(self.second, seat));
        }
    }

    /// The series of all queries, as Prometheus has them at a time.
    fn answers(&self, second: i64) -> Vec<Sample> {
        let is_up = !self.world.harms(second, None).any(|harm| harm == Harm::EmptyAnswer);
        let seats = World::seats().filter(|_| is_up);
        let mut samples: Vec<Sample> = seats.flat_map(|seat| self.samples(second, seat)).collect();
        let (time, value) = (time_of(second), Observation::Number(is_up.into()));
        samples.push(Sample { metric: "exporter".into(), labels: Labels::default(), time, value });
        samples
    }

    fn query(&mut self, harms: &[Harm]) {
        let (samples, policies) = (self.answers(self.second), self.policies.clone());
        for metric in policies.metrics.iter().filter(|metric| matches!(metric.kind, MetricKind::Query { .. })) {
            let answer = samples.iter().filter(|sample| sample.metric == metric.name).cloned().collect();
            self.fetch(Feed::of_query(metric), harms.contains(&Harm::Gap), answer);
        }
    }

    /// Gives the queries the past that they want after the `old` set, if Prometheus can be reached.
    fn backfill(&mut self, old: Option<&PolicySet>) {
        if self.world.harms(self.second, None).any(|harm| harm == Harm::Gap) {
            return;
        }
        let (now, step) = (time_of(self.second), Duration::seconds(INTERVAL));
        for (feed, ages) in wanted_past(old, &self.policies) {
            let Feed::Query(metric, _) = &feed else { panic!("only a query has a past") };
            let past = Past { after: now - ages.oldest, until: now - ages.newest, step };
            let (mut samples, mut last) = (Vec::new(), Vec::<Sample>::new());
            for second in (second_of(past.after.next(step)).max(0)..=second_of(past.until)).step_by(INTERVAL as usize) {
                let mut answer = self.answers(second);
                answer.retain(|sample| sample.metric == *metric);
                let gone = last.into_iter().filter(|old| answer.iter().all(|new| new.labels != old.labels));
                samples.extend(gone.map(|old| Sample { time: time_of(second), value: Observation::Ended, ..old }));
                samples.extend_from_slice(&answer);
                last = answer;
            }
            self.tell(&Input::Fetched(&Fetched { feed, time: now, past: Some(past), result: Ok(samples.into()) }));
        }
    }

    /// The known values of a rule's instances.
    pub fn values(&self, rule: &str) -> Vec<f64> {
        let states = self.stream.snapshot().states(self.policies.all());
        states.rules[rule].instances.values().filter_map(|instance| instance.number()).collect()
    }

    /// The names of the policies that have good news to give.
    pub fn troubles(&self) -> Vec<String> {
        let states = self.stream.snapshot().states(self.policies.all());
        let tripped =
            states.watchdogs.iter().filter(|(_, state)| state.queues.values().any(|queue| queue.tripped.is_some()));
        let firing =
            states.alerts.iter().filter(|(_, state)| state.signals.values().any(|signal| signal.firing.is_some()));
        let names = states.targets.keys().chain(tripped.map(|(name, _)| name)).chain(firing.map(|(name, _)| name));
        names.map(ToString::to_string).collect()
    }

    pub fn explain(&self, name: &str) -> String {
        let policy = self.policies.all().find(|policy| *policy.common.name == *name).unwrap();
        views::explain(self.stream.snapshot(), policy, &Labels::default()).to_string()
    }
}
