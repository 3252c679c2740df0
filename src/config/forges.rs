//! Which forge a host is, and which token may be sent to it. Only the user can say, since a
//! repository could name any host.

use anyhow::{Context, Result};
use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;
use strum::IntoStaticStr;

use super::endpoint::{Address, is_loopback};
use super::{Settings, Source, Sourced};
use crate::protocol::GITHUB;

const GITHUB_API: &str = "https://api.github.com";

const ENTERPRISE_TOKENS: &[&str] = &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GITHUB_TOKENS: &[&str] = &["GH_TOKEN", "GITHUB_TOKEN"];
const ANY_GITHUB_TOKENS: &[&str] =
    &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const GITEA_TOKENS: &[&str] = &["GITEA_TOKEN", "FORGEJO_TOKEN"];

/// Every variable that can hold a forge's token.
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

/// The software that a forge runs, which decides the form of its API.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, IntoStaticStr)]
pub(crate) enum ForgeKind {
    #[serde(rename = "github", alias = "GitHub")]
    GitHub,
    #[serde(rename = "gitea", alias = "Gitea", alias = "forgejo", alias = "Forgejo")]
    Gitea,
}

impl ForgeKind {
    /// What a message calls it.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Everything that a request to a forge needs.
#[derive(Clone, Debug)]
pub(crate) struct ForgeAccess {
    pub(crate) kind: ForgeKind,
    /// The forge's host, with any port.
    pub(crate) host: String,
    pub(crate) api: Address,
    pub(crate) token: Option<Sourced<SecretString>>,
    /// The variable to suggest when there is no token.
    pub(crate) variable: &'static str,
}

impl Settings {
    /// Finds the API and the token of the forge at `site`, such as `https://github.com`. It gives
    /// nothing for a host that we do not know.
    pub(crate) fn forge(&self, site: &str) -> Result<Option<ForgeAccess>> {
        let url = Url::parse(site).with_context(|| format!("{site} is not an address"))?;
        let host = url.authority();
        let api_url = self.variables.first(&["GITHUB_API_URL"]);
        let listed_kind = self.listed_kind(host);

        let (kind, api, tokens) = if site == GITHUB {
            let api_url = api_url.unwrap_or(Source::Default.gives(GITHUB_API));
            (ForgeKind::GitHub, Address::parse(api_url)?, GITHUB_TOKENS)
        } else if listed_kind == Some(ForgeKind::Gitea) {
            (ForgeKind::Gitea, api_below(site, "v1")?, GITEA_TOKENS)
        } else if let Some(api_url) = api_url
            && is_the_api_of(api_url.value, host)
        {
            // A job in GitHub Actions is told its own server, and gets that server's token.
            (ForgeKind::GitHub, Address::parse(api_url)?, ANY_GITHUB_TOKENS)
        } else if listed_kind.is_none() {
            return Ok(None);
        } else if host.ends_with(".ghe.com") {
            // GitHub's own cloud for enterprises is laid out as github.com is.
            (ForgeKind::GitHub, api_at(&format!("https://api.{host}"))?, ANY_GITHUB_TOKENS)
        } else {
            (ForgeKind::GitHub, api_below(site, "v3")?, ENTERPRISE_TOKENS)
        };

        let token = self.key(tokens)?;
        Ok(Some(ForgeAccess { kind, host: host.to_owned(), api, token, variable: tokens[0] }))
    }

    /// The kind of forge that `config.toml` says is at `host`.
    fn listed_kind(&self, host: &str) -> Option<ForgeKind> {
        let (_, forge) =
            self.user.forges.iter().find(|(name, _)| name.eq_ignore_ascii_case(host))?;
        Some(forge.kind)
    }

    /// The sites that `config.toml` names.
    pub(crate) fn forge_sites(&self) -> impl Iterator<Item = String> {
        self.user.forges.keys().filter_map(|host| site_at(host))
    }

    /// Finds the site of the forge that git reaches over SSH at `host`.
    pub(crate) fn site_behind(&self, host: &str) -> Option<String> {
        let host = host.to_lowercase();
        for site in self.forge_sites() {
            if Url::parse(&site).is_ok_and(|url| url.host_str() == Some(&host)) {
                return Some(site);
            }
        }

        let site = site_at(if host == "ssh.github.com" { "github.com" } else { &host })?;
        let is_known = matches!(self.forge(&site), Ok(Some(_)));
        is_known.then_some(site)
    }
}

/// Makes a site's address from its host. It gives nothing if `host` is more than a host and a port.
pub(super) fn site_at(host: &str) -> Option<String> {
    if host.contains(['/', '@']) {
        return None;
    }
    let url = Url::parse(&format!("https://{host}")).ok()?;
    let scheme = if is_loopback(&url) { "http" } else { "https" };
    Some(format!("{scheme}://{}", url.authority()))
}

/// Whether `api_url` is on `host` itself, or on its `api.` subdomain.
fn is_the_api_of(api_url: &str, host: &str) -> bool {
    let Ok(url) = Url::parse(api_url) else { return false };
    url.authority() == host || url.authority().strip_prefix("api.") == Some(host)
}

fn api_below(site: &str, version: &str) -> Result<Address> {
    api_at(&format!("{}/api/{version}", site.trim_end_matches('/')))
}

fn api_at(url: &str) -> Result<Address> {
    Address::parse(Source::Flag("the forge's address").gives(url))
}
