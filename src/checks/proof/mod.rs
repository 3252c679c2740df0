//! The reasoning of a proof, with nothing run: the two sides of a change, what became of each test,
//! and what four sets of results come to.

mod lineage;
mod sides;
mod special_case;
#[cfg(test)]
mod tests;
mod weigh;

pub(crate) use lineage::Lineage;
pub(crate) use sides::{ChangedFile, Sides, Version};
pub(crate) use special_case::special_cases;
pub(crate) use weigh::{Runs, Weighing, conclude};
