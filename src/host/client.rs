//! The HTTP client of one source or receiver. Its files are read for each request, so that they can rotate.

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use reqwest::{Certificate, Identity, RequestBuilder, Response, StatusCode, header, redirect};
use tokio::sync::Semaphore;
use url::Url;

use crate::metrics::Labels;
use crate::policy::Connection;

/// After decompression. A million series take about a third of it.
const LARGEST_REPLY: usize = 128 << 20;
const MOST_AT_ONCE: usize = 64;

#[derive(Clone, Copy)]
pub enum Redirects {
    None,
    /// `/metrics` often leads to `/metrics/`, but credentials must not follow to another server.
    SameServer,
}

#[derive(Clone)]
pub struct Client(Arc<Shared>);

/// The contents of the authority's file and of the identity's.
type TlsFiles = [Option<Vec<u8>>; 2];

struct Shared {
    connection: Connection,
    redirects: Redirects,
    /// With what it was built from.
    built: Mutex<Option<(TlsFiles, reqwest::Client)>>,
    turns: Semaphore,
}

pub struct Reply {
    pub status: StatusCode,
    pub content_type: String,
    pub body: Vec<u8>,
    /// Whether the body had a length or came in chunks. Otherwise a broken connection looks like its end.
    pub has_known_length: bool,
}

impl Client {
    pub fn new(connection: Connection, redirects: Redirects) -> Client {
        Client(Arc::new(Shared { connection, redirects, built: Mutex::default(), turns: Semaphore::new(MOST_AT_ONCE) }))
    }

    pub async fn fetch(&self, request: impl FnOnce(&reqwest::Client) -> RequestBuilder) -> Result<Reply, String> {
        let _turn = self.0.turns.acquire().await;
        let mut response = self.send(&Labels::default(), request).await?;
        let content_type = response
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
            .into();
        let has_known_length = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
            .iter()
            .any(|name| response.headers().contains_key(name));
        let mut body =
            Vec::with_capacity(response.content_length().map_or(0, |length| (length as usize).min(LARGEST_REPLY)));
        while let Some(chunk) = response.chunk().await.map_err(describe)? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status: response.status(), content_type, body, has_known_length })
    }

    /// Only 2xx is success. The reply is not read, since it may repeat a secret.
    pub async fn deliver(
        &self,
        labels: &Labels,
        request: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<(), String> {
        let status = self.send(labels, request).await?.status();
        if status.is_success() { Ok(()) } else { Err(format!("HTTP {status}")) }
    }

    /// The headers with their labels filled in.
    pub fn check_headers(&self, labels: &Labels) -> Result<Vec<(&str, String)>, String> {
        let one_line = |value: &str| (!value.contains(char::is_control)).then(|| value.into());
        self.0.connection.headers.iter().map(|(name, value)| Ok((&**name, value.fill(labels, one_line)?))).collect()
    }

    async fn send(
        &self,
        labels: &Labels,
        request: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<Response, String> {
        let connection = &self.0.connection;
        let mut request = request(&self.http()?);
        for (name, value) in self.check_headers(labels)? {
            request = request.header(name, value);
        }
        for (name, file) in &connection.header_files {
            request = request.header(name, read_secret(file)?);
        }
        if let Some(file) = &connection.bearer_token_file {
            request = request.bearer_auth(read_secret(file)?);
        }
        if let Some((user, file)) = &connection.basic_auth {
            request = request.basic_auth(user, Some(read_secret(file)?));
        }
        request.send().await.map_err(describe)
    }

    fn http(&self) -> Result<reqwest::Client, String> {
        let Shared { connection, redirects, built, .. } = &*self.0;
        let identity = connection
            .identity
            .as_ref()
            .map(|[certificate, key]| Ok::<_, String>([read(certificate)?, read(key)?].join(&b'\n')));
        let files = [connection.ca_file.as_deref().map(read).transpose()?, identity.transpose()?];
        let mut built = built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = built.as_ref().filter(|(old, _)| *old == files) {
            return Ok(client.clone());
        }
        let client =
            build(connection, *redirects, &files).map_err(|error| format!("cannot set up TLS: {}", describe(error)))?;
        Ok(built.insert((files, client)).1.clone())
    }
}

fn build(
    connection: &Connection,
    redirects: Redirects,
    [authority, identity]: &TlsFiles,
) -> reqwest::Result<reqwest::Client> {
    let redirects = redirect::Policy::custom(move |attempt| match (redirects, attempt.previous()) {
        (Redirects::SameServer, [first, ..])
            if first.origin() == attempt.url().origin() && attempt.previous().len() < 5 =>
        {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    let mut builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(redirects)
        .user_agent(concat!("trimtab/", env!("CARGO_PKG_VERSION")));
    if let Some(authority) = authority {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(authority)?);
    }
    if let Some(identity) = identity {
        builder = builder.identity(Identity::from_pem(identity)?);
    }
    builder.tls_danger_accept_invalid_certs(connection.insecure_skip_verify).build()
}

pub fn read(file: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
}

/// A file's text, without the line end that editors add.
pub fn read_secret(file: &Path) -> Result<String, String> {
    let text = crate::formats::decode(&read(file)?).map(|text| text.trim().to_string()).unwrap_or_default();
    if text.is_empty() { Err(format!("{} is empty, or not text", file.display())) } else { Ok(text) }
}

/// A path under a URL that may have a prefix.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/').trim_end_matches(path).trim_end_matches('/')));
    url
}

/// Without the URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
