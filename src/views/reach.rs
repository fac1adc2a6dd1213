//! How far back the history of a stream reaches.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::metrics::Name;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// None for the decisions of pools and shares, and those of an earlier release.
    pub stream: Option<Name>,
    /// The oldest tick that can be explained.
    pub ticks_since: Option<Time>,
    /// Up to this time only some ticks are kept.
    pub thinned_until: Option<Time>,
    /// The oldest request of a rule, and the oldest decision of any other policy.
    pub requests_since: Option<Time>,
    pub decisions_since: Option<Time>,
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let thinned = self.thinned_until.map(|until| format!(" (thinned out up to {until})")).unwrap_or_default();
        let parts = [
            self.ticks_since.map(|since| format!("ticks since {since}{thinned}")),
            self.requests_since.map(|since| format!("requests of rules since {since}")),
            self.decisions_since.map(|since| format!("decisions since {since}")),
        ];
        let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        match &self.stream {
            Some(stream) => write!(f, "The history of stream {stream} has {parts}."),
            None => write!(f, "The history outside streams has {parts}."),
        }
    }
}
