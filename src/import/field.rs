//! A place in an object. Each that is looked at is noted, so that the rest can be listed.

use super::helm;
use super::object::{Coverage, Object, Remark, text_at, value_of};
use crate::policy::yaml::{Content, Node};

/// The keys by which people know an item of a list.
const NAMING: [&str; 4] = ["name", "alert", "record", "type"];

#[derive(Clone)]
pub struct Field<'a> {
    pub object: &'a Object,
    pub key: &'a str,
    path: String,
    /// None if it is absent or null.
    pub node: Option<&'a Node>,
}

/// Why a part of an object cannot be imported. Like a remark, it must not quote a value that could be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{path} {why}")]
pub struct Unusable {
    path: String,
    why: String,
}

impl<'a> Field<'a> {
    pub fn root(object: &'a Object) -> Field<'a> {
        Field { object, key: "", path: String::new(), node: Some(&object.node) }
    }

    pub fn is_present(&self) -> bool {
        self.node.is_some()
    }

    pub fn get(&self, key: &'a str) -> Field<'a> {
        self.mark(Coverage::Opened);
        self.child(key, self.node.and_then(|node| value_of(node, key)))
    }

    /// The values of a map.
    pub fn entries(&self) -> Vec<Field<'a>> {
        let Some(Content::Map(entries)) = self.content() else { return Vec::new() };
        self.mark(Coverage::Opened);
        entries.iter().map(|entry| self.child(&entry.key, Some(&entry.value))).collect()
    }

    /// The items of a list.
    pub fn items(&self) -> Result<Vec<Field<'a>>, Unusable> {
        let items = match self.content() {
            Some(Content::List(items)) => items,
            None => return Ok(Vec::new()),
            Some(Content::Map(_) | Content::Text(_) | Content::Null | Content::Broken) => {
                return Err(self.misshapen("is not a list"));
            }
        };
        self.mark(Coverage::Opened);
        let item = |(index, node): (usize, &'a Node)| {
            let path = match NAMING.iter().find_map(|key| text_at(node, &[key])) {
                Some(name) => format!("{}[{index}: {name}]", self.path),
                None => format!("{}[{index}]", self.path),
            };
            Field { path, node: Some(node), ..*self }
        };
        Ok(items.iter().enumerate().map(item).collect())
    }

    fn content(&self) -> Option<&'a Content> {
        self.node.map(|node| &node.content)
    }

    fn child(&self, key: &'a str, node: Option<&'a Node>) -> Field<'a> {
        let path = if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) };
        Field { object: self.object, key, path, node: node.filter(|node| !matches!(node.content, Content::Null)) }
    }

    fn mark(&self, coverage: Coverage) {
        let mut read = self.object.read.borrow_mut();
        let known = read.entry(self.path.clone()).or_insert(coverage);
        if coverage == Coverage::Whole {
            *known = coverage;
        }
    }

    /// Takes it as dealt with, and all that it holds.
    pub fn mark_as_read(&self) {
        self.mark(Coverage::Whole);
    }

    pub fn remark(&self, text: impl Into<String>) {
        let remark = Remark { path: self.path.clone(), text: text.into() };
        let mut remarks = self.object.remarks.borrow_mut();
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }

    /// Says why it is not carried over, if it is there.
    pub fn list_as_omitted(&self, why: impl Into<String>) {
        self.mark_as_read();
        if self.is_present() {
            self.remark(why);
        }
    }

    /// Leaves it out for a fault in it, which makes the earlier remarks on it moot.
    pub fn omit_for_fault(&self, fault: &Unusable) {
        self.object.remarks.borrow_mut().retain(|remark| !remark.path.starts_with(&self.path));
        let below = fault.path.strip_prefix(&self.path).unwrap_or(&fault.path).trim_start_matches('.');
        self.list_as_omitted(format!("left out, since {} {}", if below.is_empty() { "it" } else { below }, fault.why));
    }

    /// `why` continues a sentence that starts with the field.
    pub fn unusable(&self, why: impl Into<String>) -> Unusable {
        Unusable { path: self.path.clone(), why: why.into() }
    }

    /// The same, for a value of the wrong shape. To YAML, a template without quotes is a map.
    pub fn misshapen(&self, why: &str) -> Unusable {
        let is_template = self.node.is_some_and(|node| helm::is_template(node.span.text()));
        self.unusable(if is_template { helm::RENDER_IT } else { why })
    }

    pub fn remark_on_unread(&self) {
        let coverage = self.object.read.borrow().get(&self.path).copied();
        match (coverage, self.content()) {
            (Some(Coverage::Whole), _) | (_, None) => {}
            (_, Some(Content::Map(entries))) if entries.is_empty() => {}
            (None, Some(_)) | (_, Some(Content::Text(_))) => self.remark("not carried over"),
            (Some(Coverage::Opened), Some(_)) => {
                for field in self.items().unwrap_or_else(|_| self.entries()) {
                    field.remark_on_unread();
                }
            }
        }
    }
}
