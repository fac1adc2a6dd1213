//! What someone has ordered by hand. These are parts of the records of policies, and of frames and handovers.

use prost::Message;

use super::message::Kind;
use crate::control;
use crate::metrics::Name;
use crate::node::format::{Error, labels};
use crate::rules;
use crate::time::Time;

#[derive(Message)]
pub struct Terms {
    #[prost(bytes, tag = 1)]
    pub labels: Vec<u8>,
    #[prost(sfixed64, optional, tag = 2)]
    pub since: Option<i64>,
    #[prost(sfixed64, optional, tag = 3)]
    pub until: Option<i64>,
    #[prost(string, optional, tag = 4)]
    pub reason: Option<String>,
}

impl Terms {
    pub fn new(live: &control::Terms) -> Terms {
        Terms {
            labels: labels::encode(&live.labels),
            since: live.since.map(Time::micros),
            until: live.until.map(Time::micros),
            reason: live.reason.as_deref().map(String::from),
        }
    }

    pub fn into_live(self) -> Result<control::Terms, Error> {
        Ok(control::Terms {
            labels: labels::decode(&self.labels)?,
            since: self.since.map(Time::from_micros),
            until: self.until.map(Time::from_micros),
            reason: self.reason.map(Name::from),
        })
    }
}

/// Whether the target is paused at all stands beside this, where format 1 has it.
#[derive(Message)]
pub struct Overrides {
    #[prost(message, optional, tag = 1)]
    pub pause: Option<Terms>,
    #[prost(message, repeated, tag = 2)]
    pub pins: Vec<Pin>,
}

#[derive(Message)]
pub struct Pin {
    #[prost(uint32, tag = 1)]
    pub size: u32,
    #[prost(message, required, tag = 2)]
    pub terms: Terms,
}

impl Overrides {
    /// None if there are none.
    pub fn new(live: &rules::Overrides) -> Option<Overrides> {
        let pins = live.pins.iter().map(|pin| Pin { size: pin.size, terms: Terms::new(&pin.terms) });
        (*live != rules::Overrides::default())
            .then(|| Overrides { pause: live.pause.as_ref().map(Terms::new), pins: pins.collect() })
    }

    pub fn live(stored: Option<Overrides>, paused: bool) -> Result<rules::Overrides, Error> {
        let Overrides { pause, pins } = stored.unwrap_or_default();
        let pin = |Pin { size, terms }| Ok(rules::Pin { size, terms: terms.into_live()? });
        Ok(rules::Overrides {
            pause: paused.then(|| pause.unwrap_or_default().into_live()).transpose()?,
            pins: pins.into_iter().map(pin).collect::<Result<_, Error>>()?,
        })
    }
}

#[derive(Message)]
pub struct Silences {
    #[prost(message, repeated, tag = 1)]
    pub list: Vec<Terms>,
    #[prost(bytes, repeated, tag = 2)]
    pub untold: Vec<Vec<u8>>,
}

impl Silences {
    /// None if there are none.
    pub fn new(live: &rules::Silences) -> Option<Silences> {
        (!live.is_empty()).then(|| Silences {
            list: live.list.iter().map(Terms::new).collect(),
            untold: live.untold.iter().map(labels::encode).collect(),
        })
    }

    pub fn live(stored: Option<Silences>) -> Result<rules::Silences, Error> {
        let Silences { list, untold } = stored.unwrap_or_default();
        Ok(rules::Silences {
            list: list.into_iter().map(Terms::into_live).collect::<Result<_, _>>()?,
            untold: untold.iter().map(|stored| labels::decode(stored)).collect::<Result<_, _>>()?,
        })
    }
}

/// The records of alerts and of watchdogs both have this field.
#[derive(Message)]
struct OnlySilences {
    #[prost(message, optional, tag = 3)]
    silences: Option<Silences>,
}

/// Those in the record of an alert or a watchdog, whose instances are passed over.
pub fn silences_in(record: &[u8]) -> Result<rules::Silences, Error> {
    Silences::live(OnlySilences::decode(record)?.silences)
}

#[derive(Message)]
pub struct Forgetting {
    #[prost(sfixed64, tag = 1)]
    pub time: i64,
    #[prost(enumeration = "Kind", optional, tag = 2)]
    pub kind: Option<i32>,
    #[prost(string, tag = 3)]
    pub name: String,
    #[prost(bytes, tag = 4)]
    pub labels: Vec<u8>,
    #[prost(string, optional, tag = 5)]
    pub reason: Option<String>,
}

impl Forgetting {
    pub fn new(live: &control::Forgetting) -> Forgetting {
        Forgetting {
            time: live.time.micros(),
            kind: live.kind.map(Kind::number),
            name: live.name.to_string(),
            labels: labels::encode(&live.labels),
            reason: live.reason.as_deref().map(String::from),
        }
    }

    pub fn into_live(self) -> Result<control::Forgetting, Error> {
        Ok(control::Forgetting {
            time: Time::from_micros(self.time),
            kind: self.kind.map(Kind::live).transpose()?,
            name: self.name.into(),
            labels: labels::decode(&self.labels)?,
            reason: self.reason.map(Name::from),
        })
    }
}

/// The one record of its space.
#[derive(Message)]
struct Forgettings {
    #[prost(message, repeated, tag = 1)]
    list: Vec<Forgetting>,
}

pub fn encode_forgettings(live: &[control::Forgetting]) -> Vec<u8> {
    Forgettings { list: live.iter().map(Forgetting::new).collect() }.encode_to_vec()
}

pub fn decode_forgettings(value: &[u8]) -> Result<Vec<control::Forgetting>, Error> {
    Forgettings::decode(value)?.list.into_iter().map(Forgetting::into_live).collect()
}
