//! The queries for CPU and memory, from cAdvisor and kube-state-metrics.
//!
//! They give the total of all pods. That leads to the HPA's answer, and unlike an average it holds for any capacity.

use super::Options;
use super::field::{Field, Unusable};
use super::pods::pod_matchers;
use super::promql::{matcher, selector};
use super::workload::{Request, Workload};

/// A goal for CPU or memory.
#[derive(Clone, Copy)]
pub struct ResourceGoal<'a> {
    pub resource: &'a str,
    /// None for all of a pod.
    pub container: Option<&'a str>,
    pub usage: Usage,
}

#[derive(Clone, Copy)]
pub enum Usage {
    PercentOfRequest(f64),
    PerPod(f64),
}

pub struct Total {
    pub query: String,
    /// How much of it one pod is there for.
    pub each: f64,
    /// How much of it one pod requests.
    pub request: Option<f64>,
}

pub fn total<'a>(
    goal: ResourceGoal<'a>,
    workload: &Workload<'a>,
    options: &Options,
    part: &Field,
) -> Result<Total, Unusable> {
    let ResourceGoal { resource, container, usage } = goal;
    let mut matchers = pod_matchers(workload, options, part);
    // The series of a whole pod has no `container`, and that of its sandbox may have `POD`.
    matchers.push(container.map_or(matcher("container", "!~", "|POD"), |name| matcher("container", "=", name)));
    let used = used(resource, &matchers, part)?;
    let request = workload.request(resource, container);
    let share = match (usage, request) {
        (Usage::PercentOfRequest(percent), _) => percent / 100.0,
        (Usage::PerPod(each), Request::OfContainers(amount) | Request::OfPod(amount)) => {
            return Ok(Total { query: used, each, request: Some(amount) });
        }
        (Usage::PerPod(each), Request::Unstated | Request::Conflicting) => {
            return Ok(Total { query: used, each, request: None });
        }
    };
    let (requested, kind) = (requested(resource, &matchers), workload.kind);
    let (query, request) = match request {
        Request::OfPod(amount) => (used, amount),
        // The total keeps its unit, so that it needs no kube-state-metrics and a file of plain use can stand in for it.
        Request::OfContainers(amount) => {
            part.remark(format!(
                "without kube-state-metrics, a pod is taken to request the {amount} of its {kind}, with nothing injected"
            ));
            (format!("{used}\n* ({amount} / {requested} or vector(1))"), amount)
        }
        Request::Unstated => {
            part.remark("the input does not tell the pods' requests, so its query needs kube-state-metrics");
            (format!("{used}\n/ {requested}"), 1.0)
        }
        Request::Conflicting => {
            part.remark(format!(
                "the manifests of its {kind} differ in requests, so its query needs kube-state-metrics"
            ));
            (format!("{used}\n/ {requested}"), 1.0)
        }
    };
    Ok(Total { query, each: request * share, request: Some(request) })
}

/// `max` counts a container once, also if it is scraped twice or has just restarted.
fn used(resource: &str, matchers: &[String], part: &Field) -> Result<String, Unusable> {
    let of_containers = match resource {
        "cpu" => format!("rate({}[2m])", selector("container_cpu_usage_seconds_total", matchers)),
        "memory" => {
            part.remark("a pod that has ended counts for 5m more, unless Prometheus has `track_timestamps_staleness`");
            selector("container_memory_working_set_bytes", matchers)
        }
        _ => return Err(part.unusable("is about neither cpu nor memory")),
    };
    Ok(format!("sum(max by (pod, container) ({of_containers}))"))
}

/// What a running pod requests on average. A sidecar may be among its init containers.
fn requested(resource: &str, matchers: &[String]) -> String {
    let with = |metric, label, value| selector(metric, &[matchers, &[matcher(label, "=", value)]].concat());
    let of_containers = with("kube_pod_container_resource_requests", "resource", resource);
    let of_init_containers = with("kube_pod_init_container_resource_requests", "resource", resource);
    let sidecars = with("kube_pod_init_container_info", "restart_policy", "Always");
    let of_all = format!("  {of_containers}\n  or {of_init_containers}\n  and on (pod, container) {sidecars}");
    format!("avg(sum by (pod) (max by (pod, container) (\n{of_all}\n)) > 0)")
}
