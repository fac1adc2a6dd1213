//! Alertmanager's API v2.

use serde_json::json;
use url::Url;

use super::answer;
use crate::host::client::{Client, below};
use crate::metrics::Labels;
use crate::node::{DeliveryError, Life, Notification};
use crate::time::{Duration, Time};

/// Four times as long as until it is sent again, as Prometheus has it.
const LIFETIME: Duration = Duration::minutes(4);

pub async fn send(client: &Client, base: &Url, notification: &Notification, now: Time) -> Result<(), DeliveryError> {
    let Notification { labels, annotations, reason, starts, life, .. } = notification;
    let ends = match *life {
        Life::Ended(time) => time,
        Life::Lasting | Life::Passing => now.max(*starts) + LIFETIME,
    };
    let mut annotations = annotations.clone();
    annotations.entry("reason".into()).or_insert_with(|| reason.clone());
    let alerts = json!([{"labels": labels, "annotations": annotations, "startsAt": starts, "endsAt": ends}]);
    let request = |http: &reqwest::Client| http.post(below(base, "api/v2/alerts")).json(&alerts);
    let response = client.send(&Labels::default(), request).await.map_err(DeliveryError::passing)?;
    answer::judge(&response, now, true)
}
