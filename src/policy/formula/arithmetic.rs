//! A formula that, with all its parameters, is plain arithmetic, and so runs without Rhai.

use super::{Expression, Formula};
use crate::expr::{Mention, Plain, Scalar};

/// A longer one runs in Rhai, where it draws on the stream's time for scripts.
const MOST_STEPS: usize = 200;

/// The numbers behind a formula's names: `value`, `capacity`, its metrics, and its parameters.
pub type Inputs = [Scalar; 16];

#[derive(Debug)]
pub struct Arithmetic {
    pub uses_value: bool,
    pub uses_capacity: bool,
    /// Each with its position among the inputs.
    parameters: Vec<(usize, Plain)>,
    result: Plain,
    /// The position of each name that the expression itself holds.
    mentions: Vec<usize>,
}

impl Arithmetic {
    pub const VALUE: usize = 0;
    pub const CAPACITY: usize = 1;
    pub const FIRST_METRIC: usize = 2;

    pub(super) fn of(expression: &Expression) -> Option<Arithmetic> {
        let Expression { script, metrics, parameters, variables, .. } = expression;
        let defined = metrics.iter().map(|(name, _)| name).chain(parameters.iter().map(|(name, _)| name));
        let [uses_value, uses_capacity] = ["value", "capacity"].map(|name| variables.contains(&name));
        let mut names = vec![uses_value.then_some("value"), uses_capacity.then_some("capacity")];
        names.extend(defined.map(|Mention { variable, .. }| Some(&**variable)));
        if names.len() > size_of::<Inputs>() / size_of::<Scalar>() {
            return None;
        }
        // As in a scope, the last of a name is the one that counts.
        let input = |variable: &str| names.iter().rposition(|name| *name == Some(variable));
        let of_parameter = |parameter: &Formula| match parameter.constant {
            Some(number) => Some(Plain::constant(number)),
            None => parameter.script.as_ref()?.script.plain(&input),
        };
        let positions = Arithmetic::FIRST_METRIC + metrics.len()..;
        let parameters = positions.zip(parameters).map(|(position, (_, own))| Some((position, of_parameter(own)?)));
        let arithmetic = Arithmetic {
            uses_value,
            uses_capacity,
            parameters: parameters.collect::<Option<_>>()?,
            result: script.plain(&input)?,
            mentions: script.mentions.iter().map(|mention| input(&mention.variable)).collect::<Option<_>>()?,
        };
        let steps: usize = arithmetic.parameters.iter().map(|(_, plain)| plain.size()).sum();
        (steps + arithmetic.result.size() <= MOST_STEPS).then_some(arithmetic)
    }

    /// Works out the parameters, which it adds to the inputs, and then the result. None where Rhai has to say why not.
    #[inline]
    pub fn run(&self, inputs: &mut Inputs) -> Option<Scalar> {
        for (position, parameter) in &self.parameters {
            inputs[*position] = parameter.run(inputs)?;
        }
        self.result.run(inputs)
    }

    /// The numbers behind its [mentions](Formula::mentions), after a run.
    #[inline]
    pub fn terms<T: FromIterator<Option<f64>>>(&self, inputs: &Inputs) -> T {
        self.mentions.iter().map(|&position| inputs[position].number()).collect()
    }
}
