//! A detector for each ecosystem. Each looks at one folder, and starts no program.

mod cargo;
mod cmake;
mod dart;
mod deno;
mod dotnet;
mod elixir;
mod go;
mod jvm;
mod meson;
pub(super) mod node;
mod php;
pub(super) mod python;
mod ruby;
mod swift;
pub(super) mod tasks;
mod tox;

use super::folder::Folder;
use crate::protocol::{Check, Command, Project};

/// Each list is of names between spaces. In a file's name, `*` can stand for the start.
#[derive(Clone, Copy)]
pub(super) struct Ecosystem {
    /// The prefix that its checks take when their plain name is in use.
    pub(super) name: &'static str,
    pub(super) detect: fn(&Folder) -> Detected,
    pub(super) manifests: &'static str,
    /// The files that mark a folder which the tests of the project above it do not reach.
    pub(super) stands_apart: &'static str,
    /// Those of the source files that its tests cover.
    pub(super) extensions: &'static str,
    /// It counts only where no earlier one has a test.
    pub(super) is_a_fallback: bool,
}

const fn of(
    name: &'static str,
    detect: fn(&Folder) -> Detected,
    [manifests, stands_apart, extensions]: [&'static str; 3],
) -> Ecosystem {
    Ecosystem { name, detect, manifests, stands_apart, extensions, is_a_fallback: false }
}

const SCRIPTS: &str = "js mjs cjs jsx ts mts cts tsx vue svelte";
const NATIVE: &str = "c cc cpp cxx h hh hpp m mm";

#[rustfmt::skip]
pub(super) static ECOSYSTEMS: [Ecosystem; 14] = [
    of("node", node::detect, ["package.json", "package-lock.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb", SCRIPTS]),
    of("cargo", cargo::detect, ["Cargo.toml", "Cargo.lock", "rs"]),
    of("python", python::detect, ["pyproject.toml setup.py requirements.txt manage.py", "uv.lock poetry.lock pdm.lock", "py pyx"]),
    of("go", go::detect, ["go.mod", "go.mod", "go"]),
    of("jvm", jvm::detect, ["pom.xml build.gradle build.gradle.kts", "gradlew mvnw", "java kt groovy scala"]),
    of("ruby", ruby::detect, ["Gemfile", "Gemfile", "rb"]),
    of("php", php::detect, ["composer.json", "composer.lock", "php"]),
    of("dotnet", dotnet::detect, ["*.sln *.slnx *.csproj *.fsproj", "", "cs fs vb"]),
    of("elixir", elixir::detect, ["mix.exs", "mix.lock", "ex exs erl"]),
    of("swift", swift::detect, ["Package.swift", "Package.swift", "swift c h"]),
    of("dart", dart::detect, ["pubspec.yaml", "pubspec.yaml", "dart"]),
    Ecosystem { is_a_fallback: true, ..of("deno", deno::detect, ["deno.json deno.jsonc", "", SCRIPTS]) },
    Ecosystem { is_a_fallback: true, ..of("cmake", cmake::detect, ["CMakeLists.txt", "", NATIVE]) },
    Ecosystem { is_a_fallback: true, ..of("meson", meson::detect, ["meson.build", "", NATIVE]) },
];

/// Where CMake and Meson build, so that a person's own build folder is left alone.
const BUILD_FOLDER: &str = "build-dev-agent";

pub(super) fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it.strip_prefix('*').map_or(it == name, |end| name.ends_with(end)))
}

/// A project whose one check is `test`.
fn tested_by(test: Command, install: &str) -> Project {
    let install = Some(command(install)).filter(|it| !it.argv.is_empty());
    Project { install: install.into_iter().collect(), ..project([("test", test)]) }
}

/// What a detector found, which is nothing outside its ecosystem, or what is wrong with a manifest.
pub(super) type Detected = Result<Project, String>;

/// Outside Node only `test` is required, and any other check is a suggestion.
fn project(checks: impl IntoIterator<Item = (&'static str, Command)>) -> Project {
    let check = |(name, command): (&str, _)| Check::new(name, command);
    let checks: Vec<_> = checks.into_iter().map(check).collect();
    let required = checks.iter().map(|check| check.name.clone()).filter(|name| name == "test");
    Project { required: required.collect(), checks, ..Project::default() }
}

/// A command whose words hold no spaces.
pub(super) fn command(line: &str) -> Command {
    Command::new(line.split_whitespace())
}
