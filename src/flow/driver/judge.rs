//! The judge: a decision model, fixed rules or a file says which findings are worth another round.

use std::collections::BTreeMap;

use serde_json::Value;

use super::judge_query::{GAUGES, REASONS, STOP_REASON, query};
use super::state::FlowDriver;
use crate::core::{Resumable, together};
use crate::protocol::{
    Answer, Card, Effect, Finding, FindingStatus, FlowDecision, Judge, Key, Outcome, Place, Ruling,
    Section, Severity, Span, StepIndex, StepResult, StopReason, Tone,
};

/// With the four general questions, this is well inside the 64 that the strictest provider takes.
const FINDINGS_PER_REQUEST: usize = 40;
const ANOTHER_JUDGE: &str =
    "To continue with another judge, use `resume --judge rules` or `resume --judge FILE`.";

impl Ruling {
    fn reason(&self) -> &'static str {
        let (name, ..) = REASONS[self.stop_reason as usize];
        name
    }

    /// Sums the ruling up in one line.
    pub(super) fn line(&self) -> String {
        let mut line = format!("{}, {} to act on", self.reason(), self.act.len());
        for (name, value) in &self.gauges {
            line += &format!(", {name} {value:.2}");
        }
        line
    }

    /// Builds a ruling from a judge's answers, which `choice` and `gauge` look up by name. A finding
    /// that has no answer is left to the rules.
    fn read(
        open: &[&Finding],
        choice: impl Fn(&str) -> Option<String>,
        gauge: impl Fn(&str) -> Option<f64>,
    ) -> Result<Self, String> {
        let mut act = Vec::new();
        for finding in open {
            let id = &finding.id;
            let should_act = match choice(id).or_else(|| choice("*")).as_deref() {
                Some("act") => true,
                Some("skip") => false,
                Some(_) => return Err(format!("the answer for {id} is neither `act` nor `skip`")),
                None => finding.remark.severity <= Severity::Major,
            };
            if should_act {
                act.push(id.clone());
            }
        }

        let reason_name = choice(STOP_REASON).ok_or("it gives no `stop_reason`")?;
        let (_, stop_reason, _) = REASONS
            .into_iter()
            .find(|(name, ..)| *name == reason_name)
            .ok_or("its `stop_reason` is unknown")?;
        let gauges =
            GAUGES.into_iter().filter_map(|(name, _)| Some((name.to_owned(), gauge(name)?)));
        Ok(Self { act, stop_reason, gauges: gauges.collect() })
    }
}

/// Has the judge rule on the open findings of a review, and returns how that step ends. `tally` says
/// how many reviewers approved.
pub(super) fn judge(run: &FlowDriver, index: StepIndex, tally: &str) -> Resumable<StepResult> {
    let scope = run.at(Place::Step(index));
    let mut open = run.record.findings.open(index);
    open.sort_by_key(|finding| finding.remark.severity);
    let ruling = match run.rulings.iter().rfind(|entry| entry.step == index) {
        Some(entry) if scope.has(Key::Judged) => &entry.ruling,
        _ => return Err(FlowDecision::Judged(index, rule_on(run, index, &open)?).into()),
    };

    let goes_back = match ruling.stop_reason {
        StopReason::Continue => !ruling.act.is_empty(),
        StopReason::NotConverging | StopReason::ProductDecision => true,
        StopReason::Holds | StopReason::OverPolishing => false,
    };
    let findings = apply_ruling(&open, ruling, goes_back);
    let summary = format!("{tally}; judge: {}", ruling.line());
    let reply =
        Finding::listed(findings.iter().filter(|finding| finding.status == FindingStatus::Open));

    let mut result = StepResult { findings, ..StepResult::new(!goes_back, summary, reply) };
    result.hopeless = ruling.stop_reason == StopReason::NotConverging;
    if ruling.stop_reason == StopReason::ProductDecision {
        result.said = ask_for_a_decision(run, index, &open)?;
    }
    Ok(result)
}

fn ask_for_a_decision(run: &FlowDriver, index: StepIndex, open: &[&Finding]) -> Resumable<String> {
    let scope = run.at(Place::Step(index));
    if !run.record.consent.is_attended() {
        return Err(scope.pause_for_a_person(
            "The judge says that a person must decide something. Resume to be asked.",
            Key::Decision,
        ));
    }
    let answer = scope.ask(Key::Decision, || decision_card(open, run.record.tree.task_so_far()))?;
    Ok(answer.text.clone())
}

/// Gets a ruling from the run's judge. One that makes no sense pauses the run.
fn rule_on(run: &FlowDriver, index: StepIndex, open: &[&Finding]) -> Resumable<Ruling> {
    let ruling = match &run.flow.judge {
        Judge::Rules => ruling_by_rules(open),
        Judge::Script(calls) => {
            let call = calls.get(run.rulings.len()).or(calls.last()).unwrap_or(&Value::Null);
            ruling_by_script(open, call)
        }
        Judge::Model => ruling_by_model(open, &ask_the_model(run, index, open)?),
    };
    ruling.map_err(|error| {
        let reason = format!("The judge's answer cannot be used: {error}.\n{ANOTHER_JUDGE}");
        run.at(Place::Step(index)).pause(reason, Key::Judge)
    })
}

fn ruling_by_rules(open: &[&Finding]) -> Result<Ruling, String> {
    Ruling::read(open, |name| (name == STOP_REASON).then(|| "continue".into()), |_| None)
}

fn ruling_by_script(open: &[&Finding], call: &Value) -> Result<Ruling, String> {
    Ruling::read(
        open,
        |name| Some(scripted_answer(call, name, "choice")?.as_str().unwrap_or_default().to_owned()),
        |name| scripted_answer(call, name, "noul")?.as_f64(),
    )
}

/// The answer `name` of a script's `call`. It is bare, or under `field` as a provider gives it.
fn scripted_answer<'a>(call: &'a Value, name: &str, field: &str) -> Option<&'a Value> {
    let answer = call.get("answers").unwrap_or(call).get(name)?;
    Some(answer.get(field).unwrap_or(answer))
}

fn ruling_by_model(open: &[&Finding], answers: &BTreeMap<&str, &Answer>) -> Result<Ruling, String> {
    let choice = |name: &str| match answers.get(name)? {
        Answer::Choice { choice, .. } => Some(choice.clone()),
        Answer::Noul(_) => None,
    };
    let gauge = |name: &str| match answers.get(name)? {
        Answer::Noul(probability) => Some(*probability),
        Answer::Choice { .. } => None,
    };
    Ruling::read(open, choice, gauge)
}

/// Sends the decision model the findings in batches, side by side, and returns all its answers.
fn ask_the_model<'a>(
    run: &'a FlowDriver,
    index: StepIndex,
    open: &[&Finding],
) -> Resumable<BTreeMap<&'a str, &'a Answer>> {
    let scope = run.at(Place::Step(index));
    let batches = open.chunks(FINDINGS_PER_REQUEST).enumerate().map(|(position, batch)| {
        let name = Key::Judge.then(Key::Nth(position));
        let evaluate = || Effect::Evaluate(query(run, index, batch, open.len(), position == 0));
        match scope.effect(&name, "judge", evaluate)? {
            Outcome::Evaluated(evaluation) => Ok(&evaluation.answers),
            Outcome::NotEvaluated(failure) => {
                let reason = format!(
                    "The judge gave no usable answer. {}\n{ANOTHER_JUDGE}",
                    failure.message
                );
                Err(scope.pause(reason, &name))
            }
            _ => Err(scope.mismatch(&name)),
        }
    });
    let answers = together(batches)?.into_iter().flatten();
    Ok(answers.map(|(name, answer)| (name.as_str(), answer)).collect())
}

/// The findings after a ruling. If the work goes back, only what the judge acts on stays open.
/// Otherwise nothing does.
fn apply_ruling(open: &[&Finding], ruling: &Ruling, goes_back: bool) -> Vec<Finding> {
    let sends_all = ruling.stop_reason == StopReason::ProductDecision && ruling.act.is_empty();
    let mut findings = Vec::new();
    for finding in open {
        let should_act = ruling.act.contains(&finding.id);
        let finding = Finding { judged_act: Some(should_act), ..(*finding).clone() };
        findings.push(if !should_act && !sends_all {
            finding.now(FindingStatus::Skipped, "")
        } else if goes_back {
            finding
        } else {
            finding.now(FindingStatus::Skipped, ruling.reason())
        });
    }
    findings
}

fn decision_card(open: &[&Finding], change: Option<Span>) -> Card {
    let explanation = "The judge says that these findings depend on a decision that only you can \
                       make. Your answer is sent to the builder with them.";
    let sections = vec![
        Section::new("", Tone::Plain, [explanation]),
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
