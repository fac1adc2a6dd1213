//! The HTTP interface.

use std::sync::atomic::Ordering;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;
use tokio::task::block_in_place;
use tower_http::decompression::RequestDecompressionLayer;

use super::driver::{Command, Stopped};
use super::reload::Trigger;
use super::{Host, now};
use crate::formats::exposition::{Batch, Page, Parser};
use crate::formats::records::{self, Record};
use crate::formats::timestamp::TimeReader;
use crate::formats::{self, LineError, gauges};
use crate::readings::FUTURE_TOLERANCE;

const LARGEST_BODY: usize = 32 << 20;

pub(super) fn router(host: Host, trigger: Trigger) -> Router {
    let reload = move || async move {
        trigger.reload().await.map(Json).map_err(|errors| (StatusCode::INTERNAL_SERVER_ERROR, errors + "\n"))
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/-/healthy", get("healthy\n"))
        .route("/-/ready", get("ready\n"))
        .route("/-/reload", post(reload.clone()).put(reload))
        .route("/api/v1/samples", post(samples))
        .route("/api/v1/events", post(events))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(RequestDecompressionLayer::new())
        .with_state(host)
}

struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}

impl From<LineError> for Refusal {
    fn from(error: LineError) -> Refusal {
        Refusal(StatusCode::BAD_REQUEST, error.to_string())
    }
}

impl From<Stopped> for Refusal {
    fn from(_: Stopped) -> Refusal {
        Refusal(StatusCode::SERVICE_UNAVAILABLE, "the host is stopping".into())
    }
}

async fn metrics(State(host): State<Host>) -> Result<impl IntoResponse, Refusal> {
    let mut snapshot = host.driver.snapshot().await?;
    snapshot.counters.drops.unread += host.telemetry.unread.load(Ordering::Relaxed);
    let mut page = block_in_place(|| gauges::render(&snapshot));
    host.telemetry.render(&mut page).map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page))
}

async fn samples(State(host): State<Host>, headers: HeaderMap, body: Bytes) -> Result<impl IntoResponse, Refusal> {
    let (now, loaded) = (now(), host.loaded());
    let latest = now + FUTURE_TOLERANCE;
    let Batch { samples, unread } = block_in_place(|| {
        let text = &formats::decode(&body)?;
        // By content, since `curl -d` calls everything a form.
        if !records::is_json(text) {
            let content_type =
                headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
            return Parser::default()
                .parse(&Page { text, content_type, time: now, latest, strict: true }, &loaded.wanted);
        }
        let mut batch = Batch::default();
        records::read(text, &TimeReader::default(), Some(now), |record| {
            match record {
                Record::Sample(sample) if sample.time > latest => return Err(formats::in_the_future(sample.time)),
                Record::Sample(sample) if loaded.wanted.contains(&sample.metric) => batch.samples.push(sample),
                Record::Sample(_) => batch.unread += 1,
                Record::Event(_) => return Err("this is an event; send it to /api/v1/events".into()),
            }
            Ok(())
        })?;
        Ok(batch)
    })?;
    let accepted = samples.len();
    host.telemetry.unread.fetch_add(unread, Ordering::Relaxed);
    host.driver.send(Command::Samples(samples)).await?;
    Ok(Json(json!({"accepted": accepted, "unread": unread})))
}

async fn events(State(host): State<Host>, body: Bytes) -> Result<impl IntoResponse, Refusal> {
    let (now, mut events) = (now(), Vec::new());
    block_in_place(|| {
        records::read(&formats::decode(&body)?, &TimeReader::default(), Some(now), |record| match record {
            Record::Event(event) if event.time > now + FUTURE_TOLERANCE => Err(formats::in_the_future(event.time)),
            Record::Event(event) => {
                // It has happened, whatever the sender's clock says.
                events.push(crate::admission::Event { time: event.time.min(now), ..event });
                Ok(())
            }
            Record::Sample(_) => Err("this is a sample; send it to /api/v1/samples".into()),
        })
    })?;
    events.sort_by_key(|event| event.time);
    let accepted = events.len();
    host.driver.send(Command::Events(events)).await?;
    Ok(Json(json!({"accepted": accepted})))
}
