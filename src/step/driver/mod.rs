//! The step loop as a state machine, which the runner drives through [`StepDriver`].
//!
//! ```text
//! Evaluate ─▶ Assess ─▶ Propose ─▶ Review ─▶ Execute ─▶ Settle ─▶ Evaluate …
//!     └─▶ Recover          ▲          ├────▶ Inform  ─────▲
//!                          └─ a word ─┴────▶ ActOn   ─────┘
//! ```
//!
//! A [`StepLoop`] is the record and the phase. Only `apply` moves it, and the rules (`next`,
//! `candidate`) and the cards are functions of it. The [`Tracer`] watches it, and no rule reads that.

mod apply;
mod candidate;
mod cards;
mod choices;
mod ending;
mod metrics;
mod next;
mod particulars;
mod planning;
mod prompt;
mod question;
mod reasons;
mod step_loop;
mod trace_lines;
mod tracer;
mod view;
mod worktree;

use serde_json::Value;

use self::step_loop::StepLoop;
use self::tracer::Tracer;
use crate::core::{Driver, Next};
use crate::protocol::{Entry, Setup, StepSetup};
use crate::view::View;

/// The driver of `dev-agent run`: the step loop, and the tracer that watches it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StepDriver {
    run: StepLoop,
    tracer: Tracer,
}

impl StepDriver {
    pub(crate) fn new(setup: &Setup, options: &StepSetup) -> Self {
        Self { run: StepLoop::new(setup, options), tracer: Tracer::default() }
    }
}

impl Driver for StepDriver {
    fn apply(&mut self, entry: &Entry) {
        self.tracer.before(entry, &self.run);
        self.run.apply(entry);
        self.tracer.after(entry, &self.run);
    }

    fn view(&self) -> View {
        view::draw(&self.run)
    }

    fn next(&self) -> Next {
        match next::choose(&self.run) {
            Some(next) => next,
            None => Next::End(ending::ending(&self.run, &self.tracer.metrics)),
        }
    }

    fn take_trace(&mut self) -> Vec<Value> {
        self.tracer.take()
    }
}
