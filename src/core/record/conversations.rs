//! What agents have said, the sessions that they can go on with, and the images that they are sent.

use crate::protocol::{
    Access, Card, Effect, Engine, Id, Image, KeptSession, Place, Said, Seat, Session, Setup, Span,
    Usage, Word, WorkerCall, WorkerReport,
};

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
        let sessions = setup.follows.iter().flat_map(|earlier| earlier.sessions.clone()).collect();
        Self { sessions, images: setup.images.clone(), ..Self::default() }
    }

    /// The session that a seat can go on with. Another engine's is of no use to it.
    pub(crate) fn session(&self, seat: &Seat, place: Place) -> Option<&KeptSession> {
        let wanted = (&seat.name, place, &seat.profile.engine);
        self.sessions.iter().find(|it| (&it.seat, it.place, &it.engine) == wanted)
    }

    /// Whether the last reply is a question that no person has answered or passed over.
    pub(crate) fn has_an_open_question(&self) -> bool {
        self.question == Question::Open
    }

    /// The card whose answer allows `effects`: they are the one call that it showed, with any prompt.
    pub(crate) fn answer_that_allows(&self, effects: &[Effect]) -> Option<Id> {
        let (card, shown) = self.answer.as_ref()?;
        matches!(effects, [Effect::Work(call)] if call.terms() == *shown).then_some(*card)
    }

    pub(super) fn answered(&mut self, id: Id, card: &Card, said: &Said) {
        if said.word != Word::Stop {
            self.close_the_question();
        }
        if said.word == Word::Text && !said.text.is_empty() {
            self.answer = card.continues.clone().map(|call| (id, *call));
        }
    }

    /// An answer allows one call, before the next card and in the same process.
    pub(super) fn answer_lapsed(&mut self) {
        self.answer = None;
    }

    pub(super) fn close_the_question(&mut self) {
        self.question = Question::None;
    }

    pub(super) fn surveyed(&mut self, span: &Span) {
        for session in &mut self.sessions {
            session.tree.get_or_insert_with(|| span.to.tree.clone());
        }
        if self.question == Question::UnlessItEdited {
            self.question = if span.moved() { Question::None } else { Question::Open };
        }
    }

    /// A person has taken an attempt back, which leaves `standing` of them.
    pub(super) fn undone(&mut self, standing: usize) {
        let last = self.replies.iter_mut().rfind(|reply| reply.is_about_the_change());
        if let Some(reply) = last.filter(|reply| reply.attempts_before >= standing) {
            reply.is_undone = true;
        }
    }

    /// Takes in the end of a call, and gives that call's own share of what the CLI reports.
    pub(super) fn called(
        &mut self,
        (seat, place): (&str, Place),
        call: &WorkerCall,
        report: &WorkerReport,
        ms: u64,
        attempts_before: usize,
    ) -> Usage {
        let (engine, access, seat) = (call.profile.engine.clone(), call.access, seat.to_owned());
        let text = report.structured.as_ref().map_or(report.text.clone(), |it| format!("{it:#}"));
        let is_a_question = access == Access::Write && report.fault.is_none() && asks(&text);
        self.question = if is_a_question { Question::UnlessItEdited } else { Question::None };
        if !text.is_empty() && report.reached_model {
            self.replies.push(AgentReply {
                seat: seat.clone(),
                engine: engine.clone(),
                access,
                text,
                ms,
                attempts_before,
                is_undone: false,
            });
        }
        let is_kept = call.session != Session::Discard && report.reached_model;
        let Some(id) = report.session.clone().filter(|_| is_kept) else { return report.usage };
        let earlier = self.sessions.iter().find(|it| it.id == id && it.engine == engine);
        let earlier = earlier.filter(|_| matches!(call.session, Session::Resume(_)));
        let share = earlier.map_or(report.usage, |it| share_of(report.usage, it));
        let usage = earlier.map_or(report.usage, |earlier| highest(report.usage, earlier.usage));
        let images = call.images.len();
        self.sessions.retain(|it| (&it.seat, it.place) != (&seat, place));
        self.sessions.push(KeptSession { seat, place, engine, id, usage, images, tree: None });
        share
    }
}

/// A call that was cut short reports nothing, and the next one still repeats what came before it.
fn highest(now: Usage, earlier: Usage) -> Usage {
    Usage {
        input_tokens: now.input_tokens.max(earlier.input_tokens),
        output_tokens: now.output_tokens.max(earlier.output_tokens),
        cost_usd: now.cost_usd.into_iter().chain(earlier.cost_usd).reduce(f64::max),
    }
}

/// In a resumed session Codex repeats the earlier tokens, and the others the earlier cost.
fn share_of(mut usage: Usage, KeptSession { engine, usage: earlier, .. }: &KeptSession) -> Usage {
    match engine {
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
