//! An `ask`: a person is shown the exact bytes, once they are proven.

use super::FlowDriver;
use super::scope::{Go, Scope};
use crate::protocol::{
    Approval, Attendance, Card, Cause, Choice, Finding, FindingStatus, Fingerprint, FlowDecision,
    Halt, Section, Span, Status, StepIndex, StepKind, StepResult, Tone, Word,
};
use crate::text::{count, safe_line};
use crate::view::format;

impl Scope<'_> {
    pub(super) fn approve(self, index: StepIndex, question: &str) -> Go<FlowDecision> {
        let run = self.run;
        // A question about a plan, or about tests that are still red, comes before any proof.
        match (self.has("answer"), run.builders_follow(index)) {
            (true, _) => {}
            (false, true) => self.look_afresh(Cause::Outside)?,
            (false, false) => self.prove()?,
        }
        let Some(mut change) = run.tree.so_far.clone() else { return Err(self.mismatch("")) };
        // An answer is for the tree that the card showed, whatever has happened since.
        change.to = self.memo("answer").and_then(|memo| memo.from.clone()).unwrap_or(change.to);
        let files = self.fingerprints("files", &change)?;
        let approval = Approval {
            tree: change.to.tree.clone(),
            base: run.tree.base.clone(),
            files: files.to_vec(),
        };
        let refuse = |note: &str| {
            let reason = format!("The change was rejected. {note}");
            // A file's no must not answer for the work that a resume brings.
            let halt = self.halt(Status::Fail, reason.trim_end(), "");
            Ok(FlowDecision::Halted(Halt { needs_person: true, ..halt }))
        };
        match &run.flow.attendance {
            _ if self.has("answer") => {}
            Attendance::Person => {}
            Attendance::Unattended => return Ok(FlowDecision::Skipped(index, "unattended".into())),
            Attendance::Preset { approved: false, note } => return refuse(note),
            Attendance::Preset { .. } => {
                self.stop_for_what_nobody_saw()?;
                return Ok(FlowDecision::Approved(index, approval));
            }
        }

        let unreviewed = match run.tree.reviewed.clone().filter(|_| !self.has("answer")) {
            Some(from) => self.fingerprints("unreviewed", &Span { from, to: change.to.clone() })?,
            None => &[],
        };
        let said = self.ask("answer", || run.approval_card(index, question, files, unreviewed))?;
        match said.word {
            Word::Approve => Ok(FlowDecision::Approved(index, approval)),
            Word::Revise => {
                let result =
                    StepResult::new(false, "the developer asked for a revision", &said.text);
                Ok(FlowDecision::Ended(
                    index,
                    Box::new(StepResult { said: said.text.clone(), ..result }),
                ))
            }
            _ => refuse(&said.text),
        }
    }

    /// With no person looking, a weakened check or a blocker that was set aside must not land.
    pub(super) fn stop_for_what_nobody_saw(self) -> Go<()> {
        let run = self.run;
        let is_supervised = run.flow.workflow.supervisor.is_some();
        let is_set_aside = |it: &&Finding| {
            matches!(
                it.standing,
                FindingStatus::Skipped | FindingStatus::Rejected | FindingStatus::Deferred
            ) || (is_supervised && it.standing.is_unsettled())
        };
        let blockers = run
            .findings
            .iter()
            .filter(|it| it.is_blocker())
            .filter(is_set_aside)
            .map(Finding::line);
        let concerns: Vec<_> =
            run.tree.flags.iter().map(ToString::to_string).chain(blockers).collect();
        if concerns.is_empty() {
            return Ok(());
        }
        let reason = format!(
            "A person must see this before it lands; resume to be asked.\n{}",
            concerns.join("\n")
        );
        Err(self.pause_for_a_person(reason, ""))
    }
}

impl FlowDriver {
    /// What the steps that only read have to show for this question, such as a plan.
    fn notes_for(&self, ask: StepIndex) -> impl Iterator<Item = Section> {
        let is_a_note = |step: &&StepIndex| {
            matches!(self.step(**step).kind, StepKind::Agent { reply: None, .. })
                && !self.step(**step).is_builder()
        };
        self.step(ask).consumes.iter().filter(is_a_note).map(|step| {
            Section::quote(format!("From {}", self.step(*step).id), &self.steps[*step].result.reply)
        })
    }

    fn dissent(&self) -> impl Iterator<Item = String> {
        self.indices().flat_map(move |step| {
            self.steps[step]
                .result
                .dissent
                .iter()
                .map(move |said| format!("{}, {said}", self.step(step).id))
        })
    }

    pub(super) fn ignored_section(&self) -> Section {
        let heading =
            "Written by an agent but ignored by git: the checks saw these, and they do not land";
        Section::new(heading, Tone::Warning, self.tree.ignored.iter().map(|path| safe_line(path)))
    }

    fn approval_card(
        &self,
        index: StepIndex,
        question: &str,
        files: &[Fingerprint],
        unreviewed: &[Fingerprint],
    ) -> Card {
        // A line break in a name must not pose as another file.
        let file = |it: &Fingerprint| match it.sha256.get(..12) {
            Some(hash) => format!("{} {hash}  {}", it.mode, safe_line(&it.path)),
            None => format!("{:19}  {}", "deleted", safe_line(&it.path)),
        };
        let passed = self.passes().into_iter().map(|pass| match pass.tries {
            1 => pass.command,
            tries => format!("{} (on try {tries})", pass.command),
        });
        let passed: Vec<_> = passed.collect();
        let is_final = !self.builders_follow(index);
        let unchecked = (is_final && passed.is_empty())
            .then_some("No check has run: this workflow and this repository have none.");
        let waived =
            self.checks.waivers.iter().map(|waiver| format!("{}: {}", waiver.check, waiver.reason));
        let ours = |it: &&Fingerprint| files.iter().any(|file| file.path == it.path);
        let by_products =
            (!self.tree.by_products.is_empty()).then(|| format::list(&self.tree.by_products));
        let heading = format!("{}, with mode and SHA-256", count(files.len(), "file"));
        let mut sections = vec![Section::new("", Tone::Plain, question.lines())];
        sections.extend(self.notes_for(index));
        sections.extend([
            Section::new(
                "The checks may have been weakened",
                Tone::Warning,
                self.tree.flags.iter().map(ToString::to_string),
            ),
            Section::new(
                "Findings that were skipped or are still open",
                Tone::Warning,
                self.outstanding().into_iter().flat_map(Finding::lines),
            ),
            Section::new("Reviews that asked for changes", Tone::Warning, self.dissent()),
            self.ignored_section(),
            Section::new("Waived, and not passed", Tone::Warning, waived),
            Section::new(
                "Changed after the last review",
                Tone::Warning,
                unreviewed.iter().filter(ours).map(|it| safe_line(&it.path)),
            ),
            Section::new("", Tone::Warning, unchecked),
            Section::new("Passed on this tree", Tone::Good, passed),
            Section::new(heading, Tone::Plain, files.iter().map(file)),
            Section::new(
                "",
                Tone::Plain,
                (is_final && files.is_empty())
                    .then_some("Nothing has changed, so nothing will land."),
            ),
            Section::new("The judge", Tone::Quiet, self.ruling_lines()),
            Section::quote("The supervisor's result", &self.supervision.result),
            Section::new("Left by checks, and not part of the change", Tone::Quiet, by_products),
        ]);
        let mut choices = vec![Choice::likely(Word::Approve, "accept exactly these bytes")];
        choices.extend(
            self.way_back(index).map(|_| Choice::likely(Word::Revise, "send it back with a note")),
        );
        choices.extend([
            Choice::likely(Word::Reject, "fail the run; its branch is kept"),
            Choice::likely(Word::Stop, "pause the run"),
        ]);
        Card {
            title: format!("APPROVE {}", self.flow.title),
            tree: self.tree.id().cloned(),
            diff: self.tree.so_far.clone().filter(Span::moved),
            sections,
            choices,
            ..Card::default()
        }
    }
}
