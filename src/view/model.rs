//! The facts on screen. Any string may hold outside text, so draw all of them safely.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Annotation, Side, format};
use crate::protocol::{
    AgentEvent, Card, Changes, Glance, Id, Limit, ONLY_WHAT_IS_NEW, Reply, Section, Span, Tone,
    Usage,
};

/// Everything that a front end shows of one run at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// The approval page's address. The page fills it in, for the terminal to show.
    pub(crate) page: Option<String>,
    /// The run's id. The runner fills in this field and those below.
    pub(crate) run: String,
    pub(crate) elapsed_ms: u64,
    pub(crate) running: Vec<Running>,
    pub(crate) transcript: Vec<TranscriptItem>,
    pub(crate) card: Option<(Id, Card)>,
    /// The card whose word about a part was last dealt with, and why it was refused, if it was.
    pub(crate) dealt_with: Option<(Id, Option<String>)>,
    /// What was recorded for the last card, from whichever front end.
    pub(crate) answered: Option<(Id, Reply)>,
    /// How the run ended, once it has.
    pub(crate) verdict: Option<Section>,
    /// The commands to type next, each as its arguments and its purpose.
    pub(crate) next: Vec<(String, String)>,
    /// What stands beside the diff's lines, which are counted as in `whole_run`.
    pub(crate) annotations: Vec<Annotation>,
    /// How long a card waits after the person's last sign of life.
    pub(crate) patience_ms: u64,
    pub(crate) glance: Glance,
    /// The usage limits that the run knows to be in force.
    pub(crate) limits: Vec<Limit>,
    /// It is another process's run, so leaving the screen does not stop it.
    pub(crate) is_attached: bool,
}

/// What [`View::doing`] says while a card is open.
pub(crate) const WAITING_FOR_YOU: &str = "waiting for you";

impl View {
    /// What the run is doing, in a few words.
    pub(crate) fn doing(&self) -> String {
        if self.card.is_some() {
            return WAITING_FOR_YOU.into();
        }
        if let Some(running) =
            self.running.iter().find(|running| running.is_a_wait || running.is_landing)
        {
            return if running.is_a_wait { running.label.clone() } else { "landing".into() };
        }
        let steps = self.steps.iter().filter(|step| step.mark == Mark::Running);
        steps.map(|step| step.label.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Takes out every claim that `edits`, made while the card was open, have made untrue, and puts
    /// a warning at the top of the card.
    pub(crate) fn outdated_by(mut self, edits: &Changes) -> Self {
        let Some((_, card)) = &mut self.card else { return self };
        card.sections.retain(|section| {
            section.tone != Tone::Good && !section.heading.starts_with("Verdict")
        });

        let lines = [
            format::paths(edits),
            "This card and its checks are out of date, so an approval will not count.".into(),
        ];
        let lines = lines.into_iter().filter(|line| !line.is_empty());
        card.sections.insert(
            0,
            Section::new("Files changed while this card was open", Tone::Warning, lines),
        );

        for check in self.checks.iter_mut().filter(|check| check.mark == Mark::Passed) {
            check.mark = Mark::Pending;
            check.note = "stale".into();
        }
        self
    }

    /// The annotations for the diff of `span`. A line's number holds only on a side that it shares
    /// with the whole run's diff.
    pub(crate) fn annotations_for(&self, span: &Span) -> Vec<Annotation> {
        let mut annotations = self.annotations.clone();
        for annotation in &mut annotations {
            let is_shared = self.whole_run.as_ref().is_some_and(|run| match annotation.side {
                Side::Old => run.from.tree == span.from.tree,
                Side::New => run.to.tree == span.to.tree,
            });
            if !is_shared {
                annotation.line = None;
            }
        }
        annotations
    }

    /// What to put before a place in the diff of `span`, so that `drop` takes what that diff shows.
    /// `drop` knows only two diffs: the whole run's, and what the open card shows as new.
    pub(crate) fn drop_scope(&self, span: &Span) -> Option<&'static str> {
        let is_same_diff = |other: &Span| other.trees() == span.trees();
        let new = self.card.as_ref().and_then(|(_, card)| card.since.as_ref());
        if self.whole_run.as_ref().is_some_and(is_same_diff) {
            Some("")
        } else if new.is_some_and(is_same_diff) {
            Some(ONLY_WHAT_IS_NEW)
        } else {
            None
        }
    }

    /// While an agent edits, the run's change up to the moment that it began.
    pub(crate) fn being_edited(&self) -> Option<&Span> {
        let is_editing = self.running.iter().any(|running| running.is_editing);
        if is_editing { self.whole_run.as_ref() } else { None }
    }
}

/// One thing in the run's conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum TranscriptItem {
    Person(String),
    /// The agent of this name was called. The events that follow are its own.
    Agent(String),
    Event(AgentEvent),
    /// Something that we did, in one line.
    Ours(Tone, String),
}

/// One line of the timeline, and what opening it shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub(crate) bracket: String,
}

impl StepRow {
    /// A row with only a mark and a label.
    pub(crate) fn new(mark: Mark, label: impl Into<String>) -> Self {
        Self {
            mark,
            label: label.into(),
            detail: String::new(),
            body: Vec::new(),
            history: Vec::new(),
            diff: None,
            back_to: Vec::new(),
            bracket: String::new(),
        }
    }
}

/// What one of a workflow's seats has used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeatRow {
    pub(crate) name: String,
    pub(crate) calls: u32,
    pub(crate) usage: Usage,
}

/// How far a step or a check has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mark {
    Pending,
    Running,
    Passed,
    Failed,
    /// Rejected, waived, cancelled or not needed.
    Skipped,
}

impl Mark {
    /// The character that stands for the mark, so that it does not depend on colour.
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelView {
    /// The actions with their probabilities, the likeliest first.
    pub(crate) options: Vec<(String, f64)>,
    /// The confidence and the yes/no answers, by a short name.
    pub(crate) gauges: Vec<(String, f64)>,
}

/// One check, and how it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckRow {
    pub(crate) mark: Mark,
    pub(crate) name: String,
    /// Such as `passed on try 2`, `stale` or `red before this run`.
    pub(crate) note: String,
}

/// An effect that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) id: Id,
    pub(crate) label: String,
    pub(crate) is_landing: bool,
    /// It only waits, for a usage limit to reset or for CI.
    pub(crate) is_a_wait: bool,
    /// It is an agent that may edit, so the diff can change, and a note can be left for it.
    pub(crate) is_editing: bool,
    /// It is an agent whose doings appear in the transcript as they happen.
    pub(crate) is_transcribed: bool,
    /// On the clock of [`View::elapsed_ms`].
    pub(crate) began_ms: u64,
    /// Its time limit, with any extension. Only an agent or a command has one.
    pub(crate) timeout_ms: Option<u64>,
}
