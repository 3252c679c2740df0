//! The tree that a snapshot has, in every kind of checkout.

use std::fs;

use super::{COMMIT, LARGE, Scene, files, kept};
use crate::protocol::Cause;

const EDIT: &str = "echo new >new.txt; echo more >>a; rm -f b; mkdir -p d/e; echo deep >d/e/f";

#[test]
fn the_tree_is_what_git_would_commit_and_undo_is_exact_in_every_kind_of_checkout() {
    let base =
        format!("git init -q; {LARGE}; echo a >a; echo b >b; mkdir p; echo c >p/c; {COMMIT}");
    let conflict = format!(
        "git checkout -qb side; echo side >a; {COMMIT}; git checkout -q main; echo main >a
         {COMMIT}; ! git merge side"
    );
    for (root, setup) in [
        ("repo", "git init -q; echo a >a".to_owned()),
        ("repo", "git init -q --object-format=sha256; echo a >a; git add a".to_owned()),
        ("repo", base.clone()),
        ("repo", format!("{base}; echo staged >a; git add a; echo not >a; rm p/c; echo u >u")),
        ("repo", format!("{base}; echo i >i; git add -N i; git checkout -q --detach")),
        ("repo", format!("{base}; echo a >.gitignore; git update-index --split-index")),
        ("repo", format!("{base}; git sparse-checkout set --sparse-index d")),
        ("repo", format!("{base}; {conflict}")),
        ("repo/p", base.clone()),
        ("linked", format!("{base}; git worktree add -q ../linked")),
    ] {
        let mut scene = Scene::at(root, &setup);
        assert_eq!(scene.now().tree.0, scene.tree_by_git(), "{setup}");
        let git_folder = scene.folder.path().join("repo/.git");
        let first = scene.now();
        let before = scene.files();
        let in_git = files(&git_folder, &[]);
        let span = scene.work(EDIT);
        assert_eq!(scene.now().tree.0, scene.tree_by_git(), "{setup}");
        scene.reopen();
        assert!(scene.undo(&span).kept.is_empty(), "{setup}");
        assert!(scene.files() == before, "{setup}");
        assert_eq!(scene.step(Cause::Undo, "").to.tree, first.tree, "{setup}");
        assert!(files(&git_folder, &[]) == in_git, "{setup}");
    }
}

#[test]
fn a_folder_that_git_does_not_see_is_covered_too() {
    for (root, setup) in [
        ("repo", "printf 'a\\r\\n' >a; echo b >b; echo out >.gitignore"),
        ("repo/tmp", "git init -q; echo tmp >.gitignore; mkdir tmp; echo a >tmp/a; echo b >tmp/b"),
    ] {
        let mut scene = Scene::at(root, setup);
        let before = scene.files();
        let span = scene.work(&format!("{EDIT}; git init -q"));
        scene.reopen();
        assert_eq!(scene.changed(&span), ["a", "b", "d/e/f", "new.txt"]);
        scene.undo(&span);
        assert!(scene.files() == before);
    }
}

#[test]
fn an_edit_that_git_is_told_to_overlook_or_that_keeps_size_and_time_is_seen() {
    let mut scene = Scene::new(&format!(
        "{LARGE}; echo a >a; echo b >b; echo c >c; {COMMIT}
         git update-index --assume-unchanged a; git update-index --skip-worktree b"
    ));
    let span = scene.work("echo x >a; echo x >b; cp -p c ../c; echo x >c; touch -r ../c c");
    assert_eq!(scene.changed(&span), ["a", "b", "c"]);
    for text in ["1", "2", "3"] {
        fs::write(scene.root.join("c"), text).unwrap();
        let now = scene.snapshots.take(Some(&scene.now()), Cause::Outside).unwrap();
        assert_eq!(
            scene.snapshots.contents().file(&now.snapshot, "c").unwrap().unwrap(),
            text.as_bytes()
        );
        scene.last = now;
    }
}

#[test]
fn nothing_is_stored_when_nothing_changed_and_our_traces_are_no_change() {
    let mut scene =
        Scene::new(&format!("mkdir traces; echo theirs >traces/theirs.jsonl; {COMMIT}"));
    let span = scene.work("echo 1 >traces/ours.jsonl");
    assert_eq!(span.from, span.to);
    let span = scene.work("echo 3 >traces/new.jsonl");
    assert_eq!(scene.changed(&span), ["traces/new.jsonl"]);
}

#[test]
fn a_snapshot_that_was_forgotten_or_cut_short_does_no_harm() {
    let mut scene = Scene::new(&format!("echo a >a; {COMMIT}"));
    scene.sh("echo report >report");
    let forgotten = scene.snapshots.take(Some(&scene.now()), Cause::Outside).unwrap();
    assert_ne!(forgotten.snapshot.tree, scene.now().tree);
    assert!(!scene.step(Cause::Check, "").moved());

    scene.sh("cd ../store; echo '{' >4.json; for i in index-*; do : >$i/index.lock; done");
    scene.reopen();
    let span = scene.work("echo b >a");
    assert_eq!(scene.changed(&span), ["a"]);
    assert_eq!(scene.last.by_products, ["report"]);
}

#[test]
fn what_undo_cannot_cover_is_said() {
    let scene = Scene::new(&format!(
        "echo '*.log' >.gitignore; {COMMIT}; touch a.log b.log c.log d.log; git init -q unborn
         git init -q nested; (cd nested; echo x >x; {COMMIT})
         dd if=/dev/zero of=huge bs=1 count=0 seek=40000000"
    ));
    assert_eq!(
        scene.last.uncovered,
        [
            "Ignored files: a.log, b.log, c.log and 1 more.",
            "Files over 32 MiB, or beyond 1 GiB in all: huge.",
            "What is inside a nested repository: nested, unborn.",
        ]
    );
    assert_eq!(scene.snapshots.contents().file(&scene.now(), "huge").unwrap(), None);
}

#[test]
fn a_commit_in_a_submodule_moves_the_tree() {
    let mut scene =
        Scene::new(&format!("git init -q sub; (cd sub; echo x >x; {COMMIT}); {COMMIT}"));
    assert!(!scene.work("").moved());
    let span = scene.work(&format!("cd sub; echo y >x; {COMMIT}"));
    assert_eq!(scene.changed(&span), ["sub"]);
    assert_eq!(scene.now().tree.0, scene.tree_by_git());
    assert_eq!(kept(&scene.undo(&span)), ["sub"]);
}

#[test]
fn a_commit_or_a_switch_is_noticed() {
    let mut scene = Scene::new("echo a >a");
    let mut notice_after = |script| {
        scene.work(script);
        scene.last.head_moved.clone().unwrap_or_default()
    };
    assert!(notice_after(COMMIT).starts_with("HEAD moved from no commit to "));
    assert_eq!(notice_after("echo b >a"), "");
    assert!(notice_after("git checkout -qb side").contains("from branch main to branch side"));
    assert!(notice_after("git checkout -q --detach").contains("to a detached HEAD at "));
}

#[test]
fn a_copy_that_was_made_after_later_edits_is_corrected_to_the_snapshot() {
    let mut scene = Scene::at(
        "repo/app",
        &format!(
            "git init -q; {LARGE}; mkdir app lib; echo old >lib/code; echo a >lib/gone; echo a >lib/file
             echo run >app/run; chmod +x app/run; {COMMIT}; printf 'u\\r\\n' >app/u"
        ),
    );
    let first = scene.now();
    let before = files(&scene.root.join(".."), &[".git"]);
    scene.work("cd ..; echo new >lib/code; rm lib/gone lib/file; mkdir lib/file; chmod -x app/run; cp -R . ../copy");
    let copy = scene.folder.path().join("copy");
    scene.snapshots.twin().correct_copy(&copy, &first).unwrap();
    assert!(files(&copy, &[".git"]) == before);
    let of_the_copy = scene.snapshots.of_the_copy(&copy);
    let adopted = of_the_copy.twin().adopt(&first).unwrap();
    assert_eq!(of_the_copy.current_tree(&adopted).unwrap(), first.tree);
}

#[test]
fn the_current_tree_is_what_a_snapshot_would_and_changes_no_later_one() {
    let mut scene = Scene::new(&format!("mkdir d; echo 1 >a; echo 1 >d/b; echo 1 >z; {COMMIT}"));
    for edit in [":", "echo 2 >a", "echo 1 >d/a; rm z", "chmod +x d/b", "mv d e; ln -s e d", ":"] {
        scene.sh(edit);
        let seen = scene.snapshots.current_tree(&scene.now()).unwrap();
        assert_eq!(seen.0, scene.tree_by_git(), "{edit}");
        assert_eq!(scene.step(Cause::Outside, ":").to.tree, seen, "{edit}");
    }
}
