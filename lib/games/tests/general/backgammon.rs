//! The rules of backgammon that random games seldom reach.

use spar_games::{Backgammon, Position, Turn};

use crate::{after_names, legal_names, rules};

fn position(board: &str, names: &str) -> Position {
    after_names(&rules::<Backgammon>("gammons=true").parse_position(board).unwrap(), names)
}

#[test]
fn the_opening_roll_is_no_double_and_the_higher_die_starts() {
    let start = rules::<Backgammon>("").start();
    assert_eq!(legal_names(&start).len(), 30);
    assert_eq!(start.parse_action("3-3"), None);
    assert_eq!(after_names(&start, "5-2").turn(), Turn::Seat(0));
    assert_eq!(after_names(&start, "2-5").turn(), Turn::Seat(1));
}

#[test]
fn a_move_that_leaves_the_other_die_unplayable_is_illegal_if_both_can_be_played() {
    // The opponent holds the mover's 18 point, so a six can be played only after 24-23.
    assert_eq!(legal_names(&position("24:1 3:1; 7:2", "6-1")), ["24-23"]);
    assert_eq!(legal_names(&position("24:1 3:1; 7:2", "6-1 24-23")), ["23-17"]);
}

#[test]
fn if_only_one_die_can_be_played_it_is_the_higher() {
    assert_eq!(legal_names(&position("24:1; 8:2", "6-1")), ["24-18"]);
    assert_eq!(position("24:1; 8:2", "6-1 24-18").turn(), Turn::Chance);
    assert_eq!(legal_names(&position("24:1; 7:2 8:2", "6-1")), ["24-23"]);
}

#[test]
fn a_double_is_played_four_times_or_until_it_is_blocked() {
    assert_eq!(position("24:1; 24:2", "2-2 24-22 22-20 20-18").turn(), Turn::Seat(0));
    assert_eq!(position("24:1; 24:2", "2-2 24-22 22-20 20-18 18-16").turn(), Turn::Chance);
    assert_eq!(position("24:1; 7:2", "2-2 24-22 22-20").turn(), Turn::Chance);
}

#[test]
fn checkers_on_the_bar_enter_before_any_other_moves() {
    assert_eq!(legal_names(&position("bar:2 13:2; 6:2", "5-3")), ["bar-20", "bar-22"]);
    assert_eq!(legal_names(&position("bar:2 13:2; 6:2", "5-3 bar-20")), ["bar-22"]);
    assert_eq!(position("bar:2 13:2; 6:2", "6-3 bar-22").turn(), Turn::Chance);
    assert_eq!(legal_names(&position("bar:1 13:2; 6:2 3:2", "6-3")), ["pass"]);
}

#[test]
fn a_blot_that_is_hit_must_enter_from_the_bar() {
    assert_eq!(legal_names(&position("8:2; 20:1 6:2", "3-1 8-5 8-7 2-1")), ["bar-23", "bar-24"]);
}

#[test]
fn bearing_off_needs_every_checker_at_home() {
    assert_eq!(legal_names(&position("9:1 2:1; 6:2", "2-1")), ["2-1", "9-7", "9-8"]);
    assert_eq!(legal_names(&position("7:1 2:1; 6:2", "2-1 7-6")), ["2-off", "6-4"]);
}

#[test]
fn a_larger_die_bears_off_only_from_the_highest_point() {
    assert_eq!(legal_names(&position("4:2 2:1; 6:2", "6-6")), ["4-off"]);
    assert_eq!(legal_names(&position("6:1 2:1; 6:2", "4-4")), ["6-2"]);
    assert_eq!(legal_names(&position("3:2 2:1; 6:2", "6-5")), ["3-off"]);
}

#[test]
fn gammons_and_backgammons_count_only_with_the_option() {
    for (loser, points) in [("6:14", 1.0), ("6:14 18:1", 2.0), ("6:14 19:1", 3.0), ("6:14 bar:1", 3.0)] {
        let board = format!("1:1; {loser}");
        assert_eq!(*position(&board, "2-1 1-off").returns(), [points, -points], "{loser}");
        let plain = rules::<Backgammon>("").parse_position(&board).unwrap();
        assert_eq!(*after_names(&plain, "2-1 1-off").returns(), [1.0, -1.0]);
    }
}

#[test]
fn an_impossible_board_is_refused_with_the_reason() {
    for (board, reason) in [
        ("6:2", "two sides"),
        ("6:16; 6:1", "at most 15"),
        ("25:1; 6:1", "POINT:CHECKERS"),
        ("6:1; 19:1", "both sides"),
        ("; 6:1", "needs a checker"),
    ] {
        assert!(rules::<Backgammon>("").parse_position(board).unwrap_err().contains(reason), "{board}");
    }
}
