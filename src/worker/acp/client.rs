//! Our side of one conversation with an agent that speaks the Agent Client Protocol.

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
/// These two limits keep a flood from using more memory. The call's log still has all of it.
const MAX_MESSAGE_BYTES: usize = 1024 * 1024;
const MAX_OPEN_TOOLS: usize = 256;

/// The request whose reply is awaited. Its number is that request's id.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Greeting = 1,
    Opening,
    Prompting,
}

/// Sends the three requests of a call in turn, and turns what the agent sends back into facts.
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
    partial_message: String,
    /// What is known of each unfinished tool call, since a later message need not repeat it.
    tools: HashMap<String, Value>,
    cost_usd: Option<f64>,
}

impl<'a> Client<'a> {
    /// Starts a conversation, and replaces the invocation's input with the greeting. Everything
    /// that we send later comes through the returned receiver.
    pub(in crate::worker) fn open(
        call: &'a WorkerCall,
        invocation: &mut Invocation<'a>,
    ) -> io::Result<(Self, Receiver<String>)> {
        let mut images = Vec::new();
        for image in &invocation.images {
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
            dir: invocation.dir,
            outbox: Some(outbox),
            stage: Stage::Greeting,
            can_reopen: false,
            prompt: std::mem::replace(&mut invocation.input, greeting),
            images,
            partial_message: String::new(),
            tools: HashMap::new(),
            cost_usd: None,
        };
        Ok((client, input))
    }

    /// Handles one message from the agent, and returns what it tells us.
    pub(in crate::worker) fn receive(&mut self, message: &Value) -> Vec<Fact> {
        if self.outbox.is_none() {
            return Vec::new();
        }
        let id = &message["id"];
        let params = &message["params"];
        match message["method"].as_str() {
            // A session that is being loaded replays its past as updates.
            Some("session/update") if self.stage == Stage::Prompting => {
                self.on_update(&params["update"])
            }
            Some("session/request_permission") => self.on_permission_request(id, params),
            Some(_) if !id.is_null() => {
                let error = json!({ "code": NO_SUCH_METHOD, "message": "Method not found" });
                self.send(json!({ "id": id, "error": error }));
                Vec::new()
            }
            None if *id == self.stage as u64 => self.on_response(message),
            _ => Vec::new(),
        }
    }

    fn on_response(&mut self, response: &Value) -> Vec<Fact> {
        let error = &response["error"];
        if !error.is_null() {
            return self.end(failure(error));
        }
        let result = &response["result"];
        match self.stage {
            Stage::Greeting => self.open_session(result),
            Stage::Opening => self.send_prompt(result),
            Stage::Prompting => self.finish_turn(result),
        }
    }

    fn open_session(&mut self, greeting: &Value) -> Vec<Fact> {
        let version = &greeting["protocolVersion"];
        if *version != VERSION {
            let why =
                format!("it speaks version {version} of the protocol, and we speak {VERSION}");
            return self.end(Fact::Failed(None, why));
        }
        if self.prompt.is_empty() {
            return self.end(Fact::Succeeded);
        }

        let capabilities = &greeting["agentCapabilities"];
        let can_resume = !capabilities["sessionCapabilities"]["resume"].is_null();
        let mut params = json!({ "cwd": self.dir.to_string_lossy(), "mcpServers": [] });
        let method = match &self.call.session {
            Session::Resume(id) => {
                params["sessionId"] = json!(id);
                if can_resume { "session/resume" } else { "session/load" }
            }
            Session::Keep | Session::Discard => "session/new",
        };
        self.can_reopen = capabilities["loadSession"] == true || can_resume;
        self.ask(Stage::Opening, method, params);

        if capabilities["promptCapabilities"]["image"] == true || self.images.is_empty() {
            return Vec::new();
        }
        self.images.clear();
        vec![Fact::Warning("The agent does not accept images, so none were sent.".into())]
    }

    fn send_prompt(&mut self, session: &Value) -> Vec<Fact> {
        let id = match &self.call.session {
            Session::Resume(id) => id.clone(),
            Session::Keep | Session::Discard => text(&session["sessionId"]).to_owned(),
        };
        let mut prompt = vec![json!({ "type": "text", "text": self.prompt })];
        prompt.append(&mut self.images);
        self.ask(Stage::Prompting, "session/prompt", json!({ "sessionId": id, "prompt": prompt }));
        if self.can_reopen { vec![Fact::Session(id)] } else { Vec::new() }
    }

    fn on_update(&mut self, update: &Value) -> Vec<Fact> {
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" if self.partial_message.len() < MAX_MESSAGE_BYTES => {
                self.partial_message += text(&update["content"]["text"]);
            }
            "tool_call" => {
                let tool = self.update_tool(update);
                return vec![self.take_message(), tool_use(&tool)];
            }
            "tool_call_update" => {
                self.update_tool(update);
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

    /// Merges `update` into what is known of its tool call, and returns the whole.
    fn update_tool(&mut self, update: &Value) -> Value {
        let id = text(&update["toolCallId"]);
        let mut tool = self.tools.remove(id).unwrap_or_else(|| json!({}));
        for (key, value) in update.as_object().into_iter().flatten() {
            if !value.is_null() {
                tool[key] = value.clone();
            }
        }
        let is_over = matches!(text(&tool["status"]), "completed" | "failed");
        if !is_over && self.tools.len() < MAX_OPEN_TOOLS {
            self.tools.insert(id.to_owned(), tool.clone());
        }
        tool
    }

    fn on_permission_request(&mut self, id: &Value, params: &Value) -> Vec<Fact> {
        let tool = self.update_tool(&params["toolCall"]);
        let option_of =
            |kind: &str| items(&params["options"]).find(|option| option["kind"] == kind);
        // "Always" would be remembered, and would then cover requests that we never see.
        if let Some(allow) = option_of("allow_once")
            && permission::allows(self.call, self.dir, &tool)
        {
            self.select_option(id, Some(allow));
            return Vec::new();
        }
        self.select_option(id, option_of("reject_once"));
        vec![Fact::Warning(format!("The agent was denied permission: {}", text(&tool["title"])))]
    }

    /// Answers the permission request `id` with `option`, or cancels it if there is none.
    fn select_option(&self, id: &Value, option: Option<&Value>) {
        let outcome = match option {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        self.send(json!({ "id": id, "result": { "outcome": outcome } }));
    }

    fn finish_turn(&mut self, result: &Value) -> Vec<Fact> {
        let usage = &result["usage"];
        let usage = Usage {
            input_tokens: sum([&usage["inputTokens"]]),
            output_tokens: sum([&usage["outputTokens"]]),
            cost_usd: self.cost_usd,
        };
        let ending = match text(&result["stopReason"]) {
            "end_turn" => Fact::Succeeded,
            reason => Fact::Failed(None, format!("it stopped early ({reason})")),
        };
        let mut facts = self.end(ending);
        facts.push(Fact::UsageTotal(usage));
        facts
    }

    fn end(&mut self, ending: Fact) -> Vec<Fact> {
        self.outbox = None;
        vec![self.take_message(), ending]
    }

    fn take_message(&mut self) -> Fact {
        Fact::Said(std::mem::take(&mut self.partial_message))
    }

    fn ask(&mut self, stage: Stage, method: &str, params: Value) {
        self.stage = stage;
        self.send(request(stage, method, params));
    }

    fn send(&self, message: Value) {
        if let Some(outbox) = &self.outbox {
            // This fails only if the agent has gone, which its exit status will show.
            let _ = outbox.send(line(message));
        }
    }
}

fn tool_use(tool: &Value) -> Fact {
    let path = items(&tool["locations"]).next().map(|location| text(&location["path"]));
    match (text(&tool["kind"]), path) {
        ("execute", _) => Fact::started(&tool["toolCallId"], permission::command_of(tool)),
        (kind @ ("read" | "edit" | "delete"), Some(path)) => Fact::did(kind, path),
        _ => Fact::did("use", text(&tool["title"])),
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
    let mut parts =
        vec![text(&error["message"]), text(&error["data"]), text(&error["data"]["details"])];
    parts.retain(|part| !part.is_empty());
    let message = parts.join(": ");
    match error["code"].as_i64() {
        Some(LOG_IN_FIRST) => Fact::Failed(Some(FaultKind::NotLoggedIn), message),
        _ => Fact::failed_with(&error["code"], &message),
    }
}
