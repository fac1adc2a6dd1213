//! Samples and activity events as JSON: one object, an array, or one a line.

mod error;
mod object;
mod record;
mod tickets;
mod values;

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::value::RawValue;

pub use self::error::RecordError;
use self::object::Object;
pub use self::record::Record;
pub use self::tickets::{ticket_claim, ticket_request};
pub use self::values::{observation, seconds, work};
use super::timestamp::TimeReader;
use super::{LineError, quoted};
use crate::time::Time;

/// A string, or what Python writes for a number that JSON cannot hold.
static BARE_NON_FINITE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).ok());

pub fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let Some(inside) = text.strip_prefix('{') else { return text.starts_with('[') };
    // Prometheus text may begin with a quoted name in braces too, but never has a colon after it.
    match crate::metrics::unquote(inside.trim_start()) {
        Some((_, after_key)) => after_key.trim_start().starts_with(':'),
        None => true,
    }
}

/// Hands each record to `take`. One without a time gets `now`, or else is a fault.
pub fn read<E: Display>(
    text: &str,
    times: &TimeReader,
    now: Option<Time>,
    mut take: impl FnMut(Record) -> Result<(), E>,
) -> Result<(), LineError> {
    let text = &*quote_non_finite(text);
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(document) = documents.next() {
        let document = document.map_err(|error| syntax_error(text, documents.byte_offset(), &error))?;
        let items = if document.get().starts_with('[') {
            serde_json::from_str(document.get()).unwrap_or_default()
        } else {
            vec![document]
        };
        for item in items {
            let record = Object::new(item).and_then(|object| Record::of(&object, times, now));
            if let Some(record) = record.map_err(|error| fault_in(text, item, error))? {
                take(record).map_err(|error| fault_in(text, item, error))?;
            }
        }
    }
    Ok(())
}

/// `item` must be a slice of `text`, since its address gives its line.
fn fault_in(text: &str, item: &RawValue, fault: impl Display) -> LineError {
    let offset = item.get().as_ptr().addr() - text.as_ptr().addr();
    LineError::at(text, offset, fault.to_string())
}

/// Puts a bare `NaN` or `Infinity` in quotes, which makes it valid JSON.
fn quote_non_finite(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let Some(pattern) = &*BARE_NON_FINITE else { return text.into() };
    pattern.replace_all(text, |found: &Captures| match found.get(1) {
        Some(bare) => format!("\"{}\"", bare.as_str()),
        None => found[0].to_string(),
    })
}

/// A fault in the document that begins after `offset`.
fn syntax_error(text: &str, offset: usize, error: &serde_json::Error) -> LineError {
    let start = text.len() - text[offset..].trim_start().len();
    let first_line = text[start..].lines().next().unwrap_or_default();
    // With one record a line, the parser notices only on the next line that this one was cut short.
    if first_line.starts_with('{') && first_line.contains(':') {
        LineError::at(text, start, format!("not valid JSON: {}", quoted(first_line)))
    } else {
        LineError { line: error.line(), message: format!("not valid JSON: {error}") }
    }
}
