//! The running host: the drivers of a [`Node`](crate::node::Node), and the only place with threads, sockets, a disk and
//! a clock.

mod api;
mod board;
mod child;
pub mod client;
mod clock;
pub mod credentials;
mod crew;
mod delivery;
mod kubernetes;
mod lease;
mod left_out;
mod load_gauges;
mod pulse;
mod reload;
mod run;
mod settings;
mod shared;
mod sources;
mod store;
mod stream_driver;
mod streams;
mod supervisor;
mod telemetry;

pub use self::clock::now;
pub use self::run::{Failure, run};
pub use self::settings::Settings;
pub use self::sources::{Error as SourceError, range};
