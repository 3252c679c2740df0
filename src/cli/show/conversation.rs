//! What the agents said, and how to open their sessions.

use serde::Serialize;

use crate::cli::output::columns;
use crate::core::Conversations;
use crate::protocol::{Section, Tone};
use crate::view::format;
use crate::worker::session_command;

/// The replies and the sessions of a run's agents.
#[derive(Serialize)]
pub(super) struct Conversation {
    replies: Vec<Reply>,
    sessions: Vec<Session>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    at_ms: u64,
    seat: String,
    engine: String,
    text: String,
}

#[derive(Serialize)]
struct Session {
    seat: String,
    engine: String,
    id: String,
    /// It opens the session in the bare CLI.
    command: Option<String>,
}

impl Conversation {
    /// `names_seats` is false for the step loop, where an agent goes by its own name.
    pub(super) fn of(conversations: &Conversations, names_seats: bool) -> Self {
        let name = |seat: &str, engine: &str| if names_seats { seat } else { engine }.to_owned();
        let replies = conversations.replies.iter().map(|reply| Reply {
            at_ms: reply.ms,
            seat: name(&reply.seat, reply.engine.name()),
            engine: reply.engine.name().into(),
            text: reply.text.clone(),
        });
        let sessions = conversations.sessions.iter().map(|session| Session {
            seat: name(&session.seat, session.engine.name()),
            engine: session.engine.name().into(),
            id: session.id.clone(),
            command: session_command(session).map(|command| command.to_string()),
        });
        Self { replies: replies.collect(), sessions: sessions.collect() }
    }

    /// A section for each reply.
    pub(super) fn replies(&self) -> impl Iterator<Item = Section> {
        self.replies.iter().map(|Reply { at_ms, seat, engine, text }| {
            let who = if seat == engine { seat.clone() } else { format!("{seat} ({engine})") };
            Section::quote(format!("What {who} said at {}", format::clock(*at_ms)), text)
        })
    }

    /// The command that opens each session.
    pub(super) fn sessions(&self) -> Section {
        let mut rows = Vec::new();
        for session in &self.sessions {
            let how_to_open = match &session.command {
                Some(command) => command.clone(),
                None => format!("session {} of {}", session.id, session.engine),
            };
            rows.push([session.seat.clone(), how_to_open]);
        }
        Section::new("To open a session in the agent's own CLI", Tone::Plain, columns(&rows))
    }
}
