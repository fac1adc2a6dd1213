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
use crate::formats::names::identifier;
use crate::import::{self, Input, Options};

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
    /// A label that the queries for HPAs must match, for a Prometheus that holds several clusters
    #[arg(long = "match", value_name = "LABEL=VALUE", value_parser = label_and_value)]
    matches: Vec<(String, String)>,
    /// Write the policies to this new file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    import::http_url(text).ok_or("expected a URL that starts with http:// or https://")
}

fn label_and_value(text: &str) -> Result<(String, String), &'static str> {
    let is_plain = |label: &str, value: &str| {
        !label.is_empty() && identifier(label) == label && !value.starts_with(['"', '\'', '~'])
    };
    match text.split_once('=') {
        Some((label, value)) if is_plain(label, value) => Ok((label.into(), value.into())),
        Some(_) | None => Err("expected a label and its plain value, such as cluster=prod"),
    }
}

pub fn run(Arguments { paths, prometheus, namespace, matches, output }: Arguments) -> Result<(), Failure> {
    if let Some(path) = &output {
        Destinations::refuse_existing("--output", path)?;
    }
    let mut files = Vec::new();
    for path in &paths {
        files.extend(read_all(path)?);
    }
    let imported = import::import(&files, &Options { prometheus, namespace, matches })?;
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

fn read_all(path: &Path) -> Result<Vec<Input>, String> {
    if path == Path::new("-") {
        return Ok(vec![Input::Named(read("standard input", Ok(io::stdin()))?)]);
    }
    if !path.is_dir() {
        return Ok(vec![Input::Named(read_file(path)?)]);
    }
    let mut inputs = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let file = match entry {
            Ok(entry) if entry.file_type().is_file() => read_file(entry.path()),
            Ok(_) => continue,
            Err(error) => Err(error.to_string()),
        };
        inputs.push(file.map_or_else(Input::Unreadable, Input::Found));
    }
    Ok(inputs)
}

fn read_file(path: &Path) -> Result<Arc<SourceFile>, String> {
    read(&path.display().to_string(), File::open(path))
}

/// The directory that is named is searched whatever its name.
fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let is_manifest = [".yaml", ".yml", ".json", ".rules"].iter().any(|ending| name.ends_with(ending));
    entry.depth() == 0 || (!name.starts_with('.') && (is_manifest || entry.file_type().is_dir()))
}

fn read(name: &str, reader: io::Result<impl Read>) -> Result<Arc<SourceFile>, String> {
    let mut bytes = Vec::new();
    let size = reader.and_then(|reader| reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    if size.map_err(|error| format!("cannot read {name}: {error}"))? as u64 > LARGEST_FILE {
        return Err(format!("cannot read {name}: it is larger than {} MiB", LARGEST_FILE >> 20));
    }
    let text = formats::decode(&bytes).map_err(|error| format!("{name}, {error}"))?;
    Ok(SourceFile::new(name, text))
}
