//! Reading a file that an agent may have replaced with a link to somewhere else.

use std::fs;
use std::path::Path;

/// Reads the file at `path` below `root`. Returns `None` if it cannot be read, or if it or any folder
/// on the way to it is a symbolic link. `root` itself may be one.
pub(super) fn read_without_links(root: &Path, path: &str) -> Option<Vec<u8>> {
    let mut parts = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
    if parts.any(|part| root.join(part).is_symlink()) {
        return None;
    }
    fs::read(root.join(path)).ok()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_file_is_not_read_through_a_link_to_it_or_to_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir(root.join("tests")).unwrap();
        fs::write(root.join("tests/a.txt"), "text").unwrap();
        symlink("a.txt", root.join("tests/link.txt")).unwrap();
        symlink("tests", root.join("linked")).unwrap();

        assert_eq!(read_without_links(root, "tests/a.txt"), Some(b"text".to_vec()));
        assert_eq!(read_without_links(root, "tests/link.txt"), None);
        assert_eq!(read_without_links(root, "linked/a.txt"), None);
        assert_eq!(read_without_links(root, "tests/missing.txt"), None);
    }
}
