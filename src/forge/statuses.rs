//! What a commit's status means, where only its words tell.

use std::sync::LazyLock;

use regex::Regex;

use crate::protocol::JobState;

/// How Gitea's description of a cancelled job starts.
const CANCELLED: [&str; 3] = ["Has been cancelled", "Canceled", "Cancelled"];

/// The state of a status that is pending. Some stay so until a person acts, as Prow's `tide` does.
pub(super) fn while_pending(name: &str, description: &str) -> JobState {
    static FOR_A_PERSON: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i)\b(approv(al|als|e|ed)|reviews?|reviewers?|lgtm|on hold|not mergeable|merge pool|CLA|license agreement)\b";
        Regex::new(words).expect("the pattern is a tested constant")
    });
    // A bot that is reviewing will end by itself.
    let is_at_work = description.to_lowercase().contains("in progress");
    if name == "tide" || (FOR_A_PERSON.is_match(description) && !is_at_work) {
        JobState::AwaitsApproval
    } else {
        JobState::Pending
    }
}

/// The state of a job, from the name, state and description of its status on Gitea.
pub(super) fn of_gitea(name: &str, state: &str, description: &str) -> JobState {
    // Gitea gives a job that was cancelled or skipped the state of one that failed or passed.
    if CANCELLED.iter().any(|start| description.starts_with(start)) {
        return JobState::Cancelled;
    }
    if state == "skipped" || matches!(description, "Has been skipped" | "Skipped") {
        return JobState::Skipped;
    }
    match state {
        "success" => JobState::Passed,
        "pending" => while_pending(name, description),
        _ => JobState::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_read_by_its_words_too() {
        for (name, state, description, expected) in [
            ("ci", "failure", "Canceled after 3s", JobState::Cancelled),
            ("ci", "failure", "Has been cancelled", JobState::Cancelled),
            ("ci", "failure", "Failing after 3s", JobState::Failed),
            ("ci", "success", "Has been skipped", JobState::Skipped),
            ("ci", "pending", "Waiting to run", JobState::Pending),
            ("preview", "pending", "Building the preview", JobState::Pending),
            ("bot", "pending", "Review in progress", JobState::Pending),
            ("tide", "pending", "", JobState::AwaitsApproval),
            ("deploy", "pending", "Waiting for approval", JobState::AwaitsApproval),
        ] {
            assert_eq!(of_gitea(name, state, description), expected, "{description}");
        }
    }
}
