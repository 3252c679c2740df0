//! The lines beside a workflow's steps, which show where each step can send work back to.

use std::collections::BTreeMap;

use crate::view::StepRow;

/// More would leave no room for the names. The plan card lists every way back.
const MOST_LANES: usize = 3;

/// One piece for each row, all of one width. A loop's lane is outside those of the loops in it.
pub(super) fn rails(steps: &[StepRow]) -> Vec<String> {
    let mut senders: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (row, step) in steps.iter().enumerate() {
        let earlier = step.back_to.iter().filter(|target| **target < row);
        earlier.for_each(|target| senders.entry(*target).or_default().push(row));
    }
    // Targets with the same senders share a line.
    let mut targets: BTreeMap<&[usize], Vec<usize>> = BTreeMap::new();
    senders.iter().for_each(|(target, rows)| targets.entry(rows).or_default().push(*target));
    let mut loops: Vec<_> =
        targets.iter().map(|(from, to)| (to[0], from[from.len() - 1], *from, to)).collect();
    loops.sort_by_key(|(first, last, ..)| last - first);

    let mut lanes = vec![vec![' '; steps.len()]; MOST_LANES];
    let mut arrows = vec![' '; steps.len()];
    for (first, last, from, to) in loops {
        let is_free = |lane: &&mut Vec<char>| lane[first..=last].iter().all(|cell| *cell == ' ');
        let Some(lane) = lanes.iter_mut().find(is_free) else { continue };
        lane[first..last].fill('│');
        from.iter().chain(to).for_each(|row| lane[*row] = '├');
        (lane[first], lane[last]) = ('╭', '╰');
        to.iter().for_each(|row| arrows[*row] = '→');
    }
    lanes.retain(|lane| lane.iter().any(|cell| *cell != ' '));
    let cells = |row: usize| lanes.iter().rev().map(move |lane| lane[row]);
    arrows.iter().enumerate().map(|(row, arrow)| piece(cells(row), *arrow)).collect()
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
    piece.extend((!piece.is_empty()).then_some(arrow));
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
