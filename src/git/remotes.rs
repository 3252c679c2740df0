//! The user's remotes, reached with their own settings and credentials.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::repo_path::fields;
use super::{Git, GitError};
use crate::process::Environment;
use crate::protocol::GitRemote;
use crate::protocol::TreeId;
use crate::text::{file, head_and_tail};

const TEMPLATE_LIMIT: usize = 32 << 10;
const TEMPLATE: &str = "pull_request_template";
const TEMPLATE_FOLDERS: [&str; 5] = [".forgejo/", ".gitea/", ".github/", "", "docs/"];
const CREDENTIALS: &str = "git cannot ask for a password here, so keep it in a credential helper or \
                           in ssh-agent";

pub(crate) struct Remotes(pub(super) Git);

/// Each address comes as the user wrote it, and then as git rewrites it.
pub(crate) struct ConfiguredRemote {
    pub(crate) name: String,
    pub(crate) fetch: Vec<String>,
    pub(crate) push: Vec<String>,
    /// `gh repo set-default` has named it as the one for pull requests.
    pub(crate) is_default: bool,
}

pub(crate) struct Heads {
    pub(crate) default: Option<String>,
    /// The newest commit of each branch.
    pub(crate) tips: BTreeMap<String, String>,
}

impl Remotes {
    pub(crate) fn of(repo: &Path, environment: Environment) -> Self {
        Self(Git::new(repo, environment))
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.0.line(&["config", "--get", key]).ok()
    }

    pub(crate) fn all(&self) -> Result<Vec<ConfiguredRemote>> {
        let remote = |name: &str| {
            let setting = |key: &str| self.setting(&format!("remote.{name}.{key}"));
            let used = |flags: &[&str]| {
                self.0.line(&[&["remote", "get-url"], flags, &["--", name]].concat()).ok()
            };
            ConfiguredRemote {
                name: name.to_owned(),
                fetch: setting("url").into_iter().chain(used(&[])).collect(),
                push: [setting("pushurl"), used(&["--push"]), setting("url")]
                    .into_iter()
                    .flatten()
                    .collect(),
                is_default: setting("gh-resolved").is_some_and(|it| it == "base"),
            }
        };
        Ok(self.0.line(&["remote"])?.lines().map(remote).collect())
    }

    /// The remote that the user's settings send a push of `branch` to, if they name one.
    pub(crate) fn for_a_push(&self, branch: Option<&str>) -> Option<String> {
        let own = branch.and_then(|it| self.setting(&format!("branch.{it}.pushRemote")));
        own.or_else(|| self.setting("remote.pushDefault"))
    }

    /// What the branch that `branch` follows is called on its remote.
    pub(crate) fn upstream_of(&self, branch: &str) -> Option<String> {
        Some(self.setting(&format!("branch.{branch}.merge"))?.strip_prefix("refs/heads/")?.into())
    }

    /// Everywhere that a push goes, for a person to read.
    pub(crate) fn address(&self, remote: &str) -> Result<String> {
        let urls = self.0.line(&["remote", "get-url", "--push", "--all", "--", remote])?;
        Ok(urls.lines().map(without_credentials).collect::<Vec<_>>().join(" and "))
    }

    /// What to give git to read the repository that a push to `remote` writes to.
    pub(crate) fn pushed_to(&self, remote: &str) -> Result<String> {
        let push = self.0.line(&["remote", "get-url", "--push", "--", remote])?;
        let is_the_same = push == self.0.line(&["remote", "get-url", "--", remote])?;
        Ok(if is_the_same { remote.to_owned() } else { push })
    }

    /// The default branch, and those of `branches` that `remote` has.
    pub(crate) fn heads(&self, remote: &str, branches: &[&str]) -> Result<Heads> {
        let mut args: Vec<_> =
            ["ls-remote", "--symref", "--", remote, "HEAD"].map(String::from).into();
        args.extend(branches.iter().map(|it| format!("refs/heads/{it}")));
        let listing = self.0.line(&args).map_err(unreachable)?;
        let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
        let mut pointers = rows().filter(|(_, name)| *name == "HEAD");
        let default = pointers.find_map(|(it, _)| it.strip_prefix("ref: refs/heads/"));
        let tips = rows().filter(|(id, _)| !id.starts_with("ref:")).filter_map(|(id, name)| {
            let name = if name == "HEAD" { default } else { name.strip_prefix("refs/heads/") };
            Some((name?.to_owned(), id.to_owned()))
        });
        Ok(Heads { tips: tips.collect(), default: default.map(Into::into) })
    }

    /// Brings `tip`, the newest commit of `branch`, and moves no ref.
    pub(crate) fn fetch(&self, remote: &str, branch: &str, tip: &str) -> Result<()> {
        if !self.0.has_commit(tip)? {
            let only =
                ["--refmap=", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let name = format!("refs/heads/{branch}");
            let fetch = [&["fetch", "--quiet"][..], &only, &["--", remote, &name]].concat();
            self.0.run(&fetch).map_err(unreachable)?;
        }
        Ok(())
    }

    /// The newest commit of a branch that we push to, which is fetched.
    pub(crate) fn tip(&self, remote: &GitRemote, branch: &str) -> Result<Option<String>> {
        ensure!(
            self.address(&remote.name)? == remote.address,
            "the remote {} no longer leads to {}; put that back, or `resume --land pr` asks again",
            remote.name,
            remote.address
        );
        let from = self.pushed_to(&remote.name)?;
        let tip = self.heads(&from, &[branch])?.tips.remove(branch);
        tip.iter().try_for_each(|tip| self.fetch(&from, branch, tip))?;
        Ok(tip)
    }

    /// Never by force. The user's `pre-push` hook runs. Gives the branch's newest commit.
    pub(crate) fn push(&self, remote: &GitRemote, commit: &str, branch: &str) -> Result<String> {
        if let Some(tip) = self.tip(remote, branch)?.filter(|tip| self.holds(tip, commit)) {
            return Ok(tip);
        }
        let (name, only) = (&*remote.name, format!("{commit}:refs/heads/{branch}"));
        let push = ["push", "--no-follow-tags", "--", name, &only];
        self.0.with_hooks().run(&push).map_err(|error| {
            let said = head_and_tail(&error.to_string(), 4 << 10);
            let advice = match ["(fetch first)", "(non-fast-forward)"].iter().any(|it| said.contains(it)) {
                true => "Somebody has pushed to that branch, and dev-agent never forces".to_owned(),
                false => format!("Fix what git says below; {CREDENTIALS}"),
            };
            anyhow!("the push of {commit:.12} to {branch} on {name} was refused, and the commit is kept here. {advice}. A resume tries again.\n{said}")
        })?;
        Ok(commit.to_owned())
    }

    /// Whether `commit` is `tip`, or comes before it.
    pub(crate) fn holds(&self, tip: &str, commit: &str) -> bool {
        self.0.is_ancestor(commit, tip).unwrap_or(false)
    }

    /// The commit that `name` stands for here, with its tree and its subject.
    pub(crate) fn commit(&self, name: &str) -> Result<[String; 3]> {
        let shown = self.0.line(&[
            "log",
            "-1",
            "--no-show-signature",
            "--format=%H%n%T%n%s",
            name,
            "--",
        ])?;
        let mut lines = shown.lines().map(str::to_owned);
        Ok(std::array::from_fn(|_| lines.next().unwrap_or_default()))
    }

    /// The subjects of the newest few commits. Outside a repository there are none.
    pub(crate) fn recent_subjects(&self) -> Vec<String> {
        let log = [
            "log",
            "--max-count=6",
            "--no-merges",
            "--no-show-signature",
            "--format=%<(100,trunc)%s",
            "--",
        ];
        self.0
            .line(&log)
            .unwrap_or_default()
            .lines()
            .map(|subject| subject.trim_end().to_owned())
            .collect()
    }

    pub(crate) fn tree_of(&self, commit: &str) -> Result<TreeId> {
        Ok(TreeId(self.0.line(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])?))
    }

    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        self.0.line(&["merge-base", one, other]).context(
            "the work has no history in common with the base; fetch all of the history, or give --base",
        )
    }

    /// A line for each commit of `commit` that `base` lacks, newest first.
    pub(crate) fn commits_beyond(&self, base: &str, commit: &str) -> Result<Vec<String>> {
        let range = format!("{base}..{commit}");
        let log = self.0.line(&["log", "--no-show-signature", "--format=%h %s", &range, "--"])?;
        Ok(log.lines().map(Into::into).collect())
    }

    /// The template for a description that `commit` has. A folder of several leaves no one choice.
    pub(crate) fn template(&self, commit: &str) -> Result<String> {
        let list = |folder: &str| {
            let args = ["ls-tree", "-z", "--full-tree", "--name-only", commit, "--", folder];
            let names = self.0.run(&args[..args.len() - usize::from(folder.is_empty())])?;
            let names = fields(&names).map(|it| String::from_utf8_lossy(it).into_owned());
            anyhow::Ok(names.collect::<Vec<_>>())
        };
        for folder in TEMPLATE_FOLDERS {
            for name in list(folder)? {
                let paths = match name[folder.len()..].to_lowercase().strip_prefix(TEMPLATE) {
                    Some(".md" | ".txt") => vec![name],
                    Some("") => list(&format!("{name}/"))?,
                    _ => continue,
                };
                let [path] = &paths[..] else { continue };
                let text = self
                    .0
                    .read(&["cat-file", "blob", &format!("{commit}:{path}")], TEMPLATE_LIMIT)?;
                ensure!(
                    !text.truncated,
                    "{path} is over the limit of {} KiB; shorten it",
                    TEMPLATE_LIMIT >> 10
                );
                let text = String::from_utf8(text.bytes)
                    .ok()
                    .with_context(|| format!("{path} is not UTF-8 text; save it as UTF-8"))?;
                return Ok(file::normalize(&text));
            }
        }
        Ok(String::new())
    }
}

pub(super) fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
}

fn unreachable(error: GitError) -> anyhow::Error {
    anyhow!(
        "the remote could not be read. Check its address and the network; {CREDENTIALS}.\n{error}"
    )
}
