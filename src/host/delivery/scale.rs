//! The scale subresource of Deployments and StatefulSets.

use k8s_openapi::api::autoscaling::v1::Scale;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::json;

use super::scalable::{Scalable, Scaled};
use crate::host::kubernetes::{Cluster, ClusterError};
use crate::metrics::Labels;
use crate::node::DeliveryError;
use crate::policy::{Resource, Template};

pub struct ScaleApi<'a> {
    cluster: &'a Cluster,
    api: kube::Api<DynamicObject>,
    name: String,
}

impl<'a> ScaleApi<'a> {
    pub async fn find(
        cluster: &'a Cluster,
        namespace: Option<&Template>,
        resource: Resource,
        name: &Template,
        labels: &Labels,
    ) -> Result<ScaleApi<'a>, DeliveryError> {
        let is_plain = |value: &str| {
            value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
                && !value.starts_with('.')
        };
        let fill = |template: &Template| {
            template.fill(labels, |value| is_plain(value).then(|| value.into())).map_err(DeliveryError::hopeless)
        };
        let (namespace, name) = (namespace.map(fill).transpose()?, fill(name)?);
        let client = cluster.client().await.map_err(DeliveryError::passing)?;
        let kind = match resource {
            Resource::Deployment => "Deployment",
            Resource::StatefulSet => "StatefulSet",
        };
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", kind));
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().into());
        Ok(ScaleApi { cluster, api: kube::Api::namespaced_with(client, &namespace, &resource), name })
    }
}

impl Scalable for ScaleApi<'_> {
    type Version = Option<String>;

    async fn size(&self) -> Result<(u32, Self::Version), DeliveryError> {
        let scale: Scale = self.cluster.outcome(self.api.get_scale(&self.name).await).await.map_err(failure)?;
        // At zero replicas the field is left out.
        let replicas = scale.spec.and_then(|spec| spec.replicas).unwrap_or(0);
        Ok((replicas.unsigned_abs(), scale.metadata.resource_version))
    }

    async fn scale(&self, to: u32, version: Self::Version) -> Result<Scaled, DeliveryError> {
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"replicas": to}});
        let patched = self.api.patch_scale(&self.name, &PatchParams::default(), &Patch::Merge(&patch)).await;
        match self.cluster.outcome(patched).await {
            Ok(_) => Ok(Scaled::Done),
            Err(ClusterError::Answered { code: 409, .. }) => {
                tracing::info!(workload = self.name, "it changed meanwhile (409); looking again");
                Ok(Scaled::Conflict)
            }
            Err(error) => Err(failure(error)),
        }
    }
}

/// A resize is never given up, since the size that stayed would then be adopted as someone's order.
fn failure(error: ClusterError) -> DeliveryError {
    match error {
        ClusterError::Answered { code: 403 | 404 | 422, .. } => DeliveryError::failed(error),
        ClusterError::Answered { .. }
        | ClusterError::NoCredentials
        | ClusterError::BadCredentials
        | ClusterError::Unreachable(_)
        | ClusterError::Silent => DeliveryError::passing(error),
    }
}
