//! From samples to numbers: the store of all that has come in, and a tick's view of it.

mod feeds;
mod frame;
mod store;

pub use feeds::{Feed, Fetched};
pub use frame::{Frame, Memo, Scene, Terms};
pub use store::{Copies, Drops, FUTURE_TOLERANCE, Store};
