//! Every parser against damaged and degenerate input.

use std::time::{Duration, Instant};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner},
};

use crate::*;

const SEEDS: [&str; 12] = [
    "<eight>pae3 +4\n<stuck> X; --c1\nF5-D6",
    "c2b4c5d2e4\nb2a1",
    "1 (;GM[Othello]PB[a%5D]CO[é]TY[8]BO[8 <start> *]B[f5//1]W[D6];)(;BO[8 <stuck> *]B[PA]W[c1];)",
    "[Event \"a\\\"b\"]\n[FEN \"8/8/8/3pP3/3Pp3/8/8/8 b\"]\n1. f5 {c} d6 (1... f6) 2. c3 34-30\n[Date \"1\"]\n1. d3 *",
    "[Variant \"connect4\"]\n[Black \"x\"]\n1. 4 4 2. 3 1-0",
    "<start> X; D3:+0; F5:-2;\n<stuck> X; PA:-64;",
    "--------------OX----XO-------------- X; c2:-4;",
    "111111 - 1 2 3 -4 0 1\n44 1",
    "4453\n1212121",
    "Cat 2: f5d6 +4\n44536 12 Centre\n<start> Black f5",
    "Title\nid,board,moves,black\n1,<start> X,\"f5,d6\",é\n2,,4453,b",
    "Piskvorky 9x9, 11:11, 0\n1,2,0\nA.zip\n-1\n0,Freestyle",
];
const PIECES: [&str; 22] = [
    "(;",
    ";)",
    "[",
    "]",
    "\"",
    "\\",
    "{",
    "}",
    "(",
    ")",
    "\n",
    "\r",
    " ",
    "é",
    "”",
    "--",
    "pa",
    "1.",
    "%",
    "\0",
    "/",
    "99999999999999999999",
];

#[derive(Clone, Debug)]
enum Damage {
    Truncate,
    Delete { length: usize },
    Repeat { length: usize },
    Overwrite(u8),
    Insert(&'static str),
}

fn any_damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        1 => Just(Damage::Truncate),
        1 => (0..=12_usize).prop_map(|length| Damage::Delete { length }),
        1 => (0..=12_usize).prop_map(|length| Damage::Repeat { length }),
        2 => any::<u8>().prop_map(Damage::Overwrite),
        3 => select(&PIECES[..]).prop_map(Damage::Insert),
    ]
}

fn damaged(bytes: &[u8], place: Index, damage: &Damage) -> Vec<u8> {
    let (before, after) = bytes.split_at(place.index(bytes.len() + 1));
    let within = |length: usize| length.min(after.len());
    match *damage {
        Damage::Truncate => before.to_vec(),
        Damage::Delete { length } => [before, &after[within(length)..]].concat(),
        Damage::Repeat { length } => [before, &after[..within(length)], after].concat(),
        Damage::Overwrite(byte) => [before, &[byte], &after[within(1)..]].concat(),
        Damage::Insert(piece) => [before, piece.as_bytes(), after].concat(),
    }
}

fn parse_every_way(bytes: &[u8], rules: &Rules) {
    let mut bad = Vec::new();
    if let Ok(file) = read_games(bytes, rules, &read_wthor_names(Some(bytes), Some(bytes))) {
        for game in file.games.iter().take(10) {
            assert_round_trips(game, rules);
        }
        bad.extend(file.bad);
    }
    match read_ggf_game(&decode_text(bytes), rules) {
        Ok((game, _)) => assert_round_trips(&game, rules),
        Err(entry) => bad.push(entry),
    }
    if let Ok(file) = read_problems(bytes, rules) {
        for Problem { position, scores, best, .. } in &file.problems {
            assert!(
                scores.iter().all(|&(action, score)| position.clone().play(action) && Some(score) <= *best)
            );
        }
        bad.extend(file.bad);
    }
    for message in bad.iter().map(BadEntry::to_string) {
        assert!(message.chars().count() < 200 && !message.contains(char::is_control), "{message:?}");
    }
}

fn parse_damaged_copies(number: u64, seed: &[u8], games: &[Rules]) {
    let config = ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(number),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let result = TestRunner::new(config).run(&vec((any::<Index>(), any_damage()), 1..4), |damages| {
        let bytes =
            damages.iter().fold(seed.to_vec(), |bytes, (place, damage)| damaged(&bytes, *place, damage));
        for rules in games {
            parse_every_way(&bytes, rules);
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("sample {number}: {failure}"));
}

#[test]
fn whatever_is_accepted_is_legal_and_round_trips() {
    let utf16 = sample(SEEDS[3]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let binary = [wthor(&[&[56, 64, 33], &[34]]), utf16];
    for (number, seed) in (0..).zip(SEEDS.map(|seed| sample(seed).into_bytes()).into_iter().chain(binary)) {
        let mut games = vec![reversi(), Rules::of::<Reversi6>(), connect4(), Rules::of::<TicTacToe>()];
        if seed.starts_with(b"Piskvorky") {
            games.push(Rules::of::<Gomoku9>());
        }
        parse_damaged_copies(number, &seed, &games);
    }
}

#[test]
fn whatever_is_accepted_of_a_general_game_is_legal_and_round_trips() {
    let seeds = [
        (general::<Pig2>(""), "roll 4 hold -1\n2. roll,1,roll\n95 55 1 2 / roll 6"),
        (
            general::<Pig3>("goal=5"),
            "[Variant \"pig3,goal=5\"]\n[Player3 \"é\"]\n[FEN \"1 2 3 3 0\"]\n1. roll 6 *",
        ),
        (general::<Backgammon>(""), "1. 3-1 8/5 6-5 2. 2-1 {c} 13-11 1-0\n1. 1-2 *"),
        (general::<Backgammon>(""), "player1,fen,moves\n'=a,6:1; bar:1,6-1 6-5\nb,,3-1 8-5"),
        (general::<Game2048>(""), "a1-2 b1-2 left c1-4\nd4-4"),
    ];
    for (number, (rules, seed)) in (0..).zip(seeds) {
        assert!(read(seed, &rules).unwrap().bad.is_empty(), "{seed}");
        parse_damaged_copies(number, seed.as_bytes(), &[rules]);
    }
}

#[test]
fn whatever_is_accepted_of_sgf_and_of_chess_is_legal_and_round_trips() {
    let seeds = [
        (
            general::<Go7>(""),
            "(;CA[gbk]SZ[7]KM[6.5]HA[2]AB[aa:ab][cc]RE[B+R]C[a\\]];W[dd](;B[];B[ee])(;B[tt]))",
        ),
        (general::<Go7>(""), "black d4 white c3 turn white komi 0.5 / e5 pass a1"),
        (reversi(), "(;GM[2]AB[e4][d5]AW[d4][e5]PL[B];B[d3];W[cc];)"),
        (Rules::of::<Gomoku9>(), "(;GM[4]SZ[9]AB[aa];W[ee];B[ef])"),
        (general::<Chess>(""), "[Site \"é\"]\n1. e4! {c} d5 $2 (1... e5) 2. exd5 ♞f6 1/2-1/2"),
        (general::<Chess>(""), "[FEN \"r3k3/1P6/8/3pP3/8/8/8/4K2R w Kq d6 98 2\"]\n2. exd6 Kd7 3. O-O *"),
        (
            general::<Chess>(""),
            "r3k3/1P6/8/3pP3/8/8/8/4K2R w Kq d6 bm bxa8=Q+ O-O; am e6; id \"a;\"; hmvc 4;",
        ),
    ];
    for (number, (rules, seed)) in (0..).zip(seeds) {
        assert!(read(seed, &rules).unwrap().bad.is_empty(), "{seed}");
        parse_damaged_copies(number, seed.as_bytes(), &[rules]);
    }
}

#[test]
fn long_repetitions_in_sgf_take_linear_time() {
    for head in ["(;SZ[7]", "(;SZ[7]C["] {
        for piece in ["(", "(;", "(;CA[", "\n(;FF[", "]", "] ", "]A", "AB[aa:gg]", ";B[];W[]", "\\", "(;)"] {
            let text = head.to_owned() + &piece.repeat(200_000 / piece.len()) + ")";
            let started = Instant::now();
            _ = read(text, &general::<Go7>(""));
            assert!(started.elapsed() < Duration::from_secs(5), "{head:?} then {piece:?}");
        }
    }
}

#[test]
fn long_repetitions_take_linear_time() {
    for head in ["", "(;PB[", "(;B[f5]", "[Event \"", "[Event \"a\"]\n", "<start> X;"] {
        for piece in PIECES
            .into_iter()
            .chain(["(;A[", "[A \"", "[A \"\"]", "\n[", "A[]", "1", "{\n", ",", "a,b\n", "* ", "f5 "])
        {
            let text = sample(head) + &piece.repeat(200_000 / piece.len());
            let started = Instant::now();
            parse_every_way(text.as_bytes(), &reversi());
            assert!(started.elapsed() < Duration::from_secs(5), "{head:?} then {piece:?}");
        }
    }
}
