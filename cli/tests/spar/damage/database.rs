//! Damage to the database and to the run's settings.

use std::fs;

use spar_api::AlarmKind;

use super::{NEWEST_CHECKPOINT, NEWEST_MODEL, overwrite, truncate};
use crate::{
    harness::Scratch,
    released::{copy_of, releases},
};

const TRAIN: &str = "spar train --run run";
const EXPORT: &str = "spar games export --run run";
const EARLY_GAMES_PAGE: &str = "SELECT '' || pageno FROM dbstat WHERE name = 'games' AND pagetype = 'leaf' ORDER BY path LIMIT 1 OFFSET 1";

#[test]
fn a_start_repairs_damage_to_the_history_by_itself() {
    let whole = Scratch::quickly_trained(100);
    let before = whole.stored_status();
    let games = whole.succeed(EXPORT);
    for table in ["readings", "events", "rounds", "ratings", "matches"] {
        let scratch = whole.copy();
        scratch.zero_page(format!("SELECT '' || rootpage FROM sqlite_schema WHERE name = '{table}'").leak());
        let log = scratch.train_to(110);
        assert!(log.contains("The database was rebuilt") && log.contains(table), "{log}");
        assert_eq!(scratch.stored_status().run, before.run);
        assert!(scratch.succeed(EXPORT).starts_with(&games));
        scratch.assert_whole();
    }
}

#[test]
fn a_repair_saves_every_row_below_a_bad_header_or_root_and_keeps_the_original() {
    for whole in [Scratch::quickly_trained(100), copy_of(&releases()[0])] {
        let before = whole.stored_status();
        let games = whole.succeed(EXPORT);
        let generations = whole.sql("SELECT model FROM generations");
        for page in
            ["SELECT '1'", "SELECT '' || rootpage FROM sqlite_schema WHERE name = 'games_by_position'"]
        {
            let scratch = whole.copy();
            scratch.zero_page(page);
            let damaged = scratch.read_bytes("run/run.sqlite");
            let report = scratch.follow_advice("spar check --run run", "is damaged");
            assert!(!report.contains("Lost"), "{report}");
            let original = format!("run/damaged/{}/run.sqlite", scratch.names_in("run/damaged")[0]);
            assert!(scratch.read_bytes(&original) == damaged);
            assert_eq!(scratch.succeed(EXPORT), games);
            assert_eq!(scratch.sql("SELECT model FROM generations"), generations);
            let after = scratch.stored_status();
            assert_eq!(after.champion, before.champion);
            // A repair fits the ratings again, and another release's solver may have rounded differently.
            assert_eq!(format!("{:.9?}", after.strength), format!("{:.9?}", before.strength));
            scratch.train_to(before.step + 10);
        }
    }
}

#[test]
fn a_rated_champion_stays_champion_when_its_promotion_is_lost() {
    let scratch = copy_of(&releases()[0]);
    let before = scratch.stored_status();
    assert!(before.champion.0 > 0);
    let root = |table| &*format!("SELECT '' || rootpage FROM sqlite_schema WHERE name = '{table}'").leak();
    scratch.zero_page(root("promotions"));
    scratch.zero_page(root("matches"));
    scratch.follow_advice("spar check --run run", "is damaged");
    assert_eq!(scratch.stored_status().champion, before.champion);
    scratch.train_to(before.step + 100);
}

#[test]
fn the_ladder_takes_up_a_round_whose_promotion_a_repair_has_not_restored() {
    let scratch = Scratch::quickly_trained(100);
    scratch.sql("DELETE FROM promotions WHERE generation > 0");
    scratch.sql("DELETE FROM matches");
    scratch.sql(
        "INSERT OR IGNORE INTO rounds SELECT 0, worker, simulations,
         json_set(json, '$.generation', 0, '$.encounters', json('[]')), 0 FROM rounds LIMIT 1",
    );
    scratch.train_to(200);
}

#[test]
fn a_repair_leaves_a_whole_run_alone_and_refuses_a_live_one() {
    let scratch = Scratch::quickly_trained(50);
    let files = scratch.files();
    assert!(scratch.succeed("spar repair --run run").contains("was whole already"));
    assert_eq!(scratch.json("spar repair --run run --json")["notes"], serde_json::json!([]));
    assert!(files == scratch.files());
    let _server = scratch.spawn("spar-server --run run");
    scratch.until("the server", |_| true);
    scratch.fail("spar repair --run run", 1, &["already running"]);
    scratch.fail("spar repair --run nowhere", 1, &["there is no run"]);
    assert!(!scratch.path("nowhere").exists());
}

#[test]
fn games_on_a_bad_page_are_left_out_with_a_word_and_counted_as_lost() {
    let scratch = Scratch::quickly_trained(100);
    let stored = scratch.stored_status().games;
    let on_page = scratch.number(
        "SELECT '' || ncell FROM dbstat WHERE name = 'games' AND pagetype = 'leaf' ORDER BY path LIMIT 1 OFFSET 1",
    );
    scratch.zero_page(EARLY_GAMES_PAGE);

    scratch.succeed("spar fork run --run bare");
    let fork = scratch.run_with_input("spar fork run --games --run full", b"");
    assert!(
        fork.stdout.contains(&format!("with {} games", stored - on_page)),
        "{}{}",
        fork.stdout,
        fork.stderr
    );
    assert!(fork.stderr.contains("leaving out games"));

    let mut training = scratch.spawn(&format!("{TRAIN} --set stop.steps=0 --set replay.window_share=1"));
    let is_raised = |kind| kind == AlarmKind::Damaged;
    scratch.until("the alarm", |status| {
        status.step > 100 && status.alarms.iter().any(|alarm| is_raised(alarm.kind))
    });
    training.stop("TERM");
    let report = scratch.follow_advice("spar backup --run run -o backup", "is damaged");
    assert!(report.contains(&format!("Lost: {on_page} games.")), "{report}");
}

#[test]
fn a_changed_training_target_is_noticed() {
    let scratch = Scratch::quickly_trained(50);
    // The last bytes before the checksum are a weight of the last move's policy, or that move.
    scratch.sql(
        "UPDATE games SET record = unhex(hex(substr(record, 1, length(record) - 5)) || '01' || hex(substr(record, -4)))
         WHERE id = 3",
    );
    assert!(
        scratch.follow_advice(EXPORT, "game 3: it does not match its checksum").contains("Lost: 1 games.")
    );
}

#[test]
fn a_server_exits_when_the_workers_meet_damage() {
    let scratch = Scratch::quickly_trained(50);
    scratch.zero_page("SELECT '' || rootpage FROM sqlite_schema WHERE name = 'sqlite_autoindex_games_1'");
    scratch.follow_advice(&format!("{TRAIN} --set stop.steps=0"), "malformed");
    scratch.train_to(scratch.stored_status().step + 10);
}

#[test]
fn without_its_database_a_run_goes_on_from_its_newest_weights() {
    let whole = Scratch::quickly_trained(100);
    let newest = whole.sql("SELECT model FROM generations ORDER BY number DESC")[0].clone();
    for loses_more in [false, true] {
        let scratch = whole.copy();
        if loses_more {
            fs::remove_file(scratch.path("run/config.toml")).unwrap();
            fs::remove_file(scratch.file_named_by(NEWEST_CHECKPOINT)).unwrap();
        }
        truncate(&scratch.path("run/run.sqlite"), 0);
        assert!(
            scratch.follow_advice(TRAIN, "missing or empty").contains("model files that no generation names")
        );
        assert!(scratch.file_named_by(NEWEST_MODEL).ends_with(format!("{newest}.safetensors")));
        scratch.train_to(110);
    }
}

#[test]
fn a_config_file_that_is_damaged_is_written_again() {
    let scratch = Scratch::quickly_trained(50);
    let text = scratch.read("run/config.toml");
    overwrite(&scratch.path("run/config.toml"), 0, b"\0\0\0");
    scratch.follow_advice(TRAIN, "config.toml");
    scratch.write("run/config.toml", text.replace("\nvalue_units = ", "\nvalue_units = 1"));
    scratch.follow_advice(TRAIN, "cannot become");
    assert_eq!(scratch.read("run/config.toml"), text);
}
