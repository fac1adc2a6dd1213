//! Short digests that are the same on every machine and in every run.

use std::fmt;

use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    /// The digest of a sequence of parts. Where one part ends and the next begins counts too.
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Fingerprint {
        Fingerprint((digest(parts) >> 64) as u64)
    }

    /// Twice the length, as text, for where very many must all differ.
    pub fn long<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
        format!("{:032x}", digest(parts))
    }
}

fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> u128 {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.as_ref().len() as u64).to_le_bytes());
        digest.update(part);
    }
    digest.finalize().iter().take(16).fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
