//! Tells when an edit is finished. Each owner's files are judged on their own, so nobody waits for another's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::aside::aside;
use super::retries::Retries;
use super::watch::Watch;
use crate::diagnostic::Diagnostics;
use crate::loader::{self, Choice, Files, Owner, Paths};
use crate::metrics::Name;
use crate::node::Undo;
use crate::policy::PolicySet;

/// For file systems that give no events.
const POLL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
/// Two reads this far apart must agree, so that a checkout is not caught between two files.
pub const SETTLE: Duration = Duration::from_millis(200);
/// For so long files that have lost lines must stay as they are. They may be half written, or half copied.
const SHORTER_SETTLES: Duration = Duration::from_secs(3);
/// How many reads may disagree before the attempt is put off.
const PATIENCE: usize = 25;

/// Whose files someone has finished writing.
pub enum Request {
    All,
    Team(Name),
}

impl Request {
    pub fn covers(&self, owner: &Owner) -> bool {
        match self {
            Request::All => true,
            Request::Team(team) => owner.as_ref() == Some(team),
        }
    }
}

/// An attempt to reload.
pub struct Offer {
    /// Who it is for. The refusals also have those whose fault is older, unless they are put off.
    pub owners: BTreeSet<Owner>,
    pub choice: Choice,
    pub put_off: BTreeSet<Owner>,
    /// Those whose files kept changing, and were left out.
    pub unsettled: BTreeSet<Owner>,
}

pub struct Edits {
    pub paths: Paths,
    watch: Watch,
    /// What the last attempt read, whether it loaded or not.
    attempted: Files,
    /// Who waits for having shorter files, and until when.
    held: BTreeMap<Owner, Instant>,
    pub retries: Retries,
}

impl Edits {
    /// Also gives the files as they are.
    pub fn start(paths: Paths) -> (Edits, Files) {
        let mut watch = Watch::new(&paths);
        watch.renew();
        let files = aside(|| paths.read());
        (Edits { paths, watch, attempted: files.clone(), held: BTreeMap::new(), retries: Retries::default() }, files)
    }

    /// As they were last read.
    pub fn on_disk(&self) -> &Files {
        &self.attempted
    }

    pub async fn changed(&self) {
        self.watch.changed().await;
    }

    /// How long until it has to look by itself.
    pub fn rest(&self) -> Duration {
        let longest = if self.retries.are_due() { RETRY } else { POLL };
        self.held.values().map(|until| until.saturating_duration_since(Instant::now())).fold(longest, Duration::min)
    }

    /// None if there is nothing to load at present.
    pub async fn next(
        &mut self,
        running: &PolicySet,
        request: Option<&Request>,
        undo: &Undo,
        admit: &(dyn Fn(PolicySet) -> Result<PolicySet, Diagnostics> + Sync),
    ) -> Option<Offer> {
        block_in_place(|| self.watch.renew());
        let (files, unsettled) = self.settled(request).await;
        let running_files = files.like(&running.files);
        let mut owners = self.take_up(files, &running_files, &unsettled, request);
        let (is_wanted, put_off) = (request.is_some() || self.retries.are_due(), self.retries.put_off(&owners));
        if owners.is_empty() && !is_wanted {
            return None;
        }
        let offered = self.attempted.with(put_off.union(&undo.refusing(&self.attempted)), &running_files);
        let choose = |offered: &Files| aside(|| loader::choose(running, offered, admit));
        let mut choice = choose(&offered);
        // An error is reported at once.
        self.held.retain(|owner, _| !choice.refusals.0.contains_key(owner));
        if !self.held.is_empty() {
            owners.retain(|owner| !self.held.contains_key(owner));
            if owners.is_empty() && !is_wanted {
                return None;
            }
            choice = choose(&offered.with(self.held.keys(), &running_files));
        }
        Some(Offer { owners, choice, put_off, unsettled })
    }

    /// Notes a read, and holds the files that it has shortened. Gives who has edited, has asked or has waited enough.
    fn take_up(
        &mut self,
        files: Files,
        running: &Files,
        unsettled: &BTreeSet<Owner>,
        request: Option<&Request>,
    ) -> BTreeSet<Owner> {
        let (mut owners, now) = (files.edited_since(&self.attempted), Instant::now());
        if self.attempted.lists_no_team() && !files.lists_no_team() {
            owners.extend(running.owners().cloned());
        }
        // Whoever goes on writing has not finished, so their wait begins again.
        for owner in owners.union(unsettled) {
            if files.is_shorter(owner, running) {
                self.held.insert(owner.clone(), now + SHORTER_SETTLES);
            } else {
                self.held.remove(owner);
            }
        }
        let is_asked_for =
            |owner: &Owner| !unsettled.contains(owner) && request.is_some_and(|request| request.covers(owner));
        let released = self.held.extract_if(.., |owner, until| *until <= now || is_asked_for(owner));
        owners.extend(released.map(|(owner, _)| owner));
        owners.extend(files.owners().chain([&None]).filter(|owner| is_asked_for(owner)).cloned());
        self.attempted = files;
        owners
    }

    /// The files, and the owners who are still writing. For those it has what they had before.
    async fn settled(&self, request: Option<&Request>) -> (Files, BTreeSet<Owner>) {
        let mut files = aside(|| self.paths.read_again(&self.attempted));
        let mut writing = BTreeSet::new();
        if request.is_none() && files == self.attempted {
            return (files, writing);
        }
        for attempt in 0..PATIENCE {
            // Whoever asks for a reload has most likely finished writing, but a team does not speak for the others.
            tokio::time::sleep(if matches!(request, Some(Request::All)) && attempt == 0 {
                SETTLE / 20
            } else {
                SETTLE
            })
            .await;
            let earlier = files;
            files = aside(|| self.paths.read_again(&earlier));
            writing = files.edited_since(&earlier);
            writing.extend(self.watch.being_written().iter().map(|path| self.paths.owner_of(path)));
            let is_ready = match request {
                Some(request) => !writing.iter().any(|owner| request.covers(owner)),
                None => writing.is_empty() || !files.edited_since(&self.attempted).is_subset(&writing),
            };
            if is_ready {
                break;
            }
        }
        (files.with(&writing, &self.attempted), writing)
    }
}
