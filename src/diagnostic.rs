//! Errors and warnings that point into a file.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::redact::redact;

/// Rendering searches the file for each diagnostic, and nobody reads more than this.
const MOST_SHOWN: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The path, as the user would type it.
    pub name: String,
    pub text: String,
}

/// A range of bytes in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub file: Arc<SourceFile>,
    pub range: Range<usize>,
}

impl Span {
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>) -> Span {
        let start = file.text.floor_char_boundary(range.start);
        let end = file.text.floor_char_boundary(range.end).max(start);
        Span { file: file.clone(), range: start..end }
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.range.clone()).unwrap_or_default()
    }

    /// The line that it starts on, from 1.
    pub fn line(&self) -> usize {
        self.file.text.bytes().take(self.range.start).filter(|&byte| byte == b'\n').count() + 1
    }

    /// The place of `range` within `value`, the text that this span stands for.
    ///
    /// YAML quotes, indents and folds a scalar, so the two differ, but their visible characters come in the same order.
    pub fn within(&self, value: &str, range: Range<usize>) -> Span {
        let mut written = self.text().char_indices();
        let mut found: Option<Range<usize>> = None;
        let mut last_end = 0;
        for (offset, wanted) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
            if offset >= range.end && found.is_some() {
                break;
            }
            let Some((at, _)) = written.find(|&(_, c)| c == wanted) else { return self.clone() };
            last_end = at + wanted.len_utf8();
            if offset >= range.start {
                found = Some(found.map_or(at, |found| found.start)..last_end);
            }
        }
        let found = found.unwrap_or(last_end..last_end);
        Span::new(&self.file, self.range.start + found.start..self.range.start + found.end)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Option<Span>,
    /// Other places that take part, each with its role.
    pub related: Vec<(Span, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: Some(span.clone()), ..Diagnostic::unplaced(message) }
    }

    pub fn warning(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    pub fn unplaced(message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, message: message.into(), span: None, related: Vec::new(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    pub fn related(mut self, span: &Span, role: impl Into<String>) -> Diagnostic {
        self.related.push((span.clone(), role.into()));
        self
    }

    /// Helps with the choice that `word` was probably meant to be, or else with the list of choices.
    pub fn suggest<'a>(self, word: &str, choices: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        let choices: Vec<&str> = choices.into_iter().collect();
        match closest(word, choices.iter().copied()) {
            Some(choice) => self.help(format!("did you mean `{choice}`?")),
            None if (1..=24).contains(&choices.len()) => self.help(format!("expected one of: {}", choices.join(", "))),
            None => self,
        }
    }

    /// `texts` are the files without their secrets.
    fn group<'a>(&'a self, texts: &'a BTreeMap<&str, String>) -> Group<'a> {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let primary = self.span.iter().map(|span| (span, AnnotationKind::Primary.span(span.range.clone())));
        let related = self
            .related
            .iter()
            .map(|(span, role)| (span, AnnotationKind::Context.span(span.range.clone()).label(role)));
        let snippets = primary.chain(related).map(|(span, mark)| {
            Snippet::source(texts.get(&*span.file.name).map_or("", String::as_str))
                .path(&span.file.name)
                .annotation(mark)
        });
        Group::with_title(level.primary_title(redact(&self.message)))
            .elements(snippets)
            .elements(self.help.iter().map(|help| Level::HELP.message(printable(&redact(help)))))
    }
}

/// The choice that `word` is a plausible misspelling of.
pub fn closest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).clamp(1, 3);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(word.len()) <= 4 * allowed)
        .map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= allowed && distance < word.len())
        .min()
        .map(|(_, choice)| choice)
}

/// Users' text as it may go to a terminal: control characters are spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Collects diagnostics, so that one fault does not hide the next.
#[derive(Debug, Default)]
pub struct Report(RefCell<Vec<Diagnostic>>);

impl Report {
    pub fn add(&self, diagnostic: Diagnostic) {
        self.0.borrow_mut().push(diagnostic);
    }

    /// The value, or nothing once its error is noted.
    pub fn keep<T>(&self, result: Result<T, impl Into<Diagnostic>>) -> Option<T> {
        result.map_err(|error| self.add(error.into())).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.0.borrow().iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// All diagnostics, errors first, in the order of the files. An anchor used twice reports its fault once.
    pub fn finish(self) -> Diagnostics {
        let mut all = self.0.into_inner();
        all.sort_by_cached_key(|d| {
            (d.severity, d.span.as_ref().map(|span| (span.file.name.clone(), span.range.start)), d.message.clone())
        });
        all.dedup();
        Diagnostics(all)
    }
}

impl From<Box<Diagnostic>> for Diagnostic {
    fn from(boxed: Box<Diagnostic>) -> Diagnostic {
        *boxed
    }
}

#[derive(Clone, Debug, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn errors(&self) -> usize {
        self.0.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).count()
    }

    /// The text with colour codes, for a stream that drops them where it must.
    pub fn coloured(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mut texts = BTreeMap::new();
        for span in
            self.0.iter().take(MOST_SHOWN).flat_map(|d| d.span.iter().chain(d.related.iter().map(|(span, _)| span)))
        {
            texts.entry(&*span.file.name).or_insert_with(|| redact(&span.file.text));
        }
        let mut text: String =
            self.0.iter().take(MOST_SHOWN).map(|d| renderer.render(&[d.group(&texts)]) + "\n\n").collect();
        if self.0.len() > MOST_SHOWN {
            text += &format!("... and {} more\n\n", self.0.len() - MOST_SHOWN);
        }
        text
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics(vec![diagnostic])
    }
}

impl std::fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.render(&Renderer::plain()).trim_end())
    }
}
