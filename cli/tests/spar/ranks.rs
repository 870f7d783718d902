//! Several optimizer ranks, started by the plain launch variables.

use spar_model::{Checkpoint, Parameter, Part};

use crate::{
    gpu::{Trace, on_gpu},
    harness::{Process, Scratch},
};

/// Rounding to bf16 would part the runs that these tests compare.
const EXACT: &str = "--set training.cpu_bf16=false";

/// Gives the reason at once, if an ignored test is run all the same.
fn expect_gloo() {
    let has_gloo = spar_torch::HAS_GLOO;
    assert!(has_gloo, "this test needs libgloo-dev");
}

fn start(scratch: &Scratch, size: usize) -> Vec<Process> {
    start_with(scratch, size, |_, line| line)
}

/// `adapt` may change each rank's command line. Rank 0 starts last.
fn start_with(scratch: &Scratch, size: usize, adapt: impl Fn(usize, String) -> String) -> Vec<Process> {
    let master = scratch.free_address();
    let host = master.ip();
    let port = master.port();
    let line = |rank| {
        format!(
            "WORLD_SIZE={size} RANK={rank} MASTER_ADDR={host} MASTER_PORT={port} spar-optimizer --threads 1"
        )
    };
    (0..size).rev().map(|rank| scratch.spawn(&adapt(rank, line(rank)))).collect()
}

/// Twelve steps, during which the network grows.
fn trained(size: usize, seed: u64) -> Checkpoint {
    trained_with(size, seed, |_, line| line)
}

fn trained_with(size: usize, seed: u64, adapt: impl Fn(usize, String) -> String) -> Checkpoint {
    let scratch = Scratch::new();
    let network = "--set 'network={growth=0.05, max_blocks=3, max_channels=16}'";
    let settings = format!("--set seed={seed} --set stop.steps=12 {network} --set ladder.pairs=0 {EXACT}");
    scratch.import_random_games(1000, &settings);
    let mut server = scratch.spawn("spar-server --run run");
    let mut ranks = start_with(&scratch, size, adapt);
    let _evaluator = scratch.spawn("spar-evaluator");
    for process in ranks.iter_mut().chain([&mut server]) {
        process.assert_exits_cleanly();
    }
    let file = scratch.file_named_by("SELECT 'checkpoints/' || checkpoint FROM generations WHERE step = 12");
    Checkpoint::from_bytes(&std::fs::read(file).unwrap()).unwrap()
}

fn agree(one: &Checkpoint, other: &Checkpoint) -> bool {
    assert_eq!((one.model().shape().blocks, one.progress()), (3, other.progress()));
    let distance = |ours: &[f32], theirs: &[f32]| {
        // A softmax ignores a shift, so these biases follow nothing but rounding.
        let counts = |p: &Parameter| !(p.is_bias() && matches!(p.part, Part::Policy | Part::Reply));
        let indices = || one.model().shape().parameters().into_iter().filter(counts).flat_map(|p| p.range);
        let length = |of: &dyn Fn(usize) -> f32| indices().map(|index| of(index).powi(2)).sum::<f32>().sqrt();
        length(&|index| ours[index] - theirs[index]) / length(&|index| ours[index])
    };
    let weights = distance(one.model().weights(), other.model().weights());
    // The update ignores the gradient's scale, so only its running mean would show a sum taken for a mean.
    let gradients = distance(one.slot("first_moment").unwrap(), other.slot("first_moment").unwrap());
    println!("weights differ by {weights:e} of their length, gradients by {gradients:e}");
    weights < 1e-4 && gradients < 1e-4
}

#[test]
#[cfg_attr(not(has_gloo), ignore = "needs libgloo-dev")]
fn several_ranks_give_the_weights_of_one() {
    expect_gloo();
    // Rounding can tip an activation across zero, and the runs then part. A fault would show with every seed.
    assert!((0..4).any(|seed| {
        let one = trained(1, seed);
        // Three ranks split the batch unevenly.
        [2, 3].into_iter().all(|size| agree(&one, &trained(size, seed)))
    }));
}

#[test]
#[cfg_attr(not(has_gloo), ignore = "needs libgloo-dev")]
fn ranks_on_two_gpus_give_the_weights_of_one_on_the_cpu() {
    expect_gloo();
    let on_own_gpu = |rank, line| on_gpu(&format!("LOCAL_RANK={rank} {line} --fast-paths streams,graphs"));
    assert!((0..4).any(|seed| agree(&trained(1, seed), &trained_with(2, seed, on_own_gpu))));
}

#[test]
#[cfg_attr(not(has_gloo), ignore = "needs libgloo-dev")]
fn every_rank_keeps_its_graphs_across_checkpoints() {
    expect_gloo();
    let scratch = Scratch::new();
    scratch.import_random_games(1000, "--set checkpoint.min_steps=2 --set network.growth=0");
    let _server = scratch.spawn("spar-server --run run");
    let _ranks = start_with(&scratch, 2, |rank, line| on_gpu(&format!("LOCAL_RANK={rank} {line}")));
    scratch.until("several checkpoints", |status| status.generation.0 >= 4);
    let trace = Trace::read(&scratch.path("trace"));
    for device in [0, 1] {
        // The self-check makes two, in fp32 and in bf16. The others are the gradient and the update.
        assert_eq!(trace.of_kind("capture").filter(|event| event.device == device).count(), 4);
    }
}

#[test]
#[cfg_attr(not(has_gloo), ignore = "needs libgloo-dev")]
fn the_network_does_not_grow_if_any_rank_lacks_the_memory() {
    expect_gloo();
    let memory_mb = [1000.0, 0.6];
    let unequal = |rank: usize, line| {
        on_gpu(&format!("STAND_IN_MEMORY_MB={} {line} --fast-paths none", memory_mb[rank]))
    };
    assert_eq!(trained_with(2, 0, unequal).model().shape().blocks, 2);
}

#[test]
#[ignore = "takes a minute, and needs libgloo-dev"]
fn a_lost_rank_fails_the_group_and_stopping_it_together_does_not() {
    expect_gloo();
    let scratch = Scratch::new();
    let _others =
        ["spar-server --run run --game tictactoe --set server.lease_seconds=1", "spar-selfplay --threads 1"]
            .map(|line| scratch.spawn(line));
    let train = || {
        let step = scratch.until("the server", |_| true).step;
        let ranks = start(&scratch, 2);
        scratch.until("two ranks to train", |status| status.ranks == 2 && status.step > step + 64);
        ranks
    };
    for victim in [0, 1] {
        let mut ranks = train();
        ranks[victim].kill();
        assert_eq!(ranks[1 - victim].exit_code(), Some(1));
        assert!(ranks[0].log().lines().last().unwrap().contains("restart every rank"));
    }
    let mut ranks = train();
    ranks[1].stop("TERM");
    assert_eq!(ranks[0].exit_code(), Some(1));
    let mut ranks = train();
    for rank in &ranks {
        rank.signal("TERM");
    }
    for rank in &mut ranks {
        rank.assert_exits_cleanly();
    }
    scratch.succeed("spar check --run run");
}

#[test]
fn a_world_size_that_is_no_number_or_needs_missing_gloo_is_refused() {
    let scratch = Scratch::new();
    scratch.fail("WORLD_SIZE=many spar-optimizer", 2, &["WORLD_SIZE", "many"]);
    assert_eq!(spar_torch::HAS_GLOO, cfg!(has_gloo));
    if !spar_torch::HAS_GLOO {
        scratch.fail("WORLD_SIZE=2 spar-optimizer", 2, &["cannot run several ranks", "libgloo-dev"]);
    }
}

#[test]
#[cfg_attr(not(has_gloo), ignore = "needs libgloo-dev")]
fn wrong_launch_variables_are_named_and_a_waiting_rank_can_be_stopped() {
    expect_gloo();
    let scratch = Scratch::new();
    scratch.fail("WORLD_SIZE=2 RANK=0 spar-optimizer", 2, &["MASTER_ADDR"]);
    let master = scratch.free_address();
    let variables = format!("WORLD_SIZE=2 MASTER_ADDR={} MASTER_PORT={}", master.ip(), master.port());
    scratch.fail(&format!("{variables} RANK=2 spar-optimizer"), 2, &["RANK", "0 to 1"]);
    let mut alone = scratch.spawn(&format!("{variables} RANK=0 spar-optimizer"));
    crate::harness::wait_for("its warning", || {
        alone.log().contains("waiting for the other ranks").then_some(())
    });
    alone.stop("TERM");
}
