//! What `check` and a reload would say once a draft is saved among the policy files, as those are now.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::destination::Destination;
use super::draft::Draft;
use crate::diagnostic::{Diagnostic, Diagnostics, SourceFile, Span};
use crate::loader::{self, Choice, Files};
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet};
use crate::probe::probe_rule;

/// Each holds a whole set of policies.
const MOST_KEPT: usize = 3;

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

pub type Verdict = Result<Accepted, Diagnostics>;

/// The latest verdicts, the last used last. An open form asks for its own again at every refresh.
#[derive(Default)]
pub struct Verdicts(Vec<Kept>);

/// A verdict, with all that it follows from.
struct Kept {
    running: Weak<PolicySet>,
    files: Files,
    yaml: String,
    path: String,
    verdict: Arc<Verdict>,
    last_used: Instant,
}

impl Verdicts {
    /// Checks the draft, unless it has been checked against the same files and policies.
    pub fn on(&mut self, running: &Arc<PolicySet>, files: Files, draft: &Draft, to: &Destination) -> Arc<Verdict> {
        let (running_now, yaml, path) = (Arc::downgrade(running), draft.yaml(), to.path());
        let is_same = |kept: &mut Kept| {
            kept.running.ptr_eq(&running_now) && kept.yaml == yaml && kept.path == path && kept.files == files
        };
        let kept = self.0.extract_if(.., is_same).next();
        let verdict = kept.map_or_else(|| Arc::new(check(running, files.clone(), draft, to)), |kept| kept.verdict);
        if self.0.len() >= MOST_KEPT {
            self.0.remove(0);
        }
        let last_used = Instant::now();
        self.0.push(Kept { running: running_now, files, yaml, path, verdict: verdict.clone(), last_used });
        verdict
    }

    pub fn forget_unused(&mut self, idle: Duration) {
        self.0.retain(|kept| kept.last_used.elapsed() < idle);
    }
}

fn check(running: &PolicySet, mut files: Files, draft: &Draft, destination: &Destination) -> Verdict {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn files(threshold: u32) -> Files {
        let mut files = Files::default();
        let text = format!("rules: {{old: {{metric: jobs, add: {{above: {threshold}}}}}}}");
        files.add_policy(SourceFile::new("p.yaml", text));
        files
    }

    #[test]
    fn a_verdict_stands_until_the_draft_the_files_or_the_running_policies_change() {
        let [running, reloaded] = [1, 2].map(|threshold| Arc::new(files(threshold).compile().unwrap()));
        let destination = Destination { folder: None, file_name: "new.yaml".into(), is_saved: false };
        let ask = |verdicts: &mut Verdicts, running: &Arc<PolicySet>, files: Files, threshold: &str| {
            let draft = Draft::new(running, &[("add.threshold".into(), threshold.into())]);
            verdicts.on(running, files, &draft, &destination)
        };
        let mut verdicts = Verdicts::default();
        let first = ask(&mut verdicts, &running, files(1), "5");
        assert!(first.is_ok());
        for (policies, files_now, threshold) in [(&running, 1, "6"), (&running, 2, "5"), (&reloaded, 1, "5")] {
            assert!(!Arc::ptr_eq(&first, &ask(&mut verdicts, policies, files(files_now), threshold)));
            assert!(Arc::ptr_eq(&first, &ask(&mut verdicts, &running, files(1), "5")));
        }
        assert_eq!(verdicts.0.len(), MOST_KEPT);
        verdicts.forget_unused(Duration::ZERO);
        assert_eq!(Arc::strong_count(&first), 1);
    }
}
