//! `trimtab explain`

use clap::Args;
use jiff::tz::TimeZone;
use reqwest::Method;

use super::remote::{Remote, label};
use super::{Failure, Format, moment, print, print_json};
use crate::formats::timestamp::TimeReader;
use crate::views::Explanation;

#[derive(Args)]
pub struct Arguments {
    /// A policy, as NAME or KIND/NAME
    name: String,
    /// A past moment: a time, a time of day such as 03:12, or how long ago, such as 10m
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Only the instances with this label
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// For a pool: only this job
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// The IANA zone of a time that names none
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = TimeZone::get)]
    timezone: TimeZone,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Arguments { name, at, mut label, job, timezone, format, remote }: Arguments) -> Result<(), Failure> {
    if let Some(job) = job {
        label.push(("job".into(), job));
    }
    let mut query: Vec<_> = label.iter().map(|(name, value)| ("label", format!("{name}={value}"))).collect();
    if let Some(at) = moment("--at", at, &TimeReader { zone: timezone, order: None }) {
        query.push(("at", at.to_string()));
    }
    let explanation: Explanation = remote.ask(remote.request(Method::GET, &["explain", &name])?.query(&query))?;
    if format == Format::Json { print_json(&explanation) } else { print(explanation) }
}
