//! What `status` and `explain` show, worked out from a snapshot.

mod admission;
mod explanation;
mod status;

pub use admission::{explain_decisions, explain_desk};
pub use explanation::{Account, Explanation, explain};
pub use status::{Health, Row, Status, status};

use crate::diagnostic::closest;
use crate::policy::{Kind, Policy, PolicySet};

/// The policy that `NAME` or `KIND/NAME` stands for.
pub fn resolve<'a>(policies: &'a PolicySet, name: &str) -> Result<Policy<'a>, String> {
    let qualified = name
        .split_once('/')
        .and_then(|(kind, name)| policies.find(kind.trim_end_matches('s').parse::<Kind>().ok()?, name));
    let named: Vec<Policy> = policies.all().filter(|policy| &*policy.common.name == name).collect();
    match (qualified, &named[..]) {
        (Some(policy), _) | (None, &[policy]) => Ok(policy),
        (None, []) => {
            let near = closest(name, policies.all().map(|policy| &*policy.common.name));
            Err(format!(
                "there is no policy `{name}`{}",
                near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
            ))
        }
        (None, several) => {
            let choices: Vec<String> = several.iter().map(|policy| format!("{}/{name}", policy.kind)).collect();
            Err(format!("`{name}` is ambiguous: say {}", choices.join(" or ")))
        }
    }
}
