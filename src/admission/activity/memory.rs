//! How long the policies need the activity of providers.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::metrics::Labels;
use crate::policy::{MetricKind, PolicySet};
use crate::time::Duration;

/// A provider that rests over a weekend or a holiday still reads 0 when it is over.
const SHORTEST_REST: Duration = Duration::hours(7 * 24);

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The longest window over finished jobs.
    pub(super) window: Duration,
    /// For how long a provider that has nothing stays. Without it, all stay.
    rest: Option<Duration>,
    /// The pools, and the providers that a policy names. These always stay, and there are only so many of them.
    named: Arc<BTreeSet<String>>,
}

impl Memory {
    pub fn of(policies: &PolicySet) -> Memory {
        let mut rest = SHORTEST_REST;
        for (id, reader) in policies.needs(policies.all()) {
            let reading = &policies[id];
            if matches!(policies[reading.metric].kind, MetricKind::Builtin(_)) {
                rest = rest.max(reading.window + reading.silence(reader));
            }
        }
        let equalities = policies.replayed_readings().into_iter().flat_map(|id| policies[id].selector.equalities());
        let selected = equalities.filter(|(label, _)| *label == "provider").map(|(_, provider)| provider);
        let pools = policies.pools.iter().map(|pool| &*pool.common.name);
        let named = selected.chain(pools).map(String::from).collect();
        Memory { window: policies.activity_window(), rest: Some(rest), named: Arc::new(named) }
    }

    pub(super) fn forgets(&self, provider: &Labels, rested: Duration) -> bool {
        let is_named = || provider.get("provider").is_some_and(|name| self.named.contains(name));
        self.rest.is_some_and(|rest| rested >= rest) && !is_named()
    }
}
