//! An alert as Alertmanager knows it.

use std::collections::BTreeMap;

use crate::decision::Decision;
use crate::fingerprint::Fingerprint;
use crate::formats::names::underscored;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Policy};
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Notification {
    pub kind: Kind,
    pub name: Name,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub reason: String,
    pub starts: Time,
    pub life: Life,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Lasting,
    Ended(Time),
    /// A single event, which Alertmanager lets lapse.
    Passing,
}

impl Notification {
    pub fn of_trouble(
        Policy { kind, common, .. }: Policy,
        instance: &Labels,
        starts: Time,
        value: Option<f64>,
        reason: String,
    ) -> Notification {
        let own = [("alertname", &*common.name), ("trimtab_kind", kind.into())]
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let mut labels: BTreeMap<String, String> = own.into_iter().chain(common.notes().labels.clone()).collect();
        // No labels that a team writes can pass its alert off as another's.
        labels.extend(common.team().map(|team| ("trimtab_team".into(), team.to_string())));
        for (name, value) in instance.iter() {
            let mut name = underscored(name);
            // Two instances must stay two alerts.
            while labels.contains_key(&name) || name.starts_with(char::is_numeric) {
                name.insert_str(0, "exported_");
            }
            labels.insert(name, value.into());
        }
        let annotations = common.annotate(instance, value);
        Notification { kind, name: common.name.clone(), labels, annotations, reason, starts, life: Life::Lasting }
    }

    pub fn of_event(policy: Policy, decision: &Decision) -> Notification {
        let reason = format!("{decision}, as {}", decision.reason);
        let mut notification = Notification {
            life: Life::Passing,
            ..Notification::of_trouble(policy, &decision.labels, decision.time, decision.value(), reason)
        };
        notification.labels.insert("trimtab_event".into(), decision.event.to_string());
        notification
    }

    /// Alertmanager knows an alert by its labels.
    pub fn subject(&self) -> Name {
        Fingerprint::long(self.labels.iter().flat_map(|(name, value)| [name, value])).into()
    }

    pub fn is_lasting(&self) -> bool {
        self.life == Life::Lasting
    }

    pub fn decided(&self) -> Option<Time> {
        match self.life {
            Life::Lasting => None,
            Life::Ended(time) => Some(time),
            Life::Passing => Some(self.starts),
        }
    }

    pub fn says_the_same_as(&self, other: &Notification) -> bool {
        (self.starts, &self.annotations) == (other.starts, &other.annotations)
    }

    pub fn ended_at(&self, time: Time) -> Notification {
        Notification { life: Life::Ended(time.max(self.starts)), ..self.clone() }
    }
}
