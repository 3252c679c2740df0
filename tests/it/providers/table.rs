//! The six providers, and how each writes a reply and an error.

use serde_json::{Value, json};

use super::THEIRS;
use crate::support::{Response, Sandbox, decision};

const ACCOUNT: &str = "0123456789abcdef0123456789abcdef";

/// What a test needs to know to stand in for one provider.
pub struct Provider {
    pub name: &'static str,
    pub key: Option<&'static str>,
    pub path: &'static str,
    pub model: &'static str,
}

pub const PROVIDERS: [Provider; 6] = [
    Provider {
        name: "typesafe",
        key: Some("TYPESAFE_API_KEY"),
        path: "/v1/systemone",
        model: "jev-latest",
    },
    Provider {
        name: "openrouter",
        key: Some("OPENROUTER_API_KEY"),
        path: "/api/alpha/decisions",
        model: "typesafe/jev-1.13",
    },
    Provider {
        name: "cloudflare",
        key: Some("CLOUDFLARE_AUTH_TOKEN"),
        path: "/client/v4/accounts/0123456789abcdef0123456789abcdef/ai/run/@cf/cloudflare/clef",
        model: "clef",
    },
    Provider {
        name: "vercel",
        key: Some("AI_GATEWAY_API_KEY"),
        path: "/typesafe/v1/systemone",
        model: "typesafe-ai/jev",
    },
    Provider {
        name: "openai",
        key: Some("OPENAI_API_KEY"),
        path: "/v1/decisions",
        model: "gpt-6-luna",
    },
    Provider { name: "local", key: None, path: "/v1/systemone", model: "nimble" },
];

impl Provider {
    /// Every provider's key is set, so that sending the wrong one would show.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::with_bug();
        for Provider { name, key, .. } in &PROVIDERS {
            key.inspect(|variable| sandbox.set(variable, format!("key-of-{name}")));
        }
        sandbox.set("ROUTER_PROVIDER", self.name);
        sandbox.set("CLOUDFLARE_ACCOUNT_ID", ACCOUNT);
        sandbox
    }

    /// A native reply in this provider's form.
    pub fn reply(&self, mut native: Value) -> Response {
        if self.name == "openai" {
            let answers = native["answers"].as_object().unwrap().iter();
            native["answers"] = answers.map(|(name, answer)| openai_answer(name, answer)).collect();
        }
        Response::ok(match self.name {
            "cloudflare" => json!({ "result": native, "success": true, "errors": [] }),
            _ => native,
        })
    }

    /// A valid reply in this provider's form, which chooses to read a file.
    pub fn good(&self) -> Response {
        self.reply(decision("READ_FILE"))
    }

    /// An error in this provider's form, with a word or a number as its kind.
    pub fn error(&self, status: u16, kind: impl Into<Value>) -> Response {
        let kind = kind.into();
        let body = match self.name {
            "typesafe" => json!({ "detail": { "error_type": kind, "message": THEIRS } }),
            "openrouter" => {
                json!({ "error": { "code": status, "message": format!("{THEIRS} {kind}") } })
            }
            "cloudflare" => {
                json!({ "success": false, "errors": [{ "code": kind, "message": THEIRS }] })
            }
            "vercel" => json!({ "error_type": kind, "message": THEIRS }),
            "openai" => json!({ "error": { "code": kind, "message": THEIRS } }),
            _ => json!({ "error": THEIRS, "code": kind }),
        };
        Response::new(status, body)
    }

    /// Errors whose status alone would mislead, with their codes and some words of their messages.
    pub fn misleading_errors(&self) -> Vec<(Response, &'static str, &'static str)> {
        let in_a_200 = json!({ "error": { "code": 402, "message": THEIRS } });
        match self.name {
            "typesafe" => vec![
                (self.error(403, "authentication_error"), "authentication", "TYPESAFE_API_KEY"),
                (Response::new(403, format!("<html>{THEIRS}")), "authorization", "firewall"),
                (self.error(400, "max_tokens_exceeded"), "request_failed", "too large"),
                (self.error(400, "Unknown model"), "model_unavailable", "--model"),
            ],
            "openrouter" => vec![
                (Response::ok(in_a_200), "billing", "credit"),
                (self.error(400, "max_tokens_exceeded"), "request_failed", "too large"),
            ],
            "cloudflare" => vec![
                (self.error(429, 3036), "billing", "quota"),
                (self.error(400, 5007), "model_unavailable", "--model"),
                (self.error(400, 5021), "request_failed", "too large"),
            ],
            "vercel" => vec![
                (self.error(403, "customer_verification_required"), "billing", "billing"),
                (self.error(400, "model_not_found"), "model_unavailable", "--model"),
            ],
            "openai" => vec![(self.error(429, "insufficient_quota"), "billing", "quota")],
            _ => vec![
                (self.error(501, ""), "model_unavailable", "decision model"),
                (self.error(422, "STATE_TRUNCATED"), "request_failed", "too large"),
                (
                    Response::new(
                        400,
                        json!({ "error": "prompt has 9000 tokens (input is never truncated)" }),
                    ),
                    "request_failed",
                    "too large",
                ),
            ],
        }
    }
}

/// One native answer as an item of OpenAI's list of answers.
fn openai_answer(name: &str, answer: &Value) -> Value {
    if answer["type"] == "noul" {
        return json!({ "type": "predicate", "name": name, "probability": answer["noul"] });
    }
    let shares = answer["probabilities"].as_object().unwrap().iter();
    let shares = shares.map(|(value, share)| json!({ "value": value, "probability": share }));
    let mut answer = answer.clone();
    answer["name"] = json!(name);
    answer["probabilities"] = shares.collect();
    answer
}
