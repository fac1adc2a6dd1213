//! What a provider comes to under a reading of a built-in metric.

use super::Series;
use super::presence::Inspector;
use crate::evidence::{Absence, Leeway, Partial, Presence, Unknown, Value};
use crate::metrics::Labels;
use crate::policy::Builtin;
use crate::time::Time;

impl Inspector<'_> {
    pub(super) fn presence_of_provider(&self, builtin: Builtin, provider: &Labels, series: &Series) -> Presence {
        let (now, activity, reading) = (self.view.now, &self.view.store.activity, self.reading);
        if let Some(marker) = series.newest(Time::MAX) {
            // One that was let go had no jobs and no sessions, but its instances may only have stopped reporting.
            let was_idle = builtin.activity().is_some() && reading.max_age.is_none();
            let absence = if was_idle {
                Absence::Idle(Unknown::Idle(self.name(), marker.time))
            } else {
                Absence::Silent(Unknown::ProviderForgotten)
            };
            return Presence::Forgotten { since: marker.time, absence };
        }
        let since = activity.heard(provider);
        let points = match activity.points(provider, builtin, now, reading.window) {
            Ok(points) => points,
            Err(why) if since <= self.forgotten_until => {
                return Presence::Forgotten { since, absence: Absence::Silent(why) };
            }
            Err(why) => return Presence::Heard(Err(why)),
        };
        let reads_zero = builtin != Builtin::ExecutionTime;
        let lack = activity.lack(provider, builtin, now);
        let partial = lack.map(|lack| Partial::new(lack, leeway(builtin, self)));
        let is_stale = reading.max_age.is_some_and(|max_age| now - since >= max_age);
        let result = match self.synthesize(provider, points.iter().copied()) {
            _ if is_stale => Err(Unknown::Stale(self.name(), since)),
            Ok(Some(mut value)) => {
                value.from.newest = now;
                Ok(value.lacking(partial.as_ref()))
            }
            Ok(None) if reads_zero => Ok(Value::new_at(now, 0.0).lacking(partial.as_ref())),
            Ok(None) => Err(partial.map_or(Unknown::Idle(self.name(), since), Unknown::Partial)),
            Err(why) => Err(why),
        };
        // One that reads 0 is forgotten only where a policy says so.
        let may_be_forgotten = !reads_zero || reading.forget_after.or(self.view.reader.forget_after).is_some();
        if !(points.is_empty() && may_be_forgotten && since <= self.forgotten_until) {
            return Presence::Heard(result);
        }
        let absence = match result {
            Err(why) if !why.is_idle() => Absence::Silent(why),
            Ok(_) | Err(_) => Absence::Idle(Unknown::Idle(self.name(), since)),
        };
        Presence::Forgotten { since, absence }
    }
}

fn leeway(builtin: Builtin, inspector: &Inspector) -> Leeway {
    match builtin.activity() {
        Some(_) => Leeway::of_function(inspector.reading.function.builtin()),
        // The parameters count instances.
        None => Leeway::TOO_LOW,
    }
}
