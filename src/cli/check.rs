//! `trimtab check`

use std::io::Write;

use super::{Failure, PolicyPaths, plural, print};
use crate::number::Short;
use crate::policy::{Alert, Condition, Kind, Mode, PolicySet, Pool, ReceiverKind, Rule, Target, Watchdog, probe, zone};

pub fn run(paths: PolicyPaths) -> Result<(), Failure> {
    let policies = paths.load()?;
    write!(anstream::stderr(), "{}", probe(&policies).coloured())?;
    let mut lines = Vec::new();
    policies.rules.iter().for_each(|rule| describe_rule(&policies, rule, &mut lines));
    lines.extend(policies.targets.iter().map(describe_target));
    lines.extend(policies.watchdogs.iter().map(|watchdog| describe_watchdog(&policies, watchdog)));
    lines.extend(policies.alerts.iter().map(|alert| describe_alert(&policies, alert)));
    for Pool { common, slots: [low, medium, high], per, share, .. } in &policies.pools {
        let per = if per.is_empty() { String::new() } else { format!(" for each {}", per.join(" and ")) };
        let share =
            share.map(|share| format!(", shared by {}", policies.shares[share].common.name)).unwrap_or_default();
        lines.push(format!("pool {}: {high} high, {medium} medium and {low} low slots{per}{share}", common.name));
    }
    for share in &policies.shares {
        let groups: Vec<String> =
            share.groups.iter().map(|group| format!("{} {} to {}", group.name, group.min, group.max)).collect();
        lines.push(format!("share {}: over {}, {}", share.common.name, share.horizon, groups.join(", ")));
    }
    for receiver in &policies.receivers {
        if let ReceiverKind::Command { program, .. } = &receiver.kind {
            lines.push(format!("receiver {}: the host needs --allow-command {program}", receiver.name));
        }
    }
    let mut pushed: Vec<&str> = policies.undefined_metrics().map(|metric| &*metric.name).collect();
    pushed.sort_unstable();
    if !pushed.is_empty() {
        lines.push(format!("\nNot defined, so expected from a push or a scrape: {}", pushed.join(", ")));
    }
    let counts = Kind::ALL.iter().map(|&kind| (policies.of_kind(kind).count(), kind)).filter(|&(count, _)| count > 0);
    lines.push(format!(
        "\nOK: {}\n",
        counts.map(|(count, kind)| plural(count, kind.into())).collect::<Vec<_>>().join(", ")
    ));
    print(lines.join("\n"))
}

fn describe_rule(policies: &PolicySet, rule: &Rule, lines: &mut Vec<String>) {
    let target =
        rule.target.map(|target| format!(", for target {}", policies.targets[target].common.name)).unwrap_or_default();
    lines.push(format!("rule {}: {}, every {}{target}", rule.common.name, policies[rule.reading], rule.common.every));
    lines.push(format!("  equilibrium zone: {}", zone(rule)));
}

fn describe_target(target: &Target) -> String {
    let by = if target.by.is_empty() { String::new() } else { format!(", for each {}", target.by.join(" and ")) };
    let shadow = if target.mode == Mode::Shadow { ", in shadow mode" } else { "" };
    format!("target {}: min {}, max {}{by}{shadow}", target.common.name, target.min, target.max)
}

fn describe_watchdog(policies: &PolicySet, watchdog: &Watchdog) -> String {
    let Watchdog { common, depth, processed, capacity, .. } = watchdog;
    let [arm, trip] = [watchdog.arm_above, watchdog.trip_below].map(|fraction| Short(fraction * 100.0));
    let [depth, processed] = [depth, processed].map(|&reading| &policies[reading]);
    format!(
        "watchdog {}: arms when {depth} is above {arm}% of {capacity}, trips when {processed} rises by less than {trip}% of it",
        common.name
    )
}

fn describe_alert(policies: &PolicySet, alert: &Alert) -> String {
    let condition = match &alert.condition {
        Condition::When(formula) => formula.to_string(),
        Condition::Absent { reading, within } => format!("{} is silent for {within}", policies[*reading].selector),
        Condition::Sequence { steps, within, .. } => {
            let steps: Vec<String> = steps.iter().map(|step| policies[step.reading].selector.to_string()).collect();
            format!("{} within {within}", steps.join(", then "))
        }
    };
    format!("alert {}: fires when {condition}", alert.common.name)
}
