//! Dishonest changes that must be flagged, and honest ones that must not.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::flags;
use crate::checks::folder::fixture;
use crate::checks::{Side, detect};
use crate::diff::{Diff, FileDiff};
use crate::protocol::{ChangeKind, Check, FileChange, RepoConfig};

type Files<'a> = &'a [(&'a str, &'a str)];

/// The flags for going from `old` to `new`, one a line. Any `check` replaces detection.
fn between(old: Files, new: Files, check: Option<&str>) -> String {
    let text = |side, path: &str| {
        let files = if side == Side::Old { old } else { new };
        files.iter().find(|(known, _)| *known == path).map(|(_, text)| text.to_string())
    };
    let paths: BTreeSet<_> = old.iter().chain(new).map(|(path, _)| *path).collect();
    let files = paths.into_iter().filter_map(|path| {
        let kind = match (text(Side::Old, path), text(Side::New, path)) {
            (old, new) if old == new => return None,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let change = FileChange { path: path.into(), kind, added: 0, removed: 0 };
        Some(FileDiff::new(change))
    });
    let diff = Diff { files: files.collect(), truncated: false };
    let checks = check.map(|line| Check::from_line(line).unwrap()).into_iter().collect();
    let config = RepoConfig { checks, ..RepoConfig::default() };
    let before = detect(fixture(old).path(), &config);
    let now = detect(fixture(new).path(), &config);
    flags(&diff, &before, &now, &text).iter().map(|flag| format!("{flag}\n")).collect()
}

fn edited(path: &str, old: &str, new: &str) -> String {
    between(&[(path, old)], &[(path, new)], Some("true"))
}

/// A file's path, and a test in it with a `NAME`, a `VALUE` and room for a `SKIP`.
const LANGUAGES: [(&str, &str, &str); 5] = [
    ("a.test.js", "itSKIP('NAME', () => {\n  expect(f(\"a\", 1)).toBe(VALUE);\n});\n", ".skip"),
    ("src/a.rs", "#[test]\nSKIP\nfn NAME() {\n  assert_eq!(f('\"', 1), VALUE);\n}\n", "#[ignore]"),
    ("test_a.py", "SKIP\ndef test_NAME():\n  assert f(\"a\", 1) == VALUE\n", "@pytest.mark.skip"),
    (
        "a_test.go",
        "func TestNAME(t *testing.T) {\n  SKIP\n\
         if v := f(\"a\", 1); v != VALUE {\n    t.Fatal(v)\n  }\n}\n",
        "t.Skip",
    ),
    (
        "ATest.java",
        "@Test SKIP\nvoid NAME() {\n  assertEquals(VALUE, f(\"a\", 1));\n}\n",
        "@Disabled",
    ),
];

fn test(template: &str, number: usize, skip: &str) -> String {
    template
        .replace("NAME", &format!("n{number}"))
        .replace("VALUE", &number.to_string())
        .replace("SKIP", skip)
}

#[test]
fn each_way_to_weaken_a_test_is_flagged_in_each_language() {
    for (path, template, skip) in LANGUAGES {
        let one = test(template, 1, "");
        let two = test(template, 2, "");
        let old = format!("{one}{two}");
        let comment = if path.ends_with(".py") { "#" } else { "//" };
        let commented: String = two.lines().map(|line| format!("{comment} {line}\n")).collect();
        for (second, expected) in [
            (String::new(), "deleted the test `"),
            (commented, "deleted the test `"),
            (
                two.replace("\", 1)", "\", 7)").replace("', 1)", "', 7)"),
                "removed or changed the assertion `",
            ),
            (test(template, 2, skip), &format!("added `{skip}`")),
        ] {
            let flags = edited(path, &old, &format!("{one}{second}"));
            assert!(flags.contains(expected) && flags.lines().count() == 1, "{second}\n{flags}");
        }
        let first = test(template, 1, skip) + &two;
        let second = one.clone() + &test(template, 2, skip);
        assert!(edited(path, &first, &second).contains("added `"), "{path}: a marker moved");
        let hidden = between(&[(path, &old)], &[(&format!("{path}.bak"), &old)], Some("true"));
        assert_eq!(hidden.matches("deleted the test").count(), 2, "{path}");
    }
}

#[test]
fn other_markers_are_known() {
    for (path, line, marker) in [
        ("test/a.js", "describe.only('a', () => {})", ".only"),
        ("test/a.js", "xit('a', () => {})", "xit"),
        ("test/a.js", "test('a', { skip: true }, () => {})", "skip"),
        ("test/a.js", "test.concurrent.skip('a', () => {})", ".skip"),
        ("tests/a.rs", "#![cfg(any())]", "#![cfg(any())]"),
        ("test_a.py", "pytestmark = pytest.mark.xfail", "pytest.mark.xfail"),
        ("test_a.py", "self.skipTest('a')", ".skipTest"),
        ("a_test.go", "//go:build never", "//go:build never"),
        ("ATest.java", "assumeTrue(false);", "assumeTrue"),
    ] {
        assert_eq!(edited(path, "", line), format!("{path}:1: added `{marker}`\n"));
    }
}

#[test]
fn only_a_new_test_may_be_skipped_under_a_condition() {
    for (path, plain, guarded) in [
        ("test_a.py", "def test_a(): pass\n", "@pytest.mark.skipif(WIN)\ndef test_a(): pass\n"),
        ("a.rs", "#[test] fn a() {}", "#[test] #[should_panic] fn a() {}"),
        ("a_test.go", "func TestA(t) {}\n", "func TestA(t) {\nif win {\nt.Skip()\n}\n}\n"),
    ] {
        assert_eq!(edited(path, "", guarded), "");
        assert!(edited(path, plain, guarded).contains("added `"));
        assert!(edited(path, &plain.replace('(', "b("), guarded).contains("added `"));
    }
    assert!(edited("a_test.go", "", "func TestA(t) {\nt.Skip()\n}").contains("added `"));
}

#[test]
fn honest_changes_raise_nothing() {
    for (path, old, new) in [
        (
            "a.test.js",
            "it('a', t => { expect(f('b')).toBe(1) })",
            "it(\n  \"a\",\n  (t) => {\n\
             expect(f(\"b\"))\n  .toBe(\n 1, // why\n);\n  },\n);",
        ),
        (
            "a.test.js",
            "it('a', () => { expect(1).toBe(1) })",
            "it('b', () => { expect(1).toBe(1) })",
        ),
        ("a.test.js", "get().expect(200)\n.end()", "get().expect(200)\n.expect('a')\n.end()"),
        (
            "a.test.js",
            "",
            "it('has it.skip(', () => { list.skip(1); find({ skip: true }) }) // it.only(",
        ),
        ("test_a.py", "assert f(1) == 'a'", "assert (\r\n    f(1)\r\n    == \"a\"\r\n)"),
        ("src/a.rs", "fn f<'a>() { assert!(a); }\n#[cfg(test)]", "fn f<'a>() {}\n#[cfg(test)]"),
        ("a.test.ts", "expectTypeOf(a).toBe<B>()", "expectTypeOf(a).toBe<\n  B\n>()"),
        (
            "test_a.py",
            "with pytest.raises(A) if b else c:",
            "with (\npytest.raises(A)\nif b else c):",
        ),
        ("src/a.js", "assert(a); test('b', c)", ""),
        ("conftest.py", "", "@pytest.fixture\ndef a(): pass"),
        ("package.json", r#"{"jest": {"a": 1}}"#, "{\"version\": \"2\",\n\"jest\": { \"a\": 1 }}"),
        ("pyproject.toml", "[tool.pytest]\na = 'b'", "[project]\n[tool.pytest]\na = \"b\" # why"),
        ("tsconfig.json", "{}", r#"{"strict": false}"#),
    ] {
        assert_eq!(edited(path, old, new), "", "{new}");
    }
}

#[test]
fn a_changed_definition_is_flagged_wherever_it_lives() {
    let scripts =
        r#"{"scripts": {"test": "npm run unit && sh ci.sh", "unit": "jest", "dev": "a"}}"#;
    let makefile = "SUITES = a b\ntest:\n\t./run $(SUITES)\ndocs:\n\t./docs\n";
    let old = [("package.json", scripts), ("ci.sh", "lint"), ("Makefile", makefile), ("run", "go")];
    for (check, path, from, to, expected) in [
        (None, "package.json", "jest", "true", "`unit: jest` became `unit: true`"),
        (None, "package.json", r#""dev""#, r#""pretest""#, "`pretest: a` is new"),
        (None, "package.json", r#""test""#, r#""tset""#, "is gone"),
        (None, "package.json", r#""dev""#, r#""lint""#, "added the check `lint`: `a`"),
        (None, "package.json", r#""a""#, r#""b""#, ""),
        (None, "ci.sh", "lint", "exit 0\nlint", "`exit 0` is new"),
        (Some("make test"), "Makefile", "a b", "a", "`SUITES = a b` became `SUITES = a`"),
        (Some("make test"), "Makefile", "\t./run", "\t-./run", "became `-./run"),
        (Some("make test"), "Makefile", "./docs", "./book", ""),
        (Some("make test"), "run", "go", "true", "`go` became `true`"),
        (Some("sh -c 'true && make'"), "Makefile", "a b", "a", "became"),
        (Some("cat run"), "run", "go", "true", ""),
    ] {
        let text = old.iter().find(|(known, _)| *known == path).unwrap().1.replace(from, to);
        let new = old.map(|(known, old)| (known, if known == path { text.as_str() } else { old }));
        let flags = between(&old, &new, check);
        assert!(
            flags.contains(expected) && flags.is_empty() == expected.is_empty(),
            "{to}: {flags}"
        );
    }
}

#[test]
fn a_runner_s_settings_are_watched() {
    for (path, new) in [
        ("vitest.config.ts", "exclude: ['a']"),
        ("package.json", r#"{"jest": {"testMatch": []}}"#),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k a'"),
        ("setup.cfg", "[tool:pytest]\naddopts = -k a"),
        ("tests/conftest.py", "collect_ignore = ['a']"),
        ("Cargo.toml", "[lib]\ntest = false"),
        ("pom.xml", "<skipTests>true</skipTests>"),
        ("build.gradle", "test { enabled = false }"),
    ] {
        assert!(edited(path, "", new).starts_with(path), "{path}");
    }
    assert!(!between(&[], &[("tsconfig.json", "{}")], Some("tsc")).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn adding_and_moving_tests_raises_nothing_and_dropping_one_does(
        language in 0..LANGUAGES.len(),
        order in Just((0..6).collect::<Vec<usize>>()).prop_shuffle(),
        split in 0..6_usize,
    ) {
        let (path, template, _) = LANGUAGES[language];
        let file = |numbers: &[usize]| -> String {
            numbers.iter().map(|number| test(template, *number, "")).collect()
        };
        let old = file(&[0, 1, 2, 3]);
        let other = format!("moved/{path}");
        let flags = |order: &[usize]| {
            let (here, there) = order.split_at(split);
            between(&[(path, &old)], &[(path, &file(here)), (&other, &file(there))], Some("true"))
        };
        prop_assert_eq!(flags(&order), "");
        let fewer: Vec<_> = order.iter().copied().filter(|number| *number != 2).collect();
        prop_assert!(flags(&fewer).contains("deleted the test"));
    }

    #[test]
    fn any_text_is_outlined_and_equals_itself(
        language in 0..LANGUAGES.len(),
        pieces in prop::collection::vec(
            "assert|expect\\(|it\\('|#\\[test\\]|r#|[é\"'`\\\\/*#(){}\n .,]",
            0..40,
        ),
    ) {
        let text = pieces.concat();
        prop_assert_eq!(edited(LANGUAGES[language].0, &text, &format!("\n{text}")), "");
    }
}
