//! Format 1's reasons, with the words that 0.1.0 had for them.

use serde::Deserialize;

use super::common::Time;
use crate::node::format::frame::reasons::{Grade, Reason, ReasonNumbers};

#[derive(Clone, Copy, Deserialize)]
pub enum Partial {
    Warming,
    Missing,
}

impl Partial {
    fn text(self) -> &'static str {
        match self {
            Partial::Warming => "its window began before collection did",
            Partial::Missing => "some of its series are unknown",
        }
    }

    pub fn number(self, reasons: &mut ReasonNumbers) -> u32 {
        let remedy = match self {
            Partial::Warming => "the window has filled",
            Partial::Missing => "those are known",
        };
        reasons.add(Reason { text: self.text().into(), grade: Grade::Partial.into(), remedy: remedy.into() })
    }
}

#[derive(Deserialize)]
pub enum Unknown {
    NoSeries(String),
    Stale(String, Time),
    EmptyWindow(String),
    OneSample(String),
    NotFinite(String),
    NoPartner(String),
    Ambiguous(String),
    Pending(String),
    Source(String),
    Script(String),
    NoCapacity(String),
    Restarted,
    Partial(Partial),
}

impl Unknown {
    pub fn number(self, reasons: &mut ReasonNumbers) -> u32 {
        let text = match self {
            Unknown::NoSeries(metric) => format!("no series of {metric}"),
            Unknown::Stale(metric, since) => {
                let since = jiff::Timestamp::from_microsecond(since).unwrap_or(jiff::Timestamp::MAX);
                format!("no sample of {metric} since {since}")
            }
            Unknown::EmptyWindow(metric) => format!("no sample of {metric} in the window"),
            Unknown::OneSample(metric) => format!("{metric} has one sample in the window, and a rise takes two"),
            Unknown::NotFinite(metric) => format!("{metric} is not a finite number"),
            Unknown::NoPartner(metric) => format!("no series of {metric} goes with these labels"),
            Unknown::Ambiguous(metric) => format!("several series of {metric} go with these labels"),
            Unknown::Pending(metric) => format!("{metric} has not been computed yet"),
            Unknown::Source(text) | Unknown::Script(text) => text,
            Unknown::NoCapacity(target) => format!("the capacity of target {target} is not known"),
            Unknown::Restarted => "no sample has come since the host restarted".into(),
            Unknown::Partial(partial) => format!("a value is partial: {}", partial.text()),
        };
        reasons.add(Reason { text, grade: Grade::Unknown.into(), remedy: String::new() })
    }
}
