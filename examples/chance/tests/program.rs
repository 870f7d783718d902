//! The examples, as their user runs them.

use std::{path::Path, process::Command};

use serde_json::Value;

/// Returns its standard output. A game that conforms is trained without a warning about its rules.
fn succeed(dir: &Path, line: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_chance"))
        .current_dir(dir)
        .args(line.split(' '))
        .env("SPAR_DEVICE", "cpu")
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains("the rules fail"), "{line}: {log}");
    String::from_utf8(output.stdout).unwrap()
}

/// Trains a game briefly, and returns the mean returns in a match of networks without search.
fn means_after_training(game: &str, players: &str) -> Vec<f64> {
    let dir = tempfile::tempdir().unwrap();
    let settings = "--set stop.steps=1500 --set ladder.pairs=0 --set gate.max_pairs=16";
    succeed(dir.path(), &format!("train --game {game} --run run --listen 127.0.0.1:0 {settings}"));
    let report = succeed(dir.path(), &format!("match {players} --sims 0 --pairs 200 --json"));
    let mut report: Value = serde_json::from_str(&report).unwrap();
    serde_json::from_value(report["means"].take()).unwrap()
}

#[test]
fn a_short_training_wins_most_games_of_dozen_against_two_random_players() {
    let means = means_after_training("dozen", "run random random");
    assert!(means[0] > 0.6, "{means:?}");
}

#[test]
fn a_short_training_puts_the_lights_out_in_a_few_presses() {
    let means = means_after_training("lights", "run run@0");
    assert!(means[0] > -8.0 && means[1] < -15.0, "{means:?}");
}
