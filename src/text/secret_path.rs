//! The one list of paths that are never searched, read, named to a model or renamed.

use std::path::Path;

/// These are secret by themselves, and with any extension.
const NAMES: [&str; 5] = [".env", "credential", "credentials", "secret", "secrets"];
const EXACT: [&str; 6] = [".npmrc", ".netrc", ".pypirc", ".git-credentials", ".ssh", ".aws"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const EXTENSIONS: [&str; 5] = [".key", ".pem", ".p12", ".pfx", ".keystore"];

/// Whether any part of `path`, which is relative to the repository, is where secrets are kept.
pub(crate) fn is_secret_path(path: impl AsRef<Path>) -> bool {
    path.as_ref().iter().any(|part| is_secret_name(&part.to_string_lossy().to_ascii_lowercase()))
}

fn is_secret_name(name: &str) -> bool {
    let stem_matches = NAMES
        .iter()
        .filter_map(|stem| name.strip_prefix(stem))
        .any(|rest| rest.is_empty() || rest.starts_with('.'));
    stem_matches
        || EXACT.contains(&name)
        || SSH_KEYS.iter().any(|key| name.starts_with(key))
        || EXTENSIONS.iter().any(|extension| name.ends_with(extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_code_about_them() {
        for path in [".env", "a/.ENV.local", "Secrets/x.txt", "id_rsa.pub", "tls/a.PEM", ".npmrc"] {
            assert!(is_secret_path(path), "{path}");
        }
        for path in ["src/env.rs", ".envoy", "secretary.js", "keyboard.ts", "credential_test.go"] {
            assert!(!is_secret_path(path), "{path}");
        }
    }
}
