//! The HTTP client of one source.

use std::error::Error;
use std::sync::{Arc, OnceLock};

use reqwest::{RequestBuilder, StatusCode, header, redirect};
use tokio::sync::Semaphore;

/// After decompression. A million series take about a third of it.
const LARGEST_REPLY: usize = 128 << 20;
const MOST_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct Client(Arc<(OnceLock<Result<reqwest::Client, String>>, Semaphore)>);

pub struct Reply {
    pub status: StatusCode,
    pub content_type: String,
    pub body: Vec<u8>,
}

impl Default for Client {
    fn default() -> Client {
        Client(Arc::new((OnceLock::new(), Semaphore::new(MOST_AT_ONCE))))
    }
}

impl Client {
    pub async fn send(&self, request: impl FnOnce(&reqwest::Client) -> RequestBuilder) -> Result<Reply, String> {
        let (client, turns) = &*self.0;
        let client = client.get_or_init(build).as_ref()?;
        let _turn = turns.acquire().await;
        let mut response = request(client).send().await.map_err(describe)?;
        let content_type = response
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
            .into();
        let mut body =
            Vec::with_capacity(response.content_length().map_or(0, |length| (length as usize).min(LARGEST_REPLY)));
        while let Some(chunk) = response.chunk().await.map_err(describe)? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status: response.status(), content_type, body })
    }
}

fn build() -> Result<reqwest::Client, String> {
    // `/metrics` often leads to `/metrics/`, but credentials must not follow to another server.
    let same_server = redirect::Policy::custom(|attempt| match attempt.previous() {
        [first, ..] if first.origin() == attempt.url().origin() && attempt.previous().len() < 5 => attempt.follow(),
        _ => attempt.stop(),
    });
    let agent = concat!("trimtab/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().no_proxy().redirect(same_server).user_agent(agent).build().map_err(describe)
}

/// The root cause, without the URL, which may hold a secret.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn Error), |&error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
