//! A GitHub issue.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IssueRef {
    pub(crate) owner: String,
    pub(crate) repo: String,
    pub(crate) number: u64,
}

impl IssueRef {
    /// Succeeds only if the whole of `text` is an issue's address.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let path = text.trim().strip_prefix("https://github.com/")?;
        if path.contains(char::is_whitespace) {
            return None;
        }
        let path = path.split(['?', '#']).next()?.trim_end_matches('/');
        let [owner, repo, "issues", number] = path.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_name = |name: &str| {
            name.chars().any(|letter| letter != '.')
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        };
        let number =
            number.parse().ok().filter(|parsed| *parsed > 0 && !number.starts_with('+'))?;
        (is_name(owner) && is_name(repo)).then(|| Self {
            owner: owner.to_owned(),
            repo: repo.to_owned(),
            number,
        })
    }
}

impl fmt::Display for IssueRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "https://github.com/{}/{}/issues/{}", self.owner, self.repo, self.number)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Issue {
    pub(crate) url: String,
    pub(crate) title: String,
    pub(crate) body: String,
    /// The newest comments, oldest first.
    pub(crate) comments: Vec<Comment>,
    /// How many older comments were not read.
    pub(crate) comments_omitted: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Comment {
    pub(crate) author: String,
    pub(crate) body: String,
}

/// The whole issue, as a worker reads it.
impl fmt::Display for Issue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n\n{}", self.title, self.body)?;
        if self.comments_omitted > 0 {
            write!(formatter, "\n\n({} older comments are left out.)", self.comments_omitted)?;
        }
        self.comments.iter().try_for_each(|Comment { author, body }| {
            write!(formatter, "\n\nComment by {author}:\n{body}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_issue_address_counts() {
        let parsed = IssueRef::parse("https://github.com/a/b.js/issues/7?x=1#issuecomment-2");
        assert_eq!(parsed.unwrap().to_string(), "https://github.com/a/b.js/issues/7");
        for text in [
            "see https://github.com/a/b/issues/7",
            "https://github.com/a/b/issues/7#x and more",
            "https://github.com/a/b/pull/7",
            "https://github.com/a/../issues/7",
            "https://github.com/a/b/issues/0",
            "https://github.com.evil.example/a/b/issues/7",
        ] {
            assert_eq!(IssueRef::parse(text), None, "{text}");
        }
    }
}
