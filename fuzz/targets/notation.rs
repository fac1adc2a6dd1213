//! A series stays within its room, and is written as it is read.
#![no_main]

use trimtab::formats::notation::{read, spell, write};

const ROOM: usize = 1000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(steps) = read(text, ROOM) else { return };
    assert!(steps.len() <= ROOM);
    if steps.last().is_some_and(|&(position, _)| position < u64::MAX / 2) {
        let again = read(&write(&steps).join(" "), ROOM).unwrap();
        assert_eq!(again.len(), steps.len());
        for (a, b) in again.into_iter().zip(steps) {
            // NaN does not equal itself.
            assert!(a.0 == b.0 && (a.1 == b.1 || spell(a.1) == spell(b.1)), "{a:?} {b:?}");
        }
    }
});
