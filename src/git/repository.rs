//! Finding the repository around a folder, and git set up to write only to a private place.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::manifest::Stamp;
use super::objects::{Objects, make_bare};
use super::repo_path::{RepoPath, quoted};
use super::{Git, GitError, disk};
use crate::process::Environment;
use crate::protocol::TreeId;

/// Settings of the user's that would hide an edit from us, or refuse one, or change git's output.
const SETTINGS: [&str; 7] = [
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "core.untrackedCache=false",
    "index.sparse=false",
    "diff.suppressBlankEmpty=false",
];

#[derive(Clone)]
pub(super) struct Repository {
    pub(super) top: PathBuf,
    /// The folder that the run works in, from the top.
    pub(super) prefix: PathBuf,
    /// Reads the user's index and objects and ours, and writes objects only to `objects`.
    pub(super) git: Git,
    /// Reads the same objects, but knows no attribute, wherever it was set.
    pub(super) plain: Git,
    pub(super) objects: Objects,
    /// Git writes here on a stash, a reset, a switch or a commit.
    pub(super) reflog: PathBuf,
    git_dir: PathBuf,
}

/// What is checked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Absent when detached.
    pub(super) branch: Option<String>,
    /// Absent before the first commit.
    pub(super) commit: Option<String>,
    pub(super) tree: Option<TreeId>,
}

impl Head {
    /// A sentence, if `now` is on another branch, or is detached at another commit.
    pub(crate) fn switch_to(&self, now: &Self) -> Option<String> {
        let is_switched =
            self.branch != now.branch || (now.branch.is_none() && self.commit != now.commit);
        is_switched
            .then(|| format!("The checkout was switched from {} to {}", self.place(), now.place()))
    }

    /// The tree of the commit that is checked out now, if that is another one, made before `time`.
    pub(crate) fn left_for_an_older_commit(
        &self,
        git: &Git,
        time: jiff::Timestamp,
    ) -> Option<TreeId> {
        let line = git.line(&["log", "-1", "--no-show-signature", "--format=%H %T %ct"]).ok()?;
        let [commit, tree, made] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_older = made.parse::<i64>().ok()? < time.as_second();
        (is_older && self.commit.as_deref() != Some(commit)).then(|| TreeId(tree.to_owned()))
    }

    /// Whether its commit has exactly the files of `tree`.
    pub(crate) fn has(&self, tree: &TreeId) -> bool {
        self.tree.as_ref() == Some(&tree.in_git())
    }

    pub(super) fn short_commit(&self) -> String {
        self.commit.as_ref().map_or("no commit".into(), |commit| commit.chars().take(10).collect())
    }

    fn place(&self) -> String {
        match &self.branch {
            Some(branch) => format!("branch {branch}"),
            None => format!("a detached HEAD at {}", self.short_commit()),
        }
    }
}

impl Repository {
    pub(super) fn open(
        root: &Path,
        [state, store]: [&Path; 2],
        environment: &Environment,
    ) -> Result<Self> {
        let (stand_in, in_root) = (store.join("stand-in.git"), Git::new(root, environment.clone()));
        // A run that began outside a repository stays so, even if a worker runs `git init`.
        let found = if stand_in.exists() { None } else { locate(&in_root)? };
        let (git, [top, prefix, theirs, reflog, git_dir, format]) = match found {
            Some(found) => (Git::new(&found[0], environment.clone()), found),
            None => {
                make_bare(&stand_in, "sha1", environment)?;
                let git = in_root.with_variable("GIT_DIR", stand_in);
                let git = git.with_variable("GIT_WORK_TREE", root);
                let found = locate(&git)?.context("git cannot use the folder as a working tree")?;
                (git, found)
            }
        };
        let objects = Objects::open([state, store, &top], &format.to_string_lossy(), environment)?;
        // The first release kept each run's objects in its own folder.
        let others = [root.join(theirs), store.join("objects")];
        let others: Vec<_> = others.iter().filter(|it| it.exists()).map(|it| quoted(it)).collect();
        let [git, plain] = [git, objects.git.clone()].map(|git| {
            git.with_settings(&SETTINGS)
                .with_variable("GIT_OBJECT_DIRECTORY", &objects.folder)
                .with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", others.join(":"))
        });
        Ok(Self { top, prefix, git, plain, objects, reflog: root.join(reflog), git_dir })
    }

    /// The same repository, with the files in `top` as its working tree. So the user's index and rules
    /// say what belongs to that tree, whatever has been done with git there.
    pub(super) fn with_the_files_in(&self, top: &Path) -> Self {
        let git = self.git.in_folder(top).with_variable("GIT_DIR", &self.git_dir);
        Self {
            top: top.to_owned(),
            git: git.with_variable("GIT_WORK_TREE", top),
            objects: self.objects.reading_paths_from(top),
            ..self.clone()
        }
    }

    pub(super) fn head(&self) -> Result<Head> {
        let short = |name: &str| name.strip_prefix("refs/heads/").map(str::to_owned);
        match self.git.line(&[
            "rev-parse",
            "HEAD",
            "HEAD^{tree}",
            "--symbolic-full-name",
            "HEAD",
            "--",
        ]) {
            Ok(lines) => {
                let mut lines = lines.lines();
                let commit = lines.next().map(str::to_owned);
                let tree = lines.next().map(|id| TreeId(id.to_owned()));
                Ok(Head { commit, tree, branch: lines.next().and_then(short) })
            }
            Err(GitError::Failed { .. }) => {
                let branch = self.git.line(&["symbolic-ref", "HEAD"])?;
                Ok(Head { branch: short(&branch), ..Head::default() })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The bytes of those of `ids` that git has.
    pub(super) fn blobs(&self, ids: &BTreeSet<&str>) -> Result<HashMap<String, Vec<u8>>> {
        let mut blobs = HashMap::new();
        if ids.is_empty() {
            return Ok(blobs);
        }
        let input = ids.iter().flat_map(|id| id.bytes().chain([b'\n'])).collect();
        let output = self.git.feed(&["cat-file", "--buffer", "--batch=%(objectsize)"], input)?;
        let mut output = output.as_slice();
        for id in ids {
            let mut heading = String::new();
            output.read_line(&mut heading)?;
            if let Ok(size) = heading.trim_end().parse() {
                let mut bytes = vec![0; size];
                output.read_exact(&mut bytes)?;
                output.skip_until(b'\n')?;
                blobs.insert((*id).to_owned(), bytes);
            }
        }
        Ok(blobs)
    }

    /// The id that `tree` has for each of `names`. Where it has none, that is some other text.
    pub(super) fn ids_in(&self, tree: &TreeId, names: &[&RepoPath]) -> Result<Vec<String>> {
        self.facts_in(tree, names, "objectname")
    }

    /// As [`Self::ids_in`], for any `fact` that `cat-file` knows.
    pub(super) fn facts_in(
        &self,
        tree: &TreeId,
        names: &[&RepoPath],
        fact: &str,
    ) -> Result<Vec<String>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // An older git reads only lines here, so it cannot be asked about a name with a break.
        let line = |name: &&RepoPath| match name.bytes().contains(&b'\n') {
            true => b"\n".to_vec(),
            false => [format!("{tree}:").as_bytes(), name.bytes(), b"\n"].concat(),
        };
        let args = ["cat-file", "--buffer", &format!("--batch-check=%({fact})")];
        let ids = self.plain.feed(&args, names.iter().flat_map(line).collect())?;
        Ok(String::from_utf8_lossy(&ids).lines().map(str::to_owned).collect())
    }

    /// The id of a file's bytes as they are on disk.
    pub(super) fn raw_id(&self, name: &RepoPath, stamp: &Stamp) -> io::Result<String> {
        self.objects.id(stamp.size, disk::open(&self.top.join(name.path()), stamp)?)
    }

    /// Whether the repository nested at `folder` has a commit, which git needs to record it.
    pub(super) fn has_a_commit(&self, folder: &Path) -> bool {
        let nested = self.git.elsewhere(&self.top.join(folder));
        nested.run(&["rev-parse", "--quiet", "--verify", "HEAD"]).is_ok()
    }
}

/// The top, the prefix, the object folder, the reflog, git's folder and the kind of object id, unless git would
/// not see the folder's files.
fn locate(git: &Git) -> Result<Option<[PathBuf; 6]>> {
    let query = "rev-parse --show-toplevel --show-prefix --git-path objects --git-path logs/HEAD \
                 --absolute-git-dir --show-object-format";
    let output = match git.run(&query.split(' ').collect::<Vec<_>>()) {
        Err(error) if error.is_outside_a_repository() => return Ok(None),
        other => other.context("the repository could not be opened")?,
    };
    let lines = output.trim_ascii_end().split(|&byte| byte == b'\n');
    let paths: Vec<PathBuf> = lines.map(|line| OsStr::from_bytes(line).into()).collect();
    let Ok(found) = <[PathBuf; 6]>::try_from(paths) else {
        bail!("the repository's path has a line break in it; rename that folder");
    };
    let is_below_the_top = !found[1].as_os_str().is_empty();
    if is_below_the_top && git.run(&["check-ignore", "--quiet", "."]).is_ok() {
        return Ok(None);
    }
    Ok(Some(found))
}
