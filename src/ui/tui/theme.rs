//! Each colour comes from the terminal's own palette. Apart from syntax, it repeats what a mark or a
//! word already says.

use ratatui::style::Style;

use crate::protocol::Tone;
use crate::view::{Mark, Token};

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const QUIET: Style = Style::new().dim();
/// Where the person is, or what they can press.
pub(super) const ACCENT: Style = Style::new().cyan();
pub(super) const SELECTED: Style = Style::new().reversed().bold();
pub(super) const GOOD: Style = Style::new().green();
pub(super) const WARNING: Style = Style::new().yellow().bold();
pub(super) const BAD: Style = Style::new().red();
pub(super) const CHANGED_WORD: Style = Style::new().reversed();
pub(super) const FOUND: Style = Style::new().reversed().bold().underlined();

pub(super) fn tone(tone: Tone) -> Style {
    match tone {
        Tone::Plain | Tone::Quoted => PLAIN,
        Tone::Good => GOOD,
        Tone::Warning => WARNING,
        Tone::Bad => BAD,
        Tone::Quiet => QUIET,
    }
}

/// None of these is green or red, which say what was added and removed.
pub(super) fn token(token: Token) -> Style {
    match token {
        Token::Keyword => Style::new().magenta(),
        Token::Text | Token::Constant => Style::new().cyan(),
        Token::Name => Style::new().blue(),
        Token::Comment => Style::new().dim().italic(),
    }
}

pub(super) fn mark(mark: Mark) -> Style {
    match mark {
        Mark::Pending | Mark::Skipped => QUIET,
        Mark::Running => ACCENT,
        Mark::Passed => GOOD,
        Mark::Failed => BAD,
    }
}
