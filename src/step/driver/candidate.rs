//! From an action to exactly what would run. The model never picks a parameter.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::StepDriver;
use crate::protocol::{
    Access, Action, Agent, Candidate, Check, Command, Effect, Intent, IssueRef, Packet, Session,
    WorkerCall,
};
use crate::step::policy::{NO_CHECKS, TOO_MANY_CHECKS};
use crate::step::preparation::{INSTRUCTION_FILES, Preparation};
use crate::step::validation::CheckStatus;
use crate::text::search_terms;
use crate::view::format::list;

/// The effects, or why the person must be asked.
type Resolved = Result<Vec<Effect>, String>;

impl StepDriver {
    pub(super) fn resolve(&self, intent: &Intent) -> Candidate {
        let (action, resolved) = match intent {
            Intent::Policy(action) => (*action, self.suggested(*action)),
            Intent::Chosen(action) => (*action, self.effects_of(*action)),
            Intent::Revise => {
                (self.current_worker().action(), Ok(self.call(self.current_worker())))
            }
            Intent::Undo => (Action::RunCommand, self.undo()),
            Intent::Rerun => (Action::RunTests, self.pending_checks(|_| true)),
            Intent::Baseline(name) => (Action::RunTests, self.baseline(name)),
            Intent::Install => (
                Action::RunCommand,
                Ok(self.tree.installs_due.iter().cloned().map(Effect::Install).collect()),
            ),
        };
        match resolved {
            Ok(effects) => {
                let context = action.agent().map(|_| Packet::of(&self.state, self.calls_left()));
                Candidate { action, effects, reason: String::new(), context }
            }
            Err(reason) => {
                Candidate { action: Action::AskUser, effects: Vec::new(), reason, context: None }
            }
        }
    }

    /// The model, unlike a person, may not repeat what has already failed.
    fn suggested(&self, action: Action) -> Resolved {
        if action == Action::AskUser {
            return Err(self.what_is_needed());
        }
        let effects = self.effects_of(action)?;
        let has_failed = |effect: &Effect| {
            self.state.common.failed_approaches.contains(&self.signature(action, effect))
        };
        if action == Action::RunTests {
            if self.checks.rewrites >= 2 {
                return Err(
                    "The checks keep rewriting tracked files, so no result can stand. Give a \
                            read-only form with `check COMMAND`, and `waive` the one that rewrites."
                        .into(),
                );
            }
            let is_worth_running = |check: &Check| {
                !self.checks.setup_faults.contains_key(&check.name)
                    && !has_failed(&Effect::Check(check.clone()))
            };
            return self.pending_checks(is_worth_running).map_err(|_| self.what_is_needed());
        }
        if effects.iter().any(has_failed) {
            return Err(format!(
                "{action} has already failed with the same evidence. Say what to try."
            ));
        }
        Ok(effects)
    }

    /// Why `action` cannot be taken now, if it cannot.
    pub(super) fn obstacle(&self, action: Action) -> Option<String> {
        let preparing = Preparation::of(&self.state).next_action.is_some();
        let needs_preparation =
            action.agent().is_some() || matches!(action, Action::RunTests | Action::Finish);
        match action {
            Action::AskUser => None,
            _ if self.state.evidence.repo_refresh_required => {
                Some("The tree must be inspected again first.".into())
            }
            _ if preparing && needs_preparation => {
                Some("The issue and the repository's instructions must be read first.".into())
            }
            Action::Finish if !self.validation().passed => Some(self.blockers().join(" ")),
            Action::RunTests => self.pending_checks(|_| true).err(),
            Action::ReadFile => self.next_file().err(),
            Action::ReadIssue => self.unread_issue().err(),
            _ => action.agent().and_then(|agent| self.worker_obstacle(agent)),
        }
    }

    fn worker_obstacle(&self, agent: Agent) -> Option<String> {
        if self.state.common.bars(agent) {
            Some(format!("This run does not use {}.", agent.name()))
        } else if self.calls_left()[agent] == 0 {
            Some(format!(
                "{} has used its calls. Say `revise NOTE` or `extend` for another.",
                agent.name()
            ))
        } else {
            None
        }
    }

    fn effects_of(&self, action: Action) -> Resolved {
        if let Some(obstacle) = self.obstacle(action) {
            return Err(obstacle);
        }
        match action {
            Action::SearchRepo => {
                Ok(vec![Effect::Search { terms: search_terms(self.search_text()) }])
            }
            Action::ReadFile => Ok(vec![Effect::Read { path: self.next_file()? }]),
            Action::ReadIssue => {
                let (issue, with_token) = (self.unread_issue()?, self.options.github_token);
                Ok(vec![Effect::ReadIssue { issue, with_token }])
            }
            Action::RunCommand => Ok(vec![Effect::Diagnose(self.diagnostic())]),
            Action::RunTests => self.pending_checks(|_| true),
            Action::CallCodex => Ok(self.call(Agent::Codex)),
            Action::CallClaude => Ok(self.call(Agent::Claude)),
            Action::AskUser => {
                Err("Say anything that the model and the next worker should know.".into())
            }
            Action::Finish => Ok(Vec::new()),
        }
    }

    fn unread_issue(&self) -> Result<IssueRef, String> {
        let unread = IssueRef::parse(&self.setup.task).filter(|_| self.briefing.issue.is_none());
        unread.ok_or_else(|| "The task links to no unread issue.".into())
    }

    fn next_file(&self) -> Result<String, String> {
        let layout = &self.layout;
        let is_safe = |path: &str| !layout.unreadable.iter().any(|it| it == path);
        let required = Preparation::of(&self.state).unread_instructions;
        if let Some(file) = required.first().filter(|file| !is_safe(file)) {
            return Err(format!(
                "{file} must be read first, but it is no regular file in the repository."
            ));
        }
        let top_level = || layout.top_level_files.iter().map(String::as_str);
        let present = |name: &&str| top_level().any(|file| file == *name);
        let mut in_order = INSTRUCTION_FILES
            .into_iter()
            .filter(present)
            .chain(self.briefing.hits.iter().map(|hit| hit.path.as_str()))
            .chain(layout.named_files.iter().map(String::as_str))
            .chain(["README.md", "package.json", "PLAN.md"].into_iter().filter(present))
            .chain(top_level().filter(|name| !name.ends_with('/')));
        let is_unread = |path: &str| !self.state.common.files_read.iter().any(|it| it == path);
        let path = in_order.find(|path| is_safe(path) && is_unread(path));
        path.map(str::to_owned).ok_or_else(|| "No unread file is known. Say where to look.".into())
    }

    fn diagnostic(&self) -> Command {
        let has_edits = self.layout.git_status.iter().any(|line| !line.starts_with("??"));
        let (view, against) = match has_edits {
            true => ("diff --stat --no-ext-diff --no-textconv", "HEAD"),
            false => ("status --short --untracked-files=all", ""),
        };
        let line = format!(
            "git --no-pager --no-optional-locks -c core.fsmonitor=false {view} --no-renames \
             --ignore-submodules=all {against} -- . :(exclude)traces/**"
        );
        Command { timeout_ms: 10_000, ..Command::new(line.split_whitespace()) }
    }

    /// The fewest checks that cover all that has not passed.
    fn pending_checks(&self, may_run: impl Fn(&Check) -> bool) -> Resolved {
        let (validation, repo) = (self.validation(), &self.state.common.repo);
        let is_waived = |name: &str| self.state.evidence.waivers.iter().any(|it| it.check == name);
        let usable = self.checks.project.checks.iter();
        let usable: Vec<_> =
            usable.filter(|it| may_run(it) && !repo.covered_by(&it.name).any(is_waived)).collect();

        let (mut pending, mut effects) = (validation.not_passed(), Vec::new());
        loop {
            let gain = |check: &Check| {
                let covered =
                    repo.covered_by(&check.name).filter(|name| pending.iter().any(|it| it == name));
                (covered.count(), pending.contains(&check.name))
            };
            // Reversed, so that the first of equals wins.
            let best = usable.iter().rev().max_by_key(|check| gain(check));
            let Some(best) = best.filter(|check| gain(check).0 > 0) else { break };
            pending.retain(|name| repo.covered_by(&best.name).all(|covered| covered != name));
            effects.push(Effect::Check((*best).clone()));
        }
        match (effects.is_empty(), pending.is_empty()) {
            (false, _) => Ok(effects),
            _ if validation.required.is_empty() => Err(NO_CHECKS.into()),
            (true, true) if validation.omitted => Err(TOO_MANY_CHECKS.into()),
            (true, true) => Err("Every required check has already passed on this tree.".into()),
            (true, false) => Err(format!(
                "No command runs {}. Have it added, or say `waive CHECK REASON`.",
                list(&pending)
            )),
        }
    }

    pub(super) fn failed_checks(&self) -> Vec<String> {
        self.validation().names(|standing| standing == CheckStatus::Failed)
    }

    fn baseline(&self, only: &str) -> Resolved {
        let start = self.tree.so_far.as_ref().map(|span| &span.from);
        let names = self.failed_checks().into_iter().filter(|name| only.is_empty() || name == only);
        let effects: Vec<_> = names
            .filter_map(|name| {
                Some(Effect::Baseline {
                    check: self.checks.find(&name)?.clone(),
                    on: start?.clone(),
                })
            })
            .collect();
        if effects.is_empty() {
            Err("No such check has failed on this tree.".into())
        } else {
            Ok(effects)
        }
    }

    fn undo(&self) -> Resolved {
        let attempt = self.tree.attempts.last().ok_or("There is no attempt to undo.")?;
        Ok(vec![Effect::Undo { spans: attempt.spans.clone(), only: Vec::new() }])
    }

    fn call(&self, agent: Agent) -> Vec<Effect> {
        vec![Effect::Work(WorkerCall {
            profile: self.options.profiles[agent].clone(),
            access: Access::Write,
            prompt: self.prompt(agent),
            schema: None,
            session: Session::Discard,
        })]
    }

    /// The same for two tries of one thing with nothing learnt in between.
    pub(super) fn signature(&self, action: Action, effect: &Effect) -> String {
        let evidence = &self.state.evidence;
        let basis: Value = match effect {
            Effect::Work(call) => {
                json!([
                    self.briefing.instruction,
                    evidence.revision,
                    evidence.validation,
                    call.profile.network
                ])
            }
            Effect::Check(check) => {
                let said: Vec<_> = evidence.clarifications.iter().map(|said| &said.text).collect();
                json!([check.command, evidence.validation_generation, said])
            }
            _ => json!([effect, evidence.revision]),
        };
        hex::encode(Sha256::digest(format!("{action}{basis}")))
    }

    pub(super) fn search_text(&self) -> &str {
        self.briefing.issue.as_ref().map_or(&self.setup.task, |issue| &issue.title)
    }
}
