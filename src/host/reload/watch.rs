//! File system events. They only say when to look; what counts is what the files hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::loader::{FileKind, Paths};

/// How long a file that is still open counts as unfinished after the last write to it.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Watch {
    /// All of them absolute, as in events.
    paths: Paths,
    watcher: Option<RecommendedWatcher>,
    /// It follows no links, which a team could point at a whole disk.
    team_watcher: Option<RecommendedWatcher>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    changed: Notify,
    /// Files that were written to and not closed since.
    unfinished: Mutex<BTreeMap<PathBuf, Instant>>,
}

impl Watch {
    pub fn new(paths: &Paths) -> Watch {
        let absolute = |path: &Path| std::path::absolute(path).ok();
        let given = paths.roots().into_iter().filter_map(|(root, _)| absolute(root)).collect();
        let paths = Paths { given, teams: paths.teams.as_deref().and_then(absolute) };
        let shared = Arc::<Shared>::default();
        let start = |follows_links| {
            let (roots, shared) = (Vec::from_iter(paths.given.iter().chain(&paths.teams).cloned()), shared.clone());
            let handler = move |event: notify::Result<Event>| shared.note(&roots, event.ok());
            // Without opens and reads, or looking at the files would wake the watcher.
            let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
            RecommendedWatcher::new(handler, config.with_follow_symlinks(follows_links))
                .inspect_err(|error| tracing::warn!(%error, "cannot watch the policies; polling them"))
                .ok()
        };
        let (watcher, team_watcher) = (start(true), paths.teams.as_ref().and_then(|_| start(false)));
        Watch { paths, watcher, team_watcher, shared }
    }

    /// A root may have been replaced, so this is repeated.
    pub fn renew(&mut self) {
        if let Some(watcher) = &mut self.watcher {
            watch(watcher, &self.paths.given, []);
        }
        if let Some((watcher, teams)) = self.team_watcher.as_mut().zip(self.paths.teams.as_deref()) {
            let folders = self.paths.team_entries().unwrap_or_default();
            watch(watcher, &folders, teams.ancestors().take(2));
        }
    }

    pub async fn changed(&self) {
        self.shared.changed.notified().await;
    }

    /// The files that someone is in the middle of writing, which may by chance be valid as far as they go.
    pub fn being_written(&self) -> Vec<PathBuf> {
        let Ok(mut unfinished) = self.shared.unfinished.lock() else { return Vec::new() };
        unfinished.retain(|path, written| written.elapsed() < LONGEST_PAUSE && path.exists());
        unfinished.keys().cloned().collect()
    }
}

/// Watches directories, never files, which editors replace: the roots with all below, and just what is in their parents
/// and in some `others`.
fn watch<'a>(watcher: &mut RecommendedWatcher, roots: &'a [PathBuf], others: impl IntoIterator<Item = &'a Path>) {
    let mut parents: BTreeSet<&Path> = roots.iter().filter_map(|root| root.parent()).chain(others).collect();
    parents.retain(|parent| !roots.iter().any(|root| parent.starts_with(root)));
    let parents = parents.into_iter().map(|parent| (parent, RecursiveMode::NonRecursive));
    let trees = roots.iter().filter(|root| root.is_dir()).map(|root| (root.as_path(), RecursiveMode::Recursive));
    for (directory, mode) in parents.chain(trees) {
        if let Err(error) = watcher.watch(directory, mode) {
            tracing::debug!(%error, "cannot watch {}", directory.display());
        }
    }
}

impl Shared {
    fn note(&self, roots: &[PathBuf], event: Option<Event>) {
        let Some(event) = event.filter(|event| !event.need_rescan()) else { return self.changed.notify_one() };
        let is_ours = |path: &&PathBuf| roots.iter().any(|root| path.starts_with(root)) || path.ends_with("..data");
        for path in event.paths.iter().filter(is_ours) {
            let is_loaded = FileKind::of(path).is_some_and(|kind| matches!(kind, FileKind::Policy | FileKind::Script))
                && !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
            let Ok(mut unfinished) = self.unfinished.lock() else { return };
            match event.kind {
                // Only Linux reports the close that ends a write.
                EventKind::Modify(ModifyKind::Data(_)) if is_loaded && cfg!(target_os = "linux") => {
                    unfinished.insert(path.clone(), Instant::now());
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Modify(ModifyKind::Name(_))
                | EventKind::Remove(_) => {
                    unfinished.remove(path);
                }
                _ => {}
            }
            if is_loaded || !matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)) | EventKind::Access(_)) {
                self.changed.notify_one();
            }
        }
    }
}
