//! A workflow with its seats filled, and with all else that holds for every ticket.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::catalog::{self, Source};
use super::judge::{JudgeChoice, JudgeOption};
use super::stand_ins;
use crate::config::{self, RouterFlags, Settings};
use crate::flow::file::{FILE_LIMIT, InputType, SeatChoices, SeatSpec, Values, WorkflowFile};
use crate::flow::ticket::TICKET_LIMIT;
use crate::git;
use crate::process::Environment;
use crate::protocol::{FlowResumption, RepoConfig, StartPoint, WorkerProfile};
use crate::run::child_environment_with;
use crate::task::engines::{plain_seat, seat_profile};
use crate::task::folders::project_folder;
use crate::task::input_files;
use crate::task::options::{RunOptions, WorkflowOptions};
use crate::task::usage::Usage;
use crate::worker::Profiles;

/// What a person may ask of a workflow when it starts.
#[derive(Default)]
pub(crate) struct TeamOptions {
    /// Inputs by name, each with its value.
    pub(crate) inputs: Vec<(String, String)>,
    /// A TOML file of more inputs.
    pub(crate) values_file: Option<PathBuf>,
    /// Seats or panels by name, each with the engines that replace the file's.
    pub(crate) seats: Vec<(String, Vec<SeatSpec>)>,
    /// The engine for every other seat.
    pub(crate) solo: Option<SeatSpec>,
    /// How many agents may work at once.
    pub(crate) parallel: Option<usize>,
    pub(crate) judge: Option<JudgeOption>,
    /// Commands that must pass, in place of those detected.
    pub(crate) checks: Vec<String>,
    /// Which decision model may judge.
    pub(crate) router: RouterFlags,
    pub(crate) workflow: WorkflowOptions,
    pub(crate) run: RunOptions,
}

/// Finds the profile for a seat, or says what is wrong with the seat.
type FindProfile<'a> = dyn Fn(&SeatSpec) -> Result<WorkerProfile, String> + 'a;

/// What a team is given to work on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Tickets by path or address, in an order that is not ours to choose.
    Tickets,
    /// The tickets of a folder, in the order that `depends_on` gives.
    Folder,
    /// The task's own text, unless that is an issue's address.
    TypedTask,
}

/// Where a run starts, and the settings that the repository has there.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) start: StartPoint,
    pub(super) config: RepoConfig,
}

/// A workflow that is ready for any number of tickets.
pub(in crate::task) struct Team<'a> {
    pub(in crate::task) repo: PathBuf,
    pub(in crate::task) options: &'a TeamOptions,
    /// What the options say of attendance, limits and landing, in the form that a journal stores.
    pub(in crate::task) terms: FlowResumption,
    pub(super) settings: &'a Settings,
    pub(super) source: Source,
    pub(super) file: WorkflowFile,
    /// The inputs from the options' file.
    pub(super) values: Values,
    pub(super) judging: JudgeChoice,
    /// The engines that are installed.
    pub(super) engines: Vec<WorkerProfile>,
    /// Who stands in for an engine that is not installed.
    pub(super) seating_notes: Vec<String>,
    pub(super) purpose: Purpose,
    /// Where a backlog began.
    first_origin: Option<Origin>,
}

impl<'a> Team<'a> {
    /// The team of the workflow `name`, in the project around the current folder.
    pub(in crate::task) fn here(
        name: &str,
        options: &'a TeamOptions,
        settings: &'a Settings,
    ) -> Result<Self> {
        let repo = project_folder(&options.checks)?;
        let source = Source::find(name)?;
        let profiles = Profiles::new(settings, &repo, options.run.own_setup);
        let profile = |spec: &SeatSpec| seat_profile(&profiles, spec);
        Self::new(&repo, source, options, settings, &profile, profiles.installed())
    }

    /// The team of `source` in `repo`. `engines` are those that are installed.
    pub(in crate::task) fn new(
        repo: &Path,
        source: Source,
        options: &'a TeamOptions,
        settings: &'a Settings,
        profile: &FindProfile<'_>,
        engines: Vec<WorkerProfile>,
    ) -> Result<Self> {
        let (file, seating_notes) = fill_seats(&source, options, settings, profile, &engines)?;
        let values = match &options.values_file {
            Some(path) => read_values(path, &file)?,
            None => Values::new(),
        };
        let judging = JudgeChoice::new(options.judge.as_ref(), &options.router, settings)?;
        let terms = FlowResumption {
            max_cost: options.run.max_cost,
            proving: options.run.proving,
            ..options.workflow.read()?
        };
        Ok(Self {
            repo: repo.to_owned(),
            options,
            terms,
            settings,
            source,
            file,
            values,
            judging,
            engines,
            seating_notes,
            purpose: Purpose::Tickets,
            first_origin: None,
        })
    }

    /// The variables that the children of its runs get.
    pub(in crate::task) fn environment(&self) -> Environment {
        child_environment_with(&self.judging.router, self.settings)
    }

    /// The same team for a backlog, which keeps to the branch that is checked out now.
    pub(in crate::task) fn for_a_backlog(mut self, is_a_folder: bool) -> Result<Self> {
        let name = &self.source.name;
        // A backlog knows a run by its ticket.
        ensure!(
            self.file.inputs.0.first().is_some_and(|input| input.kind == InputType::Ticket),
            Usage::new(format!("{name} cannot deliver a backlog; make its first input a ticket"))
        );
        ensure!(
            self.terms.branch.is_none() && self.terms.message.is_none(),
            Usage::new("--branch and --message are for one ticket; leave them out of a backlog")
        );
        if is_a_folder {
            self.purpose = Purpose::Folder;
        }
        // An error comes again with the first ticket, and is reported there.
        self.first_origin = self.origin().ok();
        Ok(self)
    }

    /// Where its backlog began.
    pub(in crate::task) fn first_origin(&self) -> Option<(StartPoint, RepoConfig)> {
        self.first_origin.clone().map(|origin| (origin.start, origin.config))
    }

    /// Keeps to the branch on which an earlier process began the same backlog.
    pub(in crate::task) fn keep_to(&mut self, start: StartPoint, config: RepoConfig) {
        self.first_origin = Some(Origin { start, config });
    }

    /// The text of a backlog's ticket that is missing only because another branch is checked out.
    pub(in crate::task) fn hidden_ticket(&self, path: &Path) -> Option<String> {
        if path.exists() {
            return None;
        }
        let first = self.first_origin.as_ref()?;
        git::text_on_the_branch(&first.start, &self.repo, path, TICKET_LIMIT, &self.environment())
    }

    /// Where a run that begins now would start.
    pub(super) fn origin(&self) -> Result<Origin> {
        let repo = &self.repo;
        let environment = self.environment();
        let Some(first) = &self.first_origin else {
            let start = git::start_point(repo, &environment)?;
            return Ok(Origin { start, config: config::repo::load(repo, &self.options.checks)? });
        };

        let start = git::start_again(&first.start, repo, &environment)?;
        let is_checked_out =
            git::start_point(repo, &environment).is_ok_and(|now| now.branch == start.branch);
        let config = if is_checked_out {
            config::repo::load(repo, &self.options.checks)?
        } else {
            // Another branch's `dev-agent.toml` has no say in how this one is checked.
            first.config.clone()
        };
        Ok(Origin { start, config })
    }
}

/// Parses `source` with an engine in each seat, and gives the notes on any stand-ins.
fn fill_seats(
    source: &Source,
    options: &TeamOptions,
    settings: &Settings,
    profile: &FindProfile<'_>,
    engines: &[WorkerProfile],
) -> Result<(WorkflowFile, Vec<String>)> {
    // These are checked first, or else the file would be blamed for a mistake in the options.
    for spec in options.seats.iter().flat_map(|(_, panel)| panel).chain(&options.solo) {
        profile(spec).map_err(Usage::new)?;
    }

    let replaced: BTreeMap<_, _> = options.seats.iter().cloned().collect();
    let configured = settings.solo().map(|engine| plain_seat(engine.name()));
    let mut choices = SeatChoices { profile, replaced, solo: options.solo.clone().or(configured) };
    let mut file = source.parse(&choices)?;
    let mut notes = Vec::new();
    if source.is_built_in() && choices.solo.is_none() {
        let substitutes = stand_ins::find(&file, &choices.replaced, engines);
        choices.replaced.extend(substitutes.panels);
        file = source.parse(&choices)?;
        notes = substitutes.notes;
    }

    for (name, _) in &options.seats {
        file.find_seat(name).map_err(|cause| Usage::new(format!("--seat: {cause}")))?;
    }
    Ok((file, notes))
}

fn read_values(path: &Path, file: &WorkflowFile) -> Result<Values> {
    let text = input_files::read_text(path, FILE_LIMIT)?;
    let values = file.inputs.values_in(&text);
    values.map_err(|mistakes| catalog::refuse(&path.display().to_string(), &mistakes))
}
