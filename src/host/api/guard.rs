//! Who may ask: tokens, and keeping other sites' pages out.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use super::{Api, Refusal};
use crate::fingerprint::Fingerprint;
use crate::host::client::read_secret;

const REREAD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Right {
    Anyone,
    /// Send data, take tickets and read.
    Push,
    /// Also pause and reload.
    Admin,
}

/// A file with one token a line, read again when it rotates.
pub struct Tokens {
    file: PathBuf,
    /// Digests, so that comparing takes the same time whatever the lengths.
    cached: Mutex<(Instant, Vec<String>)>,
}

impl Tokens {
    pub fn load(file: PathBuf) -> Result<Tokens, String> {
        Ok(Tokens { cached: Mutex::new((Instant::now(), Tokens::read(&file)?)), file })
    }

    fn read(file: &std::path::Path) -> Result<Vec<String>, String> {
        Ok(read_secret(file)?
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(|token| Fingerprint::long([token]))
            .collect())
    }

    fn admit(&self, digest: &str) -> bool {
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        if cached.0.elapsed() >= REREAD {
            *cached = (Instant::now(), Tokens::read(&self.file).unwrap_or_default());
        }
        cached.1.iter().any(|known| known.as_bytes().ct_eq(digest.as_bytes()).into())
    }
}

pub struct Guard {
    /// Without these the host is on loopback, and open to whoever is on the machine.
    pub admin: Option<Tokens>,
    pub push: Option<Tokens>,
}

impl Guard {
    fn check(&self, headers: &HeaderMap, needed: Right) -> Result<(), Refusal> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST);
        if text(header::ORIGIN).is_some_and(|origin| origin.split_once("://").map(|(_, site)| site) != host) {
            return Err(Refusal::counted(
                StatusCode::FORBIDDEN,
                "origin",
                "a page from another site cannot use this API",
            ));
        }
        let Some(admin) = &self.admin else {
            // Another site can point its own name at this machine.
            let message = "the Host header is not a loopback name; to serve under another, use --token-file";
            return if host.is_none_or(is_loopback) {
                Ok(())
            } else {
                Err(Refusal::counted(StatusCode::FORBIDDEN, "host", message))
            };
        };
        if needed == Right::Anyone {
            return Ok(());
        }
        let token = text(header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let digest = token.map(|(_, token)| Fingerprint::long([token.trim()])).unwrap_or_default();
        match (admin.admit(&digest), self.push.as_ref().is_some_and(|push| push.admit(&digest))) {
            (true, _) => Ok(()),
            (false, true) if needed == Right::Push => Ok(()),
            (false, true) => Err(Refusal::counted(StatusCode::FORBIDDEN, "token", "this token cannot pause or reload")),
            (false, false) => Err(Refusal::counted(
                StatusCode::UNAUTHORIZED,
                "token",
                "this needs the header `Authorization: Bearer TOKEN`",
            )),
        }
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        name == "localhost"
            || name.ends_with(".localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// Lets a request through if it has the right, and counts whatever refusal it meets here or further in.
pub async fn guard(State((api, needed)): State<(Api, Right)>, request: Request, next: Next) -> Response {
    let response = match api.guard.check(request.headers(), needed) {
        Ok(()) => next.run(request).await,
        Err(refusal) => axum::response::IntoResponse::into_response(refusal),
    };
    if let Some(super::Counted(reason)) = response.extensions().get() {
        api.host.telemetry.refuse(reason);
    }
    response
}
