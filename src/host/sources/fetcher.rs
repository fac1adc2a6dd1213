//! What each kind of source has to do.

use std::process::ExitStatus;

use reqwest::StatusCode;

use super::json::result::Misread;
use super::limits::LARGEST_ANSWER;
use super::redis::error::RedisError;
use crate::expr::Failure;
use crate::formats::exposition::Batch;
use crate::metrics::{Columns, LabelError, Labels, Name, Observation, OrderedSet, Sample, Wanted};
use crate::time::{Duration, Time};

/// Makes one request again and again. Its caller sees to the schedule, the timeout, the log and the streams.
pub trait Fetcher: Send + 'static {
    /// All series that each feed has now, stamped with `time` unless they have their own. One that is left out has
    /// ended, so an answer that may be incomplete must be an error. Only the `wanted` metrics are read by policies.
    fn fetch(&mut self, time: Time, wanted: &Wanted) -> impl Future<Output = Result<Outcomes, Error>> + Send;
}

/// The samples of one feed.
pub type Answer = Batch<Columns>;

/// One for each of the job's parts, in their order.
pub type Outcomes = Vec<Result<Answer, Error>>;

/// The series of one metric.
pub fn batch(metric: &Name, time: Time, series: impl IntoIterator<Item = (Labels, f64)>) -> Result<Answer, Error> {
    let sample = |(labels, value)| Sample { metric: metric.clone(), labels, time, value: Observation::Number(value) };
    without_twins(Batch::of(series.into_iter().map(sample).collect()))
}

/// Of two samples of one series and time, the second would replace the first.
pub fn without_twins(batch: Batch) -> Result<Answer, Error> {
    let mut seen = OrderedSet::default();
    match batch.samples.iter().find(|sample| !seen.insert((&sample.metric, &sample.labels, sample.time))) {
        Some(twin) => Err(Error::Twins(twin.labels.clone())),
        None => Ok(batch.map(Columns::from)),
    }
}

/// Why a fetch failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Request(String),
    #[error("no answer within {0}")]
    Timeout(Duration),
    #[error("not sent within {timeout}: it waited for a turn behind {others} other fetches of the same owner")]
    NoTurn { timeout: Duration, others: usize },
    #[error("not done within {timeout}: it first waited for a turn behind {others} other fetches of the same owner")]
    LateTurn { timeout: Duration, others: usize },
    #[error("HTTP {0}")]
    Status(StatusCode),
    /// In the words of the parser.
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    Labels(#[from] LabelError),
    #[error("the page is empty")]
    EmptyPage,
    #[error("the page may have been cut off: its last line has no line break")]
    CutOff,
    #[error("HTTP {0}, and no answer of the Prometheus API")]
    NotTheApi(StatusCode),
    /// In the words of the server.
    #[error("{0}")]
    Refused(String),
    #[error("the answer may be partial: {0}")]
    Warned(String),
    #[error("the answer is marked as partial")]
    Partial,
    #[error("the query gives a {0}, not an instant vector or a scalar")]
    NotInstant(String),
    #[error("the answer is not a range of series")]
    NotARange,
    #[error(
        "the query gives a native histogram; ask for a number, with histogram_quantile, histogram_count or histogram_sum"
    )]
    NativeHistogram,
    #[error("the answer has two series with {}", if .0.is_empty() { "no labels".into() } else { format!("the same labels {}", .0) })]
    Twins(Labels),
    #[error("the history has more than {0} samples")]
    TooManySamples(usize),
    #[error(transparent)]
    System(#[from] sysinfo::Error),
    #[error(transparent)]
    Redis(#[from] RedisError),
    #[error("the answer is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("its `read` failed: {0}")]
    Script(Failure),
    #[error("its `read` {0}")]
    Misread(#[from] Misread),
    #[error("its `read` did not begin within {0}: the answer and the other reads of it took that long")]
    LateRead(Duration),
    #[error("cannot run {0}: {1}")]
    CannotRun(String, std::io::Error),
    #[error("{0} ended with {1}; --log-level debug shows what it said")]
    Ended(String, ExitStatus),
    #[error("{0} printed nothing")]
    Silent(String),
    #[error("the command printed more than {} MiB", LARGEST_ANSWER >> 20)]
    TooLarge,
    #[error("the output is neither one number nor Prometheus text; --log-level debug shows its line {0}")]
    NotPrometheusText(usize),
}

impl Error {
    pub fn request(error: impl ToString) -> Error {
        Error::Request(error.to_string())
    }

    pub fn malformed(error: impl ToString) -> Error {
        Error::Malformed(error.to_string())
    }
}
