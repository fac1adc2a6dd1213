//! Talking to a running host.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::Args;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::{Certificate, Method};
use serde::de::DeserializeOwned;
use url::Url;

use crate::host::client::{describe, read, read_secret};

#[derive(Args, Clone)]
pub struct Remote {
    /// Where the host is
    #[arg(long, env = "TRIMTAB_URL", default_value = "http://127.0.0.1:7410", value_parser = url)]
    url: Url,
    /// A file with the bearer token
    #[arg(long, env = "TRIMTAB_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The PEM certificate of the authority to trust
    #[arg(long, env = "TRIMTAB_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[arg(skip)]
    client: OnceLock<Result<Client, String>>,
}

/// Why a request got no answer.
pub struct Unreachable {
    pub reason: String,
    /// The machine answered that nothing listens there.
    pub is_refused: bool,
}

impl From<String> for Unreachable {
    fn from(reason: String) -> Unreachable {
        Unreachable { reason, is_refused: false }
    }
}

fn url(text: &str) -> Result<Url, url::ParseError> {
    if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

impl Remote {
    fn connect(&self) -> Result<Client, String> {
        let mut builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        // Reading the system's authorities takes longer than the whole request.
        if self.ca_file.is_some() || self.url.scheme() == "http" {
            let authority = self.ca_file.as_deref().map(read).transpose()?.unwrap_or_default();
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(&authority).map_err(describe)?);
        }
        builder.build().map_err(describe)
    }

    /// A request to `/api/v1/` and these segments, each of which stays one segment whatever it holds.
    pub fn request(&self, method: Method, segments: &[&str]) -> Result<RequestBuilder, String> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| "--url is not the address of a server")?
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(segments);
        let request = self.client.get_or_init(|| self.connect()).as_ref()?.request(method, url);
        Ok(match &self.token_file {
            Some(file) => request.bearer_auth(read_secret(file)?.lines().next().unwrap_or_default()),
            None => request,
        })
    }

    /// The status and the body.
    pub fn exchange(&self, request: RequestBuilder) -> Result<(u16, serde_json::Value), Unreachable> {
        let unreachable = |error: reqwest::Error| {
            let mut causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let is_refused = causes.any(|cause| {
                cause.downcast_ref().is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::ConnectionRefused)
            });
            Unreachable {
                reason: format!(
                    "cannot reach the host at {}: {}",
                    self.url.origin().ascii_serialization(),
                    describe(error)
                ),
                is_refused,
            }
        };
        let response = request.send().map_err(unreachable)?;
        let status = response.status();
        let body = serde_json::from_slice(&response.bytes().map_err(unreachable)?);
        Ok((
            status.as_u16(),
            body.unwrap_or_else(|_| serde_json::json!({"error": format!("HTTP {status}, and no answer of Trimtab's")})),
        ))
    }

    pub fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, String> {
        let explain = |Unreachable { reason, is_refused }| {
            reason + if is_refused { "; start one with `trimtab run`, or give --url" } else { "" }
        };
        match self.exchange(request).map_err(explain)? {
            (401, _) => Err("the host needs a token; give --token-file".into()),
            (_, body) if body["error"].is_string() => Err(body["error"].as_str().unwrap_or_default().into()),
            (_, body) => {
                serde_json::from_value(body).map_err(|error| format!("cannot read the host's answer: {error}"))
            }
        }
    }
}
