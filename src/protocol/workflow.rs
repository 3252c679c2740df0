//! A workflow with its inputs filled in and its names resolved. A run stores this form, so that
//! resuming it depends on neither the file nor the parser.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use super::{Access, Check, WorkerProfile, is_default};

/// A position in [`Workflow::steps`].
pub(crate) type StepIndex = usize;

/// The steps of a workflow, and its supervisor if it has one.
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
    /// Returns the names of the seats that edit.
    pub(crate) fn builder_seats(&self) -> Vec<String> {
        let builders = self.steps.iter().filter(|step| step.is_builder());
        builders.flat_map(Step::seats).map(|seat| seat.name.clone()).collect()
    }

    /// Gives each seat that `seating` names its new profile.
    pub(crate) fn recast(&mut self, seating: &Seating) {
        for seat in self.steps.iter_mut().flat_map(Step::seats_mut) {
            seat.recast(seating);
        }
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.seat.recast(seating);
        }
    }
}

/// One step of a workflow: what it does, what it waits for, and where its failure goes.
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
    /// The condition for it to run, which is about one of its ancestors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) when: Option<When>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) writes: Vec<String>,
    /// The globs that it may not change, with the repository's own and the ticket's tests.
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

/// What a step does. Its timeout is already in its seats' profiles and its commands.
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

/// A named role in a workflow's team, and the agent that fills it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// Such as `builder`, or `reviewers.2` in a panel of several.
    pub(crate) name: String,
    pub(crate) profile: WorkerProfile,
}

/// Who takes over these seats, by name.
pub(crate) type Seating = BTreeMap<String, WorkerProfile>;

impl Seat {
    /// Takes the profile that `seating` has for this seat, if it has one.
    pub(crate) fn recast(&mut self, seating: &Seating) {
        if let Some(profile) = seating.get(&self.name) {
            self.profile = profile.clone();
        }
    }
}

/// The form that an agent's answer must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub(crate) enum Contract {
    Findings,
    Requirements,
    Resolutions,
    Gaps,
    Report,
}

/// The condition for a step to run: that an earlier one has passed, or that it has failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct When {
    pub(crate) step: StepIndex,
    pub(crate) passed: bool,
}

/// Where a step's failure sends the work, and how often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SendBack {
    /// Ancestors, or the step itself.
    pub(crate) to: Vec<StepIndex>,
    /// Tries, the first included.
    pub(crate) rounds: u32,
    pub(crate) by: Decider,
}

/// Who decides whether a failed step sends the work back.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub(crate) enum Decider {
    #[default]
    Rule,
    Judge,
    Supervisor,
}

/// The agent that a workflow consults when a step has failed.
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
    /// Makes a step that has none of the optional keys.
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

    /// Returns the seats that the step calls.
    pub(crate) fn seats(&self) -> &[Seat] {
        match &self.kind {
            StepKind::Agent { seat, .. } | StepKind::Challenge(seat) => std::slice::from_ref(seat),
            StepKind::Panel { seats, .. } => seats,
            _ => &[],
        }
    }

    /// Returns the seats that the step calls, to be changed.
    pub(crate) fn seats_mut(&mut self) -> &mut [Seat] {
        match &mut self.kind {
            StepKind::Agent { seat, .. } | StepKind::Challenge(seat) => std::slice::from_mut(seat),
            StepKind::Panel { seats, .. } => seats,
            _ => &mut [],
        }
    }

    /// Returns the commands that the step runs, each as a check.
    pub(crate) fn commands(&self) -> &[Check] {
        match &self.kind {
            StepKind::Run(command) => std::slice::from_ref(command),
            StepKind::Checks(checks) => checks,
            _ => &[],
        }
    }

    /// Returns what the step's agents may do to the tree, if it calls any.
    pub(crate) fn access(&self) -> Option<Access> {
        match self.kind {
            StepKind::Agent { access, .. } | StepKind::Panel { access, .. } => Some(access),
            StepKind::Challenge(_) => Some(Access::Scratch),
            _ => None,
        }
    }

    /// Whether the step asks a person.
    pub(crate) fn is_ask(&self) -> bool {
        matches!(self.kind, StepKind::Ask(_))
    }

    /// Whether the step has an agent write tests against the change.
    pub(crate) fn is_a_challenge(&self) -> bool {
        matches!(self.kind, StepKind::Challenge(_))
    }

    /// Returns the steps that it sends work back to.
    pub(crate) fn targets(&self) -> &[StepIndex] {
        match &self.send_back {
            Some(send_back) => &send_back.to,
            None => &[],
        }
    }

    /// Whether the step's agent may edit the tree.
    pub(crate) fn is_builder(&self) -> bool {
        self.access() == Some(Access::Write)
    }

    /// Returns the form that the answers of the step's agents must have.
    pub(crate) fn contract(&self) -> Option<Contract> {
        match self.kind {
            StepKind::Agent { reply, .. } => reply,
            StepKind::Panel { .. } => Some(Contract::Findings),
            _ => None,
        }
    }
}
