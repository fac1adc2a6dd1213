//! Reads the files of one owner.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::files::{Files, Part};
use crate::diagnostic::{Diagnostic, SourceFile};
use crate::formats;
use crate::metrics::Name;

pub const LARGEST_FILE: u64 = 32 << 20;
/// Every reload reads and compiles the files of all teams, so none may have too much.
const MOST_BYTES_OF_A_TEAM: u64 = 4 << 20;
const MOST_ENTRIES_OF_A_TEAM: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    Policy,
    Script,
    Test,
    /// Definitions for editors.
    Companion,
}

impl FileKind {
    /// By the ending alone, which leaves out editors' backups such as `a.yaml~` and `a.yaml.orig`.
    pub fn of(path: &Path) -> Option<FileKind> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        match name.rsplit_once('.')? {
            (stem, "yaml" | "yml") if stem.ends_with(".test") => Some(FileKind::Test),
            (stem, "rhai") if stem.ends_with(".d") => Some(FileKind::Companion),
            (_, "yaml" | "yml") => Some(FileKind::Policy),
            (_, "rhai") => Some(FileKind::Script),
            _ => None,
        }
    }
}

/// Hidden entries include the `..data` of a ConfigMap, whose files are reached through their links.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
}

/// Where links lead.
pub(super) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

pub(super) fn unreadable(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::unplaced(format!("cannot read {}: {cause}", path.display()))
}

/// Which files a walk is for. Tests are read only when they are to run, so that an edit to one is no reload.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Loading,
    Testing,
}

pub(super) struct Walk {
    /// The owner's files as an earlier read found them, by name.
    earlier: BTreeMap<String, Arc<SourceFile>>,
    team: Option<Name>,
    purpose: Purpose,
    part: Part,
    /// The real paths of the files so far.
    seen: BTreeSet<PathBuf>,
    bytes: u64,
}

impl Walk {
    pub fn new(team: Option<Name>, purpose: Purpose, earlier: &Files) -> Walk {
        let earlier = earlier.texts_of(&team).into_iter().flatten().map(|file| (file.name.clone(), file)).collect();
        Walk { earlier, team, purpose, part: Part::default(), seen: BTreeSet::new(), bytes: 0 }
    }

    pub fn finish(self) -> Part {
        self.part
    }

    /// Reads a file or directory of the administrator, but for the real directory of the `teams`.
    pub fn path(&mut self, root: &Path, teams: Option<&Path>) {
        let is_of_teams = |path: &Path| teams.is_some_and(|teams| real(path).starts_with(teams));
        if is_of_teams(root) {
            return self.fault(root, "it is among the teams' files, so it cannot be the administrator's");
        }
        for entry in entries(root, |entry| !is_of_teams(entry.path())) {
            self.entry(root, entry);
        }
    }

    /// Reads the folder of a team. A link out of it could show the team any file of the host, in an error.
    pub fn folder(&mut self, folder: &Path) {
        let inside = real(folder);
        let mut strays = Vec::new();
        let stays_inside = |entry: &DirEntry| {
            let leads_out = entry.path_is_symlink() && !real(entry.path()).starts_with(&inside);
            if leads_out && (entry.file_type().is_dir() || FileKind::of(entry.path()).is_some()) {
                strays.push(unreadable(entry.path(), "a team's link must not lead out of its folder"));
            }
            !leads_out
        };
        for (count, entry) in entries(folder, stays_inside).enumerate() {
            self.entry(folder, entry);
            if count == MOST_ENTRIES_OF_A_TEAM || self.bytes > MOST_BYTES_OF_A_TEAM {
                let (files, mebibytes) = (MOST_ENTRIES_OF_A_TEAM, MOST_BYTES_OF_A_TEAM >> 20);
                self.part = Part::default();
                self.fault(
                    folder,
                    format!("a team has at most {files} files, and {mebibytes} MiB of policies and scripts"),
                );
                break;
            }
        }
        self.part.faults.extend(strays);
    }

    fn entry(&mut self, root: &Path, entry: Result<DirEntry, walkdir::Error>) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.depth() == 0 && FileKind::of(root).is_none() => {
                self.fault(root, "policies end in .yaml or .yml, and scripts in .rhai");
            }
            Ok(entry) => {
                if entry.file_type().is_file() && self.seen.insert(real(entry.path())) {
                    self.file(entry.path());
                }
            }
            Err(error) => self.stumble(root, &error),
        }
    }

    fn file(&mut self, path: &Path) {
        let list = match (FileKind::of(path), self.purpose) {
            (Some(FileKind::Policy), Purpose::Loading) => &mut self.part.policies,
            (Some(FileKind::Script), Purpose::Loading) => &mut self.part.scripts,
            (Some(FileKind::Test), Purpose::Testing) => &mut self.part.tests,
            _ => return,
        };
        let name = path.display().to_string();
        let file = match self.earlier.remove(&name) {
            Some(earlier) if holds(path, earlier.text.as_bytes()).unwrap_or(false) => Ok(earlier),
            Some(_) | None => read(path).map(|text| SourceFile::of_team(self.team.clone(), name, text)),
        };
        match file {
            Ok(file) => {
                if self.purpose == Purpose::Loading {
                    self.bytes += file.text.len() as u64;
                }
                list.push(file);
            }
            Err(fault) => self.part.faults.push(*fault),
        }
    }

    /// Anything unreadable may hide policies, except a link in a circle, or a dead one that is hidden or no policy's.
    fn stumble(&mut self, root: &Path, error: &walkdir::Error) {
        let (Some(cause), path) = (error.io_error(), error.path().unwrap_or(root)) else { return };
        let hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '#']));
        let foreign = path.extension().is_some() && FileKind::of(path).is_none();
        if error.depth() == 0 || !(hidden || foreign) {
            self.fault(path, cause);
        }
    }

    pub fn fault(&mut self, path: &Path, cause: impl Display) {
        self.part.faults.push(unreadable(path, cause));
    }
}

/// The root and what is below it, without hidden entries and those that are not taken.
pub(super) fn entries(
    root: &Path,
    mut takes: impl FnMut(&DirEntry) -> bool,
) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    walk.filter_entry(move |entry| entry.depth() == 0 || (!is_hidden(entry.path()) && takes(entry)))
}

/// Whether a file has just these bytes. Most reads find no edit, and a copy of a large file costs more than its reading.
fn holds(path: &Path, mut bytes: &[u8]) -> io::Result<bool> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
    loop {
        let part = file.fill_buf()?;
        let length = part.len();
        match bytes.strip_prefix(part) {
            Some(rest) if length > 0 => bytes = rest,
            Some(rest) => return Ok(rest.is_empty()),
            None => return Ok(false),
        }
        file.consume(length);
    }
}

fn read(path: &Path) -> Result<String, Box<Diagnostic>> {
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    if size.map_err(|error| unreadable(path, error))? as u64 > LARGEST_FILE {
        return Err(unreadable(path, format!("it is larger than {} MiB", LARGEST_FILE >> 20)).into());
    }
    match formats::decode(&bytes) {
        Ok(text) => Ok(text.into()),
        Err(error) => Err(Diagnostic::unplaced(format!("{}:{}: {}", path.display(), error.line, error.message)).into()),
    }
}
