//! What becomes of a query whose answer has no series.

use super::slot::Slot;
use crate::evidence::{Gap, GapCause, Lack, Leeway, Partial, Unknown, Value};
use crate::metrics::{Interner, Labels, Marker};
use crate::policy::Metric;
use crate::time::Time;

impl Slot {
    /// Since when the answer to its query has been empty, if it is.
    pub(super) fn empty_since(&self, now: Time) -> Option<Time> {
        let mut since = self.wanted_since;
        for (labels, series) in self.history.all() {
            match (series.newest(now), self.standing_in) {
                (Some(newest), Some((first, last))) if labels.is_empty() && newest.time <= last => since = first,
                (Some(newest), _) if newest.marker() == Some(Marker::Ended) => since = since.max(newest.time),
                (Some(_), _) => return None,
                (None, _) => {}
            }
        }
        Some(self.standing_in.map_or(since, |(first, _)| first))
    }

    /// Notes an answer that has series again, after answers that had none and may have been broken.
    pub(super) fn end_empty_answers(&mut self, now: Time) {
        if let Some(gap) = self.open_gap(now) {
            self.gaps.add(gap);
        }
    }

    /// Its gaps after `start`, with that of empty answers which still go on.
    pub(super) fn gaps_until(&self, start: Time, now: Time) -> Vec<Gap> {
        self.gaps.after(start).chain(self.open_gap(now)).collect()
    }

    fn open_gap(&self, now: Time) -> Option<Gap> {
        if !self.history.retention().distrusts_ends {
            return None;
        }
        Some(Gap { from: self.empty_since(now)?, to: now, cause: GapCause::Unanswered })
    }

    /// The default of a query goes into the history in place of an empty answer, so that windows have it too.
    pub(super) fn stand_in(&mut self, now: Time, metric: &Metric, outage: Option<Unknown>, interner: &mut Interner) {
        let (Some(default), labels) = (metric.default, Labels::default()) else { return };
        let Some(since) = self.empty_since(now) else {
            let standing_in = self.standing_in.take();
            if let Some(((_, last), series)) = standing_in.zip(self.history.get_mut(&labels))
                && series.newest(now).is_some_and(|newest| newest.time <= last)
            {
                series.mark(now, Marker::Ended, None);
            }
            return;
        };
        let result = match outage {
            Some(_) if self.standing_in.is_none() => return,
            Some(why) => Err(why),
            None => {
                let lack = Lack::Unanswered { metric: metric.name.clone(), labels: labels.clone(), since };
                let partial = metric.is_unguarded_query().then(|| Partial::new(lack, Leeway::AS_SEEN));
                Ok(Value::new_at(now, default).lacking(partial.as_ref()))
            }
        };
        self.history.record_one(now, &labels, &result, None, interner);
        self.standing_in = Some((since, now));
    }
}
