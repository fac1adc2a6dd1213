//! A stream's roster: who reported to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::{Message, Oneof};

use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::node::format::{Error, labels};
use crate::readings::{self, Attendance};
use crate::time::Time;

#[derive(Message)]
pub struct Roster {
    #[prost(message, repeated, tag = 1)]
    pub metrics: Vec<Metric>,
    #[prost(btree_map = "string, uint64", tag = 2)]
    pub unlisted: BTreeMap<String, u64>,
    #[prost(message, repeated, tag = 3)]
    pub pages: Vec<Page>,
    #[prost(string, repeated, tag = 4)]
    pub searched: Vec<String>,
}

#[derive(Message)]
pub struct Metric {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, repeated, tag = 2)]
    pub series: Vec<Series>,
}

#[derive(Message)]
pub struct Page {
    #[prost(fixed64, tag = 1)]
    pub url_hash: u64,
    #[prost(string, repeated, tag = 2)]
    pub supplied: Vec<String>,
    /// Whether it has yet to be searched for some of the roster's metrics.
    #[prost(bool, tag = 3)]
    pub is_unsearched: bool,
}

pub fn encode(live: &readings::Roster) -> Vec<u8> {
    let metric = |(name, series): (&Name, &Vec<_>)| Metric {
        name: name.to_string(),
        series: series.iter().map(Series::new).collect(),
    };
    let page = |(url, supplied): (&Fingerprint, &Arc<_>)| Page {
        url_hash: url.0,
        supplied: stored_names(supplied),
        is_unsearched: live.unsearched.contains(url),
    };
    let roster = Roster {
        metrics: live.series.iter().map(metric).collect(),
        unlisted: live.unlisted.iter().map(|(name, count)| (name.to_string(), *count)).collect(),
        pages: live.pages.iter().map(page).collect(),
        searched: stored_names(&live.searched),
    };
    roster.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<readings::Roster, Error> {
    let Roster { metrics, unlisted, pages, searched } = Roster::decode(value)?;
    let metric = |Metric { name, series }| {
        Ok((name.into(), series.into_iter().map(Series::into_live).collect::<Result<_, Error>>()?))
    };
    // Most pages supply nothing to most streams.
    let nothing = Arc::default();
    let page = |Page { url_hash, supplied, is_unsearched: _ }| {
        (Fingerprint(url_hash), if supplied.is_empty() { Arc::clone(&nothing) } else { live_names(supplied).into() })
    };
    Ok(readings::Roster {
        series: metrics.into_iter().map(metric).collect::<Result<_, Error>>()?,
        unlisted: unlisted.into_iter().map(|(name, count)| (name.into(), count)).collect(),
        unsearched: pages.iter().filter(|page| page.is_unsearched).map(|page| Fingerprint(page.url_hash)).collect(),
        pages: Arc::new(pages.into_iter().map(page).collect()),
        searched: live_names(searched).into(),
    })
}

fn stored_names(names: &BTreeSet<Name>) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

fn live_names(names: Vec<String>) -> BTreeSet<Name> {
    names.into_iter().map(Name::from).collect()
}

#[derive(Message)]
pub struct Series {
    #[prost(bytes, tag = 1)]
    pub labels: Vec<u8>,
    #[prost(sfixed64, optional, tag = 2)]
    pub joined: Option<i64>,
    /// None while it reports.
    #[prost(oneof = "Gone", tags = "3, 4, 6")]
    pub gone: Option<Gone>,
    #[prost(string, repeated, tag = 5)]
    pub removed_by: Vec<String>,
}

#[derive(Oneof)]
pub enum Gone {
    #[prost(sfixed64, tag = 3)]
    SilentSince(i64),
    #[prost(sfixed64, tag = 4)]
    EndedAt(i64),
    #[prost(sfixed64, tag = 6)]
    UnscrapedSince(i64),
}

impl Series {
    fn new(live: &readings::Listed) -> Series {
        Series {
            labels: labels::encode(&live.labels),
            joined: live.joined.map(Time::micros),
            gone: match live.attendance {
                Attendance::Reports => None,
                Attendance::SilentSince(time) => Some(Gone::SilentSince(time.micros())),
                Attendance::UnscrapedSince(time) => Some(Gone::UnscrapedSince(time.micros())),
                Attendance::EndedAt(time) => Some(Gone::EndedAt(time.micros())),
            },
            removed_by: live.removed_by.iter().map(ToString::to_string).collect(),
        }
    }

    fn into_live(self) -> Result<readings::Listed, Error> {
        Ok(readings::Listed {
            labels: labels::decode(&self.labels)?,
            joined: self.joined.map(Time::from_micros),
            attendance: match self.gone {
                None => Attendance::Reports,
                Some(Gone::SilentSince(time)) => Attendance::SilentSince(Time::from_micros(time)),
                Some(Gone::UnscrapedSince(time)) => Attendance::UnscrapedSince(Time::from_micros(time)),
                Some(Gone::EndedAt(time)) => Attendance::EndedAt(Time::from_micros(time)),
            },
            removed_by: self.removed_by.into_iter().map(Name::from).collect(),
        })
    }
}
