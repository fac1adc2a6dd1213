//! What someone types to find things: words, and labels as they are printed.

use std::sync::LazyLock;

use regex::Regex;

/// Spaces, commas and braces part the terms, unless they stand within quotes. A single quote opens only at the start of
/// a term or a value, since elsewhere it is an apostrophe.
static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"'[^"']*'|(?:"(?:[^"\\]|\\.)*"?|='[^"']*'|[^\s,{}"])+"#));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"((?:[^"\\]|\\.)*)"$|^'([^"']*)'$"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed, and tested")
}

/// A text is found if it has every term, in any letter case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search(Vec<Term>);

/// In lower case.
#[derive(Clone, Debug, PartialEq)]
enum Term {
    Word(String),
    /// A printed label, or its beginning: `queue="email"` or `queue="em`.
    Label(String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MalformedTerm {
    #[error("`{0}` is neither a word nor a label such as queue=\"email\"")]
    Label(String),
    #[error("`{0}` has a quote without its partner")]
    Quote(String),
}

impl Search {
    /// The terms that can be read, and what is wrong with the others.
    pub fn read(text: &str) -> (Search, Vec<MalformedTerm>) {
        let (mut terms, mut faults) = (Vec::new(), Vec::new());
        for written in TERM.find_iter(text) {
            match Term::read(written.as_str()) {
                Ok(term) => terms.push(term),
                Err(fault) => faults.push(fault),
            }
        }
        (Search(terms), faults)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The terms that a text lacks, to be looked for in another.
    pub fn beyond(&self, text: impl FnOnce() -> String) -> Search {
        if self.is_empty() {
            return Search::default();
        }
        let text = text().to_lowercase();
        Search(self.0.iter().filter(|term| !term.is_in(&text)).cloned().collect())
    }

    pub fn finds(&self, text: impl FnOnce() -> String) -> bool {
        if self.is_empty() {
            return true;
        }
        let text = text().to_lowercase();
        self.0.iter().all(|term| term.is_in(&text))
    }
}

impl Term {
    fn read(written: &str) -> Result<Term, MalformedTerm> {
        let text = written.to_lowercase();
        if let Some(phrase) = unquoted(&text) {
            return Ok(Term::Word(phrase.into()));
        }
        let Some((name, value)) = text.split_once('=') else {
            return if has_quote(&text) { Err(MalformedTerm::Quote(written.into())) } else { Ok(Term::Word(text)) };
        };
        if name.is_empty() || name.ends_with(['!', '<', '>']) || value.is_empty() || value.starts_with(['=', '~']) {
            return Err(MalformedTerm::Label(written.into()));
        }
        match unquoted(value) {
            Some(whole) => Ok(Term::Label(format!("{name}=\"{whole}\""))),
            None if has_quote(value) => Err(MalformedTerm::Quote(written.into())),
            None => Ok(Term::Label(format!("{name}=\"{value}"))),
        }
    }

    fn is_in(&self, text: &str) -> bool {
        match self {
            Term::Word(word) => text.contains(word),
            Term::Label(label) => {
                let begins_a_name = |at: usize| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
                text.match_indices(label).any(|(at, _)| begins_a_name(at))
            }
        }
    }
}

fn has_quote(text: &str) -> bool {
    text.contains('"') || text.starts_with('\'')
}

fn unquoted(text: &str) -> Option<&str> {
    let found = QUOTED.captures(text)?;
    Some(found.get(1).or(found.get(2))?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Labels;

    const TEXT: &str = r#"rule Backlog{dead_queue="sms",queue="Email",zone="eu, west"} is not due, as it's late"#;

    #[test]
    fn words_and_labels_are_found_as_people_write_them() {
        for (written, is_found) in [
            ("backl RULE", true),
            (r#"queue="email""#, true),
            ("queue='email'", true),
            ("{queue='email',zone='eu, west'}", true),
            ("'not due'", true),
            ("'due not'", false),
            ("it's backlog it's", true),
            ("Queue=em", true),
            (r#"backlog{queue="Email",zone="eu, west"}"#, true),
            (r#""not due""#, true),
            (r#""due not""#, false),
            (r#"queue="em""#, false),
            ("queue=sms", false),
            ("backlog other", false),
        ] {
            let (search, faults) = Search::read(written);
            assert_eq!((search.finds(|| TEXT.into()), faults), (is_found, Vec::new()), "{written}");
        }
    }

    #[test]
    fn a_malformed_term_is_named_and_the_others_are_kept() {
        for malformed in [
            "queue=",
            "=email",
            "queue!=sms",
            r#"queue=~"e.*""#,
            r#"queue="email"#,
            r#"que"ue"#,
            "queue='email",
            "'due",
        ] {
            let (search, faults) = Search::read(&format!("backlog {malformed}"));
            assert!(search.finds(|| "backlog".into()) && !search.finds(|| "other".into()), "{malformed}");
            assert!(faults.len() == 1 && faults[0].to_string().contains(malformed), "{faults:?}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_value_is_found_as_it_is_printed(value in ".{1,20}") {
            let printed = Labels::new([("queue", &*value)]).unwrap().to_string();
            let (search, faults) = Search::read(&printed);
            assert!(faults.is_empty() && !search.is_empty() && search.finds(|| printed.clone()));
        }
    }
}
