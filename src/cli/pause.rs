//! `trimtab pause` and `trimtab resume`

use clap::Args;
use reqwest::Method;

use super::remote::Remote;
use super::{Failure, print};

#[derive(Args)]
pub struct Arguments {
    /// A target
    name: String,
    #[command(flatten)]
    remote: Remote,
}

/// `verb` is `pause` or `resume`.
pub fn run(Arguments { name, remote }: Arguments, verb: &str) -> Result<(), Failure> {
    let name = name.strip_prefix("target/").unwrap_or(&name);
    remote.ask::<serde_json::Value>(remote.request(Method::POST, &["targets", name, verb])?)?;
    print(format!("target {name} is {verb}d\n"))
}
