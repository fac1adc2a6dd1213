//! The message of a whole frame.

use prost::Message;

use super::alert::{Alert, Signal};
use super::reasons::Reason;
use super::rule::{Instance, Rule};
use super::target::{Capacity, Target};
use super::watchdog::{Queue, Watchdog};

#[derive(Message)]
pub struct Frame {
    /// One for each instance: first those of the rules, and then of the targets, the watchdogs and the alerts.
    #[prost(bytes, repeated, tag = 1)]
    pub labels: Vec<Vec<u8>>,
    /// Why values are not whole. Each is here once, and is referred to by its position.
    #[prost(message, repeated, tag = 2)]
    pub reasons: Vec<Reason>,
    #[prost(message, repeated, tag = 3)]
    pub rules: Vec<Rule>,
    #[prost(message, repeated, tag = 4)]
    pub instances: Vec<Instance>,
    #[prost(message, repeated, tag = 5)]
    pub targets: Vec<Target>,
    #[prost(message, repeated, tag = 6)]
    pub capacities: Vec<Capacity>,
    #[prost(message, repeated, tag = 7)]
    pub watchdogs: Vec<Watchdog>,
    #[prost(message, repeated, tag = 8)]
    pub queues: Vec<Queue>,
    #[prost(message, repeated, tag = 9)]
    pub alerts: Vec<Alert>,
    #[prost(message, repeated, tag = 10)]
    pub signals: Vec<Signal>,
}

/// The tags of [`Frame`].
pub mod tag {
    pub const LABELS: u32 = 1;
    pub const REASONS: u32 = 2;
    pub const RULES: u32 = 3;
    pub const INSTANCES: u32 = 4;
    pub const TARGETS: u32 = 5;
    pub const CAPACITIES: u32 = 6;
    pub const WATCHDOGS: u32 = 7;
    pub const QUEUES: u32 = 8;
    pub const ALERTS: u32 = 9;
    pub const SIGNALS: u32 = 10;
}
