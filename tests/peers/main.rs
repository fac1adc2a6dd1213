//! Tests against the real programs that Trimtab works with. A program that is not on PATH fails its test.

mod alertmanager;
mod backfill;
mod brokers;
mod browser;
mod client;
mod clock;
mod connections;
mod console;
mod controls;
mod deploy;
mod exports;
mod failover;
mod form;
mod git;
mod import;
mod kubernetes;
mod openapi;
mod opentelemetry;
mod pairs;
mod prometheus;
mod promql;
mod redis;
mod report;
#[path = "../support/mod.rs"]
mod support;
mod takeover;
mod tutorial;
mod webhooks;
