//! The tree over the course of a run: who changed it, and what can be taken back.
//!
//! In the step loop's worktree, each change is that of whatever ran, and the person's edits come in
//! by an exchange. In a workflow's worktree or in place, a person can edit too. There a change is
//! ours only if we watched it happen: after a crash, a pause or a wait at a card, it is taken to be
//! the person's.

use super::stretch::{Attempt, Stretch};
use super::task::TaskLog;
use super::workplace::Workplace;
use crate::protocol::{
    Access, Authority, Card, Cause, Changes, Effect, Flag, Handing, Install, Landing, Layout, Leak,
    LeakKind, MadeWorktree, Outcome, PullEffect, Reply, Request, Setup, Snapshot, Span, Survey,
    SurveyRequest, TreeId, Word,
};
use crate::view::format;

/// Every snapshot of a run's tree, with who changed it from each to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TreeLog {
    /// The commit that a workflow's change is made on.
    pub(crate) base: String,
    /// From the first snapshot, or the tree of `base`, to the latest.
    pub(crate) so_far: Option<Span>,
    /// One for each survey.
    pub(crate) stretches: Vec<Stretch>,
    /// What has run since the last survey and may have changed the tree, so that another is due.
    pub(crate) owed: Option<Cause>,
    /// The attempts that have not been undone, oldest first.
    pub(crate) attempts: Vec<Attempt>,
    /// A person took the last attempt back, and no worker has run since.
    pub(crate) undone: bool,
    /// Whether `base` is newer than the commit that the run started from.
    pub(crate) merged: bool,
    /// What the last `undo` at a card did.
    pub(crate) last_undo: Option<Span>,
    /// The files that differ between the run's first snapshot and its latest.
    pub(crate) whole_run: Changes,
    /// `whole_run` as a bounded diff, for an agent to read.
    pub(crate) patch: String,
    pub(crate) task: TaskLog,
    pub(crate) workplace: Workplace,
    /// The signs of weakened checks, over the whole task.
    pub(crate) flags: Vec<Flag>,
    /// The secrets that the task adds.
    secrets: Vec<Leak>,
    /// What was ignored when the run began, and is so no longer.
    exposed: Vec<Leak>,
    pub(crate) by_products: Vec<String>,
    /// What agents wrote where git ignores it.
    pub(crate) ignored: Vec<String>,
    pub(crate) uncovered: Vec<String>,
    pub(crate) head_moves: Vec<String>,
    /// The files and git's view of them, as last inspected.
    pub(crate) layout: Layout,
    /// The last survey failed, so the tree may be anything.
    pub(crate) is_unreadable: bool,
    /// The tree that the run last committed.
    pub(crate) landed: Option<Snapshot>,
    /// Nothing has been waited for since the last survey, but for our own effects.
    watched: bool,
    next_stretch: PartOf,
    /// The run has been resumed since its change was last searched, and other secrets may be known
    /// now.
    pub(crate) may_hold_new_secrets: bool,
    /// The run has paused or slept since it last compared `base` with its branch.
    pub(crate) may_be_behind: bool,
}

/// The attempt that a stretch is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum PartOf {
    #[default]
    Last,
    New,
    /// The call reached no model, so it is an attempt only if it changed something all the same.
    NewIfMoved,
    /// A person has taken an attempt back.
    AnUndo,
    ADiscard,
}

impl TreeLog {
    pub(super) fn new(setup: &Setup) -> Self {
        let base = setup.work.flow().map(|flow| flow.start.commit.clone());
        Self {
            base: base.unwrap_or_default(),
            task: TaskLog::new(setup),
            workplace: Workplace::new(setup),
            ..Self::default()
        }
    }

    /// Returns the latest snapshot.
    pub(crate) fn current(&self) -> Option<&Snapshot> {
        self.so_far.as_ref().map(|span| &span.to)
    }

    /// Returns the id of the latest tree.
    pub(crate) fn id(&self) -> Option<&TreeId> {
        self.current().map(|snapshot| &snapshot.tree)
    }

    /// Returns the run's whole change, if there is any.
    pub(crate) fn change(&self) -> Option<Span> {
        self.so_far.clone().filter(Span::moved)
    }

    /// Returns the span from the tree that the task began with to the latest.
    pub(crate) fn task_so_far(&self) -> Option<Span> {
        let mut span = self.so_far.clone()?;
        if let Some(origin) = self.task.origin() {
            span.from.tree = origin.clone();
        }
        Some(span)
    }

    /// Returns the task's whole change, if there is any.
    pub(crate) fn task_change(&self) -> Option<Span> {
        self.task_so_far().filter(Span::moved)
    }

    /// Whether it is certain that no file has changed since the task began.
    pub(super) fn is_untouched(&self) -> bool {
        let is_up_to_date = self.owed.is_none() && !self.is_unreadable;
        is_up_to_date && self.change().is_none() && self.task_change().is_none()
    }

    /// Returns the files of the task's whole change.
    pub(crate) fn task_changes(&self) -> &Changes {
        match &self.task.change {
            Some(task) => &task.changes,
            None => &self.whole_run,
        }
    }

    /// Returns what the change would give away.
    pub(crate) fn leaks(&self) -> impl Iterator<Item = &Leak> {
        self.secrets.iter().chain(&self.exposed)
    }

    /// Whether a leak is in the change itself, and so would be committed.
    pub(crate) fn holds_a_leak(&self) -> bool {
        self.leaks().any(|leak| leak.kind != LeakKind::Exposed)
    }

    /// Returns the stretches of what the run itself did, less what was discarded.
    pub(crate) fn own_stretches(&self) -> impl Iterator<Item = &Stretch> {
        self.stretches
            .iter()
            .filter(|stretch| stretch.cause != Cause::Outside && !stretch.is_discarded)
    }

    /// Returns the spans of what the run itself did, with the person's edits left out.
    pub(crate) fn own_spans(&self) -> Vec<Span> {
        self.own_spans_since(0)
    }

    /// As [`Self::own_spans`], from the snapshot with the number `serial` on.
    pub(crate) fn own_spans_since(&self, serial: u32) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        for Stretch { span, .. } in self.own_stretches() {
            if span.to.serial <= serial || !span.moved() {
                continue;
            }
            match spans.last_mut() {
                Some(last) if last.to == span.from => last.to = span.to.clone(),
                _ => spans.push(span.clone()),
            }
        }
        spans
    }

    /// Returns the paths of the change that the person edited in their checkout while the step loop
    /// ran.
    pub(crate) fn edited_by_the_person(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for stretch in &self.stretches {
            if stretch.cause == Cause::Outside && self.workplace.is_private {
                paths.extend(stretch.changes.paths().map(str::to_owned));
            }
        }
        paths.retain(|path| self.whole_run.has(path));
        paths.sort();
        paths.dedup();
        paths
    }

    /// Returns the installs that the attempts which still stand called for, once each.
    pub(crate) fn installs_of_the_attempts(&self) -> Vec<&Install> {
        let mut installs: Vec<&Install> = Vec::new();
        for stretch in self.own_stretches() {
            if !stretch.cause.is_a_worker() || stretch.put_back {
                continue;
            }
            for install in &stretch.installs {
                let is_new = installs.iter().all(|known| known.command != install.command);
                if is_new && !install.packages.is_empty() {
                    installs.push(install);
                }
            }
        }
        installs
    }

    /// Returns the paths that git lists as changed, or outside git those that the run has changed.
    pub(super) fn modified_paths(&self) -> Vec<String> {
        // A line of git's status starts with two letters and a space.
        let paths: Vec<_> = self
            .layout
            .git_status
            .iter()
            .filter_map(|line| line.get(3..))
            .map(str::to_owned)
            .collect();
        if paths.is_empty() { self.whole_run.paths().map(str::to_owned).collect() } else { paths }
    }

    /// Whether only our own effects can have changed the tree since the last survey.
    pub(crate) fn is_watched(&self) -> bool {
        self.watched
    }

    /// Returns whom the next survey holds responsible, if `claimed` is what we ran.
    pub(crate) fn blame(&self, claimed: Cause) -> Cause {
        if self.watched {
            return match self.owed {
                Some(owed) if claimed == Cause::Outside => owed,
                _ => claimed,
            };
        }
        match self.owed {
            Some(owed) if self.workplace.has_a_worktree() => owed,
            Some(owed) if owed == Cause::Worker || claimed == Cause::Worker => Cause::Unwatched,
            _ => Cause::Outside,
        }
    }

    /// Makes the effect that takes the next snapshot. `protect` and `expect` are as in
    /// [`SurveyRequest`].
    pub(crate) fn survey(&self, claimed: Cause, protect: &[String], expect: &[String]) -> Effect {
        Effect::Survey(SurveyRequest {
            cause: self.blame(claimed),
            so_far: self.so_far.clone(),
            protect: protect.to_vec(),
            expect: expect.to_vec(),
        })
    }

    /// Returns the protected paths whose change may be the person's own, and that are still
    /// changed.
    pub(crate) fn unwatched_protected(&self) -> Vec<String> {
        self.stretches
            .iter()
            .filter(|stretch| !stretch.changed_protected_paths() && !stretch.put_back)
            .flat_map(|stretch| &stretch.protected)
            .filter(|path| !self.whole_run.is_whole() || self.whole_run.has(path))
            .cloned()
            .collect()
    }

    /// Notes that a person may edit the tree from now on, unseen by us.
    pub(super) fn stop_watching(&mut self) {
        self.watched = false;
    }

    /// Notes that the run has paused or slept, so that both the tree and its branch may have moved.
    pub(super) fn run_slept(&mut self) {
        self.watched = false;
        self.may_be_behind = true;
    }

    /// Takes in the answer to `card`, during which a person may have edited the tree.
    pub(super) fn answered(&mut self, card: &Card, reply: &Reply) {
        // A yes that is bound to the tree has just been checked against it.
        self.watched = card.tree.is_some() && reply.is_for_one_tree();

        if card.is_about_an_obstacle()
            && let Reply::Said(said) = reply
        {
            match said.word {
                Word::InPlace => self.go_in_place(),
                Word::Stop => {}
                word => self.workplace.answered(word),
            }
        }
    }

    /// Leaves the worktree, so that the snapshots are of the checkout from now on.
    pub(super) fn go_in_place(&mut self) {
        if let Some(so_far) = &mut self.so_far
            && let Some(checkout) = self.workplace.checkout()
            && so_far.to.tree == checkout.tree
        {
            so_far.to = checkout.clone();
        }
        self.workplace.go_in_place();
        self.ignored.clear();
        self.owed = Some(Cause::Outside);
    }

    /// Notes what an effect that has begun may do to the tree.
    pub(super) fn began(&mut self, effect: &Effect) {
        self.workplace.began(effect);
        match effect {
            Effect::Work(call) if call.access != Access::Write => return,
            Effect::Work(_) => {
                self.next_stretch = PartOf::New;
                self.undone = false;
            }
            Effect::Wait(_) => self.run_slept(),
            Effect::Pull(effect) if matches!(**effect, PullEffect::Watch(_)) => {
                self.stop_watching();
            }
            Effect::Drop { .. } => self.next_stretch = PartOf::NewIfMoved,
            _ => {}
        }
        self.owed = effect.changes_tree().or(self.owed);
    }

    /// Takes in the end of an effect that looked at the tree, or changed it.
    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome, is_signalled: bool) {
        if request.authority == Authority::Worktree {
            self.workplace.ended(outcome, is_signalled);
        }
        if matches!(request.effect, Effect::CatchUp { .. }) && !outcome.was_cut_short() {
            self.may_be_behind = false;
        }
        match (&request.effect, outcome) {
            (Effect::Survey(request), Outcome::Surveyed(survey)) => self.surveyed(request, survey),
            (Effect::Survey(_), Outcome::Failed(_)) => self.is_unreadable = true,
            (_, Outcome::Opened(opened)) => self.opened(opened.made.as_ref()),
            (Effect::Exchange(exchange), Outcome::Exchanged(now)) => {
                if exchange.handing == Handing::Discarded {
                    self.discarded(&exchange.agreed.worktree);
                } else if now.worktree != exchange.seen.worktree {
                    self.owed = Some(Cause::Outside);
                }
            }
            (Effect::Land(request), Outcome::Landed(Landing::Landed { .. })) => {
                self.landed = Some(request.snapshot.clone());
            }
            (_, Outcome::Worked(report)) if self.owed.is_some() && !report.reached_model => {
                self.next_stretch = PartOf::NewIfMoved;
            }
            (Effect::Undo { spans, .. }, Outcome::Undone(_)) => {
                self.undid(spans, request.authority);
            }
            (_, Outcome::Landed(Landing::Merged { base, tree })) => self.rebased(base, tree),
            _ => {}
        }
    }

    /// Takes in that `spans` were put back. If a person asked for that, the last attempt is gone.
    fn undid(&mut self, spans: &[Span], authority: Authority) {
        for stretch in &mut self.stretches {
            if spans.contains(&stretch.span) {
                stretch.put_back = true;
            }
        }
        if matches!(authority, Authority::Card(_))
            && let Some(attempt) = self.attempts.pop()
        {
            self.next_stretch = PartOf::AnUndo;
            self.undone = !attempt.is_a_drop;
        }
    }

    /// Takes in that the change now sits on the commit `base`, which has `tree`.
    fn rebased(&mut self, base: &str, tree: &TreeId) {
        // What others committed meanwhile is no part of the run's change.
        if let Some(so_far) = &mut self.so_far {
            self.task.rebased(so_far);
            so_far.from.tree = tree.clone();
        }
        self.base = base.to_owned();
        self.merged = true;
        self.owed = Some(Cause::Outside);
        self.attempts.clear();
    }

    fn opened(&mut self, made: Option<&MadeWorktree>) {
        self.workplace.opened(made, self.so_far.as_ref().map(|span| &span.to));
        if let Some(made) = made
            && let Some(snapshot) = &made.snapshot
            && let Some(so_far) = &mut self.so_far
        {
            so_far.to = snapshot.clone();
        }
    }

    /// Takes in that the worktree has been put back to `agreed`.
    fn discarded(&mut self, agreed: &Snapshot) {
        let was_handed_back = |span: &Span| span.to.serial <= agreed.serial;
        for attempt in &mut self.attempts {
            attempt.spans.retain(was_handed_back);
        }
        self.attempts.retain(|attempt| !attempt.spans.is_empty());
        for stretch in &mut self.stretches {
            stretch.is_discarded |= !was_handed_back(&stretch.span);
        }
        self.undone = self.workplace.sent_back.is_none();
        self.next_stretch = PartOf::ADiscard;
        self.owed = Some(Cause::Undo);
    }

    fn surveyed(&mut self, request: &SurveyRequest, survey: &Survey) {
        let to = survey.snapshot.clone();
        let mut cause = request.cause;
        let has_moved = self.id().is_some_and(|before| *before != to.tree);
        if survey.checkout.is_some() && has_moved && cause == Cause::Outside && self.owed.is_none()
        {
            // If the person has it handed back, it can be undone like an attempt.
            cause = Cause::Worker;
            self.next_stretch = PartOf::New;
            self.workplace.changed_from_outside(&format::paths(&survey.latest));
        }
        self.workplace.surveyed(&to, survey.checkout.as_ref());
        if cause.is_a_worker() {
            self.workplace.sent_back = None;
        }

        let so_far = self.so_far.get_or_insert_with(|| Span { from: to.clone(), to: to.clone() });
        let from = std::mem::replace(&mut so_far.to, to.clone());
        let stretch = Stretch {
            span: Span { from, to },
            cause,
            changes: survey.latest.clone(),
            installs: survey.installs.clone(),
            protect: if survey.protected.is_empty() { Vec::new() } else { request.protect.clone() },
            protected: survey.protected.clone(),
            put_back: false,
            is_in_place: self.workplace.is_in_place,
            is_discarded: self.next_stretch == PartOf::ADiscard,
        };
        self.file_under_an_attempt(&stretch);
        self.stretches.push(stretch);
        self.owed = None;
        self.watched = true;
        self.is_unreadable = false;
        self.may_hold_new_secrets = false;
        self.update_from(survey);
    }

    /// Copies what `survey` says of the tree as a whole. What it leaves out still holds.
    fn update_from(&mut self, survey: &Survey) {
        if let Some(inspection) = &survey.inspection {
            self.layout = inspection.layout.clone();
        }
        if let Some(changes) = &survey.whole_run {
            self.whole_run = changes.clone();
            self.patch = survey.patch.clone();
        }
        self.task.surveyed(survey.whole_task.as_ref());
        if let Some(flags) = &survey.flags {
            self.flags = flags.clone();
        }
        if let Some(secrets) = &survey.secrets {
            self.secrets = secrets.clone();
        }
        self.exposed = survey.exposed.clone();
        self.by_products = survey.by_products.clone();
        self.uncovered = survey.uncovered.clone();
        self.ignored.retain(|path| !survey.no_longer_ignored.contains(path));
        self.ignored.retain(|path| !survey.newly_ignored.contains(path));
        self.ignored.extend(survey.newly_ignored.iter().cloned());
        self.head_moves.extend(survey.head_moved.clone());
    }

    /// Adds `stretch` to the last attempt or starts a new one, as the effect before it called for.
    fn file_under_an_attempt(&mut self, stretch: &Stretch) {
        let part_of = std::mem::take(&mut self.next_stretch);
        let Stretch { span, cause, changes, .. } = stretch;
        if *cause == Cause::Outside {
            return;
        }

        match part_of {
            PartOf::Last => {
                if span.moved()
                    && let Some(last) = self.attempts.last_mut()
                {
                    last.spans.push(span.clone());
                }
            }
            PartOf::AnUndo => self.last_undo = Some(span.clone()),
            PartOf::ADiscard => {}
            PartOf::NewIfMoved if !span.moved() => {}
            PartOf::New | PartOf::NewIfMoved => {
                let is_a_drop = *cause == Cause::Undo;
                self.attempts.push(Attempt {
                    spans: vec![span.clone()],
                    changes: changes.clone(),
                    unwatched: *cause == Cause::Unwatched
                        || (self.workplace.is_in_place && !is_a_drop),
                    is_a_drop,
                });
            }
        }
    }
}
