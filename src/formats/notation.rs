//! The values of a series in promtool's notation: `1+2x4 _x3 5x3 stale`.

use super::quoted;
use super::records::observation;
use crate::metrics::Observation;

/// Stops a few characters from standing for gigabytes. Gaps cost nothing, and do not count.
pub const MOST_SAMPLES: usize = 5_000_000;

/// A value, and how many intervals after the start it comes.
pub type Step = (u64, Observation);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NotationError {
    #[error("{} is not a value such as 5, 5x3, 1+2x4, 9-1x4, _, _x3 or stale", quoted(.0))]
    BadWord(String),
    #[error("the series of a file expand to more than {MOST_SAMPLES} samples")]
    TooMany,
}

/// The samples that the text stands for, if they are no more than `room`.
pub fn read(text: &str, room: usize) -> Result<Vec<Step>, NotationError> {
    let mut steps = Vec::new();
    let mut position = 0u64;
    for word in text.split_whitespace() {
        let unreadable = || NotationError::BadWord(word.into());
        let (head, times) = match word.split_once('x') {
            Some((head, times)) => (head, Some(times.parse::<u64>().map_err(|_| unreadable())?)),
            None => (word, None),
        };
        // As in promtool, `_x3` is three gaps, but `5x3` is a value and three more.
        if head == "_" {
            position = position.saturating_add(times.unwrap_or(1));
            continue;
        }
        let (first, rise) = match times {
            None => (observation(head).map_err(|_| unreadable())?, 0.0),
            Some(_) => progression(head).ok_or_else(unreadable)?,
        };
        let more = times.unwrap_or(0);
        if more >= (room - steps.len()) as u64 {
            return Err(NotationError::TooMany);
        }
        steps.push((position, first));
        if let Observation::Number(first) = first {
            for index in 1..=more {
                steps.push((position.saturating_add(index), Observation::Number(first + rise * index as f64)));
            }
        }
        position = position.saturating_add(more + 1);
    }
    Ok(steps)
}

/// `1+2` as its first value and its rise. A sign may also belong to an exponent.
fn progression(text: &str) -> Option<(Observation, f64)> {
    let splits = text.match_indices(['+', '-']).take(4).map(|(at, _)| text.split_at(at));
    splits
        .chain([(text, "0")])
        .find_map(|(first, rise)| Some((Observation::Number(first.parse().ok()?), rise.parse().ok()?)))
}

/// A value as it reads back exactly.
pub fn spell(value: Observation) -> String {
    match value {
        Observation::Number(number) => format!("{number:?}").trim_end_matches(".0").into(),
        Observation::Ended => "stale".into(),
        Observation::Failed => "NaN".into(),
    }
}

/// The words for steps at rising positions.
pub fn write(steps: &[Step]) -> Vec<String> {
    let mut words = Vec::new();
    let mut next = 0;
    for run in steps.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1 && a.1 != Observation::Ended) {
        let (position, value) = run[0];
        match position.saturating_sub(next) {
            0 => {}
            1 => words.push("_".into()),
            gaps => words.push(format!("_x{gaps}")),
        }
        words.push(if run.len() == 1 { spell(value) } else { format!("{}x{}", spell(value), run.len() - 1) });
        next = position + run.len() as u64;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_expands_as_promtool_does() {
        for (text, expanded) in [
            ("1+2x4", "1 3 5 7 9"),
            ("5x3", "5 5 5 5"),
            ("1-2x2 -2+4x1 -1-1x1", "1 -1 -3 -2 2 -1 -2"),
            ("1 _x3 stale _ 2", "1 _ _ _ stale _ 2"),
            ("5e-1+5e-1x1 7x0 _x0 -Inf", "0.5 1 7 -inf"),
        ] {
            let steps = read(text, 100).unwrap();
            assert_eq!(steps, read(expanded, 100).unwrap(), "{text}");
            assert_eq!(read(&write(&steps).join(" "), 100).unwrap(), steps, "{text}");
        }
        assert_eq!(read("_x2 4", 1), Ok(vec![(2, Observation::Number(4.0))]));
    }

    #[test]
    fn a_bad_word_is_named_and_expansion_is_limited() {
        for word in ["1+2", "x3", "1x", "1x-1", "stalex2", "1,2", "1x2x3", "é+x1"] {
            assert!(read(word, 100).unwrap_err().to_string().contains(word), "{word}");
        }
        for text in ["1x3", "1 2 3 4", "0+1x18446744073709551615"] {
            assert!(read(text, 3).unwrap_err().to_string().contains("expand to more"), "{text}");
        }
    }
}
