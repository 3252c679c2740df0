//! The images that go with a task: those of `--image`, and those that its file links to.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::usage::Usage;
use crate::protocol::Image;
use crate::run::images;
use crate::text::linked_images;

/// Adds the files that a person named to `images`, and fails if one cannot be used.
pub(super) fn with_files(mut images: Vec<Image>, paths: &[PathBuf]) -> Result<Vec<Image>> {
    for path in paths {
        let name = path.display().to_string();
        images::add(&mut images, path, &name)
            .map_err(|error| Usage::new(format!("cannot use the image {name}: {error:#}")))?;
    }
    Ok(images)
}

/// Adds the images that `text`, from the file `source`, links to. A link that cannot be followed
/// does not stop a run, so this gives a note for each.
pub(super) fn add_linked(
    images: &mut Vec<Image>,
    text: &str,
    source: &Path,
    repo: &Path,
) -> Vec<String> {
    let mut notes = Vec::new();
    for link in linked_images(text) {
        if let Err(error) = images::add(images, &path_of(&link, source, repo), &link) {
            notes.push(format!("The linked image {link} is left out: {error:#}."));
        }
    }
    notes
}

fn path_of(link: &str, source: &Path, repo: &Path) -> PathBuf {
    let beside = source.with_file_name("").join(link);
    // On a forge, a path that starts with a slash starts at the top of the repository.
    let from_the_top = repo.join(link.trim_start_matches('/'));
    if !beside.exists() && from_the_top.exists() { from_the_top } else { beside }
}
