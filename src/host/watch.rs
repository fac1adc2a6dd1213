//! File system events. They only say when to look; what counts is what the files hold.

use std::collections::BTreeMap;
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
    roots: Vec<PathBuf>,
    watcher: Option<RecommendedWatcher>,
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
        let roots: Vec<PathBuf> =
            paths.roots().into_iter().filter_map(|(root, _)| std::path::absolute(root).ok()).collect();
        let shared = Arc::<Shared>::default();
        let (own_roots, own_shared) = (roots.clone(), shared.clone());
        let handler = move |event: notify::Result<Event>| own_shared.note(&own_roots, event.ok());
        // Without opens and reads, or looking at the files would wake the watcher.
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = RecommendedWatcher::new(handler, config)
            .inspect_err(|error| tracing::warn!(%error, "cannot watch the policies; polling them"));
        Watch { roots, watcher: watcher.ok(), shared }
    }

    /// Watches directories, never files, which editors replace. A root may have been replaced too, so this is repeated.
    pub fn renew(&mut self) {
        let Some(watcher) = &mut self.watcher else { return };
        let outside = |parent: &&Path| !self.roots.iter().any(|root| parent.starts_with(root));
        let parents = self
            .roots
            .iter()
            .filter_map(|root| root.parent())
            .filter(outside)
            .map(|parent| (parent, RecursiveMode::NonRecursive));
        let trees =
            self.roots.iter().filter(|root| root.is_dir()).map(|root| (root.as_path(), RecursiveMode::Recursive));
        for (directory, mode) in parents.chain(trees) {
            if let Err(error) = watcher.watch(directory, mode) {
                tracing::debug!(%error, "cannot watch {}", directory.display());
            }
        }
    }

    pub async fn changed(&self) {
        self.shared.changed.notified().await;
    }

    /// Whether someone is in the middle of writing a file, which may by chance be valid as far as it goes.
    pub fn is_mid_write(&self) -> bool {
        self.shared.unfinished.lock().is_ok_and(|mut unfinished| {
            unfinished.retain(|path, written| written.elapsed() < LONGEST_PAUSE && path.exists());
            !unfinished.is_empty()
        })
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
