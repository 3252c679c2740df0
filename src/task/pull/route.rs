//! Where a pull request goes. All of that is settled before any work is paid for, and none is guessed.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::remotes::{self, ChosenRemotes, remotes_of};
use crate::config::Settings;
use crate::forge::Connection;
use crate::git::Remotes;
use crate::job::Job;
use crate::protocol::{EarlierWork, ForgeRepo, GitRemote, PullTerms, Route, WatchLimits};
use crate::task::options::PullOptions;
use crate::task::saved::SavedRun;
use crate::task::usage::Usage;

/// The work that a pull request is to propose.
pub(in crate::task) struct WorkToPropose<'a> {
    pub(in crate::task) repo: &'a Path,
    /// The commit that it is made on.
    pub(in crate::task) start: &'a str,
    /// The branches that it began on, the likeliest base first.
    pub(in crate::task) from: Vec<String>,
    /// The name of its branch on the remote.
    pub(in crate::task) head: String,
    /// Whether the remote may have that branch already.
    pub(in crate::task) may_exist: bool,
}

/// The terms of a new pull request, and what they were settled on.
pub(in crate::task) struct Settlement {
    pub(in crate::task) terms: PullTerms,
    /// The newest commit that the work and the base have in common.
    pub(in crate::task) fork_point: String,
}

/// The branch that a pull request is to be merged into.
struct Base {
    name: String,
    tip: String,
}

/// Settles the terms of a pull request. It asks the remote and its forge, and writes nothing there.
pub(in crate::task) fn settle(
    work: WorkToPropose<'_>,
    options: &PullOptions,
    settings: &Settings,
) -> Result<Settlement> {
    let remotes = remotes_of(work.repo, settings);
    let began_on = work.from.last().map(String::as_str);
    let chosen_remotes = remotes::choose(&remotes, options.remote.as_deref(), began_on, settings)?;
    refuse_an_unnamed_fork(&chosen_remotes, settings)?;
    let ChosenRemotes { push, target, .. } = chosen_remotes;
    let base = choose_base(&remotes, &target, &work, options.base.as_deref())?;
    if !work.may_exist {
        require_a_free_head(&remotes, &push, &work.head)?;
    }
    remotes.fetch(&target.name, &base.name, &base.tip)?;

    let fork_point = remotes.merge_base(&base.tip, work.start)?;
    let route = Route { push, head: work.head, target, base: base.name };
    let terms = PullTerms {
        watch: watch_limits(&route, options)?,
        route,
        draft: options.draft,
        template: remotes.template(&base.tip)?,
        carried: remotes.commits_beyond(&base.tip, work.start)?,
        carried_work: work_between(&remotes, &fork_point, work.start)?,
        history: Some([fork_point.clone(), work.start.to_owned()]),
        filing: None,
        sent: None,
    };
    Ok(Settlement { terms, fork_point })
}

/// What the commits after `from` and up to `to` change, if anything.
fn work_between(remotes: &Remotes, from: &str, to: &str) -> Result<Option<EarlierWork>> {
    let from = remotes.tree_of(from)?;
    let to = remotes.tree_of(to)?;
    if from == to {
        return Ok(None);
    }
    Ok(Some(EarlierWork { from, to, calls: Vec::new(), project: None }))
}

fn refuse_an_unnamed_fork(chosen_remotes: &ChosenRemotes, settings: &Settings) -> Result<()> {
    let Some(repository) = &chosen_remotes.target.repository else { return Ok(()) };
    // The forge is asked either way, so that a bad token shows before any work is done.
    if let Some(upstream) = connect(repository, settings)?.upstream()?
        && !chosen_remotes.was_named
    {
        let fork = &chosen_remotes.target.name;
        bail!(Usage::new(format!(
            "{fork} is a fork of {upstream}, and the pull request could go to either. Give --remote \
             {fork} for the fork, or add a remote for {upstream} and give its name"
        )));
    }
    Ok(())
}

/// The branch that was `named`, or else one that the work began on, or else the remote's default.
fn choose_base(
    remotes: &Remotes,
    target: &GitRemote,
    work: &WorkToPropose<'_>,
    named: Option<&str>,
) -> Result<Base> {
    let candidates = match named {
        Some(name) => vec![name.to_owned()],
        None => with_their_upstreams(&work.from, remotes),
    };
    let candidates: Vec<_> = candidates.iter().map(String::as_str).collect();
    let heads = remotes.heads(&target.name, &candidates)?;
    let exists = |name: &&str| heads.tips.contains_key(*name);
    let default = heads.default.as_deref().filter(exists);
    let head = work.head.as_str();

    let base = match named {
        Some(_) => named.filter(exists),
        None => candidates.into_iter().filter(exists).find(|name| *name != head).or(default),
    };
    let Some(name) = base else {
        let which = match named {
            Some(name) => format!("called {name}"),
            None => "to merge into".to_owned(),
        };
        bail!(Usage::new(format!(
            "{} has no branch {which}; push one, or name one with --base",
            target.name
        )));
    };
    ensure!(
        head != name && Some(head) != default,
        Usage::new(format!(
            "a push to {head} would skip the pull request; give --branch another name"
        ))
    );
    Ok(Base { name: name.to_owned(), tip: heads.tips.get(name).cloned().unwrap_or_default() })
}

/// Each of `branches`, followed by the remote's branch that it tracks.
fn with_their_upstreams(branches: &[String], remotes: &Remotes) -> Vec<String> {
    let mut names = Vec::new();
    for branch in branches {
        names.push(branch.clone());
        names.extend(remotes.upstream_of(branch));
    }
    names
}

fn require_a_free_head(remotes: &Remotes, push: &GitRemote, head: &str) -> Result<()> {
    let heads = remotes.heads(&remotes.pushed_to(&push.name)?, &[head])?;
    ensure!(
        !heads.tips.contains_key(head),
        Usage::new(format!(
            "{} has a branch called {head} already; give --branch another name",
            push.name
        ))
    );
    Ok(())
}

/// For how long CI and reviews are followed, if they are.
fn watch_limits(route: &Route, options: &PullOptions) -> Result<Option<WatchLimits>> {
    if !options.watches() {
        return Ok(None);
    }
    ensure!(
        route.target.repository.is_some(),
        Usage::new(format!(
            "--watch needs GitHub or Gitea, and {} is not a known host of either; add its \
             host under [forges] in config.toml, or leave --watch out",
            route.target.address
        ))
    );
    let usual = WatchLimits::default();
    Ok(Some(WatchLimits {
        rounds: options.max_rounds.unwrap_or(usual.rounds),
        timeout_ms: options.ci_timeout_ms.unwrap_or(usual.timeout_ms),
    }))
}

/// The `terms` of a pull request that is open already, of which only the watching can change.
pub(in crate::task) fn amended_terms(
    terms: &PullTerms,
    options: &PullOptions,
) -> Result<PullTerms> {
    let Route { target, base, .. } = &terms.route;
    let keeps_the_remote = options.remote.as_ref().is_none_or(|remote| *remote == target.name);
    let keeps_the_base = options.base.as_ref().is_none_or(|given| given == base);
    ensure!(
        keeps_the_remote && keeps_the_base,
        Usage::new(format!(
            "its pull request is open already, into {base} of {}; change that on the forge",
            target.name
        ))
    );
    Ok(PullTerms { watch: watch_limits(&terms.route, options)?, ..terms.clone() })
}

/// The terms from now on of a resumed run that keeps its own, except for what the options change.
pub(in crate::task) fn terms_on_resuming(
    saved: &SavedRun,
    options: &PullOptions,
    branch: Option<&str>,
) -> Result<Option<PullTerms>> {
    let Some(old) = &saved.record.pull.terms else { return Ok(None) };
    let is_rerouted = branch.is_some_and(|branch| branch != old.route.head)
        || options.remote.is_some()
        || options.base.is_some();
    let options = options.keeping(old);
    if saved.record.pull.sent.is_some() {
        return amended_terms(old, &options).map(Some);
    }
    if is_rerouted {
        return settle_again(saved, &options, branch);
    }
    Ok(Some(PullTerms { draft: options.draft, ..amended_terms(old, &options)? }))
}

/// The terms from now on of a resumed run that is told `--land pr`. Its earlier terms count only if
/// its pull request is open.
pub(in crate::task) fn new_terms_on_resuming(
    saved: &SavedRun,
    options: &PullOptions,
    branch: Option<&str>,
) -> Result<Option<PullTerms>> {
    let log = &saved.record.pull;
    if log.terms.is_some() && log.sent.is_some() {
        return terms_on_resuming(saved, options, branch);
    }
    settle_again(saved, options, branch)
}

/// Settles the terms for a workflow that has begun, and has pushed nothing.
fn settle_again(
    saved: &SavedRun,
    options: &PullOptions,
    branch: Option<&str>,
) -> Result<Option<PullTerms>> {
    let setup = &saved.journal.setup;
    let Some(flow) = setup.work.flow() else { return Ok(None) };
    let old = saved.record.pull.terms.as_ref();
    let old_head = old.map(|terms| terms.route.head.as_str());
    let head = match branch.or(old_head) {
        Some(name) => name.to_owned(),
        None => flow.branch(&setup.id),
    };

    let work = WorkToPropose {
        repo: &setup.repo,
        start: &saved.record.tree.base,
        from: flow.start.branch.iter().cloned().collect(),
        may_exist: old_head == Some(&head),
        head,
    };
    let mut terms = settle(work, options, &saved.settings)?.terms;
    terms.filing = old.and_then(|terms| terms.filing.clone());
    Ok(Some(terms))
}

/// Fails if the pull request of `terms` has been merged or closed.
pub(in crate::task) fn require_open(terms: &PullTerms, settings: &Settings) -> Result<()> {
    let Some(repository) = &terms.route.target.repository else { return Ok(()) };
    let Some(pull) = terms.sent.as_ref().and_then(|sent| sent.pull.as_ref()) else { return Ok(()) };
    connect(repository, settings)?.require_open(pull.number)
}

fn connect(repository: &ForgeRepo, settings: &Settings) -> Result<Connection> {
    Connection::to(repository, settings, &Job::quiet(settings.masker()))
}
