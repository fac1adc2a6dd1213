//! Weighted least squares that forgets, for the weights of the forecast's inputs.

pub(crate) const INPUTS: usize = 5;

/// The weights before there is evidence, in the order of `inputs`: follow the latest demand halfway, and
/// mostly believe a daily pattern.
const PRIOR: [f64; INPUTS] = [0.5, 0.5, 0.0, 0.7, 0.0];
/// The prior counts as much as this many minutes of evidence.
const PRIOR_MINUTES: f64 = 20.0;
/// Errors beyond this many spreads pull no harder (Huber's loss), so that a spike does not bend the weights.
const OUTLIER: f64 = 3.5;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Regression {
    /// The lower triangle of XᵀX.
    pub(crate) products: [[f64; INPUTS]; INPUTS],
    /// Xᵀy.
    pub(crate) moments: [f64; INPUTS],
    pub(crate) weights: [f64; INPUTS],
}

impl Default for Regression {
    fn default() -> Regression {
        Regression { products: Default::default(), moments: Default::default(), weights: PRIOR }
    }
}

impl Regression {
    pub(super) fn predict(&self, inputs: &[f64; INPUTS]) -> f64 {
        dot(&self.weights, inputs)
    }

    /// Errors count relative to the `spread` that was expected, so that quiet and busy hours teach alike.
    pub(super) fn add(&mut self, inputs: &[f64; INPUTS], outcome: f64, spread: f64, minutes: f64) {
        let error = (outcome - self.predict(inputs)).abs();
        let weight = minutes / (spread * spread.max(error / OUTLIER));
        for (row, input) in inputs.iter().enumerate() {
            self.moments[row] += weight * input * outcome;
            for (product, other) in self.products[row].iter_mut().zip(&inputs[..=row]) {
                *product += weight * input * other;
            }
        }
    }

    pub(super) fn fade(&mut self, kept: f64) {
        self.products.iter_mut().flatten().chain(&mut self.moments).for_each(|sum| *sum *= kept);
    }

    /// Solves the normal equations by Cholesky's method.
    pub(super) fn fit(&mut self) {
        let mut lower = self.products;
        let mut weights = [0.0; INPUTS];
        for row in 0..INPUTS {
            for column in 0..row {
                let known = dot(&lower[row][..column], &lower[column]);
                lower[row][column] = (lower[row][column] - known) / lower[column][column];
            }
            // The factor keeps the root real when inputs move as one, and their sums dwarf the prior.
            let diagonal = lower[row][row] * (1.0 + 1e-6) + PRIOR_MINUTES;
            lower[row][row] = (diagonal - dot(&lower[row][..row], &lower[row])).sqrt();
            let moment = self.moments[row] + PRIOR_MINUTES * PRIOR[row];
            weights[row] = (moment - dot(&lower[row][..row], &weights)) / lower[row][row];
        }
        for row in (0..INPUTS).rev() {
            let known: f64 = (row + 1..INPUTS).map(|below| lower[below][row] * weights[below]).sum();
            weights[row] = (weights[row] - known) / lower[row][row];
        }
        if weights.iter().all(|weight| weight.is_finite()) {
            self.weights = weights;
        } else {
            *self = Regression::default();
        }
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
