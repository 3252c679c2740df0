//! The facts on screen. Any string may hold outside text, so draw all of them safely.

use std::path::PathBuf;

use crate::protocol::{Card, Flag, Id, Reply, Section, Span, Usage};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    pub(crate) repo: PathBuf,
    /// With `*` if the tree is dirty.
    pub(crate) branch: Option<String>,
    pub(crate) task: String,
    pub(crate) banner: Option<String>,
    /// Short facts for the title line, such as `rules`, `step 4/8` and `codex 1/2`.
    pub(crate) progress: Vec<String>,
    pub(crate) usage: Usage,
    pub(crate) steps: Vec<StepRow>,
    /// Where among the steps the run is, if not at the last.
    pub(crate) current_step: Option<usize>,
    pub(crate) seats: Vec<SeatRow>,
    pub(crate) model: Option<ModelView>,
    pub(crate) checks: Vec<CheckRow>,
    pub(crate) evidence: Vec<Section>,
    /// The last attempt's change.
    pub(crate) attempt: Option<Span>,
    pub(crate) whole_run: Option<Span>,
    pub(crate) flags: Vec<Flag>,
    /// The approval page's address. The page fills it in, for the terminal to show.
    pub(crate) page: Option<String>,
    /// The runner fills in this field and those below.
    pub(crate) elapsed_ms: u64,
    pub(crate) running: Vec<Running>,
    pub(crate) card: Option<(Id, Card)>,
    /// What was recorded for the last card, from whichever front end.
    pub(crate) answered: Option<(Id, Reply)>,
    /// How the run ended, once it has.
    pub(crate) verdict: Option<Section>,
}

impl View {
    /// While an agent edits, the run's change up to the moment that it began.
    pub(crate) fn being_edited(&self) -> Option<&Span> {
        self.whole_run.as_ref().filter(|_| self.running.iter().any(|it| it.is_editing))
    }
}

/// One line of the timeline, and what opening it shows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StepRow {
    pub(crate) mark: Mark,
    pub(crate) label: String,
    pub(crate) detail: String,
    pub(crate) body: Vec<Section>,
    /// What a log has already told: earlier rounds, and what came of them.
    pub(crate) history: Vec<Section>,
    pub(crate) diff: Option<Span>,
    /// The rows that it can send work back to.
    pub(crate) back_to: Vec<usize>,
    /// Its part of a bracket around the steps that follow the same ones.
    pub(crate) bracket: &'static str,
}

impl StepRow {
    pub(crate) fn new(mark: Mark, label: impl Into<String>) -> Self {
        Self {
            mark,
            label: label.into(),
            detail: String::new(),
            body: Vec::new(),
            history: Vec::new(),
            diff: None,
            back_to: Vec::new(),
            bracket: "",
        }
    }
}

/// What one of a workflow's seats has used.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SeatRow {
    pub(crate) name: String,
    pub(crate) calls: u32,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Pending,
    Running,
    Passed,
    Failed,
    /// Rejected, waived, cancelled or not needed.
    Skipped,
}

impl Mark {
    pub(crate) fn symbol(self) -> char {
        match self {
            Self::Pending => '○',
            Self::Running => '▸',
            Self::Passed => '✓',
            Self::Failed => '✗',
            Self::Skipped => '–',
        }
    }
}

/// The decision model's latest answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ModelView {
    /// Likeliest first.
    pub(crate) options: Vec<(String, f64)>,
    /// The confidence and the yes/no answers, by a short name.
    pub(crate) gauges: Vec<(String, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CheckRow {
    pub(crate) mark: Mark,
    pub(crate) name: String,
    /// Such as `passed on try 2`, `stale` or `red before this run`.
    pub(crate) note: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Running {
    pub(crate) id: Id,
    pub(crate) label: String,
    pub(crate) is_landing: bool,
    /// It is an agent that may edit, so the diff can change, and a note can be left for it.
    pub(crate) is_editing: bool,
    /// On the clock of [`View::elapsed_ms`].
    pub(crate) began_ms: u64,
    /// With any extension. Only a worker or a command has one.
    pub(crate) timeout_ms: Option<u64>,
}
