//! Diffs between snapshots, and the limits on them.

use super::{COMMIT, Scene, kept};
use crate::protocol::Changes;
use crate::text::Masker;

#[test]
fn a_diff_has_renames_modes_binaries_and_links_and_hides_only_keys() {
    let mut scene = Scene::new(&format!(
        "seq 20 >old; echo a >run; echo text >link; echo gone >gone; printf '1\\n\\n3' >'é b'; {COMMIT}"
    ));
    let span = scene.work(
        "mv old new; chmod +x run; rm link gone; ln -s run link; printf '\\0' >bin
         printf '1\\n\\n-- sk-secret\\r\\n' >'é b'; echo A=1 >.env; echo '* -diff' >.gitattributes",
    );
    let diff = scene.snapshots.differ().diff(&span, &Masker::new(["sk-secret".into()])).unwrap();
    let expected = "\
--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+A=1
--- /dev/null\n+++ b/.gitattributes\n@@ -0,0 +1 @@\n+* -diff
--- /dev/null\n+++ b/bin\nbinary file
--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone
--- a/link\n+++ b/link\nmode 100644 → 120000\n@@ -1 +0,0 @@\n-text\n@@ -0,0 +1 @@\n+run
\\ No newline at end of file
--- a/old\n+++ b/new
--- a/run\n+++ b/run\nmode 100644 → 100755
--- a/é b\n+++ b/é b\n@@ -1,3 +1,3 @@\n 1\n \n-3\n\\ No newline at end of file\n+-- [REDACTED]\r\n";
    assert_eq!(diff.to_string(), expected);
    let last = diff.files.last().unwrap().hunks[0].lines.last().unwrap();
    assert_eq!((last.old, last.new), (None, Some(3)));
    assert_eq!(diff.without_secrets().to_string(), expected.replace("@@ -0,0 +1 @@\n+A=1\n", ""));
    let changes = scene.snapshots.differ().changes(&span).unwrap();
    assert_eq!((changes.total_files, changes.added, changes.removed), (8, 4, 3));
}

#[test]
fn limits_cut_what_is_shown_but_not_what_is_protected() {
    let mut scene = Scene::new("");
    let span = scene.work(
        "mkdir m z; for i in $(seq 600); do echo $i >m/$i; done; echo z >z/last
         yes \"$(seq -s ' ' 300)\" | head -n 9000 >n",
    );
    let changes = scene.snapshots.differ().changes(&span).unwrap();
    assert_eq!((changes.files.len(), changes.total_files), (Changes::LISTED, 602));
    let diff = scene.snapshots.differ().diff(&span, &Masker::default()).unwrap();
    assert!(diff.truncated && diff.files.len() == 602 && diff.files[601].hunks.is_empty());
    assert_eq!(
        scene.snapshots.differ().changed_matching(&span, &["./z/".into()]).unwrap(),
        ["z/last"]
    );
    assert_eq!(scene.snapshots.differ().changed_matching(&span, &["*".into()]).unwrap().len(), 602);
    assert!(scene.snapshots.differ().changed_matching(&span, &["last".into()]).unwrap().is_empty());
    assert_eq!(scene.snapshots.contents().file(&span.to, "n").unwrap(), None);
}

#[test]
fn paths_are_relative_to_the_folder_that_the_run_works_in() {
    let mut scene =
        Scene::at("repo/p/api", &format!("git init -q; mkdir -p p/api; echo 1 >p/api/a; {COMMIT}"));
    let span = scene.work("echo 2 >a; echo lock >../../lock; echo b >../b");
    assert_eq!(scene.changed(&span), ["../../lock", "a", "../b"]);
    let file = |snapshot, path| scene.snapshots.contents().file(snapshot, path).unwrap();
    assert_eq!(file(&span.from, "a").unwrap(), b"1\n");
    assert_eq!(file(&span.to, "../../lock").unwrap(), b"lock\n");
    assert_eq!(file(&span.from, "../../lock"), None);
    let report = scene.undo(&span);
    assert_eq!(kept(&report), ["../../lock", "../b"]);
    assert_eq!(report.restored, ["a"]);
}
