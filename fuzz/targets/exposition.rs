//! Pages, with NUL between them. What a parser remembers of earlier pages must never change what it reads.
#![no_main]

use trimtab::formats::LineError;
use trimtab::formats::exposition::{Batch, Page, Parser};
use trimtab::metrics::Wanted;
use trimtab::time::Time;

/// As text, since NaN does not equal itself. Metrics come in the order in which the parser first met them.
fn shown(read: &Result<Batch, LineError>) -> String {
    let in_order = |batch: &Batch| {
        let mut samples = batch.samples.clone();
        samples.sort_by_key(|sample| sample.metric.clone());
        (samples, batch.unread)
    };
    format!("{:?}", read.as_ref().map(in_order))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(pages) = trimtab::formats::decode(bytes) else { return };
    let wanted: Wanted = ["a", "b", "a b"].into_iter().map(Into::into).collect();
    let time = Time::from_seconds(1.8e9);
    let parser = |strict| if strict { Parser::default() } else { Parser::for_instance("here".into()) };
    for strict in [true, false] {
        let mut veteran = parser(strict);
        for text in pages.split('\0') {
            let page = Page { text, content_type: "", time, latest: time, strict };
            let read = veteran.parse(&page, &wanted);
            assert_eq!(shown(&read), shown(&parser(strict).parse(&page, &wanted)));
            match read {
                Ok(batch) => assert!(batch.samples.iter().all(|s| wanted.contains(&s.metric) && s.time <= time)),
                Err(error) => assert!((1..=text.split('\n').count()).contains(&error.line)),
            }
        }
    }
});
