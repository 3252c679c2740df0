//! From a repository's address to its API, with the token that belongs to that host.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use super::gitea::Gitea;
use super::github::GitHub;
use super::{Api, Forge, ReplyCache};
use crate::config::{FORGE_TOKENS, ForgeAccess, ForgeKind, Settings, Source};
use crate::job::Job;
use crate::process::{Environment, Tool};
use crate::protocol::{ForgeRepo, IssueRef};

/// A rate limit that lasts longer than this pauses the run.
const PATIENCE: Duration = Duration::from_secs(120);

/// One repository on its forge.
pub(crate) struct Connection {
    pub(super) api: Api,
    pub(super) forge: &'static dyn Forge,
    pub(super) repository: ForgeRepo,
    /// Those whose comments go to a builder, whatever their rights.
    pub(super) trusted_reviewers: Vec<String>,
}

impl Connection {
    /// Prepares to talk to the forge of `repository`. It fails if there is no token for that.
    pub(crate) fn to(repository: &ForgeRepo, settings: &Settings, job: &Job) -> Result<Self> {
        let access = with_gh_token(access_to(repository, settings)?);
        let ForgeAccess { host, variable, kind, .. } = &access;
        let alternative = match kind {
            ForgeKind::GitHub => ", or run `gh auth login`",
            ForgeKind::Gitea => "",
        };
        ensure!(
            access.token.is_some(),
            "a pull request on {host} needs a token; set {variable}{alternative}"
        );

        let forge: &dyn Forge = match kind {
            ForgeKind::GitHub => &GitHub,
            ForgeKind::Gitea => &Gitea,
        };
        let mut api = Api::new(access, repository, job)?;
        api.patience = PATIENCE;
        let trusted_reviewers = settings.trusted_reviewers().to_vec();
        Ok(Self { api, forge, repository: repository.clone(), trusted_reviewers })
    }

    /// Shares a cache of replies, for a run that asks the same things again and again.
    pub(crate) fn remembering(mut self, known: &ReplyCache) -> Self {
        self.api.known = known.clone();
        self
    }
}

/// Finds how to reach the forge of `repository`, and fails if its host is not a known one.
pub(super) fn access_to(repository: &ForgeRepo, settings: &Settings) -> Result<ForgeAccess> {
    let host = repository.site.split('/').nth(2).unwrap_or_default();
    settings.forge(&repository.site)?.with_context(|| {
        format!(
            "{host} is not a forge that dev-agent knows; add [forges.\"{host}\"] to config.toml, \
             with kind = \"github\" or kind = \"gitea\""
        )
    })
}

/// Fails if `task` is the address of an issue on a host that we do not know.
pub(crate) fn require_a_known_host(task: &str, settings: &Settings) -> Result<()> {
    if let Some(issue) = IssueRef::parse(task) {
        access_to(&issue.repository(), settings)?;
    }
    Ok(())
}

/// Whether `task` is an issue's address, and there is a token for its host.
pub(crate) fn has_a_token(task: &str, settings: &Settings) -> bool {
    let Some(issue) = IssueRef::parse(task) else { return false };
    access_to(&issue.repository(), settings)
        .is_ok_and(|access| with_gh_token(access).token.is_some())
}

/// Adds the token of `gh`, where no variable gave one for a GitHub host.
pub(super) fn with_gh_token(mut access: ForgeAccess) -> ForgeAccess {
    if access.token.is_none()
        && access.kind == ForgeKind::GitHub
        && let Some(token) = ask_gh_for_a_token(&access.host)
    {
        access.token = Some(Source::Program("the token of `gh`").gives(token));
    }
    access
}

fn ask_gh_for_a_token(host: &str) -> Option<SecretString> {
    // With these variables set, `gh` could answer with the token of another host.
    let environment = Environment::hiding(FORGE_TOKENS.map(str::to_owned));
    let output = Tool::new("gh", Path::new("/"), &environment)
        .args(["auth", "token", "--hostname", host])
        .limit(4096)
        .deadline(Duration::from_secs(10))
        .run()
        .ok()?;
    if !output.status.success() {
        return None;
    }

    let stdout = String::from_utf8_lossy(&output.stdout);
    let token = stdout.trim();
    let is_valid = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    is_valid.then(|| token.into())
}
