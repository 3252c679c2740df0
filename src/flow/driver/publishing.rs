//! From a commit on a branch to a pull request: what is proposed, the push, and the text.

use super::message::commit_message;
use super::state::FlowDriver;
use crate::core::{Next, Resumable, Scope};
use crate::flow::description;
use crate::protocol::{
    Authority, BODY_LIMIT, Choice, Decision, Effect, FlowDecision, Key, Outcome, Place, Proposal,
    PullEffect, PullOutcome, PullTerms, Purpose, Request, STOPPED_BY_HAND, Said, TITLE_LIMIT, Word,
};
use crate::text::{first_line, plain_line, safe};

/// Room for what goes before and after a reply.
const REPLY_FRAME: usize = 8000;
/// It leaves room for the prefix by which some forges mark a draft.
const LONGEST_TITLE: usize = TITLE_LIMIT - "WIP: ".len();

/// Returns what a yes would send, if the run is to have a pull request.
pub(super) fn proposal(run: &FlowDriver) -> Option<Proposal> {
    let log = &run.record.pull;
    let terms = log.terms.as_ref()?;
    let purpose = if is_replying(run) {
        Purpose::Reply { to: log.feedback.comments.clone() }
    } else {
        Purpose::Describe { title: title(run), draft: terms.draft }
    };
    Some(Proposal { route: terms.route.clone(), purpose, body: body(run, terms) })
}

/// The title that the person gave, or else the one that was sent before, or else the commit's.
fn title(run: &FlowDriver) -> String {
    match (&run.record.pull.title, &run.record.pull.sent) {
        (Some(title), _) => title.clone(),
        (None, Some(sent)) => sent.title.clone(),
        (None, None) => first_line(&commit_message(run), LONGEST_TITLE),
    }
}

fn body(run: &FlowDriver, terms: &PullTerms) -> String {
    let log = &run.record.pull;
    if let Some(body) = &log.body {
        return body.clone();
    }
    if is_replying(run) {
        return description::reply(&run.setup, &run.record);
    }
    // What an earlier run sent is still true of the commit that it passed with.
    if let Some(sent) = &log.sent
        && run.has_adopted_a_commit()
        && run.record.has_inherited_standing()
    {
        return sent.body.clone();
    }
    let account = description::account(&run.setup, &run.record);
    description::body(&account, &terms.template, terms.route.target.repository.as_ref())
}

/// Whether the text to send is a comment on an open pull request, and not its description.
pub(super) fn is_replying(run: &FlowDriver) -> bool {
    run.record.pull.sent.is_some() && run.adoption().is_none()
}

/// Returns the words with which a person can edit the text of `proposal`.
pub(super) fn choices(proposal: &Proposal) -> Vec<Choice> {
    let edit = |word, help, text: &str| Choice { draft: text.into(), ..Choice::other(word, help) };
    match &proposal.purpose {
        Purpose::Describe { title, .. } => vec![
            edit(Word::Title, "replace the pull request's title", title),
            edit(Word::Body, "replace the pull request's description", &proposal.body),
        ],
        Purpose::Reply { .. } => vec![edit(Word::Body, "replace the reply", &proposal.body)],
    }
}

/// Acts on `title TEXT` or `body TEXT`, and refuses a text that is too long for a forge.
pub(super) fn rewrite(run: &FlowDriver, answer: &Said) -> Resumable<FlowDecision> {
    if answer.word == Word::Title {
        let title = plain_line(&answer.text);
        check_length(&title, LONGEST_TITLE)?;
        return Ok(FlowDecision::Retitled(title));
    }
    let body = safe(&answer.text);
    check_length(&body, if is_replying(run) { BODY_LIMIT - REPLY_FRAME } else { BODY_LIMIT })?;
    Ok(FlowDecision::Rewritten(body))
}

fn check_length(text: &str, limit: usize) -> Resumable<()> {
    let length = text.chars().count();
    if length <= limit {
        return Ok(());
    }
    let reason = format!(
        "That has {length} characters, and a forge takes {limit}, so it was not accepted. Shorten it."
    );
    Err(Next::Record(Decision::Refused(reason)).into())
}

/// Fetches and returns the newest commit of the pull request, if one is open already.
pub(super) fn fetch(run: &FlowDriver, scope: Scope<'_>) -> Resumable<Option<String>> {
    let log = &run.record.pull;
    let (Some(terms), Some(_)) = (&log.terms, &log.sent) else { return Ok(None) };
    let fetch = PullEffect::Fetch {
        route: terms.route.clone(),
        pull: log.request().map(|pull| pull.number),
        holding: if log.rounds > 0 { log.tip.clone() } else { None },
    };
    match pull_effect(scope, Key::Fetch, "fetch", fetch, Key::All)? {
        Outcome::Pull(PullOutcome::Tip(Some(tip))) => Ok(Some(tip.clone())),
        Outcome::Pull(PullOutcome::Tip(None)) => Ok(Some(run.record.tree.base.clone())),
        _ => Err(scope.mismatch(Key::All)),
    }
}

/// Pushes `commit`, if there is one, and sends the text that goes with it.
pub(super) fn publish(run: &FlowDriver, commit: Option<&str>) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Landing);
    let log = &run.record.pull;
    let proposal = log.accepted.clone().or_else(|| proposal(run));
    let (Some(terms), Some(proposal)) = (&log.terms, proposal) else {
        return Err(scope.mismatch(Key::All));
    };
    if let Some(commit) = commit {
        let push = PullEffect::Push {
            route: terms.route.clone(),
            commit: commit.to_owned(),
            branch: run.flow.branch(&run.setup.id),
            filing: if log.sent.is_none() { terms.filing.clone() } else { None },
        };
        // A resume fetches again, so that the commit is made on top of what others have pushed.
        let retry = if log.sent.is_some() { Key::All } else { Key::Push };
        pull_effect(scope, Key::Push, "push", push, retry)?;
    }
    if commit.is_some() || !log.feedback.comments.is_empty() {
        let commit = commit.unwrap_or_default().to_owned();
        let send = PullEffect::Send { proposal, commit, sent: log.sent.clone() };
        pull_effect(scope, Key::Send, "pull request", send, Key::Send)?;
    }
    Ok(FlowDecision::Published)
}

/// Carries out `effect`, filed under `name`. If it fails the run pauses, and a resume does again
/// all that is filed under `retry`.
pub(super) fn pull_effect<'a>(
    scope: Scope<'a>,
    name: Key,
    label: &str,
    effect: PullEffect,
    retry: Key,
) -> Resumable<&'a Outcome> {
    let request = || Ok(Request::new(label, Effect::Pull(Box::new(effect)), Authority::Plan));
    require_success(scope, scope.outcome(name, request)?, retry)
}

/// Returns `outcome`, or pauses the run if the effect failed or was cut short.
pub(super) fn require_success<'a>(
    scope: Scope<'_>,
    outcome: &'a Outcome,
    retry: Key,
) -> Resumable<&'a Outcome> {
    match outcome {
        Outcome::Failed(message) => Err(scope.pause(message, retry)),
        outcome if outcome.was_cut_short() => Err(scope.pause(STOPPED_BY_HAND, retry)),
        outcome => Ok(outcome),
    }
}
