//! Copies of a run that is training.

use crate::harness::Scratch;

#[test]
fn a_backup_of_a_live_run_restores_and_trains_on() {
    let scratch = Scratch::new();
    // Checkpoints, models and games all vanish as fast as they can.
    let churn = "--set 'checkpoint={min_steps=1, growth=0}' --set 'retention={games=100, generations=1}'";
    let mut training = scratch.spawn(&format!("spar train --run run --game tictactoe {churn}"));
    let before = scratch.until("training", |status| status.step > 50 && status.games > 2000);
    for index in 0..4 {
        assert!(scratch.succeed(&format!("spar backup --run run -o backups/{index}")).contains("is whole"));
    }
    scratch.fail("spar backup --run run -o backups/3", 1, &["not an empty folder"]);
    training.stop("TERM");
    std::fs::remove_dir_all(scratch.path("run")).unwrap();

    let saved = scratch.json("spar status --run backups/3 --json");
    scratch.succeed("spar restore backups/3 --run run");
    let restored = scratch.stored_status();
    assert_eq!(restored.step, saved["step"]);
    assert!(restored.step >= before.step && restored.games >= before.games && restored.run != before.run);
    scratch.succeed(&format!("spar train --run run --set stop.steps={}", restored.step + 20));
    assert_eq!(scratch.stored_status().step, restored.step + 20);
    scratch.succeed("spar check --run run");
    assert_eq!(scratch.json("spar status --run backups/3 --json"), saved);
}

#[test]
fn a_damaged_run_leaves_no_backup() {
    let scratch = Scratch::trained();
    scratch.sql("DELETE FROM games WHERE id = 5");
    scratch.fail("spar backup --run run -o backups/1", 1, &["damaged"]);
    assert_eq!(std::fs::read_dir(scratch.path("backups")).unwrap().count(), 0);
}
