//! `trimtab check`

use std::io::Write;

use super::{Failure, PolicyPaths, plural, print};
use crate::number::Short;
use crate::policy::{Alert, Condition, Kind, Mode, PolicySet, Pool, Rule, Share, Target, Watchdog, zone};
use crate::probe::probe;
use crate::time::Duration;

pub fn run(paths: PolicyPaths) -> Result<(), Failure> {
    let policies = paths.load()?;
    write!(anstream::stderr(), "{}", probe(&policies).coloured())?;
    let mut lines = Vec::new();
    for policy in policies.all() {
        lines.push(match policy.kind {
            Kind::Rule => describe_rule(&policies, &policies.rules[policy.index]),
            Kind::Target => describe_target(&policies.targets[policy.index]),
            Kind::Watchdog => describe_watchdog(&policies, &policies.watchdogs[policy.index]),
            Kind::Alert => describe_alert(&policies, &policies.alerts[policy.index]),
            Kind::Pool => describe_pool(&policies, &policies.pools[policy.index]),
            Kind::Share => describe_share(&policies.shares[policy.index]),
        });
    }
    for (section, name, program) in policies.programs() {
        lines.push(format!("{} {name}: the host needs --allow-command {}", section.noun(), program.name));
    }
    // Without the path, since a secret may have been written in its place.
    for file in policies.credential_files().iter().filter(|file| !file.path.exists()) {
        let (noun, name, key) = (file.section.noun(), file.name, file.key);
        lines.push(format!("{noun} {name}: the host needs a file of `{key}` that is not on this machine"));
    }
    lines.dedup();
    let mut pushed: Vec<&str> = policies.undefined_metrics().map(|metric| &*metric.name).collect();
    pushed.sort_unstable();
    if !pushed.is_empty() {
        lines.push(format!("\nNot defined, so expected from a push or a scrape: {}", pushed.join(", ")));
    }
    lines.push(format!("\nOK: {}\n", counts(&policies)));
    print(lines.join("\n"))
}

/// Such as `2 rules, 1 target`.
fn counts(policies: &PolicySet) -> String {
    let mut counts = Vec::new();
    for kind in Kind::ALL {
        let count = policies.of_kind(kind).count();
        if count > 0 {
            counts.push(plural(count, kind.into()));
        }
    }
    if !policies.teams.is_empty() {
        counts.push(plural(policies.teams.len(), "team"));
    }
    if counts.is_empty() { "no policies yet".into() } else { counts.join(", ") }
}

fn describe_rule(policies: &PolicySet, rule: &Rule) -> String {
    let mut words = format!("rule {}: {}, every {}", rule.common.name, policies[rule.reading], rule.common.every);
    if let Some(target) = rule.target {
        words += &format!(", for target {}", policies.targets[target].common.name);
    }
    let name = if rule.track.is_some() { "goal" } else { "equilibrium zone" };
    format!("{words}\n  {name}: {}", zone(rule))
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
    let mut words = format!("alert {}: fires when {condition}", alert.common.name);
    if let Some(formula) = &alert.resolve_when {
        words += &format!(", resolves when {formula}");
    }
    if alert.resolve_after > Duration::ZERO {
        words += &format!(", and stays until it has been calm for {}", alert.resolve_after);
    }
    words
}

fn describe_pool(policies: &PolicySet, pool: &Pool) -> String {
    let [low, medium, high] = pool.slots;
    let mut words = format!("pool {}: {high} high, {medium} medium and {low} low slots", pool.common.name);
    if !pool.per.is_empty() {
        words += &format!(" for each {}", pool.per.join(" and "));
    }
    if let Some(share) = pool.share {
        words += &format!(", shared by {}", policies.shares[share].common.name);
    }
    words
}

fn describe_share(share: &Share) -> String {
    let groups: Vec<String> =
        share.groups.iter().map(|group| format!("{} {} to {}", group.name, group.min, group.max)).collect();
    format!("share {}: over {}, {}", share.common.name, share.horizon, groups.join(", "))
}
