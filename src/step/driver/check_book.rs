//! The checks that can be run, and what is known of each besides its result.

use std::collections::{BTreeMap, HashMap};

use crate::protocol::{Check, Project, SetupFault, TreeId};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CheckBook {
    /// As last detected, but with every check that was ever required still in it.
    pub(super) project: Project,
    /// As they stood at the start or as a person gave them: all that `--allow checks` covers.
    vouched_for: Vec<Check>,
    inspected: bool,
    /// The output of each check whose latest run failed.
    pub(super) failures: BTreeMap<String, String>,
    pub(super) setup_faults: BTreeMap<String, SetupFault>,
    /// Whether each check that was run on the starting tree passed there.
    pub(super) baselines: BTreeMap<String, bool>,
    failed_tries: HashMap<(String, TreeId), u32>,
    /// The paths whose change voided the last results.
    pub(super) stale_by: Option<String>,
    /// How many check runs in a row have rewritten tracked files.
    pub(super) rewrites: u32,
    pub(super) install_offered: bool,
    /// A check was cancelled, so a standing approval must not start it again at once.
    pub(super) held: bool,
}

impl CheckBook {
    /// Takes in a new detection. It can add requirements, and never drop one.
    pub(super) fn detected(&mut self, project: &Project) {
        let earlier = std::mem::replace(&mut self.project, project.clone());
        if !std::mem::replace(&mut self.inspected, true) {
            self.vouched_for = project.checks.clone();
        }
        for check in earlier.checks.into_iter().filter(|it| earlier.required.contains(&it.name)) {
            self.require(Check { body: None, ..check });
        }
    }

    pub(super) fn add(&mut self, check: Check) {
        self.vouched_for.push(check.clone());
        self.require(check);
    }

    fn require(&mut self, check: Check) {
        if !self.project.required.contains(&check.name) {
            self.project.required.push(check.name.clone());
        }
        if self.find(&check.name).is_none() {
            self.project.checks.push(check);
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<&Check> {
        self.project.checks.iter().find(|check| check.name == name)
    }

    pub(super) fn is_vouched_for(&self, check: &Check) -> bool {
        self.vouched_for.contains(check)
    }

    pub(super) fn failed(&mut self, name: &str, tree: Option<TreeId>, output: &str) {
        self.failures.insert(name.to_owned(), output.to_owned());
        if let Some(tree) = tree {
            *self.failed_tries.entry((name.to_owned(), tree)).or_default() += 1;
        }
    }

    /// Which try a pass on `tree` was.
    pub(super) fn tries(&self, name: &str, tree: Option<TreeId>) -> u32 {
        1 + tree.and_then(|tree| self.failed_tries.get(&(name.to_owned(), tree))).unwrap_or(&0)
    }
}
