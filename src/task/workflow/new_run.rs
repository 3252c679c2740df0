//! One input of a team, resolved into a run's set-up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use uuid::Uuid;

use super::team::{Origin, Purpose, Team, TeamOptions};
use crate::config::Settings;
use crate::core::sections;
use crate::flow::file::{Binding, InputType, Value, Values, panel_of};
use crate::flow::ticket::{self, Ticket};
use crate::flow::{family, lint};
use crate::git::{self, Git};
use crate::process::Environment;
use crate::protocol::{
    Ceilings, Check, CommitPlan, Concessions, Decider, Destination, FlowSetup, IssueRef, Plan,
    Project, PullTerms, RepoConfig, SandboxTerms, Setup, StartPoint, Step, StepKind, Work,
    Workflow,
};
use crate::run::Store;
use crate::task::launch::OpenRun;
use crate::task::pull::{self, Wanted};
use crate::task::usage::Usage;
use crate::task::{images, input_files};
use crate::worker::Profiles;
use crate::worktree::fresh_project;
use crate::{checks, worker};

/// How many agents may work at once, unless a panel is larger.
const PARALLEL: usize = 3;

/// The input that, where a file has it, gives the commit its subject.
const TITLE: &str = "title";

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

/// The inputs, with their files read.
struct Inputs {
    values: Values,
    /// The first ticket, which is the one whose front matter counts. It is empty if there is none.
    ticket: Ticket,
    /// That ticket's absolute path, or its issue's address.
    address: Option<String>,
}

impl Inputs {
    /// The ticket's file, unless it is an issue or was typed.
    fn ticket_file(&self) -> Option<&Path> {
        self.address.as_deref().filter(|address| IssueRef::parse(address).is_none()).map(Path::new)
    }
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
        let values = self.fill_inputs(input)?;
        let Origin { mut start, mut config } = self.origin()?;
        config.proving = self.terms.proving.unwrap_or(config.proving);
        let built_on = self.stack(&mut start, branches)?;
        let inputs = self.read_inputs(values, &start)?;
        let of_the_ticket =
            Concessions { intended: inputs.ticket.intended.clone(), known_failures: false };
        config.concessions = config.concessions.with(&run_options.concessions).with(&of_the_ticket);
        let mut images = images::named(Vec::new(), &run_options.images)?;
        // Anyone can write an issue, so only a file's links are followed.
        let image_notes = match inputs.ticket_file() {
            Some(file) => images::add_linked(&mut images, &inputs.ticket.text(), file, &self.repo),
            None => Vec::new(),
        };
        let project = fresh_project(&self.repo, &start, &config, &self.environment())?;
        let (checks, mut notes) = self.checks(&inputs.ticket, &project);
        let workflow =
            self.bind(&inputs, checks, [&config.protect, protected].concat(), &config)?;

        notes.extend(self.workflow_notes(&workflow));
        notes.extend(image_notes);
        notes.extend(run_options.limit_note());
        if !built_on.is_empty() {
            notes.push(format!("It is built on {}.", built_on.join(" and ")));
        }
        notes.extend(self.dependency_notes(&inputs));

        let id = Uuid::new_v4().to_string();
        let task = self.task(&inputs);
        let mut flow = self.flow_setup(workflow, inputs, &task, start, &config, project)?;
        flow.pull = self.pull_terms(&flow, &id, built_on)?;
        self.require_engines(&flow.plan())?;
        let profiles = Profiles::new(self.settings, &self.repo, run_options.own_setup);
        // A workflow that has a step for it is not challenged twice for a mere setting.
        let has_its_own = flow.workflow.steps.iter().any(Step::is_a_challenge);
        let challenger = if has_its_own && run_options.challenge.is_none() {
            None
        } else {
            run_options.challenger(config.proving, &profiles)?
        };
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

    /// A value for each input, from `first`, the options and the file's defaults.
    fn fill_inputs(&self, first: Option<&str>) -> Result<Values> {
        let inputs = &self.file.inputs;
        let mut given = self.options.inputs.clone();
        if let Some(value) = first {
            let Some(input) = inputs.0.first() else {
                let name = &self.source.name;
                bail!(Usage::new(format!("{name} has no input; drop `{value}`, or add [inputs]")));
            };
            given.insert(0, (input.name.clone(), value.to_owned()));
        }
        Ok(inputs.fill(self.values.clone(), &given).map_err(Usage::new)?)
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

    /// Puts each ticket's text in place of its name, and makes each path hold in the worktree.
    fn read_inputs(&self, mut values: Values, start: &StartPoint) -> Result<Inputs> {
        let git = Git::new(&self.repo, self.environment());
        let mut first = None;
        for input in &self.file.inputs.0 {
            let Some(Value::Text(text)) = values.get_mut(&input.name) else { continue };
            if text.is_empty() {
                continue;
            }
            let is_typed = self.purpose == Purpose::TypedTask && IssueRef::parse(text).is_none();
            match input.kind {
                InputType::Path => {
                    *text = input_files::path(text, &self.repo, &start.commit, &git)?
                }
                InputType::Ticket if is_typed => {
                    first.get_or_insert((Ticket::of_task(text), None));
                }
                InputType::Ticket => {
                    let hidden = self.hidden_ticket(Path::new(text));
                    let (ticket, address) =
                        input_files::ticket(text, hidden, &self.repo, self.settings)?;
                    *text = ticket.text();
                    first.get_or_insert((ticket, Some(address)));
                }
                _ => {}
            }
        }
        let (ticket, address) = first.unwrap_or_default();
        Ok(Inputs { values, ticket, address })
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
        mut protect: Vec<String>,
        config: &RepoConfig,
    ) -> Result<Workflow> {
        protect.extend(inputs.ticket.tests.iter().map(|test| globset::escape(test)));
        let binding = Binding { values: inputs.values.clone(), checks, protect };
        let mut workflow =
            self.file.bind(&binding).map_err(|mistakes| self.source.refuse(&mistakes))?;
        if !self.options.checks.is_empty() {
            require_checks(&mut workflow, &config.checks);
        }
        Ok(workflow)
    }

    /// What the run is to do: its inputs in brief, or else what the workflow says of itself.
    fn task(&self, inputs: &Inputs) -> String {
        if let Some(brief) = self.file.inputs.brief(&inputs.values)
            && !brief.is_empty()
        {
            return brief;
        }
        if self.file.about.is_empty() { self.source.name.clone() } else { self.file.about.clone() }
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
        let title = title(&inputs, task);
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
            nest: nest(repo, &start, config),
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
        let Some(options) = self.options.workflow.wanted_pull()? else { return Ok(None) };
        let start = &flow.start;
        let remotes = pull::remotes_of(&self.repo, self.settings);
        // The branch that it is built on comes first, so that pull requests stack.
        let mut from = built_on.to_vec();
        from.sort_by_key(|branch| !remotes.holds(&format!("refs/heads/{branch}"), &start.commit));
        from.extend(start.branch.clone());
        let head = flow.commit.branch.clone().unwrap_or_else(|| start.own_branch(id));
        let wanted =
            Wanted { repo: &self.repo, start: &start.commit, from, head, may_exist: false };
        Ok(Some(pull::settle(wanted, options, self.settings)?.terms))
    }

    /// Says which of a ticket's `depends_on` are not obeyed. Only a folder's backlog obeys any.
    fn dependency_notes(&self, inputs: &Inputs) -> Vec<String> {
        let mut notes = Vec::new();
        for value in &inputs.ticket.depends_on {
            let Some(name) = ticket::file_name_in(value) else {
                notes.push(ticket::ignored_dependency(value));
                continue;
            };
            let is_open =
                inputs.ticket_file().is_some_and(|file| file.with_file_name(name).exists());
            if is_open && self.purpose != Purpose::Folder {
                notes.push(format!(
                    "It depends on {name}, which is not done. Deliver their folder to keep the order."
                ));
            }
        }
        notes
    }

    /// What a person should know about the seats, the judge and the steps.
    fn workflow_notes(&self, workflow: &Workflow) -> Vec<String> {
        let mut notes = self.seating_notes.clone();
        notes.extend(lint::warnings(workflow));
        notes.extend(family::warnings(workflow));
        let mut returns = workflow.steps.iter().filter_map(|step| step.send_back.as_ref());
        if returns.any(|send_back| send_back.by == Decider::Judge) {
            notes.extend(self.judging.note.clone());
        }
        if !workflow.steps.iter().any(|step| matches!(step.kind, StepKind::Checks(_))) {
            notes.push(
                "This repository has no checks, so only the workflow's own steps check the change. \
                 You can add [[checks]] to dev-agent.toml."
                    .into(),
            );
        }
        notes
    }

    /// Fails if the plan has a seat whose engine is not installed.
    fn require_engines(&self, plan: &Plan) -> Result<()> {
        let mut absent = BTreeMap::new();
        for (seat, _) in &plan.seats {
            if !seat.profile.installed {
                absent.insert(seat.name.as_str(), seat.profile.engine.name());
            }
        }
        let Some(first) = absent.keys().next() else { return Ok(()) };
        let needs: Vec<_> =
            absent.iter().map(|(seat, engine)| format!("{engine} ({seat})")).collect();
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

/// The commit's subject: the `title` input, or else the ticket's title, or else one from the task.
fn title(inputs: &Inputs, task: &str) -> String {
    if let Some(Value::Text(given)) = inputs.values.get(TITLE) {
        let title = ticket::title(given);
        if !title.is_empty() {
            return title;
        }
    }
    if inputs.ticket.title.is_empty() { ticket::title(task) } else { inputs.ticket.title.clone() }
}

/// The checkout's path below the folder that it shares with its neighbours.
fn nest(repo: &Path, start: &StartPoint, config: &RepoConfig) -> PathBuf {
    let neighbours: Vec<_> =
        config.neighbours.iter().map(|path| git::plain(&repo.join(path))).collect();
    git::nest(git::top_of(repo, &start.prefix), &neighbours)
}

/// Adds `wanted` to the first checks that always run, even if a ticket or the file names its own.
fn require_checks(workflow: &mut Workflow, wanted: &[Check]) {
    let mut sure = workflow.steps.iter_mut().filter(|step| step.when.is_none() && !step.optional);
    let first = sure.find_map(|step| match &mut step.kind {
        StepKind::Checks(checks) => Some(checks),
        _ => None,
    });
    let Some(checks) = first else { return };
    for check in wanted {
        if checks.iter().all(|known| known.command.argv != check.command.argv) {
            checks.push(check.clone());
        }
    }
}
