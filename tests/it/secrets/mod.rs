//! Tests that the person's secrets are never written, sent or landed without their knowledge. Every
//! value here is a dummy. Start from [`project`], and search output with [`assert_has_no_secret`].

mod landing;
mod masking;

use crate::support::{Sandbox, assert_lacks};

const IN_A_VARIABLE: &str = "q7Zk2mX9vB4nW8";
const IN_THE_ENV_FILE: &str = "h3Rt6yP1cL5dJ0";

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "a1B2c3".repeat(6))
}

fn key_line() -> String {
    "b3BlbnNza9".repeat(7)
}

fn private_key() -> String {
    let marker = |word| format!("-----{word} OPENSSH PRIVATE KEY-----");
    let begin = marker("BEGIN");
    let end = marker("END");
    format!("{begin}\n{}\n{end}\n", key_line())
}

/// A project with a bug, an ignored `.env`, a secret variable and a remote.
fn project() -> Sandbox {
    let mut sandbox = Sandbox::with_bug();
    sandbox.write(".gitignore", ".env\n");
    sandbox.commit();
    // As an editor on Windows may save it, with a comment in Latin-1.
    let variables = format!("\u{feff}SIGNING=\"{IN_THE_ENV_FILE}\"\r\nMODE=development\r\n");
    sandbox.write(".env", [variables.as_bytes(), b"# Caf\xe9\r\n"].concat());
    sandbox.set("AWS_SECRET_ACCESS_KEY", IN_A_VARIABLE);
    sandbox.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    sandbox
}

#[track_caller]
fn assert_has_no_secret(text: &str) {
    for secret in [IN_A_VARIABLE, IN_THE_ENV_FILE, &token(), &key_line()] {
        assert_lacks(text, secret);
    }
}
