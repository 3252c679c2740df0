//! Our side of one conversation.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use serde_json::{Value, json};

use super::permission;
use crate::protocol::{FaultKind, Session, Usage, WorkerCall};
use crate::worker::adapter::{Fact, items, sum, text};
use crate::worker::invocation::Invocation;

const VERSION: u64 = 1;
const LOG_IN_FIRST: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
/// Past these, a flood costs no more memory. The log has it all.
const MOST_WORDS: usize = 1024 * 1024;
const MOST_OPEN_TOOLS: usize = 256;

/// The request whose reply is awaited. Its number is that request's id.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Greeting = 1,
    Opening,
    Prompting,
}

pub(in crate::worker) struct Client<'a> {
    call: &'a WorkerCall,
    dir: &'a Path,
    /// Dropping it closes the agent's input, which tells it to exit.
    outbox: Option<Sender<String>>,
    stage: Stage,
    /// Whether the agent can open a session again in a later call.
    can_reopen: bool,
    prompt: String,
    images: Vec<Value>,
    /// The message that is arriving, a chunk at a time.
    words: String,
    /// What is known of each unfinished tool call, since a later message need not repeat it.
    tools: HashMap<String, Value>,
    cost_usd: Option<f64>,
}

impl<'a> Client<'a> {
    /// Makes the greeting the input of `start`. The receiver has the rest of that input.
    pub(in crate::worker) fn open(
        call: &'a WorkerCall,
        start: &mut Invocation<'a>,
    ) -> io::Result<(Self, Receiver<String>)> {
        let mut images = Vec::new();
        for image in &start.images {
            let data = image.in_base64()?;
            images.push(json!({ "type": "image", "mimeType": image.media_type, "data": data }));
        }
        let greeting = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": { "name": "dev-agent", "version": env!("CARGO_PKG_VERSION") },
        });
        let greeting = line(request(Stage::Greeting, "initialize", greeting));
        let (outbox, input) = mpsc::channel();
        let client = Self {
            call,
            dir: start.dir,
            outbox: Some(outbox),
            stage: Stage::Greeting,
            can_reopen: false,
            prompt: std::mem::replace(&mut start.input, greeting),
            images,
            words: String::new(),
            tools: HashMap::new(),
            cost_usd: None,
        };
        Ok((client, input))
    }

    pub(in crate::worker) fn hear(&mut self, message: &Value) -> Vec<Fact> {
        let (id, params) = (&message["id"], &message["params"]);
        match message["method"].as_str() {
            _ if self.outbox.is_none() => Vec::new(),
            // A session that is being loaded replays its past as updates.
            Some("session/update") if self.stage == Stage::Prompting => {
                self.updated(&params["update"])
            }
            Some("session/request_permission") => self.asked(id, params),
            Some(_) if !id.is_null() => {
                let error = json!({ "code": NO_SUCH_METHOD, "message": "Method not found" });
                self.send(json!({ "id": id, "error": error }));
                Vec::new()
            }
            None if *id == self.stage as u64 => match (&message["error"], self.stage) {
                (Value::Null, Stage::Greeting) => self.greeted(&message["result"]),
                (Value::Null, Stage::Opening) => self.opened(&message["result"]),
                (Value::Null, Stage::Prompting) => self.answered(&message["result"]),
                (error, _) => self.end(failure(error)),
            },
            _ => Vec::new(),
        }
    }

    fn greeted(&mut self, result: &Value) -> Vec<Fact> {
        let (offers, version) = (&result["agentCapabilities"], &result["protocolVersion"]);
        if *version != VERSION {
            let why =
                format!("it speaks version {version} of the protocol, and we speak {VERSION}");
            return self.end(Fact::Failed(None, why));
        }
        if self.prompt.is_empty() {
            return self.end(Fact::Succeeded);
        }
        let mut params = json!({ "cwd": self.dir.to_string_lossy(), "mcpServers": [] });
        let method = match &self.call.session {
            Session::Resume(id) => {
                params["sessionId"] = json!(id);
                match &offers["sessionCapabilities"]["resume"] {
                    Value::Null => "session/load",
                    _ => "session/resume",
                }
            }
            Session::Keep | Session::Discard => "session/new",
        };
        self.can_reopen =
            offers["loadSession"] == true || !offers["sessionCapabilities"]["resume"].is_null();
        self.ask(Stage::Opening, method, params);
        if offers["promptCapabilities"]["image"] == true || self.images.is_empty() {
            return Vec::new();
        }
        self.images.clear();
        vec![Fact::Warning("It takes no images, so it was sent none.".into())]
    }

    fn opened(&mut self, result: &Value) -> Vec<Fact> {
        let id = match &self.call.session {
            Session::Resume(id) => id.clone(),
            _ => text(&result["sessionId"]).to_owned(),
        };
        let mut prompt = vec![json!({ "type": "text", "text": self.prompt })];
        prompt.append(&mut self.images);
        self.ask(Stage::Prompting, "session/prompt", json!({ "sessionId": id, "prompt": prompt }));
        self.can_reopen.then_some(Fact::Session(id)).into_iter().collect()
    }

    fn updated(&mut self, update: &Value) -> Vec<Fact> {
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" if self.words.len() < MOST_WORDS => {
                self.words += text(&update["content"]["text"]);
            }
            "tool_call" => {
                let tool = self.tool(update);
                let path = items(&tool["locations"]).next().map(|it| text(&it["path"]));
                let did = match (text(&tool["kind"]), path) {
                    ("execute", _) => {
                        Fact::started(&tool["toolCallId"], permission::command_of(&tool))
                    }
                    (kind @ ("read" | "edit" | "delete"), Some(path)) => Fact::did(kind, path),
                    _ => Fact::did("use", text(&tool["title"])),
                };
                return vec![Fact::Said(std::mem::take(&mut self.words)), did];
            }
            "tool_call_update" => {
                self.tool(update);
                if let status @ ("completed" | "failed") = text(&update["status"]) {
                    return vec![Fact::finished(&update["toolCallId"], status == "completed")];
                }
            }
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.cost_usd = update["cost"]["amount"].as_f64();
            }
            _ => {}
        }
        Vec::new()
    }

    /// All that is known of a tool call, with `news` of it.
    fn tool(&mut self, news: &Value) -> Value {
        let id = text(&news["toolCallId"]);
        let mut tool = self.tools.remove(id).unwrap_or_else(|| json!({}));
        for (key, value) in news.as_object().into_iter().flatten().filter(|it| !it.1.is_null()) {
            tool[key] = value.clone();
        }
        let is_over = matches!(text(&tool["status"]), "completed" | "failed");
        if !is_over && self.tools.len() < MOST_OPEN_TOOLS {
            self.tools.insert(id.to_owned(), tool.clone());
        }
        tool
    }

    fn asked(&mut self, id: &Value, params: &Value) -> Vec<Fact> {
        let tool = self.tool(&params["toolCall"]);
        // "Always" would be remembered, and would then cover requests that we never see.
        let option = |kind: &str| items(&params["options"]).find(|option| option["kind"] == kind);
        let yes = option("allow_once").filter(|_| permission::allows(self.call, self.dir, &tool));
        let outcome = match yes.or_else(|| option("reject_once")) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        self.send(json!({ "id": id, "result": { "outcome": outcome } }));
        let refusal = || Fact::Warning(format!("It was refused: {}", text(&tool["title"])));
        yes.is_none().then(refusal).into_iter().collect()
    }

    fn answered(&mut self, result: &Value) -> Vec<Fact> {
        let usage = &result["usage"];
        let usage = Usage {
            input_tokens: sum([&usage["inputTokens"]]),
            output_tokens: sum([&usage["outputTokens"]]),
            cost_usd: self.cost_usd,
        };
        let mut facts = self.end(match text(&result["stopReason"]) {
            "end_turn" => Fact::Succeeded,
            reason => Fact::Failed(None, format!("it stopped early ({reason})")),
        });
        facts.push(Fact::UsedInAll(usage));
        facts
    }

    fn end(&mut self, ending: Fact) -> Vec<Fact> {
        self.outbox = None;
        vec![Fact::Said(std::mem::take(&mut self.words)), ending]
    }

    fn ask(&mut self, stage: Stage, method: &str, params: Value) {
        self.stage = stage;
        self.send(request(stage, method, params));
    }

    fn send(&self, message: Value) {
        // It fails only if the agent has gone, which its exit will say.
        let _ = self.outbox.as_ref().map(|outbox| outbox.send(line(message)));
    }
}

fn request(stage: Stage, method: &str, params: Value) -> Value {
    json!({ "id": stage as u64, "method": method, "params": params })
}

fn line(mut message: Value) -> String {
    message["jsonrpc"] = json!("2.0");
    format!("{message}\n")
}

fn failure(error: &Value) -> Fact {
    let words = [&error["message"], &error["data"], &error["data"]["details"]].map(text);
    let words = words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": ");
    match error["code"].as_i64() {
        Some(LOG_IN_FIRST) => Fact::Failed(Some(FaultKind::NotLoggedIn), words),
        _ => Fact::failed_with(&error["code"], &words),
    }
}
