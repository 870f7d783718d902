//! `spar train`: that it learns, and how it stops and resumes.

use std::{collections::HashSet, fs};

use spar_api::{Generation, RunState, Status};
use spar_encoding::{Batch, NetworkOutputs};
use spar_games::{ExhaustiveSolver, Game, Player, TicTacToe};
use spar_model::{Backend, Int8Backend, Int8Kernel};
use spar_run::RunReader;

use crate::harness::Scratch;

/// In how many positions the bare network, playing `side` against every possible reply, gives away a draw or a win
/// for a loss.
fn blunders(network: &mut dyn Backend, side: Player) -> usize {
    let mut solver = ExhaustiveSolver::default();
    let mut seen = HashSet::new();
    let mut blunders = 0;
    let mut open = vec![TicTacToe::start()];
    while let Some(game) = open.pop() {
        let mut actions: Vec<_> = game.legal_actions().collect();
        if game.to_move() == side && !actions.is_empty() {
            let mut batch = Batch::new(TicTacToe::GEOMETRY);
            let mut answers = NetworkOutputs::default();
            spar_games::encode(&game, &mut batch);
            network.evaluate(&batch, &mut answers).unwrap();
            actions = vec![actions[answers.get(0).first_choice()]];
            blunders +=
                usize::from(solver.action_value(&game, actions[0]) < 0.0 && solver.value(&game, side) >= 0.0);
        }
        for action in actions {
            let mut next = game;
            next.play(action);
            open.extend(seen.insert(next).then_some(next));
        }
    }
    blunders
}

/// For each side, of a generation or else the champion.
pub fn blunders_of(scratch: &Scratch, generation: Option<Generation>) -> [usize; 2] {
    let model = RunReader::open(&scratch.path("run")).unwrap().model(generation).unwrap();
    [Player::First, Player::Second]
        .map(|side| blunders(&mut Int8Backend::new(&model, Int8Kernel::best()), side))
}

#[test]
fn the_network_alone_learns_never_to_lose_at_tic_tac_toe() {
    let scratch = Scratch::new();
    let learned = (1..=4).any(|round| {
        scratch.succeed(&format!("spar train --run run --game tictactoe --set stop.steps={}", round * 1500));
        blunders_of(&scratch, None) == [0, 0]
    });
    assert!(learned, "the champion still blunders: {:?}", blunders_of(&scratch, None));
    assert_ne!(blunders_of(&scratch, Some(Generation(0))), [0, 0]);
    assert!(scratch.succeed("spar check --run run").starts_with("whole"));
}

#[test]
fn each_limit_ends_the_run_with_its_last_weights_annealed_and_gated() {
    type Reached = fn(&Status) -> bool;
    let limits: [(&str, Reached); 4] = [
        ("--set stop.steps=150", |status| status.step == 150),
        ("--set stop.generations=6 --set selfplay.search=puct", |status| status.generation == Generation(6)),
        ("--set stop.games=1500", |status| status.games >= 1500 && status.step > 0),
        ("--time 20s", |status| status.step > 0),
    ];
    for (limit, reached) in limits {
        let scratch = Scratch::new();
        let summary = scratch
            .succeed(&format!("spar train --run run --game tictactoe --set training.warmup_steps=5 {limit}"));
        let status = scratch.stored_status();
        assert!(status.state == RunState::Finished && reached(&status), "{limit}: {status:?}");
        assert!(status.report.learning_rate < 0.0015, "{limit}: {status:?}");
        let last = RunReader::open(&scratch.path("run")).unwrap().matches(1).unwrap().remove(0);
        assert_eq!(last.candidate, status.generation, "{limit}");
        assert!(
            ["time", "idle", "games", "steps", "champion", "validation"]
                .iter()
                .all(|line| summary.contains(line)),
            "{summary}"
        );
    }
}

#[test]
fn a_network_grows_across_restarts_and_all_its_sizes_stay_usable() {
    let scratch = Scratch::new();
    // 2x16 has about 10,000 weights, and 2x32 about 41,000.
    let growth = "--set network.growth=0.5 --set network.max_blocks=3 --set network.max_channels=32";
    for (steps, size) in [(30, (2, 16)), (120, (2, 32)), (400, (3, 32))] {
        let summary = scratch
            .succeed(&format!("spar train --run run --game tictactoe {growth} --set stop.steps={steps}"));
        assert!(summary.contains(&format!("network     {}x{} resnet", size.0, size.1)), "{summary}");
        assert!(summary.contains("simulations a move"), "{summary}");
        let newest =
            RunReader::open(&scratch.path("run")).unwrap().model(Some(scratch.stored_status().generation));
        assert_eq!(newest.map(|model| (model.shape().blocks, model.shape().channels)).unwrap(), size);
    }
    assert!(scratch.succeed("spar check --run run").starts_with("whole"));
    assert_eq!(scratch.json("spar match run run@1 --pairs 2 --sims 4 --json")["games"], 4);
}

#[test]
fn a_signal_saves_and_the_run_resumes_with_its_own_config() {
    let scratch = Scratch::new();
    // No checkpoint falls due, so only the signal can save the steps.
    let mut first = scratch.spawn(
        "spar train --run run --game connect4 --set checkpoint.min_steps=100000 --set network.blocks=1",
    );
    scratch.until("training", |status| status.rates.samples > 0.0);
    assert_eq!(scratch.stored_status().workers.len(), 3);
    first.stop("INT");
    let stopped = scratch.stored_status();
    assert!(stopped.state == RunState::Stopped && stopped.generation == Generation(1), "{stopped:?}");
    assert!(fs::read_to_string(scratch.path("run/config.toml")).unwrap().contains("min_steps = 100000"));

    let mut second = scratch.spawn("spar train --run run --set checkpoint.max_seconds=0.2");
    let resumed = scratch.until("checkpoints by the clock", |status| status.generation >= Generation(3));
    assert!(resumed.game == "connect4" && resumed.games >= stopped.games && resumed.step > stopped.step);
    scratch.succeed("spar check --run run");
    second.stop("TERM");
    assert!(second.log().contains("checkpoint.max_seconds changes from 300.0 to 0.2"));
}

#[test]
fn a_dry_run_prints_a_usable_config_and_changes_nothing() {
    let scratch = Scratch::new();
    let printed = scratch.succeed("spar train --game reversi6 --seed 5 --time 10m --dry-run");
    assert!(printed.starts_with("# starting \"runs/reversi6\": reversi6, for at most 10m"), "{printed}");
    assert!(!scratch.path("runs").exists());
    fs::write(scratch.path("mine.toml"), &printed).unwrap();
    assert!(printed.ends_with(&scratch.succeed("spar config --config mine.toml")));
}

#[test]
fn the_benchmark_reports_its_figures() {
    let scratch = Scratch::new();
    let report: serde_json::Value =
        serde_json::from_str(&scratch.succeed("spar bench --json --period 100ms")).unwrap();
    for key in [
        "libtorch_evals_per_second",
        "selfplay_evals_per_second",
        "null_http_evals_per_second",
        "training_to_usual",
    ] {
        assert!(report[key].as_f64().unwrap() > 0.0, "{report}");
    }
    assert!(report["int8_first_choice_agreement"].as_f64().unwrap() >= 0.97, "{report}");
}
