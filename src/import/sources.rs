//! The servers that imported policies ask. No credentials are copied.

use url::Url;

use super::Options;
use super::draft::Draft;
use super::field::{Field, Unusable};
use super::writer::{Map, bare};
use crate::policy::Section;

/// Names under `.invalid` never resolve, so no other server can answer in their stead.
const NO_PROMETHEUS: &str = "http://prometheus.invalid";
const NO_REDIS: &str = "redis.invalid:6379";
/// Any other header may hold a secret.
const TENANT_HEADER: &str = "X-Scope-OrgID";

pub fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The source for a part that names no Prometheus. Only the first to use it is told what is wrong with it.
pub fn given_prometheus(part: &Field, options: &Options, draft: &mut Draft) -> String {
    let url = options.prometheus.as_ref().map_or(NO_PROMETHEUS.into(), public_part);
    let sources = draft.count(Section::Sources);
    let name = draft.define_or_reuse(Section::Sources, "prometheus", Map::of("prometheus", url));
    if draft.count(Section::Sources) > sources {
        match &options.prometheus {
            None => part.remark(format!("needs a Prometheus: give --prometheus, or edit the source `{name}`")),
            Some(url) if has_credentials(url) => part.remark(credentials_left("--prometheus", &name)),
            Some(_) => {}
        }
    }
    name
}

/// The source of a KEDA trigger of the type `prometheus`.
pub fn prometheus(metadata: &Field, draft: &mut Draft) -> Result<String, Unusable> {
    let address = metadata.get("serverAddress");
    let url = address.required(|address| address.parsed("a URL with http:// or https://", http_url))?;
    let headers = tenant(metadata)?.map(|tenant| Map::of(TENANT_HEADER, tenant.replace("${", "$${")));
    let source = Map::of("prometheus", public_part(&url)).with_some("headers", headers);
    let name = draft.define_or_reuse(Section::Sources, "prometheus", source.with_some("tls", lax_tls(metadata)?));
    if has_credentials(&url) {
        address.remark(credentials_left("the URL", &name));
    }
    Ok(name)
}

fn tenant<'a>(metadata: &Field<'a>) -> Result<Option<&'a str>, Unusable> {
    let headers = metadata.get("customHeaders");
    let mut tenant = metadata.get("cortexOrgID").word()?;
    let mut has_others = false;
    for header in headers.word()?.unwrap_or_default().split_terminator(',') {
        match header.split_once('=') {
            Some((name, value)) if name.trim().eq_ignore_ascii_case(TENANT_HEADER) => tenant = Some(value.trim()),
            Some(_) | None => has_others = true,
        }
    }
    if has_others {
        headers.remark(format!("only {TENANT_HEADER} is copied; give the source `headers` or `header_files`"));
    }
    Ok(tenant)
}

/// The source of a KEDA trigger of the type `redis` or `redis-streams`.
pub fn redis(metadata: &Field, draft: &mut Draft) -> Result<String, Unusable> {
    metadata.remark("Redis has no history, so a replay takes this rule for unknown unless --data has its metric");
    let has_tls = metadata.get("enableTLS").truth()?.unwrap_or(false);
    let database = metadata.get("databaseIndex").count()?.unwrap_or(0);
    let address = match (metadata.get("address").word()?, metadata.get("host").word()?, metadata.get("port").count()?) {
        (Some(address), ..) => Some(address.trim_start_matches("redis://").trim_start_matches("rediss://").into()),
        (None, Some(host), port) => Some(format!("{host}:{}", port.unwrap_or(6379))),
        (None, None, _) => None,
    };
    let Some((server, has_secrets)) = host_and_port(address.as_deref().unwrap_or(NO_REDIS), database) else {
        return Err(metadata.unusable("has an address that is not HOST:PORT"));
    };
    let url = format!("{}://{server}/{database}", if has_tls { "rediss" } else { "redis" });
    let source = Map::of("redis", url).with_some("tls", lax_tls(metadata)?.filter(|_| has_tls));
    if address.is_none() {
        // Two unknown servers need not be the same.
        let name = draft.define(Section::Sources, "redis", source);
        metadata.remark(format!("does not state the address; write it into the source `{name}`"));
        return Ok(name);
    }
    let name = draft.define_or_reuse(Section::Sources, "redis", source);
    if has_secrets {
        metadata.remark(credentials_left("the address", &name));
    }
    Ok(name)
}

/// And whether the address had more, which may be secret.
fn host_and_port(address: &str, database: u32) -> Option<(String, bool)> {
    let (credentials, rest) = address.rsplit_once('@').unwrap_or(("", address));
    // The `@` may then be within a parameter, and what follows it a part of a password.
    if credentials.contains('?') {
        return None;
    }
    let url = Url::parse(&format!("redis://{rest}")).ok()?;
    if !["", "/", &format!("/{database}")].contains(&url.path()) {
        return None;
    }
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some((format!("{}{port}", url.host_str()?), !credentials.is_empty() || url.query().is_some()))
}

fn lax_tls(metadata: &Field) -> Result<Option<Map>, Unusable> {
    let is_lax = metadata.get("unsafeSsl").truth()?.unwrap_or(false);
    Ok(is_lax.then(|| Map::of("insecure_skip_verify", bare(true))))
}

fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some() || url.query().is_some()
}

fn public_part(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn credentials_left(place: &str, source: &str) -> String {
    format!("the user, password and parameters of {place} are not copied; give the source `{source}` its credentials")
}
