//! What differs from one decision provider to the next, short of the wire format.

use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

use crate::text::utf16_len;

const MAX_MODEL_LENGTH: usize = 256;

/// A service that hosts decision models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Provider {
    TypeSafe,
    OpenRouter,
    Cloudflare,
    Vercel,
    OpenAi,
    /// Any server of `/v1/systemone`, such as Ollama or llama.cpp.
    Local,
}

impl Provider {
    /// The provider to use where none is selected.
    pub(crate) const DEFAULT: Self = Self::TypeSafe;
    /// Every provider, in the order in which messages list them.
    pub(crate) const ALL: [Self; Self::COUNT] =
        *Self::VARIANTS.first_chunk().expect("there are COUNT variants");

    /// The name that `--provider` takes, and that a run stores.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Finds the provider with exactly this name.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// The variable that holds its key, and then any alias.
    pub(crate) fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::TypeSafe => &["TYPESAFE_API_KEY", "TYPESAFE_AI_API_KEY"],
            Self::OpenRouter => &["OPENROUTER_API_KEY", "OPENROUTE_API_KEY"],
            Self::Cloudflare => &["CLOUDFLARE_AUTH_TOKEN", "CLOUDFLARE_API_TOKEN"],
            Self::Vercel => &["AI_GATEWAY_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Local => &[],
        }
    }

    /// Where its requests go, unless `ROUTER_BASE_URL` says otherwise.
    pub(super) fn origin(self) -> &'static str {
        match self {
            Self::TypeSafe => "https://api.typesafe.ai",
            Self::OpenRouter => "https://openrouter.ai",
            Self::Cloudflare => "https://api.cloudflare.com",
            Self::Vercel => "https://ai-gateway.vercel.sh",
            Self::OpenAi => "https://api.openai.com",
            Self::Local => "http://127.0.0.1:11434",
        }
    }

    /// The model to use where none is selected.
    pub(super) fn default_model(self) -> &'static str {
        match self {
            Self::TypeSafe => "jev-latest",
            Self::OpenRouter => "typesafe/jev-1.13",
            Self::Cloudflare => "clef",
            Self::Vercel => "typesafe-ai/jev",
            Self::OpenAi => "gpt-6-luna",
            Self::Local => "nimble",
        }
    }

    /// Whether `model` has the form of this provider's names. Only the provider knows if it exists.
    pub(crate) fn takes_model(self, model: &str) -> bool {
        if utf16_len(model) > MAX_MODEL_LENGTH {
            return false;
        }
        match self {
            Self::TypeSafe => {
                model.strip_prefix("jev-").is_some_and(|version| is_word(version, "._-"))
            }
            Self::OpenRouter => is_owner_and_model(model.strip_prefix('~').unwrap_or(model)),
            Self::Cloudflare => matches!(model, "clef" | "clef-flash"),
            Self::Vercel => is_owner_and_model(model),
            Self::OpenAi => is_word(model, "._:-"),
            Self::Local => !model.is_empty() && !model.contains(char::is_control),
        }
    }

    /// Names of its models, to suggest in an error.
    pub(super) fn model_examples(self) -> &'static str {
        match self {
            Self::TypeSafe => "jev-latest or jev-1.14.0",
            Self::OpenRouter => "typesafe/jev-1.13 or openai/gpt-6-luna-decisions",
            Self::Cloudflare => "clef or clef-flash",
            Self::Vercel | Self::OpenAi | Self::Local => self.default_model(),
        }
    }
}

/// Whether `name` has the form `owner/model`, with the owner in lower case.
fn is_owner_and_model(name: &str) -> bool {
    let Some((owner, model)) = name.split_once('/') else { return false };
    is_word(owner, "._-")
        && !owner.contains(|letter: char| letter.is_ascii_uppercase())
        && is_word(model, "._:-")
}

/// Whether `text` is a letter or a digit, followed by any number of letters, digits and `marks`.
pub(super) fn is_word(text: &str, marks: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
}

#[cfg(test)]
mod tests {
    use super::Provider::{Cloudflare, Local, OpenAi, OpenRouter, TypeSafe, Vercel};
    use super::*;

    #[test]
    fn each_provider_has_its_own_model_syntax() {
        for provider in Provider::ALL {
            assert!(provider.takes_model(provider.default_model()));
            assert!(!provider.takes_model(""));
        }
        for (provider, good, bad) in [
            (TypeSafe, "jev-1.14.0", "jev-"),
            (TypeSafe, &format!("jev-{}", "a".repeat(252)), &format!("jev-{}", "a".repeat(253))),
            (OpenRouter, "~typesafe/jev-latest", "jev-latest"),
            (OpenRouter, "openai/gpt-6-luna-decisions:free", "OpenAI/gpt"),
            (Cloudflare, "clef-flash", "clef/../../x"),
            (Vercel, "a/B", "~typesafe-ai/jev"),
            (OpenAi, "gpt-7", "openai/gpt-6-luna"),
            (Local, "/models/My Clef.gguf", "a\nb"),
        ] as [(Provider, &str, &str); _]
        {
            assert!(provider.takes_model(good) && !provider.takes_model(bad), "{good}, {bad}");
        }
    }
}
