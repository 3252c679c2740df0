//! Having a second agent challenge the change, and telling a builder what it found.

use super::prompt::{Memory, Prompt, command_rule};
use super::record::RunRecord;
use super::scope::{Resumable, Scope};
use crate::protocol::{
    Access, CHALLENGER, Check, Effect, Key, Request, Seat, WorkerCall, WorkerProfile,
};

const ROLE: &str = "Someone has made the change below for the task below, and its own tests pass. Try to \
    show with tests that the change is incomplete, or that it has broken something. Look at other inputs of \
    the same kind, at the other places that have the same fault, and at the callers of what changed.";

const RULES: [&str; 6] = [
    "Write up to five new files of tests, named and placed so that the project's checks run them. Put one \
     test in each, and have it need no other new file of code.",
    "Only new files of tests are kept. An edit to any other file is thrown away, and so is a runner's \
     settings file.",
    "Test only what the task asks for, or what worked before the change. Use only names that the code has.",
    "A test must give the same result each time, with no network.",
    "If you find no fault, still write the tests that came closest. dev-agent runs them all on the old and \
     the new code, and only that counts.",
    "Do not commit, push, publish, deploy, read secrets, or write outside this folder.",
];

/// Writes what a challenger is told before the change itself.
pub(crate) fn challenge_prompt(task: &str, checks: &[Check], profile: &WorkerProfile) -> String {
    let mut prompt = Prompt::opening_with(ROLE, Memory::Nothing);
    let mut rules = RULES.map(str::to_owned).to_vec();
    rules.push(command_rule(profile));
    prompt.list("Rules", &rules);
    prompt.show("The task", task);
    let commands: Vec<_> = checks.iter().map(|check| check.command.to_string()).collect();
    prompt.show("The project's checks", &commands.join("\n"));
    prompt.finish().text
}

impl RunRecord {
    /// Puts together exactly what a challenge by `profile` would send.
    pub(crate) fn challenge_by(&self, profile: &WorkerProfile) -> Effect {
        let mut task = self.brief.earlier_tasks.clone();
        task.push(self.brief.instruction.clone());
        task.extend(self.brief.issue.iter().map(ToString::to_string));
        task.extend(self.brief.said().iter().map(ToString::to_string));
        let prompt = challenge_prompt(&task.join("\n\n"), &self.proof_request().checks, profile);
        Effect::Challenge(Box::new(WorkerCall::new(profile.clone(), Access::Write, prompt)))
    }

    /// Finds an installed engine whose model is of another family than the builders'.
    pub(crate) fn engine_of_another_family(&self) -> Option<&WorkerProfile> {
        let builder_replies =
            self.conversations.replies.iter().filter(|reply| reply.access == Access::Write);
        let builders = builder_replies.filter_map(|reply| self.roster.seats.get(&reply.seat));
        let families: Vec<_> = builders.map(WorkerProfile::family).collect();
        self.roster.engines.iter().find(|profile| !families.contains(&profile.family()))
    }
}

impl Scope<'_> {
    /// Has `seat` challenge the change. Whatever comes of that is in the record, for the next
    /// proof.
    pub(crate) fn challenge(self, seat: &Seat) -> Resumable<()> {
        self.outcome(Key::Challenge, || {
            self.pause_at_a_ceiling()?;
            let effect = self.record.challenge_by(&seat.profile);
            let request = Request::new(effect.label(), effect, self.authority);
            Ok(Request { seat: Some(seat.name.clone()), ..request })
        })?;
        Ok(())
    }

    /// Calls the challenger that the run was started with, once the change is ready for it.
    pub(crate) fn challenge_if_due(self) -> Resumable<()> {
        let Some(profile) = self.record.due_challenger() else { return Ok(()) };
        self.challenge(&Seat { name: CHALLENGER.into(), profile: profile.clone() })
    }
}

impl Prompt {
    /// Tells a builder of a challenger's failing tests.
    pub(crate) fn pass_on_the_challenge(&mut self, record: &RunRecord) {
        let paths: Vec<_> =
            record.files_for_the_builder().into_iter().map(|file| file.path).collect();
        let heading = "A second agent wrote these tests against your change. Make them pass by changing \
                       the code, since an edit to them is put back. If one misreads the task, say so";
        self.list(heading, &paths);

        let Some(result) = record.challenge_result() else { return };
        for file in result.failing_files() {
            self.show(&format!("A second agent's failing test, {}", file.path), &file.text);
        }
    }
}
