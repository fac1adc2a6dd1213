//! From a name to its policy, and from a policy to those that it works with.

use crate::diagnostic::closest;
use crate::policy::{Kind, Metric, MetricId, MetricKind, Policy, PolicySet, team};

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("there is no policy `{0}`")]
    Unknown(String),
    #[error("there is no policy `{name}`; did you mean `{near}`?")]
    Misspelt { name: String, near: String },
    #[error("there is no policy `{0}`, and no metric of that name is collected, since no policy reads one")]
    Nothing(String),
    #[error("metric `{name}` is not collected, since no policy reads it{}", suggestion(.near))]
    Uncollected { name: String, near: Option<String> },
    #[error("`{name}` is ambiguous: say {}", .choices.join(" or "))]
    Ambiguous { name: String, choices: Vec<String> },
}

fn suggestion(near: &Option<String>) -> String {
    near.as_ref().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// What `explain` can be asked about.
pub enum Subject<'a> {
    Policy(Policy<'a>),
    Metric(MetricId),
}

/// The same as [`resolve`], or else a metric. `metric/NAME` is always one.
pub fn resolve_subject<'a>(policies: &'a PolicySet, name: &str) -> Result<Subject<'a>, LookupError> {
    let near = |name| nearest_metric(policies, name).map(String::from);
    if let Some(name) = name.strip_prefix("metric/").or(name.strip_prefix("metrics/")) {
        let uncollected = || LookupError::Uncollected { name: name.into(), near: near(name) };
        return find_metric(policies, name).map(Subject::Metric).ok_or_else(uncollected);
    }
    match (resolve(policies, name), find_metric(policies, name)) {
        (Ok(policy), _) => Ok(Subject::Policy(policy)),
        (Err(LookupError::Unknown(_) | LookupError::Misspelt { .. }), Some(metric)) => Ok(Subject::Metric(metric)),
        (Err(LookupError::Unknown(name)), None) => Err(match nearest_metric(policies, &name) {
            Some(near) => LookupError::Misspelt { near: near.into(), name },
            None => LookupError::Nothing(name),
        }),
        (Err(error), _) => Err(error),
    }
}

/// Those that a user can name, and not those that stand behind `healthy` or `offset`.
fn named_metrics(policies: &PolicySet) -> impl Iterator<Item = &Metric> {
    policies.metrics.iter().filter(|metric| !matches!(metric.kind, MetricKind::Health(_) | MetricKind::Archive(_)))
}

fn find_metric(policies: &PolicySet, name: &str) -> Option<MetricId> {
    let metric = policies.defined_metric(name).or_else(|| named_metrics(policies).find(|metric| *metric.name == *name));
    Some(policies[metric?.bare].metric)
}

/// The metric that a name may have been meant for: a team's of that name, or one that is spelt alike.
pub fn nearest_metric<'a>(policies: &'a PolicySet, name: &str) -> Option<&'a str> {
    let others = || named_metrics(policies).map(|metric| &*metric.name).filter(|&other| other != name);
    others().find(|other| team::local(policies.team_of(other), other) == name).or_else(|| closest(name, others()))
}

/// The policy that `NAME` or `KIND/NAME` stands for.
pub fn resolve<'a>(policies: &'a PolicySet, name: &str) -> Result<Policy<'a>, LookupError> {
    if let Some((kind, name)) = name.split_once('/')
        && let Ok(kind) = kind.trim_end_matches('s').parse()
        && let Some(policy) = policies.find(kind, name)
    {
        return Ok(policy);
    }
    let named: Vec<Policy> = Kind::ALL.into_iter().filter_map(|kind| policies.find(kind, name)).collect();
    match &named[..] {
        [policy] => Ok(*policy),
        [] => match closest(name, policies.all().map(|policy| &*policy.common.name)) {
            Some(near) => Err(LookupError::Misspelt { name: name.into(), near: near.into() }),
            None => Err(LookupError::Unknown(name.into())),
        },
        several => {
            let choices = several.iter().map(|policy| format!("{}/{name}", policy.kind)).collect();
            Err(LookupError::Ambiguous { name: name.into(), choices })
        }
    }
}

/// The target of a rule that has one.
pub fn target_of<'a>(policies: &'a PolicySet, policy: Policy) -> Option<Policy<'a>> {
    if policy.kind != Kind::Rule {
        return None;
    }
    let index = policies.rules[policy.index].target?;
    Some(Policy { kind: Kind::Target, index, common: &policies.targets[index].common })
}

/// The rules that vote on a target. Any other policy has none.
pub fn rules_of<'a>(policies: &'a PolicySet, policy: Policy) -> impl Iterator<Item = Policy<'a>> + use<'a> {
    let rules = if policy.kind == Kind::Target { &policies.targets[policy.index].rules[..] } else { &[] };
    rules.iter().map(|&index| Policy { kind: Kind::Rule, index, common: &policies.rules[index].common })
}

/// The share that divides a pool.
pub fn share_of<'a>(policies: &'a PolicySet, policy: Policy) -> Option<Policy<'a>> {
    if policy.kind != Kind::Pool {
        return None;
    }
    policies.policy((Kind::Share, policies.pools[policy.index].share?))
}

/// The pools that a share divides. Any other policy has none.
pub fn pools_of<'a>(policies: &'a PolicySet, policy: Policy) -> impl Iterator<Item = Policy<'a>> + use<'a> {
    let share = (policy.kind == Kind::Share).then_some(policy.index);
    policies.of_kind(Kind::Pool).filter(move |pool| share.is_some() && policies.pools[pool.index].share == share)
}

/// Whose decisions a policy leads to: its own, unless it is a rule that only votes on a target.
pub fn decider<'a>(policies: &'a PolicySet, policy: Policy<'a>) -> Policy<'a> {
    target_of(policies, policy).unwrap_or(policy)
}
