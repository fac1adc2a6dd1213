//! Why a value is not whole, and what would make it so.

use std::fmt;
use std::sync::Arc;

use super::{Gap, Grade, Leeway, Partial};
use crate::metrics::{Labels, Name};
use crate::time::{Duration, Time};

/// Why there is no value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Unknown {
    #[error("no series of {0}")]
    NoSeries(Name),
    #[error("no series of {0}: its source answers, and the answer is empty")]
    EmptyAnswer(Name),
    #[error("no sample of {0} since {1}")]
    Stale(Name, Time),
    #[error("no sample of {0} in the window; the last was at {1}")]
    EmptyWindow(Name, Time),
    #[error("{0} has had nothing to measure since {1}")]
    Idle(Name, Time),
    #[error("{0} has one sample in the window, and a rise takes two")]
    OneSample(Name),
    #[error("{0} was not a finite number at {1}")]
    NotFinite(Name, Time),
    #[error("{0} was negative at {1}")]
    Negative(Name, Time),
    #[error("{0} lacks buckets: a quantile takes one with le=\"+Inf\", and one with a number")]
    TooFewBuckets(Name),
    #[error("{} was not seen {} ago, and is unknown until {}", .0.metric, .0.offset, .0.until)]
    NotSeenThen(Arc<NotSeenThen>),
    #[error("{0} was unknown at {1}")]
    UnknownThen(Name, Time),
    #[error("no series of {0} goes with these labels")]
    NoPartner(Name),
    #[error("several series of {0} go with these labels")]
    Ambiguous(Name),
    /// There is no series, and there may be one that cannot be seen.
    #[error("{}", .0.lack)]
    Unseen(Arc<Partial>),
    #[error("{0} has not been computed yet")]
    Pending(Name),
    #[error("samples of {0} were dropped at {1}: its stream is over budget")]
    Dropped(Name, Time),
    #[error("Prometheus could not scrape it at {0}")]
    Unscraped(Time),
    #[error("{0} could not be read at {1}")]
    Unreadable(Name, Time),
    #[error("{0}")]
    Source(Arc<str>),
    #[error("{0}")]
    Script(Arc<str>),
    #[error("the capacity of target {0} is not known")]
    NoCapacity(Name),
    #[error("the provider has not reported an instance")]
    NoInstance,
    #[error("the provider's last instance expired at {0} instead of going down")]
    InstanceExpired(Time),
    #[error("the provider has not reported for so long that it was forgotten")]
    ProviderForgotten,
    #[error("no sample has come since the host restarted")]
    Restarted,
    #[error("not all of the {1} series that {0} had before the upgrade are back")]
    Unlisted(Name, u64),
    #[error("no sample has come since the policy was edited")]
    Edited,
    /// There is a value, and it is not enough to go on.
    #[error("{}", .0.lack)]
    Partial(Arc<Partial>),
    /// From the history, which keeps only the words and the grade.
    #[error("{0}")]
    Recalled(Arc<str>, Grade),
}

/// It stands apart, so that every row of a table is the smaller.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct NotSeenThen {
    pub metric: Name,
    pub offset: Duration,
    pub until: Time,
}

impl Unknown {
    pub fn grade(&self) -> Grade {
        match self {
            Unknown::Idle(..) => Grade::Idle,
            Unknown::Partial(_) => Grade::Partial,
            Unknown::Recalled(_, grade) => *grade,
            Unknown::NoSeries(_)
            | Unknown::EmptyAnswer(_)
            | Unknown::Stale(..)
            | Unknown::EmptyWindow(..)
            | Unknown::OneSample(_)
            | Unknown::NotFinite(..)
            | Unknown::Negative(..)
            | Unknown::TooFewBuckets(_)
            | Unknown::NotSeenThen(_)
            | Unknown::UnknownThen(..)
            | Unknown::NoPartner(_)
            | Unknown::Ambiguous(_)
            | Unknown::Unseen(_)
            | Unknown::Pending(_)
            | Unknown::Dropped(..)
            | Unknown::Unscraped(_)
            | Unknown::Unreadable(..)
            | Unknown::Source(_)
            | Unknown::Script(_)
            | Unknown::NoCapacity(_)
            | Unknown::NoInstance
            | Unknown::InstanceExpired(_)
            | Unknown::ProviderForgotten
            | Unknown::Restarted
            | Unknown::Unlisted(..)
            | Unknown::Edited => Grade::Unknown,
        }
    }

    /// Whether it is that a series has not reported, and not that its source fails or its value is bad.
    pub fn is_silence(&self) -> bool {
        use Unknown::{Edited, EmptyAnswer, InstanceExpired, NoSeries, ProviderForgotten, Restarted, Unscraped};
        self.silent_since().is_some()
            || matches!(self, NoSeries(_) | EmptyAnswer(_))
            || matches!(self, Unscraped(_) | InstanceExpired(_) | ProviderForgotten | Restarted | Edited)
    }

    pub fn is_idle(&self) -> bool {
        self.grade() == Grade::Idle
    }

    /// Whether the policy is at fault and not the data. An aggregate does not go on without such a series.
    pub(super) fn is_a_mistake(&self) -> bool {
        matches!(self, Unknown::Ambiguous(_) | Unknown::Script(_))
    }

    /// The same reason, for where it takes away only a part of what is known.
    pub fn partly(self) -> Unknown {
        match self {
            Unknown::Partial(_) => self,
            why => Unknown::Partial(Partial::new(Lack::Outage(why), Leeway::TOO_LOW)),
        }
    }

    /// Since when nothing has been heard, if that is the reason.
    pub fn silent_since(&self) -> Option<Time> {
        let (Unknown::Stale(_, since) | Unknown::EmptyWindow(_, since)) = *self else { return None };
        Some(since)
    }

    /// The reason without its time, so that those of one kind can be counted together.
    pub fn in_general(&self) -> String {
        match self {
            Unknown::Stale(metric, _) => format!("the newest sample of {metric} was too old"),
            Unknown::EmptyWindow(metric, _) => format!("no sample of {metric} in the window"),
            Unknown::Idle(metric, _) => format!("{metric} had nothing to measure"),
            Unknown::NotFinite(metric, _) => format!("{metric} was not a finite number"),
            Unknown::Negative(metric, _) => format!("{metric} was negative"),
            Unknown::NotSeenThen(then) => format!("{} had not been seen {} before", then.metric, then.offset),
            Unknown::UnknownThen(metric, _) => format!("{metric} had been unknown at the time of the offset"),
            Unknown::Dropped(metric, _) => format!("samples of {metric} were dropped"),
            Unknown::Unscraped(_) => "Prometheus could not scrape it".into(),
            Unknown::Unreadable(metric, _) => format!("{metric} could not be read"),
            Unknown::InstanceExpired(_) => "the provider's last instance had expired".into(),
            Unknown::Partial(_) | Unknown::Unseen(_) => "too much was missing".into(),
            other => other.to_string(),
        }
    }
}

/// What a partial value lacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lack {
    /// A series of an aggregate, and how many more.
    Member {
        metric: Name,
        labels: Labels,
        why: Unknown,
        more: usize,
        forgotten_at: Option<Time>,
    },
    /// The window reaches back to before `since`.
    Uncollected {
        metric: Name,
        window: Duration,
        since: Time,
    },
    /// The window lacks this much in all, and this gap is the last.
    Gaps {
        metric: Name,
        labels: Labels,
        window: Duration,
        total: Duration,
        last: Gap,
    },
    /// More samples came than a series can hold.
    Overflow {
        metric: Name,
        labels: Labels,
        at: Time,
    },
    FirstRound {
        metric: Name,
        since: Time,
    },
    /// Series may exist that cannot be seen.
    Outage(Unknown),
    Unhealthy {
        metric: Name,
        labels: Labels,
        condition: Name,
        since: Time,
    },
    /// A default stands in for a series that a query no longer gives.
    Unanswered {
        metric: Name,
        labels: Labels,
        since: Time,
    },
    /// A job, session or instance was not heard of for its `ttl`.
    Expired {
        what: &'static str,
        at: Time,
        until: Time,
    },
    /// Providers may have jobs and sessions that only the last leader heard of.
    Takeover {
        until: Option<Time>,
    },
    /// The value that an offset looks back to was partial.
    Then {
        metric: Name,
        at: Time,
    },
    /// Through `previous`, it rests on results that were partial.
    Inherited {
        metric: Name,
        until: Time,
    },
    /// From the history, which keeps only the words.
    Recalled {
        reason: Arc<str>,
        remedy: Arc<str>,
    },
}

impl Lack {
    /// When the value will be whole, to follow "until".
    pub fn remedy(&self) -> String {
        match self {
            Lack::Member { forgotten_at: Some(time), .. } => {
                format!("that series reports again, ends or is replaced, or else is forgotten at {time}")
            }
            Lack::Member { forgotten_at: None, .. } => "that series has a value again, or ends".into(),
            Lack::Uncollected { window, since, .. } => format!("the window has filled, at {}", *since + *window),
            Lack::Gaps { window, last, .. } => last.remedy(*window),
            Lack::Overflow { .. } => "fewer samples come, or the window is shorter".into(),
            Lack::FirstRound { .. } => "one of them reports again, or `max_age` has passed".into(),
            Lack::Outage(_) => "the series can be seen again".into(),
            Lack::Unhealthy { .. } => "that is true again".into(),
            Lack::Unanswered { .. } => "the series is back, or the metric states `healthy`".into(),
            Lack::Expired { until, .. } | Lack::Takeover { until: Some(until) } => until.to_string(),
            Lack::Takeover { until: None } => "this replica has led for an hour".into(),
            Lack::Then { .. } => "the offset has moved on to a time at which it was whole".into(),
            Lack::Inherited { until, .. } => format!("they no longer make a difference to it, or else until {until}"),
            Lack::Recalled { remedy, .. } => remedy.to_string(),
        }
    }
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Lack::Member { metric, labels, why, more: 0, .. } => write!(f, "{metric}{labels} is missing ({why})"),
            Lack::Member { metric, labels, why, more, .. } => {
                write!(f, "{metric}{labels} is missing ({why}), and {more} more series")
            }
            Lack::Uncollected { metric, window, since } => {
                write!(f, "{metric} has been kept only since {since}, which is less than the window of {window}")
            }
            Lack::Gaps { metric, labels, window, total, last } => {
                write!(f, "{metric}{labels} lacks {} of the window of {window} ({last})", total.roughly())
            }
            Lack::Overflow { metric, labels, at } => {
                write!(f, "{metric}{labels} has too many samples, and lost those up to {at}")
            }
            Lack::FirstRound { metric, since } => {
                write!(f, "no series of {metric} has reported twice since {since}, so some may be yet to come")
            }
            Lack::Outage(unknown) => unknown.fmt(f),
            Lack::Unhealthy { metric, labels, condition, since } => {
                write!(f, "{metric}{labels} is not healthy: `{condition}` has not been true since {since}")
            }
            Lack::Unanswered { metric, labels, since } => {
                let what = if labels.is_empty() { "been empty".into() } else { format!("lacked {labels}") };
                write!(f, "the answer to {metric} has {what} since {since}, which can mean idle or broken")
            }
            Lack::Expired { what, at, .. } => write!(f, "{what} of the provider expired at {at}"),
            Lack::Takeover { .. } => f.write_str("the provider may have reported to the last leader only"),
            Lack::Then { metric, at } => write!(f, "{metric} was partial at {at}"),
            Lack::Inherited { metric, .. } => write!(f, "through `previous`, {metric} rests on partial results"),
            Lack::Recalled { reason, .. } => f.write_str(reason),
        }
    }
}
