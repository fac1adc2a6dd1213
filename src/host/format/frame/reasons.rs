//! A frame's table of reasons. A reason is only ever shown again, so it is stored as its text, and `Unknown` and
//! `Partial` are no part of the format.

use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use crate::host::format::Error;
use crate::metrics::{OrderedSet, Partial, Unknown};

/// Numbers the reasons while a frame is written.
#[derive(Default)]
pub struct ReasonNumbers {
    texts: OrderedSet<String>,
    // Many instances share a reason, which these keep from being put into words for each.
    unknowns: HashMap<Unknown, u32>,
    partials: HashMap<Partial, u32>,
}

impl ReasonNumbers {
    pub fn unknown(&mut self, unknown: &Unknown) -> u32 {
        number(unknown, &mut self.unknowns, &mut self.texts)
    }

    pub fn partial(&mut self, partial: &Partial) -> u32 {
        number(partial, &mut self.partials, &mut self.texts)
    }

    pub fn text(&mut self, text: String) -> u32 {
        self.texts.insert_full(text).0 as u32
    }

    pub fn into_texts(self) -> Vec<String> {
        self.texts.into_iter().collect()
    }
}

fn number<T: Clone + Display + Eq + Hash>(
    reason: &T,
    known: &mut HashMap<T, u32>,
    texts: &mut OrderedSet<String>,
) -> u32 {
    if let Some(&number) = known.get(reason) {
        return number;
    }
    let number = texts.insert_full(reason.to_string()).0 as u32;
    known.insert(reason.clone(), number);
    number
}

/// The reasons of a frame that is read.
pub struct Reasons(Vec<Arc<str>>);

impl Reasons {
    pub fn new(texts: Vec<String>) -> Reasons {
        Reasons(texts.into_iter().map(Arc::from).collect())
    }

    fn text(&self, number: u32) -> Result<&Arc<str>, Error> {
        self.0.get(number as usize).ok_or(Error::Missing("a reason"))
    }

    pub fn unknown(&self, number: u32) -> Result<Unknown, Error> {
        Ok(Unknown::Recalled(self.text(number)?.clone()))
    }

    pub fn optional_unknown(&self, number: Option<u32>) -> Result<Option<Unknown>, Error> {
        number.map(|number| self.unknown(number)).transpose()
    }

    pub fn partial(&self, number: u32) -> Result<Partial, Error> {
        let is_warming = **self.text(number)? == Partial::Warming.to_string();
        Ok(if is_warming { Partial::Warming } else { Partial::Missing })
    }
}
