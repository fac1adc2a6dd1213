//! What a stream is told.

use std::sync::Arc;

use crate::admission::{Activity, Event};
use crate::control::{Control, Forgetting};
use crate::engine::{Input, Lead, Stream};
use crate::metrics::{Columns, Labels, Name, OrderedSet, Sample};
use crate::readings::Fetched;
use crate::rules::ObservedSize;
use crate::time::Time;

pub enum Command {
    Take(Intake),
    Obey(OrderId, Order),
}

/// Data, which matters only at the next tick.
pub enum Intake {
    Samples(Vec<Sample>),
    Fetched(Fetched),
    /// Samples of these metrics were dropped on the way.
    Lost(Vec<Name>),
    Events(Arc<[Event]>),
    /// Replaces all that the stream knows of providers.
    Activity(Box<Activity>),
    /// The size of a target's workload.
    Observed(Name, Labels, ObservedSize),
}

/// Something that the stream answers with a commit.
#[derive(Clone)]
pub enum Order {
    /// Only the commit, which comes after those of all that went before.
    Report,
    Control(Control),
    Forget(Forgetting),
    /// The targets and the silences as the leader has them.
    Follow(Arc<Lead>),
    /// The node's time at an uptime of zero has changed.
    SetClock(Time),
    /// Save all samples, and tick no more.
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderId(pub(super) u64);

impl Intake {
    /// None if it is no batch of samples.
    pub fn sample_count(&self) -> Option<usize> {
        match self {
            Intake::Samples(samples) => Some(samples.len()),
            Intake::Fetched(fetched) => fetched.result.as_ref().ok().map(Columns::len),
            Intake::Lost(_) | Intake::Events(_) | Intake::Activity(_) | Intake::Observed(..) => None,
        }
    }

    /// What tells a stream that the samples were dropped on their way.
    pub fn lost(&self) -> Intake {
        let metrics: OrderedSet<&Name> = match self {
            Intake::Samples(samples) => Sample::runs(samples).map(|run| &run[0].metric).collect(),
            Intake::Fetched(fetched) => fetched.result.iter().flat_map(|all| &all.0).map(|own| &own.metric).collect(),
            Intake::Lost(_) | Intake::Events(_) | Intake::Activity(_) | Intake::Observed(..) => OrderedSet::default(),
        };
        Intake::Lost(metrics.into_iter().cloned().collect())
    }

    /// A tick that is due comes after it, so nothing is decided here.
    pub(super) fn feed(self, now: Time, stream: &mut Stream) {
        let now = now.min(stream.next_tick());
        let input = match self {
            Intake::Activity(activity) => return stream.learn(*activity),
            Intake::Samples(ref samples) => Input::Samples(samples),
            Intake::Fetched(ref fetched) => Input::Fetched(fetched),
            Intake::Lost(ref metrics) => Input::Lost(metrics),
            Intake::Events(ref events) => Input::Events(events),
            Intake::Observed(ref target, ref labels, ref observed_size) => {
                Input::Observed { target, labels, observed_size }
            }
        };
        stream.handle(now, &input);
    }
}
