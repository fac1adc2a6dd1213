//! The scale subresource of Deployments and StatefulSets.

use k8s_openapi::api::autoscaling::v1::Scale;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::json;
use tokio::sync::Mutex;

use super::Failure;
use crate::host::failover::Leadership;
use crate::metrics::Labels;
use crate::policy::{Resource, Template};

/// Conflicts in a row before the attempt counts as failed.
const MOST_CONFLICTS: usize = 5;

/// The connection to the API server, made when it is first needed.
#[derive(Default)]
pub struct Cluster(Mutex<Option<kube::Client>>);

pub struct Scalable<'a> {
    cluster: &'a Cluster,
    api: kube::Api<DynamicObject>,
    name: String,
}

impl Cluster {
    pub async fn client(&self) -> Result<kube::Client, String> {
        let mut client = self.0.lock().await;
        if client.is_none() {
            // The causes may quote the kubeconfig.
            let config = kube::Config::infer()
                .await
                .map_err(|_| "found neither a usable kubeconfig nor in-cluster credentials")?;
            *client = Some(kube::Client::try_from(config).map_err(|_| "the Kubernetes credentials cannot be used")?);
        }
        client.clone().ok_or_else(String::new)
    }

    pub async fn find(
        &self,
        namespace: Option<&Template>,
        resource: Resource,
        name: &Template,
        labels: &Labels,
    ) -> Result<Scalable<'_>, Failure> {
        let is_plain = |value: &str| {
            value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
                && !value.starts_with('.')
        };
        let fill = |template: &Template| {
            template.fill(labels, |value| is_plain(value).then(|| value.into())).map_err(Failure::Hopeless)
        };
        let (namespace, name, client) = (namespace.map(fill).transpose()?, fill(name)?, self.client().await?);
        let kind = GroupVersionKind::gvk(
            "apps",
            "v1",
            if resource == Resource::Deployment { "Deployment" } else { "StatefulSet" },
        );
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().into());
        Ok(Scalable {
            cluster: self,
            api: kube::Api::namespaced_with(client, &namespace, &ApiResource::from_gvk(&kind)),
            name,
        })
    }

    pub async fn outcome<T>(&self, result: kube::Result<T>) -> Result<T, String> {
        match result {
            Ok(value) => Ok(value),
            Err(error) => Err(self.describe(error).await),
        }
    }

    /// Puts an error into words. Unless the server accepted who we are, the credentials are read anew.
    async fn describe(&self, error: kube::Error) -> String {
        if !matches!(&error, kube::Error::Api(status) if status.code != 401) {
            *self.0.lock().await = None;
        }
        match error {
            kube::Error::Api(status) => format!("Kubernetes answered {}: {}", status.code, status.message),
            kube::Error::Auth(_) => "the Kubernetes credentials cannot be used".into(),
            error => format!("cannot reach Kubernetes: {}", crate::host::client::root_cause(&error)),
        }
    }
}

/// At zero replicas the field is left out.
fn replicas(scale: &Scale) -> u32 {
    scale.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(0).unsigned_abs()
}

impl Scalable<'_> {
    async fn scale(&self) -> Result<Scale, String> {
        self.cluster.outcome(self.api.get_scale(&self.name).await).await
    }

    pub async fn size(&self) -> Result<u32, String> {
        Ok(replicas(&self.scale().await?))
    }

    /// Sets the size if it is within `expected`. Returns the size that it found otherwise.
    pub async fn resize(&self, to: u32, expected: (u32, u32), leadership: &Leadership) -> Result<Option<u32>, String> {
        for _ in 0..MOST_CONFLICTS {
            let scale = self.scale().await?;
            match replicas(&scale) {
                size if size == to => return Ok(None),
                size if !(expected.0..=expected.1).contains(&size) => return Ok(Some(size)),
                // If the term ends after this, any change by the next leader makes the patch conflict.
                _ if !leadership.may_act() => return Err("this replica no longer leads".into()),
                _ => {}
            }
            let patch =
                json!({"metadata": {"resourceVersion": scale.metadata.resource_version}, "spec": {"replicas": to}});
            match self.api.patch_scale(&self.name, &PatchParams::default(), &Patch::Merge(&patch)).await {
                Ok(_) => return Ok(None),
                Err(kube::Error::Api(status)) if status.code == 409 => {
                    tracing::info!(workload = self.name, "it changed meanwhile (409); looking again")
                }
                Err(error) => return Err(self.cluster.describe(error).await),
            }
        }
        Err("the workload keeps changing (409)".into())
    }
}
