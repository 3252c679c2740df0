//! A workflow with all that holds for every ticket, and one ticket resolved into a run's set-up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use uuid::Uuid;

use super::args::FlowFlags;
use super::catalog::{self, Source};
use super::judge::JudgeChoice;
use super::{input_files, stand_ins};
use crate::cli::failure::Usage;
use crate::cli::here::project_folder;
use crate::cli::images;
use crate::cli::route::{self, Wanted};
use crate::config::{self, Settings};
use crate::flow::file::{Binding, FILE_LIMIT, InputType, SeatChoices, SeatSpec};
use crate::flow::file::{Value, Values, WorkflowFile, panel_of};
use crate::flow::ticket::{self, TICKET_LIMIT, Ticket};
use crate::flow::{family, lint};
use crate::git::{self, Git};
use crate::process::Environment;
use crate::protocol::{
    Ceilings, Check, CommitPlan, DEFAULT_TIMEOUT_MS, Decider, Destination, FlowResumption,
    FlowSetup, IssueRef, Plan, Project, RepoConfig, Setup, StartPoint, StepKind, Work,
    WorkerProfile, Workflow,
};
use crate::worker::Profiles;
use crate::{checks, run, worker};

const PARALLEL: usize = 3;

/// The input that, where a file has it, gives the commit its subject.
const TITLE: &str = "title";

pub(super) struct Team<'a> {
    pub(super) repo: PathBuf,
    source: Source,
    file: WorkflowFile,
    /// From `--values`.
    values: Values,
    judging: JudgeChoice,
    /// What the flags say of attendance, limits and landing.
    pub(super) run_options: FlowResumption,
    /// Where a backlog began, and the settings that the repository had there.
    origin: Option<(StartPoint, RepoConfig)>,
    engines: Vec<WorkerProfile>,
    /// Who stands in for an engine that is not installed.
    seating_notes: Vec<String>,
    takes_a_task: bool,
    orders_tickets: bool,
    flags: &'a FlowFlags,
    settings: &'a Settings,
}

/// The inputs, with their files read.
struct ReadInputs {
    values: Values,
    /// The first ticket, which is the one whose front matter counts, and where it is.
    ticket: Option<(Ticket, Option<String>)>,
}

impl<'a> Team<'a> {
    /// The team of the workflow `flow`, in the project around the current folder.
    pub(super) fn here(flow: &str, flags: &'a FlowFlags, settings: &'a Settings) -> Result<Self> {
        let repo = project_folder(&flags.check)?;
        let profiles = Profiles::new(settings, &repo, flags.any_run.own_setup);
        let profile = |spec: &_| catalog::profile(&profiles, spec);
        Self::new(
            repo.clone(),
            Source::find(flow)?,
            flags,
            settings,
            &profile,
            profiles.installed(),
        )
    }

    /// `profile` finds the engine for a seat, and `engines` are those that are installed.
    pub(super) fn new(
        repo: PathBuf,
        source: Source,
        flags: &'a FlowFlags,
        settings: &'a Settings,
        profile: &dyn Fn(&SeatSpec) -> Result<WorkerProfile, String>,
        engines: Vec<WorkerProfile>,
    ) -> Result<Self> {
        // Judged here, or else the file would be blamed for a flag's mistake.
        for spec in flags.seat.iter().flat_map(|(_, panel)| panel).chain(&flags.solo) {
            profile(spec).map_err(Usage::bare)?;
        }
        let configured = settings.solo().and_then(|engine| engine.name().parse().ok());
        let replaced: BTreeMap<_, _> = flags.seat.iter().cloned().collect();
        let solo = flags.solo.clone().or(configured);
        let mut choices = SeatChoices { profile, replaced, solo };
        let (mut file, mut seating_notes) = (source.parse(&choices)?, Vec::new());
        if source.is_built_in() && choices.solo.is_none() {
            let found = stand_ins::find(&file, |it| choices.replaced.contains_key(it), &engines);
            choices.replaced.extend(found.panels);
            (file, seating_notes) = (source.parse(&choices)?, found.notes);
        }
        for (name, _) in &flags.seat {
            file.find_seat(name).map_err(|cause| Usage::bare(format!("--seat: {cause}")))?;
        }
        let values = flags.values.as_deref().map_or(Ok(Values::new()), |path| {
            let values = file.inputs.values_in(&input_files::read_text(path, FILE_LIMIT)?);
            values.map_err(|mistakes| catalog::refuse(&path.display().to_string(), &mistakes))
        })?;
        let judging = JudgeChoice::new(flags, settings)?;
        let run_options = FlowResumption {
            max_cost: flags.any_run.max_cost,
            proving: flags.any_run.proving(),
            ..flags.workflow.read()?
        };
        Ok(Self {
            repo,
            source,
            file,
            values,
            judging,
            run_options,
            origin: None,
            engines,
            seating_notes,
            takes_a_task: false,
            orders_tickets: false,
            flags,
            settings,
        })
    }

    /// The ticket is given as its text, unless it is an issue's address.
    pub(super) fn for_a_typed_task(self) -> Self {
        Self { takes_a_task: true, ..self }
    }

    pub(super) fn environment(&self) -> Environment {
        Environment::hiding(self.settings.hidden_variables(&self.judging.router))
    }

    /// A backlog knows a run by its ticket, and keeps to the branch that is checked out now.
    pub(super) fn for_a_backlog(mut self, is_a_folder: bool) -> Result<Self> {
        self.orders_tickets = is_a_folder;
        let name = &self.source.name;
        ensure!(
            self.file.inputs.0.first().is_some_and(|input| input.kind == InputType::Ticket),
            Usage::bare(format!("{name} cannot deliver a backlog; make its first input a ticket"))
        );
        ensure!(
            self.run_options.branch.is_none() && self.run_options.message.is_none(),
            Usage::bare("--branch and --message are for one ticket; leave them out of a backlog")
        );
        // An error comes again with the first ticket, and is reported there.
        self.origin = self.start().ok();
        Ok(self)
    }

    /// The text of a backlog's ticket that is missing only because another branch is checked out.
    pub(super) fn hidden_ticket(&self, path: &Path) -> Option<String> {
        let (first, _) = self.origin.as_ref().filter(|_| !path.exists())?;
        git::text_on_the_branch(first, &self.repo, path, TICKET_LIMIT, &self.environment())
    }

    fn start(&self) -> Result<(StartPoint, RepoConfig)> {
        let (repo, environment) = (&self.repo, self.environment());
        let start = match &self.origin {
            Some((first, _)) => git::start_again(first, repo, &environment)?,
            None => git::start_point(repo, &environment)?,
        };
        let is_checked_out =
            || git::start_point(repo, &environment).is_ok_and(|it| it.branch == start.branch);
        let config = match &self.origin {
            // Another branch's `dev-agent.toml` has no say in how this one is checked.
            Some((_, config)) if !is_checked_out() => config.clone(),
            _ => config::repo::load(repo, &self.flags.check)?,
        };
        Ok((start, config))
    }

    /// A new run, with `input` as the first input. Nothing is written.
    pub(super) fn resolve(&self, input: Option<&str>) -> Result<Setup> {
        self.resolve_on(input, &[])
    }

    /// As [`Self::resolve`], for work that needs what is on these `branches`.
    pub(super) fn resolve_on(&self, input: Option<&str>, branches: &[String]) -> Result<Setup> {
        let Self { repo, file, run_options, flags, .. } = self;
        let environment = self.environment();
        let values = self.fill(input)?;
        let (mut start, mut config) = self.start()?;
        let stacked = git::stacked_on(repo, &start.commit, branches, &environment)?;
        ensure!(
            stacked.is_none() || run_options.land == Some(Destination::Branch),
            "it needs work that is only on {}; merge that, or deliver with --land branch or --land pr",
            branches.join(" and ")
        );
        let stack_note =
            stacked.is_some().then(|| format!("It is built on {}.", branches.join(" and ")));
        let is_stacked = stacked.is_some();
        start.commit = stacked.unwrap_or(start.commit);
        config.proving = run_options.proving.unwrap_or(config.proving);
        let ReadInputs { values, ticket } =
            self.read(values, &start, &Git::new(repo, environment.clone()))?;
        let (ticket, address) = ticket.unzip();
        let (ticket, address) = (ticket.unwrap_or_default(), address.flatten());
        let mut images = images::named(Vec::new(), &flags.any_run.image)?;
        // Anyone can write an issue, so only a file's links are followed.
        let file_path = address.as_deref().filter(|it| IssueRef::parse(it).is_none());
        let unusable = file_path
            .map(|it| images::add_linked(&mut images, &ticket.text(), Path::new(it), repo));
        let project = run::fresh_project(repo, &start, &config, &environment)?;

        let task = [file.inputs.brief(&values), Some(file.about.clone())];
        let task = first_said(task).unwrap_or_else(|| self.source.name.clone());
        let titled = match values.get(TITLE) {
            Some(Value::Text(title)) => Some(ticket::title(title)),
            _ => None,
        };
        let title = first_said([titled, Some(ticket.title.clone()), Some(ticket::title(&task))]);
        let (checks, mut notes) = self.checks(&ticket, &project);
        let tests = ticket.tests.iter().map(|test| globset::escape(test));
        let protect = config.protect.iter().cloned().chain(tests).collect();
        let workflow = file.bind(&Binding { values, checks, protect });
        let mut workflow = workflow.map_err(|mistakes| self.source.refuse(&mistakes))?;
        if !flags.check.is_empty() {
            require_checks(&mut workflow, &config.checks);
        }
        notes.extend(self.notes(&workflow).into_iter().chain(unusable.into_iter().flatten()));
        notes.extend(flags.any_run.limit_note().into_iter().chain(stack_note));
        notes.extend(self.dependency_notes(&ticket, file_path));
        let whole_panel =
            workflow.steps.iter().map(|it| it.seats().len()).fold(PARALLEL, usize::max);

        if let Some(branch) = &run_options.branch {
            git::require_a_free_branch(repo, branch, &environment)
                .map_err(|it| Usage::bare(format!("{it:#}")))?;
        }
        let commit = CommitPlan {
            why: ticket.why,
            references: ticket.references,
            message: run_options.message.clone(),
            branch: run_options.branch.clone(),
            has_a_hook: git::has_a_message_hook(repo, &environment),
        };
        let neighbours: Vec<_> =
            config.neighbours.iter().map(|it| git::plain(&repo.join(it))).collect();
        let id = Uuid::new_v4().to_string();
        let pull = flags.workflow.pull()?.map(|pull| {
            // The branch that it is built on comes first, so that pull requests stack.
            let remotes = route::remotes(repo, self.settings);
            let mut from = branches.to_vec();
            from.retain(|_| is_stacked);
            from.sort_by_key(|it| !remotes.holds(&format!("refs/heads/{it}"), &start.commit));
            from.extend(start.branch.clone());
            let head = commit.branch.clone().unwrap_or_else(|| start.own_branch(&id));
            pull.terms(
                Wanted { repo, start: &start.commit, from, head, may_exist: false },
                self.settings,
            )
        });
        let flow = FlowSetup {
            pull: pull.transpose()?.map(|(terms, _)| terms),
            adoption: None,
            commit,
            nest: git::nest(git::top_of(repo, &start.prefix), &neighbours),
            name: self.source.name.clone(),
            text: file.text.clone(),
            workflow,
            title: title.unwrap_or_default(),
            ticket: address,
            tests: ticket.tests,
            start,
            install: project.install,
            judge: self.judging.judge.clone(),
            attendance: run_options.attendance.clone().unwrap_or_default(),
            land: run_options.land.unwrap_or_default(),
            parallel: flags.parallel.map_or(whole_panel, usize::from),
            ceilings: Ceilings {
                calls: run_options.max_calls.unwrap_or(file.ceilings.calls),
                steps: run_options.max_steps.unwrap_or(file.ceilings.steps),
                cost_usd: run_options.max_cost,
            },
            terminal: crate::process::has_a_person(),
        };
        self.require_engines(&flow.plan())?;
        Ok(Setup {
            id,
            repo: repo.clone(),
            task,
            router: self.judging.router.clone(),
            config,
            allow: Vec::new(),
            prompt_timeout_ms: flags.screen.patience_ms().unwrap_or(DEFAULT_TIMEOUT_MS),
            notes,
            banner: None,
            work: Work::Flow(Box::new(flow)),
            engines: self.engines.clone(),
            images,
            follows: None,
            limits: flags.any_run.limit_terms(),
        })
    }

    fn fill(&self, input: Option<&str>) -> Result<Values> {
        let (inputs, mut settings) = (&self.file.inputs, self.flags.set.clone());
        if let Some(input) = input {
            let name = &self.source.name;
            let none =
                || Usage::bare(format!("{name} has no input; drop `{input}`, or add [inputs]"));
            settings.insert(0, (inputs.0.first().ok_or_else(none)?.name.clone(), input.to_owned()));
        }
        Ok(inputs.fill(self.values.clone(), &settings).map_err(Usage::bare)?)
    }

    fn read(&self, mut values: Values, start: &StartPoint, git: &Git) -> Result<ReadInputs> {
        let mut first = None;
        for input in &self.file.inputs.0 {
            match (input.kind, values.get_mut(&input.name)) {
                (_, Some(Value::Text(text))) if text.is_empty() => {}
                (InputType::Path, Some(Value::Text(text))) => {
                    *text = input_files::path(text, &self.repo, &start.commit, git)?;
                }
                (InputType::Ticket, Some(Value::Text(text)))
                    if self.takes_a_task && IssueRef::parse(text).is_none() =>
                {
                    first.get_or_insert((Ticket::of_task(text), None));
                }
                (InputType::Ticket, Some(Value::Text(text))) => {
                    let hidden = self.hidden_ticket(Path::new(text));
                    let (ticket, address) =
                        input_files::ticket(text, hidden, &self.repo, self.settings)?;
                    *text = ticket.text();
                    first.get_or_insert((ticket, Some(address)));
                }
                _ => {}
            }
        }
        Ok(ReadInputs { values, ticket: first })
    }

    /// What `checks = true` stands for, and what a person should know about that.
    fn checks(&self, ticket: &Ticket, project: &Project) -> (Vec<Check>, Vec<String>) {
        if !ticket.checks.is_empty() {
            return (ticket.checks.clone(), Vec::new());
        }
        let command = checks::test_files_command(&self.repo, &ticket.tests);
        let own = command.map(|command| Check::new("ticket tests", command));
        let mut notes =
            [project.notes.clone(), crate::core::sections::missing_tools(project).lines].concat();
        if own.is_none() && !ticket.tests.is_empty() {
            notes.push(
                "No known runner fits the ticket's tests, so they run only if a check runs them. \
                 Its `check` key can name the command."
                    .into(),
            );
        }
        let required = project.checks.iter().filter(|it| project.required.contains(&it.name));
        (own.into_iter().chain(required.cloned()).collect(), notes)
    }

    /// Only a folder's backlog obeys `depends_on`, and only for the names of tickets.
    fn dependency_notes(&self, ticket: &Ticket, path: Option<&str>) -> Vec<String> {
        let is_open =
            |name: &str| path.is_some_and(|it| Path::new(it).with_file_name(name).exists());
        let note = |value: &String| match ticket::file_name_in(value) {
            None => Some(ticket::ignored_dependency(value)),
            Some(name) if !self.orders_tickets && is_open(name) => Some(format!(
                "It depends on {name}, which is not done. Deliver their folder to keep the order."
            )),
            Some(_) => None,
        };
        ticket.depends_on.iter().filter_map(note).collect()
    }

    fn notes(&self, workflow: &Workflow) -> Vec<String> {
        let mut edges = workflow.steps.iter().filter_map(|step| step.send_back.as_ref());
        let is_judged = edges.any(|edge| edge.by == Decider::Judge);
        let has_checks = workflow.steps.iter().any(|it| matches!(it.kind, StepKind::Checks(_)));
        let unchecked = "This repository has no checks, so only the workflow's own steps check the change. You can add [[checks]] to dev-agent.toml.";
        let mut notes =
            [self.seating_notes.clone(), lint::warnings(workflow), family::warnings(workflow)]
                .concat();
        notes.extend(self.judging.note.clone().filter(|_| is_judged));
        notes.extend((!has_checks).then(|| unchecked.to_owned()));
        notes
    }

    fn require_engines(&self, plan: &Plan) -> Result<()> {
        let absent = plan.seats.iter().map(|(seat, _)| seat).filter(|seat| !seat.profile.installed);
        let absent: BTreeMap<_, _> =
            absent.map(|seat| (seat.name.as_str(), seat.profile.engine.name())).collect();
        let Some(seat) = absent.keys().next().map(|name| panel_of(name)) else {
            return Ok(());
        };
        let needs: Vec<_> =
            absent.iter().map(|(seat, engine)| format!("{engine} ({seat})")).collect();
        let remedy = match self.settings.engines().find(worker::is_installed) {
            Some(engine) => format!("or add --seat {seat}={0} or --solo {0}", engine.name()),
            None => "or try `dev-agent demo --flow feature-delivery`".into(),
        };
        bail!("not installed: {}; install what is missing, {remedy}", needs.join(", "))
    }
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

fn first_said<const N: usize>(texts: [Option<String>; N]) -> Option<String> {
    texts.into_iter().flatten().find(|text| !text.is_empty())
}
