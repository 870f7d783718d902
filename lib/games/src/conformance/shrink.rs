//! Shortens the line that shows a fault. `spar doctor` runs this, so it cannot come from a testing crate.

use super::fault::Fault;
use crate::{Action, definition::Spec};

/// Roughly the moves that may be played, so that a long game on a large board still gets its answer soon.
const BUDGET: usize = 20_000_000;

/// Leaves out moves, one or two at a time, for as long as `check` still finds the same kind of fault.
pub(super) fn shrink(mut fault: Fault, spec: &Spec, check: &dyn Fn(&[Action]) -> Result<(), Fault>) -> Fault {
    let cost_per_move = spec.geometry.actions() * spec.symmetries.len();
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
