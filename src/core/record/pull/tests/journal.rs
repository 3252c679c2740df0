//! Playing a history to a [`RunRecord`], as the entries that a workflow would journal for it.

use std::path::PathBuf;

use jiff::Timestamp;

use super::history::{Answer, FIRST_BASE, Happening, Page};
use super::model::Model;
use crate::core::RunRecord;
use crate::protocol::{
    Attendance, Authority, Card, Ceilings, Check, CiJob, CommitPlan, Destination, Effect, Entry,
    Event, Feedback, FlowDecision, FlowResumption, FlowSetup, GitRemote, JobState, Judge,
    LimitTerms, Outcome, Proposal, PullEffect, PullOutcome, PullRequest, PullStatus, PullTerms,
    Purpose, Reply, RepoConfig, Request, Resumption, ReviewComment, Route, Router, SandboxTerms,
    Setup, StartPoint, TreeId, WatchRequest, Word, Work, Workflow,
};

/// The number that the forge gives the pull request.
pub(super) const NUMBER: u64 = 7;

/// The record of a run that is to open a pull request.
pub(super) struct Run {
    pub(super) record: RunRecord,
}

impl Run {
    pub(super) fn new() -> Self {
        Self { record: RunRecord::new(&setup()) }
    }

    /// Journals `happening`, which comes after all that `before` holds.
    pub(super) fn play(&mut self, happening: &Happening, before: Model<'_>) {
        match happening {
            Happening::Answer(answer) => self.offer_the_work(*answer, before),
            Happening::ApproveAStep => self.approve_a_check(),
            Happening::Title(title) => self.decide(FlowDecision::Retitled((*title).into())),
            Happening::Body(body) => self.decide(FlowDecision::Rewritten((*body).into())),
            Happening::Resume { has_a_note, base } => self.resume(*has_a_note, *base),
            Happening::Push => self.push(before),
            Happening::Send => self.send(before),
            Happening::TheirPush => {}
            Happening::Look { page, waited_ms } => self.look(page, *waited_ms, before),
            Happening::Rerun(name) => self.rerun(name, before),
            Happening::Round => self.begin_a_round(before),
        }
    }

    fn offer_the_work(&mut self, answer: Answer, before: Model<'_>) {
        let card = Card {
            tree: Some(TreeId("tree".into())),
            proposal: Some(Box::new(proposal(before))),
            ..Card::default()
        };
        let reply = match answer {
            Answer::Approve => Reply::Said(Word::Approve.into()),
            Answer::AcceptWithoutProof => Reply::Said(Word::Accept.into()),
            Answer::Reject => Reply::Said(Word::Reject.into()),
            Answer::Revise => Reply::Said(Word::Revise.into()),
            Answer::TooLate => Reply::Void,
        };
        self.ask(card, reply);
    }

    fn approve_a_check(&mut self) {
        let card = Card {
            tree: Some(TreeId("tree".into())),
            runs: vec![Effect::Check(Check::from_line("make test").unwrap())],
            ..Card::default()
        };
        self.ask(card, Reply::Said(Word::Approve.into()));
    }

    fn resume(&mut self, has_a_note: bool, base: Option<&str>) {
        let flow = FlowResumption {
            note: has_a_note.then(|| "Try again".into()),
            pull: base.map(|base| Box::new(terms(base))),
            ..FlowResumption::default()
        };
        self.journal(Event::Resumed(Resumption { flow, ..Resumption::default() }));
    }

    fn push(&mut self, before: Model<'_>) {
        let commit = Model(&[before.0, &[Happening::Push]].concat()).head();
        let push = PullEffect::Push {
            route: route(before.base()),
            commit: commit.clone(),
            branch: "ours".into(),
            filing: None,
        };
        self.carry_out(push, Outcome::Pull(PullOutcome::Tip(Some(commit))));
    }

    fn send(&mut self, before: Model<'_>) {
        let send =
            PullEffect::Send { proposal: proposal(before), commit: before.head(), sent: None };
        // Only a description makes the forge name the pull request.
        let pull = (!before.is_open()).then(|| PullRequest { number: NUMBER, url: String::new() });
        self.carry_out(send, Outcome::Pull(PullOutcome::Described(pull)));
        self.decide(FlowDecision::Published);
    }

    fn look(&mut self, page: &Page, waited_ms: u64, before: Model<'_>) {
        let head = before.head();
        let request = WatchRequest {
            route: route(before.base()),
            pull: NUMBER,
            commit: head.clone(),
            seen: String::new(),
            patience_ms: waited_ms,
        };
        let status = Box::new(PullStatus {
            digest: format!("{head} {page:?}"),
            head,
            jobs: page.failed_jobs.iter().map(|name| job(name, JobState::Failed)).collect(),
            comments: comments(&page.comments),
            left_out: comments(&page.strangers_comments),
            ..PullStatus::default()
        });
        self.carry_out(
            PullEffect::Watch(request),
            Outcome::Pull(PullOutcome::Watched { status, waited_ms }),
        );
    }

    fn rerun(&mut self, name: &str, before: Model<'_>) {
        let jobs = vec![job(name, JobState::Cancelled)];
        let rerun = PullEffect::Rerun { route: route(before.base()), jobs, commit: before.head() };
        self.carry_out(rerun, Outcome::Done);
    }

    fn begin_a_round(&mut self, before: Model<'_>) {
        let fetch =
            PullEffect::Fetch { route: route(before.base()), pull: Some(NUMBER), holding: None };
        self.carry_out(fetch, Outcome::Pull(PullOutcome::Tip(Some(before.head()))));

        let (_, page) = before.last_page().expect("a round follows a look");
        let answered = before.comments_answered();
        let mut open_comments = page.comments.clone();
        open_comments.retain(|id| !answered.contains(id));
        self.decide(FlowDecision::Answering(Feedback {
            failures: page.failed_jobs.iter().map(|name| job(name, JobState::Failed)).collect(),
            comments: comments(&open_comments),
        }));
    }

    fn ask(&mut self, card: Card, reply: Reply) {
        let id = self.record.next_id();
        self.journal(Event::Asked(id, card));
        self.journal(Event::Answered(id, reply));
    }

    fn carry_out(&mut self, effect: PullEffect, outcome: Outcome) {
        let id = self.record.next_id();
        let request = Request::new("pull", Effect::Pull(Box::new(effect)), Authority::Plan);
        self.journal(Event::Began(id, request));
        self.journal(Event::Ended(id, outcome));
    }

    fn decide(&mut self, decision: FlowDecision) {
        self.journal(Event::Decided(decision.into()));
    }

    fn journal(&mut self, event: Event) {
        self.record.apply(&Entry { at: Timestamp::UNIX_EPOCH, ms: 0, event });
    }
}

fn job(name: &str, state: JobState) -> CiJob {
    CiJob { name: name.into(), state, ..CiJob::default() }
}

fn comments(ids: &[&str]) -> Vec<ReviewComment> {
    ids.iter().map(|id| ReviewComment { id: (*id).into(), ..ReviewComment::default() }).collect()
}

fn proposal(before: Model<'_>) -> Proposal {
    let purpose = if before.is_open() {
        Purpose::Reply { to: Vec::new() }
    } else {
        Purpose::Describe { title: "Fix it".into(), draft: false }
    };
    Proposal { route: route(before.base()), purpose, body: String::new() }
}

fn route(base: &str) -> Route {
    let origin = GitRemote { name: "origin".into(), address: String::new(), repository: None };
    Route { push: origin.clone(), head: "ours".into(), target: origin, base: base.into() }
}

fn terms(base: &str) -> PullTerms {
    PullTerms {
        route: route(base),
        draft: false,
        watch: None,
        template: String::new(),
        carried: Vec::new(),
        carried_work: None,
        history: None,
        filing: None,
        sent: None,
    }
}

fn setup() -> Setup {
    let flow = FlowSetup {
        name: "any".into(),
        text: String::new(),
        workflow: Workflow::default(),
        title: "Fix it".into(),
        ticket: None,
        tests: Vec::new(),
        start: StartPoint::default(),
        install: Vec::new(),
        judge: Judge::Rules,
        attendance: Attendance::Person,
        land: Destination::Branch,
        parallel: 1,
        ceilings: Ceilings::default(),
        commit: CommitPlan::default(),
        nest: PathBuf::new(),
        terminal: true,
        pull: Some(terms(FIRST_BASE)),
        adoption: None,
        backlog: None,
    };
    Setup {
        id: "run".into(),
        repo: "/repo".into(),
        task: "Fix it".into(),
        router: Router::Rules,
        config: RepoConfig::default(),
        allow: Vec::new(),
        prompt_timeout_ms: 1,
        notes: Vec::new(),
        banner: None,
        work: Work::Flow(Box::new(flow)),
        engines: Vec::new(),
        images: Vec::new(),
        follows: None,
        limits: LimitTerms::default(),
        sandbox: SandboxTerms::default(),
        challenger: None,
        recent_subjects: Vec::new(),
    }
}
