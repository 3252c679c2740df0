//! One input of a team, resolved into a run's set-up.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use uuid::Uuid;

use super::inputs::{self, Inputs};
use super::notes;
use super::team::{Origin, Team, TeamOptions};
use crate::config::Settings;
use crate::core::sections;
use crate::flow::file::{Binding, panel_of};
use crate::flow::ticket::{self, Ticket};
use crate::process::Environment;
use crate::protocol::{
    Ceilings, Check, CommitPlan, Concessions, Destination, FlowSetup, Plan, Project, PullTerms,
    RepoConfig, SandboxTerms, Setup, StartPoint, Step, StepKind, Work, WorkerProfile, Workflow,
};
use crate::run::Store;
use crate::task::folders::neighbours_of;
use crate::task::images;
use crate::task::launch::OpenRun;
use crate::task::pull::{self, WorkToPropose};
use crate::task::usage::Usage;
use crate::worker::Profiles;
use crate::worktree::fresh_project;
use crate::{checks, git, worker};

/// How many agents may work at once, unless a panel is larger.
const PARALLEL: usize = 3;

/// Starts the workflow `name` in the project around the current folder, with `input` as its first.
pub(crate) fn start(
    name: &str,
    input: Option<&str>,
    options: &TeamOptions,
    settings: &Settings,
) -> Result<OpenRun> {
    let setup = Team::here(name, options, settings)?.resolve(input)?;
    OpenRun::start(setup, settings, &Store::of(settings)?)
}

/// Fails unless a new branch can have the name that a person gave.
pub(in crate::task) fn require_a_free_branch(
    repo: &Path,
    branch: &str,
    environment: &Environment,
) -> Result<()> {
    git::require_a_free_branch(repo, branch, environment)
        .map_err(|error| Usage::new(format!("{error:#}")).into())
}

impl Team<'_> {
    /// The set-up of a new run, with `input` as the first input. Nothing is written.
    pub(in crate::task) fn resolve(&self, input: Option<&str>) -> Result<Setup> {
        self.resolve_on(input, &[], &[])
    }

    /// As [`Self::resolve`], for work that needs what is on these `branches`, and must leave the
    /// `protected` paths alone.
    pub(in crate::task) fn resolve_on(
        &self,
        input: Option<&str>,
        branches: &[String],
        protected: &[String],
    ) -> Result<Setup> {
        let run_options = &self.options.run;
        let values = inputs::values(self, input)?;
        let Origin { mut start, mut config } = self.origin()?;
        let built_on = self.stack(&mut start, branches)?;
        let inputs = Inputs::read(self, values, &start)?;
        self.adjust_the_proof(&mut config, &inputs.ticket);

        let mut images = images::with_files(Vec::new(), &run_options.images)?;
        // Anyone can write an issue, so only a file's links are followed.
        let image_notes = match inputs.ticket_file() {
            Some(file) => images::add_linked(&mut images, &inputs.ticket.text(), file, &self.repo),
            None => Vec::new(),
        };

        let project = fresh_project(&self.repo, &start, &config, &self.environment())?;
        let (checks, mut notes) = self.checks(&inputs.ticket, &project);
        let workflow = self.bind(&inputs, checks, protected, &config)?;

        notes.extend(notes::on_the_workflow(self, &workflow));
        notes.extend(image_notes);
        notes.extend(run_options.limit_note());
        if !built_on.is_empty() {
            notes.push(format!("It is built on {}.", built_on.join(" and ")));
        }
        notes.extend(notes::on_dependencies(&inputs, self.purpose));

        let id = Uuid::new_v4().to_string();
        let task = inputs.task(self);
        let mut flow = self.flow_setup(workflow, inputs, &task, start, &config, project)?;
        flow.pull = self.pull_terms(&flow, &id, built_on)?;
        self.require_engines(&flow.plan())?;
        let challenger = self.challenger(&flow.workflow, &config)?;
        Ok(Setup {
            recent_subjects: Vec::new(),
            id,
            challenger,
            repo: self.repo.clone(),
            task,
            router: self.judging.router.clone(),
            sandbox: SandboxTerms::new(&config, run_options.no_sandbox),
            config,
            allow: Vec::new(),
            prompt_timeout_ms: run_options.prompt_timeout_or_default_ms(),
            notes,
            banner: None,
            work: Work::Flow(Box::new(flow)),
            engines: self.engines.clone(),
            images,
            follows: None,
            limits: run_options.limit_terms(),
        })
    }

    /// Adds what the options and the ticket say about the proof to the repository's `config`.
    fn adjust_the_proof(&self, config: &mut RepoConfig, ticket: &Ticket) {
        config.proving = self.terms.proving.unwrap_or(config.proving);
        let of_the_ticket =
            Concessions { intended: ticket.intended.clone(), known_failures: false };
        config.concessions =
            config.concessions.with(&self.options.run.concessions).with(&of_the_ticket);
    }

    /// Who challenges the change, apart from any step of the workflow that does.
    fn challenger(
        &self,
        workflow: &Workflow,
        config: &RepoConfig,
    ) -> Result<Option<WorkerProfile>> {
        let options = &self.options.run;
        // A workflow that has a step for it is not challenged twice for a mere setting.
        if workflow.steps.iter().any(Step::is_a_challenge) && options.challenge.is_none() {
            return Ok(None);
        }
        let profiles = Profiles::new(self.settings, &self.repo, options.own_setup);
        options.challenger(config.proving, &profiles)
    }

    /// Moves `start` onto `branches` if it lacks their work, and gives the branches that it is then on.
    fn stack<'b>(&self, start: &mut StartPoint, branches: &'b [String]) -> Result<&'b [String]> {
        let stacked = git::stacked_on(&self.repo, &start.commit, branches, &self.environment())?;
        let Some(commit) = stacked else { return Ok(&[]) };
        ensure!(
            self.terms.land == Some(Destination::Branch),
            "it needs work that is only on {}; merge that, or deliver with --land branch or --land pr",
            branches.join(" and ")
        );
        start.commit = commit;
        Ok(branches)
    }

    /// What `checks = true` stands for, and what a person should know about that.
    fn checks(&self, ticket: &Ticket, project: &Project) -> (Vec<Check>, Vec<String>) {
        if !ticket.checks.is_empty() {
            return (ticket.checks.clone(), Vec::new());
        }
        let mut checks = Vec::new();
        let mut notes = project.notes.clone();
        notes.extend(sections::missing_tools(project).lines);
        if let Some(command) = checks::test_files_command(&self.repo, &ticket.tests) {
            checks.push(Check::new("ticket tests", command));
        } else if !ticket.tests.is_empty() {
            notes.push(
                "No known runner fits the ticket's tests, so they run only if a check runs them. \
                 Its `check` key can name the command."
                    .into(),
            );
        }
        let required = project.checks.iter().filter(|check| project.required.contains(&check.name));
        checks.extend(required.cloned());
        (checks, notes)
    }

    /// The file's steps, with the inputs and the checks put in.
    fn bind(
        &self,
        inputs: &Inputs,
        checks: Vec<Check>,
        protected: &[String],
        config: &RepoConfig,
    ) -> Result<Workflow> {
        let mut protect = config.protect.clone();
        protect.extend_from_slice(protected);
        protect.extend(inputs.ticket.tests.iter().map(|test| globset::escape(test)));
        let binding = Binding { values: inputs.values.clone(), checks, protect };
        let mut workflow =
            self.file.bind(&binding).map_err(|mistakes| self.source.refuse(&mistakes))?;
        if !self.options.checks.is_empty() {
            require_checks(&mut workflow, &config.checks);
        }
        Ok(workflow)
    }

    /// The workflow's part of the set-up, with no pull request yet.
    fn flow_setup(
        &self,
        workflow: Workflow,
        inputs: Inputs,
        task: &str,
        start: StartPoint,
        config: &RepoConfig,
        project: Project,
    ) -> Result<FlowSetup> {
        let Self { repo, file, terms, .. } = self;
        let environment = self.environment();
        if let Some(branch) = &terms.branch {
            require_a_free_branch(repo, branch, &environment)?;
        }

        let title = inputs.title(task);
        let has_a_hook = git::has_a_message_hook(repo, &environment);
        let commit = CommitPlan {
            // A hook has been asked about this title by the time that a builder proposes another.
            wants_a_title: !has_a_hook && inputs.ticket.is_a_task && title == ticket::title(task),
            why: inputs.ticket.why,
            references: inputs.ticket.references,
            message: terms.message.clone(),
            branch: terms.branch.clone(),
            has_a_hook,
        };

        let largest_panel = workflow.steps.iter().map(|step| step.seats().len()).max();
        let usual_parallel = largest_panel.unwrap_or_default().max(PARALLEL);
        Ok(FlowSetup {
            pull: None,
            adoption: None,
            backlog: None,
            commit,
            nest: git::nest(git::top_of(repo, &start.prefix), &neighbours_of(repo, config)),
            name: self.source.name.clone(),
            text: file.text.clone(),
            workflow,
            title,
            ticket: inputs.address,
            tests: inputs.ticket.tests,
            start,
            install: project.install,
            judge: self.judging.judge.clone(),
            attendance: terms.attendance.clone().unwrap_or_default(),
            land: terms.land.unwrap_or_default(),
            parallel: self.options.parallel.unwrap_or(usual_parallel),
            ceilings: Ceilings {
                calls: terms.max_calls.unwrap_or(file.ceilings.calls),
                steps: terms.max_steps.unwrap_or(file.ceilings.steps),
                cost_usd: terms.max_cost,
            },
            terminal: self.options.run.has_a_person(),
        })
    }

    /// The terms of the pull request of the run `id`, if one is asked for.
    fn pull_terms(
        &self,
        flow: &FlowSetup,
        id: &str,
        built_on: &[String],
    ) -> Result<Option<PullTerms>> {
        let Some(options) = self.options.workflow.pull_options()? else { return Ok(None) };
        let start = &flow.start;
        let remotes = pull::remotes_of(&self.repo, self.settings);
        // The branch that it is built on comes first, so that pull requests stack.
        let mut from = built_on.to_vec();
        from.sort_by_key(|branch| !remotes.holds(&format!("refs/heads/{branch}"), &start.commit));
        from.extend(start.branch.clone());
        let head = flow.commit.branch.clone().unwrap_or_else(|| start.own_branch(id));
        let work =
            WorkToPropose { repo: &self.repo, start: &start.commit, from, head, may_exist: false };
        Ok(Some(pull::settle(work, options, self.settings)?.terms))
    }

    /// Fails if the plan has a seat whose engine is not installed.
    fn require_engines(&self, plan: &Plan) -> Result<()> {
        let mut missing = BTreeMap::new();
        for (seat, _) in &plan.seats {
            if !seat.profile.installed {
                missing.insert(seat.name.as_str(), seat.profile.engine.name());
            }
        }
        let Some(first) = missing.keys().next() else { return Ok(()) };
        let needs: Vec<_> =
            missing.iter().map(|(seat, engine)| format!("{engine} ({seat})")).collect();
        let remedy = match self.settings.engines().find(worker::is_installed) {
            Some(engine) => {
                let engine = engine.name();
                format!("or add --seat {}={engine} or --solo {engine}", panel_of(first))
            }
            None => "or try `dev-agent demo --flow feature-delivery`".into(),
        };
        bail!("not installed: {}; install what is missing, {remedy}", needs.join(", "))
    }
}

/// Adds `required` to the first checks that always run, even if a ticket or the file names its own.
fn require_checks(workflow: &mut Workflow, required: &[Check]) {
    let Some(checks) = first_unconditional_checks(workflow) else { return };
    for check in required {
        if checks.iter().all(|known| known.command.argv != check.command.argv) {
            checks.push(check.clone());
        }
    }
}

fn first_unconditional_checks(workflow: &mut Workflow) -> Option<&mut Vec<Check>> {
    for step in &mut workflow.steps {
        if step.when.is_none()
            && !step.optional
            && let StepKind::Checks(checks) = &mut step.kind
        {
            return Some(checks);
        }
    }
    None
}
