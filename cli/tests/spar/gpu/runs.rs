//! Whole runs on a GPU: that they learn, grow, move between devices, and end clearly when the device fails.

use spar_api::Role;
use spar_run::RunReader;

use super::stand_in::{Trace, lines_with, on_gpu};
use crate::{
    harness::{Scratch, wait_for},
    train::blunders_of,
};

/// The GPU's defaults are for a real one.
pub const SMALL: &str = "--game tictactoe --set server.max_batch=256 --set selfplay.games_per_thread=128 \
                         --set selfplay.simulations=16";
const BRIEF_EVALUATION: &str = "--set ladder.pairs=0 --set gate.max_pairs=2";

fn blocks_of_newest(scratch: &Scratch) -> usize {
    let run = RunReader::open(&scratch.path("run")).unwrap();
    run.model(Some(spar_server::current_status(&run).unwrap().generation)).unwrap().shape().blocks
}

#[test]
#[ignore = "takes minutes"]
fn the_network_alone_learns_never_to_lose_at_tic_tac_toe_through_the_batcher() {
    let scratch = Scratch::new();
    // The first round may be the only one, so it must be long enough for the batches that are counted below.
    let has_learned = (1..=6).any(|round| {
        scratch.succeed(&on_gpu(&format!("spar train --run run {SMALL} --set stop.steps={}", round * 2000)));
        blunders_of(&scratch, None) == [0, 0]
    });
    assert!(has_learned, "the champion still blunders: {:?}", blunders_of(&scratch, None));
    assert!(scratch.succeed("spar check --run run").starts_with("whole"));
    assert!(scratch.stored_status().strength.is_some());
    let trace = Trace::read(&scratch.path("trace"));
    assert!(trace.of_kind("graph").filter(|event| event.thread.starts_with("lane-")).count() > 1000);
}

#[test]
fn a_run_grows_on_a_gpu_and_moves_between_it_and_the_cpu() {
    let scratch = Scratch::new();
    let network = "--set 'network={growth=0.3, max_blocks=4, max_channels=16}' --set checkpoint.min_steps=8";
    let train = |steps: u64| {
        format!("spar train --run run {SMALL} {BRIEF_EVALUATION} {network} --set stop.steps={steps}")
    };
    scratch.succeed(&train(10));
    assert_eq!(blocks_of_newest(&scratch), 2);
    scratch.succeed(&on_gpu(&train(100)));
    assert_eq!(blocks_of_newest(&scratch), 4);
    scratch.succeed(&train(110));
    // A libtorch without streams or fusion, and the plain path on request.
    let bare =
        scratch.run_with_input(&on_gpu(&format!("STAND_IN_FAULTS=no-streams,no-fusion {}", train(120))), b"");
    assert!(
        bare.code == 0 && bare.stderr.contains("inference on cuda:0: fast paths fp16,autotune\n"),
        "{}",
        bare.stderr
    );
    std::fs::remove_file(scratch.path("trace")).unwrap();
    scratch.succeed(&on_gpu(&format!("{} --fast-paths none", train(130))));
    let trace = Trace::read(&scratch.path("trace"));
    assert!(
        trace.count("kernel") > 0
            && trace.0.iter().all(|event| event.stream == 0 && !event.name.contains("cudnn"))
    );
    assert_eq!(scratch.stored_status().step, 130);
    assert!(scratch.succeed("spar check --run run").starts_with("whole"));
}

#[test]
fn a_network_that_would_not_fit_does_not_grow_and_its_run_goes_on() {
    let scratch = Scratch::new();
    let network = "--set 'network={blocks=8, channels=16, growth=0.01, max_blocks=8, max_channels=32}'";
    for steps in [20, 60] {
        let line = format!(
            "STAND_IN_MEMORY_MB=5 spar train --run run {SMALL} {BRIEF_EVALUATION} {network} --set stop.steps={steps}"
        );
        let output =
            scratch.run_with_input(&on_gpu(&format!("{line} --fast-paths streams,fp16,fusion")), b"");
        assert_eq!(output.code, 0, "{}", output.stderr);
        assert_eq!(lines_with(&output.stderr, "does not grow to 8x32").len(), 1, "{}", output.stderr);
        assert_eq!(scratch.stored_status().step, steps);
    }
}

#[test]
fn a_device_that_breaks_or_is_full_ends_its_role_with_one_line_and_loses_nothing() {
    let scratch = Scratch::new();
    scratch.import_random_games(1000, "");
    let expect_failure = |variables: &str, role: &str, words: &str| {
        let output = scratch.run_with_input(&on_gpu(&format!("{variables} {role}")), b"");
        let last = output.stderr.lines().last().unwrap();
        assert!(output.code == 1 && last.contains(words), "{role}: {}", output.stderr);
        assert!(
            !output.stderr.contains("frame #") && !output.stderr.contains("panicked"),
            "{}",
            output.stderr
        );
    };
    let faults =
        [("STAND_IN_FAIL_AFTER=4000", "illegal memory access"), ("STAND_IN_MEMORY_MB=0.02", "does not fit")];
    let server = scratch.spawn("spar-server --run run");
    faults.into_iter().for_each(|(variables, words)| expect_failure(variables, "spar-optimizer", words));
    drop(server);
    let _selfplay = scratch.spawn("spar-selfplay --threads 1");
    faults
        .into_iter()
        .for_each(|(variables, words)| expect_failure(variables, "spar-server --run run", words));
    assert!(scratch.succeed("spar check --run run").starts_with("whole"));
}

#[test]
fn separate_roles_use_two_devices() {
    let scratch = Scratch::new();
    let _server = scratch.spawn(&on_gpu(&format!("spar-server --run run {SMALL} --device cuda:0,cuda:1")));
    let _evaluator = scratch.spawn("spar-evaluator");
    let workers = [
        scratch.spawn("spar-selfplay --threads 2"),
        scratch.spawn(&on_gpu("spar-optimizer --device cuda:1")),
    ];
    let status = scratch.until("a trained and rated champion", |status| {
        status.reuse.is_some() && status.strength.is_some() && status.batch_fill.is_some()
    });
    assert!(status.reuse.is_some_and(|reuse| reuse.achieved > 0.0 && reuse.target == 4.0));
    assert!(status.workers.iter().any(|worker| worker.role == Role::Optimizer && worker.device == "cuda:1"));
    let shown = scratch.succeed("spar status");
    assert!(shown.contains("of 4.00 allowed") && shown.contains("batch fill"), "{shown}");
    wait_for("the curve", || {
        scratch.succeed("spar metrics --run run").contains("replay/reuse").then_some(())
    });
    drop(workers);
    let trace = Trace::read(&scratch.path("trace"));
    for device in [0, 1] {
        // The optimizer replays graphs too, which must not count as the server's use of a device.
        assert!(
            trace.of_kind("graph").any(|event| event.device == device && event.thread.starts_with("lane-"))
        );
    }
}

#[test]
fn the_ladder_sends_its_positions_to_the_server_in_shared_batches() {
    let scratch = Scratch::new();
    scratch.succeed("spar train --run run --game tictactoe --set stop.steps=100 --set ladder.pairs=0");
    // With no optimizer there is nothing new to gate, so every position is the ladder's.
    let _server = scratch.spawn(&on_gpu("spar-server --run run --set ladder.pairs=16 --set stop.steps=0"));
    let _evaluator = scratch.spawn("spar-evaluator");
    let status = scratch.until("the rating", |status| status.strength.is_some());
    let positions = status.strength.unwrap().exam.unwrap().positions as usize;
    // One at a time, the exam alone would take a batch for each position.
    let batches = Trace::read(&scratch.path("trace")).count("graph");
    assert!((10..positions).contains(&batches), "{batches} batches for {positions} exam positions");
}
