use std::f64::consts::TAU;

use super::history::SLOT;
use super::numbers::DAY;
use super::*;

const HOUR: f64 = 60.0;
const ONE_DAY: f64 = 24.0 * HOUR;
const GOAL: Goal = Goal { each: 100.0, serve: 0.99, startup: Duration::minutes(5), every: MINUTE };

/// A forecaster with a clock, which starts at midnight.
#[derive(Clone)]
struct Run {
    forecaster: Forecaster,
    goal: Goal,
    elapsed: Duration,
}

struct Tick {
    minute: f64,
    demand: f64,
    plan: Plan,
}

impl Run {
    fn new(goal: Goal) -> Run {
        Run { forecaster: Forecaster::default(), goal, elapsed: Duration::ZERO }
    }

    fn now(&self) -> Time {
        Time::from_seconds(1_767_571_200.0) + self.elapsed
    }

    /// Ticks for `length` minutes. `demand` is given the minute since the start.
    fn go(&mut self, length: f64, demand: impl Fn(f64) -> f64) -> Vec<Tick> {
        let count = MINUTE.times(length).count(self.goal.every);
        (0..count).map(|_| self.tick(demand(minutes(self.elapsed)))).collect()
    }

    fn tick(&mut self, demand: f64) -> Tick {
        self.forecaster.learn(self.now(), demand, &self.goal);
        let plan = self.forecaster.plan(self.now(), demand, &self.goal);
        assert!(plan.forecast.is_finite() && plan.headroom.is_finite(), "{plan:?}");
        assert!(plan.served.is_none_or(|served| (0.0..=1.0).contains(&served)), "{plan:?}");
        let minute = minutes(self.elapsed);
        self.elapsed = self.elapsed + self.goal.every;
        Tick { minute, demand, plan }
    }

    /// The part of demand that went unserved, worked out afresh from the orders.
    fn unserved(&self, ticks: &[Tick]) -> f64 {
        let lead = self.goal.lead().count(self.goal.every) as usize;
        let short = |window: &[Tick]| {
            let serving = window[..lead].iter().map(|tick| tick.plan.units).min().unwrap();
            (window[lead].demand - f64::from(serving) * self.goal.each).max(0.0)
        };
        ticks.windows(lead + 1).map(short).sum::<f64>() / ticks[lead..].iter().map(|tick| tick.demand).sum::<f64>()
    }
}

/// Evenly between 0 and 1, and always the same for one seed.
fn random(seed: u64) -> f64 {
    let mix = |bits: u64| (bits ^ (bits >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix(seed))) >> 11) as f64 / (1u64 << 53) as f64
}

/// Normally distributed, with a standard deviation of a half.
fn noise(minute: f64) -> f64 {
    let seed = minute.to_bits();
    (-random(seed + 1).ln() / 2.0).sqrt() * (TAU * random(seed + 2)).cos()
}

fn flat(minute: f64) -> f64 {
    2000.0 + 600.0 * noise(minute)
}

fn wave(minute: f64) -> f64 {
    (2000.0 + 1000.0 * (TAU * minute / ONE_DAY).sin()) * (1.0 + 0.2 * noise(minute))
}

fn quiet(minute: f64) -> f64 {
    1000.0 + 50.0 * noise(minute)
}

fn batch(minute: f64) -> f64 {
    let running = (9.0 * HOUR..10.0 * HOUR).contains(&(minute % ONE_DAY));
    quiet(minute) + if running { 3000.0 } else { 0.0 }
}

fn last(ticks: &[Tick]) -> Plan {
    ticks.last().unwrap().plan
}

fn units_at(ticks: &[Tick], minute_of_day: f64) -> u32 {
    ticks.iter().rfind(|tick| tick.minute % ONE_DAY == minute_of_day).unwrap().plan.units
}

fn mean_units(ticks: &[Tick]) -> f64 {
    ticks.iter().map(|tick| f64::from(tick.plan.units)).sum::<f64>() / ticks.len() as f64
}

fn changes(ticks: &[Tick]) -> usize {
    ticks.windows(2).filter(|pair| pair[0].plan.units != pair[1].plan.units).count()
}

#[track_caller]
fn assert_within<T: PartialOrd + std::fmt::Debug>(value: T, range: std::ops::RangeInclusive<T>) {
    assert!(range.contains(&value), "{value:?} is not in {range:?}");
}

#[test]
fn constant_demand_starts_with_caution_and_ends_with_none() {
    let ticks = Run::new(GOAL).go(6.0 * HOUR, |_| 1000.0);
    assert_eq!((ticks[0].plan.units, ticks[0].plan.stage, ticks[0].plan.served), (12, Stage::Cautious, None));
    assert!(ticks.iter().all(|tick| (10..=12).contains(&tick.plan.units)));
    assert_eq!(
        last(&ticks),
        Plan { units: 10, forecast: 1000.0, headroom: 0.0, stage: Stage::Steady, served: Some(1.0) }
    );
}

#[test]
fn it_meets_the_goal_and_spends_a_fair_part_of_the_allowance() {
    for (serve, startup) in [(0.98, 1), (0.99, 5), (0.995, 15)] {
        let mut run = Run::new(Goal { serve, startup: Duration::minutes(startup), each: 20.0, ..GOAL });
        let ticks = run.go(5.0 * ONE_DAY, wave);
        assert_within(run.unserved(&ticks[ticks.len() / 2..]) / (1.0 - serve), 0.3..=1.0);
        assert_within(last(&ticks).served.unwrap() + run.unserved(&ticks), 0.9999..=1.0001);
    }
}

#[test]
fn it_meets_the_goal_from_the_first_hours() {
    let mut run = Run::new(GOAL);
    let ticks = run.go(8.0 * HOUR, wave);
    assert_within(run.unserved(&ticks), 0.0..=0.01);
    assert_within(mean_units(&ticks), 27.0..=34.0);
}

#[test]
fn it_meets_the_goal_with_short_ticks_and_with_long_ones() {
    for (every, startup, days) in
        [(1, 30, 0.2), (15, 300, 1.0), (15, 0, 1.0), (420, 300, 6.0), (3600, 300, 20.0), (60, 2400, 3.0)]
    {
        let mut run = Run::new(Goal { every: Duration::seconds(every), startup: Duration::seconds(startup), ..GOAL });
        run.go(days * ONE_DAY, wave);
        let ticks = run.go(days * ONE_DAY, wave);
        let mean_demand = ticks.iter().map(|tick| tick.demand).sum::<f64>() / ticks.len() as f64;
        assert_within(run.unserved(&ticks), 0.0..=0.011);
        assert_within(mean_units(&ticks) * GOAL.each / mean_demand, 1.0..=1.35);
        assert_within(changes(&ticks) as f64 / days, 0.0..=100.0);
    }
}

#[test]
fn it_does_not_follow_noise() {
    let mut run = Run::new(GOAL);
    run.go(ONE_DAY, flat);
    assert_within(changes(&run.go(ONE_DAY, flat)), 0..=25);
}

#[test]
fn it_answers_a_surge_at_the_first_tick_and_then_lets_go() {
    for every in [Duration::seconds(10), MINUTE] {
        let mut run = Run::new(Goal { every, ..GOAL });
        run.go(ONE_DAY, flat);
        let ticks = run.go(HOUR, |_| 20_000.0);
        assert_eq!(ticks[0].plan.stage, Stage::Surge);
        assert_within(ticks.iter().map(|tick| tick.plan.units).min().unwrap(), 190..=220);
        assert!(ticks[0].plan.units >= 200);
        assert_within(ticks.iter().map(|tick| tick.plan.units).max().unwrap(), 200..=600);
        assert_within(last(&ticks).units, 198..=260);
        assert_within(last(&run.go(2.0 * HOUR, flat)).units, 20..=40);
    }
}

const ABSURD_SAMPLES: [f64; 4] = [2e7, 4_294_967_295.0, 1e12, 1e308];

/// Every hour of orders is within `part` of the clean run's, plus a unit, and no single order is far from it.
#[track_caller]
fn assert_near(ticks: &[Tick], clean: &[Tick], part: f64, case: &str) {
    for (ticks, clean) in ticks.chunks(60).zip(clean.chunks(60)) {
        let (units, expected, minute) = (mean_units(ticks), mean_units(clean), ticks[0].minute);
        assert!((units - expected).abs() <= part * expected + 1.0, "{case}: {units} for {expected} at {minute}");
    }
    for (tick, clean) in ticks.iter().zip(clean) {
        let (units, expected) = (f64::from(tick.plan.units), f64::from(clean.plan.units));
        assert!((units - expected).abs() <= 2.0 * part * expected + 2.0, "{case}: {units} for {expected}");
    }
}

#[test]
fn absurd_samples_are_ordered_for_and_forgotten_within_the_hour() {
    let shapes: [fn(f64) -> f64; 3] = [|_| 1000.0, quiet, wave];
    let repeats: [&[usize]; 3] = [&[0], &[0, 1, 2], &[0, 7, 25, 50, 75, 100]];
    for (index, shape) in shapes.into_iter().enumerate() {
        for start in [0.0, 1.0, 4.0, 20.0, 2.0 * HOUR, 5.0 * HOUR, 2.3 * ONE_DAY] {
            let mut before = Run::new(Goal { serve: 0.995, ..GOAL });
            before.go(start, shape);
            let clean = before.clone().go(7.0 * HOUR, shape);
            for (size, at) in ABSURD_SAMPLES.into_iter().flat_map(|size| repeats.map(|at| (size, at))) {
                let demand = |minute: f64| if at.contains(&((minute - start) as usize)) { size } else { shape(minute) };
                let ticks = before.clone().go(7.0 * HOUR, demand);
                assert!(ticks[0].plan.units >= 200_000);
                let from = at[at.len() - 1] + 60;
                assert_near(&ticks[from..], &clean[from..], 0.1, &format!("shape {index}, {size} at {start} + {at:?}"));
            }
        }
    }
}

#[test]
fn a_spike_of_any_size_teaches_little() {
    for start in [0.0, 1.0, 30.0, 5.0 * HOUR, 2.3 * ONE_DAY] {
        let mut before = Run::new(GOAL);
        before.go(start, quiet);
        let clean = before.clone().go(6.0 * HOUR, quiet);
        for factor in [30.0, 100.0, 250.0, 1000.0] {
            let mut run = before.clone();
            run.tick(factor * 1000.0);
            assert_near(&run.go(5.0 * HOUR, quiet)[59..], &clean[60..], 0.3, &format!("{factor} times at {start}"));
        }
    }
}

#[test]
fn absurd_samples_are_not_expected_again_the_next_day_or_week() {
    // With a weekly pattern, so that last week is believed.
    let weekly = |minute: f64| if minute % (7.0 * ONE_DAY) < ONE_DAY { batch(minute) } else { quiet(minute) };
    let mut before = Run::new(Goal { every: SLOT, ..GOAL });
    before.go(8.5 * ONE_DAY, weekly);
    let clean = before.clone().go(7.5 * ONE_DAY, weekly);
    for size in ABSURD_SAMPLES {
        let mut run = before.clone();
        run.tick(size);
        let ticks = run.go(7.4 * ONE_DAY, weekly);
        assert_near(&ticks[11..], &clean[12..], 0.05, &size.to_string());
        assert_within(last(&ticks).served.unwrap() - last(&clean).served.unwrap(), -0.001..=0.001);
    }
}

#[test]
fn an_absurd_sample_after_a_gap_or_in_a_silence_is_forgotten_too() {
    for every in [Duration::seconds(10), MINUTE] {
        let mut run = Run::new(Goal { every, ..GOAL });
        run.go(5.0 * HOUR, quiet);
        run.elapsed = run.elapsed + Duration::hours(2);
        run.tick(1e12);
        assert_within(last(&run.go(10.0, quiet)).units, 10..=12);
        run.go(3.0 * HOUR, |_| 0.0);
        run.tick(1e12);
        assert_eq!(mean_units(&run.go(HOUR, |_| 0.0)), 0.0);
    }
}

#[test]
fn a_vast_rise_that_lasts_is_ordered_for_at_once_and_soon_learnt() {
    for (every, start) in [(10, 5.0), (10, 4.0 * HOUR), (60, 1.0), (60, 2.0 * ONE_DAY), (300, 2.0 * ONE_DAY)] {
        for (before, after) in [(1.0, 100.0), (1.0, 10_000.0), (0.0, 1.0), (0.0, 500.0)] {
            let mut run = Run::new(Goal { every: Duration::seconds(every), ..GOAL });
            run.go(start, |minute| before * quiet(minute));
            let case = format!("{before} to {after} at {start}, every {every}");
            let ticks = run.go(HOUR, |minute| after * quiet(minute));
            assert!(f64::from(ticks[0].plan.units) * GOAL.each >= ticks[0].demand - 1.0, "{case}");
            assert!(run.unserved(&ticks) < 0.02, "{case}: {}", run.unserved(&ticks));
            assert!(mean_units(&ticks) < 16.0 * after, "{case}: {}", mean_units(&ticks));
            assert_within(last(&ticks).forecast / after, 850.0..=1150.0);
            assert_within(mean_units(&run.go(2.0 * HOUR, |minute| after * quiet(minute))) / after, 10.0..=14.0);
        }
    }
}

#[test]
fn no_state_keeps_it_far_below_a_lasting_demand() {
    let mut trained = Run::new(GOAL);
    trained.go(ONE_DAY, |minute| quiet(minute) / 5.0);
    for size in [1e4, 1e9, 1e17] {
        let mut run = trained.clone();
        for minute in 0..60 {
            // A forecast of 0, no headroom, no sign of a rise and a vast deadband.
            let state = &mut run.forecaster;
            (state.averages.slow, state.averages.noise, state.usual_error) = (size, size, size);
            (state.regression, state.headroom, state.budget) = Default::default();
            state.regression.weights = [0.0, 0.0, 1.0, 0.0, 0.0];
            let units = run.tick(1000.0).plan.units;
            assert!(minute < 8 || units >= 9, "{units} units after {minute} minutes with {size}");
        }
    }
}

#[test]
fn a_rise_within_the_noise_widens_the_spread() {
    let mut run = Run::new(GOAL);
    run.go(ONE_DAY, flat);
    let calm = run.forecaster.averages.restarted(2000.0);
    let sample = run.forecaster.weigh(run.now(), 2000.0, &GOAL);
    let spread = |latest| run.forecaster.outlook(run.now(), &Averages { latest, ..calm }, sample, &GOAL).spread;
    assert_within(spread(2000.0 + 2.0 * calm.noise) / spread(2000.0), 1.3..=2.5);
    assert_within(spread(2000.0 - 2.0 * calm.noise) / spread(2000.0), 0.9..=1.1);
}

#[test]
fn a_daily_batch_finds_its_capacity_ready() {
    let mut run = Run::new(GOAL);
    let ticks = run.go(5.0 * ONE_DAY, batch);
    assert_within(units_at(&ticks, 8.0 * HOUR), 10..=14);
    assert_within(units_at(&ticks, 9.0 * HOUR - 6.0), 38..=46);
    assert_within(units_at(&ticks, 11.0 * HOUR), 10..=15);
}

#[test]
fn a_weekly_batch_is_learnt_too() {
    let on_mondays = |minute: f64| if minute % (7.0 * ONE_DAY) < ONE_DAY { batch(minute) } else { quiet(minute) };
    let mut run = Run::new(Goal { every: SLOT, ..GOAL });
    assert_within(units_at(&run.go(15.0 * ONE_DAY, on_mondays), 9.0 * HOUR - 10.0), 35..=50);
    assert_within(units_at(&run.go(ONE_DAY, on_mondays), 9.0 * HOUR - 10.0), 10..=14);
}

#[test]
fn an_outage_or_one_surge_is_not_expected_again_the_next_day() {
    let mut usual = Run::new(GOAL);
    usual.go(4.5 * ONE_DAY, wave);
    let start = usual.clone();
    usual.go(12.0 * HOUR, wave);
    let expected = usual.go(ONE_DAY, wave);
    for factor in [0.0, 10.0] {
        let mut run = start.clone();
        run.go(HOUR, |minute| factor * wave(minute));
        run.go(11.0 * HOUR, wave);
        for (tick, expected) in run.go(ONE_DAY, wave).iter().zip(&expected) {
            assert_within(tick.plan.forecast / expected.plan.forecast, 0.8..=1.2);
            assert_within(f64::from(tick.plan.units) - f64::from(expected.plan.units), -4.0..=14.0);
        }
    }
}

#[test]
fn surges_that_keep_coming_earn_a_reserve() {
    // Every 17 hours, so that no pattern foretells them.
    let surging = |minute: f64| if minute % (17.0 * HOUR) > 16.5 * HOUR { 8000.0 } else { 2000.0 };
    let mut run = Run::new(Goal { serve: 0.995, ..GOAL });
    run.go(4.0 * ONE_DAY, surging);
    let ticks = run.go(4.0 * ONE_DAY, surging);
    assert_within(run.unserved(&ticks), 0.001..=0.005);
}

#[test]
fn a_surge_on_a_few_days_is_a_one_off_and_on_many_is_routine() {
    let headroom_after = |days: f64| {
        // At another hour of each day, so that no pattern foretells them.
        let is_surge = |minute: f64| minute % (25.0 * HOUR) < 10.0 && minute > (12.0 - days) * 25.0 * HOUR - 1.0;
        let mut run = Run::new(Goal { every: SLOT, ..GOAL });
        last(&run.go(13.0 * ONE_DAY, |minute| if is_surge(minute) { 50_000.0 } else { quiet(minute) })).headroom
    };
    assert_within(headroom_after(3.0), 0.0..=6000.0);
    assert_within(headroom_after(8.0), 20_000.0..=50_000.0);
}

#[test]
fn it_waits_for_the_end_of_an_outage_and_longer_for_a_stricter_goal() {
    for (serve, wait) in [(0.98, 17), (0.99, 35), (0.999, 120)] {
        let mut trained = Run::new(Goal { serve, ..GOAL });
        trained.go(3.0 * ONE_DAY, quiet);
        for left in [0.0, 0.1] {
            let ticks = trained.clone().go(4.0 * HOUR, |minute| left * quiet(minute));
            assert!(ticks[..wait].iter().all(|tick| (10..=12).contains(&tick.plan.units)), "{serve}, {left}");
            assert!(ticks[wait + 30..].iter().all(|tick| tick.plan.units <= 4), "{serve}, {left}");
        }
    }
}

#[test]
fn the_end_of_a_short_outage_is_served_and_is_no_surge() {
    let mut run = Run::new(GOAL);
    let before = last(&run.go(3.0 * ONE_DAY, quiet)).units;
    run.go(30.0, |_| 0.0);
    let ticks = run.go(HOUR, quiet);
    assert!(ticks.iter().all(|tick| tick.plan.stage == Stage::Steady && tick.plan.units.abs_diff(before) <= 1));
}

#[test]
fn a_stop_that_comes_every_day_is_no_outage() {
    let by_day = |minute: f64| if minute % ONE_DAY < 12.0 * HOUR { quiet(minute) } else { 0.0 };
    let ticks = Run::new(GOAL).go(5.0 * ONE_DAY, by_day);
    assert_within(units_at(&ticks, 12.0 * HOUR + 20.0), 0..=3);
}

#[test]
fn lasting_silence_comes_to_no_units_and_any_demand_to_one() {
    assert_eq!(mean_units(&Run::new(GOAL).go(HOUR, |_| 0.0)), 0.0);
    let mut run = Run::new(GOAL);
    run.go(ONE_DAY, wave);
    let silent = last(&run.go(HOUR + 1.0, |_| -5.0));
    assert_eq!((silent.units, silent.stage), (0, Stage::Dormant));
    assert_eq!(mean_units(&run.go(2.0 * ONE_DAY, |_| 0.0)), 0.0);
    assert_within(run.tick(0.001).plan.units, 1..=5);
}

#[test]
fn the_scale_of_the_metric_makes_no_difference() {
    let units = |scale: f64| {
        mean_units(&Run::new(Goal { each: 100.0 * scale, ..GOAL }).go(3.0 * ONE_DAY, |minute| scale * wave(minute)))
    };
    let expected = units(1.0);
    for scale in [1e-6, 1e9] {
        assert_within(units(scale) / expected, 0.99..=1.01);
    }
}

#[test]
fn it_suits_fleets_of_one_and_of_thousands() {
    for (each, units) in [(5000.0, 1.0..=1.0), (1500.0, 1.5..=2.5), (0.5, 4000.0..=5000.0)] {
        let mut run = Run::new(Goal { each, ..GOAL });
        run.go(ONE_DAY, wave);
        let ticks = run.go(ONE_DAY, wave);
        assert_within(mean_units(&ticks), units);
        assert_within(run.unserved(&ticks), 0.0..=0.01);
        assert_within(changes(&ticks), 0..=80);
    }
}

#[test]
fn partial_data_can_raise_the_order_but_not_lower_it() {
    let mut run = Run::new(GOAL);
    assert_eq!(run.forecaster.plan(run.now(), 1000.0, &GOAL).units, 12);
    let units = last(&run.go(ONE_DAY, flat)).units;
    assert_eq!(run.forecaster.plan(run.now(), 0.0, &GOAL).units, units);
    let surge = run.forecaster.plan(run.now(), 9000.0, &GOAL);
    assert!(surge.units >= 90 && surge.stage == Stage::Surge, "{surge:?}");
}

#[test]
fn a_time_that_is_not_new_is_ignored() {
    let mut run = Run::new(GOAL);
    assert_eq!(run.forecaster.learnt_until(), None);
    run.go(HOUR, wave);
    let before = run.forecaster.clone();
    for ago in [MINUTE, DAY] {
        run.forecaster.learn(run.now() - ago, 1e6, &GOAL);
    }
    assert_eq!(run.forecaster, before);
    assert_eq!((before.learnt_until(), before.learnt_for()), (Some(run.now() - MINUTE), Duration::hours(1)));
}

#[test]
fn it_goes_on_after_the_clock_is_set_back() {
    let mut run = Run::new(GOAL);
    run.go(ONE_DAY, flat);
    run.elapsed = Duration::hours(12);
    assert!(run.tick(9000.0).plan.units >= 90);
    run.forecaster.rewind(run.now());
    assert_within(last(&run.go(3.0 * HOUR, quiet)).units, 10..=18);
}

#[test]
fn a_gap_is_no_surge_and_keeps_the_pattern() {
    let mut run = Run::new(GOAL);
    run.go(5.0 * ONE_DAY, batch);
    run.elapsed = run.elapsed + DAY.times(2.0);
    let ticks = run.go(9.0 * HOUR, |minute| batch(minute) + 1000.0);
    assert_within(ticks[0].plan.units, 20..=25);
    assert_within(units_at(&ticks, 9.0 * HOUR - 6.0), 47..=57);
    assert_eq!(run.forecaster.learnt_for(), Duration::hours(5 * 24 + 9));
}

#[test]
fn the_order_from_before_a_long_gap_raises_nothing() {
    let mut run = Run::new(GOAL);
    run.go(ONE_DAY, flat);
    let before = last(&run.go(20.0, |_| 20_000.0)).units;
    let partial = |run: &Run, demand| run.forecaster.plan(run.now(), demand, &GOAL).units;
    run.elapsed = run.elapsed + Duration::minutes(10);
    assert_eq!(partial(&run, 1000.0), before);

    run.elapsed = run.elapsed + Duration::hours(3);
    assert_within(partial(&run, 1000.0), 10..=22);
    assert_within(partial(&run, 9000.0), 90..=110);
    let ticks = run.go(HOUR, quiet);
    assert!(ticks.iter().all(|tick| (10..=22).contains(&tick.plan.units)));
}

#[test]
fn edits_act_soon_and_keep_the_pattern() {
    let mut trained = Run::new(GOAL);
    trained.go(5.0 * ONE_DAY + 8.0 * HOUR, batch);
    let edited = |goal| Run { goal, ..trained.clone() }.go(HOUR, batch);
    let halved = edited(Goal { each: 50.0, ..GOAL });
    assert_within(halved[0].plan.units, 20..=28);
    assert_within(units_at(&halved, 9.0 * HOUR - 6.0), 76..=92);
    assert_within(units_at(&edited(Goal { startup: Duration::minutes(20), ..GOAL }), 9.0 * HOUR - 21.0), 38..=46);
    assert_within(units_at(&edited(Goal { every: Duration::seconds(15), ..GOAL }), 9.0 * HOUR - 5.25), 38..=46);

    let mut run = Run::new(Goal { serve: 0.97, ..GOAL });
    let before = last(&run.go(ONE_DAY, flat)).headroom;
    run.goal.serve = 0.999;
    assert!(run.tick(2000.0).plan.headroom > before + 200.0);
}

#[test]
fn no_input_makes_it_panic() {
    let demands = [0.0, f64::MAX, -1.0, f64::MIN_POSITIVE, 1e12, 0.001, f64::NAN, f64::INFINITY];
    let spans = [Duration::ZERO, Duration::seconds(1), MINUTE, DAY, Duration::from_micros(i64::MAX)];
    let mut draws = (0..).map(random);
    let mut pick = |count: usize| (draws.next().unwrap() * count as f64) as usize % count;
    let (mut forecaster, mut now) = (Forecaster::default(), Time::MIN);
    for _ in 0..300 {
        let (startup, every) = (spans[pick(5)], spans[pick(5)]);
        let goal = Goal { each: demands[pick(8)], serve: [0.0, 0.99, 1.0][pick(3)], startup, every };
        for _ in 0..20 {
            now = now + spans[pick(4)];
            forecaster.learn(now, demands[pick(8)], &goal);
            assert!(forecaster.is_sound());
            let plan = forecaster.plan([now, Time::MIN, Time::MAX][pick(3)], demands[pick(8)], &goal);
            assert!(plan.forecast.is_finite() && plan.headroom.is_finite());
        }
    }
}

#[test]
fn it_recovers_from_a_damaged_record() {
    let mut trained = Run::new(GOAL);
    trained.go(3.0 * ONE_DAY, flat);
    let damages: [fn(&mut Forecaster, f64); 10] = [
        |state, bad| state.averages.level = bad,
        |state, bad| state.each = bad,
        |state, bad| state.order.surplus = bad,
        |state, bad| state.regression.products[2][2] = bad,
        |state, bad| state.regression.weights[0] = bad,
        |state, bad| state.headroom.unserved = [[bad as f32; _]; _],
        |state, bad| state.budget.days[0].spent = bad,
        |state, bad| state.budget.worst_burst = bad,
        |state, bad| state.pending.entries[0].forecast = bad as f32,
        |state, _| state.history.slots.fill(u16::MAX),
    ];
    for (index, damage) in damages.iter().enumerate() {
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let mut run = trained.clone();
            damage(&mut run.forecaster, bad);
            let units = last(&run.go(6.0 * HOUR, flat)).units;
            assert!((22..=32).contains(&units), "{units} units after damage {index} with {bad}");
        }
    }
}

#[test]
fn the_state_is_small() {
    assert_within(size_of::<Forecaster>(), 0..=7500);
}
