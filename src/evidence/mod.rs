//! What may be concluded from incomplete data. There is one rule: missing data is never good news.
//!
//! | a value that is | add | reduce | fire, trip | resolve, recover |
//! |---|---|---|---|---|
//! | whole | yes | yes | yes | yes |
//! | partial | yes | no, and it objects | if what is missing could not undo it | the same |
//! | idle | no | abstains | no | no |
//! | unknown | no | no, and it objects | no | no |
//!
//! A value is a `Result<Value, Unknown>`, and its [`Grade`] is its row. [`crate::readings`] says what became of
//! each series, and this module what follows: [`Window`] for time that is missing, [`RollCall`] for series that are,
//! and [`Table`] for instances that are not there at all. [`Leeway`] says how far off a partial value may be.
//! A [`Precedent`] carries the doubt of a partial result on to those that rest on it.

mod aggregate;
mod gaps;
mod histogram;
mod join;
mod leeway;
mod pace;
mod precedent;
mod reason;
mod removal;
mod roll_call;
mod rounds;
mod table;
mod value;
mod window;

pub use gaps::{Gap, GapCause, Gaps, Lateness};
pub use histogram::quantiles;
pub use join::join;
pub use leeway::{Leeway, News};
pub use pace::{Milestones, Pace, Spacing};
pub use precedent::{Doubt, Precedent, Succession};
pub use reason::{Lack, NotSeenThen, Unknown};
pub use removal::{Readership, Removal, Removals, Sender};
pub use roll_call::{Grouping, Member, Presence, RollCall};
pub use rounds::Rounds;
pub use table::{Absence, Row, Rows, Table, Unseen, Whereabouts};
pub use value::{Grade, Partial, Provenance, Value};
pub use window::{Cadence, TOLERATED, Window};
