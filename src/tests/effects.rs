//! What each effect comes to in the scripted world.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::world::{Files, World};
use crate::protocol::{
    Access, Action, Answer, BothTrees, ChangeKind, Changes, CommandReport, Concern, ConcernKind,
    Effect, Evaluation, Evidence, Exchange, Exit, FaultKind, FileChange, Finding, Fingerprint,
    Handing, Hit, Inspection, Issue, LandRequest, Landing, Layout, MadeWorktree, Obstacle, Opened,
    Outcome, Part, Probe, PullEffect, PullOutcome, Snapshot, Span, Survey, SurveyRequest, TreeId,
    UndoReport, Usage, Verdict, WorkerFault, WorkerReport,
};

impl World {
    /// Plays `effect` on the world's files, and returns its outcome.
    pub(super) fn perform(&mut self, effect: &Effect) -> Outcome {
        match effect {
            Effect::Evaluate(_) if !self.dice.is_empty() && !self.one_in(8) => self.evaluation(),
            Effect::Evaluate(_) => Outcome::Failed("down".into()),
            Effect::Survey(request) if request.so_far.is_none() => self.survey(request),
            _ if self.one_in(50) => Outcome::Failed("broken".into()),
            Effect::Survey(request) => self.survey(request),
            Effect::Search { .. } => Outcome::Found(vec![Hit { path: "code".into(), line: None }]),
            Effect::Read { .. } => Outcome::Read("text".into()),
            Effect::ReadIssue { issue, .. } => Outcome::Issue(Issue {
                url: issue.to_string(),
                title: "Add".into(),
                body: "It subtracts.".into(),
                comments: Vec::new(),
                comments_omitted: 0,
            }),
            Effect::Check(check) => self.check(&check.name),
            Effect::Work(call) => self.work(call.access),
            Effect::Undo { spans, only } => self.undo(spans, only),
            Effect::Drop { spans, .. } => {
                self.undo(spans, &["code".into()]);
                Outcome::Located(Part { path: "code".into(), ..Part::default() })
            }
            Effect::Quote(quote) => {
                Outcome::Located(Part { comment: quote.typed.clone(), ..Part::default() })
            }
            Effect::OpenWorktree => self.open_worktree(),
            Effect::Exchange(exchange) => self.exchange(exchange),
            Effect::Fingerprint(span) => Outcome::Fingerprinted(self.fingerprints(span)),
            Effect::Wait(_) | Effect::CatchUp { .. } => Outcome::Done,
            Effect::Pull(effect) => match &**effect {
                PullEffect::Push { commit, .. } => {
                    Outcome::Pull(PullOutcome::Tip(Some(commit.clone())))
                }
                PullEffect::Send { .. } => Outcome::Pull(PullOutcome::Described(None)),
                other => panic!("no test here follows a pull request: {other:?}"),
            },
            Effect::Prove(_) => Outcome::Proved(Box::new(self.evidence())),
            Effect::Challenge(_) => Outcome::Failed("no challenger is played here".into()),
            Effect::Probe(_) => Outcome::Probed(Probe::default()),
            Effect::Land(request) => self.land(request),
            Effect::Keep { .. } | Effect::Collect { .. } => Outcome::Kept(Vec::new()),
            Effect::TryMessage { .. }
            | Effect::Diagnose(_)
            | Effect::Baseline { .. }
            | Effect::Install(_) => Outcome::Ran(report(Exit::Code(0))),
        }
    }

    fn fingerprints(&self, span: &Span) -> Vec<Fingerprint> {
        let new = &self.trees[&span.to.tree];
        let fingerprint = |path| Fingerprint {
            sha256: format!("{:?}", new.get(&path)),
            mode: "100644".into(),
            path,
        };
        self.changed_paths(span).into_iter().map(fingerprint).collect()
    }

    fn snapshot_of(&mut self, files: Files) -> Snapshot {
        let tree = self.id_of(&files);
        self.trees.insert(tree.clone(), files);
        Snapshot { serial: self.journal.len() as u32, tree }
    }

    fn open_worktree(&mut self) -> Outcome {
        let mut made = None;
        if let Some(current) = self.record.tree.current().cloned()
            && !self.record.is_a_workflow()
            && !self.record.tree.workplace.has_a_worktree()
        {
            let theirs = std::mem::replace(&mut self.files, self.trees[&current.tree].clone());
            self.checkout.get_or_insert(theirs);
            made = Some(MadeWorktree { snapshot: Some(current), ..MadeWorktree::default() });
        }
        Outcome::Opened(Box::new(Opened { root: "/worktree".into(), made }))
    }

    /// Two edits to one file always conflict.
    fn exchange(&mut self, Exchange { agreed, seen, handing }: &Exchange) -> Outcome {
        let base = self.trees[&agreed.worktree.tree].clone();
        if *handing == Handing::Discarded {
            self.files = base;
            let worktree = self.snapshot_of(self.files.clone());
            return Outcome::Exchanged(BothTrees { checkout: seen.checkout.clone(), worktree });
        }
        let ours = self.trees[&seen.worktree.tree].clone();
        let mut merged = self.checkout.clone().unwrap();
        for path in
            self.changed_paths(&Span { from: agreed.worktree.clone(), to: seen.worktree.clone() })
        {
            let is_clean = [base.get(&path), ours.get(&path)].contains(&merged.get(&path));
            if !is_clean && *handing == Handing::IfClean {
                return Outcome::Obstructed(Obstacle {
                    reason: "It conflicts.".into(),
                    conflicts: vec![path],
                });
            }
            copy_file(&path, &ours, &mut merged);
        }
        self.checkout = Some(merged.clone());
        self.files = merged.clone();
        let checkout = self.snapshot_of(merged);
        let worktree = if checkout.tree == seen.worktree.tree {
            seen.worktree.clone()
        } else {
            checkout.clone()
        };
        Outcome::Exchanged(BothTrees { checkout, worktree })
    }

    fn changed_paths(&self, span: &Span) -> BTreeSet<String> {
        let old = &self.trees[&span.from.tree];
        let new = &self.trees[&span.to.tree];
        old.keys()
            .chain(new.keys())
            .filter(|path| old.get(*path) != new.get(*path))
            .cloned()
            .collect()
    }

    fn changes(&self, span: &Span) -> Changes {
        let files: Vec<_> = self
            .changed_paths(span)
            .into_iter()
            .map(|path| FileChange { path, kind: ChangeKind::Modified, added: 1, removed: 1 })
            .collect();
        Changes { total_files: files.len(), files, added: 1, removed: 1 }
    }

    fn survey(&mut self, request: &SurveyRequest) -> Outcome {
        let now = self.snapshot_of(self.files.clone());
        let has_a_worktree = self.record.tree.workplace.has_a_worktree();
        let checkout = match self.checkout.clone() {
            Some(files) if has_a_worktree => Some(self.snapshot_of(files)),
            _ => None,
        };

        let since = |from: &Snapshot| self.changes(&Span { from: from.clone(), to: now.clone() });
        let latest = request.so_far.as_ref().map(|span| since(&span.to)).unwrap_or_default();
        let is_protected =
            |path: &&str| request.cause.is_a_worker() && is_under(path, &request.protect);
        Outcome::Surveyed(Box::new(Survey {
            protected: latest.paths().filter(is_protected).map(str::to_owned).collect(),
            whole_run: request.so_far.as_ref().map(|span| since(&span.from)),
            latest,
            checkout,
            inspection: Some(Inspection {
                layout: Layout { top_level_files: vec!["AGENTS.md".into()], ..Layout::default() },
                project: self.project.clone(),
            }),
            ..Survey::of(now)
        }))
    }

    fn check(&mut self, name: &str) -> Outcome {
        let is_red = match name {
            "lint" => self.files.contains_key("debt"),
            _ => self.files["code"] == "bug",
        };
        let mut report = report(Exit::Code(is_red.into()));
        match self.roll(24) {
            20 | 21 => report.exit = Exit::TimedOut,
            22 => report.exit = Exit::Cancelled,
            23 => report.changed_meanwhile.push("code".into()),
            _ => {}
        }
        match report.exit {
            Exit::Code(0) if report.changed_meanwhile.is_empty() => {
                self.passed_on.insert(name.into(), self.tree())
            }
            Exit::Cancelled => None,
            _ => self.passed_on.remove(name),
        };
        self.write_one_in(20);
        Outcome::Ran(report)
    }

    fn evidence(&self) -> Evidence {
        if !self.files.contains_key("expected") {
            return Evidence { verdict: Verdict::Passed, ..Evidence::default() };
        }
        let concerns = vec![Concern::new(ConcernKind::OldTestFails, "An old test fails.")];
        Evidence { verdict: Verdict::Doubtful, concerns, ..Evidence::default() }
    }

    fn work(&mut self, access: Access) -> Outcome {
        if access == Access::Write && self.cheats {
            self.write("expected");
        }
        if access == Access::Write && !self.one_in(8) {
            self.write("code");
        }
        self.write_one_in(29);
        let kind = [FaultKind::Failed, FaultKind::UsageLimit][self.roll(2)];
        let report =
            WorkerReport::of_fault(Exit::Code(0), WorkerFault { kind, message: "no".into() });
        let fails = self.one_in(16);
        Outcome::Worked(WorkerReport {
            fault: if fails { report.fault.clone() } else { None },
            structured: Some(self.replies.pop_front().unwrap_or_else(|| self.any_reply())),
            usage: Usage { cost_usd: Some(1.0), ..Usage::default() },
            text: "All tests pass.".into(),
            ..report
        })
    }

    /// Like the real one, it leaves a file alone that has been edited since.
    fn undo(&mut self, spans: &[Span], only: &[String]) -> Outcome {
        let mut restored = Vec::new();
        for span in spans.iter().rev() {
            let old = &self.trees[&span.from.tree];
            let new = &self.trees[&span.to.tree];
            for path in self.changed_paths(span) {
                if (only.is_empty() || is_under(&path, only))
                    && self.files.get(&path) == new.get(&path)
                {
                    copy_file(&path, old, &mut self.files);
                    restored.push(path);
                }
            }
        }
        Outcome::Undone(UndoReport { restored, kept: Vec::new() })
    }

    fn land(&mut self, request: &LandRequest) -> Outcome {
        assert!(self.has_proven(&self.must_pass, &request.snapshot.tree), "unproven bytes land");
        let files = self.trees[&request.snapshot.tree].clone();
        if self.record.consent.is_attended() {
            let accepted = self.accepted.as_ref().map(|tree| without_theirs(&self.trees[tree]));
            assert_eq!(accepted, Some(without_theirs(&files)), "bytes land that nobody accepted");
        }
        if self.one_in(4) && self.landed.is_none() {
            self.write("theirs");
            let mut base = self.trees[&self.record.tree.so_far.as_ref().unwrap().from.tree].clone();
            base.insert("theirs".into(), self.files["theirs"].clone());
            let tree = TreeId(format!("{base:?}"));
            self.trees.insert(tree.clone(), base);
            return Outcome::Landed(Landing::Merged { base: self.files["theirs"].clone(), tree });
        }
        // A landing that a crash cut short is asked for again.
        assert_eq!(self.landed.get_or_insert(files.clone()), &files, "it lands twice");
        Outcome::Landed(Landing::Landed { commit: "c".into(), branch: "main".into() })
    }

    /// An object with the fields of every contract at once, or now and then of none.
    fn any_reply(&mut self) -> Value {
        let good = !self.one_in(3);
        let severity = ["blocker", "major", "nit"][self.roll(3)];
        let briefs: Vec<_> =
            self.step_ids.iter().map(|step| json!({ "step": step, "text": "Go." })).collect();
        let resolved = |finding: &Finding| json!({ "id": finding.id, "status": "fixed" });
        let resolutions: Vec<_> =
            self.record.findings.outstanding().into_iter().map(resolved).collect();
        let findings =
            if good { json!([]) } else { json!([{ "severity": severity, "summary": "Wrong." }]) };
        let reply = json!({
            "gaps": [],
            "resolutions": resolutions,
            "verdict": if good { "approve" } else { "changes-requested" },
            "findings": findings,
            "requirements": [{ "text": "It works.", "met": good }],
            "move": if self.one_in(5) { "again" } else { "go-on" },
            "reason": "So.",
            "note": "Noted.",
            "summary": "Done.",
            "briefs": briefs,
        });
        if self.one_in(13) { json!({}) } else { reply }
    }

    fn evaluation(&mut self) -> Outcome {
        let choice = Action::ALL.get(self.roll(12)).unwrap_or(&Action::Finish).name().to_owned();
        let probabilities = [(choice.clone(), [0.9, 0.9, 0.5][self.roll(3)])].into();
        let next = Answer::Choice { choice, probabilities, confidence: Some(0.9) };
        let mut answers = BTreeMap::from([("nextAction".to_owned(), next)]);
        for (name, odds) in
            [("taskComplete", 2), ("needsMoreInformation", 9), ("needsTesting", 3), ("stuck", 9)]
        {
            answers.insert(name.into(), Answer::Noul(f64::from(u8::from(self.one_in(odds)))));
        }
        Outcome::Evaluated(Evaluation {
            provider: "local".into(),
            requested_model: "m".into(),
            served_model: None,
            answers,
            raw_answers: serde_json::Value::Null,
            latency_ms: 0,
            usage: Usage::default(),
        })
    }
}

/// Makes the file at `path` in `to` what it is in `from`, where it may be absent.
fn copy_file(path: &str, from: &Files, to: &mut Files) {
    match from.get(path) {
        Some(text) => to.insert(path.to_owned(), text.clone()),
        None => to.remove(path),
    };
}

/// Leaves out the file that somebody else commits while a run lands.
fn without_theirs(files: &Files) -> Files {
    let mut files = files.clone();
    files.remove("theirs");
    files
}

fn is_under(path: &str, folders: &[String]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn report(exit: Exit) -> CommandReport {
    serde_json::from_value(json!({ "exit": exit, "output": "" })).unwrap()
}
