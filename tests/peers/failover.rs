//! Two replicas and one Lease, on a real API server.

use std::io::copy;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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

struct Replica {
    host: Host,
    folder: Folder,
    link: Link,
}

fn launch(folder: &Folder) -> Host {
    let arguments = ["run", "--leader-lease", "trimtab", "--lease-duration", "3s"];
    Host::launch(folder, folder.command(BINARY).args(arguments).env("KUBECONFIG", "kubeconfig"))
}

impl Replica {
    fn leads(&self) -> bool {
        self.host.get("/-/leader").0 == 200
    }

    fn take(&self, job: &str) -> u16 {
        self.host.post("/api/v1/pools/db/tickets", json!({"job": job}).to_string()).0
    }
}

/// The first of the two leads.
fn start(policy: &str) -> (Cluster, Replica, Replica) {
    let cluster = Cluster::start();
    cluster.create(WORKER, 1);
    cluster.grant("deploy/kubernetes/role.yaml", "trimtab-scale");
    cluster.grant("deploy/kubernetes/lease-role.yaml", "trimtab-lease");
    let replica = || {
        let link = Link::to(cluster.address.clone());
        let folder =
            Folder::with(&[("policies/p.yaml", policy), ("kubeconfig", &cluster.kubeconfig("trimtab", &link.address))]);
        Replica { host: launch(&folder), folder, link }
    };
    let first = replica();
    until("the first leads", || first.leads());
    let second = replica();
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
    a.host = launch(&a.folder);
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
    let deployment = cluster.call(reqwest::Method::GET, &format!("apps/v1/namespaces/default/{WORKER}"), &Value::Null);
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
