//! The evidence in brief: what the model gets as `priorEvidence`, and a trace as `context`.

use std::path::{Component, Path};

use serde::Serialize;

use super::state::{KEPT, RunState};
use crate::protocol::{Clarification, Packet, PastFailure, PerAgent};
use crate::text::{is_secret_path, redact, redacted_tail, truncate, utf16_len};

/// The longest packet, as JSON, in UTF-16 units.
const LIMIT: usize = 6000;

impl Packet {
    /// Fills a packet from `state`, most important first, with whatever still fits.
    pub(super) fn of(state: &RunState, remaining_calls: PerAgent<u32>) -> Self {
        let evidence = &state.evidence;
        let mut packet = Self {
            validation_generation: evidence.validation_generation,
            goal: redact_and_truncate(&state.common.current_goal, 300),
            remaining_calls,
            ..Self::default()
        };
        let mut clarifications =
            evidence.clarifications.iter().rev().take(KEPT).map(|clarification| Clarification {
                text: redact_and_truncate(&clarification.text, 1000),
                ..*clarification
            });

        if let Some(newest) = clarifications.next() {
            packet.add_if_it_fits(|packet| packet.clarifications.push(newest));
        }
        if let Some(mut result) = evidence.validation.clone() {
            result.summary = redacted_tail(&result.summary, 1000);
            packet.add_if_it_fits(|packet| packet.validation = Some(result));
        }
        if let Some(mut issue) = evidence.issue.clone() {
            issue.truncated |= utf16_len(&issue.body) > 1800;
            issue.title = redact_and_truncate(&issue.title, 300);
            issue.body = redact_and_truncate(&issue.body, 1800);
            packet.add_if_it_fits(|packet| packet.issue = Some(issue));
        }
        if let Some(mut worker) = evidence.worker.clone() {
            worker.result.summary = redact_and_truncate(&worker.result.summary, 500);
            worker.result.modified_files.retain(|path| may_be_named(path));
            packet.add_if_it_fits(|packet| packet.previous_worker = Some(worker));
        }
        for mut finding in evidence.findings.iter().rev().take(KEPT).cloned() {
            finding.paths.retain(|path| may_be_named(path));
            finding.excerpt = finding.excerpt.map(|excerpt| redact_and_truncate(&excerpt, 1000));
            packet.add_if_it_fits(|packet| packet.findings.push(finding));
        }
        for older in clarifications {
            packet.add_if_it_fits(|packet| packet.clarifications.push(older));
        }
        for failure in evidence.failures.iter().rev().take(KEPT) {
            let failure =
                PastFailure { summary: redact_and_truncate(&failure.summary, 500), ..*failure };
            packet.add_if_it_fits(|packet| packet.failures.push(failure));
        }
        packet
    }

    /// Makes `change` if the packet still fits afterwards, and otherwise marks it as truncated.
    fn add_if_it_fits(&mut self, change: impl FnOnce(&mut Self)) {
        // Measured with the mark in place, so that setting it later cannot pass the limit.
        let mut larger = Self { truncated: true, ..self.clone() };
        change(&mut larger);
        if serialized_len(&larger) <= LIMIT {
            *self = Self { truncated: self.truncated, ..larger };
        } else {
            self.truncated = true;
        }
    }
}

fn redact_and_truncate(text: &str, limit: usize) -> String {
    truncate(&redact(text), limit)
}

/// Returns the length of `value` as JSON, in UTF-16 units.
pub(super) fn serialized_len(value: &impl Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |json| utf16_len(&json))
}

/// Whether a path may be pointed out to a model or a worker.
pub(super) fn may_be_named(path: &str) -> bool {
    utf16_len(path) <= 300
        && !is_secret_path(path)
        && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}
