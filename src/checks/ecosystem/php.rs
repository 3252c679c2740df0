//! PHPUnit and Pest, under Composer.

use serde_json::Value;

use super::{Detected, command, installed_and_tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

/// Finds the test command of a Composer project.
pub(super) fn detect(folder: &Folder) -> Detected {
    let parse = |text: &str| serde_json::from_str::<Value>(text);
    let Some(manifest) = folder.parse("composer.json", parse)? else {
        return Ok(Project::default());
    };
    let bin = manifest["config"]["bin-dir"].as_str().unwrap_or("vendor/bin").trim_end_matches('/');
    let has_phpunit = requires(&manifest, "phpunit/phpunit");

    let test = if requires(&manifest, "pestphp/pest") {
        format!("{bin}/pest")
    } else if requires(&manifest, "symfony/phpunit-bridge") && !has_phpunit {
        format!("{bin}/simple-phpunit")
    } else if SETTINGS.iter().any(|name| folder.has(name)) {
        format!("{bin}/phpunit")
    } else if manifest["scripts"].get("test").is_some() {
        "composer run-script test".into()
    } else if has_phpunit && folder.has("tests") {
        format!("{bin}/phpunit tests")
    } else {
        return Ok(Project::default());
    };
    Ok(installed_and_tested_by(command("composer install --no-interaction"), command(&test)))
}

fn requires(manifest: &Value, package: &str) -> bool {
    ["require-dev", "require"].iter().any(|list| manifest[list].get(package).is_some())
}
