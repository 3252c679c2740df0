//! Finding the repository around a folder, and git set up to write only to a private place.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::head::Head;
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

/// How many bytes of files are in memory at once, unless one alone is larger.
const BATCH_BYTES: u64 = 32 << 20;

/// A blob to read, with whatever the caller needs to know it by.
pub(super) struct BlobRequest<'a, T> {
    pub(super) file: T,
    pub(super) id: &'a str,
    pub(super) size: u64,
}

/// The user's repository as snapshots use it: they read all of it, and write only to our own store.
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

impl Repository {
    /// Opens the repository around `root`, or a stand-in if there is none. `state` is the folder of
    /// all runs, and `store` that of this run's snapshots.
    pub(super) fn open(
        root: &Path,
        state: &Path,
        store: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        let (git, layout) = find_or_make(root, store, environment)?;
        let objects = Objects::open(state, store, &layout.top, &layout.object_format, environment)?;

        // The first release kept each run's objects in its own folder.
        let alternates: Vec<_> = [root.join(layout.objects), store.join("objects")]
            .iter()
            .filter(|folder| folder.exists())
            .map(|folder| quoted(folder))
            .collect();
        let with_our_objects = |git: Git| {
            git.with_settings(&SETTINGS)
                .with_variable("GIT_OBJECT_DIRECTORY", &objects.folder)
                .with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates.join(":"))
        };

        Ok(Self {
            top: layout.top,
            prefix: layout.prefix,
            git: with_our_objects(git),
            plain: with_our_objects(objects.git.clone()),
            objects,
            reflog: root.join(layout.reflog),
            git_dir: layout.git_dir,
        })
    }

    /// How a person in the folder that the run works in would write `name`.
    pub(super) fn shown(&self, name: &RepoPath) -> String {
        name.seen_from(&self.prefix)
    }

    /// The same repository, with the files in `top` as its working tree. So the user's index and
    /// rules say what belongs to that tree, whatever has been done with git there.
    pub(super) fn with_the_files_in(&self, top: &Path) -> Self {
        let git = self.git.in_folder(top).with_variable("GIT_DIR", &self.git_dir);
        Self {
            top: top.to_owned(),
            git: git.with_variable("GIT_WORK_TREE", top),
            objects: self.objects.reading_paths_from(top),
            ..self.clone()
        }
    }

    /// What is checked out now.
    pub(super) fn head(&self) -> Result<Head> {
        let query = ["rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD", "--"];
        match self.git.line(&query) {
            Ok(output) => {
                let mut lines = output.lines();
                let commit = lines.next().map(str::to_owned);
                let tree = lines.next().map(|id| TreeId(id.to_owned()));
                let branch = lines.next().and_then(branch_name);
                Ok(Head { branch, commit, tree })
            }
            // There is no commit yet.
            Err(GitError::Failed { .. }) => {
                let full_name = self.git.line(&["symbolic-ref", "HEAD"])?;
                Ok(Head { branch: branch_name(&full_name), ..Head::default() })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Calls `visit` with the bytes of each blob, and reads only a batch of them at a time.
    pub(super) fn each_blob<T: Copy>(
        &self,
        mut requests: &[BlobRequest<'_, T>],
        mut visit: impl FnMut(T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        while !requests.is_empty() {
            let (batch, rest) = requests.split_at(batch_length(requests));
            let blobs = self.blobs(&batch.iter().map(|request| request.id).collect())?;
            for request in batch {
                let bytes = blobs.get(request.id).with_context(|| lost_object(request.id))?;
                visit(request.file, bytes)?;
            }
            requests = rest;
        }
        Ok(())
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

    /// The id that `tree` has for each of `names`. Where it has none, see [`is_missing`].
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
        let mut input = Vec::new();
        for name in names {
            // An older git reads only lines here, so it cannot be asked about a name with a break.
            if !name.bytes().contains(&b'\n') {
                input.extend(format!("{tree}:").as_bytes());
                input.extend(name.bytes());
            }
            input.push(b'\n');
        }

        let args = ["cat-file", "--buffer", &format!("--batch-check=%({fact})")];
        let ids = self.plain.feed(&args, input)?;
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

/// Whether an answer from [`Repository::ids_in`] says that the tree has no such file.
pub(super) fn is_missing(id: &str) -> bool {
    id.ends_with(" missing")
}

/// The error for a blob that a snapshot names and git cannot find.
pub(super) fn lost_object(id: &str) -> String {
    format!("the repository has lost the object {id}")
}

/// The branch that the ref `full_name` stands for, if it stands for a branch.
pub(super) fn branch_name(full_name: &str) -> Option<String> {
    full_name.strip_prefix("refs/heads/").map(str::to_owned)
}

/// How many of the first `requests` fit in memory together. It is at least one.
fn batch_length<T>(requests: &[BlobRequest<'_, T>]) -> usize {
    let mut bytes = 0;
    let fitting = requests.iter().take_while(|request| {
        bytes += request.size;
        bytes <= BATCH_BYTES
    });
    fitting.count().max(1)
}

/// Where git says that the parts of a repository are.
struct Layout {
    top: PathBuf,
    prefix: PathBuf,
    objects: PathBuf,
    reflog: PathBuf,
    git_dir: PathBuf,
    object_format: String,
}

/// Finds the repository around `root`, or else makes a stand-in for one in `store`.
fn find_or_make(root: &Path, store: &Path, environment: &Environment) -> Result<(Git, Layout)> {
    let stand_in = store.join("stand-in.git");
    let in_root = Git::new(root, environment.clone());
    // A run that began outside a repository stays so, even if an agent runs `git init`.
    if !stand_in.exists()
        && let Some(layout) = locate(&in_root)?
    {
        return Ok((Git::new(&layout.top, environment.clone()), layout));
    }

    make_bare(&stand_in, "sha1", environment)?;
    let git = in_root.with_variable("GIT_DIR", stand_in).with_variable("GIT_WORK_TREE", root);
    let layout = locate(&git)?.context("git cannot use the folder as a working tree")?;
    Ok((git, layout))
}

/// Asks git for the repository's layout. There is none if git would not see the folder's files.
fn locate(git: &Git) -> Result<Option<Layout>> {
    let query = "rev-parse --show-toplevel --show-prefix --git-path objects --git-path logs/HEAD \
                 --absolute-git-dir --show-object-format";
    let output = match git.run(&query.split(' ').collect::<Vec<_>>()) {
        Err(error) if error.is_outside_a_repository() => return Ok(None),
        other => other.context("the repository could not be opened")?,
    };
    let lines = output.trim_ascii_end().split(|&byte| byte == b'\n');
    let lines: Vec<_> = lines.map(OsStr::from_bytes).collect();
    let [top, prefix, objects, reflog, git_dir, object_format] = lines[..] else {
        bail!("the repository's path has a line break in it; rename that folder");
    };

    let is_below_the_top = !prefix.is_empty();
    if is_below_the_top && git.run(&["check-ignore", "--quiet", "."]).is_ok() {
        return Ok(None);
    }
    Ok(Some(Layout {
        top: top.into(),
        prefix: prefix.into(),
        objects: objects.into(),
        reflog: reflog.into(),
        git_dir: git_dir.into(),
        object_format: object_format.to_string_lossy().into_owned(),
    }))
}
