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

pub(super) fn draw(state: &State, area: Rect, buffer: &mut Buffer) {
    let view = &state.view;
    let mut facts = view.progress.clone();
    facts.push(format::clock(state.elapsed_ms()));
    facts.extend(spent(state.usage()));
    let facts = fit(&facts.join(GAP), usize::from(area.width) * 3 / 4) + " ";
    let parts = [
        (view.banner.clone(), theme::WARNING),
        (Some(folder(state)), theme::STRONG),
        (view.branch.clone(), theme::ACCENT),
        (Some(first_line(&view.task, 200)), theme::QUIET),
    ];
    let mut line = Line::from(" ");
    for (text, style) in parts.into_iter().filter_map(|(text, style)| Some((text?, style))) {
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

/// Such as `12k tok  $0.11`.
pub(super) fn spent(usage: Usage) -> Option<String> {
    let tokens = match usage.input_tokens.saturating_add(usage.output_tokens) {
        0 => None,
        few @ ..10_000 => Some(format!("{few} tok")),
        many => Some(format!("{}k tok", many / 1000)),
    };
    let parts: Vec<_> = tokens.into_iter().chain(usage.cost_usd.map(format::cost)).collect();
    (!parts.is_empty()).then(|| parts.join(GAP))
}

pub(in crate::ui::tui) fn window_title(state: &State) -> String {
    let doing = match (&state.prompt, state.view.running.first()) {
        (Some(prompt), _) => format!("Waiting for you: {}", prompt.card.title),
        (None, Some(running)) => format!("Running {}", running.label),
        (None, None) => "Working".into(),
    };
    format!("{} · {} · dev-agent", first_line(&doing, 80), folder(state))
}
