//! What the person does to files and to git, in the checkout or in the run's worktree.
//!
//! The docs say that two kinds of file are not kept, so the person makes neither: one that appears
//! while a check runs, which is taken for the check's, and an ignored one in a worktree.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::invariants::Lines;
use super::project::{LIBRARY, RIGHT, WRONG, append};

/// Keeps both sides of each conflict.
const RESOLVE: &str = r#"for file in $(git diff --name-only --diff-filter=U); do
    text=$(grep -v '^[<=>]\{7\}' $file); echo "$text" >$file; git add $file; done"#;

pub const COMMIT: &str = "git add -A; git commit -qm Mine";

/// A shell script, and the folder that it runs in.
pub struct Action {
    pub folder: PathBuf,
    pub script: String,
}

/// Where the person stands.
pub struct Place<'a> {
    pub folder: &'a Path,
    pub is_checkout: bool,
    /// The number of the check that is running in `folder`.
    pub check: Option<usize>,
}

/// Something that the person has begun and will take back, such as a stash.
struct Detour {
    way_back: Action,
    check: Option<usize>,
}

#[derive(Clone, Copy)]
enum Habit {
    /// Adds this text to that file.
    Write(&'static str, &'static str),
    Run(&'static str),
    Switch,
    Stash(&'static str),
    /// Fixes the check, and takes the fix back.
    Try,
}

const HABITS: [Habit; 11] = [
    Habit::Write("A note.", "notes.txt"),
    Habit::Write("A remark.", "work.txt"),
    Habit::Write("A new file.", "ideas.txt"),
    Habit::Write("A rule.", "guarded/rules.txt"),
    Habit::Write("A new rule.", "guarded/more.txt"),
    Habit::Write("An ignored file.", "settings.local"),
    Habit::Write(RIGHT, "add.sh"),
    Habit::Write(WRONG, "add.sh"),
    Habit::Write(LIBRARY, "lib.sh"),
    Habit::Run(COMMIT),
    Habit::Run("git commit -qam Mine"),
];
const DETOURS: [Habit; 4] =
    [Habit::Switch, Habit::Stash("git stash -q"), Habit::Stash("git stash -qu"), Habit::Try];

pub struct Person {
    pub lines: Lines,
    /// Only a few, since a fault tends to need the same thing done at the right time.
    habits: Vec<Habit>,
    detours: Vec<Detour>,
}

impl Person {
    pub fn new(rng: &mut Rng) -> Self {
        let mut habits = rng.choose_multiple(HABITS, 4);
        habits.extend(rng.choice(DETOURS));
        Self { lines: Lines::default(), habits, detours: Vec::new() }
    }

    pub fn act(&mut self, rng: &mut Rng, place: &Place<'_>) -> Action {
        let habit = *rng.choice(&self.habits).unwrap();
        self.follow(habit, place)
    }

    pub fn take_detour(&mut self, rng: &mut Rng, place: &Place<'_>) -> Action {
        self.follow(rng.choice(DETOURS).unwrap(), place)
    }

    fn follow(&mut self, habit: Habit, place: &Place<'_>) -> Action {
        let (script, way_back) = match habit {
            Habit::Write(text, path) => {
                let is_by_product = place.check.is_some() && !place.folder.join(path).exists();
                let stays_behind = !place.is_checkout && path.ends_with(".local");
                let path = if is_by_product || stays_behind { "notes.txt" } else { path };
                (append(&self.lines.sign(text), path), None)
            }
            Habit::Run(script) => (script.to_owned(), None),
            Habit::Switch if place.is_checkout => {
                let switch = "git switch -q side || git switch -qc side";
                (switch.to_owned(), Some("git switch -q main".to_owned()))
            }
            Habit::Stash(stash) => {
                // With nothing to stash, the top one is an older detour's.
                let name = format!("detour-{}", self.detours.len());
                let pop =
                    format!("git stash list -1 | grep -q {name} && git stash pop -q;\n{RESOLVE}");
                (format!("{stash} -m {name}"), Some(pop))
            }
            Habit::Switch | Habit::Try => {
                let take_back = r#"text=$(grep -v trial add.sh); echo "$text" >add.sh"#;
                (append(&format!("{RIGHT} # trial"), "add.sh"), Some(take_back.to_owned()))
            }
        };
        let here = |script| Action { folder: place.folder.to_owned(), script };
        self.detours.extend(way_back.map(|it| Detour { way_back: here(it), check: place.check }));
        here(script)
    }

    /// Ends the latest detour, unless that could make a file appear under the running `check`.
    pub fn come_back(&mut self, check: Option<usize>) -> Option<Action> {
        let detour = self.detours.pop_if(|detour| check.is_none() || detour.check == check)?;
        detour.way_back.folder.exists().then_some(detour.way_back)
    }
}

/// What `docs/landing.md` tells a person to do in the worktree after a conflict.
pub fn merge_by_hand(branch: &str) -> String {
    format!("{COMMIT}; git merge -q --no-edit {branch};\n{RESOLVE}; git commit -q --no-edit")
}
