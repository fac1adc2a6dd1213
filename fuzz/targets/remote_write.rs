//! An uncompressed request, and its retry. Only wanted samples come out, and none from the future.
#![no_main]

use trimtab::formats::remote_write::{ScrapeTargets, parse};
use trimtab::metrics::Wanted;
use trimtab::time::{Duration, Time};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let wanted: Wanted = ["a", "b"].into_iter().map(Into::into).collect();
    let (start, mut targets) = (Time::from_seconds(1.8e9), ScrapeTargets::default());
    for now in [start, start + Duration::minutes(1), start + Duration::hours(48)] {
        let Ok(request) = parse(body, &wanted, now) else { return };
        let count = request.batch.samples.len();
        let batch = targets.interpret(now, request);
        assert!(batch.samples.len() >= count);
        assert!(batch.samples.iter().all(|sample| wanted.contains(&sample.metric) && sample.time <= now));
    }
});
