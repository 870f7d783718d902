//! Which workers may join a run, whatever the releases on the two sides.

use serde_json::json;
use spar_api::{Features, Hello, Role, RunProfile};
use spar_config::{Hardware, Source};
use spar_search::Registry;

fn required(game: &str, hardware: Hardware, role: Role, max_weights: Option<u64>) -> Features {
    let registry = Registry::builtin();
    let mut source = Source::default();
    source.set_game("test", game);
    let config = source.resolve(&registry, hardware).unwrap();
    let rules = registry.get(game).unwrap().rules;
    Features::required(role, RunProfile { config: &config, rules: &rules, max_weights })
}

/// What a worker of spar 0.1.0 sends.
fn released_hello(role: Role) -> Hello {
    let hello =
        json!({"role": role, "host": "h", "device": "cpu", "games": {}, "ranks": null, "address": null});
    serde_json::from_value(hello).unwrap()
}

#[test]
fn a_released_worker_may_join_every_game_but_a_general_one() {
    for game in Registry::builtin().games().map(|game| game.rules) {
        for hardware in [Hardware::Cpu, Hardware::Gpu] {
            for &role in Role::ALL {
                let required = required(game.name, hardware, role, None);
                Hello::new(role, "cpu").features.expect_all(&required).unwrap();
                let refusal = released_hello(role).features.expect_all(&required).err();
                assert_eq!(refusal.is_some(), game.is_general);
                assert!(refusal.is_none_or(|why| {
                    why.to_string().contains("\"general_games\" (the game may have chance")
                }));
            }
        }
    }
}

#[test]
fn a_cap_on_the_network_keeps_out_only_an_optimizer_that_would_ignore_it() {
    for &role in Role::ALL {
        let required = required("reversi", Hardware::Cpu, role, Some(100_000));
        Hello::new(role, "cpu").features.expect_all(&required).unwrap();
        let refusal = released_hello(role).features.expect_all(&required).err();
        assert_eq!(refusal.is_some(), role == Role::Optimizer);
        assert!(refusal.is_none_or(|refusal| refusal.to_string().contains("\"weight_cap\" (memory caps")));
    }
}

#[test]
fn features_of_a_newer_release_are_read_and_missed_by_name() {
    let newer: Features = serde_json::from_value(json!(["weight_cap", "yet_to_come"])).unwrap();
    newer.expect_all(&required("reversi", Hardware::Cpu, Role::Optimizer, Some(1))).unwrap();
    let refusal = Features::supported().expect_all(&newer).unwrap_err().to_string();
    assert!(refusal.contains("lacks: \"yet_to_come\";"), "{refusal}");
}
