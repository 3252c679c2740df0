//! What the ending of a run says about its pull request.

use super::pull_state::job_names;
use super::state::FlowDriver;
use crate::core::Watch;
use crate::protocol::{JobState, PullStatus, Section, Sent, Tone};
use crate::text::count;
use crate::view::format;

/// Returns the sections about the pull request. With no forge to send its text to, they hold that.
pub(super) fn sections(run: &FlowDriver) -> Vec<Section> {
    let log = &run.record.pull;
    let notes = log.watch.status.iter().flat_map(|status| &status.notes);
    let mut sections = vec![Section::new("", Tone::Warning, notes), left_out(&log.watch)];
    if let Some(status) = &log.watch.status {
        sections.push(status_section(status));
    }
    if let Some(status) = &log.watch.status
        && let Some(ours) = &log.commit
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
        "Comments by {} were left out ({}). They came with an approval, or their author is not known \
         to have write access. To send them to the agent, run `dev-agent pr --watch` on a terminal \
         and say `pass` at the last card. To trust an author, add them to `trusted_reviewers` in \
         config.toml.",
        format::list(&authors),
        count(comments.len(), "comment")
    );
    Section::new("", Tone::Warning, [line])
}

/// The jobs and reviews as the forge last reported them.
fn status_section(status: &PullStatus) -> Section {
    let mut lines = Vec::new();
    for (state, heading) in [
        (JobState::Passed, "Passed"),
        (JobState::Failed, "Failed"),
        (JobState::Cancelled, "Cancelled"),
        (JobState::Pending, "Still running"),
        (JobState::AwaitsApproval, "Waiting for a person"),
        (JobState::Skipped, "Skipped"),
    ] {
        let names = job_names(status, state);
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
