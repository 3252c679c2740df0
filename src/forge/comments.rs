//! Which review comments still need an answer, and answering them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Connection;
use super::answers::{self, Answered};
use super::pulls::PullReply;
use crate::protocol::{PullStatus, ReviewComment};
use crate::text::{code_span, file, plain_line, truncate, truncate_start};

/// The login behind an Actions job's own token, which may not ask for its name.
const ACTIONS_BOT: &str = "github-actions[bot]";
/// Starts the id of what came with an approval. That asks for nothing, unless the person says so.
const APPROVAL: char = 'a';
/// An approval with no more words than "Looks good to me" has nothing to pass on.
const WORDS_OF_PRAISE: usize = 4;
/// The author of a comment whose account is gone. It has spaces, so it is nobody's login.
pub(super) const DELETED_USER: &str = "a deleted user";
/// How many go to the builder in one round, and how much of each.
const COMMENT_LIMIT: usize = 100;
const TEXT_LIMIT: usize = 8000;
const CODE_LIMIT: usize = 1500;

/// An account, as a forge's API gives it.
#[derive(Deserialize)]
pub(super) struct User {
    pub(super) login: String,
}

/// A review of a pull request, as a forge's API gives it.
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

/// A comment on a line or in the conversation, as a forge's API gives it.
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
    /// Whether it asks for changes or comments on them, and still counts after the `later` reviews.
    fn stands(&self, later: &[Self]) -> bool {
        let is_feedback = matches!(
            self.state.as_str(),
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" | "COMMENTED" | "COMMENT"
        );
        if self.dismissed || !is_feedback {
            return false;
        }
        // An approval takes the place of what the same person asked for earlier.
        !later.iter().any(|review| review.state == "APPROVED" && review.author() == self.author())
    }

    fn author(&self) -> String {
        login(self.user.as_ref())
    }

    /// Its text as a comment, whose id starts with `kind`.
    fn as_a_comment(&self, kind: char) -> ReviewComment {
        ReviewComment {
            id: format!("{kind}{}", self.id),
            author: self.author(),
            is_by_a_member: is_a_member(self.author_association.as_deref()),
            text: self.body.clone().unwrap_or_default(),
            ..ReviewComment::default()
        }
    }
}

impl CommentReply {
    /// Makes it a comment on `line`, in the thread that starts with the comment `thread`.
    pub(super) fn into_comment(self, line: Option<u64>, thread: Option<u64>) -> ReviewComment {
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
        let mut comments = self.comments(pull.number)?;
        let our_login = login(pull.user.as_ref());
        let answered = Answered::from_marks(comments.all(), &our_login);
        // In the conversation, whoever opened it is speaking to others, as is a command for a bot.
        comments
            .conversation
            .retain(|comment| comment.author != our_login && !is_a_command(&comment.text));

        for comment in comments.review.into_iter().chain(comments.conversation) {
            // Anyone could write our mark.
            let is_our_reply = comment.author == our_login && answers::has_a_mark(&comment.text);
            if is_our_reply || answered.has_comment(&comment) {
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
            comments.changes_requested_by.iter().map(|name| plain_line(name)).collect();
        Ok(())
    }

    /// Whether its author is one of the trusted reviewers, or can write to the repository.
    fn is_trusted(&self, comment: &ReviewComment, writers: &mut Writers) -> Result<bool> {
        let author = &comment.author;
        let mut trusted = self.trusted_reviewers.iter().map(|name| name.trim_start_matches('@'));
        if trusted.any(|name| name.eq_ignore_ascii_case(author)) {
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

    /// Masks the secrets in a comment, and cuts it to size.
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

    /// Fetches the comments that could need an answer, with our own replies among them.
    fn comments(&self, pull: u64) -> Result<Comments> {
        let reviews: Vec<Review> = self.api.list(&format!("pulls/{pull}/reviews"), "")?;
        let mut comments = Comments {
            review: self.forge.line_comments(&self.api, &self.repository, pull, &reviews)?,
            ..Comments::default()
        };
        comments.add_reviews(&reviews);

        for reply in self.api.list::<CommentReply>(&conversation_path(pull), "")? {
            let id = format!("t{}", reply.id);
            comments.conversation.push(ReviewComment { id, ..reply.into_comment(None, None) });
        }

        for comment in comments.review.iter_mut().chain(&mut comments.conversation) {
            answers::add_version(comment);
        }
        Ok(comments)
    }

    /// Makes `text` our one comment about `subject`, in place of any earlier one.
    pub(crate) fn keep_a_comment(&self, pull: u64, subject: &str, text: &str) -> Result<()> {
        let mark = format!("<!-- dev-agent {} -->", subject.trim());
        let body = json!({ "body": format!("{text}\n\n{mark}") });
        // Anyone could write our mark.
        let our_login = self.api.own_login()?.unwrap_or_else(|| ACTIONS_BOT.into());
        let comments: Vec<CommentReply> = self.api.list(&conversation_path(pull), "")?;
        let earlier = comments.iter().find(|comment| {
            login(comment.user.as_ref()) == our_login
                && comment.body.as_ref().is_some_and(|body| body.trim_end().ends_with(&mark))
        });

        if let Some(earlier) = earlier {
            self.api.send(Method::PATCH, &format!("issues/comments/{}", earlier.id), &body)?;
        } else {
            self.api.send(Method::POST, &conversation_path(pull), &body)?;
        }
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
        let comments = self.comments(pull)?;
        let our_login = login(self.pull(pull)?.user.as_ref());
        let answered = Answered::from_marks(comments.all(), &our_login);
        if to.is_empty() && !answered.has_commit(commit) {
            return self.post_a_reply(&conversation_path(pull), text, commit);
        }

        let mut threads: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for comment in to.iter().filter(|comment| !answered.has_comment(comment)) {
            threads.entry(comment.thread).or_default().push(comment);
        }
        for (thread, comments) in threads {
            let ids: Vec<_> = comments.iter().map(|comment| comment.id.as_str()).collect();
            let ids = ids.join(" ");
            if let Some(first) = thread {
                self.post_a_reply(&format!("pulls/{pull}/comments/{first}/replies"), text, &ids)?;
            } else {
                let text = format!("{}\n\n{text}", in_reply_to(&comments));
                self.post_a_reply(&conversation_path(pull), &text, &ids)?;
            }
        }
        Ok(())
    }

    fn post_a_reply(&self, path: &str, text: &str, answered_ids: &str) -> Result<()> {
        let body = json!({ "body": answers::with_a_mark(text, answered_ids) });
        self.api.send(Method::POST, path, &body)?;
        Ok(())
    }
}

/// What has been said on one pull request.
#[derive(Default)]
struct Comments {
    /// The comments on lines, and the texts of reviews.
    review: Vec<ReviewComment>,
    conversation: Vec<ReviewComment>,
    changes_requested_by: BTreeSet<String>,
}

impl Comments {
    fn all(&self) -> impl Iterator<Item = &ReviewComment> {
        self.review.iter().chain(&self.conversation)
    }

    /// Adds the texts of the reviews that stand, and then any remarks that came with an approval.
    fn add_reviews(&mut self, reviews: &[Review]) {
        for (index, review) in reviews.iter().enumerate() {
            if !review.stands(&reviews[index + 1..]) {
                continue;
            }
            let comment = review.as_a_comment('r');
            if !comment.text.trim().is_empty() {
                self.review.push(comment);
            }
            if review.state.contains("CHANGES") {
                self.changes_requested_by.insert(review.author());
            }
        }

        for review in reviews {
            if review.state == "APPROVED" && !review.dismissed {
                let remark = review.as_a_comment(APPROVAL);
                if remark.text.split_whitespace().count() > WORDS_OF_PRAISE {
                    self.review.push(remark);
                }
            }
        }
    }
}

fn conversation_path(pull: u64) -> String {
    format!("issues/{pull}/comments")
}

/// Whether each line is such as `/retest`, `/test all` or `/cc @ada @bob`, and none is a sentence.
fn is_a_command(text: &str) -> bool {
    text.lines().filter(|line| !line.trim().is_empty()).all(|line| {
        let words = line.split_whitespace().filter(|word| !word.starts_with('@'));
        line.starts_with('/') && words.count() <= 2
    })
}

/// The sentence that opens a reply outside any thread, and says what it answers.
fn in_reply_to(comments: &[&ReviewComment]) -> String {
    let mut subjects = Vec::new();
    for comment in comments.iter().take(20) {
        let author = code_span(&comment.author);
        subjects.push(match comment.place.as_str() {
            "" if comment.id.starts_with('t') => format!("the comment by {author}"),
            "" => format!("the review by {author}"),
            place => format!("{author} at {}", code_span(place)),
        });
    }
    format!("In reply to {}.", subjects.join(", "))
}

fn login(user: Option<&User>) -> String {
    user.map_or(DELETED_USER, |user| &user.login).to_owned()
}

fn is_a_member(association: Option<&str>) -> bool {
    matches!(association, Some("OWNER" | "MEMBER" | "COLLABORATOR"))
}
