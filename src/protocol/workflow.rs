//! A workflow with its inputs filled in and its names resolved. A run stores this form, so that
//! resuming it depends on neither the file nor the parser.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Access, Check, WorkerProfile, is_default};

/// A position in [`Workflow::steps`].
pub(crate) type StepIndex = usize;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Workflow {
    pub(crate) about: String,
    /// In the file's order. `needs` forms no cycle, and exactly the steps that the engine adds are
    /// `implicit`: the repository's checks where no step runs any, and an `ask` where none is sure
    /// to be reached.
    pub(crate) steps: Vec<Step>,
    pub(crate) supervisor: Option<Supervisor>,
}

impl Workflow {
    /// The names of the seats that edit.
    pub(crate) fn builder_seats(&self) -> Vec<String> {
        let builders = self.steps.iter().filter(|step| step.is_builder());
        builders.flat_map(Step::seats).map(|seat| seat.name.clone()).collect()
    }

    pub(crate) fn recast(&mut self, seating: &Seating) {
        let supervisor = self.supervisor.iter_mut().map(|it| &mut it.seat);
        let seats = self.steps.iter_mut().flat_map(Step::seats_mut).chain(supervisor);
        seats.for_each(|seat| seat.recast(seating));
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) id: String,
    pub(crate) kind: StepKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) about: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) gate: String,
    /// Already rendered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) prompt: String,
    pub(crate) needs: Vec<StepIndex>,
    /// Its step is an ancestor of this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) when: Option<When>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) writes: Vec<String>,
    /// With the repository's own globs and the ticket's tests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protect: Vec<String>,
    /// Steps whose changed files are protected too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protect_from: Vec<StepIndex>,
    pub(crate) consumes: Vec<StepIndex>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) send_back: Option<SendBack>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) max_returns: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) implicit: bool,
}

/// A step's timeout is already in its seats' profiles and its commands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepKind {
    Agent {
        seat: Seat,
        access: Access,
        reply: Option<Contract>,
        require_repro: bool,
    },
    /// Named after its step.
    Run(Check),
    /// Never empty.
    Checks(Vec<Check>),
    /// `agree` is from 1 to the number of seats, and `access` is never `Write`.
    Panel {
        seats: Vec<Seat>,
        access: Access,
        agree: usize,
        synthesise: bool,
        require_repro: bool,
    },
    Ask(String),
    /// The seat writes tests against the change.
    Challenge(Seat),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// Such as `builder`, or `reviewers.2` in a panel of several.
    pub(crate) name: String,
    pub(crate) profile: WorkerProfile,
}

/// Who takes over these seats, by name.
pub(crate) type Seating = BTreeMap<String, WorkerProfile>;

impl Seat {
    pub(crate) fn recast(&mut self, seating: &Seating) {
        seating.get(&self.name).into_iter().for_each(|profile| self.profile = profile.clone());
    }
}

/// The form that an agent's answer must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Contract {
    Findings,
    Requirements,
    Resolutions,
    Gaps,
    Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct When {
    pub(crate) step: StepIndex,
    pub(crate) passed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SendBack {
    /// Ancestors, or the step itself.
    pub(crate) to: Vec<StepIndex>,
    /// Tries, the first included.
    pub(crate) rounds: u32,
    pub(crate) by: Decider,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decider {
    #[default]
    Rule,
    Judge,
    Supervisor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Supervisor {
    pub(crate) seat: Seat,
    /// Already rendered.
    pub(crate) prompt: String,
    /// Absent for what the graph can need, plus 3.
    pub(crate) visits: Option<u32>,
    pub(crate) session: bool,
}

impl Step {
    /// A step with no optional key.
    pub(crate) fn new(id: &str, kind: StepKind, needs: Vec<StepIndex>) -> Self {
        Self {
            id: id.to_owned(),
            kind,
            about: String::new(),
            gate: String::new(),
            prompt: String::new(),
            consumes: needs.clone(),
            needs,
            when: None,
            optional: false,
            writes: Vec::new(),
            protect: Vec::new(),
            protect_from: Vec::new(),
            send_back: None,
            max_returns: None,
            implicit: false,
        }
    }

    pub(crate) fn seats(&self) -> &[Seat] {
        match &self.kind {
            StepKind::Agent { seat, .. } | StepKind::Challenge(seat) => std::slice::from_ref(seat),
            StepKind::Panel { seats, .. } => seats,
            _ => &[],
        }
    }

    pub(crate) fn seats_mut(&mut self) -> &mut [Seat] {
        match &mut self.kind {
            StepKind::Agent { seat, .. } | StepKind::Challenge(seat) => std::slice::from_mut(seat),
            StepKind::Panel { seats, .. } => seats,
            _ => &mut [],
        }
    }

    pub(crate) fn commands(&self) -> &[Check] {
        match &self.kind {
            StepKind::Run(command) => std::slice::from_ref(command),
            StepKind::Checks(checks) => checks,
            _ => &[],
        }
    }

    pub(crate) fn access(&self) -> Option<Access> {
        match self.kind {
            StepKind::Agent { access, .. } | StepKind::Panel { access, .. } => Some(access),
            StepKind::Challenge(_) => Some(Access::Scratch),
            _ => None,
        }
    }

    pub(crate) fn is_ask(&self) -> bool {
        matches!(self.kind, StepKind::Ask(_))
    }

    pub(crate) fn is_a_challenge(&self) -> bool {
        matches!(self.kind, StepKind::Challenge(_))
    }

    /// The steps that it sends work back to.
    pub(crate) fn targets(&self) -> &[StepIndex] {
        self.send_back.as_ref().map_or(&[], |edge| &edge.to)
    }

    pub(crate) fn is_builder(&self) -> bool {
        self.access() == Some(Access::Write)
    }

    pub(crate) fn contract(&self) -> Option<Contract> {
        match self.kind {
            StepKind::Agent { reply, .. } => reply,
            StepKind::Panel { .. } => Some(Contract::Findings),
            _ => None,
        }
    }
}
