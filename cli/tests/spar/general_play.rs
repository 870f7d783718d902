//! `spar play`, `analyze`, `exam` and `solve` in games with chance, scores and any number of seats.

use serde_json::{Value, json};

use crate::harness::Scratch;

fn play(scratch: &Scratch, flags: &str, input: &str) -> String {
    let output =
        scratch.run_with_input(&format!("spar play model --sims 8 --seed 1 {flags}"), input.as_bytes());
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

fn assert_says(text: &str, said: &[&str]) {
    assert!(said.iter().all(|words| text.contains(words)), "{said:?}: {text}");
}

fn dice(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| Some(line.split_once("Chance: ")?.1)).collect()
}

#[test]
fn people_take_any_seats_and_the_model_the_others() {
    let scratch = Scratch::with_model("pig3,goal=60");
    let input = "roll\nhold\n".repeat(200);
    let text = play(&scratch, "--seat 3,1", &input);
    let said = [
        "You are Player 1 and Player 3.",
        "Your move as Player 3 (roll hold)",
        "spar plays",
        "Goal: 60",
        "Returns: Player 1 ",
    ];
    assert_says(&text, &said);
    assert!(!text.contains("as Player 2") && !text.contains("pass"), "{text}");
    assert_says(&play(&scratch, "--seat 1", &input), &["Your move (roll)", "spar as Player 2 plays"]);
    scratch.fail("spar play model --seat 4", 2, &["no seat 4", "seats 1 to 3"]);
}

#[test]
fn undo_brings_the_same_dice_and_says_so() {
    let scratch = Scratch::with_model("pig,goal=20");
    let text = play(&scratch, "--seat 1,2", &("\nundo\n".repeat(5) + &"roll\nhold\n".repeat(200)));
    let dice = dice(&text);
    assert!(dice[..6].iter().all(|&die| die == dice[0]) && dice.iter().any(|&die| die != dice[0]), "{text}");
    assert_says(&text, &["Chance will draw the same again", "Moves were undone after chance had played"]);
}

#[test]
fn a_game_for_one_has_hints_and_a_final_return() {
    let scratch = Scratch::with_model("2048");
    let text = play(&scratch, "", &("hint\n".to_owned() + &"up\nright\ndown\nleft\n".repeat(1000)));
    let score = text.rsplit_once("Score: ").unwrap().1.lines().next().unwrap();
    assert_says(&text, &["Try ", &format!("The game is over, with a return of {score}.")]);
    assert!(!text.contains("spar plays"));
    scratch.fail("spar play model --side second", 2, &["only seat 1"]);
}

#[test]
fn a_turn_of_backgammon_can_be_typed_on_one_line_and_a_game_can_be_watched() {
    let scratch = Scratch::with_model("backgammon");
    let roll: Vec<u8> =
        dice(&play(&scratch, "--seat 1,2", ""))[0].split('-').map(|die| die.parse().unwrap()).collect();
    // From the 8-point, every die but a 7 is open.
    let line = format!("8/{} 8-{}\n", 8 - roll[0], 8 - roll[1]);
    let text = play(&scratch, "--seat 1,2", &line);
    assert!(dice(&text).len() == 2 && !text.contains("not a legal move"), "{text}");
    assert_says(
        &play(&scratch, "--watch", ""),
        &["spar plays every seat", "Black (X): bar", "White (O): bar", "has won", "spar wins as "],
    );
}

fn notes(scratch: &Scratch, game: &str) -> Vec<Value> {
    scratch.write("game.txt", game);
    serde_json::from_value(scratch.json("spar analyze model game.txt --json --sims 600")["moves"].take())
        .unwrap()
}

#[test]
fn analysis_judges_a_move_and_not_the_luck_after_it() {
    let scratch = Scratch::with_model("pig");
    // Either player wins with any roll but a 1, so holding gives the game away.
    let [lucky, unlucky] =
        ["roll 1", "roll 6"].map(|rest| notes(&scratch, &format!("90 99 1 9 / hold {rest}")));
    assert_eq!(json!([lucky[0]["mark"], lucky[0]["best"]]), json!(["??", "roll"]));
    assert_eq!(lucky[..2], unlucky[..2]);
    assert_eq!(lucky[2], json!({"number": 3, "player": "chance", "played": "1"}));
}

#[test]
fn analysis_names_every_seat_and_gives_the_returns() {
    let scratch = Scratch::with_model("pig3,goal=5");
    scratch.write("game.pgn", "[Player3 \"Cy\"]\n1. roll 1 2. roll 1 3. roll 6 *");
    let said = [
        "Player 1 against Player 2 against Player 3 (Cy)",
        "Player 3 roll",
        "returns: Player 1 -0.5, Player 2 -0.5, Player 3 (Cy) 1",
        "0 by Player 3 (Cy)",
    ];
    assert_says(&scratch.succeed("spar analyze model game.pgn --sims 8"), &said);
    for (game, line, players) in [
        ("backgammon", "1-3 8-5 6-5 2-1 13-11", ["chance", "second", "second", "chance", "first"]),
        ("2048", "a1-2 b1-2 left c1-4 down", ["chance", "chance", "first", "chance", "first"]),
    ] {
        let notes = notes(&Scratch::with_model(game), line);
        assert!(notes.iter().map(|note| &note["player"]).eq(&players.map(Value::from)), "{notes:?}");
        assert!(notes.iter().all(|note| note["value"].is_number() != (note["player"] == "chance")));
    }
}

#[test]
fn exams_and_solving_are_refused_without_a_solver() {
    let scratch = Scratch::with_model("backgammon");
    scratch.fail("spar exam model positions.txt", 1, &["backgammon has no format for solved positions"]);
    scratch.fail("spar solve positions.txt --game 2048", 1, &["2048 has no solver"]);
}
