//! The one record of a run: a [`Header`] line, and then an [`Entry`] a line.
//!
//! A live run appends to it through a [`Writer`]. Anyone may [`read()`] all of it as a [`Journal`],
//! or only its [`header`], [`setup`] or [`ending`], which is much faster.

mod log;
mod migrate;
mod reader;
mod validate;
mod writer;

pub(crate) use self::reader::{ending, header, linked_header, read, setup};
pub(super) use self::writer::remove;
pub(crate) use self::writer::{Writer, is_live};
use crate::protocol::{Ending, Entry, Event, Header, Setup};

/// A whole journal.
pub(crate) struct Journal {
    pub(crate) header: Header,
    pub(crate) setup: Setup,
    /// All of them, `Started` included.
    pub(crate) entries: Vec<Entry>,
    resume_point: ResumePoint,
}

/// How much of a journal a resume keeps.
struct ResumePoint {
    entries: usize,
    bytes: u64,
}

impl Journal {
    /// Returns the events, oldest first.
    pub(crate) fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.entries.iter().map(|entry| &entry.event)
    }

    /// Returns how the run ended, unless it is live or was killed.
    pub(crate) fn ending(&self) -> Option<&Ending> {
        match self.events().next_back()? {
            Event::Closed(ending) => Some(ending),
            _ => None,
        }
    }
}
