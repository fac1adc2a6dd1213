//! How an instance or a policy stands, in one word.

use serde::{Deserialize, Serialize};

use crate::evidence::Grade;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Trouble,
    Unknown,
    /// Something is missing, so that it cannot give good news.
    Partial,
    /// Something is met, armed or held back.
    Busy,
    Fine,
}

impl Health {
    /// Going by the data alone.
    pub(super) fn of(grade: Grade) -> Health {
        match grade {
            Grade::Unknown => Health::Unknown,
            Grade::Partial => Health::Partial,
            Grade::Whole | Grade::Idle => Health::Fine,
        }
    }

    /// What is graver than busy stays.
    pub(super) fn busy_if(self, is_busy: bool) -> Health {
        if is_busy { self.min(Health::Busy) } else { self }
    }

    pub(super) fn trouble_if(self, is_in_trouble: bool) -> Health {
        if is_in_trouble { Health::Trouble } else { self }
    }
}
