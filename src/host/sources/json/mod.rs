//! The `json` source.

pub mod result;

use std::sync::Arc;
use std::time::Instant;

use reqwest::header;
use serde_json::Value;
use tokio::task::block_in_place;
use url::Url;

use super::fetcher::{Answer, Error, Fetcher, Outcomes, batch};
use super::job::FeedJob;
use super::limits::LARGEST_ANSWER;
use crate::expr::Scope;
use crate::formats::decode;
use crate::host::client::Client;
use crate::metrics::{Name, Wanted};
use crate::policy::{Formula, Query};
use crate::time::{Duration, Time};

pub struct Json {
    client: Client,
    url: Url,
    reads: Vec<(Name, Arc<Formula>)>,
    timeout: Duration,
}

impl Fetcher for Json {
    async fn fetch(&mut self, time: Time, _: &Wanted) -> Result<Outcomes, Error> {
        let deadline = Instant::now() + std::time::Duration::from(self.timeout);
        let request =
            |client: &reqwest::Client| client.get(self.url.clone()).header(header::ACCEPT, "application/json");
        let reply = self.client.fetch_at_most(LARGEST_ANSWER, request).await.map_err(Error::request)?;
        if !reply.status.is_success() {
            return Err(Error::Status(reply.status));
        }
        block_in_place(|| self.read_all(&reply.body, time, deadline))
    }
}

impl Json {
    pub fn new(client: Client, url: Url, job: &FeedJob) -> Json {
        let reads = job.queries().filter_map(|(metric, query)| {
            let Query::Read(formula) = query else { return None };
            Some((metric.clone(), formula.clone()))
        });
        Json { client, url, reads: reads.collect(), timeout: job.timeout() }
    }

    fn read_all(&self, body: &[u8], time: Time, deadline: Instant) -> Result<Outcomes, Error> {
        let mut scope = Scope::new(time);
        scope.make_room();
        let body: Value = serde_json::from_str(&decode(body).map_err(Error::malformed)?).map_err(Error::NotJson)?;
        scope.set("body", &body);
        drop(body);
        let mut outcomes = Vec::new();
        for (metric, formula) in &self.reads {
            // No timer can interrupt a script.
            let is_in_time = Instant::now() < deadline;
            outcomes.push(if is_in_time {
                scope.nested(|scope| read(formula, scope, metric, time))
            } else {
                Err(Error::LateRead(self.timeout))
            });
        }
        Ok(outcomes)
    }
}

fn read(formula: &Formula, scope: &mut Scope, metric: &Name, time: Time) -> Result<Answer, Error> {
    let output = formula.run(scope).map_err(Error::Script)?;
    batch(metric, time, result::series(&output)?)
}
