//! What commands do to a run's directory, and what is done to it behind their backs.

use std::{fs, process::Command};

use spar_api::{RunState, Status};

use super::{QUICK, truncate};
use crate::harness::{Scratch, binary, wait_for};

/// A staged run whose first stage has finished, and whose second has been interrupted.
fn staged() -> Scratch {
    let scratch = Scratch::new();
    let stages = "[[stage]]\nname = 'a'\nstop.steps = 20\n[[stage]]\nname = 'b'\n\
                  time = '1h'\n[[stage]]\nname = 'c'\nstop.steps = 20\n";
    scratch.write("plan.toml", stages);
    let mut training = scratch.spawn(&format!("spar train --run run {QUICK} --config plan.toml"));
    scratch.until("the second stage", |status| status.name == "2-b" && status.step > 0);
    training.stop("TERM");
    scratch
}

#[test]
fn the_list_of_stages_survives_a_backup_and_damage() {
    let scratch = staged();
    let plan = |run: &str| scratch.succeed(&format!("spar train --run {run} --dry-run"));
    let before = plan("run");
    assert!(
        before.contains("finished at step 20") && before.contains("time = \"1h\"") && before.contains("3-c")
    );
    scratch.succeed("spar backup --run run -o backup");
    scratch.succeed("spar restore backup --run restored");
    assert_eq!(plan("restored"), before);

    let list = scratch.path("run/stages.toml");
    let last_stage = scratch.read("run/stages.toml").rfind("[[stage]]").unwrap();
    let damages: [&dyn Fn(); 3] =
        [&|| fs::remove_file(&list).unwrap(), &|| truncate(&list, last_stage as u64), &|| {
            fs::write(&list, scratch.read("run/stages.toml").replace("\"b\"", "\"x\"")).unwrap()
        }];
    for damage in damages {
        damage();
        assert!(scratch.follow_advice("spar train --run run", "stages.toml").contains("back from its copy"));
        assert_eq!(plan("run"), before);
    }

    // A stage that is over is not needed.
    truncate(&scratch.path("run/1-a/run.sqlite"), 100);
    // Nor are the latest stage's matches.
    let latest = Scratch::new();
    std::os::unix::fs::symlink(scratch.path("run/2-b"), latest.path("run")).unwrap();
    latest.zero_page("SELECT '' || rootpage FROM sqlite_schema WHERE name = 'matches'");
    let mut training = scratch.spawn("spar train --run run");
    scratch.until("the second stage", |status| status.name == "2-b");
    training.stop("TERM");
    assert!(scratch.succeed("spar repair --run run").starts_with("Stage 1-a: "));
}

#[test]
fn a_sweep_does_not_take_a_stopped_member_for_a_finished_one() {
    let scratch = Scratch::new();
    let sweep = format!(
        "spar sweep --run sweep {QUICK} --set stop.steps=100000 --grid replay.reuse=4,5 --seeds 1 --pairs 2 --sims 0"
    );
    let mut step = 0;
    for _ in 0..2 {
        let mut sweeping = scratch.spawn(&sweep);
        step = scratch.until("the first member", |status| status.step > step + 20).step;
        scratch.fail(&format!("SPAR_LISTEN=127.0.0.1:0 {sweep}"), 1, &["being trained already"]);
        scratch.succeed("spar control stop");
        sweeping.assert_exits_cleanly();
        assert!(sweeping.log().contains("the same command resumes the sweep"));
        assert!(
            !scratch.path("sweep/replay.reuse=5").exists() && !scratch.path("sweep/compare.html").exists()
        );
    }
}

#[test]
fn a_server_whose_directory_is_replaced_exits_and_both_runs_resume() {
    let scratch = Scratch::new();
    let mut training = scratch.spawn(&format!("spar train --run run {QUICK}"));
    scratch.until("training", |status| status.step > 20);
    scratch.succeed("spar backup --run run -o backup");
    fs::rename(scratch.path("run"), scratch.path("old")).unwrap();
    fs::rename(scratch.path("backup"), scratch.path("run")).unwrap();
    assert_eq!(training.exit_code(), Some(1));
    assert!(training.log().contains("moved, replaced or deleted"), "{}", training.log());
    for run in ["run", "old"] {
        let step = scratch.json(&format!("spar status --run {run} --json"))["step"].as_u64().unwrap();
        scratch.succeed(&format!("spar train --run {run} --set stop.steps={}", step + 30));
        scratch.succeed(&format!("spar check --run {run}"));
    }
}

#[test]
fn an_interrupted_copy_leaves_nothing_and_a_killed_one_is_cleared_by_the_next() {
    let scratch = Scratch::quickly_trained(50);
    fs::create_dir(scratch.path("out")).unwrap();
    // Reading a named pipe in place of a model holds each command up for good.
    let model = scratch.file_named_by("SELECT 'models/' || model FROM generations WHERE number = 0");
    fs::rename(&model, scratch.path("model")).unwrap();
    assert!(Command::new("mkfifo").arg(&model).status().unwrap().success());
    for (signal, leftovers) in [("INT", 0), ("TERM", 0), ("KILL", 1)] {
        let mut backup = scratch.spawn("spar backup --run run -o out/copy");
        let has_database = |name: &String| scratch.path(&format!("out/{name}/run.sqlite-wal")).exists();
        wait_for("the copy", || scratch.names_in("out").into_iter().find(has_database));
        backup.signal(signal);
        assert_eq!((backup.exit_code(), scratch.names_in("out").len()), (None, leftovers), "{signal}");
    }
    scratch.succeed("spar fork model --run out/fork");
    assert_eq!(scratch.names_in("out"), ["fork"]);
}

#[test]
fn a_backup_is_one_plain_database_and_a_run_may_be_named_like_a_uri() {
    let scratch = Scratch::new();
    scratch.succeed(&format!("spar train --run file:a?b {QUICK} --set stop.steps=2"));
    scratch.succeed("spar backup --run file:a?b -o file:c");
    scratch.succeed("spar check --run file:c");
    let mut names = scratch.names_in("file:c");
    names.retain(|name| name.contains("sqlite"));
    assert_eq!(names, ["run.sqlite"]);
}

/// Root ignores permissions, so the reader gets a read-only mount of its own.
#[test]
fn a_view_that_cannot_write_follows_the_run() {
    let scratch = Scratch::quickly_trained(20);
    for scratch_file in ["run/run.sqlite-wal", "run/run.sqlite-shm"] {
        let _ = fs::remove_file(scratch.path(scratch_file));
    }
    let address = scratch.free_address();
    let mut command = scratch.prepare("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        "mount --bind -o ro run run && exec \"$@\"",
        "sh",
    ]);
    command.arg(binary("spar")).args(["dashboard", "--run", "run", "--listen", &address.to_string()]);
    let mut view = scratch.spawn_command("view", command);
    let client = spar_worker::Client::impatient(&address.to_string().parse().unwrap()).unwrap();
    let mut shows = |holds: &dyn Fn(Status) -> bool| {
        wait_for("the view", || {
            view.assert_running();
            client.get("status").is_ok_and(holds).then_some(())
        })
    };
    shows(&|status| status.step == 20);
    let mut training = scratch.spawn("spar train --run run --set stop.steps=0");
    let live = scratch.until("training", |status| status.step > 40);
    shows(&|status| status.step >= live.step && status.state == RunState::Running);
    training.stop("TERM");
    let last = scratch.stored_status();
    shows(&|status| (status.step, status.games) == (last.step, last.games));
}

#[test]
fn an_import_raises_no_alarm() {
    let scratch = Scratch::new();
    scratch.write("games", "a1 b1 a2 b2 a3\n");
    // With this reserve, a server that watched the run would raise an alarm as it closed.
    let mut import = scratch
        .spawn("spar games import games --run run --game tictactoe --set retention.min_free_mb=1000000000");
    assert_eq!(import.exit_code(), Some(1));
    assert_eq!(scratch.sql("SELECT text FROM events WHERE kind = 'alarm'"), [""; 0]);
}
