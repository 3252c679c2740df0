//! Made-up lives of a pull request, in the terms of `docs/pull-requests.md`.

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::{select, subsequence};

/// The base that every pull request starts with.
pub(super) const FIRST_BASE: &str = "main";

/// One thing that happens to a pull request, or to the run that makes it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Happening {
    /// The person answers the card that offers the work.
    Answer(Answer),
    /// The person approves a card about something else, such as a check.
    ApproveAStep,
    Title(&'static str),
    Body(&'static str),
    /// The run is resumed, perhaps with a note for the builder, or with a base for the pull request.
    Resume {
        has_a_note: bool,
        base: Option<&'static str>,
    },
    /// We push a new commit.
    Push,
    /// We send the description, or in a round of fixes the reply.
    Send,
    /// Somebody else pushes a commit.
    TheirPush,
    /// We wait, and then the forge shows `page`.
    Look {
        page: Page,
        waited_ms: u64,
    },
    /// We start this job again.
    Rerun(&'static str),
    /// A builder is sent the failed jobs and the comments that none has seen.
    Round,
}

/// What becomes of the card that offers the work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Approve,
    AcceptWithoutProof,
    Reject,
    Revise,
    /// A yes that came after the files had changed.
    TooLate,
}

/// What the forge shows of the pull request's newest commit.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Page {
    pub(super) failed_jobs: Vec<&'static str>,
    /// The ids of the comments by people who can write to the repository.
    pub(super) comments: Vec<&'static str>,
    /// The ids of everybody else's comments.
    pub(super) strangers_comments: Vec<&'static str>,
}

/// Generates a pull request's opening, and up to four rounds of fixes.
pub(super) fn histories() -> impl Strategy<Value = Vec<Happening>> {
    (proposing(), vec(round(), 0..5), following())
        .prop_map(|(opening, rounds, rest)| [opening, rounds.concat(), rest].concat())
}

fn round() -> impl Strategy<Value = Vec<Happening>> {
    (following(), look(), proposing()).prop_map(|(waiting, last_look, fix)| {
        [waiting, vec![last_look, Happening::Round], fix].concat()
    })
}

/// Generates a review that ends in a yes, and the push that this allows.
fn proposing() -> impl Strategy<Value = Vec<Happening>> {
    let answers = &[
        Answer::Approve,
        Answer::AcceptWithoutProof,
        Answer::Reject,
        Answer::Revise,
        Answer::TooLate,
    ];
    let happening = prop_oneof![
        3 => select(answers).prop_map(Happening::Answer),
        1 => Just(Happening::ApproveAStep),
        1 => select(&["One title", "Another title"]).prop_map(Happening::Title),
        1 => select(&["One text", "Another text"]).prop_map(Happening::Body),
        2 => resume(&[None, Some(FIRST_BASE), Some("release")]),
    ];
    vec(happening, 0..6).prop_map(|mut review| {
        review.extend([Happening::Answer(Answer::Approve), Happening::Push, Happening::Send]);
        review
    })
}

fn following() -> impl Strategy<Value = Vec<Happening>> {
    // Pages would rarely repeat by chance, and a quiet pull request shows the same one for long.
    let same_page = (look(), 1..4_usize).prop_map(|(look, times)| vec![look; times]);
    let other = prop_oneof![
        Just(Happening::TheirPush),
        select(&["test", "lint"]).prop_map(Happening::Rerun),
        resume(&[None]),
    ];
    let episode = prop_oneof![same_page, other.prop_map(|happening| vec![happening])];
    vec(episode, 0..5).prop_map(|episodes| episodes.concat())
}

fn resume(bases: &'static [Option<&'static str>]) -> impl Strategy<Value = Happening> {
    (any::<bool>(), select(bases))
        .prop_map(|(has_a_note, base)| Happening::Resume { has_a_note, base })
}

fn look() -> impl Strategy<Value = Happening> {
    // `c2` is in both lists, as a comment is whose author gains or loses the right to write.
    let page = (
        subsequence(&["test", "lint"], 0..=2),
        subsequence(&["c1", "c2", "t3"], 0..=2),
        subsequence(&["c2", "c4"], 0..=2),
    )
        .prop_map(|(failed_jobs, comments, strangers_comments)| Page {
            failed_jobs,
            comments,
            strangers_comments,
        });
    (page, 0..60_000_u64).prop_map(|(page, waited_ms)| Happening::Look { page, waited_ms })
}
