//! A workflow's steps, and where each stands.

use crate::core::{Bounds, Graph, TreeLog};
use crate::protocol::{
    Contract, Decider, Seating, Section, Snapshot, Span, Step, StepIndex, StepResult, StepStatus,
    Tone,
};
use crate::text::{first_line, truncate_start};
use crate::view::Mark;

/// A workflow's steps. Indexing it gives a step's [`Progress`].
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Steps {
    pub(super) graph: Graph,
    steps: Vec<Step>,
    progress: Vec<Progress>,
    /// The tree as the last review saw it.
    pub(super) last_reviewed: Option<Snapshot>,
    /// What the latest step to change anything changed.
    pub(super) last_change: Option<Span>,
}

/// Where one step stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Progress {
    pub(super) state: State,
    pub(super) runs: u32,
    /// Its latest result, which stays when it is pending again.
    pub(super) result: StepResult,
    /// How each of its rounds ended, for a person to look back on.
    pub(super) rounds: Vec<Round>,
    /// How often it has sent work back.
    pub(super) sent: Returns,
    /// How often work has come back to it.
    pub(super) taken: Returns,
    /// It has sent the work back once for a concern.
    pub(super) was_doubted: bool,
    /// A person has just had its checks run, so its next run takes those results.
    pub(super) keeps_results: bool,
    /// The rounds that a supervisor has added at this step's edge.
    pub(super) repeats: u32,
    /// The evidence that work came back to it with.
    pub(super) feedback: Vec<Excerpt>,
    /// The supervisor's instructions for its next run.
    pub(super) brief: Option<String>,
    /// The size of the whole change when each of its runs began.
    pub(super) lines_changed: Vec<u64>,
    /// Every path that its runs have changed.
    pub(super) files: Vec<String>,
    /// How many surveys had been taken when its latest run began.
    since: usize,
}

/// Text from elsewhere in the run, under the heading that a prompt gives it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Excerpt {
    pub(super) heading: String,
    pub(super) text: String,
}

impl Excerpt {
    pub(super) fn new(heading: impl Into<String>, text: impl Into<String>) -> Self {
        Self { heading: heading.into(), text: text.into() }
    }
}

/// A count of returns of the work, against what a person has allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Returns {
    pub(super) used: u32,
    /// A person allows this many in all, whatever the workflow says.
    pub(super) granted: u32,
}

/// How far a step has come in its current round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Pending,
    Running,
    /// It failed, and nothing has been done about that yet.
    Failing,
    /// It has ended, and the supervisor is yet to choose between another round and going on.
    Undecided,
    Settled(StepStatus),
}

/// How one round of a step ended. The whole of a seat's reply is in the run's folder.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Round {
    pub(super) number: u32,
    passed: bool,
    summary: String,
    reply: String,
}

impl Round {
    /// Keeps the part of `result` that is worth showing later.
    pub(super) fn of(number: u32, result: &StepResult) -> Self {
        let summary = first_line(&result.summary, 200);
        let reply = truncate_start(&result.reply, 2000);
        Self { number, passed: result.passed, summary, reply }
    }

    /// Shows the round in a step's history.
    pub(super) fn section(&self) -> Section {
        let mark = if self.passed { Mark::Passed } else { Mark::Failed }.symbol();
        let title = format!("{mark} Round {}: {}", self.number, self.summary);
        match self.reply.as_str() {
            "" => Section::new("", Tone::Plain, [title]),
            reply => Section::quote(title, reply),
        }
    }
}

impl std::ops::Index<StepIndex> for Steps {
    type Output = Progress;

    fn index(&self, step: StepIndex) -> &Progress {
        &self.progress[step]
    }
}

impl std::ops::IndexMut<StepIndex> for Steps {
    fn index_mut(&mut self, step: StepIndex) -> &mut Progress {
        &mut self.progress[step]
    }
}

impl Steps {
    pub(super) fn new(steps: &[Step]) -> Self {
        Self {
            graph: Graph::of(steps),
            steps: steps.to_vec(),
            progress: vec![Progress::default(); steps.len()],
            last_reviewed: None,
            last_change: None,
        }
    }

    pub(super) fn step(&self, index: StepIndex) -> &Step {
        &self.steps[index]
    }

    pub(super) fn indices(&self) -> std::ops::Range<StepIndex> {
        0..self.steps.len()
    }

    /// Returns the steps to show: those of the file, and the implicit ones once they have run.
    pub(super) fn visible(&self) -> impl Iterator<Item = StepIndex> {
        self.indices().filter(|step| !self.step(*step).implicit || self[*step].runs > 0)
    }

    /// Returns the steps that are in `state`, in the file's order.
    pub(super) fn in_state(&self, state: State) -> Vec<StepIndex> {
        self.indices().filter(|index| self[*index].state == state).collect()
    }

    /// Returns the pending steps whose needs have all ended.
    pub(super) fn ready(&self) -> Vec<StepIndex> {
        let is_settled = |need: &StepIndex| matches!(self[*need].state, State::Settled(_));
        let mut pending = self.in_state(State::Pending);
        pending.retain(|step| self.step(*step).needs.iter().all(is_settled));
        pending
    }

    /// Returns the status that reports give `step`.
    pub(super) fn status_of(&self, step: StepIndex) -> StepStatus {
        match self[step].state {
            State::Settled(status) => status,
            State::Undecided if self[step].result.passed => StepStatus::Pass,
            State::Failing | State::Undecided => StepStatus::Fail,
            State::Pending | State::Running => StepStatus::Pending,
        }
    }

    /// Returns the mark that the screen gives `step`.
    pub(super) fn mark_of(&self, step: StepIndex) -> Mark {
        match self[step].state {
            State::Running => Mark::Running,
            State::Pending => Mark::Pending,
            State::Settled(StepStatus::Skipped) => Mark::Skipped,
            _ if self[step].result.passed => Mark::Passed,
            _ => Mark::Failed,
        }
    }

    /// Returns the last builder that has run.
    pub(super) fn last_builder(&self) -> Option<StepIndex> {
        self.graph.builders.iter().copied().rfind(|step| self[*step].runs > 0)
    }

    /// Returns globs for all that the step at `index` must not change.
    pub(super) fn protected_from(&self, index: StepIndex) -> Vec<String> {
        let step = self.step(index);
        let written = step.protect_from.iter().flat_map(|source| &self[*source].files);
        let mut globs: Vec<_> =
            step.protect.iter().cloned().chain(written.map(|path| globset::escape(path))).collect();
        globs.sort();
        globs.dedup();
        globs
    }

    /// Returns the limits that the edits of the step at `index` are held to.
    pub(super) fn bounds(&self, index: StepIndex) -> Bounds {
        // All that a closing step changes is put back, so it has nothing to protect.
        let protect =
            if self.graph.is_closing(index) { Vec::new() } else { self.protected_from(index) };
        Bounds { since: self[index].since, protect, writes: self.step(index).writes.clone() }
    }

    /// Starts a run of `step` on the current `tree`.
    pub(super) fn start(&mut self, step: StepIndex, tree: &TreeLog) {
        if self.step(step).contract() == Some(Contract::Findings) {
            self.last_reviewed = tree.current().cloned();
        }
        let progress = &mut self[step];
        progress.state = State::Running;
        progress.runs += 1;
        progress.since = tree.stretches.len();
        progress.lines_changed.push(tree.whole_run.added + tree.whole_run.removed);
    }

    /// Ends the current run of the step at `index` with `result`.
    pub(super) fn end(&mut self, index: StepIndex, result: &StepResult) {
        let step = self.step(index);
        let is_red = !result.passed && !step.commands().is_empty();
        let state = if is_decided_by(step, Decider::Supervisor) && !is_red {
            State::Undecided
        } else if result.passed {
            State::Settled(StepStatus::Pass)
        } else {
            State::Failing
        };
        if result.change.is_some() {
            self.last_change.clone_from(&result.change);
        }

        let progress = &mut self[index];
        progress.state = state;
        if result.passed {
            progress.feedback.clear();
        }
        progress.was_doubted |= result.doubted;
        progress.keeps_results = false;
        progress.files.extend(result.files.iter().cloned());
        progress.rounds.push(Round::of(progress.runs, result));
        progress.result = result.clone();
    }

    /// Makes `step` pending again. It needs a new brief before it runs.
    pub(super) fn reopen(&mut self, step: StepIndex) {
        self[step].state = State::Pending;
        self[step].brief = None;
    }

    /// Settles `step` without running it.
    pub(super) fn skip(&mut self, step: StepIndex, reason: &str) {
        self[step].state = State::Settled(StepStatus::Skipped);
        self[step].result = StepResult::new(false, reason, "");
    }

    /// Skips every step but the last `ask`.
    pub(super) fn skip_the_work(&mut self, reason: &str) {
        for step in self.indices() {
            if Some(step) != self.graph.last_ask {
                self.skip(step, reason);
            }
        }
    }

    /// Reopens every step that is in `state`.
    pub(super) fn reopen_all(&mut self, state: State) {
        for step in self.in_state(state) {
            self.reopen(step);
        }
    }

    /// Resets the running steps, as if they had never started.
    pub(super) fn take_back_what_is_running(&mut self) {
        for step in self.in_state(State::Running) {
            let progress = &mut self[step];
            progress.state = State::Pending;
            progress.runs = progress.runs.saturating_sub(1);
            progress.lines_changed.pop();
        }
    }

    /// Puts the agents of `seating` in their seats.
    pub(super) fn recast(&mut self, seating: &Seating) {
        for seat in self.steps.iter_mut().flat_map(Step::seats_mut) {
            seat.recast(seating);
        }
    }
}

/// Whether `step` has a `send_back` on which `decider` decides.
pub(super) fn is_decided_by(step: &Step, decider: Decider) -> bool {
    step.send_back.as_ref().is_some_and(|edge| edge.by == decider)
}
