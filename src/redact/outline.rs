//! The structure of a file, with all that is written in it.
//!
//! The tree that policies are compiled from will not do here. It drops a repeated key and a merged value that is
//! overridden, and there is none for a file with a syntax error. Errors show just those lines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle};

use super::cover::Letter;

/// A position in [`Outline::items`]. An alias has that of its anchor.
pub type ItemId = usize;

#[derive(Default)]
pub struct Outline<'a> {
    pub items: Vec<Item<'a>>,
    pub documents: Vec<ItemId>,
    /// By the parser's number for each anchor.
    pub anchors: BTreeMap<usize, ItemId>,
    /// Each from its `#`.
    pub comments: Vec<Range<usize>>,
    /// Where the file stops being YAML.
    pub fault: Option<usize>,
    /// The lists and maps that have begun and not ended, outermost first.
    open: Vec<ItemId>,
}

pub enum Item<'a> {
    Scalar(Scalar<'a>),
    List(Vec<ItemId>),
    /// Keys and values in turn.
    Map(Vec<ItemId>),
    /// Stands for what the parser was reading when it met the fault.
    Unread,
}

pub struct Scalar<'a> {
    pub value: Cow<'a, str>,
    /// With its quotes, and without the `>` or `|` of a block.
    pub place: Range<usize>,
    pub is_null: bool,
    pub precedes_colon: bool,
    /// A word before it that YAML took for a tag or an anchor, and that was more likely meant as the value.
    pub marker: Option<Range<usize>>,
    quote: Option<char>,
}

impl<'a> Outline<'a> {
    pub fn read(text: &'a str) -> Outline<'a> {
        let mut outline = Outline::default();
        let mut last_end = 0;
        for event in Parser::new_from_str(text) {
            let (event, marks) = match event {
                Ok(event) => event,
                Err(error) => {
                    outline.fault = Some(error.marker().byte_offset().unwrap_or(0));
                    // Between sections, the structure tells nothing of what was being read.
                    if outline.open.len() > 1 {
                        outline.add(Item::Unread, 0);
                    }
                    break;
                }
            };
            let place = marks.byte_range().unwrap_or_default();
            let has_own_tag = event.tag().is_some_and(|tag| !tag.is_yaml_core_schema());
            match event {
                Event::Scalar { value, style, anchor_id, .. } => {
                    let mut scalar = Scalar::new(text, value, &style, place.clone());
                    if has_own_tag || (scalar.is_null && anchor_id != 0) {
                        scalar.marker = marker_after(text, last_end);
                    }
                    outline.add(Item::Scalar(scalar), anchor_id);
                    last_end = place.end;
                }
                Event::SequenceStart { anchor_id, .. } => outline.begin(Item::List(Vec::new()), anchor_id),
                Event::MappingStart { anchor_id, .. } => outline.begin(Item::Map(Vec::new()), anchor_id),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    outline.open.pop();
                }
                Event::Alias { anchor_id, .. } => match outline.anchors.get(&anchor_id) {
                    Some(&anchored) => outline.attach(anchored),
                    None => outline.add(Item::Unread, 0),
                },
                Event::Comment { .. } => outline.comments.push(place),
                _ => {}
            }
        }
        outline
    }

    pub fn scalar(&self, id: ItemId) -> Option<&Scalar<'a>> {
        match &self.items[id] {
            Item::Scalar(scalar) => Some(scalar),
            Item::List(_) | Item::Map(_) | Item::Unread => None,
        }
    }

    fn begin(&mut self, collection: Item<'a>, anchor: usize) {
        let id = self.items.len();
        self.add(collection, anchor);
        self.open.push(id);
    }

    /// The parser gives 0 for no anchor.
    fn add(&mut self, item: Item<'a>, anchor: usize) {
        let id = self.items.len();
        self.items.push(item);
        if anchor != 0 {
            self.anchors.insert(anchor, id);
        }
        self.attach(id);
    }

    fn attach(&mut self, id: ItemId) {
        match self.open.last().map(|&parent| &mut self.items[parent]) {
            Some(Item::List(children) | Item::Map(children)) => children.push(id),
            Some(Item::Scalar(_) | Item::Unread) | None => self.documents.push(id),
        }
    }
}

/// The rest of the first word after `start` that begins with `!` or `&`.
fn marker_after(text: &str, start: usize) -> Option<Range<usize>> {
    let word = start + text.get(start..)?.find(['!', '&'])? + 1;
    let length = text[word..].find(|c: char| c.is_ascii_whitespace() || ",]}".contains(c));
    Some(word..length.map_or(text.len(), |length| word + length))
}

impl<'a> Scalar<'a> {
    fn new(text: &str, value: Cow<'a, str>, style: &ScalarStyle, place: Range<usize>) -> Scalar<'a> {
        let quote = match style {
            ScalarStyle::SingleQuoted { .. } => Some('\''),
            ScalarStyle::DoubleQuoted { .. } => Some('"'),
            _ => None,
        };
        let is_null = value.trim_ascii().is_empty() || (value == "~" && matches!(style, ScalarStyle::Plain { .. }));
        let precedes_colon = text.get(place.end..).is_some_and(|rest| rest.trim_start_matches(' ').starts_with(':'));
        Scalar { value, place, is_null, precedes_colon, marker: None, quote }
    }

    /// The characters of its value as they stand in the file. Line breaks and indentation stay as white space.
    pub fn letters(&self, text: &str) -> Vec<Letter> {
        let written = text.get(self.place.clone()).unwrap_or_default();
        let Some(quote) = self.quote else { return Letter::all(written, self.place.start) };
        let mut letters = Vec::new();
        let mut rest = written.strip_prefix(quote).unwrap_or(written);
        while let Some(first) = rest.chars().next() {
            let (meaning, length) = match (quote, first) {
                ('\'', '\'') if rest.starts_with("''") => (Some('\''), 2),
                ('"', '\\') => escape(rest),
                _ if first == quote => break,
                _ => (Some(first), first.len_utf8()),
            };
            let start = self.place.end - rest.len();
            if let Some(meaning) = meaning {
                letters.push(Letter { meaning, place: start..start + length });
            }
            rest = rest.get(length..).unwrap_or_default();
        }
        letters
    }
}

/// What the escape at the start of `text` stands for, and its length. One that joins two lines stands for nothing.
fn escape(text: &str) -> (Option<char>, usize) {
    let by_number = |digits: usize| {
        let number = text.get(2..2 + digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
        (number.and_then(char::from_u32).or(Some(char::REPLACEMENT_CHARACTER)), 2 + digits)
    };
    match text.chars().nth(1) {
        None => (None, 1),
        Some('\n' | '\r') => (None, text.len() - text[1..].trim_ascii_start().len()),
        Some('n' | 'r' | 't') => (Some(' '), 2),
        Some('x') => by_number(2),
        Some('u') => by_number(4),
        Some('U') => by_number(8),
        Some(other) => (Some(other), 1 + other.len_utf8()),
    }
}
