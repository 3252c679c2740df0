//! Which review comments still need an answer, and answering them.
//!
//! Each reply of ours ends in a hidden line that lists what it answers. So the forge itself
//! remembers, and neither a kill nor a second run answers anything twice.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Connection;
use super::pulls::PullReply;
use crate::protocol::{PullStatus, ReviewComment};
use crate::text::{code_span, file, plain_line, truncate, truncate_start};

const MARK: &str = "<!-- dev-agent answers ";
/// Who writes with a job's own token, which may not ask for its name.
const ACTIONS_BOT: &str = "github-actions[bot]";
/// Starts the id of what came with an approval. That asks for nothing, unless the person says so.
const APPROVAL: char = 'a';
/// An approval with no more words than "Looks good to me" has nothing to pass on.
const WORDS_OF_PRAISE: usize = 4;
/// No login has a space.
const DELETED_USER: &str = "a deleted user";
/// How many go to the builder in one round, and how much of each.
const COMMENT_LIMIT: usize = 100;
const TEXT_LIMIT: usize = 8000;
const CODE_LIMIT: usize = 1500;

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) login: String,
}

#[derive(Deserialize)]
pub(super) struct Review {
    pub(super) id: u64,
    user: Option<User>,
    body: Option<String>,
    author_association: Option<String>,
    pub(super) state: String,
    #[serde(default)]
    dismissed: bool,
    /// Only Gitea gives it.
    #[serde(default)]
    pub(super) comments_count: u64,
}

#[derive(Deserialize)]
pub(super) struct CommentReply {
    pub(super) id: u64,
    user: Option<User>,
    body: Option<String>,
    author_association: Option<String>,
    #[serde(default)]
    pub(super) path: String,
    #[serde(default)]
    diff_hunk: String,
}

impl Review {
    fn as_a_comment(&self, kind: char) -> ReviewComment {
        ReviewComment {
            id: format!("{kind}{}", self.id),
            author: login(self.user.as_ref()),
            is_by_a_member: is_a_member(self.author_association.as_deref()),
            text: self.body.clone().unwrap_or_default(),
            ..ReviewComment::default()
        }
    }
}

impl CommentReply {
    pub(super) fn at(self, line: Option<u64>, thread: Option<u64>) -> ReviewComment {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        ReviewComment {
            id: format!("c{}", self.id),
            author: login(self.user.as_ref()),
            is_by_a_member: is_a_member(self.author_association.as_deref()),
            place: format!("{}{line}", self.path),
            code: self.diff_hunk,
            text: self.body.unwrap_or_default(),
            thread,
        }
    }
}

/// Who can write to the repository, as far as we have asked.
pub(super) type Writers = BTreeMap<String, Option<bool>>;

impl Connection {
    /// Fills in the comments that have no answer, and whose request for changes stands.
    pub(super) fn read_the_comments(
        &self,
        pull: &PullReply,
        writers: &mut Writers,
        status: &mut PullStatus,
    ) -> Result<()> {
        let all = self.comments(pull.number)?;
        let answered = answered_in(&all, pull);
        // In the conversation, whoever opened it is speaking to others, as is a command for a bot.
        let us = login(pull.user.as_ref());
        let talk = all
            .talk
            .into_iter()
            .filter(|comment| comment.author != us && !is_a_command(&comment.text));
        for comment in all.review.into_iter().chain(talk) {
            // Anyone could write our mark.
            if is_among(&answered, &comment)
                || (comment.author == us && marks(&comment.text).is_some())
            {
                continue;
            }
            let comment = self.cleaned(comment);
            if !comment.id.starts_with(APPROVAL) && self.is_trusted(&comment, writers)? {
                status.comments.push(comment);
            } else {
                status.left_out.push(comment);
            }
        }
        // The rest come next, once these have their answers.
        status.comments.truncate(COMMENT_LIMIT);
        status.left_out.truncate(COMMENT_LIMIT);
        status.changes_requested_by =
            all.changes_requested_by.iter().map(|name| plain_line(name)).collect();
        Ok(())
    }

    /// Whether its author is one of the trusted reviewers, or can write to the repository.
    fn is_trusted(&self, comment: &ReviewComment, writers: &mut Writers) -> Result<bool> {
        let author = &comment.author;
        if self
            .trusted_reviewers
            .iter()
            .any(|name| name.trim_start_matches('@').eq_ignore_ascii_case(author))
        {
            return Ok(true);
        }
        if author == DELETED_USER || author.ends_with("[bot]") {
            return Ok(false);
        }
        if !writers.contains_key(author) {
            writers.insert(author.clone(), self.forge.may_write(&self.api, author)?);
        }
        // Somebody who contributes from a fork may not ask.
        Ok(writers[author].unwrap_or(comment.is_by_a_member))
    }

    fn cleaned(&self, comment: ReviewComment) -> ReviewComment {
        let clean = |text: &str| self.api.job.masker().mask(&file::normalize(text));
        ReviewComment {
            author: plain_line(&comment.author),
            place: plain_line(&clean(&comment.place)),
            code: truncate_start(&clean(&comment.code), CODE_LIMIT),
            text: truncate(&clean(&comment.text), TEXT_LIMIT),
            ..comment
        }
    }

    fn comments(&self, pull: u64) -> Result<Comments> {
        let reviews: Vec<Review> = self.api.list(&format!("pulls/{pull}/reviews"), "")?;
        let mut review = self.forge.line_comments(&self.api, &self.repository, pull, &reviews)?;
        // An approval takes the place of what the same person asked for earlier.
        let stands = |(at, it): &(usize, &Review)| {
            let is_theirs = |later: &Review| login(later.user.as_ref()) == login(it.user.as_ref());
            !it.dismissed
                && ["CHANGES_REQUESTED", "REQUEST_CHANGES", "COMMENTED", "COMMENT"]
                    .contains(&&*it.state)
                && !reviews[*at..].iter().any(|later| is_theirs(later) && later.state == "APPROVED")
        };
        let texts =
            reviews.iter().enumerate().filter(stands).map(|(_, review)| review.as_a_comment('r'));
        review.extend(texts.filter(|comment| !comment.text.trim().is_empty()));
        let approvals =
            reviews.iter().filter(|review| review.state == "APPROVED" && !review.dismissed);
        let remarks = approvals.map(|review| review.as_a_comment(APPROVAL));
        review.extend(
            remarks.filter(|remark| remark.text.split_whitespace().count() > WORDS_OF_PRAISE),
        );
        let talk: Vec<CommentReply> = self.api.list(&format!("issues/{pull}/comments"), "")?;
        let in_the_conversation = |reply: CommentReply| ReviewComment {
            id: format!("t{}", reply.id),
            ..reply.at(None, None)
        };
        let standing = reviews.iter().enumerate().filter(stands).map(|(_, review)| review);
        let requests = standing.filter(|review| review.state.contains("CHANGES"));
        Ok(Comments {
            review: review.into_iter().map(with_its_version).collect(),
            talk: talk.into_iter().map(in_the_conversation).map(with_its_version).collect(),
            changes_requested_by: requests.map(|review| login(review.user.as_ref())).collect(),
        })
    }

    /// Makes `text` our one comment about `subject`, in place of any earlier one.
    pub(crate) fn keep_a_comment(&self, pull: u64, subject: &str, text: &str) -> Result<()> {
        let mark = format!("<!-- dev-agent {} -->", subject.trim());
        let body = json!({ "body": format!("{text}\n\n{mark}") });
        // Anyone could write our mark.
        let us = self.api.own_login()?.unwrap_or_else(|| ACTIONS_BOT.into());
        let is_ours = |comment: &&CommentReply| {
            login(comment.user.as_ref()) == us
                && comment.body.as_ref().is_some_and(|body| body.trim_end().ends_with(&mark))
        };
        let talk = format!("issues/{pull}/comments");
        let comments: Vec<CommentReply> = self.api.list(&talk, "")?;
        match comments.iter().find(is_ours) {
            Some(ours) => {
                self.api.send(Method::PATCH, &format!("issues/comments/{}", ours.id), &body)?
            }
            None => self.api.send(Method::POST, &talk, &body)?,
        };
        Ok(())
    }

    /// Posts `text` in the thread of each comment, and once for those that have no thread. With no
    /// comment at all, it is posted once for `commit`.
    pub(crate) fn reply(
        &self,
        pull: u64,
        to: &[ReviewComment],
        text: &str,
        commit: &str,
    ) -> Result<()> {
        let answered = answered_in(&self.comments(pull)?, &self.pull(pull)?);
        let post = |path: String, lead: &str, ids: &str| {
            let body = json!({ "body": format!("{lead}{text}\n\n{MARK}{ids} -->") });
            self.api.send(Method::POST, &path, &body).map(drop)
        };
        let talk = format!("issues/{pull}/comments");
        if to.is_empty() && !answered.contains(commit) {
            return post(talk, "", commit);
        }
        let mut threads: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for comment in to.iter().filter(|comment| !is_among(&answered, comment)) {
            threads.entry(comment.thread).or_default().push(comment);
        }
        for (thread, comments) in threads {
            let ids = comments.iter().map(|it| &*it.id).collect::<Vec<_>>().join(" ");
            match thread {
                Some(first) => post(format!("pulls/{pull}/comments/{first}/replies"), "", &ids)?,
                None => post(talk.clone(), &lead(&comments), &ids)?,
            }
        }
        Ok(())
    }
}

struct Comments {
    review: Vec<ReviewComment>,
    /// The pull request's own conversation.
    talk: Vec<ReviewComment>,
    changes_requested_by: BTreeSet<String>,
}

/// Makes its text a part of its id, so that an edit needs a new answer. Bots edit theirs at every push.
fn with_its_version(mut comment: ReviewComment) -> ReviewComment {
    if !comment.author.ends_with("[bot]") {
        comment.id += &format!(".{}", hex::encode(&Sha256::digest(comment.text.trim())[..4]));
    }
    comment
}

/// A reply that names no version, as those of release 0.1.0, answers every one.
fn is_among(answered: &BTreeSet<String>, comment: &ReviewComment) -> bool {
    let any_version = comment.id.split('.').next().unwrap_or_default();
    answered.contains(&comment.id) || answered.contains(any_version)
}

/// Whether each line is such as `/retest`, `/test all` or `/cc @ada @bob`, and none is a sentence.
fn is_a_command(text: &str) -> bool {
    text.lines().filter(|line| !line.trim().is_empty()).all(|line| {
        let words = line.split_whitespace().filter(|word| !word.starts_with('@'));
        line.starts_with('/') && words.count() <= 2
    })
}

/// Says what a reply outside any thread is to.
fn lead(comments: &[&ReviewComment]) -> String {
    let name = |it: &&ReviewComment| match &*it.place {
        "" if it.id.starts_with('t') => format!("the comment by {}", code_span(&it.author)),
        "" => format!("the review by {}", code_span(&it.author)),
        place => format!("{} at {}", code_span(&it.author), code_span(place)),
    };
    format!(
        "In reply to {}.\n\n",
        comments.iter().take(20).map(name).collect::<Vec<_>>().join(", ")
    )
}

/// Anyone could write our mark, so it counts only from whoever opened the pull request.
fn answered_in(comments: &Comments, pull: &PullReply) -> BTreeSet<String> {
    let author = login(pull.user.as_ref());
    let ours = comments.review.iter().chain(&comments.talk).filter(|it| it.author == author);
    ours.filter_map(|it| marks(&it.text)).flat_map(str::split_whitespace).map(Into::into).collect()
}

fn marks(text: &str) -> Option<&str> {
    text.trim_end().lines().next_back()?.strip_prefix(MARK)?.strip_suffix("-->")
}

fn login(user: Option<&User>) -> String {
    user.map_or(DELETED_USER, |user| &user.login).to_owned()
}

fn is_a_member(association: Option<&str>) -> bool {
    matches!(association, Some("OWNER" | "MEMBER" | "COLLABORATOR"))
}
