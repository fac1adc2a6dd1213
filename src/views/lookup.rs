//! From a name to its policy, and from a policy to those that it works with.

use crate::diagnostic::closest;
use crate::policy::{Kind, Policy, PolicySet};

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("there is no policy `{0}`")]
    Unknown(String),
    #[error("there is no policy `{name}`; did you mean `{near}`?")]
    Misspelt { name: String, near: String },
    #[error("`{name}` is ambiguous: say {}", .choices.join(" or "))]
    Ambiguous { name: String, choices: Vec<String> },
}

/// The policy that `NAME` or `KIND/NAME` stands for.
pub fn resolve<'a>(policies: &'a PolicySet, name: &str) -> Result<Policy<'a>, LookupError> {
    if let Some((kind, name)) = name.split_once('/')
        && let Ok(kind) = kind.trim_end_matches('s').parse()
        && let Some(policy) = policies.find(kind, name)
    {
        return Ok(policy);
    }
    let named: Vec<Policy> = policies.all().filter(|policy| &*policy.common.name == name).collect();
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

/// Whose decisions a policy leads to: its own, unless it is a rule that only votes on a target.
pub fn decider<'a>(policies: &'a PolicySet, policy: Policy<'a>) -> Policy<'a> {
    target_of(policies, policy).unwrap_or(policy)
}
