//! The user's remotes, reached with their own settings and credentials.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::repo_path::fields;
use super::repository::branch_name;
use super::{Git, GitError};
use crate::process::Environment;
use crate::protocol::{GitRemote, TreeId};
use crate::text::{file, head_and_tail};

const TEMPLATE_LIMIT: usize = 32 << 10;
const TEMPLATE: &str = "pull_request_template";
const TEMPLATE_FOLDERS: [&str; 5] = [".forgejo/", ".gitea/", ".github/", "", "docs/"];
const CREDENTIALS: &str = "git cannot ask for a password here, so keep it in a credential helper or \
                           in ssh-agent";

/// Reads, fetches from and pushes to the remotes of one checkout.
pub(crate) struct Remotes {
    git: Git,
}

/// A remote in the user's settings. Each address comes as they wrote it, and then as git rewrites
/// it.
pub(crate) struct ConfiguredRemote {
    pub(crate) name: String,
    pub(crate) fetch: Vec<String>,
    pub(crate) push: Vec<String>,
    /// `gh repo set-default` has named it as the one for pull requests.
    pub(crate) is_default: bool,
}

/// The branches of a remote.
pub(crate) struct Heads {
    pub(crate) default: Option<String>,
    /// The newest commit of each branch.
    pub(crate) tips: BTreeMap<String, String>,
}

impl Remotes {
    /// The remotes of the repository around `repo`.
    pub(crate) fn of(repo: &Path, environment: Environment) -> Self {
        Self { git: Git::new(repo, environment) }
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.git.line(&["config", "--get", key]).ok()
    }

    /// Lists the remotes, with their addresses.
    pub(crate) fn all(&self) -> Result<Vec<ConfiguredRemote>> {
        Ok(self.git.line(&["remote"])?.lines().map(|name| self.configured(name)).collect())
    }

    fn configured(&self, name: &str) -> ConfiguredRemote {
        let setting = |key: &str| self.setting(&format!("remote.{name}.{key}"));
        let fetch = [setting("url"), self.git.line(&["remote", "get-url", "--", name]).ok()];
        let push = [
            setting("pushurl"),
            self.git.line(&["remote", "get-url", "--push", "--", name]).ok(),
            setting("url"),
        ];
        ConfiguredRemote {
            name: name.to_owned(),
            fetch: fetch.into_iter().flatten().collect(),
            push: push.into_iter().flatten().collect(),
            is_default: setting("gh-resolved").as_deref() == Some("base"),
        }
    }

    /// The remote that the user's settings send a push of `branch` to, if they name one.
    pub(crate) fn for_a_push(&self, branch: Option<&str>) -> Option<String> {
        branch
            .and_then(|branch| self.setting(&format!("branch.{branch}.pushRemote")))
            .or_else(|| self.setting("remote.pushDefault"))
    }

    /// What the branch that `branch` follows is called on its remote.
    pub(crate) fn upstream_of(&self, branch: &str) -> Option<String> {
        branch_name(&self.setting(&format!("branch.{branch}.merge"))?)
    }

    /// Everywhere that a push goes, for a person to read.
    pub(crate) fn address(&self, remote: &str) -> Result<String> {
        let urls = self.git.line(&["remote", "get-url", "--push", "--all", "--", remote])?;
        Ok(urls.lines().map(without_credentials).collect::<Vec<_>>().join(" and "))
    }

    /// What to give git to read the repository that a push to `remote` writes to.
    pub(crate) fn pushed_to(&self, remote: &str) -> Result<String> {
        let push = self.git.line(&["remote", "get-url", "--push", "--", remote])?;
        let is_the_same = push == self.git.line(&["remote", "get-url", "--", remote])?;
        Ok(if is_the_same { remote.to_owned() } else { push })
    }

    /// The default branch, and those of `branches` that `remote` has.
    pub(crate) fn heads(&self, remote: &str, branches: &[&str]) -> Result<Heads> {
        let mut args: Vec<_> =
            ["ls-remote", "--symref", "--", remote, "HEAD"].map(String::from).into();
        args.extend(branches.iter().map(|branch| format!("refs/heads/{branch}")));
        let listing = self.git.line(&args).map_err(unreadable_remote)?;
        let rows: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();

        let default = rows
            .iter()
            .filter(|(_, name)| *name == "HEAD")
            .find_map(|(target, _)| target.strip_prefix("ref: refs/heads/"));
        let mut tips = BTreeMap::new();
        for (target, name) in rows {
            let branch = if name == "HEAD" { default } else { name.strip_prefix("refs/heads/") };
            if let Some(branch) = branch
                && !target.starts_with("ref:")
            {
                tips.insert(branch.to_owned(), target.to_owned());
            }
        }
        Ok(Heads { default: default.map(Into::into), tips })
    }

    /// Brings `tip`, the newest commit of `branch`, and moves no ref.
    pub(crate) fn fetch(&self, remote: &str, branch: &str, tip: &str) -> Result<()> {
        if !self.git.has_commit(tip)? {
            let nothing_else =
                ["--refmap=", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let name = format!("refs/heads/{branch}");
            let fetch = [&["fetch", "--quiet"][..], &nothing_else, &["--", remote, &name]].concat();
            self.git.run(&fetch).map_err(unreadable_remote)?;
        }
        Ok(())
    }

    /// The newest commit of a branch that we push to, which is fetched.
    pub(crate) fn tip(&self, remote: &GitRemote, branch: &str) -> Result<Option<String>> {
        ensure!(
            self.address(&remote.name)? == remote.address,
            "the remote {} no longer points to {}; restore that address, or run `resume --land pr` \
             to approve the new one",
            remote.name,
            remote.address
        );
        let from = self.pushed_to(&remote.name)?;
        let tip = self.heads(&from, &[branch])?.tips.remove(branch);
        if let Some(tip) = &tip {
            self.fetch(&from, branch, tip)?;
        }
        Ok(tip)
    }

    /// Pushes `commit` to `branch`, never by force, and returns the branch's newest commit. The
    /// user's `pre-push` hook runs.
    pub(crate) fn push(&self, remote: &GitRemote, commit: &str, branch: &str) -> Result<String> {
        if let Some(tip) = self.tip(remote, branch)?
            && self.holds(&tip, commit)
        {
            return Ok(tip);
        }

        let name = &remote.name;
        let refspec = format!("{commit}:refs/heads/{branch}");
        if let Err(error) =
            self.git.with_hooks().run(&["push", "--no-follow-tags", "--", name, &refspec])
        {
            let output = head_and_tail(&error.to_string(), 4 << 10);
            let is_behind =
                output.contains("(fetch first)") || output.contains("(non-fast-forward)");
            let advice = if is_behind {
                "Somebody has pushed to that branch, and dev-agent never forces".to_owned()
            } else {
                format!("Fix what git says below; {CREDENTIALS}")
            };
            bail!(
                "the push of {commit:.12} to {branch} on {name} was refused, and the commit is kept \
                 here. {advice}. A resume tries again.\n{output}"
            );
        }
        Ok(commit.to_owned())
    }

    /// Whether `commit` is `tip`, or comes before it.
    pub(crate) fn holds(&self, tip: &str, commit: &str) -> bool {
        self.git.is_ancestor(commit, tip).unwrap_or(false)
    }

    /// The commit that `name` stands for here, with its tree and its subject.
    pub(crate) fn commit(&self, name: &str) -> Result<[String; 3]> {
        let args = ["log", "-1", "--no-show-signature", "--format=%H%n%T%n%s", name, "--"];
        let output = self.git.line(&args)?;
        let mut lines = output.lines().map(str::to_owned);
        Ok(std::array::from_fn(|_| lines.next().unwrap_or_default()))
    }

    /// The subjects of the newest few commits. Outside a repository there are none.
    pub(crate) fn recent_subjects(&self) -> Vec<String> {
        let format = "--format=%<(100,trunc)%s";
        let args = ["log", "--max-count=6", "--no-merges", "--no-show-signature", format, "--"];
        let log = self.git.line(&args).unwrap_or_default();
        log.lines().map(|subject| subject.trim_end().to_owned()).collect()
    }

    /// The tree of `commit`, which must be here already.
    pub(crate) fn tree_of(&self, commit: &str) -> Result<TreeId> {
        Ok(TreeId(self.git.line(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])?))
    }

    /// The newest commit that `one` and `other` both come from.
    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        self.git.line(&["merge-base", one, other]).context(
            "the work has no history in common with the base; fetch all of the history, or give --base",
        )
    }

    /// A line for each commit of `commit` that `base` lacks, newest first.
    pub(crate) fn commits_beyond(&self, base: &str, commit: &str) -> Result<Vec<String>> {
        let range = format!("{base}..{commit}");
        let log = self.git.line(&["log", "--no-show-signature", "--format=%h %s", &range, "--"])?;
        Ok(log.lines().map(Into::into).collect())
    }

    /// The template for a description that `commit` has, or else an empty text.
    pub(crate) fn template(&self, commit: &str) -> Result<String> {
        for folder in TEMPLATE_FOLDERS {
            for name in self.list_folder(commit, folder)? {
                let paths = match name[folder.len()..].to_lowercase().strip_prefix(TEMPLATE) {
                    Some(".md" | ".txt") => vec![name],
                    Some("") => self.list_folder(commit, &format!("{name}/"))?,
                    _ => continue,
                };
                // A folder of several templates leaves no one choice.
                if let [path] = &paths[..] {
                    return self.read_template(commit, path);
                }
            }
        }
        Ok(String::new())
    }

    /// The paths in one folder of `commit`. The name of the top is empty, and any other ends in
    /// `/`.
    fn list_folder(&self, commit: &str, folder: &str) -> Result<Vec<String>> {
        let mut args = vec!["ls-tree", "-z", "--full-tree", "--name-only", commit, "--"];
        if !folder.is_empty() {
            args.push(folder);
        }
        let names = self.git.run(&args)?;
        Ok(fields(&names).map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    }

    fn read_template(&self, commit: &str, path: &str) -> Result<String> {
        let blob =
            self.git.read(&["cat-file", "blob", &format!("{commit}:{path}")], TEMPLATE_LIMIT)?;
        ensure!(
            !blob.truncated,
            "{path} is over the limit of {} KiB; shorten it",
            TEMPLATE_LIMIT >> 10
        );
        let Ok(text) = String::from_utf8(blob.bytes) else {
            bail!("{path} is not UTF-8 text; save it as UTF-8");
        };
        Ok(file::normalize(&text))
    }
}

/// Removes any user name and password from `url`.
pub(super) fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let host_end = rest.find('/').unwrap_or(rest.len());
    let host_start = rest[..host_end].rfind('@').map_or(0, |position| position + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

fn unreadable_remote(error: GitError) -> anyhow::Error {
    anyhow!(
        "the remote could not be read. Check its address and the network; {CREDENTIALS}.\n{error}"
    )
}
