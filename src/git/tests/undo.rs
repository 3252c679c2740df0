//! Undo puts back exactly what was there, and never loses a person's work.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{COMMIT, Files, LARGE, Scene, kept};
use crate::protocol::{Cause, UndoReport};
use crate::text::Masker;

#[test]
fn line_ends_filters_and_permissions_come_back_exactly() {
    let mut scene = Scene::new(&format!(
        "{LARGE}; git config core.autocrlf true; git config filter.rot.clean 'tr a-z n-za-m'
         echo 'coded filter=rot' >.gitattributes; echo plain >coded; printf 'a\\r\\nb\\n' >mixed
         printf 'a\\n' >unix; echo key >private; chmod 600 private; echo x >mode; {COMMIT}
         printf 'u\\r\\n' >'un tracked\né'"
    ));
    let before = scene.files();
    let span = scene.work(
        "echo other >coded; printf 'a\\nb\\n' >mixed; printf 'a\\r\\n' >unix; rm private ballast un\\ *
         chmod 640 mode",
    );
    assert_eq!(scene.undo(&span).restored.len(), 7);
    assert!(scene.files() == before);
    assert_eq!(scene.undo(&span), UndoReport::default());
}

#[test]
fn a_later_edit_is_never_overwritten() {
    let mut scene = Scene::new(&format!("for f in a b c d; do echo 0 >$f; done; {COMMIT}"));
    let first = scene.work("echo 1 | tee a b d >new; rm c");
    scene.step(Cause::Outside, "echo mine | tee b c >new");
    let second = scene.work("echo 2 | tee a >b");
    scene.sh("chmod +x d");
    let report = scene.snapshots.undoer().undo(&[first, second], &[]).unwrap();
    assert_eq!(kept(&report), ["b", "c", "d", "new"]);
    assert_eq!(scene.sh("cat a b c d new"), "0\nmine\nmine\n1\nmine");
}

#[test]
fn no_file_that_was_there_before_is_removed() {
    let mut scene = Scene::new(&format!(
        "printf '.env\\n*.o\\n' >.gitignore; {COMMIT}; echo key >.env; mkdir empty objects
         touch objects/a.o; git init -q nested; echo x >nested/x"
    ));
    scene.step(Cause::Outside, "echo data >.git/info/exclude; mkdir data; echo 1 >data/a");
    let span = scene.work(
        ": >.git/info/exclude; echo 2 >data/a; mv .env settings; rm -rf nested/.git
         touch empty/new objects/new",
    );
    let report = scene.undo(&span);
    assert_eq!(kept(&report), ["data/a", "nested", "nested/x", "settings"]);
    assert_eq!(report.restored, ["empty/new", "objects/new"]);
    assert_eq!(scene.sh("cat data/a nested/x settings; ls -d empty"), "2\nx\nkey\nempty");
}

#[test]
fn a_repository_that_a_worker_made_is_named_and_a_huge_file_is_removed() {
    let mut scene = Scene::new("");
    let span = scene.work("git init -q clone; dd if=/dev/zero of=huge bs=1 count=0 seek=40000000");
    let report = scene.undo(&span);
    assert_eq!(report.kept, [("clone".into(), "it is a nested repository".into())]);
    assert_eq!(report.restored, ["huge"]);
}

#[test]
fn nothing_is_written_through_a_link() {
    let mut scene = Scene::new(&format!("mkdir d ../elsewhere; echo a >d/a; {COMMIT}"));
    let span = scene.work("rm -r d");
    scene.sh("ln -s ../elsewhere d");
    assert_eq!(kept(&scene.undo(&span)), ["d/a"]);
    assert_eq!(scene.sh("ls ../elsewhere"), "");
}

#[test]
fn globs_narrow_an_undo() {
    let mut scene = Scene::new(&format!("mkdir golden; echo 0 | tee golden/a >code; {COMMIT}"));
    let span = scene.work("echo 1 | tee golden/a golden/b >code");
    let report = scene.snapshots.undoer().undo(&[span], &["golden/**".into()]).unwrap();
    assert_eq!(report.restored, ["golden/a", "golden/b"]);
    assert_eq!(scene.sh("cat golden/* code"), "0\n1");
}

#[test]
fn snapshots_outlive_the_users_garbage_collection() {
    let mut scene = Scene::new(&format!("{LARGE}; {COMMIT}; echo staged >a; git add a"));
    let span = scene.work("echo worked >a; git add a");
    scene.sh("git rm -q --cached a; git gc -q --prune=now");
    let diff = scene.snapshots.differ().diff(&span, &Masker::default()).unwrap();
    assert!(diff.to_string().ends_with("-staged\n+worked\n"));
    scene.undo(&span);
    assert_eq!(scene.sh("cat a"), "staged");
}

#[test]
fn a_damaged_snapshot_undoes_nothing() {
    let mut scene = Scene::new("echo 0 >z");
    let span = scene.work("echo 1 | tee a >z");
    scene.sh("rm -r ../contents/sha1/objects/??");
    let error = scene.snapshots.undoer().undo(&[span], &[]).unwrap_err();
    assert!(format!("{error:#}").contains("has lost the object"));
    assert_eq!(scene.sh("cat a z"), "1\n1");
}

/// Shell lines that turn files, folders and links into each other. Many of them fail, harmlessly.
fn edits() -> impl Strategy<Value = String> {
    let path = || prop::sample::select(&["a", "b", "a/b", "a/b/c", "b/a", "c"][..]);
    let edit = (0..7, path(), path(), 0..3).prop_map(|(kind, path, other, text)| match kind {
        0 | 1 => format!("mkdir -p $(dirname {path}); [ -L {path} ] || echo {text} >{path}"),
        2 => format!("rm -rf {path}"),
        3 => format!("rm -rf {path}; mkdir -p {path}; echo {text} >{path}/c"),
        4 => format!("mv {path} {other}"),
        5 => format!("mv {path} moved; ln -s moved {path}"),
        _ => format!("[ -f {path} ] && chmod 7{text}0 {path}"),
    });
    prop::collection::vec(edit, 1..7)
        .prop_map(|edits| format!("set +e; {}; set -e", edits.join("; ")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_edits_give_gits_tree_and_are_undone(
        committed in edits(), dirty in edits(), attempts in prop::collection::vec(edits(), 1..3),
    ) {
        let mut scene = Scene::new(&format!("{LARGE}; {committed}; {COMMIT}; {dirty}"));
        let without_folders = |mut files: Files| {
            files.retain(|_, (_, bytes)| !bytes.is_empty());
            files
        };
        let before = without_folders(scene.files());
        let mut spans = Vec::new();
        for attempt in &attempts {
            spans.push(scene.work(attempt));
            prop_assert_eq!(scene.now().tree.0, scene.tree_by_git());
        }
        prop_assert_eq!(scene.snapshots.undoer().undo(&spans, &[]).unwrap().kept, []);
        prop_assert!(without_folders(scene.files()) == before);
    }
}
