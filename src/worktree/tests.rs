//! Whatever is done to the original and to a kept copy, the next task gets a copy of the original.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::{Following, Original, Policy, Pool, Replica, WarmCache};
use crate::files;
use crate::git::{Git, TreePaths};
use crate::job::Job;
use crate::process::{Environment, Tool};
use crate::protocol::SandboxTerms;
use crate::text::Masker;

/// A repository in which git ignores the folder `ignored`, and a place for its copy.
struct Scene {
    _folder: tempfile::TempDir,
    replica: Replica,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let checkout = root.join("checkout");
        fs::create_dir_all(checkout.join("ignored")).unwrap();
        Tool::new("git", &checkout, &Environment::default()).args(["init", "-q"]).run().unwrap();
        fs::write(checkout.join(".git/info/exclude"), "/ignored\n").unwrap();
        fs::write(checkout.join("ignored/keep"), "").unwrap();
        let replica = Replica {
            top: root.join("task/copy"),
            checkout,
            ledger: root.join("ledger"),
            pool: Pool(root.join("idle")),
            warm_cache: WarmCache(root.join("warm")),
        };
        Self { _folder: folder, replica }
    }

    fn with_the_original(&self, work: impl FnOnce(&Original<'_>, &Policy, &Job)) {
        let checkout = &self.replica.checkout;
        let git = Git::new(checkout, Environment::default());
        let original = Original::new(checkout, &git, TreePaths::default(), |_| false).unwrap();
        let policy = Policy::new(&SandboxTerms::default(), checkout, Path::new("")).unwrap();
        work(&original, &policy, &Job::quiet(Masker::default()));
    }

    fn fill(&self) {
        self.with_the_original(|original, policy, job| {
            self.replica.fill(original, policy, &Environment::default(), job, || Ok(())).unwrap();
        });
    }

    fn follow(&self) {
        self.with_the_original(|original, policy, job| {
            self.replica.follow(original, policy, Following::Everything, job).unwrap();
        });
    }

    fn original(&self) -> PathBuf {
        self.replica.checkout.join("ignored")
    }

    fn copy(&self) -> PathBuf {
        self.replica.top.join("ignored")
    }
}

/// Each path with its mode, and with its bytes or its target.
fn contents(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut contents = BTreeMap::new();
    for path in files::list(folder, |_| true) {
        let full = folder.join(&path);
        let bytes = match fs::read_link(&full) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(&full).unwrap_or_default(),
        };
        contents.insert(path, (full.symlink_metadata().unwrap().permissions().mode(), bytes));
    }
    contents
}

/// Makes one random change below `folder`. Every file has one size and one time, so neither gives
/// the change away.
fn meddle(folder: &Path, rng: &mut Rng) {
    let mut any_path = || {
        (0..rng.usize(1..4)).map(|_| rng.choice(["a", "b", "é c"]).unwrap()).collect::<PathBuf>()
    };
    let path = folder.join(any_path());
    let other = folder.join(any_path());
    if path.ancestors().chain(other.ancestors()).skip(1).any(Path::is_symlink) {
        return;
    }
    let _may_be_in_the_way = fs::create_dir_all(path.parent().unwrap());
    let _may_be_impossible = match rng.u8(..6) {
        0 => files::remove_all(&path),
        1 => fs::rename(&path, other),
        2 => symlink(rng.choice(["a", "b"]).unwrap(), &path),
        3 => {
            fs::set_permissions(&path, Permissions::from_mode(rng.choice([0o700, 0o755]).unwrap()))
        }
        _ => fs::write(&path, [rng.u8(..)])
            .and_then(|()| fs::File::open(&path)?.set_modified(SystemTime::UNIX_EPOCH)),
    };
}

/// Lets the file system's clock move on, so that the ledger trusts what it sees.
fn let_the_clock_tick() {
    std::thread::sleep(Duration::from_millis(25));
}

#[test]
fn a_kept_copy_is_reset_to_the_original_whatever_became_of_either() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let scene = Scene::new();
        for round in 0..4 {
            for _ in 0..12 {
                meddle(&scene.original(), &mut rng);
            }
            if rng.bool() {
                let_the_clock_tick();
            }
            let before = contents(&scene.original());
            scene.fill();
            assert_eq!(contents(&scene.copy()), before, "seed {seed}, round {round}");
            for _ in 0..8 {
                meddle(&scene.copy(), &mut rng);
            }
            scene.replica.release();
            assert_eq!(contents(&scene.original()), before, "a write led back with seed {seed}");
        }
    }
}

#[test]
fn a_kept_copy_keeps_the_very_files_that_nobody_changed() {
    let scene = Scene::new();
    let_the_clock_tick();
    let stamp = || {
        scene.copy().join("keep").metadata().map(|file| (file.ino(), file.ctime_nsec())).unwrap()
    };
    scene.fill();
    let first = stamp();
    scene.replica.release();
    let_the_clock_tick();
    scene.fill();
    assert_eq!(stamp(), first);
}

#[test]
fn following_brings_what_the_person_changed_and_keeps_what_the_run_did() {
    let scene = Scene::new();
    for name in ["theirs", "ours", "both", "removed"] {
        fs::write(scene.original().join(name), "first").unwrap();
    }
    let_the_clock_tick();
    scene.fill();
    for name in ["theirs", "both", "their-new"] {
        fs::write(scene.original().join(name), "theirs").unwrap();
    }
    fs::remove_file(scene.original().join("removed")).unwrap();
    for name in ["ours", "both", "our-new"] {
        fs::write(scene.copy().join(name), "ours").unwrap();
    }
    scene.follow();
    let found = contents(&scene.copy()).into_iter();
    let found: Vec<_> = found
        .map(|(path, (_, bytes))| format!("{}={}", path.display(), String::from_utf8_lossy(&bytes)))
        .collect();
    assert_eq!(
        found,
        ["both=theirs", "keep=", "our-new=ours", "ours=ours", "their-new=theirs", "theirs=theirs"]
    );
}

#[test]
fn an_idle_copy_goes_to_only_one_of_the_tasks_that_want_it() {
    let scene = Scene::new();
    scene.fill();
    scene.replica.release();
    let Replica { pool, checkout, top, .. } = &scene.replica;
    let taken = std::thread::scope(|scope| {
        let take = |task: usize| {
            scope.spawn(move || pool.take(checkout, &top.with_file_name(task.to_string())))
        };
        let tasks: Vec<_> = (0..8).map(take).collect();
        tasks.into_iter().filter_map(|task| task.join().unwrap()).count()
    });
    assert_eq!(taken, 1);
}
