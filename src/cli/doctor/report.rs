//! The findings as a whole, for a person or a script.

use std::io::{self, IsTerminal};

use anyhow::Result;
use serde_json::json;

use super::finding::{Finding, Health};
use crate::cli::output;
use crate::protocol::{Section, Tone};
use crate::text::{Masker, count, redact_json};

/// The indent of the lines under a heading.
const MARGIN: usize = 2;
/// In a narrower terminal, wrapping would leave a word or two on each line.
const MIN_WIDTH: usize = 50;

/// All that `doctor` found, by group.
pub(super) struct Report {
    pub(super) repository: Vec<Finding>,
    pub(super) agents: Vec<Finding>,
    pub(super) sandbox: Vec<Finding>,
    pub(super) decision: Vec<Finding>,
    pub(super) settings: Vec<Finding>,
}

impl Report {
    /// Whether nothing would stop a run.
    pub(super) fn is_ready(&self) -> bool {
        self.count(Health::Fault) == 0
    }

    /// Prints every finding, as one line of JSON.
    pub(super) fn print_json(&self, masker: &Masker) -> Result<()> {
        let mut report = json!({
            "schemaVersion": 1,
            "ok": self.is_ready(),
            "decision": self.decision,
            "settings": self.settings,
            "workers": self.agents,
            "repository": self.repository,
            "sandbox": self.sandbox,
        });
        redact_json(&mut report, &|text| masker.mask(text));
        output::json(&report)
    }

    /// Prints whether a run can start, then what needs attention, and then the rest by group.
    pub(super) fn print_text(&self, masker: &Masker) -> Result<()> {
        let width = line_width();
        let mut faults = Vec::new();
        let mut warnings = Vec::new();
        let mut groups = Vec::new();
        for (heading, findings) in self.groups() {
            let mut others = Vec::new();
            for finding in findings {
                let lines = finding.lines(width, masker);
                match finding.status {
                    Health::Fault => faults.extend(lines),
                    Health::Warning => warnings.extend(lines),
                    Health::Ok | Health::Absent => others.extend(lines),
                    Health::Irrelevant => {}
                }
            }
            groups.push(Section::new(heading, Tone::Plain, others));
        }
        if count_in(&self.agents, Health::Fault) > 1 {
            faults.push("One working agent is enough.".into());
        }

        let mut sections = vec![
            Section::new("", Tone::Plain, [self.headline()]),
            Section::new("To fix", Tone::Plain, faults),
            Section::new("Warnings", Tone::Plain, warnings),
        ];
        sections.extend(groups);
        output::sections(&sections)
    }

    fn headline(&self) -> String {
        // Any one agent will do, so the lack of them all is one problem.
        let spare_agents = count_in(&self.agents, Health::Fault).saturating_sub(1);
        let problems = self.count(Health::Fault) - spare_agents;
        let warnings = self.count(Health::Warning);
        if problems > 0 {
            format!("Not ready: {} to fix.", count(problems, "problem"))
        } else if warnings > 0 {
            format!("Ready, with {}.", count(warnings, "warning"))
        } else {
            "Ready. Start with `dev-agent run \"TASK\"`.".into()
        }
    }

    fn groups(&self) -> [(&'static str, &[Finding]); 5] {
        [
            ("Repository", &self.repository),
            ("Agents", &self.agents),
            ("Sandbox", &self.sandbox),
            ("Decision model", &self.decision),
            ("Settings", &self.settings),
        ]
    }

    fn count(&self, health: Health) -> usize {
        self.groups().iter().map(|(_, findings)| count_in(findings, health)).sum()
    }
}

fn count_in(findings: &[Finding], health: Health) -> usize {
    findings.iter().filter(|finding| finding.status == health).count()
}

/// The room that a finding has. In a pipe there is no limit, so that `grep` sees whole lines.
fn line_width() -> usize {
    match crossterm::terminal::size() {
        Ok((columns, _)) if io::stdout().is_terminal() => {
            usize::from(columns).max(MIN_WIDTH) - MARGIN
        }
        _ => usize::MAX,
    }
}
