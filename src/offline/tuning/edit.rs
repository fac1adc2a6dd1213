//! Gives a key a value in the text of a file, and leaves all else as it is written.
//!
//! YAML has too many layouts to be sure of an edit by its place alone. So each is read back, and counts only if the
//! file then means what it did, but for that key.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::key::{child, entries};
use crate::diagnostic::{Report, SourceFile};
use crate::policy::yaml::{self, Content, Entry, Node};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadEdit {
    #[error(
        "it is shared with other keys through a YAML anchor, and they would change too; write it out where it is to \
         vary, or make it a parameter"
    )]
    Shared,
    #[error("it is written in a way that cannot be edited; put it on one line, as `key: value`")]
    Layout,
}

/// Text in place of a range of bytes.
type Splice = (Range<usize>, String);

/// `keys` begin with the section and the name of a definition in the file.
pub fn with_value(file: &Arc<SourceFile>, keys: &[String], value: &str) -> Result<Arc<SourceFile>, BadEdit> {
    let documents = parse(file);
    let defines = |document: &Node| keys.iter().take(2).try_fold(document, |node, key| child(node, key)).is_some();
    let position = documents.iter().position(defines).ok_or(BadEdit::Layout)?;
    let mut wanted = meaning(&documents);
    *keys.iter().try_fold(&mut wanted[position], slot).ok_or(BadEdit::Layout)? = value.into();
    for (range, new) in splices(&documents[position], keys, value) {
        let Some((before, after)) = file.text.get(..range.start).zip(file.text.get(range.end..)) else { continue };
        let text = [before, &new, after].concat();
        let edited = SourceFile::of_team(file.team.clone(), &*file.name, text);
        let found = meaning(&parse(&edited));
        if found == wanted {
            return Ok(edited);
        }
        let own = found.get(position).and_then(|all| keys.iter().try_fold(all, |map, key| map.get(key)));
        if own.is_some_and(|own| own == value) && file.text.contains('&') {
            return Err(BadEdit::Shared);
        }
    }
    Err(BadEdit::Layout)
}

fn parse(file: &Arc<SourceFile>) -> Vec<Node> {
    yaml::parse(file, &Report::default()).unwrap_or_default()
}

fn meaning(documents: &[Node]) -> Vec<Value> {
    documents.iter().map(|document| document.json(|text| text.into())).collect()
}

fn slot<'a>(map: &'a mut Value, key: &String) -> Option<&'a mut Value> {
    if map.is_null() {
        *map = Value::Object(serde_json::Map::new());
    }
    Some(map.as_object_mut()?.entry(key).or_insert(Value::Null))
}

/// The ways to write it below this map, the neatest first.
fn splices(map: &Node, keys: &[String], value: &str) -> Vec<Splice> {
    let Some((key, below)) = keys.split_first() else { return Vec::new() };
    let written = nested(below, value);
    match entries(map).iter().find(|entry| *entry.key == **key) {
        Some(Entry { value: inner @ Node { content: Content::Map(_), .. }, .. }) if !below.is_empty() => {
            splices(inner, below, value)
        }
        // A key that is merged in gives way to one that is written out.
        Some(entry) if is_written_in(map, entry) => replacements(entry, &written),
        Some(_) | None => insertions(map, &format!("{key}: {written}")),
    }
}

/// An anchor comes before its aliases.
fn is_written_in(map: &Node, entry: &Entry) -> bool {
    entry.key_span.range.start >= map.span.range.start
}

/// The value, within a map for each of the keys.
fn nested(keys: &[String], value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_alphanumeric() || "_.+-%".contains(c))
        && value.trim_start_matches(['+', '-', '.']).starts_with(char::is_alphanumeric)
        && !value.eq_ignore_ascii_case("null");
    let scalar = if is_plain { value.into() } else { Value::from(value).to_string() };
    keys.iter().rev().fold(scalar, |inner, key| format!("{{{key}: {inner}}}"))
}

fn replacements(Entry { key_span, value, .. }: &Entry, written: &str) -> Vec<Splice> {
    let (text, key_end) = (&key_span.file.text, key_span.range.end);
    let Some(after_colon) = text[key_end..].find(':').map(|colon| key_end + colon + 1) else { return Vec::new() };
    let place = value.span.range.start..value.span.range.start + value.span.text().trim_end().len();
    if matches!(value.content, Content::Null) && !matches!(value.span.text(), "~" | "null" | "Null" | "NULL") {
        return vec![(after_colon..after_colon, format!(" {written}"))];
    }
    // The place of a block of text leaves out its `|`.
    let with_its_marks = (after_colon..place.end.max(after_colon), format!(" {written}"));
    vec![(place, written.into()), with_its_marks]
}

/// After each of its entries from the last, and then before the first.
fn insertions(map: &Node, new: &str) -> Vec<Splice> {
    let (text, start) = (&map.span.file.text, map.span.range.start);
    let in_place =
        |entry: &&Entry| is_written_in(map, entry) && entry.value.span.range.start >= entry.key_span.range.end;
    let ends =
        (entries(map).iter().rev().filter(in_place)).map(|entry| text[..entry.value.span.range.end].trim_end().len());
    let at = |place: usize, new: String| (place..place, new);
    if text[start..].starts_with('{') {
        let first = if entries(map).is_empty() { new.into() } else { format!("{new}, ") };
        return ends.map(|end| at(end, format!(", {new}"))).chain([at(start + 1, first)]).collect();
    }
    let indent = text[..start].rsplit('\n').next().unwrap_or_default();
    let end_of_line = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length);
    let after = ends.map(|end| at(end_of_line(end), format!("\n{indent}{new}")));
    after.chain([at(start, format!("{new}\n{indent}"))]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, path: &str, value: &str) -> Result<String, BadEdit> {
        let keys: Vec<String> = path.split('.').map(String::from).collect();
        Ok(with_value(&SourceFile::new("p.yaml", text), &keys, value)?.text.clone())
    }

    #[test]
    fn a_value_is_replaced_in_any_style() {
        for (before, after) in [
            ("s:\n  n: 1  # é\n", "s:\n  n: 7  # é\n"),
            ("é: 1\n---\ns: {n: '1', m: 2}", "é: 1\n---\ns: {n: 7, m: 2}"),
            ("s:\n  n: |\n    1 +\n    2\n  m: 2\n", "s:\n  n: 7\n  m: 2\n"),
            ("s:\n  n:\n  m: 2\n", "s:\n  n: 7\n  m: 2\n"),
            ("s:\n  n: [1, 2]\n", "s:\n  n: 7\n"),
            ("s:\n  n: &unused 1\n", "s:\n  n: &unused 7\n"),
        ] {
            assert_eq!(edited(before, "s.n", "7").as_deref(), Ok(after));
        }
        assert_eq!(edited("s: {n: 1}", "s.n", "*2").unwrap(), "s: {n: \"*2\"}");
    }

    #[test]
    fn a_key_is_added_with_the_maps_above_it() {
        for (before, after) in [
            ("s: {n: {a: 1}}", "s: {n: {a: 1, c: {r: 5m}}}"),
            ("s: {n: {c: {}}}", "s: {n: {c: {r: 5m}}}"),
            ("s:\n  n:\n    c:\n  m: 1\n", "s:\n  n:\n    c: {r: 5m}\n  m: 1\n"),
            ("s:\n  n:\n    a: 1 # x\n\n  m: 1", "s:\n  n:\n    a: 1 # x\n    c: {r: 5m}\n\n  m: 1"),
            ("s:\n  n:\n    c:\n      a: 1", "s:\n  n:\n    c:\n      a: 1\n      r: 5m"),
            ("s:\n  n:\n    a: |\n      x\n  m: 1\n", "s:\n  n:\n    a: |\n      x\n    c: {r: 5m}\n  m: 1\n"),
            ("s:\n  m: &m {a: 1}\n  n:\n    <<: *m\n", "s:\n  m: &m {a: 1}\n  n:\n    c: {r: 5m}\n    <<: *m\n"),
        ] {
            assert_eq!(edited(before, "s.n.c.r", "5m").as_deref(), Ok(after));
        }
    }

    #[test]
    fn what_an_anchor_shares_is_not_edited() {
        let text = "s:\n  a: &a {x: 1, c: {r: 1}}\n  b: *a\n  m: {<<: *a, y: 2}\n";
        for path in ["s.a.x", "s.a.new", "s.b.x", "s.m.c.r"] {
            assert_eq!(edited(text, path, "7"), Err(BadEdit::Shared), "{path}");
        }
        assert_eq!(edited(text, "s.m.x", "7").unwrap(), text.replace("y: 2", "y: 2, x: 7"));
    }
}
