//! Which remote is pushed to, and which gets the pull request.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

use crate::config::Settings;
use crate::git::{ConfiguredRemote, Remotes};
use crate::process::{Environment, Tool};
use crate::protocol::{ForgeRepo, GitRemote};
use crate::run;
use crate::run::child_environment;
use crate::task::usage::Usage;

/// The two ends of a pull request. They differ where the work is pushed to a fork.
pub(super) struct ChosenRemotes {
    pub(super) push: GitRemote,
    pub(super) target: GitRemote,
    /// Whether the person named the target, with `--remote` or with `gh repo set-default`.
    pub(super) was_named: bool,
}

/// The remotes of `repo`, reached without our keys.
pub(in crate::task) fn remotes_of(repo: &Path, settings: &Settings) -> Remotes {
    run::remotes(repo, child_environment(settings))
}

/// Chooses the remotes for work that began on `branch`, and fails rather than guess.
pub(super) fn choose(
    remotes: &Remotes,
    given_name: Option<&str>,
    branch: Option<&str>,
    settings: &Settings,
) -> Result<ChosenRemotes> {
    let all = remotes.all()?;
    ensure!(
        !all.is_empty(),
        "this repository has no remote to push to; add one with `git remote add origin URL`"
    );

    let named = named_target(&all, given_name)?;
    let usual = remotes.for_a_push(branch).and_then(|name| find(&all, &name));
    let only = if all.len() == 1 { all.first() } else { None };
    let Some(mut push) = usual.or(find(&all, "origin")).or(named).or(only) else {
        bail!(ambiguous(&names(&all)));
    };
    if named.is_none()
        && let Some(rival) = all.iter().find(|other| is_a_rival(other, push, settings))
    {
        bail!(ambiguous(&format!("{}, {}", push.name, rival.name)));
    }

    let target = named.unwrap_or(push);
    // A pull request cannot come from another forge.
    if site_of(push, settings) != site_of(target, settings) {
        push = target;
    }
    Ok(ChosenRemotes {
        push: describe(remotes, &push.name, &push.push, settings)?,
        target: describe(remotes, &target.name, &target.fetch, settings)?,
        was_named: named.is_some(),
    })
}

/// The remote that the person named, or else the one that is set as the default for pull requests.
fn named_target<'a>(
    all: &'a [ConfiguredRemote],
    given_name: Option<&str>,
) -> Result<Option<&'a ConfiguredRemote>> {
    let Some(name) = given_name else { return Ok(all.iter().find(|remote| remote.is_default)) };
    let remote = find(all, name).with_context(|| {
        Usage::new(format!("there is no remote `{name}`; choose from {}", names(all)))
    })?;
    Ok(Some(remote))
}

fn find<'a>(all: &'a [ConfiguredRemote], name: &str) -> Option<&'a ConfiguredRemote> {
    all.iter().find(|remote| remote.name == name)
}

fn names(all: &[ConfiguredRemote]) -> String {
    let names: Vec<_> = all.iter().map(|remote| remote.name.as_str()).collect();
    names.join(", ")
}

fn ambiguous(names: &str) -> Usage {
    Usage::new(format!(
        "the pull request could go to more than one remote ({names}); name one with --remote"
    ))
}

/// Whether the pull request could as well be meant for `other` as for the remote that is pushed to.
fn is_a_rival(other: &ConfiguredRemote, push: &ConfiguredRemote, settings: &Settings) -> bool {
    if other.name == push.name {
        return false;
    }
    if other.name == "upstream" {
        return true;
    }
    let Some(theirs) = repository_at(&other.fetch, settings) else { return false };
    let Some(ours) = repository_at(&push.fetch, settings) else { return false };
    theirs != ours && theirs.site == ours.site
}

fn site_of(remote: &ConfiguredRemote, settings: &Settings) -> Option<String> {
    repository_at(&remote.fetch, settings).map(|repository| repository.site)
}

fn describe(
    remotes: &Remotes,
    name: &str,
    urls: &[String],
    settings: &Settings,
) -> Result<GitRemote> {
    let repository = repository_at(urls, settings);
    Ok(GitRemote { address: remotes.address(name)?, name: name.to_owned(), repository })
}

/// The repository of the first of `urls` that is on a forge which we know.
fn repository_at(urls: &[String], settings: &Settings) -> Option<ForgeRepo> {
    urls.iter().find_map(|url| known_repository(url, settings))
}

fn known_repository(address: &str, settings: &Settings) -> Option<ForgeRepo> {
    let url = parse_address(address)?;
    let host = url.host_str()?;
    let site = match url.scheme() {
        "http" | "https" => url.origin().ascii_serialization(),
        _ => site_behind_ssh(host, settings)?,
    };
    let path = url.path().trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let repository = ForgeRepo::parse(&format!("{site}/{path}"))?;
    match settings.forge(&repository.site) {
        Ok(None) => None,
        // An error is reported when the forge is first asked.
        Ok(Some(_)) | Err(_) => Some(repository),
    }
}

/// The site of the forge that SSH reaches at `host`, which may be an alias.
fn site_behind_ssh(host: &str, settings: &Settings) -> Option<String> {
    if let Some(site) = settings.site_behind(host) {
        return Some(site);
    }
    settings.site_behind(&behind_an_alias(host)?)
}

fn parse_address(address: &str) -> Option<Url> {
    // `git@host:path` is short for `ssh://git@host/path`.
    if !address.contains("://")
        && let Some((host, path)) = address.split_once(':')
        && !host.contains('/')
    {
        return Url::parse(&format!("ssh://{host}/{path}")).ok();
    }
    Url::parse(address).ok()
}

/// The host that the user's SSH settings put in the place of `alias`. This connects to nothing.
fn behind_an_alias(alias: &str) -> Option<String> {
    let ssh = Tool::new("ssh", Path::new("/"), &Environment::default()).args(["-G", "--", alias]);
    let output = ssh.limit(1 << 20).deadline(Duration::from_secs(10)).run().ok()?;
    let settings = String::from_utf8_lossy(&output.stdout);
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_owned)
}
