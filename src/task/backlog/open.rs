//! Opening a backlog: all that can be refused is refused before the first ticket starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use super::delivery::Backlog;
use super::folder::read_order;
use super::order::Order;
use super::page::Tickets;
use super::scheduler::Policy;
use super::shard::Shard;
use super::table::Summary;
use super::tracker::Tracker;
use crate::config::{FORGE_TOKENS, Settings};
use crate::job::Job;
use crate::protocol::{BacklogPlace, Command, Status};
use crate::run::{RunFolder, Store, journal};
use crate::task::backlog_record::BacklogRecord;
use crate::task::folders::folder;
use crate::task::workflow::{Team, TeamOptions};
use crate::ui::{Front, FrontEnds, Site, TerminalMux, Turn};

/// What a person may ask of a backlog.
pub(crate) struct BacklogOptions {
    /// The command line that asks for it, from `deliver` on.
    pub(crate) arguments: Vec<String>,
    /// The folder of tickets. With none, they come from `next`.
    pub(crate) folder: Option<PathBuf>,
    /// Go on after a ticket that does not pass.
    pub(crate) keep_going: bool,
    /// How many tickets are built at once.
    pub(crate) jobs: usize,
    pub(crate) shard: Option<Shard>,
    /// The command that prints the open tickets.
    pub(crate) next: Option<Command>,
    /// The command that is told of each ticket that has landed.
    pub(crate) finish: Option<Command>,
}

/// A backlog whose team and tickets have been read, and of which nothing has started.
pub(crate) struct OpenBacklog<'a> {
    team: Team<'a>,
    folder: Option<PathBuf>,
    order: Option<Order>,
    policy: Policy,
    tracker: Tracker,
    store: Store,
    settings: &'a Settings,
    record: BacklogRecord,
    /// The ticket whose run this process has just finished, if that is why it goes on.
    finished: Option<String>,
}

/// The backlog and the ticket that a run belongs to, if it has come to an end that the backlog would act on.
pub(crate) fn after_the_run(run: &RunFolder) -> Result<Option<BacklogPlace>> {
    let ending = journal::ending(&run.journal())?;
    if !ending.is_some_and(|ending| matches!(ending.status, Status::Pass | Status::Fail)) {
        return Ok(None);
    }
    let setup = journal::setup(&run.journal())?;
    Ok(setup.work.flow().and_then(|flow| flow.backlog.clone()))
}

impl<'a> OpenBacklog<'a> {
    /// Reads the backlog that the `workflow` of this name is to deliver.
    pub(crate) fn new(
        workflow: &str,
        options: BacklogOptions,
        team_options: &'a TeamOptions,
        settings: &'a Settings,
    ) -> Result<Self> {
        let here = folder(Path::new("."))?;
        let team = Team::here(workflow, team_options, settings)?;
        let team = team.for_a_backlog(options.folder.is_some())?;
        let tickets = options.folder.as_deref().map(folder).transpose()?;
        let order = tickets.as_deref().map(read_order).transpose()?;
        let policy =
            Policy { jobs: options.jobs, keep_going: options.keep_going, shard: options.shard };

        let store = Store::of(settings)?;
        let next = options.next.as_ref().map(Command::to_string);
        let source = format!("{:?}", (&tickets, next, options.shard));
        let mut record = BacklogRecord::new(&store, &team.repo, &source, here.clone());
        record.arguments = settings.masker().mask_all(options.arguments)?;
        record.origin = team.first_origin();

        let tracker = Tracker {
            next: options.next,
            finish: options.finish,
            dir: here,
            environment: team.environment().passing(&FORGE_TOKENS.map(str::to_owned)),
            job: Job::quiet(settings.masker()),
        };
        Ok(Self {
            team,
            folder: tickets,
            order,
            policy,
            tracker,
            store,
            settings,
            record,
            finished: None,
        })
    }

    /// Makes it the rest of the `earlier` backlog. If this process has `finished` a ticket's run, it
    /// files that ticket first, and leaves alone the runs that failed or that wait for a person.
    pub(crate) fn going_on(mut self, earlier: BacklogRecord, finished: Option<String>) -> Self {
        if let Some((start, config)) = earlier.origin.clone() {
            self.team.keep_to(start, config);
        }
        Self { record: earlier, finished, ..self }
    }

    /// A new file for its output, if it works in the background.
    pub(crate) fn output_file(&self) -> Result<PathBuf> {
        self.store.backlog_log()
    }

    /// Delivers the tickets. If there is a page, `announce_page` first gets its address.
    pub(crate) fn deliver(
        self,
        front_ends: FrontEnds,
        announce_page: impl FnOnce(&str) -> Result<()>,
    ) -> Result<Summary> {
        let mut page = None;
        let mut site = None;
        if front_ends.page {
            let tickets = Arc::new(Tickets::new(&self.team.repo, self.settings)?);
            site = Some(Site::of(tickets.clone(), Front::WaitingRun)?);
            page = Some(tickets);
        }
        let address = site.as_ref().map(|site| site.address().to_owned());
        if let Some(address) = &address {
            announce_page(address)?;
        }

        let turn = if self.policy.jobs == 1 { Turn::WholeRun } else { Turn::WhileItAsks };
        if self.finished.is_none() {
            self.record.set_discarded(false)?;
        }
        let backlog = Backlog {
            record: self.record,
            finished: self.finished,
            began: SystemTime::now(),
            team: &self.team,
            folder: self.folder.as_deref(),
            tracker: self.tracker,
            store: self.store,
            settings: self.settings,
            terminal: TerminalMux::new(turn, front_ends.plain, address),
            page,
            limits: Arc::default(),
        };
        backlog.work_through(self.order, self.policy)
    }
}
