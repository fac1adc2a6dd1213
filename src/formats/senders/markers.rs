//! What a stale marker means. Prometheus sends the same one for a series that ended and for a scrape that failed. Only
//! a target's `up` tells them apart, and it may come in another request, before or after.
//!
//! A marker stands as a failure until it proves to be an end. Its series is of the target whose labels it has. With
//! `honor_labels` it has those of none, but the marker has the time of its scrape. That of a recording rule has
//! neither, so any target that has just gone down may be the cause.

use std::collections::BTreeMap;

use crate::formats::exposition::Batch;
use crate::metrics::{Labels, Name, Observation, OrderedMap, Sample};
use crate::time::{Duration, Time};

/// How long a marker waits for the `up` that says what it means.
const UP_AWAITED: Duration = Duration::seconds(30);
/// How long after a target is back its series may take to return, through other shards and through rules.
const RETURN_AWAITED: Duration = Duration::minutes(2);
/// How long after a failure a rule over it can lose its series.
const RULES_FOLLOW_WITHIN: Duration = Duration::minutes(10);
/// A target that sends no `up` for so long, while others do, was removed without a word.
const TARGET_REMEMBERED: Duration = Duration::hours(1);
const REVIEW_EVERY: Duration = Duration::seconds(1);
const MOST_TARGETS: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct ScrapeTargets {
    /// By `job` and `instance`. Several clusters can have the same, and differ in their other labels.
    targets: OrderedMap<Labels, Vec<ScrapeTarget>>,
    /// The newest `up` of all.
    latest: Option<Time>,
    /// The times of recent scrapes, each with whether all of that time succeeded.
    scrapes: BTreeMap<Time, bool>,
    /// The labels of the targets whose latest outage began recently or lasts.
    troubled: OrderedMap<Labels, Outage>,
    undecided: OrderedMap<(Name, Labels), Undecided>,
    reviewed: Time,
    /// The series from before a restart have lost these labels, which their targets have.
    replica_labels: Vec<String>,
}

#[derive(Debug)]
struct ScrapeTarget {
    labels: Labels,
    latest: Time,
    is_removed: bool,
}

#[derive(Clone, Copy, Debug)]
struct Outage {
    began: Time,
    /// The time of the first good scrape after it, and when that was heard of.
    ended: Option<(Time, Time)>,
}

#[derive(Debug)]
struct Undecided {
    marker: Sample,
    /// The time at which its target's state counts: the marker's own, or after a restart one that every `up` has passed.
    judged_at: Time,
    came: Time,
    /// The target that it was last found to wait for.
    suspect: Option<Labels>,
}

impl ScrapeTargets {
    /// Takes up the series that stood as failed before a restart, each with the time of its marker.
    pub fn resumed<'a>(
        now: Time,
        replica_labels: &[String],
        failed: impl Iterator<Item = (&'a Name, &'a Labels, Time)>,
    ) -> ScrapeTargets {
        let judged_at = now + RETURN_AWAITED;
        let undecided = failed.map(|(metric, labels, time)| {
            let marker = Sample { metric: metric.clone(), labels: labels.clone(), time, value: Observation::Ended };
            ((metric.clone(), labels.clone()), Undecided { marker, judged_at, came: judged_at, suspect: None })
        });
        ScrapeTargets {
            undecided: undecided.collect(),
            replica_labels: replica_labels.into(),
            ..ScrapeTargets::default()
        }
    }

    pub(super) fn has_had_up(&self) -> bool {
        self.latest.is_some()
    }

    /// Gives each marker among a request's samples its meaning, and appends earlier markers that proved to be ends.
    pub(super) fn interpret(&mut self, now: Time, ups: &[Sample], samples: &mut Vec<Sample>) {
        for up in ups {
            self.note(now, up);
        }
        self.drop_returned(samples);
        let mut ends = Vec::new();
        // With a large outage, a review takes too long to make one for every request.
        if (!ups.is_empty() && self.undecided.len() <= 1_000) || now - self.reviewed >= REVIEW_EVERY {
            ends = self.review(now);
        }
        for sample in samples.iter_mut() {
            if sample.value == Observation::Ended {
                self.take_marker(now, sample);
            }
        }
        // The same request may hold a marker and the return.
        self.drop_returned(samples);
        samples.append(&mut ends);
    }

    /// A series that is back needs no verdict on its marker.
    pub(super) fn drop_returned(&mut self, samples: &[Sample]) {
        for Sample { metric, labels, time, .. } in samples {
            if self.undecided.is_empty() {
                return;
            }
            let series = (metric.clone(), labels.clone());
            if self.undecided.get(&series).is_some_and(|undecided| undecided.marker.time < *time) {
                self.undecided.swap_remove(&series);
            }
        }
    }

    /// Leaves a marker as an end if that is certain. Otherwise it becomes a failure, and waits for a verdict.
    fn take_marker(&mut self, now: Time, marker: &mut Sample) {
        if &*marker.metric == "up" || self.latest.is_none() {
            return;
        }
        let mut undecided = Undecided { marker: marker.clone(), judged_at: marker.time, came: now, suspect: None };
        if self.end_of(now, &mut undecided).is_none() {
            marker.value = Observation::Failed;
            if self.undecided.len() < Batch::MOST {
                self.undecided.insert((marker.metric.clone(), marker.labels.clone()), undecided);
            }
        }
    }

    /// Takes a sample of `up`.
    fn note(&mut self, now: Time, Sample { labels, time, value, .. }: &Sample) {
        let key = labels.of_target();
        let time = *time;
        let is_down = *value == Observation::Number(0.0);
        if self.targets.len() >= MOST_TARGETS && !self.targets.contains_key(&key) {
            return;
        }
        let namesakes = self.targets.entry(key).or_default();
        let target = ScrapeTarget { labels: labels.clone(), latest: time, is_removed: *value == Observation::Ended };
        match namesakes.iter_mut().find(|known| known.labels == *labels) {
            Some(known) if known.latest > time => return,
            Some(known) => *known = target,
            None => namesakes.push(target),
        }
        self.latest = self.latest.max(Some(time));
        *self.scrapes.entry(time).or_insert(true) &= !is_down;
        if is_down {
            let outage = self.troubled.entry(labels.clone()).or_insert(Outage { began: time, ended: None });
            if outage.ended.is_some() {
                *outage = Outage { began: time, ended: None };
            }
        } else if let Some(outage) = self.troubled.get_mut(labels) {
            outage.ended.get_or_insert((time, now));
        }
    }

    /// The target that a series was scraped from: of those whose labels it has, the one with the most.
    fn target_of(&self, series: &Labels) -> Option<&ScrapeTarget> {
        let namesakes = self.targets.get(&series.of_target())?.iter();
        let fits = |(name, value): (&str, &str)| match series.get(name) {
            Some(own) => own == value,
            None => self.replica_labels.iter().any(|label| label == name),
        };
        let fitting = namesakes.filter(|target| target.labels.iter().all(fits));
        fitting.max_by_key(|target| (target.labels.iter().count(), target.latest))
    }

    /// When a marker's series ended, once that is certain.
    fn end_of(&self, now: Time, undecided: &mut Undecided) -> Option<Time> {
        let (labels, time) = (&undecided.marker.labels, undecided.judged_at);
        if time > undecided.marker.time && self.latest < Some(time) {
            return None;
        }
        if undecided.suspect.as_ref().is_some_and(|suspect| self.is_awaited(now, suspect, time)) {
            return None;
        }
        let target = self.target_of(labels);
        if let Some(suspect) = self.suspect(now, labels, time, target) {
            undecided.suspect = Some(suspect.clone());
            return None;
        }
        if undecided.suspect.is_some() {
            // It may have gone on for as long as it could not be seen.
            return Some((self.latest? - RETURN_AWAITED - Duration::MICROSECOND).max(time));
        }
        let is_known = match target {
            Some(target) => target.is_removed || target.latest >= time,
            None => self.scrapes.get(&time) == Some(&true),
        };
        (is_known || now - undecided.came >= UP_AWAITED).then_some(time)
    }

    /// Whether a target was down at `time`, and its series may yet return.
    fn is_awaited(&self, now: Time, target: &Labels, time: Time) -> bool {
        let Some(Outage { began, ended }) = self.troubled.get(target) else { return false };
        let is_recent = ended.is_none_or(|(ended, heard)| ended > time && now - heard < RETURN_AWAITED);
        *began <= time && is_recent && self.target_of(target).is_some_and(|target| !target.is_removed)
    }

    /// A target whose failure may have caused a marker, and that is still awaited.
    fn suspect<'a>(
        &'a self,
        now: Time,
        series: &Labels,
        time: Time,
        own: Option<&'a ScrapeTarget>,
    ) -> Option<&'a Labels> {
        if let Some(ScrapeTarget { labels, .. }) = own {
            return self.is_awaited(now, labels, time).then_some(labels);
        }
        let earliest = match self.scrapes.get(&time) {
            Some(true) => return None,
            Some(false) => time - RETURN_AWAITED,
            None => time - RULES_FOLLOW_WITHIN,
        };
        let is_elsewhere = |target: &Labels| {
            let mut shared = target.iter().filter(|(name, _)| !["instance", "job"].contains(name));
            shared.any(|(name, value)| series.get(name).is_some_and(|own| own != value))
        };
        let mut recent = self.troubled.iter().filter(|(_, outage)| outage.began >= earliest).map(|(labels, _)| labels);
        recent.find(|target| !is_elsewhere(target) && self.is_awaited(now, target, time))
    }

    /// Gives the markers that have proved to be ends, and lets go of what is over.
    fn review(&mut self, now: Time) -> Vec<Sample> {
        let mut ends = Vec::new();
        for (series, mut undecided) in std::mem::take(&mut self.undecided) {
            match self.end_of(now, &mut undecided) {
                Some(time) => ends.push(Sample { time, ..undecided.marker }),
                None => {
                    self.undecided.insert(series, undecided);
                }
            }
        }
        if now - self.reviewed < REVIEW_EVERY {
            return ends;
        }
        let is_time_to_sweep = now.floor(UP_AWAITED) > self.reviewed;
        let latest = self.latest.unwrap_or(now);
        self.reviewed = now;
        self.scrapes = self.scrapes.split_off(&(latest - RETURN_AWAITED));
        self.troubled.retain(|_, outage| outage.ended.is_none_or(|(_, heard)| now - heard < RETURN_AWAITED));
        if is_time_to_sweep {
            self.targets.retain(|_, namesakes| {
                let kept_for = |target: &ScrapeTarget| if target.is_removed { UP_AWAITED } else { TARGET_REMEMBERED };
                for gone in namesakes.extract_if(.., |target| latest - target.latest >= kept_for(target)) {
                    self.troubled.swap_remove(&gone.labels);
                }
                !namesakes.is_empty()
            });
        }
        ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Observation::{Ended, Failed, Number};

    const UP: Observation = Number(1.0);
    const DOWN: Observation = Number(0.0);

    /// Sends one sample a request, each as (series, second, value), and gives what comes out for all but `up`.
    fn interpret(samples: &[(&str, f64, Observation)]) -> Vec<Observation> {
        let mut targets = ScrapeTargets::default();
        let outcomes = samples.iter().flat_map(|&(series, second, value)| {
            let selector: crate::metrics::Selector = series.parse().unwrap();
            let (labels, time) = (Labels::new(selector.equalities()).unwrap(), Time::from_seconds(second));
            let sample = Sample { metric: selector.metric, labels, time, value };
            let (ups, mut samples): (Vec<_>, _) = [sample].into_iter().partition(|sample| &*sample.metric == "up");
            targets.interpret(time, &ups, &mut samples);
            samples
        });
        outcomes.map(|sample| sample.value).collect()
    }

    #[test]
    fn up_tells_an_end_from_a_failure_in_either_order() {
        let up = |second, value| ("up{job='j',instance='i'}", second, value);
        // The second is of a page with `honor_labels`.
        for series in ["m{job='j',instance='i',q='a'}", "m{job='batch'}"] {
            let (before, marker) = (up(1.0, UP), (series, 2.0, Ended));
            assert_eq!(interpret(&[marker]), [Ended]);
            assert_eq!(interpret(&[before, up(2.0, UP), marker]), [Ended]);
            assert_eq!(interpret(&[before, marker, up(2.0, UP)]), [Failed, Ended]);
            assert_eq!(interpret(&[before, up(2.0, DOWN), marker, up(900.0, DOWN), up(9000.0, DOWN)]), [Failed]);
            assert_eq!(interpret(&[before, marker, up(2.0, DOWN), up(99.0, UP)]), [Failed]);
            assert_eq!(interpret(&[before, marker, up(2.0, DOWN), up(99.0, UP), up(300.0, UP)]), [Failed, Ended]);
            assert_eq!(interpret(&[before, marker, up(2.0, DOWN), up(99.0, Ended)]), [Failed, Ended]);
        }
    }

    #[test]
    fn a_series_that_is_back_is_not_ended_by_its_old_marker() {
        let [a, b] = ["up{job='j',instance='a'}", "up{job='j',instance='b'}"];
        let outage = [(a, 2.0, DOWN), (b, 2.0, DOWN), ("job:m:sum", 9.0, Ended)];
        let later = [(a, 20.0, UP), ("job:m:sum", 25.0, UP), (a, 400.0, Ended), (b, 400.0, Ended), (a, 900.0, UP)];
        assert_eq!(interpret(&[&outage[..], &later].concat()), [Failed, UP]);
    }

    #[test]
    fn a_failure_from_before_a_restart_lasts_while_its_target_is_down() {
        let (metric, labels) = (Name::from("m"), Labels::new([("instance", "i"), ("job", "j")]).unwrap());
        let first_end = |up_from: i64| {
            let mut targets = ScrapeTargets::resumed(Time::default(), &[], [(&metric, &labels, Time::MIN)].into_iter());
            (1..100).find(|&minute| {
                let (time, value) =
                    (Time::default() + Duration::minutes(minute), if minute < up_from { DOWN } else { UP });
                let (up, mut ends) = (Sample { metric: "up".into(), labels: labels.clone(), time, value }, Vec::new());
                targets.interpret(time, &[up], &mut ends);
                !ends.is_empty()
            })
        };
        assert_eq!([0, 30, 100].map(first_end), [Some(2), Some(32), None]);
    }

    #[test]
    fn another_cluster_does_not_speak_for_a_target() {
        let [east, west] = ["up{job='j',instance='i',cluster='east'}", "up{job='j',instance='i',cluster='west'}"];
        let marker = |cluster| (format!("m{{job='j',instance='i',cluster='{cluster}'}}"), 2.0, Ended);
        for (cluster, meaning) in [("east", Failed), ("west", Ended)] {
            let (series, second, value) = marker(cluster);
            assert_eq!(interpret(&[(east, 2.0, DOWN), (west, 2.5, UP), (&series, second, value)]), [meaning]);
        }
    }

    #[test]
    fn the_marker_of_a_recording_rule_is_a_failure_only_after_a_target_went_down() {
        let up = |second, value| ("up{job='j',instance='i'}", second, value);
        let marker = |second| ("job:m:sum", second, Ended);
        assert_eq!(interpret(&[up(1.0, UP), up(2.0, DOWN), marker(9.0), up(99.0, DOWN)]), [Failed]);
        assert_eq!(interpret(&[up(1.0, UP), marker(9.0), up(99.0, UP)]), [Failed, Ended]);
        assert_eq!(interpret(&[up(1.0, DOWN), up(990.0, DOWN), marker(999.0), up(1099.0, DOWN)]), [Failed, Ended]);
    }
}
