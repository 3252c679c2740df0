//! Following a pull request until CI is green and every comment has its answer.

use super::adopting;
use super::publishing::{fetch, pull_effect, require_success};
use super::pull_move::{self, Move};
use super::pull_state::{State, job_names};
use super::refresh::refresh_as;
use super::state::FlowDriver;
use super::steps::Excerpt;
use crate::core::{Held, Resumable, Scope, Watch};
use crate::protocol::{
    Card, Choice, Feedback, FlowDecision, JobState, Key, Place, PullEffect, PullStatus, PullTerms,
    Reply, ReviewComment, Section, Status, WatchRequest, Word,
};
use crate::text::{count, truncate};
use crate::view::format;

/// How much of each comment a card shows. All that the builder would get fits.
const COMMENT_SHOWN: usize = 8000;

/// Takes the next step after a push: ends the run, waits for the forge, or starts a round of fixes.
pub(super) fn follow(run: &FlowDriver) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Following);
    let log = &run.record.pull;
    let (Some(PullTerms { route, watch, .. }), Some(commit)) = (&log.terms, &log.tip) else {
        return Err(scope.mismatch(Key::All));
    };
    let Some(pull) = log.request() else {
        let reason = format!(
            "Pushed {commit:.12} to {} on {}. That remote is not on a forge that dev-agent knows, so \
             open the pull request into {} yourself, with the title and description above.",
            route.head, route.push.name, route.base
        );
        return Ok(end(scope, Status::Pass, reason));
    };
    let name = format!("Pull request #{}", pull.number);
    let Some(limits) = watch else {
        let reason = format!("{name} is open, at {commit:.12}: {}", pull.url);
        return Ok(end(scope, Status::Pass, reason));
    };

    // What a wait or a rerun brings is in the record, so the next turn starts afresh.
    if let Some(key) = [Key::Look, Key::Again].into_iter().find(|key| scope.has(*key)) {
        let outcome = scope.outcome(key, || Err(scope.mismatch(Key::All)))?;
        require_success(scope, outcome, Key::All)?;
        return Ok(FlowDecision::Reopened(Place::Following));
    }

    let status = log.watch.status.as_ref();
    match pull_move::choose(&log.watch, *limits, log.rounds) {
        Move::End(status, why) => {
            let comments = passed_on_by_the_person(scope, &log.watch)?;
            if comments.is_empty() {
                return Ok(end(scope, status, format!("{name}: {why}")));
            }
            return begin_a_round(run, Feedback { comments, failures: Vec::new() });
        }
        Move::Fix(feedback) => return begin_a_round(run, feedback),
        Move::Rerun(jobs) => {
            let commit = status.map_or(commit, |status| &status.head).clone();
            let rerun = PullEffect::Rerun { route: route.clone(), jobs, commit };
            pull_effect(scope, Key::Again, "rerun", rerun, Key::All)?;
        }
        Move::Wait(patience_ms) => {
            let mut label = name.to_lowercase();
            if let Some(status) = status {
                label += &progress(status, &log.watch);
            }
            let request = WatchRequest {
                route: route.clone(),
                pull: pull.number,
                commit: commit.clone(),
                seen: status.map(|status| status.digest.clone()).unwrap_or_default(),
                patience_ms,
            };
            pull_effect(scope, Key::Look, &label, PullEffect::Watch(request), Key::All)?;
        }
    }
    Ok(FlowDecision::Reopened(Place::Following))
}

fn end(scope: Scope<'_>, status: Status, reason: impl Into<String>) -> FlowDecision {
    FlowDecision::Halted(scope.halt(status, reason, Key::All))
}

/// How far CI has come, for the end of a wait's label.
fn progress(status: &PullStatus, watch: &Watch) -> String {
    if let State::Untested(jobs) = State::of(status, watch) {
        return format!(", waiting for {} to start", format::list(&jobs));
    }
    let PullStatus { jobs, missing, .. } = status;
    if jobs.is_empty() {
        return ", waiting for CI to start".into();
    }
    let ended = jobs.iter().filter(|job| job.state != JobState::Pending).count();
    let mut words = format!(", CI {ended} of {}", jobs.len() + missing.len());
    for (state, what) in
        [(JobState::Failed, "failed"), (JobState::AwaitsApproval, "waiting for a person")]
    {
        let names = job_names(status, state);
        if !names.is_empty() {
            words += &format!(", {} {what}", format::list(&names));
        }
    }
    words
}

/// Before the run ends, a person at a terminal may send the builder comments that were left out. With no
/// answer, it ends as it would have.
fn passed_on_by_the_person(scope: Scope<'_>, watch: &Watch) -> Resumable<Vec<ReviewComment>> {
    let mut comments = watch.left_out();
    let is_unanswered = matches!(
        scope.memo(Key::Answer).map(|memo| &memo.held),
        Some(Held::Reply(Reply::Unanswered(_)))
    );
    if comments.is_empty() || !scope.record.consent.can_type() || is_unanswered {
        return Ok(Vec::new());
    }
    let answer = scope.ask(Key::Answer, || left_out_card(&comments))?;
    if answer.word != Word::Pass {
        return Ok(Vec::new());
    }
    let author = answer.text.trim_start_matches('@');
    comments.retain(|comment| author.is_empty() || comment.author.eq_ignore_ascii_case(author));
    Ok(comments)
}

fn left_out_card(comments: &[ReviewComment]) -> Card {
    let quoted = |comment: &ReviewComment| {
        Section::quote(
            format!("{} {}", comment.author, comment.place).trim_end(),
            &truncate(&comment.text, COMMENT_SHOWN),
        )
    };
    Card {
        title: format!("{} did not go to the agent", count(comments.len(), "comment")),
        sections: comments.iter().map(quoted).collect(),
        has_no_builder: true,
        choices: vec![
            Choice::likely(Word::Continue, "end the run without them").labelled("Leave them out"),
            Choice::likely(Word::Pass, "send the agent all of them, or those of one author"),
            Choice::likely(Word::Stop, "pause the run"),
        ],
        ..Card::default()
    }
}

/// Moves the worktree to the pull request's newest commit, and sends `feedback` to the builder.
fn begin_a_round(run: &FlowDriver, feedback: Feedback) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Following);
    if run.steps.fixers().is_empty() {
        let reason = "The pull request needs more work, and this workflow has no builder to do it.";
        return Ok(end(scope, Status::Fail, reason));
    }
    if let Some(adoption) = run.adoption() {
        adopting::install(run, scope, adoption)?;
    }
    let (Some(to), Some(from)) = (fetch(run, scope)?, run.record.pull.commit.clone()) else {
        return Err(scope.mismatch(Key::All));
    };
    pull_effect(scope, Key::Merge, "catch up", PullEffect::MoveTo { from, to }, Key::All)?;
    refresh_as(scope, Key::Merged)?;
    Ok(FlowDecision::Answering(feedback))
}

/// Returns what a builder is shown of CI's failures and the review comments.
pub(super) fn evidence(Feedback { failures, comments }: &Feedback) -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    for job in failures {
        let text = format!("{} {}\n{}", job.name, job.url, job.log);
        excerpts.push(Excerpt::new("A job that failed in the pull request's CI", text));
    }
    for ReviewComment { author, place, code, text, .. } in comments {
        let text = format!("{place}\n{code}\n\n{author}: {text}");
        excerpts.push(Excerpt::new("A review comment on the pull request", text.trim()));
    }
    excerpts
}
