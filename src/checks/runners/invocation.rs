//! A command that names its test runner itself, and so can be given more options.

use crate::checks::folder::file_name;
use crate::protocol::Command;

/// The test runners whose options we know.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Runner {
    Pytest,
    Unittest,
    Django,
    Cargo,
    Nextest,
    Go,
    Maven,
    Gradle,
    Bazel,
    Phpunit,
    Deno,
    Dart,
    Dotnet,
    Mix,
    Rails,
    Rspec,
}

/// The words in a row by which each is known.
const SIGNS: [(&str, Runner); 25] = [
    ("pytest", Runner::Pytest),
    ("-m unittest", Runner::Unittest),
    ("manage test", Runner::Django),
    ("manage.py test", Runner::Django),
    ("django test", Runner::Django),
    ("django-admin test", Runner::Django),
    ("cargo test", Runner::Cargo),
    ("nextest run", Runner::Nextest),
    ("go test", Runner::Go),
    ("mvn", Runner::Maven),
    ("mvnw", Runner::Maven),
    ("gradle", Runner::Gradle),
    ("gradlew", Runner::Gradle),
    ("bazel test", Runner::Bazel),
    ("bazelisk test", Runner::Bazel),
    ("phpunit", Runner::Phpunit),
    ("simple-phpunit", Runner::Phpunit),
    ("pest", Runner::Phpunit),
    ("deno test", Runner::Deno),
    ("dart test", Runner::Dart),
    ("flutter test", Runner::Dart),
    ("mix test", Runner::Mix),
    ("rails test", Runner::Rails),
    ("rspec", Runner::Rspec),
    ("dotnet test", Runner::Dotnet),
];

/// Whether these `words` of `dotnet test` are for its newer runner, which takes its target behind a
/// flag and refuses our options.
pub(super) fn is_the_newer_dotnet(words: &[&str]) -> bool {
    words.contains(&"--solution") || words.contains(&"--project")
}

/// A command, and the runner that it starts.
pub(super) struct Invocation {
    pub(super) runner: Runner,
    pub(super) command: Command,
    /// Where the runner's own arguments begin.
    start: usize,
}

impl Invocation {
    /// Finds the runner that `command` names, if it names one that takes our options.
    pub(super) fn of(command: &Command) -> Option<Self> {
        // A script's text is one argument, whose last word may well be a path.
        let names: Vec<_> = command
            .argv
            .iter()
            .map(|word| if word.contains(' ') { word } else { file_name(word) })
            .collect();
        for (sign, runner) in SIGNS {
            if runner == Runner::Dotnet && is_the_newer_dotnet(&names) {
                continue;
            }
            let sign: Vec<_> = sign.split(' ').collect();
            if let Some(position) = names.windows(sign.len()).position(|words| words == sign) {
                return Some(Self {
                    runner,
                    command: command.clone(),
                    start: position + sign.len(),
                });
            }
        }
        None
    }

    /// Returns the runner's own arguments.
    pub(super) fn arguments(&self) -> &[String] {
        &self.command.argv[self.start..]
    }

    /// Whether `word` is one of the runner's own arguments.
    pub(super) fn has(&self, word: &str) -> bool {
        self.arguments().iter().any(|argument| argument == word)
    }

    /// Adds `options` after the runner's own, and before any `--`.
    pub(super) fn add(&mut self, options: impl IntoIterator<Item: Into<String>>) {
        let own = self.arguments().iter().take_while(|word| *word != "--").count();
        let end = self.start + own;
        self.command.argv.splice(end..end, options.into_iter().map(Into::into));
    }

    /// Takes the `unwanted` arguments away, and adds `options`.
    pub(super) fn replace(&mut self, unwanted: &[&str], options: &[&str]) {
        let mut arguments = self.command.argv.split_off(self.start);
        arguments.retain(|word| !unwanted.contains(&word.as_str()));
        self.command.argv.extend(arguments);
        self.add(options.iter().copied());
    }
}
