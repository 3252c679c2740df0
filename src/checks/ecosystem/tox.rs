//! What `tox.ini` says that the tests are run with.

use crate::checks::folder::Folder;

/// One command of tox's default environment, as the arguments of `python`.
pub(super) struct ToxCommand {
    /// Each as `NAME=value`.
    pub(super) variables: Vec<String>,
    pub(super) arguments: Vec<String>,
}

/// Finds the first command that runs tests, if plain Python can run it.
pub(super) fn test_command(folder: &Folder) -> Option<ToxCommand> {
    let text = folder.text("tox.ini")?.replace("\\\n", " ");
    let mut variables = Vec::new();
    for line in values(&text, &["setenv", "set_env"]) {
        if let Some((name, value)) = line.split_once('=')
            && ["DJANGO_SETTINGS_MODULE", "PYTHONPATH"].contains(&name.trim())
            && let Some(value) = substitute(value.trim())
        {
            variables.push(format!("{}={value}", name.trim()));
        }
    }
    let commands = values(&text, &["commands"]).into_iter();
    let arguments = commands.filter(|line| line.contains("test")).find_map(for_python)?;
    Some(ToxCommand { variables, arguments })
}

/// Returns the lines of the setting of `[testenv]` that has one of `keys`.
fn values<'a>(text: &'a str, keys: &[&str]) -> Vec<&'a str> {
    let section = text.lines().skip_while(|line| line.trim_end() != "[testenv]").skip(1);
    let mut lines = Vec::new();
    let mut is_in_the_setting = false;
    for line in section.take_while(|line| !line.starts_with('[')) {
        let mut value = line.trim();
        if !line.starts_with([' ', '\t'])
            && let Some((key, rest)) = line.split_once('=')
        {
            is_in_the_setting = keys.contains(&key.trim());
            value = rest.trim();
        }
        if is_in_the_setting && !value.is_empty() && !value.starts_with(['#', ';']) {
            lines.push(value);
        }
    }
    lines
}

/// Makes tox's substitutions in `text`, or returns `None` if it has one that only tox can make.
fn substitute(text: &str) -> Option<String> {
    let mut text = text.to_owned();
    for (name, value) in [("{envpython}", "python"), ("{envbindir}/", ""), ("{toxinidir}", ".")] {
        text = text.replace(name, value);
    }
    while let Some((before, rest)) = text.split_once("{posargs") {
        let (default, after) = rest.split_once('}')?;
        text = format!("{before}{}{after}", default.trim_start_matches(':'));
    }
    (!text.contains('{')).then_some(text)
}

/// The arguments with which `python` does what `line` does, without measuring coverage.
fn for_python(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(&substitute(line)?)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let is_the_start =
        |word: &&str| *word == "-m" || word.ends_with(".py") || *word == "django-admin";
    let mut rest = &words[words.iter().position(is_the_start)?..];
    if let ["-m", "coverage", "run", inner @ ..] = rest {
        rest = &inner[inner.iter().position(is_the_start)?..];
    }
    let arguments = match rest {
        ["django-admin", after @ ..] => [&["-m", "django"], after].concat(),
        ["setup.py", ..] | ["-m", "pip", ..] => return None,
        _ => rest.to_vec(),
    };
    Some(arguments.into_iter().map(str::to_owned).collect())
}
