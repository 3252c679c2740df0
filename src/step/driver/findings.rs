//! Taking in what a search, a read or the issue showed.

use super::StepDriver;
use super::turn::ToolResult;
use crate::protocol::{Discovery, Hit, Issue, IssueEvidence, Source};
use crate::step::named::named_scripts;
use crate::step::state::{KEPT, keep_last};
use crate::text::{count, first_line, truncate, utf16_len};

impl StepDriver {
    pub(super) fn found(&mut self, hits: &[Hit]) -> ToolResult {
        let files: Vec<_> = hits.iter().map(|hit| hit.path.clone()).collect();
        let lines = hits
            .iter()
            .map(|hit| format!("{}:{}", hit.path, hit.line.as_deref().unwrap_or_default()));
        let output = lines.collect::<Vec<_>>().join("\n");
        self.note_finding(Source::Search, files.iter().take(KEPT).cloned().collect(), &output);
        self.briefing.hits = hits.to_vec();
        let result = ToolResult::success(count(hits.len(), "file"), &output);
        // As ripgrep has it, no match is exit 1 and no failure.
        ToolResult { files, exit_code: Some(i32::from(hits.is_empty())), ..result }
    }

    pub(super) fn issue_read(&mut self, issue: &Issue) -> ToolResult {
        let whole = issue.to_string();
        let text = whole[issue.title.len()..].trim();
        // Comments are left out here: anyone can write one, and it would bind the run.
        let scripts = named_scripts([&*issue.title, &*issue.body], KEPT + 1);
        let evidence = IssueEvidence {
            url: issue.url.clone(),
            title: truncate(&issue.title, 300),
            body: truncate(text, 4000),
            validation_requirements_truncated: scripts.len() > KEPT,
            requested_validation_scripts: scripts.into_iter().take(KEPT).collect(),
            truncated: utf16_len(text) > 4000,
        };
        self.state.evidence.issue = Some(evidence.clone());
        self.briefing.issue = Some(issue.clone());
        self.revised(Source::Issue);
        ToolResult {
            issue: Some(evidence),
            ..ToolResult::success(first_line(&issue.title, 80), &whole)
        }
    }

    pub(super) fn note_finding(&mut self, source: Source, paths: Vec<String>, text: &str) {
        let excerpt = Some(truncate(text, 1000)).filter(|excerpt| !excerpt.is_empty());
        let findings = &mut self.state.evidence.findings;
        if !findings
            .iter()
            .any(|it| (it.source, &it.paths, &it.excerpt) == (source, &paths, &excerpt))
        {
            keep_last(
                findings,
                Discovery { iteration: self.state.common.iteration, source, paths, excerpt },
                KEPT,
            );
            self.revised(source);
        }
    }

    pub(super) fn revised(&mut self, source: Source) {
        self.state.evidence.revision += 1;
        self.state.evidence.last_revision_source = Some(source);
    }
}
