//! What `gauges: summary` exports.

use super::page::{PageWriter, identity};
use super::write_policy;
use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Gauges, Kind};
use crate::views::kinds::{Named, PolicyView, Source, with_view};

pub fn write(page: &mut PageWriter, snapshot: &Snapshot) {
    page.family("instances", "Instances in each state, of a policy with `gauges: summary`.");
    for policy in snapshot.policies.all().filter(|policy| policy.common.gauges == Gauges::Summary) {
        with_view!(policy.kind, V => write_states(page, &policy.common.name, &V::of(snapshot, policy)));
    }
    for kind in Kind::ALL {
        with_view!(kind, V => write_totals(page, &V::all(snapshot)));
    }
}

/// How many of a policy's instances are in each state.
fn write_states<'a, V: PolicyView<'a>>(page: &mut PageWriter, name: &str, view: &V) {
    let mut counts = vec![0.0; V::STATES.len()];
    for (_, instance) in view.instances() {
        if let Some(state) = V::STATES.iter().position(|(_, holds)| holds(instance)) {
            counts[state] += 1.0;
        }
    }
    let identity = identity("name", name, &Labels::default());
    for ((state, _), count) in V::STATES.iter().zip(counts) {
        page.sample(format_args!("kind=\"{}\",{identity},state=\"{state}\"", V::KIND), Some(count));
    }
}

/// The gauges that a kind has in place of those of each instance.
fn write_totals<'a, V: PolicyView<'a>>(page: &mut PageWriter, policies: &[Named<'a, V>]) {
    for gauge in V::gauges() {
        let Source::Summary(read) = gauge.source else { continue };
        page.family(gauge.name, gauge.help);
        for policy in policies {
            if policy.gauges == Gauges::Summary && (gauge.applies)(&policy.view) {
                write_policy(page, policy, read(&policy.view));
            }
        }
    }
}
