//! The usage limits that a run has met, and whether it has a way round them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::protocol::{Effect, FaultKind, Limit, LimitTerms, Outcome, WorkerProfile, WorkerReport};

/// With no reset time, the first wait is this long, and each further one twice the last.
const FIRST_GUESS: Duration = Duration::from_mins(1);
const LONGEST_GUESS: Duration = Duration::from_mins(30);

/// The usage limits that a run has met, and how long it may wait for one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    /// The longest wait for one limit. Zero means that the run never waits.
    longest_wait: Duration,
    /// By engine, until a call to it gets through.
    met: BTreeMap<String, MetLimit>,
}

/// A limit that an engine is at, and how the run has fared with it.
#[derive(Clone, Debug, PartialEq)]
struct MetLimit {
    limit: Limit,
    /// When the engine first refused, or the run was last resumed.
    since: Timestamp,
    /// How often its reset time had to be guessed.
    guesses: u32,
    /// Its time has come, so the next call finds out whether it still holds.
    is_due: bool,
}

/// How a call gets round its engine's limit.
#[derive(Debug, PartialEq)]
pub(crate) enum WayRound<'a> {
    TryNow,
    Fallback,
    Wait(&'a Limit),
}

impl Limits {
    /// Returns how a call by `profile` can get round its engine's limit. It is `None` if the engine
    /// has met no limit, or if the run can only pause at it.
    pub(crate) fn way_round(&self, profile: &WorkerProfile) -> Option<WayRound<'_>> {
        let met = self.met.get(profile.engine.name())?;
        let has_a_fallback = profile.fallback.is_some();
        let can_wait = met.limit.resets && met.limit.until <= later(met.since, self.longest_wait);

        if !has_a_fallback && !can_wait {
            None
        } else if met.is_due {
            Some(WayRound::TryNow)
        } else if has_a_fallback {
            Some(WayRound::Fallback)
        } else {
            Some(WayRound::Wait(&met.limit))
        }
    }

    /// Returns the limits whose time has not come yet.
    pub(crate) fn in_force(&self) -> impl Iterator<Item = &Limit> {
        self.met.values().filter(|met| !met.is_due).map(|met| &met.limit)
    }

    /// Says what would get a paused run past its limit, if waiting can.
    pub(crate) fn advice(&self) -> Option<&'static str> {
        if !self.in_force().any(|limit| limit.resets) {
            None
        } else if self.longest_wait.is_zero() {
            Some("`resume --wait-for-limits 8h` sleeps until the limit resets, and goes on.")
        } else {
            Some("The limit lasts longer than --wait-for-limits allows. Resume with more time.")
        }
    }

    /// Takes in the terms that a run starts or resumes with.
    pub(super) fn set_terms(&mut self, terms: &LimitTerms, now: Timestamp) {
        if let Some(ms) = terms.wait_ms {
            self.longest_wait = Duration::from_millis(ms);
        }
        for met in self.met.values_mut() {
            met.since = now;
            // A person who resumes may have changed accounts. Only a wait goes on as it was.
            met.is_due |= self.longest_wait.is_zero();
        }
        for limit in &terms.known {
            let met = MetLimit { limit: limit.clone(), since: now, guesses: 0, is_due: false };
            self.met.insert(limit.engine.clone(), met);
        }
    }

    /// Marks the limits that should have reset by `now`.
    pub(super) fn time_passed(&mut self, now: Timestamp) {
        for met in self.met.values_mut() {
            met.is_due |= met.limit.until <= now;
        }
    }

    /// Takes in the end of a call, which met a limit or got through, or of a wait.
    pub(super) fn ended(&mut self, effect: &Effect, outcome: &Outcome, now: Timestamp) {
        match (effect, outcome) {
            (Effect::Work(call), Outcome::Worked(report)) if report.met_a_limit() => {
                self.refused(call.profile.engine.name(), report, now);
            }
            (Effect::Work(call), Outcome::Worked(_)) if !outcome.was_cut_short() => {
                self.met.remove(call.profile.engine.name());
            }
            (Effect::Wait(limit), Outcome::Done) => {
                if let Some(met) = self.met.get_mut(&limit.engine)
                    && met.limit.until <= limit.until
                {
                    met.is_due = true;
                }
            }
            _ => {}
        }
    }

    fn refused(&mut self, engine: &str, report: &WorkerReport, now: Timestamp) {
        let mut since = now;
        let mut guesses: u32 = 0;
        let mut wait_from = now;
        if let Some(earlier) = self.met.get(engine) {
            // Several seats can be refused at once, and that is one refusal.
            if report.resets.is_none() && !earlier.is_due {
                return;
            }
            since = earlier.since;
            guesses = earlier.guesses;
            if earlier.is_due && !self.longest_wait.is_zero() {
                wait_from = earlier.limit.until.max(now);
            }
        }

        let until = match report.resets {
            Some(reset) if reset > wait_from => reset,
            _ => {
                let guess = FIRST_GUESS.saturating_mul(1 << guesses.min(8)).min(LONGEST_GUESS);
                guesses += 1;
                later(wait_from, guess)
            }
        };
        let resets = report.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::UsageLimit);
        let limit = Limit { engine: engine.to_owned(), until, resets };
        self.met.insert(engine.to_owned(), MetLimit { limit, since, guesses, is_due: false });
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::{Access, Engine, Exit, WorkerCall, WorkerFault};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_engine_that_always_refuses_is_waited_for_no_longer_than_allowed(
            minutes in 0..600_u64,
            resets in prop::collection::vec(prop::option::of(-600..40_000_i64), 40),
        ) {
            let mut limits = Limits::default();
            let mut now = Timestamp::UNIX_EPOCH;
            limits.set_terms(&LimitTerms { wait_ms: Some(minutes * 60_000), known: vec![] }, now);
            let profile = WorkerProfile::new(Engine::Codex);
            let call = WorkerCall::new(profile.clone(), Access::Write, String::new());
            let fault = WorkerFault { kind: FaultKind::UsageLimit, message: String::new() };
            let mut resets = resets.into_iter();
            for tries in 0.. {
                assert!(tries < 100);
                let resets = resets.next().flatten().map(|second| Timestamp::from_second(second).unwrap());
                let report = WorkerReport { resets, ..WorkerReport::of_fault(Exit::Code(1), fault.clone()) };
                limits.ended(&Effect::Work(Box::new(call.clone())), &Outcome::Worked(report), now);
                let Some(WayRound::Wait(limit)) = limits.way_round(&profile) else { break };
                let limit = limit.clone();
                assert!(limit.until > now && limit.until.as_second() <= 60 * minutes as i64);
                assert!(resets.is_none_or(|reset| reset <= now || reset == limit.until));
                now = limit.until;
                limits.ended(&Effect::Wait(limit), &Outcome::Done, now);
                assert_eq!(limits.way_round(&profile), Some(WayRound::TryNow));
            }
            assert_eq!(limits.way_round(&profile), None);
        }
    }
}
