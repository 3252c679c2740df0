//! Both drivers and the gate in a scripted world, where a test of a rule takes milliseconds.

mod effects;
mod faults;
mod flow;
mod gate;
mod resume;
mod rules;
mod step;
mod world;
