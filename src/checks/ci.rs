//! What a project's own automation runs. It settles what the manifests leave open.
//!
//! The pipelines are those of GitHub and GitLab. A file that is not valid YAML counts as empty, and
//! gets a note.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::folder::Folder;
use super::shell;

const WORKFLOWS: &str = ".github/workflows";
const WORKFLOWS_READ: usize = 40;
const GITLAB_PIPELINE: &str = ".gitlab-ci.yml";

/// The keys under which a step or a job has its own commands.
const SCRIPT_KEYS: [&str; 2] = ["run", "script"];
/// The keys whose values name or describe a job, which can be named like a command that it does not
/// run. `reference` is GitLab's tag `!reference`, whose target is read where it is defined.
const LABEL_KEYS: [&str; 8] =
    ["name", "description", "id", "needs", "stage", "stages", "extends", "reference"];
/// A line with one of these words prepares or publishes something, and checks nothing.
const CHORES: [&str; 21] = [
    "sudo", "apt-get", "brew", "cd", "export", "git", "curl", "wget", "mkdir", "cp", "if", "fi",
    "for", "done", "set", "chmod", "install", "publish", "deploy", "release", "push",
];
/// A line with one of these in it is the likeliest to be a check.
const CHECK_WORDS: [&str; 4] = ["test", "check", "spec", "lint"];

/// The pipelines of one folder.
pub(super) struct Ci {
    settings: Vec<Setting>,
    /// For each file that cannot be read, what is wrong with it.
    notes: Vec<String>,
}

/// The pipelines that have been read, by folder. Each project of a repository asks for the same ones.
#[derive(Clone, Default)]
pub(super) struct CiCache(Rc<RefCell<HashMap<PathBuf, Rc<Ci>>>>);

impl CiCache {
    /// Lists what is wrong with the pipelines that detection has asked for.
    pub(super) fn notes(&self) -> BTreeSet<String> {
        self.0.borrow().values().flat_map(|ci| ci.notes.clone()).collect()
    }
}

/// A string in a pipeline.
struct Setting {
    /// The nearest key above it. The items of a list share the list's key.
    key: String,
    /// Lines that a backslash continues are joined.
    text: String,
}

impl Ci {
    /// Reads the pipelines that `folder` itself holds.
    pub(super) fn of(folder: &Folder) -> Rc<Self> {
        let mut cache = folder.ci_cache.0.borrow_mut();
        let ci = cache.entry(folder.relative.clone());
        Rc::clone(ci.or_insert_with(|| Rc::new(Self::read(folder))))
    }

    fn read(folder: &Folder) -> Self {
        let mut names = folder.join(WORKFLOWS).names();
        names.retain(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
        names.truncate(WORKFLOWS_READ);
        let mut paths: Vec<_> = names.iter().map(|name| format!("{WORKFLOWS}/{name}")).collect();
        paths.push(GITLAB_PIPELINE.into());

        let mut ci = Self { settings: Vec::new(), notes: Vec::new() };
        for path in &paths {
            match folder.parse(path, parse) {
                Ok(documents) => {
                    for document in documents.unwrap_or_default() {
                        ci.add_settings("", &document);
                    }
                }
                Err(note) => ci.notes.push(note),
            }
        }
        ci
    }

    /// Reads the pipelines of the whole repository that `folder` is in.
    pub(super) fn around(folder: &Folder) -> Rc<Self> {
        Self::of(&folder.upwards().last().unwrap_or_else(|| folder.clone()))
    }

    fn add_settings(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) if !LABEL_KEYS.contains(&key) => {
                self.settings.push(Setting { key: key.to_owned(), text: text.replace("\\\n", "") });
            }
            Value::Array(items) => {
                for item in items {
                    self.add_settings(key, item);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.add_settings(key, field);
                }
            }
            _ => {}
        }
    }

    /// Whether any step or job sets `key`.
    pub(super) fn sets(&self, key: &str) -> bool {
        self.settings.iter().any(|setting| setting.key == key)
    }

    /// Whether `text` appears in any command or other value.
    pub(super) fn mentions(&self, text: &str) -> bool {
        self.settings.iter().any(|setting| setting.text.contains(text))
    }

    /// Whether one command has all of `words`. A program may be given by its path.
    pub(super) fn runs(&self, words: &[&str]) -> bool {
        let commands = self.commands();
        commands.iter().any(|command| words.iter().all(|word| shell::has_word(command, word)))
    }

    /// Returns the commands, each as its words from the program on.
    pub(super) fn commands(&self) -> Vec<Vec<&str>> {
        // A command can also be in a matrix, a variable or an action's input, so every value is read
        // as one. Those that are not match nothing.
        self.settings.iter().flat_map(|setting| shell::commands(&setting.text)).collect()
    }
}

/// Parses the documents in a pipeline's file.
fn parse(text: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        // This keeps `!reference [.setup, script]` apart from a list of two commands.
        local_tags_as_maps: true,
        // GitLab allows a key to be repeated.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // A short commit hash such as `12e4567` reads as a number that is too large.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // Hundreds of jobs may share one anchor. The other limits still bound what aliases expand to.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    };
    // The parser's own message quotes the file over several lines.
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        match error.location() {
            Some(location) => format!("it is not valid YAML at line {}", location.line()),
            None => "it is not valid YAML".into(),
        }
    })
}

/// Lists the lines of the pipelines' scripts that could serve as checks, the likeliest first.
pub(crate) fn commands_in_ci(root: &Path) -> Vec<String> {
    let ci = Ci::of(&Folder::new(root));
    let scripts = ci.settings.iter().filter(|setting| SCRIPT_KEYS.contains(&setting.key.as_str()));

    let mut seen = HashSet::new();
    let mut lines = Vec::new();
    for line in scripts.flat_map(|script| script.text.lines()) {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        if could_be_a_check(&line) && seen.insert(line.clone()) {
            lines.push(line);
        }
    }
    lines.sort_by_key(|line| !CHECK_WORDS.iter().any(|word| line.contains(word)));
    lines
}

fn could_be_a_check(line: &str) -> bool {
    let words = shell::commands(line).concat();
    let needs_a_variable = line.contains('$');
    !words.is_empty() && !needs_a_variable && !words.iter().any(|word| CHORES.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::folder::fixture;

    const WORKFLOW: &str = ".github/workflows/ci.yml";

    fn read(path: &str, pipeline: &str) -> Ci {
        Ci::read(&Folder::new(fixture(&[(path, pipeline)]).path()))
    }

    /// The lines that `init` would offer as checks.
    fn offered(path: &str, pipeline: &str) -> Vec<String> {
        commands_in_ci(fixture(&[(path, pipeline)]).path())
    }

    #[test]
    fn anchors_and_merge_keys_are_followed() {
        let pipeline = "\
.steps: &steps
  - make unit
.image: &image {image: rust}
.defaults: &defaults
  script: [make lint]
unit:
  script:
    - *steps
    - make docs
lint:
  <<: *image
  <<: *defaults
other:
  <<: [*image, *defaults]
  script: make other
";
        assert_eq!(
            offered(GITLAB_PIPELINE, pipeline),
            ["make lint", "make unit", "make docs", "make other"]
        );
    }

    #[test]
    fn many_jobs_may_share_one_anchor() {
        let mut pipeline = ".base: &base {script: make test}\n".to_owned();
        for job in 0..300 {
            pipeline += &format!("job{job}: {{<<: *base}}\n");
        }
        assert_eq!(offered(GITLAB_PIPELINE, &pipeline), ["make test"]);
    }

    #[test]
    fn a_reference_is_no_command_and_its_target_is_read() {
        let pipeline = "\
.pytest:
  script: [make prepare]
unit:
  rules: !reference [.rules, rules]
  image: !custom rust
  script:
    - !reference [.pytest, script]
    - make test
again:
  script: !reference [unit, script]
";
        assert_eq!(offered(GITLAB_PIPELINE, pipeline), ["make test", "make prepare"]);
        assert!(!read(GITLAB_PIPELINE, pipeline).mentions(".pytest"));
    }

    #[test]
    fn a_command_is_read_in_every_style_of_scalar() {
        for scalar in [
            "cargo test --all-features # Slow.",
            "'cargo test --all-features'",
            "\"cargo test\\x20--all-features\"",
            "cargo test\n      --all-features",
            ">-\n      cargo test\n      --all-features",
            "|\n      # All of them.\n      cargo test --all-features",
            "|\n      cargo test \\\n        --all-features",
        ] {
            let workflow = format!("steps:\n  - run: {scalar}\n");
            let ci = read(WORKFLOW, &workflow);
            assert_eq!(ci.commands(), [["cargo", "test", "--all-features"]], "{scalar}");
            assert_eq!(offered(WORKFLOW, &workflow), ["cargo test --all-features"], "{scalar}");
        }
    }

    #[test]
    fn every_document_of_a_file_is_read() {
        let pipeline = "spec:\n  inputs:\n    stage:\n---\na:\n  script: make a\n---\n---\nb:\n  script: make b\n";
        assert_eq!(offered(GITLAB_PIPELINE, pipeline), ["make a", "make b"]);
    }

    #[test]
    fn a_bom_and_crlf_change_nothing() {
        let workflow =
            "\u{feff}steps:\r\n  - run: |\r\n      make \\\r\n        test\r\n      make docs\r\n";
        assert_eq!(offered(WORKFLOW, workflow), ["make test", "make docs"]);
    }

    #[test]
    fn odd_keys_and_values_do_not_hide_the_commands() {
        let pipeline = "\
on: [push]
variables: {COMMIT: 12e4567, LIMIT: .inf, EMPTY: ~, 3.10: a, 404: b, true: c}
unit:
  script: make old
unit:
  script: make test
";
        assert_eq!(offered(GITLAB_PIPELINE, pipeline), ["make test"]);
    }

    #[test]
    fn a_file_that_does_not_parse_gives_no_commands_and_spoils_no_other() {
        for broken in [
            "steps:\n  - run: make test\n  - run: [unclosed\n",
            "steps:\n  - run: make test\n  - run: *undefined\n",
            "run: make test\n---\nrun: 'unclosed\n",
        ] {
            assert!(read(WORKFLOW, broken).commands().is_empty(), "{broken}");
            let root = fixture(&[(WORKFLOW, broken), (GITLAB_PIPELINE, "a: {script: make lint}")]);
            assert_eq!(commands_in_ci(root.path()), ["make lint"], "{broken}");
        }
    }

    #[test]
    fn a_matrix_can_hold_a_command_and_a_name_or_a_comment_cannot() {
        let workflow = "\
jobs:
  stage:
    name: npm test
    needs: [pytest]
    strategy:
      matrix:
        command: [./mvnw verify]
    steps:
      # - run: rake test
      - run: ${{ matrix.command }}
        working-directory: api
";
        let ci = read(WORKFLOW, workflow);
        assert!(ci.runs(&["mvnw", "verify"]));
        assert!(ci.sets("working-directory"));
        for program in ["npm", "pytest", "rake"] {
            assert!(!ci.runs(&[program]), "{program}");
        }
        assert!(offered(WORKFLOW, workflow).is_empty());
    }
}
