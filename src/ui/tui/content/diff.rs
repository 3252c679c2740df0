//! A review as a page: a list of files, their diffs, and a cursor to act with.

use std::sync::Arc;

use super::diff_rows::{SourceLine, file_rows};
use super::pager::Pager;
use super::row::{Landmark, Row};
use crate::text::{count, safe_line};
use crate::ui::tui::theme;
use crate::ui::wording::{DIFF_CUT, NO_DIFF, counts, file_title};
use crate::view::{Annotation, MORE_CONTEXT, Review, ReviewFile};

/// One diff, laid out as rows.
#[derive(Debug, Default)]
pub(crate) struct DiffPage {
    pub(crate) pager: Pager,
    pub(crate) files: Vec<FileEntry>,
    /// Such as `+14 −3`.
    pub(crate) counts: String,
    review: Review,
    annotations: Vec<Annotation>,
    is_split: bool,
    /// For each row, the line that it is about.
    source_lines: Vec<Option<SourceLine>>,
    /// The first row of the list of files.
    list_start: usize,
}

/// One file of a [`DiffPage`].
#[derive(Debug)]
pub(crate) struct FileEntry {
    pub(crate) path: String,
    pub(crate) counts: String,
    /// Whether any annotation is about it.
    pub(crate) flagged: bool,
    /// The row of its title.
    row: usize,
    is_open: bool,
    /// How many lines it has been widened by.
    context: usize,
}

/// The file and the line under the cursor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiffPosition {
    pub(crate) path: String,
    pub(crate) line: Option<SourceLine>,
}

/// A request to load more of one file of a page.
#[derive(Debug)]
pub(crate) struct Widening {
    /// The file's index in the page.
    pub(crate) index: usize,
    pub(crate) file: Arc<ReviewFile>,
    /// How many more lines to load around each hunk.
    pub(crate) context: usize,
}

impl FileEntry {
    fn new(file: &ReviewFile) -> Self {
        Self {
            path: safe_line(&file.diff.change.path),
            counts: counts(file.diff.change.added, file.diff.change.removed),
            flagged: false,
            row: 0,
            is_open: !file.starts_folded(),
            context: 0,
        }
    }
}

impl DiffPage {
    /// Lays `review` out, with the cursor at the top.
    pub(crate) fn new(review: Review, annotations: Vec<Annotation>) -> Self {
        let files = review.files.iter().map(|file| FileEntry::new(file)).collect();
        let (added, removed) = review.counts();
        let mut page =
            Self { files, counts: counts(added, removed), review, annotations, ..Self::default() };
        page.lay_out();
        page.pager.point_at(0, 0);
        page
    }

    /// A page that only says why the diff could not be read.
    pub(crate) fn failed(cause: &str) -> Self {
        let pager = Pager::new(vec![Row::prose(&format!("! {NO_DIFF}: {cause}"), theme::WARNING)]);
        Self { pager, ..Self::default() }
    }

    fn lay_out(&mut self) {
        for (entry, file) in self.files.iter_mut().zip(&self.review.files) {
            entry.flagged = !file.annotations(&self.annotations).is_empty();
        }

        let cut_warning =
            self.review.truncated.then(|| Row::prose(&format!("! {DIFF_CUT}"), theme::WARNING));
        let mut rows = Vec::new();
        rows.extend(cut_warning.clone());
        if self.files.len() != 1 {
            self.add_list_of_files(&mut rows);
        }
        self.add_files(&mut rows);
        rows.extend(cut_warning);
        self.pager.rows = rows.into();
    }

    fn add_list_of_files(&mut self, rows: &mut Vec<Row>) {
        let heading = format!("{}  {}", count(self.files.len(), "file"), self.counts);
        rows.push(Row::prose(&heading, theme::STRONG));
        self.list_start = rows.len();
        let width = self.files.iter().map(|entry| entry.counts.chars().count()).max().unwrap_or(0);
        for (entry, file) in self.files.iter().zip(&self.review.files) {
            let (mark, style) =
                if entry.flagged { ('!', theme::WARNING) } else { (' ', theme::PLAIN) };
            let text = format!("{mark} {:width$}  {}", entry.counts, file_title(&file.diff));
            rows.push(Row::code(&text, style));
        }
    }

    /// Adds each file's title and diff, and notes which line each row is about.
    fn add_files(&mut self, rows: &mut Vec<Row>) {
        self.source_lines.clear();
        for (entry, file) in self.files.iter_mut().zip(&self.review.files) {
            if !rows.is_empty() {
                rows.push(Row::default());
            }
            entry.row = rows.len();
            let folded = if entry.is_open { "" } else { "  folded; Space opens it" };
            let title = format!("{}  {}{folded}", file_title(&file.diff), entry.counts);
            Row::code(title.trim_end(), theme::STRONG.underlined()).at(Landmark::File).add_to(rows);
            self.source_lines.resize(rows.len(), None);

            let entries = file.entries(&self.annotations, entry.is_open);
            for (row, line) in file_rows(entries, self.is_split && file.has_two_sides()) {
                rows.push(row);
                self.source_lines.push(line);
            }
        }
    }

    /// Lays the rows out again after `change`, with the cursor on the same line.
    pub(crate) fn refresh(&mut self, change: impl FnOnce(&mut Self)) {
        if self.files.is_empty() {
            return;
        }
        let cursor = self.pager.cursor();
        let above = self.pager.above_the_cursor();
        let is_in_a_file = cursor >= self.files[0].row;
        let position = if is_in_a_file { self.position() } else { None };
        // Several rows can stand for one line, such as a hunk's header and its first line.
        let old_first_row = position.as_ref().and_then(|position| self.row_of(position));
        let repeats = old_first_row.map_or(0, |first| cursor.saturating_sub(first));

        change(self);
        self.lay_out();

        let row = match position.and_then(|position| self.row_of(&position)) {
            Some(first) => self.last_repeat_of(first, repeats),
            None => cursor,
        };
        self.pager.point_at(row.min(self.pager.len() - 1), above);
    }

    /// The last row, at most `repeats` after `first`, that is about the same line as `first`.
    fn last_repeat_of(&self, first: usize, repeats: usize) -> usize {
        let line = self.source_lines.get(first);
        (first..=first + repeats).rfind(|row| self.source_lines.get(*row) == line).unwrap_or(first)
    }

    /// The first row at or after a line, or else its file's title.
    fn row_of(&self, position: &DiffPosition) -> Option<usize> {
        let index = self.files.iter().position(|file| file.path == position.path)?;
        let title = self.files[index].row;
        let Some(target) = position.line else { return Some(title) };

        let end = self.files.get(index + 1).map_or(self.source_lines.len(), |next| next.row);
        let reaches_target =
            |row: &usize| self.source_lines[*row].is_some_and(|line| line.number >= target.number);
        Some((title..end).find(reaches_target).unwrap_or(title))
    }

    /// Moves the cursor to where the person was in another diff, with `above` rows in sight over it.
    pub(super) fn go_to(&mut self, position: &DiffPosition, above: usize) {
        if let Some(row) = self.row_of(position) {
            self.pager.point_at(row, above);
        }
    }

    /// Replaces what stands beside the lines.
    pub(super) fn annotate(&mut self, annotations: Vec<Annotation>) {
        if annotations != self.annotations {
            self.refresh(|page| page.annotations = annotations);
        }
    }

    /// Whether the old and the new text stand side by side.
    pub(crate) fn is_split(&self) -> bool {
        self.is_split
    }

    /// Puts the old and the new text side by side, or in one column.
    pub(crate) fn split(&mut self, is_split: bool) {
        if is_split != self.is_split {
            self.refresh(|page| page.is_split = is_split);
        }
    }

    /// The file under the cursor, in the list or in the diff.
    pub(crate) fn current_file(&self) -> usize {
        let cursor = self.pager.cursor();
        let titles_passed = self.files.partition_point(|file| file.row <= cursor);
        if titles_passed > 0 {
            return titles_passed - 1;
        }
        let last = self.files.len().saturating_sub(1);
        cursor.saturating_sub(self.list_start).min(last)
    }

    /// The file and the line under the cursor, unless the diff is empty.
    pub(crate) fn position(&self) -> Option<DiffPosition> {
        let path = self.files.get(self.current_file())?.path.clone();
        let line = self.source_lines.get(self.pager.cursor()).copied().flatten();
        Some(DiffPosition { path, line })
    }

    /// Goes to a listed file, folds or unfolds one at its title, or asks for more of its lines.
    pub(crate) fn open(&mut self) -> Option<Widening> {
        let index = self.current_file();
        let row = self.pager.cursor();
        let entry = self.files.get_mut(index)?;
        if row < entry.row {
            self.pager.point_at(entry.row, 0);
        } else if row == entry.row || !entry.is_open {
            self.refresh(|page| page.files[index].is_open = !page.files[index].is_open);
            // What has opened must not be out of sight below.
            self.pager.point_at(self.pager.cursor(), self.pager.above_the_cursor().min(2));
        } else if self.review.files[index].has_two_sides() {
            entry.context += MORE_CONTEXT;
            let file = self.review.files[index].clone();
            return Some(Widening { index, file, context: entry.context });
        }
        None
    }

    /// Puts `file`, which a [`Widening`] asked for, in place of the one at `index`.
    pub(crate) fn replace_file(&mut self, index: usize, file: ReviewFile) {
        self.refresh(|page| page.review.files[index] = Arc::new(file));
    }
}
