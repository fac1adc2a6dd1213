//! What can be wrong with stored bytes.

use super::FORMAT;

/// Why bytes cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a list has the wrong length")]
    Length,
    #[error("it has format {0}, from a newer Trimtab; this one reads format {FORMAT}")]
    Newer(u32),
    #[error("its format number is not valid")]
    NoFormat,
    #[error("it lacks {0}")]
    Missing(&'static str),
    #[error("a label set is malformed")]
    Labels,
    #[error("it does not decompress ({0})")]
    Compression(#[from] std::io::Error),
    #[error(transparent)]
    Protobuf(#[from] prost::DecodeError),
    #[error(transparent)]
    Variant(#[from] prost::UnknownEnumValue),
    #[error(transparent)]
    Postcard(#[from] postcard::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Base64(#[from] base64::DecodeError),
}
