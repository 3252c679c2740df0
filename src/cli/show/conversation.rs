//! What the agents said, and how to open their sessions.

use serde::Serialize;

use crate::cli::output::columns;
use crate::core::Conversations;
use crate::protocol::{Section, Tone};
use crate::view::format;
use crate::worker::session_command;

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
    /// `names_seats` is false for the step loop, whose seats are only slots.
    pub(super) fn of(
        Conversations { replies, sessions, .. }: &Conversations,
        names_seats: bool,
    ) -> Self {
        let seat = |seat: &str, engine: &str| if names_seats { seat } else { engine }.to_owned();
        let replies = replies.iter().map(|it| Reply {
            at_ms: it.ms,
            seat: seat(&it.seat, it.engine.name()),
            engine: it.engine.name().into(),
            text: it.text.clone(),
        });
        let sessions = sessions.iter().map(|it| Session {
            seat: seat(&it.seat, it.engine.name()),
            engine: it.engine.name().into(),
            id: it.id.clone(),
            command: session_command(it).map(|command| command.to_string()),
        });
        Self { replies: replies.collect(), sessions: sessions.collect() }
    }

    pub(super) fn replies(&self) -> impl Iterator<Item = Section> {
        self.replies.iter().map(|Reply { at_ms, seat, engine, text }| {
            let who = if seat == engine { seat.clone() } else { format!("{seat} ({engine})") };
            Section::quote(format!("What {who} said at {}", format::clock(*at_ms)), text)
        })
    }

    pub(super) fn sessions(&self) -> Section {
        let rows = self.sessions.iter().map(|Session { seat, engine, id, command }| {
            [seat.clone(), command.clone().unwrap_or_else(|| format!("session {id} of {engine}"))]
        });
        Section::new(
            "To open a session in the agent's own CLI",
            Tone::Plain,
            columns(&rows.collect::<Vec<_>>()),
        )
    }
}
