//! All that outlives a process, as bytes. These are Protocol Buffers messages with types of their own, so that a live
//! type can change without changing what is stored. Each message has its conversions beside it: `new` from the live
//! type, and `into_live` back.
//!
//! | module | holds |
//! |---|---|
//! | `records` | what must survive a restart |
//! | `frame` | the state of the policies after a tick |
//! | `policy_texts` | the files that were in force |
//! | `handover` | what a leader leaves in the Lease |
//! | `ladder` | the steps from each earlier format to the next |
//! | `v1` | format 1, frozen |
//!
//! Times and durations are in microseconds. A tag or an enum's number never gets another meaning.

mod compression;
pub mod frame;
pub mod handover;
mod labels;
pub mod ladder;
pub mod policy_texts;
pub mod records;
#[cfg(test)]
mod tests;
mod v1;

/// The format that this version writes. CONTRIBUTING.md says when and how to raise it.
pub const FORMAT: u32 = 2;

/// Why bytes cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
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

/// Gives the variants of a live enum without fields their stored numbers. It does not compile unless it lists them all.
macro_rules! stored_enum {
    ($name:ident for $live:ty { $($variant:ident = $number:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
        #[repr(i32)]
        pub enum $name {
            $($variant = $number),+
        }

        impl $name {
            pub fn number(live: $live) -> i32 {
                match live {
                    $(<$live>::$variant => $number),+
                }
            }

            pub fn live(number: i32) -> Result<$live, $crate::node::format::Error> {
                Ok(match $name::try_from(number)? {
                    $($name::$variant => <$live>::$variant),+
                })
            }
        }
    };
}
use stored_enum;
