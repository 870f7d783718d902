//! Reading games.

use crate::*;

#[test]
fn transcript_dialects_are_read() {
    check(
        &reversi(),
        &[
            ("F5d6\n\n# remark\nf5 f6, e6 % remark\nF5-D6-C3 34-30", "f5d6 | f5f6e6 | f5d6c3"),
            ("<eight>e3\n<eight>PAe3\n<eight>--e3", "<eight>e3 | <eight>e3 | <eight>e3"),
            ("<start> X; f5\n<start> O;e3\n<stuck> X; pass c1", "f5 | <start> O; e3 | <stuck> O; c1"),
        ],
    );
    check(&connect4(), &[("4453\n4 4, 5", "4453 | 445")]);
    check(&Rules::of::<TicTacToe>(), &[("B2a1", "b2a1")]);
}

#[test]
fn ggf_dialects_are_read() {
    check(
        &reversi(),
        &[
            ("2 (;GM[Othello]TY[s8r18]B[f5//0.1];)(;GM[othello]RE[-127.000]B[D3/1.5]W[c3];)", "f5 | d3c3"),
            ("(;\nGM[Othello]\nTY[8k]KB[d3/2]KW[d3/1]KM[1.5]\nB[f5]\n;)", "f5"),
            ("(;GM[Othello]PB[a;)b]BO[8 <start> O]W[e3];)", "<start> O; e3"),
            ("(;BO[8 <stuck> *]B[pass//1]W[c1]B[PA]W[PA];)", "<stuck> O; c1"),
            ("(;B[d3]W[c3]B[b3]W[b2]B[f5]W[a3]B[a1]W[c1]B[e3];)", "<eight>e3"),
            ("(;B[d3]W[c3]B[b3]W[b2]B[f5]W[a3]B[a1]W[c1]W[e3];)", "<eight>e3"),
        ],
    );
}

#[test]
fn pgn_dialects_are_read() {
    check(
        &reversi(),
        &[
            ("[Event \"a\"]\n[Result \"1-63\"]\n1. F5 D6\n2. C3\n[Event \"b\"]\n1. D3", "f5d6c3 | d3"),
            ("[Variant \"xot\"]\n\n1. d3 c3 2. b3 b2 3. f5 a3\n4. a1 c1 5. -- e3 47-17", "<eight>e3"),
            ("[White \"w\"][Black \"b\"]\n1.f5! {so\n(far} d6 (1... f6 {)}) $2 ; c4\n2.c3 0-1", "f5d6c3"),
            ("[FEN \"8/8/8/8/8/8/8/Pp6 b - - 0 1\"]\n1. pass c1 *", "<stuck> O; c1"),
            ("[FEN \"<start> O\"]\n1... e3 *", "<start> O; e3"),
            ("1. f5 d6\n1. d3", "f5d6 | d3"),
            ("[Event \"a\"]\n\n[Event \"b\"]\n1. f5", "<start> X; | f5"),
        ],
    );
    check(&connect4(), &[("[Event \"a\"]\n1. 4 4 2. 1 1-0", "441")]);
}

#[test]
fn a_repeated_tag_does_not_start_a_game() {
    let tags = ["Event", "Site", "Date", "Black", "White", "Result", "Comment", "Variant"];
    for repeated in tags {
        for (place, gap) in (0..=tags.len()).flat_map(|place| [(place, "\n"), (place, " ")]) {
            let mut names = tags.to_vec();
            names.insert(place, repeated);
            let text =
                names.iter().map(|name| format!("[{name} \"a\"]{gap}")).collect::<String>() + "\n1. f5 *\n";
            assert_eq!(summary(text.repeat(2), &reversi()), "f5 | f5", "{text}");
        }
    }
    for text in ["[Date \"?\"]\n[Date \"1999\"]\n[Date \"0.0.0\"]\n1. f5", "(;DT[?]DT[1999]DT[0]B[f5];)"] {
        assert_eq!(read(text, &reversi()).unwrap().games[0].tags.date.as_deref(), Some("1999"));
    }
    check(
        &reversi(),
        &[
            ("[Event \"a\"]\n\n[Date \"1\"]\n\n[Date \"2\"]\n\n1. f5", "f5"),
            ("[Event \"a\"]\n[Date \"1\"]\n[Event \"b\"]\n[Date \"2\"]\n1. f5", "<start> X; | f5"),
        ],
    );
    check_refused(
        &reversi(),
        &[
            ("[FEN \"<start> X\"]\n[FEN \"<start> O\"]\n1. e3", "two different FEN tags"),
            ("(;BO[8 <start> *]BO[8 <start> O]W[e3];)", "two different BO tags"),
        ],
    );
}

#[test]
fn numbers_in_pgn_are_not_played() {
    check(&connect4(), &[("1. 4 4 2. 3 1-0 12 1523\n1. 44 2. 35 3. 1 *", "443 | 44351")]);
    check_refused(
        &connect4(),
        &[
            ("[Event \"a\"]\n1. 4 4 2. 3 12", "\"12\" may be"),
            ("[Event \"a\"]\n44536 12", "\"12\" may be"),
            ("[Event \"a\"]\n1. 4 0.5 4", "\"0.5\" may be"),
        ],
    );
    check_refused(&reversi(), &[("1. f5 [%eval 3] d6", "found \"[%eval 3] d6\"")]);
}

#[test]
fn psq_counts_columns_and_then_rows_from_one() {
    let gomoku = Rules::of::<Gomoku9>();
    let game = "Piskvorky 9x9, 11:11, 0\n1,2,0\n9,3,250\nONE.zip\nTWO.exe\n-1\n0,Freestyle9_2\n";
    check(&gomoku, &[(&game.repeat(2), "a2i3 | a2i3"), ("Piskvorky 9x9, 0:0, 1\n5,5\n-1", "e5")]);
    let Tags { first, second, event, .. } = read(game, &gomoku).unwrap().games.remove(0).tags;
    assert_eq!([first, second, event].map(Option::unwrap), ["ONE", "TWO", "Freestyle9_2"]);
    check_refused(
        &gomoku,
        &[
            (&game.replace("9x9", "20x20"), "the board is 20x20"),
            (&game.replace("9,3", "10,3"), "(line 3): move 2, \"10,3,250\""),
            (&game.replace("9,3", "x,3"), "(line 3): expected column,row,time"),
            (&game.replace("Freestyle", "Renju"), "a game of \"Renju9_2\""),
        ],
    );
    check_refused(&connect4(), &[(game, "the file is for Gomoku (PSQ)")]);
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (text, format) in [
        ("{\"moves\": \"f5d6\", \"winner\": \"none\"}", "JSON"),
        ("[\n  [\n    4,\n    4\n  ]\n]", "JSON"),
        ("<?xml version=\"1.0\"?>\n<game> f5d6 </game>", "XML or HTML"),
        ("PK\x03\x04", "a ZIP archive"),
    ] {
        for rules in [reversi(), connect4()] {
            for error in [read(text, &rules).err(), read_problems(text.as_bytes(), &rules).err()] {
                let message = error.expect(text).to_string();
                assert!(message.starts_with(&format!("the file is {format}")), "{message}");
            }
        }
    }
}

#[test]
fn a_bad_game_has_its_place_and_cause_and_spoils_no_other() {
    check(
        &reversi(),
        &[
            ("f5f5\n\nd3", "d3 | entry 1 (line 1): move 2, \"f5\", is not a legal move"),
            ("d3\n\nf5pa", "d3 | entry 2 (line 3): the pass before move 2 is not forced"),
            ("<eight>papa", "entry 1 (line 1): the pass before move 9 is not forced"),
            ("<stuck> O; c1d1", "entry 1 (line 1): \"d1\" comes after the game ended at move 1"),
            ("c2b4c5d2", "entry 1 (line 1): the board is 6x6, but the game is played on 8x8"),
            ("f5\u{1b}[2J", "entry 1 (line 1): move 2, \"?[2J\", is not a legal move"),
            (
                "(;B[f5]W[d\n(;B[d3];)",
                "d3 | entry 1 (line 1): it is cut short: the ] of its last tag is missing",
            ),
            (
                "(;B[d3];)\nB[f5];)",
                "d3 | entry 2 (line 2): expected a game that starts with (;, found \"B[f5];)\"",
            ),
            ("(;TY[8a];)", "entry 1 (line 1): this is anti-Reversi, in which the fewest discs win"),
            ("(;TY[10];)", "entry 1 (line 1): the board is 10x10, but the game is played on 8x8"),
            ("(;GM[Go];)", "entry 1 (line 1): this is a game of \"Go\", not of reversi"),
            ("(;B[f5]B[d6];)", "entry 1 (line 1): move 2 is given to the side that is not on turn"),
            (
                "[A \"\"]\n1. f5\na1\n[A \"\"]\n1. d3",
                "d3 | entry 1 (line 3): move 2, \"a1\", is not a legal move",
            ),
            (
                "[A \"\"]\n1. f5 {\n[A \"\"]\n1. d3",
                "d3 | entry 1 (line 2): it is cut short: the end of a comment or variation is missing",
            ),
            ("[Variant \"reversi6\"]", "entry 1 (line 1): the board is 6x6, but the game is played on 8x8"),
            ("[Variant \"Anti\"]", "entry 1 (line 1): this is anti-Reversi, in which the fewest discs win"),
        ],
    );
}

#[test]
fn wthor_games_get_their_names() {
    let names = |width: usize, name: &[u8]| [&wthor(&[]), name, &vec![0; width - name.len()]].concat();
    let names = read_wthor_names(Some(&names(20, b"Ren\xe9e")), Some(&names(26, b"Open")));
    let file = read_games(&wthor(&[&[56, 64]]), &reversi(), &names).unwrap();
    let Tags { first, second, event, date, .. } = &file.games[0].tags;
    assert_eq!(
        [first, second, event, date].map(Option::as_deref),
        [Some("Renée"), None, Some("Open"), Some("2001")]
    );
}

#[test]
fn a_damaged_wthor_file_keeps_its_good_games() {
    let bytes = wthor(&[&[56, 0, 64], &[56, 64], &[56]]);
    for cut in [1, 68] {
        assert_eq!(
            summary(&bytes[..bytes.len() - cut], &reversi()),
            "f5d6 | entry 1: move 2, \"byte 0\", is not a legal move \
             | entry 3: it is cut short: the rest of the file is missing"
        );
    }
}

#[test]
fn an_unusable_file_gets_one_error() {
    let patched = |at: usize, byte| {
        let mut bytes = wthor(&[]);
        bytes[at] = byte;
        bytes
    };
    for (bytes, rules, expected) in [
        (patched(12, 10), reversi(), "10x10"),
        (patched(13, 1), reversi(), "puzzles"),
        (patched(8, 1), reversi(), "names"),
        (wthor(&[&[56]]), Rules::of::<Reversi6>(), "8x8"),
        (b"(;B[f5];)".to_vec(), connect4(), "the game is connect4"),
        (b"\n \n".to_vec(), reversi(), "no games"),
        (b"\x1f\x8b\x08\0\0abcdef".to_vec(), reversi(), "compressed"),
        (vec![0; MAX_FILE_BYTES + 1], reversi(), "256 MiB"),
        (b"f5\n".repeat(MAX_ENTRIES + 1), reversi(), "2000000 entries"),
    ] {
        let error = read(bytes, &rules).err().expect(expected).to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn bad_entries_beyond_the_limit_are_only_counted() {
    let file = read("z\n".repeat(MAX_BAD_ENTRIES + 5) + "f5", &reversi()).unwrap();
    assert_eq!((file.games.len(), file.bad.len(), file.more_bad), (1, MAX_BAD_ENTRIES, 5));
}

#[test]
fn nboard_games_list_their_passes() {
    let eight = "B[d3]W[c3]B[b3]W[b2]B[f5]W[a3]B[a1]W[c1]";
    for (tags, moves, passes, turn) in [
        (String::new(), 0, &[][..], Player::First),
        (eight.to_owned(), 8, &[], Player::First),
        (format!("{eight}B[PA]"), 8, &[8], Player::Second),
        (format!("{eight}B[PA]W[e3]"), 9, &[8], Player::First),
        (sample("BO[8 <stuck> *]"), 0, &[], Player::First),
        (sample("BO[8 <stuck> *]B[PA]"), 0, &[0], Player::Second),
    ] {
        let text = format!("(;GM[Othello]{tags};)");
        let (game, listed) = read_ggf_game(&text, &reversi()).unwrap();
        assert_eq!((game.moves.len(), &listed[..], ggf_turn(&text, &reversi())), (moves, passes, Ok(turn)));
    }
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    let clean = "[Black \"Zoé\"]\n\n1. f5\n";
    for ending in ["\n", "\r\n", "\r"] {
        let plain = clean.replace('\n', ending);
        assert_eq!(decode_text(&plain.chars().map(|c| c as u8).collect::<Vec<_>>()), clean);
        for text in [format!("\u{feff}{plain}"), plain] {
            assert_eq!(decode_text(text.as_bytes()), clean);
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                assert_eq!(decode_text(&text.encode_utf16().flat_map(order).collect::<Vec<_>>()), clean);
            }
        }
    }
}

#[test]
fn a_zeroed_block_spoils_its_game_and_joins_no_moves() {
    check(
        &connect4(),
        &[("44\0\0\x0053\n12", "12 | entry 1 (line 1): move 3, \"???53\", is not a legal move")],
    );
}
