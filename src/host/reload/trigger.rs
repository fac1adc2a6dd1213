//! How the API asks for a load, and learns how loading has gone.

use std::collections::BTreeMap;

use tokio::sync::{mpsc, oneshot, watch};

use super::edits::Request;
use crate::loader::{Owner, Paths};
use crate::metrics::Name;
use crate::node::{Rejection, UndoError};
use crate::policy::Changes;
use crate::views::RolledBack;

pub enum Call {
    Reload(Request),
    /// With no owner named, it is for those of the last change. With a `hash`, only if the policies still have that.
    RollBack {
        only: Option<Owner>,
        hash: Option<String>,
        reason: Option<Name>,
    },
    /// With no owner named, it ends every rollback.
    RollForward {
        only: Option<Owner>,
        reason: Option<Name>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error("{0}")]
    Policies(String),
    #[error("the policy files are still being written")]
    Unsettled,
    #[error("the host is stopping")]
    Stopping,
    #[error(transparent)]
    Undo(#[from] UndoError),
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// Why the files of these owners are not the ones that run.
pub type Errors = BTreeMap<Owner, String>;
pub(super) type Reply = oneshot::Sender<Result<Changes, ReloadError>>;

#[derive(Clone)]
pub struct Trigger {
    pub(super) calls: mpsc::Sender<(Call, Reply)>,
    pub errors: watch::Receiver<Errors>,
    pub rollbacks: watch::Receiver<Vec<RolledBack>>,
    /// What a reload reads.
    pub paths: Paths,
}

impl Trigger {
    pub async fn call(&self, call: Call) -> Result<Changes, ReloadError> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.calls.send((call, reply)).await;
        outcome.await.unwrap_or(Err(ReloadError::Stopping))
    }
}
