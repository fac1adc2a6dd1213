//! Stored numbers for the variants of enums.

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
pub(super) use stored_enum;
