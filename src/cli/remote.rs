//! Talking to a running host.

use std::path::PathBuf;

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
}

fn url(text: &str) -> Result<Url, url::ParseError> {
    if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

impl Remote {
    /// A request to `/api/v1/` and these segments, each of which stays one segment whatever it holds.
    pub fn request(&self, method: Method, segments: &[&str]) -> Result<RequestBuilder, String> {
        let mut builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if let Some(file) = &self.ca_file {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(&read(file)?).map_err(describe)?);
        }
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| "--url is not the address of a server")?
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(segments);
        let request = builder.build().map_err(describe)?.request(method, url);
        Ok(match &self.token_file {
            Some(file) => request.bearer_auth(read_secret(file)?.lines().next().unwrap_or_default()),
            None => request,
        })
    }

    /// The status and the body.
    pub fn exchange(&self, request: RequestBuilder) -> Result<(u16, serde_json::Value), String> {
        let unreachable = |error| {
            format!("cannot reach the host at {}: {}", self.url.origin().ascii_serialization(), describe(error))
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
        match self.exchange(request)? {
            (401, _) => Err("the host needs a token; give --token-file".into()),
            (_, body) if body["error"].is_string() => Err(body["error"].as_str().unwrap_or_default().into()),
            (_, body) => {
                serde_json::from_value(body).map_err(|error| format!("cannot read the host's answer: {error}"))
            }
        }
    }
}
