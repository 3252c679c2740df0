//! From a commit on a branch to a pull request: what is proposed, the push, and the text.

use super::message::commit_message;
use super::state::FlowDriver;
use crate::core::{Go, Next, Scope};
use crate::flow::description;
use crate::protocol::{
    Authority, BODY_LIMIT, Choice, Decision, Effect, FlowDecision, Key, Outcome, Place, Proposal,
    PullEffect, PullOutcome, Purpose, Request, STOPPED_BY_HAND, Said, Section, Sent, TITLE_LIMIT,
    Tone, Word,
};
use crate::text::{first_line, plain_line, safe};

/// Room for what goes before and after a reply.
const REPLY_FRAME: usize = 8000;

/// What a yes would send, if the run is to have a pull request.
pub(super) fn proposal(run: &FlowDriver) -> Option<Proposal> {
    let (log, terms) = (&run.record.pull, run.record.pull.terms.as_ref()?);
    let (purpose, body) = if is_replying(run) {
        let to = log.feedback.comments.clone();
        (Purpose::Reply { to }, description::reply(&run.setup, &run.record))
    } else {
        // What an earlier run sent is still true of the commit that it passed with.
        let is_committed = run.adoption().is_some_and(|adoption| adoption.commit.is_some());
        let sent = log.sent.as_ref().filter(|_| is_committed && run.record.is_vouched_for());
        let title = log.title.clone().or(log.sent.as_ref().map(|it| it.title.clone()));
        let title =
            title.unwrap_or_else(|| first_line(&commit_message(run), TITLE_LIMIT - "WIP: ".len()));
        let body = sent.map(|it| it.body.clone()).unwrap_or_else(|| {
            let account = description::account(&run.setup, &run.record);
            description::body(&account, &terms.template, terms.route.target.repository.as_ref())
        });
        (Purpose::Describe { title, draft: terms.draft }, body)
    };
    Some(Proposal { route: terms.route.clone(), purpose, body: log.body.clone().unwrap_or(body) })
}

pub(super) fn is_replying(run: &FlowDriver) -> bool {
    run.record.pull.sent.is_some() && run.adoption().is_none()
}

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

/// What `title TEXT` or `body TEXT` comes to.
pub(super) fn rewrite(run: &FlowDriver, said: &Said) -> Go<FlowDecision> {
    let (text, limit, decision): (_, _, fn(String) -> FlowDecision) = match said.word {
        Word::Title => {
            (plain_line(&said.text), TITLE_LIMIT - "WIP: ".len(), FlowDecision::Retitled)
        }
        _ if is_replying(run) => {
            (safe(&said.text), BODY_LIMIT - REPLY_FRAME, FlowDecision::Rewritten)
        }
        _ => (safe(&said.text), BODY_LIMIT, FlowDecision::Rewritten),
    };
    let length = text.chars().count();
    if length <= limit {
        return Ok(decision(text));
    }
    let reason = format!(
        "That has {length} characters, and a forge takes {limit}, so it was not accepted. Shorten it."
    );
    Err(Next::Record(Decision::Refused(reason)).into())
}

/// The newest commit of a pull request that is open already.
pub(super) fn fetch(run: &FlowDriver, scope: Scope<'_>) -> Go<Option<String>> {
    let log = &run.record.pull;
    let (Some(terms), Some(_)) = (&log.terms, &log.sent) else { return Ok(None) };
    let (route, pull) = (terms.route.clone(), log.request().map(|it| it.number));
    match pull_effect(scope, (Key::Fetch, Key::All), "fetch", PullEffect::Fetch { route, pull })? {
        Outcome::Pull(PullOutcome::Tip(tip)) => {
            Ok(tip.clone().or(Some(run.record.tree.base.clone())))
        }
        _ => Err(scope.mismatch(Key::All)),
    }
}

/// Pushes `commit`, if there is one, and sends the text that goes with it.
pub(super) fn publish(run: &FlowDriver, commit: Option<&str>) -> Go<FlowDecision> {
    let (scope, log) = (run.at(Place::Landing), &run.record.pull);
    let (Some(terms), Some(proposal)) =
        (&log.terms, log.accepted.clone().or_else(|| proposal(run)))
    else {
        return Err(scope.mismatch(Key::All));
    };
    if let Some(commit) = commit {
        let push = PullEffect::Push {
            route: terms.route.clone(),
            commit: commit.to_owned(),
            branch: run.flow.branch(&run.setup.id),
            filing: terms.filing.clone().filter(|_| log.sent.is_none()),
        };
        // A resume fetches again, so that the commit is made on top of what others have pushed.
        let retry = if log.sent.is_some() { Key::All } else { Key::Push };
        pull_effect(scope, (Key::Push, retry), "push", push)?;
    }
    if commit.is_some() || !log.feedback.comments.is_empty() {
        let (commit, sent) = (commit.unwrap_or_default().to_owned(), log.sent.clone());
        let send = PullEffect::Send { proposal, commit, sent };
        pull_effect(scope, (Key::Send, Key::Send), "pull request", send)?;
    }
    Ok(FlowDecision::Published)
}

/// One that fails pauses the run, and a resume does all that is filed under `retry` again.
pub(super) fn pull_effect<'a>(
    scope: Scope<'a>,
    (name, retry): (Key, Key),
    label: &str,
    effect: PullEffect,
) -> Go<&'a Outcome> {
    let request = || Ok(Request::new(label, Effect::Pull(Box::new(effect)), Authority::Plan));
    carried_out(scope, scope.outcome(name, request)?, retry)
}

pub(super) fn carried_out<'a>(
    scope: Scope<'_>,
    outcome: &'a Outcome,
    retry: Key,
) -> Go<&'a Outcome> {
    match outcome {
        Outcome::Failed(message) => Err(scope.pause(message, retry)),
        outcome if outcome.was_cut_short() => Err(scope.pause(STOPPED_BY_HAND, retry)),
        outcome => Ok(outcome),
    }
}

/// For the run's last words. With no forge to send it to, the text is printed.
pub(super) fn sections(run: &FlowDriver) -> Vec<Section> {
    let log = &run.record.pull;
    let notes = log.watch.status.iter().flat_map(|status| &status.notes);
    let mut sections = vec![Section::new("", Tone::Warning, notes)];
    match &log.sent {
        Some(Sent { pull: Some(pull), .. }) => {
            sections.push(Section::new("Pull request", Tone::Plain, [&pull.url]));
        }
        Some(Sent { title, body, .. }) => sections.extend([
            Section::new("Title", Tone::Plain, [title]),
            Section::new("Description", Tone::Plain, body.lines()),
        ]),
        None => {}
    }
    sections
}
