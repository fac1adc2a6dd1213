//! Chains of frames, and the cells that they are made of.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::compression::{compress, decompress};
use super::super::frame::{EncodedFrame, Encoder, Member, Replay};
use super::super::{Error, FORMAT, cells, requests};
use super::{Golden, samples};
use crate::decision::{Detail, Subject};
use crate::engine::States;
use crate::evidence::{Grade, Provenance, Unknown, Value};
use crate::metrics::Labels;
use crate::policy::{EventKind, Kind};
use crate::rules::Instance;
use crate::time::Time;

fn encode(encoder: &mut Encoder, position: u32, states: &States) -> EncodedFrame {
    let rules = states.rules.iter().map(|(name, state)| Member::Rule(name, state));
    let targets = states.targets.iter().map(|(name, state)| Member::Target(name, state));
    let watchdogs = states.watchdogs.iter().map(|(name, state)| Member::Watchdog(name, state));
    let alerts = states.alerts.iter().map(|(name, state)| Member::Alert(name, state));
    encoder.encode(position, rules.chain(targets).chain(watchdogs).chain(alerts))
}

fn key(states: &States) -> Vec<u8> {
    encode(&mut Encoder::default(), 0, states).data
}

fn take(replay: &mut Replay, format: u32, data: &[u8]) -> Result<States, Error> {
    replay.take(format, data)?;
    replay.states(|_, _| true)
}

fn decode_key(format: u32, data: &[u8]) -> Result<States, Error> {
    take(&mut Replay::default(), format, data)
}

fn labels(number: usize) -> Labels {
    Labels::new([("n", &*number.to_string())]).unwrap()
}

fn instance(number: f64, second: u32) -> Instance {
    let newest = Time::from_seconds(second.into());
    let mut instance = Instance::new(Ok(Value { number, from: Provenance { newest, partial: None } }));
    instance.newest = newest;
    instance
}

/// The first is a key, and each other a change from the one before.
#[test]
fn frames_have_their_golden_bytes() {
    let (mut golden, mut encoder, mut replay) = (Golden::default(), Encoder::default(), Replay::default());
    for (position, (name, states)) in (0..).zip(samples::frames()) {
        let data = encode(&mut encoder, position, &states).data;
        for decoded in [take(&mut replay, FORMAT, &data), decode_key(FORMAT, &key(&states))] {
            assert_eq!(format!("{:?}", decoded.unwrap()), format!("{states:?}"), "{name}");
        }
        golden.note(&name, &decompress(&data).unwrap());
    }
    insta::assert_snapshot!("frames", golden.0);
}

#[test]
fn requests_have_their_golden_bytes() {
    let (mut golden, time) = (Golden::default(), samples::now());
    let subject = Subject { time, kind: Kind::Rule, name: &"load".into(), labels: &labels(1) };
    let sample = [EventKind::Add, EventKind::Reduce]
        .map(|event| Some(subject.decides(event, Detail::Request { value: -0.0, step: 2 }, "why".into())));
    let data = requests::encode(sample.iter().flatten());
    let decode = |wanted| requests::decode(FORMAT, &data, time, wanted);
    golden.check("requests", &sample.to_vec(), &decompress(&data).unwrap(), |_| decode(None));
    insta::assert_snapshot!("requests", golden.0);
    assert_eq!(decode(Some("other")).unwrap(), [None, None]);
}

#[test]
fn a_chain_follows_instances_that_come_go_and_change() {
    let (mut random, mut encoder, mut replay) = (fastrand::Rng::with_seed(1), Encoder::default(), Replay::default());
    let mut all: Vec<(Labels, Instance)> = Vec::new();
    for tick in 0..60 {
        let leaves = [0.0, 0.0, 0.01, 0.5, 1.0][random.usize(..5)];
        all.retain(|_| random.f64() >= leaves);
        let newcomers = [0, 1, cells::BLOCK, 400][random.usize(..4)];
        all.extend((0..newcomers).map(|number| (labels(tick as usize * 1_000 + number), instance(1.0, tick))));
        for (_, own) in all.iter_mut().step_by(random.usize(1..300)) {
            *own = instance(random.f64() - 0.5, tick);
        }
        if tick % 7 == 0 {
            random.shuffle(&mut all);
        }
        let states = samples::rule_frame(all.iter().cloned().collect());
        let decoded = take(&mut replay, FORMAT, &encode(&mut encoder, tick % 25, &states).data).unwrap();
        assert!(format!("{decoded:?}") == format!("{states:?}"), "tick {tick}");
    }
}

#[test]
fn a_frame_is_as_large_as_what_has_changed() {
    let mut encoder = Encoder::default();
    let mut next = |position: u32, first: usize, last_value: f64| {
        let value = |number| if number == 9_999 { last_value } else { 7.0 };
        let instances = (first..10_000).map(|number| (labels(number), instance(value(number), position)));
        let EncodedFrame { data, is_idle } = encode(&mut encoder, position, &samples::rule_frame(instances.collect()));
        (data.len(), is_idle)
    };
    assert!(matches!(next(0, 0, 7.0), (20_000.., false)));
    assert!(matches!(next(1, 0, 7.0), (..400, true)));
    assert!(matches!(next(2, 0, 8.0), (..500, false)));
    assert!(matches!(next(3, 1, 8.0), (..600, false)));
}

#[test]
fn a_frame_that_is_cut_short_altered_or_out_of_turn_is_an_error() {
    let (mut encoder, states) = (Encoder::default(), &samples::frames()[0].1);
    let [sound, _, third] = [0, 1, 2].map(|position| encode(&mut encoder, position, states).data);
    for at in 0..sound.len() {
        assert!(decode_key(FORMAT, &sound[..at]).is_err(), "cut at {at}");
        let mut altered = sound.clone();
        altered[at] ^= 0xff;
        // Snappy may copy the same bytes from elsewhere.
        let is_harmless = decompress(&altered).ok() == decompress(&sound).ok();
        assert!(is_harmless || decode_key(FORMAT, &altered).is_err(), "altered at {at}");
    }
    assert!(matches!([decode_key(0, &sound), decode_key(99, &sound)], [Err(Error::NoFormat), Err(Error::Newer(99))]));
    let mut replay = Replay::default();
    assert!(take(&mut replay, FORMAT, &sound).is_ok() && take(&mut replay, FORMAT, &third).is_err());
    assert!(replay.states(|_, _| true).is_err());
}

#[test]
fn damage_that_passes_the_checksum_is_an_error_or_other_numbers() {
    let plain = decompress(&key(&samples::frames()[0].1)).unwrap();
    let mut errors = 0;
    for (at, bits) in (0..plain.len()).flat_map(|at| [(at, 0x01), (at, 0xff)]) {
        let mut altered = plain.clone();
        altered[at] ^= bits;
        errors += usize::from(decode_key(FORMAT, &compress(&altered)).is_err());
    }
    assert!(errors > plain.len() / 4);
}

#[test]
fn a_large_frame_has_each_reason_once_and_recalls_it_in_words() {
    let unknown = |number: usize| Unknown::NoSeries(format!("m{}", number % 2).into());
    let instances = (0..10_000).map(|number| (labels(number), Instance::new(Err(unknown(number)))));
    let bytes = key(&samples::rule_frame(instances.collect()));
    assert_eq!(String::from_utf8_lossy(&decompress(&bytes).unwrap()).matches("no series of").count(), 2);
    assert_eq!(
        decode_key(FORMAT, &bytes).unwrap().rules["r"].instances.get(&labels(9_999)).unwrap().value(),
        Err(Unknown::Recalled(unknown(1).to_string().into(), Grade::Unknown))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_number_comes_back_from_its_cell(bits: u64, thousandths: i64, shift in 0..64_u32) {
        for number in [f64::from_bits(bits), (thousandths >> shift) as f64 / 1000.0, -0.0, f64::NEG_INFINITY] {
            let back = cells::to_number(cells::of_number(number));
            prop_assert!(back.to_bits() == number.to_bits() || (back.is_nan() && number.is_nan()));
        }
    }

    #[test]
    fn any_cells_come_back_from_their_bytes(all: Vec<i64>, shift in 0..64_u32) {
        let column: Vec<u64> = all.iter().map(|cell| (cell >> shift).cast_unsigned()).collect();
        let (mut bytes, mut back) = (Vec::new(), vec![0; column.len()]);
        cells::pack(&column, &mut bytes);
        cells::add(&mut &*bytes, &mut back).unwrap();
        prop_assert_eq!(back, column);
    }
}
