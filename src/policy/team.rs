//! What sets teams apart. A definition belongs to the team in whose file it stands, or else to the administrator.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::keys::Table;
use super::sections::Sections;
use super::yaml::{Entry, Node};
use super::{Formula, Metric, PolicySet, Section};
use crate::diagnostic::{Diagnostic, Diagnostics, Report, Span};
use crate::expr::{Failure, Output, Scope};
use crate::metrics::Name;

const LONGEST_NAME: usize = 63;
const MOST_DEFINITIONS: usize = 10_000;
/// What the scripts of one team may use in a load, which all teams wait for.
const OPERATIONS_AT_LOAD: u64 = 10_000_000;
const KEPT_BYTES_PER_OPERATION: u64 = 8;

/// With a dot in it, `TEAM.NAME` could be read in two ways.
pub fn check_name(team: &str) -> Result<(), String> {
    let is_valid = team.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if is_valid && (1..=LONGEST_NAME).contains(&team.len()) {
        return Ok(());
    }
    Err(format!("a team's name has up to {LONGEST_NAME} letters, digits, `_` and `-`"))
}

/// What a team's name is called outside the team.
pub fn qualified(team: Option<&Name>, name: &str) -> String {
    team.map_or_else(|| name.into(), |team| format!("{team}.{name}"))
}

/// What a team calls a name of its own. Any other stays as it is.
pub fn local<'a>(team: Option<&Name>, name: &'a str) -> &'a str {
    team.and_then(|team| name.strip_prefix(&**team)?.strip_prefix('.')).unwrap_or(name)
}

impl Entry {
    /// The name of a definition, as it is written.
    pub(super) fn local_name(&self) -> &str {
        local(self.key_span.team(), &self.key)
    }
}

/// Reports the keys in a team's map, at any depth, that only the administrator may write.
pub(super) fn check_keys(table: &Table, map: &Node, report: &Report) {
    for Entry { key, key_span, value } in map.entries().unwrap_or_default() {
        let Some(key) = table.key(key) else { continue };
        if let Some(why) = key.not_for_teams {
            let message = format!("a team cannot use `{}`, which {why}", key.name);
            report.add(Diagnostic::error(key_span, message).help("only the administrator's files can"));
        } else if let Some(inner) = key.shape.table() {
            for (_, map) in key.shape.maps_in(value) {
                check_keys(inner, map, report);
            }
        }
    }
}

/// Reports the definitions of teams that would hide something of the administrator's. The shared metrics, parameters
/// and functions `read` these metrics, and must find the same ones in every stream.
pub(super) fn check_hiding(sections: &Sections, read: &BTreeMap<Name, Span>, report: &Report) {
    for (section, entry) in sections.everything().filter(|(_, entry)| entry.key_span.team().is_some()) {
        let name = entry.local_name();
        let of_administrator = |section| sections.owned(section, None, name).map(|theirs| &theirs.key_span);
        let hidden = match section {
            // An expression names both alike.
            Section::Metrics | Section::Parameters => of_administrator(Section::Metrics)
                .or(of_administrator(Section::Parameters))
                .or(read.get(name))
                .or(read.get(&*entry.key)),
            Section::Functions => sections.function(None, name).map(|theirs| &theirs.key_span),
            _ => of_administrator(section).filter(|_| section.is_shared()),
        };
        if let Some(hidden) = hidden {
            let message = format!("{} `{name}` would hide a name of the administrator", section.noun());
            report.add(
                Diagnostic::error(&entry.key_span, message)
                    .related(hidden, "it is here")
                    .help("one of the two needs another name"),
            );
        }
    }
}

/// Reports the administrator's policies that are in the stream of a team.
pub(super) fn check_streams(set: &PolicySet, report: &Report) {
    for common in set.all().map(|policy| policy.common) {
        if common.team().is_none() && set.teams.contains(&common.stream) {
            let message = format!("the stream `{0}` belongs to team `{0}`", common.stream);
            report.add(Diagnostic::error(&common.span, message).help("give this another `stream`, or rename the team"));
        }
    }
}

impl PolicySet {
    /// A name that nothing defines is a pushed metric, so a team would still load after the administrator has taken away
    /// a metric or parameter that it uses, and would never have a value again.
    pub fn check_withdrawals(&self, earlier: &PolicySet) -> Result<(), Diagnostics> {
        let was_defined = |metric: &&Metric| {
            let as_metric = earlier.defined_metric(&metric.name).filter(|metric| metric.span.team().is_none());
            let as_parameter = earlier.inventory.contains_key(&(Section::Parameters, metric.name.clone()));
            as_metric.is_some_and(|metric| !metric.kind.is_pushed())
                || (as_parameter && earlier.team_of(&metric.name).is_none())
        };
        let withdrawn: BTreeSet<&Name> =
            self.undefined_metrics().filter(was_defined).map(|metric| &metric.name).collect();
        let mut errors = Vec::new();
        for policy in self.all().filter(|policy| !withdrawn.is_empty() && policy.common.team().is_some()) {
            for metric in self.inputs(self.read_by(policy)) {
                if !metric.is_defined && withdrawn.contains(&metric.name) {
                    let (kind, own, name) = (policy.kind, &policy.common.name, &metric.name);
                    let message = format!("{kind} `{own}` uses `{name}`, which the administrator no longer defines");
                    let help = format!("if it is to be pushed from now on, define it as `{name}: {{kind: gauge}}`");
                    errors.push(Diagnostic::error(&policy.common.span, message).help(help));
                }
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Diagnostics(errors)) }
    }
}

/// Reports the teams that have too many definitions for the constraints to go through on every reload.
pub(super) fn check_sizes(sections: &Sections, report: &Report) {
    let mut counts = BTreeMap::<&Name, usize>::new();
    for (_, entry) in sections.everything() {
        let Some(team) = entry.key_span.team() else { continue };
        let count = counts.entry(team).or_default();
        *count += 1;
        if *count == MOST_DEFINITIONS + 1 {
            report.forbid(Diagnostic::error(
                &entry.key_span,
                format!("a team has at most {MOST_DEFINITIONS} definitions"),
            ));
        }
    }
}

/// The operations that each team's scripts have used in this load.
#[derive(Default)]
pub(super) struct LoadTime(RefCell<BTreeMap<Name, u64>>);

impl LoadTime {
    /// Runs a formula that is written at `span`. There is no result once its team's time is used up.
    pub fn run(
        &self,
        formula: &Formula,
        span: &Span,
        scope: &mut Scope,
        report: &Report,
    ) -> Option<Result<Output, Failure>> {
        let Some(team) = span.team().filter(|_| formula.text().is_some()) else { return Some(formula.run(scope)) };
        let mut by_team = self.0.borrow_mut();
        let used = by_team.entry(team.clone()).or_default();
        if *used > OPERATIONS_AT_LOAD {
            return None;
        }
        let result = formula.run(scope);
        // A table is kept for as long as the set runs, so its memory has a price too.
        *used += scope.used + result.as_ref().map_or(0, Output::bytes) as u64 / KEPT_BYTES_PER_OPERATION;
        if *used > OPERATIONS_AT_LOAD {
            let help = format!(
                "its constants and checks may use {OPERATIONS_AT_LOAD} operations in all, and 8 bytes of a table count as one"
            );
            report
                .add(Diagnostic::error(span, format!("the scripts of team `{team}` take too much to load")).help(help));
        }
        Some(result)
    }
}
