//! `spar engine --protocol gtp`.

use spar_games::{Reversi6, Rules};

use crate::harness::{LINE, Scratch};

/// Each move of the line as a `play` command, with no passes.
fn plays() -> Vec<String> {
    let mut position = Rules::of::<Reversi6>().start();
    let play = |start: usize| {
        let colour = ["b", "w"][position.to_move() as usize];
        let name = &LINE[start..start + 2];
        assert!(position.play(position.parse_action(name).unwrap()));
        format!("play {colour} {name}\n")
    };
    (0..LINE.len()).step_by(2).map(play).collect()
}

fn replies(flags: &str, input: &[u8]) -> Vec<String> {
    replies_in("reversi6", flags, input)
}

fn replies_in(game: &str, flags: &str, input: &[u8]) -> Vec<String> {
    let scratch = Scratch::with_model(game);
    let output =
        scratch.run_with_input(&format!("spar engine model --protocol gtp --no-solver {flags}"), input);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout.split_terminator("\n\n").map(|reply| reply.trim_end().to_owned()).collect()
}

fn converse(game: &str, exchanges: &[(&str, &str)]) {
    let input: String = exchanges.iter().map(|(command, _)| format!("{command}\r\n")).collect();
    let expected: Vec<&str> = exchanges.iter().map(|(_, reply)| *reply).collect();
    assert_eq!(replies_in(game, "--sims 200", input.as_bytes()), expected);
}

#[test]
fn commands_get_the_protocols_replies() {
    converse(
        "reversi6",
        &[
            ("\u{feff}protocol_version", "= 2"),
            ("\n# a comment\n7\tname # another", "=7 spar"),
            ("known_command genmove", "= true"),
            ("set_game Othello", "="),
            ("boardsize 8", "? unacceptable size"),
            ("boardsize 6", "="),
            ("boardsize 6 8", "? unacceptable size"),
            ("boardsize 6 6", "="),
            ("undo", "? cannot undo"),
            ("play b a1", "? illegal move"),
            ("play w c2", "? illegal move"),
            ("play b pass", "? illegal move"),
            ("genmove w", "? wrong color"),
            ("3 play purple c2", "?3 syntax error"),
            ("PLAY BLACK C2", "="),
            ("undo", "="),
            ("play b c2", "="),
            ("final_score", "? cannot score"),
            ("dance", "? unknown command"),
            ("quit\nname", "="),
        ],
    );
}

#[test]
fn a_pass_may_be_sent_asked_for_or_left_out() {
    let plays = plays();
    let again = (1..plays.len()).find(|&index| plays[index][..6] == plays[index - 1][..6]).unwrap();
    let stuck = if plays[again].starts_with("play b") { "w" } else { "b" };
    for (pass, reply) in [
        ("name".into(), "= spar"),
        (format!("play {stuck} PASS"), "="),
        (format!("genmove {stuck}"), "= pass"),
    ] {
        let input =
            format!("{}{pass}\n{}final_score\ngenmove b\n", plays[..again].concat(), plays[again..].concat());
        let mut replies = replies("--sims 8", input.as_bytes());
        assert_eq!(replies.remove(again), reply);
        assert_eq!(replies, [vec!["="; plays.len()], vec!["= W+4", "= pass"]].concat());
    }
}

#[test]
fn it_plays_whole_games_and_the_same_one_in_every_process() {
    let input = "genmove b\ngenmove w\n".repeat(32) + "final_score\n";
    for flags in ["--sims 0", "--move-time 2ms"] {
        assert!(replies(flags, input.as_bytes()).iter().all(|reply| reply.starts_with("= ")));
    }
    assert_eq!(replies("--sims 50", input.as_bytes()), replies("--sims 50", input.as_bytes()));
}

#[test]
fn clocks_are_accepted_and_an_empty_one_still_gets_a_move() {
    let input = "time_settings 1 0 0\ntime_left b 0 0\ngenmove b\ntime_left w 1 50\ngenmove w\ntime_left w nan 0\ntime_settings -1 0 0\n";
    let replies = replies("--threads 2", input.as_bytes());
    assert!(replies[2].len() == 4 && replies[4].len() == 4, "{replies:?}");
    assert_eq!(replies[5..], ["? syntax error"; 2]);
}

#[test]
fn garbage_does_not_end_the_engine() {
    let input =
        [&b"\xff\xfe\x00\x01\n"[..], &vec![b'x'; 1 << 20], b"\n99999999999999999999999\nplay\nname"].concat();
    let expected = [
        "? unknown command",
        "? line too long",
        "?99999999999999999999999 unknown command",
        "? syntax error",
        "= spar",
    ];
    assert_eq!(replies("--sims 1", &input), expected);
}

#[test]
fn columns_skip_the_letter_i() {
    let input = b"play b i5\nplay b J5\nplay w h5\nshowboard\n";
    let said = Scratch::with_model("gomoku9").run_with_input("spar engine model", input).stdout;
    assert!(said.starts_with("? illegal move\n\n= \n\n= \n\n"), "{said}");
    assert!(said.contains(" g h j\n") && said.contains("\n 5 . . . . . . . O X\n"), "{said}");
}

#[test]
fn without_a_limit_an_empty_clock_does_not_hurry_it() {
    let game = "genmove b\ngenmove w\n".repeat(6);
    let unlimited =
        replies("--threads 1", format!("time_settings 0 1 0\ntime_left b 0 0\n{game}").as_bytes());
    assert_eq!(unlimited[2..], replies("--threads 1", game.as_bytes()));
}

#[test]
fn a_position_is_set_up_one_colour_at_a_time() {
    let black = [("play b a1", "="), ("play b b1", "=")];
    let white = [("play w a2", "="), ("play w b2", "=")];
    let win = [("genmove b", "= c1"), ("final_score", "= B+1")];
    converse("tictactoe", &[black, white, win].concat());
    converse("tictactoe", &[white, black, win].concat());
}

#[test]
fn a_play_out_of_turn_holds_its_square_and_can_be_undone() {
    converse(
        "tictactoe",
        &[
            ("play b a1", "="),
            ("play b b1", "="),
            ("play b b1", "? illegal move"),
            ("play w b1", "? illegal move"),
            ("showboard", "= \n   a b c\n 1 X X .\n 2 . . .\n 3 . . ."),
            ("genmove w", "? no game reaches this position; play 1 more for white, or undo"),
            ("undo", "="),
            ("play w b1", "="),
        ],
    );
}

#[test]
fn connect_four_has_a_width_and_a_height_and_no_plays_out_of_turn() {
    converse(
        "connect4",
        &[
            ("boardsize 6 7", "? unacceptable size"),
            ("boardsize 7 6", "="),
            ("play b 4", "="),
            ("play b 4", "? illegal move"),
        ],
    );
}

#[test]
fn a_forced_move_takes_nothing_from_the_clock() {
    // Its share of this clock would be a year.
    let input =
        b"time_settings 999999999 0 0\nplay b e6\nplay w f4\nplay b g3\nplay w c6\nplay b c4\ngenmove w\n";
    assert_eq!(replies_in("reversi", "", input)[6], "= f3");
}

#[test]
fn a_full_tree_ends_the_search_and_too_many_simulations_get_a_warning() {
    let scratch = Scratch::with_model("gomoku");
    for (budget, is_warned) in [("--move-time 24h", false), ("--sims 2000000", true)] {
        let output =
            scratch.run_with_input(&format!("spar engine model {budget} --tree-mb 1"), b"genmove b\n");
        assert!(output.stdout.starts_with("= "), "{}", output.stdout);
        assert_eq!(output.stderr.contains("raise --tree-mb"), is_warned, "{}", output.stderr);
    }
}
