//! From the text of a file to its objects.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::field::{Field, value_of};
use super::object::{Object, ObjectKind};
use super::{ImportError, Options};
use crate::diagnostic::{Diagnostic, Report, SourceFile};
use crate::policy::yaml::{self, Content, Node};

/// What only Helm writes between braces, outside a comment. Prometheus's own templates have braces too.
static HELM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[^#\n]*\{\{[^}\n]*(\.(Values|Release|Chart|Capabilities|Files)\b|\binclude ")"#)
        .expect("the pattern is valid")
});

/// It reads them with the parser of policies, which keeps a scalar such as `1.10` or `no` as it is written.
pub fn objects(file: &Arc<SourceFile>, options: &Options) -> Result<Vec<Object>, ImportError> {
    let report = Report::default();
    let documents = yaml::parse(file, &report);
    let faults = report.finish().0;
    let is_template = |text: &str| HELM.is_match(text);
    let Some(documents) = documents else {
        return Err(if is_template(&file.text) { helm_template(file) } else { malformed(file, &faults) });
    };
    let mut objects = Vec::new();
    for document in &documents {
        collect(document, None, &mut objects);
    }
    for object in &mut objects {
        // A ConfigMap may hold anything.
        if matches!(object.kind, ObjectKind::Other(_)) {
            continue;
        }
        if is_template(object.node.span.text()) {
            return Err(helm_template(file));
        }
        let metadata = |key| text_of(value_of(&object.node, "metadata")?, key).map(String::from);
        object.name = metadata("name").unwrap_or_default();
        object.namespace = metadata("namespace").or_else(|| options.namespace.clone());
        remark_on_faults(object, &faults);
    }
    Ok(objects)
}

fn helm_template(file: &SourceFile) -> ImportError {
    ImportError::HelmTemplate(file.name.clone())
}

/// It does not show the line, which may be that of a Secret.
fn malformed(file: &SourceFile, faults: &[Diagnostic]) -> ImportError {
    let last = faults.last();
    let line = last.and_then(|fault| fault.span.as_ref()).map_or(1, |span| span.line());
    let words = last.iter().flat_map(|fault| [Some(&fault.message), fault.help.as_ref()]).flatten();
    ImportError::Malformed { file: file.name.clone(), line, why: words.cloned().collect::<Vec<_>>().join("; ") }
}

/// Those that leave the rest readable, such as a key that is given twice.
fn remark_on_faults(object: &Object, faults: &[Diagnostic]) {
    for fault in faults {
        if let Some(span) = fault.span.as_ref().filter(|span| object.node.span.range.contains(&span.range.start)) {
            Field::root(object).remark(format!("line {} is ignored: {}", span.line(), fault.message));
        }
    }
}

/// The items of a list from the API server have no `kind` but that which the list implies.
fn collect(node: &Node, implied_kind: Option<&str>, objects: &mut Vec<Object>) {
    match &node.content {
        Content::Null | Content::Broken => return,
        Content::List(items) => {
            for item in items.iter() {
                collect(item, implied_kind, objects);
            }
            return;
        }
        Content::Map(_) | Content::Text(_) => {}
    }
    let kind = text_of(node, "kind").or(implied_kind);
    match kind.and_then(|kind| kind.strip_suffix("List")).zip(value_of(node, "items")) {
        Some((item_kind, items)) => collect(items, Some(item_kind).filter(|kind| !kind.is_empty()), objects),
        None => objects.push(Object::new(kind_of(node, kind), node.clone())),
    }
}

fn kind_of(node: &Node, kind: Option<&str>) -> ObjectKind {
    match kind {
        Some("HorizontalPodAutoscaler") => ObjectKind::Hpa,
        Some("ScaledObject") => ObjectKind::ScaledObject,
        Some("PrometheusRule") => ObjectKind::PrometheusRule,
        Some(kind @ ("Deployment" | "StatefulSet" | "ReplicaSet" | "Rollout")) => ObjectKind::Workload(kind.into()),
        Some(kind) => ObjectKind::Other(kind.into()),
        None if value_of(node, "groups").is_some() => ObjectKind::RuleFile,
        None => ObjectKind::Other("documents without `kind` or `groups`".into()),
    }
}

fn text_of<'a>(map: &'a Node, key: &str) -> Option<&'a str> {
    value_of(map, key)?.text().ok().filter(|text| !text.is_empty())
}
