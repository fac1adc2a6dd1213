//! The `prometheus` source: instant queries.

use std::collections::BTreeMap;

use serde::Deserialize;
use tokio::task::block_in_place;
use url::Url;

use super::answer::{self, Data};
use super::fetcher::{Answer, Error, Fetcher, Outcomes, batch};
use crate::host::client::{Client, Reply, below};
use crate::metrics::{Name, Wanted};
use crate::time::Time;

#[derive(Deserialize)]
struct Element {
    metric: BTreeMap<String, String>,
    /// A native histogram has none.
    value: Option<(f64, String)>,
}

pub struct PromQl {
    pub client: Client,
    pub server: Url,
    pub metric: Name,
    pub text: String,
}

impl Fetcher for PromQl {
    async fn fetch(&mut self, time: Time, _: &Wanted) -> Result<Outcomes, Error> {
        let (url, form) = (below(&self.server, "api/v1/query"), [("query", &self.text)]);
        let reply = self.client.fetch(|client| client.post(url).form(&form)).await.map_err(Error::request)?;
        Ok(vec![block_in_place(|| samples(&reply, &self.metric, time))])
    }
}

fn samples(reply: &Reply, name: &Name, time: Time) -> Result<Answer, Error> {
    let Data { result_type, result } = answer::data(reply)?;
    let elements = match &*result_type {
        "vector" => serde_json::from_str(result.get()),
        "scalar" => serde_json::from_str(result.get()).map(|value| vec![Element { metric: BTreeMap::new(), value }]),
        _ => return Err(Error::NotInstant(result_type)),
    };
    let mut series = Vec::new();
    for Element { metric, value } in elements.map_err(|_| Error::NotTheApi(reply.status))? {
        let (_, value) = value.ok_or(Error::NativeHistogram)?;
        series.push((answer::labels(&metric)?, value.parse().map_err(|_| Error::NotTheApi(reply.status))?));
    }
    batch(name, time, series)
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
        let error = samples(&reply, &"m".into(), Time::default()).unwrap_err();
        assert_eq!(error.to_string(), "the answer may be partial: store down");
    }
}
