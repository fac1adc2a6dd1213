//! Closes the loop of a replay: works out from demand and capacity the metrics that depend on both, and measures the
//! service. To the engine, this is one more source of samples.

mod capacity;
mod closed_loop;
mod meter;
mod plan;
mod queue;
mod series;
mod service;
mod simulation;
mod step;

pub use meter::{Meter, Meters};
pub use plan::{Basis, Plan};
pub use service::{Queueing, Service};
pub use simulation::Simulation;
pub use step::{Load, Step};
