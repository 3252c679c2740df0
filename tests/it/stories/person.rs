//! What the person does to files and to git: in the checkout at any moment, and in a workflow's worktree
//! while that is paused.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::invariants::{Lines, lines_in};
use super::project::{LIBRARY, RIGHT, WRONG, append};

/// Keeps both sides of each conflict.
const RESOLVE: &str = r#"for file in $(git diff --name-only --diff-filter=U); do
    text=$(grep -v '^[<=>]\{7\}' $file); echo "$text" >$file; git add $file; done"#;

/// A script that commits everything in the folder.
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
}

#[derive(Clone, Copy)]
enum Habit {
    /// Adds this text to that file.
    Write(&'static str, &'static str),
    Delete(&'static str),
    Run(&'static str),
    Switch,
    Stash(&'static str),
    /// Fixes the check, and takes the fix back.
    Try,
}

const HABITS: [Habit; 17] = [
    Habit::Write("A note.", "notes.txt"),
    Habit::Write("A remark.", "work.txt"),
    Habit::Write("A new file.", "ideas.txt"),
    Habit::Write("A rule.", "guarded/rules.txt"),
    Habit::Write("A new rule.", "guarded/more.txt"),
    Habit::Write("An ignored file.", "settings.local"),
    Habit::Write("A new ignored file.", "new.local"),
    Habit::Write("# A setting.", ".env"),
    Habit::Delete("notes.txt"),
    Habit::Delete("work.txt"),
    Habit::Delete("ideas.txt"),
    Habit::Delete("dev.local"),
    Habit::Write(RIGHT, "add.sh"),
    Habit::Write(WRONG, "add.sh"),
    Habit::Write(LIBRARY, "lib.sh"),
    Habit::Run(COMMIT),
    Habit::Run("git commit -qam Mine"),
];
const DETOURS: [Habit; 4] =
    [Habit::Switch, Habit::Stash("git stash -q"), Habit::Stash("git stash -qu"), Habit::Try];

/// The developer in a story, who chooses what to do from a few habits.
pub struct Person {
    pub lines: Lines,
    /// Only a few, since a fault tends to need the same thing done at the right time.
    habits: Vec<Habit>,
    /// How to take back what they have begun, such as a stash.
    detours: Vec<Action>,
}

impl Person {
    /// Draws the person's habits from `rng`.
    pub fn new(rng: &mut Rng) -> Self {
        let mut habits = rng.choose_multiple(HABITS, 5);
        habits.extend(rng.choice(DETOURS));
        Self { lines: Lines::default(), habits, detours: Vec::new() }
    }

    /// Chooses one of the person's habits, and returns the script for it.
    pub fn act(&mut self, rng: &mut Rng, place: &Place<'_>) -> Action {
        let habit = *rng.choice(&self.habits).unwrap();
        self.follow(habit, place)
    }

    /// Chooses something that [`Self::come_back`] later takes back, such as a stash.
    pub fn take_detour(&mut self, rng: &mut Rng, place: &Place<'_>) -> Action {
        self.follow(rng.choice(DETOURS).unwrap(), place)
    }

    fn follow(&mut self, habit: Habit, place: &Place<'_>) -> Action {
        let (script, way_back) = match habit {
            Habit::Write(text, path) => {
                // What is ignored in a worktree goes with it.
                let is_ignored = path.ends_with(".local") || path == ".env";
                let path = if is_ignored && !place.is_checkout { "notes.txt" } else { path };
                (append(&self.lines.sign(text, place.is_checkout), path), None)
            }
            Habit::Delete(path) => {
                self.lines.deleted.extend(lines_in(&place.folder.join(path)));
                (format!("rm -f {path}"), None)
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
        if let Some(script) = way_back {
            self.detours.push(Action { folder: place.folder.to_owned(), script });
        }
        Action { folder: place.folder.to_owned(), script }
    }

    /// Returns the script that ends the latest detour, if its folder still exists.
    pub fn come_back(&mut self) -> Option<Action> {
        self.detours.pop().filter(|way_back| way_back.folder.exists())
    }
}

/// What `docs/landing.md` tells a person to do in the worktree after a conflict.
pub fn merge_by_hand(branch: &str) -> String {
    format!("{COMMIT}; git merge -q --no-edit {branch};\n{RESOLVE}; git commit -q --no-edit")
}
