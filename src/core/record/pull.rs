//! A run's pull request: what a person let us send, what has been sent, and how it stands.

use crate::protocol::{
    Adoption, Card, CiJob, Effect, Feedback, FlowDecision, FlowResumption, Landing, Outcome,
    Proposal, PullEffect, PullOutcome, PullRequest, PullStatus, PullTerms, Purpose, Reply,
    ReviewComment, Sent, Waiver, Work,
};

/// What a run knows of its pull request, from the first yes to the last round of fixes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PullLog {
    /// Absent if the run is to open none.
    pub(crate) terms: Option<PullTerms>,
    /// What the last yes was for.
    pub(crate) accepted: Option<Proposal>,
    /// A person's own words, in place of ours.
    pub(crate) title: Option<String>,
    pub(crate) body: Option<String>,
    /// The description, once the pull request is open.
    pub(crate) sent: Option<Sent>,
    /// The commit whose files the worktree had when it was last all committed.
    pub(crate) commit: Option<String>,
    /// The newest commit of the remote's branch, when we last pushed or fetched.
    pub(crate) tip: Option<String>,
    /// All of the run's work is on the remote.
    pub(crate) is_published: bool,
    /// How many rounds of fixes have begun.
    pub(crate) rounds: u32,
    /// What the current round answers.
    pub(crate) feedback: Feedback,
    /// How many replies agents had given when the current round began.
    pub(crate) replies_before: usize,
    pub(crate) watch: Watch,
    /// An earlier run's change, if it was checked and accepted there, until a round of fixes
    /// begins.
    pub(super) checked_adoption: Option<Adoption>,
    /// That change was made in the checkout itself, so the person's edits may be in it.
    pub(super) has_an_unknown_author: bool,
    pub(super) inherited_waivers: Vec<Waiver>,
    /// The description that the forge has taken, until the publishing is complete.
    sending: Option<Sent>,
}

/// What has been seen and tried while following a pull request.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Watch {
    /// The last status since a push or a resume.
    pub(crate) status: Option<PullStatus>,
    /// How long we have waited since the last push or resume.
    pub(crate) waited_ms: u64,
    /// How long we have waited since the status last changed.
    pub(crate) quiet_ms: u64,
    /// The cancelled jobs of this commit that we have started again.
    pub(crate) reruns: Vec<CiJob>,
    /// The failures that the builder has been sent, each as a commit and the name of a job.
    pub(crate) tried: Vec<(String, String)>,
    /// The ids of the comments that have had their reply.
    pub(crate) answered: Vec<String>,
    /// A resume brought a note that no builder has read.
    pub(crate) has_a_note: bool,
}

impl PullLog {
    pub(super) fn new(work: &Work) -> Self {
        let mut log = Self::default();
        let Some(flow) = work.flow() else { return log };
        if let Some(terms) = &flow.pull {
            log.terms = Some(terms.clone());
            log.sent.clone_from(&terms.sent);
        }
        if let Some(adoption) = &flow.adoption {
            log.commit.clone_from(&adoption.commit);
            log.has_an_unknown_author = adoption.was_made_in_place;
            log.inherited_waivers.clone_from(&adoption.waivers);
            if adoption.passed.is_some() {
                log.checked_adoption = Some(adoption.clone());
            }
        }
        log
    }

    /// Returns the pull request, once the forge has opened it.
    pub(crate) fn request(&self) -> Option<&PullRequest> {
        self.sent.as_ref().or(self.sending.as_ref())?.pull.as_ref()
    }

    /// Whether the remote has, or may have, a commit of this run's.
    pub(crate) fn has_begun(&self) -> bool {
        self.sent.is_some() || self.tip.is_some()
    }

    /// Keeps the proposal of a card that offered the work if the answer was a yes, and withdraws
    /// any earlier yes if it was not.
    pub(super) fn answered(&mut self, card: &Card, reply: &Reply) {
        if !card.accepts_the_work() {
            return;
        }
        self.accepted =
            if reply.is_for_one_tree() { card.proposal.as_deref().cloned() } else { None };
    }

    /// Takes in a resume, which may change where the pull request goes, and starts the wait afresh.
    pub(super) fn resumed(&mut self, changes: &FlowResumption) {
        if let Some(new) = &changes.pull {
            // A yes holds only for the route that its card showed, as a draft or not.
            let is_as_shown = self
                .terms
                .as_ref()
                .is_some_and(|old| old.route == new.route && old.draft == new.draft);
            if !is_as_shown {
                self.accepted = None;
            }
            self.terms = Some((**new).clone());
        } else if changes.land.is_some() && self.sent.is_none() {
            self.terms = None;
            self.accepted = None;
        }

        if changes.note.is_some() && self.is_published {
            self.watch.has_a_note = true;
        }
        self.watch.restart();
    }

    /// Takes in a workflow's decision. `replies` is how many agents have given so far.
    pub(super) fn decided(&mut self, decision: &FlowDecision, replies: usize) {
        match decision {
            FlowDecision::Retitled(title) => self.title = Some(title.clone()),
            FlowDecision::Rewritten(body) => self.body = Some(body.clone()),
            FlowDecision::Published => self.published(),
            FlowDecision::Answering(feedback) => self.begin_a_round(feedback, replies),
            _ => {}
        }
    }

    fn published(&mut self) {
        if let Some(description) = self.sending.take() {
            self.sent = Some(description);
        }
        self.is_published = true;
        self.watch.answered.extend(self.feedback.comments.iter().map(|comment| comment.id.clone()));
        self.watch.restart();
    }

    fn begin_a_round(&mut self, feedback: &Feedback, replies: usize) {
        if let Some(status) = &self.watch.status {
            for job in &feedback.failures {
                self.watch.tried.push((status.head.clone(), job.name.clone()));
            }
        }
        self.watch.has_a_note = false;
        self.is_published = false;
        self.rounds += 1;
        self.feedback = feedback.clone();
        self.replies_before = replies;

        // The fix is a new change, which needs checks, a text and a yes of its own.
        self.accepted = None;
        self.body = None;
        self.checked_adoption = None;
    }

    /// Takes in the end of a landing, or of an effect on the remote.
    pub(super) fn ended(&mut self, effect: &Effect, outcome: &Outcome) {
        match outcome {
            Outcome::Landed(
                Landing::Landed { commit, .. } | Landing::Merged { base: commit, .. },
            ) => {
                self.commit = Some(commit.clone());
            }
            Outcome::Pull(PullOutcome::Tip(tip)) => self.tip.clone_from(tip),
            Outcome::Pull(PullOutcome::Watched { status, waited_ms }) => {
                self.watch.saw(status, *waited_ms);
            }
            _ => {}
        }

        let Effect::Pull(effect) = effect else { return };
        match (&**effect, outcome) {
            (PullEffect::Send { proposal, .. }, Outcome::Pull(PullOutcome::Described(pull))) => {
                if let Purpose::Describe { title, .. } = &proposal.purpose {
                    self.sending = Some(Sent {
                        pull: pull.clone(),
                        title: title.clone(),
                        body: proposal.body.clone(),
                    });
                }
            }
            (PullEffect::Rerun { jobs, .. }, Outcome::Done) => {
                self.watch.reruns.extend(jobs.iter().cloned());
            }
            (PullEffect::Push { .. }, _) => self.watch.reruns.clear(),
            _ => {}
        }
    }
}

impl Watch {
    /// Returns the comments that no builder has been sent, because of who wrote them.
    pub(crate) fn left_out(&self) -> Vec<ReviewComment> {
        let Some(status) = &self.status else { return Vec::new() };
        status
            .left_out
            .iter()
            .filter(|comment| !self.answered.contains(&comment.id))
            .cloned()
            .collect()
    }

    /// Forgets the last status, and gives the wait its full time again.
    fn restart(&mut self) {
        self.status = None;
        self.waited_ms = 0;
    }

    fn saw(&mut self, status: &PullStatus, waited_ms: u64) {
        let last = self.status.replace(status.clone());
        let is_the_same = last.as_ref().is_some_and(|last| last.digest == status.digest);
        self.quiet_ms = if is_the_same { self.quiet_ms + waited_ms } else { 0 };
        // What others push does not put the limit back, or else the wait would have no bound.
        self.waited_ms += waited_ms;
    }
}

#[cfg(test)]
mod tests;
