//! What all parts of format 1 are made of.

use serde::Deserialize;

use crate::node::format::{Error, labels};

/// Both in microseconds.
pub type Time = i64;
pub type Duration = i64;
/// The pairs of a map, in the order in which they were written.
pub type Map<K, V> = Vec<(K, V)>;

/// An enum without fields, whose variants have the same names in format 2.
macro_rules! frozen_enum {
    ($(#[$attribute:meta])* $name:ident => $next:ty { $($variant:ident),+ $(,)? }) => {
        #[derive(Clone, Copy, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub fn number(self) -> i32 {
                match self {
                    $($name::$variant => <$next>::$variant.into()),+
                }
            }
        }
    };
}
pub(super) use frozen_enum;

/// A label set, already as format 2 has it. Format 1 has one string of names and values in turn, each after one
/// character whose code is its length.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Labels(pub Vec<u8>);

impl TryFrom<String> for Labels {
    type Error = Error;

    fn try_from(packed: String) -> Result<Labels, Error> {
        fn take<'a>(rest: &mut &'a str) -> Result<&'a str, Error> {
            let mut chars = rest.chars();
            let length = chars.next().ok_or(Error::Labels)? as usize;
            let (text, tail) = chars.as_str().split_at_checked(length).ok_or(Error::Labels)?;
            *rest = tail;
            Ok(text)
        }
        let (mut rest, mut bytes) = (packed.as_str(), Vec::new());
        while !rest.is_empty() {
            labels::append([(take(&mut rest)?, take(&mut rest)?)], &mut bytes);
        }
        Ok(Labels(bytes))
    }
}
