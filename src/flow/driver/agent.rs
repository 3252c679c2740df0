//! A step that is one agent's call.

use super::scope::{Go, Scope};
use super::seat::{Call, Heard};
use crate::flow::reply::{Gaps, Report, Requirements, Resolutions, Resolved, Review, each_once};
use crate::protocol::{
    Access, Cause, Contract, Effect, Finding, FindingStatus, Outcome, Seat, Span, StepIndex,
    StepResult,
};
use crate::text::{count, first_line};
use crate::view::format;

impl Scope<'_> {
    pub(super) fn agent_step(
        self,
        index: StepIndex,
        seat: &Seat,
        access: Access,
    ) -> Go<StepResult> {
        let contract = self.run.step(index).contract();
        if contract == Some(Contract::Findings) && access != Access::Write {
            return self.panel_step(index);
        }
        let call = Call::new("call", seat, access);
        if access != Access::Write {
            let result = match self.reply_of(index, &call)? {
                Err(silence) if silence.blocked || contract.is_some() => {
                    return Err(self.pause_on([&silence]));
                }
                heard => heard.unwrap_or_else(|silence| {
                    StepResult::new(false, first_line(&silence.reason, 200), silence.reason)
                }),
            };
            return match self.run.step(index).writes.is_empty() {
                true => Ok(result),
                false => self.account_for_edits(index, Cause::Worker, result),
            };
        }

        // Its edits are looked at before its reply, which may need a second, read-only call.
        let edits = match self.first_call(index, &call)? {
            Err(silence) if silence.blocked => return Err(self.pause_on([&silence])),
            Err(silence) => {
                StepResult::new(false, first_line(&silence.reason, 200), silence.reason)
            }
            Ok(()) => StepResult::new(true, "", ""),
        };
        let edits = self.account_for_edits(index, Cause::Worker, edits)?;
        if !edits.passed {
            return Ok(edits);
        }
        let reply = self.reply_of(index, &call)?.map_err(|silence| self.pause_on([&silence]))?;
        let measured =
            format!("What dev-agent measured: {} ({})", edits.summary, format::list(&edits.files));
        Ok(StepResult {
            summary: if reply.passed { edits.summary } else { reply.summary },
            reply: if contract == Some(Contract::Report) {
                format!("{}\n{measured}", reply.reply)
            } else {
                reply.reply
            },
            change: edits.change,
            files: edits.files,
            ..reply
        })
    }

    fn first_call(self, index: StepIndex, call: &Call<'_>) -> Go<Heard<()>> {
        let prompt = || self.run.prompt(index);
        let heard = match self.run.step(index).contract() {
            None => self.call(call, None, prompt),
            Some(Contract::Findings) => self.call_for::<Review>(call, prompt),
            Some(Contract::Requirements) => self.call_for::<Requirements>(call, prompt),
            Some(Contract::Resolutions) => self.call_for::<Resolutions>(call, prompt),
            Some(Contract::Gaps) => self.call_for::<Gaps>(call, prompt),
            Some(Contract::Report) => self.call_for::<Report>(call, prompt),
        };
        Ok(heard?.map(drop))
    }

    fn reply_of(self, index: StepIndex, call: &Call<'_>) -> Go<Heard<StepResult>> {
        let (run, prompt) = (self.run, || self.run.prompt(index));
        match run.step(index).contract() {
            None => {
                let heard = self.call(call, None, prompt)?;
                Ok(heard.map(|report| {
                    StepResult::new(true, first_line(&report.text, 80), &report.text)
                }))
            }
            Some(Contract::Findings) => self.review_by(index, std::slice::from_ref(call)).map(Ok),
            Some(Contract::Requirements) => {
                self.consult(call, prompt, |form| Ok(requirements(&form)))
            }
            Some(Contract::Report) => self.consult(call, prompt, |form| Ok(report(form))),
            Some(Contract::Resolutions) => {
                self.consult(call, prompt, |form| resolutions(&form, &run.findings_for(index)))
            }
            Some(Contract::Gaps) => self.consult(call, prompt, |Gaps { gaps }| {
                let gaps = run
                    .filed(index, gaps.into_iter().map(|gap| (call.seat.name.clone(), gap.into())));
                let result =
                    StepResult::new(true, count(gaps.len(), "gap"), Finding::listed(&gaps));
                Ok(StepResult { findings: [run.superseded(index), gaps].concat(), ..result })
            }),
        }
    }

    /// Holds a step's edits against its `protect` and `writes`, and installs what it needs.
    pub(super) fn account_for_edits(
        self,
        index: StepIndex,
        cause: Cause,
        result: StepResult,
    ) -> Go<StepResult> {
        let (run, step) = (self.run, self.run.step(index));
        let looked =
            self.survey_with("edits", cause, || run.protected_from(index), &step.writes)?;
        let (survey, span) = (looked.survey, &looked.span);
        let mut faults = Vec::new();
        if !survey.missing.is_empty() {
            faults.push(format!("it did not write {}", survey.missing.join(", ")));
        }
        if span.moved() && run.graph.is_closing(index) {
            faults.extend(self.collect_artefacts(index, span, survey.latest.total_files)?);
        } else if !survey.protected.is_empty() {
            self.put_back("protect", span, || run.protected_from(index))?;
            faults.push(format!(
                "it changed protected paths, which were put back: {}",
                format::list(&survey.protected)
            ));
        }
        // Even a step that failed leaves a manifest that the next one needs installed.
        let installs = if run.graph.is_closing(index) { &[][..] } else { &survey.installs };
        let install_output = self.install(installs, Cause::Install)?;
        faults.extend(
            install_output.iter().map(|_| "its dependencies could not be installed".to_owned()),
        );

        let changes =
            if span.moved() { format::changes(&survey.latest) } else { "changed nothing".into() };
        let summary = if result.summary.is_empty() { changes } else { result.summary };
        let files =
            survey.latest.paths().filter(|path| !survey.protected.iter().any(|it| it == path));
        let result = StepResult {
            summary,
            change: span.moved().then(|| span.clone()),
            files: files.map(str::to_owned).collect(),
            ..result
        };
        if faults.is_empty() {
            return Ok(result);
        }
        let summary = faults.join("; ");
        let reply = [
            result.reply,
            format!("The step failed: {summary}."),
            install_output.unwrap_or_default(),
        ];
        Ok(StepResult {
            passed: false,
            summary,
            reply: reply.join("\n").trim().to_owned(),
            ..result
        })
    }

    /// After the last `ask`, what a step writes is kept beside the run and does not land.
    fn collect_artefacts(
        self,
        index: StepIndex,
        span: &Span,
        changed: usize,
    ) -> Go<Option<String>> {
        let globs = &self.run.step(index).writes;
        let collect = || Effect::Collect { span: span.clone(), globs: globs.clone() };
        let Outcome::Kept(kept) = self.effect("collect", "artefacts", collect)? else {
            return Err(self.mismatch("collect"));
        };
        self.put_back("restore", span, Vec::new)?;
        Ok((kept.len() < changed).then(|| {
            "after the approval it changed paths outside its `writes`, which were put back".into()
        }))
    }
}

fn requirements(Requirements { requirements }: &Requirements) -> StepResult {
    if requirements.is_empty() {
        return StepResult::new(
            false,
            "no requirement was listed",
            "The goal check listed no requirement.",
        );
    }
    let unmet = requirements.iter().filter(|it| !it.met).count();
    let shown = requirements.iter().filter(|it| unmet == 0 || !it.met);
    let lines = shown.map(|it| {
        format!("{}: {}\n  {}", if it.met { "Met" } else { "Not met" }, it.text, it.evidence)
    });
    let summary = format!(
        "{} of {} met",
        requirements.len() - unmet,
        count(requirements.len(), "requirement")
    );
    StepResult::new(unmet == 0, summary, lines.collect::<Vec<_>>().join("\n"))
}

fn report(report: Report) -> StepResult {
    let listed = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let claims = [
        ("Files claimed", listed(report.files)),
        ("Commits claimed", listed(report.commits)),
        ("Checks claimed", report.ci),
        ("Notes", report.notes),
    ];
    let claims = claims.into_iter().filter_map(|(name, text)| Some(format!("\n{name}: {}", text?)));
    StepResult::new(
        true,
        first_line(&report.summary, 80),
        report.summary.clone() + &claims.collect::<String>(),
    )
}

fn resolutions(
    Resolutions { resolutions }: &Resolutions,
    given: &[&Finding],
) -> Result<StepResult, String> {
    each_once(
        resolutions.iter().map(|it| &it.id),
        &given.iter().map(|it| it.id.clone()).collect::<Vec<_>>(),
    )?;
    let resolved = resolutions.iter().filter_map(|resolution| {
        let finding = given.iter().find(|finding| finding.id == resolution.id)?;
        let standing = match resolution.status {
            Resolved::Fixed => FindingStatus::Fixed,
            Resolved::Rejected => FindingStatus::Rejected,
            Resolved::Deferred => FindingStatus::Deferred,
        };
        let commit =
            resolution.commit.as_ref().map(|commit| format!(" (in {commit})")).unwrap_or_default();
        Some(finding.now(standing, format!("{}{commit}", resolution.note)))
    });
    let findings: Vec<_> = resolved.collect();
    let lines: Vec<_> = findings.iter().map(Finding::line).collect();
    let result = StepResult::new(
        true,
        format!("{} answered", count(findings.len(), "finding")),
        lines.join("\n"),
    );
    Ok(StepResult { findings, ..result })
}
