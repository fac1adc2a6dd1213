//! What alerts and watchdogs share: whether an instance that is no longer there is over.

use crate::decision::{Decision, Departure, Detail, Subject};
use crate::evidence::{Unknown, Whereabouts};
use crate::metrics::Labels;
use crate::policy::EventKind;
use crate::time::{Duration, Time};

/// How long an instance that is not in trouble waits for its series after a restart or an edit.
const AWAITED_FOR: Duration = Duration::hours(1);

/// Why an instance has not been seen yet, and since when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    Restart(Time),
    /// The policy computes something else now, which may have other instances.
    Edit(Time),
}

impl Awaited {
    pub fn since(self) -> Time {
        let (Awaited::Restart(since) | Awaited::Edit(since)) = self;
        since
    }
}

/// What a policy knows at a tick, besides the whereabouts of each instance.
pub(super) struct Situation<'a> {
    pub now: Time,
    /// As the policy states it.
    pub forget_after: Option<Duration>,
    /// Whether sources list all its series.
    pub is_listed: &'a dyn Fn() -> bool,
    /// Whether an instance that agrees with these labels has a result.
    pub has_result: &'a dyn Fn(&Labels) -> bool,
}

impl Situation<'_> {
    /// Why an instance is over, or else why it stays. Silence ends no trouble, unless the policy says so.
    pub fn departure(
        &self,
        labels: &Labels,
        whereabouts: Whereabouts,
        awaited: Option<Awaited>,
        is_in_trouble: bool,
    ) -> Result<Departure, Unknown> {
        let may_forget = !is_in_trouble || self.forget_after.is_some();
        let has_waited =
            awaited.is_none_or(|awaited| self.now - awaited.since() >= self.forget_after.unwrap_or(AWAITED_FOR));
        match whereabouts {
            Whereabouts::Hidden(why) => return Err(why),
            Whereabouts::Forgotten(why) => return if may_forget { Ok(Departure::Forgotten) } else { Err(why) },
            Whereabouts::Unheard(why) if !has_waited => return Err(why),
            Whereabouts::Unheard(_) | Whereabouts::Ended => {}
        }
        match awaited {
            None => Ok(Departure::Ended),
            Some(Awaited::Edit(_)) => {
                let has_moved_on = (self.is_listed)() || (self.has_result)(&Labels::default()) || has_waited;
                if has_moved_on { Ok(Departure::Edited) } else { Err(Unknown::Edited) }
            }
            Some(Awaited::Restart(_)) => {
                // The same series may have come back with more labels or fewer.
                if (self.is_listed)() || (self.has_result)(labels) {
                    return Ok(Departure::Ended);
                }
                if may_forget && has_waited { Ok(Departure::Forgotten) } else { Err(Unknown::Restarted) }
            }
        }
    }
}

/// Whoever heard of a trouble hears of its end too.
pub(super) fn closing_decision(subject: Subject, event: EventKind, cause: Departure) -> Decision {
    let reason = match cause {
        Departure::Ended => "its series has ended".into(),
        Departure::Forgotten => "its series was silent for `forget_after`, and is forgotten".into(),
        Departure::Retired => "its series was forgotten by hand".into(),
        Departure::Edited => format!("the {} was edited, and no longer has this instance", subject.kind),
        Departure::Deleted => format!("the {} was deleted", subject.kind),
    };
    subject.decides(event, Detail::Gone { cause }, reason)
}
