//! The record of a pull request agrees with a naive model of `docs/pull-requests.md`.
//!
//! `history` makes up what happens, `journal` plays that to the record, and `model` says what must
//! then hold. Each property compares the two after every happening.

mod history;
mod journal;
mod model;

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::history::{Happening, histories};
use self::journal::{NUMBER, Run};
use self::model::Model;
use super::PullLog;

fn after_each_happening(history: &[Happening], compare: impl Fn(&PullLog, Model<'_>)) {
    let mut run = Run::new();
    for (position, happening) in history.iter().enumerate() {
        run.play(happening, Model(&history[..position]));
        compare(&run.record.pull, Model(&history[..=position]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_yes_covers_one_fix_and_the_base_that_its_card_named(history in histories()) {
        after_each_happening(&history, |log, model| {
            let approved_base = log.accepted.as_ref().map(|proposal| proposal.route.base.as_str());
            assert_eq!(approved_base, model.is_approved().then_some(model.base()));
            assert_eq!(log.terms.as_ref().unwrap().route.base, model.base());
        });
    }

    #[test]
    fn a_persons_title_lasts_and_their_text_is_for_one_push(history in histories()) {
        after_each_happening(&history, |log, model| {
            assert_eq!(log.title.as_deref(), model.title());
            assert_eq!(log.body.as_deref(), model.body());
        });
    }

    #[test]
    fn each_round_goes_to_the_same_pull_request_on_top_of_what_others_pushed(
        history in histories(),
    ) {
        after_each_happening(&history, |log, model| {
            assert_eq!(log.request().map(|pull| pull.number), model.is_open().then_some(NUMBER));
            assert_eq!(log.rounds as usize, model.rounds());
            assert_eq!(log.is_published, model.is_all_sent());
            assert_eq!(log.tip, model.parent_of_the_next_fix());
            assert_eq!(log.has_begun(), model.0.contains(&Happening::Push));
        });
    }

    #[test]
    fn a_failure_counts_as_seen_only_on_the_commit_that_it_was_sent_for(history in histories()) {
        after_each_happening(&history, |log, model| {
            let failures: BTreeSet<_> = log.watch.tried.iter().cloned().collect();
            assert_eq!(failures, model.failures_seen());
        });
    }

    #[test]
    fn a_comment_counts_as_answered_only_after_the_push(history in histories()) {
        after_each_happening(&history, |log, model| {
            let answered: BTreeSet<_> = log.watch.answered.iter().map(String::as_str).collect();
            assert_eq!(answered, model.comments_answered());
            let left_out: Vec<_> = log.watch.left_out().into_iter().map(|comment| comment.id).collect();
            assert_eq!(left_out, model.comments_left_out());
        });
    }

    #[test]
    fn a_note_waits_for_the_next_round(history in histories()) {
        after_each_happening(&history, |log, model| {
            assert_eq!(log.watch.has_a_note, model.has_an_unread_note());
        });
    }

    #[test]
    fn each_push_of_ours_gets_reruns_of_its_own(history in histories()) {
        after_each_happening(&history, |log, model| {
            let jobs: Vec<_> = log.watch.reruns.iter().map(|job| job.name.as_str()).collect();
            assert_eq!(jobs, model.jobs_rerun());
        });
    }

    #[test]
    fn only_our_push_or_a_resume_renews_the_hour_and_any_news_ends_the_quiet(
        history in histories(),
    ) {
        after_each_happening(&history, |log, model| {
            assert_eq!(log.watch.waited_ms, model.waited_ms());
            let quiet_ms = log.watch.status.is_some().then_some(log.watch.quiet_ms);
            assert_eq!(quiet_ms, model.quiet_ms());
        });
    }
}
