//! Taking in the pictures that go with a task.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::RunFolder;
use crate::protocol::{Image, image_format};

const MOST_IMAGES: usize = 20;
const IMAGE_LIMIT: u64 = 20 << 20;

/// Adds the image at `path` to `images`, unless the same one is there. `name` is what cards call it.
pub(crate) fn add(images: &mut Vec<Image>, path: &Path, name: &str) -> Result<()> {
    let bytes = read(path)?;
    let format =
        image_format(&bytes).context("it is not a PNG, JPEG, GIF or WebP image; save it as one")?;
    let sha256 = hex::encode(Sha256::digest(&bytes));
    let source = path.canonicalize()?;
    ensure!(source.to_str().is_some(), "its path is not UTF-8; rename it");

    if images.iter().all(|known| known.sha256 != sha256) {
        ensure!(images.len() < MOST_IMAGES, "a run takes at most {MOST_IMAGES} images");
        images.push(Image { name: name.to_owned(), source, sha256, format: format.into() });
    }
    Ok(())
}

/// Copies `images` into the run's folder, so that a resumed run sends the same ones.
pub(crate) fn keep(images: &[Image], folder: &RunFolder) -> Result<()> {
    for image in images {
        keep_one(image, folder).with_context(|| format!("cannot keep the image {}", image.name))?;
    }
    Ok(())
}

fn keep_one(image: &Image, folder: &RunFolder) -> Result<()> {
    let bytes = read(&image.source)?;
    let is_the_same = hex::encode(Sha256::digest(&bytes)) == image.sha256;
    ensure!(is_the_same, "it changed a moment ago; try again");
    fs::create_dir_all(folder.images())?;
    fs::write(folder.images().join(image.file_name()), bytes)?;
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    ensure!(fs::metadata(path)?.is_file(), "it is not a file");
    let mut bytes = Vec::new();
    File::open(path)?.take(IMAGE_LIMIT + 1).read_to_end(&mut bytes)?;
    let mebibytes = IMAGE_LIMIT >> 20;
    ensure!(
        bytes.len() as u64 <= IMAGE_LIMIT,
        "it is over the limit of {mebibytes} MiB; scale it down"
    );
    Ok(bytes)
}
