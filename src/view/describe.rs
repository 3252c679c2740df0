//! A card as sections. What will run is written from the effects themselves, so the words that a
//! person approves cannot drift from what the gate lets through.

use super::format;
use super::proposal::{describe_pull, proposal_sections};
use crate::protocol::{
    Access, Card, Check, Command, Effect, Engine, Image, Install, Plan, ProofRequest, Section,
    Session, Tone, WorkerCall, WorkerProfile,
};
use crate::text::safe_line;

/// Everything that a front end must show of a card, besides its title, diff and choices. Long
/// prompts come last, so that they push no warning out of sight.
pub(crate) fn card_sections(card: &Card) -> Vec<Section> {
    let runs = Section::new("Will run", Tone::Plain, card.runs.iter().flat_map(describe));
    let [route, proposal_text] =
        card.proposal.as_deref().map(proposal_sections).unwrap_or_default();
    let mut sections = vec![runs, route];
    sections.extend(card.sections.iter().cloned());
    sections.push(proposal_text);
    if let Some(call) = &card.continues {
        sections.push(Section::new(
            "With your answer, this runs",
            Tone::Plain,
            describe_work(call),
        ));
    }
    if let Some(plan) = &card.plan {
        sections.extend(plan_sections(plan));
    }
    sections.extend(card.runs.iter().flat_map(prompt_sections));
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// The prompts that an effect sends to an agent, in full.
fn prompt_sections(effect: &Effect) -> Vec<Section> {
    match effect {
        Effect::Work(call) => vec![
            Section::quote("The whole prompt", &call.prompt),
            Section::quote("Added only if its session cannot be resumed", call.recap.trim()),
        ],
        Effect::Challenge(call) => {
            vec![Section::quote(
                "The prompt (the diff and a sample of the tests are added to it)",
                &call.prompt,
            )]
        }
        _ => Vec::new(),
    }
}

/// The seats and the commands that a workflow's plan allows.
pub(crate) fn plan_sections(plan: &Plan) -> [Section; 2] {
    let mut seats = Vec::new();
    for (index, (seat, access)) in plan.seats.iter().enumerate() {
        let profile = &seat.profile;
        let mut lines = describe_call(profile, *access);
        let context_was_shown = plan.seats[..index].iter().any(|(earlier, _)| {
            earlier.profile.engine == profile.engine && earlier.profile.context == profile.context
        });
        if !context_was_shown {
            lines.extend(describe_context(profile));
        }
        seats.extend(labelled(&seat.name, lines));
    }
    let commands = plan.commands.iter().map(|command| command_line(command, None));
    [
        Section::new("Seats that may be called", Tone::Plain, seats),
        Section::new("Commands that may run", Tone::Plain, commands),
    ]
}

/// Puts `label` before the first of `lines`, and indents the others.
fn labelled(label: &str, mut lines: Vec<String>) -> Vec<String> {
    for (index, line) in lines.iter_mut().enumerate() {
        *line = if index == 0 { format!("{label}: {line}") } else { format!("  {line}") };
    }
    lines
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
            let token = if *with_token {
                "Your token will be sent to that forge."
            } else {
                "No token is sent."
            };
            vec![format!("Fetch {issue} and its newest comments."), token.into()]
        }
        Effect::Diagnose(command) => vec![format!("{command} (read-only)")],
        Effect::Check(check) => describe_check(check),
        Effect::Baseline { check, .. } => {
            let mut lines = describe_check(check);
            lines.push("  on a copy of the tree that this run began with".into());
            lines
        }
        Effect::Prove(request) => on_copies(
            "Then the tests run again on copies, with the old code and the old tests.",
            request,
        ),
        Effect::Probe(request) => {
            let mut lines: Vec<_> =
                request.checks.iter().map(|check| command_line(&check.command, None)).collect();
            lines.extend(on_copies(
                "  on a copy, leaving out one hunk at a time, for up to 5 min",
                request,
            ));
            lines
        }
        Effect::Install(install) => describe_install(install),
        Effect::Work(call) => describe_work(call),
        Effect::Challenge(call) => describe_challenge(&call.profile),
        Effect::Drop { part, .. } => {
            vec![format!("Take back the change to {}.", safe_line(&part.typed))]
        }
        Effect::Quote(_) => vec!["Find the code that a comment is about.".into()],
        Effect::OpenWorktree => vec!["Make a worktree for this run.".into()],
        Effect::Exchange(_) => vec!["Hand the change back to your checkout.".into()],
        Effect::Fingerprint(_) => vec!["Hash the changed files.".into()],
        Effect::Keep { name, .. } => vec![format!("Write {name} in the run's folder.")],
        Effect::Collect { globs, .. } => vec![format!("Keep {} as artefacts.", globs.join(", "))],
        Effect::TryMessage { .. } => vec!["Try the message on your commit-msg hook.".into()],
        Effect::Land(_) => vec!["Commit the change, and land it.".into()],
        Effect::Wait(limit) => vec![format!("Wait, since {}.", limit.words())],
        Effect::Pull(effect) => vec![describe_pull(effect)],
        Effect::CatchUp { .. } => vec!["Move the worktree to the newest commit.".into()],
        Effect::Undo { only, .. } if only.is_empty() => {
            vec!["Put the changed files back. A file that was edited since is left alone.".into()]
        }
        Effect::Undo { only, .. } => vec![format!("Put back what changed in {}.", only.join(", "))],
    }
}

fn describe_install(install: &Install) -> Vec<String> {
    let mut lines = vec![command_line(&install.command, None)];
    if !install.packages.is_empty() {
        lines.push(format!("  new or changed: {}", install.packages.join(", ")));
    }
    lines.push("  It may use the network, and run the packages' install scripts.".into());
    lines
}

fn describe_work(call: &WorkerCall) -> Vec<String> {
    let mut lines = describe_call(&call.profile, call.access);
    match call.session {
        Session::Resume(_) => lines.push("It continues its earlier session.".into()),
        Session::Keep | Session::Discard => lines.extend(describe_context(&call.profile)),
    }
    lines.extend(describe_images(call.new_images()));
    if !call.given.is_empty() {
        let paths: Vec<_> = call.given.iter().map(|file| file.path.clone()).collect();
        lines.push(format!(
            "The challenger's tests join the change, safe from the agent's edits: {}",
            format::list(&paths)
        ));
    }
    if !call.meanwhile.is_empty() {
        let commands: Vec<_> =
            call.meanwhile.iter().map(|check| check.command.to_string()).collect();
        lines.push(format!(
            "Meanwhile these may run on a copy of the old code: {}",
            safe_line(&commands.join("; "))
        ));
    }
    lines
}

/// Who challenges a change, and with what permissions.
pub(crate) fn describe_challenge(profile: &WorkerProfile) -> Vec<String> {
    let alone = WorkerProfile { fallback: None, ..profile.clone() };
    let mut lines = describe_call(&alone, Access::Write);
    lines.push("It works in a throw-away copy, and only its new test files are kept.".into());
    lines
}

/// `description`, and then the installs that a proof's copies may need.
fn on_copies(description: &str, request: &ProofRequest) -> Vec<String> {
    let mut lines = vec![description.to_owned()];
    lines.extend(request.install.iter().map(|command| {
        format!("  If a copy cannot reuse the installed dependencies, it runs: {command}")
    }));
    lines
}

fn describe_check(check: &Check) -> Vec<String> {
    let has_own_name = check.name != check.command.to_string();
    let mut lines = vec![command_line(&check.command, has_own_name.then_some(&check.name))];
    if let Some(body) = &check.body {
        lines.extend(body.lines().map(|line| format!("  ↳ {line}")));
    }
    lines
}

fn command_line(command: &Command, name: Option<&str>) -> String {
    let dir = if command.dir.as_os_str().is_empty() {
        String::new()
    } else {
        format!("in {}, ", command.dir.display())
    };
    let name = name.map(|name| format!("{name}, ")).unwrap_or_default();
    format!("$ {command}   ({name}{dir}up to {})", format::limit(command.timeout_ms))
}

fn describe_call(profile: &WorkerProfile, access: Access) -> Vec<String> {
    let mut lines = vec![
        format!("{}   (up to {})", agent_label(profile), format::limit(profile.timeout_ms)),
        permissions(profile, access),
    ];
    if !profile.args.is_empty() {
        lines.push(format!("Your extra arguments: {}", Command::new(&profile.args)));
    }
    if !profile.pass_env.is_empty() {
        lines.push(format!("It is also given these variables: {}", profile.pass_env.join(", ")));
    }
    if profile.own_setup && !profile.context.loaded.is_empty() {
        lines.push("Your own hooks and MCP servers run with your rights.".into());
    }
    lines.extend(billing(profile));
    if let Some(fallback) = &profile.fallback {
        let label = "At a usage limit, its fallback takes over";
        lines.extend(labelled(label, describe_call(fallback, access)));
    }
    lines
}

/// Says which API key a call is billed to, if it is not covered by a subscription.
pub(crate) fn billing(profile: &WorkerProfile) -> Option<String> {
    let variable = profile.billed_to.as_ref()?;
    Some(format!("Billed to the API key in {variable}, not to a subscription."))
}

/// A line for what the agent loads besides its prompt, and one for what it leaves out.
pub(crate) fn describe_context(profile: &WorkerProfile) -> impl Iterator<Item = String> {
    let context = &profile.context;
    let mut lines = Vec::new();
    if !context.loaded.is_empty() {
        lines.push(format!("Loads: {}.", context.loaded.join(", ")));
    }
    if !context.left_out.is_empty() {
        lines.push(format!("Leaves out: {}.", context.left_out.join("; ")));
    }
    lines.into_iter()
}

/// A line that names the images which go with a prompt, if there are any.
pub(crate) fn describe_images(images: &[Image]) -> Option<String> {
    if images.is_empty() {
        return None;
    }
    let names: Vec<_> = images.iter().map(|image| safe_line(&image.name)).collect();
    Some(format!("Images that are sent: {}.", names.join(", ")))
}

/// An agent with its effort and its model, such as `claude[medium]:sonnet`.
pub(crate) fn agent_label(profile: &WorkerProfile) -> String {
    let effort = profile.effort.as_ref().map(|effort| format!("[{effort}]")).unwrap_or_default();
    let model = profile.model.as_ref().map(|model| format!(":{model}")).unwrap_or_default();
    format!("{}{effort}{model}", profile.engine.name())
}

fn permissions(profile: &WorkerProfile, access: Access) -> String {
    let engine = &profile.engine;
    let commands = profile.commands.join(", ");
    let edit = if *engine == Engine::Claude { "edit and rename" } else { "edit" };
    let allowed = match access {
        Access::Read => "May read the files, and change nothing.".into(),
        Access::Scratch => "May run commands, in a throw-away copy of the tree.".into(),
        Access::Write if profile.has_a_sandbox() => {
            let network = if profile.network { "on" } else { "off" };
            format!("May {edit} files here and run commands in its sandbox. Network: {network}.")
        }
        Access::Write if commands.is_empty() => format!("May {edit} files here. No commands."),
        Access::Write => {
            format!("May {edit} files here, and run these with no sandbox: {commands}")
        }
    };

    let program = match engine.command() {
        Some(argv) => Command::new(argv).to_string(),
        None => engine.name().into(),
    };
    let unconfined = format!("Runs `{program}` with your rights.");
    match engine {
        Engine::Custom { .. } if commands.is_empty() || access != Access::Write => unconfined,
        Engine::Custom { .. } => format!("{unconfined} It is told that it may run: {commands}"),
        _ if engine.speaks_acp() => {
            format!(
                "{unconfined} Nothing confines it. If it asks for permission, this rule applies: {allowed}"
            )
        }
        _ => allowed,
    }
}
