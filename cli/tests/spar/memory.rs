//! Whatever is accepted fits in memory, and whatever would not is refused or capped.

use std::time::{Duration, Instant};

use spar_config::Config;
use spar_memory::{LimitKind, Workload};

use crate::harness::{Process, Scratch, binary};

const LIMIT_MB: u64 = 1000;

/// Starts a program under `ulimit -d`, or under the tests' own cgroup if that is as small.
fn spawn_limited(scratch: &Scratch, line: &str) -> Process {
    let limits = Workload::idle().unwrap().limits;
    let is_confined =
        limits.iter().any(|limit| limit.kind == LimitKind::Cgroup && limit.bytes <= LIMIT_MB << 20);
    let ulimit =
        if is_confined { String::new() } else { format!("ulimit -d {};", LIMIT_MB * 1_000_000 / 1024) };
    let (program, flags) = line.split_once(' ').unwrap();
    let mut command = scratch.prepare("sh");
    command.arg("-c").arg(format!("{ulimit} exec \"$0\" {flags}")).arg(binary(program));
    scratch.spawn_command(program, command)
}

/// Each setting that has a maximum, with the flags that give it that, and `--threads`.
fn maxima() -> Vec<(String, String)> {
    let settings = Config::default().settings().into_iter().filter_map(|setting| {
        let most = setting.allowed?.split_once(" to ")?.1.to_owned();
        let also = match setting.key.as_str() {
            // The least window may not exceed the largest.
            "replay.min_positions" => format!(" --set replay.max_positions={most}"),
            // Only an MLP may be so wide.
            "network.channels" | "network.max_channels" => " --set network.architecture=mlp".into(),
            _ => String::new(),
        };
        let flags = format!("--set {}={most}{also}", setting.key);
        Some((setting.key, flags))
    });
    let widest_resnet = ("network.channels".into(), "--set network.channels=512".into());
    let threads = ("--threads".into(), format!("--threads {}", u16::MAX));
    settings.chain([widest_resnet, threads]).collect()
}

/// Trains for `seconds`. If that is refused instead, it returns how long the refusal took.
fn refusal_time(game: &str, name: &str, flags: &str, seconds: u64) -> Option<Duration> {
    let scratch = Scratch::new();
    let start = Instant::now();
    let mut train =
        spawn_limited(&scratch, &format!("spar train --run run --game {game} --time {seconds}s {flags}"));
    let code = train.exit_code();
    let log = train.log();
    if code == Some(0) {
        assert!(
            start.elapsed() < Duration::from_secs(seconds + 10),
            "{game} {flags} outlasted its time: {log}"
        );
        return None;
    }
    assert_eq!(code, Some(2), "{game} {flags}: {log}");
    assert!(log.contains("would need about") && log.contains(name), "{game} {flags}: {log}");
    assert!(!scratch.path("run").exists(), "{game} {flags}");
    Some(start.elapsed())
}

#[test]
#[ignore = "trains for a few seconds with each setting"]
fn every_setting_at_its_maximum_runs_or_is_refused_within_two_seconds() {
    let costs_memory = |name: &str| {
        ["network.", "selfplay.", "simulations", "batch", "--"].iter().any(|part| name.contains(part))
    };
    let mut cases: Vec<_> = maxima().into_iter().map(|case| ("reversi", case)).collect();
    // Its trees are the largest.
    cases.extend(maxima().into_iter().filter(|(name, _)| costs_memory(name)).map(|case| ("gomoku", case)));
    let mut refusals = Vec::new();
    for (game, (name, flags)) in &cases {
        if let Some(took) = refusal_time(game, name, flags, 4) {
            println!("{game} {flags}: refused in {took:.2?}");
            refusals.push(took);
        }
    }
    println!("{} ran, and {} were refused", cases.len() - refusals.len(), refusals.len());
    assert!(refusals.iter().all(|took| took.as_secs() < 2), "{refusals:?}");
}

#[test]
fn a_maximum_that_is_taken_at_once_is_refused_and_one_that_fills_slowly_runs() {
    let cases = [
        ("selfplay.cache", true),
        ("selfplay.simulations", true),
        ("--threads", true),
        ("replay.min_positions", false),
    ];
    for (name, is_refused) in cases {
        let (_, flags) = maxima().into_iter().find(|(key, _)| key == name).unwrap();
        assert_eq!(refusal_time("reversi", name, &flags, 1).is_some(), is_refused, "{flags}");
    }
}

#[test]
fn a_dry_run_and_a_later_stage_are_refused_before_anything_is_written() {
    let scratch = Scratch::new();
    let train = "SPAR_MEMORY_MB=1000 spar train --run run";
    let words = [
        "would need about",
        "SPAR_MEMORY_MB allows 1000 MB",
        "selfplay.cache = 16777216 costs most; lower that",
    ];
    scratch.fail(&format!("{train} --set selfplay.cache=16777216 --dry-run"), 2, &words);
    scratch.write(
        "stages.toml",
        "[[stage]]\nstop.steps = 1\n[[stage]]\nnetwork = {blocks = 40, channels = 256}",
    );
    scratch.fail(&format!("{train} --config stages.toml"), 2, &["stage 2", "network.channels = 256"]);
    scratch.fail("SPAR_MEMORY_MB=4G spar train --run run", 2, &["SPAR_MEMORY_MB", "megabytes"]);
    assert!(!scratch.path("run").exists());
}

#[test]
fn a_live_change_that_a_process_could_not_hold_is_refused_and_not_stored() {
    let scratch = Scratch::new();
    let _server = scratch.spawn("spar-server --run run --game tictactoe");
    let mut worker = spawn_limited(&scratch, "spar-selfplay --threads 1");
    scratch.until("the worker", |status| !status.workers.is_empty());
    let before = scratch.read("run/config.toml");
    let change = "spar control --run run set selfplay.cache=16777216";
    scratch.fail(change, 2, &["worker on", "would need about", "selfplay.cache"]);
    assert_eq!(scratch.read("run/config.toml"), before);

    // Once that worker has left the change is taken, and the worker then says why it cannot come back.
    worker.stop("TERM");
    scratch.succeed(change);
    let mut worker = spawn_limited(&scratch, "spar-selfplay --threads 1");
    assert_eq!(worker.exit_code(), Some(2));
    assert!(worker.log().contains("selfplay.cache = 16777216 costs most"), "{}", worker.log());
}

const GROWING: &str = "--run run --game tictactoe --set ladder.pairs=0 --set gate.max_pairs=1 \
                       --set training.batch_size=8 --set selfplay.games_per_thread=2 \
                       --set network={growth=0.0001,max_blocks=40,max_channels=256}";

/// The blocks and channels of the newest generation.
fn network(scratch: &Scratch) -> String {
    let file =
        scratch.file_named_by("SELECT 'models/' || model FROM generations ORDER BY number DESC LIMIT 1");
    let shape = spar_model::Model::from_bytes(&std::fs::read(file).unwrap()).unwrap().shape();
    format!("{}x{}", shape.blocks, shape.channels)
}

/// The size at which a process has warned, once, that growth will stop.
fn announced_cap(log: &str) -> &str {
    let warnings: Vec<&str> = log.split("the network will not grow beyond ").skip(1).collect();
    assert_eq!(warnings.len(), 1, "{log}");
    warnings[0].split(':').next().unwrap()
}

#[test]
fn growth_stops_where_memory_ends_and_its_limits_can_be_lowered_later() {
    let scratch = Scratch::new();
    // What libtorch takes at the start depends on its build.
    let plan = scratch.succeed(&format!("SPAR_MEMORY_MB=100000 spar train {GROWING} --dry-run"));
    let needed = plan.split_once("it needs about ").unwrap().1.split_once(" MB").unwrap().0;
    let megabytes = needed.parse::<u64>().unwrap() + 100;
    let mut train =
        scratch.spawn(&format!("SPAR_MEMORY_MB={megabytes} spar train {GROWING} --set stop.steps=24"));
    train.assert_exits_cleanly();
    let grown = network(&scratch);
    assert_eq!(announced_cap(&train.log()), grown);
    assert_ne!(grown, "2x16");

    scratch.succeed("spar train --run run --set network={max_blocks=1,max_channels=16} --set stop.steps=60");
    scratch.succeed("spar train --run run --set stop.steps=62");
    assert_eq!(network(&scratch), grown);
    assert_eq!(scratch.stored_status().step, 62);
    scratch.succeed("spar check --run run");
}

#[test]
fn the_network_does_not_outgrow_a_worker_on_another_host() {
    let scratch = Scratch::new();
    let mut server = scratch.spawn(&format!("spar-server {GROWING} --set stop.steps=24"));
    let worker = scratch.spawn("SPAR_MEMORY_MB=90 spar-selfplay --threads 1 --inference local");
    scratch.until("games", |status| status.games > 50);
    let _others = ["spar-optimizer", "spar-evaluator --inference local"].map(|line| scratch.spawn(line));
    server.assert_exits_cleanly();
    assert_eq!(announced_cap(&worker.log()), network(&scratch));
}
