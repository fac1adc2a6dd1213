//! The syntax of one line: a series, a value, and perhaps a timestamp.

use std::borrow::Cow;

use super::batch::Overfull;
use crate::formats::{InTheFuture, quoted};
use crate::metrics::{LabelError, unquote};

const MOST_LABELS: usize = 1_000;

pub type Pairs<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

/// What can be wrong with a line.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("expected {expected} in {}", quoted(.line))]
    Syntax { expected: &'static str, line: Box<str> },
    #[error(transparent)]
    Labels(#[from] LabelError),
    #[error("the sample has no value")]
    NoValue,
    #[error("{} is not a number", quoted(.0))]
    NotANumber(String),
    #[error("{} is not a timestamp", quoted(.0))]
    NotATimestamp(String),
    #[error("{} follows the timestamp", quoted(.0))]
    AfterTimestamp(String),
    #[error(transparent)]
    InTheFuture(#[from] InTheFuture),
    #[error(transparent)]
    Overfull(#[from] Overfull),
}

/// A string in double quotes, and what follows it.
fn string(text: &str) -> Option<(Cow<'_, str>, &str)> {
    if text.starts_with('"') { unquote(text) } else { None }
}

/// A name, bare or in quotes, and what follows it.
fn label_name(text: &str) -> (Cow<'_, str>, &str) {
    string(text).unwrap_or_else(|| {
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(text.len());
        (text[..end].into(), &text[end..])
    })
}

/// Reads the labels after a bare name, or the braces that hold a quoted one. The error is what was expected.
pub fn series<'a>(bare_name: &'a str, text: &'a str) -> Result<(Cow<'a, str>, Pairs<'a>, &'a str), &'static str> {
    let mut name = Cow::from(bare_name);
    let mut pairs = Vec::new();
    let mut rest = text;
    if let Some(inside) = text.trim_ascii_start().strip_prefix('{') {
        rest = inside.trim_ascii_start();
        while !rest.starts_with('}') {
            let (label, after) = label_name(rest);
            if label.is_empty() {
                return Err("a label name or `}`");
            }
            if let Some(after) = after.trim_ascii_start().strip_prefix('=') {
                let (value, after) = string(after.trim_ascii_start()).ok_or("a label value in double quotes")?;
                pairs.push((label, value));
                rest = after.trim_ascii_start();
            } else if name.is_empty() {
                name = label;
                rest = after.trim_ascii_start();
            } else {
                return Err("`=` after a label name");
            }
            if !rest.starts_with('}') {
                rest = rest.strip_prefix(',').ok_or("`,` or `}`")?.trim_ascii_start();
            }
            if pairs.len() > MOST_LABELS {
                return Err("fewer labels");
            }
        }
        rest = &rest[1..];
    }
    if name.is_empty() { Err("a metric name") } else { Ok((name, pairs, rest)) }
}

/// The value and the timestamp. An exemplar may follow them.
pub fn value_and_time(text: &str) -> Result<(f64, Option<f64>), Fault> {
    // Nearly every line has only a value, and need not be split into words.
    if let Ok(value) = text.parse() {
        return Ok((value, None));
    }
    let mut words = text.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
    let word = words.next().ok_or(Fault::NoValue)?;
    let value = word.parse().map_err(|_| Fault::NotANumber(word.into()))?;
    let Some(word) = words.next() else { return Ok((value, None)) };
    let time = word.parse().ok().filter(|time: &f64| time.is_finite());
    let time = time.ok_or_else(|| Fault::NotATimestamp(word.into()))?;
    match words.next() {
        None => Ok((value, Some(time))),
        Some(extra) => Err(Fault::AfterTimestamp(extra.into())),
    }
}
