//! From a commit on a branch to a pull request: what is proposed, the push, and the text.

use super::message::commit_message;
use super::state::FlowDriver;
use crate::core::{Go, Next, Scope, Watch};
use crate::flow::description;
use crate::protocol::{
    Authority, BODY_LIMIT, Choice, Decision, Effect, FlowDecision, JobState, Key, Outcome, Place,
    Proposal, PullEffect, PullOutcome, PullStatus, Purpose, Request, STOPPED_BY_HAND, Said,
    Section, Sent, TITLE_LIMIT, Tone, Word,
};
use crate::text::{count, first_line, plain_line, safe};
use crate::view::format;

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
    let holding = if log.rounds > 0 { log.tip.clone() } else { None };
    let fetch = PullEffect::Fetch { route, pull, holding };
    match pull_effect(scope, (Key::Fetch, Key::All), "fetch", fetch)? {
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
    let mut sections = vec![Section::new("", Tone::Warning, notes), left_out(&log.watch)];
    sections.extend(log.watch.status.iter().map(what_was_seen));
    if let Some((status, ours)) = log.watch.status.as_ref().zip(log.commit.as_ref())
        && status.head != *ours
    {
        let line = format!(
            "The verdict is about our commit {ours:.12}, and the branch is now at {:.12}.",
            status.head
        );
        sections.push(Section::new("", Tone::Warning, [line]));
    }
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

/// Whose comments no builder has been sent, and how to have them sent.
fn left_out(watch: &Watch) -> Section {
    let comments = watch.left_out();
    if comments.is_empty() {
        return Section::default();
    }
    let mut authors: Vec<_> = comments.iter().map(|comment| comment.author.clone()).collect();
    authors.sort();
    authors.dedup();
    let line = format!(
        "Comments by {} were left out ({}), since they came with an approval, or from somebody who is not \
         known to have the right to write to the repository. List such a person as `trusted_reviewers` in \
         config.toml, or say `pass` at the last card of `dev-agent pr --watch` on a terminal.",
        format::list(&authors),
        count(comments.len(), "comment")
    );
    Section::new("", Tone::Warning, [line])
}

/// What the ending rests on.
fn what_was_seen(status: &PullStatus) -> Section {
    let mut lines = Vec::new();
    for (state, heading) in [
        (JobState::Passed, "Passed"),
        (JobState::Failed, "Failed"),
        (JobState::Cancelled, "Cancelled"),
        (JobState::Pending, "Still running"),
        (JobState::AwaitsApproval, "Waiting for a person"),
        (JobState::Skipped, "Skipped"),
    ] {
        let jobs = status.jobs.iter().filter(|job| job.state == state);
        let names: Vec<_> = jobs.map(|job| job.name.clone()).collect();
        if !names.is_empty() {
            lines.push(format!("{heading}: {}", format::list(&names)));
        }
    }
    let mut only_on_base = status.ran_on_base.clone();
    only_on_base.retain(|name| status.jobs.iter().all(|job| !job.name.starts_with(name)));
    for (names, heading) in [
        (&status.missing, "Required, and not started"),
        (&only_on_base, "Ran on the base, and not here"),
        (&status.changes_requested_by, "Changes are still requested by"),
    ] {
        if !names.is_empty() {
            lines.push(format!("{heading}: {}", format::list(names)));
        }
    }
    Section::new(format!("What the forge said of {:.12}", status.head), Tone::Plain, lines)
}
