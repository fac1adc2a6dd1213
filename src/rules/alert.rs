//! An alert: it fires once, resolves once, and stays as it is while unknown.

use super::{explain, sequence};
use crate::decision::{Detail, Effects, Subject};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap, Unknown};
use crate::policy::{Alert, Condition, EventKind, Formula, Kind, PolicySet, ReadingId};
use crate::readings::{Frame, Scene, Terms};
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default)]
pub struct AlertState {
    pub signals: OrderedMap<Labels, Signal>,
    /// Why there is no instance.
    pub vacancy: Option<Unknown>,
    pub ticked: Option<Time>,
    /// When any series was last seen, or else when watching began.
    pub heard: Option<Time>,
    pub fingerprint: Fingerprint,
}

#[derive(Clone, Debug)]
pub struct Signal {
    pub firing: Option<Time>,
    pub streak: u32,
    pub newest: Time,
    pub evidence: Result<Evidence, Unknown>,
    /// When the host restarted, until there is data for it again.
    pub resumed: Option<Time>,
}

/// What a tick found.
#[derive(Clone, Debug)]
pub enum Evidence {
    When {
        holds: bool,
        newest: Time,
        terms: Terms,
    },
    Absent {
        holds: bool,
        heard: Time,
    },
    /// The first and last time of the latest match that still counts.
    Sequence(Option<(Time, Time)>),
}

pub(super) type Findings = OrderedMap<Labels, Result<Evidence, Unknown>>;

impl Evidence {
    fn holds(&self) -> bool {
        match *self {
            Evidence::When { holds, .. } | Evidence::Absent { holds, .. } => holds,
            Evidence::Sequence(matched) => matched.is_some(),
        }
    }

    fn in_words(&self, policies: &PolicySet, condition: &Condition) -> String {
        match (self, condition) {
            (Evidence::When { holds, terms, .. }, Condition::When(formula)) => {
                let terms = explain::terms(formula, terms).join(", ");
                format!("`{formula}` is {holds}{}", if terms.is_empty() { terms } else { format!(" ({terms})") })
            }
            (Evidence::Absent { holds, heard }, Condition::Absent { reading, within }) => {
                let long = if *holds { "at least" } else { "less than" };
                format!("{} has been silent since {heard}, which is {long} {within}", policies[*reading].selector)
            }
            (Evidence::Sequence(Some((first, last))), _) => {
                format!("its steps were met in order from {first} to {last}")
            }
            (Evidence::Sequence(None), Condition::Sequence { within, .. }) => {
                format!("no match of its steps has ended in the last {within}")
            }
            _ => "it has not been evaluated since it was edited".into(),
        }
    }
}

impl Signal {
    fn new(evidence: Result<Evidence, Unknown>) -> Signal {
        Signal { firing: None, streak: 0, newest: Time::MIN, evidence, resumed: None }
    }

    pub fn resumed(now: Time, firing: Option<Time>, streak: u32, newest: Time) -> Signal {
        Signal { firing, streak, newest, evidence: Err(Unknown::Restarted), resumed: Some(now) }
    }

    /// Counts the evidence, and gives the event that it leads to.
    fn count(&mut self, now: Time, frequency: u32) -> Option<EventKind> {
        let Ok(evidence) = &self.evidence else {
            // A restart alone breaks no streak.
            self.streak *= u32::from(self.resumed.is_some());
            return None;
        };
        let newest = if let Evidence::When { newest, .. } = *evidence { newest } else { now };
        self.streak = if evidence.holds() { self.streak.saturating_add((newest > self.newest).into()) } else { 0 };
        self.newest = self.newest.max(newest);
        if !evidence.holds() {
            self.firing.take().map(|_| EventKind::Resolve)
        } else {
            (self.firing.is_none() && self.streak >= frequency).then(|| {
                self.firing = Some(now);
                EventKind::Fire
            })
        }
    }

    pub fn why(&self, policies: &PolicySet, alert: &Alert) -> String {
        match &self.evidence {
            Ok(evidence) if evidence.holds() => {
                format!(
                    "{}, {} of {}",
                    evidence.in_words(policies, &alert.condition),
                    self.streak.min(alert.frequency),
                    alert.frequency
                )
            }
            Ok(evidence) => evidence.in_words(policies, &alert.condition),
            Err(unknown) => format!("it is unknown, and stays as it was: {unknown}"),
        }
    }
}

impl AlertState {
    pub fn tick(&mut self, frame: &Frame, alert: &Alert, effects: &mut Effects) {
        let (now, name) = (frame.now, &alert.common.name);
        let (findings, why_empty) = match &alert.condition {
            Condition::When(formula) => when(frame, formula),
            Condition::Absent { reading, within } => (self.absent(frame, alert, *reading, *within), None),
            Condition::Sequence { steps, within, by } => sequence::find(frame, steps, *within, by, alert.common.every),
        };
        self.drop_where(now, name, "its series are gone", effects, |labels, signal| {
            !findings.contains_key(labels) && signal.resumed.is_none_or(|resumed| now - resumed >= alert.forget_after)
        });
        for (labels, evidence) in findings {
            let signal = self.signals.entry(labels.clone()).or_insert_with(|| Signal::new(evidence.clone()));
            // The samples of a match did not survive the restart, so it is given its full time.
            let may_still_match =
                |resumed: Time| matches!(alert.condition, Condition::Sequence { within, .. } if now - resumed < within);
            if matches!(evidence, Ok(Evidence::Sequence(None)))
                && signal.firing.is_some()
                && signal.resumed.is_some_and(may_still_match)
            {
                continue;
            }
            let has_returned = evidence.as_ref().is_ok_and(
                |evidence| !matches!(evidence, Evidence::Absent { heard, .. } if Some(*heard) <= signal.resumed),
            );
            signal.resumed = signal.resumed.filter(|_| !has_returned);
            signal.evidence = evidence;
            if let Some(event) = signal.count(now, alert.frequency) {
                let subject = Subject { time: now, kind: Kind::Alert, name, labels: &labels };
                effects.decisions.push(subject.decides(event, Detail::Plain {}, signal.why(frame.policies, alert)));
            }
        }
        self.vacancy = why_empty.filter(|_| self.signals.is_empty());
        self.ticked = Some(now);
    }

    fn absent(&mut self, frame: &Frame, alert: &Alert, reading: ReadingId, within: Duration) -> Findings {
        let evidence = |heard: Time| Ok(Evidence::Absent { holds: frame.now - heard >= within, heard });
        let series: Vec<(Labels, Time)> = frame.heard(reading).collect();
        let heard =
            series.iter().map(|&(_, heard)| heard).chain(self.heard).max().unwrap_or(frame.collected_since(reading));
        self.heard = Some(heard);
        let mut findings: Findings = series.into_iter().map(|(labels, heard)| (labels, evidence(heard))).collect();
        // What was known before a restart is silent from then on, or since before if it was firing.
        for (labels, signal) in &self.signals {
            if let Some(resumed) = signal.resumed.filter(|&resumed| frame.now - resumed < alert.forget_after) {
                findings
                    .entry(labels.clone())
                    .or_insert_with(|| evidence(signal.firing.map_or(resumed, |since| since - within)));
            }
        }
        if findings.len() > 1
            && self.signals.get(&Labels::default()).is_some_and(|signal| signal.resumed.is_some())
            && heard > frame.collected_since(reading)
        {
            findings.insert(Labels::default(), evidence(heard));
        } else if findings.is_empty() {
            let firing_since = self.signals.get(&Labels::default()).and_then(|signal| signal.firing);
            findings.insert(Labels::default(), evidence(firing_since.map_or(heard, |since| heard.min(since - within))));
        }
        findings
    }

    /// Whether, with no data, it will never change again.
    pub fn is_at_rest(&self, alert: &Alert) -> bool {
        let is_absent = matches!(alert.condition, Condition::Absent { .. });
        self.signals.iter().all(|(labels, signal)| is_absent && labels.is_empty() && signal.firing.is_some())
    }

    /// Whoever heard of a fire hears of its end too.
    pub fn drop_where(
        &mut self,
        now: Time,
        name: &Name,
        why: &str,
        effects: &mut Effects,
        is_gone: impl Fn(&Labels, &Signal) -> bool,
    ) {
        self.signals.retain(|labels, signal| {
            let (subject, gone) = (Subject { time: now, kind: Kind::Alert, name, labels }, is_gone(labels, signal));
            effects.decisions.extend(
                (gone && signal.firing.is_some())
                    .then(|| subject.decides(EventKind::Resolve, Detail::Plain {}, why.into())),
            );
            !gone
        });
    }

    /// Carries the state over to a definition. If that computes something else, counting starts again.
    pub fn adapt(&mut self, now: Time, alert: &Alert) {
        if std::mem::replace(&mut self.fingerprint, alert.fingerprint) != alert.fingerprint {
            self.heard = None;
            for signal in self.signals.values_mut() {
                // A firing pattern has lost its samples as in a restart.
                let is_pattern = matches!(alert.condition, Condition::Sequence { .. });
                (signal.streak, signal.resumed) =
                    (0, signal.resumed.or(signal.firing.filter(|_| is_pattern).map(|_| now)));
            }
        }
    }
}

fn when(frame: &Frame, formula: &Formula) -> (Findings, Option<Unknown>) {
    let evidence = |labels: &Labels| {
        let (holds, from, terms) = frame.truth_and_terms(formula, Scene::of(labels))?;
        // A partial value may be too low. It decides only what a higher one would decide too.
        match from.partial {
            Some(partial) if frame.truth(formula, Scene::of(labels).with_partials_raised())?.0 != holds => {
                Err(Unknown::Partial(partial))
            }
            _ => Ok(Evidence::When {
                holds,
                newest: if formula.metrics().is_empty() { frame.now } else { from.newest },
                terms,
            }),
        }
    };
    let findings = frame.instances(formula).into_iter().map(|labels| {
        let evidence = evidence(&labels);
        (labels, evidence)
    });
    (findings.collect(), frame.why_no_instance(formula))
}
