//! The one definition of a secret: which variables and which settings hold one.
//!
//! A value is a secret by its name or by its place, unless it is an ordinary one. Tokens and keys
//! that are known by their shape are in `shapes`.

use std::sync::LazyLock;

use regex::Regex;

use super::shapes::shaped_secrets;
use super::{is_code, is_secret_path, pattern};

/// A name that ends in one of these is a secret's, even if it is all one word, as `PGPASSWORD` is.
const SECRET_ENDINGS: &str = "secret secrets token password passwd passphrase credential credentials \
    apikey accesskey secretkey privatekey sshpass";
/// These mark a secret's name only as whole words, since they are too short to count inside another.
const SECRET_WORDS: &str = "key pass auth pat cookie dsn salt webhook";
/// A name that ends in one of these says what kind of thing it holds, and that is no secret.
const DESCRIBING: &str = "file path dir home name user username host hostname port region zone model \
    env environment mode level type method length size limit ttl timeout expiry header prefix \
    version locale lang tz timezone db database schema bucket domain email driver provider \
    algorithm enabled sock store helper id sha commit revision release branch tag ref";
/// What people write where any value will do.
const PLACEHOLDERS: &str = "true false yes no on off none null nil undefined localhost password \
    passwd secret changeme change-me change_me example sample dummy test testing default admin \
    development production staging placeholder required postgres mysql mongo redis rabbitmq \
    minioadmin guest root";
/// An ordinary word or number is shorter than this.
const LONGEST_WORD: usize = 12;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"^[ \t]*(?:export[ \t]+)?(?:[^ \t=#]*:|")?([A-Za-z_][A-Za-z0-9_.-]*)"?"#;
    let value = r#"(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?,?[ \t\r]*$)"#;
    pattern(&format!(r"{name}[ \t]*(?:=|: )[ \t]*{value}"))
});

/// Returns the secret in the variable `name`, if it holds one.
pub(crate) fn secret_in_variable<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let value = value.trim();
    // A key that is a word is one to sort or look up by.
    let is_a_lookup = is_a_word(value) && words_of(name).last().is_some_and(|last| last == "key");
    let is_secret_by_name = looks_secret(name) && !is_ordinary(value) && !is_a_lookup;
    if is_secret_by_name || starts_with_a_token(value) { Some(value) } else { None }
}

fn starts_with_a_token(value: &str) -> bool {
    shaped_secrets(value.as_bytes()).iter().any(|secret| secret.range.start == 0)
}

/// Returns the secret in a line of an `.env` file that git does not track. There, any value is one
/// unless its name or its form says otherwise.
pub(crate) fn secret_in_env_file<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    if let Some(password) = password_in_address(value) {
        return if is_ordinary(password) { None } else { Some(password) };
    }
    if let Some(secret) = secret_in_variable(name, value) {
        return Some(secret);
    }
    let is_described = words_of(name).last().is_some_and(|last| is_among(last, DESCRIBING));
    let is_plain = is_described || is_public(name) || is_ordinary(value) || is_plain_text(value);
    if is_plain { None } else { Some(value) }
}

/// Returns the secret in a line of a file where credentials are kept, such as a new `.npmrc`.
pub(crate) fn secret_in_settings(line: &str) -> Option<&str> {
    let secret = match assignment(line) {
        Some((name, value)) => password_in_address(value).or(secret_in_variable(name, value)),
        None => password_in_address(line).or_else(|| password_in_netrc(line)),
    };
    secret.filter(|secret| !is_ordinary(secret))
}

/// Returns the word after `password`, since a `.netrc` has its words in pairs.
fn password_in_netrc(line: &str) -> Option<&str> {
    if line.trim_start().starts_with('#') {
        return None;
    }
    line.split_whitespace().skip_while(|word| *word != "password").nth(1)
}

/// Splits a line such as `export NAME="value"` into its name and its value.
pub(crate) fn assignment(line: &str) -> Option<(&str, &str)> {
    let found = ASSIGNMENT.captures(line)?;
    let value = found.iter().skip(2).flatten().next()?;
    Some((found.get(1)?.as_str(), value.as_str()))
}

/// Whether a file of this name holds a person's own variables, and is no example of such a file.
pub(crate) fn is_env_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc")
        && !is_an_example(&name)
}

/// Whether the file at `path` is one in which credentials are kept, and not code or prose about them.
pub(crate) fn keeps_credentials(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let is_prose = [".md", ".rst", ".html", ".adoc"].iter().any(|end| name.ends_with(end));
    (is_secret_path(&name) || is_env_file(&name))
        && !is_code(&name)
        && !is_prose
        && !is_an_example(&name)
}

fn is_an_example(name: &str) -> bool {
    let marks = ["example", "sample", "template", "dist", "schema", "defaults", "pub"];
    name.split(['.', '-', '_']).any(|part| marks.contains(&part))
}

/// Whether `name` is that of a password, a token or a key.
fn looks_secret(name: &str) -> bool {
    // Git fails if one of its numbered settings is missing.
    if is_public(name) || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let words = words_of(name);
    let marks_a_secret = |word: &String| {
        is_among(word, SECRET_WORDS) || SECRET_ENDINGS.split(' ').any(|end| word.ends_with(end))
    };
    match &words[..] {
        [] => false,
        [_, .., last] if last == "pwd" => true,
        [.., kind, last] if kind == "key" && last == "id" => true,
        [.., last] => !is_among(last, DESCRIBING) && words.iter().any(marks_a_secret),
    }
}

fn is_public(name: &str) -> bool {
    words_of(name).iter().any(|word| word == "public" || word == "publishable")
}

fn words_of(name: &str) -> Vec<String> {
    let words = name.split(|letter: char| !letter.is_ascii_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether `value` is no secret, whatever it is called.
fn is_ordinary(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_a_number = value.len() < LONGEST_WORD && value.parse::<f64>().is_ok();
    let stands_for_another = ["$", "<", "{{", "%", "your", "xxx", "***", "op://"]
        .iter()
        .any(|start| lower.starts_with(start));
    let is_a_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        && (value.contains('.') || !is_random(value));
    value.is_empty()
        || is_among(&lower, PLACEHOLDERS)
        || is_a_number
        || (stands_for_another && !is_random(value))
        || is_a_path
        || is_a_plain_address(value)
}

/// Whether `value` is a local host, or an address with no login and nothing random in it.
fn is_a_plain_address(value: &str) -> bool {
    if ["localhost", "127.0.0.1", "0.0.0.0"].iter().any(|host| value.starts_with(host)) {
        return true;
    }
    let Some((_scheme, rest)) = value.split_once("://") else { return false };
    !rest.contains('@') && !rest.split(['/', '?', '&']).skip(1).any(is_random)
}

/// Whether `value` is a short word, a few words, a relative path, a host's name or a mail address.
fn is_plain_text(value: &str) -> bool {
    const SEPARATORS: [char; 5] = [' ', '.', ',', '/', ':'];
    let has_parts = value.contains(SEPARATORS) && !value.split(SEPARATORS).any(is_random);
    is_a_word(value) || has_parts
}

/// Whether `value` could be a word or a name in ordinary text, such as `created_at` or `plan_v2`.
pub(super) fn is_a_word(value: &str) -> bool {
    let stem = value.strip_suffix(|last: char| last.is_ascii_digit()).unwrap_or(value);
    value.len() < LONGEST_WORD
        && stem.chars().all(|letter| letter.is_alphabetic() || "_-".contains(letter))
}

/// Returns a pattern that matches the secret `value`. If that is a word, the pattern does not match
/// the start of a longer word.
pub(super) fn pattern_for(value: &str) -> String {
    let ends_a_word = is_a_word(value) && value.chars().all(|letter| letter.is_ascii_alphabetic());
    let boundary = if ends_a_word { r"(?-u:\b)" } else { "" };
    regex::escape(value) + boundary
}

/// Whether `text` is long, and mixes letters and digits as no word does.
fn is_random(text: &str) -> bool {
    let changes = text
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    text.len() >= 16 && changes.count() >= 3
}

fn password_in_address(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "q7Zk2mX9vB4n";

    #[test]
    fn a_variable_is_secret_by_its_name_unless_its_value_is_ordinary() {
        let secret = "AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID STRIPE_KEY NPM_TOKEN PGPASSWORD MYSQL_PWD \
            db_pass SECRET_KEY_BASE GH_TOKEN_2 npm_config__authToken SENTRY_DSN";
        for name in secret.split(' ') {
            assert_eq!(secret_in_variable(name, VALUE), Some(VALUE), "{name}");
        }
        let plain = "PWD OLDPWD PATH KEYBOARD MAX_TOKENS TOKEN_FILE SSH_ASKPASS GIT_CONFIG_KEY_0 \
            XAUTHORITY GIT_AUTHOR_NAME NEXT_PUBLIC_KEY TOKENIZERS_PARALLELISM PASSWORD_STORE_DIR";
        for name in plain.split(' ') {
            assert_eq!(secret_in_variable(name, VALUE), None, "{name}");
        }
        for value in
            ["", "true", "8080", "/etc/a/key.json", "localhost", "${OTHER}", "https://a.io/b"]
        {
            assert_eq!(secret_in_variable("API_KEY", value), None, "{value}");
        }
    }

    #[test]
    fn in_an_env_file_any_value_is_secret_unless_it_is_plain() {
        let secret =
            |line| assignment(line).and_then(|(name, value)| secret_in_env_file(name, value));
        for line in [
            "INTERNAL=q7Zk2mX9vB4n",
            "export SMTP_PASS = 'q7Zk2mX9vB4n' # Ours.",
            "A=\"q7Zk2mX9vB4n\"\r",
            "DATABASE_URL=postgres://app:q7Zk2mX9vB4n@db/app",
        ] {
            assert_eq!(secret(line), Some(VALUE), "{line}");
        }
        for line in [
            "# A=q7Zk2mX9vB4n",
            "NODE_ENV=development",
            "CACHE_KEY=products",
            "DEFAULT_PLAN=starter_v2",
            "POSTGRES_PASSWORD=postgres",
            "STORAGE=uploads/files",
            "REDIS=cache:6379",
            "SENTRY_RELEASE=3f2a9c1",
            "AWS_REGION=eu-central-1",
            "TITLE=\"My little shop\"",
            "API=https://api.example.com/v2",
            "ADMIN=ada@example.com",
            "DATABASE_URL=postgres://app:password@db/app",
        ] {
            assert_eq!(secret(line), None, "{line}");
        }
    }

    #[test]
    fn a_file_of_credentials_is_read_in_each_of_its_forms() {
        for line in [
            "//registry.example.com/:_authToken=q7Zk2mX9vB4n",
            "aws_secret_access_key = q7Zk2mX9vB4n",
            "  \"client_secret\": \"q7Zk2mX9vB4n\",",
            "machine a.io login ada password q7Zk2mX9vB4n",
            "https://ada:q7Zk2mX9vB4n@a.io",
        ] {
            assert_eq!(secret_in_settings(line), Some(VALUE), "{line}");
        }
        assert_eq!(secret_in_settings("//registry.example.com/:_authToken=${NPM_TOKEN}"), None);
        assert!(keeps_credentials("a/.env") && keeps_credentials(".npmrc"));
        assert!(
            ![".env.example", "secrets.py", "docs/secrets.md"].into_iter().any(keeps_credentials)
        );
    }
}
