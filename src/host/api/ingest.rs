//! Samples and events that are sent to the host.

use std::sync::{Mutex, PoisonError};

use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use http_body_util::BodyExt;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::server::PATIENCE;
use super::{Api, Refusal};
use crate::admission::Event;
use crate::formats::exposition::{Batch, Page, Parser};
use crate::formats::records::{self, Record};
use crate::formats::remote_write::{self, ScrapeTargets};
use crate::formats::timestamp::TimeReader;
use crate::formats::{self, LineError};
use crate::host::now;
use crate::metrics::Wanted;
use crate::readings::FUTURE_TOLERANCE;
use crate::time::Time;

const LARGEST_BODY: usize = 32 << 20;
/// For the bodies of all requests under way.
const BODY_MEMORY: usize = 4 * LARGEST_BODY;
const MOST_EVENTS: usize = 100_000;

pub struct Intake {
    memory: std::sync::Arc<Semaphore>,
    scrape_targets: Mutex<ScrapeTargets>,
}

impl Intake {
    pub fn new(scrape_targets: ScrapeTargets) -> Intake {
        Intake { memory: Semaphore::new(BODY_MEMORY).into(), scrape_targets: Mutex::new(scrape_targets) }
    }
}

/// A request's body, within the limits on size, time and memory.
pub struct Body {
    pub bytes: Vec<u8>,
    _memory: Vec<OwnedSemaphorePermit>,
}

fn too_large() -> Refusal {
    Refusal::counted(
        StatusCode::PAYLOAD_TOO_LARGE,
        "body_size",
        format!("the body is larger than {} MiB", LARGEST_BODY >> 20),
    )
}

impl FromRequest<Api> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, api: &Api) -> Result<Body, Refusal> {
        let announced = request
            .headers()
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        if announced > Some(LARGEST_BODY) {
            return Err(too_large());
        }
        let read = async {
            let (mut incoming, mut bytes, mut memory) =
                (request.into_body(), Vec::new(), Vec::<OwnedSemaphorePermit>::new());
            while let Some(frame) = incoming.frame().await {
                let frame = frame.map_err(|error| {
                    Refusal::bad(format!("cannot read the body: {}", crate::host::client::root_cause(&error)))
                })?;
                let Some(chunk) = frame.data_ref() else { continue };
                if bytes.len() + chunk.len() > LARGEST_BODY {
                    return Err(too_large());
                }
                let busy = |_| {
                    Refusal::counted(
                        StatusCode::SERVICE_UNAVAILABLE,
                        "busy",
                        "too many large bodies at once; try again",
                    )
                };
                let permit = api.intake.memory.clone().try_acquire_many_owned(chunk.len() as u32).map_err(busy)?;
                match memory.first_mut() {
                    Some(held) => held.merge(permit),
                    None => memory.push(permit),
                }
                bytes.extend_from_slice(chunk);
            }
            Ok(Body { bytes, _memory: memory })
        };
        let slow = |_| Refusal::counted(StatusCode::REQUEST_TIMEOUT, "slow_body", "the body took too long to arrive");
        tokio::time::timeout(PATIENCE, read).await.map_err(slow)?
    }
}

fn content_type(headers: &HeaderMap) -> &str {
    headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub async fn samples(State(api): State<Api>, headers: HeaderMap, body: Body) -> Result<impl IntoResponse, Refusal> {
    let (now, loaded) = (now(), api.host.loaded());
    let batch = api
        .work(body.bytes.len(), || read_samples(&body.bytes, content_type(&headers), &loaded.routes.wanted, now))
        .await?;
    let answer = json!({"accepted": batch.samples.len(), "unread": batch.unread});
    api.host.streams.push(batch);
    Ok(Json(answer))
}

fn read_samples(body: &[u8], content_type: &str, wanted: &Wanted, now: Time) -> Result<Batch, LineError> {
    let (text, latest) = (&formats::decode(body)?, now + FUTURE_TOLERANCE);
    // By content, since `curl -d` calls everything a form.
    if !records::is_json(text) {
        return Parser::default().parse(&Page { text, content_type, time: now, latest, strict: true }, wanted);
    }
    let mut batch = Batch::default();
    records::read(text, &TimeReader::default(), Some(now), |record| {
        match record {
            Record::Sample(sample) if sample.time > latest => return Err(formats::in_the_future(sample.time)),
            Record::Sample(sample) if wanted.contains(&sample.metric) => batch.samples.push(sample),
            Record::Sample(_) => batch.unread += 1,
            _ => return Err("this is not a sample; events go to /api/v1/events".into()),
        }
        if batch.is_overfull() { Err(Batch::overfull()) } else { Ok(()) }
    })?;
    Ok(batch)
}

pub async fn events(State(api): State<Api>, body: Body) -> Result<impl IntoResponse, Refusal> {
    api.leads()?;
    let (now, mut events) = (now(), Vec::new());
    let take = |record| match record {
        Record::Event(event) if event.time > now + FUTURE_TOLERANCE => Err(formats::in_the_future(event.time)),
        Record::Event(_) if events.len() >= MOST_EVENTS => Err(format!("a batch holds at most {MOST_EVENTS} events")),
        Record::Event(event) => {
            // It has happened, whatever the sender's clock says.
            events.push(Event { time: event.time.min(now), ..event });
            Ok(())
        }
        _ => Err("this is not an event; samples go to /api/v1/samples".into()),
    };
    api.work(body.bytes.len(), || {
        records::read(&formats::decode(&body.bytes)?, &TimeReader::default(), Some(now), take)
    })
    .await?;
    events.sort_by_key(|event| event.time);
    let accepted = events.len();
    let receipt = api.work(body.bytes.len(), || api.host.with_node(|node| node.report(&events))).await?;
    api.host.redeem(receipt).await?;
    Ok(Json(json!({"accepted": accepted})))
}

pub async fn remote_write(State(api): State<Api>, headers: HeaderMap, body: Body) -> Result<StatusCode, Refusal> {
    if content_type(&headers)
        .split_once("proto=")
        .is_some_and(|(_, proto)| !proto.starts_with("prometheus.WriteRequest"))
    {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "only remote write 1.0 is taken"));
    } else if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "snappy") {
        // VictoriaMetrics tries zstd first, and falls back on this.
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "only snappy is taken"));
    }
    let not_snappy = |_| Refusal::bad("the body is not in Snappy's block format");
    let size = snap::raw::decompress_len(&body.bytes).map_err(not_snappy)?;
    if size > LARGEST_BODY {
        return Err(too_large());
    }
    let (now, loaded) = (now(), api.host.loaded());
    let read = || {
        let message = snap::raw::Decoder::new().decompress_vec(&body.bytes).map_err(not_snappy)?;
        remote_write::parse(&message, &loaded.routes.wanted, now + FUTURE_TOLERANCE).map_err(Refusal::bad)
    };
    let mut request = api.work(size, read).await?;
    let fault = request.fault.take();
    let batch = api.intake.scrape_targets.lock().unwrap_or_else(PoisonError::into_inner).interpret(now, request);
    api.host.streams.push(batch);
    // Prometheus does not retry a 400, so the good samples of the request have to be taken now.
    fault.map_or(Ok(StatusCode::NO_CONTENT), |fault| Err(Refusal::bad(format!("some samples were left out: {fault}"))))
}
