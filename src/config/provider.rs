//! What differs from one decision provider to the next, short of the wire format.

use crate::text::utf16_len;

const MAX_MODEL_LENGTH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub(crate) const DEFAULT: Self = Self::TypeSafe;
    pub(crate) const ALL: [Self; 6] = [
        Self::TypeSafe,
        Self::OpenRouter,
        Self::Cloudflare,
        Self::Vercel,
        Self::OpenAi,
        Self::Local,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::TypeSafe => "typesafe",
            Self::OpenRouter => "openrouter",
            Self::Cloudflare => "cloudflare",
            Self::Vercel => "vercel",
            Self::OpenAi => "openai",
            Self::Local => "local",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| provider.name() == name)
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
        let is_scoped = |model: &str| {
            model.split_once('/').is_some_and(|(owner, name)| {
                is_word(owner, "._-")
                    && !owner.contains(|letter: char| letter.is_ascii_uppercase())
                    && is_word(name, "._:-")
            })
        };
        utf16_len(model) <= MAX_MODEL_LENGTH
            && match self {
                Self::TypeSafe => model.strip_prefix("jev-").is_some_and(|v| is_word(v, "._-")),
                Self::OpenRouter => is_scoped(model.strip_prefix('~').unwrap_or(model)),
                Self::Cloudflare => matches!(model, "clef" | "clef-flash"),
                Self::Vercel => is_scoped(model),
                Self::OpenAi => is_word(model, "._:-"),
                Self::Local => !model.is_empty() && !model.contains(char::is_control),
            }
    }

    pub(super) fn model_examples(self) -> &'static str {
        match self {
            Self::TypeSafe => "jev-latest or jev-1.14.0",
            Self::OpenRouter => "typesafe/jev-1.13 or openai/gpt-6-luna-decisions",
            Self::Cloudflare => "clef or clef-flash",
            Self::Vercel | Self::OpenAi | Self::Local => self.default_model(),
        }
    }
}

/// A letter or digit, and then any number of those and of `marks`.
pub(super) fn is_word(text: &str, marks: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
}

#[cfg(test)]
mod tests {
    use super::Provider::*;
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
