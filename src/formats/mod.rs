//! The formats that data comes in and goes out in. Text in, values out; no I/O.

pub mod exposition;
pub mod gauges;
pub mod names;
pub mod notation;
pub mod otlp;
pub mod quoting;
pub mod records;
pub mod remote_write;
pub mod selectors;
pub mod senders;
pub mod timestamp;

use std::borrow::Cow;

use crate::readings::FUTURE_TOLERANCE;
use crate::time::Time;

/// A fault in data.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct LineError {
    pub line: usize,
    pub message: String,
}

impl LineError {
    /// A fault on the line of `text` that holds the byte at `offset`.
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> LineError {
        LineError { line: text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1, message: message.into() }
    }
}

/// Bytes as text with `\n` for line ends.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, LineError> {
    let text = text_of(bytes)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text })
}

/// Bytes as text: UTF-8, or whatever a byte order mark says.
pub fn text_of(bytes: &[u8]) -> Result<Cow<'_, str>, LineError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(LineError::at(&text, offset, "this is not UTF-8 text; save it as UTF-8"));
    }
    Ok(text)
}

/// Users' text in backticks for a message, cut short if it is long.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(80)];
    let ellipsis = if shown.len() < text.len() { "…" } else { "" };
    let one_line = crate::diagnostic::printable(shown).replace('\n', "\\n");
    format!("`{one_line}{ellipsis}`")
}

/// Why a sample or an event is refused whose time is too far ahead.
#[derive(Debug, thiserror::Error)]
#[error("the time {0} is more than {FUTURE_TOLERANCE} in the future")]
pub struct InTheFuture(pub Time);

/// Thanos says under `warnings` that a store is missing, but notes on the query itself stand there too.
pub fn is_harmless_warning(warning: &str) -> bool {
    warning.starts_with("PromQL info:") || (warning.starts_with("PromQL warning:") && warning.contains("sort"))
}
