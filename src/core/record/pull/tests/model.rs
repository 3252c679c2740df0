//! What `docs/pull-requests.md` says must hold after a history.
//!
//! The record keeps running totals. The model keeps nothing, and uses none of the record's types:
//! it answers each question by reading the history again.

use std::collections::BTreeSet;

use super::history::{Answer, FIRST_BASE, Happening, Page};

/// All that has happened so far, oldest first.
#[derive(Clone, Copy)]
pub(super) struct Model<'a>(pub(super) &'a [Happening]);

impl<'a> Model<'a> {
    /// Returns the base that the card names now.
    pub(super) fn base(self) -> &'static str {
        let last_given = self.0.iter().rev().find_map(|happening| match happening {
            Happening::Resume { base, .. } => *base,
            _ => None,
        });
        last_given.unwrap_or(FIRST_BASE)
    }

    /// Whether the last answer is a yes to this very fix, and the base has stayed as its card named it.
    pub(super) fn is_approved(self) -> bool {
        let Some(answer) = self.last(|happening| matches!(happening, Happening::Answer(_))) else {
            return false;
        };
        let is_a_yes = matches!(
            self.0[answer],
            Happening::Answer(Answer::Approve | Answer::AcceptWithoutProof)
        );
        let shown_base = self.before(answer).base();
        is_a_yes
            && !self.0[answer..].contains(&Happening::Round)
            && (answer..=self.0.len()).all(|end| self.before(end).base() == shown_base)
    }

    /// Returns the title that the person last gave.
    pub(super) fn title(self) -> Option<&'static str> {
        self.0.iter().rev().find_map(|happening| match happening {
            Happening::Title(title) => Some(*title),
            _ => None,
        })
    }

    /// Returns the text that the person last gave for this push. An earlier push had its own.
    pub(super) fn body(self) -> Option<&'static str> {
        let this_round = self.since(|happening| *happening == Happening::Round);
        this_round.iter().rev().find_map(|happening| match happening {
            Happening::Body(body) => Some(*body),
            _ => None,
        })
    }

    /// Whether the forge has a pull request for the branch.
    pub(super) fn is_open(self) -> bool {
        self.0.contains(&Happening::Send)
    }

    /// Whether the first change and every fix since have been sent.
    pub(super) fn is_all_sent(self) -> bool {
        self.count(&Happening::Send) > self.rounds()
    }

    /// Counts the rounds of fixes that have begun.
    pub(super) fn rounds(self) -> usize {
        self.count(&Happening::Round)
    }

    /// Returns the branch's newest commit. Each push, whoever makes it, adds one.
    pub(super) fn head(self) -> String {
        format!("commit {}", self.count(&Happening::Push) + self.count(&Happening::TheirPush))
    }

    /// Returns the commit that the next fix goes on: our last one, or whatever others had pushed
    /// when its round began.
    pub(super) fn parent_of_the_next_fix(self) -> Option<String> {
        let position =
            self.last(|happening| matches!(happening, Happening::Push | Happening::Round))?;
        Some(self.before(position + 1).head())
    }

    /// Returns the failures that builders have seen, each as a commit and the name of a job.
    pub(super) fn failures_seen(self) -> BTreeSet<(String, String)> {
        let mut failures = BTreeSet::new();
        for position in self.positions(&Happening::Round) {
            let (commit, page) = self.before(position).last_page().expect("a round follows a look");
            for job in &page.failed_jobs {
                failures.insert((commit.clone(), (*job).to_owned()));
            }
        }
        failures
    }

    /// Returns the comments that have had a reply. They get it after the push, and not before.
    pub(super) fn comments_answered(self) -> BTreeSet<&'static str> {
        let mut comments = BTreeSet::new();
        for position in self.positions(&Happening::Round) {
            if self.0[position..].contains(&Happening::Send) {
                let (_, page) = self.before(position).last_page().expect("a round follows a look");
                comments.extend(&page.comments);
            }
        }
        comments
    }

    /// Returns the comments that the ending counts as left out.
    pub(super) fn comments_left_out(self) -> Vec<&'static str> {
        let Some((_, page)) = self.last_page() else { return Vec::new() };
        let answered = self.comments_answered();
        page.strangers_comments.iter().copied().filter(|id| !answered.contains(id)).collect()
    }

    /// Returns the jobs that have had their one rerun since we last pushed.
    pub(super) fn jobs_rerun(self) -> Vec<&'static str> {
        let mut jobs = Vec::new();
        for happening in self.since(|happening| *happening == Happening::Push) {
            if let Happening::Rerun(job) = happening {
                jobs.push(*job);
            }
        }
        jobs
    }

    /// Whether a note came after all was sent, so that only a new round can bring it to a builder.
    pub(super) fn has_an_unread_note(self) -> bool {
        let following = self.since(|happening| *happening == Happening::Send);
        self.is_all_sent()
            && following
                .iter()
                .any(|happening| matches!(happening, Happening::Resume { has_a_note: true, .. }))
    }

    /// Returns how much of the hour of CI is used.
    pub(super) fn waited_ms(self) -> u64 {
        self.looks().iter().map(|look| look.waited_ms).sum()
    }

    /// Returns for how long the forge is known to have shown what it shows now.
    pub(super) fn quiet_ms(self) -> Option<u64> {
        let looks = self.looks();
        let last = looks.last()?;
        let alike: Vec<_> = looks
            .iter()
            .rev()
            .take_while(|look| look.commit == last.commit && look.page == last.page)
            .collect();
        // The page may have appeared at the very end of the wait that first saw it.
        Some(alike.iter().rev().skip(1).map(|look| look.waited_ms).sum())
    }

    /// Returns what the forge last showed in this wait, and the commit that it was about.
    pub(super) fn last_page(self) -> Option<(String, &'a Page)> {
        self.looks().pop().map(|look| (look.commit, look.page))
    }

    /// Returns the looks of the current wait, which began when we last sent something or resumed.
    fn looks(self) -> Vec<Look<'a>> {
        let mut looks = Vec::new();
        for (position, happening) in self.0.iter().enumerate() {
            match happening {
                Happening::Send | Happening::Resume { .. } => looks.clear(),
                Happening::Look { page, waited_ms } => {
                    looks.push(Look {
                        commit: self.before(position).head(),
                        page,
                        waited_ms: *waited_ms,
                    });
                }
                _ => {}
            }
        }
        looks
    }

    fn before(self, position: usize) -> Self {
        Self(&self.0[..position])
    }

    fn last(self, picks: impl Fn(&Happening) -> bool) -> Option<usize> {
        self.0.iter().rposition(picks)
    }

    /// Returns what came after the last happening for which `picks` holds, or everything.
    fn since(self, picks: impl Fn(&Happening) -> bool) -> &'a [Happening] {
        match self.last(picks) {
            Some(position) => &self.0[position + 1..],
            None => self.0,
        }
    }

    fn positions(self, happening: &Happening) -> Vec<usize> {
        (0..self.0.len()).filter(|position| self.0[*position] == *happening).collect()
    }

    fn count(self, happening: &Happening) -> usize {
        self.positions(happening).len()
    }
}

struct Look<'a> {
    commit: String,
    page: &'a Page,
    waited_ms: u64,
}
