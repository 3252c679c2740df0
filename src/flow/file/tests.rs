//! Workflow files, right and wrong, and what they are read as.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::graph::Ancestry;
use super::{Binding, Mistakes, SeatChoices, SeatSpec, Value, WorkflowFile};
use crate::flow::{built_in, family};
use crate::protocol::{
    Access, Check, Decider, Engine, SendBack, StepKind, When, WorkerProfile, Workflow,
};

const HEAD: &str = r#"[inputs]
brief = { type = "text" }
tries = { type = "count", default = 2 }
commands = { type = "list" }
[seats]
one = "claude"
two = ["codex[xhigh]:gpt-5.5", "claude:opus"]
"#;
const BUILD: &str = r#"{ id = "build", agent = "one" }"#;
const FORMAT_1: &str = include_str!("../../../fixtures/flows/workflow.v1.toml");

fn profile(spec: &SeatSpec) -> Result<WorkerProfile, String> {
    let engine = match spec.engine.as_str() {
        "claude" => Engine::Claude,
        "codex" => Engine::Codex,
        "opencode" => Engine::OpenCode,
        name => Engine::Custom { name: name.into(), command: vec![name.into()] },
    };
    Ok(WorkerProfile {
        model: spec.model.clone(),
        effort: spec.effort.clone(),
        ..WorkerProfile::new(engine)
    })
}

fn choices() -> SeatChoices<'static> {
    SeatChoices { profile: &profile, replaced: BTreeMap::new(), solo: None }
}

fn solo(engine: &str) -> SeatChoices<'static> {
    SeatChoices { solo: engine.parse().ok(), ..choices() }
}

fn file(steps: &[&str]) -> String {
    format!("steps = [\n{}\n]\n{HEAD}", steps.join(",\n"))
}

fn pairs(settings: &[(&str, &str)]) -> Vec<(String, String)> {
    settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn bind_as(
    text: &str,
    choices: &SeatChoices<'_>,
    set: &[(&str, &str)],
) -> Result<Workflow, Mistakes> {
    let file = WorkflowFile::parse(text, choices)?;
    let first = BTreeMap::from([(file.inputs.0[0].name.clone(), Value::Text("Fix add".into()))]);
    file.bind(&Binding {
        values: file.inputs.fill(first, &pairs(set)).unwrap(),
        checks: vec![Check::from_line("make test").unwrap()],
        protect: vec!["golden/**".into()],
    })
}

fn bind(steps: &[&str]) -> Workflow {
    bind_as(&file(steps), &choices(), &[]).unwrap()
}

fn mistakes(text: &str) -> Vec<String> {
    WorkflowFile::parse(text, &choices()).unwrap_err().lines("f")
}

fn ids(workflow: &Workflow) -> Vec<&str> {
    workflow.steps.iter().map(|step| step.id.as_str()).collect()
}

/// What the driver relies on.
fn assert_invariants(workflow: &Workflow) {
    let ancestry = Ancestry::of(&workflow.steps);
    for (index, step) in workflow.steps.iter().enumerate() {
        let is_earlier = |other: &usize| ancestry.precedes(*other, index);
        assert!(!is_earlier(&index));
        assert!(step.when.iter().all(|when| is_earlier(&when.step)));
        assert!(step.protect_from.iter().all(is_earlier));
        assert!(!step.is_builder() || step.protect.contains(&"golden/**".into()));
        assert_eq!(ids(workflow).iter().filter(|id| **id == step.id).count(), 1);
        if let Some(SendBack { to, rounds, .. }) = &step.send_back {
            assert!(*rounds > 0 && !to.is_empty());
            assert!(to.iter().all(|to| *to == index || is_earlier(to)));
        }
        if let StepKind::Panel { seats, access, agree, .. } = &step.kind {
            assert!((1..=seats.len()).contains(agree) && *access != Access::Write);
        }
    }
    let sure = || workflow.steps.iter().filter(|step| step.when.is_none() && !step.optional);
    assert!(sure().any(|step| matches!(&step.kind, StepKind::Checks(all) if !all.is_empty())));
    assert!(sure().any(|step| matches!(step.kind, StepKind::Ask(_))));
}

#[test]
fn format_1_keeps_its_meaning() {
    let workflow = bind_as(FORMAT_1, &choices(), &[]).unwrap();
    assert_invariants(&workflow);
    let stored = include_str!("../../../fixtures/flows/workflow.v1.json");
    assert_eq!(workflow, serde_json::from_str(stored).unwrap());
}

#[test]
fn the_built_ins_bind_with_their_own_seats_and_alone() {
    for (name, text) in built_in::ALL {
        for choices in [choices(), solo("pi")] {
            let workflow = bind_as(text, &choices, &[])
                .unwrap_or_else(|mistakes| panic!("{name}: {mistakes:?}"));
            assert_invariants(&workflow);
            let mut asks = workflow.steps.iter().filter(|step| step.is_ask());
            assert!(asks.all(|ask| ask.send_back.is_some()), "{name}");
        }
    }
}

#[test]
fn a_reviewer_of_the_builders_family_draws_one_warning() {
    let warnings = |name, choices| {
        family::warnings(&bind_as(built_in::text(name).unwrap(), &choices, &[]).unwrap())
    };
    let [warning] = &warnings("feature-delivery", choices())[..] else { panic!() };
    assert!(
        warning.contains("(Anthropic),") && warning.ends_with("replace `reviewers.1`."),
        "{warning}"
    );
    assert!(warnings("staged-team", choices()).is_empty());
    let through_opencode = SeatSpec::panel("opencode:openrouter/openai/gpt-5").unwrap();
    let replaced = BTreeMap::from([("code-review".into(), through_opencode)]);
    assert!(warnings("staged-team", SeatChoices { replaced, ..choices() })[0].contains("OpenAI"));
}

#[test]
fn every_mistake_is_found_at_once_with_its_place() {
    let text = file(&[
        r#"{ id = "build", agent = "onne", promt = "x", needs = "review" }"#,
        r#"{ id = "tést", run = "a | b", send_back = { to = "biuld", rounds = 0 } }"#,
        r#"{ id = "review", panel = "two", agree = 3, prompt = "brif {% if false %}{{ brif }}{% endif %}" }"#,
    ]);
    assert_eq!(
        mistakes(&text),
        [
            "f:2:25: `onne` is not a known seat in [seats]; did you mean `one`?",
            "f:2:33: `promt` is not a known key; did you mean `prompt`?",
            "f:2:54: a cycle: `build` needs `review`, which waits for `build`; to go back, use `send_back`",
            "f:3:22: commands run without a shell, so write `a | b` as: sh -c 'a | b'",
            "f:3:50: `biuld` is not a known step; did you mean `build`?",
            "f:3:68: `rounds` takes a whole number from 1 to 10000",
            "f:4:41: `agree` is 3, but the panel has only 2 seats",
            "f:4:76: `brif` is not a known input; did you mean `brief`?",
        ]
    );
}

#[test]
fn each_kind_of_mistake_is_named_once() {
    for (step, cause) in [
        (r#"id = "a""#, "one of agent, run"),
        (r#"run = "true""#, "needs `id"),
        (r#"id = "build", run = "true""#, "two steps are called"),
        (r#"id = "../a", run = "true""#, "name a step with"),
        (r#"id = "a", run = "true", ask = "?""#, "one kind"),
        (r#"id = "a", run = []"#, "takes a command"),
        (r#"id = "a", run = "true", agree = 1"#, "only for these kinds of step: panel"),
        (r#"id = "a", checks = true, writes = "a""#, "write access"),
        (r#"id = "a", run = "true", rounds = 2"#, "inside `send_back`"),
        (r#"id = "a", run = "true", timeout = 5"#, "with its unit"),
        (r#"id = "a", run = "true", optional = "true""#, "without quotes"),
        (r#"id = "a", run = "true", needs = "a""#, "a cycle"),
        (r#"id = "a", run = "true", needs = [], send_back = { to = "build" }"#, "not come before"),
        (r#"id = "a", run = "true", send_back = { to = [] }"#, "goes back to"),
        (r#"id = "a", run = "true", send_back = { to = "a", by = "judge" }"#, "needs findings"),
        (r#"id = "a", run = "true", send_back = { to = "a", by = "supervisor" }"#, "no supervisor"),
        (r#"id = "a", run = "true", when = { step = "build", is = "passed" }"#, "pass, fail"),
        (r#"id = "a", checks = false"#, "takes true"),
        (r#"id = "a", checks = "tries""#, "type list"),
        (r#"id = "a", agent = "two""#, "such as `two.1`"),
        (r#"id = "a", agent = "two.3""#, "two.1 to two.2"),
        (r#"id = "a", agent = "one", protect = "../a""#, "inside the repository"),
        (r#"id = "a", agent = "one", writes = "a[""#, "unclosed"),
        (r#"id = "a", agent = "one", require_repro = true"#, "needs `reply"),
        (r#"id = "a", agent = "one", max_returns = "brief""#, "type count"),
        (r#"id = "a", agent = "one", prompt = "{{ brief""#, "template fails"),
        (r#"id = "a", agent = "one", prompt = "{{ brief.title }}""#, "undefined"),
        (r#"id = "a", panel = "two", access = "write""#, "read, scratch"),
        (r#"id = "a", ask = "?", needs = []"#, "would not wait"),
        (r#"id = "a", ask = "?" }, { id = "b", agent = "one""#, "cannot land"),
    ] {
        let found = mistakes(&file(&[BUILD, &format!("{{ {step} }}")]));
        assert!(found.len() == 1 && found[0].contains(cause), "{step}: {found:?}");
    }
    assert_eq!(mistakes(""), ["f:1:1: add a step under [[steps]]"]);
    assert_eq!(mistakes("a = \nb = 1\nc = \"x").len(), 2);
}

#[test]
fn a_newer_version_is_refused_by_name_and_for_nothing_else() {
    assert_eq!(
        mistakes("version = 2\nlanes = 3"),
        ["f:1:11: this file is version 2, and this dev-agent reads version 1; upgrade dev-agent"]
    );
}

#[test]
fn what_is_past_a_limit_is_refused() {
    assert!(mistakes(&file(&[BUILD; 201]))[0].contains("limit of 200"));
    let looping = |body: &str| {
        let loops = "{% for a in range(999) %}{% for b in range(999) %}";
        let prompt = format!("{loops}{body}{{% endfor %}}{{% endfor %}}");
        mistakes(&file(&[&format!(r#"{{ id = "a", agent = "one", prompt = "{prompt}" }}"#)]))
    };
    assert!(looping("x")[0].contains("loops for too long"));
    assert!(looping(&"x".repeat(9999))[0].contains("over 8 MiB"));
}

#[test]
fn an_input_stays_text() {
    let brief = "{{ tries }} {% if %} <b> $(id)";
    let text = file(&[r#"{ id = "a", agent = "one", prompt = "{{ brief }}!" }"#]);
    let workflow = bind_as(&text, &choices(), &[("brief", brief)]).unwrap();
    assert_eq!(workflow.steps[0].prompt, format!("{brief}!"));
    let command = bind(&[r#"{ id = "a", run = ["echo", "{{ brief }}"] }"#]);
    assert_eq!(command.steps[0].commands()[0].command.argv[1], "{{ brief }}");
}

#[test]
fn a_setting_outranks_the_values_file_which_outranks_the_default() {
    let inputs = WorkflowFile::parse(&file(&[BUILD]), &choices()).unwrap().inputs;
    let given = || inputs.values_in("brief = 'a'\ntries = 5").unwrap();
    let set = pairs(&[("tries", "7"), ("commands", "a, b"), ("commands", r#"["c", "d"]"#)]);
    let values = inputs.fill(given(), &set).unwrap();
    assert_eq!(values["tries"], Value::Count(7));
    assert_eq!(values["commands"], Value::List(["a, b", "c", "d"].map(String::from).into()));
    assert_eq!(inputs.fill(given(), &[]).unwrap()["tries"], Value::Count(5));
    for (set, cause) in [
        (&[("tries", "0")][..], "from 1 to"),
        (&[("trys", "1")], "choose from brief, tries"),
        (&[("tries", "1"), ("tries", "2")], "given twice"),
        (&[("brief", " ")], "has no value"),
    ] {
        assert!(inputs.fill(given(), &pairs(set)).unwrap_err().contains(cause), "{set:?}");
    }
    assert_eq!(inputs.values_in("tries = 0\nbreif = 'a'").unwrap_err().count(), 2);
}

#[test]
fn checks_and_a_question_are_added_and_go_back_to_the_last_builder() {
    let workflow = bind(&[
        BUILD,
        r#"{ id = "checks", checks = true, optional = true }"#,
        r#"{ id = "fix", agent = "one", when = { step = "checks", is = "fail" } }"#,
        r#"{ id = "look", panel = "two", needs = "build" }"#,
    ]);
    assert_eq!(ids(&workflow)[4..], ["final-checks", "approval"]);
    assert_eq!(workflow.steps[4].needs, [2, 3]);
    assert!(workflow.steps[4..].iter().all(|step| step.send_back.as_ref().unwrap().to == [0]));
    let whole = bind(&[BUILD, r#"{ id = "c", checks = true }"#, r#"{ id = "q", ask = "?" }"#]);
    assert!(whole.steps.iter().all(|step| !step.implicit));
}

#[test]
fn reviewed_by_puts_a_panel_between_a_step_and_those_that_need_it() {
    let workflow = bind(&[
        r#"{ id = "a", agent = "one", reviewed_by = "two", rounds = "tries", optional = true }"#,
        r#"{ id = "b", agent = "one" }"#,
    ]);
    let [_, review, next, ..] = &workflow.steps[..] else { panic!() };
    assert_eq!(review.id, "a-review");
    assert_eq!(review.send_back, Some(SendBack { to: vec![0], rounds: 2, by: Decider::Rule }));
    assert_eq!(review.when, Some(When { step: 0, passed: true }));
    assert_eq!((&next.needs[..], &next.consumes[..]), (&[1][..], &[0][..]));
}

#[test]
fn solo_leaves_a_panel_of_one_and_a_replaced_seat_outranks_it() {
    let text = file(&[BUILD, r#"{ id = "a", panel = "two", agree = 2 }"#]);
    let replaced = BTreeMap::from([("one".into(), SeatSpec::panel("pi[low]:a:b").unwrap())]);
    let steps = bind_as(&text, &SeatChoices { replaced, ..solo("claude") }, &[]).unwrap().steps;
    let name = |step: usize| crate::view::agent_label(&steps[step].seats()[0].profile);
    assert_eq!([name(0), name(1)], ["pi[low]:a:b", "claude:opus"]);
    assert!(matches!(&steps[1].kind, StepKind::Panel { seats, agree: 1, .. } if seats.len() == 1));
    for text in ["", "a b", "a[", "a[]", "a:", "a:--yolo", "a[x]b"] {
        assert!(text.parse::<SeatSpec>().is_err(), "{text}");
    }
}

#[test]
fn a_session_is_refused_for_an_engine_that_cannot_resume() {
    let text = built_in::text("supervised-delivery").unwrap();
    let on = ("supervisor_session", "yes");
    assert!(bind_as(text, &choices(), &[on]).unwrap().supervisor.unwrap().session);
    let refusal = bind_as(text, &solo("pi"), &[on]).unwrap_err();
    assert!(refusal.lines("f")[0].contains("`pi` cannot resume"));
}

fn any_step() -> impl Strategy<Value = String> {
    let kinds = ["agent = 'one'", "run = 'true'", "checks = true", "panel = 'two'", "ask = '?'"];
    let keys = [
        "needs = []",
        "needs = ['s0', 's@']",
        "when = { step = 's@', is = 'fail' }",
        "optional = true",
        "send_back = { to = 's@' }",
        "reviewed_by = 'two'",
        "consumes = 's@'",
        "writes = 'a'",
    ];
    let keys = prop::sample::subsequence(keys.to_vec(), 0..2);
    (prop::sample::select(kinds.to_vec()), keys, 0..3u8).prop_map(|(kind, keys, other)| {
        [vec![kind], keys].concat().join(", ").replace('@', &other.to_string())
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_binds_keeps_the_invariants(steps in prop::collection::vec(any_step(), 1..5)) {
        let steps = steps.iter().enumerate().map(|(n, keys)| format!("{{ id = 's{n}', {keys} }}"));
        let steps: Vec<_> = steps.collect();
        let text = file(&steps.iter().map(String::as_str).collect::<Vec<_>>());
        if let Ok(workflow) = bind_as(&text, &choices(), &[]) {
            assert_invariants(&workflow);
        }
    }

    #[test]
    fn a_damaged_file_never_panics(at in 0..FORMAT_1.len(), cut in 0..40usize, noise in "[\\[\\]{}\"=\n.é0%]{0,3}") {
        let head = FORMAT_1.get(..at).unwrap_or_default();
        let tail = FORMAT_1.get(at + cut..).unwrap_or_default();
        let text = format!("{head}{noise}{tail}");
        if let Err(found) = WorkflowFile::parse(&text, &choices()) {
            prop_assert!(found.count() > 0);
        }
    }
}
