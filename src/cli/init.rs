//! `trimtab init`

use std::path::PathBuf;

use clap::Args;

use super::{Failure, create_file, print};

const STARTER: [(&str, &str); 4] = [
    ("policies/machine.yaml", include_str!("starter/machine.yaml")),
    ("policies/workers.yaml", include_str!("starter/workers.yaml")),
    ("policies/starter.test.yaml", include_str!("starter/starter.test.yaml")),
    ("scripts/workers.rhai", include_str!("starter/workers.rhai")),
];

#[derive(Args)]
pub struct Arguments {
    /// Where to put `policies` and `scripts` [default: here]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
}

pub fn run(Arguments { directory }: Arguments) -> Result<(), Failure> {
    let files = STARTER.map(|(name, text)| (directory.clone().unwrap_or_default().join(name), text));
    // The files depend on each other, so it is all or none.
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(format!("{} is there already, so nothing was written", path.display()).into());
    }
    for folder in files.iter().filter_map(|(path, _)| path.parent()) {
        std::fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    }
    for (path, text) in &files {
        create_file(path, text)?;
    }
    let written: String = files.iter().map(|(path, _)| format!("Wrote {}\n", path.display())).collect();
    let there = directory.map(|directory| format!(", in {}", directory.display())).unwrap_or_default();
    print(format_args!("{written}\nNext{there}: trimtab check, trimtab test, trimtab run\n"))
}
