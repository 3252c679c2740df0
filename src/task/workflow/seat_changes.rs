//! Other seats or another judge for a run that has begun, as after a usage limit.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::judge::{self, JudgeOption};
use crate::flow::file::{SeatSpec, panel_of, unknown};
use crate::protocol::{FlowResumption, FlowSetup, Judge};
use crate::task::engines::installed_profile;
use crate::task::usage::Usage;
use crate::worker::Profiles;

/// What a person may change in a workflow's team when they resume it.
pub(crate) struct SeatChanges {
    /// Seats or panels by name, each with its new engines.
    pub(crate) seats: Vec<(String, Vec<SeatSpec>)>,
    /// The engine for every other seat.
    pub(crate) solo: Option<SeatSpec>,
    pub(crate) judge: Option<JudgeOption>,
}

impl SeatChanges {
    /// Whether they leave the team as it is.
    pub(in crate::task) fn is_empty(&self) -> bool {
        self.seats.is_empty() && self.solo.is_none() && self.judge.is_none()
    }

    /// Records these changes to the team of `flow` in `resumption`.
    pub(in crate::task) fn apply(
        &self,
        flow: &FlowSetup,
        profiles: &Profiles<'_>,
        resumption: &mut FlowResumption,
    ) -> Result<()> {
        let seats = flow.plan().seats;
        let names: Vec<_> = seats.iter().map(|(seat, _)| seat.name.as_str()).collect();
        let chosen = self.by_seat(&names)?;
        for name in &names {
            if let Some(spec) = chosen.get(name).copied().or(self.solo.as_ref()) {
                resumption.seats.insert(name.to_string(), installed_profile(profiles, spec)?);
            }
        }
        resumption.judge = match &self.judge {
            Some(JudgeOption::Model) => {
                bail!(Usage::new("when resuming, --judge takes only `rules` or a file"))
            }
            Some(JudgeOption::Rules) => Some(Judge::Rules),
            Some(JudgeOption::Script(file)) => Some(judge::script(file)?),
            None => None,
        };
        Ok(())
    }

    /// The new engine of each seat that was named, on its own or through its panel.
    fn by_seat<'a>(&self, names: &[&'a str]) -> Result<BTreeMap<&'a str, &SeatSpec>> {
        let mut chosen = BTreeMap::new();
        for (seat_or_panel, specs) in &self.seats {
            let mut seats = names.to_vec();
            seats.retain(|name| name == seat_or_panel || panel_of(name) == seat_or_panel);
            // By length first, so that `reviewers.10` comes after `reviewers.9`.
            seats.sort_by_key(|name| (name.len(), *name));
            seats.dedup();
            ensure!(!seats.is_empty(), Usage::new(unknown("seat", seat_or_panel, names)));
            ensure!(
                specs.len() == 1 || specs.len() == seats.len(),
                Usage::new(format!(
                    "give `{seat_or_panel}` one agent, or one for each of its seats"
                ))
            );
            chosen.extend(seats.into_iter().zip(specs.iter().cycle()));
        }
        Ok(chosen)
    }
}
