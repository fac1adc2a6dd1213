//! Chooses the headroom: a multiple of the forecast's present spread, plus a fixed reserve.
//!
//! The multiple suits errors that give warning, such as noise that grows with demand. The reserve suits surges that
//! give none. A table holds the demand that each pair would have left unserved, and the cheapest that meets the aim is
//! used.

pub(crate) const MULTIPLES: [f64; 10] = [0.0, 0.3, 0.6, 1.0, 1.4, 2.0, 2.8, 4.0, 6.0, 9.0];

/// In units. They grow by a constant factor, from an eighth of a unit to 15,000.
pub(crate) const RESERVES: [f64; 32] = {
    let mut reserves = [0.0; 32];
    let mut column = 1;
    while column < reserves.len() {
        reserves[column] = reserves[column - 1] * 1.42 + 0.125;
        column += 1;
    }
    reserves
};

/// Another multiple must be this much cheaper to replace the one in use, so that near ties do not move the capacity.
const WORTH_SWITCHING: f64 = 0.97;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Headroom {
    /// By multiple and reserve. This and the next two are fading sums over minutes, in the metric's units.
    pub(crate) unserved: [[f32; RESERVES.len()]; MULTIPLES.len()],
    pub(crate) demand: f64,
    pub(crate) spread: f64,
    pub(crate) minutes: f64,
    /// The choice.
    pub(crate) multiple: f64,
    pub(crate) reserve: f64,
}

impl Headroom {
    pub(super) fn at(&self, spread: f64) -> f64 {
        self.multiple * spread + self.reserve
    }

    pub(super) fn usual(&self) -> f64 {
        self.at(self.mean_spread())
    }

    /// Adds a tick at which `demand` was `error` above a forecast with this `spread`.
    pub(super) fn add(&mut self, demand: f64, error: f64, spread: f64, minutes: f64, each: f64) {
        self.demand += demand * minutes;
        self.spread += spread * minutes;
        self.minutes += minutes;
        for (row, multiple) in self.unserved.iter_mut().zip(MULTIPLES) {
            let shortfalls = RESERVES.iter().map(|reserve| error - multiple * spread - reserve * each);
            for (unserved, shortfall) in row.iter_mut().zip(shortfalls.take_while(|shortfall| *shortfall > 0.0)) {
                *unserved += (shortfall * minutes) as f32;
            }
        }
    }

    pub(super) fn fade(&mut self, kept: f64) {
        self.unserved.iter_mut().flatten().for_each(|unserved| *unserved *= kept as f32);
        self.demand *= kept;
        self.spread *= kept;
        self.minutes *= kept;
    }

    /// `aim` gives the part of demand that may go unserved with a given mean headroom.
    pub(super) fn choose(&mut self, each: f64, aim: impl Fn(f64) -> f64) {
        let (spread, in_use) = (self.mean_spread(), self.multiple);
        let mut least = f64::INFINITY;
        for (row, multiple) in self.unserved.iter().zip(MULTIPLES) {
            let excess =
                |column: usize| f64::from(row[column]) - self.demand * aim(multiple * spread + RESERVES[column] * each);
            let reserve = least_reserve(excess) * each;
            let cost = (multiple * spread + reserve) * if multiple == in_use { WORTH_SWITCHING } else { 1.0 };
            if cost < least {
                (least, self.multiple, self.reserve) = (cost, multiple, reserve);
            }
        }
    }

    /// Moves the table to units that serve `factor` times as much.
    pub(super) fn resize_units(&mut self, factor: f64) {
        for row in &mut self.unserved {
            *row = RESERVES.map(|reserve| interpolate(row, reserve * factor));
        }
    }

    fn mean_spread(&self) -> f64 {
        if self.minutes > 0.0 { self.spread / self.minutes } else { 0.0 }
    }
}

/// The reserve at which `excess`, which falls from column to column, reaches 0.
fn least_reserve(excess: impl Fn(usize) -> f64) -> f64 {
    match (0..RESERVES.len()).find(|&column| excess(column) <= 0.0) {
        Some(0) => 0.0,
        Some(column) => {
            let (before, after) = (excess(column - 1), excess(column));
            RESERVES[column - 1] + (RESERVES[column] - RESERVES[column - 1]) * before / (before - after)
        }
        None => RESERVES[RESERVES.len() - 1],
    }
}

fn interpolate(row: &[f32; RESERVES.len()], reserve: f64) -> f32 {
    let Some(above) = (1..RESERVES.len()).find(|&column| RESERVES[column] >= reserve) else { return 0.0 };
    let part = (reserve - RESERVES[above - 1]) / (RESERVES[above] - RESERVES[above - 1]);
    row[above - 1] + (row[above] - row[above - 1]) * part as f32
}
