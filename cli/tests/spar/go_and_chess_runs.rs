//! Runs of Go and chess, and their files.

use crate::harness::Scratch;

const QUICK: &str = "--set network={blocks=1,channels=16} --set selfplay={simulations=4,games_per_thread=8} \
                     --set ladder.pairs=0 --set gate={max_pairs=1,simulations=2} --set training.batch_size=32 \
                     --set stop={games=150}";
/// Any value that is not quite 0 is a reason to resign, and no verdict is distrusted.
const HASTY: &str = "--set adjudication={resign_value=0.001,resign_moves=1,max_false_rate=1}";

/// The games as text. They must read back as they were written.
fn export_and_import(scratch: &Scratch, game: &str, format: &str) -> String {
    let exported = scratch.succeed(&format!("spar games export --run run --to {format}"));
    scratch.write("games", &exported);
    scratch.succeed(&format!("spar games import games --run seeded --game {game}"));
    for run in ["run", "seeded"] {
        assert_eq!(
            scratch.json(&format!("spar check --run {run} --json"))["games"],
            scratch.stored_status().games
        );
    }
    assert!(
        scratch.succeed("spar games export --run seeded") == scratch.succeed("spar games export --run run")
    );
    exported
}

#[test]
fn a_run_of_go_varies_its_komi_and_starts_a_larger_board() {
    let scratch = Scratch::new();
    let game = "go7,komi_spread=4";
    scratch.succeed(&format!(
        "spar train --run run --game {game} {QUICK} {HASTY} --set replay.min_positions=500"
    ));
    assert!(scratch.stored_status().step > 0);
    let games = export_and_import(&scratch, game, "sgf");
    assert!(games.contains("KM[7.5]") && games.contains("KM[5]") && !games.contains("+R"));

    let said = scratch.succeed("spar fork run --run larger --game go9,komi_spread=4");
    assert!(said.contains("go9"), "{said}");
    let output =
        scratch.run_with_input("spar engine larger --sims 8", b"boardsize 9\nkomi 11.5\ngenmove b\n");
    assert_eq!(output.stdout.matches('=').count(), 3, "{}", output.stdout);
}

#[test]
fn a_run_of_chess_keeps_its_resigned_games() {
    let scratch = Scratch::new();
    scratch.succeed(&format!(
        "spar train --run run --game chess {QUICK} {HASTY} --set replay.min_positions=500"
    ));
    assert!(scratch.stored_status().step > 0);
    assert!(export_and_import(&scratch, "chess", "pgn").contains("[Termination \"resignation\"]"));
    assert_eq!(scratch.sql("SELECT DISTINCT CAST(format AS TEXT) FROM games ORDER BY 1"), ["2", "3"]);
}

#[test]
fn an_analysis_is_written_with_comments_marks_and_the_better_move() {
    let scratch = Scratch::with_model("chess");
    scratch.write("game.pgn", "[White \"A\"]\n[FEN \"6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 9\"]\n9. Ke2 h6 *\n");
    let pgn = scratch.succeed("spar analyze model game.pgn --sims 500 --to pgn");
    let words = Vec::from_iter(pgn.split_whitespace()).join(" ");
    assert!(words.contains("9. Ke2 $4 {") && words.contains("(9. Ra8#) 9... h6"), "{pgn}");
    scratch.write("again.pgn", pgn);
    assert!(scratch.succeed("spar games convert again.pgn --game chess").ends_with("e1e2 h7h6\n"));

    let scratch = Scratch::with_model("go9");
    scratch.write("game.sgf", "(;SZ[9]KM[6.5]PB[A];B[ee];W[cc])");
    scratch.succeed("spar analyze model game.sgf --sims 20 --to sgf -o again.sgf");
    let sgf = scratch.read("again.sgf");
    assert!(sgf.contains("KM[6.5]") && sgf.matches("]C[").count() == 2, "{sgf}");
    assert_eq!(scratch.succeed("spar games convert again.sgf --game go9"), "turn black komi 6.5 / e5 c7\n");

    scratch.write("high.sgf", "(;SZ[9]KM[30];B[ee])");
    scratch.fail("spar analyze model high.sgf", 1, &["komi", "30"]);
    scratch.succeed("spar analyze model high.sgf --sims 4 --komi 7.5");
    scratch.fail("spar match model random --openings high.sgf", 1, &["komi", "30"]);
    let answer =
        scratch.run_with_input("spar engine model --protocol json", b"{\"position\": \"komi 30\"}\n");
    assert!(answer.stdout.contains("\"error\"") && answer.stdout.contains("not 30"), "{}", answer.stdout);

    // The players have left dead stones, so the count as it stands is not the result.
    scratch.write("agreed.sgf", "(;SZ[9]RE[B+9.5];B[ee];W[cc];B[];W[])");
    let report = scratch.json("spar analyze model agreed.sgf --sims 4 --json");
    assert_eq!(report["position"]["exact"], false, "{report}");
}

#[test]
fn an_exam_takes_an_epd_suite() {
    let scratch = Scratch::with_model("chess");
    let position = "6k1/5ppp/8/8/8/8/8/R3K3 w - -";
    scratch.write("suite.epd", format!("{position} bm Ra8#;\n{position} am Ra8#;\n{position} bm Ra8 Ra7;\n"));
    let report = scratch.json("spar exam model suite.epd --sims 500 --json");
    assert_eq!((&report["positions"], &report["best_moves"]), (&3.into(), &2.into()), "{report}");
}
