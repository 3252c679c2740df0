//! The one ending. A driver says why its run is over, and the record says what is proven.

use super::record::{RunRecord, Standing};
use super::sections;
use crate::protocol::{Ending, FlowEnding, Section, Status};
use crate::text::truncate;

/// `show` has the whole of a longer reply.
const SUMMARY_LIMIT: usize = 1500;

/// What only a driver knows of how its run ended.
pub(crate) struct Closing {
    pub(crate) status: Status,
    pub(crate) exit_code: u8,
    /// What plain output prints, which scripts read.
    pub(crate) report: Vec<Section>,
    /// What a person at a terminal is told after the account of the work, the outcome last.
    pub(crate) outcome: Vec<Section>,
    pub(crate) flow: Option<FlowEnding>,
    /// The reply to a question.
    pub(crate) answer: Option<String>,
}

impl RunRecord {
    /// Makes the ending of the run as it stands.
    pub(crate) fn end(&self, closing: Closing) -> Ending {
        let Closing { status, exit_code, mut report, outcome, flow, answer } = closing;
        let mut proof = None;
        let mut delivered = None;
        if matches!(status, Status::Finished | Status::Pass) {
            proof = self.proof_of_the_tree();
        }
        if status == Status::Pass {
            delivered = self.tree.landed.as_ref().or(self.tree.current()).cloned();
        }

        report.insert(0, sections::sandbox_warnings(self));
        let mut account = self.account();
        if self.is_a_workflow() && self.standing() == Standing::Failed {
            report.insert(1, sections::left_out(self));
            account.push(sections::left_out(self));
        }
        if status == Status::Pass || !self.is_a_workflow() {
            report.insert(1, sections::installs_for_the_checkout(self));
            account.push(sections::installs_for_the_checkout(self));
        }

        Ending {
            status,
            exit_code,
            report: sections::filled(report),
            brief: sections::filled([account, outcome].concat()),
            proof,
            delivered,
            flow,
            answer,
            glance: self.glance(),
        }
    }

    /// Tells a person what changed, what the builder said, and the verdict.
    fn account(&self) -> Vec<Section> {
        if self.turns.is_read_only {
            return Vec::new();
        }
        let mut account = vec![sections::change(self.tree.task_changes())];
        let replies = &self.conversations.replies;
        if let Some(reply) = replies.iter().rfind(|reply| reply.is_about_the_change()) {
            let summary = truncate(&reply.text, SUMMARY_LIMIT);
            account.push(sections::claim(reply.engine.name(), &summary));
        }
        account.push(sections::leaks(self.tree.leaks()));
        account.extend(sections::verdict(self));
        account.push(sections::sandbox_warnings(self));
        account.push(sections::passes("Passed", self.passes()));
        account.push(sections::waived(self));
        account
    }
}
