//! What agents have said, the sessions that they can go on with, and the images that they are sent.

use crate::protocol::{
    Access, Card, Effect, Engine, Id, Image, KeptSession, Place, Said, Seat, Session, Setup, Span,
    Usage, Word, WorkerCall, WorkerReport,
};

/// The agents' side of a run: their replies, their saved sessions, and any open question.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conversations {
    pub(crate) sessions: Vec<KeptSession>,
    /// Oldest first.
    pub(crate) replies: Vec<AgentReply>,
    pub(crate) images: Vec<Image>,
    question: Question,
    /// The question's card that a person has just answered, and the call that it showed.
    answer: Option<(Id, WorkerCall)>,
}

/// The final words of one call to an agent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AgentReply {
    pub(crate) seat: String,
    pub(crate) engine: Engine,
    pub(crate) access: Access,
    pub(crate) text: String,
    /// On the run's clock.
    pub(crate) ms: u64,
    /// How many attempts stood when it came.
    attempts_before: usize,
    /// A person has taken back the attempt that it speaks of.
    is_undone: bool,
}

impl AgentReply {
    /// Whether it is a builder's account of work that still stands.
    pub(crate) fn is_about_the_change(&self) -> bool {
        self.access == Access::Write && !self.is_undone
    }
}

/// Whether the last builder ended its turn by asking, instead of editing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Question {
    #[default]
    None,
    /// The next snapshot will tell.
    UnlessItEdited,
    Open,
}

impl Conversations {
    pub(super) fn new(setup: &Setup) -> Self {
        let mut conversations = Self { images: setup.images.clone(), ..Self::default() };
        if let Some(earlier) = &setup.follows {
            conversations.sessions.clone_from(&earlier.sessions);
        }
        conversations
    }

    /// Returns the session that a seat can go on with at `place`. Another engine's is of no use to
    /// it.
    pub(crate) fn session(&self, seat: &Seat, place: Place) -> Option<&KeptSession> {
        self.sessions.iter().find(|kept| {
            kept.seat == seat.name && kept.place == place && kept.engine == seat.profile.engine
        })
    }

    /// Whether the last reply is a question that no person has answered or passed over.
    pub(crate) fn has_an_open_question(&self) -> bool {
        self.question == Question::Open
    }

    /// Returns the question's card whose answer allows `effects`. They must be the one call that it
    /// showed, with any prompt.
    pub(crate) fn answer_that_allows(&self, effects: &[Effect]) -> Option<Id> {
        let (card, shown_call) = self.answer.as_ref()?;
        match effects {
            [Effect::Work(call)] if call.terms() == *shown_call => Some(*card),
            _ => None,
        }
    }

    /// Takes in what a person said at the card `id`, which may answer an agent's question.
    pub(super) fn answered(&mut self, id: Id, card: &Card, said: &Said) {
        if said.word != Word::Stop {
            self.close_the_question();
        }
        if said.word == Word::Text && !said.text.is_empty() {
            self.answer = card.continues.clone().map(|call| (id, *call));
        }
    }

    /// Withdraws what the last answer allowed. It holds for one call, before the next card and in
    /// the same process.
    pub(super) fn answer_lapsed(&mut self) {
        self.answer = None;
    }

    /// Treats the last builder's question as answered or passed over.
    pub(super) fn close_the_question(&mut self) {
        self.question = Question::None;
    }

    /// Takes in a snapshot, which shows how the last agent left the tree and whether it only asked.
    pub(super) fn surveyed(&mut self, span: &Span) {
        for session in &mut self.sessions {
            session.tree.get_or_insert_with(|| span.to.tree.clone());
        }
        if self.question == Question::UnlessItEdited {
            self.question = if span.moved() { Question::None } else { Question::Open };
        }
    }

    /// Marks the last builder's reply as no longer true, if a person has taken its attempt back.
    pub(super) fn undone(&mut self, attempts_left: usize) {
        if let Some(reply) = self.replies.iter_mut().rfind(|reply| reply.is_about_the_change())
            && reply.attempts_before >= attempts_left
        {
            reply.is_undone = true;
        }
    }

    /// Takes in the reply to a call, which came at `ms` on the run's clock.
    pub(super) fn replied(
        &mut self,
        seat: &str,
        call: &WorkerCall,
        report: &WorkerReport,
        ms: u64,
        attempts_before: usize,
    ) {
        let text = match &report.structured {
            Some(json) => format!("{json:#}"),
            None => report.text.clone(),
        };
        let is_a_question = call.access == Access::Write && report.fault.is_none() && asks(&text);
        self.question = if is_a_question { Question::UnlessItEdited } else { Question::None };

        if !text.is_empty() && report.reached_model {
            self.replies.push(AgentReply {
                seat: seat.to_owned(),
                engine: call.profile.engine.clone(),
                access: call.access,
                text,
                ms,
                attempts_before,
                is_undone: false,
            });
        }
    }

    /// Keeps the session of a call that has ended, if it is to be kept. Returns that call's own
    /// share of the usage that the CLI reports.
    pub(super) fn keep_session(
        &mut self,
        seat: &str,
        place: Place,
        call: &WorkerCall,
        report: &WorkerReport,
    ) -> Usage {
        if call.session == Session::Discard || !report.reached_model {
            return report.usage;
        }
        let Some(id) = &report.session else { return report.usage };
        let engine = &call.profile.engine;

        let mut share = report.usage;
        let mut total = report.usage;
        if matches!(call.session, Session::Resume(_))
            && let Some(earlier) =
                self.sessions.iter().find(|kept| kept.id == *id && kept.engine == *engine)
        {
            share = share_of(report.usage, earlier);
            total = highest(report.usage, earlier.usage);
        }

        self.sessions.retain(|kept| kept.seat != seat || kept.place != place);
        self.sessions.push(KeptSession {
            seat: seat.to_owned(),
            place,
            engine: engine.clone(),
            id: id.clone(),
            usage: total,
            images: call.images.len(),
            tree: None,
        });
        share
    }
}

/// Takes the higher of each figure. A call that was cut short reports nothing, and the next one
/// still repeats what came before it.
fn highest(now: Usage, earlier: Usage) -> Usage {
    Usage {
        input_tokens: now.input_tokens.max(earlier.input_tokens),
        output_tokens: now.output_tokens.max(earlier.output_tokens),
        cost_usd: now.cost_usd.into_iter().chain(earlier.cost_usd).reduce(f64::max),
    }
}

/// Takes out of `usage` what the CLI repeats from earlier in a resumed session: Codex repeats the
/// tokens, and the others the cost.
fn share_of(mut usage: Usage, session: &KeptSession) -> Usage {
    let earlier = session.usage;
    match session.engine {
        Engine::Codex => {
            usage.input_tokens = usage.input_tokens.saturating_sub(earlier.input_tokens);
            usage.output_tokens = usage.output_tokens.saturating_sub(earlier.output_tokens);
        }
        // It reports each request by itself.
        Engine::OpenCode => {}
        _ => {
            let before = earlier.cost_usd.unwrap_or_default();
            usage.cost_usd = usage.cost_usd.map(|usd| (usd - before).max(0.0));
        }
    }
    usage
}

/// Whether a reply seems to wait for an answer. A wrong guess costs the person one key.
fn asks(reply: &str) -> bool {
    let reply = reply.to_lowercase();
    let requests = ["let me know", "tell me", "please confirm", "please choose", "please clarify"];
    reply.contains(['?', '？', '؟']) || requests.iter().any(|request| reply.contains(request))
}
