//! Seats: who the file names, and who takes their place.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::field::{Field, all};
use super::mistake::{is_name, unknown};
use crate::protocol::{Seat, WorkerProfile};

const LARGEST_PANEL: usize = 16;

/// An agent as a person names it: `AGENT[EFFORT]:MODEL`, with the last two optional.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SeatSpec {
    pub(crate) engine: String,
    pub(crate) effort: Option<String>,
    pub(crate) model: Option<String>,
}

impl FromStr for SeatSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (head, model) = split_at_first(':', text);
        let (engine, effort) = match head.trim_end().strip_suffix(']') {
            Some(unclosed) if unclosed.contains('[') => split_at_first('[', unclosed),
            _ => (head, None),
        };
        let spec = Self {
            engine: engine.trim().to_owned(),
            effort: effort.map(|effort| effort.trim().to_owned()),
            model: model.map(|model| model.trim().to_owned()),
        };

        let is_valid = is_name(&spec.engine, "._-")
            && spec.effort.as_deref().is_none_or(is_plain_argument)
            && spec.model.as_deref().is_none_or(is_plain_argument);
        if !is_valid {
            return Err(format!(
                "`{text}` is not a valid seat; write AGENT[EFFORT]:MODEL, such as claude or codex[high]:gpt-5.5"
            ));
        }
        Ok(spec)
    }
}

impl SeatSpec {
    /// Reads `SEAT[,SEAT…]`.
    pub(crate) fn panel(text: &str) -> Result<Vec<Self>, String> {
        check_panel_size(text.split(',').map(str::parse).collect::<Result<_, _>>()?)
    }
}

/// What comes before `separator`, and what comes after it if `text` has one.
fn split_at_first(separator: char, text: &str) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}

/// Whether an agent's CLI would take `word` as one argument, and not as one of its options.
fn is_plain_argument(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-') && !word.contains(char::is_whitespace)
}

fn check_panel_size<T>(panel: Vec<T>) -> Result<Vec<T>, String> {
    match panel.len() {
        1..=LARGEST_PANEL => Ok(panel),
        _ => Err(format!("a panel has from 1 to {LARGEST_PANEL} seats")),
    }
}

/// The agents that are available to fill the seats, and those that the person has chosen.
pub(crate) struct SeatChoices<'a> {
    /// Looks up an agent, and fails for one that the user does not have.
    pub(crate) profile: &'a dyn Fn(&SeatSpec) -> Result<WorkerProfile, String>,
    /// The agents that replace the file's, by the seat's name. These outrank `solo`.
    pub(crate) replaced: BTreeMap<String, Vec<SeatSpec>>,
    /// The one agent that takes every other seat.
    pub(crate) solo: Option<SeatSpec>,
}

/// The seats that go by one name under `[seats]`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Panel {
    pub(super) seats: Vec<Seat>,
    size_in_file: usize,
}

impl Panel {
    /// The size that `agree` and `NAME.2` are checked against. A person's choice of fewer agents
    /// must not turn those into mistakes.
    pub(super) fn nominal_size(&self) -> usize {
        self.seats.len().max(self.size_in_file)
    }
}

/// The table `[seats]`, by name. A panel is absent where it has a mistake.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Seats(BTreeMap<String, Option<Panel>>);

impl Seats {
    /// Reads the table, if the file has one, and fills its seats from `choices`.
    pub(super) fn read(table: Option<Field<'_>>, choices: &SeatChoices<'_>) -> Self {
        let entries = table.and_then(Field::entries).into_iter().flatten();
        Self(entries.map(|entry| (entry.name.to_owned(), choices.fill(entry))).collect())
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// Returns each name that has no mistake, with its seats.
    pub(super) fn panels(&self) -> impl Iterator<Item = (&str, &[Seat])> {
        self.0
            .iter()
            .filter_map(|(name, panel)| Some((name.as_str(), panel.as_ref()?.seats.as_slice())))
    }

    /// Returns the panel that `field` names. `NAME.2` is a panel of that one's second seat.
    pub(super) fn panel(&self, field: Field<'_>) -> Option<Panel> {
        let (name, number) = split_at_first('.', field.text()?);
        let Some(panel) = self.0.get(name) else {
            return field.refuse(unknown("seat in [seats]", name, &self.names()));
        };
        let panel = panel.as_ref()?;
        let Some(number) = number else { return Some(panel.clone()) };

        let size = panel.nominal_size();
        let Some(number) = number.parse().ok().filter(|number| (1..=size).contains(number)) else {
            return field.refuse(format!("`{name}` has seats {name}.1 to {name}.{size}"));
        };
        let seat = panel.seats.get(number - 1).or(panel.seats.last())?;
        Some(Panel { seats: vec![seat.clone()], size_in_file: 1 })
    }

    /// Returns the single seat that `field` names.
    pub(super) fn one(&self, field: Field<'_>) -> Option<Seat> {
        let mut seats = self.panel(field)?.seats;
        let name = field.as_text()?;
        let message = format!("`{name}` is a panel, and this takes one seat, such as `{name}.1`");
        field.require(seats.len() == 1, message)?;
        seats.pop()
    }
}

impl SeatChoices<'_> {
    /// Reads one entry of `[seats]`, and puts the person's choices in place of the file's.
    fn fill(&self, entry: Field<'_>) -> Option<Panel> {
        if !is_name(entry.name, "_-") {
            entry.note_at_key("name a seat with letters, digits, `_` or `-`");
        }
        let items = entry.accept(check_panel_size(entry.items()))?;
        let file_specs: Vec<SeatSpec> =
            all(items.iter().map(|item| item.accept(item.text()?.parse())))?;
        let specs = match (self.replaced.get(entry.name), &self.solo) {
            (Some(replacement), _) => replacement.clone(),
            (None, Some(solo)) => vec![solo_spec(solo, &file_specs)],
            (None, None) => file_specs.clone(),
        };

        let seats = specs.iter().enumerate().map(|(index, spec)| {
            let name = match specs.len() {
                1 => entry.name.to_owned(),
                _ => format!("{}.{}", entry.name, index + 1),
            };
            let field = items.get(index).unwrap_or(&entry);
            let profile = field.accept((self.profile)(spec))?;
            Some(Seat { name, profile })
        });
        Some(Panel { seats: all(seats)?, size_in_file: file_specs.len() })
    }
}

/// Completes `solo` with the model and effort that the file gives the same agent in this panel.
fn solo_spec(solo: &SeatSpec, file_specs: &[SeatSpec]) -> SeatSpec {
    let Some(file_spec) = file_specs.iter().find(|spec| spec.engine == solo.engine) else {
        return solo.clone();
    };
    SeatSpec {
        engine: solo.engine.clone(),
        effort: solo.effort.clone().or_else(|| file_spec.effort.clone()),
        model: solo.model.clone().or_else(|| file_spec.model.clone()),
    }
}

/// Returns the name of the panel that `seat` is in: `reviewers` for `reviewers.2`.
pub(crate) fn panel_of(seat: &str) -> &str {
    seat.split_once('.').map_or(seat, |(panel, _)| panel)
}
