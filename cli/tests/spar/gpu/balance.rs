//! How a run shares a GPU, on the stand-in's clock.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use spar_api::{GenerationInfo, Status, frames};
use spar_encoding::Batch;
use spar_games::{Game, Reversi8};
use spar_worker::{Client, Stop};

use super::stand_in::{Trace, on_gpu};
use crate::harness::{Scratch, wait_for};

/// Fewer games, simulations and samples than a GPU's defaults, so that a run gets somewhere in minutes.
const REVERSI: &str = "--game reversi --set network.growth=0 --set ladder.pairs=0 --set gate.max_pairs=2 \
                       --set gate.simulations=0 --set selfplay.simulations=2 --set selfplay.simulation_growth=0 \
                       --set selfplay.games_per_thread=64 --set training.batch_size=256 --set server.max_batch=1024";

fn says(status: &Status, words: &str) -> bool {
    status.bottleneck.as_ref().is_some_and(|bottleneck| bottleneck.text.contains(words))
}

/// The share of what `replay.reuse` allows that has been trained, counting the games since the last generation too.
fn share_of_reuse(status: &Status) -> f64 {
    status.samples as f64 / (status.reuse.map_or(1.0, |reuse| reuse.target) * status.positions.max(1) as f64)
}

#[test]
fn self_play_yields_to_slow_training_and_goes_on_when_the_optimizer_dies() {
    let scratch = Scratch::new();
    let settings = "--set server.lease_seconds=2 --set checkpoint.min_steps=4 --set training.batch_size=1024 \
                    --set selfplay.games_per_thread=8 --set selfplay.simulations=200";
    let _server = scratch.spawn(&format!("spar-server --run run --game tictactoe {settings}"));
    let mut optimizer = scratch.spawn(&on_gpu("STAND_IN_SLOWDOWN=100 spar-optimizer"));
    wait_for("its checks", || optimizer.log().contains("fast paths").then_some(()));
    let _selfplay = scratch.spawn("spar-selfplay --threads 1 --inference local");
    // Unchecked, self-play would be many times as fast as this optimizer.
    let status = scratch.until("training to keep up", |status| {
        share_of_reuse(status) > 0.7 && says(status, "self-play pauses")
    });
    optimizer.signal("STOP");
    scratch.until("self-play to go on", |now| now.positions > status.positions + 5000);
    optimizer.kill();
}

#[test]
#[ignore = "needs an idle machine, since on a busy one the CPU is the limit"]
fn a_gpu_that_is_always_at_work_on_tiny_batches_is_called_starved() {
    let scratch = Scratch::new();
    let line = "STAND_IN_SLOWDOWN=100 spar train --run run --game tictactoe --set selfplay.games_per_thread=2 --set ladder.pairs=0";
    let _run = scratch.spawn(&on_gpu(line));
    // Once games have been played, the checks at start are over and the lanes are never idle.
    let status =
        scratch.until("the verdict", |status| status.games > 20 && says(status, "The GPU is starved"));
    assert!(
        status.batch_fill.unwrap() < 0.01 && status.devices.iter().all(|load| load.busy < 0.8),
        "{status:?}"
    );
}

#[test]
#[ignore = "minutes, on an idle machine"]
fn on_the_clock_of_an_h100_a_run_reaches_its_reuse() {
    let scratch = Scratch::new();
    let network = "--set network.blocks=2 --set network.channels=32 --set checkpoint.min_steps=8";
    // At this slowdown the CPU's arithmetic for such small batches is quicker than the clock.
    let mut run = scratch
        .spawn(&on_gpu(&format!("STAND_IN_SLOWDOWN=100 spar train --run run {REVERSI} {network} --time 3m")));
    let lagging = scratch.until("training to lag", |status| says(status, "self-play pauses"));
    thread::sleep(Duration::from_secs(60));
    run.assert_exits_cleanly();
    let share = share_of_reuse(&scratch.stored_status());
    println!("{}\nthe run reached {:.1}% of replay.reuse", lagging.bottleneck.unwrap().text, 100.0 * share);
    assert!(share >= 0.9);
}

#[test]
#[ignore = "minutes, on an idle machine"]
fn on_the_clock_of_an_h100_two_devices_serving_two_models_are_both_busy() {
    const CLIENTS: usize = 16;
    const SECONDS: f64 = 60.0;
    /// At this the CPU's arithmetic for full batches of 6x64 is quicker than the clock.
    const SLOWDOWN: u32 = 12_000;
    let scratch = Scratch::new();
    scratch.succeed(&format!(
        "spar train --run run {REVERSI} --set network.blocks=6 --set network.channels=64 --set stop.steps=1"
    ));
    let mut server = scratch.spawn(&on_gpu(&format!(
        "STAND_IN_SLOWDOWN={SLOWDOWN} spar-server --run run --set stop.steps=0 --device cuda:0,cuda:1"
    )));
    scratch.until("the server", |_| true);
    let generations: Vec<GenerationInfo> = scratch.client().get("generations").unwrap();
    let mut batch = Batch::new(Reversi8::GEOMETRY);
    (0..256).for_each(|_| spar_games::encode(&Reversi8::start(), &mut batch));

    let is_over = AtomicBool::new(false);
    let ask = |generation: &GenerationInfo| {
        let client = Client::new(&scratch.address.parse().unwrap(), &Stop::default()).unwrap();
        while !is_over.load(Ordering::Relaxed) {
            let path = format!("models/{}/evaluate", generation.model);
            client.exchange_frames(&path, frames::encode_positions(&batch)).unwrap();
        }
    };
    let (status, trace) = thread::scope(|scope| {
        for index in 0..CLIENTS {
            let generation = &generations[index % 2];
            scope.spawn(move || ask(generation));
        }
        // On this clock the checks at start and the captures take minutes, which on an H100 would be milliseconds.
        let is_warm = |trace: Trace| {
            let last_seconds = |kind| trace.of_kind(kind).last().map_or(0.0, |event| event.seconds);
            let has_begun = trace.of_kind("capture").filter(|event| event.device == 1).count() > 1;
            has_begun && last_seconds("graph") > last_seconds("capture") + SECONDS + 10.0
        };
        while !is_warm(Trace::read(&scratch.path("trace"))) {
            server.assert_running();
            thread::sleep(Duration::from_secs(2));
        }
        let seen = (scratch.until("the status", |_| true), Trace::read(&scratch.path("trace")));
        is_over.store(true, Ordering::Relaxed);
        seen
    });
    let start = trace.0.last().unwrap().seconds - SECONDS;
    for device in [0, 1] {
        let own = trace.0.iter().filter(|event| event.device == device && event.seconds > start);
        let busy = own.map(|event| event.cost).sum::<f64>() / SECONDS;
        println!(
            "cuda:{device} was {:.0}% busy by its own clock; the status says {:?}",
            100.0 * busy,
            status.devices[device]
        );
        assert!(busy > 0.8 && status.devices[device].busy > 0.8);
    }
}
