//! `trimtab check`

use super::{Failure, PolicyPaths, plural, print};
use crate::policy::{Mode, PolicySet, Rule, Target, zone};

pub fn run(paths: PolicyPaths) -> Result<(), Failure> {
    let policies = paths.load()?;
    let mut lines = Vec::new();
    policies.rules.iter().for_each(|rule| describe_rule(&policies, rule, &mut lines));
    lines.extend(policies.targets.iter().map(describe_target));
    let mut pushed: Vec<&str> = policies.undefined_metrics().map(|metric| &*metric.name).collect();
    pushed.sort_unstable();
    if !pushed.is_empty() {
        lines.push(format!("\nNot defined, so expected from a push or a scrape: {}", pushed.join(", ")));
    }
    lines.push(format!(
        "\nOK: {}, {}\n",
        plural(policies.rules.len(), "rule"),
        plural(policies.targets.len(), "target")
    ));
    print(lines.join("\n"))
}

fn describe_rule(policies: &PolicySet, rule: &Rule, lines: &mut Vec<String>) {
    let target =
        rule.target.map(|target| format!(", for target {}", policies.targets[target].name)).unwrap_or_default();
    lines.push(format!("rule {}: {}, every {}{target}", rule.common.name, policies[rule.reading], rule.common.every));
    lines.push(format!("  equilibrium zone: {}", zone(rule)));
}

fn describe_target(target: &Target) -> String {
    let by = if target.by.is_empty() { String::new() } else { format!(", for each {}", target.by.join(" and ")) };
    let shadow = if target.mode == Mode::Shadow { ", in shadow mode" } else { "" };
    format!("target {}: min {}, max {}{by}{shadow}", target.name, target.min, target.max)
}
