//! Both drivers and the gate in a scripted world, where a test of a rule takes milliseconds.
//!
//! A test makes a `World` (`world`), which stands in for the runner and plays each effect
//! (`effects`). `rules` and `gate` try one rule at a time. `step`, `flow`, `faults` and `resume` check
//! what must hold in any run.

mod effects;
mod faults;
mod flow;
mod gate;
mod resume;
mod rules;
mod step;
mod world;
