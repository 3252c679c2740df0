//! The tree over the course of a run: who changed it, and what can be taken back.
//!
//! In the step loop's worktree, each change is that of whatever ran, and the person's edits come in by an
//! exchange. In a workflow's worktree or in place, a person can edit too. There a change is ours only if we
//! watched it happen: after a crash, a pause or a wait at a card, it is taken to be the person's.

use super::task::TaskLog;
use super::workplace::Workplace;
use crate::protocol::{
    Access, Authority, Card, Cause, Changes, Effect, Flag, Handing, Install, Landing, Layout, Leak,
    LeakKind, MadeWorktree, Outcome, PullEffect, Reply, Request, Setup, Snapshot, Span, Survey,
    SurveyRequest, TreeId, Word,
};
use crate::view::format;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TreeLog {
    /// The commit that a workflow's change is made on.
    pub(crate) base: String,
    /// From the first snapshot, or the tree of `base`, to the latest.
    pub(crate) so_far: Option<Span>,
    /// One for each survey.
    pub(crate) stretches: Vec<Stretch>,
    /// Whatever ran since the last survey that may have changed the tree.
    pub(crate) owed: Option<Cause>,
    /// Those that have not been undone, oldest first.
    pub(crate) attempts: Vec<Attempt>,
    /// A person took the last attempt back, and no worker has run since.
    pub(crate) undone: bool,
    /// Whether `base` is newer than the commit that the run started from.
    pub(crate) merged: bool,
    /// What the last `undo` at a card did.
    pub(crate) last_undo: Option<Span>,
    pub(crate) whole_run: Changes,
    pub(crate) patch: String,
    pub(crate) task: TaskLog,
    pub(crate) workplace: Workplace,
    /// Of the whole task.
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
    /// The run has been resumed since its change was last searched, and other secrets may be known now.
    pub(crate) may_hold_new_secrets: bool,
    /// The run has paused or slept since it last compared `base` with its branch.
    pub(crate) may_be_behind: bool,
}

/// The time from one snapshot to the next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stretch {
    pub(crate) span: Span,
    pub(crate) cause: Cause,
    pub(crate) changes: Changes,
    pub(crate) installs: Vec<Install>,
    /// The paths that changed though they are protected, and the globs that protect them.
    pub(crate) protected: Vec<String>,
    pub(crate) protect: Vec<String>,
    pub(crate) put_back: bool,
    /// It is of the checkout itself, so the person may have edited during it.
    pub(crate) is_in_place: bool,
    /// It was thrown away before it reached the checkout, or it is what threw that away.
    pub(crate) is_discarded: bool,
}

impl Stretch {
    /// Whether a worker, and nobody else, changed a protected path.
    pub(crate) fn is_trespass(&self) -> bool {
        self.cause == Cause::Worker && !self.is_in_place && !self.protected.is_empty()
    }
}

/// A worker's change, with what our own installs and checks then did to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attempt {
    pub(crate) spans: Vec<Span>,
    pub(crate) changes: Changes,
    /// Whether the person's own edits may be in it.
    pub(crate) unwatched: bool,
    /// It is a person's `drop`, so undoing it brings work back.
    pub(crate) is_a_drop: bool,
}

impl Attempt {
    pub(crate) fn span(&self) -> Option<Span> {
        Span::over(&self.spans)
    }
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

    pub(crate) fn current(&self) -> Option<&Snapshot> {
        self.so_far.as_ref().map(|span| &span.to)
    }

    pub(crate) fn id(&self) -> Option<&TreeId> {
        self.current().map(|snapshot| &snapshot.tree)
    }

    /// The run's whole change, if there is any.
    pub(crate) fn change(&self) -> Option<Span> {
        self.so_far.clone().filter(Span::moved)
    }

    /// From the tree that the task began with to the latest.
    pub(crate) fn task_so_far(&self) -> Option<Span> {
        let mut span = self.so_far.clone()?;
        if let Some(origin) = self.task.origin() {
            span.from.tree = origin.clone();
        }
        Some(span)
    }

    /// The task's whole change, if there is any.
    pub(crate) fn task_change(&self) -> Option<Span> {
        self.task_so_far().filter(Span::moved)
    }

    /// The files of the task's whole change.
    pub(crate) fn task_changes(&self) -> &Changes {
        self.task.change.as_ref().map_or(&self.whole_run, |task| &task.changes)
    }

    /// What the change would give away.
    pub(crate) fn leaks(&self) -> impl Iterator<Item = &Leak> {
        self.secrets.iter().chain(&self.exposed)
    }

    /// Whether any of that is in the change, and so would be committed.
    pub(crate) fn holds_a_leak(&self) -> bool {
        self.leaks().any(|leak| leak.kind != LeakKind::Exposed)
    }

    /// What the run itself did, less what was discarded.
    pub(crate) fn own_stretches(&self) -> impl Iterator<Item = &Stretch> {
        self.stretches
            .iter()
            .filter(|stretch| stretch.cause != Cause::Outside && !stretch.is_discarded)
    }

    /// What the run itself did, with the person's edits left out.
    pub(crate) fn own_spans(&self) -> Vec<Span> {
        self.own_spans_since(0)
    }

    /// The same, from the snapshot with the number `serial` on.
    pub(crate) fn own_spans_since(&self, serial: u32) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        let since = self.own_stretches().filter(|stretch| stretch.span.to.serial > serial);
        for ours in since.filter(|stretch| stretch.span.moved()) {
            match spans.last_mut().filter(|last| last.to == ours.span.from) {
                Some(last) => last.to = ours.span.to.clone(),
                None => spans.push(ours.span.clone()),
            }
        }
        spans
    }

    /// The paths of the change that the person edited in their checkout while the step loop ran.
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

    /// The installs that the attempts which still stand called for.
    pub(crate) fn installs_of_the_attempts(&self) -> Vec<&Install> {
        let mut installs: Vec<&Install> = Vec::new();
        for stretch in
            self.own_stretches().filter(|stretch| stretch.cause.is_a_worker() && !stretch.put_back)
        {
            for install in &stretch.installs {
                if !install.packages.is_empty()
                    && installs.iter().all(|known| known.command != install.command)
                {
                    installs.push(install);
                }
            }
        }
        installs
    }

    /// What git lists as changed, or outside git what the run has changed.
    pub(super) fn modified_paths(&self) -> Vec<String> {
        let listed = self.layout.git_status.iter().filter_map(|line| line.get(3..));
        let listed: Vec<_> = listed.map(str::to_owned).collect();
        if listed.is_empty() { self.whole_run.paths().map(str::to_owned).collect() } else { listed }
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.watched
    }

    /// Whom the next survey holds responsible, if `claimed` is what we ran.
    pub(crate) fn blame(&self, claimed: Cause) -> Cause {
        match (self.watched, self.owed) {
            (true, Some(owed)) if claimed == Cause::Outside => owed,
            (true, _) => claimed,
            (false, Some(owed)) if self.workplace.has_a_worktree() => owed,
            (false, Some(owed)) if [owed, claimed].contains(&Cause::Worker) => Cause::Unwatched,
            (false, _) => Cause::Outside,
        }
    }

    pub(crate) fn survey(&self, claimed: Cause, protect: &[String], expect: &[String]) -> Effect {
        let (protect, expect) = (protect.to_vec(), expect.to_vec());
        let (cause, so_far) = (self.blame(claimed), self.so_far.clone());
        Effect::Survey(SurveyRequest { cause, so_far, protect, expect })
    }

    /// The protected paths whose change may be the person's own, and that are still changed.
    pub(crate) fn unwatched_protected(&self) -> Vec<String> {
        let unwatched = self.stretches.iter().filter(|it| !it.is_trespass() && !it.put_back);
        let is_changed = |path: &&String| !self.whole_run.is_whole() || self.whole_run.has(path);
        unwatched.flat_map(|it| &it.protected).filter(is_changed).cloned().collect()
    }

    pub(super) fn look_away(&mut self) {
        self.watched = false;
    }

    pub(super) fn was_left_alone(&mut self) {
        (self.watched, self.may_be_behind) = (false, true);
    }

    /// A yes that is bound to the tree has just been checked against it.
    pub(super) fn answered(&mut self, card: &Card, reply: &Reply) {
        self.watched = card.tree.is_some() && reply.is_for_one_tree();
        match reply {
            Reply::Said(said) if card.is_about_an_obstacle() && said.word == Word::InPlace => {
                self.go_in_place()
            }
            Reply::Said(said) if card.is_about_an_obstacle() && said.word != Word::Stop => {
                self.workplace.answered(said.word);
            }
            _ => {}
        }
    }

    /// The snapshots are of the checkout from now on.
    pub(super) fn go_in_place(&mut self) {
        if let Some((so_far, checkout)) = self.so_far.as_mut().zip(self.workplace.checkout())
            && so_far.to.tree == checkout.tree
        {
            so_far.to = checkout.clone();
        }
        self.workplace.go_in_place();
        self.ignored.clear();
        self.owed = Some(Cause::Outside);
    }

    pub(super) fn began(&mut self, effect: &Effect) {
        self.workplace.began(effect);
        match effect {
            Effect::Work(call) if call.access != Access::Write => return,
            Effect::Work(_) => (self.next_stretch, self.undone) = (PartOf::New, false),
            Effect::Wait(_) => self.was_left_alone(),
            Effect::Pull(effect) if matches!(**effect, PullEffect::Watch(_)) => self.look_away(),
            Effect::Drop { .. } => self.next_stretch = PartOf::NewIfMoved,
            _ => {}
        }
        self.owed = effect.changes_tree().or(self.owed);
    }

    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome, is_signalled: bool) {
        if request.authority == Authority::Worktree {
            self.workplace.ended(outcome, is_signalled);
        }
        self.may_be_behind &=
            !matches!(request.effect, Effect::CatchUp { .. }) || outcome.was_cut_short();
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
                self.next_stretch = PartOf::NewIfMoved
            }
            (Effect::Undo { spans, .. }, Outcome::Undone(_)) => {
                let undone = self.stretches.iter_mut().filter(|it| spans.contains(&it.span));
                undone.for_each(|stretch| stretch.put_back = true);
                let is_by_a_person = matches!(request.authority, Authority::Card(_));
                if let Some(attempt) = self.attempts.pop_if(|_| is_by_a_person) {
                    (self.next_stretch, self.undone) = (PartOf::AnUndo, !attempt.is_a_drop);
                }
            }
            // What others committed meanwhile is no part of the run's change.
            (_, Outcome::Landed(Landing::Merged { base, tree })) => {
                if let Some(so_far) = &mut self.so_far {
                    self.task.rebased(so_far);
                    so_far.from.tree = tree.clone();
                }
                self.base = base.clone();
                self.merged = true;
                self.owed = Some(Cause::Outside);
                self.attempts.clear();
            }
            _ => {}
        }
    }

    fn opened(&mut self, made: Option<&MadeWorktree>) {
        self.workplace.opened(made, self.so_far.as_ref().map(|span| &span.to));
        let snapshot = made.and_then(|made| made.snapshot.as_ref());
        if let Some((so_far, snapshot)) = self.so_far.as_mut().zip(snapshot) {
            so_far.to = snapshot.clone();
        }
    }

    /// The worktree has been put back to `agreed`.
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
            self.workplace.was_meddled_with(&format::paths(&survey.latest));
        }
        self.workplace.surveyed(&to, survey.checkout.as_ref());
        if cause.is_a_worker() {
            self.workplace.sent_back = None;
        }
        let so_far = self.so_far.get_or_insert_with(|| Span { from: to.clone(), to: to.clone() });
        let stretch = Stretch {
            span: Span { from: std::mem::replace(&mut so_far.to, to.clone()), to },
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
        if let Some(inspection) = &survey.inspection {
            self.layout = inspection.layout.clone();
        }
        if let Some(changes) = &survey.whole_run {
            (self.whole_run, self.patch) = (changes.clone(), survey.patch.clone());
        }
        self.task.surveyed(survey.whole_task.as_ref());
        if let Some(flags) = &survey.flags {
            self.flags = flags.clone();
        }
        if let Some(secrets) = &survey.secrets {
            self.secrets = secrets.clone();
        }
        self.exposed = survey.exposed.clone();
        (self.by_products, self.uncovered) = (survey.by_products.clone(), survey.uncovered.clone());
        self.ignored.retain(|path| !survey.no_longer_ignored.contains(path));
        self.ignored.retain(|path| !survey.newly_ignored.contains(path));
        self.ignored.extend(survey.newly_ignored.iter().cloned());
        self.head_moves.extend(survey.head_moved.clone());
    }

    fn file_under_an_attempt(&mut self, Stretch { span, cause, changes, .. }: &Stretch) {
        match (std::mem::take(&mut self.next_stretch), self.attempts.last_mut()) {
            _ if *cause == Cause::Outside => {}
            (PartOf::Last, Some(last)) if span.moved() => last.spans.push(span.clone()),
            (PartOf::AnUndo, _) => self.last_undo = Some(span.clone()),
            (PartOf::Last | PartOf::ADiscard, _) => {}
            (PartOf::NewIfMoved, _) if !span.moved() => {}
            (PartOf::New | PartOf::NewIfMoved, _) => self.attempts.push(Attempt {
                spans: vec![span.clone()],
                changes: changes.clone(),
                unwatched: *cause == Cause::Unwatched
                    || (self.workplace.is_in_place && *cause != Cause::Undo),
                is_a_drop: *cause == Cause::Undo,
            }),
        }
    }
}
