//! Which characters of one value are secret.

use std::collections::BTreeSet;
use std::ops::Range;

use url::Url;

/// A part of a value to hide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cover {
    Everything,
    AfterFirstWord,
    AfterFirstColon,
    /// The value is a URL: its user, password and query.
    Login,
    /// The value is a URL: those and its path, which is the key to many a webhook.
    Path,
    /// The same two for each URL that stands among other words.
    LoginsInText,
    PathsInText,
}

/// A character of a value, and the bytes that spell it. An escape takes several.
pub struct Letter {
    pub meaning: char,
    pub place: Range<usize>,
}

impl Letter {
    /// For text without escapes, which begins at `offset`.
    pub fn all(text: &str, offset: usize) -> Vec<Letter> {
        let letter =
            |(at, meaning): (usize, char)| Letter { meaning, place: offset + at..offset + at + meaning.len_utf8() };
        text.char_indices().map(letter).collect()
    }
}

/// The bytes to cross out. White space is never among them, since YAML's layout rests on it.
pub fn find(letters: &[Letter], covers: &BTreeSet<Cover>) -> Vec<Range<usize>> {
    let value: Vec<char> = letters.iter().map(|letter| letter.meaning).collect();
    let parts = covers.iter().flat_map(|cover| cover.parts(&value));
    let hidden = parts.flat_map(|part| letters.get(part).unwrap_or_default());
    hidden.filter(|letter| !letter.meaning.is_ascii_whitespace()).map(|letter| letter.place.clone()).collect()
}

impl Cover {
    fn parts(self, value: &[char]) -> Vec<Range<usize>> {
        let start = match self {
            Cover::Everything => 0,
            Cover::AfterFirstWord => first(value, first(value, 0, |c| !c.is_whitespace()), char::is_whitespace),
            Cover::AfterFirstColon => first(value, 0, |c| c == ':') + 1,
            Cover::Login => return in_url(value, false),
            Cover::Path => return in_url(value, true),
            Cover::LoginsInText => return in_text(value, false),
            Cover::PathsInText => return in_text(value, true),
        };
        let rest = start..value.len();
        vec![rest]
    }
}

/// The position of the first character from `start` on that passes the test, or else the end.
fn first(value: &[char], start: usize, test: impl Fn(char) -> bool) -> usize {
    (start..value.len()).find(|&at| test(value[at])).unwrap_or(value.len())
}

fn scheme_mark(value: &[char]) -> Option<usize> {
    value.windows(3).position(|three| three == [':', '/', '/'])
}

fn in_text(text: &[char], with_path: bool) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut offset = 0;
    for word in text.split(|&c| c.is_whitespace() || "\"'`".contains(c)) {
        if let Some(mark) = scheme_mark(word) {
            let scheme = word[..mark].iter().rposition(|c| !c.is_ascii_alphanumeric()).map_or(0, |before| before + 1);
            let start = offset + scheme;
            parts.extend(
                in_url(&word[scheme..], with_path).into_iter().map(|part| start + part.start..start + part.end),
            );
        }
        offset += word.len() + 1;
    }
    parts
}

/// A valid URL stays valid. The value may also be no URL at all, as errors are about those.
fn in_url(url: &[char], with_path: bool) -> Vec<Range<usize>> {
    let start = match after_scheme(url) {
        Some(start) => start,
        // It could be the key alone.
        None if with_path => return Cover::Everything.parts(url),
        None => 0,
    };
    let host_end = first(url, start, |c| "/\\?#".contains(c));
    let holds_a_second_url = scheme_mark(&url[host_end..]).is_some();
    let last_public = if with_path || holds_a_second_url { host_end } else { first(url, start, |c| "?#".contains(c)) };
    let tail = last_public + 1..url.len();
    let mut parts = vec![tail];

    let is_valid = Url::parse(url.iter().collect::<String>().trim()).is_ok_and(|url| url.has_host());
    // A password with a `/` in it seems to end the host early, which is often what makes the URL invalid.
    let login_limit = if is_valid { host_end } else { url.len() };
    if let Some(at_sign) = (start..login_limit).rfind(|&at| url[at] == '@') {
        parts.push(start..at_sign);
    }
    if !is_valid {
        parts.push(first(url, start, char::is_whitespace)..url.len());
    }
    parts
}

/// Where the user or else the host begins. After `http:`, a URL parser takes any number of slashes.
fn after_scheme(url: &[char]) -> Option<usize> {
    let start = first(url, 0, |c| !c.is_whitespace());
    let colon = first(url, start, |c| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
    let scheme = url[start..colon].iter().collect::<String>().to_lowercase();
    let is_scheme =
        url.get(colon) == Some(&':') && (url.get(colon + 1) == Some(&'/') || scheme == "http" || scheme == "https");
    is_scheme.then(|| first(url, colon + 1, |c| !"/\\".contains(c) && !c.is_whitespace()))
}
