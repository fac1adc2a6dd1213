//! Two replicas and one Lease, on a real API server.

use std::io::copy;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};
use trimtab::time::{Duration, Time};

use crate::kubernetes::Cluster;
use crate::support::{BINARY, Folder, HTTP, Host, Server, assert_has, eventually, send, until};

const WORKER: &str = "deployments/worker";
/// Longer than a takeover, so that a leader that did not know of it would break it.
const COOLDOWN: Duration = Duration::seconds(6);
const POLICY: &str = "
metrics: {load: {expr: '9'}}
rules: {grow: {metric: load, every: 200ms, add: {above: 5}, target: workers}}
targets: {workers: {min: 1, max: 50, cooldown: {add: 6s}, kubernetes: {deployment: worker}}}
pools: {db: {slots: {low: 1}, lease: 3s}}";

/// A way to the API server that can be cut: then what is sent is swallowed, as on a broken network.
struct Link {
    address: String,
    is_cut: Arc<AtomicBool>,
}

struct Wire(TcpStream, Arc<AtomicBool>);

impl std::io::Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.1.load(Ordering::Relaxed) { Ok(bytes.len()) } else { self.0.write(bytes) }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Link {
    fn to(server: String) -> Link {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Link { address: listener.local_addr().unwrap().to_string(), is_cut: Arc::default() };
        let is_cut = link.is_cut.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&server) else { return };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), Wire(to.try_clone().unwrap(), is_cut.clone()));
                    std::thread::spawn(move || (copy(&mut from, &mut to), to.0.shutdown(std::net::Shutdown::Both)));
                }
            }
        });
        link
    }
}

pub struct Replica {
    pub host: Host,
    pub folder: Folder,
    link: Link,
}

pub fn launch(folder: &Folder, lease: &str) -> Host {
    let arguments = ["run", "--leader-lease", "trimtab", "--lease-duration", lease];
    Host::launch(folder, folder.command(BINARY).args(arguments).env("KUBECONFIG", "kubeconfig"))
}

impl Replica {
    pub fn leads(&self) -> bool {
        self.host.get("/-/leader").0 == 200
    }

    fn take(&self, job: &str) -> u16 {
        self.host.post("/api/v1/pools/db/tickets", json!({"job": job}).to_string()).0
    }
}

pub fn cluster() -> Cluster {
    let cluster = Cluster::start();
    cluster.create(WORKER, 1);
    cluster.grant("deploy/kubernetes/role.yaml", "trimtab-scale");
    cluster.grant("deploy/kubernetes/lease-role.yaml", "trimtab-lease");
    cluster
}

pub fn replica(cluster: &Cluster, policy: &str, lease: &str) -> Replica {
    let link = Link::to(cluster.address.clone());
    let folder =
        Folder::with(&[("policies/p.yaml", policy), ("kubeconfig", &cluster.kubeconfig("trimtab", &link.address))]);
    Replica { host: launch(&folder, lease), folder, link }
}

/// The first of the two leads.
pub fn start(policy: &str) -> (Cluster, Replica, Replica) {
    start_with_lease(policy, "3s")
}

pub fn start_with_lease(policy: &str, lease: &str) -> (Cluster, Replica, Replica) {
    let cluster = cluster();
    let first = replica(&cluster, policy, lease);
    until("the first leads", || first.leads());
    let second = replica(&cluster, policy, lease);
    (cluster, first, second)
}

fn time(decision: &Value) -> Time {
    serde_json::from_value(decision["time"].clone()).unwrap()
}

#[test]
fn a_leader_that_is_killed_frozen_or_cut_off_is_replaced_and_no_step_comes_early_or_twice() {
    let (cluster, mut a, b) = start(POLICY);
    let reaches = |replicas| {
        let seen =
            eventually("the next step is taken", || Some(cluster.replicas(WORKER)).filter(|&seen| seen >= replicas));
        assert_eq!(seen, replicas);
    };
    reaches(2);

    a.host.process.signal("KILL");
    a.host.process.wait();
    until("the second leads", || b.leads());
    a.host = launch(&a.folder, "3s");
    reaches(3);
    assert!(!a.leads());

    b.host.process.signal("STOP");
    until("the first leads again", || a.leads());
    reaches(4);
    b.host.process.signal("CONT");
    assert!(!b.leads());
    reaches(5);

    a.link.is_cut.store(true, Ordering::Relaxed);
    until("the second leads again", || b.leads());
    assert!(!a.leads());
    reaches(6);
    a.link.is_cut.store(false, Ordering::Relaxed);
    reaches(7);

    // Every write of the replicas counts in the generation, so none was undone or repeated.
    let deployment = cluster.call(Method::GET, &format!("apps/v1/namespaces/default/{WORKER}"), &Value::Null);
    assert_eq!(deployment["metadata"]["generation"], deployment["spec"]["replicas"]);
    let mut steps: Vec<Value> = [&a, &b].iter().flat_map(|replica| replica.host.decisions("name=workers")).collect();
    steps.sort_by_key(time);
    let changes: Vec<_> = steps.iter().take(6).map(|step| json!([step["from"], step["to"]])).collect();
    assert_eq!(json!(changes), json!([[1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7]]), "{steps:#?}");
    assert!(steps.windows(2).all(|pair| time(&pair[1]) - time(&pair[0]) >= COOLDOWN), "{steps:#?}");
}

#[test]
fn a_pause_is_handed_over_and_no_slot_is_granted_while_an_old_ticket_may_hold_it() {
    let (_cluster, a, b) = start(POLICY);
    assert_eq!((a.take("old"), b.take("new")), (200, 503));
    let event = r#"{"provider":"p","job":"j","state":"waiting"}"#;
    assert_eq!((a.host.post("/api/v1/events", event).0, b.host.post("/api/v1/events", event).0), (200, 503));
    a.host.ask(&["pause", "workers"]).success();
    let renewed = Time::from(jiff::Timestamp::now());
    assert_eq!(send(HTTP.put(a.host.url("/api/v1/pools/db/tickets/old"))).0, 200);

    // A leader that is asked to stop lets the Lease go at once, so only the ticket's lease keeps the next waiting.
    a.host.process.signal("TERM");
    until("the slot is granted", || b.take("new") == 200);
    let grant = b.host.decisions("name=db").into_iter().find(|decision| decision["event"] == "grant").unwrap();
    assert!(time(&grant) - renewed >= Duration::seconds(3), "{grant}");
    assert_has(&b.host.ask(&["explain", "target/workers"]).success(), &["paused"]);
}

#[test]
fn a_capacity_that_was_not_delivered_is_delivered_by_the_next_leader() {
    let hook = Server::start("");
    hook.answer(500, "");
    let policy = format!(
        "rules: {{grow: {{metric: load, every: 200ms, add: {{above: 5}}, target: fleet}}}}\n\
         targets: {{fleet: {{min: 1, max: 2, initial: 1, notify: [hook]}}}}\n\
         receivers: {{hook: {{webhook: 'http://{}'}}}}",
        hook.address
    );
    // Only the first hears of the load, so the second cannot come to the same decision by itself.
    let (_cluster, mut a, b) = start(&policy);
    a.host.push_until("load 9", "it is tried", || !hook.requests().is_empty());
    a.host.process.signal("KILL");
    a.host.process.wait();
    let refused = hook.bodies();
    hook.answer(200, "");
    until("the second leads", || b.leads());
    let delivered = eventually("it is sent again", || hook.bodies().get(refused.len()).cloned());
    assert_eq!((&delivered, &delivered["to"]), (&refused[0], &json!(2)));
    b.host.wait_for(r#"trimtab_target_desired{target="fleet"}"#, 2.0);
}

const LEASES: &str = "coordination.k8s.io/v1/namespaces/default/leases";
const ANNOTATION: &str = "trimtab/handover-1";

/// The policies under which Trimtab 0.1.0 wrote `handover-1.txt`. It had raised `web` from 2 to 6, could not deliver
/// that, and had `frozen` paused.
fn upgrade_policy(hook: &Server) -> String {
    format!(
        "rules: {{load: {{metric: m, every: 200ms, add: {{above: 10, step: 4}}, target: web}}}}\n\
         targets:\n  \
           web: {{by: [queue], min: 1, max: 50, initial: 2, cooldown: {{add: 80000h}}, notify: [hook]}}\n  \
           frozen: {{min: 3, max: 9}}\n\
         receivers: {{hook: {{webhook: 'http://{}'}}}}",
        hook.address
    )
}

/// A Lease whose holder outlasts any test.
pub fn create_held_lease(cluster: &Cluster, handover: &str) {
    let lease = json!({
        "metadata": {"name": "trimtab", "annotations": {ANNOTATION: handover}},
        "spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600},
    });
    cluster.call(Method::POST, LEASES, &lease);
}

pub fn release_lease(cluster: &Cluster) {
    cluster.call(Method::PATCH, &format!("{LEASES}/trimtab"), &json!({"spec": {"holderIdentity": null}}));
}

pub fn annotation(cluster: &Cluster) -> String {
    let lease = cluster.call(Method::GET, &format!("{LEASES}/trimtab"), &Value::Null);
    lease["metadata"]["annotations"][ANNOTATION].as_str().unwrap().into()
}

#[test]
fn a_leader_of_format_1_is_followed_and_succeeded_and_cannot_return() {
    const DESIRED: &str = r#"trimtab_target_desired{target="web",queue="mail"}"#;
    const PAUSED: &str = r#"trimtab_target_paused{target="frozen"}"#;
    let (cluster, hook) = (cluster(), Server::start(""));
    create_held_lease(&cluster, include_str!("handover-1.txt").trim());
    let new = replica(&cluster, &upgrade_policy(&hook), "3s");
    new.host.wait_for(DESIRED, 6.0);
    new.host.wait_for(PAUSED, 1.0);
    assert!(!new.leads() && hook.requests().is_empty());

    release_lease(&cluster);
    until("it leads", || new.leads());
    let delivered = eventually("the capacity is delivered", || hook.bodies().pop());
    assert_eq!((&delivered["id"], &delivered["to"]), (&json!("f3b5aa2fa3c24f7f0abe3f584376e35d"), &json!(6)));
    new.host.push_until(r#"m{queue="mail"} 50"#, "the cooldown holds", || {
        new.host.ask(&["explain", "web"]).success().contains("but the add cooldown of 3333d8h lasts")
    });
    assert_eq!([new.host.gauge(DESIRED), new.host.gauge(PAUSED)], [Some(6.0), Some(1.0)]);
    // 0.1.0 refuses to lead while this annotation is there and is not Base64.
    assert!(BASE64_STANDARD.decode(annotation(&cluster)).is_err());
}

#[test]
fn a_handover_from_a_newer_trimtab_is_refused_and_left_alone() {
    let cluster = cluster();
    create_held_lease(&cluster, "99:anything");
    release_lease(&cluster);
    let old = replica(&cluster, POLICY, "3s");
    old.host.wait_for_log("its handover has format 99, from a newer Trimtab");
    old.host.wait_ticks(10);
    assert!(!old.leads());
    assert_eq!((annotation(&cluster).as_str(), cluster.replicas(WORKER)), ("99:anything", 1));
}
