//! How `exec` renews its lease at a host that is silent or slow.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::routing::{post, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{BINARY, Folder, Process, until};

const SILENCE: Duration = Duration::from_secs(3600);

/// `exec`, and a listener that plays a host with failover.
struct Job {
    exec: Process,
    folder: Folder,
    /// The `slot` that each renewal has named.
    claims: Arc<Mutex<Vec<Value>>>,
    _listener: tokio::runtime::Runtime,
}

fn grant(slot: &str, lease_seconds: u32) -> Json<Value> {
    Json(json!({"slot": slot, "lease_seconds": lease_seconds, "failover": true}))
}

impl Job {
    /// The host takes each renewal, and answers after the `delay` for its number, counted from 1.
    fn start(lease_seconds: u32, delay: fn(usize) -> Duration) -> Job {
        let claims = Arc::<Mutex<Vec<Value>>>::default();
        let shared = claims.clone();
        let renew = move |Json(body): Json<Value>| async move {
            let number = {
                let mut claims = shared.lock().unwrap();
                claims.push(body["slot"].clone());
                claims.len()
            };
            tokio::time::sleep(delay(number)).await;
            // Another slot, so that the next renewal shows whether this answer was heard.
            grant("high", lease_seconds)
        };
        let router = Router::new()
            .route("/api/v1/pools/db/tickets", post(move || async move { grant("low", lease_seconds) }))
            .route("/api/v1/pools/db/tickets/j", put(renew).delete("{}"));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(axum::serve(listener, router).into_future());

        let folder = Folder::with(&[("go-on", "")]);
        let script = "while test -e go-on; do sleep 0.05; done; exit 7";
        let arguments = ["exec", "--url", &address, "--pool", "db", "--job", "j", "--", "sh", "-c", script];
        let exec = Process::spawn(folder.command(BINARY).args(arguments).stdin(Stdio::null()));
        Job { exec, folder, claims, _listener: runtime }
    }

    fn assert_keeps_its_slot(mut self) {
        until("an answer is heard", || {
            assert_eq!(self.exec.0.try_wait().unwrap(), None, "the program was stopped");
            self.claims.lock().unwrap().contains(&json!("high"))
        });
        std::fs::remove_file(self.folder.path("go-on")).unwrap();
        assert_eq!(self.exec.wait(), Some(7));
    }
}

#[test]
fn renewals_that_hang_leave_time_for_one_that_is_answered() {
    // If each waited for a quarter of the lease, there would be no fourth.
    Job::start(30, |number| if number <= 3 { SILENCE } else { Duration::ZERO }).assert_keeps_its_slot();
}

#[test]
fn a_host_that_is_slower_than_a_brief_attempt_still_renews() {
    Job::start(20, |_| Duration::from_secs(3)).assert_keeps_its_slot();
}

#[test]
fn the_program_is_stopped_if_no_renewal_is_answered() {
    let mut job = Job::start(3, |_| SILENCE);
    assert_eq!(job.exec.wait(), Some(75));
    assert!(job.claims.lock().unwrap().len() > 1);
}
