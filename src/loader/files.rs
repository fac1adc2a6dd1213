//! The text of all files, by owner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Diagnostics, Report, SourceFile};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{PolicySet, Texts};

/// A team, or with none the administrator.
pub type Owner = Option<Name>;

/// One read of all the files. Two reads are equal if nothing changed between them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    /// None is empty.
    parts: BTreeMap<Owner, Part>,
    pub(super) teams: Teams,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Teams {
    #[default]
    None,
    Listed,
    /// Their directory has no folder at all, as when a volume is not mounted.
    Empty,
    /// Their directory could not be read, which must not pass for all of them having left.
    Unlisted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Part {
    pub policies: Vec<Arc<SourceFile>>,
    pub scripts: Vec<Arc<SourceFile>>,
    pub tests: Vec<Arc<SourceFile>>,
    pub faults: Vec<Diagnostic>,
}

impl Part {
    fn files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.policies.iter().chain(&self.scripts).chain(&self.tests)
    }

    pub fn has_files(&self) -> bool {
        self.files().next().is_some()
    }
}

impl Files {
    pub(super) fn new(teams: Teams) -> Files {
        Files { parts: BTreeMap::new(), teams }
    }

    /// The policy and script files of a set, for the same host as these.
    pub fn like(&self, [policies, scripts]: &Texts) -> Files {
        let mut files = Files::new(if self.teams == Teams::None { Teams::None } else { Teams::Listed });
        let is_taken = |file: &&Arc<SourceFile>| file.team.is_none() || self.teams != Teams::None;
        for file in policies.iter().filter(is_taken) {
            files.add_policy(file.clone());
        }
        for file in scripts.iter().filter(is_taken) {
            files.parts.entry(file.team.clone()).or_default().scripts.push(file.clone());
        }
        files
    }

    pub(super) fn set(&mut self, owner: Owner, part: Part) {
        if part == Part::default() {
            self.parts.remove(&owner);
        } else {
            self.parts.insert(owner, part);
        }
    }

    /// These files, with the parts of some owners as the `other` has them.
    pub fn with<'a>(&self, owners: impl IntoIterator<Item = &'a Owner>, other: &Files) -> Files {
        let mut files = self.clone();
        for owner in owners {
            files.set(owner.clone(), other.parts.get(owner).cloned().unwrap_or_default());
        }
        files
    }

    pub fn add_policy(&mut self, file: Arc<SourceFile>) {
        self.parts.entry(file.team.clone()).or_default().policies.push(file);
    }

    /// Those of the administrator, and of one team if any is named.
    pub fn only(&self, team: &Owner) -> Files {
        Files::new(self.teams).with([&None, team], self)
    }

    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.parts.keys()
    }

    pub fn texts_of(&self, owner: &Owner) -> Texts {
        self.parts.get(owner).map(|part| [part.policies.clone(), part.scripts.clone()]).unwrap_or_default()
    }

    /// Of what an owner's files hold, whatever path they were reached by.
    pub fn digest(&self, owner: &Owner) -> Fingerprint {
        let faults = self.parts.get(owner).map_or(0, |part| part.faults.len()).to_string();
        let files = self.texts_of(owner);
        let mut texts: Vec<&str> = files.iter().flatten().map(|file| &*file.text).collect();
        texts.sort_unstable();
        Fingerprint::of(texts.into_iter().chain([&*faults]))
    }

    /// The owners whose parts differ.
    pub fn edited_since(&self, earlier: &Files) -> BTreeSet<Owner> {
        let owners = self.owners().chain(earlier.owners());
        let known = owners.filter(|owner| owner.is_none() || self.teams != Teams::Unlisted);
        known.filter(|owner| self.parts.get(owner) != earlier.parts.get(owner)).cloned().collect()
    }

    /// Whether an earlier file of an owner is gone, has fewer lines, or only ends earlier.
    pub fn is_shorter(&self, owner: &Owner, earlier: &Files) -> bool {
        let files = self.parts.get(owner).into_iter().flat_map(Part::files);
        let texts: BTreeMap<_, _> = files.map(|file| (&file.name, &file.text)).collect();
        earlier.parts.get(owner).into_iter().flat_map(Part::files).any(|old| {
            texts.get(&old.name).is_none_or(|new| {
                let is_cut = new.len() < old.text.len() && old.text.starts_with(new.as_str());
                is_cut || new.lines().count() < old.text.lines().count()
            })
        })
    }

    /// Whether the directory of the teams is empty or unreadable.
    pub fn lists_no_team(&self) -> bool {
        matches!(self.teams, Teams::Empty | Teams::Unlisted)
    }

    /// An empty directory is a fault once there have been teams.
    pub(super) fn after(&self, earlier: &Files) -> Files {
        let mut files = self.clone();
        if self.teams == Teams::Empty && earlier.owners().any(Option::is_some) {
            let fault = Diagnostic::unplaced("the directory of the teams is empty");
            files
                .parts
                .entry(None)
                .or_default()
                .faults
                .push(fault.help("to remove the last team, leave its folder empty"));
            files.teams = Teams::Unlisted;
        }
        files
    }

    /// Takes the administrator's scripts from another set, unless it has some of its own.
    pub fn or_scripts_of(mut self, other: &PolicySet) -> Files {
        let own = self.parts.entry(None).or_default();
        if own.scripts.is_empty() {
            let [_, scripts] = &other.files;
            own.scripts.extend(scripts.iter().filter(|file| file.team.is_none()).cloned());
        }
        self
    }

    fn all(&self, list: fn(&Part) -> &Vec<Arc<SourceFile>>) -> Vec<Arc<SourceFile>> {
        self.parts.values().flat_map(list).cloned().collect()
    }

    /// The test files of an owner, unless something of theirs could not be read.
    pub fn tests(&self, owner: &Owner) -> Result<&[Arc<SourceFile>], Diagnostics> {
        match self.parts.get(owner) {
            Some(part) if part.faults.is_empty() => Ok(&part.tests),
            Some(part) => Err(Diagnostics(part.faults.clone())),
            None => Ok(&[]),
        }
    }

    fn report(&self) -> Report {
        let report = Report::default();
        for fault in self.parts.values().flat_map(|part| &part.faults) {
            report.add(fault.clone());
        }
        report
    }

    /// The policy and script files of all parts, and what could not be read.
    pub fn sources(&self) -> (Texts, Report) {
        ([self.all(|part| &part.policies), self.all(|part| &part.scripts)], self.report())
    }

    /// All parts, or none.
    pub fn compile(&self) -> Result<PolicySet, Diagnostics> {
        let ([policies, scripts], report) = self.sources();
        match self.teams {
            Teams::None => PolicySet::compile(&policies, &scripts, report),
            Teams::Listed | Teams::Empty | Teams::Unlisted => PolicySet::compile_for_teams(&policies, &scripts, report),
        }
    }
}
