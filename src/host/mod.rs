//! The running host: the drivers of a [`Node`](crate::node::Node), and the only place with threads, sockets, a disk and
//! a clock.

mod api;
pub mod client;
mod clock;
mod delivery;
mod kubernetes;
mod lease;
mod pulse;
mod reload;
mod run;
mod settings;
mod shared;
mod sources;
mod store;
mod stream_thread;
mod streams;
mod supervisor;
mod telemetry;
mod watch;

use self::clock::before_next;
pub use self::clock::now;
pub use self::run::{Failure, run};
pub use self::settings::Settings;
use self::shared::Host;
pub use self::sources::{Error as SourceError, range};
