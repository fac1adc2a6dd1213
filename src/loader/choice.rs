//! Chooses whose edits load. An edit loads only if the whole set does with it, so nobody can break another's part.

use super::refusals::{own_faults, place};
use super::{Files, Owner, Refusals};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::policy::PolicySet;

/// A last say on a set that compiles, such as that of a host's flags.
type Admit<'a> = &'a dyn Fn(PolicySet) -> Result<PolicySet, Diagnostics>;

pub struct Choice {
    /// None if there were edits, and all are refused.
    pub set: Option<PolicySet>,
    pub refusals: Refusals,
}

struct Chooser<'a> {
    running: &'a PolicySet,
    offered: &'a Files,
    admit: Admit<'a>,
    accepted: Files,
    /// That of the accepted files, once an edit is among them.
    set: Option<PolicySet>,
}

impl Chooser<'_> {
    fn accept(&mut self, owners: &[Owner]) -> Result<(), Diagnostics> {
        let files = self.accepted.with(owners, self.offered);
        let set = files.compile()?;
        set.check_withdrawals(self.running)?;
        self.set = Some((self.admit)(set)?);
        self.accepted = files;
        Ok(())
    }

    /// The teams with an edit that has not been accepted.
    fn waiting(&self) -> Vec<Owner> {
        self.offered.edited_since(&self.accepted).into_iter().filter(Option::is_some).collect()
    }

    /// The administrator's edit may need those of teams, and they may need it. So it is tried with all that have no
    /// fault of their own, and then with just those whose running files it would break.
    fn administrator(&mut self) -> Result<(), Diagnostics> {
        let waiting = self.waiting();
        let mut group = [&[None], &waiting[..]].concat();
        while group.len() > 1 {
            let Err(faults) = self.accept(&group) else { return Ok(()) };
            let (at_fault, size) = (own_faults(&faults), group.len());
            group.retain(|owner| owner.is_none() || !at_fault.contains_key(owner));
            if group.len() == size {
                break;
            }
        }
        let mut group = vec![None];
        loop {
            let Err(faults) = self.accept(&group) else { return Ok(()) };
            let at_fault = own_faults(&faults);
            let needed = waiting.iter().filter(|team| at_fault.contains_key(team) && !group.contains(team));
            let needed: Vec<Owner> = needed.cloned().collect();
            if needed.is_empty() {
                return Err(faults);
            }
            group.extend(needed);
        }
    }

    /// Adds to the errors of the administrator's edit which teams it would break, where their places do not tell.
    fn with_victims(&self, mut faults: Diagnostics) -> Diagnostics {
        if faults.0.iter().any(|fault| fault.is_of_the_whole)
            && let Ok((_, refusals)) = choose_afresh(&self.accepted.with([&None], self.offered), &Ok)
        {
            let teams: Vec<String> = refusals.0.into_keys().flatten().map(|team| format!("team `{team}`")).collect();
            let is_about_them =
                |fault: &&mut Diagnostic| !teams.is_empty() && fault.is_of_the_whole && place(fault) == Some(&None);
            for fault in faults.0.iter_mut().filter(is_about_them) {
                fault.message = format!("this would break {}: {}", teams.join(", "), fault.message);
            }
        }
        faults
    }

    /// One team's edit may make room for another's, so the refused ones are tried for as long as any gets in.
    fn teams(&mut self) -> Refusals {
        loop {
            let (waiting, mut refusals) = (self.waiting(), Refusals::default());
            self.sift(&waiting, &mut refusals);
            if refusals.0.len() == waiting.len() {
                return refusals;
            }
        }
    }

    /// Accepts what it can of these edits. Where the errors do not say whose fault it is, it tries them by halves.
    fn sift(&mut self, teams: &[Owner], refusals: &mut Refusals) {
        if teams.is_empty() {
            return;
        }
        let Err(faults) = self.accept(teams) else { return };
        if let [team] = teams {
            return refusals.add(team.clone(), faults);
        }
        let (mut at_fault, mut rest) = (own_faults(&faults), Vec::new());
        for team in teams {
            match at_fault.remove(team) {
                Some(faults) => refusals.add(team.clone(), faults),
                None => rest.push(team.clone()),
            }
        }
        let (first, second) = rest.split_at(if rest.len() < teams.len() { 0 } else { rest.len() / 2 });
        self.sift(first, refusals);
        self.sift(second, refusals);
    }
}

/// Takes what it can of the `offered` files, and keeps those of the `running` set for the rest.
pub fn choose(running: &PolicySet, offered: &Files, admit: Admit) -> Choice {
    let accepted = offered.like(&running.files);
    let offered = &offered.after(&accepted);
    let edits = offered.edited_since(&accepted);
    let mut chooser = Chooser { running, offered, admit, accepted, set: None };
    // Whoever asks for a reload gets one, even if nothing is edited.
    let mut outcome = if edits.contains(&None) || edits.is_empty() { chooser.administrator() } else { Ok(()) };
    let mut refusals = chooser.teams();
    if outcome.is_err() && chooser.set.is_some() {
        outcome = chooser.administrator();
        if outcome.is_ok() {
            refusals = chooser.teams();
        }
    }
    if let Err(faults) = outcome {
        refusals.add(None, chooser.with_victims(faults));
    }
    Choice { set: chooser.set, refusals }
}

/// For where nothing runs: the administrator's files must load, and a team with a fault is left out.
pub fn choose_afresh(offered: &Files, admit: Admit) -> Result<(PolicySet, Refusals), Diagnostics> {
    let faults = match offered.compile() {
        Ok(set) => return Ok((admit(set)?, Refusals::default())),
        Err(faults) => faults,
    };
    let administrator = offered.only(&None);
    if administrator == *offered {
        return Err(faults);
    }
    let Ok(alone) = administrator.compile() else { return Err(faults) };
    // A shard admits no set that lacks its teams, so it is asked only at the end.
    let Choice { set, refusals } = choose(&alone, offered, &Ok);
    Ok((admit(set.unwrap_or(alone)).map_err(|_| faults)?, refusals))
}

/// As in a reload from the last good set, as far as that still loads.
pub fn choose_at_start(
    offered: &Files,
    last_good: Option<&Files>,
    admit: Admit,
) -> Result<(PolicySet, Refusals), Diagnostics> {
    let Some(last_good) = last_good else { return choose_afresh(offered, admit) };
    // Files that load by themselves may still have lost what the teams of the earlier set need.
    let edits = offered.after(last_good).edited_since(last_good);
    let may_withdraw = last_good.owners().any(Option::is_some) && edits.contains(&None);
    if !may_withdraw && let Ok(set) = offered.compile().and_then(admit) {
        return Ok((set, Refusals::default()));
    }
    let Ok((earlier, _)) = choose_afresh(last_good, admit) else { return choose_afresh(offered, admit) };
    let Choice { set, refusals } = choose(&earlier, offered, admit);
    Ok((set.unwrap_or(earlier), refusals))
}
