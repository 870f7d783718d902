//! The four roles as separate processes: late, killed, cut off, or out of disk.

use std::{collections::HashSet, fs, process::Command, thread, time::Duration};

use rand::RngExt;
use spar_api::{Alarm, AlarmKind, Generation, RunState};

use crate::harness::{Scratch, binary, wait_for};

const SERVER: &str =
    "spar-server --run run --game tictactoe --set server.lease_seconds=1 --set gate.time_share=0.3";
const ROLES: [&str; 4] =
    [SERVER, "spar-selfplay --threads 1", "spar-optimizer --threads 1", "spar-evaluator"];

/// `worker/number` of each game that self-play has logged as acknowledged.
fn acknowledged(scratch: &Scratch) -> HashSet<String> {
    let log = fs::read_to_string(scratch.path("spar-selfplay.log")).unwrap();
    let uploads = log.lines().filter_map(|line| {
        line.split_once("acknowledged: worker ")?.1.strip_suffix(']')?.split_once(" games [")
    });
    uploads
        .flat_map(|(worker, numbers)| numbers.split(", ").map(move |number| format!("{worker}/{number}")))
        .collect()
}

fn assert_nothing_lost(scratch: &Scratch) {
    let stored: HashSet<String> =
        scratch.sql("SELECT worker || '/' || number FROM games").into_iter().collect();
    let acknowledged = acknowledged(scratch);
    assert!(!acknowledged.is_empty());
    assert_eq!(acknowledged.difference(&stored).next(), None);
    scratch.succeed("spar check --run run");
}

#[test]
fn the_roles_start_in_any_order_and_all_exit_when_the_run_ends() {
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1], [1, 3, 0, 2]] {
        let scratch = Scratch::new();
        let processes = order.map(|role| {
            thread::sleep(Duration::from_millis(600));
            scratch.spawn(&format!("{}{}", ROLES[role], if role == 0 { " --set stop.steps=100" } else { "" }))
        });
        // The server first: the others have nothing left to do once it has gone.
        let mut processes: Vec<_> = order.into_iter().zip(processes).collect();
        processes.sort_by_key(|(role, _)| *role);
        for (_, process) in &mut processes {
            process.assert_exits_cleanly();
        }
        let status = scratch.stored_status();
        assert_eq!((status.state, status.step), (RunState::Finished, 100), "{order:?}");
        assert_nothing_lost(&scratch);
    }
}

#[test]
fn no_kill_loses_an_acknowledged_game_or_stops_the_run() {
    let scratch = Scratch::new();
    let mut rng = spar_search::seeded(&[1]);
    let mut processes = ROLES.map(|role| scratch.spawn(role));
    // The first kills land before the run even exists, and the later ones anywhere.
    for round in 0..6 {
        for (process, role) in processes.iter_mut().zip(ROLES) {
            thread::sleep(Duration::from_millis(rng.random_range(0..500)));
            process.assert_running();
            process.kill();
            *process = scratch.spawn(role);
        }
        if round % 2 == 1 {
            let before = scratch.until("the server", |_| true);
            scratch.until("games and steps", |now| now.games > before.games && now.step > before.step);
        }
    }
    let before = scratch.until("the server", |_| true);
    scratch.until("a new champion", |now| now.champion > before.generation);
    for process in processes.iter_mut().rev() {
        process.stop("TERM");
    }
    assert_nothing_lost(&scratch);
}

#[test]
fn a_worker_holds_a_bounded_number_of_games_while_the_server_is_away() {
    let scratch = Scratch::new();
    let mut server = scratch.spawn(SERVER);
    let mut worker = scratch.spawn("spar-selfplay --threads 1 --inference local");
    let outage = |server: &mut crate::harness::Process| {
        server.kill();
        // Out of room for games, the worker sleeps; with no bound it would play on for ever.
        let cpu_time = || {
            fs::read_to_string(format!("/proc/{}/stat", worker.id()))
                .unwrap()
                .split(' ')
                .nth(13)
                .map(str::to_owned)
        };
        wait_for("the worker to pause", || {
            let before = cpu_time();
            thread::sleep(Duration::from_secs(1));
            (cpu_time() == before).then_some(())
        });
    };
    scratch.until("games", |status| status.games > 0);
    outage(&mut server);
    let before = scratch.stored_status().games;
    server = scratch.spawn(SERVER);
    scratch.until("play to go on unaided", |status| status.games > before + 4000);

    outage(&mut server);
    worker.stop("TERM");
    let held: usize =
        worker.log().split("leaving with ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!((2048..=3100).contains(&held), "{held}");
    assert_nothing_lost(&scratch);
}

#[test]
fn a_full_disk_acknowledges_nothing_and_the_run_recovers() {
    let scratch = Scratch::new();
    // A limit on file sizes makes every write fail, as a full disk does, and needs no privileges.
    // The log goes through a pipe, which the limit spares.
    let mut command = scratch.prepare("sh");
    command.args(["-c", "trap '' XFSZ; mkfifo log; cat log >&2 & exec \"$@\" 2>log", "sh"]);
    command.arg(binary("spar-server")).args(SERVER.split(' ').skip(1));
    let mut server = scratch.spawn_command("spar-server", command);
    let mut workers = [1, 2, 3].map(|role| scratch.spawn(ROLES[role]));
    let limit_to = |size: &str| {
        let status = Command::new("prlimit")
            .arg(format!("--pid={}", server.id()))
            .arg(format!("--fsize={size}:"))
            .status();
        assert!(status.unwrap().success());
    };
    scratch.until("training", |status| status.generation >= Generation(2));

    limit_to("1000");
    wait_for("refusals", || workers[0].log().contains("the run's database failed").then_some(()));
    let stuck = scratch.until("status", |_| true);
    let acknowledged_before = acknowledged(&scratch).len();
    thread::sleep(Duration::from_secs(1));
    assert_eq!(
        (scratch.until("status", |_| true).games, acknowledged(&scratch).len()),
        (stuck.games, acknowledged_before)
    );

    // The alarm quotes the latest failure: that of self-play's games, or of the optimizer's checkpoint.
    let names_the_cause = |alarm: &Alarm| {
        let causes = ["database failed", "File too large"];
        alarm.kind == AlarmKind::NoProgress && causes.iter().any(|cause| alarm.message.contains(cause))
    };
    scratch.until("the alarm", |status| status.alarms.iter().any(names_the_cause));

    limit_to("unlimited");
    scratch.until("recovery", |now| now.games > stuck.games && now.champion > stuck.generation);
    for worker in &mut workers {
        worker.stop("TERM");
    }
    server.stop("TERM");
    assert_nothing_lost(&scratch);
}

#[test]
fn workers_take_up_a_new_config_but_refuse_another_run() {
    let scratch = Scratch::new();
    let mut server = scratch.spawn(SERVER);
    let mut worker = scratch.spawn(ROLES[1]);
    let first = scratch.until("the worker", |status| status.games > 0).workers[0].id;
    server.stop("TERM");
    server = scratch.spawn(&format!("{SERVER} --set selfplay.simulations=4"));
    scratch.until("the worker to join again", |status| status.workers.iter().any(|worker| worker.id > first));
    server.stop("TERM");

    let _other = scratch.spawn("spar-server --run other --game tictactoe");
    assert_eq!(worker.exit_code(), Some(1));
    assert!(worker.log().contains("another run"));
    assert_eq!(scratch.until("the other run", |_| true).games, 0);
}

#[test]
fn an_optimizer_that_is_killed_and_stopped_ends_with_the_same_weights() {
    let [interrupted, whole] = [true, false].map(|interrupt| {
        let scratch = Scratch::new();
        scratch.import_random_games(5000, "--set stop.steps=600");
        let _server = scratch.spawn(SERVER);
        let mut optimizer = scratch.spawn(ROLES[2]);
        if interrupt {
            let step = scratch.until("a checkpoint", |status| status.step > 0).step;
            optimizer.kill();
            optimizer = scratch.spawn(ROLES[2]);
            scratch.until("another", |status| status.step > step + 64);
            optimizer.stop("TERM");
            optimizer = scratch.spawn(ROLES[2]);
        }
        scratch.until("the last step", |status| status.step == 600);
        drop(optimizer);
        scratch.sql("SELECT checkpoint FROM generations WHERE step = 600")
    });
    assert_eq!((whole.len(), interrupted), (1, whole));
}
