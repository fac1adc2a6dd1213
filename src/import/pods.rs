//! How the series of a workload are found in Prometheus.

use super::Options;
use super::field::Field;
use super::promql::{literally, matcher};
use super::workload::Workload;

/// Kubernetes cuts the start of a generated name to this length, before it adds five characters.
const LONGEST_STEM: usize = 58;
const LONGEST_HASH: usize = 10;

/// Those of `--match`.
pub fn cluster_matchers(options: &Options) -> Vec<String> {
    options.matches.iter().map(|(label, value)| matcher(label, "=", value)).collect()
}

/// It remarks on the `metric` that needs them, if they select too much.
pub fn namespace_matchers(workload: &Workload, options: &Options, metric: &Field) -> Vec<String> {
    let mut matchers = cluster_matchers(options);
    match workload.namespace {
        Some(namespace) => matchers.push(matcher("namespace", "=", namespace)),
        None => metric.remark("its query reads every namespace, since the object states none; give --namespace"),
    }
    matchers
}

/// Likewise, for its pods.
pub fn pod_matchers(workload: &Workload, options: &Options, metric: &Field) -> Vec<String> {
    let start = format!("{}-", workload.name);
    // What Kubernetes generates has no vowels, which keeps `web` apart from `web-proxy`.
    let (longest_end, end) = match workload.kind {
        "Deployment" | "Rollout" => (LONGEST_HASH + 1, "[^aeiou-]+-[^aeiou-]{5}"),
        "ReplicaSet" | "ReplicationController" => (0, "[^aeiou-]{5}"),
        "StatefulSet" => (0, "[0-9]+"),
        _ => {
            metric.remark(format!("its query takes every pod whose name starts with `{start}`"));
            (0, ".+")
        }
    };
    let pods = if start.len() + longest_end > LONGEST_STEM && workload.kind != "StatefulSet" {
        format!("{}[^aeiou]+", literally(&start[..start.floor_char_boundary(LONGEST_STEM)]))
    } else {
        format!("{}{end}", literally(&start))
    };
    let mut matchers = namespace_matchers(workload, options, metric);
    matchers.push(matcher("pod", "=~", &pods));
    matchers
}
