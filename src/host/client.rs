//! The HTTP client of one source or receiver. Its files are read for each request, so that they can rotate.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};

use reqwest::{Certificate, Identity, RequestBuilder, Response, StatusCode, header, redirect};
use url::Url;

use super::credentials::{CredentialError, read, read_secret};
use crate::metrics::Labels;
use crate::policy::Connection;

/// After decompression. A million series take about a third of it.
const LARGEST_REPLY: usize = 128 << 20;
const MOST_REDIRECTS: usize = 4;

/// None of these holds the URL, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Credentials(#[from] CredentialError),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// The labels do not fit a header's template.
    #[error("{0}")]
    Header(String),
    #[error("{0}")]
    Transport(String),
    #[error("the reply is larger than {} MiB", LARGEST_REPLY >> 20)]
    TooLarge,
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> ClientError {
        ClientError::Transport(describe(error))
    }
}

#[derive(Clone, Copy)]
pub enum Redirects {
    None,
    /// `/metrics` often leads to `/metrics/`, but credentials must not follow to another server.
    SameServer,
}

impl Redirects {
    fn allow(self, attempt: &redirect::Attempt) -> bool {
        match self {
            Redirects::None => false,
            Redirects::SameServer => {
                let visited = attempt.previous();
                let is_same_server = visited.first().is_some_and(|first| first.origin() == attempt.url().origin());
                is_same_server && visited.len() <= MOST_REDIRECTS
            }
        }
    }
}

#[derive(Clone)]
pub struct Client(Arc<Shared>);

/// What the files held, in PEM.
#[derive(PartialEq)]
struct TlsFiles {
    authority: Option<Vec<u8>>,
    /// The certificate, and then its key.
    identity: Option<Vec<u8>>,
}

impl TlsFiles {
    fn read(connection: &Connection) -> Result<TlsFiles, CredentialError> {
        let authority = connection.ca_file.as_deref().map(read).transpose()?;
        let identity = match &connection.identity {
            Some([certificate, key]) => Some([read(certificate)?, read(key)?].join(&b'\n')),
            None => None,
        };
        Ok(TlsFiles { authority, identity })
    }
}

struct Shared {
    connection: Connection,
    redirects: Redirects,
    /// With what it was built from.
    built: Mutex<Option<(TlsFiles, reqwest::Client)>>,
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
        Client(Arc::new(Shared { connection, redirects, built: Mutex::default() }))
    }

    pub async fn fetch(&self, request: impl FnOnce(&reqwest::Client) -> RequestBuilder) -> Result<Reply, ClientError> {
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
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(ClientError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status: response.status(), content_type, body, has_known_length })
    }

    /// The headers with their labels filled in.
    pub fn headers(&self, labels: &Labels) -> Result<Vec<(&str, String)>, ClientError> {
        let one_line = |value: &str| (!value.contains(char::is_control)).then(|| value.into());
        let mut headers = Vec::new();
        for (name, template) in &self.0.connection.headers {
            headers.push((&**name, template.fill(labels, one_line).map_err(ClientError::Header)?));
        }
        Ok(headers)
    }

    pub async fn send(
        &self,
        labels: &Labels,
        request: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<Response, ClientError> {
        let connection = &self.0.connection;
        let mut request = request(&self.http()?);
        for (name, value) in self.headers(labels)? {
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
        Ok(request.send().await?)
    }

    /// The same client for as long as its files stay the same, so that its connections are reused.
    fn http(&self) -> Result<reqwest::Client, ClientError> {
        let Shared { connection, redirects, built, .. } = &*self.0;
        let files = TlsFiles::read(connection)?;
        let mut built = built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((old_files, client)) = &*built
            && *old_files == files
        {
            return Ok(client.clone());
        }
        let client = build(connection, *redirects, &files).map_err(|error| ClientError::Tls(describe(error)))?;
        *built = Some((files, client.clone()));
        Ok(client)
    }
}

fn build(
    connection: &Connection,
    redirects: Redirects,
    TlsFiles { authority, identity }: &TlsFiles,
) -> reqwest::Result<reqwest::Client> {
    let redirects = redirect::Policy::custom(
        move |attempt| if redirects.allow(&attempt) { attempt.follow() } else { attempt.stop() },
    );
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
