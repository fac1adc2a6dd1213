//! Closes the loop of a replay: works out from demand and capacity the metrics that depend on both, and measures the
//! service. To the engine, this is one more source of samples.

mod binding;
mod capacity;
mod closed_loop;
mod demand;
mod demand_reader;
mod interval;
mod meter;
mod queue;
mod series;
mod service;
mod simulation;

pub use binding::{ModelBinding, ModelSource};
pub use demand::DemandStep;
pub use demand_reader::DemandReader;
pub use interval::{Load, ServedInterval};
pub use meter::{Meter, Meters, is_change};
pub use service::{Queueing, Service};
pub use simulation::{DemandFeed, Simulation};
