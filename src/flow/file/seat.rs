//! Seats: who the file names, and who takes their place.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::field::{Field, all};
use super::mistake::{is_name, unknown};
use crate::protocol::{Seat, WorkerProfile};

const LARGEST_PANEL: usize = 16;

/// `ENGINE[EFFORT]:MODEL`, the last two optional.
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
        let (head, model) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        let bracketed = head.trim_end().strip_suffix(']').and_then(|head| head.split_once('['));
        let (engine, effort) = bracketed.map_or((head, None), |(a, b)| (a, Some(b.trim())));
        // Each becomes an argument of the CLI, and must not pass for one of its options.
        let is_word = |word: &str| {
            !word.is_empty() && !word.starts_with('-') && !word.contains(char::is_whitespace)
        };
        if !is_name(engine.trim(), "._-") || !effort.into_iter().chain(model).all(is_word) {
            return Err(format!(
                "`{text}` is not a valid seat; write ENGINE[EFFORT]:MODEL, such as claude or codex[high]:gpt-5.5"
            ));
        }
        let (effort, model) = (effort.map(str::to_owned), model.map(str::to_owned));
        Ok(Self { engine: engine.trim().to_owned(), effort, model })
    }
}

impl SeatSpec {
    /// Reads `SEAT[,SEAT…]`.
    pub(crate) fn panel(text: &str) -> Result<Vec<Self>, String> {
        sized(text.split(',').map(str::parse).collect::<Result<_, _>>()?)
    }
}

fn sized<T>(panel: Vec<T>) -> Result<Vec<T>, String> {
    match panel.len() {
        1..=LARGEST_PANEL => Ok(panel),
        _ => Err(format!("a panel has from 1 to {LARGEST_PANEL} seats")),
    }
}

/// The engines that are available to fill the seats.
pub(crate) struct SeatChoices<'a> {
    /// Fails for an engine that the user does not have.
    pub(crate) profile: &'a dyn Fn(&SeatSpec) -> Result<WorkerProfile, String>,
    /// By the seat's name. These outrank `solo`.
    pub(crate) replaced: BTreeMap<String, Vec<SeatSpec>>,
    pub(crate) solo: Option<SeatSpec>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Panel {
    pub(super) seats: Vec<Seat>,
    /// How many seats the file gave it, which `agree` and `NAME.2` are written against.
    pub(super) written: usize,
}

/// A panel is absent where it has a mistake.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Seats(BTreeMap<String, Option<Panel>>);

impl Seats {
    pub(super) fn read(table: Option<Field<'_>>, choices: &SeatChoices<'_>) -> Self {
        let entries = table.and_then(Field::entries).into_iter().flatten();
        Self(entries.map(|entry| (entry.name.to_owned(), choices.fill(entry))).collect())
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    pub(super) fn panels(&self) -> impl Iterator<Item = (&str, &[Seat])> {
        self.0.iter().filter_map(|(name, panel)| Some((&**name, &*panel.as_ref()?.seats)))
    }

    /// The panel that `field` names. `NAME.2` is a panel of that one's second seat.
    pub(super) fn panel(&self, field: Field<'_>) -> Option<Panel> {
        let text = field.text()?;
        let (name, place) = text.split_once('.').map_or((text, None), |(a, b)| (a, Some(b)));
        let known = self.0.get(name);
        let known = known.or_else(|| field.refuse(unknown("seat in [seats]", name, &self.names())));
        let Panel { seats, written } = known?.as_ref()?;
        let Some(place) = place else {
            return Some(Panel { seats: seats.clone(), written: *written });
        };
        let most = seats.len().max(*written);
        let place = place.parse::<usize>().ok().filter(|place| (1..=most).contains(place));
        let place =
            place.or_else(|| field.refuse(format!("`{name}` has seats {name}.1 to {name}.{most}")));
        let seat = seats.get(place? - 1).or(seats.last())?;
        Some(Panel { seats: vec![seat.clone()], written: 1 })
    }

    pub(super) fn one(&self, field: Field<'_>) -> Option<Seat> {
        let (Panel { mut seats, .. }, name) = (self.panel(field)?, field.as_text()?);
        let message = format!("`{name}` is a panel, and this takes one seat, such as `{name}.1`");
        field.require(seats.len() == 1, message)?;
        seats.pop()
    }
}

impl SeatChoices<'_> {
    fn fill(&self, entry: Field<'_>) -> Option<Panel> {
        if !is_name(entry.name, "_-") {
            entry.refuse_key::<()>("name a seat with letters, digits, `_` or `-`");
        }
        let items = entry.accept(sized(entry.items()))?;
        let written: Vec<SeatSpec> = all(items.iter().map(|it| it.accept(it.text()?.parse())))?;
        let chosen = match (self.replaced.get(entry.name), &self.solo) {
            (Some(replacement), _) => replacement.clone(),
            (None, Some(solo)) => vec![solo_spec(solo, &written)],
            (None, None) => written.clone(),
        };
        let seats = chosen.iter().enumerate().map(|(index, spec)| {
            let name = match chosen.len() {
                1 => entry.name.to_owned(),
                _ => format!("{}.{}", entry.name, index + 1),
            };
            let profile = items.get(index).unwrap_or(&entry).accept((self.profile)(spec))?;
            Some(Seat { name, profile })
        });
        Some(Panel { seats: all(seats)?, written: written.len() })
    }
}

/// A seat that was written for the solo engine keeps its model and effort.
fn solo_spec(solo: &SeatSpec, written: &[SeatSpec]) -> SeatSpec {
    let own = written.iter().find(|spec| spec.engine == solo.engine);
    SeatSpec {
        engine: solo.engine.clone(),
        effort: solo.effort.clone().or_else(|| own?.effort.clone()),
        model: solo.model.clone().or_else(|| own?.model.clone()),
    }
}

/// `reviewers` for `reviewers.2`.
pub(crate) fn panel_of(seat: &str) -> &str {
    seat.split_once('.').map_or(seat, |(panel, _)| panel)
}
