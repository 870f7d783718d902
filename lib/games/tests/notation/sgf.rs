//! SGF, as servers and editors save it.

use crate::*;

fn go9() -> Rules {
    general::<Go9>("")
}

fn only_game(bytes: impl AsRef<[u8]>, rules: &Rules) -> WrittenGame {
    let mut file = read(bytes, rules).unwrap();
    assert_eq!((file.format, file.games.len(), &file.bad[..]), (Format::Sgf, 1, &[][..]));
    file.games.remove(0)
}

#[test]
fn the_main_line_is_read_in_every_dialect() {
    let main_line = "e5 c7 pass g3";
    check(
        &go9(),
        &[
            ("(;FF[4]GM[1]SZ[9];B[ee];W[cc];B[];W[gg])", main_line),
            (
                "\u{feff}Saved by a server\r\n\r\n( ;SZ [9]\r\n;B [ee] BL[9.5]\r\n;W[cc];B[tt];W[gg]\r\n)\r\n",
                main_line,
            ),
            ("(;SZ[9:9];B[ee](;W[cc](;B[];W[gg])(;B[aa]))(;W[dd];B[bb]))", main_line),
            ("(;SiZe[9]GaMe[1];Black[ee];White[cc];Black[tt];White[gg])", main_line),
            (
                "(;SZ[9]C[a \\] and (;B[aa\\]) \\\\];B[ee]C[me [3k]: hi];W[cc]LB[aa:1][bb:2];B[];W[gg]TW[aa])",
                main_line,
            ),
            ("(;SZ[9];B[ee];W[cc];W[gg])", main_line),
            ("(;SZ[9]RU[Japanese]KM[375];B[ee];W[cc];B[];W[gg])", main_line),
            ("(;SZ[9];B[ee];W[];B[];W[cc])", "e5 pass pass c7"),
            ("(;SZ[9];B[ee])\n(;SZ[9];B[cc])", "e5 | c7"),
        ],
    );
}

#[test]
fn stones_are_set_up_from_lists_rectangles_and_a_bare_handicap() {
    for (text, start) in [
        ("(;SZ[9]AB[aa:bb]AW[ee];AE[aa];W[cc])", "black b9 a8 b8 white e5 turn white komi 7.5"),
        ("(;SZ[9]AB[cc]PL[W])", "black c7 turn white komi 7.5"),
        ("(;SZ[9]HA[2];W[ee])", "black g7 c3 turn white komi 7.5"),
        ("(;SZ[9]HA[2];B[aa];B[bb];W[ee])", "turn black komi 7.5"),
    ] {
        let game = only_game(text, &go9());
        assert_eq!(game.start.position_text().unwrap(), start);
        let again = only_game(write_game(&game, &go9(), Format::Sgf).unwrap(), &go9());
        assert!(again.start == game.start && again.moves == game.moves, "{text}");
    }
}

#[test]
fn a_bad_game_is_reported_with_its_place_and_the_others_are_read() {
    for (bad, message) in [
        ("(;SZ[19];B[pd])", "the board is 19x19, but the game is played on 9x9"),
        ("(;FF[4];B[dd])", "the board is 19x19, but the game is played on 9x9"),
        ("(;GM[11]SZ[9];B[aa])", "this is a game of \"Hex\", not of go9"),
        ("(;SZ[9];B[ee];W[ee])", "move 2, \"ee\", is not a legal move"),
        ("(;SZ[9];B[ee];AW[aa];W[cc])", "stones are set up after move 1"),
        ("(;SZ[9]AB[zz])", "expected a point of the board, found \"zz\""),
        ("(;SZ[9];B[ee];W[cc]", "its closing parenthesis is missing"),
        ("(;SZ[9];B[ee]C[never closed", "the ] of a value is missing"),
    ] {
        let found = summary(format!("(;SZ[9];B[aa])\n{bad}\n(;SZ[9];B[bb])\n"), &go9());
        assert!(found.starts_with("a9 | b8 | entry 2 (line 2): ") && found.contains(message), "{found}");
    }
    check_refused(&connect4(), &[("(;GM[1]SZ[9];B[aa])", "(SGF), but the game is connect4")]);
}

#[test]
fn each_game_is_decoded_as_its_ca_says() {
    // In Shift JIS, the second bytes of the first name are those of a backslash and of a closing bracket.
    let games: [(&[u8], &str); 5] = [
        (b"(;CA[Shift_JIS]SZ[9]PB[\x95\x5c\x83\x5d];B[ee])", "表ゾ"),
        (b"(;SZ[9]PB[\xbf\xc2\xbd\xe0]CA[gb2312];B[ee])", "柯洁"),
        (b"(;CA[EUC-KR]SZ[9]PB[\xc0\xcc];B[ee])", "이"),
        (b"(;CA[ISO-8859-1]SZ[9]PB[Andr\xe9];B[ee])", "André"),
        (b"(;CA[UTF-8]SZ[9]PB[Andr\xc3\xa9];B[ee])", "André"),
    ];
    let file = read(games.map(|(bytes, _)| bytes).join(&b'\n'), &go9()).unwrap();
    let names = Vec::from_iter(file.games.iter().map(|game| game.tags.first.as_deref().unwrap()));
    assert_eq!(names, games.map(|(_, name)| name));

    let saved_again = "\u{feff}(;CA[ISO-8859-1]SZ[9]PB[André];B[ee])";
    let utf16 = Vec::from_iter(saved_again.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [saved_again.as_bytes(), &utf16] {
        assert_eq!(only_game(bytes, &go9()).tags.first.unwrap(), "André");
    }
}

#[test]
fn the_result_the_komi_and_other_tags_are_written_again() {
    let text = "(;SZ[9]KM[6,5]RU[Japanese]PB[a\\]b\\\\]BR[3d]RE[W+Resign];B[ee])";
    let game = only_game(text, &go9());
    assert_eq!(game.termination(), Some(Termination::won_by(Player::Second, Reason::Resignation)));
    let written = write_game(&game, &go9(), Format::Sgf).unwrap();
    for property in ["KM[6.5]", "RU[Japanese]", "PB[a\\]b\\\\]", "BR[3d]", "RE[W+R"] {
        assert!(written.contains(property), "{written}");
    }
    assert_eq!(only_game(written, &go9()).tags, game.tags);
}

#[test]
fn a_game_is_scored_and_converted_under_its_own_komi() {
    let game = only_game("(;SZ[9]KM[-20];B[ee];W[cc];B[];W[])", &go9());
    assert!(write_game(&game, &go9(), Format::Sgf).unwrap().contains("RE[B+20]"));
    let transcript = write_game(&game, &go9(), Format::Transcript).unwrap();
    assert_eq!(transcript, "turn black komi -20 / e5 c7 pass pass\n");
    for unplayable in [game, read(transcript, &go9()).unwrap().games.remove(0)] {
        assert!(unplayable.with_stated_komi(&go9()).is_err_and(|why| why.contains("not -20")));
    }
    // White leads at the usual komi, and Black at this one.
    let resigned = only_game("(;SZ[9]KM[0.5]RE[W+R];B[ee];W[cc];B[gg];W[];B[])", &go9());
    assert_eq!(resigned.with_stated_komi(&go9()).unwrap().outcome(), Some(Outcome::Win(Player::Second)));
}

#[test]
fn reversi_and_gomoku_are_read_and_written() {
    let as_edax_saves = "(;FF[4]GM[2]AP[edax:4.6]\nSZ[8]AB[e4][d5]AW[d4][e5]PL[B]\n\
                         B[d3];W[c3];B[b3];W[b2];B[f5];W[a3];B[a1];W[c1];B[PA];W[e3];)";
    let gomoku = "(;FF[4]GM[4]SZ[15]RE[B+1];B[hh];W[hi];B[ih];W[ii];B[jh];W[ji];B[kh];W[ki];B[lh])";
    for (text, rules, moves, outcome) in [
        (as_edax_saves, reversi(), 9, None),
        (gomoku, Rules::of::<Gomoku15>(), 9, Some(Outcome::Win(Player::First))),
    ] {
        let game = only_game(text, &rules);
        assert_eq!((game.moves.len(), game.end().outcome()), (moves, outcome));
        assert!(game.has_standard_start(&rules));
        assert_eq!(only_game(write_game(&game, &rules, Format::Sgf).unwrap(), &rules).moves, game.moves);
    }
    check_refused(&reversi(), &[(gomoku, "this is a game of \"Gomoku\", not of reversi")]);
}
