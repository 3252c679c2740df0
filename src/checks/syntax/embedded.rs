//! Tests inside a source file: Rust's test items, Vitest's blocks, and examples in doc comments.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::Node;

use super::{Source, first_field, is_an_attribute_or_comment, with_attributes};
use crate::checks::language::Language;

/// What marks an item as one that only tests have.
static ONLY_FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"^(\s*#\[[^\]]*\])*?\s*#\[(cfg\((all\(([^()]*, *)?)?test\b|(\w+::)*(test|rstest)\b)|^if \(import\.meta\.vitest\)";
    Regex::new(source).expect("the pattern is a tested constant")
});

/// Where the tests inside one source file are.
#[derive(Default)]
pub(super) struct Embedded {
    /// The items that only tests have, in order.
    pub(super) items: Vec<TestItem>,
    /// Where each module ends, by its path.
    module_ends: HashMap<String, usize>,
    /// Doc comments, by the path of what they describe. A scope's inner one has a `!` after the path.
    docs: HashMap<String, Range<usize>>,
}

/// A whole item that only tests have, such as a `#[cfg(test)]` module.
pub(super) struct TestItem {
    /// The path of the module that holds it.
    module: String,
    pub(super) range: Range<usize>,
}

/// The body of the file, or of a named item in it.
struct Scope<'t> {
    /// The names that lead to it, each after a `/`.
    path: String,
    body: Node<'t>,
    is_a_module: bool,
}

impl Source<'_> {
    /// Finds the test items and the doc comments in this file.
    pub(super) fn embedded(&self) -> Embedded {
        let mut found = Embedded::default();
        found.module_ends.insert(String::new(), self.text.len());
        let file = Scope { path: String::new(), body: self.tree.root_node(), is_a_module: true };
        let mut scopes = vec![file];
        while let Some(scope) = scopes.pop() {
            scopes.extend(self.read_scope(&scope, &mut found));
        }
        found.items.sort_by_key(|item| item.range.start);
        found
    }

    /// Adds to `found` what lies directly in `scope`, and returns the scopes inside it.
    fn read_scope<'t>(&self, scope: &Scope<'t>, found: &mut Embedded) -> Vec<Scope<'t>> {
        let children: Vec<_> = scope.body.named_children(&mut scope.body.walk()).collect();
        let inner_doc_key = format!("{}!", scope.path);
        if let Some(doc) = self.inner_doc(&children) {
            found.docs.insert(inner_doc_key.clone(), doc);
        }
        let inner_doc_end = found.docs.get(&inner_doc_key).map_or(0, |doc| doc.end);

        let mut inner_scopes = Vec::new();
        for child in children.into_iter().filter(|child| !is_an_attribute_or_comment(*child)) {
            let item = child.child_by_field_name("definition").unwrap_or(child);
            let mut range = with_attributes(item);
            // The comments that open a file are not about its first item.
            range.start = range.start.max(inner_doc_end.min(item.start_byte()));
            let code = &self.code[range.clone()];
            if scope.is_a_module && ONLY_FOR_TESTS.is_match(code.trim_ascii_start()) {
                found.items.push(TestItem { module: scope.path.clone(), range });
                continue;
            }

            let Some(name) = first_field(item, &["name", "type"]) else { continue };
            let path = format!("{}/{}", scope.path, self.text_of(name));
            // Comments are blank in the code.
            let doc_length = code.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            found.docs.insert(path.clone(), range.start..range.start + doc_length);

            let Some(body) = item.child_by_field_name("body") else { continue };
            let is_a_module = item.kind() == "mod_item";
            if is_a_module {
                found.module_ends.insert(path.clone(), body.end_byte() - 1);
            }
            inner_scopes.push(Scope { path, body, is_a_module });
        }
        inner_scopes
    }

    /// Finds, among a scope's `children`, the doc comment about the scope itself: a docstring, or the
    /// lines that start with `//!`.
    fn inner_doc(&self, children: &[Node<'_>]) -> Option<Range<usize>> {
        if self.language == Language::Python {
            let docstring = children.iter().find(|statement| {
                statement.named_child(0).is_some_and(|value| value.kind() == "string")
            })?;
            return Some(docstring.byte_range());
        }
        let mut lines = children.iter().filter(|child| self.text_of(**child).starts_with("//!"));
        let first = lines.next()?;
        let last = lines.next_back().unwrap_or(first);
        Some(first.start_byte()..last.end_byte())
    }
}

/// One version of a file, with where its tests are.
struct Version<'a> {
    text: &'a str,
    embedded: Embedded,
}

impl<'a> Version<'a> {
    fn parse(path: &str, text: &'a str) -> Option<Self> {
        Some(Self { text, embedded: Source::parse(path, text)?.embedded() })
    }

    /// Returns each test item as the path of its module and its text.
    fn items(&self) -> Vec<(&str, &'a str)> {
        let items = self.embedded.items.iter();
        items.map(|item| (item.module.as_str(), &self.text[item.range.clone()])).collect()
    }
}

/// Text to put in place of a range of bytes.
struct Edit {
    range: Range<usize>,
    text: String,
}

/// Returns the file `code`, with its tests replaced by those of the other version `tests`.
pub(crate) fn with_tests_of(path: &str, code: &str, tests: &str) -> String {
    let signs = ["test", "```", ">>>"];
    if !signs.iter().any(|sign| code.contains(sign) || tests.contains(sign)) {
        return code.to_owned();
    }
    let Some(ours) = Version::parse(path, code) else { return code.to_owned() };
    let Some(theirs) = Version::parse(path, tests) else { return code.to_owned() };

    let mut edits = swap_items(&ours, &theirs);
    edits.extend(swap_docs(&ours, &theirs));
    apply(edits, code)
}

/// Returns the edits that give `ours` the test items of `theirs`.
fn swap_items(ours: &Version<'_>, theirs: &Version<'_>) -> Vec<Edit> {
    let mut their_items = theirs.items();
    if ours.items() == their_items {
        return Vec::new();
    }

    // Each takes the place of one in the same module, so that the file changes little.
    let mut edits = Vec::new();
    for item in &ours.embedded.items {
        let text = match their_items.iter().position(|(module, _)| *module == item.module) {
            Some(index) => their_items.remove(index).1,
            None => "",
        };
        edits.push(Edit { range: item.range.clone(), text: text.to_owned() });
    }
    // Those that are left go at the end of their module.
    for (module, text) in their_items {
        if let Some(&end) = ours.embedded.module_ends.get(module) {
            edits.push(Edit { range: end..end, text: format!("\n{text}\n") });
        }
    }
    edits
}

/// Returns the edits that give `ours` each doc comment of `theirs` that has other examples.
fn swap_docs(ours: &Version<'_>, theirs: &Version<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (path, range) in &ours.embedded.docs {
        let Some(their_range) = theirs.embedded.docs.get(path) else { continue };
        let their_doc = &theirs.text[their_range.clone()];
        if examples(&ours.text[range.clone()]) != examples(their_doc) {
            edits.push(Edit { range: range.clone(), text: their_doc.to_owned() });
        }
    }
    edits
}

/// Applies `edits` to `text`. One that overlaps an earlier one is dropped.
fn apply(mut edits: Vec<Edit>, text: &str) -> String {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut result = String::new();
    let mut copied_to = 0;
    for edit in edits {
        if edit.range.start >= copied_to {
            result.push_str(&text[copied_to..edit.range.start]);
            result.push_str(&edit.text);
            copied_to = edit.range.end;
        }
    }
    result + &text[copied_to..]
}

/// Returns the parts of a doc comment that are run: its code blocks and its doctests.
fn examples(doc: &str) -> Vec<&str> {
    [code_blocks(doc), doctests(doc)].concat()
}

/// Returns what is inside each fenced block of `doc`.
pub(crate) fn code_blocks(doc: &str) -> Vec<&str> {
    doc.split("```").skip(1).step_by(2).collect()
}

/// Returns each of Python's `>>>` examples in `doc`, with its expected output.
pub(crate) fn doctests(doc: &str) -> Vec<&str> {
    doc.split(">>>").skip(1).filter_map(|rest| rest.split("\n\n").next()).collect()
}

/// Whether the Rust file `text` has the module `name` only for its tests.
pub(crate) fn declares_a_test_module(text: &str, name: &str) -> bool {
    let declaration = format!("mod {name};");
    if !text.contains(&declaration) {
        return false;
    }
    let Some(source) = Source::parse(".rs", text) else { return false };
    source.embedded().items.into_iter().any(|item| text[item.range].ends_with(&declaration))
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
        let plain = "fn f() {}\n";
        let tested = "fn g() {}\n#[cfg(test)]\nmod tests;";
        assert_eq!(with_tests_of("a.rs", plain, tested), "fn f() {}\n\n#[cfg(test)]\nmod tests;\n");
        assert_eq!(with_tests_of("a.rs", tested, plain), "fn g() {}\n");
        assert!(
            declares_a_test_module(tested, "tests")
                && !declares_a_test_module("mod tests;", "tests")
        );
    }
}
