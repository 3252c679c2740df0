//! Which forge a host is, and which token may be sent to it. Only the user can say, since a
//! repository could name any host.

use anyhow::{Context, Result};
use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;

use super::endpoint::{Address, is_loopback};
use super::{Settings, Source, Sourced};
use crate::protocol::GITHUB;

const GITHUB_API: &str = "https://api.github.com";
/// Those of GitHub Enterprise Server, of github.com, and of Gitea, two of each.
pub(crate) const FORGE_TOKENS: [&str; 6] = [
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
];

/// One host's table under `[forges]`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForgeSettings {
    kind: ForgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) enum ForgeKind {
    #[serde(rename = "github", alias = "GitHub")]
    GitHub,
    #[serde(rename = "gitea", alias = "Gitea", alias = "forgejo", alias = "Forgejo")]
    Gitea,
}

#[derive(Clone, Debug)]
pub(crate) struct ForgeAccess {
    pub(crate) kind: ForgeKind,
    /// With any port.
    pub(crate) host: String,
    pub(crate) api: Address,
    pub(crate) token: Option<Sourced<SecretString>>,
    /// The one to name when there is no token.
    pub(crate) variable: &'static str,
}

impl Settings {
    /// The forge at `site`, such as `https://github.com`, if it is one that we know.
    pub(crate) fn forge(&self, site: &str) -> Result<Option<ForgeAccess>> {
        let url = Url::parse(site).with_context(|| format!("{site} is not an address"))?;
        let (host, given) = (url.authority(), self.variables.first(&["GITHUB_API_URL"]));
        let below = |path: &str| {
            let api = format!("{}/api/{path}", site.trim_end_matches('/'));
            Address::parse(Source::Flag("the forge's address").gives(&api))
        };
        let listed = self.user.forges.iter().find(|(name, _)| name.eq_ignore_ascii_case(host));
        // A job in GitHub Actions is told its own server, and gets that server's token.
        let is_given = |given: &Sourced<&str>| {
            Url::parse(given.value).is_ok_and(|api| {
                api.authority() == host || api.authority().strip_prefix("api.") == Some(host)
            })
        };
        let (kind, api, tokens) = match (listed.map(|(_, it)| it.kind), given.filter(is_given)) {
            _ if site == GITHUB => {
                let api = Address::parse(given.unwrap_or(Source::Default.gives(GITHUB_API)))?;
                (ForgeKind::GitHub, api, &FORGE_TOKENS[2..4])
            }
            (Some(ForgeKind::Gitea), _) => (ForgeKind::Gitea, below("v1")?, &FORGE_TOKENS[4..]),
            (_, Some(api)) => (ForgeKind::GitHub, Address::parse(api)?, &FORGE_TOKENS[..4]),
            // GitHub's own cloud for enterprises is laid out as github.com is.
            (Some(ForgeKind::GitHub), _) if host.ends_with(".ghe.com") => {
                let api = Address::parse(
                    Source::Flag("the forge's address").gives(&format!("https://api.{host}")),
                )?;
                (ForgeKind::GitHub, api, &FORGE_TOKENS[..4])
            }
            (Some(ForgeKind::GitHub), _) => (ForgeKind::GitHub, below("v3")?, &FORGE_TOKENS[..2]),
            (None, None) => return Ok(None),
        };
        let (host, token) = (host.to_owned(), self.key(tokens)?);
        Ok(Some(ForgeAccess { kind, host, api, token, variable: tokens[0] }))
    }

    /// The sites that `config.toml` names.
    pub(crate) fn forge_sites(&self) -> impl Iterator<Item = String> {
        self.user.forges.keys().filter_map(|host| site_at(host))
    }

    /// The site of the forge that git reaches over SSH at `host`.
    pub(crate) fn site_behind(&self, host: &str) -> Option<String> {
        let host = host.to_lowercase();
        let has_it = |site: &String| Url::parse(site).is_ok_and(|it| it.host_str() == Some(&host));
        let usual = site_at(if host == "ssh.github.com" { "github.com" } else { &host });
        let usual = usual.filter(|site| self.forge(site).is_ok_and(|it| it.is_some()));
        self.forge_sites().find(has_it).or(usual)
    }
}

/// Nothing if `host` is more than a host and a port.
pub(super) fn site_at(host: &str) -> Option<String> {
    let url = Url::parse(&format!("https://{host}")).ok().filter(|_| !host.contains(['/', '@']))?;
    Some(format!("{}://{}", if is_loopback(&url) { "http" } else { "https" }, url.authority()))
}
