//! Writes values as YAML on one line, with quotes only where they are needed.

use serde_json::Value;

/// The inside of a YAML flow map, without what is absent.
pub fn pairs(object: &Value) -> String {
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Object(inner) if inner.is_empty() => return None,
            Value::Object(_) => format!("{{{}}}", pairs(value)),
            Value::String(text) => scalar(text),
            other => other.to_string(),
        };
        Some(format!("{}: {value}", scalar(key)))
    };
    object.as_object().into_iter().flatten().filter_map(pair).collect::<Vec<_>>().join(", ")
}

/// The name of a series, which reads better without escapes.
pub fn key(name: &str) -> String {
    if name.contains('"') { format!("'{}'", name.replace('\'', "''")) } else { scalar(name) }
}

pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        && !text.eq_ignore_ascii_case("null");
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || ('\u{fffe}'..='\u{ffff}').contains(&c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    if is_plain { text.into() } else { format!("\"{}\"", text.chars().map(escape).collect::<String>()) }
}
