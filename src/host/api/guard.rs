//! Who may ask: tokens, and keeping other sites' pages out.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::fingerprint::Fingerprint;
use crate::host::credentials::{CredentialError, read_secret};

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
    cached: Mutex<Digests>,
}

/// Tokens are compared by their digests, which takes the same time whatever their lengths.
struct Digests {
    read_at: Instant,
    all: Vec<String>,
}

fn digest(token: &str) -> String {
    Fingerprint::long([token.trim()])
}

fn read_digests(file: &Path) -> Result<Vec<String>, CredentialError> {
    Ok(read_secret(file)?.lines().filter(|line| !line.trim().is_empty()).map(digest).collect())
}

impl Tokens {
    pub fn load(file: PathBuf) -> Result<Tokens, CredentialError> {
        let digests = Digests { read_at: Instant::now(), all: read_digests(&file)? };
        Ok(Tokens { file, cached: Mutex::new(digests) })
    }

    fn admit(&self, digest: &str) -> bool {
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        if cached.read_at.elapsed() >= REREAD {
            // A file that is gone or empty admits nobody.
            *cached = Digests { read_at: Instant::now(), all: read_digests(&self.file).unwrap_or_default() };
        }
        cached.all.iter().any(|known| known.as_bytes().ct_eq(digest.as_bytes()).into())
    }
}

pub struct Guard {
    /// Without these the host is on loopback, and open to whoever is on the machine.
    pub admin: Option<Tokens>,
    pub push: Option<Tokens>,
}

impl Guard {
    pub fn check(&self, headers: &HeaderMap, needed: Right) -> Result<(), Refusal> {
        check_origin(headers)?;
        let Some(admin) = &self.admin else { return check_host(headers) };
        if needed == Right::Anyone {
            return Ok(());
        }
        let digest = bearer_token(headers).map(digest).unwrap_or_default();
        let is_admin = admin.admit(&digest);
        let may_push = self.push.as_ref().is_some_and(|push| push.admit(&digest));
        if is_admin || (may_push && needed == Right::Push) {
            return Ok(());
        }
        if may_push {
            return Err(Refusal::counted(
                StatusCode::FORBIDDEN,
                "token",
                "this is a push token, and this needs the administrator's",
            ));
        }
        Err(Refusal::counted(StatusCode::UNAUTHORIZED, "token", "this needs the header `Authorization: Bearer TOKEN`"))
    }
}

/// A header that is not text counts as empty, so that it fails a check instead of escaping it.
fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn check_origin(headers: &HeaderMap) -> Result<(), Refusal> {
    let Some(origin) = text(headers, header::ORIGIN) else { return Ok(()) };
    let site = origin.split_once("://").map(|(_, site)| site);
    if site != text(headers, header::HOST) {
        return Err(Refusal::counted(StatusCode::FORBIDDEN, "origin", "a page from another site cannot use this API"));
    }
    Ok(())
}

/// Another site can point its own name at this machine, and its pages then pass the check of their origin.
fn check_host(headers: &HeaderMap) -> Result<(), Refusal> {
    if text(headers, header::HOST).is_none_or(is_loopback) {
        return Ok(());
    }
    let message = "the Host header is not a loopback name; to serve under another, use --token-file";
    Err(Refusal::counted(StatusCode::FORBIDDEN, "host", message))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        name == "localhost"
            || name.ends_with(".localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
