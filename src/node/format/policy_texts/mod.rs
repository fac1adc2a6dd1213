//! The files of a policy set, so that a past frame is explained by the policies of its time.

pub(super) mod stored;

use prost::Message;

use self::stored::PolicyTexts;
use super::compression::{compress, decompress};
use super::{Error, ladder, state_file};
use crate::policy::Texts;

/// For the history. Secrets in the texts are left out.
pub fn encode(files: &Texts) -> Vec<u8> {
    compress(&PolicyTexts::new(files, |file| file.redacted_text().into()).encode_to_vec())
}

pub fn decode(format: u32, compressed: &[u8]) -> Result<Texts, Error> {
    let plain = ladder::policy_texts(format, decompress(compressed)?)?;
    Ok(PolicyTexts::decode(&*plain)?.into_live())
}

/// The last good set is a file of its own, since it cannot run without its secrets.
pub fn encode_last_good(files: &Texts) -> std::io::Result<Vec<u8>> {
    state_file::wrap(PolicyTexts::new(files, |file| file.text.clone()).encode_to_vec())
}

pub fn decode_last_good(file: &[u8]) -> Result<Texts, Error> {
    let (format, texts) = state_file::unwrap(file)?;
    Ok(PolicyTexts::decode(&*ladder::policy_texts(format, texts)?)?.into_live())
}
