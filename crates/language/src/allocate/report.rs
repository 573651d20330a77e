//! Says why variables do not fit their registers.

use super::{Budget, Group, Problem};
use crate::check::Finding;
use wavesmith_flow::Register;

/// How many of the live variables a message lists.
const LISTED: usize = 40;

impl Problem<'_> {
    #[cold]
    pub(super) fn over_budget(
        &self,
        slot: u32,
        pressure: u32,
        packed: Option<u32>,
        budget: &Budget,
    ) -> Box<Finding> {
        let (plural, most, reason) = (self.plural(), budget.registers, &budget.reason);
        let message = match packed {
            None => format!("{pressure} {plural} are live here, more than the {most} {reason}"),
            Some(count) => format!(
                "at most {pressure} {plural} are live, here, but tuples, pins and overlapping lives take {count} without copies, more than the {most} {reason}"
            ),
        };
        let is_live = |&dword: &usize| self.lives[dword].iter().any(|life| life.contains(&slot));
        let live: Vec<_> = self
            .competitors()
            .filter(is_live)
            .map(|dword| self.register(dword))
            .collect();
        let owner = |register| self.program.owner(register).map(|owner| owner.held.first());
        let runs = live.chunk_by(|&a, &b| a.plus(1) == b && owner(a) == owner(b));
        let mut names: Vec<_> = runs
            .map(|run| {
                match (
                    self.program.name_of(run[0].span(run.len() as u32)),
                    run.len(),
                ) {
                    (name, 1) => name,
                    (name, count) => format!("{name} ({count})"),
                }
            })
            .collect();
        if names.len() > LISTED {
            let rest = format!("{} more", names.len() - LISTED);
            names.splice(LISTED.., [rest]);
        }
        names.extend(
            (self.named_count() > 0)
                .then(|| format!("{} that the source names by number", self.named_count())),
        );
        let mut finding = self.at_item(slot as usize / 2, message);
        finding.help = Some(format!("live here: {}", names.join(", ")));
        finding
    }

    #[cold]
    pub(super) fn bad_pin(
        &self,
        group: &Group,
        pin: u32,
        earlier: &[&Group],
        budget: &Budget,
    ) -> Box<Finding> {
        let first = self.register(group.dwords.start);
        let name = self.program.name_of(first.span(group.dwords.len() as u32));
        let clash = (pin..)
            .zip(&self.lives[group.dwords.clone()])
            .find_map(|(register, life)| {
                let mut slots = life.iter().cloned().flatten();
                slots.find_map(|slot| {
                    Some((slot, register, self.pinned_at(earlier, register, slot)?))
                })
            });
        match clash {
            Some((slot, register, other)) => {
                let (other, register) = (
                    self.program.name_of(other),
                    Register::new(self.file, register),
                );
                self.at_item(slot as usize / 2, format!("`{name}` and `{other}` are both live here, and both must be in {register:?}"))
            }
            None => {
                let (most, plural, reason) = (budget.registers, self.plural(), &budget.reason);
                let location = self
                    .program
                    .owner(first)
                    .map(|owner| owner.location)
                    .unwrap_or_default();
                Finding::new(
                    location,
                    format!("`{name}` is pinned past the {most} {plural} {reason}"),
                )
                .into()
            }
        }
    }
}
