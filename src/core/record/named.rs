//! The checks that an issue or a person names, as in "then run `npm run lint`".

/// How many checks an issue can name, and likewise all of a person's notes together.
pub(crate) const NAMED_LIMIT: usize = 8;

const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const BASE_NAMES: [&str; 6] = ["verify", "check", "test", "typecheck", "lint", "build"];

/// Finds up to `most` distinct names of checks in `texts`, in order of appearance.
pub(crate) fn named_scripts<'a>(
    texts: impl IntoIterator<Item = &'a str>,
    most: usize,
) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for line in texts.into_iter().flat_map(str::lines) {
        for name in scripts_in(line) {
            if is_check_name(name) && !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
                if names.len() == most {
                    return names;
                }
            }
        }
    }
    names
}

/// Returns the script of each `npm SCRIPT` or `npm run SCRIPT` in `line`, with any package manager.
fn scripts_in(line: &str) -> Vec<&str> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let mut scripts = Vec::new();
    for (position, word) in words.iter().enumerate() {
        if !MANAGERS.contains(&word.trim_start_matches(|mark| !in_a_name(mark))) {
            continue;
        }
        let (["run", script, ..] | [script, ..]) = words[position + 1..] else { continue };
        let name = script.split(|mark| !in_a_name(mark)).next().unwrap_or_default();
        scripts.push(name.trim_end_matches(':'));
    }
    scripts
}

fn in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || ":_-".contains(character)
}

fn is_check_name(name: &str) -> bool {
    name.len() <= 200 && name.split(':').next().is_some_and(|base| BASE_NAMES.contains(&base))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_are_found_in_prose_and_other_scripts_are_not() {
        let text = "Run `pnpm run test:e2e`, (npm test) and yarn lint. Not npm install,\n\
                    npm run deploy, xnpm build or npm run testing. Last: bun run typecheck: npm test";
        assert_eq!(named_scripts([text], 9), ["test:e2e", "test", "lint", "typecheck"]);
        assert_eq!(named_scripts([text], 1), ["test:e2e"]);
    }
}
