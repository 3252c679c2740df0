//! News that stays in the scrollback, above a few lines that are redrawn in place.

use std::io::{self, Write};

use crossterm::cursor::MoveToPreviousLine;
use crossterm::queue;
use crossterm::terminal::{self, Clear, ClearType};

use super::fit::fit;
use super::open::{FrontEnds, can_use_full_screen};
use crate::text::safe_line;

/// The progress of several runs, on a terminal that none of them has at the moment.
pub(super) struct ProgressDisplay {
    /// Whether lines can be redrawn. In a log only the news is printed.
    pub(super) is_live: bool,
    /// The lines that are still to be printed once.
    pub(super) news: Vec<String>,
    /// The lines that are redrawn in place.
    pub(super) table: Vec<String>,
    /// How many lines of the table are on the screen.
    drawn: u16,
}

impl ProgressDisplay {
    /// An empty display, which is live unless plain text was asked for or is all that works.
    pub(super) fn new(front_ends: FrontEnds) -> Self {
        let is_live = !front_ends.plain && can_use_full_screen();
        Self { is_live, news: Vec::new(), table: Vec::new(), drawn: 0 }
    }

    /// Prints the news, and draws the table under it if it can be redrawn later.
    pub(super) fn draw(&mut self) {
        self.replace(if self.is_live { usize::MAX } else { 0 });
    }

    /// Leaves the cursor under the news, for someone else to write there.
    pub(super) fn erase(&mut self) {
        self.replace(0);
    }

    /// Erases the table, prints the news, and draws up to `rows` lines of the table again.
    fn replace(&mut self, rows: usize) {
        let mut text = Vec::new();
        if self.drawn > 0 {
            let up = MoveToPreviousLine(std::mem::take(&mut self.drawn));
            let _ = queue!(text, up, Clear(ClearType::FromCursorDown));
        }
        for line in self.news.drain(..) {
            let _ = writeln!(text, "{}", safe_line(&line));
        }
        if rows > 0
            && let Ok((width, height)) = terminal::size()
        {
            // A line that wrapped or scrolled away could not be erased.
            for line in self.table.iter().take(rows.min(height.saturating_sub(1).into())) {
                let _ = writeln!(text, "{}", fit(line, width.saturating_sub(1).into()));
                self.drawn += 1;
            }
        }
        // The runs go on whether or not anybody reads this.
        let mut stdout = io::stdout().lock();
        let _ = stdout.write_all(&text).and_then(|()| stdout.flush());
    }
}
