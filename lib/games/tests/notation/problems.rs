//! Reading solved positions.

use crate::*;

/// Each problem's named side, pass, scores and best score, then each bad line; or the file's error.
fn summary(text: &str, rules: &Rules) -> String {
    let file = match read_problems(sample(text).as_bytes(), rules) {
        Ok(file) => file,
        Err(error) => return error.to_string(),
    };
    let good = file.problems.iter().map(|Problem { position, named, passed, scores, best, .. }| {
        let scores =
            scores.iter().map(|&(action, score)| format!(" {}:{score}", position.action_name(action)));
        format!("{named:?}{}{} {best:?}", if *passed { " passed" } else { "" }, scores.collect::<String>())
    });
    good.chain(file.bad.iter().map(|bad| format!("bad {}", bad.line.unwrap())))
        .collect::<Vec<_>>()
        .join(" | ")
}

#[test]
fn obf_dialects_are_read() {
    let dotted = START.replace('-', ". ").replace('X', "*").replace('O', "w") + " b; +2;";
    let finished = format!("X{} O; -64", "-".repeat(63));
    for (text, expected) in [
        ("<start> X; D3:-2; f5:+0;", "First d3:-2 f5:0 Some(0)"),
        ("% remark\n\n<start> o\n<start> X; % remark", "Second None | First None"),
        (&dotted, "First Some(2)"),
        (
            "<stuck> X; PS:-64;\n<stuck> X; -64\n<stuck> X; c1:0",
            "First passed Some(-64) | First passed Some(-64) | bad 3",
        ),
        (&finished, "Second Some(-64)"),
        (
            "<start> X; a1:0\n<start> X; 65\n<start>\n<start> X; d3:0; d3:2\n<start> X",
            "First None | bad 1 | bad 2 | bad 3 | bad 4",
        ),
    ] {
        assert_eq!(summary(text, &reversi()), expected);
    }
}

#[test]
fn connect_four_lines_are_read() {
    for (text, expected) in [
        ("111111 - 1 2 3 -4 0 1", "First 2:1 3:2 4:3 5:-4 6:0 7:1 Some(3)"),
        ("4 -1\n44", "Second Some(-1) | First None"),
        (
            "4\n4 - 1 1 1 1 1 1\n111111 1 1 1 1 1 1 1\n4 1 1\n8 0",
            "Second None | bad 2 | bad 3 | bad 4 | bad 5",
        ),
    ] {
        assert_eq!(summary(text, &connect4()), expected);
    }
}

#[test]
fn a_board_may_have_zeros_for_white_a_title_or_no_semicolon() {
    let zeros = BLACK_STUCK.replace('X', "*").replace('O', "0").replace('-', ".");
    for (text, expected) in [
        (format!("{zeros} O\n{zeros} 0; c1:+64"), "Second None | Second c1:64 Some(64)"),
        ("<start> X 0\n<start> Black d3:+2; Problem 7".into(), "First Some(0) | First d3:2 Some(2)"),
        ("<start> X\n<start> X f5d6".into(), "First None | bad 2"),
    ] {
        assert_eq!(summary(&text, &reversi()), expected);
    }
}

#[test]
fn a_table_of_positions_is_read_by_its_header() {
    assert_eq!(summary("score,id,side,board\n-2,1,O,<start>", &reversi()), "Second Some(-2)");
    assert_eq!(summary("id;score;moves\n1;3;4 4", &connect4()), "First Some(3)");
    let by_column = "moves,1,2,3,4,5,6,7\n111111,-,1,2,3,-4,0,1";
    assert_eq!(summary(by_column, &connect4()), "First 2:1 3:2 4:3 5:-4 6:0 7:1 Some(3)");
}

#[test]
fn a_file_for_another_game_gets_one_error() {
    for (text, rules, expected) in [
        ("<start> X;", connect4(), "the file is for reversi, but the game is connect4"),
        ("<start> X;", Rules::of::<Reversi6>(), "the file is for reversi, but the game is reversi6"),
        ("44 1", reversi(), "the file is for connect4, but the game is reversi"),
        ("44 1", Rules::of::<TicTacToe>(), "tictactoe has no format"),
        ("[Event \"a\"]\n1. f5", reversi(), "the file is PGN, which holds games"),
        ("f5d6", reversi(), "the file holds no readable position; entry 1 (line 1)"),
    ] {
        assert!(summary(text, &rules).starts_with(expected), "{}", summary(text, &rules));
    }
}
