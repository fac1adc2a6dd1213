//! Samples and events that are sent to the host.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use serde_json::json;

use super::body::Body;
use super::refusal::Refusal;
use super::state::Api;
use crate::admission::Event;
use crate::formats::exposition::{Batch, Overfull, Page, Parser};
use crate::formats::records::{self, Record};
use crate::formats::timestamp::TimeReader;
use crate::formats::{self, InTheFuture, LineError};
use crate::host::now;
use crate::metrics::Wanted;
use crate::readings::FUTURE_TOLERANCE;
use crate::time::Time;

const MOST_EVENTS: usize = 100_000;

/// Why a well-formed record is not taken.
#[derive(Debug, thiserror::Error)]
enum Unacceptable {
    #[error("this is not a sample; events go to /api/v1/events")]
    NotASample,
    #[error("this is not an event; samples go to /api/v1/samples")]
    NotAnEvent,
    #[error(transparent)]
    InTheFuture(#[from] InTheFuture),
    #[error(transparent)]
    TooManySamples(#[from] Overfull),
    #[error("a batch holds at most {MOST_EVENTS} events")]
    TooManyEvents,
}

pub fn content_type(headers: &HeaderMap) -> &str {
    headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub async fn samples(State(api): State<Api>, headers: HeaderMap, body: Body) -> Result<impl IntoResponse, Refusal> {
    let (now, loaded) = (now(), api.host.loaded());
    let batch = api
        .work(body.bytes.len(), || read_samples(&body.bytes, content_type(&headers), &loaded.routes.wanted, now))
        .await?;
    let answer = json!({"accepted": batch.samples.len(), "unread": batch.unread});
    api.host.streams.push(api.host.left_out.note(batch));
    Ok(Json(answer))
}

fn read_samples(body: &[u8], content_type: &str, wanted: &Wanted, now: Time) -> Result<Batch, LineError> {
    let (text, latest) = (&formats::text_of(body)?, now + FUTURE_TOLERANCE);
    // By content, since `curl -d` calls everything a form.
    if !records::is_json(text) {
        return Parser::default().parse(&Page { text, content_type, time: now, latest, strict: true }, wanted);
    }
    let mut batch = Batch::of(Vec::new());
    records::read(&formats::decode(body)?, &TimeReader::default(), Some(now), |record| {
        let Record::Sample(sample) = record else { return Err(Unacceptable::NotASample) };
        if sample.time > latest {
            return Err(InTheFuture(sample.time).into());
        }
        if wanted.contains(&sample.metric) {
            batch.samples.push(sample);
        } else {
            batch.leave_out(&sample.metric, 1, wanted);
        }
        Ok(batch.check_size()?)
    })?;
    Ok(batch)
}

pub async fn events(State(api): State<Api>, body: Body) -> Result<impl IntoResponse, Refusal> {
    api.leads()?;
    let now = now();
    let events = api.work(body.bytes.len(), || read_events(&body.bytes, now)).await?;
    let receipt = api.work(body.bytes.len(), || api.host.with_node(|node| node.report(&events))).await?;
    api.host.redeem(receipt).await?;
    Ok(Json(json!({"accepted": events.len()})))
}

/// In the order of their times.
fn read_events(body: &[u8], now: Time) -> Result<Vec<Event>, LineError> {
    let mut events = Vec::new();
    records::read(&formats::decode(body)?, &TimeReader::default(), Some(now), |record| {
        let Record::Event(event) = record else { return Err(Unacceptable::NotAnEvent) };
        if event.time > now + FUTURE_TOLERANCE {
            return Err(InTheFuture(event.time).into());
        }
        if events.len() >= MOST_EVENTS {
            return Err(Unacceptable::TooManyEvents);
        }
        // It has happened, whatever the sender's clock says.
        events.push(Event { time: event.time.min(now), ..event });
        Ok(())
    })?;
    events.sort_by_key(|event| event.time);
    Ok(events)
}
