//! Turns HorizontalPodAutoscalers, KEDA's ScaledObjects and Prometheus's alert rules into policies. Text in, text out.

mod alerts;
mod autoscaler;
mod behavior;
mod draft;
mod field;
mod helm;
mod hpa;
mod input;
mod keda;
mod object;
mod pods;
mod promql;
mod query_text;
mod resources;
mod sources;
mod templates;
mod triggers;
mod values;
mod workload;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use url::Url;

use self::draft::Draft;
use self::field::{Field, Unusable};
use self::object::{Object, ObjectKind};
pub use self::sources::http_url;
use self::writer::comment;
use crate::diagnostic::SourceFile;
use crate::policy::Section;

const HEADING: &str = "Written by `trimtab import`. Its targets are in shadow mode, and its alerts have no receivers.";

pub struct Options {
    /// For what names no Prometheus of its own.
    pub prometheus: Option<Url>,
    /// For objects that state none.
    pub namespace: Option<String>,
    /// Labels and their values, for each query that the import writes itself.
    pub matches: Vec<(String, String)>,
}

pub enum Input {
    /// A fault in it ends the import.
    Named(Arc<SourceFile>),
    /// It lay in a directory, and may have nothing to do with the import. A fault in it is listed.
    Found(Arc<SourceFile>),
    /// Why such a file could not be read.
    Unreadable(String),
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
    #[error("{0} {advice}", advice = helm::RENDER_IT)]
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

pub fn import(inputs: &[Input], options: &Options) -> Result<Imported, ImportError> {
    let mut objects = Vec::new();
    let mut unread_files = Vec::new();
    for input in inputs {
        match input {
            Input::Named(file) => objects.extend(input::objects(file, options)?),
            Input::Found(file) => match input::objects(file, options) {
                Ok(found) => objects.extend(found),
                Err(error) => unread_files.push(error.to_string()),
            },
            Input::Unreadable(why) => unread_files.push(why.clone()),
        }
    }
    let mut draft = Draft::default();
    for object in &objects {
        import_object(object, Context { options, objects: &objects }, &mut draft);
    }
    let remarks = remarks(&objects, &unread_files);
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
        ObjectKind::Kustomization => {
            root.remark("its patches and namespace are not applied; import the output of `kustomize build`");
            return;
        }
        ObjectKind::Workload(_) | ObjectKind::Other(_) => return,
    };
    // These say nothing of what an object does.
    for key in ["apiVersion", "kind", "metadata", "status"] {
        root.get(key).mark_as_read();
    }
    draft.import_or_omit(&root, |draft| import(&root, context, draft));
    root.remark_on_unread();
}

fn remarks(objects: &[Object], unread_files: &[String]) -> String {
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
    for why in unread_files {
        lines += &format!("Skipped a file: {why}\n");
    }
    lines
}
