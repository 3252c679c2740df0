//! Where a request goes, and the key that goes with it.

use std::net::IpAddr;

use anyhow::{Context, bail, ensure};
use reqwest::Url;
use secrecy::SecretString;

use super::{Provider, Settings, Source, Sourced};
use crate::protocol::Router;

/// An address that a key may travel to: HTTPS, or HTTP on this machine.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(crate) url: Url,
    pub(crate) loopback: bool,
    pub(crate) source: Source,
}

/// Everything that a request to a decision model needs.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub(crate) provider: Provider,
    pub(crate) model: String,
    pub(crate) accept_rounding: bool,
    pub(crate) address: Address,
    pub(crate) key: Option<Sourced<SecretString>>,
}

/// The provider needs a key, and none is set.
#[derive(Debug, thiserror::Error)]
#[error(
    "{} needs a key: set {} in the environment or in --env-file, or {alternative}",
    provider.name(),
    self.variable()
)]
pub(crate) struct NoKey {
    provider: Provider,
    alternative: &'static str,
}

impl NoKey {
    /// The variable that should hold the key.
    pub(crate) fn variable(&self) -> &'static str {
        self.provider.key_variables()[0]
    }
}

impl Settings {
    /// Finds where a router's requests go. The rules and the mock make none.
    pub(crate) fn endpoint(&self, router: &Router) -> anyhow::Result<Option<Endpoint>> {
        let Router::Model { provider: name, model, accept_rounding } = router else {
            return Ok(None);
        };
        let provider = match Provider::from_name(name) {
            Some(provider) if provider.takes_model(model) => provider,
            _ => bail!("this dev-agent cannot ask `{model}` on {name}; upgrade it"),
        };
        if self.lacks_key(provider)? {
            let alternative =
                "use fixed rules with --provider rules (the default for `dev-agent run TASK`)";
            bail!(NoKey { provider, alternative });
        }

        let mut address = self.origin(provider)?;
        address.url.set_path(&self.request_path(provider, model)?);
        Ok(Some(Endpoint {
            provider,
            model: model.clone(),
            accept_rounding: *accept_rounding,
            address,
            key: self.key(provider.key_variables())?,
        }))
    }

    /// Fails unless the router can be called, where `--provider rules` is no way round a missing
    /// key, as in a run that has begun. `alternative` says what a person can do instead.
    pub(crate) fn require_endpoint(
        &self,
        router: &Router,
        alternative: &'static str,
    ) -> anyhow::Result<()> {
        let Err(error) = self.endpoint(router) else { return Ok(()) };
        let NoKey { provider, .. } = error.downcast()?;
        bail!(NoKey { provider, alternative })
    }

    /// Whether the provider needs a key and none is set. A server on this machine needs none.
    pub(super) fn lacks_key(&self, provider: Provider) -> anyhow::Result<bool> {
        Ok(provider != Provider::Local
            && self.key_source(provider).is_none()
            && !self.origin(provider)?.loopback)
    }

    fn origin(&self, provider: Provider) -> anyhow::Result<Address> {
        let origin = self.variables.first(&["ROUTER_BASE_URL"]);
        let address = Address::parse(origin.unwrap_or(Source::Default.gives(provider.origin())))?;
        ensure!(
            address.url.path() == "/",
            "{} replaces only the scheme, host and port; drop its path, as in {}",
            address.source,
            address.url.origin().ascii_serialization()
        );
        Ok(address)
    }

    fn request_path(&self, provider: Provider, model: &str) -> anyhow::Result<String> {
        Ok(match provider {
            Provider::TypeSafe | Provider::Local => "/v1/systemone".into(),
            Provider::OpenRouter => "/api/alpha/decisions".into(),
            Provider::Vercel => "/typesafe/v1/systemone".into(),
            Provider::OpenAi => "/v1/decisions".into(),
            Provider::Cloudflare => {
                let account = self.cloudflare_account()?;
                format!("/client/v4/accounts/{account}/ai/run/@cf/cloudflare/{model}")
            }
        })
    }

    fn cloudflare_account(&self) -> anyhow::Result<&str> {
        let account = self.variables.first(&["CLOUDFLARE_ACCOUNT_ID"]).map(|found| found.value);
        account
            .filter(|id| id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .context("cloudflare needs CLOUDFLARE_ACCOUNT_ID, the account's 32 hexadecimal digits")
    }

    /// Reads a key from the first of `names` that is set. It fails for a value that cannot be a
    /// key.
    pub(super) fn key(
        &self,
        names: &[&'static str],
    ) -> anyhow::Result<Option<Sourced<SecretString>>> {
        let Some(Sourced { value, source }) = self.variables.first(names) else { return Ok(None) };
        ensure!(
            value.bytes().all(|byte| byte.is_ascii_graphic()),
            "{source} holds a space, a line break or a character that no key has; copy it again"
        );
        Ok(Some(source.gives(value.into())))
    }
}

impl Address {
    /// Parses an address, and fails unless a key may safely be sent to it.
    pub(super) fn parse(setting: Sourced<&str>) -> anyhow::Result<Self> {
        // No message quotes the value, which could hold a password.
        let Sourced { value, source } = setting;
        let url = match Url::parse(value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => bail!("{source} is not an address such as https://host or http://127.0.0.1:8080"),
        };

        let loopback = is_loopback(&url);
        ensure!(
            loopback || url.scheme() == "https",
            "{source} must start with https://, unless its host is localhost, 127.0.0.1 or [::1]"
        );
        let has_extras = !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some();
        ensure!(
            !has_extras,
            "{source} cannot hold a user, a password, a query or a fragment; remove it"
        );
        Ok(Self { url, loopback, source })
    }
}

/// Whether the host of `url` is this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
