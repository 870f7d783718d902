//! Roles on hosts of their own: tokens, inference servers and logs.

use std::net::TcpStream;

use spar_api::{Directive, Hello, Role, RunState, Status, Welcome, Work};

use crate::harness::{Scratch, binary, wait_for};

const SERVER: &str = "spar-server --run run --game tictactoe";

#[test]
fn only_a_worker_with_the_token_and_the_game_may_join() {
    let scratch = Scratch::new();
    let mut server = scratch.spawn(&format!("SPAR_LOG=trace {SERVER} --allow-host spar.test"));
    scratch.until("the server", |_| true);
    scratch.fail("spar-selfplay", 1, &["the token was refused: none was given"]);
    for role in ["spar-selfplay", "spar-evaluator", "spar-optimizer"] {
        scratch.fail(&format!("SPAR_TOKEN=wrong {role}"), 1, &["the token was refused"]);
    }
    scratch.fail("spar-selfplay --token-file nowhere", 2, &["nowhere", "cannot read the token file"]);
    scratch.fail("spar-selfplay --server http://me:secret@localhost", 2, &["SPAR_TOKEN"]);
    scratch.fail("spar-selfplay --token-file run/token --game reversi", 1, &["is tictactoe", "only reversi"]);

    let token = scratch.read("run/token").trim().to_owned();
    let mut worker = scratch.spawn(&format!("SPAR_LOG=trace SPAR_TOKEN={token} spar-selfplay --threads 1"));
    scratch.until("games", |status| status.games > 0);
    scratch.import_random_games(1, "--set replay.window_share=0.25");
    worker.stop("TERM");
    server.stop("TERM");
    assert!(!worker.log().contains(&token) && !server.log().contains(&token));
}

#[test]
fn workers_spread_over_inference_servers_and_go_around_a_dead_one() {
    let scratch = Scratch::new();
    let mut server = scratch.spawn(&format!("SPAR_TOKEN=sesame {SERVER} --set selfplay.cache=0"));
    let join = || {
        format!(
            "SPAR_TOKEN=sesame spar-server --join {} --listen {}",
            scratch.address,
            scratch.free_address()
        )
    };
    let lines = [join(), join()];
    let mut others = lines.each_ref().map(|line| scratch.spawn(line));
    let mut worker = scratch.spawn("SPAR_TOKEN=sesame spar-selfplay");
    let busy = |status: &Status, since: u32| {
        let is_busy = |other: &&spar_api::WorkerInfo| {
            other.role == Role::Inference && other.id.0 > since && other.rates.evaluations > 0.0
        };
        status.workers.iter().filter(is_busy).count()
    };
    scratch.until("both to answer", |status| busy(status, 0) == 2);

    others.iter_mut().for_each(|other| other.kill());
    let games = scratch.until("the server", |_| true).games;
    scratch.until("play to go on", |status| status.games > games + 300);
    others[0] = scratch.spawn(&lines[0]);
    scratch.until("it to be used again", |status| busy(status, 3) == 1);

    server.kill();
    server = scratch.spawn(&format!("SPAR_TOKEN=sesame {SERVER} --time 6s"));
    [&mut server, &mut worker, &mut others[0]].into_iter().for_each(|process| process.assert_exits_cleanly());
}

#[test]
fn an_inference_server_warns_of_a_loopback_address_unless_it_suits_the_workers() {
    let with_tunnels = "SPAR_TOKEN=sesame SPAR_ADVERTISE=127.0.0.1:7751";
    for (variables, warns) in [("SPAR_TOKEN=sesame", true), (with_tunnels, false), ("SPAR_LOG=info", false)] {
        let scratch = Scratch::new();
        let own = scratch.free_address();
        let server =
            scratch.spawn(&format!("{variables} spar-server --join {} --listen {own}", scratch.address));
        wait_for("it to try to join", || server.log().contains("waiting for").then_some(()));
        assert_eq!(server.log().contains("other hosts cannot reach"), warns, "{}", server.log());
    }
}

#[test]
fn a_worker_whose_model_was_pruned_plays_on() {
    let scratch = Scratch::new();
    scratch.import_random_games(10_000, "--set retention.generations=1 --set selfplay.cache=0");
    let mut server = scratch.spawn(SERVER);
    let train_until = |generation: u32| {
        let mut optimizer = scratch.spawn("spar-optimizer");
        scratch.until("a generation", |status| status.generation.0 >= generation);
        optimizer.stop("TERM");
        scratch.until("the server", |_| true)
    };
    let played = train_until(1);
    let mut worker = scratch.spawn("spar-selfplay --threads 1");
    scratch.until("games", |status| status.games > played.games);
    worker.signal("STOP");
    train_until(played.generation.0 + 1);
    wait_for("pruning", || {
        (std::fs::read_dir(scratch.path("run/models")).unwrap().count() == 2).then_some(())
    });
    // A server goes on answering from a model that it has loaded.
    server.kill();
    let _server = scratch.spawn(SERVER);
    let games = scratch.until("the server", |_| true).games;
    worker.signal("CONT");
    scratch.until("play to go on", |status| status.games > games + 200);
    worker.stop("TERM");
    assert!(worker.log().contains("has been pruned"));
}

#[test]
fn a_server_with_too_many_connections_answers_503_and_recovers() {
    let scratch = Scratch::new();
    let mut command = scratch.prepare("prlimit");
    command.arg("--nofile=256").arg(binary("spar-server")).args(SERVER.split(' ').skip(1));
    let _server = scratch.spawn_command("spar-server", command);
    scratch.until("the server", |_| true);
    let mut crowd = Vec::new();
    wait_for("a refusal", || {
        crowd.extend((0..10).map(|_| TcpStream::connect(&scratch.address).unwrap()));
        scratch
            .client()
            .get::<Status>("status")
            .err()
            .filter(|error| error.to_string().contains("too many connections"))
    });
    drop(crowd);
    scratch.until("recovery", |_| true);
}

#[test]
fn json_logs_are_one_object_a_line_down_to_the_last_error() {
    let scratch = Scratch::new();
    for (line, level) in [
        (
            "spar train --run 'a \"run\"' --game tictactoe --set stop.steps=40 --gpu-memory 0.5 --log-format json",
            "INFO",
        ),
        ("SPAR_LOG_FORMAT=json spar-server --game nonsense", "ERROR"),
    ] {
        let log = scratch.run_with_input(line, b"").stderr;
        let lines: Vec<serde_json::Value> =
            log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["message"].is_string()));
        assert_eq!(lines[0]["level"], level, "{log}");
    }
}

#[test]
fn a_worker_that_is_slow_to_ask_still_hears_that_spar_train_has_ended() {
    let scratch = Scratch::new();
    let mut train = scratch.spawn("spar train --run run --game tictactoe --set ladder.pairs=0");
    scratch.until("training", |status| status.step > 0);
    let client = scratch.client();
    let Welcome { worker, .. } = client.post("workers", &Hello::new(Role::SelfPlay, "cpu")).unwrap();
    scratch.succeed("spar control stop");
    // It goes on beating until the run's own workers have gone.
    let beat = || client.post::<Directive>(&format!("workers/{worker}/heartbeat"), &Work::default()).unwrap();
    scratch.until("the others to leave", |status| {
        beat().state == RunState::Finished && status.workers.len() == 1
    });
    assert_eq!(beat().state, RunState::Finished);
    train.assert_exits_cleanly();
}

#[test]
fn a_worker_says_when_it_joins_and_why_it_leaves() {
    let scratch = Scratch::new();
    let mut train = scratch.spawn("spar train --run run --game tictactoe --set ladder.pairs=0");
    let mut worker = scratch.spawn("spar-selfplay --threads 1");
    wait_for("it to join", || worker.log().contains(" as worker ").then_some(()));
    scratch.succeed("spar control stop");
    worker.assert_exits_cleanly();
    train.assert_exits_cleanly();
    assert!(worker.log().contains("the run has finished"), "{}", worker.log());
    assert!(!train.log().contains(" as worker "), "{}", train.log());
}
