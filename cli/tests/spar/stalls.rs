//! Ways in which a run could wait or repeat itself for ever.

use std::{
    io::{Read, Write},
    net::TcpListener,
};

use spar_api::{AlarmKind, Directive, Hello, Role, Status, Welcome, Work};

use crate::harness::{Scratch, wait_for};

#[test]
fn a_deterministic_run_whose_window_holds_only_held_out_games_plays_on() {
    let scratch = Scratch::new();
    scratch.succeed(
        "spar train --run run --game tictactoe --set deterministic=true --set ladder.pairs=0 --set stop.steps=12 \
         --set training.batch_size=32 --set replay={min_positions=1,max_positions=1,validation_share=0.5}",
    );
    assert_eq!(scratch.stored_status().step, 12);
}

#[test]
fn a_standby_does_not_keep_a_slow_optimizer_from_saving() {
    let scratch = Scratch::new();
    let slow = "--set training.batch_size=16384 --set replay.reuse=1000 --set server.lease_seconds=0.1";
    scratch.import_random_games(100, &format!("{slow} --set network.blocks=4 --set checkpoint.min_steps=3"));
    let _processes = ["spar-server --run run", "spar-optimizer --threads 1", "spar-optimizer --threads 1"]
        .map(|line| scratch.spawn(line));
    scratch.until("a checkpoint", |status| status.step > 0);
}

#[test]
fn a_worker_waits_behind_a_proxy_that_answers_404_for_a_stopped_server() {
    let scratch = Scratch::new();
    let proxy = TcpListener::bind(&scratch.address).unwrap();
    let mut worker = scratch.spawn("spar-selfplay --threads 1");
    wait_for("the warning", || {
        worker.assert_running();
        let (mut connection, _) = proxy.accept().unwrap();
        let _ = connection.read(&mut [0; 65_536]);
        let _ =
            connection.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        worker.log().contains("404 Not Found, which is not from a spar server").then_some(())
    });
    drop(proxy);
    let _server = scratch.spawn("spar-server --run run --game tictactoe");
    scratch.until("games", |status| status.games > 0);
}

#[test]
fn an_optimizer_that_never_saves_or_never_steps_raises_an_alarm() {
    let scratch = Scratch::new();
    let settings = "--set server.starved_seconds=1 --set checkpoint.max_seconds=0.1";
    scratch.import_random_games(5, settings);
    let _server = scratch.spawn("spar-server --run run");
    scratch.until("the server", |_| true);
    let client = scratch.client();
    let join = |role| client.post::<Welcome>("workers", &Hello::new(role, "cpu")).unwrap().worker;
    let workers = [Role::SelfPlay, Role::Optimizer, Role::Evaluator].map(join);
    let mut work = Work::default();
    let mut expect = |words: &str, is_training: bool| {
        wait_for(words, || {
            work.evaluations += 1;
            work.samples += u64::from(is_training);
            for worker in workers {
                client.post::<Directive>(&format!("workers/{worker}/heartbeat"), &work).unwrap();
            }
            let mut alarms = client.get::<Status>("status").unwrap().alarms.into_iter();
            alarms.find(|alarm| alarm.kind == AlarmKind::NoProgress && alarm.message.contains(words))
        })
    };
    expect("has saved none", true);
    // With its games played, self-play waits for an optimizer that does nothing.
    scratch.succeed("spar control set checkpoint.max_seconds=1000 stop.games=1");
    expect("Self-play waits for the optimizer", false);
}
