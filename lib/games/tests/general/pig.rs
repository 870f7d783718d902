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

#[test]
fn a_random_opening_keeps_a_roll_that_ends_the_game() {
    use rand::SeedableRng;

    let rules = spar_games::Rules::new(
        spar_games::general::GeneralDefinition::<spar_games::Pig2>::new("goal=2").unwrap(),
    )
    .unwrap();
    let ends_at_once = |seed| {
        let mut position = rules.start();
        position.play_opening(2, &mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(seed));
        position.outcome().is_some()
    };
    let ended = (0..600).filter(|&seed| ends_at_once(seed)).count();
    assert!((470..530).contains(&ended), "five rolls in six should win, not {ended} in 600");
}
