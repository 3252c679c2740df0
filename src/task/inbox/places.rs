//! Short names for repositories.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each repository's last name, with as many of the folders above it as tell it from the others.
pub(super) fn short_names<'a>(repos: &BTreeSet<&'a Path>) -> BTreeMap<&'a Path, String> {
    let mut names = BTreeMap::new();
    let mut unnamed: Vec<_> = repos.iter().copied().collect();
    let mut length = 1;
    while !unnamed.is_empty() {
        let mut by_ending = BTreeMap::<PathBuf, Vec<&Path>>::new();
        for repo in std::mem::take(&mut unnamed) {
            let ending = repo.components().skip(repo.components().count().saturating_sub(length));
            by_ending.entry(ending.collect()).or_default().push(repo);
        }
        for (ending, namesakes) in by_ending {
            if let [repo] = namesakes[..] {
                names.insert(repo, ending.display().to_string());
            } else {
                unnamed.extend(namesakes);
            }
        }
        length += 1;
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repositories_of_one_name_get_more_of_their_path() {
        let repos = ["/a/api", "/a/x/shop", "/a/y/shop", "/b/y/shop", "/shop"].map(Path::new);
        let names: Vec<_> = short_names(&repos.into()).into_values().collect();
        assert_eq!(names, ["api", "x/shop", "a/y/shop", "b/y/shop", "/shop"]);
    }
}
