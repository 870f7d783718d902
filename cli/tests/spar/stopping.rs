//! A run ends when it is told to, whatever it is doing, and a process ends well though nobody reads what it writes.

use std::{
    io,
    time::{Duration, Instant},
};

use crate::harness::{Scratch, binary, wait_for};

/// Each of these takes minutes for one round or one step.
const SLOW_SOLVER: &str =
    "--game connect4 --set selfplay={solver_nodes=10000000,games_per_thread=4096,opening_moves=30}";
const SLOW_ROUND: &str =
    "--game gomoku --set network={blocks=8,channels=128} --set selfplay.games_per_thread=4096";
const SLOW_STEP: &str =
    "--set network={blocks=8,channels=128} --set training.batch_size=65536 --set replay.reuse=1000";
/// Well short of the deadline at which a signalled process gives up.
const SOON: Duration = Duration::from_secs(15);

#[test]
fn the_time_ends_a_run_in_the_middle_of_a_round() {
    for settings in [SLOW_SOLVER, SLOW_ROUND] {
        let start = Instant::now();
        Scratch::new().succeed(&format!("spar train --run run --threads 1 --time 2s {settings}"));
        assert!(start.elapsed() < SOON, "{settings}: {:?}", start.elapsed());
    }
}

#[test]
fn a_signal_ends_a_run_in_the_middle_of_a_step_which_is_not_taken() {
    let scratch = Scratch::new();
    scratch.import_random_games(100, SLOW_STEP);
    let mut train = scratch.spawn("spar train --run run --threads 1");
    scratch.until("the workers", |status| status.workers.len() == 3);
    // Nothing reports a step until it is over.
    std::thread::sleep(Duration::from_secs(1));
    let start = Instant::now();
    train.stop("TERM");
    assert!(start.elapsed() < SOON, "{:?}", start.elapsed());
    assert_eq!(scratch.stored_status().step, 0);
}

#[test]
fn a_second_ctrl_c_ends_a_process_at_once() {
    let scratch = Scratch::new();
    let mut server = scratch.spawn("spar-server --run run --game tictactoe");
    let worker = scratch.spawn("spar-selfplay --threads 1");
    scratch.until("the worker", |status| !status.workers.is_empty());
    // The server now waits for it to leave.
    worker.signal("STOP");
    server.signal("INT");
    wait_for("the notice", || server.log().contains("Ctrl-C ends it at once").then_some(()));
    server.signal("INT");
    assert_eq!(server.exit_code(), Some(130));
}

#[test]
fn closed_pipes_leave_the_exit_status_as_it_would_be() {
    let scratch = Scratch::new();
    let cases = [
        ("spar train --run run --game tictactoe --set stop.steps=10", 0),
        ("spar status --run run", 0),
        ("spar status --run run --json", 0),
        ("spar metrics --run run", 0),
        ("spar match random greedy --pairs 1 --json", 0),
        ("spar --help", 0),
        ("spar status --run nowhere", 1),
        ("spar train --set nonsense=1", 2),
        ("spar-server --set nonsense=1", 2),
        ("spar-selfplay --game nonsense", 2),
        ("spar-optimizer --game nonsense", 2),
        ("spar-evaluator --game nonsense", 2),
        ("spar-agent nonsense", 2),
    ];
    for (line, expected) in cases {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut words = line.split(' ');
        let mut command = scratch.prepare(binary(words.next().unwrap()));
        command.args(words).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(expected), "{line}");
    }
}
