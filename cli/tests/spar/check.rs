//! `spar check` notices each kind of damage.

use std::fs;

use crate::harness::Scratch;

fn assert_finds(scratch: &Scratch, problem: &str) {
    let output = scratch.run_with_input("spar check --run run", b"");
    assert!(
        output.code == 1 && output.stdout.contains(problem),
        "{problem}: {}{}",
        output.stdout,
        output.stderr
    );
}

#[test]
fn every_kind_of_damage_is_named_and_can_be_repaired() {
    let whole = Scratch::trained();
    let in_rows = [
        ("DELETE FROM games WHERE id = 5", "game 5 before it is missing"),
        ("DELETE FROM games WHERE id = (SELECT max(id) FROM games)", "stored or recorded as pruned"),
        ("UPDATE games SET format = 1, record = x'010900' WHERE id = 5", "game 5: move 1 is illegal"),
        ("UPDATE games SET record = x'010900' WHERE id = 5", "game 5: it does not match its checksum"),
        ("UPDATE games SET result = 7 WHERE id = 5", "game 5: its result"),
        ("DELETE FROM generations WHERE number = 2", "generation 3 does not follow"),
        ("UPDATE generations SET epoch = 0 WHERE number = 2", "stale or unknown epoch"),
        ("UPDATE generations SET positions = 1 WHERE number = 2", "exceed the reuse limit"),
        ("UPDATE generations SET pruned_ms = 1 WHERE number = 0", "was a champion"),
        ("INSERT INTO promotions (generation, created_ms) VALUES (1, 0)", "promoted without beating"),
        (
            "DELETE FROM generations WHERE number IN (SELECT generation FROM promotions)",
            "promotions refer to a missing row",
        ),
        ("DELETE FROM workers", "missing row of workers"),
    ];
    for (sql, problem) in in_rows {
        let copy = whole.copy();
        copy.sql(sql);
        assert_finds(&copy, problem);
        copy.succeed("spar repair --run run");
        copy.succeed("spar check --run run");
    }

    let copy = whole.copy();
    let model = copy.file_named_by("SELECT 'models/' || model FROM generations WHERE number = 1");
    let mut bytes = fs::read(&model).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&model, bytes).unwrap();
    assert_finds(&copy, "does not match its hash");
    fs::remove_file(
        copy.file_named_by("SELECT 'checkpoints/' || checkpoint FROM generations ORDER BY number DESC"),
    )
    .unwrap();
    assert_finds(&copy, "the newest checkpoint");
}

#[test]
fn games_that_are_recorded_as_pruned_are_not_missing() {
    let scratch = Scratch::trained();
    scratch.sql("INSERT INTO pruned_games SELECT 1, id, position_end, 0 FROM games WHERE id = 10");
    scratch.sql("DELETE FROM games WHERE id <= 10");
    assert!(scratch.succeed("spar check --run run").starts_with("whole"));
}

#[test]
fn unreadable_cached_ratings_do_not_close_a_run_and_a_start_restores_them() {
    let scratch = Scratch::trained();
    let strength = scratch.stored_status().strength.unwrap();
    scratch.sql("UPDATE ratings SET strength = '{}', ladder = ''");
    let export = scratch.run_with_input("spar export run --format safetensors -o champion", b"");
    let said = format!("is generation {}", strength.generation);
    assert!(export.code == 0 && export.stderr.contains(&said), "{}", export.stderr);
    let _server = scratch.spawn("spar-server --run run");
    assert_eq!(scratch.until("the server", |_| true).strength, Some(strength));
}
