//! The files of a policy set, so that a past frame is explained by the policies of its time.

use std::sync::Arc;

use prost::Message;

use super::compression::{compress, decompress};
use super::{Error, ladder};
use crate::diagnostic::SourceFile;
use crate::redact::redact;

/// The policy files, and the scripts.
pub type Files = [Vec<Arc<SourceFile>>; 2];

#[derive(Message)]
pub(super) struct PolicyTexts {
    #[prost(message, repeated, tag = 1)]
    pub policies: Vec<File>,
    #[prost(message, repeated, tag = 2)]
    pub scripts: Vec<File>,
}

#[derive(Message)]
pub(super) struct File {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub text: String,
}

/// Secrets in the texts are left out.
pub fn encode(files: &Files) -> Vec<u8> {
    let stored = |file: &Arc<SourceFile>| File { name: file.name.clone(), text: redact(&file.text) };
    let [policies, scripts] = files.each_ref().map(|files| files.iter().map(stored).collect());
    compress(&PolicyTexts { policies, scripts }.encode_to_vec())
}

pub fn decode(format: u32, compressed: &[u8]) -> Result<Files, Error> {
    let plain = ladder::policy_texts(format, decompress(compressed)?)?;
    let PolicyTexts { policies, scripts } = PolicyTexts::decode(&*plain)?;
    let live = |File { name, text }| Arc::new(SourceFile { name, text });
    Ok([policies, scripts].map(|files| files.into_iter().map(live).collect()))
}
