//! The `scrape` source.

use reqwest::header;
use tokio::task::block_in_place;
use url::Url;

use crate::formats::exposition::{Batch, Page, Parser};
use crate::host::Host;
use crate::host::client::Client;
use crate::time::Time;

const ACCEPT: &str = "text/plain;version=0.0.4, application/openmetrics-text;version=1.0.0;q=0.5, */*;q=0.1";

/// `host:port`, and as much more as it takes to tell the page from the others.
pub fn instance(url: &Url, all: &[Url]) -> String {
    let address = |url: &Url| {
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    };
    let neighbours: Vec<&Url> = all.iter().filter(|other| *other != url && address(other) == address(url)).collect();
    if neighbours.is_empty() {
        address(url)
    } else if neighbours.iter().all(|other| other.path() != url.path()) {
        format!("{}{}", address(url), url.path())
    } else {
        // The query may hold a secret.
        format!("{}{}#{}", address(url), url.path(), crate::fingerprint::Fingerprint::of([url.as_str()]))
    }
}

pub async fn fetch(client: &Client, url: &Url, parser: &mut Parser, host: &Host, time: Time) -> Result<Batch, String> {
    let reply = client.fetch(|client| client.get(url.clone()).header(header::ACCEPT, ACCEPT)).await?;
    if !reply.status.is_success() {
        return Err(format!("HTTP {}", reply.status));
    }
    block_in_place(|| {
        let text = &crate::formats::decode(&reply.body)?;
        // One sample from the future is no reason to lose the page; the engine drops and counts it.
        parser.parse(
            &Page { text, content_type: &reply.content_type, time, latest: Time::MAX, strict: false },
            &host.loaded().routes.wanted,
        )
    })
    .map_err(|error| error.to_string())
}
