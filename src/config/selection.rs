//! Choosing the provider and the model. A key never selects a provider, and there is no failover.

use anyhow::{bail, ensure};

use super::variables::Layer;
use super::{Provider, Settings, Source, Sourced};
use crate::protocol::Router;

const RULES: &str = "rules";

/// What the command line says about the decision model.
#[derive(Clone, Debug, Default)]
pub(crate) struct RouterFlags {
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) mock: bool,
    pub(crate) accept_rounding: bool,
    /// Use the rules where nothing is selected and the default provider has no key.
    pub(crate) fall_back_to_rules: bool,
}

/// The router that was chosen, and where each of its settings came from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Selection {
    pub(crate) router: Router,
    /// A sentence for the person, if the rules stand in for a provider that has no key.
    pub(crate) note: Option<String>,
    pub(crate) provider_source: Source,
    pub(crate) model_source: Source,
    pub(crate) rounding_source: Source,
}

impl Selection {
    fn without_model(router: Router, provider_source: Source) -> Self {
        Self {
            router,
            note: None,
            provider_source,
            model_source: Source::Default,
            rounding_source: Source::Default,
        }
    }
}

impl Settings {
    /// Resolves the router. Whether it has its key is for [`Self::endpoint`] to say.
    pub(crate) fn select(&self, flags: &RouterFlags) -> anyhow::Result<Selection> {
        // No message quotes a value, since a lost line break can join a key onto any of them.
        if flags.mock {
            return Ok(Selection::without_model(Router::Mock, Source::Flag("--mock")));
        }
        let Sourced { value: name, source: provider_source } = self.provider_name(flags)?;
        if name == RULES {
            ensure!(flags.model.is_none(), "the rules use no model; drop --model");
            return Ok(Selection::without_model(Router::Rules, provider_source));
        }
        let Some(provider) = Provider::from_name(name) else {
            let names = Provider::ALL.map(Provider::name).join(", ");
            bail!("{provider_source} names no provider; choose from {names} or {RULES}");
        };

        let nothing_selected = provider_source == Source::Default && flags.model.is_none();
        if flags.fall_back_to_rules && nothing_selected && self.lacks_key(provider)? {
            let note = format!(
                "For now, fixed rules choose each step. To use a model, set {}.",
                provider.key_variables()[0]
            );
            let selection = Selection::without_model(Router::Rules, Source::Default);
            return Ok(Selection { note: Some(note), ..selection });
        }

        let Sourced { value: model, source: model_source } = self.model(flags, provider);
        ensure!(
            provider.takes_model(model),
            "{model_source} names no model of {name}, which takes {}",
            provider.model_examples()
        );
        let rounding = self.accept_rounding(flags)?;
        let router = Router::Model {
            provider: name.to_owned(),
            model: model.to_owned(),
            accept_rounding: rounding.value,
        };
        let rounding_source = rounding.source;
        Ok(Selection { router, note: None, provider_source, model_source, rounding_source })
    }

    fn provider_name<'a>(&'a self, flags: &'a RouterFlags) -> anyhow::Result<Sourced<&'a str>> {
        if let Some(name) = &flags.provider {
            return Ok(Source::Flag("--provider").gives(name.trim()));
        }
        for layer in self.variables.layers() {
            if let Some(name) = provider_in(layer)? {
                return Ok(name);
            }
        }
        Ok(match &self.user.provider {
            Some(name) => Source::UserConfig.gives(name.trim()),
            None => Source::Default.gives(Provider::DEFAULT.name()),
        })
    }

    /// Chooses the model. One that was set beside another provider is that provider's, and is skipped.
    fn model<'a>(&'a self, flags: &'a RouterFlags, provider: Provider) -> Sourced<&'a str> {
        if let Some(model) = &flags.model {
            return Source::Flag("--model").gives(model.trim());
        }

        let names: &[_] = match provider {
            Provider::OpenRouter => &["ROUTER_MODEL", "OPENROUTE_MODEL"],
            _ => &["ROUTER_MODEL"],
        };
        for layer in self.variables.layers() {
            let layers_provider = provider_in(layer).ok().flatten();
            if layers_provider.is_none_or(|name| name.value == provider.name())
                && let Some(model) = layer.first(names)
            {
                return model;
            }
        }

        if let Some(model) = &self.user.model
            && self.user.provider.as_ref().is_none_or(|name| name.trim() == provider.name())
        {
            return Source::UserConfig.gives(model.trim());
        }
        Source::Default.gives(provider.default_model())
    }

    fn accept_rounding(&self, flags: &RouterFlags) -> anyhow::Result<Sourced<bool>> {
        if flags.accept_rounding {
            return Ok(Source::Flag("--accept-rounding").gives(true));
        }
        if let Some(Sourced { value, source }) = self.variables.first(&["ROUTER_ACCEPT_ROUNDING"]) {
            return match value.to_ascii_lowercase().as_str() {
                "1" | "true" => Ok(source.gives(true)),
                "0" | "false" => Ok(source.gives(false)),
                _ => bail!("{source} is neither on nor off; set it to 1 or 0"),
            };
        }
        Ok(match self.user.accept_rounding {
            Some(is_on) => Source::UserConfig.gives(is_on),
            None => Source::Default.gives(false),
        })
    }
}

/// Reads the provider that one layer of variables names, if it names any.
fn provider_in(layer: &Layer) -> anyhow::Result<Option<Sourced<&str>>> {
    let name = layer.get("ROUTER_PROVIDER");
    let alias = layer.get("JEV_PROVIDER");
    if let Some(empty) = name.iter().chain(&alias).find(|found| found.value.is_empty()) {
        bail!("{} is empty; name a provider, or unset it", empty.source);
    }
    match (name, alias) {
        (Some(name), Some(alias)) if name.value != alias.value => {
            bail!("{} and its alias {} disagree; unset one", name.source, alias.source)
        }
        _ => Ok(name.or(alias)),
    }
}
