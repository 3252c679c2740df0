//! The folders outside a project that its tools must be able to write.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::paths::{expanded, place};
use super::purpose::Purpose;
use crate::process::Environment;
use crate::protocol::Command;

/// How many folders of a project are looked into for the signs of a tool.
const FOLDERS_READ: usize = 100;

/// A family of tools. Each field is a list of words, and paths are written as [`place`] reads them.
struct Tools {
    /// The names of its programs and of its projects' files, or their extensions.
    signs: &'static str,
    /// What it cannot start without. These are made for a project that shows one of the signs.
    needed: &'static str,
    /// What it may write, if that is there.
    optional: &'static str,
    /// What only an install may write.
    installs: &'static str,
}

const TOOLS: [Tools; 17] = [
    Tools {
        signs: "cargo Cargo.toml",
        needed: "$CARGO_HOME/registry $CARGO_HOME/git $CARGO_TARGET_DIR $CARGO_BUILD_TARGET_DIR \
                 $CARGO_BUILD_BUILD_DIR",
        optional: "$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate \
                   $RUSTUP_HOME/toolchains $RUSTUP_HOME/downloads $RUSTUP_HOME/tmp \
                   $RUSTUP_HOME/update-hashes $XDG_CACHE_HOME/sccache $SCCACHE_DIR",
        installs: "",
    },
    Tools {
        signs: "go go.mod go.work",
        needed: "$XDG_CACHE_HOME/go-build $GOCACHE $GOPATH/pkg $GOMODCACHE",
        optional: "$GOTMPDIR $XDG_CACHE_HOME/golangci-lint $XDG_CACHE_HOME/staticcheck",
        installs: "",
    },
    Tools {
        signs: "npm npx package.json",
        needed: "~/.npm $npm_config_cache $NPM_CONFIG_CACHE",
        optional: "$XDG_CACHE_HOME/node-gyp $XDG_CACHE_HOME/typescript $XDG_CACHE_HOME/prisma",
        installs: "$XDG_CACHE_HOME/ms-playwright $XDG_CACHE_HOME/Cypress $XDG_CACHE_HOME/puppeteer \
                   $XDG_CACHE_HOME/electron",
    },
    Tools {
        signs: "pnpm pnpm-lock.yaml",
        needed: "$XDG_DATA_HOME/pnpm $PNPM_HOME $XDG_CACHE_HOME/pnpm $XDG_STATE_HOME/pnpm \
                 $XDG_CACHE_HOME/node $COREPACK_HOME",
        optional: "~/.pnpm-store ~/Library/pnpm",
        installs: "",
    },
    Tools {
        signs: "yarn yarn.lock",
        needed: "$XDG_CACHE_HOME/yarn $YARN_CACHE_FOLDER ~/.yarn/berry $XDG_CACHE_HOME/node \
                 $COREPACK_HOME",
        optional: "$XDG_DATA_HOME/yarn",
        installs: "",
    },
    Tools { signs: "bun bun.lock bun.lockb", needed: "~/.bun/install", optional: "", installs: "" },
    Tools {
        signs: "deno deno.json deno.jsonc",
        needed: "$XDG_CACHE_HOME/deno $DENO_DIR",
        optional: "",
        installs: "",
    },
    Tools {
        signs: "uv uvx uv.lock",
        needed: "$XDG_CACHE_HOME/uv $UV_CACHE_DIR $XDG_DATA_HOME/uv/python $UV_PYTHON_INSTALL_DIR \
                 $UV_PROJECT_ENVIRONMENT",
        optional: "",
        installs: "",
    },
    Tools {
        signs: "poetry poetry.lock",
        needed: "$XDG_CACHE_HOME/pypoetry $POETRY_CACHE_DIR $XDG_DATA_HOME/virtualenv",
        optional: "$XDG_CACHE_HOME/virtualenv",
        installs: "",
    },
    Tools {
        signs: "pdm pdm.lock hatch tox nox",
        needed: "$XDG_CACHE_HOME/pdm $XDG_STATE_HOME/pdm $XDG_CACHE_HOME/hatch $XDG_DATA_HOME/hatch",
        optional: "$XDG_CACHE_HOME/pip $PIP_CACHE_DIR $XDG_CACHE_HOME/pre-commit",
        installs: "$VIRTUAL_ENV $CONDA_PREFIX $XDG_DATA_HOME/virtualenvs",
    },
    Tools {
        signs: "mvn mvnw pom.xml",
        needed: "~/.m2/repository ~/.m2/wrapper",
        optional: "",
        installs: "",
    },
    Tools {
        signs: "gradle gradlew build.gradle build.gradle.kts",
        needed: "$GRADLE_USER_HOME",
        optional: "~/.konan ~/.android/cache $XDG_DATA_HOME/kotlin",
        installs: "",
    },
    Tools {
        signs: "bundle Gemfile",
        needed: "~/.bundle/cache",
        optional: "$XDG_CACHE_HOME/gem $XDG_CACHE_HOME/rubocop_cache",
        installs: "$GEM_HOME $BUNDLE_PATH ~/.gem/ruby $XDG_DATA_HOME/gem ~/.rbenv/versions \
                   ~/.rbenv/shims ~/.rvm/gems ~/.asdf/installs $XDG_DATA_HOME/mise/installs /var/lib/gems",
    },
    Tools {
        signs: "composer composer.json",
        needed: "$XDG_CACHE_HOME/composer $COMPOSER_CACHE_DIR",
        optional: "~/.composer/cache",
        installs: "",
    },
    Tools {
        signs: "mix mix.exs",
        needed: "~/.mix $MIX_HOME ~/.hex $HEX_HOME",
        optional: "$XDG_CACHE_HOME/rebar3 $XDG_CACHE_HOME/elixir_make",
        installs: "",
    },
    Tools {
        signs: "dotnet sln csproj fsproj",
        needed: "~/.dotnet ~/.nuget/packages $NUGET_PACKAGES $XDG_DATA_HOME/NuGet",
        optional: "",
        installs: "",
    },
    Tools {
        signs: "dart flutter pubspec.yaml",
        needed: "~/.pub-cache $PUB_CACHE ~/.dart-tool",
        optional: "$FLUTTER_ROOT/bin/cache",
        installs: "",
    },
];

/// Any project's commands may write these, if they are there.
const FOR_ANY_PROJECT: &str = "$XDG_CACHE_HOME/ccache ~/.ccache $CCACHE_DIR $XDG_CACHE_HOME/mise \
    $XDG_STATE_HOME/mise $XDG_CACHE_HOME/fontconfig $XDG_CACHE_HOME/clang ~/.swiftpm \
    $XDG_CACHE_HOME/org.swift.swiftpm";

/// Returns the caches that `command` may write when it runs in `dir`. Those that it is likely to
/// need are made.
pub(super) fn of(
    command: &Command,
    dir: &Path,
    environment: &Environment,
    purpose: Purpose,
) -> Vec<PathBuf> {
    let signs = signs_of(command, dir);
    let mut caches = places(FOR_ANY_PROJECT, environment);
    for tools in &TOOLS {
        let needed = places(tools.needed, environment);
        if tools.signs.split(' ').any(|sign| signs.contains(sign)) {
            for cache in &needed {
                // If it cannot be made, the tool could not have made it either.
                let _ = fs::create_dir_all(cache);
            }
        }
        caches.extend(needed);
        caches.extend(places(tools.optional, environment));
        if purpose == Purpose::Install {
            caches.extend(places(tools.installs, environment));
        }
    }

    caches.extend(cargos_shared_output(environment));
    // A variable that names the home folder, or one above it, names no cache.
    caches.retain(|cache| cache.exists() && !expanded("~").starts_with(cache));
    caches
}

fn places(list: &str, environment: &Environment) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for entry in list.split_whitespace() {
        places.extend(place(entry, environment));
        if cfg!(target_os = "macos")
            && let Some(name) = entry.strip_prefix("$XDG_CACHE_HOME/")
        {
            places.push(expanded("~/Library/Caches").join(name));
        }
    }
    places
}

/// The words of `command`, and the names and extensions of what is in `dir` and one level below it.
fn signs_of(command: &Command, dir: &Path) -> HashSet<String> {
    let words = command.argv.iter().flat_map(|argument| argument.split([' ', '/']));
    let mut signs: HashSet<_> = words.map(str::to_owned).collect();

    let is_the_projects = |entry: &fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != "node_modules"
    };
    let folders = entries_of(dir).filter(is_the_projects).take(FOLDERS_READ);
    let one_level_below = folders.flat_map(|folder| entries_of(&folder.path()).take(FOLDERS_READ));
    for entry in entries_of(dir).chain(one_level_below) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| !kind.is_dir()) {
            if let Some((_, extension)) = name.rsplit_once('.') {
                signs.insert(extension.to_owned());
            }
            signs.insert(name);
        }
    }
    signs
}

/// What `folder` holds, or nothing if it cannot be read.
fn entries_of(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The folders to which the person's own settings for Cargo send every project's output.
fn cargos_shared_output(environment: &Environment) -> Vec<PathBuf> {
    let file = place("$CARGO_HOME/config.toml", environment).unwrap_or_default();
    let text = fs::read_to_string(file).unwrap_or_default();
    let Ok(settings) = text.parse::<toml::Table>() else { return Vec::new() };
    let folder = |key: &str| Some(PathBuf::from(settings.get("build")?.get(key)?.as_str()?));
    let folders = ["target-dir", "build-dir"].into_iter().filter_map(folder);
    folders.filter(|folder| folder.is_absolute()).collect()
}
