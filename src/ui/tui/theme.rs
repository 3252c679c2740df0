//! Each colour comes from the terminal's own palette. Apart from syntax, it repeats what a mark or a
//! word already says.

use ratatui::style::Style;

use crate::protocol::Tone;
use crate::view::{Mark, Token};

/// The terminal's own style, which most text has.
pub(super) const PLAIN: Style = Style::new();
/// A heading or a name.
pub(super) const STRONG: Style = Style::new().bold();
/// What matters less, such as a frame or a hint.
pub(super) const QUIET: Style = Style::new().dim();
/// Where the person is, or what they can press.
pub(super) const ACCENT: Style = Style::new().cyan();
/// The one of several that is selected.
pub(super) const SELECTED: Style = Style::new().reversed().bold();
/// A pass, or an added line.
pub(super) const GOOD: Style = Style::new().green();
/// Something that the person should read.
pub(super) const WARNING: Style = Style::new().yellow().bold();
/// A failure, or a removed line.
pub(super) const BAD: Style = Style::new().red();
/// The part of a diff's line that changed.
pub(super) const CHANGED_WORD: Style = Style::new().reversed();
/// A match of the search.
pub(super) const FOUND: Style = Style::new().reversed().bold().underlined();

/// The style of text that has this tone.
pub(super) fn tone(tone: Tone) -> Style {
    match tone {
        Tone::Plain | Tone::Quoted => PLAIN,
        Tone::Good => GOOD,
        Tone::Warning => WARNING,
        Tone::Bad => BAD,
        Tone::Quiet => QUIET,
    }
}

/// The colour of a kind of syntax. None is green or red, which say what was added and removed.
pub(super) fn token(token: Token) -> Style {
    match token {
        Token::Keyword => Style::new().magenta(),
        Token::Text | Token::Constant => Style::new().cyan(),
        Token::Name => Style::new().blue(),
        Token::Comment => Style::new().dim().italic(),
    }
}

/// The style of a step's or a check's mark.
pub(super) fn mark(mark: Mark) -> Style {
    match mark {
        Mark::Pending | Mark::Skipped => QUIET,
        Mark::Running => ACCENT,
        Mark::Passed => GOOD,
        Mark::Failed => BAD,
    }
}
