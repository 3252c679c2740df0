//! The two directions between the runner and a front end.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Review, ReviewFile, View};
use crate::diff::Diff;
use crate::job::Live;
use crate::protocol::{Id, Said, Signal, Silence, Snapshot, Span};
use crate::text::Masker;

/// What the runner shows a run on: the full screen, plain text or the page.
pub(crate) trait FrontEnd: Send + Sync {
    /// Shows the run as it stands. It is called whenever the runner is about to wait, and once more
    /// before `close`.
    fn show(&self, view: View);

    /// Passes on output as it comes. It is called on an effect's own thread, perhaps in a flood, so
    /// it must not wait for the screen.
    fn live(&self, id: Id, live: Live<'_>);

    /// Gives the terminal back before Ctrl-Z stops the process.
    fn suspend(&self) {}

    /// Takes the terminal again after `fg`.
    fn resume(&self) {}

    /// Gives the terminal back for good.
    fn close(&self) {}
}

/// What a front end can tell the runner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Input {
    /// The first answer to a card wins, and one to an earlier card is dropped.
    Answer(Id, Said),
    /// No answer to this card will come.
    Silent(Id, Silence),
    /// The person is at the keys, so the prompt's timeout starts again.
    Present,
    /// The card has to wait for its turn at a shared terminal, which starts the timeout again too.
    Queued,
    /// Words for the agent's next turn.
    Note(String),
    /// Stops one running effect, and lets the run go on.
    Cancel(Id),
    /// More time for a running command or worker.
    Extend(Id),
    /// Stops the run, as this signal would.
    Signal(Signal),
    /// The person pressed Ctrl-Z.
    Suspend,
}

type Deliver = dyn Fn(Input) + Send + Sync;

/// The run's snapshots, as far as a front end may read them.
pub(crate) trait Trees: Send + Sync {
    /// The diff from the start of `span` to the point that `until` names.
    fn diff(&self, span: &Span, until: Until) -> anyhow::Result<Diff>;

    /// The content of the file at `path` in `snapshot`.
    fn file(&self, snapshot: &Snapshot, path: &str) -> anyhow::Result<Vec<u8>>;
}

/// Where a diff ends.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Until {
    EndOfSpan,
    /// At the files as they are at this moment.
    Now,
}

/// A front end's line to the runner.
#[derive(Clone)]
pub(crate) struct Port {
    deliver: Arc<Deliver>,
    trees: Arc<dyn Trees>,
    deadline: Arc<Mutex<Instant>>,
    masker: Masker,
}

impl Port {
    /// A port whose input goes to the runner's `inbox`.
    pub(crate) fn new<Message: From<Input> + Send + 'static>(
        inbox: Sender<Message>,
        masker: Masker,
        trees: Arc<dyn Trees>,
    ) -> Self {
        // A send fails only once the run is over, when input no longer matters.
        let deliver = move |input: Input| drop(inbox.send(input.into()));
        Self {
            deliver: Arc::new(deliver),
            trees,
            deadline: Arc::new(Mutex::new(Instant::now())),
            masker,
        }
    }

    /// A port that serves only to read a run's diffs. What is sent to it goes nowhere.
    pub(crate) fn for_reading(masker: Masker, trees: Arc<dyn Trees>) -> Self {
        Self::new(std::sync::mpsc::channel::<Input>().0, masker, trees)
    }

    /// Sends `input` to the runner, without waiting.
    pub(crate) fn send(&self, input: Input) {
        (self.deliver)(input);
    }

    /// Masks keys in text that a front end joins up, as when it takes the colour out of live output.
    pub(crate) fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Reads the diff of `span`. This runs git, so keep the result. [`Until::Now`] also walks the
    /// tree, so ask for that sparingly.
    pub(crate) fn review(&self, span: &Span, until: Until) -> Result<Review, String> {
        self.trees.diff(span, until).map(Review::of).map_err(|error| format!("{error:#}"))
    }

    /// The content of the file at `path` in `snapshot`, if it can be read.
    pub(crate) fn file(&self, snapshot: &Snapshot, path: &str) -> Option<Vec<u8>> {
        self.trees.file(snapshot, path).ok()
    }

    /// A file of the diff of `span`, with `by` more lines around each hunk.
    pub(crate) fn widened(&self, span: &Span, file: &ReviewFile, by: usize) -> ReviewFile {
        let bytes = self.file(&span.to, &file.diff.change.path).unwrap_or_default();
        let text = self.masker.decode(&bytes);
        ReviewFile::new(file.diff.widened(&text, by))
    }

    /// Sets the time at which the open card will count as unanswered.
    pub(crate) fn set_deadline(&self, deadline: Instant) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    /// How long the open card will still wait for an answer.
    pub(crate) fn time_left(&self) -> Duration {
        self.deadline
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .saturating_duration_since(Instant::now())
    }
}
