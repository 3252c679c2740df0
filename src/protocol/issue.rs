//! An issue on a forge.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ForgeRepo;

/// The address of github.com, as [`ForgeRepo::site`] has it.
pub(crate) const GITHUB: &str = "https://github.com";

/// The address of an issue, taken apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IssueRef {
    #[serde(default = "github")]
    site: String,
    owner: String,
    repo: String,
    pub(crate) number: u64,
}

fn github() -> String {
    GITHUB.into()
}

impl IssueRef {
    /// Reads an issue's address, on any host. It must be the whole of `text`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.contains(char::is_whitespace) {
            return None;
        }

        let address = text.split(['?', '#']).next()?.trim_end_matches('/');
        let (repository, digits) = address.rsplit_once("/issues/")?;
        let ForgeRepo { site, owner, name } = ForgeRepo::parse(repository)?;
        let number = digits.parse().ok()?;
        if number == 0 || digits.starts_with('+') {
            return None;
        }
        // GitLab's addresses have a dash in the place of a name.
        if name == "-" {
            return None;
        }
        Some(Self { site, owner, repo: name, number })
    }

    /// Returns the repository that the issue belongs to.
    pub(crate) fn repository(&self) -> ForgeRepo {
        ForgeRepo { site: self.site.clone(), owner: self.owner.clone(), name: self.repo.clone() }
    }
}

impl ForgeRepo {
    /// Reads a web address that ends in `OWNER/NAME`.
    pub(crate) fn parse(address: &str) -> Option<Self> {
        let (rest, name) = address.rsplit_once('/')?;
        let (site, owner) = rest.rsplit_once('/')?;
        let host = site.strip_prefix("https://").or(site.strip_prefix("http://"))?;
        if !is_a_name(owner) || !is_a_name(name) || host.is_empty() || host.contains('@') {
            return None;
        }

        let is_github = matches!(host.to_lowercase().as_str(), "github.com" | "www.github.com");
        let site = if is_github { GITHUB } else { site };
        Some(Self { site: site.into(), owner: owner.into(), name: name.into() })
    }
}

/// Whether `text` can be the name of an owner or of a repository.
fn is_a_name(text: &str) -> bool {
    text.chars().any(|letter| letter != '.')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}

impl fmt::Display for IssueRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/issues/{}", self.repository(), self.number)
    }
}

/// The text of an issue, as it was read from its forge.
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

/// One comment on an issue.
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
        for Comment { author, body } in &self.comments {
            write!(formatter, "\n\nComment by {author}:\n{body}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_issue_address_counts() {
        let parsed = IssueRef::parse("https://github.com/a/b.js/issues/7?x=1#issuecomment-2");
        assert_eq!(parsed.unwrap().to_string(), "https://github.com/a/b.js/issues/7");
        let other = IssueRef::parse("http://git.example.com:3000/code/a/b/issues/7").unwrap();
        assert_eq!(other.repository().site, "http://git.example.com:3000/code");
        for text in [
            "see https://github.com/a/b/issues/7",
            "https://github.com/a/b/issues/7#x and more",
            "https://github.com/a/b/pull/7",
            "https://github.com/a/../issues/7",
            "https://github.com/a/b/issues/0",
            "https://github.com@evil.example/a/b/issues/7",
            "https://gitlab.com/a/b/-/issues/7",
            "https://bugs.example/issues/7",
        ] {
            assert_eq!(IssueRef::parse(text), None, "{text}");
        }
    }
}
