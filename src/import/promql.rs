//! Writes PromQL around users' names, values and queries.

use std::sync::LazyLock;

use regex::Regex;

use super::draft::identifier;
use super::field::{Field, Unusable};

/// JSON's escapes are all among those of PromQL.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Characters that a label's name cannot have become `_`, as they do in Prometheus.
pub fn matcher(label: &str, operator: &str, value: &str) -> String {
    format!("{}{operator}{}", identifier(label), string(value))
}

/// A regular expression for just this text.
pub fn literally(text: &str) -> String {
    regex::escape(text).replace("\\-", "-")
}

pub fn selector(metric: &str, matchers: &[String]) -> String {
    let is_a_word = metric.split(':').all(|part| identifier(part) == part);
    match (is_a_word, matchers.join(",")) {
        (true, matchers) if matchers.is_empty() => metric.into(),
        (true, matchers) => format!("{metric}{{{matchers}}}"),
        (false, _) => format!("{{{}}}", [&[matcher("__name__", "=", metric)], matchers].concat().join(",")),
    }
}

/// The matchers for one of Kubernetes's label selectors.
pub fn matchers(selector: &Field) -> Result<Vec<String>, Unusable> {
    let mut matchers = Vec::new();
    for label in selector.get("matchLabels").entries() {
        matchers.push(matcher(label.key, "=", label.text()?.unwrap_or_default()));
    }
    for expression in selector.get("matchExpressions").items()? {
        let key = expression.get("key").required(Field::word)?;
        let values = expression.get("values").items()?;
        let values = values.iter().map(|value| value.required(Field::text).map(literally));
        let any_value = values.collect::<Result<Vec<_>, _>>()?.join("|");
        let operator = expression.get("operator");
        matchers.push(match operator.required(Field::word)? {
            "In" => matcher(key, "=~", &any_value),
            "NotIn" => matcher(key, "!~", &any_value),
            "Exists" => matcher(key, "!=", ""),
            "DoesNotExist" => matcher(key, "=", ""),
            _ => return Err(operator.unusable("is not In, NotIn, Exists or DoesNotExist")),
        });
    }
    Ok(matchers)
}

/// A query as it can stand in brackets, where a comment at its end must not hide what follows.
pub fn enclosable(query: &str) -> String {
    if query.contains(['#', '\n']) { format!("\n  {query}\n") } else { query.into() }
}

pub fn has_a_division(query: &str) -> bool {
    static NOT_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|#.*"#).expect("the pattern is valid"));
    NOT_CODE.replace_all(query, "").contains('/')
}
