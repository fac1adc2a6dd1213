//! What an autoscaler scales, and what its manifest tells.

use super::Context;
use super::field::{Field, Unusable};
use super::object::{Object, ObjectKind};
use super::writer::{Map, rounded};

pub struct Workload<'a> {
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub kind: &'a str,
    group: &'a str,
    /// The input may have none, or a base and its patches.
    manifests: Vec<&'a Object>,
    reference: Field<'a>,
}

/// How much of a resource one pod requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    /// A running pod may have more containers than its manifest.
    OfContainers(f64),
    /// Stated for the pod as a whole.
    OfPod(f64),
    Unstated,
    /// Its manifests differ.
    Conflicting,
}

impl<'a> Workload<'a> {
    /// Of a `scaleTargetRef`.
    pub fn read(reference: Field<'a>, context: Context<'a>) -> Result<Workload<'a>, Unusable> {
        let name = reference.get("name").required(Field::word)?;
        let kind = reference.get("kind").word()?.unwrap_or("Deployment");
        let version = reference.get("apiVersion").word()?.unwrap_or_default();
        let group = version.split_once('/').map_or("", |(group, _)| group);
        // It is read only for its faults, since the object knows its namespace.
        Field::root(reference.object).get("metadata").get("namespace").word()?;
        let namespace = reference.object.namespace.as_deref();
        let manifests = context.objects.iter().filter(|object| {
            matches!(&object.kind, ObjectKind::Workload(own) if own == kind)
                && object.name == name
                && object.namespace.as_deref() == namespace
        });
        Ok(Workload { namespace, name, kind, group, manifests: manifests.collect(), reference })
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

    /// None unless the manifests that state it agree.
    pub fn replicas(&self) -> Option<u32> {
        let mut counts = self.specs().filter_map(|spec| spec.get("replicas").count().ok()?);
        let first = counts.next()?;
        counts.all(|count| count == first).then_some(first)
    }

    /// In one container, or in all.
    pub fn request(&self, resource: &'a str, container: Option<&str>) -> Request {
        let pods = self.specs().map(|spec| spec.get("template").get("spec")).filter(Field::is_present);
        let mut requests = pods.map(|pod| request_of_pod(&pod, resource, container).unwrap_or(Request::Unstated));
        let first = requests.next().unwrap_or(Request::Unstated);
        if requests.all(|request| request == first) { first } else { Request::Conflicting }
    }

    fn specs(&self) -> impl Iterator<Item = Field<'a>> {
        self.manifests.iter().map(|&manifest| Field::root(manifest).get("spec"))
    }

    pub fn unusable(&self, why: String) -> Unusable {
        self.reference.unusable(why)
    }
}

/// None unless each container that counts states it.
fn request_of_pod<'a>(pod: &Field<'a>, resource: &'a str, container: Option<&str>) -> Option<Request> {
    if container.is_none()
        && let Some(amount) = stated_request(pod, resource).filter(|&amount| amount > 0.0)
    {
        return Some(Request::OfPod(amount));
    }
    let has = |container: &Field, key, value| container.get(key).word().ok() == Some(value);
    let mut containers = pod.get("initContainers").items().ok()?;
    // Only a sidecar keeps running.
    containers.retain(|own| has(own, "restartPolicy", Some("Always")));
    containers.extend(pod.get("containers").items().ok()?);
    containers.retain(|own| container.is_none() || has(own, "name", container));
    let sum: f64 = containers.iter().map(|own| stated_request(own, resource)).sum::<Option<f64>>()?;
    (sum > 0.0).then_some(Request::OfContainers(rounded(sum)))
}

/// A limit stands in for a request that is not stated.
fn stated_request<'a>(holder: &Field<'a>, resource: &'a str) -> Option<f64> {
    let [request, limit] = ["requests", "limits"].map(|key| holder.get("resources").get(key).get(resource));
    let stated = if request.is_present() { request } else { limit };
    stated.quantity().ok()?
}
