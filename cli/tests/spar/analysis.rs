//! `spar analyze` on the position at the end of the moves, and the side whose values it shows.

use serde_json::{Value, json};

use crate::harness::Scratch;

fn position(scratch: &Scratch, flags: &str) -> Value {
    scratch.json(&format!("spar analyze model --json {flags}"))["position"].take()
}

fn candidates(position: &Value) -> &[Value] {
    position["candidates"].as_array().unwrap()
}

#[test]
fn without_moves_the_starting_position_is_analysed() {
    let scratch = Scratch::with_model("reversi");
    let text = scratch.succeed("spar analyze model --sims 40");
    assert!(text.contains("4 . . . O X . . .") && text.contains("first (X) to move"), "{text}");
    assert_eq!(text, scratch.succeed("spar analyze model --sims 40 --moves ''"));

    let start = position(&scratch, "--sims 40");
    let visits: Vec<_> = candidates(&start).iter().map(|found| found["visits"].as_u64().unwrap()).collect();
    assert_eq!((visits.len(), visits.iter().sum::<u64>()), (4, 40));
    assert!(visits[1..].is_sorted_by(|a, b| a >= b), "{visits:?}");
    for candidate in candidates(&start) {
        let line: Vec<String> = serde_json::from_value(candidate["line"].clone()).unwrap();
        assert_eq!(candidate["move"], line[0]);
        position(&scratch, &format!("--sims 0 --moves '{}'", line.join(" ")));
    }
    assert_eq!(candidates(&position(&scratch, "--sims 0 --candidates 2")).len(), 2);
}

#[test]
fn every_value_is_from_the_chosen_side() {
    let scratch = Scratch::with_model("tictactoe");
    // The second player's b1 loses, and from then on the first wins.
    for (flag, named, value) in
        [("", "first (X)", "+1.00"), ("--side 2", "second (O)", "-1.00"), ("--side o", "second (O)", "-1.00")]
    {
        let text = scratch.succeed(&format!("spar analyze model --moves b2b1a1 --sims 2000 {flag}"));
        assert!(text.contains(&format!("second (O) to move; value for {named}: {value} exact")), "{text}");
        // Two of the game's moves, the position and five candidates.
        assert_eq!(text.matches(value).count(), 8, "{text}");
    }
    let json = scratch.json("spar analyze model --moves b2b1a1 --sims 2000 --json");
    assert_eq!(json, scratch.json("spar analyze model --moves b2b1a1 --sims 2000 --json --side second"));
    assert_eq!(json!([json["moves"][1]["value"], json["moves"][1]["values"]]), json!([-1.0, [1.0, -1.0]]));
}

#[test]
fn the_search_and_the_solver_both_put_the_winning_move_first() {
    let scratch = Scratch::with_model("tictactoe");
    for flag in ["", "--no-solver"] {
        let found = position(&scratch, &format!("--moves a1a2b1b2a3 {flag}"));
        assert_eq!(found["player"], "second");
        assert_eq!(found["candidates"][0]["line"], json!(["c2"]));
        assert_eq!(found["values"], json!([-1.0, 1.0]));
    }
}

#[test]
fn a_finished_game_ends_with_its_board_and_its_returns() {
    let scratch = Scratch::with_model("tictactoe");
    let text = scratch.succeed("spar analyze model --moves a1a2b1b2c1");
    assert!(text.contains("1 X X X") && text.contains("over; returns: first 1, second -1"), "{text}");
    let end = position(&scratch, "--moves a1a2b1b2c1");
    assert!(end["player"].is_null() && candidates(&end).is_empty(), "{end}");
}

#[test]
fn at_chances_turn_the_outcomes_are_listed() {
    let scratch = Scratch::with_model("pig");
    let rolling = position(&scratch, "--moves roll --sims 8");
    assert_eq!(rolling["player"], "chance");
    assert_eq!(rolling["outcomes"].as_array().unwrap().len(), 6);
    let text = Scratch::with_model("backgammon").succeed("spar analyze model --sims 8");
    assert!(text.contains("chance to move") && text.contains("3-1 (3.3%)"), "{text}");
}

#[test]
fn candidates_have_a_value_for_every_seat() {
    let scratch = Scratch::with_model("pig3");
    let flags = "--moves 'roll 1 roll 4' --sims 30";
    let found = position(&scratch, flags);
    assert_eq!(found["player"], "second");
    let of_third = found["candidates"][0]["values"][2].as_f64().unwrap();
    let text = scratch.succeed(&format!("spar analyze model {flags} --side third"));
    let shown = text.split("Player 2 to move; value for Player 3: ").nth(1).expect(&text);
    assert!((shown[..5].parse::<f64>().unwrap() - of_third).abs() < 0.006, "{text}");

    let alone = position(&Scratch::with_model("2048"), "--moves 'a1-2 b1-2' --sims 30");
    assert_eq!(candidates(&alone).len(), 3);
    assert!(candidates(&alone).iter().all(|found| found["values"].as_array().unwrap().len() == 1));
}

#[test]
fn bad_moves_and_sides_are_refused_with_the_next_step() {
    let scratch = Scratch::with_model("reversi");
    scratch.fail("spar analyze model --moves 'f5 a1'", 2, &["--moves", "a1"]);
    scratch.fail("spar analyze model --side third", 2, &["no side \"third\"", "first or second"]);
    scratch.fail("spar analyze model f5d6", 1, &["cannot read f5d6", "use --moves"]);
    scratch.fail("spar analyze model -", 1, &["leave the file out"]);
}
