//! The scale subresource of a Kubernetes workload.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use serde_json::json;

use super::scalable::{Change, Scalable, Scaled};
use crate::host::kubernetes::{self, ClusterError, Connection, ResourceError};
use crate::host::shared::Host;
use crate::host::telemetry::WorkloadFailure;
use crate::metrics::Labels;
use crate::node::DeliveryError;
use crate::policy::{KubernetesWorkload, Resource};

pub struct ScaleApi<'a> {
    host: &'a Host,
    connection: Arc<Connection>,
    resource: &'a Resource,
    namespace: String,
    name: String,
}

/// Where a workload was found, and which it was.
pub struct Found {
    served: ApiResource,
    metadata: ObjectMeta,
}

impl<'a> ScaleApi<'a> {
    pub async fn find(
        host: &'a Host,
        workload: &'a KubernetesWorkload,
        labels: &Labels,
    ) -> Result<ScaleApi<'a>, DeliveryError> {
        let (namespace, name) = workload.names(labels).map_err(DeliveryError::hopeless)?;
        let connection = host.cluster.connection().await?;
        let namespace = namespace.unwrap_or_else(|| connection.client.default_namespace().into());
        Ok(ScaleApi { host, connection, resource: &workload.resource, namespace, name })
    }

    fn api(&self, served: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.connection.client.clone(), &self.namespace, served)
    }

    async fn size_at(&self, served: ApiResource) -> Result<(u32, Found), ClusterError> {
        let api = self.api(&served);
        let scale = self.connection.call(|| api.get_scale(&self.name)).await?;
        // At zero replicas the field is left out.
        let replicas = scale.spec.and_then(|spec| spec.replicas).unwrap_or(0);
        Ok((replicas.unsigned_abs(), Found { served, metadata: scale.metadata }))
    }

    /// In the background, so that it can neither delay nor fail the resize.
    fn record(&self, Change { target, from, to, reason }: Change, Found { served, metadata }: Found) {
        let object = ObjectReference {
            api_version: Some(served.api_version),
            kind: Some(served.kind),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            uid: metadata.uid,
            ..ObjectReference::default()
        };
        let colon = if reason.is_empty() { "" } else { ": " };
        let message = format!("Scaled from {from} to {to} by target {target}{colon}{reason}");
        let event = kubernetes::rescaled(object, message);
        let (host, connection, target) = (self.host.clone(), self.connection.clone(), target.to_owned());
        tokio::spawn(async move {
            if let Err(error) = host.cluster.events.record(&connection, &event).await {
                host.telemetry.workload_failed(&target, WorkloadFailure::Event);
                tracing::debug!("a change of target {target} is not recorded as an Event: {error}");
            }
        });
    }
}

impl Scalable for ScaleApi<'_> {
    type Version = Found;

    async fn size(&self) -> Result<(u32, Found), DeliveryError> {
        let discovery = &self.host.cluster.discovery;
        let served = discovery.find(&self.connection, self.resource).await?;
        let outcome = self.size_at(served.clone()).await;
        if !matches!(outcome, Err(ClusterError::Answered { code: 404, is_about_object: false, .. })) {
            return Ok(outcome?);
        }
        // The resource may be gone, or have another version by now.
        match discovery.find_anew(&self.connection, self.resource).await {
            Ok(served_now) if served_now != served => Ok(self.size_at(served_now).await?),
            Ok(_) | Err(ResourceError::Cluster(_)) => Ok(outcome?),
            Err(error) => Err(error.into()),
        }
    }

    /// A custom resource may mean anything by its status.
    async fn ready(&self, found: &Found) -> Result<Option<u32>, DeliveryError> {
        let Resource::Standard(_) = self.resource else { return Ok(None) };
        let api = self.api(&found.served);
        let workload = self.connection.call(|| api.get_status(&self.name)).await?;
        let status = &workload.data["status"];
        // A count of zero is left out, also before any controller has counted.
        let ready = status["readyReplicas"].as_u64().unwrap_or(0);
        Ok(u32::try_from(ready).ok().filter(|_| status["observedGeneration"].is_number()))
    }

    async fn scale(&self, change: Change<'_>, found: Found) -> Result<Scaled, DeliveryError> {
        let version = &found.metadata.resource_version;
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "spec": {"replicas": change.to}}));
        let (api, options) = (self.api(&found.served), PatchParams::default());
        match self.connection.call(|| api.patch_scale(&self.name, &options, &patch)).await {
            Ok(_) => {
                self.record(change, found);
                Ok(Scaled::Done)
            }
            Err(error) if error.is_status(409) => {
                tracing::info!(workload = self.name, "it changed meanwhile (409); looking again");
                Ok(Scaled::Conflict)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// A resize is never given up, since the size that stayed would then be adopted as someone's order.
impl From<ClusterError> for DeliveryError {
    fn from(error: ClusterError) -> DeliveryError {
        match error {
            // The other workloads would fare no better.
            ClusterError::Answered { code: 401 | 429, .. }
            | ClusterError::Unconfigured { .. }
            | ClusterError::BadCredentials(_)
            | ClusterError::BadProxy(_)
            | ClusterError::Unreachable(_)
            | ClusterError::UnreachableByProxy { .. } => DeliveryError::passing(error),
            ClusterError::Answered { .. } | ClusterError::Garbled | ClusterError::Silent => {
                DeliveryError::failed(error)
            }
        }
    }
}

impl From<ResourceError> for DeliveryError {
    fn from(error: ResourceError) -> DeliveryError {
        if let ResourceError::Cluster(error) = error { error.into() } else { DeliveryError::failed(error) }
    }
}
