//! How commands write their results: to standard output, to files, and as tables.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Failure;
use crate::diagnostic::printable;

/// A longer cell pushes the rest of its own row to the right, instead of widening the column for all.
const WIDEST_COLUMN: usize = 40;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {error}", .path.display())]
pub struct FileError {
    path: PathBuf,
    error: io::Error,
}

/// Writes a result. Whatever users' text is in it cannot steer the terminal.
pub fn print(text: impl Display) -> Result<(), Failure> {
    Ok(io::stdout().write_all(printable(&text.to_string()).as_bytes())?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from)?;
    Ok(writeln!(io::stdout(), "{json}")?)
}

pub fn warn(warnings: &[String]) -> io::Result<()> {
    for warning in warnings {
        writeln!(io::stderr(), "warning: {}", printable(warning))?;
    }
    Ok(())
}

pub fn write_file(path: &Path, text: &str) -> Result<(), FileError> {
    std::fs::write(path, text).map_err(|error| FileError { path: path.into(), error })
}

/// Writes a file that must not be there yet.
pub fn create_file(path: &Path, text: &str) -> Result<(), FileError> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| FileError { path: path.into(), error })
}

/// Rows in aligned columns.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    aligned(&std::iter::once(header.map(String::from)).chain(rows).map(Vec::from).collect::<Vec<_>>())
}

/// The same where the number of columns is not known beforehand.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, WIDEST_COLUMN);
        }
    }
    let mut text = String::new();
    for row in rows {
        let line: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        text.push_str(line.trim_end());
        text.push('\n');
    }
    text
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
