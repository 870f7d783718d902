//! `spar engine --protocol json`.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::{Value, json};
use spar_games::Turn;

use crate::harness::{Scratch, binary, rules_of};

/// With one thread, which is the default where `SPAR_THREADS` is not set.
const ENGINE: &str = "spar engine model --protocol json --threads 1";

fn answers_to(scratch: &Scratch, command: &str, input: &[u8]) -> Vec<Value> {
    let output = scratch.run_with_input(command, input);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn ask(scratch: &Scratch, command: &str, requests: &[Value]) -> Vec<Value> {
    let input: String = requests.iter().map(|request| format!("{request}\n")).collect();
    let answers = answers_to(scratch, command, input.as_bytes());
    assert_eq!(answers.len(), requests.len());
    answers
}

fn sum(probabilities: &Value) -> f64 {
    probabilities.as_object().unwrap().values().map(|p| p.as_f64().unwrap()).sum()
}

#[test]
fn a_controller_can_play_every_kind_of_game_to_its_end() {
    for game in ["pig,goal=20", "pig3,goal=20", "2048", "backgammon,gammons=true", "reversi3", "reversi6"] {
        let scratch = Scratch::with_model(game);
        let mut command = scratch.prepare(binary("spar"));
        command.args(["engine", "model", "--protocol", "json"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut position = rules_of(game).start();
        let mut dice = spar_search::seeded(&[1]);
        let mut moves = Vec::new();
        loop {
            writeln!(input, "{}", json!({"moves": moves, "sims": 4, "id": moves.len()})).unwrap();
            let answer: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
            assert_eq!(answer["id"], moves.len());
            let before = position.clone();
            let action = match position.turn() {
                Turn::Over => {
                    assert_eq!(answer["error"], "the game is over");
                    assert_eq!(answer["returns"], json!(position.returns()[..]), "{game}");
                    break;
                }
                Turn::Chance => {
                    assert!(answer["error"].as_str().unwrap().contains("chance's turn"));
                    assert!((sum(&answer["outcomes"]) - 1.0).abs() < 1e-4, "{answer}");
                    position.play_chance(&mut dice).unwrap()
                }
                Turn::Seat(seat) => {
                    assert_eq!(answer["seat"], seat, "{answer}");
                    assert_eq!(answer["values"].as_array().unwrap().len(), position.returns().len());
                    assert_eq!(answer["policy"].as_object().unwrap().len(), position.legal_actions().count());
                    assert!((sum(&answer["policy"]) - 1.0).abs() < 1e-4, "{answer}");
                    let action = position.parse_action(answer["move"].as_str().unwrap()).unwrap();
                    assert!(position.play(action));
                    action
                }
            };
            moves.push(before.action_name(action));
        }
        drop(input);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn values_are_final_returns_by_seat_in_the_games_units() {
    // The third seat wins unless it rolls a 1.
    let request = json!({"position": "0 0 99 3 0", "sims": 600});
    let values =
        ask(&Scratch::with_model("pig3"), "spar engine model", &[request]).remove(0)["values"].take();
    let [first, second, third]: [f64; 3] = serde_json::from_value(values).unwrap();
    assert!(third > 0.7 && first < -0.2 && second < -0.2, "{first} {second} {third}");

    // Either move scores 2048, and then no new tile leaves another.
    let position = "8 16 32 64 16 32 64 128 32 64 128 256 512 1024 1024 16";
    let answer = ask(&Scratch::with_model("2048"), ENGINE, &[json!({"position": position})]).remove(0);
    assert!((answer["values"][0].as_f64().unwrap() - 2048.0).abs() < 1.0, "{answer}");
}

#[test]
fn equal_requests_get_equal_answers_whatever_came_before() {
    // The lines of the last two games are mirror images.
    for (game, lines) in [
        ("pig", ["roll 4", "roll 2 roll 2", "roll 4 hold"]),
        ("backgammon", ["3-1", "3-1 8-5", "3-1 6-5"]),
        ("2048", ["a1-2 b1-4", "d1-2 c1-4", "a1-2 a2-4"]),
        ("reversi", ["f5", "d3", "c4"]),
    ] {
        let scratch = Scratch::with_model(game);
        let [first, second, third] =
            lines.map(|line| json!({"moves": line.split(' ').collect::<Vec<_>>(), "sims": 200}));
        for command in [ENGINE, "spar engine model --protocol json --threads 2"] {
            let alone = ask(&scratch, command, std::slice::from_ref(&first));
            let later = ask(&scratch, command, &[&second, &third, &first, &first].map(Value::clone));
            assert_eq!(later[2..], [alone[0].clone(), alone[0].clone()], "{game}");
        }
    }
}

#[test]
fn a_bad_line_gets_an_error_with_its_id_and_the_session_goes_on() {
    let cases = [
        (r#"{"id": 1, "moves": ["hold"]}"#, "move 1, \"hold\", is not a legal move"),
        (r#"{"id": 1, "moves": ["roll", "7"]}"#, "move 2 is chance's"),
        (r#"{"id": 1, "moves": ["roll", 4]}"#, "an array of strings"),
        (r#"{"id": 1, "moves": [], "sims": 3000000}"#, "from 0 to 2000000"),
        (r#"{"id": 1, "moves": [], "sim": 3}"#, "no key \"sim\""),
        (r#"{"id": 1}"#, "\"moves\" is missing"),
        (r#"{"id": 1, "position": "40 55"}"#, "expected 2 scores"),
        (r#"{"id": 1, "position": "99 0 1 0", "moves": ["roll", "2", "hold"]}"#, "after the game ended"),
        (r#"{"moves": ["#, "not a JSON object"),
        ("genmove b", "not a JSON object"),
        (&"x".repeat(5 << 20), "longer than 4 MiB"),
    ];
    let mut input: Vec<u8> =
        cases.iter().flat_map(|(line, _)| format!("{line}\r\n\n").into_bytes()).collect();
    input.extend(b"\xff\xfe\n{\"id\": {\"a\": [null]}, \"moves\": [\"ROLL\", \"4\"], \"sims\": 0}");
    let answers = answers_to(&Scratch::with_model("pig"), ENGINE, &input);
    assert_eq!(answers.len(), cases.len() + 2);
    for ((line, words), answer) in cases.iter().zip(&answers) {
        assert!(answer["error"].as_str().unwrap().contains(words), "{answer}");
        assert_eq!(answer.get("id").is_some(), line.contains("\"id\""), "{answer}");
    }
    let last = answers.last().unwrap();
    assert_eq!(last["id"], json!({"a": [null]}));
    assert!((sum(&last["policy"]) - 1.0).abs() < 1e-4, "{last}");
}

#[test]
fn a_board_game_takes_its_board_and_a_forced_pass() {
    let moves = ["d3", "c3", "b3", "b2", "f5", "a3", "a1", "c1"];
    let requests = [
        json!({"position": format!("XO{} X", "-".repeat(62))}),
        json!({"moves": moves}),
        json!({"moves": ([&moves[..], &["pass"]].concat())}),
        json!({"moves": ["pass"]}),
    ];
    let answers = ask(&Scratch::with_model("reversi"), &format!("{ENGINE} --sims 8"), &requests);
    assert_eq!(answers[0], json!({"move": "c1", "seat": 0, "policy": {"c1": 1.0}, "values": [1.0, -1.0]}));
    assert_eq!((&answers[1]["seat"], &answers[1]), (&json!(1), &answers[2]));
    assert!(answers[3]["error"].is_string());
}

#[test]
fn gtp_and_nboard_refuse_a_game_that_they_cannot_carry() {
    for game in ["pig", "2048", "reversi3"] {
        let scratch = Scratch::with_model(game);
        for protocol in ["gtp", "nboard"] {
            scratch.fail(&format!("spar engine model --protocol {protocol}"), 1, &[game, "--protocol json"]);
        }
    }
}

#[test]
fn an_illegal_move_or_outcome_is_answered_with_the_legal_ones() {
    let requests = [json!({"moves": ["3-1", "24-20"]}), json!({"moves": ["3-1", "8-5", "6-5", "1-3"]})];
    let answers = ask(&Scratch::with_model("backgammon"), ENGINE, &requests);
    for (answer, legal) in answers.iter().zip(["24-21", "3-1"]) {
        assert!(answer["legal"].as_array().unwrap().contains(&legal.into()), "{answer}");
        assert!(answer["error"].as_str().unwrap().contains(legal), "{answer}");
    }

    let answers = ask(&Scratch::with_model("gomoku9"), ENGINE, &[json!({"moves": ["z9"]})]);
    assert_eq!(answers[0]["legal"].as_array().unwrap().len(), 81);
    assert!(answers[0]["error"].as_str().unwrap().ends_with(" and 45 more"), "{}", answers[0]);
}
