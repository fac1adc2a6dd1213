//! Writes the policies' gauges in Prometheus's text format, straight from a snapshot. `views::kinds` says which gauges
//! each kind of policy has.

mod counters;
mod page;
mod summary;

use self::page::{PageWriter, identity};
use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Gauges, Kind};
use crate::views::kinds::{Named, PolicyView, Series, Source, with_view};

pub fn render(snapshot: &Snapshot) -> String {
    let mut page = PageWriter::default();
    for kind in Kind::ALL {
        with_view!(kind, V => write_kind(&mut page, &V::all(snapshot)));
        // Summaries include a gauge of targets, so they stand next to the others of those.
        if kind == Kind::Target {
            summary::write(&mut page, snapshot);
        }
    }
    counters::write(&mut page, snapshot);
    page.text
}

/// Writes the gauges of all policies of one kind. The format keeps a family's samples together, so each gauge goes
/// through all the policies.
fn write_kind<'a, V: PolicyView<'a>>(page: &mut PageWriter, policies: &[Named<'a, V>]) {
    let exported: Vec<_> = policies.iter().map(exported_instances).collect();
    for gauge in V::gauges() {
        page.family(gauge.name, gauge.help);
        for (policy, instances) in policies.iter().zip(&exported) {
            if !(gauge.applies)(&policy.view) {
                continue;
            }
            match &gauge.source {
                Source::Instances(series) => write_instances(page, series, instances),
                Source::Policy(read) => write_policy(page, policy, read(&policy.view)),
                Source::Summary(_) => {}
            }
        }
        for policy in policies {
            if (gauge.flags_vacancy)(&policy.view) && policy.view.instances().next().is_none() {
                write_policy(page, policy, Some(1.0));
            }
        }
    }
}

/// The instances that have samples of their own, each with its labels as text, which all its samples share.
fn exported_instances<'a, 'v, V: PolicyView<'a>>(policy: &'v Named<'a, V>) -> Vec<(String, &'v V::Instance)> {
    match policy.gauges {
        Gauges::Summary => Vec::new(),
        Gauges::Instances => {
            let instances = policy.view.instances();
            instances.map(|(labels, instance)| (identity(V::KIND.into(), policy.name, labels), instance)).collect()
        }
    }
}

fn write_instances<I>(page: &mut PageWriter, series: &[Series<I>], instances: &[(String, &I)]) {
    for (identity, instance) in instances {
        for Series { label, read } in series {
            page.sample_of([identity, label], read(instance));
        }
    }
}

/// A sample that has only the policy's name as a label.
fn write_policy<'a, V: PolicyView<'a>>(page: &mut PageWriter, policy: &Named<'a, V>, value: Option<f64>) {
    if value.is_some() {
        page.sample(identity(V::KIND.into(), policy.name, &Labels::default()), value);
    }
}
