//! `spar engine` as a Go program.

use rand::seq::IndexedRandom;
use spar_model::{Model, Shape};

use crate::harness::{Scratch, rules_of};

/// Both sides have two eyes, and White's stone on a7 is dead. Black has 28 points without it, and White 21.
const FINISHED: &str = "(;SZ[7]KM[0.5]AB[ca:dg][ab:bb][bc][ad:bd][be][af:bg]AW[aa][ea:fg][gb][gd:gg]PL[W])";

fn replies(scratch: &Scratch, flags: &str, input: &str) -> Vec<String> {
    let output = scratch.run_with_input(&format!("spar engine model --sims 16 {flags}"), input.as_bytes());
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout.split_terminator("\n\n").map(|reply| reply.trim_end().to_owned()).collect()
}

fn converse(scratch: &Scratch, flags: &str, exchanges: &[(&str, &str)]) {
    let input: String = exchanges.iter().map(|(command, _)| format!("{command}\n")).collect();
    let expected: Vec<&str> = exchanges.iter().map(|(_, reply)| *reply).collect();
    assert_eq!(replies(scratch, flags, &input), expected);
}

#[test]
fn komi_handicaps_and_plays_of_one_colour_count_in_the_score() {
    let scratch = Scratch::with_model("go9");
    let refusals = replies(&scratch, "", "komi 8\nkomi 6.3\nkomi nan\n");
    assert!(
        refusals.iter().all(|reply| reply.starts_with("? unacceptable komi: "))
            && refusals[0].contains("-7.5 to 7.5")
    );
    converse(
        &scratch,
        "",
        &[
            ("boardsize 19", "? unacceptable size"),
            ("final_score", "= W+7.5"),
            ("komi 0.5", "="),
            ("boardsize 9", "="),
            ("fixed_handicap 10", "? invalid number of stones"),
            ("fixed_handicap 2", "= C3 G7"),
            ("fixed_handicap 2", "? board not empty"),
            ("final_score", "= B+80.5"),
            ("play w J9", "="),
            ("play w J1", "="),
            ("play w I1", "? illegal move"),
            ("play b c3", "? illegal move"),
            ("final_score", "= W+0.5"),
            ("komi 0", "="),
            ("final_score", "= 0"),
            ("undo", "="),
            ("final_score", "= B+1"),
            ("clear_board", "="),
            ("set_free_handicap a1 a1", "? bad vertex list"),
            ("set_free_handicap a1 b2 c3", "="),
            ("undo", "? cannot undo"),
        ],
    );
}

#[test]
fn dead_stones_are_captured_by_default_and_otherwise_listed() {
    let scratch = Scratch::with_model("go7");
    scratch.write("Ended.sgf", FINISHED);
    let start = [("loadsgf Ended.sgf", "= white"), ("final_status_list dead", "= A7"), ("play w pass", "=")];
    let captures =
        [("genmove b", "= B7"), ("genmove w", "= pass"), ("genmove b", "= pass"), ("final_score", "= B+6.5")];
    converse(&scratch, "", &[&start[..], &captures].concat());
    let lists = [("genmove b", "= pass"), ("final_score", "= B+6.5"), ("kgs-genmove_cleanup b", "= B7")];
    converse(&scratch, "--dead-stones list", &[&start[..], &lists].concat());
}

#[test]
fn loadsgf_stops_before_a_move_and_refuses_what_the_model_cannot_play() {
    let scratch = Scratch::with_model("go9");
    scratch.write("game.sgf", "(;SZ[9]KM[5];B[ee];W[cc];B[gg])");
    scratch.write("large.sgf", "(;SZ[19];B[ee])");
    scratch.write("komi.sgf", "(;SZ[9]KM[40];B[ee])");
    let input =
        "loadsgf game.sgf 2\nfinal_score\nloadsgf large.sgf\nloadsgf komi.sgf\nloadsgf absent\nfinal_score\n";
    let found = replies(&scratch, "", input);
    let expected = ["= white", "= B+76", "19x19", "unacceptable komi", "cannot load file", "= B+76"];
    assert!(found.iter().zip(expected).all(|(reply, words)| reply.contains(words)), "{found:?}");
}

#[test]
fn it_resigns_after_the_opening_unless_told_not_to() {
    // With these weights, the network values every position as lost.
    let shape = Shape::resnet(rules_of("go7").geometry, 1, 16, 8);
    let weights = vec![-3.0; Model::random("go7", shape, 0).weights().len()];
    let scratch = Scratch::new();
    scratch.write("model", Model::new("go7", shape, weights).unwrap().to_bytes());
    let moves_before_resigning = |flags| {
        let line = format!("spar engine model --sims 0 {flags}");
        let output = scratch.run_with_input(&line, "genmove b\ngenmove w\n".repeat(12).as_bytes());
        output.stdout.split("\n\n").position(|reply| reply == "= resign")
    };
    assert_eq!(["", "--no-resign"].map(moves_before_resigning), [Some(17), None]);
}

#[test]
fn analysis_lists_moves_as_leela_zero_does() {
    let scratch = Scratch::with_model("go9");
    let found = replies(&scratch, "", "7 lz-genmove_analyze b 10 allow b D4,E5 1\nlz-analyze w 1\nname\n");
    let lines = Vec::from_iter(found[0].lines());
    let words = Vec::from_iter(lines[lines.len() - 2].split(' '));
    let keys = [0, 1, 3, 5, 7, 9, 11, 13].map(|index| words[index]);
    assert_eq!(keys, ["info", "move", "visits", "winrate", "prior", "lcb", "order", "pv"]);
    assert_eq!((lines[0], lines[lines.len() - 1]), ("=7", &*format!("play {}", words[2])));
    assert!(["D4", "E5"].contains(&words[2]) && words[6].parse::<u32>().unwrap() <= 10_000);
    assert!(found[1].starts_with('=') && found[2] == "= spar", "{found:?}");

    let refusal = "? no move that the search considers is allowed";
    converse(
        &scratch,
        "--leela-zero-version",
        &[("version", "= 0.17"), ("lz-analyze b allow b pass 1", refusal)],
    );
    let after_a_pass = replies(&scratch, "", "play w pass\nlz-genmove_analyze b allow b J2 1\n");
    assert!(after_a_pass[1].ends_with("play J2"), "{after_a_pass:?}");
}

#[test]
fn it_moves_within_byo_yomi() {
    let scratch = Scratch::with_model("go9");
    let input =
        b"kgs-time_settings byoyomi 0 1 3\ntime_left b 1 2\ngenmove b\ntime_settings 0 5 25\ngenmove w\n";
    let output = scratch.run_with_input("spar engine model", input);
    assert_eq!(output.stdout.matches('=').count(), 5, "{}", output.stdout);
}

#[test]
fn every_random_command_gets_one_reply() {
    let commands = "play play play genmove reg_genmove undo komi fixed_handicap place_free_handicap set_free_handicap \
                    final_score final_status_list clear_board showboard loadsgf lz-analyze lz-genmove_analyze \
                    kgs-genmove_cleanup kgs-time_settings time_left time_settings boardsize";
    let arguments = "b w b w b w a1 d4 g7 h8 b7 pass pass resign 0 2 4 7 -1 0.5 1e39 4294967295 é dead seki byoyomi \
                     allow avoid a1,b7 Ended.sgf .";
    let [commands, arguments] = [commands, arguments].map(|words| Vec::from_iter(words.split_whitespace()));
    let mut rng = spar_search::seeded(&[]);
    let line = |number: usize| {
        let mut words = vec![*commands.choose(&mut rng).unwrap()];
        words.extend((0..[0, 1, 1, 2, 2, 2, 3, 5][number % 8]).map(|_| arguments.choose(&mut rng).unwrap()));
        format!("{number} {}\n", words.join(" "))
    };
    let scratch = Scratch::with_model("go7");
    scratch.write("Ended.sgf", FINISHED);
    let found = replies(&scratch, "", &(0..3000).map(line).collect::<String>());
    assert_eq!(found.len(), 3000);
    assert!(found.iter().enumerate().all(|(number, reply)| reply[1..].starts_with(&number.to_string())));
}
