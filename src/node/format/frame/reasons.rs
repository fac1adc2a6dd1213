//! A frame's table of reasons. A reason is only ever shown again, so it is stored as its words, and `Unknown` and
//! `Lack` are no part of the format.

use std::sync::Arc;

use foldhash::HashMap;
use prost::Message;

use crate::evidence::{self, Lack, Leeway, Partial, Unknown};
use crate::metrics::OrderedSet;
use crate::node::format::{Error, stored_enum};

stored_enum!(Grade for evidence::Grade { Unknown = 0, Partial = 1, Idle = 2, Whole = 3 });

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Reason {
    #[prost(string, tag = 1)]
    pub text: String,
    #[prost(enumeration = "Grade", tag = 2)]
    pub grade: i32,
    /// Of what is partial: when it will be whole.
    #[prost(string, tag = 3)]
    pub remedy: String,
}

/// Numbers the reasons while a frame is written.
#[derive(Default)]
pub struct ReasonNumbers {
    reasons: OrderedSet<Reason>,
    // Many instances share a reason, which these keep from being put into words for each.
    unknowns: HashMap<Unknown, u32>,
    lacks: HashMap<Lack, u32>,
}

impl ReasonNumbers {
    pub fn unknown(&mut self, unknown: &Unknown) -> u32 {
        if let Unknown::Partial(partial) = unknown {
            return self.partial(partial);
        } else if let Some(&number) = self.unknowns.get(unknown) {
            return number;
        }
        let reason = Reason { text: unknown.to_string(), grade: Grade::number(unknown.grade()), remedy: String::new() };
        let number = self.add(reason);
        self.unknowns.insert(unknown.clone(), number);
        number
    }

    pub fn partial(&mut self, Partial { lack, .. }: &Partial) -> u32 {
        if let Some(&number) = self.lacks.get(lack) {
            return number;
        }
        let number = self.add(Reason { text: lack.to_string(), grade: Grade::Partial.into(), remedy: lack.remedy() });
        self.lacks.insert(lack.clone(), number);
        number
    }

    pub fn add(&mut self, reason: Reason) -> u32 {
        self.reasons.insert_full(reason).0 as u32
    }

    pub fn into_reasons(self) -> Vec<Reason> {
        self.reasons.into_iter().collect()
    }
}

/// The reasons of a frame that is read.
pub struct Reasons(Vec<Unknown>);

impl Reasons {
    pub fn new(reasons: Vec<Reason>) -> Result<Reasons, Error> {
        let recall = |Reason { text, grade, remedy }| {
            Ok(match Grade::live(grade)? {
                evidence::Grade::Partial => {
                    let lack = Lack::Recalled { reason: text.into(), remedy: remedy.into() };
                    Unknown::Partial(Partial::new(lack, Leeway::AS_SEEN))
                }
                grade => Unknown::Recalled(text.into(), grade),
            })
        };
        reasons.into_iter().map(recall).collect::<Result<_, Error>>().map(Reasons)
    }

    pub fn unknown(&self, number: u32) -> Result<Unknown, Error> {
        self.0.get(number as usize).cloned().ok_or(Error::Missing("a reason"))
    }

    pub fn optional_unknown(&self, number: Option<u32>) -> Result<Option<Unknown>, Error> {
        number.map(|number| self.unknown(number)).transpose()
    }

    pub fn optional_partial(&self, number: Option<u32>) -> Result<Option<Arc<Partial>>, Error> {
        match self.optional_unknown(number)? {
            Some(Unknown::Partial(partial)) => Ok(Some(partial)),
            Some(_) => Err(Error::Missing("what a value lacks")),
            None => Ok(None),
        }
    }
}
