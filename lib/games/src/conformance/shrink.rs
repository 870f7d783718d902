//! Shortens the line that shows a fault. `spar doctor` runs this, so it cannot come from a testing crate.

use super::fault::Fault;
use crate::Action;

/// Roughly the moves that may be played, so that a long game on a large board still gets its answer soon.
const BUDGET: usize = 20_000_000;

/// Leaves out runs of moves, the longest first, for as long as `check` still finds the same kind of fault. That takes
/// whole turns out of a line that is too long to try every pair of moves.
pub(super) fn shrink_by_runs(
    mut fault: Fault,
    cost_per_move: usize,
    check: &dyn Fn(&[Action]) -> Result<(), Fault>,
) -> Fault {
    /// Every length up to this is tried, because a round of turns may have any of them.
    const SHORT_RUN: usize = 24;
    let mut spent = 0;
    let mut run = fault.line.len();
    while run > 0 {
        let mut first = 0;
        while first + run <= fault.line.len() && spent < BUDGET {
            let line = [&fault.line[..first], &fault.line[first + run..]].concat();
            spent += line.len() * cost_per_move;
            match check(&line) {
                Err(shorter) if shorter.is_same_kind(&fault) => fault = shorter,
                _ => first += run.div_ceil(SHORT_RUN),
            }
        }
        run = if run > SHORT_RUN { (run / 2).max(SHORT_RUN) } else { run - 1 };
    }
    fault
}

/// Leaves out moves, one or two at a time, for as long as `check` still finds the same kind of fault.
pub(super) fn shrink(
    mut fault: Fault,
    cost_per_move: usize,
    check: &dyn Fn(&[Action]) -> Result<(), Fault>,
) -> Fault {
    let mut spent = 0;
    'shorter: while spent < BUDGET {
        let length = fault.line.len();
        let pairs = (0..length).flat_map(|gap| (0..length - gap).map(move |first| [first, first + gap]));
        for left_out in pairs {
            let kept = (0..length).filter(|index| !left_out.contains(index));
            let line: Vec<Action> = kept.map(|index| fault.line[index]).collect();
            spent += length * cost_per_move;
            if let Err(shorter) = check(&line)
                && shorter.is_same_kind(&fault)
            {
                fault = shorter;
                continue 'shorter;
            }
            if spent >= BUDGET {
                break;
            }
        }
        break;
    }
    fault
}
