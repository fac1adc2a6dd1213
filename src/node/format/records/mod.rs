//! The records that must survive. They hold only what seldom changes, so that most ticks rewrite none.
//!
//! A record is replaced and deleted by the bytes of its key, so each thing has exactly one encoding as a key. A key
//! message holds no map and no float, and gains no field without a migration of the stored keys.

pub(super) mod activity;
pub mod alert;
pub mod clock;
pub mod control;
pub mod desk;
pub mod forecast;
pub mod message;
pub mod revision;
pub mod roster;
pub mod stream;
pub mod target;
pub mod watchdog;
pub mod window;

use prost::Message;

use super::Error;
use crate::metrics::Name;
use crate::policy::Kind;

/// The kinds of record. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::FromRepr)]
#[repr(u8)]
pub enum Space {
    Target = 1,
    Watchdog = 2,
    Alert = 3,
    Stream = 4,
    Desk = 5,
    Message = 6,
    Roster = 7,
    Window = 8,
    Clock = 9,
    Forgettings = 10,
    Revision = 11,
    Forecast = 12,
}

impl Space {
    /// Whether its records only sum up samples, so that a host can start without one that is damaged.
    pub fn is_dispensable(self) -> bool {
        matches!(self, Space::Window | Space::Forecast)
    }

    /// Where the policies of a kind have their records, by name.
    pub fn of_kind(kind: Kind) -> Option<Space> {
        match kind {
            Kind::Target => Some(Space::Target),
            Kind::Watchdog => Some(Space::Watchdog),
            Kind::Alert => Some(Space::Alert),
            Kind::Rule | Kind::Pool | Kind::Share => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub space: Space,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

#[derive(Message)]
struct NameKey {
    #[prost(string, tag = 1)]
    name: String,
}

/// The key of a target, a watchdog, an alert, a stream or its roster.
pub fn encode_name(name: &str) -> Vec<u8> {
    NameKey { name: name.into() }.encode_to_vec()
}

pub fn decode_name(key: &[u8]) -> Result<Name, Error> {
    Ok(NameKey::decode(key)?.name.into())
}
