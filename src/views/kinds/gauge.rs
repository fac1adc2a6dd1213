//! How a kind of policy declares a gauge. `formats::gauges` writes the page.

use std::fmt::Display;

/// A metric family about policies with the view `V` and instances `I`. A value of `None` leaves its sample out.
pub struct Gauge<V, I> {
    /// Without `trimtab_`. One that ends in `_total` is a counter.
    pub name: &'static str,
    pub help: &'static str,
    pub source: Source<V, I>,
    /// Whether a policy has this gauge at all.
    pub applies: fn(&V) -> bool,
    /// Whether a policy without any instance has a sample of 1, so that an alert on the gauge covers that too.
    pub flags_vacancy: fn(&V) -> bool,
}

pub enum Source<V, I> {
    /// Samples for each instance, unless the policy has `gauges: summary`.
    Instances(Vec<Series<I>>),
    /// One sample for the policy.
    Policy(fn(&V) -> Option<f64>),
    /// One sample for a policy with `gauges: summary`.
    Summary(fn(&V) -> Option<f64>),
}

/// One of the samples that each instance has.
pub struct Series<I> {
    /// What follows the instance's own labels: nothing, or a label such as `,side="add"`.
    pub label: String,
    pub read: Read<I>,
}

type Read<I> = Box<dyn Fn(&I) -> Option<f64>>;

impl<V, I: 'static> Gauge<V, I> {
    fn new(name: &'static str, help: &'static str, source: Source<V, I>) -> Self {
        Gauge { name, help, source, applies: |_| true, flags_vacancy: |_| false }
    }

    /// A number for each instance.
    pub fn number(name: &'static str, help: &'static str, read: impl Fn(&I) -> Option<f64> + 'static) -> Self {
        Gauge::new(name, help, Source::Instances(vec![Series { label: String::new(), read: Box::new(read) }]))
    }

    /// 1 or 0 for each instance.
    pub fn flag(name: &'static str, help: &'static str, holds: impl Fn(&I) -> bool + 'static) -> Self {
        Gauge::number(name, help, move |instance| Some(holds(instance).into()))
    }

    /// 1 for the instances of which something holds, and no sample for the others. For what is rare.
    pub fn present_while(name: &'static str, help: &'static str, holds: impl Fn(&I) -> bool + 'static) -> Self {
        Gauge::number(name, help, move |instance| holds(instance).then_some(1.0))
    }

    /// A number for each instance and each value of one more label.
    pub fn by_label<P: Copy + Display + 'static>(
        name: &'static str,
        help: &'static str,
        (label, values): (&str, &[P]),
        read: impl Fn(&I, P) -> Option<f64> + Copy + 'static,
    ) -> Self {
        let series = |&value: &P| Series {
            label: format!(",{label}=\"{value}\""),
            read: Box::new(move |instance: &I| read(instance, value)),
        };
        Gauge::new(name, help, Source::Instances(values.iter().map(series).collect()))
    }

    pub fn of_policy(name: &'static str, help: &'static str, read: fn(&V) -> Option<f64>) -> Self {
        Gauge::new(name, help, Source::Policy(read))
    }

    pub fn of_summary(name: &'static str, help: &'static str, read: fn(&V) -> Option<f64>) -> Self {
        Gauge::new(name, help, Source::Summary(read))
    }

    pub fn only_if(self, applies: fn(&V) -> bool) -> Self {
        Gauge { applies, ..self }
    }

    pub fn also_when_vacant(self, flags_vacancy: fn(&V) -> bool) -> Self {
        Gauge { flags_vacancy, ..self }
    }
}
