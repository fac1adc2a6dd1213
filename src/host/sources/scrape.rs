//! The `scrape` source.

use reqwest::header;
use tokio::task::block_in_place;
use url::Url;

use super::fetcher::{Answer, Error, Fetcher, Outcomes};
use crate::formats::exposition::{Page, Parser};
use crate::host::client::{Client, Reply};
use crate::metrics::Wanted;
use crate::time::Time;

const ACCEPT: &str = "text/plain;version=0.0.4, application/openmetrics-text;version=1.0.0;q=0.5, */*;q=0.1";
/// In bytes. To parse a smaller one takes little longer than to hand the thread's other tasks to a new thread.
const LARGE_PAGE: usize = 64 << 10;

pub struct Scraper {
    client: Client,
    url: Url,
    parser: Parser,
    /// Whether the page has ended in a line break before.
    ends_its_lines: bool,
}

impl Fetcher for Scraper {
    async fn fetch(&mut self, time: Time, wanted: &Wanted) -> Result<Outcomes, Error> {
        let request = |client: &reqwest::Client| client.get(self.url.clone()).header(header::ACCEPT, ACCEPT);
        let reply = self.client.fetch(request).await.map_err(Error::request)?;
        if !reply.status.is_success() {
            return Err(Error::Status(reply.status));
        }
        let mut parse = || self.parse(&reply, time, wanted);
        Ok(vec![if reply.body.len() < LARGE_PAGE { parse() } else { block_in_place(parse) }])
    }
}

impl Scraper {
    pub fn new(client: Client, url: Url, instance: String) -> Scraper {
        Scraper { client, url, parser: Parser::for_instance(instance), ends_its_lines: false }
    }

    fn parse(&mut self, reply: &Reply, time: Time, wanted: &Wanted) -> Result<Answer, Error> {
        let text = &crate::formats::text_of(&reply.body).map_err(Error::malformed)?;
        if text.trim().is_empty() {
            return Err(Error::EmptyPage);
        }
        // One sample from the future is no reason to lose the page; the engine drops and counts it.
        let page = Page { text, content_type: &reply.content_type, time, latest: Time::MAX, strict: false };
        let batch = self.parser.parse_columns(&page, wanted).map_err(Error::malformed)?;
        let is_terminated = text.ends_with(['\n', '\r']) || text.ends_with("# EOF");
        if !is_terminated && (self.ends_its_lines || !reply.has_known_length) {
            return Err(Error::CutOff);
        }
        self.ends_its_lines |= is_terminated;
        Ok(batch)
    }
}
