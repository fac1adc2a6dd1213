//! The JSON Schema of a policy file, for editors. It knows the keys; only `check` knows what goes with what.

use serde_json::{Map, Value, json};

use super::FILE;
use super::keys::{Absent, Key, Shape, Table};

pub fn schema() -> Value {
    let mut schema = of_table(&FILE);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Trimtab policies".into();
    schema
}

fn of_table(table: &Table) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for key in table.all() {
        let mut schema = of_shape(key.shape);
        schema["description"] = description(key).into();
        properties.insert(key.name.into(), schema);
        if key.is_required() {
            required.push(key.name);
        }
    }
    json!({"type": ["object", "null"], "properties": properties, "required": required, "additionalProperties": false})
}

fn of_shape(shape: Shape) -> Value {
    match shape {
        Shape::Text | Shape::Prose | Shape::Expression | Shape::Secret | Shape::Url | Shape::SecretUrl => text(),
        Shape::TextSuchAs(words) => json!({"anyOf": [{"enum": words}, text()]}),
        Shape::Choice(words) => choice(words),
        Shape::Word(words) => json!({"enum": words}),
        Shape::Number => json!({"type": ["number", "string"], "pattern": r"^\s*[-+]?[0-9.]"}),
        Shape::Truth => json!({"anyOf": [{"type": "boolean"}, choice(&["true", "false"])]}),
        Shape::Duration => json!({
            "anyOf": [{"type": "string", "pattern": "[0-9].*[a-zA-Z]|:|^0$"}, {"const": 0}],
            "examples": ["30s", "5m", "1h"],
        }),
        Shape::Command => one_or_more(text()),
        Shape::List(Shape::Keys(table)) => json!({"type": "array", "items": of_table(table)}),
        Shape::List(item) => one_or_more(of_shape(*item)),
        Shape::Map(value) => json!({"type": ["object", "null"], "additionalProperties": of_shape(*value)}),
        Shape::Keys(table) => of_table(table),
    }
}

/// Scalars are taken as they are written, whatever type YAML would give them.
fn text() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

fn one_or_more(item: Value) -> Value {
    json!({"anyOf": [{"type": "array", "items": item}, item]})
}

/// Editors offer the words, and the pattern takes them in any letter case.
fn choice(words: &[&str]) -> Value {
    let any_case = |word: &&str| word.chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect::<String>();
    let pattern = format!("^({})$", words.iter().map(any_case).collect::<Vec<_>>().join("|"));
    json!({"anyOf": [{"enum": words}, {"type": "string", "pattern": pattern}]})
}

fn description(key: &Key) -> String {
    let default = match key.absent {
        Absent::Nothing | Absent::Error => String::new(),
        Absent::Text(text) => format!(" Default: `{text}`."),
        Absent::Duration(duration) => format!(" Default: `{duration}`."),
        Absent::Derived(words) => format!(" Default: {words}."),
    };
    without_links(&format!("{}{default}", key.text))
}

/// Leaves the words of each `[words](page.md)`, since an editor does not know where the manual is.
fn without_links(markdown: &str) -> String {
    let mut plain = String::new();
    let mut rest = markdown;
    while let Some((start, end)) = rest.split_once("](")
        && let Some((before, words)) = start.rsplit_once('[')
        && let Some((_, after)) = end.split_once(')')
    {
        plain += before;
        plain += words;
        rest = after;
    }
    plain + rest
}
