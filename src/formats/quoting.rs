//! Writes any name or text so that a policy file reads it back unchanged.

use std::sync::LazyLock;

use regex::Regex;

use crate::metrics::Selector;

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

/// A name or a value as it stands in quotes within a selector.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The selector of a metric of any name. `matchers` are as they stand between the braces.
pub fn selector(metric: &str, matchers: &str) -> String {
    let is_a_word = metric.parse::<Selector>().is_ok_and(|bare| *bare.metric == *metric);
    let quoted = quoted(metric);
    match (is_a_word, matchers) {
        (true, "") => metric.into(),
        (true, _) => format!("{metric}{{{matchers}}}"),
        (false, "") => format!("{{{quoted}}}"),
        (false, _) => format!("{{{quoted}, {matchers}}}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Report, SourceFile};
    use crate::policy::PolicySet;

    #[test]
    fn a_metric_of_any_name_is_read_back() {
        let odd = "a\u{e9}\u{1f600} \t\n\r\0\u{7f}\u{85}\u{a0}\u{2028}\u{feff}\u{ffff}\"'`\\{}[],:#&*!|>%@-?~=.";
        let pairs = odd.chars().flat_map(|first| odd.chars().map(move |second| format!("{first}{second}")));
        for name in pairs.chain(["null", "True", "no", "1e3", "---", "<<", "a{b=\"c\"}", "\\n"].map(String::from)) {
            for (matchers, count) in [("", 0), ("zone=\"a\"", 1)] {
                let metric = scalar(&selector(&name, matchers));
                let text = format!("rules:\n  r:\n    metric: {metric}\n    add: {{above: 1}}");
                let set = PolicySet::compile(&[SourceFile::new("p.yaml", text)], &[], Report::default());
                let set = set.unwrap_or_else(|errors| panic!("{name:?}: {errors}"));
                let read = &set[set.rules[0].reading].selector;
                assert_eq!((&*read.metric, read.matchers.len()), (&*name, count));
            }
        }
    }
}
