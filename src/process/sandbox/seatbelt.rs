//! The sandbox on macOS: a Seatbelt profile that allows by default, in which a later rule wins.
#![cfg_attr(
    not(target_os = "macos"),
    expect(dead_code, reason = "only its profile is tested here")
)]

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::enclosure::Enclosure;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const DEVICES: &str =
    r#"(allow file-write* (regex #"^/dev/(null|zero|ptmx|dtracehelper|tty.*|fd/.*|std.*)$"))"#;

/// Says why files cannot be confined, if they cannot. Seatbelt does not start inside another
/// sandbox.
pub(super) fn lacks(checkout: &Path) -> Option<String> {
    let paths = vec![checkout.to_owned()];
    let trial = Enclosure { write: paths.clone(), hidden: paths, ..Enclosure::default() };
    let quietly = |command: &mut Command| {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    };
    match spawn(&trial, OsStr::new("/usr/bin/true"), quietly).and_then(|mut child| child.wait()) {
        Ok(status) if status.success() => None,
        Ok(status) => Some(format!("a trial of Seatbelt failed ({status})")),
        Err(error) => Some(format!("Seatbelt could not be started ({error})")),
    }
}

/// Starts `program` in `enclosure`. `prepare` gives it its arguments and its other settings.
pub(in crate::process) fn spawn(
    enclosure: &Enclosure,
    program: &OsStr,
    prepare: impl FnOnce(&mut Command),
) -> io::Result<Child> {
    // Without this, a missing program would look like a check that ran and failed.
    let program = which::which(program).map_err(|_| io::ErrorKind::NotFound)?;
    let mut command = Command::new(PROGRAM);
    command.args(arguments(enclosure)).arg("--").arg(program);
    prepare(&mut command);
    command.spawn()
}

/// The profile, and the paths as its parameters, so that no path is ever read as a rule.
fn arguments(enclosure: &Enclosure) -> Vec<OsString> {
    let mut profile = format!("(version 1)\n(allow default)\n(deny file-write*)\n{DEVICES}\n");
    let mut parameters = Vec::new();
    let mut add = |rule: &str, path: &PathBuf| {
        let name = format!("PATH_{}", parameters.len());
        profile += &format!("({rule} (subpath (param \"{name}\")))\n");
        let mut parameter = OsString::from(format!("-D{name}="));
        parameter.push(path);
        parameters.push(parameter);
    };
    for path in &enclosure.hidden {
        add("deny file-read-data", path);
    }
    for path in enclosure.readable_though_hidden() {
        add("allow file-read-data", path);
    }
    for path in &enclosure.write {
        add("allow file-read-data file-write*", path);
    }
    [vec!["-p".into(), profile.into()], parameters].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_allowed_comes_after_what_is_denied_and_no_path_is_in_the_profile() {
        let enclosure = Enclosure {
            write: vec!["/work/a \") (allow default".into()],
            hidden: vec!["/home/.ssh".into()],
            read: vec!["/home/.ssh/known_hosts".into(), "/home".into()],
            ..Enclosure::default()
        };
        let arguments = arguments(&enclosure);
        let rules: Vec<_> = arguments[1].to_str().unwrap().lines().skip(4).collect();
        assert_eq!(
            rules,
            [
                r#"(deny file-read-data (subpath (param "PATH_0")))"#,
                r#"(allow file-read-data (subpath (param "PATH_1")))"#,
                r#"(allow file-read-data file-write* (subpath (param "PATH_2")))"#,
            ]
        );
        assert_eq!(arguments[4], "-DPATH_2=/work/a \") (allow default");
    }
}
