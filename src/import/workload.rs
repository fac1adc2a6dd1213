//! What an autoscaler scales, and how its pods are found in Prometheus.

use super::Context;
use super::field::{Field, Unusable};
use super::object::{Object, ObjectKind};
use super::promql::{literally, matcher};
use super::yaml::Map;

/// Kubernetes cuts the start of a generated name to this length, before it adds five characters.
const LONGEST_STEM: usize = 58;
const LONGEST_HASH: usize = 10;

pub struct Workload<'a> {
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    kind: &'a str,
    group: &'a str,
    /// If the input has it.
    manifest: Option<&'a Object>,
    reference: Field<'a>,
}

impl<'a> Workload<'a> {
    /// Of a `scaleTargetRef`.
    pub fn read(reference: Field<'a>, context: Context<'a>) -> Result<Workload<'a>, Unusable> {
        let name = reference.get("name").required(Field::word)?;
        let kind = reference.get("kind").word()?.unwrap_or("Deployment");
        let version = reference.get("apiVersion").word()?.unwrap_or_default();
        let group = version.split_once('/').map_or("", |(group, _)| group);
        let namespace = reference.object.namespace.as_deref();
        let manifest = context.objects.iter().find(|object| {
            matches!(&object.kind, ObjectKind::Workload(own) if own == kind)
                && object.name == name
                && object.namespace.as_deref() == namespace
        });
        Ok(Workload { namespace, name, kind, group, manifest, reference })
    }

    /// The key `kubernetes` of its target.
    pub fn key(&self) -> Map {
        let map = Map::default().with_some("namespace", self.namespace);
        let resource = self.kind.to_lowercase();
        match (self.kind, self.group) {
            ("Deployment" | "StatefulSet", "apps" | "extensions" | "") => map.with(&resource, self.name),
            (_, "") => map.with("resource", resource).with("name", self.name),
            (_, group) => map.with("resource", format!("{resource}.{group}")).with("name", self.name),
        }
    }

    pub fn replicas(&self) -> Option<u32> {
        Field::root(self.manifest?).get("spec").get("replicas").count().ok()?
    }

    /// What one pod requests, in one container or in all. None unless each of those states it.
    pub fn request(&self, resource: &'a str, container: Option<&str>) -> Option<f64> {
        let pod = Field::root(self.manifest?).get("spec").get("template").get("spec");
        let has = |container: &Field, key, value| container.get(key).word().ok() == Some(value);
        let mut containers = pod.get("initContainers").items().ok()?;
        // Only a sidecar keeps running.
        containers.retain(|own| has(own, "restartPolicy", Some("Always")));
        containers.extend(pod.get("containers").items().ok()?);
        containers.retain(|own| container.is_none() || has(own, "name", container));
        let request = |holder: &Field<'a>| {
            // A limit stands in for a request that is not stated.
            let stated = |key| holder.get("resources").get(key).get(resource).quantity().ok()?;
            stated("requests").or_else(|| stated("limits"))
        };
        let of_pod = request(&pod).filter(|_| container.is_none());
        of_pod.or_else(|| containers.iter().map(request).sum()).filter(|&sum| sum > 0.0)
    }

    pub fn namespace_matcher(&self, metric: &Field) -> Option<String> {
        if self.namespace.is_none() {
            metric.remark("its query counts every namespace, since the object states none; give --namespace");
        }
        self.namespace.map(|namespace| matcher("namespace", "=", namespace))
    }

    /// The matchers for the series of its pods, as a `metric` needs them.
    pub fn pod_matchers(&self, metric: &Field) -> Vec<String> {
        let start = format!("{}-", self.name);
        // What Kubernetes generates has no vowels, which keeps `web` apart from `web-proxy`.
        let (longest_end, end) = match self.kind {
            "Deployment" | "Rollout" => (LONGEST_HASH + 1, "[^aeiou-]+-[^aeiou-]{5}"),
            "ReplicaSet" | "ReplicationController" => (0, "[^aeiou-]{5}"),
            "StatefulSet" => (0, "[0-9]+"),
            _ => {
                metric.remark(format!("its query takes every pod whose name starts with `{start}`"));
                (0, ".+")
            }
        };
        let pods = if start.len() + longest_end > LONGEST_STEM && self.kind != "StatefulSet" {
            format!("{}[^aeiou]+", literally(&start[..start.floor_char_boundary(LONGEST_STEM)]))
        } else {
            format!("{}{end}", literally(&start))
        };
        self.namespace_matcher(metric).into_iter().chain([matcher("pod", "=~", &pods)]).collect()
    }

    pub fn unusable(&self, why: String) -> Unusable {
        self.reference.unusable(why)
    }
}
