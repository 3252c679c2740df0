//! An issue on a forge.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ForgeRepo;

pub(crate) const GITHUB: &str = "https://github.com";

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
    /// Succeeds only if the whole of `text` is an issue's address, on any host.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = Some(text.trim()).filter(|it| !it.contains(char::is_whitespace))?;
        let address = text.split(['?', '#']).next()?.trim_end_matches('/');
        let (repository, number) = address.rsplit_once("/issues/")?;
        let ForgeRepo { site, owner, name } = ForgeRepo::parse(repository)?;
        let number =
            number.parse().ok().filter(|parsed| *parsed > 0 && !number.starts_with('+'))?;
        // GitLab's addresses have this in the place of a name.
        (name != "-").then_some(Self { site, owner, repo: name, number })
    }

    pub(crate) fn repository(&self) -> ForgeRepo {
        ForgeRepo { site: self.site.clone(), owner: self.owner.clone(), name: self.repo.clone() }
    }
}

impl ForgeRepo {
    /// Reads a web address that ends in `OWNER/NAME`.
    pub(crate) fn parse(address: &str) -> Option<Self> {
        let [name, owner, site] = address.rsplitn(3, '/').collect::<Vec<_>>()[..] else {
            return None;
        };
        let host = site.strip_prefix("https://").or(site.strip_prefix("http://"))?;
        let is_name = |name: &str| {
            name.chars().any(|letter| letter != '.')
                && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
        };
        let is_github = ["github.com", "www.github.com"].contains(&&*host.to_lowercase());
        (is_name(owner) && is_name(name) && !host.is_empty() && !host.contains('@')).then(|| Self {
            site: if is_github { GITHUB } else { site }.into(),
            owner: owner.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for IssueRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/issues/{}", self.repository(), self.number)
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
