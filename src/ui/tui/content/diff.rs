//! A review as a page: a list of files, their diffs, and a cursor to act with.

use std::sync::Arc;

use super::diff_rows::{Spot, file_rows};
use super::pager::Pager;
use super::row::{Landmark, Row};
use crate::text::{count, safe_line};
use crate::ui::tui::theme;
use crate::ui::wording::{DIFF_CUT, NO_DIFF, counts, file_title};
use crate::view::{Annotation, MORE_CONTEXT, Review, ReviewFile};

#[derive(Debug, Default)]
pub(crate) struct DiffPage {
    pub(crate) pager: Pager,
    pub(crate) files: Vec<FileEntry>,
    /// Such as `+14 −3`.
    pub(crate) counts: String,
    review: Review,
    annotations: Vec<Annotation>,
    is_split: bool,
    /// One for each row.
    spots: Vec<Spot>,
    /// The first row of the list of files.
    list: usize,
}

#[derive(Debug)]
pub(crate) struct FileEntry {
    pub(crate) path: String,
    pub(crate) counts: String,
    pub(crate) flagged: bool,
    row: usize,
    is_open: bool,
    /// How many lines it has been widened by.
    context: usize,
}

/// The file and the line under the cursor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pointed {
    pub(crate) path: String,
    pub(crate) lines: Option<(u32, u32)>,
}

/// A file of the page, and how many more lines of it to load.
pub(crate) type Widening = (usize, Arc<ReviewFile>, usize);

impl DiffPage {
    pub(crate) fn new(review: Review, annotations: Vec<Annotation>) -> Self {
        let entry = |file: &Arc<ReviewFile>| FileEntry {
            path: safe_line(&file.diff.change.path),
            counts: counts(file.diff.change.added, file.diff.change.removed),
            flagged: false,
            row: 0,
            is_open: !file.starts_folded(),
            context: 0,
        };
        let (files, (added, removed)) = (review.files.iter().map(entry).collect(), review.counts());
        let mut page =
            Self { files, counts: counts(added, removed), review, annotations, ..Self::default() };
        page.lay_out();
        page.pager.point_at(0, 0);
        page
    }

    pub(crate) fn failed(cause: &str) -> Self {
        let pager = Pager::new(vec![Row::prose(&format!("! {NO_DIFF}: {cause}"), theme::WARNING)]);
        Self { pager, ..Self::default() }
    }

    fn lay_out(&mut self) {
        let cut =
            self.review.truncated.then(|| Row::prose(&format!("! {DIFF_CUT}"), theme::WARNING));
        let (mut rows, mut spots) = (Vec::from_iter(cut.clone()), Vec::new());
        for (entry, file) in self.files.iter_mut().zip(&self.review.files) {
            entry.flagged = !file.annotations(&self.annotations).is_empty();
        }
        if self.files.len() != 1 {
            rows.push(Row::prose(
                &format!("{}  {}", count(self.files.len(), "file"), self.counts),
                theme::STRONG,
            ));
            self.list = rows.len();
            let width =
                self.files.iter().map(|entry| entry.counts.chars().count()).max().unwrap_or(0);
            for (entry, file) in self.files.iter().zip(&self.review.files) {
                let (mark, style) =
                    if entry.flagged { ('!', theme::WARNING) } else { (' ', theme::PLAIN) };
                rows.push(Row::code(
                    &format!("{mark} {:width$}  {}", entry.counts, file_title(&file.diff)),
                    style,
                ));
            }
        }
        for (entry, file) in self.files.iter_mut().zip(&self.review.files) {
            rows.extend((!rows.is_empty()).then(Row::default));
            entry.row = rows.len();
            let folded = if entry.is_open { "" } else { "  folded; Space opens it" };
            let title = format!("{}  {}{folded}", file_title(&file.diff), entry.counts);
            Row::code(title.trim_end(), theme::STRONG.underlined())
                .at(Landmark::File)
                .add_to(&mut rows);
            spots.resize(rows.len(), Spot::default());
            let entries = file.entries(&self.annotations, entry.is_open);
            for (row, spot) in file_rows(entries, self.is_split && file.has_two_sides()) {
                rows.push(row);
                spots.push(spot);
            }
        }
        rows.extend(cut);
        (self.pager.rows, self.spots) = (rows.into(), spots);
    }

    /// Lays the rows out again after `change`, with the cursor on the same line.
    pub(crate) fn refresh(&mut self, change: impl FnOnce(&mut Self)) {
        if self.files.is_empty() {
            return;
        }
        let (row, above) = (self.pager.cursor(), self.pager.above_the_cursor());
        let pointed = self.pointed().filter(|_| row >= self.files[0].row);
        // Several rows can stand for one line, such as a hunk's header and its first line.
        let repeats =
            pointed.as_ref().and_then(|it| row.checked_sub(self.row_of(it)?)).unwrap_or(0);
        change(self);
        self.lay_out();
        let first = pointed.and_then(|it| self.row_of(&it));
        let same = |first: usize| {
            (first..=first + repeats).rfind(|it| self.spots.get(*it) == self.spots.get(first))
        };
        self.pager.point_at(first.and_then(same).unwrap_or(row).min(self.pager.len() - 1), above);
    }

    /// The first row at or after a line, or else its file's title.
    fn row_of(&self, Pointed { path, lines }: &Pointed) -> Option<usize> {
        let index = self.files.iter().position(|file| file.path == *path)?;
        let (start, end) = (
            self.files[index].row,
            self.files.get(index + 1).map_or(self.spots.len(), |it| it.row),
        );
        Some(
            (start..end)
                .find(|row| self.spots[*row].lines.map(|it| it.0) >= lines.map(|it| it.0))
                .unwrap_or(start),
        )
    }

    /// Takes up where the person was in another diff.
    pub(super) fn go_to(&mut self, pointed: &Pointed, above: usize) {
        self.row_of(pointed).into_iter().for_each(|row| self.pager.point_at(row, above));
    }

    pub(super) fn annotate(&mut self, annotations: Vec<Annotation>) {
        if annotations != self.annotations {
            self.refresh(|page| page.annotations = annotations);
        }
    }

    pub(crate) fn is_split(&self) -> bool {
        self.is_split
    }

    pub(crate) fn split(&mut self, is_split: bool) {
        if is_split != self.is_split {
            self.refresh(|page| page.is_split = is_split);
        }
    }

    /// The file under the cursor, in the list or in the diff.
    pub(crate) fn current_file(&self) -> usize {
        match self.files.partition_point(|file| file.row <= self.pager.cursor()).checked_sub(1) {
            Some(file) => file,
            None => self
                .pager
                .cursor()
                .saturating_sub(self.list)
                .min(self.files.len().saturating_sub(1)),
        }
    }

    pub(crate) fn pointed(&self) -> Option<Pointed> {
        let path = self.files.get(self.current_file())?.path.clone();
        Some(Pointed {
            path,
            lines: self.spots.get(self.pager.cursor()).and_then(|spot| spot.lines),
        })
    }

    /// Goes to a listed file, folds or unfolds one at its title, or asks for more of its lines.
    pub(crate) fn open(&mut self) -> Option<Widening> {
        let (index, row) = (self.current_file(), self.pager.cursor());
        let entry = self.files.get_mut(index)?;
        if row < entry.row {
            self.pager.point_at(entry.row, 0);
        } else if row == entry.row || !entry.is_open {
            self.refresh(|page| page.files[index].is_open ^= true);
            // What has opened must not be out of sight below.
            self.pager.point_at(self.pager.cursor(), self.pager.above_the_cursor().min(2));
        } else if self.review.files[index].has_two_sides() {
            entry.context += MORE_CONTEXT;
            return Some((index, self.review.files[index].clone(), entry.context));
        }
        None
    }

    pub(crate) fn widened(&mut self, index: usize, file: ReviewFile) {
        self.refresh(|page| page.review.files[index] = Arc::new(file));
    }
}
