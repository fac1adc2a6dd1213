//! The `prometheus` source: instant queries.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use url::Url;

use crate::formats::exposition::Batch;
use crate::formats::records::observation;
use crate::host::client::{Client, Reply, below};
use crate::metrics::{Labels, Name, OrderedSet, Sample};
use crate::time::Time;

#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(borrow)]
    data: Option<Data<'a>>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
    /// From a VictoriaMetrics cluster.
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Data<'a> {
    pub result_type: String,
    #[serde(borrow)]
    pub result: &'a RawValue,
}

#[derive(Deserialize)]
struct Element {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

pub async fn fetch(client: &Client, base: &Url, query: &str, metric: &Name, time: Time) -> Result<Batch, String> {
    let reply = client.fetch(|client| client.post(below(base, "api/v1/query")).form(&[("query", query)])).await?;
    Ok(Batch { samples: block_in_place(|| samples(&reply, metric, time))?, unread: 0 })
}

fn unreadable(reply: &Reply) -> String {
    format!("HTTP {}, and no answer of the Prometheus API", reply.status)
}

/// Thanos says under `warnings` that a store is missing, but notes on the query itself stand there too.
fn is_harmless(warning: &str) -> bool {
    warning.starts_with("PromQL info:") || (warning.starts_with("PromQL warning:") && warning.contains("sort"))
}

/// What a whole and successful answer holds.
pub fn data(reply: &Reply) -> Result<Data<'_>, String> {
    let Answer { data, error, warnings, is_partial } =
        serde_json::from_slice(&reply.body).map_err(|_| unreadable(reply))?;
    if let Some(warning) = warnings.iter().flatten().find(|warning| !is_harmless(warning)) {
        return Err(format!("the answer may be partial: {warning}"));
    } else if is_partial {
        return Err("the answer is marked as partial".into());
    }
    let data = data.filter(|_| reply.status.is_success() && error.is_none());
    data.ok_or_else(|| error.unwrap_or_else(|| format!("HTTP {}", reply.status)))
}

pub fn labels(metric: &BTreeMap<String, String>) -> Result<Labels, String> {
    let pairs = metric.iter().map(|(name, value)| (&**name, &**value)).filter(|(name, _)| *name != "__name__");
    Labels::new(pairs).map_err(|error| error.to_string())
}

fn samples(reply: &Reply, name: &Name, time: Time) -> Result<Vec<Sample>, String> {
    let (Data { result_type, result }, unreadable) = (data(reply)?, |_| unreadable(reply));
    let elements: Vec<Element> = match &*result_type {
        "vector" => serde_json::from_str(result.get()).map_err(unreadable)?,
        "scalar" => {
            vec![Element { metric: BTreeMap::new(), value: serde_json::from_str(result.get()).map_err(unreadable)? }]
        }
        other => return Err(format!("the query gives a {other}, not an instant vector or a scalar")),
    };
    let mut seen = OrderedSet::default();
    let sample = |Element { metric, value: (_, value) }| {
        let labels = labels(&metric)?;
        if !seen.insert(labels.clone()) {
            return Err(format!("the query gives two series with the same labels {labels}"));
        }
        Ok(Sample { metric: name.clone(), labels, time, value: observation(&value)? })
    };
    elements.into_iter().map(sample).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_answer_is_a_failure() {
        let body = br#"{"status":"success","data":{"resultType":"vector","result":[]},"warnings":["store down"]}"#;
        let reply = Reply {
            status: reqwest::StatusCode::OK,
            content_type: String::new(),
            body: body.into(),
            has_known_length: true,
        };
        assert_eq!(samples(&reply, &"m".into(), Time::default()), Err("the answer may be partial: store down".into()));
    }
}
