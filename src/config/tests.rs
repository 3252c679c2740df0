//! Tests of the settings as a whole, from files and variables to what they select.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::user::UserConfig;
use super::variables::Variables;
use super::{Endpoint, Provider, RouterFlags, Settings, WorkerSettings, env_file, repo};
use crate::protocol::{Allow, Engine, RepoConfig, Router};

const USER_SAMPLE: &str = include_str!("../../fixtures/config/config.v1.toml");
const REPO_SAMPLE: &str = include_str!("../../fixtures/config/dev-agent.v1.toml");

/// Writes `text` to a temporary file called `name`, and has `read` read it.
fn read_file_of<T>(
    name: &str,
    text: &str,
    read: impl Fn(&Path) -> anyhow::Result<T>,
) -> Result<T, String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    read(&folder.path().join(name)).map_err(|error| format!("{error:#}"))
}

fn user(toml: &str) -> Result<UserConfig, String> {
    read_file_of("config.toml", toml, UserConfig::load)
}

fn repo(toml: &str) -> Result<RepoConfig, String> {
    read_file_of(repo::FILE_NAME, toml, |path| repo::load(path.parent().unwrap(), &[]))
}

/// Each layer of variables is written `A=1 B=2`.
fn settings(environment: &str, env_file: &str, toml: &str) -> Settings {
    let parse = |text: &str| -> BTreeMap<_, _> {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let variables = Variables::new(parse(environment), parse(env_file));
    Settings { variables, user: user(toml).unwrap() }
}

fn model(provider: &str, model: &str) -> Router {
    Router::Model { provider: provider.into(), model: model.into(), accept_rounding: false }
}

fn endpoint(environment: &str) -> Result<Endpoint, String> {
    let settings = settings(environment, "", "");
    let selection = settings.select(&RouterFlags::default());
    let endpoint = selection.and_then(|selection| settings.endpoint(&selection.router));
    endpoint.map(Option::unwrap).map_err(|error| error.to_string())
}

#[test]
fn the_strongest_place_selects_and_a_model_stays_with_its_provider() {
    let toml = "provider = 'cloudflare'\nmodel = 'clef-flash'";
    let file = "ROUTER_PROVIDER=local ROUTER_MODEL=kev";
    for (flag, environment, env_file, expected) in [
        (None, "", "", model("cloudflare", "clef-flash")),
        (None, "ROUTER_MODEL=clef", "", model("cloudflare", "clef")),
        (None, "OPENROUTE_MODEL=a/b", file, model("local", "kev")),
        (None, "JEV_PROVIDER=openrouter OPENROUTE_MODEL=a/b", file, model("openrouter", "a/b")),
        (None, "JEV_PROVIDER=vercel ROUTER_MODEL=", file, model("vercel", "typesafe-ai/jev")),
        (Some("typesafe"), "ROUTER_PROVIDER=nonsense", file, model("typesafe", "jev-latest")),
        (Some("rules"), "ROUTER_MODEL=clef", "", Router::Rules),
    ] {
        let flags = RouterFlags { provider: flag.map(Into::into), ..RouterFlags::default() };
        assert_eq!(settings(environment, env_file, toml).select(&flags).unwrap().router, expected);
    }
}

#[test]
fn only_an_unselected_provider_without_a_key_gives_way_to_the_rules() {
    let flags = RouterFlags { fall_back_to_rules: true, ..RouterFlags::default() };
    let select = |environment| settings(environment, "", "").select(&flags).unwrap();
    let fallback = select("OPENROUTER_API_KEY=abcdefgh");
    assert_eq!(fallback.router, Router::Rules);
    assert!(fallback.note.unwrap().contains("TYPESAFE_API_KEY"));
    for environment in
        ["ROUTER_PROVIDER=typesafe", "TYPESAFE_AI_API_KEY=k", "ROUTER_BASE_URL=http://[::1]:1"]
    {
        assert_eq!(select(environment).router, model("typesafe", "jev-latest"));
    }
}

#[test]
fn each_provider_has_its_documented_address() {
    let account = "0123456789abcdef0123456789ABCDEF";
    let clef =
        format!("api.cloudflare.com/client/v4/accounts/{account}/ai/run/@cf/cloudflare/clef");
    for (provider, key, address) in [
        ("typesafe", "TYPESAFE_AI_API_KEY", "api.typesafe.ai/v1/systemone"),
        ("openrouter", "OPENROUTE_API_KEY", "openrouter.ai/api/alpha/decisions"),
        ("cloudflare", "CLOUDFLARE_API_TOKEN", &clef),
        ("vercel", "AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh/typesafe/v1/systemone"),
        ("openai", "OPENAI_API_KEY", "api.openai.com/v1/decisions"),
    ] {
        let selected = format!("ROUTER_PROVIDER={provider} CLOUDFLARE_ACCOUNT_ID={account}");
        let found = endpoint(&format!("{selected} {key}=\tabcdefgh\n")).unwrap();
        assert_eq!(found.address.url.as_str(), format!("https://{address}"));
        assert!(!format!("{found:?}").contains("abcdefgh"));
        assert_eq!(found.key.unwrap().value.expose_secret(), "abcdefgh");
        assert!(endpoint(&selected).unwrap_err().contains("--provider rules"));
    }
    let local = endpoint("ROUTER_PROVIDER=local TYPESAFE_API_KEY=abcdefgh").unwrap();
    assert_eq!(local.address.url.as_str(), "http://127.0.0.1:11434/v1/systemone");
    assert!(local.key.is_none());
}

#[test]
fn each_kind_of_github_has_its_api() {
    for (host, api) in [
        ("github.com", "https://api.github.com"),
        ("shop.ghe.com", "https://api.shop.ghe.com"),
        ("git.shop.example", "https://git.shop.example/api/v3"),
    ] {
        let settings = settings("", "", &format!("[forges.\"{host}\"]\nkind = \"github\""));
        let access = settings.forge(&format!("https://{host}")).unwrap().unwrap();
        assert_eq!(access.api.url.as_str().trim_end_matches('/'), api);
    }
}

#[test]
fn a_bad_variable_is_named_and_no_key_is_quoted() {
    for (environment, expected) in [
        ("ROUTER_PROVIDER=", "ROUTER_PROVIDER is empty"),
        ("ROUTER_PROVIDER=local\rGH_TOKEN=hunter22", "names no provider"),
        ("ROUTER_PROVIDER=TypeSafe", "choose from typesafe,"),
        ("ROUTER_PROVIDER=vercel JEV_PROVIDER=typesafe", "unset one"),
        ("ROUTER_MODEL=jev-1GH_TOKEN=hunter22", "ROUTER_MODEL names no model of typesafe"),
        ("ROUTER_ACCEPT_ROUNDING=maybe", "set it to 1 or 0"),
        ("TYPESAFE_API_KEY=hunter22\u{200b}", "TYPESAFE_API_KEY holds"),
        ("ROUTER_PROVIDER=cloudflare CLOUDFLARE_AUTH_TOKEN=k CLOUDFLARE_ACCOUNT_ID=../x", "32 hex"),
        ("ROUTER_BASE_URL=localhost:8080", "is not an address"),
        ("ROUTER_BASE_URL=http://localhost.example", "must start with https://"),
        ("ROUTER_BASE_URL=http://127.0.0.1@router.example", "must start with https://"),
        ("ROUTER_BASE_URL=https://me:hunter22@router.example", "a password"),
        ("ROUTER_BASE_URL=http://localhost:1/v1", "as in http://localhost:1"),
    ] {
        let message = endpoint(environment).unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter22"), "{message}");
        let mock = RouterFlags { mock: true, ..RouterFlags::default() };
        assert_eq!(settings(environment, "", "").select(&mock).unwrap().router, Router::Mock);
    }
}

#[test]
fn every_key_is_masked_and_children_keep_only_an_openai_key_that_is_not_ours() {
    let settings = settings("GH_TOKEN=first-one", "GH_TOKEN=overridden OPENAI_API_KEY=unused", "");
    assert_eq!(settings.masker().mask("first-one overridden unused"), ["[REDACTED]"; 3].join(" "));
    let hides = |router, name: &str| settings.hidden_variables(&router).contains(&name.to_owned());
    for provider in Provider::ALL {
        for name in provider.key_variables() {
            assert!(hides(model(provider.name(), ""), name));
            assert_eq!(hides(Router::Rules, name), provider != Provider::OpenAi);
        }
    }
    assert!(hides(Router::Mock, "GITHUB_TOKEN") && !hides(Router::Mock, "CODEX_API_KEY"));
}

#[test]
fn a_broken_line_is_located_and_not_quoted() {
    let message =
        read_file_of(".env", "A=1\n\nGH_TOKEN=hunter22 oops\n", env_file::read).unwrap_err();
    assert!(message.contains(".env, line 3") && !message.contains("hunter22"), "{message}");
    let message = user("\nmodel = hunter22\n").err().unwrap();
    assert!(message.contains("toml, line 2") && !message.contains("hunter22"), "{message}");
}

#[test]
fn version_1_of_config_toml_is_read() {
    let settings = settings("", "", USER_SAMPLE);
    let router = Router::Model {
        provider: "openrouter".into(),
        model: "typesafe/jev-1.14".into(),
        accept_rounding: true,
    };
    assert_eq!(settings.select(&RouterFlags::default()).unwrap().router, router);
    assert_eq!(settings.worker(), Some(Engine::Claude));
    assert_eq!(settings.allow(), [Allow::Reads, Allow::Checks]);
    let command = vec!["pi".into(), "--print".into()];
    assert_eq!(settings.solo(), Some(Engine::Custom { name: "pi".into(), command }));
    let claude = WorkerSettings {
        own_setup: false,
        fallback: None,
        model: Some("opus".into()),
        effort: Some("high".into()),
        timeout_ms: Some(1_800_000),
        args: vec!["--add-dir".into(), "../docs".into()],
        pass_env: vec!["GH_TOKEN".into()],
        commands: vec!["cargo check".into()],
    };
    assert_eq!(settings.worker_settings("claude"), claude);
    assert_eq!(settings.worker_settings("codex"), WorkerSettings::default());
}

#[test]
fn version_1_of_dev_agent_toml_is_read() {
    let config = repo(REPO_SAMPLE).unwrap();
    let [test, lint] = &config.checks[..] else { panic!("{config:?}") };
    assert_eq!((test.name.as_str(), lint.name.as_str()), ("test", "cargo clippy"));
    assert_eq!(test.command.argv, ["npm", "test", "--", "-t", "adds up"]);
    assert_eq!(test.command.dir.to_str(), Some("packages/api"));
    assert_eq!((test.command.timeout_ms, lint.command.timeout_ms), (90_000, 900_000));
    assert_eq!(config.setup[1].argv, ["make", "generated code"]);
    assert_eq!(config.copy, [".env.test"]);
    assert_eq!(config.protect, ["test/golden/**"]);
    assert_eq!(repo(&format!("\u{feff}{}", REPO_SAMPLE.replace('\n', "\r\n"))), repo(REPO_SAMPLE));
}

#[test]
fn flags_replace_the_checks_and_nothing_else() {
    let flags = ["make test".to_owned(), "make  test".to_owned()];
    let load = |path: &Path| repo::load(path.parent().unwrap(), &flags);
    let config = read_file_of(repo::FILE_NAME, REPO_SAMPLE, load).unwrap();
    assert_eq!(config.checks.iter().map(|check| &check.name).collect::<Vec<_>>(), ["make test"]);
    assert_eq!(config.setup.len(), 2);
}

#[test]
fn a_mistake_in_either_file_gets_its_remedy() {
    for (toml, expected) in [
        ("version = 2\nnew = 1", "is version 2, and this dev-agent reads version 1"),
        ("provder = 'x'", "line 1: unknown field `provder`, expected one of"),
        ("TYPESAFE_API_KEY = 'x'", "only from the environment"),
        ("[[checks]]\nrun = 'x'", "belongs in a repository's dev-agent.toml"),
        ("allow = ['workers']", "expected `reads` or `checks`"),
        ("allow = 'checks'", "line 1: this must be a list; put its values in brackets"),
        ("[workers.codx]", "`codx` is not a known agent"),
        ("[workers.codex]\ntimeout = 60", "with its unit"),
        ("[engines.codex]\ncommand = 'x'", "built in"),
        ("[engines.pi]\ncommand = []", "a command such as"),
    ] {
        let message = user(toml).err().unwrap();
        assert!(message.contains(expected), "{message}");
    }
    for (toml, expected) in [
        ("version = '1'", "write `version = 1`"),
        ("allow = ['checks']", "cannot set `allow`: each user chooses"),
        ("[workers.codex]\nargs = ['x']", "cannot set `workers`"),
        ("ROUTER_BASE_URL = 'x'", "only from the environment"),
        ("[checks]\nrun = 'x'", "double the brackets, as in [[checks]]"),
        ("protect = 'test/**'", "put its values in brackets"),
        ("[[checks]]\ncommand = 'x'", "line 2: unknown field `command`"),
        ("[[checks]]\nrun = 'a && b'", "sh -c 'a && b'"),
        ("[[checks]]\nrun = 'a'\n[[checks]]\nrun = 'a'", "two checks are named `a`"),
        ("[[checks]]\nrun = 'a'\nname = ' '", "one-line `name`"),
        ("[[checks]]\nrun = 'a'\ndir = 'a/../..'", "leaves the repository"),
        ("[[checks]]\nrun = 'a'\ndir = '/'", "leaves the repository"),
        ("protect = ['a/[']", "unclosed character class"),
        ("copy = ['../x']", "from the repository's root"),
    ] {
        let message = repo(toml).unwrap_err();
        assert!(message.contains(expected) && message.contains("dev-agent.toml"), "{message}");
    }
}

#[test]
fn a_link_does_not_take_a_check_out_of_the_repository() {
    let outside = TempDir::new().unwrap();
    let load = |path: &Path| {
        std::os::unix::fs::symlink(outside.path(), path.with_file_name("link"))?;
        repo::load(path.parent().unwrap(), &[])
    };
    let message = read_file_of(repo::FILE_NAME, "[[checks]]\nrun = 'a'\ndir = 'link/new'", load);
    assert!(message.unwrap_err().contains("leaves the repository"));
}
