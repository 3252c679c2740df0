//! The state machine, driven by bytes and a clock that the test moves.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use super::content::DiffPage;
use super::decode::Decoder;
use super::draw::draw;
use super::state::{Request, State};
use crate::diff::{Diff, DiffLine, FileDiff, Hunk};
use crate::protocol::{
    Action, Card, ChangeKind, Choice, FileChange, Id, Said, Section, Silence, Snapshot, Span, Tone,
    TreeId, Word,
};
use crate::text::Masker;
use crate::ui::feed::Feed;
use crate::view::{Annotation, Input, Mark, Review, Running, Side, StepRow, View};

const AWKWARD: &str = "a\u{202f}漢字👩‍👩‍👧‍👦e\u{301}\x1b[2J\u{202e}\t ";

struct Harness {
    state: State,
    decoder: Decoder,
    now: Instant,
}

impl Harness {
    fn showing(view: View) -> Self {
        let now = Instant::now();
        let mut harness =
            Self { state: State::new(Size::new(80, 24), now), decoder: Decoder::default(), now };
        harness.state.show(view, now);
        harness
    }

    /// At a card whose choices are showing.
    fn at(card: Card) -> Self {
        let mut harness = Self::showing(View { card: Some((Id(1), card)), ..View::default() });
        harness.screen();
        harness.pass(200);
        harness
    }

    fn pass(&mut self, ms: u64) {
        self.now += Duration::from_millis(ms);
        self.state.tick(self.now);
    }

    /// Types, and returns what the runner is told, apart from that the person is here.
    fn keys(&mut self, keys: &str) -> Vec<Input> {
        self.state.input_arrived(self.now);
        let events = self.decoder.push(keys.as_bytes()).into_iter().chain(self.decoder.give_up());
        for event in events {
            self.state.handle(event, self.now);
        }
        let sent = self.state.requests.drain(..).filter_map(|request| match request {
            Request::Send(input) if input != Input::Present => Some(input),
            _ => None,
        });
        sent.collect()
    }

    fn screen(&mut self) -> String {
        let mut buffer = Buffer::empty(self.state.size.into());
        draw(&self.state, &mut buffer);
        self.state.drawn(self.now);
        let rows = buffer.content.chunks(self.state.size.width.into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>() + "\n").collect()
    }

    fn load(&mut self, diff: &Diff) {
        let (span, annotations) = self.state.diffs.next_load(&self.state.view).unwrap();
        self.state.diffs.loaded(&span, DiffPage::new(Review::of(diff.clone()), annotations));
    }
}

fn card() -> Card {
    let likely = [Word::Approve, Word::Reject, Word::Stop].map(|word| Choice::likely(word, "help"));
    let others = [Word::Revise, Word::Undo].map(|word| Choice::other(word, "help"));
    let edit = Choice { draft: "Fix it".into(), ..Choice::other(Word::Edit, "help") };
    Card {
        title: "Title".into(),
        choices: [&likely[..], &others, &[edit]].concat(),
        ..Card::default()
    }
}

fn span() -> Span {
    let snapshot = |serial: u32| Snapshot { serial, tree: TreeId(serial.to_string()) };
    Span { from: snapshot(1), to: snapshot(2) }
}

fn diff(files: usize, lines: u32, text: &str) -> Diff {
    let line = |number| DiffLine {
        old: (number % 2 == 1).then_some(number),
        new: (number % 2 == 0).then_some(number),
        text: format!("{text} {number}"),
    };
    let header = format!("@@ -1,{lines} +1,{lines} @@");
    let file = |index| FileDiff {
        hunks: vec![Hunk { header: header.clone(), lines: (1..=lines).map(line).collect() }],
        ..FileDiff::new(FileChange {
            path: format!("{text}{index}"),
            kind: ChangeKind::Modified,
            added: 1,
            removed: 1,
        })
    };
    Diff { files: (0..files).map(file).collect(), truncated: false }
}

fn running(id: u32, label: &str) -> Running {
    Running {
        is_editing: false,
        is_transcribed: false,
        is_a_wait: false,
        id: Id(id),
        label: label.into(),
        is_landing: false,
        began_ms: 0,
        timeout_ms: Some(60_000),
    }
}

fn answer(word: Word, text: &str) -> Vec<Input> {
    vec![Input::Answer(Id(1), Said { word, text: text.into() })]
}

#[test]
fn keys_count_only_after_the_drawn_card_has_had_its_quiet() {
    let mut harness = Harness::showing(View { card: Some((Id(1), card())), ..View::default() });
    harness.pass(5000);
    assert_eq!(harness.keys("a\r"), []);
    for _held_key in 0..100 {
        assert!(!harness.screen().contains("[approve]"));
        harness.pass(199);
        assert_eq!(harness.keys("a\r"), []);
    }
    harness.pass(200);
    assert!(harness.screen().contains("[approve]"));
    assert_eq!(harness.keys("\r\r"), []);
    assert_eq!(harness.keys("a\ra\r"), answer(Word::Approve, ""));
}

#[test]
fn a_card_cannot_be_answered_before_its_diff_shows_or_in_a_tiny_window() {
    let mut harness = Harness::at(Card { diff: Some(span()), ..card() });
    assert_eq!(harness.keys("a\r"), []);
    harness.load(&diff(1, 2, "x"));
    harness.state.resize(Size::new(20, 5));
    harness.screen();
    harness.pass(200);
    assert_eq!(harness.keys("a\r"), []);
    harness.state.resize(Size::new(80, 24));
    harness.screen();
    harness.pass(200);
    assert_eq!(harness.keys("a\r"), answer(Word::Approve, ""));
}

#[test]
fn words_prefixes_and_arrows_select() {
    for (keys, expected) in [
        ("r\r", answer(Word::Reject, "")),
        ("QUIT\r", answer(Word::Stop, "")),
        ("u\r", answer(Word::Undo, "")),
        ("\x1b[C\r", answer(Word::Approve, "")),
        ("\x1b[C\x1b[C why? [1]\r", answer(Word::Reject, "why? [1]")),
        ("rev\rone\x1b\rtwo\r", answer(Word::Revise, "one\ntwo")),
        ("\x1b[D\r now\r", answer(Word::Edit, "Fix it now")),
        ("r \x1b[200~a\rb\x1b[201~\r", answer(Word::Reject, "a\nb")),
        ("\x04", vec![Input::Silent(Id(1), Silence::Closed)]),
        ("re\r", vec![]),
        ("aaa\r", vec![]),
        ("a bit more\r", answer(Word::Revise, "a bit more")),
        ("\x1b[200~a\r\x1b[201~\r", vec![]),
        ("r \x01\x1b[200~a\r\x1b[201~", vec![]),
        ("/a\r\r", vec![]),
    ] {
        assert_eq!(Harness::at(card()).keys(keys), expected, "{keys:?}");
    }
}

#[test]
fn a_habitual_letter_never_means_another_word() {
    let choices = [Word::Action(Action::AskUser), Word::Rerun].map(|word| Choice::likely(word, ""));
    for keys in ["a\r", "r\r"] {
        assert_eq!(Harness::at(Card { choices: choices.to_vec(), ..card() }).keys(keys), []);
    }
}

#[test]
fn a_card_with_no_choices_takes_any_text() {
    assert_eq!(Harness::at(Card::default()).keys("/a 1?\nb\r"), answer(Word::Text, "/a 1?\nb"));
}

#[test]
fn an_open_card_needs_no_timer_and_one_after_long_work_calls_back() {
    let mut harness = Harness::at(card());
    assert_eq!((harness.state.next_tick(), harness.state.requests.len()), (None, 0));
    harness.pass(10_000);
    harness.state.show(View { card: Some((Id(2), card())), ..View::default() }, harness.now);
    assert!(matches!(&harness.state.requests[..], [Request::Notify(title)] if title == "Title"));
}

#[test]
fn parallel_work_stands_side_by_side_and_keys_act_on_one_seat() {
    let running = vec![running(1, "left"), running(2, "right")];
    let mut harness = Harness::showing(View { running, ..View::default() });
    for (id, text) in [(1, "one"), (2, "two")] {
        harness.state.outputs.take_in(
            Id(id),
            Feed { bytes: text.into(), ..Feed::default() },
            &Masker::default(),
        );
    }
    harness.pass(7000);
    insta::assert_snapshot!(harness.screen());
    assert_eq!(harness.keys("\x1b[C+\x1b"), [Input::Extend(Id(2)), Input::Cancel(Id(2))]);
    assert_eq!(harness.keys("/x\r\x1b"), [], "Esc leaves the search first");
}

#[test]
fn every_line_of_a_huge_diff_can_be_reached_and_a_flag_stands_at_its_line() {
    let flag = Annotation {
        path: "f9".into(),
        line: Some(4998),
        side: Side::New,
        tone: Tone::Warning,
        lines: vec!["skips".into()],
        comment: None,
    };
    let mut harness = Harness::showing(View {
        whole_run: Some(span()),
        annotations: vec![flag],
        ..View::default()
    });
    harness.load(&diff(10, 5000, "f"));
    harness.keys("2}}}");
    assert!(harness.screen().contains("file 3/10"));
    harness.keys("\x1b[F");
    let screen = harness.screen();
    let mut lines = screen.lines().skip_while(|line| !line.contains("+ f 4998"));
    assert!(lines.nth(1).unwrap().contains("! ↑ skips") && screen.contains("+ f 5000"), "{screen}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_keys_at_any_size_draw_only_harmless_text(
        moves in prop::collection::vec(
            ("([1-5<>=?/ |{}\\[\\]\t\r]|r |漢|\x1b\\[[A-DFH]|\x1b\\[[56]~){0,5}", 1..170u16, 1..40u16), 1..6),
        has_card: bool,
    ) {
        let text = AWKWARD.repeat(6);
        let sections = vec![Section::quote(&text, &text), Section::new(&text, Tone::Bad, [&text])];
        let step = StepRow { detail: text.clone(), body: sections.clone(), diff: Some(span()), ..StepRow::new(Mark::Failed, &text) };
        let card = Card { title: text.clone(), sections: sections.clone(), diff: Some(span()), ..card() };
        let mut harness = Harness::showing(View {
            repo: text.clone().into(),
            task: text.clone(),
            progress: vec![text.clone()],
            steps: vec![step; 3],
            evidence: sections,
            whole_run: Some(span()),
            running: vec![running(2, &text), running(3, &text)],
            card: has_card.then_some((Id(1), card)),
            ..View::default()
        });
        harness.load(&diff(2, 4, &text));
        harness.state.outputs.take_in(Id(2), Feed { bytes: text.into(), ..Feed::default() }, &Masker::default());
        for (keys, width, height) in moves {
            harness.state.resize(Size::new(width, height));
            harness.screen();
            harness.pass(200);
            harness.keys(&keys);
            let harmful = harness.screen().find(['\x1b', '\t', '\u{202e}']);
            prop_assert_eq!(harmful, None);
        }
    }
}
