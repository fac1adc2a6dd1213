//! A setting as a unified diff of the files, which shows no secret.

use std::path::Path;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use crate::diagnostic::SourceFile;
use crate::redact::{Redacted, redact_urls};

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The lines of context to try, and whether any come before the change. `git apply` needs one after it.
const CONTEXTS: [(usize, bool); 5] = [(3, true), (2, true), (1, true), (1, false), (0, false)];

#[derive(Debug, thiserror::Error)]
pub enum NoDiff {
    #[error("there is no diff, since a line that it changes in {0} may hold a secret; make the edit by hand")]
    ShowsSecret(String),
    #[error("there is no diff, since {0} has changed meanwhile or is not lines of UTF-8; make the edit by hand")]
    OtherText(String),
}

/// A file as it lies on the disk: with the carriage returns and the byte order mark that loading drops.
pub struct OnDisk<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Exposure {
    Nothing,
    /// A comment that looks like a key which was switched off, and so may be a secret one.
    Doubtful,
    Secret,
}

pub fn unified(old: &SourceFile, new: &SourceFile, disk: &OnDisk) -> Result<String, NoDiff> {
    let mark = if disk.text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    if disk.text[mark.len()..].replace("\r\n", "\n") != old.text {
        return Err(NoDiff::OtherText(old.name.clone()));
    }
    let changes = capture_diff_slices(Algorithm::Myers, &lines(&old.text), &lines(&new.text));
    let hunks = hunks(&changes, &exposures(old)).ok_or_else(|| NoDiff::ShowsSecret(old.name.clone()))?;
    let newline = if disk.text.contains("\r\n") { "\r\n" } else { "\n" };
    let edited = format!("{mark}{}", new.text.replace('\n', newline));
    let (before, after) = (lines(disk.text), lines(&edited));
    let mut text = header(disk.path);
    for hunk in hunks {
        text += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for op in hunk {
            if op.tag() == DiffTag::Equal {
                write_lines(&mut text, ' ', &before[op.old_range()]);
            } else {
                write_lines(&mut text, '-', &before[op.old_range()]);
                write_lines(&mut text, '+', &after[op.new_range()]);
            }
        }
    }
    Ok(text)
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn write_lines(text: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
        *text += &format!("{sign}{line}{end}");
    }
}

/// With as much context as may be shown. None if a changed line may not.
fn hunks(changes: &[DiffOp], exposures: &[Exposure]) -> Option<Vec<Vec<DiffOp>>> {
    let may_show = |op: &DiffOp| {
        let limit = if op.tag() == DiffTag::Equal { Exposure::Doubtful } else { Exposure::Secret };
        exposures[op.old_range()].iter().all(|&exposure| exposure < limit)
    };
    let with_context = |(lines, has_lead): (usize, bool)| {
        let mut hunks = group_diff_ops(changes.to_vec(), lines);
        for hunk in hunks.iter_mut().filter(|hunk| !has_lead && hunk[0].tag() == DiffTag::Equal) {
            hunk.remove(0);
        }
        hunks
    };
    CONTEXTS.into_iter().map(with_context).find(|hunks| hunks.iter().flatten().all(may_show))
}

/// `git apply` drops the first part of a path and `patch -p0` does not, so `./` suits both.
fn header(path: &Path) -> String {
    let name = Path::new(".").join(path.strip_prefix(".").unwrap_or(path)).display().to_string();
    let end = if name.contains(' ') { "\t" } else { "" };
    format!("--- {name}{end}\n+++ {name}{end}\n")
}

/// By line. Redaction keeps each byte in its place: that of a secret becomes `x`, and that of a comment a space.
fn exposures(file: &SourceFile) -> Vec<Exposure> {
    let redacted = Redacted::new(file).text;
    let mut shown = redacted.bytes();
    let exposure = |line: &str| {
        let hidden: Vec<(u8, u8)> = line.bytes().zip(shown.by_ref()).filter(|(own, shown)| own != shown).collect();
        if hidden.iter().any(|&(_, shown)| shown != b' ') || redact_urls(line) != line {
            Exposure::Secret
        } else if hidden.iter().any(|(own, _)| b":=".contains(own)) {
            Exposure::Doubtful
        } else {
            Exposure::Nothing
        }
    };
    lines(&file.text).into_iter().map(exposure).collect()
}
