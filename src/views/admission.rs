//! Pools and shares in `status` and `explain`.

use super::explanation::MOST_SHOWN;
use super::{Account, Explanation, Health, Row};
use crate::admission::{Desk, DeskView, GroupView, PartitionView, Rank, Ticket, TicketState};
use crate::decision::Decision;
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, Priority, Share};
use crate::time::Time;

fn of_line(line: &PartitionView) -> Health {
    if line.waiting == [0; 3] { Health::Fine } else { Health::Busy }
}

fn of_group(group: &GroupView) -> Health {
    if group.waiting > 0 && matches!(group.rank, Rank::VeryUnderserved | Rank::Underserved) {
        Health::Busy
    } else {
        Health::Fine
    }
}

fn totals(lines: &[PartitionView]) -> String {
    let total = |counts: fn(&PartitionView) -> [u32; 3]| lines.iter().flat_map(counts).map(u64::from).sum::<u64>();
    format!(
        "{} running in {} slots, {} waiting",
        total(|line| line.running),
        total(|line| line.slots),
        total(|line| line.waiting)
    )
}

pub(super) fn rows(desk: &DeskView) -> impl Iterator<Item = Row> {
    let pools = desk.pools.iter().map(|(name, lines)| {
        let health = lines.iter().map(of_line).min().unwrap_or(Health::Fine);
        Row { kind: Kind::Pool, name: name.clone(), health, instances: lines.len(), summary: totals(lines) }
    });
    pools.chain(desk.shares.iter().map(|(name, groups)| {
        let health = groups.iter().map(of_group).min().unwrap_or(Health::Fine);
        let parts: Vec<String> = groups
            .iter()
            .take(5)
            .map(|view| format!("{} {:.0}% of {:.0}%", view.group, view.actual * 100.0, view.allowed * 100.0))
            .collect();
        Row { kind: Kind::Share, name: name.clone(), health, instances: groups.len(), summary: parts.join(", ") }
    }))
}

/// Explains a pool or a share. For a pool, `filter` picks jobs: by their labels, or by `job` for the name.
pub fn explain_desk(desk: &Desk, now: Time, Policy { kind, index, common }: Policy, filter: &Labels) -> Explanation {
    let (name, mut instances, mut more) = (&common.name, Vec::new(), 0);
    if kind == Kind::Share {
        for view in desk.ranking(now, &desk.policies().shares[index]) {
            let labels = Labels::new([(Share::LABEL, &*view.group)]).unwrap_or_default();
            let why = format!("Over the horizon {view}. It has {} running and {} waiting.", view.running, view.waiting);
            instances.extend(filter.is_subset_of(&labels).then(|| Account {
                labels,
                health: of_group(&view),
                outcome: view.rank.to_string(),
                why,
                details: Vec::new(),
            }));
        }
    } else {
        for line in desk
            .view(now)
            .pools
            .get(name)
            .into_iter()
            .flatten()
            .filter(|line| filter.is_subset_of(&line.labels))
            .take(MOST_SHOWN)
        {
            let taken = Priority::HIGHEST_FIRST
                .map(|slot| format!("{slot} {} of {}", line.taken[slot as usize], line.slots[slot as usize]));
            let (outcome, why) = (totals(std::slice::from_ref(line)), format!("Slots taken: {}.", taken.join(", ")));
            instances.push(Account {
                labels: line.labels.clone(),
                health: of_line(line),
                outcome,
                why,
                details: Vec::new(),
            });
        }
        let named = |ticket: &Ticket| ticket.labels.union(&Labels::new([("job", &*ticket.job)]).unwrap_or_default());
        let mut tickets: Vec<&Ticket> =
            desk.tickets(name).into_iter().filter(|ticket| filter.is_subset_of(&named(ticket))).collect();
        tickets.sort_by_key(|ticket| ticket.state != TicketState::Waiting);
        more = tickets.len().saturating_sub(MOST_SHOWN);
        instances.extend(tickets.into_iter().take(MOST_SHOWN).map(|ticket| {
            let (health, outcome, why) = match ticket.state {
                TicketState::Waiting => (
                    Health::Busy,
                    "waiting",
                    format!(
                        "It came at {}. {}",
                        ticket.arrived,
                        desk.why_waiting(now, name, ticket).unwrap_or_default()
                    ),
                ),
                TicketState::Running { since, slot } => {
                    (Health::Fine, "running", format!("It has had a {slot} slot since {since}."))
                }
            };
            Account {
                labels: named(ticket),
                health,
                outcome: outcome.into(),
                why,
                details: vec![desk.why_priority(name, ticket)],
            }
        }));
    }
    Explanation::of(kind, name, Some(now), instances, more, filter, "it has nothing with these labels")
}

/// The past of a pool or a share is its decisions, newest first.
pub fn explain_decisions(
    Policy { kind, common, .. }: Policy,
    decisions: Vec<Decision>,
    filter: &Labels,
) -> Explanation {
    let account = |decision: Decision| {
        let why = format!("{decision} at {}, as {}.", decision.time, decision.reason);
        Account {
            labels: decision.labels,
            health: Health::Fine,
            outcome: decision.event.to_string(),
            why,
            details: Vec::new(),
        }
    };
    Explanation::of(
        kind,
        &common.name,
        None,
        decisions.into_iter().map(account).collect(),
        0,
        filter,
        "no decision of it is stored from before then",
    )
}
