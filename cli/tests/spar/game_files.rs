//! `spar games`.

use crate::harness::{LINE, Scratch};

#[test]
fn converting_there_and_back_changes_no_move_and_a_bad_game_spoils_no_other() {
    let scratch = Scratch::new();
    scratch.write("in.txt", format!("{}\nc2a1\nc2b4\n", LINE.to_uppercase()));
    for format in ["ggf", "pgn", "transcript"] {
        let output = scratch
            .run_with_input(&format!("spar games convert in.txt --game reversi6 --to {format} -o out"), b"");
        assert!(
            output.code == 0 && output.stderr.contains("line 2") && output.stderr.contains("a1"),
            "{}",
            output.stderr
        );
        let back =
            scratch.run_with_input("spar games convert - --game reversi6", scratch.read("out").as_bytes());
        assert_eq!(back.stdout, format!("{LINE}\nc2b4\n"));
    }
}

#[test]
fn a_file_with_no_game_gets_one_message() {
    let scratch = Scratch::new();
    scratch.write("tree", "{\"moves\": \"f5d6\"}\n");
    scratch.write("prose", "one\ntwo\nthree\n");
    for (command, words) in [
        ("spar games convert tree", "is JSON, which spar does not read"),
        ("spar solve tree", "is JSON, which spar does not read"),
        ("spar match random greedy --openings tree", "is JSON, which spar does not read"),
        ("spar games convert prose", "the first of 3 bad entries"),
    ] {
        let output = scratch.run_with_input(command, b"");
        assert_eq!((output.code, output.stderr.lines().count()), (1, 1), "{}", output.stderr);
        assert!(output.stderr.contains(words), "{}", output.stderr);
    }
}

#[test]
fn a_failed_conversion_keeps_the_earlier_output() {
    let scratch = Scratch::new();
    scratch.write("out", "precious");
    scratch.write("in.txt", "4455667\n");
    scratch.fail("spar games convert in.txt -o out", 1, &["in.txt"]);
    scratch.fail("spar games convert in.txt --game connect4 --to ggf -o out", 1, &["GGF"]);
    std::fs::File::create(scratch.path("huge")).unwrap().set_len(1 << 30).unwrap();
    scratch.fail("spar games convert huge -o out", 1, &["256 MiB"]);
    assert_eq!(scratch.read("out"), "precious");
}

#[test]
fn exported_games_seed_another_run_once_and_stay_marked() {
    let source = Scratch::trained();
    let games = source.succeed("spar games export --run run");
    let scratch = Scratch::new();
    let count = source.stored_status().games;
    assert_eq!(games.lines().count() as u64, count);

    scratch.write("games.txt", games.clone() + "a1b2\n");
    scratch.fail("spar games import games.txt absent.txt --run run --game tictactoe", 1, &["absent.txt"]);
    assert!(!scratch.path("run").exists());
    let first = scratch.succeed("spar games import games.txt --run run --game tictactoe");
    assert_eq!(first, format!("imported {count} games; 0 were there already\n"));
    assert_eq!(scratch.succeed("spar games export --run run"), games);

    // With no self-play at all, the optimizer trains on them.
    let _roles = ["spar-server --run run", "spar-optimizer"].map(|role| scratch.spawn(role));
    scratch.until("training", |status| status.step > 0);
    assert!(scratch.succeed("spar games import games.txt --run run").starts_with("imported 0 games"));
    assert_eq!(
        scratch.succeed("spar games export --run run --to pgn").matches("[Event \"imported\"]").count()
            as u64,
        count
    );
    scratch.fail("spar games import games.txt --run run --seed 4", 1, &["cannot change"]);
    scratch.succeed("spar check --run run");
}
