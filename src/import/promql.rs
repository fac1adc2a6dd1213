//! Writes the selectors of Kubernetes as those of Prometheus.

use super::field::{Field, Unusable};
use crate::formats::names::identifier;
use crate::formats::selectors;

/// Characters that a label's name cannot have become `_`, as they do in Prometheus.
pub fn matcher(label: &str, operator: &str, value: &str) -> String {
    selectors::matcher(&identifier(label), operator, value)
}

/// A regular expression for just this text.
pub fn literally(text: &str) -> String {
    regex::escape(text).replace("\\-", "-")
}

pub fn selector(metric: &str, matchers: &[String]) -> String {
    selectors::for_prometheus(metric, &matchers.join(","))
}

/// The matchers for one of Kubernetes's label selectors.
pub fn matchers(selector: &Field) -> Result<Vec<String>, Unusable> {
    let mut matchers = Vec::new();
    for label in selector.get("matchLabels").entries() {
        matchers.push(matcher(label.key, "=", label.word()?.unwrap_or_default()));
    }
    for expression in selector.get("matchExpressions").items()? {
        let key = expression.get("key").required(Field::word)?;
        let values = expression.get("values").items()?;
        let values = values.iter().map(|value| value.word().map(|word| literally(word.unwrap_or_default())));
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
