//! The capacity that the value of a tracking rule calls for.
//!
//! `average` and `each` decide as the Horizontal Pod Autoscaler of Kubernetes does.

use std::cmp::Ordering;

use super::thresholds::no_capacity;
use super::{Capacity, HeldNeed, Outcome};
use crate::evidence::{Provenance, Unknown, Value};
use crate::forecast::Plan;
use crate::metrics::Labels;
use crate::number::{self, Short};
use crate::policy::{Damping, Method, Mode, Rule, Target, Track};
use crate::readings::{Bindings, Terms, TickView};
use crate::time::{Duration, Time};

/// How a tick worked the need out.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    /// The units that the value calls for.
    pub units: u32,
    pub basis: Basis,
    /// `average` or `each`, and the numbers behind its names.
    pub amount: f64,
    pub terms: Terms,
    pub capacity: u32,
    /// An earlier and higher need, which keeps it from reducing as far.
    pub held: Option<HeldNeed>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Each,
    /// Of so many units.
    Average {
        serving: u32,
    },
    /// The average is of a capacity that has changed since.
    Outdated,
    Forecast {
        plan: Plan,
        learnt_for: Duration,
    },
}

impl Need {
    /// Adds all that it reads to `from`.
    pub(super) fn new(
        view: &TickView,
        (rule, track): (&Rule, &Track),
        labels: &Labels,
        value: &Value,
        capacity: Option<&Capacity>,
        from: &mut Provenance,
    ) -> Result<Need, Unknown> {
        let target = rule.target.map(|target| &view.policies.targets[target]);
        let (Some(target), Some(capacity), Some(size)) = (target, capacity, capacity.and_then(Capacity::acting)) else {
            return Err(lacking_label(target, labels).unwrap_or_else(|| no_capacity(view, rule)));
        };
        if value.number < 0.0 {
            return Err(Unknown::Negative(view.policies[rule.reading].selector.metric.clone(), value.from.newest));
        }
        let (Value { number: amount, from: of_amount }, terms) =
            view.number_and_terms(&track.amount, Bindings::of(labels))?;
        from.add(&of_amount);
        let too_low = || Unknown::Script(format!("`{}` is {}, and must be above 0", track.key(), Short(amount)).into());
        if amount <= 0.0 {
            return Err(too_low());
        }
        let ratio = value.number / amount;
        let (units, basis) = match track.method {
            Method::Each(Damping { tolerance, .. }) => (units_for(ratio, size, tolerance), Basis::Each),
            Method::Average(_) if capacity.last_change() >= Some(value.from.newest) => (size, Basis::Outdated),
            Method::Average(Damping { tolerance, .. }) => {
                let serving = capacity.serving(value.from.newest, target, size);
                let ordered = capacity.ordered_units(target).unwrap_or(size);
                (units_for_average(ratio, serving, (size, ordered), tolerance), Basis::Average { serving })
            }
            Method::Serve(_) => {
                let (plan, learnt_for) = view.plan(rule, labels, value.number, amount).ok_or_else(too_low)?;
                (plan.units, Basis::Forecast { plan, learnt_for })
            }
        };
        Ok(Need { units, basis, amount, terms, capacity: size, held: None })
    }

    /// Of `add` and of `reduce`.
    pub(super) fn outcomes(&self, is_partial: bool) -> [Outcome; 2] {
        match self.wish().cmp(&self.capacity) {
            Ordering::Greater => [Outcome::Met, Outcome::Missed],
            Ordering::Equal => [Outcome::Missed, Outcome::Missed],
            Ordering::Less if is_partial => [Outcome::Missed, Outcome::Partial],
            Ordering::Less => [Outcome::Missed, Outcome::Met],
        }
    }

    pub(super) fn step(&self) -> u32 {
        self.wish().abs_diff(self.capacity)
    }

    /// The capacity that it votes for.
    pub fn wish(&self) -> u32 {
        self.held.map_or(self.units, |held| held.units.min(self.capacity))
    }

    /// What the value comes to in units, before any rounding.
    pub fn load(&self, value: f64) -> f64 {
        match self.basis {
            Basis::Average { serving } => value / self.amount * f64::from(serving.max(1)),
            Basis::Each | Basis::Outdated => value / self.amount,
            Basis::Forecast { plan, .. } => (plan.forecast + plan.headroom) / self.amount,
        }
    }

    pub fn plan(&self) -> Option<Plan> {
        match self.basis {
            Basis::Forecast { plan, .. } => Some(plan),
            Basis::Each | Basis::Average { .. } | Basis::Outdated => None,
        }
    }

    /// The values above which it adds and below which it reduces, if the value alone decides that.
    pub(super) fn thresholds(&self, tolerance: f64) -> Option<[f64; 2]> {
        let value_of_a_unit = match self.basis {
            Basis::Each | Basis::Average { .. } => 1.0 / self.load(1.0),
            Basis::Outdated | Basis::Forecast { .. } => return None,
        };
        let capacity = f64::from(self.capacity);
        let low = (capacity * (1.0 - tolerance)).min(capacity - 1.0).max(0.0);
        Some([capacity * (1.0 + tolerance), low].map(|load| load * value_of_a_unit))
    }
}

/// Why a series is of no capacity, if it lacks one of the labels that tell them apart.
fn lacking_label(target: Option<&Target>, labels: &Labels) -> Option<Unknown> {
    let label = target?.by.iter().find(|label| labels.get(label).is_none())?;
    let why = format!("its series lacks the label `{label}`, so it is not known which capacity it is of");
    Some(Unknown::Script(why.into()))
}

/// The units for an average that is `ratio` times its goal. In a shadow, `size` is not what was really `ordered`.
fn units_for_average(ratio: f64, serving: u32, (size, ordered): (u32, u32), tolerance: f64) -> u32 {
    let units = units_for(ratio * f64::from(serving.max(1)), size, tolerance);
    // Units that are still starting will bring the average down, so it takes a low one to do without them.
    let is_low = serving > 0 && number::compare(ratio, 1.0 - tolerance).is_lt();
    if is_low { units } else { units.max(ordered.min(size)) }
}

/// The units for a `load` that is measured in units. A capacity that is near enough stays.
fn units_for(load: f64, capacity: u32, tolerance: f64) -> u32 {
    let [low, high] = [1.0 - tolerance, 1.0 + tolerance].map(|edge| number::compare(load, edge * f64::from(capacity)));
    if low.is_ge() && high.is_le() { capacity } else { number::round_up(load) as u32 }
}

impl Capacity {
    /// The real capacity beside a shadow, if it is watched.
    fn ordered_units(&self, target: &Target) -> Option<u32> {
        self.desired().filter(|_| target.mode == Mode::Shadow && self.observed.is_some())
    }

    /// The units that a value of this time is the average of. For a shadow, those are the real ones if they are seen.
    fn serving(&self, time: Time, target: &Target, size: u32) -> u32 {
        let (size, started) = match self.observed.filter(|_| target.mode == Mode::Shadow) {
            Some(real) => (real, self.recent.really_serving(time, target.startup, real)),
            None => (size, self.recent.serving(time, target.startup, size)),
        };
        let ready = if target.current.is_some() { self.observed } else { self.ready }.unwrap_or(started);
        // A unit may be ready some time before it has its share of the load.
        if started < size { ready.min(started) } else { ready }
    }
}
