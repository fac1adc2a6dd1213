//! The part of a test that runs in time: its input is replayed, and what comes of it is held against its claims.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::claim::{self, Claim};
use super::service::ServiceWatch;
use super::{Mismatch, TestParser, facts, input};
use crate::decision::Decision;
use crate::diagnostic::{Diagnostic, Span};
use crate::engine::{Budgets, Snapshot};
use crate::expr::with_prints;
use crate::metrics::Labels;
use crate::offline::{Recording, Replay, ReplayOptions};
use crate::policy::fields::{Fields, Parsed};
use crate::policy::yaml::Node;
use crate::policy::{Influences, Kind, Policy, PolicySet};
use crate::time::Time;
use crate::views;

pub const KEYS: &[&str] = &["policies", "from", "until", "decisions", "values"];
/// Later mismatches mostly follow from the first, and each explanation takes a replay.
const MOST_SHOWN: usize = 5;

pub struct Scenario {
    recording: Recording,
    start: Time,
    from: Time,
    until: Option<Time>,
    /// The policies whose decisions count; none for all.
    about: Option<BTreeSet<(Kind, usize)>>,
    decisions: Vec<Claim>,
    values: Vec<Claim>,
}

/// A mismatch, and the instance and the moment that will explain it.
struct Unexplained<'a> {
    time: Time,
    policy: Option<Policy<'a>>,
    labels: Labels,
    mismatch: Mismatch,
}

/// The decisions that no claim has taken yet, by time.
#[derive(Default)]
struct Unclaimed(BTreeMap<Time, Vec<Decision>>);

impl Unclaimed {
    fn take(&mut self, time: Time, fits: impl Fn(&Decision) -> bool) -> Option<Decision> {
        let decisions = self.0.get_mut(&time)?;
        let position = decisions.iter().position(fits)?;
        Some(decisions.remove(position))
    }
}

impl TestParser<'_> {
    /// None for a test in which no time passes.
    pub(super) fn scenario(&mut self, fields: &Fields, file: &Fields, start: Time) -> Option<Scenario> {
        let records = self.input(fields, start);
        let [from, until] = ["from", "until"].map(|key| fields.optional(key, Node::duration).map(|at| start + at));
        let from = from.unwrap_or(start);
        let decisions = fields.list("decisions", |node| self.decision(node, start)).unwrap_or_default();
        let values = fields.list("values", |node| self.values(node, start)).unwrap_or_default();
        let named = if fields.node("policies").is_some() { fields } else { file };
        let about =
            named.list("policies", |node| self.decider(node)).map(BTreeSet::from_iter).or_else(|| self.of_team());
        if named.node("policies").is_some_and(|node| node.items().is_ok_and(<[Node]>::is_empty)) {
            named.refuse(&["policies"], "is empty; leave it out for all");
        }
        if until.is_some_and(|until| until < from) {
            fields.refuse(&["until"], "is before `from`");
        }
        let claims = || decisions.iter().chain(&values);
        for claim in claims().filter(|claim| claim.time < from || until.is_some_and(|until| claim.time > until)) {
            self.report.add(Diagnostic::error(&claim.span, "this moment is not between `from` and `until`"));
        }
        for claim in decisions.iter().filter(|claim| about.as_ref().is_some_and(|all| !all.contains(&claim.policy))) {
            self.report.add(Diagnostic::error(&claim.span, "this policy is not among the test's `policies`"));
        }
        let has_input = input::RECORDS.iter().any(|key| fields.node(key).is_some());
        // The last moment that the test speaks of. Without any, no time passes in it.
        let last = claims().map(|claim| claim.time).chain(until).chain(has_input.then_some(from)).max()?;
        match Recording::with_vocabulary(self.policies, self.vocabulary.clone()).filled(records, Some((start, last))) {
            Ok(recording) => Some(Scenario { recording, start, from, until, about, decisions, values }),
            Err(error) => {
                self.report.add(Diagnostic::unplaced(error.to_string()));
                None
            }
        }
    }

    /// A team's test is about that team's policies only.
    fn of_team(&self) -> Option<BTreeSet<(Kind, usize)>> {
        let own = self.policies.all().filter(|policy| policy.common.team() == self.team);
        self.team.map(|_| own.map(|policy| (policy.kind, policy.index)).collect())
    }

    /// The policy that decides for a name: for a rule with a target, that target.
    fn decider(&self, node: &Node) -> Parsed<(Kind, usize)> {
        let name =
            match node.text()?.split_once('/').filter(|(kind, _)| kind.trim_end_matches('s').parse::<Kind>().is_ok()) {
                Some((kind, name)) => format!("{kind}/{}", self.own_name(name)),
                None => self.own_name(node.text()?),
            };
        let policy = views::resolve(self.policies, &name).map_err(|why| node.error(why.to_string()))?;
        let decider = views::decider(self.policies, policy);
        Ok((decider.kind, decider.index))
    }
}

impl Scenario {
    pub fn run(mut self, influences: &Influences, test: &Span) -> Vec<Mismatch> {
        self.narrow(influences);
        let checked = self.check(&self.recording.policies, test);
        checked.unwrap_or_else(|why| vec![Mismatch::new(test, "a test that can run", why)])
    }

    /// Leaves out the policies that cannot bear on its outcome.
    fn narrow(&mut self, influences: &Influences) {
        let Some(about) = &mut self.about else { return };
        let judged = about.iter().copied().chain(self.values.iter().map(|claim| claim.policy));
        let excerpt = Arc::new(influences.excerpt_for(judged, !self.recording.jobs.is_empty()));
        let whole = std::mem::replace(&mut self.recording.policies, excerpt.clone());
        let renumbered = |(kind, index)| {
            let namesake = whole.policy((kind, index)).and_then(|policy| excerpt.find(kind, &policy.common.name));
            (kind, namesake.map_or(index, |policy| policy.index))
        };
        *about = about.iter().copied().map(renumbered).collect();
        for claim in self.decisions.iter_mut().chain(&mut self.values) {
            claim.policy = renumbered(claim.policy);
        }
    }

    fn check(&self, policies: &Arc<PolicySet>, test: &Span) -> Result<Vec<Mismatch>, String> {
        let (decisions, _) = self.play(self.until, &mut [])?;
        let mut mismatches = self.check_decisions(policies, decisions, test);
        let mut values: Vec<&Claim> = self.values.iter().collect();
        values.sort_by_key(|claim| claim.time);
        for claims in values.chunk_by(|a, b| a.time == b.time) {
            let mut watches: Vec<Option<ServiceWatch>> = claims.iter().map(|claim| self.watch(claim)).collect();
            let (_, snapshot) = self.play(Some(claims[0].time), &mut watches)?;
            for (claim, watch) in claims.iter().zip(&watches) {
                mismatches.extend(self.check_values(policies, claim, &snapshot, watch.as_ref()));
            }
        }
        mismatches.sort_by_key(|found| found.time);
        let more = mismatches.len().saturating_sub(MOST_SHOWN);
        let mut explained = Vec::new();
        for found in mismatches.into_iter().take(MOST_SHOWN) {
            explained.push(self.explain(found)?);
        }
        if more > 0 {
            explained.push(Mismatch::new(test, "no other mismatch", format!("{more} more, later")));
        }
        Ok(explained)
    }

    fn watch(&self, claim: &Claim) -> Option<ServiceWatch> {
        let (kind, index) = claim.policy;
        (kind == Kind::Target).then(|| ServiceWatch::new(index, &claim.labels, self.from))
    }

    /// The decisions up to a moment, and how all stands then.
    fn play(
        &self,
        to: Option<Time>,
        watches: &mut [Option<ServiceWatch>],
    ) -> Result<(Vec<Decision>, Snapshot), String> {
        let mut decisions = Vec::new();
        let mut replay =
            Replay::new(&self.recording, ReplayOptions { from: Some(self.from), to, budgets: Budgets::default() })?;
        let end = replay.run(|tick| {
            for watch in watches.iter_mut().flatten() {
                watch.note(tick.served);
            }
            decisions.extend(tick.effects.decisions);
            Ok(())
        });
        Ok((decisions, end.map_err(|error| error.to_string())?))
    }

    fn check_decisions<'a>(&self, policies: &'a PolicySet, made: Vec<Decision>, test: &Span) -> Vec<Unexplained<'a>> {
        let mut unclaimed = Unclaimed::default();
        for decision in made.into_iter().filter(|decision| self.is_about(policies, decision)) {
            unclaimed.0.entry(decision.time).or_default().push(decision);
        }
        // A claim that states little must not take the decision of one that states more.
        let mut claims: Vec<&Claim> = self.decisions.iter().collect();
        claims.sort_by_key(|claim| std::cmp::Reverse(claim.stated.len()));
        let mut unmet = Vec::new();
        for claim in claims {
            let fits = |made: &Decision| claim.is_about(policies, made) && claim.holds_of(&json!(made));
            if unclaimed.take(claim.time, fits).is_none() {
                unmet.push(claim);
            }
        }
        let mut mismatches = Vec::new();
        for claim in unmet {
            // Another decision of that instance and moment is shown beside the claim, not as a mismatch of its own.
            let instead = unclaimed.take(claim.time, |made| claim.is_about(policies, made));
            let actual = instead.map_or("no such decision".into(), |made| self.describe(&made));
            mismatches.push(self.unmet(policies, claim, actual));
        }
        for made in unclaimed.0.into_values().flatten() {
            mismatches.push(Unexplained {
                time: made.time,
                policy: policies.find(made.kind, &made.name),
                mismatch: Mismatch::new(test, "no such decision", self.describe(&made)),
                labels: made.labels,
            });
        }
        mismatches
    }

    fn is_about(&self, policies: &PolicySet, decision: &Decision) -> bool {
        let Some(about) = &self.about else { return true };
        claim::position(policies, decision).is_some_and(|policy| about.contains(&policy))
    }

    fn check_values<'a>(
        &self,
        policies: &'a PolicySet,
        claim: &Claim,
        snapshot: &Snapshot,
        watch: Option<&ServiceWatch>,
    ) -> Option<Unexplained<'a>> {
        let policy = claim.subject(policies)?;
        let instances = facts::of(snapshot, policy);
        let mut values = match instances.iter().find(|(labels, _)| *labels == claim.labels) {
            Some((_, values)) => values.clone(),
            // A policy without any instance is unknown, but a misspelt label must not pass for that.
            None if instances.is_empty() => Value::Null,
            None => {
                let some =
                    instances.iter().take(MOST_SHOWN).map(|(labels, _)| format!("{}{labels}", policy.common.name));
                let actual = format!("no such instance; there is {}", some.collect::<Vec<_>>().join(", "));
                return Some(self.unmet(policies, claim, actual));
            }
        };
        if let (Some(own), Some(Value::Object(of_model))) =
            (values.as_object_mut(), watch.map(|watch| watch.values(policies)))
        {
            own.extend(of_model);
        }
        if claim.holds_of(&values) {
            return None;
        }
        let actual = claim.stated.iter().map(|&(key, _)| (key, claim::spell(&values[key])));
        let actual = self.line(claim.time, policy.kind, &policy.common.name, &claim.labels, actual);
        Some(self.unmet(policies, claim, actual))
    }

    fn unmet<'a>(&self, policies: &'a PolicySet, claim: &Claim, actual: String) -> Unexplained<'a> {
        let policy = claim.subject(policies);
        let name = policy.map_or("", |policy| &policy.common.name);
        let expected = self.line(claim.time, claim.policy.0, name, &claim.labels, claim.stated.iter().cloned());
        let mismatch = Mismatch::new(&claim.span, expected, actual);
        Unexplained { time: claim.time, policy, labels: claim.labels.clone(), mismatch }
    }

    fn describe(&self, made: &Decision) -> String {
        let values = json!(made);
        let present = claim::decision_keys(made.kind).iter().filter(|key| !values[key].is_null());
        self.line(made.time, made.kind, &made.name, &made.labels, present.map(|&key| (key, claim::spell(&values[key]))))
    }

    fn line(
        &self,
        time: Time,
        kind: Kind,
        name: &str,
        labels: &Labels,
        values: impl Iterator<Item = (&'static str, String)>,
    ) -> String {
        let values: Vec<String> = values.map(|(key, value)| format!("{key}: {value}")).collect();
        format!("at {}, {kind} {name}{labels}, {}", time - self.start, values.join(", "))
    }

    fn explain(&self, found: Unexplained) -> Result<Mismatch, String> {
        let Unexplained { time, policy, labels, mismatch } = found;
        let Some(policy) = policy else { return Ok(mismatch) };
        let policies = &*self.recording.policies;
        let target = Some(views::decider(policies, policy)).filter(|decider| decider.kind == Kind::Target);
        let watch = |target: usize| ServiceWatch::new(target, &labels.keep(&policies.targets[target].by), self.from);
        let mut watches = [target.map(|target| watch(target.index))];
        let (played, mut printed) = with_prints(|| self.play(Some(time), &mut watches));
        let (decisions, snapshot) = played?;
        printed.keep_since(snapshot.ticked(policy).unwrap_or(time));
        let mut explanation = if policy.kind.ticks() {
            let is_known = facts::of(&snapshot, policy).iter().any(|(own, _)| *own == labels);
            views::explain(&snapshot, policy, &if is_known { labels } else { Labels::default() }).to_string()
        } else {
            let own = decisions.iter().rev().filter(|made| made.kind == policy.kind && made.name == policy.common.name);
            own.take(MOST_SHOWN)
                .map(|made| format!("at {}, {made}, as {}\n", made.time - self.start, made.reason))
                .collect()
        };
        explanation.extend(watches.iter().flatten().filter_map(|watch| watch.lack(policies)));
        Ok(Mismatch { explanation, printed, ..mismatch })
    }
}
