//! A run's pull request: what a person let us send, what has been sent, and how it stands.

use crate::protocol::{
    Adoption, Card, CiJob, Effect, Feedback, FlowDecision, FlowResumption, FlowSetup, Landing,
    Outcome, Proposal, PullEffect, PullOutcome, PullRequest, PullStatus, PullTerms, Purpose, Reply,
    ReviewComment, Sent, Waiver, Work,
};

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
    pub(crate) rounds: u32,
    /// What the current round answers, and how many replies agents had given when it began.
    pub(crate) feedback: Feedback,
    pub(crate) replies_before: usize,
    pub(crate) watch: Watch,
    /// An earlier run's change, if it was checked and accepted there, until a round of fixes begins.
    pub(super) checked_adoption: Option<Adoption>,
    /// That change was made in the checkout itself, so the person's edits may be in it.
    pub(super) has_an_unknown_author: bool,
    pub(super) inherited_waivers: Vec<Waiver>,
    sending: Option<Sent>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Watch {
    /// The last one since a push or a resume.
    pub(crate) status: Option<PullStatus>,
    /// How long we have waited on this commit, and since the status last changed.
    pub(crate) waited_ms: u64,
    pub(crate) quiet_ms: u64,
    /// The cancelled jobs of this commit that we have started again.
    pub(crate) reruns: Vec<CiJob>,
    /// The failures that the builder has been sent, each as a commit and the name of a job.
    pub(crate) tried: Vec<(String, String)>,
    pub(crate) answered: Vec<String>,
    /// A resume brought a note that no builder has read.
    pub(crate) has_a_note: bool,
}

impl PullLog {
    pub(super) fn new(work: &Work) -> Self {
        let Some(FlowSetup { pull, adoption, .. }) = work.flow() else { return Self::default() };
        Self {
            terms: pull.clone(),
            sent: pull.as_ref().and_then(|it| it.sent.clone()),
            commit: adoption.as_ref().and_then(|it| it.commit.clone()),
            has_an_unknown_author: adoption
                .as_ref()
                .is_some_and(|adoption| adoption.was_made_in_place),
            checked_adoption: adoption.clone().filter(|adoption| adoption.passed.is_some()),
            inherited_waivers: adoption
                .iter()
                .flat_map(|adoption| adoption.waivers.clone())
                .collect(),
            ..Self::default()
        }
    }

    pub(crate) fn request(&self) -> Option<&PullRequest> {
        self.sent.as_ref().or(self.sending.as_ref())?.pull.as_ref()
    }

    /// Whether the remote has, or may have, a commit of this run's.
    pub(crate) fn has_begun(&self) -> bool {
        self.sent.is_some() || self.tip.is_some()
    }

    pub(super) fn answered(&mut self, card: &Card, reply: &Reply) {
        if !card.accepts_the_work() {
            return;
        }
        self.accepted =
            if reply.is_for_one_tree() { card.proposal.as_deref().cloned() } else { None };
    }

    pub(super) fn resumed(&mut self, changes: &FlowResumption) {
        if let Some(terms) = &changes.pull {
            let is_the_same =
                |old: &PullTerms| (&old.route, old.draft) == (&terms.route, terms.draft);
            self.accepted.take_if(|_| !self.terms.as_ref().is_some_and(is_the_same));
            self.terms = Some((**terms).clone());
        } else if changes.land.is_some() && self.sent.is_none() {
            (self.terms, self.accepted) = (None, None);
        }
        self.watch.has_a_note |= changes.note.is_some() && self.is_published;
        (self.watch.status, self.watch.waited_ms) = (None, 0);
    }

    pub(super) fn decided(&mut self, decision: &FlowDecision, replies: usize) {
        match decision {
            FlowDecision::Retitled(title) => self.title = Some(title.clone()),
            FlowDecision::Rewritten(body) => self.body = Some(body.clone()),
            FlowDecision::Published => {
                self.sent = self.sending.take().or(self.sent.take());
                self.watch.answered.extend(self.feedback.comments.iter().map(|it| it.id.clone()));
                (self.is_published, self.watch.status, self.watch.waited_ms) = (true, None, 0);
            }
            FlowDecision::Answering(feedback) => {
                if let Some(status) = &self.watch.status {
                    let failures =
                        feedback.failures.iter().map(|job| (status.head.clone(), job.name.clone()));
                    self.watch.tried.extend(failures);
                }
                self.watch.has_a_note = false;
                (self.is_published, self.rounds) = (false, self.rounds + 1);
                (self.feedback, self.replies_before) = (feedback.clone(), replies);
                self.accepted = None;
                self.body = None;
                self.checked_adoption = None;
            }
            _ => {}
        }
    }

    pub(super) fn ended(&mut self, effect: &Effect, outcome: &Outcome) {
        let effect = if let Effect::Pull(effect) = effect { Some(&**effect) } else { None };
        match (effect, outcome) {
            (
                _,
                Outcome::Landed(
                    Landing::Landed { commit, .. } | Landing::Merged { base: commit, .. },
                ),
            ) => {
                self.commit = Some(commit.clone());
            }
            (_, Outcome::Pull(PullOutcome::Tip(tip))) => self.tip = tip.clone(),
            (
                Some(PullEffect::Send { proposal, .. }),
                Outcome::Pull(PullOutcome::Described(pull)),
            ) => {
                if let Purpose::Describe { title, .. } = &proposal.purpose {
                    let (title, body) = (title.clone(), proposal.body.clone());
                    self.sending = Some(Sent { pull: pull.clone(), title, body });
                }
            }
            (Some(PullEffect::Rerun { jobs, .. }), Outcome::Done) => {
                self.watch.reruns.extend(jobs.iter().cloned());
            }
            (_, Outcome::Pull(PullOutcome::Watched { status, waited_ms })) => {
                self.watch.saw(status, *waited_ms);
            }
            _ => {}
        }
        if matches!(effect, Some(PullEffect::Push { .. })) {
            self.watch.reruns.clear();
        }
    }
}

impl Watch {
    /// The comments that no builder has been sent, because of who wrote them.
    pub(crate) fn left_out(&self) -> Vec<ReviewComment> {
        let all = self.status.iter().flat_map(|status| &status.left_out);
        all.filter(|comment| !self.answered.contains(&comment.id)).cloned().collect()
    }

    fn saw(&mut self, status: &PullStatus, waited_ms: u64) {
        let last = self.status.replace(status.clone());
        let is_the_same = last.as_ref().is_some_and(|it| it.digest == status.digest);
        self.quiet_ms = if is_the_same { self.quiet_ms + waited_ms } else { 0 };
        // What others push does not put the limit back, or else the wait would have no bound.
        self.waited_ms += waited_ms;
    }
}
