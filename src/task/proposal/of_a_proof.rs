//! Opening the run that proposes a change which has only a proof.

use anyhow::{Result, ensure};

use super::change::Change;
use super::source::{BaseBranch, ProposalOptions, Source, workflow_for_reviews};
use crate::flow::description;
use crate::protocol::{Account, Engine, Verdict, WorkerProfile};
use crate::task::launch::OpenRun;
use crate::task::proving::SavedProof;
use crate::task::pull::remotes_of;
use crate::worker::{Overrides, Profiles};

/// Starts the run that opens a pull request for the working tree that was proven.
pub(super) fn propose(saved: &SavedProof, options: &ProposalOptions) -> Result<OpenRun> {
    let proof = &saved.proof;
    saved.store.refuse_an_agent("pr")?;
    ensure!(
        proof.evidence.verdict != Verdict::Failed,
        "the last proof failed, so there is nothing to propose; fix the failure, and run `dev-agent prove`"
    );

    let change = Change::of_a_proof(saved)?;
    let task = if proof.task.is_empty() { change.title.clone() } else { proof.task.clone() };
    let profiles = Profiles::new(&saved.settings, &proof.repo, options.run.own_setup);
    let builder = builder(&profiles, options)?;
    let mut setup = workflow_for_reviews(&task, builder, &proof.checks, &profiles, options)?;
    setup.config.concessions = setup.config.concessions.with(&proof.concessions);

    // What was proven against an earlier commit is a branch's whole work, and so is not for that branch itself.
    let [head, ..] = remotes_of(&proof.repo, &saved.settings).commit("HEAD")?;
    let has_commits = change.is_committed || proof.base.as_ref().is_some_and(|base| *base != head);
    let source = Source {
        name: "the last proof".into(),
        repo: &proof.repo,
        settings: &saved.settings,
        environment: saved.environment(),
        base: if has_commits { BaseBranch::Default } else { BaseBranch::Current },
        task: &task,
        why: String::new(),
        checked: Some(proof.span.clone()),
        passed: saved.passes(),
        waivers: Vec::new(),
        evidence: Some(proof.evidence.clone()),
        is_pushed: false,
        account: account_of(saved),
    };
    OpenRun::start(source.adopt(change, setup, options)?, &saved.settings, &saved.store)
}

/// What a pull request's description says of the proof.
pub(crate) fn account_of(saved: &SavedProof) -> Account {
    let SavedProof { proof, folder, .. } = saved;
    description::account_of_a_proof(&folder.id, &proof.task, &proof.changes, &proof.evidence)
}

/// Who answers CI and reviews. Without a watch nobody is called, so no agent need be installed.
fn builder(profiles: &Profiles<'_>, options: &ProposalOptions) -> Result<WorkerProfile> {
    let configured =
        profiles.settings.worker().map(|engine| profiles.of(engine, &Overrides::default()));
    let mut candidates = configured.into_iter().chain(profiles.installed());
    if let Some(profile) = candidates.find(|profile| profile.installed) {
        return Ok(profile);
    }
    ensure!(
        !options.pull.watches(),
        "no agent is installed to answer reviews; install one, or leave out --watch"
    );
    Ok(WorkerProfile::new(Engine::Codex))
}
