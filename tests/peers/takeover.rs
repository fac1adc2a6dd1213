//! What jobs, operators and receivers see of a takeover, on a real API server.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use trimtab::node::format::{handover, records};
use trimtab::time::Time;

use crate::failover::{
    Replica, annotation, cluster, create_held_lease, launch, release_lease, replica, start, start_with_lease,
};
use crate::support::{BINARY, Folder, HTTP, Host, Process, Server, assert_has, send, until};

/// As a Kubernetes Service does, it gives each connection to the next replica that listens.
struct Service {
    address: String,
    replicas: Arc<Mutex<Vec<String>>>,
}

impl Service {
    fn before(replicas: [&Replica; 2]) -> Service {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Service { address: listener.local_addr().unwrap().to_string(), replicas: Arc::default() };
        service.select(replicas);
        let replicas = service.replicas.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut replicas = replicas.lock().unwrap();
                replicas.rotate_left(1);
                let Some(far) = replicas.iter().find_map(|address| TcpStream::connect(address).ok()) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || (copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
            }
        });
        service
    }

    fn select(&self, replicas: [&Replica; 2]) {
        *self.replicas.lock().unwrap() = replicas.map(|replica| replica.host.address.clone()).into();
    }
}

fn take(host: &Host, pool: &str, job: &str, labels: &Value) -> u16 {
    host.post(&format!("/api/v1/pools/{pool}/tickets"), json!({"job": job, "labels": labels}).to_string()).0
}

/// `ticket` may end in a query.
fn renew(host: &Host, pool: &str, ticket: &str, body: &str) -> u16 {
    send(HTTP.put(host.url(&format!("/api/v1/pools/{pool}/tickets/{ticket}"))).body(body.to_string())).0
}

fn release(host: &Host, pool: &str, ticket: &str) {
    assert_eq!(send(HTTP.delete(host.url(&format!("/api/v1/pools/{pool}/tickets/{ticket}")))).0, 200);
}

/// Whether a new leader has stopped holding back grants, by which time every lease of the last is over.
fn grants_again(host: &Host) -> bool {
    let is_granted = take(host, "idle", "probe", &json!({})) == 200;
    if is_granted {
        release(host, "idle", "probe");
    }
    is_granted
}

fn end(replica: &mut Replica, signal: &str) {
    replica.host.process.signal(signal);
    replica.host.process.wait();
}

#[test]
fn the_program_of_exec_outlives_a_leader_that_stops_and_one_that_is_killed() {
    let (_cluster, mut leader, mut standby) =
        start("pools: {db: {slots: {low: 1}, lease: 12s}, idle: {slots: {low: 1}, lease: 12s}}");
    let (service, folder) = (Service::before([&leader, &standby]), Folder::with(&[("go-on", "")]));
    let script = "touch started; while test -e go-on; do sleep 0.05; done; exit 7";
    let arguments = ["exec", "--url", &service.address, "--pool", "db", "--", "sh", "-c", script];
    let mut exec = Process::spawn(folder.command(BINARY).args(arguments).stdin(Stdio::null()));
    until("the program runs", || folder.path("started").exists());

    for signal in ["TERM", "KILL"] {
        end(&mut leader, signal);
        until("the standby leads", || standby.leads());
        leader.host = launch(&leader.folder, "3s");
        std::mem::swap(&mut leader, &mut standby);
        service.select([&leader, &standby]);
        until("it grants again", || grants_again(&leader.host));
        assert_eq!(take(&leader.host, "db", "next", &json!({})), 202, "{signal}");
        assert_eq!(exec.0.try_wait().unwrap(), None, "{signal}");
    }
    std::fs::remove_file(folder.path("go-on")).unwrap();
    assert_eq!((exec.wait(), take(&leader.host, "db", "next", &json!({}))), (Some(7), 200));
}

#[test]
fn a_holder_that_the_new_leader_has_not_heard_of_reclaims_its_slot_by_a_renewal() {
    let policy = "
pools:
  db: {slots: {low: 1}, lease: 8s}
  placed: {slots: {low: 1}, per: [server], lease: 8s}
  unplaced: {slots: {low: 1}, per: [server], lease: 8s}
  idle: {slots: {low: 1}, lease: 8s}";
    // This handover has no tickets.
    let cluster = cluster();
    create_held_lease(&cluster, include_str!("handover-1.txt").trim());
    let new = replica(&cluster, policy, "3s");
    release_lease(&cluster);
    until("it leads", || new.leads());
    let (host, on_a, on_b) = (&new.host, json!({"server": "a"}), json!({"server": "b"}));
    assert_eq!(renew(host, "db", "polling?wait=1ms", ""), 410, "whoever polls has no slot");

    let holders = [("db", ""), ("placed", r#"{"slot":"low","labels":{"server":"a"}}"#), ("unplaced", "")];
    let assert_held = || {
        for (pool, body) in holders {
            assert_eq!([renew(host, pool, "holder", body), take(host, pool, "second", &on_a)], [200, 202], "{pool}");
        }
    };
    assert_held();
    assert_eq!(renew(host, "db", "stranger", ""), 410, "the only slot is taken");
    until("it grants again", || {
        assert_held();
        grants_again(host)
    });
    assert_held();
    assert_eq!(take(host, "placed", "elsewhere", &on_b), 200);
    assert_eq!(renew(host, "idle", "late", ""), 410, "nothing is reclaimed once grants are made");
    for (pool, _) in holders {
        release(host, pool, "holder");
        assert_eq!(renew(host, pool, "second", ""), 200, "{pool}");
    }
}

#[test]
fn tickets_and_the_history_of_shares_travel_and_a_waiting_job_reclaims_nothing() {
    let policy = "
pools: {db: {slots: {low: 1}, per: [server], lease: 1h, share: teams}}
shares: {teams: {groups: {board: {min: 50}, staff: {min: 50}}}}";
    let (_cluster, mut a, b) = start(policy);
    let labels = |group| json!({"server": "a", "group": group});
    assert_eq!(take(&a.host, "db", "done", &labels("board")), 200);
    release(&a.host, "db", "done?work=3000");
    assert_eq!(["holder", "waiter"].map(|job| take(&a.host, "db", job, &labels("staff"))), [200, 202]);
    end(&mut a, "KILL");
    until("the second leads", || b.leads());

    let groups = &b.host.json("/api/v1/shares/teams")["groups"];
    assert_eq!(json!([groups[0]["group"], groups[1]["group"], groups[1]["work"]]), json!(["staff", "board", 3000.0]));
    assert_eq!(["waiter", "holder"].map(|job| renew(&b.host, "db", job, "")), [202, 200]);
    release(&b.host, "db", "holder");
    assert_eq!(renew(&b.host, "db", "waiter", ""), 202, "a renewal of a waiting job takes no free slot");
}

#[test]
fn pause_waits_for_a_standby_to_take_over() {
    let (_cluster, mut a, b) = start("targets: {web: {min: 1, max: 9}}");
    let mut command = b.folder.command(BINARY);
    command.args(["pause", "web", "--url", &b.host.address]).stdout(Stdio::null());
    let mut pause = Process::spawn(command.stderr(File::create(b.folder.path("pause.log")).unwrap()));
    until("it is turned away", || b.folder.read("pause.log").contains("reached a standby"));
    end(&mut a, "KILL");
    assert_eq!((pause.wait(), b.host.gauge(r#"trimtab_target_paused{target="web"}"#)), (Some(0), Some(1.0)));
}

/// The capacities of so many `queues` are more than a Lease can hold.
const TOO_MANY: usize = 400;

/// Names that do not compress.
fn queues(seed: u64, count: usize) -> BTreeSet<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| std::iter::repeat_with(|| random.alphanumeric()).take(900).collect()).collect()
}

fn load_on(queues: &BTreeSet<String>) -> String {
    queues.iter().map(|queue| format!("m{{queue=\"{queue}\"}} 9\n")).collect()
}

fn wide_policy(hook: &Server, forget_after: &str) -> String {
    format!(
        "rules: {{load: {{metric: m, every: 500ms, max_age: {forget_after}, forget_after: {forget_after}, \
                          add: {{above: 5, step: 4}}, target: web}}}}\n\
         targets: {{web: {{by: [queue], min: 1, max: 6, initial: 2, notify: [hook]}}}}\n\
         alerts: {{hot: {{when: heat > 1, every: 500ms, notify: [hook]}}}}\n\
         receivers: {{hook: {{webhook: 'http://{}'}}}}",
        hook.address
    )
}

/// Puts a load on these queues until the receiver has been told to raise each.
fn raise(host: &Host, hook: &Server, queues: &BTreeSet<String>) {
    host.push_until(&load_on(queues), "every change is delivered", || {
        host.wait_ticks(1);
        let raised = hook.bodies().into_iter().filter(|body| body["to"] == 6);
        queues.is_subset(&raised.map(|body| body["labels"]["queue"].as_str().unwrap().into()).collect())
    });
}

fn raised_on(host: &Host) -> usize {
    let is_raised = |line: &&str| line.starts_with("trimtab_target_desired{") && line.ends_with(" 6");
    host.get("/metrics").1.lines().filter(is_raised).count()
}

#[test]
fn capacities_that_outgrow_the_lease_hold_up_no_delivery_and_all_reach_the_standby() {
    let hook = Server::start("");
    let (_cluster, mut a, b) = start_with_lease(&wide_policy(&hook, "1h"), "8s");
    raise(&a.host, &hook, &queues(1, TOO_MANY));
    assert_has(&a.host.log(), &["they travel in turns"]);
    raise(&a.host, &hook, &queues(2, 1));
    a.host.push_until("heat 9", "the alert is delivered", || hook.bodies().iter().any(|body| body["event"] == "fire"));

    // The standby has had no sample, so it knows only what it was handed.
    until("the standby knows every capacity", || {
        b.host.wait_ticks(1);
        raised_on(&b.host) == TOO_MANY + 1
    });
    end(&mut a, "TERM");
    until("the second leads", || b.leads());
    raise(&b.host, &hook, &queues(3, 1));
    assert_eq!(raised_on(&b.host), TOO_MANY + 2);
}

#[test]
fn dormant_capacities_crowd_no_live_one_out_of_the_handover() {
    let (cluster, hook, live) = (cluster(), Server::start(""), queues(1, 100));
    let leader = replica(&cluster, &wide_policy(&hook, "3s"), "8s");
    until("it leads", || leader.leads());
    raise(&leader.host, &hook, &live);
    raise(&leader.host, &hook, &queues(2, TOO_MANY));

    // Capacities that take turns are not in several handovers running.
    let mut running = BTreeSet::new();
    leader.host.push_until(&load_on(&live), "handover after handover has every live capacity", || {
        leader.host.wait_ticks(1);
        let handover = handover::decode(&annotation(&cluster)).unwrap();
        let target = records::target::decode(&handover.targets[0].1, Time::MIN).unwrap();
        let carried = target.capacities.keys().map(|labels| labels.get("queue").unwrap().to_string()).collect();
        if live.is_subset(&carried) && carried.len() < TOO_MANY {
            running.insert(handover.written);
        } else {
            running.clear();
        }
        running.len() == 5
    });
    assert_eq!(raised_on(&leader.host), live.len() + TOO_MANY);
}
