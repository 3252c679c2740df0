//! Other seats or another judge for a run that has begun, as after a usage limit.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::args::replacement;
use super::{catalog, judge};
use crate::cli::failure::Usage;
use crate::flow::file::{SeatSpec, panel_of, unknown};
use crate::protocol::{FlowResumption, FlowSetup, Judge};
use crate::worker::Profiles;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "A workflow's team")]
pub(in crate::cli) struct SeatOverrides {
    /// Replace a seat, as in builder=codex or reviewers.3=claude (repeatable)
    #[arg(long, value_name = "NAME=SEAT,…", value_parser = replacement)]
    seat: Vec<(String, Vec<SeatSpec>)>,
    /// Fill every other seat with this one engine
    #[arg(long, value_name = "ENGINE")]
    solo: Option<SeatSpec>,
    /// Who weighs findings from now on
    #[arg(long, value_name = "rules|FILE")]
    judge: Option<String>,
}

impl SeatOverrides {
    pub(in crate::cli) fn apply(
        &self,
        flow: &FlowSetup,
        profiles: &Profiles<'_>,
        resumption: &mut FlowResumption,
    ) -> Result<()> {
        let seats = flow.plan().seats;
        let names: Vec<_> = seats.iter().map(|(seat, _)| seat.name.as_str()).collect();
        let mut chosen = BTreeMap::new();
        for (wanted, specs) in &self.seat {
            let mut places = names.clone();
            places.retain(|name| name == wanted || panel_of(name) == wanted);
            places.sort_by_key(|name| (name.len(), *name));
            places.dedup();
            ensure!(!places.is_empty(), Usage::bare(unknown("seat", wanted, &names)));
            ensure!(
                [1, places.len()].contains(&specs.len()),
                Usage::bare(format!("give `{wanted}` one engine, or one for each of its seats"))
            );
            chosen.extend(places.into_iter().zip(specs.iter().cycle()));
        }
        for name in names {
            let Some(spec) = chosen.get(name).copied().or(self.solo.as_ref()) else { continue };
            let profile = catalog::profile(profiles, spec).map_err(Usage::bare)?;
            ensure!(
                profile.installed,
                "{} is not installed; install it, or name another",
                spec.engine
            );
            resumption.seats.insert(name.to_owned(), profile);
        }
        resumption.judge = match self.judge.as_deref() {
            Some("model") => {
                bail!(Usage::bare("when resuming, --judge takes only `rules` or a file"))
            }
            Some("rules") => Some(Judge::Rules),
            file => file.map(judge::script).transpose()?,
        };
        Ok(())
    }
}
