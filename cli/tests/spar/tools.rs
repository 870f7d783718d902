//! `spar solve`, `exam`, `analyze`, `play` and `export`.

use serde_json::{Value, json};

use crate::harness::{LINE, Scratch};

#[test]
fn solve_gives_moves_passes_and_final_scores_for_the_named_side() {
    let scratch = Scratch::new();
    // Black takes b1 and c1, and with them the board.
    let board = format!("XO{}", "-".repeat(62));
    let over = format!("XXO{}", "-".repeat(61)).replace("XXO-", "XX-O");
    scratch.write("a.obf", format!("{board} X;\nnonsense\n{board} O; PA:+2;\n{over} O\n"));
    let output = scratch.run_with_input("spar solve a.obf --json", b"");
    let rows = output.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let found: Vec<Value> = rows.map(|row| json!([row["line"], row["move"], row["score"]])).collect();
    assert_eq!(found, [json!([1, "c1", 64]), json!([3, "pass", -64]), json!([4, null, -62])]);
    assert!(
        output.stderr.contains("line 2") && output.stderr.contains("the file's best is +2"),
        "{}",
        output.stderr
    );

    scratch.write("deep.obf", format!("{0}OX------XO{0} X;", "-".repeat(27)));
    assert_eq!(scratch.json("spar solve deep.obf --time-limit 50ms --json")["score"], Value::Null);
}

#[test]
fn an_exam_counts_only_moves_that_worsen_the_result() {
    let scratch = Scratch::with_model("connect4");
    // Column 1 wins at once, and any search plays it. The second and third lines claim that it is not best.
    scratch.write(
        "exam.txt",
        "121212 18 -18 -18 -18 -18 -18 -18\n121212 3 9 0 0 0 0 0\n121212 0 1 0 0 0 0 0\n4\n",
    );
    let grade = scratch.json("spar exam model exam.txt --sims 200 --no-solver --json");
    assert_eq!(
        json!([grade["positions"], grade["mistakes"], grade["best_moves"], grade["details"][0]["line"]]),
        json!([3, 1, 1, 3])
    );
    scratch.write("wrong.obf", format!("XO{} X;", "-".repeat(62)));
    scratch.fail("spar exam model wrong.obf", 1, &["wrong.obf", "connect4"]);
}

#[test]
fn analysis_marks_the_move_that_loses_and_no_perfect_one() {
    let scratch = Scratch::with_model("tictactoe");
    scratch.write("game.txt", "b2b1a1c3a3a2c1\n");
    let moves = scratch.json("spar analyze model game.txt --json")["moves"].clone();
    let marks: Vec<&str> =
        moves.as_array().unwrap().iter().map(|note| note["mark"].as_str().unwrap()).collect();
    assert_eq!(marks, ["", "??", "", "", "", "", ""]);

    let scratch = Scratch::with_model("reversi6");
    scratch.write("game.txt", LINE);
    let text = scratch.succeed("spar analyze model game.txt --sims 2000");
    let proved: Vec<&str> = text.lines().filter(|line| line.contains("exact")).collect();
    assert!(
        proved.len() > 12 && proved.iter().all(|line| line.contains("-1.00") && !line.contains('?')),
        "{text}"
    );
}

#[test]
fn a_person_can_play_err_undo_and_lose() {
    let scratch = Scratch::with_model("tictactoe");
    let input = "undo\nz9\nhint\nB2\nundo\n".to_owned() + &"b1\na2\nc2\nb3\na1\nc1\na3\nc3\nb2\n".repeat(2);
    let output = scratch.run_with_input("spar play model", input.as_bytes());
    let said = ["nothing to undo", "not a legal move", "Try ", "spar plays", "spar wins"];
    assert!(output.code == 0 && said.iter().all(|words| output.stdout.contains(words)), "{}", output.stdout);
    assert_eq!(scratch.run_with_input("spar play model --side second", b"").code, 0);
}

#[test]
fn an_exported_model_is_the_same_model() {
    let scratch = Scratch::with_model("connect4");
    scratch.succeed("spar export model --format safetensors -o copy");
    scratch.succeed("spar export copy -o copy.onnx");
    scratch.fail("spar export copy -o copy.bin", 2, &["--format", ".onnx"]);
    let bytes = |name| std::fs::read(scratch.path(name)).unwrap();
    assert!(bytes("copy") == bytes("model"));
    assert!(bytes("copy.onnx") == spar_model::Model::from_bytes(&bytes("model")).unwrap().to_onnx());
    scratch.fail(
        "spar export model --format onnx -o absent/copy.onnx",
        1,
        &["cannot write absent/copy.onnx"],
    );
}
