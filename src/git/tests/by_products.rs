//! Which of the files that checks and installs leave are part of the change.

use super::{COMMIT, Scene, kept};
use crate::protocol::Cause;

fn scene() -> Scene {
    Scene::new(&format!("mkdir src; echo a >src/a; {COMMIT}"))
}

#[test]
fn what_a_check_creates_is_left_out_and_never_read() {
    let mut scene = scene();
    let build = "mkdir -p target/deep; echo $$ | tee target/deep/x target/y src/a.out >junit.xml";
    for _ in 0..3 {
        assert!(!scene.step(Cause::Check, build).moved());
        assert_eq!(scene.last.by_products, ["junit.xml", "src/a.out", "target/"]);
    }
    assert!(!scene.work("rm junit.xml").moved());
    assert_eq!(scene.last.by_products, ["src/a.out", "target/"]);
    assert_eq!(scene.sh("find ../contents/sha1/objects -type f"), "");
}

#[test]
fn a_path_leaves_the_set_when_somebody_edits_it() {
    let mut scene = scene();
    scene.step(Cause::Check, "mkdir out; echo 1 >out/a; echo 1 >out/b");
    let span = scene.work("echo mine >out/a; echo mine >out/c");
    assert_eq!(scene.changed(&span), ["out/a", "out/c"]);
    assert_eq!(scene.last.by_products, ["out/b"]);
    let report = scene.undo(&span);
    assert_eq!(kept(&report), ["out/a"]);
    assert_eq!(report.restored, ["out/c"]);
    scene.step(Cause::Undo, "");
    assert!(!scene.step(Cause::Check, "echo again >out/a").moved());
}

#[test]
fn a_cache_that_a_check_made_stays_a_by_product_when_a_worker_builds() {
    let mut scene = scene();
    scene.step(Cause::Check, "mkdir target; touch target/CACHEDIR.TAG target/a");
    assert!(!scene.work("echo 1 >target/a; echo 1 >target/b").moved());
}

#[test]
fn a_report_from_before_the_run_stops_moving_the_tree_but_a_tracked_file_never_does() {
    let mut scene = Scene::new(&format!("echo a >a; {COMMIT}; echo 0 >junit.xml"));
    assert!(scene.step(Cause::Check, "echo 1 >junit.xml").moved());
    assert!(!scene.step(Cause::Check, "echo 2 >junit.xml").moved());
    assert_eq!(scene.last.by_products, ["junit.xml"]);
    assert!(scene.snapshots.differences(&scene.now(), Some("HEAD")).unwrap().is_empty());
    for round in 0..3 {
        assert!(scene.step(Cause::Check, &format!("echo {round} >a")).moved());
    }
}

#[test]
fn an_install_keeps_only_the_projects_lockfiles() {
    let mut scene = scene();
    let install =
        "mkdir -p node_modules/x; touch node_modules/x/yarn.lock package-lock.json src/uv.lock log";
    let span = scene.step(Cause::Install, install);
    assert_eq!(scene.changed(&span), ["package-lock.json", "src/uv.lock"]);
    assert_eq!(scene.last.by_products, ["log", "node_modules/"]);
}
