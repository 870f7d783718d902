//! What may stand around the moves of a transcript, and what must not pass for moves or for a name.

use crate::*;

#[test]
fn a_name_before_or_after_the_moves_is_kept() {
    for (rules, text, moves, name) in [
        (reversi(), "F5f6     Parallel lines", "f5f6", "Parallel lines"),
        (reversi(), "f5 d6 c3 Cat", "f5d6c3", "Cat"),
        (reversi(), "f5\tBlack's best", "f5", "Black's best"),
        (reversi(), "f5d6c3 - Big cat, d3 next +2", "f5d6c3", "Big cat, d3 next"),
        (reversi(), "f5d6 -1.5 虎", "f5d6", "虎"),
        (reversi(), "Big cat f5d6", "f5d6", "Big cat"),
        (reversi(), "7. Cat with d6: f5d6", "f5d6", "Cat with d6"),
        (reversi(), "Cat=f5 d6", "f5d6", "Cat"),
        (reversi(), "<start> O e3 Wrong way", "<start> O; e3", "Wrong way"),
        (connect4(), "4453 Centre 2", "4453", "Centre 2"),
        (connect4(), "Line 2: 4453", "4453", "Line 2"),
        (connect4(), "44536 12 Centre", "44536", "Centre"),
    ] {
        check(&rules, &[(text, moves)]);
        let game = read(sample(text), &rules).unwrap().games.remove(0);
        assert_eq!(game.tags.opening.as_deref(), Some(name));
        assert!(write_game(&game, &rules, Format::Pgn).unwrap().contains(&format!("[Opening \"{name}\"]")));
        assert!(
            write_game(&game, &rules, Format::Ggf).map_or(true, |ggf| ggf.contains(&format!("CO[{name}]")))
        );
    }
}

#[test]
fn a_mistyped_move_or_a_title_is_no_name() {
    check_refused(
        &reversi(),
        &[
            ("f5 d6 c9", "move 3"),
            ("f5 d6 cc", "move 3"),
            ("f5 d6 c 3", "move 3"),
            ("f5 d6 then c3", "move 3"),
            ("f5d6 +4 c3 d3 c4", "move 3"),
            ("f5d6 against f5f6", "move 3"),
            ("xf5d6 f5", "move 1"),
            ("f5 is the usual start", "move 2"),
            ("Replies to f5", "move 1"),
        ],
    );
    check_refused(
        &connect4(),
        &[("Round 12", "move 1"), ("3 games", "move 2"), ("1,Ada,44", "move 2"), ("4453.0 12", "move 5")],
    );
    check(&connect4(), &[("Games: 2\n44", "44 | entry 1 (line 1): move 1, \"Games:\", is not a legal move")]);
}

#[test]
fn numbers_around_the_moves_are_not_played() {
    check(
        &reversi(),
        &[
            ("f5d6 0.53\nf5f6 1850 1790 1-0\nd3: −2", "f5d6 | f5f6 | d3"),
            ("17,-1,f5d6\n18,1,d3", "f5d6 | d3"),
            ("1. f5d6c3\n2. d3c3", "f5d6c3 | d3c3"),
        ],
    );
    check(&Rules::of::<TicTacToe>(), &[("b2a1 +1", "b2a1")]);
    check(
        &connect4(),
        &[
            ("12345 11\n776 -3\n4 1\n44 0\n4 4 5", "12345 | 776 | 4 | 44 | 445"),
            ("4453 1 2 3 3 2 1 1\n111111 - 1 2 3 -4 0 1", "4453 | 111111"),
            ("4 1\n4 4 5 1-0\n44 0.5", "41 | 445 | 44"),
            ("44 53 61\n44 12", "445361 | 4412"),
            ("1. 4453\n2. 3344", "4453 | 3344"),
        ],
    );
    let ambiguous = ["44 12", "4453 1523", "17 4453", "12,-1,4453", "4453 1 2", "4 4 5\t1", "1,4 4 5"];
    check_refused(&connect4(), &ambiguous.map(|text| (text, "may be all moves, or moves and a number")));
}

#[test]
fn a_board_needs_no_semicolon_but_all_its_squares() {
    let with = |black, white, empty| START.replace('X', black).replace('O', white).replace('-', empty);
    check(
        &reversi(),
        &[
            ("<start> X F5D6\n<start> white e3\n<start>,X,+4", "f5d6 | <start> O; e3 | <start> X;"),
            ("<stuck> X --c1", "<stuck> O; c1"),
            (&(with("*", "0", ".") + " 0 e3"), "<start> O; e3"),
            (&(with("●", "○", "·") + " ● f5"), "f5"),
        ],
    );
    check_refused(
        &reversi(),
        &[
            ("<start> b2", "expected"),
            ("<start>O X", "expected"),
            (&format!("{} X b2", &START[1..]), "expected"),
            (&(with("X", "O", "0") + " X"), "0 could be either"),
            ("<start> X; f5:+0;", "a solved position"),
        ],
    );
}
