//! What one instance of a rule with `serve` has learnt.

use prost::Message;

use crate::fingerprint::Fingerprint;
use crate::forecast::{self, Forecaster, budget, headroom, history, order, pending, regression};
use crate::metrics::Name;
use crate::node::format::{Error, labels};
use crate::readings::{self, ForecastKey};
use crate::time::{Duration, Time};

/// With the stream, since a rule that has moved leaves a copy behind.
#[derive(Message)]
struct Key {
    #[prost(string, tag = 1)]
    stream: String,
    #[prost(string, tag = 2)]
    rule: String,
    #[prost(fixed64, tag = 3)]
    demand: u64,
    #[prost(bytes, tag = 4)]
    labels: Vec<u8>,
}

pub fn encode_key(stream: &str, ForecastKey { demand, rule, labels }: &ForecastKey) -> Vec<u8> {
    Key { stream: stream.into(), rule: rule.to_string(), demand: demand.0, labels: labels::encode(labels) }
        .encode_to_vec()
}

pub fn decode_key(key: &[u8]) -> Result<(Name, ForecastKey), Error> {
    let Key { stream, rule, demand, labels } = Key::decode(key)?;
    Ok((
        stream.into(),
        ForecastKey { demand: Fingerprint(demand), rule: rule.into(), labels: labels::decode(&labels)? },
    ))
}

#[derive(Message)]
struct Forecast {
    #[prost(sfixed64, tag = 1)]
    seen: i64,
    #[prost(sfixed64, tag = 2)]
    until: i64,
    #[prost(int64, tag = 3)]
    learnt: i64,
    #[prost(double, tag = 4)]
    each: f64,
    #[prost(double, tag = 5)]
    serve: f64,
    #[prost(int64, tag = 6)]
    lead: i64,
    #[prost(double, tag = 7)]
    usual_error: f64,
    #[prost(double, tag = 8)]
    recent_error: f64,
    #[prost(int64, tag = 9)]
    lull: i64,
    #[prost(int64, tag = 10)]
    longest_lull: i64,
    #[prost(message, required, tag = 11)]
    averages: Averages,
    #[prost(message, required, tag = 12)]
    history: History,
    #[prost(message, required, tag = 13)]
    regression: Regression,
    #[prost(message, required, tag = 14)]
    headroom: Headroom,
    #[prost(message, required, tag = 15)]
    budget: Budget,
    #[prost(message, repeated, tag = 16)]
    pending: Vec<Pending>,
    #[prost(message, required, tag = 17)]
    order: Order,
}

pub fn encode(readings::Forecast { forecaster: live, seen }: &readings::Forecast) -> Vec<u8> {
    let forecast = Forecast {
        seen: seen.micros(),
        until: live.until.micros(),
        learnt: live.learnt.micros(),
        each: live.each,
        serve: live.serve,
        lead: live.lead.micros(),
        usual_error: live.usual_error,
        recent_error: live.recent_error,
        lull: live.lull.micros(),
        longest_lull: live.longest_lull.micros(),
        averages: Averages::new(live.averages),
        history: History::new(&live.history),
        regression: Regression::new(&live.regression),
        headroom: Headroom::new(&live.headroom),
        budget: Budget::new(&live.budget),
        pending: live.pending.entries.map(Pending::new).into(),
        order: Order::new(&live.order),
    };
    forecast.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<readings::Forecast, Error> {
    let stored = Forecast::decode(value)?;
    let pending: Vec<_> = stored.pending.into_iter().map(Pending::into_live).collect::<Result<_, _>>()?;
    let forecaster = Forecaster {
        until: Time::from_micros(stored.until),
        learnt: Duration::from_micros(stored.learnt),
        each: stored.each,
        serve: stored.serve,
        lead: Duration::from_micros(stored.lead),
        usual_error: stored.usual_error,
        recent_error: stored.recent_error,
        lull: Duration::from_micros(stored.lull),
        longest_lull: Duration::from_micros(stored.longest_lull),
        averages: stored.averages.into_live(),
        history: stored.history.into_live()?,
        regression: stored.regression.into_live()?,
        headroom: stored.headroom.into_live()?,
        budget: stored.budget.into_live()?,
        pending: pending::Pending { entries: array(&pending)? },
        order: stored.order.into_live(),
    };
    Ok(readings::Forecast { forecaster: forecaster.into(), seen: Time::from_micros(stored.seen) })
}

fn array<T: Copy, const N: usize>(items: &[T]) -> Result<[T; N], Error> {
    items.try_into().map_err(|_| Error::Length)
}

/// From its items, row by row.
fn table<T: Copy, const ROWS: usize, const COLUMNS: usize>(items: &[T]) -> Result<[[T; COLUMNS]; ROWS], Error> {
    array(items.as_chunks().0)
}

#[derive(Message)]
struct Averages {
    #[prost(double, tag = 1)]
    latest: f64,
    #[prost(double, tag = 2)]
    level: f64,
    #[prost(double, tag = 3)]
    slow: f64,
    #[prost(double, tag = 4)]
    mean: f64,
    #[prost(double, tag = 5)]
    noise: f64,
    #[prost(double, tag = 6)]
    surge: f64,
}

impl Averages {
    fn new(forecast::Averages { latest, level, slow, mean, noise, surge }: forecast::Averages) -> Averages {
        Averages { latest, level, slow, mean, noise, surge }
    }

    fn into_live(self) -> forecast::Averages {
        let Averages { latest, level, slow, mean, noise, surge } = self;
        forecast::Averages { latest, level, slow, mean, noise, surge }
    }
}

#[derive(Message)]
struct History {
    /// Two bytes each, the low one first.
    #[prost(bytes, tag = 1)]
    slots: Vec<u8>,
    #[prost(double, tag = 2)]
    mean: f64,
    #[prost(double, tag = 3)]
    ticks: f64,
}

impl History {
    fn new(live: &history::History) -> History {
        History { slots: live.slots.map(u16::to_le_bytes).as_flattened().into(), mean: live.mean, ticks: live.ticks }
    }

    fn into_live(self) -> Result<history::History, Error> {
        Ok(history::History { slots: table(&self.slots)?.map(u16::from_le_bytes), mean: self.mean, ticks: self.ticks })
    }
}

#[derive(Message)]
struct Regression {
    #[prost(double, repeated, tag = 1)]
    products: Vec<f64>,
    #[prost(double, repeated, tag = 2)]
    moments: Vec<f64>,
    #[prost(double, repeated, tag = 3)]
    weights: Vec<f64>,
}

impl Regression {
    fn new(live: &regression::Regression) -> Regression {
        Regression {
            products: live.products.as_flattened().into(),
            moments: live.moments.into(),
            weights: live.weights.into(),
        }
    }

    fn into_live(self) -> Result<regression::Regression, Error> {
        let Regression { products, moments, weights } = self;
        Ok(regression::Regression { products: table(&products)?, moments: array(&moments)?, weights: array(&weights)? })
    }
}

#[derive(Message)]
struct Headroom {
    #[prost(float, repeated, tag = 1)]
    unserved: Vec<f32>,
    #[prost(double, tag = 2)]
    demand: f64,
    #[prost(double, tag = 3)]
    spread: f64,
    #[prost(double, tag = 4)]
    minutes: f64,
    #[prost(double, tag = 5)]
    multiple: f64,
    #[prost(double, tag = 6)]
    reserve: f64,
}

impl Headroom {
    fn new(live: &headroom::Headroom) -> Headroom {
        let headroom::Headroom { ref unserved, demand, spread, minutes, multiple, reserve } = *live;
        Headroom { unserved: unserved.as_flattened().into(), demand, spread, minutes, multiple, reserve }
    }

    fn into_live(self) -> Result<headroom::Headroom, Error> {
        let Headroom { unserved, demand, spread, minutes, multiple, reserve } = self;
        Ok(headroom::Headroom { unserved: table(&unserved)?, demand, spread, minutes, multiple, reserve })
    }
}

#[derive(Message)]
struct Budget {
    /// For each day: its demand, what was unserved, and what was spent.
    #[prost(double, repeated, tag = 1)]
    days: Vec<f64>,
    #[prost(double, repeated, tag = 2)]
    peaks: Vec<f64>,
    #[prost(sfixed64, tag = 3)]
    period_ends: i64,
    #[prost(double, tag = 4)]
    precedent: f64,
    #[prost(double, tag = 5)]
    burst: f64,
    #[prost(double, tag = 6)]
    worst_burst: f64,
}

impl Budget {
    fn new(live: &budget::Budget) -> Budget {
        let budget::Budget { days, peaks, period_ends, precedent, burst, worst_burst } = *live;
        let days = days.into_iter().flat_map(|day| [day.demand, day.unserved, day.spent]).collect();
        Budget { days, peaks: peaks.into(), period_ends: period_ends.micros(), precedent, burst, worst_burst }
    }

    fn into_live(self) -> Result<budget::Budget, Error> {
        let Budget { days, peaks, period_ends, precedent, burst, worst_burst } = self;
        let days = table(&days)?.map(|[demand, unserved, spent]| budget::Day { demand, unserved, spent });
        let period_ends = Time::from_micros(period_ends);
        Ok(budget::Budget { days, peaks: array(&peaks)?, period_ends, precedent, burst, worst_burst })
    }
}

#[derive(Message)]
struct Pending {
    #[prost(sfixed64, tag = 1)]
    made: i64,
    #[prost(float, tag = 2)]
    level: f32,
    #[prost(float, repeated, tag = 3)]
    inputs: Vec<f32>,
    #[prost(float, tag = 4)]
    forecast: f32,
    #[prost(float, tag = 5)]
    spread: f32,
    #[prost(float, tag = 6)]
    capacity: f32,
}

impl Pending {
    fn new(pending::Entry { made, level, inputs, forecast, spread, capacity }: pending::Entry) -> Pending {
        Pending { made: made.micros(), level, inputs: inputs.into(), forecast, spread, capacity }
    }

    fn into_live(self) -> Result<pending::Entry, Error> {
        let Pending { made, level, inputs, forecast, spread, capacity } = self;
        Ok(pending::Entry { made: Time::from_micros(made), level, inputs: array(&inputs)?, forecast, spread, capacity })
    }
}

#[derive(Message)]
struct Order {
    #[prost(double, tag = 1)]
    capacity: f64,
    #[prost(int64, tag = 2)]
    spare_for: i64,
    #[prost(double, tag = 3)]
    surplus: f64,
    #[prost(double, tag = 4)]
    peak: f64,
}

impl Order {
    fn new(live: &order::Order) -> Order {
        let order::Order { capacity, spare_for, surplus, peak } = *live;
        Order { capacity, spare_for: spare_for.micros(), surplus, peak }
    }

    fn into_live(self) -> order::Order {
        let Order { capacity, spare_for, surplus, peak } = self;
        order::Order { capacity, spare_for: Duration::from_micros(spare_for), surplus, peak }
    }
}
