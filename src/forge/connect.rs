//! From a repository's address to its API, with the token that belongs to that host.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::gitea::Gitea;
use super::github::GitHub;
use super::{Api, Forge, KnownReplies};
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
    pub(crate) fn to(repository: &ForgeRepo, settings: &Settings, job: &Job) -> Result<Self> {
        let access = with_a_token(known(repository, settings)?);
        let ForgeAccess { host, variable, kind, .. } = &access;
        let or_else = if *kind == ForgeKind::GitHub { ", or run `gh auth login`" } else { "" };
        ensure!(
            access.token.is_some(),
            "a pull request on {host} needs a token; set {variable}{or_else}"
        );
        let forge: &dyn Forge = if *kind == ForgeKind::GitHub { &GitHub } else { &Gitea };
        let mut api = Api::new(access, repository, job)?;
        api.patience = PATIENCE;
        let trusted_reviewers = settings.trusted_reviewers().to_vec();
        Ok(Self { api, forge, repository: repository.clone(), trusted_reviewers })
    }

    /// For a run that asks the same things again and again.
    pub(crate) fn remembering(mut self, known: &KnownReplies) -> Self {
        self.api.known = known.clone();
        self
    }
}

pub(super) fn known(repository: &ForgeRepo, settings: &Settings) -> Result<ForgeAccess> {
    let host = repository.site.split('/').nth(2).unwrap_or_default();
    settings.forge(&repository.site)?.with_context(|| {
        format!(
            "{host} is not a forge that dev-agent knows; add [forges.\"{host}\"] to config.toml, \
             with kind = \"github\" or kind = \"gitea\""
        )
    })
}

/// Fails for a task that is the address of an issue which could not be read.
pub(crate) fn require_a_known_host(task: &str, settings: &Settings) -> Result<()> {
    IssueRef::parse(task).map_or(Ok(()), |issue| known(&issue.repository(), settings).map(drop))
}

/// Whether `task` is an issue's address, and there is a token for its host.
pub(crate) fn has_a_token(task: &str, settings: &Settings) -> bool {
    let access = IssueRef::parse(task).and_then(|it| known(&it.repository(), settings).ok());
    access.is_some_and(|access| with_a_token(access).token.is_some())
}

pub(super) fn with_a_token(mut access: ForgeAccess) -> ForgeAccess {
    if access.token.is_none() && access.kind == ForgeKind::GitHub {
        // With these in sight, it could answer with the token of another host.
        let environment = Environment::hiding(FORGE_TOKENS.map(str::to_owned));
        let gh = Tool::new("gh", Path::new("/"), &environment);
        let gh = gh.args(["auth", "token", "--hostname", &access.host]).limit(4096);
        let said = gh.deadline(Duration::from_secs(10)).run().ok().filter(|it| it.status.success());
        let token = said.map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
        let token = token.filter(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_graphic()));
        access.token = token.map(|it| Source::Program("the token of `gh`").gives(it.into()));
    }
    access
}
