//! A margin is printed as it is read, and gives a number for a number.
#![no_main]

use trimtab::policy::Margin;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(margin) = text.parse::<Margin>() else { return };
    assert_eq!(margin.to_string().parse(), Ok(margin));
    for value in [0.0, 1.0, -200.0] {
        assert!(!margin.apply(value).is_nan(), "{value} {margin}");
        assert!(margin.undo(value).is_none_or(f64::is_finite));
    }
});
