//! YAML as a tree of text with places, so that every fault can be reported, and each where it stands.
//!
//! Scalars stay as they were written: the key decides what one means, so `+2` keeps its sign and `no` is not false.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use crate::diagnostic::{Diagnostic, Report, SourceFile, Span};
use crate::fingerprint::Fingerprint;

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
    let number = || text.parse().ok().and_then(serde_json::Number::from_f64).map(Into::into);
    let plain =
        serde_json::from_str(text).ok().filter(|value: &serde_json::Value| value.is_number() || value.is_boolean());
    plain.or_else(number).unwrap_or_else(|| text.into())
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
                Content::List(items) => items.iter().for_each(|item| spell(item, parts)),
                Content::Map(entries) => {
                    for (key, value) in
                        entries.iter().map(|entry| (&entry.key, &entry.value)).collect::<BTreeMap<_, _>>()
                    {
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
    let mut builder =
        Builder { file, report, open: Vec::new(), anchors: BTreeMap::new(), documents: Vec::new(), bytes: 0 };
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
    } else {
        diagnostic.help("check the indentation, and quote any value that holds `: ` or, inside `{…}`, a comma or brace")
    }
}

struct Builder<'a> {
    file: &'a Arc<SourceFile>,
    report: &'a Report,
    open: Vec<Collection>,
    anchors: BTreeMap<usize, Anchor>,
    documents: Vec<Node>,
    /// The size of the tree so far, with aliases spelled out.
    bytes: usize,
}

struct Collection {
    start: usize,
    anchor: usize,
    bytes_before: usize,
    items: Vec<Node>,
    depth: usize,
}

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
        let bytes_before = self.bytes;
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                self.bytes += value.len() + 1;
                let content = match &*value {
                    _ if tagged => Content::Broken,
                    "" | "~" | "null" | "Null" | "NULL" if matches!(style, ScalarStyle::Plain { .. }) => Content::Null,
                    text => Content::Text(text.into()),
                };
                self.close(Node { span, content }, anchor_id, bytes_before, 0);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.bytes += 1;
                self.check_limits(&span, 1)?;
                self.open.push(Collection {
                    start: span.range.start,
                    anchor: anchor_id,
                    bytes_before,
                    items: Vec::new(),
                    depth: 0,
                });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Collection { start, anchor, bytes_before, items, depth }) = self.open.pop() else {
                    return Ok(());
                };
                // A block ends where the next thing begins, so its last item is the better end.
                let end = if span.range.is_empty() {
                    items.last().map_or(start, |last| last.span.range.end)
                } else {
                    span.range.end
                };
                let is_list = matches!(event, Event::SequenceEnd { .. });
                let content = if is_list { Content::List(items.into()) } else { Content::Map(self.entries(items)) };
                self.close(Node { span: Span::new(self.file, start..end), content }, anchor, bytes_before, depth + 1);
            }
            Event::Alias { anchor_id, .. } => {
                let anchor = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or_else(|| Diagnostic::error(&span, "an alias inside its own anchor"))?;
                let (node, depth) = (anchor.node.clone(), anchor.depth);
                self.bytes += anchor.bytes;
                self.check_limits(&span, depth)?;
                self.close(node, 0, bytes_before, depth);
            }
            _ => {}
        }
        Ok(())
    }

    fn check_limits(&self, span: &Span, depth: usize) -> Result<(), Box<Diagnostic>> {
        if self.open.len() + depth > DEEPEST {
            Err(Diagnostic::error(span, format!("nested more than {DEEPEST} levels deep")).into())
        } else if self.bytes > self.file.text.len() + MOST_ALIASED_BYTES {
            Err(Diagnostic::error(span, format!("aliases expand to more than {} MiB", MOST_ALIASED_BYTES >> 20)).into())
        } else {
            Ok(())
        }
    }

    fn close(&mut self, node: Node, anchor: usize, bytes_before: usize, depth: usize) {
        if anchor != 0 {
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
        let mut entries = crate::metrics::OrderedMap::<Rc<str>, Entry>::default();
        let mut merged = Vec::new();
        let mut items = items.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            match (key.content, &value.content) {
                (Content::Text(text), Content::List(maps)) if &*text == "<<" => merged.extend(maps.iter().cloned()),
                (Content::Text(text), _) if &*text == "<<" => merged.push(value),
                (Content::Text(text), _) => match entries.get(&text) {
                    Some(first) => {
                        let error = Diagnostic::error(&key.span, format!("`{text}` is given twice"));
                        self.report.add(error.related(&first.key_span, "first given here"));
                    }
                    None => drop(entries.insert(text.clone(), Entry { key: text, key_span: key.span, value })),
                },
                (Content::Broken, _) => {}
                _ => self.report.add(Diagnostic::error(&key.span, "a key must be text")),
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
