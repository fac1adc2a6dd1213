//! Errors and warnings that point into a file.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use arcstr::ArcStr;
use indexmap::IndexMap;

use crate::redact::{Redacted, redact, redact_urls};

/// Rendering searches the file for each diagnostic, and nobody reads more than this.
const MOST_SHOWN: usize = 100;

#[derive(Eq)]
pub struct SourceFile {
    /// The path, as the user would type it.
    pub name: String,
    pub text: String,
    /// None for a file of the administrator.
    pub team: Option<ArcStr>,
    /// Once it has been asked for: the text without its secrets, unless that is the same.
    redacted: OnceLock<Option<String>>,
}

impl PartialEq for SourceFile {
    fn eq(&self, other: &SourceFile) -> bool {
        (&self.name, &self.text, &self.team) == (&other.name, &other.text, &other.team)
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("SourceFile").field(&self.name).field(&self.text).field(&self.team).finish()
    }
}

impl SourceFile {
    /// The name of an expression that is in no file.
    pub const EXPRESSION: &str = "<expression>";

    /// A file of the administrator.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<SourceFile> {
        SourceFile::of_team(None, name, text)
    }

    pub fn of_team(team: Option<ArcStr>, name: impl Into<String>, text: impl Into<String>) -> Arc<SourceFile> {
        Arc::new(SourceFile { name: name.into(), text: text.into(), team, redacted: OnceLock::new() })
    }

    /// As it may be [stored](redact).
    pub fn redacted_text(&self) -> &str {
        let redacted = self.redacted.get_or_init(|| Some(redact(&self.text)).filter(|text| *text != self.text));
        redacted.as_ref().unwrap_or(&self.text)
    }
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

    /// The team whose file it is in.
    pub fn team(&self) -> Option<&ArcStr> {
        self.file.team.as_ref()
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
    /// Whether the files of any team may have brought it about, wherever it points.
    pub is_of_the_whole: bool,
}

impl Diagnostic {
    pub fn error(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: Some(span.clone()), ..Diagnostic::unplaced(message) }
    }

    pub fn warning(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    pub fn unplaced(message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            message: message.into(),
            span: None,
            related: Vec::new(),
            help: None,
            is_of_the_whole: false,
        }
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

    fn spans(&self) -> impl Iterator<Item = &Span> {
        self.span.iter().chain(self.related.iter().map(|(span, _)| span))
    }

    fn group<'a>(&'a self, files: &'a ShownFiles) -> Group<'a> {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(self.without_secrets(&self.message, files)));
        if let Some(span) = &self.span {
            group = group.element(files.snippet(span, AnnotationKind::Primary.span(span.range.clone())));
        }
        for (span, role) in &self.related {
            let mark = AnnotationKind::Context.span(span.range.clone()).label(self.without_secrets(role, files));
            group = group.element(files.snippet(span, mark));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(&self.without_secrets(help, files))));
        }
        group
    }

    fn without_secrets(&self, words: &str, files: &ShownFiles) -> String {
        let mut words = words.to_string();
        for span in self.spans() {
            if let Some(file) = files.get(span) {
                words = file.unquote(&words, &span.file.text, &span.range);
            }
        }
        redact_urls(&words)
    }
}

/// The files that some diagnostics point into, without their secrets.
struct ShownFiles<'a>(Vec<(&'a Arc<SourceFile>, Redacted)>);

impl<'a> ShownFiles<'a> {
    fn of(diagnostics: &'a [Diagnostic]) -> ShownFiles<'a> {
        let mut files = ShownFiles(Vec::new());
        for span in diagnostics.iter().flat_map(Diagnostic::spans) {
            if files.get(span).is_none() {
                files.0.push((&span.file, Redacted::new(&span.file)));
            }
        }
        files
    }

    fn get(&self, span: &Span) -> Option<&Redacted> {
        self.0.iter().find(|(file, _)| Arc::ptr_eq(file, &span.file)).map(|(_, redacted)| redacted)
    }

    fn snippet<'s>(&'s self, span: &'s Span, mark: Annotation<'s>) -> Snippet<'s, Annotation<'s>> {
        let text = self.get(span).map_or("", |file| &file.text);
        Snippet::source(text).path(&span.file.name).annotation(mark)
    }
}

/// The choice that `word` is a plausible misspelling of.
pub fn closest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = allowed_slips(&word);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(word.len()) <= 4 * allowed)
        .map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= allowed && distance < word.len())
        .min()
        .map(|(_, choice)| choice)
}

fn allowed_slips(word: &str) -> usize {
    (word.chars().count() / 3).clamp(1, 3)
}

/// Choices for when many words are to be held against them. Numbered names, of which there can be thousands, mostly
/// have the same letters.
#[derive(Default)]
pub struct Choices<'a>(IndexMap<Letters, Vec<&'a str>>);

/// Which characters a word has, folded into the bits of a number.
type Letters = u128;

impl<'a> Choices<'a> {
    pub fn add(&mut self, choice: &'a str) {
        self.0.entry(letters(choice)).or_default().push(choice);
    }

    pub fn all(&self) -> impl Iterator<Item = &'a str> {
        self.0.values().flatten().copied()
    }

    /// Quickly leaves out most that cannot be the [`closest`]: a slip drops or brings at most one character.
    pub fn near(&self, word: &str) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        let (own, allowed) = (letters(word), allowed_slips(&word.to_lowercase()));
        let are_few = move |letters: Letters| letters.count_ones() as usize <= allowed;
        let near = self.0.iter().filter(move |&(other, _)| are_few(own & !other) && are_few(other & !own));
        near.flat_map(|(_, choices)| choices).copied()
    }
}

fn letters(word: &str) -> Letters {
    word.to_lowercase().chars().fold(0, |bits, c| bits | 1 << (u32::from(c) % Letters::BITS))
}

/// The first so many, and how many more there are.
pub fn listed(all: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut all = all.into_iter();
    let first = all.by_ref().take(most).map(|one| one.to_string()).collect::<Vec<_>>().join(", ");
    match all.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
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
pub struct Report {
    diagnostics: RefCell<Vec<Diagnostic>>,
    is_of_the_past: bool,
}

impl Report {
    /// For files that have run, and are compiled again only to explain what they did.
    pub fn of_the_past() -> Report {
        Report { is_of_the_past: true, ..Report::default() }
    }

    pub fn add(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    /// Reports what has a meaning, but is not to be run. That is no reason against explaining the past.
    pub fn forbid(&self, diagnostic: Diagnostic) {
        if !self.is_of_the_past {
            self.add(diagnostic);
        }
    }

    /// The value, or nothing once its error is noted.
    pub fn keep<T>(&self, result: Result<T, impl Into<Diagnostic>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.add(error.into());
                None
            }
        }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.borrow().iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// All diagnostics, errors first, in the order of the files. An anchor used twice reports its fault once.
    pub fn finish(self) -> Diagnostics {
        let mut all = self.diagnostics.into_inner();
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
        let shown = &self.0[..self.0.len().min(MOST_SHOWN)];
        let files = ShownFiles::of(shown);
        let mut text = String::new();
        for diagnostic in shown {
            text += &renderer.render(&[diagnostic.group(&files)]);
            text += "\n\n";
        }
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
