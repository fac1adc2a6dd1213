//! Files with tokens, passwords, keys and certificates.

use std::io;
use std::path::{Path, PathBuf};

use crate::formats::decode;

/// Neither quotes what the file holds.
#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is empty, or not text", .0.display())]
    NoText(PathBuf),
}

pub fn read(file: &Path) -> Result<Vec<u8>, CredentialError> {
    std::fs::read(file).map_err(|error| CredentialError::Unreadable(file.into(), error))
}

/// A file's text, without the line end that editors add.
pub fn read_secret(file: &Path) -> Result<String, CredentialError> {
    let bytes = read(file)?;
    let text = decode(&bytes).unwrap_or_default();
    match text.trim() {
        "" => Err(CredentialError::NoText(file.into())),
        secret => Ok(secret.into()),
    }
}
