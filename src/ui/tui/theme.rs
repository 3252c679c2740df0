//! Each colour has one meaning, comes from the terminal's own palette, and repeats what a mark or
//! a word already says.

use ratatui::style::Style;

use crate::protocol::Tone;
use crate::view::Mark;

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

pub(super) fn mark(mark: Mark) -> Style {
    match mark {
        Mark::Pending | Mark::Skipped => QUIET,
        Mark::Running => ACCENT,
        Mark::Passed => GOOD,
        Mark::Failed => BAD,
    }
}
