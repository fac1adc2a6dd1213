//! The files of the last set that loaded. They are kept whole, secrets included, so they stay out of the database,
//! whose copies and freed pages would keep those for ever.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::node::format::policy_texts::{self, Files};

const FILE: &str = "last-good";

pub fn read(directory: &Path) -> Option<Files> {
    let decoded = policy_texts::decode_last_good(&fs::read(directory.join(FILE)).ok()?);
    decoded.inspect_err(|error| tracing::warn!("the last good policies are damaged: {error}")).ok()
}

/// A crash leaves the old file or the new.
pub(super) fn write(directory: &Path, files: &Files) -> io::Result<()> {
    let (bytes, draft) = (policy_texts::encode_last_good(files)?, directory.join(format!("{FILE}.new")));
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&bytes)?;
    file.sync_all()?;
    fs::rename(&draft, directory.join(FILE))?;
    File::open(directory)?.sync_all()
}
