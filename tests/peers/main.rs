//! Tests against the real programs that Trimtab works with. A program that is not on PATH fails its test.

mod alertmanager;
mod git;
mod kubernetes;
mod prometheus;
#[path = "../support/mod.rs"]
mod support;
mod tutorial;
mod webhooks;
