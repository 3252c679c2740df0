//! `pr`: a pull request for a run that has ended well. It is a new run that starts with that change.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::args::{RunFlags, ScreenArgs};
use super::failure::Usage;
use super::flow;
use super::report::{drive_and_report, start_and_report};
use super::route::{self, PullFlags, Wanted};
use super::saved::Saved;
use crate::config::Settings;
use crate::flow::{description, message, ticket};
use crate::launch::{OpenRun, has_lost};
use crate::protocol::*;
use crate::run::journal;
use crate::worker::Profiles;
use crate::{git, process};

#[derive(Args)]
pub(super) struct PrArgs {
    /// A run's id, or the start of it [default: this repository's newest]
    run: Option<String>,
    /// The name of the branch on the remote
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The whole message, for a change that has no commit yet
    #[arg(long, value_name = "TEXT", value_parser = flow::message)]
    message: Option<String>,
    /// Ask nothing, and push what passes
    #[arg(long, conflicts_with = "page")]
    unattended: bool,
    /// Read keys and settings from this file too
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    #[command(flatten)]
    pull: PullFlags,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub(super) fn run(args: &PrArgs) -> Result<ExitCode> {
    let named = Saved::named(args.run.as_deref(), Settings::load(args.env_file.as_deref())?)?;
    named.store.refuse_an_agent("pr")?;
    let saved = newest_for(named)?;
    let Saved { settings, store, folder, record, .. } = &saved;
    if record.pull.terms.is_some() && !saved.is_complete() {
        let pull = args.pull.on_resuming(&saved, args.branch.as_deref(), false)?;
        let flow = FlowResumption {
            attendance: Some(args.attendance()),
            message: args.message.clone(),
            max_cost: args.any_run.max_cost,
            pull,
            ..FlowResumption::default()
        };
        let (terminal, limits) = (process::has_a_person(), args.any_run.limit_terms());
        let engines = saved.journal.setup.engines.clone();
        let resumption = Resumption { terminal, flow, limits, engines, ..Resumption::default() };
        let run = OpenRun::resume(folder, resumption, args.screen.patience_ms(), settings, store)?;
        return drive_and_report(run, &args.any_run, &args.screen);
    }
    start_and_report(setup(&saved, args)?, settings, &args.any_run, &args.screen)
}

impl PrArgs {
    fn attendance(&self) -> Attendance {
        if self.unattended { Attendance::Unattended } else { Attendance::Person }
    }
}

/// The run that has the newest word on the pull request of `saved`, which may be `saved` itself.
fn newest_for(mut saved: Saved) -> Result<Saved> {
    let other = |id: &str, like: &Saved| Saved::named(Some(id), like.settings.clone());
    // One that came to nothing is as if it had never been.
    let is_void = |it: &Saved| {
        let has_failed = it.journal.ending().is_some_and(|it| it.status == Status::Fail);
        let is_lost = it.worktree().is_some_and(|worktree| has_lost(&it.journal, &worktree));
        !it.is_complete() && (is_lost || (has_failed && !it.record.pull.has_begun()))
    };
    while let Some(earlier) = saved.adopted_from().filter(|_| is_void(&saved)) {
        saved = other(earlier, &saved)?;
    }
    let setups = saved.store.all()?.into_iter().filter_map(|it| journal::setup(&it.journal()).ok());
    let proposing = setups.filter(|it| it.work.flow().is_some_and(|flow| flow.pull.is_some()));
    let links: Vec<_> = proposing.filter_map(|it| Some((it.follows?.id, it.id))).collect();
    loop {
        let later = links.iter().filter(|(earlier, _)| *earlier == saved.folder.id);
        match later.filter_map(|(_, id)| other(id, &saved).ok()).find(|it| !is_void(it)) {
            Some(later) => saved = later,
            None => return Ok(saved),
        }
    }
}

/// What there is to propose.
struct Change {
    tree: TreeId,
    /// The commit that has this tree, or else the one that it is to be committed on.
    commit: String,
    is_committed: bool,
    /// The local branch that has the commit.
    branch: Option<String>,
    title: String,
    /// The terms of the pull request that it belongs in, if that is open already.
    open: Option<PullTerms>,
}

fn setup(saved: &Saved, args: &PrArgs) -> Result<Setup> {
    let (id, old, settings) = (saved.folder.short_id(), &saved.journal.setup, &saved.settings);
    let ending =
        saved.journal.ending().filter(|it| it.status.is_complete()).with_context(|| {
            let next = if saved.is_live {
                "let it finish".into()
            } else {
                format!("finish it with `dev-agent resume {id}`")
            };
            format!(
                "run {id} has nothing to propose yet, since its status is {}; {next}",
                saved.status()
            )
        })?;
    let (repo, environment) = (&old.repo, saved.environment());
    let (now, remotes) = (git::start_point(repo, &environment)?, route::remotes(repo, settings));
    let change = change_of(saved)?;
    ensure!(
        !change.is_committed || args.message.is_none(),
        Usage::bare(
            "the change is committed already, so leave out --message; `title TEXT` at the card changes the title"
        )
    );
    let mut setup = one_builder(saved, args)?;
    let Work::Flow(flow) = &mut setup.work else { bail!("this is a bug in dev-agent") };

    let branch = change.branch.clone().or(args.branch.clone());
    if let Some(name) = branch.as_ref().filter(|_| change.branch.is_none()) {
        git::require_a_free_branch(repo, name, &environment)
            .map_err(|it| Usage::bare(format!("{it:#}")))?;
    }
    let flags = match &change.open {
        Some(open) => {
            route::require_open(open, settings)?;
            args.pull.amending(open)?;
            PullFlags::like(&PullTerms { watch: None, ..open.clone() })
        }
        None => PullFlags::default(),
    };
    let head = change.open.as_ref().map(|it| it.route.head.clone());
    ensure!(
        head.iter().zip(&args.branch).all(|(head, given)| head == given),
        Usage::bare("its pull request is open already, from another branch; leave out --branch")
    );
    let head = head
        .or(args.branch.clone())
        .or(branch.clone())
        .unwrap_or_else(|| now.own_branch(&setup.id));
    let from =
        old.work.flow().map_or(&now.branch, |flow| &flow.start.branch).iter().cloned().collect();
    let may_exist = change.open.is_some() || change.branch.as_ref() == Some(&head);
    let wanted = Wanted { repo, start: &change.commit, from, head, may_exist };
    let (mut terms, base) = args.pull.over(flags).terms(wanted, settings)?;
    ensure!(
        !(change.is_committed && terms.carried.is_empty()),
        "{} of {} has the change of run {id} already, so there is nothing to propose",
        terms.route.base,
        terms.route.target.name
    );
    terms.sent = change.open.and_then(|it| it.sent);
    // The card then shows all that the base lacks, and the newest commit is the change itself.
    let start = match change.is_committed {
        true => remotes.merge_base(&base, &change.commit)?,
        false => change.commit.clone(),
    };
    terms.carried.drain(..usize::from(change.is_committed));

    let checked = saved.record.tree.id().map(TreeId::in_git);
    let checked = ending.proof.as_ref().map(|it| it.snapshot.tree.in_git()).or(checked);
    let is_checked = checked == Some(change.tree.in_git());
    let (passed, waivers) =
        ending.proof.clone().map(|it| (it.passed, it.waivers)).unwrap_or_default();
    let account = description::account(old, &saved.record);
    let said = description::builders_words(&saved.record.conversations.replies);
    flow.adoption = Some(Adoption {
        tree: change.tree,
        commit: change.is_committed.then_some(change.commit),
        passed: is_checked.then_some(passed),
        waivers,
        has_a_hook: git::has_a_hook(
            repo,
            &["pre-commit", "prepare-commit-msg", "commit-msg"],
            &environment,
        ),
        account,
    });
    flow.commit.why = said.into_iter().next().unwrap_or_default();
    (flow.commit.references, flow.commit.message) =
        (message::references(&old.task), args.message.clone());
    (flow.commit.branch, flow.title) = (branch, change.title);
    flow.start = StartPoint { commit: start, dirty: false, ..now };
    (flow.land, flow.pull, flow.attendance) = (Destination::Branch, Some(terms), args.attendance());
    setup.notes = vec![format!(
        "The commit is not exactly the tree that run {id} checked, so it is checked again on its own."
    )];
    setup.notes.retain(|_| !is_checked);
    Ok(setup)
}

fn change_of(saved: &Saved) -> Result<Change> {
    let (id, setup) = (saved.folder.short_id(), &saved.journal.setup);
    let remotes = route::remotes(&setup.repo, &saved.settings);
    let committed = |name: &str, branch, open| {
        let [commit, tree, title] = remotes.commit(name)?;
        anyhow::Ok(Change { tree: TreeId(tree), commit, is_committed: true, branch, title, open })
    };
    if let Some(flow) = setup.work.flow() {
        let branch = saved.own_branch();
        let landed = saved.journal.ending().and_then(|it| it.flow.as_ref()?.commit.clone());
        let name = branch
            .as_ref()
            .map(|it| format!("refs/heads/{it}"))
            .filter(|it| remotes.commit(it).is_ok());
        // What we pushed may end in a commit that only files the ticket.
        let (log, tip) = (&saved.record.pull, name.as_ref().and_then(|it| remotes.commit(it).ok()));
        let is_as_pushed = tip.is_some_and(|[commit, ..]| Some(commit) == log.tip);
        let name =
            log.commit.clone().filter(|_| is_as_pushed).or(name).or(landed).with_context(|| {
                format!("run {id} changed nothing, so there is nothing to propose")
            })?;
        let change = committed(&name, branch, saved.open_pull_request())?;
        return Ok(Change { title: flow.title.clone(), ..change });
    }

    // A follow-up builds on the edits of the runs before it, back to one that has a pull request.
    let (mut earlier, mut change) = (Vec::new(), committed("HEAD", None, None)?);
    let mut before = setup.follows.clone();
    while let Some(run) =
        before.and_then(|it| Saved::named(Some(&it.id), saved.settings.clone()).ok())
    {
        let newest = newest_for(Saved::named(Some(&run.folder.id), saved.settings.clone())?)?;
        if let Some((open, branch)) = newest.open_pull_request().zip(newest.own_branch()) {
            change = committed(&format!("refs/heads/{branch}"), Some(branch), Some(open))?;
            break;
        }
        before = run.journal.setup.follows.clone();
        earlier.insert(0, run);
    }
    let (is_all_committed, held) = (
        saved.record.tree.id().map(TreeId::in_git) == Some(change.tree.clone()),
        change.tree.clone(),
    );
    let runs = || earlier.iter().chain([saved]);
    ensure!(
        runs().any(|it| !it.record.tree.own_spans().is_empty()),
        "run {id} changed nothing, so there is nothing to propose"
    );
    for run in runs().filter(|_| !is_all_committed) {
        change.tree = git::carry_over(
            &run.snapshots()?,
            &run.record.tree.own_spans(),
            change.tree,
            &run.environment(),
        )?;
    }
    change.is_committed = change.tree == held;
    if !change.is_committed {
        let first = runs().next().unwrap_or(saved);
        let issue = first.journal.events().find_map(|event| match event {
            Event::Ended(_, Outcome::Issue(issue)) => Some(&issue.title),
            _ => None,
        });
        change.title = ticket::title(issue.unwrap_or(&first.journal.setup.task));
    }
    Ok(change)
}

/// The workflow that answers CI and comments: the earlier run's builder, in its session, and its checks.
fn one_builder(saved: &Saved, args: &PrArgs) -> Result<Setup> {
    let (old, record) = (&saved.journal.setup, &saved.record);
    let mut replies = record.conversations.replies.iter().filter(|it| it.access == Access::Write);
    let seats = old.work.flow().map(|flow| flow.workflow.builder_seats()).unwrap_or_default();
    let seat = seats.first().or(replies.next_back().map(|it| &it.seat));
    let installed = || record.roster.seats.values().find(|it| it.installed);
    let profile = seat.and_then(|it| record.roster.seats.get(it)).or_else(installed);
    let profile = profile.context("no agent is installed to answer reviews; install one")?;

    let passed =
        saved.journal.ending().and_then(|it| it.proof.as_ref()).map_or(&[][..], |it| &it.passed);
    let planned =
        old.work.flow().into_iter().flat_map(|flow| &flow.workflow.steps).flat_map(Step::commands);
    let known: Vec<_> =
        record.checks.runs.iter().rev().map(|run| &run.check).chain(planned).collect();
    let same = |pass: &Pass| {
        known.iter().find(|it| it.name == pass.check && it.command.to_string() == pass.command)
    };
    let checks: Vec<Check> = passed.iter().filter_map(same).map(|it| (*it).clone()).collect();

    let profiles = Profiles::new(&saved.settings, &old.repo, args.any_run.own_setup);
    let mut setup = flow::to_answer_reviews(
        &old.task,
        (profile, checks),
        &args.any_run,
        &args.screen,
        &profiles,
    )?;
    let session = record.conversations.sessions.iter().find(|it| Some(&it.seat) == seat);
    let builder =
        setup.work.flow().and_then(|flow| flow.workflow.builder_seats().pop()).unwrap_or_default();
    let session = session.map(|it| KeptSession {
        seat: builder,
        place: Place::Step(0),
        images: 0,
        ..it.clone()
    });
    setup.task = old.task.clone();
    setup.follows = Some(EarlierRun {
        id: old.id.clone(),
        tasks: Vec::new(),
        reply: String::new(),
        sessions: session.into_iter().collect(),
        checks: Vec::new(),
    });
    Ok(setup)
}
