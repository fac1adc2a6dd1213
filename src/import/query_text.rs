//! What the text of a user's query tells, without a parser of PromQL.

use std::sync::LazyLock;

use regex::Regex;

use super::field::{Field, Unusable};

const SCALAR_FUNCTIONS: [&str; 3] = ["scalar", "time", "pi"];
const SCALAR_WORDS: [&str; 4] = ["bool", "atan2", "inf", "nan"];
/// Without `by` or `without`, these give at most one series.
const COLLAPSING: [&str; 8] = ["sum", "avg", "min", "max", "count", "vector", "scalar", "time"];
/// These give no more series without labels than they are given.
const PRESERVING: [&str; 9] = ["or", "bool", "abs", "ceil", "floor", "round", "clamp", "clamp_min", "clamp_max"];

/// The query in a field. One whose brackets do not match would mix with what is written around it.
pub fn query_in<'a>(field: &Field<'a>) -> Result<&'a str, Unusable> {
    let query = field.required(Field::word)?;
    if brackets_match(query) { Ok(query) } else { Err(field.unusable("has brackets that do not match")) }
}

fn brackets_match(query: &str) -> bool {
    let mut awaited = Vec::new();
    for character in code(query).chars() {
        match character {
            '(' => awaited.push(')'),
            '[' => awaited.push(']'),
            '{' => awaited.push('}'),
            ')' | ']' | '}' if awaited.pop() != Some(character) => return false,
            _ => {}
        }
    }
    awaited.is_empty()
}

/// A query as it can stand in brackets, where a comment at its end must not hide what follows.
pub fn enclosable(query: &str) -> String {
    if query.contains(['#', '\n']) { format!("\n  {query}\n") } else { query.into() }
}

pub fn has_a_division(query: &str) -> bool {
    code(query).contains('/')
}

pub fn gives_a_scalar(query: &str) -> bool {
    words_outside(query, &SCALAR_FUNCTIONS).iter().all(|word| SCALAR_WORDS.contains(&word.as_str()))
}

/// In doubt, it may.
pub fn may_give_several_series(query: &str) -> bool {
    !words_outside(query, &COLLAPSING).iter().all(|word| PRESERVING.contains(&word.as_str()))
}

/// Without strings and comments.
fn code(query: &str) -> String {
    static NOT_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|#.*"#).expect("the pattern is valid"));
    NOT_CODE.replace_all(query, "").into()
}

/// The names and keywords, in lower case, that are no part of a call of these functions. The `{` of a selector counts
/// as one, since its name may be in quotes.
fn words_outside(query: &str, functions: &[&str]) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.:]+|[(){]").expect("the pattern is valid"));
    let code = code(query).to_lowercase();
    let mut tokens = TOKEN.find_iter(&code).map(|token| token.as_str()).peekable();
    let mut words = Vec::new();
    let mut depth_in_call = 0_usize;
    while let Some(token) = tokens.next() {
        match token {
            "(" if depth_in_call > 0 => depth_in_call += 1,
            ")" => depth_in_call = depth_in_call.saturating_sub(1),
            _ if depth_in_call > 0 => {}
            _ if functions.contains(&token) && tokens.peek() == Some(&"(") => {
                tokens.next();
                depth_in_call = 1;
            }
            _ if token.starts_with(|c: char| c.is_ascii_digit() || ".(".contains(c)) => {}
            word => words.push(word.to_string()),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_count_only_outside_of_strings_and_comments() {
        assert!(brackets_match("sum(rate(a{b=~\"(x\"}[5m])) # )"));
        for query in ["sum(rate(a[5m]) > 1", "a)", "(a[5m)]"] {
            assert!(!brackets_match(query), "{query}");
        }
    }

    #[test]
    fn scalars_are_told_from_vectors() {
        for query in ["1.5e-3", "scalar(sum(a{b=\")\"})) / (2 * time()) # c", "scalar(a) > bool Inf"] {
            assert!(gives_a_scalar(query), "{query}");
        }
        for query in ["a", "time", "scalar(a) * b", "vector(1)", "{\"a.b\"}", "hour()", "sum(a) / scalar(b)"] {
            assert!(!gives_a_scalar(query), "{query}");
        }
    }

    #[test]
    fn only_a_query_that_drops_all_labels_surely_gives_one_series() {
        for query in ["sum(rate(a[2m]))", "ceil(SUM(a) / max(sum by (b) (c))) or vector(0)"] {
            assert!(!may_give_several_series(query), "{query}");
        }
        for query in ["a", "sum by (b) (a)", "sum(a) without (b)", "sum(a) or b", "rate(a[2m])"] {
            assert!(may_give_several_series(query), "{query}");
        }
    }
}
