//! The usage limits that a run has met, and whether it has a way round them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::protocol::{Effect, FaultKind, Limit, LimitTerms, Outcome, WorkerProfile, WorkerReport};

/// With no reset time, the first wait is this long, and each further one twice the last.
const FIRST_GUESS: Duration = Duration::from_mins(1);
const LONGEST_GUESS: Duration = Duration::from_mins(30);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    /// The longest wait for one limit. Zero means that the run never waits.
    patience: Duration,
    /// By engine, until a call to it gets through.
    met: BTreeMap<String, Met>,
}

#[derive(Clone, Debug, PartialEq)]
struct Met {
    limit: Limit,
    /// When the engine first refused, or the run was last resumed.
    since: Timestamp,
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
    /// Nothing if the engine has met no limit, or if the run can only pause at it.
    pub(crate) fn way_round(&self, profile: &WorkerProfile) -> Option<WayRound<'_>> {
        let Met { limit, since, is_due, .. } = self.met.get(profile.engine.name())?;
        let is_in_reach = limit.resets && limit.until <= later(*since, self.patience);
        match (profile.fallback.is_some(), is_in_reach) {
            (false, false) => None,
            _ if *is_due => Some(WayRound::TryNow),
            (true, _) => Some(WayRound::Fallback),
            (false, true) => Some(WayRound::Wait(limit)),
        }
    }

    pub(crate) fn in_force(&self) -> impl Iterator<Item = &Limit> {
        self.met.values().filter(|it| !it.is_due).map(|it| &it.limit)
    }

    /// What would get a paused run past its limit.
    pub(crate) fn advice(&self) -> Option<&'static str> {
        self.in_force().any(|limit| limit.resets).then_some(match self.patience.is_zero() {
            true => "`resume --wait-for-limits 8h` sleeps until the limit resets, and goes on.",
            false => "The limit lasts longer than --wait-for-limits allows.",
        })
    }

    pub(super) fn set_out(&mut self, terms: &LimitTerms, now: Timestamp) {
        self.patience = terms.wait_ms.map_or(self.patience, Duration::from_millis);
        for met in self.met.values_mut() {
            // A person who resumes may have changed accounts. Only a wait goes on as it was.
            (met.since, met.is_due) = (now, met.is_due || self.patience.is_zero());
        }
        for limit in &terms.known {
            let met = Met { limit: limit.clone(), since: now, guesses: 0, is_due: false };
            self.met.insert(limit.engine.clone(), met);
        }
    }

    pub(super) fn time_passed(&mut self, now: Timestamp) {
        self.met.values_mut().for_each(|met| met.is_due |= met.limit.until <= now);
    }

    pub(super) fn ended(&mut self, effect: &Effect, outcome: &Outcome, now: Timestamp) {
        match (effect, outcome) {
            (Effect::Work(call), Outcome::Worked(report)) if report.met_a_limit() => {
                self.refused(call.profile.engine.name(), report, now);
            }
            (Effect::Work(call), Outcome::Worked(_)) if !outcome.was_cut_short() => {
                self.met.remove(call.profile.engine.name());
            }
            (Effect::Wait(limit), Outcome::Done) => {
                let met =
                    self.met.get_mut(&limit.engine).filter(|it| it.limit.until <= limit.until);
                met.into_iter().for_each(|met| met.is_due = true);
            }
            _ => {}
        }
    }

    fn refused(&mut self, engine: &str, report: &WorkerReport, now: Timestamp) {
        let before = self.met.get(engine);
        // Several seats can be refused at once, and that is one refusal.
        if report.resets.is_none() && before.is_some_and(|it| !it.is_due) {
            return;
        }
        let waited = before.filter(|it| it.is_due && !self.patience.is_zero());
        let from = waited.map_or(now, |it| it.limit.until.max(now));
        let (since, guesses) = before.map_or((now, 0), |it| (it.since, it.guesses));
        let guess = FIRST_GUESS.saturating_mul(1 << guesses.min(8)).min(LONGEST_GUESS);
        let named = report.resets.filter(|reset| *reset > from);
        let limit = Limit {
            engine: engine.to_owned(),
            until: named.unwrap_or_else(|| later(from, guess)),
            resets: report.fault.as_ref().is_some_and(|it| it.kind == FaultKind::UsageLimit),
        };
        let guesses = guesses + u32::from(named.is_none());
        self.met.insert(engine.to_owned(), Met { limit, since, guesses, is_due: false });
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
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_engine_that_always_refuses_is_waited_for_no_longer_than_allowed(
            minutes in 0..600_u64,
            resets in prop::collection::vec(prop::option::of(-600..40_000_i64), 40),
        ) {
            let (mut limits, mut now) = (Limits::default(), Timestamp::UNIX_EPOCH);
            limits.set_out(&LimitTerms { wait_ms: Some(minutes * 60_000), known: vec![] }, now);
            let profile = WorkerProfile::new(Engine::Codex);
            let call = WorkerCall::new(profile.clone(), Access::Write, String::new());
            let fault = WorkerFault { kind: FaultKind::UsageLimit, message: String::new() };
            let mut resets = resets.into_iter();
            for tries in 0.. {
                assert!(tries < 100);
                let resets = resets.next().flatten().map(|it| Timestamp::from_second(it).unwrap());
                let report = WorkerReport { resets, ..WorkerReport::of_fault(Exit::Code(1), fault.clone()) };
                limits.ended(&Effect::Work(Box::new(call.clone())), &Outcome::Worked(report), now);
                let Some(WayRound::Wait(limit)) = limits.way_round(&profile) else { break };
                let limit = limit.clone();
                assert!(limit.until > now && limit.until.as_second() <= 60 * minutes as i64);
                assert!(resets.is_none_or(|it| it <= now || it == limit.until));
                now = limit.until;
                limits.ended(&Effect::Wait(limit), &Outcome::Done, now);
                assert_eq!(limits.way_round(&profile), Some(WayRound::TryNow));
            }
            assert_eq!(limits.way_round(&profile), None);
        }
    }
}
