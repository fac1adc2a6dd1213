//! The protocols of a host, with no I/O, no threads and no clock. Drivers tell a [`Node`] and its [`Worker`]s the time
//! and what has happened, and ask them what to do next. `host` drives them for real, and `tests/sim` in memory.

mod addressing;
mod clock;
mod command;
mod commit;
mod coordinator;
mod election;
mod engine;
mod failover;
mod following;
pub mod format;
mod journal;
mod loaded;
mod machine;
mod message;
mod mirror;
mod notification;
mod outbox;
mod receipt;
mod recorder;
mod recovery;
mod reload;
mod retry;
mod site;
mod tickets;
mod turns;
mod worker;

pub use self::clock::ClockReading;
pub use self::command::{Command, Intake};
pub use self::commit::{Commit, Frame};
pub use self::election::{Candidacy, Lease, LeaseCall};
pub use self::engine::Engine;
pub use self::journal::{Transaction, Unstored};
pub use self::loaded::Loaded;
pub use self::machine::{Node, Settings, Signals};
pub use self::message::{Address, Content, Expected, Message};
pub use self::notification::{Life, Notification};
pub use self::outbox::{DeliveryCounts, NextDelivery};
pub use self::receipt::{Receipt, Rejection};
pub use self::recovery::{Recovered, Stored};
pub use self::reload::Reload;
pub use self::retry::DeliveryError;
pub use self::site::{Action, Load};
pub use self::tickets::{TicketCall, TicketName, TicketView};
pub use self::worker::Worker;
