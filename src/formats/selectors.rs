//! Writes selectors, for a policy or for Prometheus. `matchers` are as they stand between the braces.

use super::names::identifier;
use crate::metrics::Selector;

/// A name or a value in quotes, with only the escapes that both know.
pub fn string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub fn matcher(label: &str, operator: &str, value: &str) -> String {
    let label = if identifier(label) == label { label.into() } else { string(label) };
    format!("{label}{operator}{}", string(value))
}

pub fn for_a_policy(metric: &str, matchers: &str) -> String {
    let is_a_word = metric.parse::<Selector>().is_ok_and(|bare| *bare.metric == *metric);
    match (is_a_word, matchers) {
        (true, _) => with_bare_name(metric, matchers),
        (false, "") => format!("{{{}}}", string(metric)),
        (false, _) => format!("{{{}, {matchers}}}", string(metric)),
    }
}

/// Prometheus takes fewer names bare than a policy does, and before version 3 none in quotes.
pub fn for_prometheus(metric: &str, matchers: &str) -> String {
    let is_a_word = metric.split(':').all(|part| identifier(part) == part);
    if is_a_word { with_bare_name(metric, matchers) } else { with_name_label(metric, matchers) }
}

pub fn with_name_label(metric: &str, matchers: &str) -> String {
    let comma = if matchers.is_empty() { "" } else { "," };
    format!("{{__name__={}{comma}{matchers}}}", string(metric))
}

fn with_bare_name(metric: &str, matchers: &str) -> String {
    if matchers.is_empty() { metric.into() } else { format!("{metric}{{{matchers}}}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Report, SourceFile};
    use crate::formats::quoting::scalar;
    use crate::policy::PolicySet;

    #[test]
    fn a_metric_of_any_name_is_read_back() {
        let odd = "a\u{e9}\u{1f600} \t\n\r\0\u{7f}\u{85}\u{a0}\u{2028}\u{feff}\u{ffff}\"'`\\{}[],:#&*!|>%@-?~=.";
        let pairs = odd.chars().flat_map(|first| odd.chars().map(move |second| format!("{first}{second}")));
        for name in pairs.chain(["null", "True", "no", "1e3", "---", "<<", "a{b=\"c\"}", "\\n"].map(String::from)) {
            for (matchers, count) in [("", 0), ("zone=\"a\"", 1)] {
                let metric = scalar(&for_a_policy(&name, matchers));
                let text = format!("rules:\n  r:\n    metric: {metric}\n    add: {{above: 1}}");
                let set = PolicySet::compile(&[SourceFile::new("p.yaml", text)], &[], Report::default());
                let set = set.unwrap_or_else(|errors| panic!("{name:?}: {errors}"));
                let read = &set[set.rules[0].reading].selector;
                assert_eq!((&*read.metric, read.matchers.len()), (&*name, count));
            }
        }
    }
}
