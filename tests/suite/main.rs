//! The tests that need nothing but cargo.

mod cases;
mod check;
mod engine;
mod host;
mod properties;
mod reload;
mod replay;
#[path = "../support/mod.rs"]
mod support;
