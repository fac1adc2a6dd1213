//! YAML as a tree of text with places, so that every fault can be reported, and each where it stands.
//!
//! Scalars stay as they were written: the key decides what one means, so `+2` keeps its sign and `no` is not false.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use crate::diagnostic::{Diagnostic, Report, SourceFile, Span};
use crate::fingerprint::Fingerprint;
use crate::metrics::OrderedMap;

/// The parser numbers anchors from 1.
const NO_ANCHOR: usize = 0;
const DEEPEST: usize = 32;
/// What aliases may add to a file. It stops a few lines from standing for gigabytes.
const MOST_ALIASED_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Null,
    /// Its fault has been reported.
    Broken,
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Rc<str>,
    pub key_span: Span,
    pub value: Node,
}

/// A scalar as the number or truth value that it looks like, or else as text.
pub fn typed(text: &str) -> serde_json::Value {
    if let Ok(value @ (serde_json::Value::Number(_) | serde_json::Value::Bool(_))) = serde_json::from_str(text) {
        return value;
    }
    // JSON does not take `+2` or `.5`.
    match text.parse().ok().and_then(serde_json::Number::from_f64) {
        Some(number) => number.into(),
        None => text.into(),
    }
}

impl Node {
    /// The content as JSON, with each scalar as `scalar` reads it.
    pub fn json(&self, scalar: fn(&str) -> serde_json::Value) -> serde_json::Value {
        match &self.content {
            Content::Null | Content::Broken => serde_json::Value::Null,
            Content::Text(text) => scalar(text),
            Content::List(items) => items.iter().map(|item| item.json(scalar)).collect(),
            Content::Map(entries) => entries.iter().map(|entry| (&*entry.key, entry.value.json(scalar))).collect(),
        }
    }

    /// A digest of the content that ignores layout and the order of keys.
    pub fn fingerprint(&self) -> Fingerprint {
        fn spell(node: &Node, parts: &mut Vec<Rc<str>>) {
            match &node.content {
                Content::Null | Content::Broken => {}
                Content::Text(text) => parts.push(text.clone()),
                Content::List(items) => {
                    for item in items.iter() {
                        spell(item, parts);
                    }
                }
                Content::Map(entries) => {
                    let sorted: BTreeMap<_, _> = entries.iter().map(|entry| (&entry.key, &entry.value)).collect();
                    for (key, value) in sorted {
                        parts.push(key.clone());
                        spell(value, parts);
                    }
                }
            }
        }
        let mut parts = Vec::new();
        spell(self, &mut parts);
        Fingerprint::of(parts.iter().map(|part| part.as_bytes()))
    }
}

/// The documents of a file; none if it is not well-formed.
pub fn parse(file: &Arc<SourceFile>, report: &Report) -> Option<Vec<Node>> {
    parse_with_room(file, &mut AliasRoom::new(MOST_ALIASED_BYTES), report)
}

/// What aliases may add to one or more files.
pub struct AliasRoom {
    whole: usize,
    used: usize,
}

impl AliasRoom {
    pub fn new(bytes: usize) -> AliasRoom {
        AliasRoom { whole: bytes, used: 0 }
    }
}

pub fn parse_with_room(file: &Arc<SourceFile>, room: &mut AliasRoom, report: &Report) -> Option<Vec<Node>> {
    build(file, room, RepeatedKey::FirstCounts, report)
}

/// As Kubernetes reads a manifest.
pub fn parse_manifest(file: &Arc<SourceFile>, report: &Report) -> Option<Vec<Node>> {
    build(file, &mut AliasRoom::new(MOST_ALIASED_BYTES), RepeatedKey::LastCounts, report)
}

/// Of a key that is given twice. The one that does not count is reported.
#[derive(Clone, Copy)]
enum RepeatedKey {
    FirstCounts,
    LastCounts,
}

fn build(
    file: &Arc<SourceFile>,
    room: &mut AliasRoom,
    repeated_key: RepeatedKey,
    report: &Report,
) -> Option<Vec<Node>> {
    let (open, anchors, documents, texts) = Default::default();
    let mut builder = Builder { file, report, room, repeated_key, open, anchors, documents, texts, bytes: 0 };
    for event in Parser::new_from_str(&file.text) {
        let (event, span) = report.keep(event.map_err(|error| syntax_error(file, &error)))?;
        report.keep(builder.take(event, &span))?;
    }
    Some(builder.documents)
}

fn syntax_error(file: &Arc<SourceFile>, error: &ScanError) -> Diagnostic {
    let at = error.marker().byte_offset().unwrap_or(file.text.len());
    let span = Span::new(file, at..file.text.ceil_char_boundary(at + 1));
    let line = file.text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let diagnostic = Diagnostic::error(&span, format!("not valid YAML: {}", error.info()));
    if span.text() == "*" {
        diagnostic.help("YAML takes `*` for an alias; put a margin such as \"*2\" in quotes")
    } else if line.contains('\t') {
        diagnostic.help("indent with spaces, not tabs")
    } else if let Some(index) = file.text.lines().take(error.marker().line()).position(|line| line.contains('\u{a0}')) {
        diagnostic.help(format!("line {} has a no-break space, which is no space to YAML", index + 1))
    } else {
        diagnostic.help(
            "check the indentation, and quote any value that holds `: ` or, inside `{…}`, a comma, bracket or brace",
        )
    }
}

struct Builder<'a> {
    file: &'a Arc<SourceFile>,
    report: &'a Report,
    room: &'a mut AliasRoom,
    repeated_key: RepeatedKey,
    open: Vec<Collection>,
    anchors: BTreeMap<usize, Anchor>,
    documents: Vec<Node>,
    /// Each is in the tree only once. Most are keys, which would fill the pages that the policies' names then go into.
    texts: foldhash::HashSet<Rc<str>>,
    /// The size of the tree so far, with aliases spelled out.
    bytes: usize,
}

/// A list or map that has begun and not ended.
struct Collection {
    start: usize,
    anchor: usize,
    bytes_before: usize,
    /// For a map, keys and values in turn.
    items: Vec<Node>,
    /// That of its deepest item.
    depth: usize,
}

/// A node that aliases can name, with what each of them adds to the size and depth of the tree.
struct Anchor {
    node: Node,
    bytes: usize,
    depth: usize,
}

impl Builder<'_> {
    fn take(&mut self, event: Event, marks: &granit_parser::Span) -> Result<(), Box<Diagnostic>> {
        let span = Span::new(self.file, marks.byte_range().unwrap_or_default());
        let tagged = event.tag().is_some_and(|tag| !tag.is_yaml_core_schema());
        if tagged {
            let at = marks.tag_start().and_then(|mark| mark.byte_offset()).unwrap_or(span.range.start);
            let error = Diagnostic::error(&Span::new(self.file, at..at + 1), "YAML takes this `!` for a tag");
            self.report.add(error.help("quote the expression: \"!ready\""));
        }
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let content = if tagged {
                    Content::Broken
                } else if is_plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL") {
                    Content::Null
                } else {
                    Content::Text(self.shared(&value))
                };
                let bytes_before = self.bytes;
                self.bytes += value.len() + 1;
                self.add(Node { span, content }, anchor_id, bytes_before, 0);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.begin(&span, anchor_id)?
            }
            Event::SequenceEnd { .. } => self.end(&span, |_, items| Content::List(items.into())),
            Event::MappingEnd { .. } => self.end(&span, |builder, items| Content::Map(builder.entries(items))),
            Event::Alias { anchor_id, .. } => self.alias(&span, anchor_id)?,
            _ => {}
        }
        Ok(())
    }

    fn shared(&mut self, text: &str) -> Rc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Rc::<str>::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    fn begin(&mut self, span: &Span, anchor: usize) -> Result<(), Box<Diagnostic>> {
        let bytes_before = self.bytes;
        self.bytes += 1;
        self.check_limits(span, 1)?;
        self.open.push(Collection { start: span.range.start, anchor, bytes_before, items: Vec::new(), depth: 0 });
        Ok(())
    }

    fn end(&mut self, span: &Span, content: fn(&Self, Vec<Node>) -> Content) {
        let Some(Collection { start, anchor, bytes_before, items, depth }) = self.open.pop() else { return };
        // A block ends where the next thing begins, so its last item is the better end.
        let is_block = span.range.is_empty();
        let end = if is_block { items.last().map_or(start, |last| last.span.range.end) } else { span.range.end };
        let node = Node { span: Span::new(self.file, start..end), content: content(self, items) };
        self.add(node, anchor, bytes_before, depth + 1);
    }

    fn alias(&mut self, span: &Span, anchor: usize) -> Result<(), Box<Diagnostic>> {
        let Some(&Anchor { ref node, bytes, depth }) = self.anchors.get(&anchor) else {
            return Err(Diagnostic::error(span, "an alias inside its own anchor").into());
        };
        let node = node.clone();
        let bytes_before = self.bytes;
        self.bytes += bytes;
        self.room.used += bytes;
        self.check_limits(span, depth)?;
        self.add(node, NO_ANCHOR, bytes_before, depth);
        Ok(())
    }

    fn check_limits(&self, span: &Span, depth: usize) -> Result<(), Box<Diagnostic>> {
        if self.open.len() + depth > DEEPEST {
            Err(Diagnostic::error(span, format!("nested more than {DEEPEST} levels deep")).into())
        } else if self.room.used > self.room.whole {
            Err(Diagnostic::error(span, format!("aliases expand to more than {} MiB", self.room.whole >> 20)).into())
        } else {
            Ok(())
        }
    }

    /// Puts a finished node into the collection that is open.
    fn add(&mut self, node: Node, anchor: usize, bytes_before: usize, depth: usize) {
        if anchor != NO_ANCHOR {
            // Nodes cost more than their text once they are compiled.
            let bytes = (self.bytes - bytes_before).max(64);
            self.anchors.insert(anchor, Anchor { node: node.clone(), bytes, depth });
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.items.push(node);
                parent.depth = parent.depth.max(depth);
            }
            None => self.documents.push(node),
        }
    }

    /// Pairs keys with values. Merged keys (`<<`) give way to those written out.
    fn entries(&self, items: Vec<Node>) -> Rc<[Entry]> {
        let mut entries = OrderedMap::<Rc<str>, Entry>::default();
        let mut merged = Vec::new();
        let mut items = items.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            let name = match key.content {
                Content::Text(name) => name,
                Content::Broken => continue,
                Content::Null | Content::List(_) | Content::Map(_) => {
                    self.report.add(Diagnostic::error(&key.span, "a key must be text"));
                    continue;
                }
            };
            if &*name == "<<" {
                if let Content::List(maps) = &value.content {
                    merged.extend(maps.iter().cloned());
                } else {
                    merged.push(value);
                }
            } else if let Some(first) = entries.get_mut(&name) {
                let message = format!("`{name}` is given twice");
                match self.repeated_key {
                    RepeatedKey::FirstCounts => {
                        let error = Diagnostic::error(&key.span, message);
                        self.report.add(error.related(&first.key_span, "first given here"));
                    }
                    RepeatedKey::LastCounts => {
                        self.report.add(Diagnostic::error(&first.key_span, message));
                        *first = Entry { key: name, key_span: key.span, value };
                    }
                }
            } else {
                entries.insert(name.clone(), Entry { key: name, key_span: key.span, value });
            }
        }
        for map in merged {
            let Content::Map(inherited) = &map.content else {
                self.report.add(Diagnostic::error(&map.span, "`<<` merges only maps"));
                continue;
            };
            for entry in inherited.iter() {
                entries.entry(entry.key.clone()).or_insert_with(|| entry.clone());
            }
        }
        entries.into_values().collect()
    }
}
