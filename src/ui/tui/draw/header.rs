//! The top line, and the window's title.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use crate::protocol::Usage;
use crate::text::first_line;
use crate::ui::fit::fit;
use crate::ui::tui::state::State;
use crate::ui::tui::theme;
use crate::view::format;

const GAP: &str = "  ";

/// Draws the top line: where the run is on the left, and its progress and cost on the right.
pub(super) fn draw(state: &State, area: Rect, buffer: &mut Buffer) {
    let view = &state.view;
    let mut facts = view.progress.clone();
    facts.push(format::clock(state.elapsed_ms()));
    facts.extend(usage_text(state.usage()));
    let facts = fit(&facts.join(GAP), usize::from(area.width) * 3 / 4) + " ";
    let parts = [
        (view.banner.clone(), theme::WARNING),
        (Some(folder(state)), theme::STRONG),
        (view.branch.clone(), theme::ACCENT),
        (Some(first_line(&view.task, 200)), theme::QUIET),
    ];
    let mut line = Line::from(" ");
    for (text, style) in parts {
        let Some(text) = text else { continue };
        let room = usize::from(area.width).saturating_sub(facts.width() + line.width() + GAP.len());
        if room >= text.width().min(8) {
            line.push_span(Span::styled(fit(&text, room) + GAP, style));
        }
    }
    line.render(area, buffer);
    Line::from(facts).right_aligned().render(area, buffer);
}

fn folder(state: &State) -> String {
    let repo = &state.view.repo;
    repo.file_name().unwrap_or(repo.as_os_str()).to_string_lossy().into_owned()
}

/// Tokens and cost in short, such as `12k tok  $0.11`, unless there are none.
pub(super) fn usage_text(usage: Usage) -> Option<String> {
    let mut parts = Vec::new();
    match usage.input_tokens.saturating_add(usage.output_tokens) {
        0 => {}
        few @ ..10_000 => parts.push(format!("{few} tok")),
        many => parts.push(format!("{}k tok", many / 1000)),
    }
    if let Some(usd) = usage.cost_usd {
        parts.push(format::cost(usd));
    }
    if parts.is_empty() { None } else { Some(parts.join(GAP)) }
}

/// The title of the terminal's window, which says whether the run waits for the person.
pub(in crate::ui::tui) fn window_title(state: &State) -> String {
    let doing = match (&state.prompt, state.view.running.first()) {
        (Some(prompt), _) => format!("Waiting for you: {}", prompt.card.title),
        (None, Some(running)) => format!("Running {}", running.label),
        (None, None) => "Working".into(),
    };
    format!("{} · {} · dev-agent", first_line(&doing, 80), folder(state))
}
