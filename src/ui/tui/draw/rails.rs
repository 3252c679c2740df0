//! The lines beside a workflow's steps, which show where each step can send work back to.

use std::collections::BTreeMap;

use crate::view::StepRow;

/// More would leave no room for the names. The plan card lists every way back.
const MAX_LANES: usize = 3;

/// A way back from some steps to earlier ones, drawn as one line.
struct Loop {
    /// The rows that can send work back, in order.
    senders: Vec<usize>,
    /// The rows that they can send it to, in order.
    targets: Vec<usize>,
}

impl Loop {
    fn first(&self) -> usize {
        self.targets[0]
    }

    fn last(&self) -> usize {
        self.senders[self.senders.len() - 1]
    }

    fn draw(&self, lane: &mut [char]) {
        lane[self.first()..self.last()].fill('│');
        for &row in self.senders.iter().chain(&self.targets) {
            lane[row] = '├';
        }
        lane[self.first()] = '╭';
        lane[self.last()] = '╰';
    }
}

/// The piece to draw before each step, all of one width. A loop's lane is outside those of the
/// loops in it.
pub(super) fn rails(steps: &[StepRow]) -> Vec<String> {
    let mut lanes = vec![vec![' '; steps.len()]; MAX_LANES];
    let mut arrows = vec![' '; steps.len()];
    for way_back in loops(steps) {
        let rows = way_back.first()..=way_back.last();
        let Some(lane) = lanes.iter_mut().find(|lane| is_blank(&lane[rows.clone()])) else {
            continue;
        };
        way_back.draw(lane);
        for &row in &way_back.targets {
            arrows[row] = '→';
        }
    }
    lanes.retain(|lane| !is_blank(lane));
    let cells = |row: usize| lanes.iter().rev().map(move |lane| lane[row]);
    arrows.iter().enumerate().map(|(row, arrow)| piece(cells(row), *arrow)).collect()
}

/// The loops among `steps`, the shortest first.
fn loops(steps: &[StepRow]) -> Vec<Loop> {
    let mut senders_of: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (row, step) in steps.iter().enumerate() {
        for &target in step.back_to.iter().filter(|target| **target < row) {
            senders_of.entry(target).or_default().push(row);
        }
    }

    // Targets with the same senders share a line.
    let mut targets_of: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (target, senders) in senders_of {
        targets_of.entry(senders).or_default().push(target);
    }

    let mut loops: Vec<_> =
        targets_of.into_iter().map(|(senders, targets)| Loop { senders, targets }).collect();
    loops.sort_by_key(|way_back| way_back.last() - way_back.first());
    loops
}

fn is_blank(cells: &[char]) -> bool {
    cells.iter().all(|cell| *cell == ' ')
}

/// Joins a row's corners up with its step, across the lanes between them.
fn piece(cells: impl Iterator<Item = char>, arrow: char) -> String {
    let mut piece = String::new();
    for cell in cells {
        piece.push(match cell {
            _ if !piece.contains(['╭', '├', '╰']) => cell,
            ' ' => '─',
            '╭' => '┬',
            '╰' => '┴',
            _ => cell,
        });
    }
    if !piece.is_empty() {
        piece.push(arrow);
    }
    piece
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Mark;

    fn drawn(back_to: &[&[usize]]) -> Vec<String> {
        let step =
            |to: &&[usize]| StepRow { back_to: to.to_vec(), ..StepRow::new(Mark::Pending, "") };
        rails(&back_to.iter().map(step).collect::<Vec<_>>())
    }

    #[test]
    fn a_loop_inside_another_gets_the_inner_lane() {
        let rows = drawn(&[&[0], &[0], &[], &[2], &[0], &[]]);
        assert_eq!(rows, ["╭─→", "├─ ", "│╭→", "│╰ ", "╰─ ", "   "]);
        assert_eq!(drawn(&[&[], &[], &[0, 1]]), ["╭→", "├→", "╰ "]);
        assert_eq!(drawn(&[&[], &[1]]), ["", ""]);
    }
}
