//! The tree over the course of a run: who changed it, and what can be taken back.

use crate::protocol::{
    Cause, Changes, Flag, Install, Snapshot, Span, Survey, SurveyRequest, TreeId,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TreeLog {
    /// From the first snapshot to the latest.
    pub(super) so_far: Option<Span>,
    pub(super) survey_due: Option<Cause>,
    /// A cause that the next survey must take over: that of one which failed, or of effects that
    /// ran while more were to follow.
    pub(super) owed: Option<Cause>,
    /// Nothing has been waited for since the last survey.
    pub(super) fresh: bool,
    /// The run died before it had surveyed what a check left behind.
    pub(super) resumed_mid_check: bool,
    /// The tree at the last card that was answered.
    pub(super) shown: Option<Snapshot>,
    /// Those that have not been undone, oldest first.
    pub(super) attempts: Vec<Attempt>,
    /// A change to protected paths, which is to be taken back.
    pub(super) trespass: Option<Span>,
    pub(super) installs_due: Vec<Install>,
    pub(super) whole_run: Changes,
    pub(super) patch: String,
    pub(super) flags: Vec<Flag>,
    pub(super) by_products: Vec<String>,
    pub(super) uncovered: Vec<String>,
}

/// A worker's change, with what our own installs and checks then did to it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Attempt {
    pub(super) spans: Vec<Span>,
    pub(super) changes: Changes,
}

impl Attempt {
    pub(super) fn span(&self) -> Option<Span> {
        Some(Span { from: self.spans.first()?.from.clone(), to: self.spans.last()?.to.clone() })
    }
}

impl TreeLog {
    pub(super) fn new() -> Self {
        Self { survey_due: Some(Cause::Outside), ..Self::default() }
    }

    pub(super) fn current(&self) -> Option<&Snapshot> {
        self.so_far.as_ref().map(|span| &span.to)
    }

    pub(super) fn id(&self) -> Option<TreeId> {
        self.current().map(|snapshot| snapshot.tree.clone())
    }

    /// Asks for a survey, unless one with a better-known cause is owed already.
    pub(super) fn look_again(&mut self) {
        self.survey_due = self.survey_due.or(self.owed.take()).or(Some(Cause::Outside));
    }

    pub(super) fn request(&self, cause: Cause, protect: &[String]) -> SurveyRequest {
        SurveyRequest {
            cause,
            so_far: self.so_far.clone(),
            protect: protect.to_vec(),
            expect: Vec::new(),
        }
    }

    /// Takes in a survey, and returns the span since the one before.
    pub(super) fn surveyed(&mut self, survey: &Survey) -> Span {
        let to = survey.snapshot.clone();
        let so_far = self.so_far.get_or_insert_with(|| Span { from: to.clone(), to: to.clone() });
        let from = std::mem::replace(&mut so_far.to, to.clone());
        self.shown.get_or_insert_with(|| to.clone());
        (self.survey_due, self.owed, self.fresh) = (None, None, true);
        if let Some(changes) = &survey.whole_run {
            self.whole_run = changes.clone();
            self.patch = survey.patch.clone();
        }
        if let Some(flags) = &survey.flags {
            self.flags = flags.clone();
        }
        self.by_products = survey.by_products.clone();
        self.uncovered = survey.uncovered.clone();
        Span { from, to }
    }

    pub(super) fn join_attempt(&mut self, span: &Span) {
        if let Some(attempt) = self.attempts.last_mut().filter(|_| span.moved()) {
            attempt.spans.push(span.clone());
        }
    }

    /// What has changed since a person last answered a card.
    pub(super) fn unseen(&self) -> Option<Span> {
        Some(Span { from: self.shown.clone()?, to: self.current()?.clone() }).filter(Span::moved)
    }
}
