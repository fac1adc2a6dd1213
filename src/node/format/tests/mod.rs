//! Golden bytes. Those of the current format are snapshots of the `samples`; those of format 1 are in `format-1.txt`.

mod frames;
mod rollups;
mod samples;

use std::fmt::Debug;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::compression::{compress, decompress};
use super::records::{self, Record, Space, decode_name, encode_name};
use super::{Error, FORMAT, frame, handover, labels, ladder, policy_texts, undo};
use crate::metrics::Labels;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

/// A line of bytes for each sample.
#[derive(Default)]
struct Golden(String);

impl Golden {
    fn note(&mut self, name: &str, bytes: &[u8]) {
        self.0.push_str(&format!("{name}: {}\n", hex(bytes)));
    }

    /// Notes the bytes of a sample, which must decode to it again.
    fn check<T: Debug>(&mut self, name: &str, sample: &T, bytes: &[u8], decode: impl Fn(&[u8]) -> Result<T, Error>) {
        assert_eq!(format!("{:?}", decode(bytes).unwrap()), format!("{sample:?}"), "{name}");
        self.note(name, bytes);
    }
}

#[test]
fn records_have_their_golden_bytes() {
    use records::{alert, control, desk, message, revision, roster, stream, target, watchdog};
    let (mut golden, now) = (Golden::default(), samples::now());
    golden.check("name key", &"web".into(), &encode_name("web"), decode_name);
    let state = samples::target();
    golden.check("target", &state, &target::encode(&state), |bytes| target::decode(bytes, now));
    let state = samples::watchdog();
    golden.check("watchdog", &state, &watchdog::encode(&state), |bytes| watchdog::decode(bytes, now));
    let state = samples::alert();
    golden.check("alert", &state, &alert::encode(&state), |bytes| alert::decode(bytes, now));
    golden.check("stream", &Some(now), &stream::encode(now), stream::decode);
    let clock = records::clock::ClockRecord {
        aged: now,
        written: now,
        passed: samples::now(),
        revision: 7,
        activity_complete_from: now,
    };
    golden.check("clock", &clock, &records::clock::encode(clock), records::clock::decode);
    let state = samples::roster();
    golden.check("roster", &state, &roster::encode(&state), roster::decode);
    for (name, key, record) in samples::desk() {
        golden.check(&format!("desk {name} key"), &key, &desk::encode_key(&key), desk::decode_key);
        golden.check(&format!("desk {name}"), &record, &desk::encode(&record), desk::decode);
    }
    golden.note("message key", &message::encode_key(300));
    for (name, sample) in samples::messages() {
        golden.check(&format!("message {name}"), &sample, &message::encode(&sample), message::decode);
    }
    let orders = samples::forgettings();
    golden.check("forgettings", &orders, &control::encode_forgettings(&orders), control::decode_forgettings);
    golden.check("revision key", &300, &revision::encode_key(300), revision::decode_key);
    for sample in samples::revisions() {
        golden.check(&format!("revision {}", sample.cause), &sample, &revision::encode(&sample), revision::decode);
    }
    insta::assert_snapshot!("records", golden.0);
}

// The golden bytes are those before compression, which another version of the compressor may do differently.

#[test]
fn policy_texts_have_their_golden_bytes() {
    let mut golden = Golden::default();
    let files = samples::policy_texts();
    let plain = decompress(&policy_texts::encode(&files)).unwrap();
    golden.check("policy texts", &files, &plain, |plain| policy_texts::decode(FORMAT, &compress(plain)));
    let file = undo::encode(&samples::undo()).unwrap();
    golden.check("undo", &samples::undo(), &super::state_file::unwrap(&file).unwrap().1, |_| undo::decode(&file));
    insta::assert_snapshot!("history", golden.0);
}

#[test]
fn a_piece_of_a_window_has_its_golden_bytes() {
    use records::window;
    let (mut golden, (key, piece)) = (Golden::default(), samples::window_piece());
    golden.check("key", &("slow".into(), key), &window::encode_key("slow", &key), window::decode_key);
    let plain = decompress(&window::encode(&piece)).unwrap();
    golden.check("piece", &piece, &plain, |plain| window::decode(&compress(plain)));
    // All markers are NaN, and so print alike.
    let markers = |piece: &crate::readings::WindowPiece| -> Vec<_> {
        piece.series[0].points.iter().map(|point| point.marker()).collect()
    };
    assert_eq!(markers(&window::decode(&compress(&plain)).unwrap()), markers(&piece));
    insta::assert_snapshot!("window", golden.0);
}

#[test]
fn a_forecast_has_its_golden_bytes() {
    use records::forecast;
    let (mut golden, (key, sample)) = (Golden::default(), samples::forecast());
    let bytes = forecast::encode_key("slow", &key);
    golden.check("key", &("slow".into(), key), &bytes, forecast::decode_key);
    golden.check("forecast", &sample, &forecast::encode(&sample), forecast::decode);
    // Most of it is tables that the sample leaves empty.
    let zeros = regex::Regex::new("0{32,}").unwrap();
    let short = zeros.replace_all(&golden.0, |run: &regex::Captures| format!("({} zeros)", run[0].len()));
    insta::assert_snapshot!("forecast", short);
}

#[test]
fn a_handover_has_its_golden_bytes_and_is_no_base64_to_format_1() {
    let (mut golden, sample) = (Golden::default(), samples::handover());
    let text = handover::encode(&sample);
    assert!(BASE64_STANDARD.decode(&text).is_err());
    let base64 = text.strip_prefix(&format!("{FORMAT}:")).unwrap();
    let plain = decompress(&BASE64_STANDARD.decode(base64).unwrap()).unwrap();
    golden.check("handover", &sample, &plain, |_| handover::decode(&text));
    insta::assert_snapshot!("handover", golden.0);
    assert!(matches!(handover::decode("99:anything"), Err(Error::Newer(99))));
}

/// The lines of `format-1.txt`: a name, and a value or a key and a value.
fn format_1() -> Vec<(&'static str, Vec<Vec<u8>>)> {
    let lines = include_str!("format-1.txt").lines().filter(|line| !line.starts_with('#'));
    let parts = lines.map(|line| line.split_once(": ").unwrap());
    parts.map(|(name, parts)| (name, parts.split(' ').map(unhex).collect())).collect()
}

/// Takes a line of format 1 up the ladder, and decodes the result.
fn climb(name: &str, parts: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Error> {
    let first = parts[0].clone();
    let space = match name.split(' ').next().unwrap() {
        "frame" => {
            let mut replay = frame::Replay::default();
            replay.take(1, &compress(&first))?;
            return replay.states(|_, _| true).and(Ok(vec![ladder::frame(1, first)?]));
        }
        "policy" => return policy_texts::decode(1, &compress(&first)).and(Ok(vec![ladder::policy_texts(1, first)?])),
        "handover" => {
            handover::decode(&BASE64_STANDARD.encode(compress(&first)))?;
            return Ok(vec![ladder::handover(1, first)?]);
        }
        "target" => Space::Target,
        "watchdog" => Space::Watchdog,
        "alert" => Space::Alert,
        "stream" => Space::Stream,
        "desk" => Space::Desk,
        "letter" => Space::Message,
        other => panic!("no record is called {other}"),
    };
    let records = ladder::record(1, Record { space, key: first, value: parts[1].clone() })?;
    Ok(records.into_iter().map(decodes).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The key and the value of a record, if it can be read.
fn decodes(Record { space, key, value }: Record) -> Result<Vec<Vec<u8>>, Error> {
    let now = samples::now();
    match space {
        Space::Target => drop(records::target::decode(&value, now)?),
        Space::Watchdog => drop(records::watchdog::decode(&value, now)?),
        Space::Alert => drop(records::alert::decode(&value, now)?),
        Space::Stream => drop(records::stream::decode(&value)?),
        Space::Roster => drop(records::roster::decode(&value)?),
        Space::Desk => drop(records::desk::decode(&value)?),
        Space::Message => drop(records::message::decode(&value)?),
        Space::Window | Space::Clock | Space::Forgettings | Space::Revision | Space::Forecast => {
            panic!("format 1 has no such record")
        }
    }
    // Under any other key, a migrated record would never be replaced or deleted.
    let own_key = match space {
        Space::Target | Space::Watchdog | Space::Alert | Space::Stream | Space::Roster => {
            encode_name(&decode_name(&key)?)
        }
        Space::Desk => records::desk::encode_key(&records::desk::decode_key(&key)?),
        Space::Message | Space::Window | Space::Clock | Space::Forgettings | Space::Revision | Space::Forecast => {
            records::message::encode_key(300)
        }
    };
    if key != own_key {
        return Err(Error::Missing("a canonical key"));
    }
    Ok(vec![key, value])
}

#[test]
fn format_1_climbs_the_ladder() {
    let mut golden = Golden::default();
    for (name, parts) in format_1() {
        let climbed = climb(name, &parts).unwrap_or_else(|error| panic!("{name}: {error}"));
        for record in climbed.chunks(2) {
            let (value, keys) = record.split_last().unwrap();
            for key in keys {
                golden.note(&format!("{name} key"), key);
            }
            golden.note(name, value);
        }
    }
    insta::assert_snapshot!("from_format_1", golden.0);
}

#[test]
fn format_1_that_is_cut_short_is_an_error() {
    for (name, mut parts) in format_1() {
        while parts.last_mut().unwrap().pop().is_some() {
            assert!(climb(name, &parts).is_err(), "{name}");
        }
    }
}

#[test]
fn a_label_set_may_be_as_large_as_a_join_makes_it_and_must_be_sorted() {
    let many = |prefix: &str| {
        let names: Vec<String> = (0..64).map(|number| format!("{prefix}{number}")).collect();
        Labels::new(names.iter().map(|name| (name.as_str(), "x"))).unwrap()
    };
    let joined = many("a").union(&many("b"));
    assert_eq!(labels::decode(&labels::encode(&joined)).unwrap(), joined);
    let mut delimited = Vec::new();
    labels::append_delimited(&joined, &mut delimited);
    assert_eq!(labels::take_delimited(&mut &*delimited).unwrap(), labels::encode(&joined));
    assert!(labels::decode(b"\x01b\x01x\x01a\x01x").is_err());
    assert!(labels::decode(b"\x01a\x09x").is_err());
}
