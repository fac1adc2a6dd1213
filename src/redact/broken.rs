//! What to hide in a file that is not YAML, beyond what the parser could tell before it gave up.
//!
//! Even what it told may be wrong: a quote that is not closed makes the next sections part of a harmless value. So this
//! goes by lines, and hides the values on every line that it cannot show to be harmless.

use std::ops::Range;

use super::cover::{self, Cover, Letter};
use super::places::suggests_a_secret;
use crate::policy::FILE;

/// They are what a syntax error is about, so they stay.
const PUNCTUATION: &str = "{}[],\"'";

pub fn doubtful_words(text: &str, fault: usize, fault_is_in_a_secret: bool) -> Vec<Range<usize>> {
    let mut hidden = Vec::new();
    let mut section_is_public = false;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        if line.starts_with(|c: char| !c.is_whitespace() && c != '#') {
            let section = line.split_once(':').and_then(|(name, _)| FILE.key(name));
            section_is_public = section.is_some_and(|section| !section.shape.holds_secrets());
        }
        let is_harmless = if end <= fault && end < text.len() {
            section_is_public
        } else if start <= fault {
            section_is_public && !fault_is_in_a_secret && !hints_at_a_secret(line)
        } else {
            false
        };
        if is_harmless {
            hidden.extend(cover::find(&Letter::all(line, start), &[Cover::PathsInText].into()));
        } else {
            let values = words(line).filter(|word| !is_key(line, word));
            hidden.extend(values.map(|word| start + word.start..start + word.end));
        }
        start = end;
    }
    hidden
}

/// Whether the line has a key that leads to a secret, or an anchor, which an alias may make one, or a comment.
fn hints_at_a_secret(line: &str) -> bool {
    words(line).map(|word| &line[word]).any(|word| {
        let is_anchor = word.starts_with('&') && word != "&&";
        is_anchor || word.starts_with('#') || word.split_once(':').is_some_and(|(key, _)| suggests_a_secret(key))
    })
}

fn words(line: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    line.split(|c: char| c.is_ascii_whitespace() || PUNCTUATION.contains(c)).filter_map(move |word| {
        let place = start..start + word.len();
        // Every separator is one byte.
        start = place.end + 1;
        (!word.is_empty()).then_some(place)
    })
}

/// Whether the word is a name and a colon, at the start of the line or of an entry in `{…}`.
fn is_key(line: &str, word: &Range<usize>) -> bool {
    let before = line[..word.start].trim_end();
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    (before.is_empty() || before.ends_with(['{', ','])) && line[word.clone()].strip_suffix(':').is_some_and(is_name)
}
