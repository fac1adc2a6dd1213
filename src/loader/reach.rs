//! Where the loader looks, for a command that must not write there.

use std::path::{Path, PathBuf};

use super::Paths;
use super::walk::{FileKind, entries, real};

#[derive(Default)]
pub struct Reach {
    /// Policies, scripts and tests, whether or not they can be read.
    pub files: Vec<PathBuf>,
    /// Those in which a new file would be found.
    pub directories: Vec<PathBuf>,
}

impl Paths {
    pub fn reach(&self) -> Reach {
        let mut reach = Reach::default();
        for (root, _) in self.roots() {
            reach.walk(root, None);
        }
        reach.directories.extend(self.teams.clone());
        for folder in self.team_entries().unwrap_or_default() {
            reach.walk(&folder, Some(&real(&folder)));
        }
        reach
    }
}

impl Reach {
    /// Follows no link out of the `fence`.
    fn walk(&mut self, root: &Path, fence: Option<&Path>) {
        let is_inside = |path: &Path| fence.is_none_or(|fence| real(path).starts_with(fence));
        for entry in entries(root, |entry| is_inside(entry.path())).flatten() {
            if entry.file_type().is_dir() {
                self.directories.push(entry.into_path());
            } else if entry.depth() == 0 || FileKind::of(entry.path()).is_some() {
                self.files.push(entry.into_path());
            }
        }
    }
}
