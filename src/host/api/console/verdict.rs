//! What `check` and a reload would say once a draft is saved among the policy files, as those are now.

use super::destination::Destination;
use super::draft::Draft;
use crate::diagnostic::{Diagnostic, Diagnostics, SourceFile, Span};
use crate::loader::{self, Choice, Files};
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet};
use crate::probe::probe_rule;

/// The policies with the draft among them.
pub struct Accepted {
    pub policies: PolicySet,
    /// The draft's position among the rules.
    pub index: usize,
    /// Without those that the running policies have anyway.
    pub warnings: Diagnostics,
    /// The teams whose files `check` would refuse. They do not keep the draft from loading.
    pub failing_teams: Vec<Name>,
}

pub fn check(
    running: &PolicySet,
    mut files: Files,
    draft: &Draft,
    destination: &Destination,
) -> Result<Accepted, Diagnostics> {
    let path = destination.path();
    if !destination.is_saved {
        files.add_policy(SourceFile::new(&path, draft.yaml()));
    }
    let only_new = |mut found: Diagnostics| {
        let is_in_the_draft = |span: &Span| span.file.name == path;
        found.0.retain(|found| found.span.as_ref().is_some_and(is_in_the_draft) || !running.warnings.0.contains(found));
        found
    };
    let Choice { set, mut refusals } = loader::choose(running, &files, &Ok);
    if let Some(errors) = refusals.0.remove(&None) {
        return Err(only_new(errors));
    }
    // There is no new set if the draft runs already, and the only edits are those of teams that fail.
    let set = set.or_else(|| files.like(&running.files).compile().ok());
    let index = set.as_ref().and_then(|set| Some(set.find(Kind::Rule, draft.name())?.index));
    let Some((policies, index)) = set.zip(index) else {
        return Err(Diagnostic::unplaced("a policy file cannot hold this name as it is").into());
    };
    let mut warnings = only_new(policies.warnings.clone());
    warnings.0.extend(probe_rule(&policies, &policies.rules[index]).0);
    Ok(Accepted { policies, index, warnings, failing_teams: refusals.0.into_keys().flatten().collect() })
}
