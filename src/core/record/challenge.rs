//! Who is to challenge the change, what challengers have written, and what has become of that.

use super::{CheckRun, RunRecord};
use crate::protocol::{
    Card, Challenge, ChallengeFile, ChallengeResult, ChallengeTest, Effect, Outcome, Proving,
    Reply, Setup, Trial, Word, WorkerCall, WorkerProfile,
};

/// The challenges of a task: who is still to make one, and what has been written so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ChallengeLog {
    /// Who is to challenge the change unasked, until that has been done or declined.
    pub(crate) wanted: Option<WorkerProfile>,
    pub(crate) so_far: Option<Challenge>,
    /// The profiles that have challenged it in this run.
    called: Vec<WorkerProfile>,
}

impl ChallengeLog {
    pub(super) fn new(setup: &Setup) -> Self {
        let so_far = setup.follows.as_ref().and_then(|earlier| earlier.challenge.clone());
        Self { wanted: setup.challenger.clone(), so_far, called: Vec::new() }
    }

    /// Whether `profile` has challenged the change in this run.
    pub(crate) fn has_called(&self, profile: &WorkerProfile) -> bool {
        self.called.contains(profile)
    }

    /// Drops the planned challenge if the person has rejected its card.
    pub(super) fn answered(&mut self, card: &Card, reply: &Reply) {
        let is_rejected = matches!(reply, Reply::Said(said) if said.word == Word::Reject);
        if is_rejected && card.runs.iter().any(|effect| matches!(effect, Effect::Challenge(_))) {
            self.wanted = None;
        }
    }

    /// Records the failing tests whose files a builder's call brings into the change. `latest` is
    /// what the challenge showed of the tree that `effect` begins on.
    pub(super) fn began(&mut self, effect: &Effect, latest: Option<&ChallengeResult>) {
        let Effect::Work(call) = effect else { return };
        let Some(challenge) = &mut self.so_far else { return };
        let Some(latest) = latest else { return };
        for test in latest.failing() {
            if call.given.iter().any(|file| file.path == test.path) {
                challenge.joined.push(test.clone());
            }
        }
    }

    /// Takes in the end of a challenge or a drop. Returns whether there is now more or less for a
    /// proof to run.
    pub(super) fn ended(&mut self, effect: &Effect, outcome: &Outcome, is_signalled: bool) -> bool {
        match (effect, outcome) {
            (Effect::Drop { .. }, Outcome::Located(part)) => self.dropped(&part.path),
            (_, Outcome::Interrupted) => false,
            _ if is_signalled && outcome.was_cut_short() => false,
            (Effect::Challenge(call), _) => {
                self.call_ended(call, outcome);
                true
            }
            _ => false,
        }
    }

    /// Dismisses the file at `path` if a challenger wrote it, and returns whether one did.
    fn dropped(&mut self, path: &str) -> bool {
        let has_joined = self.so_far.as_ref().is_some_and(|challenge| challenge.has_joined(path));
        if has_joined {
            self.dismiss(&[path.to_owned()]);
        }
        has_joined
    }

    fn call_ended(&mut self, call: &WorkerCall, outcome: &Outcome) {
        let answer = match outcome {
            Outcome::Challenged(answer) => Ok(&**answer),
            Outcome::Failed(reason) => Err(reason.as_str()),
            _ => Err("It was cancelled."),
        };
        self.wanted = None;
        self.called.push(call.profile.clone());
        self.so_far.get_or_insert_default().add(call.profile.engine.name(), answer);
    }

    /// Stops counting the tests that `names` lists, by their own names or by their files.
    pub(super) fn dismiss(&mut self, names: &[String]) {
        if let Some(challenge) = &mut self.so_far {
            challenge.dismissed.extend(names.iter().cloned());
            challenge
                .joined
                .retain(|test| !names.contains(&test.test) && !names.contains(&test.path));
        }
    }
}

impl RunRecord {
    /// Whether there is a change that passes its checks, and a proof to run a challenger's tests
    /// in.
    pub(crate) fn can_be_challenged(&self) -> bool {
        self.standing().checks_pass()
            && self.proof.mode != Proving::Off
            && self.tree.task_change().is_some()
            && !self.has_inherited_standing()
    }

    /// Returns who is to challenge the change now, without anyone saying the word.
    pub(crate) fn due_challenger(&self) -> Option<&WorkerProfile> {
        let challenger = self.challenge.wanted.as_ref()?;
        self.can_be_challenged().then_some(challenger)
    }

    /// Returns what the challenge showed of the current tree.
    pub(crate) fn challenge_result(&self) -> Option<&ChallengeResult> {
        self.standing().evidence()?.challenge.as_ref()
    }

    /// Returns the challenger's files that a builder's next call starts with.
    pub(crate) fn files_for_the_builder(&self) -> Vec<ChallengeFile> {
        let Some(challenge) = &self.challenge.so_far else { return Vec::new() };
        let tests: &[ChallengeTest] = match self.challenge_result() {
            Some(result) => &result.tests,
            None => &[],
        };

        let is_any_joining = challenge.files.iter().any(|file| should_join(file, tests));
        let mut files = challenge.files.clone();
        files.retain(|file| {
            // A file with no test may be data that the joining tests read.
            let is_data = is_any_joining && tests.iter().all(|test| test.path != file.path);
            challenge.has_joined(&file.path) || should_join(file, tests) || is_data
        });
        files
    }

    /// Returns the challenger's tests that have joined the change, and that a required check fails
    /// in.
    pub(crate) fn unmet_challenge(&self) -> Vec<&str> {
        let Some(challenge) = &self.challenge.so_far else { return Vec::new() };
        let checklist = self.checklist();
        challenge
            .joined
            .iter()
            .map(|test| test.test.as_str())
            .filter(|test| checklist.red_runs().any(|run| may_have_failed_in(run, test)))
            .collect()
    }
}

/// Whether `file` has a failing test, and none that no fix is expected to turn green.
fn should_join(file: &ChallengeFile, tests: &[ChallengeTest]) -> bool {
    let own_tests: Vec<_> = tests.iter().filter(|test| test.path == file.path).collect();
    own_tests.iter().any(|test| test.is_an_objection())
        && own_tests.iter().all(|test| test.is_an_objection() || test.new == Trial::Passed)
}

/// Whether a red `run` names `test` among its failures. One that names none may have failed in any.
fn may_have_failed_in(run: &CheckRun, test: &str) -> bool {
    run.failures.is_empty() || run.failures.iter().any(|failure| failure.test == test)
}
