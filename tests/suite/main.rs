//! The tests that need nothing but cargo.

mod admission;
mod cases;
mod check;
mod clocks;
mod commands;
mod comparison;
mod damage;
mod delivery;
mod disk;
mod durability;
mod edits;
mod engine;
mod evidence;
mod guards;
mod handover;
mod host;
mod keys;
mod memory;
mod migration;
mod policy_tests;
mod preview;
mod probe;
mod properties;
mod recipes;
mod reload;
mod removals;
mod renewals;
mod replay;
mod restart;
mod secrets;
mod starting;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod tickets;
mod windows;
