use crate::support::{Folder, Host, run};

#[test]
fn a_checkout_loads_as_a_whole() {
    let rule = |name| format!("rules: {{r: {{metric: m, every: 50ms, add: {{above: {name}()}}}}}}");
    let folder = Folder::with(&[("policies/a/p.yaml", &rule("one")), ("scripts/one.rhai", "fn one() { 1 }")]);
    let git = |arguments: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
        run(folder.command("git").args(identity).args(arguments.split(' '))).success()
    };
    for step in ["init -b one", "add .", "commit -m one", "checkout -b two", "rm -r policies scripts"] {
        git(step);
    }
    folder.write("policies/b/p.yaml", rule("two"));
    folder.write("scripts/two.rhai", "fn two() { 2 }");
    for step in ["add .", "commit -m two"] {
        git(step);
    }

    let host = Host::start(&folder, &[]);
    host.push("m 0");
    for (branch, threshold) in [("one", 1.0), ("two", 2.0), ("one", 1.0)] {
        git(&format!("checkout {branch}"));
        host.wait_for(r#"trimtab_rule_threshold{rule="r",side="add"}"#, threshold);
    }
    assert!(!host.log().contains("reload failed"));
}
