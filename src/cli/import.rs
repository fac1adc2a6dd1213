//! `trimtab import`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use url::Url;
use walkdir::{DirEntry, WalkDir};

use super::destinations::Destinations;
use super::{Failure, create_file, plural, print};
use crate::diagnostic::{SourceFile, printable};
use crate::formats;
use crate::import::{self, Options};

/// A dump of a large cluster fits.
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Args)]
pub struct Arguments {
    /// Manifests and rule files in YAML or JSON, directories of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// The Prometheus to ask where the input names none
    #[arg(long, value_name = "URL", value_parser = http_url)]
    prometheus: Option<Url>,
    /// The namespace of objects that state none
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Write the policies to this new file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    import::http_url(text).ok_or("expected a URL that starts with http:// or https://")
}

pub fn run(Arguments { paths, prometheus, namespace, output }: Arguments) -> Result<(), Failure> {
    if let Some(path) = &output {
        Destinations::refuse_existing("--output", path)?;
    }
    let mut files = Vec::new();
    for path in &paths {
        files.extend(read_all(path)?);
    }
    let imported = import::import(&files, &Options { prometheus, namespace })?;
    write!(io::stderr(), "{}", printable(&imported.remarks))?;
    let Some(policies) = imported.policies else {
        return Err("there is no HorizontalPodAutoscaler, ScaledObject or alert rule to import".to_string().into());
    };
    match &output {
        Some(path) => create_file(path, &policies)?,
        None => print(&policies)?,
    }
    Ok(writeln!(
        io::stderr(),
        "Imported {} and {}.",
        plural(imported.targets, "target"),
        plural(imported.alerts, "alert")
    )?)
}

fn read_all(path: &Path) -> Result<Vec<Arc<SourceFile>>, Failure> {
    if path == Path::new("-") {
        return Ok(vec![read("standard input", Ok(io::stdin()))?]);
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(io::Error::from).map_err(|error| format!("cannot read the input: {error}"))?;
        if !entry.file_type().is_dir() {
            files.push(read(&entry.path().display().to_string(), File::open(entry.path()))?);
        }
    }
    Ok(files)
}

/// What is named is read whatever its ending.
fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let is_manifest = [".yaml", ".yml", ".json", ".rules"].iter().any(|ending| name.ends_with(ending));
    entry.depth() == 0 || (!name.starts_with('.') && (is_manifest || entry.file_type().is_dir()))
}

fn read(name: &str, reader: io::Result<impl Read>) -> Result<Arc<SourceFile>, Failure> {
    let mut bytes = Vec::new();
    let size = reader.and_then(|reader| reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    if size.map_err(|error| format!("cannot read {name}: {error}"))? as u64 > LARGEST_FILE {
        return Err(format!("cannot read {name}: it is larger than {} MiB", LARGEST_FILE >> 20).into());
    }
    let text = formats::decode(&bytes).map_err(|error| format!("{name}, {error}"))?;
    Ok(SourceFile::new(name, text))
}
