//! The Go templates of Prometheus's annotations, as `${label}` and `${value}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::field::Field;
use crate::formats::quoted;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// With the space that its `-` would trim.
static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)(?:\s*\{\{-\s|\{\{)(?<code>.*?)(?:\s-\}\}\s*|\}\})"));
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:(?:\$labels|\.Labels)\.(\w+)|index\s+(?:\$labels|\.Labels)\s+"([^"\\}]+)")$"#));
static FORMATTED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let format = r#"(?:humanize\w*|printf\s+"[^"]*")"#;
    pattern(&format!(r"^(?:{format}\s+)?(?:\$value|\.Value)(?:\s*\|\s*{format})*$"))
});

/// It remarks on the `annotation` wherever the result reads differently.
pub fn translate(template: &str, annotation: &Field) -> String {
    if template.replace("${{", "").contains("${") {
        annotation.remark("its `${…}` is filled in if that names a label or `value`");
    }
    let (mut is_unformatted, mut unknown) = (false, None);
    let text = ACTION.replace_all(template, |action: &Captures| {
        let code = action["code"].trim();
        if let Some(label) = LABEL.captures(code) {
            let (_, [name]) = label.extract();
            format!("${{{name}}}")
        } else if FORMATTED_VALUE.is_match(code) {
            is_unformatted |= !["$value", ".Value"].contains(&code);
            "${value}".into()
        } else {
            unknown.get_or_insert_with(|| quoted(action[0].trim()));
            action[0].to_string()
        }
    });
    if is_unformatted {
        annotation.remark("`${value}` is the plain number, without its formatting");
    }
    if let Some(first) = unknown {
        annotation.remark(format!("templates such as {first} stay as text"));
    }
    text.into()
}
