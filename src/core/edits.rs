//! Looking at the tree, settling what an agent did to it, and putting things back.

use super::record::Stretch;
use super::scope::{Name, Resumable, Scope};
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

impl<'a> Edits<'a> {
    /// Returns the span from before the first edit to after the last, if there was any.
    pub(crate) fn span(&self) -> Option<Span> {
        Span::over(self.stretches.iter().map(|stretch| &stretch.span))
    }

    /// Returns the files of all the edits together.
    pub(crate) fn changes(&self) -> Changes {
        self.stretches.iter().fold(Changes::default(), |all, stretch| all.and(&stretch.changes))
    }

    /// Returns the protected paths that we saw an agent change. They have been put back.
    pub(crate) fn protected_paths(&self) -> Vec<String> {
        let violations = self.stretches.iter().filter(|stretch| stretch.changed_protected_paths());
        violations.flat_map(|stretch| stretch.protected.clone()).collect()
    }

    /// Takes in the next stretch of the step.
    fn add(&mut self, stretch: &'a Stretch) {
        match stretch.cause {
            Cause::Install => self.installs.clear(),
            Cause::Worker | Cause::Unwatched | Cause::Check if stretch.span.moved() => {
                self.stretches.push(stretch);
            }
            _ => {}
        }
        self.installs.retain(|old| stretch.installs.iter().all(|new| new.command != old.command));
        self.installs.extend(stretch.installs.iter().cloned());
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
    /// Takes a snapshot, and returns what changed since the one before. `claimed` is what we ran
    /// meanwhile.
    pub(crate) fn survey(self, name: impl Name, claimed: Cause) -> Resumable<&'a Stretch> {
        let (_, stretch) = self.survey_within(name, claimed, &Bounds::default())?;
        Ok(stretch)
    }

    /// As [`Self::survey`], and also holds the change against `bounds`.
    pub(crate) fn survey_within(
        self,
        name: impl Name,
        claimed: Cause,
        bounds: &Bounds,
    ) -> Resumable<(&'a Survey, &'a Stretch)> {
        let tree = &self.record.tree;
        let outcome = self
            .effect(name, "snapshot", || tree.survey(claimed, &bounds.protect, &bounds.writes))?;
        let stretch = self.memo(name).and_then(|memo| tree.stretches.get(memo.surveys));
        match (outcome, stretch) {
            (Outcome::Surveyed(survey), Some(stretch)) => Ok((survey, stretch)),
            _ => Err(self.mismatch(name)),
        }
    }

    /// Looks at what a step did, and puts back what a worker was seen to change under `protect`.
    pub(crate) fn settle_edits(self, claimed: Cause, bounds: &Bounds) -> Resumable<Edits<'a>> {
        let (survey, last) = self.survey_within(Key::Edits, claimed, bounds)?;
        let mut edits =
            Edits { stretches: Vec::new(), missing: &survey.missing, installs: Vec::new() };
        for stretch in self.record.tree.stretches.iter().skip(bounds.since) {
            if std::ptr::eq(stretch, last) {
                break;
            }
            edits.add(stretch);
        }
        edits.add(last);

        self.put_back_protected_paths(&edits)?;
        Ok(edits)
    }

    fn put_back_protected_paths(self, edits: &Edits<'_>) -> Resumable<()> {
        let due: Vec<_> =
            edits.stretches.iter().filter(|stretch| stretch.must_be_put_back()).collect();
        if due.is_empty() && !self.has(Key::Protect) {
            return Ok(());
        }

        let spans: Vec<_> = due.iter().map(|stretch| stretch.span.clone()).collect();
        let globs: &[String] = match due.first() {
            Some(stretch) => &stretch.protect,
            None => &[],
        };
        Scope { authority: Authority::Protect, ..self }.put_back(Key::Protect, &spans, globs)
    }

    /// As [`Self::settle_edits`], if anything has run since the last survey or is still to be put
    /// back.
    pub(crate) fn settle_pending_edits(self, claimed: Cause, bounds: &Bounds) -> Resumable<()> {
        let tree = &self.record.tree;
        let mut stretches = tree.stretches.iter().skip(bounds.since);
        if self.has(Key::Edits)
            || (tree.owed.is_some() && tree.is_watched())
            || stretches.any(Stretch::must_be_put_back)
        {
            self.settle_edits(claimed, bounds)?;
        }
        Ok(())
    }

    /// Takes back what changed over `spans`. Any `only` globs narrow it.
    pub(crate) fn put_back(
        self,
        name: impl Name,
        spans: &[Span],
        only: &[String],
    ) -> Resumable<()> {
        let label = if self.authority == Authority::Protect { "protect" } else { "undo" };
        self.effect(name, label, || Effect::Undo { spans: spans.to_vec(), only: only.to_vec() })?;
        self.survey(&name.into().then(Key::Look), Cause::Undo)?;
        Ok(())
    }

    /// Hashes every file that changed over `span`.
    pub(crate) fn fingerprints(self, name: impl Name, span: &Span) -> Resumable<&'a [Fingerprint]> {
        if !span.moved() {
            return Ok(&[]);
        }
        match self.effect(name, "hash", || Effect::Fingerprint(span.clone()))? {
            Outcome::Fingerprinted(files) => Ok(files),
            _ => Err(self.mismatch(name)),
        }
    }
}
