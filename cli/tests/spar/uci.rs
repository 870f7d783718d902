//! `spar engine` as a chess engine.

use rand::seq::IndexedRandom;

use crate::harness::{Scratch, binary};

const MATE_IN_ONE: &str = "position fen 6k1/5ppp/8/8/8/8/8/R3K3 w Q - 0 1";

fn lines(input: &str) -> Vec<String> {
    lines_with("", input)
}

fn lines_with(flags: &str, input: &str) -> Vec<String> {
    let output =
        Scratch::with_model("chess").run_with_input(&format!("spar engine model {flags}"), input.as_bytes());
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout.lines().map(str::to_owned).collect()
}

fn best_moves(lines: &[String]) -> Vec<&str> {
    lines.iter().filter_map(|line| line.strip_prefix("bestmove ")?.split(' ').next()).collect()
}

#[test]
fn it_introduces_itself_and_says_which_options_it_cannot_take() {
    let input = "\u{feff}uci\r\nsetoption name multipv value 0\nsetoption name Style value wild\n\
                 setoption name Move Overhead value 50\nnonsense isready\n";
    let found = lines(input);
    assert!(
        found[0].starts_with("id name spar")
            && found.iter().any(|line| line.starts_with("option name MultiPV"))
    );
    let answers = [
        "uciok",
        "info string MultiPV must be from 1 to 256",
        "info string there is no option \"Style\"",
        "readyok",
    ];
    assert_eq!(found[found.len() - 4..], answers);
}

#[test]
fn every_form_of_go_gives_one_move() {
    let forms =
        ["", "nodes 500", "depth 9", "mate 1", "movetime 20", "wtime 900 btime 1 winc 10 binc 0 movestogo 9"];
    let found = lines(&format!("{MATE_IN_ONE}\n{}", forms.map(|form| format!("go {form}\n")).concat()));
    let moves = best_moves(&found);
    assert_eq!((moves.len(), &moves[..4]), (forms.len(), &["a1a8"; 4][..]));
    assert!(
        found.iter().any(|line| line.contains("score mate 1 ") && line.ends_with("pv a1a8")),
        "{found:?}"
    );
    let restricted = lines(&format!("{MATE_IN_ONE}\ngo nodes 50 searchmoves e1c1\n"));
    assert_eq!(best_moves(&restricted), ["e1c1"]);
}

#[test]
fn an_endless_search_answers_isready_and_gives_its_move_when_told_to() {
    for input in ["go infinite\nisready\nstop\n", "go ponder nodes 10\nisready\nponderhit\n"] {
        let mut found = lines(input);
        found.retain(|line| !line.starts_with("info"));
        assert!(found.len() == 2 && found[0] == "readyok" && found[1].starts_with("bestmove"), "{found:?}");
    }
}

#[test]
fn it_reports_several_lines_while_it_thinks() {
    let found = lines("setoption name MultiPV value 3\nposition startpos moves e2e4\ngo movetime 1000\n");
    let first_move = |line: &String| line.split(" pv ").nth(1).unwrap()[..4].to_owned();
    let last = &found[found.len() - 4..found.len() - 1];
    assert!(
        (1..).zip(last).all(|(rank, line)| line.contains(&format!(" multipv {rank} score "))),
        "{found:?}"
    );
    assert!(first_move(&last[0]) == best_moves(&found)[0] && first_move(&last[1]) != first_move(&last[2]));
    assert!(found.iter().filter(|line| line.contains(" multipv 1 ")).count() > 1, "{found:?}");
}

#[test]
fn a_finished_or_unreadable_position_gives_no_move_but_an_unclaimed_draw_does() {
    let repeated = "g1f3 g8f6 f3g1 f6g8 ".repeat(3);
    let input = format!(
        "{MATE_IN_ONE} moves a1a8\ngo\nposition startpos moves e2e5\ngo\nposition fen 8/8 w\ngo\n\
         position startpos moves {repeated}\ngo nodes 8 searchmoves e2e4\n"
    );
    let found = lines(&input);
    assert_eq!(best_moves(&found), ["0000", "0000", "0000", "e2e4"]);
    assert!(
        found[0].ends_with("score mate 0") && found[2].contains("\"e2e5\", is not a legal move"),
        "{found:?}"
    );
}

#[test]
fn every_random_go_gets_one_move() {
    let commands = [
        "go",
        "go",
        "position startpos moves",
        "position fen",
        MATE_IN_ONE,
        "stop",
        "ponderhit",
        "ucinewgame",
    ];
    let arguments = "e2e4 e7e5 a1a8 e1c1 0000 é moves wtime btime winc movestogo nodes depth mate movetime infinite \
                     ponder searchmoves 0 1 -1 99999999999999999999 8/8/8/8/8/8/8/8 k7/8/8/8/8/8/8/K7 w b - KQkq";
    let arguments = Vec::from_iter(arguments.split_whitespace());
    let mut rng = spar_search::seeded(&[]);
    let line = |number: usize| {
        let mut words = vec![*commands.choose(&mut rng).unwrap()];
        words.extend((0..number % 6).map(|_| arguments.choose(&mut rng).unwrap()));
        words.join(" ") + "\n"
    };
    let input: String = (0..2000).map(line).collect();
    let searches = input.lines().filter(|line| line.starts_with("go")).count();
    assert_eq!(best_moves(&lines_with("--sims 8", &input)).len(), searches);
}

#[test]
fn a_match_drives_it_as_an_outside_engine_from_a_book() {
    let scratch = Scratch::with_model("chess");
    scratch.write("book.epd", "6k1/5ppp/8/8/8/8/8/R3K3 w Q - id \"mate in one\";\n");
    let engine = format!("'uci:{} engine model,option.MultiPV=2,nodes=500'", binary("spar").display());
    scratch.succeed(&format!(
        "spar match {engine} greedy --game chess --openings book.epd --pairs 1 --out saved"
    ));
    let games = scratch.read("saved/games.pgn");
    assert_eq!(games.matches("1. Ra8# 1-0").count(), 2, "{games}");

    scratch.write("start.epd", "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -\n");
    scratch.succeed("spar match random greedy --game chess --openings start.epd --pairs 1 --out other");
}
