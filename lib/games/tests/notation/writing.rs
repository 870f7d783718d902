//! Writing games.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::*;

fn game(text: &str) -> WrittenGame {
    read(sample(text), &reversi()).unwrap().games.remove(0)
}

#[test]
fn random_games_of_every_builtin_round_trip() {
    struct Check;
    impl GameVisitor for Check {
        fn visit<G: Game>(&mut self) {
            let rules = Rules::of::<G>();
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
            for round in 0..200 {
                let mut start = rules.start();
                if rules.name.starts_with("reversi") && round % 2 == 1 {
                    for _ in 0..round / 3 {
                        start.play_random(&mut rng);
                    }
                }
                let mut end = start.clone();
                let moves = (0..round).map_while(|_| end.play_random(&mut rng)).collect();
                let game = WrittenGame { start, moves, tags: Tags::default() };
                assert_eq!(game.end().outcome(), end.outcome());
                assert_round_trips(&game, &rules);
            }
        }
    }
    visit_builtin(&mut Check);
}

#[test]
fn results_are_computed_and_passes_are_written() {
    for (text, format, expected) in [
        ("(;RE[+64]BO[8 <stuck> O]W[c1];)", Format::Ggf, "TY[8]RE[-64.000]BO[8 O*------ -------- "),
        ("<stuck> O; c1", Format::Pgn, "[FEN \"8/8/8/8/8/8/8/Pp6 w - - 0 1\"]\n\n1... c1 0-64\n\n"),
        ("<eight>e3", Format::Ggf, "W[C1]B[PA]W[E3];)\n"),
        ("<eight>e3", Format::Pgn, "4. a1 c1 5. pass e3 *\n\n"),
    ] {
        let written = write_game(&game(text), &reversi(), format).unwrap();
        assert!(written.contains(expected), "{written}");
    }
}

#[test]
fn a_game_decided_off_the_board_keeps_its_winner_and_the_reason() {
    for (winner, reason, pgn, ggf) in [
        (Player::First, Reason::Resignation, "\"1-0\"]\n[Termination \"resignation\"]", "RE[+64.000:r]"),
        (Player::Second, Reason::Time, "\"0-1\"]\n[Termination \"time forfeit\"]", "RE[-64.000:t]"),
        (Player::Second, Reason::Forfeit, "\"0-1\"]\n[Termination \"forfeit\"]", "RE[-64.000:r]"),
    ] {
        let mut game = game("f5");
        game.tags.termination = Some(Termination::won_by(winner, reason));
        let reason_in_ggf = if reason == Reason::Forfeit { Reason::Resignation } else { reason };
        for (format, expected, reason) in [(Format::Pgn, pgn, reason), (Format::Ggf, ggf, reason_in_ggf)] {
            let written = write_game(&game, &reversi(), format).unwrap();
            assert!(written.contains(expected), "{written}");
            let again = read(written, &reversi()).unwrap().games.remove(0);
            assert_eq!(again.tags.termination, Some(Termination::won_by(winner, reason)));
        }
    }
    assert_eq!(game("(;RE[+64:r]BO[8 <stuck> O]W[c1];)").tags.termination, None);
}

#[test]
fn text_cannot_break_out_of_a_tag() {
    let texts =
        ["a]B[d3]", "x;)(;GM[Go]", "\"] [FEN \"", "C:\\", "\\\"]", "%5D 9% %25", "”] \\” {é", "a\n[B \"\"]"];
    for text in texts {
        let mut game = game("f5");
        let tags = |text: &str| {
            let [first, second, event, date, comment] = [(); 5].map(|()| Some(text.to_owned()));
            Tags { first, second, event, date, comment, ..Tags::default() }
        };
        game.tags = tags(text);
        for format in [Format::Ggf, Format::Pgn, Format::Csv] {
            let written = file_header(&reversi(), format) + &write_game(&game, &reversi(), format).unwrap();
            let file = read(written, &reversi()).unwrap();
            assert_eq!((file.games.len(), file.bad.len()), (1, 0), "{text}");
            assert_eq!(
                (&file.games[0].moves, &file.games[0].tags),
                (&game.moves, &tags(&text.replace('\n', " ")))
            );
        }
    }
}

#[test]
fn what_cannot_be_read_back_is_not_written() {
    let mut illegal = game("f5");
    illegal.moves.push(Action(999));
    assert_eq!(write_game(&illegal, &reversi(), Format::Pgn), Err(WriteError::IllegalMove(2)));
    assert_eq!(write_game(&game("f5"), &reversi(), Format::Wthor), Err(WriteError::ReadOnly(Format::Wthor)));
    let start = read("4", &connect4()).unwrap().games[0].end();
    let late = WrittenGame { start, moves: Vec::new(), tags: Tags::default() };
    assert_eq!(write_game(&late, &connect4(), Format::Pgn), Err(WriteError::Start("connect4")));
}
