//! The golden bytes of a roll-up, and what the positions in them mean.

use super::super::compression::decompress;
use super::super::{Error, FORMAT, rollup};
use super::Golden;
use crate::evidence::Grade;
use crate::metrics::Labels;
use crate::policy::Kind;
use crate::time::Time;
use crate::views::kinds::{PolicyView, with_view};
use crate::views::{Column, Extremes, Rollup};

fn sample() -> Rollup {
    let [first, last] = [1_000.0, 1_015.0].map(Time::from_seconds);
    let column = |grade| Column {
        lines: [Some((1.0, 2.0)), Some((3.0, 4.0)), None, Some((5.0, 6.0))],
        zone: Some((f64::NEG_INFINITY, 7.0)),
        grade,
        trouble: grade == Grade::Partial,
    };
    let mut rollup = Rollup::between(first, last);
    rollup.layout.policies.insert((Kind::Rule, "load".into()));
    let unnamed = Some(column(Grade::Unknown).into());
    rollup.extremes.push(Extremes { first, last, has_gap: true, most_at_once: 2, places: 3, unnamed });
    for grade in [Grade::Whole, Grade::Idle, Grade::Partial] {
        rollup.layout.push(0, Labels::new([("is", &*grade.to_string())]).unwrap());
        rollup.columns.push(column(grade));
    }
    rollup
}

#[test]
fn a_rollup_has_its_golden_bytes() {
    let (mut golden, encoded) = (Golden::default(), rollup::encode(&sample()));
    let decode = |format| rollup::decode(format, &encoded, |_, _| true);
    let rollup::Stored { layout, numbers } = prost::Message::decode(&*encoded.data).unwrap();
    golden.note("layout", &decompress(&layout).unwrap());
    golden.check("numbers", &sample(), &decompress(&numbers).unwrap(), |_| decode(FORMAT));
    insta::assert_snapshot!("rollup", golden.0);
    assert!(matches!([decode(1), decode(99)], [Err(Error::NoFormat), Err(Error::Newer(99))]));
}

/// A line may be renamed, or added at the end. Any other change needs a step in the ladder.
#[test]
fn stored_lines_and_kinds_keep_their_meaning() {
    let legend = |kind: Kind| {
        let lines: Vec<_> = with_view!(kind, V => V::LEGEND).lines.iter().map(|(name, _)| *name).collect();
        format!("{kind}: {}", lines.join(", "))
    };
    let legends: Vec<_> = Kind::ALL.into_iter().filter(|kind| kind.ticks()).map(legend).collect();
    let pinned = [
        "rule: value, add threshold, reduce threshold, forecast",
        "target: capacity, max, min, observed",
        "watchdog: depth, arms above",
        "alert: state",
    ];
    assert_eq!(legends, pinned);
}
