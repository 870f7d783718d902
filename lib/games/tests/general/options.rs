//! The options that follow a game's name.

use spar_games::{Backgammon, Pig2, Turn, general::GeneralDefinition};

use crate::{after_names, rules};

#[test]
fn a_name_lists_only_the_options_that_differ_from_their_defaults_in_one_spelling() {
    for (options, name) in [
        ("", "pig"),
        ("goal=100", "pig"),
        (" goal = +050 ,", "pig,goal=50"),
        ("start=1 2 1 3,goal=50", "pig,goal=50,start=1 2 1 3"),
    ] {
        assert_eq!(rules::<Pig2>(options).name, name);
        assert_eq!(rules::<Pig2>(options).family, "pig");
    }
    assert_eq!(rules::<Backgammon>("gammons=true").name, "backgammon,gammons=true");
}

#[test]
fn a_bad_option_is_refused_with_the_reason() {
    for (options, reason) in [
        ("gaol=50", "there is no option \"gaol\"; the options are goal, start"),
        ("goal=50,goal=50", "\"goal\" is given twice"),
        ("goal", "not KEY=VALUE"),
        ("goal=many", "goal cannot be \"many\""),
        ("goal=1", "must be from 2 to 1000"),
        ("start=../x", "slashes"),
        ("start=1 2", "start cannot be \"1 2\": expected 2 scores"),
        ("goal=20,start=30 0 1 0", "below the goal of 20"),
        ("start=90 0 1 10", "below the goal of 100"),
        (&format!("start={}", "1".repeat(200)), "at most 200 bytes"),
    ] {
        let error = GeneralDefinition::<Pig2>::new(options).unwrap_err().to_string();
        assert!(error.contains(reason), "{options}: {error}");
    }
}

#[test]
fn the_option_start_sets_the_starting_position() {
    let start = rules::<Pig2>("start=40 85 2 12").start();
    assert_eq!(start.turn(), Turn::Seat(1));
    assert_eq!(*after_names(&start, "roll 3").returns(), [-1.0, 1.0]);
}

#[test]
fn a_refusal_offers_only_what_would_do() {
    fn refusal<G: spar_games::GeneralGame>(options: &str) -> String {
        spar_games::general::GeneralDefinition::<G>::new(options).unwrap_err().to_string()
    }

    assert!(refusal::<Backgammon>("gammons=yes").ends_with("it must be true or false"));
    assert!(refusal::<spar_games::reversi3::Reversi3>("x=1").ends_with("this game has none"));
    let stuck = "start=2 4 2 4 4 2 4 2 2 4 2 4 4 2 4 2";
    assert!(refusal::<spar_games::game_2048::Game2048>(stuck).ends_with("the game is over there"));
}
