//! The protocols of a running host, with no I/O and no clock.

pub mod format;
