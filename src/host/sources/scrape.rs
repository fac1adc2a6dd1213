//! The `scrape` source.

use reqwest::header;
use tokio::task::block_in_place;
use url::Url;

use crate::formats::exposition::{Batch, Page, Parser};
use crate::host::Host;
use crate::host::client::Client;
use crate::time::Time;

const ACCEPT: &str = "text/plain;version=0.0.4, application/openmetrics-text;version=1.0.0;q=0.5, */*;q=0.1";

/// Fetches one page again and again.
pub struct Scraper {
    parser: Parser,
    /// Whether the page has ended in a line break before.
    ends_its_lines: bool,
}

impl Scraper {
    pub fn new(instance: String) -> Scraper {
        Scraper { parser: Parser::for_instance(instance), ends_its_lines: false }
    }

    pub async fn fetch(&mut self, client: &Client, url: &Url, host: &Host, time: Time) -> Result<Batch, String> {
        let reply = client.fetch(|client| client.get(url.clone()).header(header::ACCEPT, ACCEPT)).await?;
        if !reply.status.is_success() {
            return Err(format!("HTTP {}", reply.status));
        }
        block_in_place(|| {
            let text = &crate::formats::decode(&reply.body).map_err(|error| error.to_string())?;
            if text.trim().is_empty() {
                return Err("the page is empty".into());
            }
            // One sample from the future is no reason to lose the page; the engine drops and counts it.
            let page = Page { text, content_type: &reply.content_type, time, latest: Time::MAX, strict: false };
            let batch = self.parser.parse(&page, &host.loaded().routes.wanted).map_err(|error| error.to_string())?;
            let is_terminated = text.ends_with('\n') || text.ends_with("# EOF");
            if !is_terminated && (self.ends_its_lines || !reply.has_known_length) {
                return Err("the page may have been cut off: its last line has no line break".into());
            }
            self.ends_its_lines |= is_terminated;
            Ok(batch)
        })
    }
}
