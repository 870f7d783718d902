//! Where spar's Pig differs from other programs' on purpose.

use spar_games::{Pig2, Pig3, Turn};

use crate::{after_names, legal_names, rules};

#[test]
fn holding_needs_a_roll_first() {
    let start = rules::<Pig2>("").start();
    assert_eq!(legal_names(&start), ["roll"]);
    assert_eq!(legal_names(&after_names(&start, "roll 2")), ["hold", "roll"]);
}

#[test]
fn reaching_the_goal_wins_at_once() {
    let start = rules::<Pig3>("goal=10").start();
    assert_eq!(after_names(&start, "roll 1 roll 6 roll 3").turn(), Turn::Seat(1));
    let end = after_names(&start, "roll 1 roll 6 roll 4");
    assert_eq!(end.turn(), Turn::Over);
    assert_eq!(*end.returns(), [-0.5, 1.0, -0.5]);
}
