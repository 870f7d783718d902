//! The commands that think, check and measure, with `--device cuda`.

use serde_json::Value;

use super::stand_in::{Trace, on_gpu};
use crate::harness::{LINE, Scratch};

/// Settings for `spar bench` that suit a device which is really a CPU.
pub const SMALL_BENCH: [&str; 5] = [
    "network.blocks=1",
    "network.channels=16",
    "server.max_batch=64",
    "selfplay.games_per_thread=32",
    "training.batch_size=32",
];

/// The command's JSON, and the median number of bytes that a batch brought back.
fn json_on_gpu(scratch: &Scratch, line: &str) -> (Value, usize) {
    let _ = std::fs::remove_file(scratch.path("trace"));
    let output =
        scratch.succeed(&on_gpu(&format!("{line} --device cuda --fast-paths streams,graphs --json")));
    let trace = Trace::read(&scratch.path("trace"));
    let after_graphs = trace.0.iter().skip_while(|event| event.kind != "graph");
    let mut sizes: Vec<usize> = after_graphs
        .filter(|event| event.kind == "download")
        .map(|event| event.name.parse().unwrap())
        .collect();
    sizes.sort_unstable();
    (
        output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect(),
        sizes[sizes.len() / 2],
    )
}

#[test]
fn games_share_batches_and_do_not_depend_on_one_another() {
    /// The bytes of one position of 6x6 Reversi with twelve legal moves.
    const ONE_POSITION: usize = 4 * 13;
    let scratch = Scratch::with_model("reversi6");
    let line = "spar match model greedy --sims 4 --no-solver --pairs 12";
    let (together, batch_bytes) = json_on_gpu(&scratch, &format!("SPAR_THREADS=12 {line}"));
    assert!(batch_bytes > 2 * ONE_POSITION, "{batch_bytes}");
    assert_eq!(together, json_on_gpu(&scratch, &format!("SPAR_THREADS=3 {line}")).0);

    let (tournament, _) =
        json_on_gpu(&scratch, "spar tournament model,sims=2 model,move-time=2ms random --pairs 1");
    assert_eq!(tournament[0]["games"], 6);

    scratch.write("games.txt", format!("{LINE}\n").repeat(12));
    let (notes, batch_bytes) = json_on_gpu(&scratch, "spar analyze model games.txt --sims 4 --no-solver");
    assert!(batch_bytes > 2 * ONE_POSITION, "{batch_bytes}");
    for (number, game) in (1..).zip(notes.as_array().unwrap()) {
        assert_eq!(game["game"], number);
        assert_eq!(game["moves"][9]["best"], notes[0]["moves"][9]["best"]);
    }
}

#[test]
fn a_saved_match_does_not_mix_games_from_a_cpu_and_a_gpu() {
    let scratch = Scratch::with_model("reversi6");
    let line = "spar match model random --sims 2 --no-solver --out saved";
    scratch.succeed(&on_gpu(&format!("{line} --pairs 1 --device cuda")));
    scratch.fail(&format!("{line} --pairs 2 --device cpu"), 1, &["differs in", "device"]);
    scratch.succeed(&on_gpu(&format!("{line} --pairs 2 --device cuda")));
    assert_eq!(scratch.read("saved/journal.jsonl").lines().count(), 3);
}

#[test]
fn an_exam_a_comparison_and_the_engine_run_on_a_gpu() {
    let scratch = Scratch::with_model("reversi");
    let start = format!("{0}OX------XO{0} X;", "-".repeat(27));
    let moves = ["D3", "C4", "F5", "E6"];
    // Each move is the only right one in one question, so a steady player gets exactly one.
    let question =
        |right| moves.map(|name| format!(" {name}:{};", if name == right { "+2" } else { "-2" })).concat();
    scratch.write("exam.obf", moves.map(|right| format!("{start}{}\n", question(right))).concat());
    let (grade, _) = json_on_gpu(&scratch, "spar exam model exam.obf --sims 8 --no-solver");
    assert_eq!([&grade[0]["positions"], &grade[0]["mistakes"]], [4, 3]);

    let engine =
        scratch.run_with_input(&on_gpu("spar engine model --device cuda --sims 300"), b"genmove black\n");
    assert!(
        moves.contains(&engine.stdout.trim_start_matches("= ").trim().to_uppercase().as_str()),
        "{}",
        engine.stdout
    );

    scratch.succeed("spar train --run run --game tictactoe --set stop.steps=100 --set ladder.pairs=0");
    let (comparison, _) = json_on_gpu(&scratch, "spar compare run run --pairs 8 --sims 2");
    assert_eq!(comparison[0]["runs"][1]["score"]["value"], 0.5);
    scratch.fail("spar match random greedy --device cuda:99", 1, &["cuda:99 is not available"]);
}

#[test]
fn the_doctor_passes_a_healthy_gpu_and_names_its_fast_paths() {
    let found = Scratch::new().succeed(&on_gpu("spar doctor --game tictactoe"));
    assert_eq!(found.lines().filter(|line| line.starts_with("ok ")).count(), 8, "{found}");
    assert!(found.contains("libtorch-cuda:0 (streams,fp16,fusion,graphs,autotune)"), "{found}");
}

#[test]
fn the_benchmark_measures_each_fast_path_and_training_beside_inference() {
    let scratch = Scratch::new();
    let settings = SMALL_BENCH.map(|setting| format!("--set {setting}")).join(" ");
    let report = scratch.json(&on_gpu(&format!("spar bench --device cuda --json --period 200ms {settings}")));
    assert_eq!(report["network"], "1x16");
    assert_eq!(report["inference"]["without fusion"]["used"], "streams,fp16,graphs,autotune");
    assert_eq!(report["training"]["without bf16"]["used"], "streams,graphs,autotune");
    for name in
        ["backend_to_usual", "path_to_backend", "together_evals_per_second", "together_samples_per_second"]
    {
        assert!(report[name].as_f64().unwrap() > 0.0, "{name}: {report}");
    }
    scratch.fail(&format!("spar bench {settings}"), 2, &["--set", "--device cuda"]);
}
