//! Tests against the real programs that Trimtab works with. A program that is not on PATH fails its test.

mod alertmanager;
mod backfill;
mod browser;
mod client;
mod clock;
mod console;
mod controls;
mod deploy;
mod failover;
mod form;
mod git;
mod kubernetes;
mod openapi;
mod prometheus;
mod promql;
mod report;
#[path = "../support/mod.rs"]
mod support;
mod takeover;
mod tutorial;
mod webhooks;
