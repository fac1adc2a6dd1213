//! The connection to the Kubernetes API server, made when it is first needed.

use tokio::sync::Mutex;

use super::client::root_cause;

/// None of these quotes its cause where that could quote the kubeconfig.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("found neither a usable kubeconfig nor in-cluster credentials")]
    NoCredentials,
    #[error("the Kubernetes credentials cannot be used")]
    BadCredentials,
    #[error("cannot reach Kubernetes: {0}")]
    Unreachable(String),
    #[error("the API server does not answer")]
    Silent,
    #[error("Kubernetes answered {code}: {message}")]
    Answered { code: u16, message: String },
}

#[derive(Default)]
pub struct Cluster(Mutex<Option<kube::Client>>);

impl Cluster {
    pub async fn client(&self) -> Result<kube::Client, ClusterError> {
        let mut known = self.0.lock().await;
        if let Some(client) = &*known {
            return Ok(client.clone());
        }
        let config = kube::Config::infer().await.map_err(|_| ClusterError::NoCredentials)?;
        let client = kube::Client::try_from(config).map_err(|_| ClusterError::BadCredentials)?;
        Ok(known.insert(client).clone())
    }

    /// Takes the result of a call. Unless the server accepted who we are, the credentials are read anew.
    pub async fn outcome<T>(&self, result: kube::Result<T>) -> Result<T, ClusterError> {
        let error = match result {
            Ok(value) => return Ok(value),
            Err(kube::Error::Api(status)) => ClusterError::Answered { code: status.code, message: status.message },
            Err(kube::Error::Auth(_)) => ClusterError::BadCredentials,
            Err(error) => ClusterError::Unreachable(root_cause(&error)),
        };
        if !matches!(error, ClusterError::Answered { code, .. } if code != 401) {
            *self.0.lock().await = None;
        }
        Err(error)
    }
}
