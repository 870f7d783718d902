//! `spar engine --protocol nboard`.

use rand::seq::IndexedRandom;
use spar_games::{Reversi6, Rules};

use crate::harness::{LINE, Scratch};

/// Feinstein's line as GGF moves, with its pass.
fn turns() -> Vec<String> {
    let mut position = Rules::of::<Reversi6>().start();
    let mut turns = Vec::new();
    for start in (0..LINE.len()).step_by(2) {
        if turns.len() % 2 != position.to_move() as usize {
            turns.push("PA");
        }
        turns.push(&LINE[start..start + 2]);
        assert!(position.play(position.parse_action(&LINE[start..start + 2]).unwrap()));
    }
    turns.iter().zip(["B", "W"].iter().cycle()).map(|(name, colour)| format!("{colour}[{name}]")).collect()
}

fn set_game(turns: &[String]) -> String {
    format!("set game (;GM[Othello]TI[15:00]TY[6]{};)\n", turns.concat())
}

fn replies(flags: &str, input: &str) -> Vec<String> {
    let output = Scratch::with_model("reversi6")
        .run_with_input(&format!("spar engine model --protocol nboard {flags}"), input.as_bytes());
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout.lines().filter(|line| !line.starts_with("nodestats")).map(str::to_owned).collect()
}

#[test]
fn go_does_not_play_and_unknown_lines_are_ignored() {
    let replies = replies(
        "--sims 30",
        "nboard 2\r\nset depth 4\nset contempt 0\ndance\ngo\ngo\nmove C2/0.00/1.5\ngo\nlearn\nquit\ngo\n",
    );
    assert_eq!((replies.len(), replies[0].as_str(), replies[4].as_str()), (5, "set myname spar", "learned"));
    assert!(
        replies[1][..6] == replies[2][..6] && ["C2", "B3", "E4", "D5"].contains(&&replies[1][4..6]),
        "{replies:?}"
    );
    assert!(["=== B2", "=== D2", "=== B4"].contains(&&replies[3][..6]), "{replies:?}");
}

#[test]
fn passes_are_explicit_and_solved_evaluations_take_the_movers_side() {
    let turns = turns();
    let pass = turns.iter().position(|turn| turn.ends_with("[PA]")).unwrap();
    let eval = |turn: usize| if turn % 2 == 1 { "4.00" } else { "-4.00" };
    let replies = replies(
        "--sims 100000",
        &format!("{}go\nhint 3\nmove PA\ngo\n{}go\n", set_game(&turns[..pass]), set_game(&turns[..=pass])),
    );
    assert_eq!(replies[0], "=== PA");
    assert!(
        replies[2].starts_with("search PA-") && replies[2].ends_with(&format!(" {} 0 100%", eval(pass))),
        "{replies:?}"
    );
    assert!(
        replies[4..].iter().all(|reply| reply.split('/').nth(1) == Some(eval(pass + 1)))
            && replies.len() == 6,
        "{replies:?}"
    );

    let analysis = self::replies("--sims 2000", &format!("{}analyze\n", set_game(&turns)));
    assert_eq!(analysis.len(), turns.len() + 1);
    for (line, turn) in analysis.iter().zip((20..=turns.len()).rev()) {
        assert_eq!(*line, format!("analysis {turn} {}", eval(turn)));
    }
}

#[test]
fn hints_list_moves_and_a_ping_stops_the_thinking() {
    let hints = replies("--sims 200", "hint 3\n");
    assert_eq!((hints.len(), hints[4].as_str()), (5, "status"));
    assert!(
        hints[1..4].iter().all(|hint| hint.starts_with("search ") && hint.split(' ').count() == 5),
        "{hints:?}"
    );
    // Uninterrupted, this would think for an hour.
    assert_eq!(replies("--move-time 1h", "hint 1\nping 7\n").last().unwrap(), "pong 7");
}

#[test]
fn after_a_bad_game_it_says_so_instead_of_answering_for_another_position() {
    let replies = replies("--sims 5", &format!("move A1\ngo\nset game (;TY[8];)\ngo\n{}go\n", set_game(&[])));
    assert!(
        replies[..4].iter().all(|reply| reply.starts_with("status Waiting")) && replies[4].starts_with("==="),
        "{replies:?}"
    );
}

#[test]
fn no_input_crashes_either_protocol() {
    let commands = [
        "set game",
        "set depth",
        "move",
        "go",
        "hint",
        "ping",
        "analyze",
        "play b",
        "play w",
        "genmove b",
        "genmove w",
        "undo",
        "time_left b",
        "time_settings",
        "showboard",
        "clear_board",
    ];
    let words = [
        "",
        "",
        " c2",
        " PA",
        " pass",
        " 0",
        " -1",
        " 1e308",
        " 99999999999999999999",
        " (;",
        " (;TY[6]TI[::/]B[c2//1e8];)",
        " \u{e9}/",
        " b4/x/inf",
    ];
    let mut rng = spar_search::seeded(&[]);
    let mut line = |_| {
        format!(
            "{}{}{}\n",
            commands.choose(&mut rng).unwrap(),
            words.choose(&mut rng).unwrap(),
            words.choose(&mut rng).unwrap()
        )
    };
    let input = (0..20_000).map(&mut line).collect::<String>() + "ping 424242\nname\n";
    let scratch = Scratch::with_model("reversi6");
    for (protocol, last) in [("nboard", "pong 424242\n"), ("gtp", "= spar\n\n")] {
        let output = scratch
            .run_with_input(&format!("spar engine model --protocol {protocol} --sims 2"), input.as_bytes());
        assert!(output.code == 0 && output.stdout.ends_with(last), "{}", output.stderr);
    }
}

#[test]
fn hints_come_as_the_search_deepens_and_those_of_one_search_share_a_depth() {
    let replies = replies("--threads 1", "set depth 11\nhint 2\n");
    let hints = replies.iter().filter(|reply| reply.starts_with("search "));
    let depths: Vec<&str> = hints.filter_map(|hint| hint.rsplit(' ').next()).collect();
    assert_eq!(depths, ["6", "6", "8", "8", "10", "10", "11", "11"]);
}

#[test]
fn a_forced_move_is_played_without_a_search() {
    let input = b"set game (;GM[Othello]TI[30]B[e6]W[f4]B[g3]W[c6]B[c4];)\ngo\n";
    let output = Scratch::with_model("reversi").run_with_input("spar engine model --protocol nboard", input);
    assert_eq!(output.stdout, "=== F3\n");
}
