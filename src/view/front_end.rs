//! The two directions between the runner and a front end.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::View;
use crate::diff::Diff;
use crate::job::Live;
use crate::protocol::{Id, Said, Signal, Silence, Span};
use crate::text::Masker;

pub(crate) trait FrontEnd: Send + Sync {
    /// Called whenever the runner is about to wait, and once more before `close`.
    fn show(&self, view: View);

    /// Called on an effect's own thread, perhaps in a flood. It must not wait for the screen.
    fn live(&self, id: Id, live: Live<'_>);

    /// Gives the terminal back before Ctrl-Z stops the process.
    fn suspend(&self) {}

    /// Takes the terminal again after `fg`.
    fn resume(&self) {}

    /// Gives the terminal back for good.
    fn close(&self) {}
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Input {
    /// The first answer to a card wins, and one to an earlier card is dropped.
    Answer(Id, Said),
    /// No answer to this card will come.
    Silent(Id, Silence),
    /// The person is at the keys, so the prompt's timeout starts again.
    Present,
    /// Words for the worker's next turn.
    Note(String),
    Cancel(Id),
    /// More time for a running command or worker.
    Extend(Id),
    Signal(Signal),
    Suspend,
}

type Deliver = dyn Fn(Input) + Send + Sync;
type LoadDiff = dyn Fn(&Span, Until) -> Result<Diff, String> + Send + Sync;

/// Where a diff ends.
#[derive(Clone, Copy)]
pub(crate) enum Until {
    EndOfSpan,
    /// At the files as they are at this moment.
    Now,
}

/// A front end's line to the runner.
#[derive(Clone)]
pub(crate) struct Port {
    deliver: Arc<Deliver>,
    load_diff: Arc<LoadDiff>,
    masker: Masker,
}

impl Port {
    pub(crate) fn new<Message: From<Input> + Send + 'static>(
        inbox: Sender<Message>,
        masker: Masker,
        load_diff: impl Fn(&Span, Until) -> Result<Diff, String> + Send + Sync + 'static,
    ) -> Self {
        // A send fails only once the run is over, when input no longer matters.
        let deliver = move |input: Input| drop(inbox.send(input.into()));
        Self { deliver: Arc::new(deliver), load_diff: Arc::new(load_diff), masker }
    }

    pub(crate) fn send(&self, input: Input) {
        (self.deliver)(input);
    }

    /// For text that a front end joins up, as when it takes the colour out of live output.
    pub(crate) fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Runs git, so keep the result.
    pub(crate) fn diff(&self, span: &Span) -> Result<Diff, String> {
        (self.load_diff)(span, Until::EndOfSpan)
    }

    /// `span` with all the edits since. It takes a walk through the tree, so ask sparingly.
    pub(crate) fn live_diff(&self, span: &Span) -> Result<Diff, String> {
        (self.load_diff)(span, Until::Now)
    }
}
