//! The evidence in brief: what the model gets as `priorEvidence`, and a trace as `context`.

use std::path::{Component, Path};

use serde::Serialize;

use super::state::{KEPT, RunState};
use crate::protocol::{Clarification, Packet, PastFailure, PerAgent};
use crate::text::{is_secret_path, redact, redacted_tail, truncate, utf16_len};

const LIMIT: usize = 6000;

impl Packet {
    /// Filled most important first, with whatever still fits.
    pub(super) fn of(state: &RunState, remaining_calls: PerAgent<u32>) -> Self {
        let evidence = &state.evidence;
        let mut packet = Self {
            validation_generation: evidence.validation_generation,
            goal: cut(&state.common.current_goal, 300),
            remaining_calls,
            ..Self::default()
        };
        let mut said = evidence
            .clarifications
            .iter()
            .rev()
            .take(KEPT)
            .map(|said| Clarification { text: cut(&said.text, 1000), ..*said });
        if let Some(newest) = said.next() {
            packet.add(|packet| packet.clarifications.push(newest));
        }
        if let Some(mut result) = evidence.validation.clone() {
            result.summary = redacted_tail(&result.summary, 1000);
            packet.add(|packet| packet.validation = Some(result));
        }
        if let Some(mut issue) = evidence.issue.clone() {
            issue.truncated |= utf16_len(&issue.body) > 1800;
            (issue.title, issue.body) = (cut(&issue.title, 300), cut(&issue.body, 1800));
            packet.add(|packet| packet.issue = Some(issue));
        }
        if let Some(mut worker) = evidence.worker.clone() {
            worker.result.summary = cut(&worker.result.summary, 500);
            worker.result.modified_files.retain(|path| may_be_named(path));
            packet.add(|packet| packet.previous_worker = Some(worker));
        }
        for mut finding in evidence.findings.iter().rev().take(KEPT).cloned() {
            finding.paths.retain(|path| may_be_named(path));
            finding.excerpt = finding.excerpt.map(|excerpt| cut(&excerpt, 1000));
            packet.add(|packet| packet.findings.push(finding));
        }
        for older in said {
            packet.add(|packet| packet.clarifications.push(older));
        }
        for failure in evidence.failures.iter().rev().take(KEPT) {
            let failure = PastFailure { summary: cut(&failure.summary, 500), ..*failure };
            packet.add(|packet| packet.failures.push(failure));
        }
        packet
    }

    fn add(&mut self, change: impl FnOnce(&mut Self)) {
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

fn cut(text: &str, limit: usize) -> String {
    truncate(&redact(text), limit)
}

pub(super) fn serialized_len(value: &impl Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |json| utf16_len(&json))
}

/// Whether a path may be pointed out to a model or a worker.
pub(super) fn may_be_named(path: &str) -> bool {
    utf16_len(path) <= 300
        && !is_secret_path(path)
        && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}
