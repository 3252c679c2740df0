//! The judge: a decision model, fixed rules or a file says which findings are worth another round.

use std::collections::BTreeMap;

use serde_json::Value;

use super::judge_query::{GAUGES, REASONS, STOP_REASON, query};
use super::state::FlowDriver;
use crate::core::{Go, together};
use crate::protocol::{
    Answer, Card, Effect, Finding, FindingStatus, FlowDecision, Judge, Key, Outcome, Place, Ruling,
    Section, Severity, Span, StepIndex, StepResult, StopReason, Tone,
};

/// With the four general questions, well inside the 64 that the strictest provider takes.
const FINDINGS_A_REQUEST: usize = 40;
const ANOTHER_JUDGE: &str =
    "To continue with another judge, use `resume --judge rules` or give a file.";

impl Ruling {
    fn reason(&self) -> &'static str {
        REASONS[self.stop_reason as usize].0
    }

    pub(super) fn line(&self) -> String {
        let gauges = self.gauges.iter().map(|(name, value)| format!(", {name} {value:.2}"));
        format!("{}, {} to act on{}", self.reason(), self.act.len(), gauges.collect::<String>())
    }

    /// Reads answers by name. A finding that has none is left to the rules.
    fn read(
        open: &[&Finding],
        choice: impl Fn(&str) -> Option<String>,
        gauge: impl Fn(&str) -> Option<f64>,
    ) -> Result<Self, String> {
        let mut act = Vec::new();
        for finding in open {
            let acts = match choice(&finding.id).or_else(|| choice("*")).as_deref() {
                Some("act") => true,
                Some("skip") => false,
                Some(_) => {
                    return Err(format!(
                        "the answer for {} is neither `act` nor `skip`",
                        finding.id
                    ));
                }
                None => finding.remark.severity <= Severity::Major,
            };
            act.extend(acts.then(|| finding.id.clone()));
        }
        let named = choice(STOP_REASON).ok_or("it gives no `stop_reason`")?;
        let (_, stop_reason, _) = REASONS
            .into_iter()
            .find(|(name, ..)| *name == named)
            .ok_or("its `stop_reason` is unknown")?;
        let gauges =
            GAUGES.into_iter().filter_map(|(name, _)| Some((name.to_owned(), gauge(name)?)));
        Ok(Self { act, stop_reason, gauges: gauges.collect() })
    }
}

pub(super) fn judge(run: &FlowDriver, index: StepIndex, tally: &str) -> Go<StepResult> {
    let scope = run.at(Place::Step(index));
    let mut open = run.record.findings.open(index);
    open.sort_by_key(|finding| finding.remark.severity);
    let ruling =
        run.rulings.iter().rfind(|(step, ..)| *step == index).filter(|_| scope.has(Key::Judged));
    let Some((.., ruling)) = ruling else {
        let ruling = rule_on(run, index, &open)?;
        let ruling = ruling.map_err(|error| {
            scope
                .pause(format!("The judge answered wrongly: {error}.\n{ANOTHER_JUDGE}"), Key::Judge)
        })?;
        return Err(FlowDecision::Judged(index, ruling).into());
    };

    let said = match ruling.stop_reason {
        StopReason::NotConverging => {
            let summary = format!("{tally}; judge: {}", ruling.line());
            return Ok(StepResult {
                hopeless: true,
                ..outcome(&open, ruling, true, &summary, String::new())
            });
        }
        StopReason::ProductDecision if !run.record.consent.is_attended() => {
            return Err(scope.pause_for_a_person(
                "The judge says that a person must decide something. Resume to be asked.",
                Key::Decision,
            ));
        }
        StopReason::ProductDecision => scope
            .ask(Key::Decision, || decision_card(&open, run.record.tree.task_so_far()))?
            .text
            .clone(),
        _ => String::new(),
    };
    let goes_back = match ruling.stop_reason {
        StopReason::Continue => !ruling.act.is_empty(),
        reason => reason == StopReason::ProductDecision,
    };
    Ok(outcome(&open, ruling, goes_back, &format!("{tally}; judge: {}", ruling.line()), said))
}

fn rule_on(run: &FlowDriver, index: StepIndex, open: &[&Finding]) -> Go<Result<Ruling, String>> {
    let scope = run.at(Place::Step(index));
    Ok(match &run.flow.judge {
        Judge::Rules => {
            Ruling::read(open, |name| (name == STOP_REASON).then(|| "continue".into()), |_| None)
        }
        Judge::Script(calls) => {
            let call = calls.get(run.rulings.len()).or(calls.last()).unwrap_or(&Value::Null);
            // Each answer is bare, or in the form that a provider gives it.
            let answer = |name: &str, field: &str| {
                let answer = call.get("answers").unwrap_or(call).get(name)?;
                Some(answer.get(field).unwrap_or(answer))
            };
            let choice = |name: &str| {
                answer(name, "choice").map(|it| it.as_str().unwrap_or_default().to_owned())
            };
            Ruling::read(open, choice, |name| answer(name, "noul")?.as_f64())
        }
        Judge::Model => {
            let batches = open.chunks(FINDINGS_A_REQUEST).enumerate().map(|(at, batch)| {
                let name = Key::Judge.then(Key::Nth(at));
                match scope.effect(&name, "judge", || {
                    Effect::Evaluate(query(run, index, batch, open.len(), at == 0))
                })? {
                    Outcome::Evaluated(evaluation) => Ok(&evaluation.answers),
                    Outcome::NotEvaluated(failure) => Err(scope.pause(
                        format!(
                            "The judge gave no usable answer. {}\n{ANOTHER_JUDGE}",
                            failure.message
                        ),
                        &name,
                    )),
                    _ => Err(scope.mismatch(&name)),
                }
            });
            let answers: BTreeMap<_, _> = together(batches)?
                .into_iter()
                .flatten()
                .map(|(name, it)| (name.as_str(), it))
                .collect();
            let choice = |name: &str| match answers.get(name)? {
                Answer::Choice { choice, .. } => Some(choice.clone()),
                Answer::Noul(_) => None,
            };
            Ruling::read(open, choice, |name| {
                if let Answer::Noul(it) = answers.get(name)? { Some(*it) } else { None }
            })
        }
    })
}

/// If the work goes back, only what the judge acts on stays open. Otherwise nothing does.
fn outcome(
    open: &[&Finding],
    ruling: &Ruling,
    goes_back: bool,
    summary: &str,
    said: String,
) -> StepResult {
    let sends_all = ruling.stop_reason == StopReason::ProductDecision && ruling.act.is_empty();
    let judged = open.iter().map(|finding| {
        let acts = ruling.act.contains(&finding.id);
        let finding = Finding { judged_act: Some(acts), ..(*finding).clone() };
        match acts || sends_all {
            true if goes_back => finding,
            true => finding.now(FindingStatus::Skipped, ruling.reason()),
            false => finding.now(FindingStatus::Skipped, ""),
        }
    });
    let findings: Vec<_> = judged.collect();
    let reply =
        Finding::listed(findings.iter().filter(|finding| finding.status == FindingStatus::Open));
    StepResult { findings, said, ..StepResult::new(!goes_back, summary, reply) }
}

fn decision_card(open: &[&Finding], change: Option<Span>) -> Card {
    let ask = "The judge says that these findings depend on a decision that only you can make. Your answer is sent to the builder with them.";
    let sections = vec![
        Section::new("", Tone::Plain, [ask]),
        Section::quote("Findings", &Finding::listed(open.iter().copied())),
    ];
    Card {
        title: "A product decision".into(),
        sections,
        diff: change.filter(Span::moved),
        needs_text: true,
        ..Card::default()
    }
}
