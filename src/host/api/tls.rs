//! The server's certificate.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

use crate::host::credentials::{CredentialError, read};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error(transparent)]
    File(#[from] CredentialError),
    #[error("--tls-cert and --tls-key must be PEM files")]
    NotPem,
    #[error("cannot serve TLS: {0}")]
    Unusable(#[from] rustls::Error),
}

/// A certificate and key, read again when their files change.
pub struct Tls {
    files: [PathBuf; 2],
    contents: [Vec<u8>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    /// Takes the certificate's file, and then the key's.
    pub fn load(files: [PathBuf; 2]) -> Result<Tls, TlsError> {
        let certificate = read(&files[0])?;
        let key = read(&files[1])?;
        let chain =
            CertificateDer::pem_slice_iter(&certificate).collect::<Result<_, _>>().map_err(|_| TlsError::NotPem)?;
        let private_key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| TlsError::NotPem)?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, private_key)?;
        Ok(Tls { files, contents: [certificate, key], acceptor: Arc::new(config).into() })
    }

    /// While only one of the two files is new, the old pair serves.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        if self.has_changed()
            && let Ok(new) = Tls::load(self.files.clone())
        {
            *self = new;
        }
        self.acceptor.clone()
    }

    fn has_changed(&self) -> bool {
        self.files.iter().zip(&self.contents).any(|(file, old)| read(file).is_ok_and(|new| new != *old))
    }
}
