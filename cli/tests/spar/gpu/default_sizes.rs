//! The largest built-in games at the GPU's default sizes, within the memory that `docs/gpu.md` states.

use std::sync::Arc;

use spar_config::{Hardware, Overrides};
use spar_encoding::{Batch, NetworkOutputs};
use spar_games::GameRecord;
use spar_model::{Model, ModelRunner, Shape};
use spar_optimizer::OfflineTrainer;
use spar_search::Registry;
use spar_torch::{InferenceDevice, Lane};

use super::stand_in::{in_own_process, target};
use crate::harness::rules_of;

fn infer_and_train(game: &str) {
    let settings = Overrides { game: Some(game.into()), ..Overrides::default() }.read().unwrap();
    let config = settings.resolve(&Registry::builtin(), Hardware::Gpu).unwrap();
    let rules = rules_of(game);
    let network = &config.network;
    let shape = Shape::resnet(rules.geometry, network.blocks, network.channels, network.value_units);
    let model = Arc::new(Model::random(game, shape, 0));

    let mut rng = spar_search::seeded(&[]);
    let mut games = Vec::new();
    let mut batch = Batch::new(rules.geometry);
    while batch.len() < config.server.max_batch {
        let record = GameRecord::random(&rules, &mut rng);
        let add = |position: &spar_games::Position, _: &_| {
            if batch.len() < config.server.max_batch {
                position.encode(&mut batch);
            }
        };
        record.replay(&rules, add).unwrap();
        games.push(record);
    }

    // In fp32, which takes the most memory, and which a CPU computes fastest.
    let paths = "streams,fusion";
    let mut lane = Lane::new(InferenceDevice::new(target(paths), config.server.max_batch));
    let mut outputs = NetworkOutputs::default();
    lane.evaluate(&model.clone().into(), &batch, &mut outputs).unwrap();
    for (output, position) in outputs.iter().zip(batch.iter()) {
        assert!(output.value.abs() <= 1.0 && output.logits.len() == spar_games::bits::count(position.legal));
    }
    let losses = OfflineTrainer::new(&config, rules, &model, &games, target(paths)).unwrap().fit(1).unwrap();
    assert!(losses.by_head().into_iter().all(|(_, loss)| loss.is_finite()));
}

/// A batch that does not fit is split, with a warning.
fn assert_fits(game: &str, megabytes: u32) {
    let variables = format!("STAND_IN_MEMORY_MB={megabytes}");
    in_own_process(&variables, || infer_and_train(game), |log| assert!(!log.contains("WARN"), "{log}"));
}

#[test]
#[ignore = "takes a minute"]
fn go_on_19_lines_fits() {
    assert_fits("go19", 6000);
}

#[test]
#[ignore = "takes a minute"]
fn chess_fits() {
    assert_fits("chess", 1000);
}
