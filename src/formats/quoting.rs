//! Writes any text as YAML, so that a policy file reads it back unchanged.

use std::sync::LazyLock;

use regex::Regex;

/// What some YAML tool takes for other than text.
const YAML_WORDS: [&str; 7] = ["null", "true", "false", "yes", "no", "on", "off"];

/// Text as YAML that means just that text.
pub fn scalar(text: &str) -> String {
    static PLAIN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^[+-]?[\pL\pN_(][\pL\pN_ .()*/+%-]*$").ok());
    let is_plain = PLAIN.as_ref().is_some_and(|plain| plain.is_match(text))
        && !text.ends_with(' ')
        && !YAML_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain {
        return text.into();
    }
    if !text.contains(needs_an_escape) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        c if needs_an_escape(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// YAML refuses these, or takes them for the end of a line or the start of a file.
pub fn needs_an_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
