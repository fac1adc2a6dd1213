mod many;
mod proxies;
mod resources;

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::support::{BINARY, Folder, Host, Outcome, Process, assert_has, free_address, run, shipped, until};

/// A line in `audit.log` for each Event that the user `trimtab` sends.
const AUDIT: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: [trimtab], resources: [{resources: [events]}]}]";

pub struct Cluster {
    pub folder: Folder,
    pub address: String,
    http: Client,
    _processes: [Process; 2],
}

impl Cluster {
    /// An API server with the users `admin` and `trimtab`, whose tokens are their names.
    pub fn start() -> Cluster {
        let key = rcgen::KeyPair::generate().unwrap();
        let tokens = "admin,admin,1,system:masters\ntrimtab,trimtab,2\n";
        let folder = Folder::with(&[
            ("tokens.csv", tokens),
            ("audit.yaml", AUDIT),
            ("sa.key", &key.serialize_pem()),
            ("sa.pub", &key.public_key_pem()),
        ]);
        let [etcd, peer] = [(); 2].map(|()| format!("http://{}", free_address()));
        let address = free_address();
        let spawn = |program: &str, arguments: String| {
            Process::spawn(
                folder
                    .command(program)
                    .args(arguments.split_whitespace())
                    .stderr(File::create(folder.path(&format!("{program}.log"))).unwrap()),
            )
        };
        let etcd_arguments = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer} \
             --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let server_arguments = format!(
            "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={} --endpoint-reconciler-type=none \
             --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://issuer.test \
             --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key \
             --audit-policy-file=audit.yaml --audit-log-path=audit.log",
            address.rsplit(':').next().unwrap()
        );
        let processes = [spawn("etcd", etcd_arguments), spawn("kube-apiserver", server_arguments)];
        let http = Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
        let answers = |path| {
            http.get(format!("https://{address}{path}"))
                .bearer_auth("admin")
                .send()
                .is_ok_and(|reply| reply.status() == 200)
        };
        until("the API server is ready", || answers("/readyz") && answers("/api/v1/namespaces/default"));
        let cluster = Cluster { folder, address, http, _processes: processes };
        cluster.folder.write("admin.conf", cluster.kubeconfig("admin", &cluster.address));
        cluster
    }

    pub fn kubeconfig(&self, user: &str, address: &str) -> String {
        let authority = self.folder.path("certs/apiserver.crt");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("https://{address}"), "certificate-authority": authority}}],
            "users": [{"name": user, "user": {"token": user}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        });
        config.to_string()
    }

    pub fn kubectl(&self, arguments: &str) -> Outcome {
        run(self
            .folder
            .command("kubectl")
            .args(["--kubeconfig", "admin.conf", "--cache-dir", "cache"])
            .args(arguments.split(' ')))
    }

    /// Gives the user `trimtab` a role from `deploy/`.
    pub fn grant(&self, file: &str, role: &str) {
        self.kubectl(&format!("apply -f {}", shipped(file))).success();
        self.kubectl(&format!("create rolebinding {role} --role {role} --user trimtab")).success();
    }

    /// A host of the user `trimtab`, with these policies.
    fn host(&self, policies: &str) -> (Folder, Host) {
        let kubeconfig = self.kubeconfig("trimtab", &self.address);
        let folder = Folder::with(&[("policies/p.yaml", policies), ("kubeconfig", &kubeconfig)]);
        let host = Host::launch(&folder, folder.command(BINARY).arg("run").env("KUBECONFIG", "kubeconfig"));
        (folder, host)
    }

    pub fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = self.http.request(method, format!("https://{}/apis/{path}", self.address)).bearer_auth("admin");
        request
            .header("content-type", content_type)
            .body(body.to_string())
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .unwrap()
    }

    /// `workload` is `deployments/NAME` or `statefulsets/NAME`.
    pub fn create(&self, workload: &str, replicas: u32) {
        let (plural, name) = workload.split_once('/').unwrap();
        let template =
            json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
        self.call(
            Method::POST,
            &format!("apps/v1/namespaces/default/{plural}"),
            &json!({"metadata": {"name": name}, "spec": spec}),
        );
    }

    pub fn patch(&self, workload: &str, patch: Value) {
        self.call(Method::PATCH, &format!("apps/v1/namespaces/default/{workload}"), &patch);
    }

    pub fn replicas(&self, workload: &str) -> u64 {
        self.call(Method::GET, &format!("apps/v1/namespaces/default/{workload}"), &Value::Null)["spec"]["replicas"]
            .as_u64()
            .unwrap()
    }
}

/// A rule that takes its target to the value of a metric.
fn follow(metric: &str, target: &str, every: &str) -> String {
    let sides = "add: {above: capacity, step: value - capacity}, reduce: {below: capacity, step: capacity - value}";
    format!("{{metric: {metric}, target: {target}, every: {every}, {sides}}}")
}

/// `subject` is a target, and any further arguments of `explain`.
#[track_caller]
fn wait_for_explanation(host: &Host, subject: &str, text: &str) {
    let command = format!("explain target/{subject}");
    let arguments: Vec<_> = command.split(' ').collect();
    until(&format!("{subject} is explained with {text:?}"), || host.ask(&arguments).success().contains(text));
}

const POLICY: &str = r#"
rules:
  follow: &follow
    metric: want
    every: 100ms
    add: {above: capacity, step: value - capacity}
    reduce: {below: capacity, step: capacity - value}
    target: workers
  db: {<<: *follow, metric: db_want, target: db}
targets:
  workers: {by: [queue], min: 0, max: 20, kubernetes: {namespace: default, deployment: "worker-${queue}"}}
  db: {min: 1, max: 5, initial: 4, kubernetes: {statefulset: db}}"#;

#[test]
fn workloads_are_scaled_under_a_role_with_only_the_documented_rights() {
    let (cluster, worker, db) = (Cluster::start(), "deployments/worker-a", "statefulsets/db");
    cluster.create(worker, 2);
    cluster.create(db, 1);
    let folder =
        Folder::with(&[("policies/p.yaml", POLICY), ("kubeconfig", &cluster.kubeconfig("trimtab", &cluster.address))]);
    let start = || Host::launch(&folder, folder.command(BINARY).arg("run").env("KUBECONFIG", "kubeconfig"));
    let mut host = start();
    wait_for_explanation(&host, "db", "Kubernetes answered 403");
    cluster.grant("deploy/kubernetes/role.yaml", "trimtab-scale");

    let scale = |host: &Host, want: u64| {
        host.push_until(&format!("want{{queue=\"a\"}} {want}"), "it is scaled", || cluster.replicas(worker) == want)
    };
    for want in [5, 3, 0, 4] {
        scale(&host, want);
    }
    let changes: Vec<_> =
        host.decisions("name=workers").iter().map(|decision| json!([decision["from"], decision["to"]])).collect();
    assert_eq!(json!(changes), json!([[2, 5], [5, 3], [3, 0], [0, 4]]));
    assert_eq!(host.json("/api/v1/targets/workers?queue=a")["desired"], 4);

    // Someone else scales it, once while the host runs and once while it is down.
    let desired = r#"trimtab_target_desired{target="workers",queue="a"}"#;
    host.wait_ticks(2);
    cluster.patch(worker, json!({"spec": {"replicas": 9}}));
    host.wait_for(desired, 9.0);
    host.ask(&["resume", "workers"]).success();
    drop(host);
    cluster.patch(worker, json!({"spec": {"replicas": 7}}));
    host = start();
    host.wait_for(desired, 7.0);

    // Writes between the host's read and its patch make a real conflict.
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..100_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                cluster.patch(worker, json!({"metadata": {"annotations": {"touched": n.to_string()}}}));
            }
        });
        let conflict = (0..200).find(|round| {
            scale(&host, 1 + round % 2);
            host.log().contains("(409)")
        });
        done.store(true, Ordering::Relaxed);
        assert!(conflict.is_some());
    });

    host.push_until("db_want 3", "the stateful set is scaled", || cluster.replicas(db) == 3);
    cluster.patch(db, json!({"spec": {"replicas": 0}}));
    host.push_until("db_want 3", "it is held", || {
        host.ask(&["explain", "target/db"]).success().contains("switched it off")
    });
    assert_eq!(cluster.replicas(db), 0);

    host.push("want{queue=\"a/../../statefulsets/db\"} 9");
    until("the label is refused", || host.ask(&["explain", "workers"]).success().contains("cannot stand there"));
    assert_has(&host.log(), &["adopt 9 → 7, as someone else set it to 7"]);
}

#[test]
fn an_average_is_of_the_pods_that_are_ready() {
    let (cluster, web) = (Cluster::start(), "deployments/web");
    cluster.create(web, 4);
    cluster.grant("deploy/kubernetes/role.yaml", "trimtab-scale");
    let report_ready = |ready: u32| {
        let status = json!({"observedGeneration": 1, "replicas": ready, "readyReplicas": ready});
        cluster.patch("deployments/web/status", json!({"status": status}));
    };
    report_ready(4);
    let (_folder, host) = cluster.host(
        "
rules: {cpu: {metric: cpu, track: {average: 0.5}, every: 100ms, target: web}}
targets: {web: {min: 1, max: 99, startup: 0s, kubernetes: {deployment: web}}}",
    );
    host.push_until("cpu 1", "it doubles", || cluster.replicas(web) == 8);
    for _ in 0..5 {
        host.push("cpu 1");
        host.wait_ticks(2);
    }
    assert_eq!(cluster.replicas(web), 8);
    report_ready(8);
    host.push_until("cpu 1", "it doubles again", || cluster.replicas(web) == 16);
}
