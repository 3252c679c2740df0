//! The tests that Hatch runs in environments of its own.

use super::command;
use crate::checks::ci::Ci;
use crate::checks::folder::{Folder, toml_at, toml_table};
use crate::protocol::Command;

/// Each environment and script that may run the tests, in the order of preference.
const TEST_SCRIPTS: [(&str, &str); 5] =
    [("default", "test"), ("test", "test"), ("test", "run"), ("tests", "test"), ("tests", "run")];

/// Finds the command with which Hatch runs the project's tests, if it does.
pub(super) fn test_command(folder: &Folder, pyproject: &toml::Table) -> Option<Command> {
    let settings = folder.text("hatch.toml").and_then(|text| toml_table(&text).ok());
    let settings = settings.unwrap_or_default();
    let envs = settings.get("envs").or(toml_at(pyproject, "tool.hatch.envs"));

    let has_a_test_env = envs.is_some_and(|envs| envs.get("hatch-test").is_some());
    if has_a_test_env
        || (Ci::of(folder).runs(&["hatch", "test"]) && !has_script(envs, "default", "test"))
    {
        return Some(command("hatch test"));
    }
    let (env, script) = TEST_SCRIPTS.iter().find(|(env, script)| has_script(envs, env, script))?;
    Some(command(&format!("hatch run {env}:{script}")))
}

fn has_script(envs: Option<&toml::Value>, env: &str, script: &str) -> bool {
    envs.and_then(|envs| envs.get(env)?.get("scripts")?.get(script)).is_some()
}
