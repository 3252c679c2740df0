//! RSpec, Rails and Rake, under Bundler.

use super::{Detected, command, tested_by};
use crate::checks::ci::Ci;
use crate::checks::folder::Folder;
use crate::protocol::Project;

pub(super) fn detect(folder: &Folder) -> Detected {
    if !folder.has("Gemfile") {
        return Ok(Project::default());
    }
    let rakefile = folder.text("Rakefile").unwrap_or_default();
    let has_task = ["TestTask", "task :test", "task test:", "task \"test\"", "task 'test'"];
    let has_task = has_task.iter().any(|it| rakefile.contains(it));
    let is_rspec = [".rspec", "spec/spec_helper.rb"].iter().any(|it| folder.has(it));
    let test = match () {
        () if is_rspec && !(has_task && folder.has("test")) => "bundle exec rspec",
        () if folder.has("bin/rails") && folder.has("test") => "bundle exec rails test",
        () if has_task => "bundle exec rake test",
        () if Ci::around(folder).runs(&["rake", "test"]) => "bundle exec rake test",
        () if rakefile.contains("default") && (folder.has("test") || folder.has("spec")) => {
            "bundle exec rake"
        }
        () => return Ok(Project::default()),
    };
    Ok(tested_by(command(test), "bundle install"))
}
