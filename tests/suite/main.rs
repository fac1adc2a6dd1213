//! The tests that need nothing but cargo.

mod admission;
mod cases;
mod check;
mod delivery;
mod durability;
mod engine;
mod guards;
mod host;
mod properties;
mod recipes;
mod reload;
mod replay;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod tickets;
