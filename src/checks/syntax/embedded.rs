//! Tests inside a source file: Rust's test items, Vitest's blocks, and examples in doc comments.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::Node;

use super::Source;
use crate::checks::language::Language;

/// What marks an item as one that only tests have.
static ONLY_FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"^(\s*#\[[^\]]*\])*?\s*#\[(cfg\((all\(([^()]*, *)?)?test\b|(\w+::)*(test|rstest)\b)|^if \(import\.meta\.vitest\)";
    Regex::new(source).expect("the pattern is a tested constant")
});

#[derive(Default)]
pub(super) struct Embedded {
    /// Whole items, each with the path of the module that holds it.
    pub(super) items: Vec<(String, Range<usize>)>,
    /// Where each module ends.
    ends: HashMap<String, usize>,
    /// Doc comments, by the path of what they describe.
    docs: HashMap<String, Range<usize>>,
}

impl Source<'_> {
    pub(super) fn embedded(&self) -> Embedded {
        let mut found = Embedded::default();
        found.ends.insert(String::new(), self.text.len());
        let mut scopes = vec![(String::new(), self.tree.root_node(), true)];
        while let Some((path, scope, is_a_module)) = scopes.pop() {
            let is_own_doc = |it: &Node<'_>| match self.language {
                Language::Python => it.named_child(0).is_some_and(|it| it.kind() == "string"),
                _ => self.text[it.byte_range()].starts_with("//!"),
            };
            let children: Vec<_> = scope.named_children(&mut scope.walk()).collect();
            let own: Vec<_> = children.iter().copied().filter(is_own_doc).collect();
            if let Some((first, last)) = own.first().zip(own.last()) {
                let last = if self.language == Language::Python { first } else { last };
                found.docs.insert(format!("{path}!"), first.start_byte()..last.end_byte());
            }
            for item in children
                .into_iter()
                .filter(|it| it.kind() != "attribute_item" && !it.kind().ends_with("comment"))
            {
                let item = item.child_by_field_name("definition").unwrap_or(item);
                let mut range = Self::with_attributes(item);
                // The comments that open a file are not about its first item.
                range.start = range.start.max(
                    found
                        .docs
                        .get(&format!("{path}!"))
                        .map_or(0, |it| it.end)
                        .min(item.start_byte()),
                );
                if is_a_module
                    && ONLY_FOR_TESTS.is_match(self.code[range.clone()].trim_ascii_start())
                {
                    found.items.push((path.clone(), range));
                    continue;
                }
                let name =
                    ["name", "type"].iter().find_map(|field| item.child_by_field_name(field));
                let Some(path) = name.map(|it| format!("{path}/{}", &self.text[it.byte_range()]))
                else {
                    continue;
                };
                let comments = self.code[range.clone()]
                    .iter()
                    .take_while(|it| it.is_ascii_whitespace())
                    .count();
                found.docs.insert(path.clone(), range.start..range.start + comments);
                if let Some(body) = item.child_by_field_name("body") {
                    let is_a_module = item.kind() == "mod_item";
                    found.ends.extend(is_a_module.then(|| (path.clone(), body.end_byte() - 1)));
                    scopes.push((path, body, is_a_module));
                }
            }
        }
        found.items.sort_by_key(|(_, range)| range.start);
        found
    }
}

/// The file `code`, with its tests replaced by those of the other version `tests`.
pub(crate) fn with_tests_of(path: &str, code: &str, tests: &str) -> String {
    let signs = ["test", "```", ">>>"];
    let may_have_any = signs.iter().any(|sign| code.contains(sign) || tests.contains(sign));
    let parse = |text| Source::parse(path, text).filter(|_| may_have_any).map(|it| it.embedded());
    let Some((ours, theirs)) = parse(code).zip(parse(tests)) else { return code.to_owned() };
    let texts = |text: &'_ str, of: &Embedded| -> Vec<(String, String)> {
        of.items
            .iter()
            .map(|(module, range)| (module.clone(), text[range.clone()].to_owned()))
            .collect()
    };
    let (own_items, mut other_items) = (texts(code, &ours), texts(tests, &theirs));
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    if own_items != other_items {
        // Each takes the place of one in the same module, so that the file changes little.
        for (module, range) in &ours.items {
            let other = other_items
                .iter()
                .position(|(it, _)| it == module)
                .map(|at| other_items.remove(at).1);
            edits.push((range.clone(), other.unwrap_or_default()));
        }
        for (module, text) in other_items {
            edits.extend(ours.ends.get(&module).map(|end| (*end..*end, format!("\n{text}\n"))));
        }
    }
    for (name, range) in &ours.docs {
        let (own, Some(other)) =
            (&code[range.clone()], theirs.docs.get(name).map(|it| &tests[it.clone()]))
        else {
            continue;
        };
        if examples(own) != examples(other) {
            edits.push((range.clone(), other.to_owned()));
        }
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut merged, mut done) = (String::new(), 0);
    for (range, text) in edits {
        if range.start >= done {
            merged.extend([&code[done..range.start], &text]);
            done = range.end;
        }
    }
    merged + &code[done..]
}

/// The parts of a doc comment that are run.
fn examples(doc: &str) -> Vec<&str> {
    let fenced = doc.split("```").skip(1).step_by(2);
    fenced.chain(doc.split(">>>").skip(1).filter_map(|it| it.split("\n\n").next())).collect()
}

/// Whether the Rust file `text` has the module `name` only for its tests.
pub(crate) fn declares_a_test_module(text: &str, name: &str) -> bool {
    let declaration = format!("mod {name};");
    let items = text
        .contains(&declaration)
        .then(|| Source::parse(".rs", text))
        .flatten()
        .map(|it| it.embedded().items);
    items.into_iter().flatten().any(|(_, range)| text[range].ends_with(&declaration))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_tests_are_swapped_and_its_code_stays() {
        for (path, file) in [
            (
                "a.rs",
                "//! A.\n#[cfg(test)]\nuse b::T;\nfn f() -> u8 { C }\n#[cfg(all(unix, test))]\nmod tests { fn t() { T } }\n",
            ),
            ("a.rs", "mod inner {\n  fn f() { C }\n  #[tokio::test]\n  async fn t() { T }\n}\n"),
            (
                "a.rs",
                "impl A {\n  /// ```\n  /// assert!(T);\n  /// ```\n  #[inline]\n  fn f() { C }\n}\n",
            ),
            (
                "a.py",
                "class A:\n  @x\n  def f():\n    '''\n    >>> f()\n    T\n    '''\n    return C\n",
            ),
            ("a.ts", "export const f = C\nif (import.meta.vitest) { it('a', T) }\n"),
        ] {
            let version = |code: &str, tests: &str| file.replace('C', code).replace('T', tests);
            assert_eq!(
                with_tests_of(path, &version("c1", "t1"), &version("c2", "t2")),
                version("c1", "t2")
            );
        }
        let (plain, tested) = ("fn f() {}\n", "fn g() {}\n#[cfg(test)]\nmod tests;");
        assert_eq!(with_tests_of("a.rs", plain, tested), "fn f() {}\n\n#[cfg(test)]\nmod tests;\n");
        assert_eq!(with_tests_of("a.rs", tested, plain), "fn g() {}\n");
        assert!(
            declares_a_test_module(tested, "tests")
                && !declares_a_test_module("mod tests;", "tests")
        );
    }
}
