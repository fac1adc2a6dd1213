//! An alert in a frame.

use prost::{Message, Oneof};

use super::columnar::{Cells, Columnar};
use super::reasons::{ReasonNumbers, Reasons};
use super::value::{live_terms, stored_terms};
use crate::evidence::Unknown;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::Error;
use crate::node::format::records::control::Silences;
use crate::rules::{self, AlertState};
use crate::time::Time;

#[derive(Message)]
pub struct Alert {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(uint64, tag = 2)]
    pub signals: u64,
    /// A reason.
    #[prost(uint32, optional, tag = 3)]
    pub vacancy: Option<u32>,
    #[prost(sfixed64, optional, tag = 4)]
    pub ticked: Option<i64>,
    #[prost(sfixed64, optional, tag = 5)]
    pub heard: Option<i64>,
    #[prost(fixed64, tag = 6)]
    pub fingerprint: u64,
    #[prost(message, optional, tag = 7)]
    pub silences: Option<Silences>,
}

impl Alert {
    pub fn new(name: &str, live: &AlertState, reasons: &mut ReasonNumbers) -> Alert {
        Alert {
            name: name.into(),
            signals: live.signals.len() as u64,
            vacancy: live.vacancy.as_ref().map(|unknown| reasons.unknown(unknown)),
            ticked: live.ticked.map(Time::micros),
            heard: live.heard.map(Time::micros),
            fingerprint: live.fingerprint.0,
            silences: Silences::new(&live.silences),
        }
    }

    pub fn into_live(self, signals: OrderedMap<Labels, rules::Signal>, reasons: &Reasons) -> Result<AlertState, Error> {
        Ok(AlertState {
            signals,
            vacancy: reasons.optional_unknown(self.vacancy)?,
            ticked: self.ticked.map(Time::from_micros),
            heard: self.heard.map(Time::from_micros),
            fingerprint: Fingerprint(self.fingerprint),
            silences: Silences::live(self.silences)?,
        })
    }
}

#[derive(Message)]
pub struct Signal {
    #[prost(sfixed64, optional, tag = 1)]
    pub firing: Option<i64>,
    #[prost(uint32, tag = 2)]
    pub streak: u32,
    #[prost(sfixed64, tag = 3)]
    pub newest: i64,
    #[prost(oneof = "Evidence", tags = "4, 5, 6, 7, 8")]
    pub evidence: Option<Evidence>,
    #[prost(message, optional, tag = 9)]
    pub calm: Option<Calm>,
}

impl Signal {
    pub fn new(live: &rules::Signal, reasons: &mut ReasonNumbers) -> Signal {
        Signal {
            firing: live.firing.map(Time::micros),
            streak: live.streak,
            newest: live.newest.micros(),
            evidence: Some(Evidence::new(&live.evidence, reasons)),
            calm: live.calm.as_ref().map(|calm| Calm::new(calm, reasons)),
        }
    }

    pub fn into_live(self, reasons: &Reasons) -> Result<rules::Signal, Error> {
        Ok(rules::Signal {
            firing: self.firing.map(Time::from_micros),
            streak: self.streak,
            newest: Time::from_micros(self.newest),
            evidence: self.evidence.ok_or(Error::Missing("an alert's evidence"))?.into_live(reasons)?,
            calm: self.calm.map(|calm| calm.into_live(reasons)).transpose()?.map(Box::new),
            fired_on: None,
            awaited: None,
            has_lost_a_series: false,
        })
    }
}

#[derive(Message)]
pub struct Calm {
    #[prost(sfixed64, optional, tag = 1)]
    pub since: Option<i64>,
    #[prost(oneof = "Evidence", tags = "4, 5, 6, 7, 8")]
    pub all_clear: Option<Evidence>,
}

impl Calm {
    fn new(live: &rules::Calm, reasons: &mut ReasonNumbers) -> Calm {
        let all_clear = live.all_clear.as_ref().map(|found| Evidence::new(found, reasons));
        Calm { since: live.since.map(Time::micros), all_clear }
    }

    fn into_live(self, reasons: &Reasons) -> Result<rules::Calm, Error> {
        let all_clear = self.all_clear.map(|found| found.into_live(reasons)).transpose()?;
        Ok(rules::Calm { all_clear, since: self.since.map(Time::from_micros) })
    }
}

#[derive(Oneof)]
pub enum Evidence {
    /// A reason.
    #[prost(uint32, tag = 4)]
    Unknown(u32),
    #[prost(message, tag = 5)]
    When(When),
    #[prost(message, tag = 6)]
    Absent(Absent),
    #[prost(message, tag = 7)]
    Matched(Match),
    #[prost(message, tag = 8)]
    Unmatched(()),
}

#[derive(Message)]
pub struct When {
    #[prost(bool, tag = 1)]
    pub holds: bool,
    #[prost(sfixed64, tag = 2)]
    pub newest: i64,
    #[prost(double, repeated, tag = 3)]
    pub terms: Vec<f64>,
    /// A reason.
    #[prost(uint32, optional, tag = 4)]
    pub partial: Option<u32>,
}

#[derive(Message)]
pub struct Absent {
    #[prost(bool, tag = 1)]
    pub holds: bool,
    #[prost(sfixed64, tag = 2)]
    pub heard: i64,
}

#[derive(Message)]
pub struct Match {
    #[prost(sfixed64, tag = 1)]
    pub first: i64,
    #[prost(sfixed64, tag = 2)]
    pub last: i64,
}

impl Evidence {
    fn new(live: &Result<rules::Evidence, Unknown>, reasons: &mut ReasonNumbers) -> Evidence {
        match live {
            Err(unknown) => Evidence::Unknown(reasons.unknown(unknown)),
            Ok(rules::Evidence::When { holds, newest, terms, partial }) => Evidence::When(When {
                holds: *holds,
                newest: newest.micros(),
                terms: stored_terms(terms).collect(),
                partial: partial.as_ref().map(|partial| reasons.partial(partial)),
            }),
            Ok(rules::Evidence::Absent { holds, heard }) => {
                Evidence::Absent(Absent { holds: *holds, heard: heard.micros() })
            }
            Ok(rules::Evidence::Sequence(Some((first, last)))) => {
                Evidence::Matched(Match { first: first.micros(), last: last.micros() })
            }
            Ok(rules::Evidence::Sequence(None)) => Evidence::Unmatched(()),
        }
    }

    fn into_live(self, reasons: &Reasons) -> Result<Result<rules::Evidence, Unknown>, Error> {
        Ok(match self {
            Evidence::Unknown(reason) => Err(reasons.unknown(reason)?),
            Evidence::When(When { holds, newest, terms, partial }) => Ok(rules::Evidence::When {
                holds,
                newest: Time::from_micros(newest),
                terms: live_terms(&terms),
                partial: reasons.optional_partial(partial)?,
            }),
            Evidence::Absent(Absent { holds, heard }) => {
                Ok(rules::Evidence::Absent { holds, heard: Time::from_micros(heard) })
            }
            Evidence::Matched(Match { first, last }) => {
                Ok(rules::Evidence::Sequence(Some((Time::from_micros(first), Time::from_micros(last)))))
            }
            Evidence::Unmatched(()) => Ok(rules::Evidence::Sequence(None)),
        })
    }
}

impl Columnar for Alert {
    fn cells(&mut self, cells: &mut impl Cells) {
        cells.optional_time(&mut self.ticked);
        cells.optional_time(&mut self.heard);
    }
}

impl Columnar for Signal {
    fn cells(&mut self, cells: &mut impl Cells) {
        cells.streak(&mut self.streak);
        cells.time(&mut self.newest);
        let all_clear = self.calm.as_mut().and_then(|calm| calm.all_clear.as_mut());
        for evidence in self.evidence.iter_mut().chain(all_clear) {
            match evidence {
                Evidence::When(When { newest, terms, .. }) => {
                    cells.time(newest);
                    for term in terms {
                        cells.number(term);
                    }
                }
                Evidence::Absent(Absent { heard, .. }) => cells.time(heard),
                Evidence::Unknown(_) | Evidence::Matched(_) | Evidence::Unmatched(()) => {}
            }
        }
    }
}
