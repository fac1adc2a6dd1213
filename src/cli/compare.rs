//! `trimtab replay --against`

use super::{Failure, Format, plural, print, print_json, table};
use crate::offline::{Comparison, Conduct, Difference, Measure, Range, Replay, Summary};

/// Of one side at one moment.
const MOST_LISTED: usize = 5;

/// Replays the old set over the range of the new one, and prints both. Returns the warnings about the old.
pub fn run(mut replay: Replay, new: &Conduct, range: Range, format: Format) -> Result<Vec<String>, Failure> {
    let (mut old, mut summary) = (Conduct::new(&replay), Summary::new(&replay));
    replay.run(|now, snapshot, steps, effects| {
        old.note(now, snapshot, steps, &effects.decisions);
        summary.note(now, snapshot, steps, effects.decisions);
        Ok(())
    })?;
    // Pools may take longer to drain under one of them.
    let range = Range { to: range.to.max(replay.range.to), ..range };
    let comparison = Comparison::new(&old, new, range.to);
    match format {
        Format::Json => print_json(&comparison)?,
        Format::Text => print(describe(&comparison, range))?,
    }
    Ok(summary.warnings().iter().map(|warning| format!("in the old policies, {warning}")).collect())
}

fn describe(comparison: &Comparison, Range { from, to }: Range) -> String {
    let cell = |figure: Option<Measure>| figure.map_or("-".into(), |figure| figure.to_string());
    let rows = comparison.figures.chunk_by(|a, b| (a.kind, &a.name) == (b.kind, &b.name)).flat_map(|rows| {
        rows.iter().enumerate().map(|(index, row)| {
            let policy = if index == 0 { format!("{} {}", row.kind, row.name) } else { String::new() };
            [policy, row.figure.clone(), cell(row.old), cell(row.new)]
        })
    });
    let mut lines = vec![format!("Replayed both from {from} to {to}.\n"), table(["", "", "OLD", "NEW"], rows)];
    lines.extend(comparison.notes.iter().cloned());
    lines.push(match comparison.differing {
        0 => "They made the same decisions.".into(),
        count => format!("Their decisions differ at {}, first:", plural(count, "moment")),
    });
    for Difference { time, old, new } in &comparison.first_differences {
        lines.push(format!("  {}", time.timestamp()));
        for (side, decisions) in [("old", old), ("new", new)] {
            for decision in decisions.iter().take(MOST_LISTED) {
                lines.push(format!("    only {side}: {decision}, as {}", decision.reason));
            }
            if decisions.len() > MOST_LISTED {
                lines.push(format!("    … {} more", decisions.len() - MOST_LISTED));
            }
        }
    }
    lines.join("\n") + "\n"
}
