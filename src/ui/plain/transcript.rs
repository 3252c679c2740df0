//! What to print for a view, given all that was printed before.

use super::diff::diff_text;
use crate::protocol::{Card, Id, Section, Span, Tone, Word};
use crate::text::{count, first_line, safe_line};
use crate::ui::print::sections_text;
use crate::view::{Mark, ModelView, Port, StepRow, View, card_sections, format};

/// How much of the start of a step's section is printed, and how much of its end.
const FIRST_LINES: usize = 6;
const LAST_LINES: usize = 6;
const LAST_LINES_OF_A_FAILURE: usize = 100;

#[derive(Default)]
pub(super) struct Transcript {
    begun: bool,
    steps: Vec<StepRow>,
    running: Vec<Id>,
    model: Option<ModelView>,
    diff: Option<Span>,
}

impl Transcript {
    /// The steps that have ended and the work that has begun.
    pub(super) fn news(&mut self, view: &View) -> String {
        let mut text = String::new();
        if !std::mem::replace(&mut self.begun, true) {
            let (repo, task) = (view.repo.to_string_lossy(), first_line(&view.task, 200));
            text += &format!("dev-agent in {}\nTask: {}\n", safe_line(&repo), safe_line(&task));
            text.extend(view.banner.iter().map(|banner| safe_line(banner) + "\n"));
            text.extend(view.page.iter().map(|address| format!("Page: {address}\n")));
            text.push('\n');
        }
        for (index, step) in view.steps.iter().enumerate() {
            let known = self.steps.get(index).is_some_and(|known| {
                (known.mark, &known.label, &known.detail) == (step.mark, &step.label, &step.detail)
            });
            if !known && !matches!(step.mark, Mark::Pending | Mark::Running) {
                text += &step_text(step);
            }
        }
        for running in view.running.iter().filter(|running| !self.running.contains(&running.id)) {
            if let Some(limit) = running.timeout_ms {
                let label = safe_line(&running.label);
                text += &format!("▸ {label} started (up to {})\n", format::limit(limit));
            }
            text.extend(running.is_a_wait.then(|| format!("▸ {}\n", safe_line(&running.label))));
        }
        self.steps.clone_from(&view.steps);
        self.running = view.running.iter().map(|running| running.id).collect();
        text
    }

    /// What will run stands next to the prompt, so its card comes after the diff. A card that runs
    /// nothing is a review, which ends with the diff.
    pub(super) fn card(&mut self, view: &View, card: &Card, port: &Port) -> String {
        let span = card.first_diff().filter(|span| self.diff.as_ref() != Some(span));
        let diff = span.map(|span| diff_text(view, card, span, port)).unwrap_or_default();
        self.diff = span.cloned().or(self.diff.take());
        let (before, after) = if card.runs.is_empty() { ("", &*diff) } else { (&*diff, "") };
        let mut text = String::from("\n");
        if !card.details.is_empty() {
            text += &(sections_text(&card.details) + "\n");
        }
        text += &format!("{before}== {} ==\n", safe_line(&card.title));
        let mut facts = view.progress.clone();
        if view.usage != Default::default() {
            facts.push(format::usage(view.usage));
        }
        let mut status = vec![facts.join(", ")];
        if let Some(model) = view.model.as_ref().filter(|_| view.model != self.model) {
            let options: Vec<_> = model.options.iter().filter(|(_, p)| *p >= 0.005).collect();
            status.push(format!("Model: {}; {}", numbers(options), numbers(&model.gauges)));
        }
        self.model.clone_from(&view.model);
        status.extend(
            view.checks.iter().map(|check| {
                format!("Check {}: {} {}", check.name, check.mark.symbol(), check.note)
            }),
        );
        let status = status.iter().map(|line| safe_line(line));
        let mut sections = vec![Section::new("", Tone::Quiet, status)];
        sections.extend(card_sections(card));
        text + &sections_text(&sections) + "\n" + after
    }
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
    let title = format!("{} {}  {}", step.mark.symbol(), step.label, step.detail);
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
    let (likely, others): (Vec<_>, Vec<_>) = card.choices.iter().partition(|choice| choice.likely);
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
