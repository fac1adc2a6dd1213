//! How far a counter rose from one sample to the next.

/// A smaller fall is a rewind, as when a consumer's offset is set back. A larger one is a restart from zero.
const RESTART_FALL: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter {
    last: f64,
    /// The most that it has shown since it last restarted.
    peak: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rise {
    pub amount: f64,
    pub restarted: bool,
}

impl Counter {
    /// Exporters show -1 for a count that they do not have.
    pub fn takes(value: f64) -> bool {
        value >= 0.0
    }

    pub fn at(value: f64) -> Counter {
        Counter { last: value, peak: value }
    }

    pub fn peak(&self) -> f64 {
        self.peak
    }

    pub fn advance(&mut self, value: f64) -> Rise {
        let fall = self.last - value;
        let restarted = fall > 0.0 && fall >= self.last * RESTART_FALL;
        let from = if restarted { 0.0 } else { self.peak };
        *self = Counter { last: value, peak: value.max(from) };
        Rise { amount: self.peak - from, restarted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewind_adds_nothing_until_it_is_made_up_and_a_restart_counts_from_zero() {
        let mut counter = Counter::at(100.0);
        let rises = [110.0, 100.0, 108.0, 115.0, 7.0, 7.0].map(|value| counter.advance(value));
        assert_eq!(rises.map(|rise| rise.amount), [10.0, 0.0, 0.0, 5.0, 7.0, 0.0]);
        assert_eq!(rises.map(|rise| rise.restarted), [false, false, false, false, true, false]);
    }
}
