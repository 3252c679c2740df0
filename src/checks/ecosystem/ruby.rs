//! RSpec, Rails and Rake, under Bundler.

use super::{Detected, command, installed_and_tested_by};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::protocol::Project;

/// The ways in which a Rakefile defines the task `test`.
const TEST_TASKS: [&str; 5] =
    ["TestTask", "task :test", "task test:", "task \"test\"", "task 'test'"];

/// Finds the test command of a Bundler project.
pub(super) fn detect(folder: &Folder) -> Detected {
    if !folder.has("Gemfile") {
        return Ok(Project::default());
    }
    let rakefile = folder.text("Rakefile").unwrap_or_default();
    let has_task = TEST_TASKS.iter().any(|definition| rakefile.contains(definition));
    let has_rspec = folder.has(".rspec") || folder.has("spec/spec_helper.rb");

    let test = if has_rspec && !(has_task && folder.has("test")) {
        "bundle exec rspec"
    } else if folder.has("bin/rails") && folder.has("test") {
        "bundle exec rails test"
    } else if has_task || Ci::around(folder).runs(&["rake", "test"]) {
        "bundle exec rake test"
    } else if rakefile.contains("default") && (folder.has("test") || folder.has("spec")) {
        "bundle exec rake"
    } else {
        return Ok(Project::default());
    };
    Ok(installed_and_tested_by(command("bundle install"), command(test)))
}
