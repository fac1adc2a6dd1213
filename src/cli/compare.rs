//! `trimtab replay --against`

use super::{Failure, Format, plural, print, print_json, table};
use crate::offline::{Comparison, Difference, Measure, Range, Replay, Run, Summary};

/// Of one side at one moment.
const MOST_LISTED: usize = 5;

/// Replays the old set over the range of the new one, and prints both. Returns the warnings about the old.
pub fn run(mut replay: Replay, new: Run, range: Range, format: Format) -> Result<Vec<String>, Failure> {
    let (mut summary, mut decisions) = (Summary::new(&replay), Vec::new());
    replay.run(|tick| {
        decisions.extend_from_slice(&tick.effects.decisions);
        summary.note(tick);
        Ok(())
    })?;
    // Pools may take longer to drain under one of them.
    let range = Range { to: range.to.max(replay.range.to), ..range };
    let comparison = Comparison::new(Run { summary: &summary, decisions: &decisions }, new, range.to);
    match format {
        Format::Json => print_json(&comparison)?,
        Format::Text => print(describe(&comparison, range))?,
    }
    Ok(summary.warnings().iter().map(|warning| format!("in the old policies, {warning}")).collect())
}

fn describe(comparison: &Comparison, Range { from, to }: Range) -> String {
    let rows = comparison.figures.chunk_by(|a, b| (a.kind, &a.name) == (b.kind, &b.name)).flat_map(|rows| {
        rows.iter().enumerate().map(|(index, row)| {
            let policy = if index == 0 { format!("{} {}", row.kind, row.name) } else { String::new() };
            [policy, row.figure.clone(), Measure::cell(row.old), Measure::cell(row.new)]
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
