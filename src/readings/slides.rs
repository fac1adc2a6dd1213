//! The slides that follow the long windows on one series.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::evidence::{Cadence, Milestones, Pace, Spacing};
use crate::metrics::{Point, Running, Sampling, Slide, Synthesis};
use crate::time::Duration;

/// A function, with the length of its window and the samples that it takes.
pub(super) type WindowFunction = (Duration, Synthesis, Sampling);

/// Readers move them, since they change no result. A copy of the series starts without any.
#[derive(Default)]
pub(super) struct Slides(Mutex<Lists>);

/// Each slide after all that it depends on.
#[derive(Default)]
struct Lists {
    functions: Vec<(WindowFunction, Slide<Sampling, Running>)>,
    paces: Vec<((Duration, Cadence), Slide<Milestones, Pace>)>,
}

impl Slides {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// None where the samples have to be looked at.
    pub fn result(
        &self,
        key @ (_, function, sampling): WindowFunction,
        points: &[Point],
        range: Range<usize>,
    ) -> Option<f64> {
        let new = || Some(Slide::new(sampling, Running::new(function)?));
        find_or_add(&mut self.lists().functions, key, new)?.result(sampling, points, range)
    }

    pub fn spacing(
        &self,
        window: Duration,
        cadence: Cadence,
        points: &[Point],
        range: Range<usize>,
    ) -> Option<Spacing> {
        let key = (window, Cadence { delay: Duration::ZERO, ..cadence });
        find_or_add(&mut self.lists().paces, key, || Some(Pace::slide(cadence)))?.spacing(cadence, points, range)
    }

    /// See [`Slide::before_dropping`]. One that nobody moves any more runs empty, and goes.
    pub fn before_dropping(&self, points: &[Point], count: usize) {
        let Lists { functions, paces } = &mut *self.lists();
        functions.retain_mut(|(_, slide)| {
            slide.before_dropping(points, count);
            !slide.is_empty()
        });
        paces.retain_mut(|(_, slide)| {
            slide.before_dropping(points, count);
            !slide.is_empty()
        });
    }

    /// See [`Slide::before_changing`].
    pub fn before_changing(&self, points: &[Point], position: usize) {
        let Lists { functions, paces } = &mut *self.lists();
        for (_, slide) in functions {
            slide.before_changing(points, position);
        }
        for (_, slide) in paces {
            slide.before_changing(points, position);
        }
    }
}

fn find_or_add<K: PartialEq, V>(list: &mut Vec<(K, V)>, key: K, new: impl FnOnce() -> Option<V>) -> Option<&mut V> {
    let (_, value) = match list.iter().position(|(own, _)| *own == key) {
        Some(position) => &mut list[position],
        None => {
            let value = new()?;
            list.reserve_exact(1);
            list.push_mut((key, value))
        }
    };
    Some(value)
}

impl Clone for Slides {
    fn clone(&self) -> Slides {
        Slides::default()
    }
}

impl std::fmt::Debug for Slides {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Slides")
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;
    use crate::evidence::Window;
    use crate::metrics::{Labels, MANY_ENTRIES, Marker};
    use crate::readings::Series;
    use crate::time::Time;

    fn second(second: i64) -> Time {
        Time::default() + Duration::seconds(second)
    }

    /// A counter with noise, which now and then stalls, falls, comes late, is no number, fails or is cut off.
    fn disturb(series: &mut Series, now: &mut i64, level: &mut f64, random: &mut fastrand::Rng) {
        *now += [1, 1, 1, 1, 2, 40][random.usize(..if *now % 900 < 100 { 6 } else { 5 })];
        *level = [*level + random.f64() * 1e3, *level * 0.97, 0.1][random.usize(..60).saturating_sub(57)];
        let time = second(*now);
        match random.usize(..60) {
            0 => drop(series.insert(Point::sample(second(*now - random.i64(..30).abs() % 30), *level), random.bool())),
            1 | 2 => drop(series.insert(Point::sample(time, f64::NAN), false)),
            3 => drop(series.insert(Point::sample(time, -1.0), false)),
            4 => series.mark(time, Marker::Failed, None),
            5 => series.cut_off(second(*now - 4), Time::MIN, Marker::Ended, None),
            6 => drop(series.insert(Point::sample(second(*now + 3), *level), false)),
            _ => drop(series.insert(Point::sample(time, *level), false)),
        }
    }

    #[test]
    fn a_slide_gives_to_the_last_bit_what_a_look_at_all_entries_gives() {
        let length = Duration::seconds(2_200);
        for (seed, name) in Synthesis::VARIANTS.iter().enumerate() {
            let function: Synthesis = name.parse().unwrap();
            let (mut random, mut series) = (fastrand::Rng::with_seed(seed as u64), Series::new(None));
            let every = (seed % 2 == 0).then_some(Duration::seconds(2));
            let sampling = Sampling { reads_a_counter: function.reads_a_counter(), every };
            let max_age = Some(Duration::seconds(20));
            let cadence = Cadence { max_age, are_events: false, delay: Duration::ZERO, function: Some(function) };
            let (mut now, mut level, mut slid) = (0, 1e9, 0);
            while now < 6_000 {
                disturb(&mut series, &mut now, &mut level, &mut random);
                series.trim(second(now) - length, 8, second(now));
                // A reader may also look back a little.
                let end = second(now - random.i64(0..20).saturating_sub(16).max(0));
                let range = series.range(end - length, end, 0);
                if range.len() < MANY_ENTRIES || random.usize(..8) > 0 {
                    continue;
                }
                if let Some(result) = series.slid_result((length, function, sampling), range.clone()) {
                    let scanned = function.apply(series.samples(range, sampling), length);
                    assert_eq!(Some(result.to_bits()), scanned.map(f64::to_bits), "{name} at {now}");
                    slid += 1;
                }
                let range = series.range(end - length, end, Cadence::entries_before(Some(function)));
                let window = Window::new(&"m".into(), (end - length, end), Time::MIN, cadence, Vec::new());
                let entries = &series.points()[range.clone()];
                let judge = |spacing| window.judge(Labels::none(), entries, end, Vec::new(), |_| spacing);
                let spacing = series.slid_spacing(length, cadence, range).unwrap();
                assert_eq!(judge(Some(spacing)), judge(None), "{name} at {now}");
            }
            assert_eq!(slid > 100, Running::new(function).is_some(), "{name}");
        }
    }
}
