//! A built-in workflow names engines that a person may not have. Those that are installed stand in.

use std::collections::BTreeMap;

use crate::flow::file::{SeatSpec, WorkflowFile};
use crate::protocol::{Seat, WorkerProfile};
use crate::task::engines::plain_seat;
use crate::text::count;

/// The panels that change, and what the first card says of that.
#[derive(Default)]
pub(super) struct StandIns {
    /// The whole of each panel that changes.
    pub(super) panels: BTreeMap<String, Vec<SeatSpec>>,
    pub(super) notes: Vec<String>,
}

/// Fills the seats whose engine is missing. The panels that a person has `named` stay as they are.
pub(super) fn find(
    file: &WorkflowFile,
    named: &BTreeMap<String, Vec<SeatSpec>>,
    installed: &[WorkerProfile],
) -> StandIns {
    // An engine of the user's own is never called unless they name it.
    let built_in = installed.iter().filter(|profile| profile.engine.command().is_none());
    let available: Vec<_> = built_in.map(|profile| profile.engine.name()).collect();
    let mut stand_ins = StandIns::default();
    if available.is_empty() {
        return stand_ins;
    }
    for (name, seats) in file.panels() {
        if named.contains_key(name) || seats.iter().all(|seat| seat.profile.installed) {
            continue;
        }
        let panel = refill(seats, &available);
        stand_ins.notes.push(note(name, seats, &panel));
        stand_ins.panels.insert(name.to_owned(), panel);
    }
    stand_ins
}

/// The seats that are installed, and then as many `available` engines as there is room for.
fn refill(seats: &[Seat], available: &[&str]) -> Vec<SeatSpec> {
    let mut panel = Vec::new();
    for seat in seats.iter().filter(|seat| seat.profile.installed) {
        panel.push(SeatSpec {
            engine: seat.profile.engine.name().into(),
            effort: seat.profile.effort.clone(),
            model: seat.profile.model.clone(),
        });
    }
    for engine in available {
        // The same engine twice in a panel would cost twice, and add no second opinion.
        let is_seated = panel.iter().any(|spec| spec.engine == *engine);
        if panel.len() < seats.len() && !is_seated {
            panel.push(plain_seat(engine));
        }
    }
    panel
}

fn note(name: &str, original: &[Seat], panel: &[SeatSpec]) -> String {
    let absent = original.iter().filter(|seat| !seat.profile.installed);
    let missing: Vec<_> = absent.map(|seat| seat.profile.engine.name()).collect();
    let verb = if missing.len() == 1 { "is" } else { "are" };
    let engines: Vec<_> = panel.iter().map(|spec| spec.engine.as_str()).collect();
    let size = if original.len() > 1 {
        format!(" ({})", count(panel.len(), "seat"))
    } else {
        String::new()
    };
    format!(
        "{} {verb} not installed, so `{name}` is filled by {}{size}.",
        missing.join(" and "),
        engines.join(" and "),
    )
}
