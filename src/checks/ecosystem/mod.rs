//! A detector for each ecosystem. Each looks at one folder, and starts no program.
//!
//! [`ECOSYSTEMS`] lists them in the order that they are tried. A new one is a file with a `detect`
//! function, and a row there. Make and just belong to no ecosystem, and are in [`tasks`].

mod cargo;
mod cmake;
mod dart;
mod deno;
mod dotnet;
mod elixir;
mod go;
mod hatch;
mod jvm;
mod meson;
pub(super) mod node;
mod nox;
mod php;
pub(super) mod python;
mod ruby;
mod swift;
pub(super) mod tasks;
mod tox;

use super::folder::Folder;
use crate::protocol::{Check, Command, Project};

/// A language's build tool or package manager, and how its projects are recognised.
pub(super) struct Ecosystem {
    /// The prefix that its checks take when their plain name is in use.
    pub(super) name: &'static str,
    pub(super) detect: fn(&Folder) -> Detected,
    /// The files that make a folder one of its projects. A `*` can stand for the start of a name.
    pub(super) manifests: &'static [&'static str],
    /// The files that mark a folder which the tests of the project above it do not reach.
    pub(super) standalone_markers: &'static [&'static str],
    /// The extensions of the source files that its tests cover.
    pub(super) extensions: &'static [&'static str],
    /// Whether it counts only where no earlier one has a test.
    pub(super) is_a_fallback: bool,
}

const JAVASCRIPT_EXTENSIONS: &[&str] =
    &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte"];
const C_EXTENSIONS: &[&str] = &["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "m", "mm"];

/// Every ecosystem that we detect, in the order to try them.
pub(super) static ECOSYSTEMS: [Ecosystem; 14] = [
    Ecosystem {
        name: "node",
        detect: node::detect,
        manifests: &["package.json"],
        standalone_markers: &[
            "package-lock.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
            "bun.lockb",
        ],
        extensions: JAVASCRIPT_EXTENSIONS,
        is_a_fallback: false,
    },
    Ecosystem {
        name: "cargo",
        detect: cargo::detect,
        manifests: &["Cargo.toml"],
        standalone_markers: &["Cargo.lock"],
        extensions: &["rs"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "python",
        detect: python::detect,
        manifests: &["pyproject.toml", "setup.py", "requirements.txt", "manage.py"],
        standalone_markers: &["uv.lock", "poetry.lock", "pdm.lock"],
        extensions: &["py", "pyx"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "go",
        detect: go::detect,
        manifests: &["go.mod"],
        standalone_markers: &["go.mod"],
        extensions: &["go"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "jvm",
        detect: jvm::detect,
        manifests: &["pom.xml", "build.gradle", "build.gradle.kts"],
        standalone_markers: &["gradlew", "mvnw"],
        extensions: &["java", "kt", "groovy", "scala"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "ruby",
        detect: ruby::detect,
        manifests: &["Gemfile"],
        standalone_markers: &["Gemfile"],
        extensions: &["rb"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "php",
        detect: php::detect,
        manifests: &["composer.json"],
        standalone_markers: &["composer.lock"],
        extensions: &["php"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "dotnet",
        detect: dotnet::detect,
        manifests: &["*.sln", "*.slnx", "*.csproj", "*.fsproj"],
        standalone_markers: &[],
        extensions: &["cs", "fs", "vb"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "elixir",
        detect: elixir::detect,
        manifests: &["mix.exs"],
        standalone_markers: &["mix.lock"],
        extensions: &["ex", "exs", "erl"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "swift",
        detect: swift::detect,
        manifests: &["Package.swift"],
        standalone_markers: &["Package.swift"],
        extensions: &["swift", "c", "h"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "dart",
        detect: dart::detect,
        manifests: &["pubspec.yaml"],
        standalone_markers: &["pubspec.yaml"],
        extensions: &["dart"],
        is_a_fallback: false,
    },
    Ecosystem {
        name: "deno",
        detect: deno::detect,
        manifests: &["deno.json", "deno.jsonc"],
        standalone_markers: &[],
        extensions: JAVASCRIPT_EXTENSIONS,
        is_a_fallback: true,
    },
    Ecosystem {
        name: "cmake",
        detect: cmake::detect,
        manifests: &["CMakeLists.txt"],
        standalone_markers: &[],
        extensions: C_EXTENSIONS,
        is_a_fallback: true,
    },
    Ecosystem {
        name: "meson",
        detect: meson::detect,
        manifests: &["meson.build"],
        standalone_markers: &[],
        extensions: C_EXTENSIONS,
        is_a_fallback: true,
    },
];

/// Where CMake and Meson build, so that a person's own build folder is left alone.
const BUILD_FOLDER: &str = "build-dev-agent";

/// Whether the file `name` matches one of `patterns`, in which a `*` can stand for the start.
pub(super) fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_prefix('*') {
        Some(ending) => name.ends_with(ending),
        None => *pattern == name,
    })
}

/// Makes a project whose one check is `test`, and that needs no install.
fn tested_by(test: Command) -> Project {
    project([("test", test)])
}

/// Makes a project whose one check is `test`, and whose dependencies `install` fetches.
fn installed_and_tested_by(install: Command, test: Command) -> Project {
    Project { install: vec![install], ..tested_by(test) }
}

/// What a detector found, which is nothing outside its ecosystem, or what is wrong with a manifest.
pub(super) type Detected = Result<Project, String>;

/// Makes a project of named `checks`. Only `test` is required, and any other is a suggestion.
fn project(checks: impl IntoIterator<Item = (&'static str, Command)>) -> Project {
    let mut project = Project::default();
    for (name, command) in checks {
        if name == "test" {
            project.required.push(name.to_owned());
        }
        project.checks.push(Check::new(name, command));
    }
    project
}

/// Has `command` run through `env` with `variables`, each written as `NAME=value`, if there are any.
pub(super) fn prepend_variables(command: &mut Command, variables: Vec<String>) {
    if !variables.is_empty() {
        command.argv.splice(..0, variables);
        command.argv.insert(0, "env".to_owned());
    }
}

/// Splits `line` into a command. None of its words can hold a space.
pub(super) fn command(line: &str) -> Command {
    Command::new(line.split_whitespace())
}
