//! The one engine behind `run`, `replay` and `test`: a [`Stream`] of policies with its samples and ticks. Time is an
//! argument and effects are returned, so the same input gives the same decisions.

mod carried;
mod controls;
mod failures;
mod forgetting;
mod renaming;
mod routes;
mod schedule;
mod snapshot;
mod stream;

pub use carried::{Carried, RemovedTargets};
pub use controls::Lead;
pub use routes::{LastFetch, Route, Routes};
pub use snapshot::{Counters, Snapshot, States};
pub use stream::{Budgets, Input, Setting, Stream};
