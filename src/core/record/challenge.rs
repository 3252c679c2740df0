//! Who is to challenge the change, what challengers have written, and what has become of that.

use super::{CheckRun, RunRecord};
use crate::protocol::{
    Card, Challenge, ChallengeFile, ChallengeResult, Effect, Outcome, Proving, Reply, Setup, Trial,
    Word, WorkerProfile,
};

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

    pub(crate) fn has_called(&self, profile: &WorkerProfile) -> bool {
        self.called.contains(profile)
    }

    pub(super) fn answered(&mut self, card: &Card, reply: &Reply) {
        let is_rejected = matches!(reply, Reply::Said(said) if said.word == Word::Reject);
        if is_rejected && card.runs.iter().any(|effect| matches!(effect, Effect::Challenge(_))) {
            self.wanted = None;
        }
    }

    /// `latest` is what the challenge showed of the tree that `effect` begins on.
    pub(super) fn began(&mut self, effect: &Effect, latest: Option<&ChallengeResult>) {
        let (Effect::Work(call), Some(challenge), Some(latest)) =
            (effect, &mut self.so_far, latest)
        else {
            return;
        };
        for test in latest.failing() {
            if call.given.iter().any(|file| file.path == test.path) {
                challenge.joined.push(test.clone());
            }
        }
    }

    /// Gives whether there is now more or less for a proof to run.
    pub(super) fn ended(&mut self, effect: &Effect, outcome: &Outcome, is_signalled: bool) -> bool {
        let (call, answer) = match (effect, outcome) {
            (Effect::Drop { .. }, Outcome::Located(part)) => {
                let is_joined = self.so_far.as_ref().is_some_and(|it| it.has_joined(&part.path));
                if is_joined {
                    self.dismiss(std::slice::from_ref(&part.path));
                }
                return is_joined;
            }
            (_, Outcome::Interrupted) => return false,
            (_, outcome) if is_signalled && outcome.was_cut_short() => return false,
            (Effect::Challenge(call), Outcome::Challenged(answer)) => (call, Ok(&**answer)),
            (Effect::Challenge(call), Outcome::Failed(reason)) => (call, Err(reason.as_str())),
            (Effect::Challenge(call), _) => (call, Err("It was cancelled.")),
            _ => return false,
        };
        self.wanted = None;
        self.called.push(call.profile.clone());
        self.so_far.get_or_insert_default().add(call.profile.engine.name(), answer);
        true
    }

    /// `names` are of tests or of files.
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
    /// Whether there is a change that passes its checks, and a proof to run a challenger's tests in.
    pub(crate) fn can_be_challenged(&self) -> bool {
        self.standing().checks_pass()
            && self.proof.mode != Proving::Off
            && self.tree.task_change().is_some()
            && !self.is_vouched_for()
    }

    /// Who is to challenge the change now, without anyone saying the word.
    pub(crate) fn due_challenger(&self) -> Option<&WorkerProfile> {
        self.challenge.wanted.as_ref().filter(|_| self.can_be_challenged())
    }

    /// What the challenge showed of the current tree.
    pub(crate) fn challenge_result(&self) -> Option<&ChallengeResult> {
        self.standing().evidence()?.challenge.as_ref()
    }

    /// The challenger's files that a builder's next call starts with. A file with a failing test joins the
    /// change, unless it also holds one that no fix is expected to turn green.
    pub(crate) fn files_for_the_builder(&self) -> Vec<ChallengeFile> {
        let Some(challenge) = &self.challenge.so_far else { return Vec::new() };
        let tests = self.challenge_result().map_or(&[][..], |result| &result.tests);
        let tests_in =
            |path: &str| tests.iter().filter(|test| test.path == path).collect::<Vec<_>>();
        let joins = |file: &ChallengeFile| {
            let own = tests_in(&file.path);
            let can_pass =
                own.iter().all(|test| test.is_an_objection() || test.new == Trial::Passed);
            can_pass && own.iter().any(|test| test.is_an_objection())
        };
        let is_any_joining = challenge.files.iter().any(joins);
        let is_data = |file: &ChallengeFile| is_any_joining && tests_in(&file.path).is_empty();
        let mut files = challenge.files.clone();
        files.retain(|file| challenge.has_joined(&file.path) || joins(file) || is_data(file));
        files
    }

    /// The challenger's tests that have joined the change, and that a required check fails in.
    pub(crate) fn unmet_challenge(&self) -> Vec<&str> {
        let checklist = self.checklist();
        let mut unmet = Vec::new();
        for test in self.challenge.so_far.iter().flat_map(|challenge| &challenge.joined) {
            // A check that names no test may have failed in any.
            let fails_in_it = |run: &CheckRun| {
                run.failures.is_empty()
                    || run.failures.iter().any(|failure| failure.test == test.test)
            };
            if checklist.red_runs().any(fails_in_it) {
                unmet.push(test.test.as_str());
            }
        }
        unmet
    }
}
