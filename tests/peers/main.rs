//! Tests against the real programs that Trimtab works with. A program that is not on PATH fails its test.

mod git;
mod prometheus;
#[path = "../support/mod.rs"]
mod support;
