//! Pairing each old test with the new test that it has become.

use std::collections::{HashMap, VecDeque};

use crate::checks::syntax::Test;
use crate::protocol::Concern;

/// How much of its text a test must keep to be the same one under another name.
const LIKENESS: f64 = 0.6;
/// Past this many pairs of tests, only an exact copy counts as a rename.
const PAIRS_COMPARED: usize = 100_000;

/// A test, and the file that it is in.
pub(crate) struct LocatedTest {
    pub(crate) path: String,
    pub(crate) test: Test,
    /// Its text, without its name and its layout.
    pub(super) body: String,
}

impl LocatedTest {
    pub(super) fn new(path: &str, test: Test) -> Self {
        let body = test.lines.iter().map(|line| line.key.as_str()).collect();
        Self { path: path.to_owned(), test, body }
    }

    /// Points `concern` at this test.
    pub(crate) fn locate(&self, concern: Concern) -> Concern {
        concern.at(&self.path, Some(self.test.item.line))
    }
}

/// A test of the base, and the new test that it has become.
pub(crate) struct OldTest {
    pub(crate) original: LocatedTest,
    pub(crate) successor: Option<LocatedTest>,
}

impl OldTest {
    /// Its successor, if that has another text.
    pub(super) fn rewritten(&self) -> Option<&LocatedTest> {
        self.successor.as_ref().filter(|successor| successor.body != self.original.body)
    }

    /// Whether it has a successor of the same name.
    pub(crate) fn keeps_its_name(&self) -> bool {
        self.successor
            .as_ref()
            .is_some_and(|successor| successor.test.item.key == self.original.test.item.key)
    }
}

/// Gives each `old` test its successor among the `new`, and returns them with the new tests left
/// over.
pub(super) fn pair(
    old: Vec<LocatedTest>,
    new: Vec<LocatedTest>,
) -> (Vec<OldTest>, Vec<LocatedTest>) {
    let mut old: Vec<_> =
        old.into_iter().map(|original| OldTest { original, successor: None }).collect();
    let mut new: Vec<_> = new.into_iter().map(Some).collect();
    // The surest matches come first.
    pair_by(&mut old, &mut new, |one| format!("{}\0{}\0{}", one.path, one.test.name, one.body));
    pair_by(&mut old, &mut new, |one| format!("{}\0{}", one.path, one.test.name));
    pair_by(&mut old, &mut new, |one| one.body.clone());
    pair_by(&mut old, &mut new, |one| one.test.name.clone());
    let mut new = new.into_iter().flatten().collect();
    pair_by_likeness(&mut old, &mut new);
    (old, new)
}

fn pair_by(old: &mut [OldTest], new: &mut [Option<LocatedTest>], key: fn(&LocatedTest) -> String) {
    let mut waiting = HashMap::<String, VecDeque<usize>>::new();
    for (index, test) in new.iter().enumerate() {
        if let Some(test) = test {
            waiting.entry(key(test)).or_default().push_back(index);
        }
    }
    for test in old.iter_mut().filter(|test| test.successor.is_none()) {
        if let Some(index) = waiting.get_mut(&key(&test.original)).and_then(VecDeque::pop_front) {
            test.successor = new[index].take();
        }
    }
}

fn pair_by_likeness(old: &mut [OldTest], new: &mut Vec<LocatedTest>) {
    let unpaired: Vec<_> = old.iter_mut().filter(|test| test.successor.is_none()).collect();
    if unpaired.len() * new.len() > PAIRS_COMPARED {
        return;
    }
    for test in unpaired {
        let scores =
            new.iter().map(|other| strsim::sorensen_dice(&test.original.body, &other.body));
        let best = scores.enumerate().max_by(|(_, one), (_, other)| one.total_cmp(other));
        if let Some((index, score)) = best
            && score >= LIKENESS
        {
            test.successor = Some(new.remove(index));
        }
    }
}
