//! The files of a policy set, so that a past frame is explained by the policies of its time.

use std::io::{Read, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use prost::Message;

use super::compression::{compress, decompress};
use super::{Error, FORMAT, ladder};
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

impl PolicyTexts {
    fn new(files: &Files, text_of: impl Fn(&SourceFile) -> String) -> PolicyTexts {
        let stored = |file: &Arc<SourceFile>| File { name: file.name.clone(), text: text_of(file) };
        let [policies, scripts] = files.each_ref().map(|files| files.iter().map(stored).collect());
        PolicyTexts { policies, scripts }
    }

    fn into_live(self) -> Files {
        let live = |File { name, text }| Arc::new(SourceFile { name, text });
        [self.policies, self.scripts].map(|files| files.into_iter().map(live).collect())
    }
}

/// For the history. Secrets in the texts are left out.
pub fn encode(files: &Files) -> Vec<u8> {
    compress(&PolicyTexts::new(files, |file| redact(&file.text)).encode_to_vec())
}

pub fn decode(format: u32, compressed: &[u8]) -> Result<Files, Error> {
    let plain = ladder::policy_texts(format, decompress(compressed)?)?;
    Ok(PolicyTexts::decode(&*plain)?.into_live())
}

/// The last good set is a file of its own, since it cannot run without its secrets: this message, gzipped.
#[derive(Message)]
struct LastGood {
    #[prost(uint32, tag = 1)]
    format: u32,
    /// A [`PolicyTexts`] of that format.
    #[prost(bytes, tag = 2)]
    texts: Vec<u8>,
}

pub fn encode_last_good(files: &Files) -> std::io::Result<Vec<u8>> {
    let texts = PolicyTexts::new(files, |file| file.text.clone()).encode_to_vec();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&LastGood { format: FORMAT, texts }.encode_to_vec())?;
    encoder.finish()
}

pub fn decode_last_good(compressed: &[u8]) -> Result<Files, Error> {
    let mut plain = Vec::new();
    GzDecoder::new(compressed).read_to_end(&mut plain)?;
    let LastGood { format, texts } = LastGood::decode(&*plain)?;
    Ok(PolicyTexts::decode(&*ladder::policy_texts(format, texts)?)?.into_live())
}
