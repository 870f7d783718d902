//! Commands to a run whose roles are at work.

use spar_api::{Role, RunState, Status};

use crate::harness::Scratch;

#[test]
fn every_role_obeys_and_the_run_stays_whole() {
    let scratch = Scratch::new();
    // It publishes only when it is told to.
    let mut train = scratch
        .spawn("SPAR_TOKEN=secret spar train --run run --game tictactoe --set checkpoint.min_steps=1000000");
    let control = |line: &str| scratch.succeed(&format!("SPAR_TOKEN=secret spar control {line}"));
    let is_training = |status: &Status| status.rates.samples > 0.0;
    assert_eq!(scratch.until("steps", is_training).generation.0, 0);
    scratch.fail("spar control pause --run run", 1, &["token was refused"]);
    scratch.fail("SPAR_TOKEN=secret spar control set replay.reuse=-1", 2, &["replay.reuse", "must be"]);

    control("checkpoint --run run");
    scratch.until("the checkpoint", |status| status.generation.0 == 1);
    assert_eq!(
        control("set training.learning_rate=0.0001"),
        "Changed training.learning_rate from 0.003 to 0.0001.\n"
    );
    let has_rejoined = |status: &Status| {
        status.workers.iter().any(|worker| worker.role == Role::Optimizer && worker.id.0 > 3)
    };
    let before = scratch.until("the new config", |status| has_rejoined(status) && is_training(status));

    control("pause");
    let paused = scratch.until("idleness", |status| status.rates.busy == 0.0);
    assert!(paused.state == RunState::Paused && paused.generation > before.generation, "{paused:?}");
    assert!(paused.report.learning_rate <= 0.0001);
    assert!(control(&format!("promote {}", u32::from(paused.champion.0 == 0))).starts_with("Promoted"));
    assert!(control("rollback").contains(&format!("Rolled back to generation {},", paused.champion)));
    assert_eq!(scratch.stored_status().games, paused.games);
    control("resume");
    scratch.until("more games", |status| status.games > paused.games);

    control("stop");
    train.assert_exits_cleanly();
    let end = scratch.stored_status();
    assert_eq!((end.state, end.strength.unwrap().generation), (RunState::Finished, end.champion));
    scratch.succeed("spar check --run run");
    scratch.fail("spar control resume --run run", 1, &["no server is running"]);
}

#[test]
fn looking_at_a_run_changes_nothing() {
    let scratch = Scratch::trained();
    let files = scratch.files();
    let stored = scratch.stored_status();
    let mut viewer = scratch.spawn("spar dashboard --run run");
    assert_eq!(scratch.until("the dashboard", |_| true), stored);
    scratch.fail("spar control stop", 1, &["only shows the run"]);
    assert!(scratch.succeed("spar report --run run").contains(&stored.run));
    let csv = scratch.succeed("spar metrics --run run");
    assert_eq!(csv.matches(",training/policy,").count() as u32, stored.generation.0);
    viewer.stop("INT");
    assert!(scratch.files() == files);
    scratch.fail("spar report --run nowhere -o report.html", 1, &["no run in nowhere"]);
}
