//! Why there is nothing to tune.

use std::io;

use super::MOST_SETTINGS;
use super::edit::BadEdit;
use super::grid::NotLoaded;
use super::key::BadName;
use super::search::LeftOut;
use crate::metrics::Name;
use crate::time::{Duration, Time};

#[derive(Debug, thiserror::Error)]
pub enum TuningError {
    #[error("cannot vary {0}: {1}")]
    Name(String, BadName),
    #[error("cannot vary {0}: {1}")]
    Edit(String, BadEdit),
    #[error("{0} is varied twice; give all its values in one --vary, with commas between them")]
    Twice(String),
    #[error(
        "{0} values make more than {MOST_SETTINGS} settings; give the ranges a step, as in 5..50:5, and then search \
         again around the best"
    )]
    TooMany(String),
    #[error("no setting changes what a target does; vary a key of a target or its rules, or a parameter that they use")]
    NoEffect,
    #[error("there is no setting to try. The first that is left out is {}: {}", .0.first, .0.reason)]
    NothingToTry(LeftOut),
    #[error("there is no target `{name}`; the policies have: {all}")]
    NoTarget { name: String, all: String },
    #[error("no setting changes what target {0} does")]
    Unaffected(Name),
    #[error(
        "target {name} has no model, so nothing tells how well a setting serves. Give it `model: {{demand: METRIC, \
         each: N}}`, with the work that comes in and how much of it one unit can serve, and with `utilization: METRIC` \
         or `backlog: METRIC` if its rules read those{}",
        if *has_others { ". Or name the others with --target" } else { "" }
    )]
    NoModel { name: Name, has_others: bool },
    #[error("from {from} to {to} is too short to choose on one part and check on the other")]
    TooShort { from: Time, to: Time },
    #[error(
        "the demand of target {name} is unknown for most of the time from {from} to {to}, so there is too little to \
         choose on{}",
        warnings.iter().map(|warning| format!("\n  {warning}")).collect::<String>()
    )]
    NoDemand { name: Name, from: Time, to: Time, warnings: Vec<String> },
    #[error("{runs} replays from {from} to {to} would take hours; check those times, or try fewer settings")]
    TooLong { from: Time, to: Time, runs: usize },
    #[error("a --wait of {wait} is too long to check on this history; give at most {longest}, or more history")]
    LongWait { wait: Duration, longest: Duration },
    #[error(
        "under the present policy, the work of target {name} waits too long to take that as the goal; give a --wait of \
         at most {longest}"
    )]
    NoWait { name: Name, longest: Duration },
    #[error("the present policy serves only {served} of the demand of target {name}, which is no goal; give --serve")]
    LowGoal { name: Name, served: String },
    #[error("{0}")]
    Replay(String),
    #[error(transparent)]
    NotLoaded(#[from] NotLoaded),
    #[error(transparent)]
    Io(#[from] io::Error),
}
