//! Live values with each variant of all that is stored. Fields that are not stored have what decoding gives them.

use std::sync::Arc;

use crate::admission::activity::{self, Class, Entry, Job, Session};
use crate::admission::{JobState, Key, Rank, Record, Ticket, TicketState};
use crate::control::{Forgetting, Terms};
use crate::decision::{Detail, Subject};
use crate::diagnostic::SourceFile;
use crate::engine::States;
use crate::evidence::{
    Doubt, Gap, GapCause, Grade, Lack, Lateness, Leeway, Partial, Precedent, Provenance, Rounds, Unknown, Value,
};
use crate::fingerprint::Fingerprint;
use crate::forecast::budget::Day;
use crate::forecast::order::Order;
use crate::forecast::{Averages, Forecaster, Plan, Stage};
use crate::metrics::{Labels, Marker, OrderedMap, Point};
use crate::node::format::handover::{Handover, Takeover};
use crate::node::format::records::{self, encode_name};
use crate::node::{
    Address, Content, Expected, Life, Message, Notification, Resize, Revision, RevisionCause, Rollback, Rollbacks, Undo,
};
use crate::policy::{ActivityKind, Changes, Direction, EventKind, Kind, Priority, Reader, Standing, Texts};
use crate::readings::{
    Attendance, Forecast, ForecastKey, Listed, Roster, SavedSeries, SavedSlot, WindowKey, WindowPiece,
};
use crate::rules::{
    AlertState, Audience, Awaited, Ballot, Basis, Calm, Capacity, Cause, Check, Course, Drift, Evidence, Finding,
    Former, HeldNeed, Hold, HoldCause, Instance, Limit, Need, Objection, Outcome, Overrides, Pin, Queue, RecentChange,
    RecentChanges, Remarks, RuleState, Signal, Silences, SilencesOfLeader, TargetState, Tracking, Verdict, Voter,
    WatchdogState, Working,
};
use crate::time::{Duration, Time};

/// When the records are decoded.
pub fn now() -> Time {
    at(100)
}

fn at(second: i64) -> Time {
    Time::from_micros(1_767_571_200_000_001) + Duration::seconds(second)
}

fn precedent() -> Precedent {
    let whole_since = Some(Time::from_micros(1_767_571_200_000_000));
    let doubt = Doubt { alternative: Some(3.5), leeway: Leeway::TOO_LOW, widest: 1.5, whole_since };
    Precedent { number: 2.5, doubt: Some(doubt) }
}

fn labels() -> Labels {
    Labels::new([("queue", "mäil"), ("zone", "a")]).unwrap()
}

/// A full instance with labels, and a bare one without.
fn instances<T>(full: T, bare: T) -> OrderedMap<Labels, T> {
    [(labels(), full), (Labels::default(), bare)].into_iter().collect()
}

fn only<T>(instance: T) -> OrderedMap<Labels, T> {
    [(Labels::default(), instance)].into_iter().collect()
}

fn reason(text: &str) -> Unknown {
    Unknown::Recalled(text.into(), Grade::Unknown)
}

fn lack(text: &str) -> Arc<Partial> {
    Partial::new(Lack::Recalled { reason: text.into(), remedy: "it is back".into() }, Leeway::AS_SEEN)
}

fn course(capacity: u32, direction: Direction) -> Option<Course> {
    Some(Course {
        capacity,
        last_increase: Some(at(1)),
        last_change: Some((at(2), direction)),
        first_seen: Some(at(0)),
    })
}

pub fn target() -> TargetState {
    let full = Capacity {
        real: course(6, Direction::Add),
        shadow: course(4, Direction::Reduce),
        min: Limit { value: Some(0), ..Limit::default() },
        max: Limit { value: Some(300), ..Limit::default() },
        observed: Some(5),
        unobserved: Some(Unknown::Restarted),
        ordered: Some(at(3)),
        recent: RecentChanges(vec![RecentChange { time: at(3), from: 2, is_proposal: true }]),
        is_order_in_doubt: true,
        switched_off: true,
        heard: now(),
        is_guess: true,
        follows_min: true,
        stated_slots: Some(2),
        drift: Some(Drift::Shortfall { since: at(4), wanted: 6, is_overdue: true }),
        ..Capacity::default()
    };
    let bare = Capacity {
        heard: now(),
        is_abandoned: true,
        drift: Some(Drift::Surplus { since: at(4) }),
        ..Capacity::default()
    };
    TargetState {
        former: Former { capacities: only(bare.clone()), since: at(5), is_outdated: true },
        capacities: instances(full, bare),
        overrides: overrides(),
        ticked: None,
        audience: Some(Audience([("here".into(), None), ("left".into(), Some(at(6)))].into())),
        rules: vec!["load".into()],
        removed: Some(at(7)),
        is_excerpt: true,
        is_superseded: true,
        workload: Some(Fingerprint(9)),
    }
}

fn terms_of_a_control() -> Terms {
    Terms { labels: labels(), since: Some(at(1)), until: Some(at(2)), reason: Some("why".into()) }
}

fn overrides() -> Overrides {
    Overrides { pause: Some(terms_of_a_control()), pins: vec![Pin { size: 8, terms: Terms::default() }] }
}

fn silences() -> Silences {
    Silences { list: vec![terms_of_a_control()], untold: [labels()].into() }
}

pub fn forgettings() -> Vec<Forgetting> {
    let of_a_metric = Forgetting { time: at(1), kind: None, name: "n".into(), labels: labels(), reason: None };
    vec![Forgetting { kind: Some(Kind::Rule), reason: Some("why".into()), ..of_a_metric.clone() }, of_a_metric]
}

pub fn revisions() -> [Revision; 3] {
    [RevisionCause::Start, RevisionCause::Reload, RevisionCause::Rollback].map(|cause| Revision {
        time: at(1),
        cause,
        owners: vec![None, Some("mail".into())],
        hash: "0a".into(),
        changes: Changes { added: vec!["a".into()], changed: vec!["c".into()], removed: vec!["r".into()] },
        diff: "+".into(),
        reason: Some("why".into()),
    })
}

pub fn undo() -> Undo {
    let (refused, restored) = (Fingerprint(1), Fingerprint(2));
    let rollback = Rollback {
        owner: Some("mail".into()),
        refused,
        restored,
        since: at(1),
        reason: Some("why".into()),
        has_met_refused: true,
    };
    Undo {
        earlier: [(None, policy_texts())].into(),
        last: vec![None],
        rollbacks: Rollbacks { active: vec![rollback], cancelled: vec![at(2)] },
    }
}

pub fn watchdog() -> WatchdogState {
    let bare = Queue { unknown: Some(Unknown::Restarted), awaited: Some(Awaited::Restart(now())), ..Queue::default() };
    let full = Queue {
        armed: true,
        tripped: Some(at(1)),
        grace_until: Some(at(2)),
        has_excused_a_restart: true,
        told: Some((at(3), 40.0)),
        ..bare.clone()
    };
    WatchdogState {
        queues: instances(full, bare),
        fingerprint: Fingerprint(2),
        silences: silences(),
        ..WatchdogState::default()
    }
}

pub fn alert() -> AlertState {
    let signals =
        instances(Signal { fired_on: Some(1.5), ..Signal::resumed(now(), Some(at(1))) }, Signal::resumed(now(), None));
    AlertState { signals, fingerprint: Fingerprint(3), silences: silences(), ..AlertState::default() }
}

pub fn roster() -> Roster {
    let listed =
        |attendance| Listed { labels: labels(), joined: Some(at(1)), attendance, removed_by: ["web".into()].into() };
    let series = [
        Attendance::Reports,
        Attendance::SilentSince(at(2)),
        Attendance::EndedAt(at(3)),
        Attendance::UnscrapedSince(at(4)),
    ]
    .map(listed);
    Roster {
        series: [("depth".into(), series.into())].into(),
        unlisted: [("done".into(), 3)].into(),
        pages: Arc::new([(Fingerprint(4), Arc::new(["load".into()].into()))].into()),
        unsearched: [Fingerprint(4)].into(),
        searched: Arc::new(["load".into(), "up".into()].into()),
    }
}

pub fn desk() -> Vec<(String, Key, Record)> {
    let mut samples = Vec::new();
    let waiting = Ticket {
        job: "j".into(),
        number: 300,
        labels: labels(),
        arrived: at(1),
        standing: Standing { priority: Priority::Low, borrows: false, entry: None, failed: None },
        state: TicketState::Waiting,
        lease: Duration::seconds(30),
        holder: None,
        partition: Labels::default(),
        group: 0,
        lease_ends: Time::default(),
        deadline: Time::default(),
    };
    let ticket_key = || Key::Ticket("db".into(), "j".into());
    for slot in Priority::HIGHEST_FIRST {
        let standing = Standing { priority: Priority::High, borrows: true, entry: Some(0), failed: Some(2) };
        let running = Ticket { standing, state: TicketState::Running { since: at(2), slot }, ..waiting.clone() };
        samples.push((format!("ticket {slot}"), ticket_key(), Record::Ticket(running)));
    }
    let held = Ticket { holder: Some("run".into()), ..waiting.clone() };
    samples.push(("ticket held".into(), ticket_key(), Record::Ticket(held)));
    samples.push(("ticket waiting".into(), ticket_key(), Record::Ticket(waiting)));

    samples.push(("work".into(), Key::Work("teams".into(), at(1), "a".into()), Record::Work(1.5)));
    let ranks = [
        ("a".into(), Rank::VeryUnderserved),
        ("b".into(), Rank::Underserved),
        ("c".into(), Rank::Compliant),
        ("d".into(), Rank::Overserved),
        ("e".into(), Rank::VeryOverserved),
    ];
    samples.push(("ranks".into(), Key::Ranks("teams".into()), Record::Ranks(ranks.into())));

    for (name, class, record) in activities() {
        let provider = Labels::new([("provider", "p")]).unwrap();
        let key = activity::Key(provider, class.map(|class| (class, "id".into())));
        samples.push((name, Key::Activity(key), Record::Activity(record)));
    }
    samples
}

fn activities() -> Vec<(String, Option<Class>, activity::Record)> {
    fn entry<T>(subject: T) -> Entry<T> {
        Entry { subject, heard: at(9), ttl: Duration::hours(1) }
    }
    let events = [(at(1), JobState::Waiting), (at(2), JobState::Running), (at(3), JobState::Done)];
    let job = Job {
        events: events.into_iter().collect(),
        group: Some((at(2), "a".into())),
        work: Some((at(3), 1.5)),
        is_ticket: true,
    };
    let expiries = [Some(at(3)), Some(at(4)), Some(at(5))];
    let instance = activity::Instance { up: true, since: Some(at(1)) };
    let mut samples = vec![
        ("provider".into(), None, activity::Record::Provider { heard: at(1), last_down: Some(at(2)), expiries }),
        ("job".into(), Some(Class::Job), activity::Record::Job(entry(job))),
        ("job bare".into(), Some(Class::Job), activity::Record::Job(entry(Job::default()))),
        ("instance".into(), Some(Class::Instance), activity::Record::Instance(entry(instance))),
        ("session bare".into(), Some(Class::Session), activity::Record::Session(entry(Session::default()))),
    ];
    for kind in [ActivityKind::Background, ActivityKind::Interactive, ActivityKind::Stateful] {
        let session = Session { events: [(at(1), Some(kind)), (at(2), None)].into_iter().collect() };
        samples.push((format!("session {kind}"), Some(Class::Session), activity::Record::Session(entry(session))));
    }
    samples
}

pub fn messages() -> Vec<(String, Message)> {
    let message = |address, content| Message { number: 300, address, subject: "s".into(), content };
    let subject = Subject { time: at(1), kind: Kind::Target, name: &"web".into(), labels: &labels() };
    let decision =
        subject.decides(EventKind::Add, Detail::Change { from: 2, to: 6, shadow: false, manual: false }, "why".into());
    let resize = Content::Resize(Resize {
        workload: Some(Fingerprint(9)),
        labels: labels(),
        to: 6,
        expected: Expected { least: 2, most: 4 },
        reason: "why".into(),
    });
    let mut samples = vec![
        ("decision".into(), message(Address::Receiver("hook".into()), Content::Decision(decision))),
        ("resize".into(), message(Address::Workload("web".into()), resize)),
    ];
    let lives = [Life::Lasting, Life::Ended(at(2)), Life::Passing];
    for (kind, life) in Kind::ALL.into_iter().zip(lives.into_iter().cycle()) {
        let notification = Notification {
            kind,
            name: "n".into(),
            labels: [("l".into(), "1".into())].into(),
            annotations: [("a".into(), "2".into())].into(),
            reason: "why".into(),
            starts: at(1),
            life,
        };
        let address = Address::Alertmanager("am".into(), Fingerprint(u64::MAX - 1));
        samples.push((format!("notification {kind}"), message(address, Content::Notification(notification))));
    }
    samples
}

pub fn policy_texts() -> Texts {
    let file = |name: &str, text: &str| vec![SourceFile::new(name, text)];
    let of_a_team = SourceFile::of_team(Some("mail".into()), "mail/p.yaml", "alerts: {}");
    [[file("p.yaml", "rules: {}"), vec![of_a_team]].concat(), file("s.rhai", "fn f() { 1 }")]
}

pub fn handover() -> Handover {
    Handover {
        owner: "replica".into(),
        took_over: Some(Takeover { time: at(1), longest_lease: Duration::seconds(20) }),
        longest_lease: Duration::seconds(30),
        targets: vec![(encode_name("web"), records::target::encode(&target()))],
        messages: messages().into_iter().take(2).map(|(_, message)| message).collect(),
        delivered: at(2),
        desk: vec![(vec![1], vec![2])],
        written: Some(at(3)),
        revision: 4,
        silences: [(
            (Kind::Alert, "hot".into()),
            SilencesOfLeader { list: silences().list, untold: Some(silences().untold) },
        )]
        .into(),
        forgettings: forgettings(),
        rollbacks: undo().rollbacks,
        forecasts: vec![(vec![3], vec![4])],
    }
}

pub fn frames() -> Vec<(String, States)> {
    let mut samples = vec![("whole".into(), whole_frame())];
    for (name, outcome, remarks) in outcomes() {
        let mut instance = Instance::new(Ok(value(1.0, None)));
        instance.sides[0].outcome = outcome;
        instance.step = if outcome == Outcome::Met { 3 } else { 0 };
        instance.set_remarks(remarks);
        samples.push((format!("outcome {name}"), rule_frame(only(instance))));
    }
    for (name, basis) in bases() {
        let held = Some(HeldNeed { units: 5, until: at(1), cause: HoldCause::Unknown });
        let need = Need { units: 3, basis, amount: 2.5, terms: [Some(2.5)].into(), capacity: 6, held };
        let mut instance = Instance::new(Ok(value(1.0, None)));
        *instance.tracking_mut() = Tracking::of(need);
        samples.push((format!("need {name}"), rule_frame(only(instance))));
    }
    for (name, verdict) in verdicts() {
        samples.push((format!("verdict {name}"), target_frame(Capacity { verdict, ..Capacity::default() })));
    }
    for objection in [Objection::NotDue, Objection::Partial, Objection::MeetsAdd, Objection::Unknown] {
        let voter = Voter { rule: "r".into(), labels: None };
        let ballot = Ballot { objection: Some((objection, voter)), ..Ballot::default() };
        samples.push((format!("objection {objection:?}"), target_frame(Capacity { ballot, ..Capacity::default() })));
    }
    for (name, finding) in findings() {
        let queues = only(Queue { last: Some(check(finding)), ..Queue::default() });
        let watchdogs = [("w".into(), Arc::new(WatchdogState { queues, ..WatchdogState::default() }))].into();
        samples.push((format!("finding {name}"), States { watchdogs, ..States::default() }));
    }
    for (name, evidence) in evidences() {
        let signals = only(Signal {
            calm: None,
            fired_on: None,
            firing: None,
            streak: 0,
            newest: at(1),
            evidence,
            awaited: None,
            has_lost_a_series: false,
        });
        let alerts = [("a".into(), Arc::new(AlertState { signals, ..AlertState::default() }))].into();
        samples.push((format!("evidence {name}"), States { alerts, ..States::default() }));
    }
    samples
}

fn outcomes() -> Vec<(&'static str, Outcome, Remarks)> {
    let none = Remarks::default;
    let because = |why: Unknown| Remarks { whys: [Some(why.into()), None], ..none() };
    let working = Some(Working { unrounded: 2.5, terms: [Some(5.0)].into() }.into());
    vec![
        ("absent", Outcome::Absent, none()),
        ("pending", Outcome::Pending, none()),
        ("blind", Outcome::Blind, none()),
        ("unknown", Outcome::Unknown, because(reason("why"))),
        ("missed", Outcome::Missed, none()),
        ("gated", Outcome::Gated, none()),
        ("idle", Outcome::Unknown, because(Unknown::Recalled("why".into(), Grade::Idle))),
        ("partial", Outcome::Partial, none()),
        ("conflict", Outcome::Conflict, none()),
        ("met", Outcome::Met, none()),
        ("worked out", Outcome::Met, Remarks { working, ..none() }),
    ]
}

fn bases() -> Vec<(String, Basis)> {
    let forecast = |stage: Stage| {
        let plan = Plan { units: 3, forecast: 5.5, headroom: 1.5, stage, served: Some(0.75) };
        (format!("{stage:?}"), Basis::Forecast { plan, learnt_for: Duration::hours(2) })
    };
    let plain = [("each", Basis::Each), ("average", Basis::Average { serving: 4 }), ("outdated", Basis::Outdated)];
    let forecasts = [Stage::Cautious, Stage::Steady, Stage::Surge, Stage::Dormant].map(forecast);
    plain.map(|(name, basis)| (name.into(), basis)).into_iter().chain(forecasts).collect()
}

fn verdicts() -> Vec<(&'static str, Verdict)> {
    vec![
        ("unstarted", Verdict::Unstarted),
        ("steady", Verdict::Steady),
        ("paused", Verdict::Held(Direction::Add, Hold::Paused)),
        ("switched off", Verdict::Held(Direction::Add, Hold::SwitchedOff)),
        ("at limit", Verdict::Held(Direction::Add, Hold::AtLimit)),
        ("unknown limit", Verdict::Held(Direction::Add, Hold::UnknownLimit)),
        ("partial limit", Verdict::Held(Direction::Reduce, Hold::PartialLimit)),
        ("unobserved", Verdict::Held(Direction::Reduce, Hold::Unobserved)),
        ("cooldown", Verdict::Held(Direction::Add, Hold::Cooldown { until: at(1) })),
        ("settling", Verdict::Held(Direction::Add, Hold::Settling { until: at(1) })),
        ("standby", Verdict::Held(Direction::Add, Hold::Standby)),
        ("surplus", Verdict::Held(Direction::Reduce, Hold::Surplus { until: at(1) })),
        ("beyond max", Verdict::Held(Direction::Add, Hold::BeyondMax)),
        ("max step", Verdict::Held(Direction::Add, Hold::MaxStep)),
        ("schedule", Verdict::Moved { from: 6, to: 2, cause: Cause::Schedule }),
        ("pinned", Verdict::Held(Direction::Add, Hold::Pinned)),
        ("pin", Verdict::Moved { from: 6, to: 2, cause: Cause::Pin }),
        ("votes", Verdict::Moved { from: 2, to: 6, cause: Cause::Votes }),
        ("limit", Verdict::Moved { from: 2, to: 6, cause: Cause::Limit }),
        ("fallback", Verdict::Moved { from: 2, to: 6, cause: Cause::Fallback }),
    ]
}

fn findings() -> Vec<(&'static str, Finding)> {
    vec![
        ("first", Finding::First),
        ("unarmed", Finding::Unarmed),
        ("counter restarted", Finding::CounterRestarted),
        ("passed", Finding::Passed(1.0, 2.0)),
        ("excused", Finding::Excused(1.0, 2.0)),
        ("failed", Finding::Failed(1.0, 2.0)),
    ]
}

fn evidences() -> Vec<(&'static str, Result<Evidence, Unknown>)> {
    vec![
        ("unknown", Err(reason("why"))),
        ("partial", Err(Unknown::Partial(lack("what")))),
        (
            "when",
            Ok(Evidence::When {
                holds: true,
                newest: at(2),
                terms: vec![Some(5.0), None].into(),
                partial: Some(lack("what")),
            }),
        ),
        ("absent", Ok(Evidence::Absent { holds: true, heard: at(2) })),
        ("matched", Ok(Evidence::Sequence(Some((at(2), at(3)))))),
        ("unmatched", Ok(Evidence::Sequence(None))),
    ]
}

fn value(number: f64, partial: Option<Arc<Partial>>) -> Value {
    Value { number, from: Provenance { newest: at(1), partial } }
}

fn check(finding: Finding) -> Check {
    Check { depth: value(45.0, None), sampled: at(2), capacity: 50.0, finding }
}

pub fn rule_frame(instances: OrderedMap<Labels, Instance>) -> States {
    let mut rule = RuleState::default();
    rule.instances = instances.into_iter().collect();
    States { rules: [("r".into(), Arc::new(rule))].into(), ..States::default() }
}

fn target_frame(capacity: Capacity) -> States {
    let target = TargetState { capacities: only(capacity), ..TargetState::default() };
    States { targets: [("t".into(), Arc::new(target))].into(), ..States::default() }
}

/// Each kind of policy, with a value in every field.
fn whole_frame() -> States {
    let mut instance = Instance::new(Ok(value(9.5, Some(lack("a sender")))));
    let terms = [Some(vec![None, Some(2.0)].into()), Some([Some(1.0)].into())];
    instance.set_remarks(Remarks { partial: Some(lack("a sender")), terms, ..Remarks::default() });
    for (side, threshold) in instance.sides.iter_mut().zip([20.0, 0.0]) {
        (side.outcome, side.streak, side.counted, side.requests) = (Outcome::Missed, 1, 2, 3);
        side.set_threshold(Some(threshold));
    }
    instance.newest = at(2);
    instance.fresh = true;
    let mut rule = RuleState::default();
    rule.instances = instances(instance, Instance::new(Err(reason("silent")))).into_iter().collect();
    rule.ticked = Some(at(3));
    rule.fingerprint = Fingerprint(1);
    let mut vacant = RuleState::default();
    vacant.vacancy = Some(reason("vacant"));

    let voter = |rule: &str, labels| Voter { rule: rule.into(), labels };
    let capacity = Capacity {
        real: course(6, Direction::Add),
        shadow: course(4, Direction::Reduce),
        min: Limit { value: Some(1), unknown: Some(reason("min")), partial: false },
        max: Limit { value: Some(9), unknown: None, partial: true },
        observed: Some(5),
        unobserved: Some(reason("silent")),
        ordered: Some(at(3)),
        switched_off: true,
        blind_since: Some(at(4)),
        heard: at(5),
        is_guess: true,
        follows_min: true,
        drift: Some(Drift::Surplus { since: at(4) }),
        ballot: Ballot {
            add: Some((2, voter("a", Some(labels())))),
            add_at_once: None,
            reduce: Some((1, voter("b", Some(Labels::default())))),
            objection: Some((Objection::Unknown, voter("c", None))),
            any_known: true,
        },
        ..Capacity::default()
    };
    let capacities = instances(capacity, Capacity { is_abandoned: true, ..Capacity::default() });
    let target = TargetState { capacities, overrides: overrides(), ticked: Some(at(6)), ..TargetState::default() };

    let queue = Queue {
        armed: true,
        tripped: Some(at(1)),
        grace_until: Some(at(2)),
        unknown: Some(reason("silent")),
        failures: 2,
        last: Some(check(Finding::First)),
        ..Queue::default()
    };
    let watchdog = WatchdogState {
        queues: instances(queue, Queue::default()),
        vacancy: Some(reason("vacant")),
        ticked: Some(at(3)),
        fingerprint: Fingerprint(2),
        silences: silences(),
    };

    let calm = Calm { all_clear: Some(Err(reason("unclear"))), since: Some(at(2)) };
    let signal = Signal {
        firing: Some(at(1)),
        fired_on: None,
        streak: 2,
        newest: at(2),
        evidence: Err(reason("why")),
        calm: Some(calm.into()),
        awaited: None,
        has_lost_a_series: false,
    };
    let alert = AlertState {
        signals: only(signal),
        vacancy: Some(reason("vacant")),
        ticked: Some(at(3)),
        heard: Some(at(4)),
        fingerprint: Fingerprint(3),
        silences: silences(),
    };
    States {
        rules: [("r".into(), Arc::new(rule)), ("vacant".into(), Arc::new(vacant))].into(),
        targets: [("t".into(), Arc::new(target))].into(),
        watchdogs: [("w".into(), Arc::new(watchdog))].into(),
        alerts: [("a".into(), Arc::new(alert))].into(),
    }
}

pub fn forecast() -> (ForecastKey, Forecast) {
    let mut own = Forecaster {
        until: at(1),
        learnt: Duration::hours(2),
        each: 3.0,
        serve: 0.75,
        lead: Duration::minutes(4),
        averages: Averages { latest: 1.0, level: 2.0, slow: 3.0, mean: 4.0, noise: 5.0, surge: 6.0 },
        usual_error: 5.0,
        recent_error: 6.0,
        lull: Duration::minutes(7),
        longest_lull: Duration::minutes(8),
        ..Forecaster::default()
    };
    (own.history.slots[1], own.history.mean, own.history.ticks) = (0x0102, 1.0, 2.0);
    own.regression.weights.fill(1.0);
    (own.regression.products[1][0], own.regression.moments[1]) = (2.0, 3.0);
    let headroom = &mut own.headroom;
    (headroom.unserved[1][2], headroom.demand, headroom.spread, headroom.minutes) = (1.0, 2.0, 3.0, 4.0);
    (headroom.multiple, headroom.reserve) = (5.0, 6.0);
    let budget = &mut own.budget;
    budget.days[1] = Day { demand: 1.0, unserved: 2.0, spent: 3.0 };
    (budget.peaks[1], budget.period_ends, budget.precedent, budget.burst, budget.worst_burst) =
        (4.0, at(2), 5.0, 6.0, 7.0);
    let entry = &mut own.pending.entries[1];
    (entry.made, entry.level, entry.inputs[1], entry.forecast, entry.spread, entry.capacity) =
        (at(3), 1.0, 2.0, 3.0, 4.0, 5.0);
    own.order = Order { capacity: 1.0, spare_for: Duration::minutes(2), surplus: 3.0, peak: 4.0 };
    let key = ForecastKey { demand: Fingerprint(9), rule: "load".into(), labels: labels() };
    (key, Forecast { forecaster: own.into(), seen: at(4) })
}

pub fn window_piece() -> (WindowKey, WindowPiece) {
    let mut lateness = Lateness::default();
    lateness.note(at(50), Duration::seconds(9));
    let causes = [GapCause::Down, GapCause::Frozen, GapCause::Dropped, GapCause::Unanswered, GapCause::Skipped];
    let slot = SavedSlot {
        metric: "load".into(),
        identity: Fingerprint(7),
        reader: Some(Reader { every: Duration::seconds(15), forget_after: Some(Duration::hours(2)) }),
        first: 281,
        last: 300,
        saved: at(90),
        is_final: true,
        kept_since: at(1),
        gaps: causes.map(|cause| Gap { from: at(2), to: at(3), cause }).into(),
        lateness,
        rounds: Rounds {
            first_began: Some(at(4)),
            is_past_first: true,
            heard: at(80),
            lull: Some((at(5), at(6))),
            counted_after: at(0),
        },
        is_pushed: true,
        refused: Some(at(7)),
        previous: [(labels(), precedent())].into_iter().collect(),
    };
    let samples = [(10, 5.0), (20, 5.0), (30, -0.1), (30, f64::INFINITY), (31, f64::NAN)];
    let markers = [(40, Marker::Ended), (50, Marker::Failed), (60, Marker::Idle), (70, Marker::Awaited)];
    let mut points: Vec<Point> = samples.map(|(second, value)| Point::sample(at(second), value)).into();
    points.extend(markers.map(|(second, marker)| Point::marking(at(second), marker)));
    points.push(Point::sample(at(80), 6.0));
    let full = SavedSeries {
        labels: labels(),
        unchanged_until: Some(at(9)),
        points,
        joined: Some(at(4)),
        overflowed: Some(at(8)),
        partials: vec![(at(20), lack("a node is missing"))],
        newest_input: Some((at(79), at(80))),
    };
    let bare = SavedSeries {
        labels: Labels::default(),
        unchanged_until: None,
        points: Vec::new(),
        joined: None,
        overflowed: None,
        partials: Vec::new(),
        newest_input: None,
    };
    (WindowKey { chain: 3, number: 300 }, WindowPiece { slot, series: vec![full, bare] })
}
