//! What is refused for want of memory, and what is capped.

use spar_config::{Config, Hardware, InferenceSite, Source};
use spar_memory::{Demand, LimitKind, MemoryLimit, Optimizer, SelfPlay, Strictness, Workload};
use spar_model::Shape;
use spar_search::{GameKind, Registry};

/// `spar train` on four cores without int8 kernels.
fn host(kind: LimitKind, megabytes: u64) -> Workload {
    Workload {
        limits: vec![MemoryLimit { kind, bytes: megabytes * 1_000_000, startup_bytes: 64_000_000 }],
        cores: 4,
        stores_run: true,
        selfplay: Some(SelfPlay { threads: 4, games_per_thread: None, inference: InferenceSite::Local }),
        optimizer: Some(Optimizer { threads: 4, on_gpu: false }),
        evaluator: Some(InferenceSite::Local),
        ..Workload::default()
    }
}

fn run(toml: &str) -> (Config, GameKind) {
    let registry = Registry::builtin();
    let config = Source::text("test", toml).unwrap().resolve(&registry, Hardware::Cpu).unwrap();
    let game = registry.get(&config.game).unwrap();
    (config, game)
}

#[test]
fn every_games_defaults_start_in_about_one_gigabyte_and_are_not_capped_in_sixteen() {
    for name in Registry::builtin().names() {
        let (config, game) = run(&format!("game = '{name}'"));
        let demand = Demand::new(&config, &game, None);
        for kind in [LimitKind::Cgroup, LimitKind::Data] {
            host(kind, if name == "go19" { 1200 } else { 1000 })
                .expect_room(demand, Strictness::Peak)
                .unwrap();
            let caps = host(kind, 16_000).caps(demand);
            assert_eq!((caps.weights, caps.window), (None, config.replay.max_positions), "{name}");
            assert!(caps.simulations >= config.simulations(1_000_000_000) && !caps.is_tight, "{name}");
        }
    }
}

#[test]
fn a_refusal_blames_the_setting_that_is_out_of_the_ordinary() {
    for (toml, blamed) in [
        ("selfplay = {simulations = 100000, games_per_thread = 128}", "selfplay.simulations = 100000"),
        (
            "game = 'gomoku'\nselfplay = {simulations = 32, games_per_thread = 4096}",
            "selfplay.games_per_thread = 4096",
        ),
        ("training = {precision = 'fp32', batch_size = 65536}", "training.batch_size = 65536"),
        ("game = 'gomoku'\ngate.simulations = 100000", "gate.simulations = 100000"),
        ("network = {blocks = 20, channels = 256}", "network.blocks = 20 with network.channels = 256"),
    ] {
        let (config, game) = run(toml);
        let refusal =
            host(LimitKind::Cgroup, 1000).expect_room(Demand::new(&config, &game, None), Strictness::Peak);
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains(&format!("the cgroup allows 1000 MB; {blamed}")), "{message}");
    }
}

#[test]
fn the_network_the_window_and_the_search_share_what_is_left() {
    let (config, game) =
        run("network = {max_blocks = 64, max_channels = 512}\nreplay.max_positions = 1000000000");
    let demand = Demand::new(&config, &game, None);
    let caps = host(LimitKind::Cgroup, 2000).caps(demand);
    let weights = caps.weights.unwrap();
    assert!(weights > 10 * config.shape(game.rules.geometry).weight_count() as u64, "{caps:?}");
    // At 140 bytes each, the positions take a third to three quarters of the limit.
    assert!((3_500_000..11_000_000).contains(&caps.window), "{caps:?}");
    assert!(caps.simulations >= config.simulations(100_000_000) && caps.is_tight, "{caps:?}");
}

#[test]
fn a_stored_run_that_may_just_fit_goes_on_but_is_given_nothing_more() {
    let (config, game) = run("");
    let grown = Shape { blocks: 8, channels: 96, ..config.shape(game.rules.geometry) };
    let small = host(LimitKind::Cgroup, 900);
    let demand = Demand::new(&config, &game, Some(grown));
    let refusal = small.expect_room(demand, Strictness::Peak).unwrap_err().to_string();
    assert!(refusal.contains("the run's 8x96 network costs most, and then --threads 4"), "{refusal}");
    small.expect_room_for_change(&config, demand).unwrap();

    let (costlier, _) = run("selfplay.cache = 200000");
    assert!(small.expect_room_for_change(&config, Demand::new(&costlier, &game, Some(grown))).is_err());
    small.expect_room_for_change(&costlier, demand).unwrap();
}
