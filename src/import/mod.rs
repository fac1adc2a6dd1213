//! Turns HorizontalPodAutoscalers, KEDA's ScaledObjects and Prometheus's alert rules into policies. Text in, text out.

mod alerts;
mod behavior;
mod draft;
mod field;
mod hpa;
mod input;
mod keda;
mod object;
mod promql;
mod scaler;
mod sources;
mod templates;
mod triggers;
mod values;
mod workload;
mod yaml;

use std::collections::BTreeMap;
use std::sync::Arc;

use url::Url;

use self::draft::Draft;
use self::field::{Field, Unusable};
use self::object::{Object, ObjectKind};
pub use self::sources::http_url;
use self::yaml::comment;
use crate::diagnostic::SourceFile;
use crate::policy::Section;

const HEADING: &str = "Written by `trimtab import`. Its targets are in shadow mode, and its alerts have no receivers.";

pub struct Options {
    /// For what names no Prometheus of its own.
    pub prometheus: Option<Url>,
    /// For objects that state none.
    pub namespace: Option<String>,
}

pub struct Imported {
    /// A policy file that loads, unless nothing could be imported.
    pub policies: Option<String>,
    /// Lines that say what was not carried over.
    pub remarks: String,
    pub targets: usize,
    pub alerts: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0} is a Helm template; render it first: helm template CHART | trimtab import -")]
    HelmTemplate(String),
    #[error("{file}, line {line}: {why}")]
    Malformed { file: String, line: usize, why: String },
    #[error("the policies would not load together: {0}")]
    Unloadable(String),
}

/// All that the import of one object may look at.
#[derive(Clone, Copy)]
struct Context<'a> {
    options: &'a Options,
    objects: &'a [Object],
}

pub fn import(files: &[Arc<SourceFile>], options: &Options) -> Result<Imported, ImportError> {
    let mut objects = Vec::new();
    for file in files {
        objects.extend(input::objects(file, options)?);
    }
    let mut draft = Draft::default();
    for object in &objects {
        import_object(object, Context { options, objects: &objects }, &mut draft);
    }
    let remarks = remarks(&objects);
    let (targets, alerts) = (draft.count(Section::Targets), draft.count(Section::Alerts));
    if targets + alerts == 0 {
        return Ok(Imported { policies: None, remarks, targets, alerts });
    }
    let comments: String = [HEADING, ""].into_iter().chain(remarks.lines()).map(comment).collect();
    let policies = format!("{}\n{}", comments.trim_end_matches(['#', '\n']), draft.text());
    draft::load(&policies).map_err(ImportError::Unloadable)?;
    Ok(Imported { policies: Some(policies), remarks, targets, alerts })
}

fn import_object(object: &Object, context: Context, draft: &mut Draft) {
    let root = Field::root(object);
    let import: for<'a> fn(&Field<'a>, Context<'a>, &mut Draft) -> Result<(), Unusable> = match object.kind {
        ObjectKind::Hpa => hpa::import,
        ObjectKind::ScaledObject => keda::import,
        ObjectKind::PrometheusRule => alerts::import_resource,
        ObjectKind::RuleFile => alerts::import_file,
        ObjectKind::Workload(_) | ObjectKind::Other(_) => return,
    };
    // These say nothing of what an object does.
    for key in ["apiVersion", "kind", "metadata", "status"] {
        root.get(key).pass_over();
    }
    draft.attempt(&root, |draft| import(&root, context, draft));
    root.remark_on_unread();
}

fn remarks(objects: &[Object]) -> String {
    let mut lines = String::new();
    let mut skipped = BTreeMap::<&str, usize>::new();
    for object in objects {
        lines += &object.remarks();
        if let ObjectKind::Other(kind) = &object.kind {
            *skipped.entry(kind).or_default() += 1;
        }
    }
    if !lines.is_empty() {
        lines.insert_str(0, "Not carried over, or not exactly:\n");
    }
    if !skipped.is_empty() {
        let counts: Vec<String> = skipped.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
        lines += &format!("Skipped: {}.\n", counts.join(", "));
    }
    lines
}
