//! A rule host for queues, workers and shared back ends. ARCHITECTURE.md is the map of these modules.

pub mod admission;
pub mod cli;
pub mod control;
pub mod decision;
pub mod diagnostic;
pub mod engine;
pub mod evidence;
pub mod expr;
pub mod fingerprint;
pub mod forecast;
pub mod formats;
pub mod host;
pub mod html;
pub mod import;
pub mod loader;
pub mod metrics;
pub mod node;
pub mod number;
pub mod offline;
pub mod policy;
pub mod probe;
pub mod readings;
pub mod redact;
pub mod rules;
pub mod time;
pub mod views;
