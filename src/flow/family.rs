//! Models of one family tend to miss the same things, so one should not review another unnoticed.

use crate::protocol::{Contract, Step, Workflow};

/// A builder, and the seats of its own family that review its work.
struct Overlap<'a> {
    builder: &'a str,
    family: String,
    reviewers: Vec<&'a str>,
}

/// Returns a warning for each builder whose work is reviewed by a model of the same family.
pub(crate) fn warnings(workflow: &Workflow) -> Vec<String> {
    overlaps(workflow).into_iter().map(warning).collect()
}

fn warning(Overlap { builder, family, reviewers }: Overlap<'_>) -> String {
    format!(
        "`{builder}` is reviewed by a model of its own family ({family}), which may share its blind \
         spots. Use --seat to replace `{}`.",
        reviewers.join("`, `")
    )
}

fn overlaps(workflow: &Workflow) -> Vec<Overlap<'_>> {
    let mut overlaps: Vec<Overlap<'_>> = Vec::new();
    for review in workflow.steps.iter().filter(|step| is_review(step)) {
        let Some(builder) = author(workflow, review).and_then(|step| step.seats().first()) else {
            continue;
        };
        let family = builder.profile.family();
        for reviewer in review.seats().iter().filter(|seat| seat.profile.family() == family) {
            match overlaps.iter_mut().find(|overlap| overlap.builder == builder.name) {
                Some(overlap) if overlap.reviewers.contains(&reviewer.name.as_str()) => {}
                Some(overlap) => overlap.reviewers.push(&reviewer.name),
                None => overlaps.push(Overlap {
                    builder: &builder.name,
                    family: family.clone(),
                    reviewers: vec![&reviewer.name],
                }),
            }
        }
    }
    overlaps
}

fn is_review(step: &Step) -> bool {
    matches!(step.contract(), Some(Contract::Findings | Contract::Requirements))
}

/// The step whose work `review` looks at: where it sends back to, or else the nearest builder.
fn author<'a>(workflow: &'a Workflow, review: &'a Step) -> Option<&'a Step> {
    let mut targets = review.targets().iter().map(|index| &workflow.steps[*index]);
    if let Some(target) = targets.find(|step| step.access().is_some() && step.id != review.id) {
        return Some(target);
    }
    let mut step = review;
    loop {
        step = &workflow.steps[*step.needs.last()?];
        if step.is_builder() {
            return Some(step);
        }
    }
}
