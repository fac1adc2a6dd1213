//! The message of a frame.

use prost::Message;
use prost::bytes::Bytes;

#[derive(Message)]
pub struct Delta {
    /// In its chain, from 0 for the key.
    #[prost(uint32, tag = 1)]
    pub position: u32,
    #[prost(bool, tag = 2)]
    pub is_idle: bool,
    /// How many each grid has.
    #[prost(uint64, repeated, tag = 3)]
    pub rows: Vec<u64>,
    #[prost(message, repeated, tag = 4)]
    pub blocks: Vec<Block>,
    /// A list that has none is as it was. Any other is made of its splices.
    #[prost(message, repeated, tag = 5)]
    pub splices: Vec<Splice>,
    /// In place of all else, for one of format 1: a [`Frame`](super::stored::Frame).
    #[prost(bytes, optional, tag = 6)]
    pub whole: Option<Vec<u8>>,
}

/// The tags of the lists in a [`Delta`].
pub const BLOCKS: u32 = 4;
pub const SPLICES: u32 = 5;

/// What to add to some rows of a grid. Rows that are new have zeros until then.
#[derive(Message)]
pub struct Block {
    #[prost(uint32, tag = 1)]
    pub grid: u32,
    #[prost(uint32, tag = 2)]
    pub number: u32,
    /// A bit for each column that is in `cells`.
    #[prost(uint32, tag = 3)]
    pub columns: u32,
    #[prost(bytes, tag = 4)]
    pub cells: Vec<u8>,
}

/// So many items of the list as it was, and then new ones.
#[derive(Message)]
pub struct Splice {
    #[prost(uint32, tag = 1)]
    pub list: u32,
    #[prost(uint64, tag = 2)]
    pub from: u64,
    #[prost(uint64, tag = 3)]
    pub count: u64,
    /// Each after its length.
    #[prost(bytes = "bytes", tag = 4)]
    pub items: Bytes,
}

#[derive(Clone, Copy)]
pub enum GridId {
    Rules = 0,
    Instances = 1,
    Targets = 2,
    Capacities = 3,
    Watchdogs = 4,
    Queues = 5,
    Alerts = 6,
    Signals = 7,
}

pub const GRIDS: usize = 8;

#[derive(Clone, Copy)]
pub enum ListId {
    /// Of the rules. Other policies have theirs in their rest.
    Names = 0,
    /// Of all instances, in the order of the grids.
    Labels = 1,
    Reasons = 2,
    /// Messages with what has no column.
    Rests = 3,
}

pub const LISTS: usize = 4;
