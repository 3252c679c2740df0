//! Where credentials are kept, which no check can read.

use std::path::PathBuf;
use std::{fs, io};

use super::enclosure::Enclosure;
use super::paths::{expanded, place, real};
use super::purpose::Purpose;
use crate::process::Environment;
use crate::protocol::Command;

/// Where credentials are kept. The paths are written as [`place`] reads them.
const STORES: &str = "~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $XDG_DATA_HOME/keyrings \
    ~/Library/Keychains ~/.vault-token $XDG_CONFIG_HOME/op \
    ~/.aws $AWS_SHARED_CREDENTIALS_FILE ~/.azure $XDG_CONFIG_HOME/gcloud $XDG_CONFIG_HOME/doctl ~/.oci \
    ~/.kube $KUBECONFIG ~/.docker/config.json $XDG_CONFIG_HOME/containers/auth.json \
    ~/.terraform.d/credentials.tfrc.json $XDG_CONFIG_HOME/rclone ~/.pgpass ~/.my.cnf \
    ~/.git-credentials $XDG_CONFIG_HOME/git/credentials $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR \
    $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/tea ~/.pypirc ~/.gem/credentials \
    $XDG_CACHE_HOME/huggingface/token \
    ~/.codex $CODEX_HOME ~/.claude ~/.claude.json $CLAUDE_CONFIG_DIR ~/.gemini \
    $XDG_DATA_HOME/opencode $XDG_CONFIG_HOME/github-copilot \
    ~/.mozilla $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium ~/.bash_history ~/.zsh_history";
/// The logins to package registries, which an install may read.
const REGISTRY_LOGINS: &str = "~/.netrc $CARGO_HOME/credentials.toml $CARGO_HOME/credentials";
const NPM_SETTINGS: &str = "~/.npmrc";

/// Every store that a check cannot read, as a person would name it.
pub(super) fn named(environment: &Environment) -> Vec<PathBuf> {
    let all = STORES.split(' ').chain(REGISTRY_LOGINS.split(' '));
    all.filter_map(|store| place(store, environment)).collect()
}

/// Where the stores that exist really are, and what the links in them lead to.
pub(super) fn hidden(environment: &Environment, purpose: Purpose) -> Vec<PathBuf> {
    let mut stores: Vec<_> = STORES.split(' ').collect();
    if purpose == Purpose::Check {
        stores.extend(REGISTRY_LOGINS.split(' '));
    }
    let mut hidden = Vec::new();
    for store in stores.into_iter().filter_map(|store| place(store, environment)) {
        let Ok(store) = store.canonicalize() else { continue };
        // A manager of dotfiles links single files. A link to a folder may lead anywhere.
        for entry in fs::read_dir(&store).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && entry.path().is_file() {
                hidden.push(real(&entry.path()));
            }
        }
        hidden.push(store);
    }
    // A variable such as `KUBECONFIG=/dev/null` names no store.
    hidden.retain(|store| !store.starts_with("/dev") && !expanded("~").starts_with(store));
    hidden
}

/// Hides `~/.npmrc` if it holds a login, and gives npm and pnpm a copy without that. Yarn 1 does
/// not start unless it can read the file itself.
pub(super) fn hide_npms_login(
    command: &Command,
    enclosure: &mut Enclosure,
    environment: Environment,
) -> io::Result<Environment> {
    let file = real(&expanded(NPM_SETTINGS));
    let settings = fs::read_to_string(&file).unwrap_or_default();
    let runs_yarn = command.argv.iter().any(|word| word.contains("yarn"));
    let is_opened = enclosure.read.contains(&file) || enclosure.may_write(&file);
    if runs_yarn || is_opened || !settings.lines().any(is_a_login) {
        return Ok(environment);
    }

    enclosure.hidden.push(file);
    if ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].iter().any(|name| environment.has(name)) {
        return Ok(environment);
    }

    let rest: Vec<_> = settings.lines().filter(|line| !is_a_login(line)).collect();
    let copy = enclosure.temporary.join("npmrc");
    fs::write(&copy, rest.join("\n"))?;
    Ok(environment.with("NPM_CONFIG_USERCONFIG", copy))
}

fn is_a_login(line: &str) -> bool {
    line.contains("_auth") || line.contains("_password")
}
