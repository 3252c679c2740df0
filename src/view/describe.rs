//! A card as sections. What will run is written from the effects themselves, so the words that a
//! person approves cannot drift from what the gate lets through.

use super::format;
use super::proposal::{describe_pull, proposal_sections};
use crate::protocol::{
    Access, Card, Check, Command, Effect, Engine, Image, Plan, ProofRequest, Section, Session,
    Tone, WorkerProfile,
};
use crate::text::safe_line;

/// Everything that a front end must show of a card, besides its title, diff and choices. Long
/// prompts come last, so that they push no warning out of sight.
pub(crate) fn card_sections(card: &Card) -> Vec<Section> {
    let runs = Section::new("Will run", Tone::Plain, card.runs.iter().flat_map(describe));
    let prompts = card.runs.iter().flat_map(|effect| match effect {
        Effect::Work(call) => vec![
            Section::quote("The whole prompt", &call.prompt),
            Section::quote("Added only if its session cannot be resumed", call.recap.trim()),
        ],
        Effect::Challenge(call) => {
            vec![Section::quote(
                "The prompt, which the diff and a sample of the tests follow",
                &call.prompt,
            )]
        }
        _ => Vec::new(),
    });
    let plan = card.plan.iter().flat_map(plan_sections);
    let [route, text] = card.proposal.as_deref().map(proposal_sections).unwrap_or_default();
    let continues = card.continues.iter().flat_map(|call| describe(&Effect::Work(call.clone())));
    let continues = Section::new("With your answer, this runs", Tone::Plain, continues);
    let all = [runs, route]
        .into_iter()
        .chain(card.sections.iter().cloned())
        .chain([text, continues])
        .chain(plan)
        .chain(prompts);
    all.filter(|section| !section.lines.is_empty()).collect()
}

pub(crate) fn plan_sections(plan: &Plan) -> [Section; 2] {
    let seats = plan.seats.iter().enumerate().flat_map(|(index, (seat, access))| {
        let mut earlier = plan.seats[..index].iter().map(|(seat, _)| &seat.profile);
        let is_new = earlier
            .all(|it| (&it.engine, &it.context) != (&seat.profile.engine, &seat.profile.context));
        let context = describe_context(&seat.profile).filter(move |_| is_new);
        let lines = describe_call(&seat.profile, *access).into_iter().chain(context).enumerate();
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
            let place = "  on a copy of the tree that this run began with".to_owned();
            describe_check(check).into_iter().chain([place]).collect()
        }
        Effect::Prove(request) => on_copies(
            "Then the tests run again on copies, with the old code and the old tests.",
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
        Effect::Work(call) => {
            let mut lines = describe_call(&call.profile, call.access);
            match call.session {
                Session::Resume(_) => lines.push("It continues its earlier session.".into()),
                Session::Keep | Session::Discard => lines.extend(describe_context(&call.profile)),
            }
            lines.extend(describe_images(call.new_images()));
            if !call.given.is_empty() {
                let paths: Vec<_> = call.given.iter().map(|file| file.path.clone()).collect();
                lines.push(format!(
                    "The challenger's tests join the change, safe from its edits: {}",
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

/// Who challenges a change, and with what permissions.
pub(crate) fn describe_challenge(profile: &WorkerProfile) -> Vec<String> {
    let alone = WorkerProfile { fallback: None, ..profile.clone() };
    let mut lines = describe_call(&alone, Access::Write);
    lines.push("It works in a throw-away copy, and only its new files of tests are taken.".into());
    lines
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
    if profile.own_setup && !profile.context.loaded.is_empty() {
        lines.push("Your own hooks and MCP servers run with your rights.".into());
    }
    lines.extend(billing(profile));
    for (at, line) in profile.fallback.iter().flat_map(|it| describe_call(it, access)).enumerate() {
        lines.push(if at == 0 {
            format!("At a usage limit, its fallback takes over: {line}")
        } else {
            format!("  {line}")
        });
    }
    lines
}

pub(crate) fn billing(profile: &WorkerProfile) -> Option<String> {
    let variable = profile.billed_to.as_ref()?;
    Some(format!("Billed to the API key in {variable}, not to a subscription."))
}

pub(crate) fn describe_context(profile: &WorkerProfile) -> impl Iterator<Item = String> {
    let lists =
        [("Loads", &profile.context.loaded, ", "), ("Leaves out", &profile.context.left_out, "; ")];
    let lists = lists.into_iter().filter(|(_, items, _)| !items.is_empty());
    lists.map(|(label, items, between)| format!("{label}: {}.", items.join(between)))
}

pub(crate) fn describe_images(images: &[Image]) -> Option<String> {
    let names: Vec<_> = images.iter().map(|image| safe_line(&image.name)).collect();
    (!names.is_empty()).then(|| format!("Images that are sent: {}.", names.join(", ")))
}

/// Such as `claude[medium]:sonnet`.
pub(crate) fn seat_name(profile: &WorkerProfile) -> String {
    let effort = profile.effort.as_ref().map(|effort| format!("[{effort}]")).unwrap_or_default();
    let model = profile.model.as_ref().map(|model| format!(":{model}")).unwrap_or_default();
    format!("{}{effort}{model}", profile.engine.name())
}

fn permissions(profile: &WorkerProfile, access: Access) -> String {
    let (engine, commands) = (&profile.engine, profile.commands.join(", "));
    let edit = if *engine == Engine::Claude { "edit and rename" } else { "edit" };
    let allowed = match access {
        Access::Read => "May read the files, and change nothing.".into(),
        Access::Scratch => "May run commands, in a throw-away copy of the tree.".into(),
        Access::Write if profile.has_a_sandbox() => {
            let network = if profile.network { "on" } else { "off" };
            format!("May {edit} files here and run commands in its sandbox. Network: {network}.")
        }
        Access::Write if commands.is_empty() => format!("May {edit} files here. No commands."),
        Access::Write => format!("May {edit} files here, and with no sandbox run: {commands}"),
    };
    let program =
        engine.command().map_or_else(|| engine.name().into(), |it| Command::new(it).to_string());
    let unconfined = format!("Runs `{program}` with your rights.");
    match engine {
        Engine::Custom { .. } if commands.is_empty() || access != Access::Write => unconfined,
        Engine::Custom { .. } => format!("{unconfined} It is told that it may run: {commands}"),
        _ if engine.speaks_acp() => {
            format!("{unconfined} Nothing confines it, but when it asks we answer: {allowed}")
        }
        _ => allowed,
    }
}
