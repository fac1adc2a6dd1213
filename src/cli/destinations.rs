//! The files that a command is about to write. Before it does any work, they are checked against all that it reads.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::loader::{FileKind, Paths};
use crate::policy::PolicySet;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {flag} {}: {why}", .path.display())]
pub struct BadDestination {
    flag: &'static str,
    path: PathBuf,
    why: Conflict,
}

#[derive(Debug, thiserror::Error)]
enum Conflict {
    #[error("it would overwrite the input {}", .0.display())]
    Input(PathBuf),
    #[error("{0} writes the same file")]
    Output(&'static str),
    #[error("it would be loaded along with the policies in {}; choose another ending or directory", .0.display())]
    Loaded(PathBuf),
    #[error("it is there already; remove it, or choose another name")]
    Exists,
    #[error(transparent)]
    Unwritable(#[from] io::Error),
}

/// What makes a file the same under every spelling and link.
#[derive(PartialEq)]
enum Identity {
    Existing {
        device: u64,
        inode: u64,
    },
    /// Where it will be created.
    New(PathBuf),
}

impl Identity {
    /// None unless it is a plain file. A write to a pipe or to `/dev/null` destroys nothing.
    fn of_existing(path: &Path) -> Option<Identity> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(Identity::Existing { device: metadata.dev(), inode: metadata.ino() })
    }
}

struct Destination {
    flag: &'static str,
    path: PathBuf,
    identity: Identity,
    /// The names that it has on the way through its links, each in its real directory.
    names: Vec<PathBuf>,
    /// Whether it is meant to be found among the policies.
    is_test: bool,
}

impl Destination {
    fn refuse(&self, why: Conflict) -> BadDestination {
        BadDestination { flag: self.flag, path: self.path.clone(), why }
    }

    /// Whether a walk of this real directory would take it for a policy, a script or a test.
    fn is_loaded_from(&self, directory: &Path) -> bool {
        let is_visible = |below: &Path| below.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."));
        let mut loadable = self.names.iter().filter(|name| FileKind::of(name).is_some());
        !self.is_test && loadable.any(|name| name.strip_prefix(directory).is_ok_and(is_visible))
    }
}

#[derive(Default)]
pub struct Destinations(Vec<Destination>);

impl Destinations {
    /// Adds the file of a flag that replaces what is there.
    pub fn add(&mut self, flag: &'static str, path: Option<&Path>) -> Result<(), BadDestination> {
        path.map_or(Ok(()), |path| self.insert(flag, path, false))
    }

    /// Adds a test, which must be new.
    pub fn add_test(&mut self, flag: &'static str, path: Option<&Path>) -> Result<(), BadDestination> {
        path.map_or(Ok(()), |path| self.insert(flag, path, true))
    }

    /// Fails if the file of a flag that never overwrites is there.
    pub fn refuse_existing(flag: &'static str, path: &Path) -> Result<(), BadDestination> {
        match path.symlink_metadata() {
            Ok(_) => Err(BadDestination { flag, path: path.into(), why: Conflict::Exists }),
            Err(_) => Ok(()),
        }
    }

    fn insert(&mut self, flag: &'static str, path: &Path, is_test: bool) -> Result<(), BadDestination> {
        let refuse = |why| BadDestination { flag, path: path.into(), why };
        if is_test {
            Destinations::refuse_existing(flag, path)?;
        }
        if path.is_dir() {
            return Err(refuse(io::Error::from(io::ErrorKind::IsADirectory).into()));
        }
        let existing = Identity::of_existing(path);
        if existing.is_none() && path.exists() {
            return Ok(());
        }
        let names = names_of(path).map_err(|error| refuse(error.into()))?;
        let identity = existing.unwrap_or_else(|| Identity::New(names.last().cloned().unwrap_or_default()));
        if let Some(other) = self.0.iter().find(|other| other.identity == identity) {
            return Err(refuse(Conflict::Output(other.flag)));
        }
        self.0.push(Destination { flag, path: path.into(), identity, names, is_test });
        Ok(())
    }

    /// Fails if one of them is among these inputs.
    pub fn spare<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), BadDestination> {
        for input in inputs {
            let Some(identity) = Identity::of_existing(input) else { continue };
            if let Some(destination) = self.0.iter().find(|destination| destination.identity == identity) {
                return Err(destination.refuse(Conflict::Input(input.into())));
            }
        }
        Ok(())
    }

    /// Fails if one of them is a policy, script or test at these paths, or would be taken for one from then on.
    pub fn spare_policies(&self, paths: &Paths) -> Result<(), BadDestination> {
        if self.0.is_empty() {
            return Ok(());
        }
        let reach = paths.reach();
        self.spare(reach.files.iter().map(PathBuf::as_path))?;
        for destination in &self.0 {
            let is_loaded_from =
                |directory: &&PathBuf| directory.canonicalize().is_ok_and(|real| destination.is_loaded_from(&real));
            if let Some(directory) = reach.directories.iter().find(is_loaded_from) {
                return Err(destination.refuse(Conflict::Loaded(directory.clone())));
            }
        }
        Ok(())
    }

    /// Fails if one of them is a token, a key or another file that the policies name.
    pub fn spare_credentials(&self, policies: &PolicySet) -> Result<(), BadDestination> {
        self.spare(policies.credential_files().iter().map(|file| file.path))
    }
}

/// Follows links by hand, since the last may lead to a file that is not there yet.
fn names_of(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    let mut path = std::path::absolute(path)?;
    while names.len() < MOST_LINKS {
        let (directory, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
        let directory = directory.canonicalize()?;
        names.push(directory.join(name));
        match path.read_link() {
            Ok(target) => path = directory.join(target),
            Err(_) => return Ok(names),
        }
    }
    Err(rustix::io::Errno::LOOP.into())
}
