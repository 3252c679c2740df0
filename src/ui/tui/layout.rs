//! Where each part goes. Drawing and scrolling both ask here, so they agree on every size.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect, Size};
use unicode_width::UnicodeWidthStr;

use super::prompt::Prompt;
use super::state::{Pane, State};
use crate::protocol::Effect;

/// The smallest window in which the screen is drawn.
pub(super) const SMALLEST: Size = Size::new(40, 12);
/// The least that is worth a frame of its own.
const LEAST_HEIGHT: u16 = 6;
/// From this many columns on, a card stands beside its diff.
const SIDE_BY_SIDE: u16 = 110;
/// The least width at which several outputs stand side by side.
const OUTPUT_WIDTH: u16 = 36;
/// What leads to the choices that are not in sight.
pub(super) const MORE: &str = "more…";

/// Below this size a card cannot be read, so it cannot be answered.
pub(super) fn is_too_small(size: Size) -> bool {
    size.width < SMALLEST.width || size.height < SMALLEST.height
}

/// The inside of a frame.
pub(super) fn text_area(frame: Rect) -> Rect {
    frame.inner(Margin::new(2, 1))
}

/// The place of each part of the screen.
pub(super) struct Areas {
    pub(super) header: Rect,
    pub(super) sidebar: Rect,
    pub(super) pane: Rect,
    /// The diff of a card or a step, where there is room for it too.
    pub(super) companion: Option<Rect>,
    /// Under the transcript, the output of a command that is running.
    pub(super) output: Option<Rect>,
    /// In the Output pane, a frame for each output.
    pub(super) output_frames: Vec<Rect>,
    /// The approval page's address, which is never cut.
    pub(super) address: Rect,
    pub(super) choices: Rect,
    pub(super) line: Rect,
    pub(super) status: Rect,
}

impl Areas {
    /// Lays the screen out for `state`.
    pub(super) fn of(state: &State) -> Self {
        let Size { width, height } = state.size;
        let prompt = state.front_prompt();
        let choices = prompt.map_or(1, |prompt| chip_rows(prompt, width).len() as u16);
        let line = prompt.map_or(1, |prompt| line_height(prompt, width).min(height / 3));
        let address_length = state.view.page.as_ref().map_or(0, |address| address.len() as u16);
        let address = address_length.div_ceil(width.max(1));
        let rows = [Length(1), Fill(1), Length(address), Length(choices), Length(line), Length(1)];
        let [header, body, address, choices, line, status] =
            Layout::vertical(rows).areas(state.size.into());

        let outputs =
            if state.pane == Pane::Output { state.outputs.iter().count() as u16 } else { 0 };
        let [sidebar, main] =
            Layout::horizontal([Length(sidebar_width(state, outputs)), Fill(1)]).areas(body);
        let (mut pane, companion) = with_companion(state, main);
        let mut output = None;
        if state.pane == Pane::Chat && state.help.is_none() && state.has_output_to_watch() {
            let [above, below] = Layout::vertical([Fill(2), Fill(3)]).areas(main);
            pane = above;
            output = Some(below);
        }
        let output_frames = output_frames(pane, outputs);
        Self {
            header,
            sidebar,
            pane,
            companion,
            output,
            output_frames,
            address,
            choices,
            line,
            status,
        }
    }
}

fn sidebar_width(state: &State, outputs: u16) -> u16 {
    let wants_width = state.pane == Pane::Diff || outputs > 1 || state.help.is_some();
    let has_a_diff = state.pane == Pane::Chat
        && state.prompt.as_ref().is_some_and(|prompt| prompt.card.diff.is_some());
    match state.size.width {
        // The room goes to the code. The Step pane has the timeline.
        ..200 if has_a_diff => 0,
        160.. if state.pane != Pane::Diff => 40,
        110.. => 32,
        76.. if !wants_width => 26,
        _ => 0,
    }
}

/// Shares `pane` out among `count` outputs.
fn output_frames(pane: Rect, count: u16) -> Vec<Rect> {
    if count <= 1 {
        return vec![pane; count.into()];
    }
    let shares = (0..count).map(|_| Fill(1));
    let layout = if pane.width / count >= OUTPUT_WIDTH {
        Layout::horizontal(shares)
    } else {
        Layout::vertical(shares)
    };
    // Several outputs each have a frame, under the line that names the panes.
    let under_tabs = Rect { y: pane.y + 1, height: pane.height.saturating_sub(1), ..pane };
    layout.split(under_tabs).to_vec()
}

/// Splits `main` into the pane and, where there is a diff and room for it, that diff.
fn with_companion(state: &State, main: Rect) -> (Rect, Option<Rect>) {
    let (pager, has_a_diff) = match state.pane {
        _ if state.help.is_some() => return (main, None),
        Pane::Chat => {
            (&state.chat, state.prompt.as_ref().is_some_and(|prompt| prompt.card.diff.is_some()))
        }
        Pane::Step => (&state.step, state.shown_step().is_some_and(|step| step.diff.is_some())),
        _ => return (main, None),
    };
    if !has_a_diff {
        return (main, None);
    }

    let mut effects = state.prompt.iter().flat_map(|prompt| &prompt.card.runs);
    let calls_a_worker =
        effects.any(|effect| matches!(effect, Effect::Work(_) | Effect::Challenge(_)));
    let needed = pager.height(text_area(main).as_size()) + 2;
    let layout = if main.width >= SIDE_BY_SIDE {
        Layout::horizontal([Fill(2), Fill(3)])
    } else if main.height >= needed + LEAST_HEIGHT {
        Layout::vertical([Length(needed.max(main.height / 2)), Fill(1)])
    } else if main.height >= 3 * LEAST_HEIGHT && state.pane == Pane::Chat && !calls_a_worker {
        // The card gives up some room, unless it calls an agent: a prompt matters more than a diff.
        Layout::vertical([Fill(3), Fill(2)])
    } else {
        return (main, None);
    };
    let [pane, companion] = layout.areas(main);
    (pane, Some(companion))
}

/// The labels of the likely choices and of `more…`, in as many rows as they need.
pub(super) fn chip_rows(prompt: &Prompt, width: u16) -> Vec<Vec<&'static str>> {
    let (likely, others) = prompt.card.choices.split_at(prompt.likely());
    let mut labels: Vec<_> = likely.iter().map(|choice| choice.word.spelling()).collect();
    if !others.is_empty() {
        labels.push(MORE);
    }

    let mut rows = Vec::new();
    let mut row = Vec::new();
    let mut used = 0;
    for label in labels {
        let needed = label.width() + " []".len();
        if used + needed > width.into() {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        row.push(label);
        used += needed;
    }
    rows.push(row);
    rows
}

/// The height of the answer's line: enough for its text, up to a limit beyond which it scrolls.
fn line_height(prompt: &Prompt, width: u16) -> u16 {
    const MOST: usize = 12;
    let room = usize::from(width).saturating_sub(4).max(1);
    let lines = prompt.line.lines().iter().take(MOST);
    let wrapped = lines
        .map(|line| textwrap::wrap(&line[..line.floor_char_boundary(MOST * room)], room).len());
    wrapped.sum::<usize>().clamp(1, MOST) as u16
}
