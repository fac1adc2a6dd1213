//! One object of the input, with what has been read of it and remarked on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use crate::policy::yaml::Node;

#[derive(Clone, Debug, PartialEq)]
pub enum ObjectKind {
    Hpa,
    ScaledObject,
    PrometheusRule,
    RuleFile,
    /// It becomes no policy, but tells the requests and replicas of one.
    Workload(String),
    Kustomization,
    Other(String),
}

pub struct Object {
    pub kind: ObjectKind,
    pub namespace: Option<String>,
    pub name: String,
    pub node: Node,
    /// By the path of a field.
    pub read: RefCell<BTreeMap<String, Coverage>>,
    pub remarks: RefCell<Vec<Remark>>,
}

/// How much of a field has been dealt with.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// What it holds answers for itself.
    Opened,
    Whole,
}

#[derive(PartialEq)]
pub struct Remark {
    /// Empty for the object as a whole.
    pub path: String,
    pub text: String,
}

impl Object {
    pub fn new(kind: ObjectKind, node: Node, default_namespace: Option<&str>) -> Object {
        let name = text_at(&node, &["metadata", "name"]).unwrap_or_default().into();
        let namespace = text_at(&node, &["metadata", "namespace"]).or(default_namespace).map(String::from);
        Object { kind, namespace, name, node, read: RefCell::default(), remarks: RefCell::default() }
    }

    /// A rule file has no name but that of the file.
    pub fn place(&self) -> String {
        if self.kind == ObjectKind::RuleFile { self.node.span.file.name.clone() } else { self.to_string() }
    }

    /// A line for each, under its name.
    pub fn remarks(&self) -> String {
        let remarks = self.remarks.borrow();
        if remarks.is_empty() {
            return String::new();
        }
        let mut lines = format!("  {self} in {}\n", self.node.span.file.name);
        for Remark { path, text } in remarks.iter() {
            let line = if path.is_empty() { text.clone() } else { format!("{path}: {text}") };
            lines += &format!("    {}\n", line.replace('\n', " "));
        }
        lines
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match &self.kind {
            ObjectKind::Hpa => "HorizontalPodAutoscaler",
            ObjectKind::ScaledObject => "ScaledObject",
            ObjectKind::PrometheusRule => "PrometheusRule",
            ObjectKind::RuleFile => return f.write_str("The rules"),
            ObjectKind::Kustomization => return f.write_str("The Kustomization"),
            ObjectKind::Workload(kind) | ObjectKind::Other(kind) => kind,
        };
        match &self.namespace {
            Some(namespace) => write!(f, "{kind} {namespace}/{}", self.name),
            None => write!(f, "{kind} {}", self.name),
        }
    }
}

pub fn value_of<'a>(map: &'a Node, key: &str) -> Option<&'a Node> {
    map.entries().ok()?.iter().find(|entry| *entry.key == *key).map(|entry| &entry.value)
}

/// The text below these keys, unless it is empty. Unlike a `Field`, this marks nothing as read.
pub fn text_at<'a>(mut node: &'a Node, keys: &[&str]) -> Option<&'a str> {
    for key in keys {
        node = value_of(node, key)?;
    }
    node.text().ok().filter(|text| !text.is_empty())
}
