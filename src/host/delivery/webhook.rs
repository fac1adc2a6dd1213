//! Webhooks, signed as Standard Webhooks.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use super::answer;
use crate::decision::Decision;
use crate::host::client::Client;
use crate::host::credentials::{CredentialError, read_secret};
use crate::metrics::Labels;
use crate::node::DeliveryError;
use crate::policy::{Body, PolicySet, Webhook, WebhookUrl};
use crate::time::Time;

#[derive(Debug, thiserror::Error)]
enum SigningError {
    #[error(transparent)]
    File(#[from] CredentialError),
    #[error("{} must hold `whsec_` and a key in base64", .0.display())]
    NotAKey(PathBuf),
}

pub async fn send(
    client: &Client,
    webhook @ Webhook { url, secret_file, body }: &Webhook,
    decision: &Decision,
    policies: &PolicySet,
    now: Time,
) -> Result<(), DeliveryError> {
    let url = url_for(url, &decision.labels)?;
    let body = match body {
        Some(body) => own_body(body, decision, policies)?.to_string(),
        // A decision has nothing that JSON cannot hold.
        None => serde_json::to_string(decision).unwrap_or_default(),
    };
    let timestamp = now.timestamp().as_second().to_string();
    let signature = match secret_file {
        Some(file) => Some(sign(file, &format!("{}.{timestamp}.{body}", decision.id)).map_err(DeliveryError::passing)?),
        None => None,
    };
    let request = |http: &reqwest::Client| {
        let request = http
            .post(url.trim())
            .header("content-type", "application/json")
            .header("webhook-id", &decision.id)
            .header("webhook-timestamp", timestamp);
        match signature {
            Some(signature) => request.header("webhook-signature", signature).body(body),
            None => request.body(body),
        }
    };
    // No later attempt would find labels that fit the headers.
    client.headers(&decision.labels).map_err(DeliveryError::hopeless)?;
    let response = client.send(&decision.labels, request).await.map_err(DeliveryError::passing)?;
    answer::judge(&response, now, webhook.has_one_url())
}

fn url_for(url: &WebhookUrl, labels: &Labels) -> Result<String, DeliveryError> {
    // `.` and `..` move within a path however they are encoded.
    let encode =
        |value: &str| (!matches!(value, "." | "..")).then(|| utf8_percent_encode(value, NON_ALPHANUMERIC).to_string());
    match url {
        WebhookUrl::Written(url) => url.fill(labels, encode).map_err(DeliveryError::hopeless),
        WebhookUrl::InFile(file) => {
            let url = read_secret(file).map_err(DeliveryError::passing)?;
            // A parser would join two lines into one URL.
            let is_http = Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            if is_http && !url.contains(char::is_whitespace) {
                return Ok(url);
            }
            Err(DeliveryError::passing(format!("{} must hold one http or https URL", file.display())))
        }
    }
}

/// A body that fails counts as refused, so that there is time for an edit to mend it.
fn own_body(body: &Body, decision: &Decision, policies: &PolicySet) -> Result<Value, DeliveryError> {
    let policy = policies.find(decision.kind, &decision.name).map(|policy| policy.common);
    let failed = |why: String| DeliveryError::Refused(format!("its body failed on {decision}: {why}"));
    let mut json = body.of(decision, policy).map_err(|failure| failed(failure.to_string()))?;
    for (field, file) in &body.files {
        let fields = json.as_object_mut().ok_or_else(|| failed("`body_files` needs a map".into()))?;
        fields.insert(field.clone(), read_secret(file).map_err(DeliveryError::passing)?.into());
    }
    Ok(json)
}

/// One signature for each secret in the file, so that a receiver can change over from one to the next.
fn sign(file: &Path, content: &str) -> Result<String, SigningError> {
    let signature = |secret: &str| {
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
        let digest = Hmac::<sha2::Sha256>::new_from_slice(&key).ok()?.chain_update(content).finalize();
        Some(format!("v1,{}", BASE64_STANDARD.encode(digest.into_bytes())))
    };
    let signatures: Option<Vec<String>> = read_secret(file)?.split_whitespace().map(signature).collect();
    Ok(signatures.ok_or_else(|| SigningError::NotAKey(file.into()))?.join(" "))
}
