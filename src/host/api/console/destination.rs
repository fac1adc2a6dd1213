//! Where a new rule is to be saved: in a file that the host loads, and that is not there yet.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::SourceFile;
use crate::loader::{Files, Paths};

/// In characters. With four bytes for each, a file's name still stays below 255 bytes.
const LONGEST_STEM: usize = 56;

pub struct Destination {
    /// None for a host that was given only single files.
    pub folder: Option<PathBuf>,
    pub file_name: String,
    /// Whether that file already holds just this text.
    pub is_saved: bool,
}

impl Destination {
    pub fn find(paths: &Paths, files: &Files, rule: &str, yaml: &str) -> Destination {
        let ([policies, _], _) = files.only(&None).sources();
        if let Some(saved) = policies.iter().find(|file| file.text == yaml) {
            let folder = Path::new(&saved.name).parent().map(PathBuf::from);
            return Destination { folder, file_name: file_name(saved), is_saved: true };
        }
        let folders = || paths.roots().into_iter().map(|(root, _)| root).filter(|root| root.is_dir());
        let has_policies = |folder: &&Path| policies.iter().any(|file| Path::new(&file.name).starts_with(folder));
        let folder = folders().find(has_policies).or(folders().next());

        // The user may pick another folder, or one that does not tell letter cases apart.
        let taken: BTreeSet<String> = policies.iter().map(|file| file_name(file).to_lowercase()).collect();
        let is_free = |name: &String| {
            !taken.contains(&name.to_lowercase())
                && folder.is_none_or(|folder| folder.join(name).symlink_metadata().is_err())
        };
        let stem = stem(rule);
        let mut names = std::iter::once(format!("{stem}.yaml")).chain((2..).map(|n| format!("{stem}-{n}.yaml")));
        let file_name = names.find(is_free).unwrap_or_default();
        Destination { folder: folder.map(PathBuf::from), file_name, is_saved: false }
    }

    pub fn path(&self) -> String {
        self.folder.clone().unwrap_or_default().join(&self.file_name).display().to_string()
    }
}

fn file_name(file: &SourceFile) -> String {
    Path::new(&file.name).file_name().unwrap_or_default().to_string_lossy().into()
}

/// It has no dot, which could make the file a test or hide it, and nothing that a browser would replace.
fn stem(rule: &str) -> String {
    let words = rule.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let stem: String = words.collect::<Vec<_>>().join("-").chars().take(LONGEST_STEM).collect();
    if stem.is_empty() { "rule".into() } else { stem }
}
