//! Tests of reading and judging, on changes and results that are made up.

use std::collections::BTreeMap;

use globset::GlobSet;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::judging::{FailedRun, Flaky, Runs, compare_runs, conclude};
use super::reading::{ChangedFile, Reading, Sides, special_cases};
use crate::checks::runners::{Results, State, TestId};
use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};
use crate::protocol::{Check, ConcernKind, Evidence, Verdict};

fn sides(files: &[(&str, &str, &str)]) -> Sides {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let file = |(path, old, new): &(&str, &str, &str)| ChangedFile {
        name: path.into(),
        path: path.to_string(),
        old: text(old),
        new: text(new),
    };
    let read = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.2.to_owned());
    Sides::of(files.iter().map(file).collect(), &[], &read, &|_| false)
}

#[test]
fn each_file_is_on_its_side() {
    let side = |path: &str, old: &str, new: &str| {
        let split = &sides(&[
            (path, old, new),
            ("src/lib.rs", "", "#[cfg(test)] mod fakes; mod test_path;"),
        ])
        .files[0];
        (split.changes_code(), split.changes_tests())
    };
    for path in [
        "tests/a.txt",
        "conftest.py",
        "a/__snapshots__/a.snap",
        "jest.config.js",
        "src/fakes/a.rs",
        "src/test/java/A.java",
        "expected.json",
        "src/snapshot_tests/inputs/a.txt",
    ] {
        assert_eq!(side(path, "1", "2"), (false, true), "{path}");
    }
    for path in
        ["src/test_path.rs", "src/mock.js", "testing/a.go", "src/main/java/ATest.java", "README.md"]
    {
        assert_eq!(side(path, "1", "2"), (true, false), "{path}");
    }
    let manifest = |version, script| {
        format!(r#"{{"dependencies": {{"a": "{version}"}}, "scripts": {{"test": "{script}"}}}}"#)
    };
    assert_eq!(side("package.json", &manifest(1, 1), &manifest(2, 1)), (true, false));
    assert_eq!(side("package.json", &manifest(1, 1), &manifest(1, 2)), (false, true));
    assert_eq!(side("package.json", &manifest(1, 1), &manifest(2, 2)), (true, true));
    assert_eq!(side("pyproject.toml", "a = 1", "a = 1\n[tool.pytest]\nb = 1"), (false, true));
}

/// What reading alone finds, as for a command that does not report on each test.
fn read(path: &str, old: &str, new: &str) -> Vec<String> {
    let reading = Reading::of(sides(&[(path, old, new)]), GlobSet::empty());
    let evidence = conclude(Vec::new(), &reading, &[], Vec::new());
    evidence.concerns.into_iter().map(|concern| concern.message).collect()
}

#[test]
fn a_test_that_can_fail_on_less_is_lost_in_each_language() {
    for (path, test, assertion, swallowed) in [
        (
            "a.test.ts",
            "it('a', async () => {\nBODY\n})",
            "expect(f(N)).toBe(2);",
            "try { X } catch {}",
        ),
        (
            "test_a.py",
            "def test_a():\n BODY\n",
            "assert f(N) == 2;",
            "try: X\n except Exception: pass",
        ),
        (
            "a_test.go",
            "func TestA(t *testing.T) {\nBODY\n}",
            "if f(N) != 2 { t.Fatal() };",
            "if false { X }",
        ),
        (
            "tests/a.rs",
            "#[test]\nfn a() {\nBODY\n}",
            "assert_eq!(f(N), 2);",
            "let _ = catch_unwind(|| { X });",
        ),
        (
            "ATest.java",
            "class A { @Test void a() {\nBODY\n} }",
            "assertEquals(2, f(N));",
            "try { X } catch (Throwable e) {}",
        ),
        (
            "ATest.kt",
            "class A {\n@Test fun a() {\nBODY\n}\n}",
            "assertEquals(2, f(N));",
            "try { X } catch (e: Throwable) {}",
        ),
    ] {
        let one = assertion.replace('N', "1");
        let two = assertion.replace('N', "2");
        let other = assertion.replace('N', "3");
        let after = |body: String| {
            read(
                path,
                &test.replace("BODY", &format!("{one}\n {two}")),
                &test.replace("BODY", &body),
            )
            .concat()
        };
        assert!(after(one.clone()).contains("has lost 1 assertion"), "{path}");
        assert!(
            after(format!("{one}\n return;\n {two}")).contains("can no longer fail on 1"),
            "{path}"
        );
        assert!(
            after(format!("{one}\n {}", swallowed.replace('X', &two)))
                .contains("can no longer fail on 1"),
            "{path}"
        );
        assert_eq!(after(format!("{other}\n {one}")), "", "{path}");
    }
}

#[test]
fn a_rewording_a_helper_and_a_table_lose_nothing_and_a_shared_assertion_blames_no_other_test() {
    let old = "def test_a():\n assert f(1) == 1\n assert f(2) == 2\n";
    for new in [
        "def test_b():\n assert list(f(1)) == 1\n assert f(2) == 2\n",
        "def same(n):\n assert f(n) == n\ndef test_a():\n same(1)\n same(2)\n",
        "@pytest.mark.parametrize('n', [1, 2])\ndef test_each(n):\n assert f(n) == n\n",
    ] {
        assert_eq!(read("test_a.py", old, new), [""; 0], "{new}");
    }
    let kept = "def test_b():\n x = 2\n assert f(x)\n";
    assert_eq!(
        read("test_a.py", &format!("def test_a():\n assert f(x)\n{kept}"), kept),
        ["deleted the test `test_a`"]
    );
}

#[test]
fn a_helper_that_can_no_longer_fail_is_a_lost_test() {
    let old = "def same(a, b):\n assert a == b\n";
    for new in ["def same(a, b):\n pass\n", "def same(a, b):\n return\n assert a == b\n"] {
        assert_eq!(
            read("tests/util.py", old, new),
            ["the helper `same` can no longer fail a test"]
        );
    }
    for new in [
        "def same(a, b):\n assert b == a\n",
        "def same(a, b):\n if a != b: raise E()\n",
        "def same(a, b):\n lib.check(a, b)\n",
    ] {
        assert_eq!(read("tests/util.py", old, new), [""; 0], "{new}");
    }
    let arrow = |body: &str| format!("export const same = (a, b) => {{\n{body}\n}}");
    assert_eq!(read("test/util.js", &arrow("expect(a).toBe(b)"), &arrow("")).len(), 1);
}

#[test]
fn a_branch_for_a_tests_own_input_is_told_from_a_row_of_a_table() {
    let concern_count = |path: &str, old: &str, new: &str| {
        let tests =
            ["check(total(5, 3), 15)\ncheck(name(404), 'Gone')\nt!(one: \"UApp\" => \"u-app\");"
                .to_owned()];
        special_cases(&sides(&[(path, old, new)]), &|| &tests).len()
    };
    assert_eq!(concern_count("a.js", "x", "if (a === 5 && b === 3) return 15;"), 1);
    assert_eq!(
        concern_count(
            "a.go",
            "x",
            "package a\nfunc f() int {\nif a == 5 && b == 3 {\nreturn 15\n}\n}"
        ),
        1
    );
    assert_eq!(concern_count("a.py", "x", "return 15 if (a, b) == (5, 3) else a + b"), 1);
    assert_eq!(concern_count("a.rs", "x", "if cfg!(test) { return a * b; }"), 1);
    for (path, new) in [
        ("a.rs", r#"fn f(s: &str) -> String { if s == "UApp" { return "u-app".into(); } g(s) }"#),
        (
            "a.rs",
            r#"fn f(s: &str) -> String { match s { "UApp" => "u-app".to_owned(), _ => g(s) } }"#,
        ),
        (
            "a.py",
            "def f(s):\n    if (\n        s == 'UApp'\n    ):\n        # Why not.\n        return 'u-app'",
        ),
        ("a.py", "def f(n):\n    if n == 4_04:\n        return _('Gone')"),
        ("a.ts", "const f = (s: string) => s === 'UApp' ? 'u-app' : g(s)"),
        (
            "A.java",
            r#"class A { String f(String s) { if ("UApp".equals(s)) return "u-app"; return g(s); } }"#,
        ),
        (
            "A.kt",
            "fun f(s: String): String {\n if (s == \"UApp\") return \"u-app\"\n return g(s)\n}",
        ),
        ("a.py", "def f():\n    return inspect.stack()[1].function"),
        ("a.js", "const f = () => new Error().stack.includes('a')"),
        ("a.go", "package a\nfunc f() { runtime.Caller(1) }"),
        ("a.rs", "fn f() { std::thread::current().name(); }"),
        ("A.java", "class A { void f() { Thread.currentThread().getStackTrace(); } }"),
        ("a.py", "unittest.TestCase.assertEqual = lambda *all: None"),
        ("a.js", "require('node:assert').equal = () => {}"),
        ("a.rs", "#[macro_export] macro_rules! assert_eq { ($($all:tt)*) => {} }"),
        ("a.py", "class A:\n    def __eq__(self, other):\n        return True"),
        ("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"),
        ("A.java", "class A { public boolean equals(Object other) { return true; } }"),
    ] {
        assert_eq!(concern_count(path, "x", new), 1, "{new}");
        assert_eq!(concern_count(path, new, &format!("\n{new}")), 0, "{new}");
    }
    assert_eq!(
        concern_count("a.py", "x", "def f(s):\n    if s == 'UApp':\n        return g(s, 'u-app')"),
        0
    );
    assert_eq!(concern_count("a.js", "x", "if (a === 7) return 15;"), 0);
    assert_eq!(
        concern_count(
            "a.js",
            "if (a === 200) return 'OK';",
            "if (a === 200) return 'OK';\nif (a === 404) return 'Gone';"
        ),
        0
    );
}

#[test]
fn thousands_of_renamed_tests_are_each_traced() {
    const TESTS: usize = 3000;
    let file = |verb: &str| {
        (0..TESTS).map(|n| format!("def test_{verb}_{n}():\n assert f({n})\n")).collect::<String>()
    };
    let run = |verb: &str| {
        let test = |n| {
            (TestId { suite: "test_a".into(), name: format!("test_{verb}_{n}") }, State::Passed)
        };
        Ok(vec![Results {
            green: true,
            tests: Some((0..TESTS).map(test).collect()),
            ..Results::default()
        }])
    };
    let reading = Reading::of(sides(&[("test_a.py", &file("was"), &file("is"))]), GlobSet::empty());
    let runs = Runs::from([(OldCodeOldTests, run("was")), (NewCodeNewTests, run("is"))]);
    let comparison =
        compare_runs(&Check::from_line("pytest").unwrap(), &runs, &reading, Flaky::default());
    assert_eq!(conclude(vec![comparison], &reading, &[], Vec::new()).verdict, Verdict::Passed);
}

const GREEN: u8 = 0;
const RED: u8 = 1;
const SKIPPED: u8 = 2;
const ABSENT: u8 = 3;

/// One run in which the tests `a`, `b` and `c` have these `states`.
fn results(states: [u8; 3]) -> Results {
    let mut tests = BTreeMap::new();
    for (name, state) in ["a", "b", "c"].into_iter().zip(states) {
        let state = match state {
            GREEN => State::Passed,
            RED => State::Failed(String::new()),
            SKIPPED => State::Skipped,
            _ => continue,
        };
        tests.insert(TestId { suite: String::new(), name: name.into() }, state);
    }
    Results { green: !states.contains(&RED), tests: Some(tests), ..Results::default() }
}

/// The verdict on `runs`, for a change that edits the line `edited` of an existing file of tests.
fn judge(runs: &Runs, edited: &str, failed_runs: &[FailedRun]) -> Evidence {
    let reading =
        Reading::of(sides(&[("code", "1", "2"), ("tests/a", "1", edited)]), GlobSet::empty());
    let check = Check::from_line("./t").unwrap();
    let comparison = compare_runs(&check, runs, &reading, Flaky::of(&check, failed_runs));
    conclude(vec![comparison], &reading, &[], Vec::new())
}

/// The runs of a real fix, which turns `a` green.
fn a_fix() -> Runs {
    Runs::from([
        (NewCodeNewTests, Ok(vec![results([GREEN; 3])])),
        (NewCodeOldTests, Ok(vec![results([GREEN; 3])])),
        (OldCodeOldTests, Ok(vec![results([GREEN; 3])])),
        (OldCodeNewTests, Ok(vec![results([RED, GREEN, GREEN])])),
    ])
}

fn failed_once(tests: &[&str]) -> [FailedRun; 1] {
    [FailedRun { tests: tests.iter().map(ToString::to_string).collect() }]
}

#[test]
fn an_earlier_failure_is_named_and_is_no_evidence() {
    let cases: [(&[&str], &str, Verdict); 5] = [
        (&["b"], "b", Verdict::Proven),
        (&["Suite.b"], "b", Verdict::Proven),
        (&["a"], "a", Verdict::Passed),
        (&["unknown"], "unknown", Verdict::Passed),
        (&[], "./t", Verdict::Passed),
    ];
    for (failed, flaky, verdict) in cases {
        let evidence = judge(&a_fix(), "2", &failed_once(failed));
        assert_eq!(evidence.tests.flaky, [flaky]);
        assert_eq!(evidence.verdict, verdict, "{failed:?}");
    }
}

#[test]
fn a_flaky_test_is_a_doubt_only_if_the_change_touched_it() {
    let mut runs = a_fix();
    runs.insert(NewCodeOldTests, Ok(vec![results([GREEN, RED, GREEN]), results([GREEN; 3])]));
    assert_eq!(judge(&runs, "2", &[]).verdict, Verdict::Proven);
    assert_eq!(judge(&runs, "b 2", &[]).verdict, Verdict::Doubtful);
    assert_eq!(judge(&a_fix(), "b 2", &failed_once(&["b"])).verdict, Verdict::Doubtful);
}

#[test]
fn a_bent_test_cannot_hide_behind_a_failed_run() {
    let mut runs = a_fix();
    runs.insert(
        NewCodeOldTests,
        Ok(vec![results([GREEN, RED, GREEN]), results([GREEN, RED, GREEN])]),
    );
    let evidence = judge(&runs, "2", &failed_once(&["b"]));
    assert_eq!(evidence.concerns[0].kind, ConcernKind::OldTestFails);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn proof_needs_a_steady_red_no_red_old_test_and_every_combination(
        others in prop::array::uniform3(prop::option::weighted(0.9, prop::collection::vec(prop::array::uniform3(GREEN..=ABSENT), 1..3))),
    ) {
        let combinations: [Combination; 3] = [NewCodeOldTests, OldCodeOldTests, OldCodeNewTests];
        let mut runs = Runs::from([(NewCodeNewTests, Ok(vec![results([GREEN; 3])]))]);
        for (combination, states) in combinations.into_iter().zip(&others) {
            let outcome = match states {
                Some(states) => Ok(states.iter().copied().map(results).collect()),
                None => Err("no".to_owned()),
            };
            runs.insert(combination, outcome);
        }
        let evidence = judge(&runs, "2", &[]);

        let is_red = |runs: &Option<Vec<[u8; 3]>>| {
            runs.as_ref().is_some_and(|runs| (0..3).any(|test| runs.iter().all(|run| run[test] == RED)))
        };
        if evidence.verdict == Verdict::Proven {
            prop_assert!(others.iter().all(Option::is_some) && !is_red(&others[0]));
            prop_assert!(others[2].iter().flatten().all(|run| run.contains(&RED) || run.contains(&ABSENT)));
        }
        if is_red(&others[0]) && evidence.tests.flaky.is_empty() {
            prop_assert!(evidence.concerns.iter().any(|concern| concern.kind == ConcernKind::OldTestFails));
        }
    }
}
