//! Games as CSV.

use crate::*;

#[test]
fn games_come_from_the_column_that_holds_moves() {
    for (rules, first, second) in [(reversi(), "f5d6c3", "d3c3"), (connect4(), "44536", "12")] {
        for table in [
            "id,winner,game_moves\n11,1,A\n12,-1,B",
            "Moves;Move count;Winner\nA;5;1\nB;2;2",
            "\"id\"\t\"moves\"\n\"1\"\t\"A\"\n\n\t\n\"2\"\t\"B\"",
            "sep=|\nid | transcript\n1 | A\nid | transcript\n2 | B",
            "Moves of the club,2024,\n,,\n#,note,moves\n1,\"so, so\nslow\",A\n# remark\n2,50% off,B",
            "Partie,Züge,Sieger\n1,A,1\n2,B,2",
            ",moves\n1,A\n2,B",
        ] {
            let text = table.replace('A', first).replace('B', second);
            check(&rules, &[(&text, &format!("{first} | {second}"))]);
        }
    }
    check(
        &reversi(),
        &[
            ("id,moves\n1,\"f5,d6\"\n2,1. d3 c3 *", "f5d6 | d3c3"),
            ("moves,opening,game\n3,f5d6,f5d6c3", "f5d6c3"),
            ("board,side,moves\n<start>,O,e3f5", "<start> O; e3f5"),
            ("Ada, Ben\nf5d6,c3d3", "f5d6c3d3 | entry 1 (line 1): move 1, \"Ada\", is not a legal move"),
        ],
    );
    check(&connect4(), &[("game,move 1,move 2,move 3\n1,4,4,5\n2,3,,", "445 | 3")]);
}

#[test]
fn other_columns_give_the_names() {
    let text = "White,Opening,Moves,Date,Black player,Event\nBen,\"Cat, big\",f5d6,1999,Ada,Open";
    let Tags { first, second, event, date, opening, .. } =
        read(text, &reversi()).unwrap().games.remove(0).tags;
    assert_eq!(
        [first, second, event, date, opening].map(Option::unwrap),
        ["Ada", "Ben", "Open", "1999", "Cat, big"]
    );
}

#[test]
fn a_bad_row_has_its_line_and_spoils_no_other() {
    for (row, cause) in [
        ("2,f5a1", "move 2, \"a1\""),
        ("2,", "it is cut short: its list of moves"),
        ("2,f5,d6", "the row has more cells than the header"),
        ("\"2,f5\n3,d3", "it is cut short: a closing quote"),
    ] {
        let found = summary(format!("id,moves\n1,f5d6\n\n{row}"), &reversi());
        assert!(found.starts_with(&format!("f5d6 | entry 2 (line 4): {cause}")), "{found}");
    }
}

#[test]
fn a_table_without_one_clear_column_of_games_is_refused() {
    check_refused(
        &connect4(),
        &[
            ("game,winner\n1,2\n2,1", "call that column \"moves\""),
            ("moves,game\n12,445361234567", "\"moves\" and \"game\" could both"),
            ("game,ply,move\n1,1,4\n1,2,4", "one move a row"),
            ("id,winner,moves\n1,1,f5d6", "move 1, \"f5d6\""),
        ],
    );
}

#[test]
fn comments_with_commas_do_not_make_a_transcript_a_table() {
    check(&reversi(), &[("f5d6c3d3c4 # Tiger, 5 moves\nf5f6 # Diagonal, 2 moves", "f5d6c3d3c4 | f5f6")]);
}

#[test]
fn counts_of_moves_and_other_starts_are_not_taken_for_games() {
    check_refused(
        &connect4(),
        &[
            ("id,black,white,moves\n1,Ada,Ben,23\n2,Ben,Ada,35", "may hold numbers of moves"),
            ("fen,moves\n7/7/7/7/7/3x3 o,44536", "has no notation for positions"),
        ],
    );
    check(&connect4(), &[("id,transcript\n1,23\n2,35", "23 | 35")]);
}
