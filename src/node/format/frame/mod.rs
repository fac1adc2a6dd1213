//! A frame: how a tick left some policies, as far as explanations, plots and streaks need it.
//!
//! One is written on every tick, and may hold 100,000 instances. So a frame holds only what has changed since the one
//! before. A *chain* of them begins with a *key*, which is a change from nothing. An [`Encoder`] writes chains, and a
//! [`Replay`] reads one from its key on.
//!
//! | what | is in | which stores |
//! |---|---|---|
//! | the numbers of each policy and each instance | a row of a `grid` | the difference of each cell, in the blocks that have one |
//! | names, labels, reasons, and whatever has no column | a `list` | the items that are new, and where the others were |
//!
//! Times and streaks that move along with the ticks differ by the same amount in each row, which takes nine bytes to
//! say. They have the first columns of their grid. A frame in which nothing else has changed is *idle*.

pub(super) mod alert;
mod columnar;
pub(super) mod delta;
mod encoder;
mod grid;
mod list;
pub(super) mod need;
mod notes;
pub(super) mod reasons;
mod replay;
pub(super) mod rule;
pub(super) mod stored;
pub(super) mod target;
pub(super) mod value;
pub(super) mod watchdog;

pub use self::encoder::{EncodedFrame, Encoder, Member};
pub use self::replay::Replay;
