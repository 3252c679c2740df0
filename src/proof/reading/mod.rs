//! What reading a change shows, with nothing run.

mod lineage;
mod sides;
mod special_case;

pub(super) use lineage::{Lineage, about, own_name};
pub(super) use sides::{ChangedFile, Sides, Version};
pub(super) use special_case::special_cases;
