//! Where the step loop's agents and checks work, and how far that is from the person's checkout.
//!
//! With a worktree, the run's snapshots are of the worktree, and each survey also looks at the
//! checkout. Once either has moved, an exchange is due, which makes them alike again.

use std::path::PathBuf;

use crate::protocol::{
    BothTrees, Effect, Exchange, Handing, Install, MadeWorktree, Obstacle, Outcome, Setup,
    Snapshot, Span, Word, Work,
};

/// Where a step loop works, and how its worktree and the person's checkout differ.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Workplace {
    /// Whether it is a step loop that works in the checkout itself, so that no edit has a known
    /// author.
    pub(crate) is_in_place: bool,
    /// Whether it is a step loop that has a worktree, or is to get one.
    pub(crate) is_private: bool,
    /// Whether this process has made the worktree, or found it whole.
    pub(crate) is_open: bool,
    /// When the two trees were last alike. Absent until there is a worktree.
    agreed: Option<BothTrees>,
    /// The two as last seen.
    seen: Option<BothTrees>,
    /// An exchange that began and did not end. The worktree may be half written until it is
    /// repeated.
    unfinished: Option<Handing>,
    /// Whether the latest exchange is such a repetition.
    pub(crate) is_repeating: bool,
    /// What the person chose at the last obstacle.
    handing: Handing,
    pub(crate) obstacle: Option<Obstacle>,
    /// The obstacle is one that trying again would not find.
    needs_a_person: bool,
    /// An attempt that the person sent back, for the next worker to find between conflict markers.
    pub(crate) sent_back: Option<SentBack>,
    /// What the checkout has and the worktree lacks. Like the next two, it is of the worktree as it
    /// was made, a workflow's too.
    pub(crate) left_out: Vec<String>,
    pub(crate) withheld: Vec<PathBuf>,
    pub(crate) installs: Vec<Install>,
    /// Nothing of a question's is handed back.
    is_read_only: bool,
}

/// An attempt that conflicted with the person's edits, and that they sent back to the agent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SentBack {
    pub(crate) change: Span,
    pub(crate) conflicts: Vec<String>,
}

impl Workplace {
    pub(super) fn new(setup: &Setup) -> Self {
        let Work::Step(step) = &setup.work else { return Self::default() };
        Self {
            is_in_place: step.nest.is_none(),
            is_private: step.nest.is_some(),
            is_read_only: step.read_only,
            ..Self::default()
        }
    }

    /// Whether the run's snapshots are now of a step loop's worktree.
    pub(crate) fn has_a_worktree(&self) -> bool {
        self.agreed.is_some()
    }

    /// Returns the person's own tree as last seen, where that is not the run's.
    pub(crate) fn checkout(&self) -> Option<&Snapshot> {
        self.seen.as_ref().map(|seen| &seen.checkout)
    }

    /// Returns what the worktree has that the checkout has not been given.
    pub(crate) fn kept_change(&self) -> Option<Span> {
        let span = Span {
            from: self.agreed.as_ref()?.worktree.clone(),
            to: self.seen.as_ref()?.worktree.clone(),
        };
        span.moved().then_some(span)
    }

    /// Whether either tree has something that the other lacks.
    pub(crate) fn is_apart(&self) -> bool {
        let has_been_edited = match (&self.agreed, self.checkout()) {
            (Some(agreed), Some(now)) => agreed.checkout.tree != now.tree,
            _ => false,
        };
        has_been_edited || self.kept_change().is_some() || self.unfinished.is_some()
    }

    /// Whether an exchange must be repeated before the worktree can be looked at.
    pub(crate) fn is_half_exchanged(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Returns the one exchange that may be made now.
    pub(crate) fn due_exchange(&self) -> Option<Effect> {
        if self.obstacle.is_some() || !self.is_apart() {
            return None;
        }
        let handing = if self.is_read_only && self.kept_change().is_some() {
            Handing::Discarded
        } else {
            self.handing
        };
        let exchange = Exchange { agreed: self.agreed.clone()?, seen: self.seen.clone()?, handing };
        Some(Effect::Exchange(Box::new(exchange)))
    }

    /// Notes that an exchange has begun, so that it is repeated if it never ends.
    pub(super) fn began(&mut self, effect: &Effect) {
        if let Effect::Exchange(exchange) = effect {
            self.is_repeating = self.unfinished.replace(exchange.handing).is_some();
        }
    }

    /// Takes in that the worktree was `made`, or found whole, when the run's tree was `current`.
    pub(super) fn opened(&mut self, made: Option<&MadeWorktree>, current: Option<&Snapshot>) {
        self.is_open = true;
        let Some(made) = made else { return };
        self.left_out.clone_from(&made.left_out);
        self.withheld.clone_from(&made.withheld);
        self.installs.clone_from(&made.installs);

        let Some(worktree) = made.snapshot.clone() else { return };
        let Some(current) = current else { return };
        let checkout = self.checkout().unwrap_or(current).clone();
        let seen = BothTrees { checkout, worktree };
        self.agreed.get_or_insert_with(|| seen.clone());
        self.seen = Some(seen);
    }

    /// Takes in new snapshots of the two trees.
    pub(super) fn surveyed(&mut self, worktree: &Snapshot, checkout: Option<&Snapshot>) {
        let Some(checkout) = checkout else { return };
        self.seen = Some(BothTrees { checkout: checkout.clone(), worktree: worktree.clone() });
        if !self.is_apart() {
            self.agreed.clone_from(&self.seen);
        }
    }

    /// Takes in the end of an exchange, or of the making of the worktree.
    pub(super) fn ended(&mut self, outcome: &Outcome, is_signalled: bool) {
        match outcome {
            Outcome::Exchanged(now) => {
                let was_discarded = self.unfinished.take() == Some(Handing::Discarded);
                self.handing = Handing::IfClean;
                self.seen = Some(now.clone());
                match &mut self.agreed {
                    // The person's edits have yet to come in.
                    Some(agreed) if was_discarded => agreed.worktree = now.worktree.clone(),
                    agreed => *agreed = Some(now.clone()),
                }
            }
            Outcome::Obstructed(obstacle) => {
                self.unfinished = None;
                self.obstacle = Some(obstacle.clone());
            }
            Outcome::Failed(reason) => self.obstacle = Some(Obstacle::new(reason)),
            Outcome::Cancelled if !is_signalled => {
                self.obstacle = Some(Obstacle::new("You stopped the copying of the project."));
            }
            _ => {}
        }
    }

    /// Raises an obstacle because `paths` changed in the worktree while nothing of the run's was at
    /// work in it.
    pub(super) fn changed_from_outside(&mut self, paths: &str) {
        if !self.is_read_only {
            let reason = format!("Something other than this run changed its worktree: {paths}.");
            self.obstacle = Some(Obstacle::new(reason));
            self.needs_a_person = true;
        }
    }

    /// Takes in the `word` that the person said at the obstacle's card.
    pub(super) fn answered(&mut self, word: Word) {
        let conflicts = self.obstacle.take().map(|obstacle| obstacle.conflicts).unwrap_or_default();
        self.needs_a_person = false;
        self.handing = match word {
            Word::Apply => Handing::WithMarkers,
            Word::Discard | Word::Revise => Handing::Discarded,
            _ => Handing::IfClean,
        };
        if word == Word::Revise {
            self.sent_back = self.kept_change().map(|change| SentBack { change, conflicts });
        }
    }

    /// Whether the run can go on in the checkout without leaving any work behind.
    pub(crate) fn may_go_in_place(&self) -> bool {
        self.is_private && self.kept_change().is_none()
    }

    /// Forgets the worktree, and keeps only an attempt that was sent back.
    pub(super) fn go_in_place(&mut self) {
        *self = Self { is_in_place: true, sent_back: self.sent_back.take(), ..Self::default() };
    }

    /// Forgets what held only for the last process.
    pub(super) fn resumed(&mut self) {
        self.is_open = false;
        // What stood in the way may be gone.
        if !self.needs_a_person {
            self.obstacle = None;
        }
        // A yes to markers was for the files as they then were.
        if self.handing == Handing::WithMarkers && self.unfinished.is_none() {
            self.handing = Handing::IfClean;
        }
    }
}
