//! Warnings about policies that load but may not do what was meant.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantNames;

use super::{
    Builtin, Condition, Kind, Metric, MetricKind, Mode, Policy, PolicySet, Rule, SYSTEM_METRICS, Section, SourceKind,
    team,
};
use crate::diagnostic::{Choices, Diagnostic, Report, Span, closest};
use crate::metrics::Name;
use crate::time::Time;

impl PolicySet {
    /// The names that nothing defines, which must be pushed or scraped.
    pub fn undefined_metrics(&self) -> impl Iterator<Item = &Metric> {
        let has_system = self.sources.iter().any(|source| source.kind == SourceKind::System);
        let is_supplied = move |metric: &Metric| {
            metric.is_defined || (has_system && SYSTEM_METRICS.contains(&&*metric.name)) || self.is_of_pools(metric)
        };
        self.metrics.iter().filter(move |metric| matches!(metric.kind, MetricKind::Samples) && !is_supplied(metric))
    }
}

pub fn check(set: &PolicySet, report: &Report) {
    let known = KnownNames::of(set);
    misspelt_metrics(set, &known, report);
    misspelt_in_constraints(set, &known, report);
    slow_metrics(set, report);
    unguarded_defaults(set, report);
    crossed_limits(set, report);
    dropped_labels(set, report);
    guessed_starts(set, report);
    uncounted_averages(set, report);
    for pool in &set.pools {
        pool.lint(report);
    }
}

/// The metrics and parameters of each team, and under none those that everyone has.
struct KnownNames<'a> {
    all: BTreeMap<Option<&'a Name>, Choices<'a>>,
    with_a_dash: BTreeMap<Option<&'a Name>, Choices<'a>>,
}

impl<'a> KnownNames<'a> {
    fn of(set: &'a PolicySet) -> KnownNames<'a> {
        let mut known = KnownNames { all: BTreeMap::new(), with_a_dash: BTreeMap::new() };
        let built_in = Builtin::VARIANTS.iter().chain(&SYSTEM_METRICS).map(|&name| (None, name));
        let defined = set.names(Section::Metrics).chain(set.names(Section::Parameters));
        for (team, name) in built_in.chain(defined.map(|name| (set.team_of(name), &**name))) {
            let name = team::local(team, name);
            known.all.entry(team).or_default().add(name);
            if name.contains('-') {
                known.with_a_dash.entry(team).or_default().add(name);
            }
        }
        known
    }
}

/// Those of the team in whose file a span is, and then those that everyone has.
fn visible<'a, 'n>(
    names: &'n BTreeMap<Option<&'a Name>, Choices<'a>>,
    span: &'a Span,
) -> impl Iterator<Item = &'n Choices<'a>> {
    span.team().map(Some).into_iter().chain([None]).filter_map(|owner| names.get(&owner))
}

/// Any name that nothing defines may be pushed, so only one that is close to a `known` name gets a warning.
fn misspelt_metrics(set: &PolicySet, known: &KnownNames, report: &Report) {
    for metric in set.undefined_metrics() {
        if let Some(help) = of_another_team(set, metric)
            .or_else(|| as_a_property(set, metric))
            .or_else(|| what_was_meant(metric, known))
        {
            let message = format!("nothing defines `{}`, so it is taken as a pushed metric", metric.name);
            report.add(Diagnostic::warning(&metric.span, message).help(help));
        }
    }
}

fn of_another_team(set: &PolicySet, metric: &Metric) -> Option<String> {
    let team = set.defined_metric(&metric.name)?.span.team()?;
    Some(format!("only team `{team}` can use its metric of this name"))
}

/// A dot makes one name of `Limits.email`, where a key of a map was meant.
fn as_a_property(set: &PolicySet, Metric { name, span, .. }: &Metric) -> Option<String> {
    let (head, key) = name.rsplit_once('.')?;
    if head == "label" {
        return Some(format!("did you mean `labels.{key}`?"));
    }
    let mut parameters = set.names(Section::Parameters).map(|parameter| team::local(span.team(), parameter));
    parameters
        .any(|parameter| parameter == head)
        .then(|| format!("for a key of the parameter, write `{head}[{key:?}]`"))
}

fn what_was_meant(Metric { name, span, .. }: &Metric, known: &KnownNames) -> Option<String> {
    // A script reads `per-worker` as a subtraction, of which this name may be the first half.
    let written = span.file.text.get(span.range.start..).unwrap_or_default();
    let is_written_here = |known: &&str| known.len() > name.len() && written.starts_with(*known);
    if let Some(dashed) =
        visible(&known.with_a_dash, span).flat_map(Choices::all).filter(is_written_here).max_by_key(|known| known.len())
    {
        return Some(format!("an expression reads `{dashed}` as a subtraction; rename it with `_`"));
    }
    if SYSTEM_METRICS.contains(&&**name) {
        return Some(format!("`{name}` comes from a source `{{system: {{}}}}`"));
    }
    let variables = ["value", "values", "capacity", "previous"];
    let choices = visible(&known.all, span).flat_map(|choices| choices.near(name));
    let near = closest(name, choices.chain(variables)).filter(|&near| near != &**name)?;
    Some(format!("did you mean `{near}`?"))
}

fn misspelt_in_constraints(set: &PolicySet, known: &KnownNames, report: &Report) {
    for constraint in &set.constraints {
        let Some(span) = &constraint.span else { continue };
        let names =
            || set.metrics.iter().map(|metric| &*metric.name).chain(visible(&known.all, span).flat_map(Choices::all));
        for listed in constraint.metrics.iter().filter(|listed| names().all(|name| name != *listed)) {
            if let Some(near) = closest(listed, names()) {
                let message = format!("no rule reads `{listed}`, which this constraint lists");
                report.add(Diagnostic::warning(span, message).help(format!("did you mean `{near}`?")));
            }
        }
    }
}

/// Metrics whose values go stale for a rule before the next one comes.
fn slow_metrics(set: &PolicySet, report: &Report) {
    for rule in set.of_kind(Kind::Rule) {
        let tick = rule.common.every;
        for reading in set.read_by(rule).into_iter().map(|id| &set[id]) {
            let metric = &set[reading.metric];
            let Some(every) = metric.every else { continue };
            let fresh_for = reading.max_age.unwrap_or(reading.window).min(reading.window);
            let is_new_on_every_tick = tick >= every && Time::default().next(tick).is_multiple_of(every);
            if every > fresh_for && !is_new_on_every_tick {
                let message =
                    format!("`{}` comes every {every}, but is unknown to this rule after {fresh_for}", metric.name);
                let help = "raise the rule's `window` and `max_age`";
                report.add(Diagnostic::warning(&rule.common.span, message).help(help));
            }
        }
    }
}

fn unguarded_defaults(set: &PolicySet, report: &Report) {
    let mut warned = BTreeSet::new();
    for policy in set.all() {
        let Some(news) = good_news(set, policy) else { continue };
        for metric in set.inputs(set.read_by(policy)) {
            if metric.is_unguarded_query() && metric.default.is_some() && warned.insert(&metric.name) {
                let message = format!(
                    "an empty answer to `{}` can mean idle or broken, so its `default` keeps {} `{}` from {news}",
                    metric.name, policy.kind, policy.common.name
                );
                let help = "say when the answer can be trusted, as in `healthy: exporter_up == 1`";
                report.add(Diagnostic::warning(&metric.span, message).help(help));
            }
        }
    }
}

/// What a partial value would keep this policy from.
fn good_news(set: &PolicySet, policy: Policy) -> Option<&'static str> {
    let reduces = |&rule: &usize| set.rules[rule].can_reduce();
    match policy.kind {
        Kind::Rule if reduces(&policy.index) => Some("reducing"),
        Kind::Rule => {
            let target = &set.targets[set.rules[policy.index].target?];
            target.rules.iter().any(reduces).then_some("agreeing to a reduce")
        }
        Kind::Alert => matches!(set.alerts[policy.index].condition, Condition::When(_)).then_some("resolving"),
        Kind::Watchdog => Some("recovering"),
        Kind::Target | Kind::Pool | Kind::Share => None,
    }
}

/// A threshold that uses `capacity` finds the right size from any start, and so does `each`. A fixed threshold or an
/// average only says "more" or "less".
fn counts_from_the_start(rule: &Rule) -> bool {
    rule.tracks_an_average() || rule.sides().any(|(_, side)| !side.threshold.uses("capacity"))
}

fn guessed_starts(set: &PolicySet, report: &Report) {
    for target in set.targets.iter().filter(|target| target.starts_on_a_guess() && !target.common.notify.is_empty()) {
        if target.rules.iter().any(|&rule| counts_from_the_start(&set.rules[rule])) {
            let message = format!(
                "nothing says how large `{}` is, so its receivers will be told sizes that count from `min`",
                target.common.name
            );
            report.add(Diagnostic::warning(&target.common.span, message).help("give it `current`, or else `initial`"));
        }
    }
}

/// If units take longer to start than it assumes, such a rule adds again for an average that has yet to fall.
fn uncounted_averages(set: &PolicySet, report: &Report) {
    for target in set.targets.iter().filter(|target| target.current.is_none() && target.workload.is_none()) {
        let Some(rule) = target.rules.iter().map(|&rule| &set.rules[rule]).find(|rule| rule.tracks_an_average()) else {
            continue;
        };
        let help = match target.mode {
            Mode::Active if target.common.notify.is_empty() || target.states_startup => continue,
            Mode::Active => "give the target its `startup`, or a `current` that counts the units that are ready",
            Mode::Shadow => "give the target a `current`, since the units that a shadow proposes never start",
        };
        let message = format!("nothing says how many units `{}` reads the average of", rule.common.name);
        report.add(Diagnostic::warning(&target.common.span, message).help(help));
    }
}

fn crossed_limits(set: &PolicySet, report: &Report) {
    for target in &set.targets {
        if target.min.constant.zip(target.max.constant).is_some_and(|(min, max)| min > max) {
            let message = "`min` is above `max`, so the capacity will stay at `min`";
            report.add(Diagnostic::warning(&target.common.span, message));
        }
    }
}

/// Targets whose rules all aggregate away a label that the capacities are told apart by.
fn dropped_labels(set: &PolicySet, report: &Report) {
    for target in &set.targets {
        let drops = |&rule: &usize| {
            let aggregate = set[set.rules[rule].reading].aggregate.as_ref();
            aggregate.is_some_and(|aggregate| aggregate.drops(&target.by).is_some())
        };
        if !target.by.is_empty() && target.rules.iter().all(drops) {
            let message =
                format!("no rule of target `{}` keeps the labels [{}]", target.common.name, target.by.join(", "));
            report.add(
                Diagnostic::warning(&target.common.span, message)
                    .help("it will have no capacity; give a rule the same `by`"),
            );
        }
    }
}
