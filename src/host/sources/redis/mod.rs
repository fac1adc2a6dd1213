//! The `redis` source.

mod connection;
pub mod error;
mod streams;

use futures_util::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::pipe;
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::connection::Session;
use self::error::RedisError;
use super::fetcher::{Answer, Error, Fetcher, Outcomes, batch};
use super::job::FeedJob;
use crate::diagnostic::listed;
use crate::metrics::{Labels, Name, Wanted};
use crate::policy::{Connection, Query, RedisQuery};
use crate::time::{Duration, Time};

/// The type of a key that does not exist.
const MISSING: &str = "none";
const MOST_NAMED: usize = 5;

pub struct Redis {
    url: Url,
    connection: Connection,
    queries: Vec<(Name, RedisQuery)>,
    timeout: Duration,
    has_checked_keys: bool,
}

impl Fetcher for Redis {
    async fn fetch(&mut self, time: Time, _: &Wanted) -> Result<Outcomes, Error> {
        // Before that of the fetch, so that a count which takes long fails alone.
        let deadline = Instant::now() + std::time::Duration::from(self.timeout.times(0.8));
        let mut session = Session::open(&self.url, &self.connection).await?;
        session.check_role().await?;
        // They are all under way at once, so many keys take no more round trips than one.
        let asked =
            self.queries.iter().map(|(metric, query)| timeout_at(deadline, ask(&session.server, metric, query, time)));
        let late = |_| Err(Error::Timeout(self.timeout));
        let outcomes = join_all(asked).await.into_iter().map(|outcome| outcome.unwrap_or_else(late)).collect();
        if !self.has_checked_keys {
            self.has_checked_keys = timeout_at(deadline, self.warn_of_missing_keys(&session.server)).await.is_ok();
        }
        Ok(outcomes)
    }
}

impl Redis {
    pub fn new(url: Url, job: &FeedJob) -> Redis {
        let queries = job.queries().filter_map(|(metric, query)| {
            let Query::Redis(query) = query else { return None };
            Some((metric.clone(), query.clone()))
        });
        Redis {
            url,
            connection: job.source.connection.clone(),
            queries: queries.collect(),
            timeout: job.timeout(),
            has_checked_keys: false,
        }
    }

    /// An empty queue cannot be told from a wrong name, so the log says once which metrics start out that way.
    async fn warn_of_missing_keys(&self, server: &MultiplexedConnection) {
        let warn = async |(metric, query): &(Name, RedisQuery)| {
            let keys = match query {
                RedisQuery::Length(key) => std::slice::from_ref(key),
                RedisQuery::Lengths(keys) => keys,
                RedisQuery::Lag(group) | RedisQuery::Pending(group) => std::slice::from_ref(&group.stream),
            };
            if kinds(&mut server.clone(), keys).await.is_ok_and(|kinds| kinds.iter().all(|kind| kind == MISSING)) {
                tracing::warn!(
                    "metric {metric} reads 0, since Redis has no key {}; unless the queue is empty, check the name \
                     and the database",
                    listed(keys, MOST_NAMED)
                );
            }
        };
        join_all(self.queries.iter().map(warn)).await;
    }
}

async fn ask(server: &MultiplexedConnection, metric: &Name, query: &RedisQuery, time: Time) -> Result<Answer, Error> {
    let count = match query {
        RedisQuery::Length(key) => lengths(server.clone(), std::slice::from_ref(key)).await?.iter().sum(),
        RedisQuery::Lag(group) => streams::lag(server.clone(), group).await?,
        RedisQuery::Pending(group) => streams::pending(server.clone(), group).await?,
        RedisQuery::Lengths(keys) => {
            let lengths = lengths(server.clone(), keys).await?;
            let mut series = Vec::new();
            for (key, length) in keys.iter().zip(lengths) {
                series.push((Labels::new([("key", &**key)])?, length as f64));
            }
            return batch(metric, time, series);
        }
    };
    batch(metric, time, [(Labels::default(), count as f64)])
}

async fn kinds(server: &mut MultiplexedConnection, keys: &[String]) -> Result<Vec<String>, RedisError> {
    let mut asking = pipe();
    for key in keys {
        asking.cmd("TYPE").arg(key);
    }
    Ok(asking.query_async(server).await?)
}

async fn lengths(mut server: MultiplexedConnection, keys: &[String]) -> Result<Vec<u64>, RedisError> {
    let kinds = kinds(&mut server, keys).await?;
    let mut asking = pipe();
    for (key, kind) in keys.iter().zip(&kinds) {
        let command = match &**kind {
            MISSING => continue,
            "list" => "LLEN",
            "set" => "SCARD",
            "zset" => "ZCARD",
            "hash" => "HLEN",
            "stream" => "XLEN",
            _ => return Err(RedisError::Uncountable { key: key.into(), kind: kind.into() }),
        };
        asking.cmd(command).arg(key);
    }
    let counts: Vec<u64> = if asking.is_empty() { Vec::new() } else { asking.query_async(&mut server).await? };
    let mut counts = counts.into_iter();
    // Redis deletes a list or a set with its last item.
    let length = |kind: &String| if kind == MISSING { Ok(0) } else { counts.next().ok_or(RedisError::Closed) };
    kinds.iter().map(length).collect()
}
