//! Secrets in policy files stay out of errors and of the stored copy, wherever and however they are written.

use std::sync::Arc;

use proptest::prelude::*;
use trimtab::diagnostic::{Diagnostics, Report, SourceFile};
use trimtab::policy::PolicySet;
use trimtab::redact::{Redacted, redact};

use crate::support::{Folder, Host, assert_has, until};

const SECRET: &str = "s3cr3t";
const ALERT: &str = "alerts: {a: {when: m > 1, notify: hook}}\n";

fn file(text: &str) -> Arc<SourceFile> {
    SourceFile::new("p.yaml", text)
}

fn compile(text: &str) -> Result<PolicySet, Diagnostics> {
    PolicySet::compile(&[file(text)], &[], Report::default())
}

/// All that `explain --at` needs of a set.
fn policies(text: &str) -> String {
    let set = compile(text).unwrap_or_else(|errors| panic!("{errors}\nin\n{text}"));
    let mut facts: Vec<String> =
        set.rules.iter().map(|rule| format!("{} {:?}", rule.fingerprint, rule.target)).collect();
    facts.extend(set.alerts.iter().map(|alert| alert.fingerprint.to_string()));
    facts.extend(set.targets.iter().map(|target| format!("{} {} {:?}", target.min, target.max, target.by)));
    for policy in set.all() {
        let common = policy.common;
        facts.push(format!("{} {} {:?} {:?}", common.name, common.stream, common.notify, common.notes().labels));
    }
    facts.join("\n")
}

#[track_caller]
fn assert_hidden(text: &str) {
    assert!(text.contains(SECRET));
    for redacted in [redact(text), Redacted::new(&file(text)).text] {
        assert!(!redacted.contains(SECRET), "{redacted}");
        assert_eq!(redacted.len(), text.len(), "{redacted}");
    }
}

/// Files that load once they have an alert that notifies `hook`.
const SOUND: &[&str] = &[
    "receivers: {hook: {webhook: https://h/services/s3cr3t}}",
    "receivers: {hook: {webhook: 'https://me:s3cr3t@h/it''s/s3cr3t?k=s3cr3t#s3cr3t'}}",
    "receivers: {hook: {webhook: \"https://h?k=s3cr3t&q=${queue}\"}}",
    "receivers: {hook: {webhook: \"https:\\/\\/h\\u002fé/s3cr3t\\x41\\\"\"}}",
    "receivers: {hook: {webhook: \"https://h\\\n    /a/\\\n    s3cr3t\"}}",
    "receivers: {hook: {webhook: \"ht\\ttps://h:8\\n0/s3cr3t\"}}",
    "receivers: {hook: {webhook: HTTPS:h/s3cr3t}}",
    "receivers: {hook: {webhook: !!str https://h/s3cr3t}}",
    "receivers:\n  hook:\n    webhook: >- # s3cr3t\n      https://h/s3cr3t\n    timeout: 1s",
    "receivers:\r\n  hook:\r\n    webhook: |2\r\n      https://h/s3cr3t\r\n",
    "receivers:\n  hook:\n    webhook:\n      https://h/s3cr3t",
    "receivers:\n  hook:\n    description: &url https://h/s3cr3t\n    webhook: *url",
    "targets: {t: {min: 1, max: 2, annotations: {a: &url 'https://h/s3cr3t'}}}\nreceivers: {hook: {webhook: *url}}",
    "receivers: {a: &a {webhook: https://h/s3cr3t}, hook: {<<: [*a], timeout: 1s}}",
    "receivers: {hook: {<<: {webhook: https://old/s3cr3t}, webhook: https://new/s3cr3t}}",
    "receivers: {<<: {hook: {webhook: https://h/s3cr3t}}}",
    "receivers: {hook: {webhook: &url https://h/s3cr3t}, curl: {command: [curl, *url]}}",
    "receivers: {hook: {webhook: http://h, headers: {X-Signature: s3cr3t, A: 'Basic s3cr3t', B: \"${q} s3cr3t\"}}}",
    "receivers:\n  hook:\n    webhook: http://h\n    headers:\n      A: >-\n        one s3cr3t\n        two s3cr3t\n",
    "receivers: {hook: {description: &v s3cr3t, webhook: http://h, headers: {<<: {A: *v}}}}",
    "receivers: {hook: {webhook: http://h, secret_file: whsec_s3cr3t, bearer_token_file: s3cr3t}}",
    "receivers: {hook: {alertmanager: ['http://me:s3cr3t@a:9093', 'http://b/prefix?k=s3cr3t']}}",
    "receivers: {hook: {command: [sh, -c, 'curl -u me:s3cr3t ${URL', --token=s3cr3t]}}",
    "receivers:\n  hook:\n    command:\n    - notify\n    - s3cr3t",
    "receivers: {hook: {command: x}}\n---\nsources: {p: {prometheus: 'https://s3cr3t:s3@cr3t@h/prefix'}}",
    "receivers: {hook: {command: x}}\nsources: {p: {scrape: [http://h/m?s3cr3t], headers: {A: s3cr3t}}, s: {system: null}}",
    "receivers: {hook: {command: x, description: 'see https://me:s3cr3t@wiki/page?k=s3cr3t'}}",
    "receivers:\n  hook: {command: x} # s3cr3t\n# old: {webhook: https://h/s3cr3t}",
];

#[test]
fn a_file_that_loads_is_stored_without_its_secrets_and_compiles_to_the_same() {
    for text in SOUND.iter().map(|text| format!("{ALERT}{text}")) {
        assert_hidden(&text);
        assert_eq!(policies(&redact(&text)), policies(&text));
    }
}

#[test]
fn what_only_looks_like_a_secret_stays() {
    let text = r#"
sources: {prom: {prometheus: "http://host:9090/prefix", timeout: 5s}}
metrics: {token: {source: prom, query: 'probe{instance="http://a/b?c=d"}'}}
parameters: {password: 5}
receivers: {headers: {command: restart, events: [add]}}
rules:
  webhook: {metric: 'm{url="http://a/b?c=d"}', add: {above: password}, notify: headers, labels: {secret: "no"}}
  my-token-rule: {metric: token, add: {above: 1}, annotations: {runbook: "https://wiki/runbooks/tokens"}}
"#;
    compile(text).unwrap();
    assert_eq!(redact(text), text);
}

#[test]
fn a_script_is_stored_whole() {
    for start in ["", "\n// note: a\n", "/* note */ ", "private "] {
        let script = format!("{start}fn site(url) {{\n  url == \"http://a/b?c=d\" || #{{a: true}}.a\n}}\n");
        assert_eq!(redact(&script), script);
    }
}

#[test]
fn a_secret_that_a_policy_needs_too_is_stored_but_not_shown() {
    let text = "
targets: {&name s3cr3t: {min: 1, max: 2, labels: &labels {team: s3cr3t}}}
rules: {r: {metric: m, add: {above: 1}, target: *name, notify: hook}}
receivers: {hook: {webhook: http://h/path, headers: *labels}, scale: {command: [scale, *name]}}";
    assert_eq!(policies(&redact(text)), policies(text));
    assert_has(&redact(text), &["http://h/xxxx"]);
    assert!(!Redacted::new(&file(text)).text.contains(SECRET));
}

#[test]
fn an_error_says_what_is_wrong_without_the_secret() {
    for (text, said) in [
        ("receivers: {hook: {webhok: https://h/s3cr3t}}", "did you mean `webhook`?"),
        ("receivers: {hook: {webhook: http://h, header: {X-Signature: s3cr3t}}}", "header: {X-Signature: xxxxxx}"),
        ("recievers: {hook: {webhook: https://h/s3cr3t, headers: {A: s3cr3t}}}", "did you mean `receivers`?"),
        ("x-hook: &url https://h/s3cr3t\nreceivers: {hook: {webhook: *url}}", "unknown key `x-hook`"),
        ("receivers: {hook: {webhook: http://h, routing: s3cr3t}}", "unknown key `routing`"),
        ("sources: {p: {prometheus: http://h, basic_auth: {username: me, pass: s3cr3t}}}", "me, pass: xxxxxx"),
        ("sources: {p: {prometheus: 'me:s3cr3t@h:9090'}}", "@h:9090"),
        ("sources: {p: {prometheus: 'http://me:s3cr3t/s3cr3t@h'}}", "expected a URL"),
        ("sources: {p: {scrape: 'http://a/m http://me:s3cr3t@b/m', evry: 1s}}", "`evry`"),
        ("receivers: {hook: {webhook: h/s3cr3t}}", "expected a URL"),
        ("receivers: {hook: {webhook: s3cr3t}}", "expected a URL"),
        ("receivers: {hook: {webhook: [https://h/s3cr3t]}}", "expected a single value"),
        ("receivers: {hook: https://h/s3cr3t}", "expected a map"),
        ("receivers: [{name: hook, url: https://h/s3cr3t}]", "expected a map"),
        ("receivers: {hook: {webhook: http://h, headers: s3cr3t}}", "found `xxxxxx`"),
        (
            "receivers:\n  hook:\n    webhook: http://h\n    headers: >\n      A s3cr3t\n      B s3cr3t\n",
            "expected a map",
        ),
        ("receivers: {hook: {webhook: http://h, headers: {A: !s3cr3t }}}", "for a tag"),
        ("receivers: {hook: {webhook: http://h, headers: {A: &s3cr3t }}}", "found nothing"),
        ("receivers: {hook: {webhook: http://h, headers: {A: {{s3cr3t}}}}}", "a key must be text"),
        ("receivers: {hook: {webhook: http://h, headers: {A:s3cr3t}}}", "not a header name"),
        ("receivers: {hook: {webhook:https://h/s3cr3t}}", "put a space after the colon"),
        ("receivers: {hook: {webhook: https://h/a,s3cr3t}}", "unknown key `xxxxxx`"),
        ("receivers: {hook: {webhook: https://a/s3cr3t, webhook: https://b/s3cr3t}}", "given twice"),
        ("receivers: {hook: {command: notify --token s3cr3t}}", "command: notify xxxxxxx"),
        ("receivers: {hook: {command: [notify, '${s3cr3t']}}", "needs a label name"),
        ("receivers: {hook: {webhook: http://h, headers: {A: &v s3cr3t}, timeout: *v}}", "`xxxxxx` is not a duration"),
        ("rules: {hook: {webhook: https://h/s3cr3t, headers: {A: s3cr3t}}}", "unknown key `webhook` in a rule"),
        ("rules: {r: {metric: m, add: {above: 1}, notify: https://h/s3cr3t}}", "unknown receiver `https://h/xxxxxx`"),
        ("rules: {r: {metric: m, add: {above: 1}, token: s3cr3t}}", "unknown key `token`"),
    ] {
        let errors = compile(text).unwrap_err().to_string();
        assert!(!errors.contains(SECRET), "{errors}");
        assert_has(&errors, &[said]);
        assert!(!Redacted::new(&file(text)).text.contains(SECRET), "{text}");
    }
}

#[test]
fn a_syntax_error_shows_no_value_that_could_be_a_secret() {
    for text in [
        "receivers:\n  hook: {webhook: https://h/s3cr3t, headers: {A: s3cr3t}\n  other: {command: [x, s3cr3t]}",
        "receivers:\n  hook:\n    webhook: \"https://h/s3cr3t\n",
        "receivers:\n  hook:\n    webhook: http://h\n   headers: {A: s3cr3t}",
        "receivers:\n  hook: {}\n other: {command: [x, s3cr3t]}",
        "receivers:\n  hook:\n\twebhook: https://h/s3cr3t",
        "receivers:\n  hook:\n    headers:\n      A: Key: s3cr3t",
        "receivers:\n  hook:\n    headers:\n      A: *s3cr3t",
        "receivers:\n  hook:\n    headers:\n      A: @s3cr3t",
        "receivers:\n  hook:\n    headers:\n      A: \"s3cr3t\\q\"",
        "receivers:\n  hook: {webhook: https://h/${queue}/s3cr3t}",
        "rules:\n  r:\n    description: \"open\nreceivers:\n  hook: {headers: {A: s3cr3t}, webhook: \"https://h/s3cr3t\"}",
        "rules:\n  r: {description: &v s3cr3t, metric: [}\nreceivers: {hook: {headers: {A: *v}}}",
        "rules:\n  hook:\n    headers:\n      A: \"s3cr3t\" s3cr3t",
        "{\"receivers\": {\"hook\": {\"headers\": {\"A\": \"s3cr3t\" \"B\": \"s3cr3t\"}}}}",
    ] {
        let errors = compile(text).unwrap_err().to_string();
        assert!(errors.contains("not valid YAML") && !errors.contains(SECRET), "{errors}");
        assert_hidden(text);
    }
}

#[test]
fn a_syntax_error_away_from_secrets_shows_its_line() {
    for line in ["  r: {metric: m, add: {margin: *2, above: 1}}", " r: {metric: m, add: {above: 1}}"] {
        let text = format!("receivers: {{hook: {{webhook: https://h/s3cr3t}}}}\nrules:\n  first: {{}}\n{line}\n");
        assert_has(&compile(&text).unwrap_err().to_string(), &["not valid YAML", line]);
    }
}

#[test]
fn aliases_do_not_multiply_the_work() {
    let levels: String = (1..40).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    assert_hidden(&format!("a0: &a0 s3cr3t\n{levels}receivers: &r {{<<: *r, hook: {{command: *a39}}}}"));
}

#[test]
fn the_past_is_explained_by_stored_policies_that_have_secrets_and_scripts() {
    let policy = "
alerts: {hot: {when: m > limit(), every: 50ms}}
receivers:
  hook:
    webhook: >-
      http://127.0.0.1/s3cr3t
    headers: {X-Signature: s3cr3t}";
    let folder = Folder::with(&[("policies/p.yaml", policy), ("scripts/s.rhai", "fn limit() {\n  #{a: 7}.a\n}\n")]);
    let host = Host::start(&folder, &[]);
    until("a past tick is explained", || host.get("/api/v1/explain/hot?at=1ms").0 == 200);
}

proptest! {
    /// Slips of the hand: some characters are lost or typed at one place.
    #[test]
    fn a_damaged_file_keeps_its_offsets_and_loads_if_it_did(
        text in prop::sample::select(SOUND),
        at in any::<prop::sample::Index>(),
        lost in 0..3usize,
        typed in "[ \n\t:,\"'{}\\[\\]&*!#>|\\\\@/?é-]{0,2}",
    ) {
        let at = text.floor_char_boundary(at.index(text.len()));
        let text = format!("{ALERT}{}{typed}{}", &text[..at], &text[text.ceil_char_boundary(at + lost)..]);
        prop_assert_eq!(redact(&text).len(), text.len());
        prop_assert_eq!(Redacted::new(&file(&text)).text.len(), text.len());
        match compile(&text) {
            Ok(_) => prop_assert_eq!(policies(&redact(&text)), policies(&text)),
            Err(errors) => prop_assert!(errors.to_string().starts_with("error")),
        }
    }
}
