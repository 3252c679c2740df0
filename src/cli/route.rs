//! Where a pull request goes. All of that is settled before any work is paid for, and none is guessed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use reqwest::Url;

use super::failure::Usage;
use super::saved::Saved;
use crate::config::Settings;
use crate::forge::Connection;
use crate::git::{ConfiguredRemote, Remotes};
use crate::job::Job;
use crate::process::{Environment, Tool};
use crate::protocol::{ForgeRepo, GitRemote, PullTerms, Route, Router, WatchLimits};
use crate::run;
use crate::text::parse_timeout;

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "A pull request")]
pub(super) struct PullFlags {
    /// Open it as a draft
    #[arg(long)]
    pub(super) draft: bool,
    /// Wait for CI, and have the builder answer its failures and the review comments
    #[arg(long)]
    watch: bool,
    /// The remote whose repository gets it, where there is a fork and its upstream
    #[arg(long, value_name = "NAME")]
    pub(super) remote: Option<String>,
    /// The branch to merge it into [default: the one that the work began on, or else the default]
    #[arg(long, value_name = "BRANCH")]
    pub(super) base: Option<String>,
    /// Watch, and pause after this many rounds of fixes in all [default: 3]
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    /// Watch, and pause if CI takes longer than this after a push [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    ci_timeout: Option<u64>,
}

/// The work that a pull request is wanted for.
pub(super) struct Wanted<'a> {
    pub(super) repo: &'a Path,
    /// The commit that it is made on.
    pub(super) start: &'a str,
    /// The branches that it began on, the likeliest base first.
    pub(super) from: Vec<String>,
    pub(super) head: String,
    /// Whether the remote may have that branch already.
    pub(super) may_exist: bool,
}

impl PullFlags {
    /// The flags that would ask for `terms` again.
    pub(super) fn like(terms: &PullTerms) -> Self {
        Self {
            draft: terms.draft,
            watch: terms.watch.is_some(),
            remote: Some(terms.route.target.name.clone()),
            base: Some(terms.route.base.clone()),
            max_rounds: terms.watch.map(|it| it.rounds),
            ci_timeout: terms.watch.map(|it| it.timeout_ms),
        }
    }

    /// These, and for what they leave out, `earlier`.
    pub(super) fn over(&self, earlier: Self) -> Self {
        Self {
            draft: self.draft || earlier.draft,
            watch: self.watch || earlier.watch,
            remote: self.remote.clone().or(earlier.remote),
            base: self.base.clone().or(earlier.base),
            max_rounds: self.max_rounds.or(earlier.max_rounds),
            ci_timeout: self.ci_timeout.or(earlier.ci_timeout),
        }
    }

    fn limits(&self, route: &Route) -> Result<Option<WatchLimits>> {
        let (usual, watch) = (
            WatchLimits::default(),
            self.watch || self.max_rounds.is_some() || self.ci_timeout.is_some(),
        );
        ensure!(
            !watch || route.target.repository.is_some(),
            Usage::bare(format!(
                "--watch needs GitHub or Gitea, and {} is not a known host of either; add its \
                 host under [forges] in config.toml, or leave --watch out",
                route.target.address
            ))
        );
        Ok(watch.then(|| WatchLimits {
            rounds: self.max_rounds.unwrap_or(usual.rounds),
            timeout_ms: self.ci_timeout.unwrap_or(usual.timeout_ms),
        }))
    }

    /// `terms` of a pull request that is open already, of which only the watching can change.
    pub(super) fn amending(&self, terms: &PullTerms) -> Result<PullTerms> {
        let Route { target, base, .. } = &terms.route;
        ensure!(
            self.remote.iter().all(|it| *it == target.name)
                && self.base.iter().all(|it| it == base),
            Usage::bare(format!(
                "its pull request is open already, into {base} of {}; change that on the forge",
                target.name
            ))
        );
        Ok(PullTerms { watch: self.limits(&terms.route)?, ..terms.clone() })
    }

    /// The terms from now on of a run that is resumed, if it is to have a pull request.
    pub(super) fn on_resuming(
        &self,
        saved: &Saved,
        branch: Option<&str>,
        is_afresh: bool,
    ) -> Result<Option<Box<PullTerms>>> {
        let (setup, log) = (&saved.journal.setup, &saved.record.pull);
        let (Some(flow), old) = (setup.work.flow(), log.terms.as_ref()) else { return Ok(None) };
        let is_rerouted = is_afresh
            || branch.is_some_and(|it| old.is_none_or(|old| old.route.head != it))
            || self.remote.is_some()
            || self.base.is_some();
        let flags = self.over(
            old.filter(|_| !is_afresh || log.sent.is_some()).map(Self::like).unwrap_or_default(),
        );
        let terms = match old {
            Some(old) if log.sent.is_some() => flags.amending(old)?,
            Some(old) if !is_rerouted => PullTerms { draft: flags.draft, ..flags.amending(old)? },
            _ => {
                let head = branch.map(Into::into).or(old.map(|it| it.route.head.clone()));
                let head = head.unwrap_or_else(|| flow.branch(&setup.id));
                let may_exist = old.is_some_and(|it| it.route.head == head);
                let (start, from) =
                    (&saved.record.tree.base, flow.start.branch.iter().cloned().collect());
                let wanted = Wanted { repo: &setup.repo, start, from, head, may_exist };
                let filing = old.and_then(|it| it.filing.clone());
                PullTerms { filing, ..flags.terms(wanted, &saved.settings)?.0 }
            }
        };
        Ok(Some(Box::new(terms)))
    }

    /// Asks the remote and its forge, and writes nothing there. Also gives the base's newest commit.
    pub(super) fn terms(
        &self,
        wanted: Wanted<'_>,
        settings: &Settings,
    ) -> Result<(PullTerms, String)> {
        let Wanted { repo, start, from, head, may_exist } = wanted;
        let remotes = remotes(repo, settings);
        let (push, target, was_chosen) =
            self.choose_remotes(&remotes, from.last().map(|it| &**it), settings)?;
        if let Some(repository) = &target.repository {
            let forge = Connection::to(repository, settings, &Job::quiet(settings.masker()))?;
            if let Some(upstream) = forge.upstream()?.filter(|_| !was_chosen) {
                bail!(Usage::bare(format!(
                    "{} is a fork of {upstream}, and the pull request could go to either. Give --remote \
                     {0} for the fork, or add a remote for {upstream} and give its name",
                    target.name
                )));
            }
        }

        let followed =
            from.iter().flat_map(|it| [Some(it.clone()), remotes.upstream_of(it)]).flatten();
        let bases: Vec<_> = self.base.clone().map_or_else(|| followed.collect(), |it| vec![it]);
        let mut heads =
            remotes.heads(&target.name, &bases.iter().map(|it| &**it).collect::<Vec<_>>())?;
        let default = heads.default.clone().filter(|it| heads.tips.contains_key(it));
        let found = bases
            .into_iter()
            .find(|it| heads.tips.contains_key(it) && (*it != head || self.base.is_some()));
        let base =
            found.or(default.clone().filter(|_| self.base.is_none())).with_context(|| {
                let name = self
                    .base
                    .as_deref()
                    .map_or("to merge into".into(), |it| format!("called {it}"));
                Usage::bare(format!(
                    "{} has no branch {name}; push one, or name one with --base",
                    target.name
                ))
            })?;
        ensure!(
            head != base && Some(&head) != default.as_ref(),
            Usage::bare(format!(
                "a push to {head} would skip the pull request; give --branch another name"
            ))
        );
        let is_taken = || {
            anyhow::Ok(
                remotes.heads(&remotes.pushed_to(&push.name)?, &[&head])?.tips.contains_key(&head),
            )
        };
        ensure!(
            may_exist || !is_taken()?,
            Usage::bare(format!(
                "{} has a branch called {head} already; give --branch another name",
                push.name
            ))
        );
        let tip = heads.tips.remove(&base).unwrap_or_default();
        remotes.fetch(&target.name, &base, &tip)?;

        let route = Route { push, head, target, base };
        let terms = PullTerms {
            watch: self.limits(&route)?,
            route,
            draft: self.draft,
            template: remotes.template(&tip)?,
            carried: remotes.commits_beyond(&tip, start)?,
            filing: None,
            sent: None,
        };
        Ok((terms, tip))
    }

    /// The remote to push to, the one that gets the pull request, and whether the user named that.
    fn choose_remotes(
        &self,
        remotes: &Remotes,
        branch: Option<&str>,
        settings: &Settings,
    ) -> Result<(GitRemote, GitRemote, bool)> {
        let all = remotes.all()?;
        ensure!(
            !all.is_empty(),
            "this repository has no remote to push to; add one with `git remote add origin URL`"
        );
        let names = all.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", ");
        let named = |name: &str| all.iter().find(|it| it.name == name);
        let chosen = match &self.remote {
            Some(name) => Some(named(name).with_context(|| {
                Usage::bare(format!("there is no remote `{name}`; choose from {names}"))
            })?),
            None => all.iter().find(|it| it.is_default),
        };
        let usual = remotes.for_a_push(branch).and_then(|it| named(&it)).or(named("origin"));
        let ambiguous = |names: &str| {
            Usage::bare(format!(
                "the pull request could go to more than one remote ({names}); name one with --remote"
            ))
        };
        let push = usual
            .or(chosen)
            .or(all.first().filter(|_| all.len() == 1))
            .with_context(|| ambiguous(&names))?;

        let site =
            |remote: &ConfiguredRemote| repository_at(&remote.fetch, settings).map(|it| it.site);
        let target = chosen.unwrap_or(push);
        let is_a_rival = |it: &&ConfiguredRemote| {
            let (theirs, ours) =
                (repository_at(&it.fetch, settings), repository_at(&push.fetch, settings));
            it.name != push.name
                && (it.name == "upstream"
                    || (theirs != ours && theirs.is_some() && site(it) == site(push)))
        };
        if let Some(rival) = all.iter().find(is_a_rival).filter(|_| chosen.is_none()) {
            bail!(ambiguous(&format!("{}, {}", push.name, rival.name)));
        }
        // A pull request cannot come from another forge.
        let push = if site(push) == site(target) { push } else { target };
        let remote = |it: &ConfiguredRemote, urls: &[String]| {
            let (name, repository) = (it.name.clone(), repository_at(urls, settings));
            anyhow::Ok(GitRemote { address: remotes.address(&name)?, name, repository })
        };
        Ok((remote(push, &push.push)?, remote(target, &target.fetch)?, chosen.is_some()))
    }
}

pub(super) fn remotes(repo: &Path, settings: &Settings) -> Remotes {
    run::remotes(repo, Environment::hiding(settings.hidden_variables(&Router::Rules)))
}

/// Fails if the pull request of `terms` has been merged or closed.
pub(super) fn require_open(terms: &PullTerms, settings: &Settings) -> Result<()> {
    let pull = terms.sent.as_ref().and_then(|it| it.pull.as_ref());
    let Some((repository, pull)) = terms.route.target.repository.as_ref().zip(pull) else {
        return Ok(());
    };
    Connection::to(repository, settings, &Job::quiet(settings.masker()))?.require_open(pull.number)
}

/// The repository of the first of `urls` that is on a forge which we know.
fn repository_at(urls: &[String], settings: &Settings) -> Option<ForgeRepo> {
    let read = |text: &String| {
        // `git@host:path` is short for `ssh://git@host/path`.
        let short =
            text.split_once(':').filter(|(host, _)| !text.contains("://") && !host.contains('/'));
        let url =
            Url::parse(&short.map_or(text.clone(), |(host, path)| format!("ssh://{host}/{path}")))
                .ok()?;
        let (host, path) = (url.host_str()?, url.path().trim_matches('/'));
        let site = match url.scheme() {
            "http" | "https" => url.origin().ascii_serialization(),
            _ => settings
                .site_behind(host)
                .or_else(|| settings.site_behind(&behind_an_alias(host)?))?,
        };
        let repository =
            ForgeRepo::parse(&format!("{site}/{}", path.strip_suffix(".git").unwrap_or(path)))?;
        // An error here is reported when the forge is first asked.
        (!matches!(settings.forge(&repository.site), Ok(None))).then_some(repository)
    };
    urls.iter().find_map(read)
}

/// The host that the user's SSH settings put in the place of `alias`. This connects to nothing.
fn behind_an_alias(alias: &str) -> Option<String> {
    let ssh = Tool::new("ssh", Path::new("/"), &Environment::default()).args(["-G", "--", alias]);
    let said = ssh.limit(1 << 20).deadline(Duration::from_secs(10)).run().ok()?.stdout;
    String::from_utf8_lossy(&said)
        .lines()
        .find_map(|it| Some(it.strip_prefix("hostname ")?.to_owned()))
}
