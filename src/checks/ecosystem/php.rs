//! PHPUnit and Pest, under Composer.

use serde_json::Value;

use super::{Detected, command, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

pub(super) fn detect(folder: &Folder) -> Detected {
    let parse = |text: &str| serde_json::from_str::<Value>(text);
    let Some(manifest) = folder.parse("composer.json", parse)? else {
        return Ok(Project::default());
    };
    let needs = |package: &str| {
        ["require-dev", "require"].iter().any(|it| manifest[it].get(package).is_some())
    };
    let programs =
        manifest["config"]["bin-dir"].as_str().unwrap_or("vendor/bin").trim_end_matches('/');
    let has_settings = SETTINGS.iter().any(|name| folder.has(name));
    let test = match () {
        () if needs("pestphp/pest") => format!("{programs}/pest"),
        () if needs("symfony/phpunit-bridge") && !needs("phpunit/phpunit") => {
            format!("{programs}/simple-phpunit")
        }
        () if has_settings => format!("{programs}/phpunit"),
        () if manifest["scripts"].get("test").is_some() => "composer run-script test".into(),
        () if needs("phpunit/phpunit") && folder.has("tests") => {
            format!("{programs}/phpunit tests")
        }
        () => return Ok(Project::default()),
    };
    Ok(tested_by(command(&test), "composer install --no-interaction"))
}
