//! A card as sections. What will run is written from the effects themselves, so the words that a
//! person approves cannot drift from what the gate lets through.

use super::format;
use crate::protocol::{
    Access, Card, Check, Command, Effect, Engine, Plan, ProofRequest, Section, Tone, WorkerProfile,
};
use crate::text::safe_line;

/// Everything that a front end must show of a card, besides its title, diff and choices. Long
/// prompts come last, so that they push no warning out of sight.
pub(crate) fn card_sections(card: &Card) -> Vec<Section> {
    let runs = Section::new("Will run", Tone::Plain, card.runs.iter().flat_map(describe));
    let prompts = card.runs.iter().filter_map(|effect| match effect {
        Effect::Work(call) => Some(Section::quote("The whole prompt", &call.prompt)),
        _ => None,
    });
    let plan = card.plan.iter().flat_map(plan_sections);
    let all = [runs].into_iter().chain(card.sections.iter().cloned()).chain(plan).chain(prompts);
    all.filter(|section| !section.lines.is_empty()).collect()
}

fn plan_sections(plan: &Plan) -> [Section; 2] {
    let seats = plan.seats.iter().flat_map(|(seat, access)| {
        let lines = describe_call(&seat.profile, *access).into_iter().enumerate();
        lines.map(
            |(at, line)| {
                if at == 0 { format!("{}: {line}", seat.name) } else { format!("  {line}") }
            },
        )
    });
    [
        Section::new("Seats that may be called", Tone::Plain, seats),
        Section::new(
            "Commands that may run",
            Tone::Plain,
            plan.commands.iter().map(|it| command_line(it, None)),
        ),
    ]
}

/// What an effect does, and with what permissions.
pub(crate) fn describe(effect: &Effect) -> Vec<String> {
    match effect {
        Effect::Survey(_) => vec!["Take a snapshot of the tree.".into()],
        Effect::Evaluate(_) => vec!["Ask the decision model.".into()],
        Effect::Search { terms } => {
            let terms: Vec<_> = terms.iter().map(|term| format!("\"{term}\"")).collect();
            vec![format!("Search for {} (read-only)", terms.join(", "))]
        }
        Effect::Read { path } => vec![format!("Read {} (read-only)", safe_line(path))],
        Effect::ReadIssue { issue, with_token } => {
            let token =
                if *with_token { "Your GitHub token will be sent." } else { "No token is sent." };
            vec![format!("Fetch {issue} and its newest comments."), token.into()]
        }
        Effect::Diagnose(command) => vec![format!("{command} (read-only)")],
        Effect::Check(check) => describe_check(check),
        Effect::Baseline { check, .. } => {
            let place = "  on a copy of the tree that this run began with".to_owned();
            describe_check(check).into_iter().chain([place]).collect()
        }
        Effect::Prove(request) => on_copies(
            "If they pass, the tests run again on copies, with the old code and the old tests.",
            request,
        ),
        Effect::Probe(request) => {
            let checks = request.checks.iter().map(|it| command_line(&it.command, None));
            checks
                .chain(on_copies(
                    "  on a copy, without one hunk at a time, for up to 5 min",
                    request,
                ))
                .collect()
        }
        Effect::Install(install) => {
            let mut lines = vec![command_line(&install.command, None)];
            if !install.packages.is_empty() {
                lines.push(format!("  new or changed: {}", install.packages.join(", ")));
            }
            lines.push("  It may use the network, and run the packages' install scripts.".into());
            lines
        }
        Effect::Work(call) => describe_call(&call.profile, call.access),
        Effect::OpenWorktree => vec!["Make a worktree for this run.".into()],
        Effect::Fingerprint(_) => vec!["Hash the changed files.".into()],
        Effect::Keep { name, .. } => vec![format!("Write {name} in the run's folder.")],
        Effect::Collect { globs, .. } => vec![format!("Keep {} as artefacts.", globs.join(", "))],
        Effect::TryMessage { .. } => vec!["Try the message on your commit-msg hook.".into()],
        Effect::Land(_) => vec!["Commit the change, and land it.".into()],
        Effect::Undo { only, .. } if only.is_empty() => {
            vec!["Put the changed files back. A file that was edited since is left alone.".into()]
        }
        Effect::Undo { only, .. } => vec![format!("Put back what changed in {}.", only.join(", "))],
    }
}

fn on_copies(what: &str, request: &ProofRequest) -> Vec<String> {
    let install = request
        .install
        .iter()
        .map(|it| format!("  A copy that cannot borrow the dependencies runs: {it}"));
    [what.to_owned()].into_iter().chain(install).collect()
}

fn describe_check(check: &Check) -> Vec<String> {
    let body = check.body.iter().flat_map(|body| body.lines()).map(|line| format!("  ↳ {line}"));
    let name = Some(&*check.name).filter(|name| *name != check.command.to_string());
    [command_line(&check.command, name)].into_iter().chain(body).collect()
}

fn command_line(command: &Command, name: Option<&str>) -> String {
    let dir = Some(&command.dir).filter(|dir| !dir.as_os_str().is_empty());
    let dir = dir.map(|dir| format!("in {}, ", dir.display())).unwrap_or_default();
    let name = name.map(|name| format!("{name}, ")).unwrap_or_default();
    format!("$ {command}   ({name}{dir}up to {})", format::limit(command.timeout_ms))
}

fn describe_call(profile: &WorkerProfile, access: Access) -> Vec<String> {
    let mut lines = vec![
        format!("{}   (up to {})", seat_name(profile), format::limit(profile.timeout_ms)),
        permissions(profile, access),
    ];
    if !profile.args.is_empty() {
        lines.push(format!("Your extra arguments: {}", Command::new(&profile.args)));
    }
    if !profile.pass_env.is_empty() {
        lines.push(format!("It is also given: {}", profile.pass_env.join(", ")));
    }
    if let Some(variable) = &profile.billed_to {
        lines.push(format!("Billed to the API key in {variable}, not to a subscription."));
    }
    lines
}

/// Such as `codex[high]:gpt-5.6-terra`.
pub(crate) fn seat_name(profile: &WorkerProfile) -> String {
    let effort = profile.effort.as_ref().map(|effort| format!("[{effort}]")).unwrap_or_default();
    let model = profile.model.as_ref().map(|model| format!(":{model}")).unwrap_or_default();
    format!("{}{effort}{model}", profile.engine.name())
}

fn permissions(profile: &WorkerProfile, access: Access) -> String {
    let network = if profile.network { "on" } else { "off" };
    match (&profile.engine, access) {
        (Engine::Custom { command, .. }, _) => {
            format!("Runs `{}` with your rights.", Command::new(command))
        }
        (_, Access::Read) => "May read the files, and change nothing.".into(),
        (_, Access::Scratch) => "May run commands, in a throw-away copy of the tree.".into(),
        (Engine::Codex, Access::Write) => {
            format!("May edit files here and run commands in its sandbox. Network: {network}.")
        }
        (Engine::Claude, Access::Write) if !profile.commands.is_empty() => {
            format!("May edit and rename files here, and run: {}", profile.commands.join(", "))
        }
        (Engine::Claude, Access::Write) => "May edit and rename files here. No commands.".into(),
        (Engine::OpenCode, Access::Write) => "May edit files here. No commands.".into(),
    }
}
