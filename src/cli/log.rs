//! The host's log. Names, labels and reasons come from users, so they are made harmless here, for every entry at once.

use std::fmt;
use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::Format;

/// Begins each further line of an entry. An entry itself begins with its time, so neither can pass for the other.
const CONTINUATION: &str = "    | ";

/// Sends the log to standard error from now on.
pub fn start(format: Format, level: LevelFilter) {
    // A log that cannot be written, as on a full disk, must not stop the host.
    let log =
        tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(std::io::stderr).with_target(false);
    let log = match format {
        Format::Text => log.with_ansi(std::io::stderr().is_terminal()).fmt_fields(EscapedText).boxed(),
        Format::Json => log.json().flatten_event(true).map_event_format(EscapedJson).boxed(),
    };
    // Only our own: libraries log URLs and headers, which may hold secrets.
    let filter = Targets::new().with_target("trimtab", level);
    tracing_subscriber::registry().with(log).with(filter).init();
}

/// Whether a terminal or a log viewer may act on a character instead of showing it.
fn steers_display(c: char) -> bool {
    let breaks_line = matches!(c, '\u{2028}' | '\u{2029}');
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || breaks_line || reorders_text
}

/// The message and the fields of an entry in the text log.
struct EscapedText;

impl<'w> FormatFields<'w> for EscapedText {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        let mut text = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut text), fields)?;
        for c in text.trim_end_matches('\n').chars() {
            if c == '\n' {
                write!(writer, "\n{CONTINUATION}")?;
            } else if steers_display(c) {
                write!(writer, "{}", c.escape_default())?;
            } else {
                writer.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// An entry in the JSON log. JSON escapes only the characters below a space, and this escapes the rest in the same way.
struct EscapedJson<F>(F);

impl<S, N, F> FormatEvent<S, N> for EscapedJson<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    F: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        for c in line.trim_end_matches('\n').chars() {
            if steers_display(c) {
                write!(writer, "\\u{:04x}", u32::from(c))?;
            } else {
                writer.write_char(c)?;
            }
        }
        writeln!(writer)
    }
}
