use serde_json::json;

use crate::support::{Folder, Host, Server, run, until};

const VERIFY: &str = "import json, sys, standardwebhooks
request = json.load(open('request.json'))
standardwebhooks.Webhook(sys.argv[1]).verify(request['body'], request['headers'])";

#[test]
fn the_standard_library_verifies_the_signature() {
    let secrets =
        ["whsec_b2xkIGtleSBvbGQga2V5IG9sZCBrZXkh", "whsec_bmV3IGtleSBuZXcga2V5IG5ldyBrZXkh", "whsec_d3Jvbmcga2V5"];
    let hook = Server::start("");
    let policy = format!(
        "rules: {{r: {{metric: m, every: 50ms, add: {{above: 1}}, notify: [h]}}}}\nreceivers: {{h: {{webhook: 'http://{}', secret_file: secret}}}}",
        hook.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy), ("secret", &secrets[..2].join("\n"))]);
    let host = Host::start(&folder, &[]);
    host.push("m{queue=\"größe\"} 5");
    until("it is delivered", || !hook.requests().is_empty());

    let request = &hook.requests()[0];
    let headers: serde_json::Map<_, _> =
        request.headers.iter().map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap()))).collect();
    folder.write("request.json", json!({"body": request.body, "headers": headers}).to_string());
    let [old, new, wrong] = secrets.map(|secret| run(folder.command("python3").args(["-c", VERIFY, secret])));
    old.success();
    new.success();
    assert!(wrong.fault().contains("No matching signature"));
}
