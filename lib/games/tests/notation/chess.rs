//! Chess in PGN and EPD, as servers, engines and editors save them.

use crate::*;

fn chess() -> Rules {
    general::<Chess>("")
}

#[test]
fn moves_are_read_in_every_dialect() {
    let moves = "e2e4 d7d5 e4d5 g8f6 f1b5 b8d7 g1f3 a7a6 e1g1";
    check(
        &chess(),
        &[
            ("[Event \"?\"]\n\n1. e4 d5 2. exd5 Nf6 3. Bb5+ Nbd7 4. Nf3 a6 5. O-O *", moves),
            ("1.e4 d5 2.exd5 Nf6 3.Bb5+ Nbd7 4.Nf3 a6 5.0-0", moves),
            ("1. e2-e4 d7-d5 2. e4xd5 Ng8-f6 3. Bf1-b5+ Nb8-d7 4. Ng1-f3 a7-a6 5. O-O 1-0", moves),
            ("1. e4 d5 2. ed5 ♞f6 3. ♗b5 ♞bd7 4. ♘f3 a6 5. O–O ½-½", moves),
            (moves, moves),
            (
                "\u{feff}[Variant \"Standard\"]\r\n\r\n1. e4! { [%eval 0.2] [%clk 0:03:00] } 1... d5?! $6 (1... e5 (1... c5) 2. Nf3)\r\n\
                 2. exd5 Nf6 ; to the end of the line\r\n3. Bb5+ += Nbd7\r\n% an escaped line\r\n4. Nf3 a6 5. O-O 0-1\r\n",
                moves,
            ),
            ("1. e4 {best} 1. ... e5 2. Nf3 1-0", "e2e4 e7e5 g1f3"),
            ("1. e4 e5 *\n\n1. d4 d5 *\n", "e2e4 e7e5 | d2d4 d7d5"),
        ],
    );
}

#[test]
fn a_game_from_a_fen_keeps_its_move_numbers_and_goes_on_after_an_unclaimed_draw() {
    let moves = "40... b1=N 41. Kg2 Kg7 42. Kh1 Kh8 43. Kg2 Kg7 44. Kh1 Kh8 45. a4 1-0";
    let text = format!("[SetUp \"1\"]\n[FEN \"7k/8/8/8/8/8/Pp6/7K b - - 0 40\"]\n\n{moves}");
    let game = read(text, &chess()).unwrap().games.remove(0);
    assert_eq!(game.outcome(), Some(Outcome::Win(Player::First)));
    let written = write_game(&game, &chess(), Format::Pgn).unwrap();
    assert!(written.contains("[SetUp \"1\"]") && written.contains(moves), "{written}");
    assert_round_trips(&game, &chess());
}

#[test]
fn a_bad_game_is_reported_with_its_place_and_the_others_are_read() {
    for (bad, message) in [
        ("[Variant \"Chess960\"]\n1. e4 *", "this is a game of \"chess960\", not of chess"),
        ("[Variant \"Atomic\"]\n1. e4 *", "this is a game of \"atomic\", not of chess"),
        ("[Event \"b\"]\n1. e4 e5 2. Ke3 *", "move 3, \"Ke3\", is not a legal move"),
        ("[Event \"b\"]\n1. Nf3 a6 2. d3 a5 3. Nd2 *", "move 5, \"Nd2\", is not a legal move"),
        ("[Event \"b\"]\n1. e4 -- 2. d4 *", "\"--\""),
        ("[FEN \"8/8/8 w - - 0 1\"]\n1. e4 *", "eight ranks"),
    ] {
        let found = summary(format!("[Event \"a\"]\n1. a3 *\n\n{bad}\n\n[Event \"c\"]\n1. b3 *\n"), &chess());
        assert!(found.starts_with("a2a3 | b2b3 | entry 2 (line ") && found.contains(message), "{found}");
    }
}

#[test]
fn a_table_may_hold_numbered_moves() {
    check(
        &chess(),
        &[(
            "white,black,moves\n\"Doe, J.\",b,\"1. e4 e5 2. Nf3\"\nc,d,d4 d5\n",
            "e2e4 e7e5 g1f3 | d2d4 d7d5",
        )],
    );
}

#[test]
fn epd_gives_best_moves_and_moves_to_avoid() {
    let text = "# A suite\r\n\
                6k1/5ppp/8/8/8/8/8/R3K2R w KQ - bm Ra8#; id \"mate; in #1\";\r\n\
                6k1/5ppp/8/8/8/8/8/R3K2R w KQ - 3 40 bm O-O O-O-O;\r\n\
                k7/8/8/8/8/8/8/KR6 b - - am Ka7; c0 \"100%\"\r\n\
                6k1/5ppp/8/8/8/8/8/R3K2R w KQ - bm Qh5;\r\n\
                6k1/5ppp/8/8/8/8/8/R3K2R w KQ - id \"none\";\r\n";
    let file = read_problems(text.as_bytes(), &chess()).unwrap();
    let best = |problem: &Problem| {
        let best = problem.scores.iter().filter(|(_, score)| *score == 1);
        let mut names = Vec::from_iter(best.map(|&(action, _)| problem.position.action_name(action)));
        names.sort();
        names.join(" ")
    };
    assert_eq!(Vec::from_iter(file.problems.iter().map(best)), ["a1a8", "e1c1 e1g1", ""]);
    let bad = Vec::from_iter(file.bad.iter().map(BadEntry::to_string));
    assert!(bad[0].contains("(line 5)") && bad[0].contains("Qh5") && bad[1].contains("(bm)"), "{bad:?}");
}

#[test]
fn epd_and_fen_lines_are_games_without_moves() {
    let text = "4k3/8/8/8/8/8/4P3/4K3 b - - hmvc 3; fmvn 9; id \"a\";\n4k3/8/8/8/8/8/4P3/4K3 b - - 3 9\n";
    let file = read(text, &chess()).unwrap();
    assert_eq!((file.format, file.games.len()), (Format::Epd, 2));
    assert!(file.games[0].start == file.games[1].start);
    assert!(text.starts_with(&write_game(&file.games[0], &chess(), Format::Epd).unwrap()));
    check_refused(&reversi(), &[(text, "chess (EPD), but the game is reversi")]);
}
