//! The merges and the end of 2048.

use spar_games::{Game2048, Position, Turn};

use crate::{after_names, legal_names, rules};

fn position(tiles: &str) -> Position {
    rules::<Game2048>("").parse_position(tiles).unwrap()
}

#[test]
fn tiles_merge_once_from_the_leading_edge_and_score_their_sum() {
    for (row, direction, expected, score) in [
        ("2 2 2 2", "left", "4 4 . .", 8.0),
        ("2 2 2 0", "left", "4 2 . .", 4.0),
        ("2 2 2 0", "right", ". . 2 4", 4.0),
        ("2 2 4 8", "left", "4 4 8 .", 4.0),
        ("4 0 0 4", "right", ". . . 8", 8.0),
        ("2 4 2 0", "right", ". 2 4 2", 0.0),
        ("65536 65536 0 0", "left", "131072 . . .", 131_072.0),
    ] {
        let slid = after_names(&position(&format!("{row}{}", " 0".repeat(12))), direction);
        let text = slid.text().unwrap();
        assert_eq!(
            text.split_whitespace().take(4).collect::<Vec<_>>().join(" "),
            expected,
            "{row} {direction}"
        );
        assert_eq!(*slid.returns(), [score]);
    }
}

#[test]
fn a_slide_that_moves_nothing_is_illegal() {
    assert_eq!(legal_names(&position("2 4 0 0  0 0 0 0  0 0 0 0  0 0 0 0")), ["down", "right"]);
}

#[test]
fn play_goes_on_past_2048_until_nothing_can_move() {
    let merged = after_names(&position("1024 1024 8 16  8 16 32 64  2 4 8 16  8 16 32 64"), "left");
    assert_eq!(legal_names(&merged), ["d1-2", "d1-4"]);
    assert_eq!(after_names(&merged, "d1-2").turn(), Turn::Over);
    let open = after_names(&position("1024 1024 8 4  8 16 32 64  2 4 8 16  8 16 32 64"), "left d1-4");
    assert_eq!(legal_names(&open), ["left", "right"]);
}
