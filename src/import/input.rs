//! From the text of a file to its objects.

use std::sync::Arc;

use super::field::Field;
use super::object::{Object, ObjectKind, text_at, value_of};
use super::{ImportError, Options, helm};
use crate::diagnostic::{Diagnostic, Report, SourceFile};
use crate::policy::yaml::{self, Content, Node};

pub fn objects(file: &Arc<SourceFile>, options: &Options) -> Result<Vec<Object>, ImportError> {
    let mut objects = Vec::new();
    for object in parse(file, options)? {
        let rule_files = rule_files_in(&object, options);
        if rule_files.is_empty() || !object.remarks.borrow().is_empty() {
            objects.push(object);
        }
        objects.extend(rule_files);
    }
    Ok(objects)
}

/// It uses the parser of policies, which keeps a scalar such as `1.10` or `no` as it is written.
fn parse(file: &Arc<SourceFile>, options: &Options) -> Result<Vec<Object>, ImportError> {
    let report = Report::default();
    let documents = yaml::parse_manifest(file, &report);
    let faults = report.finish().0;
    let Some(documents) = documents else {
        if helm::is_template(&file.text) {
            return Err(ImportError::HelmTemplate(file.name.clone()));
        }
        return Err(malformed(file, &faults));
    };
    let mut objects = Vec::new();
    for document in &documents {
        collect(document, None, options, &mut objects);
    }
    for object in objects.iter().filter(|object| !matches!(object.kind, ObjectKind::Other(_))) {
        remark_on_faults(object, &faults);
    }
    Ok(objects)
}

/// The charts that install Prometheus without its operator keep its rule files in a ConfigMap.
fn rule_files_in(object: &Object, options: &Options) -> Vec<Object> {
    let mut rule_files = Vec::new();
    if !matches!(&object.kind, ObjectKind::Other(kind) if kind == "ConfigMap") {
        return rule_files;
    }
    for entry in Field::root(object).get("data").entries() {
        let Ok(Some(text)) = entry.text() else { continue };
        if !text.contains("alert:") || !text.lines().any(|line| line.starts_with("groups:")) {
            continue;
        }
        match parse(&SourceFile::new(format!("{} of {object}", entry.key), text), options) {
            Ok(inner) => rule_files.extend(inner.into_iter().filter(|inner| inner.kind == ObjectKind::RuleFile)),
            Err(error) => entry.remark(format!("left out: {error}")),
        }
    }
    rule_files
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
fn collect(node: &Node, implied_kind: Option<&str>, options: &Options, objects: &mut Vec<Object>) {
    match &node.content {
        Content::Null | Content::Broken => return,
        Content::List(items) => {
            for item in items.iter() {
                collect(item, implied_kind, options, objects);
            }
            return;
        }
        Content::Map(_) | Content::Text(_) => {}
    }
    let kind = text_at(node, &["kind"]).or(implied_kind);
    match kind.and_then(|kind| kind.strip_suffix("List")).zip(value_of(node, "items")) {
        Some((item_kind, items)) => collect(items, Some(item_kind).filter(|kind| !kind.is_empty()), options, objects),
        None => objects.push(Object::new(kind_of(node, kind), node.clone(), options.namespace.as_deref())),
    }
}

fn kind_of(node: &Node, kind: Option<&str>) -> ObjectKind {
    match kind {
        Some("HorizontalPodAutoscaler") => ObjectKind::Hpa,
        Some("ScaledObject") => ObjectKind::ScaledObject,
        Some("PrometheusRule") => ObjectKind::PrometheusRule,
        Some(kind @ ("Deployment" | "StatefulSet" | "ReplicaSet" | "Rollout")) => ObjectKind::Workload(kind.into()),
        Some("Kustomization") => ObjectKind::Kustomization,
        Some(kind) => ObjectKind::Other(kind.into()),
        None if value_of(node, "groups").is_some() => ObjectKind::RuleFile,
        None if node.span.file.name.ends_with("kustomization.yaml") => ObjectKind::Kustomization,
        None => ObjectKind::Other("documents without `kind` or `groups`".into()),
    }
}
