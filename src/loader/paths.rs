//! Where the files are.

use std::io;
use std::path::{Path, PathBuf};

use super::files::{Files, Part, Teams};
use super::walk::{FileKind, Purpose, Walk, is_hidden, real, unreadable};
use super::{Owner, choose_afresh};
use crate::diagnostic::Diagnostics;
use crate::metrics::Name;
use crate::policy::{PolicySet, team};

#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The administrator's. With none given: `policies`, and `scripts` if it is there.
    pub given: Vec<PathBuf>,
    /// Each folder in it is a team.
    pub teams: Option<PathBuf>,
}

impl Paths {
    pub fn without_teams(given: Vec<PathBuf>) -> Paths {
        Paths { given, teams: None }
    }

    /// The administrator's, each with whether it must exist.
    pub fn roots(&self) -> Vec<(&Path, bool)> {
        match &self.given[..] {
            [] => vec![(Path::new("policies"), true), (Path::new("scripts"), false)],
            given => given.iter().map(|path| (path.as_path(), true)).collect(),
        }
    }

    /// What is in the directory of the teams, in order of name.
    pub fn team_entries(&self) -> io::Result<Vec<PathBuf>> {
        let Some(directory) = &self.teams else { return Ok(Vec::new()) };
        let mut paths = directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| !is_hidden(path));
        paths.sort();
        Ok(paths)
    }

    /// Whose file this is, or would be.
    pub fn owner_of(&self, path: &Path) -> Owner {
        let (teams, path) = (std::path::absolute(self.teams.as_ref()?).ok()?, std::path::absolute(path).ok()?);
        Some(path.strip_prefix(teams).ok()?.iter().next()?.to_string_lossy().into())
    }

    pub fn read(&self) -> Files {
        self.read_again(&Files::default())
    }

    /// It shares the files that have not changed with an `earlier` read.
    pub fn read_again(&self, earlier: &Files) -> Files {
        self.gather(Purpose::Loading, earlier)
    }

    pub fn read_tests(&self) -> Files {
        self.gather(Purpose::Testing, &Files::default())
    }

    /// Fails unless every team loads.
    pub fn load(&self) -> Result<PolicySet, Diagnostics> {
        let (set, refusals) = choose_afresh(&self.read(), &Ok)?;
        refusals.into_result().map(|()| set)
    }

    fn gather(&self, purpose: Purpose, earlier: &Files) -> Files {
        let (mut administrator, teams) = (Walk::new(None, purpose, earlier), self.teams.as_deref().map(real));
        for (root, _) in self.roots().into_iter().filter(|(root, required)| *required || root.exists()) {
            administrator.path(root, teams.as_deref());
        }
        let (entries, listing) = match self.team_entries() {
            Ok(entries) if entries.iter().any(|path| !path.is_file()) => (entries, Teams::Listed),
            Ok(entries) => (entries, if teams.is_some() { Teams::Empty } else { Teams::None }),
            Err(error) => {
                administrator.fault(self.teams.as_deref().unwrap_or(Path::new("")), error);
                (Vec::new(), Teams::Unlisted)
            }
        };
        let mut files = Files::new(listing);
        for path in entries {
            if !path.is_file() {
                let team = Name::from(path.file_name().unwrap_or_default().to_string_lossy());
                files.set(Some(team.clone()), read_team(team, &path, purpose, earlier));
            } else if FileKind::of(&path).is_some_and(|kind| kind != FileKind::Companion) {
                administrator.fault(&path, "it belongs to no team; move it into a team's folder");
            }
        }
        files.set(None, administrator.finish());
        files
    }
}

fn read_team(team: Name, folder: &Path, purpose: Purpose, earlier: &Files) -> Part {
    let fault = team::check_name(&team).err();
    let mut walk = Walk::new(Some(team), purpose, earlier);
    walk.folder(folder);
    let part = walk.finish();
    match fault {
        None => part,
        Some(why) if part.has_files() => Part { faults: vec![unreadable(folder, why)], ..Part::default() },
        // Such as `lost+found`.
        Some(_) => Part::default(),
    }
}
