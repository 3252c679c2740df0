//! What to print for a view, given all that was printed before.

use super::diff::diff_text;
use crate::protocol::{Card, Id, Section, Span, Tone, Usage, Word};
use crate::text::{count, first_line, safe_line};
use crate::ui::print::sections_text;
use crate::ui::wording::step_title;
use crate::view::{Mark, ModelView, Port, StepRow, View, card_sections, format};

/// How much of the start of a step's section is printed, and how much of its end.
const FIRST_LINES: usize = 6;
const LAST_LINES: usize = 6;
const LAST_LINES_OF_A_FAILURE: usize = 100;

/// Remembers what has been printed, so that each thing is printed once.
#[derive(Default)]
pub(super) struct Transcript {
    begun: bool,
    steps: Vec<StepRow>,
    running: Vec<Id>,
    model: Option<ModelView>,
    diff: Option<Span>,
}

impl Transcript {
    /// The text for the steps that have ended, and the work that has begun, since the last view.
    pub(super) fn news(&mut self, view: &View) -> String {
        let mut text = String::new();
        if !self.begun {
            self.begun = true;
            text += &opening(view);
        }
        for (index, step) in view.steps.iter().enumerate() {
            let was_printed = self.steps.get(index).is_some_and(|old| {
                old.mark == step.mark && old.label == step.label && old.detail == step.detail
            });
            if !was_printed && !matches!(step.mark, Mark::Pending | Mark::Running) {
                text += &step_text(step);
            }
        }
        for running in view.running.iter().filter(|running| !self.running.contains(&running.id)) {
            let label = safe_line(&running.label);
            if let Some(limit) = running.timeout_ms {
                text += &format!("▸ {label} started (up to {})\n", format::limit(limit));
            }
            if running.is_a_wait {
                text += &format!("▸ {label}\n");
            }
        }
        self.steps.clone_from(&view.steps);
        self.running = view.running.iter().map(|running| running.id).collect();
        text
    }

    /// The text of a card, with its diff unless that has just been printed.
    pub(super) fn card(&mut self, view: &View, card: &Card, port: &Port) -> String {
        let mut diff = String::new();
        if let Some(span) = card.first_diff()
            && self.diff.as_ref() != Some(span)
        {
            diff = diff_text(view, card, span, port);
            self.diff = Some(span.clone());
        }
        let mut sections = vec![self.status(view)];
        sections.extend(card_sections(card));
        let body = format!("== {} ==\n{}\n", safe_line(&card.title), sections_text(&sections));

        let mut text = String::from("\n");
        if !card.details.is_empty() {
            text += &(sections_text(&card.details) + "\n");
        }
        // What will run stands next to the prompt, so its card comes after the diff. A card that
        // runs nothing is a review, which ends with the diff.
        if card.runs.is_empty() { text + &body + &diff } else { text + &diff + &body }
    }

    /// The run's progress, the model's answer if it is new, and the checks.
    fn status(&mut self, view: &View) -> Section {
        let mut facts = view.progress.clone();
        if view.usage != Usage::default() {
            facts.push(format::usage(view.usage));
        }
        let mut status = vec![facts.join(", ")];
        if view.model != self.model
            && let Some(model) = &view.model
        {
            let options = model.options.iter().filter(|(_, chance)| *chance >= 0.005);
            status.push(format!("Model: {}; {}", numbers(options), numbers(&model.gauges)));
        }
        self.model.clone_from(&view.model);
        for check in &view.checks {
            status.push(format!("Check {}: {} {}", check.name, check.mark.symbol(), check.note));
        }
        Section::new("", Tone::Quiet, status.iter().map(|line| safe_line(line)))
    }
}

/// What a log starts with: the folder, the task, and where else to answer.
fn opening(view: &View) -> String {
    let repo = safe_line(&view.repo.to_string_lossy());
    let task = safe_line(&first_line(&view.task, 200));
    let mut text = format!("dev-agent in {repo}\nTask: {task}\n");
    if let Some(banner) = &view.banner {
        text += &format!("{}\n", safe_line(banner));
    }
    if let Some(address) = &view.page {
        text += &format!("Page: {address}\n");
    }
    text + "\n"
}

fn numbers<'a>(pairs: impl IntoIterator<Item = &'a (String, f64)>) -> String {
    let pairs = pairs.into_iter().map(|(name, value)| format!("{name} {value:.2}"));
    pairs.collect::<Vec<_>>().join(", ")
}

fn step_text(step: &StepRow) -> String {
    let mut body = step.body.clone();
    let last = if step.mark == Mark::Failed { LAST_LINES_OF_A_FAILURE } else { LAST_LINES };
    for section in &mut body {
        let hidden = section.lines.len().saturating_sub(FIRST_LINES + last);
        if hidden > 1 {
            let gap = format!("… {} left out", count(hidden, "line"));
            section.lines.splice(FIRST_LINES..FIRST_LINES + hidden, [gap]);
        }
    }
    let title = step_title(step);
    format!("{}\n{}", safe_line(title.trim_end()), textwrap::indent(&sections_text(&body), "    "))
}

/// All that a card shows, its diff and its choices included.
pub(crate) fn card_text(view: &View, card: &Card, port: &Port) -> String {
    (Transcript::default().card(view, card, port) + &choices(card, None)).trim_start().to_owned()
}

/// The likely choices with their help, and the rest on one line.
pub(super) fn choices(card: &Card, page: Option<&str>) -> String {
    let page = page.map(|address| format!("Or answer at {address}\n")).unwrap_or_default();
    if card.offers(Word::Text) {
        return format!("Type your answer on one line.\n{page}");
    }
    let likely: Vec<_> = card.choices.iter().filter(|choice| choice.likely).collect();
    let others: Vec<_> = card.choices.iter().filter(|choice| !choice.likely).collect();
    let width = likely.iter().map(|choice| choice.word.usage().len()).max().unwrap_or(0);
    let mut text = String::from("Choices\n");
    for choice in likely {
        text += &format!("  {:width$}  {}\n", choice.word.usage(), safe_line(&choice.help));
    }
    if !others.is_empty() {
        let others: Vec<_> = others.iter().map(|choice| choice.word.usage()).collect();
        text += &format!("  Also: {}\n", others.join(", "));
    }
    text + &page
}
