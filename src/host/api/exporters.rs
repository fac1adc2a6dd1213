//! Samples that Prometheus and OpenTelemetry send.

use std::sync::PoisonError;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;

use super::body::{Body, LARGEST_BODY, too_large};
use super::ingest::content_type;
use super::refusal::Refusal;
use super::state::Api;
use crate::formats::senders::Request;
use crate::formats::{otlp, remote_write};
use crate::host::now;
use crate::readings::FUTURE_TOLERANCE;
use crate::time::Time;

fn unsupported(message: &str) -> Refusal {
    Refusal::counted(StatusCode::UNSUPPORTED_MEDIA_TYPE, "media_type", message)
}

pub async fn remote_write(
    State(api): State<Api>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    let version = remote_write::Version::of(content_type(&headers));
    let version = version.ok_or_else(|| unsupported("only remote write 1.0 and 2.0 are taken"))?;
    // VictoriaMetrics tries zstd first, and falls back on Snappy if it gets this status.
    if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "snappy") {
        return Err(unsupported("only snappy is taken"));
    }
    let not_snappy = |_| Refusal::bad("the body is not in Snappy's block format");
    let size = snap::raw::decompress_len(&body.bytes).map_err(not_snappy)?;
    if size > LARGEST_BODY {
        return Err(too_large());
    }
    let (now, loaded) = (now(), api.host.loaded());
    let read = || {
        let message = snap::raw::Decoder::new().decompress_vec(&body.bytes).map_err(not_snappy)?;
        let request = remote_write::parse(&message, version, &loaded.routes.wanted, now + FUTURE_TOLERANCE);
        let request = request.map_err(Refusal::bad)?;
        // A sender takes what is not counted here for lost, so it includes what was dropped on purpose.
        let written = request.batch.samples.len() as u64 + request.batch.unread;
        Ok::<_, Refusal>((written, take(&api, now, request)))
    };
    let (written, request) = api.work(size, read).await?;
    let counts = [
        ("x-prometheus-remote-write-samples-written", written),
        ("x-prometheus-remote-write-histograms-written", 0),
        ("x-prometheus-remote-write-exemplars-written", 0),
    ];
    // Prometheus does not retry a 400, so the good samples of the request have been taken all the same.
    let refusal = request.fault.map(|fault| Refusal::bad(format!("some samples were left out: {fault}")));
    Ok((counts, refusal.map_or(Ok(StatusCode::NO_CONTENT), Err)))
}

pub async fn otlp(State(api): State<Api>, headers: HeaderMap, body: Body) -> Result<impl IntoResponse, Refusal> {
    let encoding = otlp::Encoding::of(content_type(&headers));
    let encoding =
        encoding.ok_or_else(|| unsupported("Content-Type must be application/x-protobuf or application/json"))?;
    let (now, loaded) = (now(), api.host.loaded());
    let read = || {
        let request = otlp::parse(&body.bytes, encoding, &loaded.routes.wanted, now, now + FUTURE_TOLERANCE);
        request.map(|request| take(&api, now, request))
    };
    let request = api.work(body.bytes.len(), read).await.map_err(Refusal::bad)?;
    if let Some(fault) = &request.fault {
        // Most senders do not look into an answer of 200.
        api.host.telemetry.refuse("bad_request");
        api.host.left_out.warn(format!("points of an OTLP request are left out: {}", fault.in_general()));
    }
    Ok(([(header::CONTENT_TYPE, encoding.content_type())], encoding.answer(&request)))
}

/// Hands its samples to the streams.
fn take(api: &Api, now: Time, mut request: Request) -> Request {
    // Held until they are queued, so that a total is not overtaken by a later one.
    let mut senders = api.senders.lock().unwrap_or_else(PoisonError::into_inner);
    for doubt in senders.doubts(&request) {
        api.host.left_out.warn(doubt.to_string());
    }
    api.host.streams.push(api.host.left_out.note(senders.interpret(now, &mut request)));
    request
}
