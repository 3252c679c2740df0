//! Looking at the tree, settling what an agent did to it, and putting things back.

use super::record::Stretch;
use super::scope::{Go, Name, Scope};
use crate::protocol::{
    Authority, Cause, Changes, Effect, Fingerprint, Install, Key, Outcome, Span, Survey,
};

/// What may have been changed by what we ran during one step, which a pause can split into parts.
pub(crate) struct Edits<'a> {
    pub(crate) stretches: Vec<&'a Stretch>,
    /// The globs that were to be written, and were not.
    pub(crate) missing: &'a [String],
    /// What its changes to the manifests call for.
    pub(crate) installs: Vec<Install>,
}

impl Edits<'_> {
    pub(crate) fn span(&self) -> Option<Span> {
        Span::over(self.stretches.iter().map(|stretch| &stretch.span))
    }

    pub(crate) fn changes(&self) -> Changes {
        self.stretches.iter().fold(Changes::default(), |all, stretch| all.and(&stretch.changes))
    }

    /// The protected paths that we saw a worker change. They have been put back.
    pub(crate) fn trespass(&self) -> Vec<String> {
        let trespasses = self.stretches.iter().filter(|stretch| stretch.is_trespass());
        trespasses.flat_map(|stretch| stretch.protected.clone()).collect()
    }
}

/// What a step's edits are held to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    /// How many surveys had been taken when the step began.
    pub(crate) since: usize,
    pub(crate) protect: Vec<String>,
    pub(crate) writes: Vec<String>,
}

impl<'a> Scope<'a> {
    /// Takes a snapshot, and gives what changed since the one before.
    pub(crate) fn survey(self, name: impl Name, claimed: Cause) -> Go<&'a Stretch> {
        self.survey_within(name, claimed, &Bounds::default()).map(|(_, stretch)| stretch)
    }

    pub(crate) fn survey_within(
        self,
        name: impl Name,
        claimed: Cause,
        bounds: &Bounds,
    ) -> Go<(&'a Survey, &'a Stretch)> {
        let tree = &self.record.tree;
        let effect = || tree.survey(claimed, &bounds.protect, &bounds.writes);
        let outcome = self.effect(name, "snapshot", effect)?;
        match (outcome, self.memo(name).and_then(|memo| tree.stretches.get(memo.surveys))) {
            (Outcome::Surveyed(survey), Some(stretch)) => Ok((survey, stretch)),
            _ => Err(self.mismatch(name)),
        }
    }

    /// Looks at what a step did, and puts back what a worker was seen to change under `protect`.
    pub(crate) fn settle_edits(self, claimed: Cause, bounds: &Bounds) -> Go<Edits<'a>> {
        let (survey, last) = self.survey_within(Key::Edits, claimed, bounds)?;
        let mut edits =
            Edits { stretches: Vec::new(), missing: &survey.missing, installs: Vec::new() };
        let earlier = self.record.tree.stretches.iter().skip(bounds.since);
        for stretch in earlier.take_while(|it| !std::ptr::eq(*it, last)).chain([last]) {
            match stretch.cause {
                Cause::Install => edits.installs.clear(),
                Cause::Worker | Cause::Unwatched | Cause::Check if stretch.span.moved() => {
                    edits.stretches.push(stretch)
                }
                _ => {}
            }
            edits
                .installs
                .retain(|it| stretch.installs.iter().all(|new| new.command != it.command));
            edits.installs.extend(stretch.installs.iter().cloned());
        }
        let due: Vec<_> =
            edits.stretches.iter().filter(|it| it.is_trespass() && !it.put_back).collect();
        if !due.is_empty() || self.has(Key::Protect) {
            let spans: Vec<_> = due.iter().map(|stretch| stretch.span.clone()).collect();
            let only = due.first().map_or(&[][..], |stretch| &stretch.protect);
            Scope { authority: Authority::Protect, ..self }.put_back(Key::Protect, &spans, only)?;
        }
        Ok(edits)
    }

    /// As [`Self::settle_edits`], if anything has run since the last survey or is still to be put back.
    pub(crate) fn settle_what_is_owed(self, claimed: Cause, bounds: &Bounds) -> Go<()> {
        let tree = &self.record.tree;
        let mut stretches = tree.stretches.iter().skip(bounds.since);
        if self.has(Key::Edits)
            || (tree.owed.is_some() && tree.is_watched())
            || stretches.any(|it| it.is_trespass() && !it.put_back)
        {
            self.settle_edits(claimed, bounds)?;
        }
        Ok(())
    }

    /// Takes back what changed over `spans`. Any `only` globs narrow it.
    pub(crate) fn put_back(self, name: impl Name, spans: &[Span], only: &[String]) -> Go<()> {
        let label = if self.authority == Authority::Protect { "protect" } else { "undo" };
        self.effect(name, label, || Effect::Undo { spans: spans.to_vec(), only: only.to_vec() })?;
        self.survey(&name.into().then(Key::Look), Cause::Undo).map(drop)
    }

    pub(crate) fn fingerprints(self, name: impl Name, span: &Span) -> Go<&'a [Fingerprint]> {
        if !span.moved() {
            return Ok(&[]);
        }
        match self.effect(name, "hash", || Effect::Fingerprint(span.clone()))? {
            Outcome::Fingerprinted(files) => Ok(files),
            _ => Err(self.mismatch(name)),
        }
    }
}
