//! Models of one family tend to miss the same things, so one should not review another unnoticed.

use crate::protocol::{Contract, Step, Workflow};

/// A sentence for each builder whose work a seat of its own family judges.
pub(crate) fn warnings(workflow: &Workflow) -> Vec<String> {
    let mut pairs: Vec<(&str, String, Vec<&str>)> = Vec::new();
    let is_review =
        |step: &&Step| matches!(step.contract(), Some(Contract::Findings | Contract::Requirements));
    for review in workflow.steps.iter().filter(is_review) {
        let Some(builder) = author(workflow, review).and_then(|step| step.seats().first()) else {
            continue;
        };
        let shared = builder.profile.family();
        for seat in review.seats().iter().filter(|seat| seat.profile.family() == shared) {
            match pairs.iter_mut().find(|(known, ..)| *known == builder.name) {
                Some((.., names)) if names.contains(&seat.name.as_str()) => {}
                Some((.., names)) => names.push(&seat.name),
                None => pairs.push((&builder.name, shared.clone(), vec![&seat.name])),
            }
        }
    }
    let sentence = |(builder, family, reviewers): (&str, String, Vec<&str>)| {
        format!(
            "`{builder}` is reviewed by a model of its own family ({family}) by `{}`, which may miss \
             what it missed. --seat chooses another.",
            reviewers.join("`, `")
        )
    };
    pairs.into_iter().map(sentence).collect()
}

/// The step whose work `review` looks at: where it sends back to, or else the nearest builder.
fn author<'a>(workflow: &'a Workflow, review: &'a Step) -> Option<&'a Step> {
    let at = |index: &usize| &workflow.steps[*index];
    let mut targets = review.send_back.iter().flat_map(|send_back| &send_back.to).map(at);
    let mut above = std::iter::successors(Some(review), |step| step.needs.last().map(at)).skip(1);
    targets
        .find(|step| step.access().is_some() && step.id != review.id)
        .or_else(|| above.find(|step| step.is_builder()))
}
