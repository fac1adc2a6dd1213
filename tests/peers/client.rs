//! The manual's Python client, as it is printed.

use crate::support::{Folder, Host, Process, free_address, until};

#[test]
fn the_python_client_rides_out_a_restart_and_gives_its_slot_back() {
    const RUNNING: &str = r#"trimtab_pool_running{pool="warehouse",priority="low"}"#;
    let (_, sample) = include_str!("../../docs/pools.md").split_once("```python\n").unwrap();
    let (sample, address) = (sample.split_once("```").unwrap().0, free_address());
    let work = "
import os, time
chunks = [1, 2]
def process(chunk):
    open('began', 'w').close()
    while not os.path.exists('go'):
        time.sleep(0.02)
    open('worked', 'w').close()
";
    let client = format!("{work}{}", sample.replace("127.0.0.1:7410", &address));
    let folder = Folder::with(&[("policies/p.yaml", "pools: {warehouse: {slots: {low: 1}}}"), ("client.py", &client)]);
    let host = Host::start(&folder, &["--listen", &address]);
    let mut client = Process::spawn(folder.command("python3").arg("client.py").env("NO_PROXY", "127.0.0.1"));
    until("the job begins", || folder.path("began").exists());
    assert_eq!(host.gauge(RUNNING), Some(1.0));

    drop(host);
    folder.write("go", "");
    until("a renewal finds no host", || folder.path("worked").exists());
    let host = Host::start(&folder, &["--listen", &address]);
    assert!(client.0.wait().unwrap().success());
    assert_eq!(host.gauge(RUNNING), Some(0.0));
}
