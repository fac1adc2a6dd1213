//! The number of the format.

/// The format that this version writes. CONTRIBUTING.md says when and how to raise it.
pub const FORMAT: u32 = 2;
