//! A built-in workflow names engines that a person may not have. Those that are installed stand in.

use std::collections::BTreeMap;

use crate::flow::file::{SeatSpec, WorkflowFile};
use crate::protocol::{Seat, WorkerProfile};
use crate::text::count;

#[derive(Default)]
pub(super) struct StandIns {
    /// The whole of each panel that changes.
    pub(super) panels: BTreeMap<String, Vec<SeatSpec>>,
    pub(super) notes: Vec<String>,
}

/// The panels that a person has `named` are left as they are.
pub(super) fn find(
    file: &WorkflowFile,
    named: impl Fn(&str) -> bool,
    installed: &[WorkerProfile],
) -> StandIns {
    // An engine of the user's own is never called unless they name it.
    let built_in = installed.iter().filter(|it| it.engine.command().is_none());
    let built_in: Vec<_> = built_in.map(|it| it.engine.name()).collect();
    let mut found = StandIns::default();
    for (name, seats) in file.panels().filter(|(name, _)| !named(name) && !built_in.is_empty()) {
        let (present, absent): (Vec<_>, Vec<_>) = seats.iter().partition(|it| it.profile.installed);
        if absent.is_empty() {
            continue;
        }
        // The same engine twice in a panel would cost twice, and add no second opinion.
        let is_free = |engine: &&&str| present.iter().all(|it| engine_of(it) != **engine);
        let spare = built_in.iter().filter(is_free).take(absent.len());
        let spare = spare.map(|it| SeatSpec { engine: (*it).into(), effort: None, model: None });
        let kept = present.iter().map(|seat| SeatSpec {
            engine: engine_of(seat).into(),
            effort: seat.profile.effort.clone(),
            model: seat.profile.model.clone(),
        });
        let panel: Vec<_> = kept.chain(spare).collect();
        let missing: Vec<_> = absent.iter().map(|seat| engine_of(seat)).collect();
        let engines: Vec<_> = panel.iter().map(|spec| spec.engine.as_str()).collect();
        let size = if seats.len() > 1 {
            format!(" ({})", count(panel.len(), "seat"))
        } else {
            String::new()
        };
        found.notes.push(format!(
            "{} {} not installed, so `{name}` is filled by {}{size}.",
            missing.join(" and "),
            if missing.len() == 1 { "is" } else { "are" },
            engines.join(" and "),
        ));
        found.panels.insert(name.to_owned(), panel);
    }
    found
}

fn engine_of(seat: &Seat) -> &str {
    seat.profile.engine.name()
}
